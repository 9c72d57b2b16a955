import gc
import os
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from conftest import command, melt
from numpy.testing import assert_allclose, assert_array_equal

import meniscus
from meniscus import InputError, Scene, Simulation


def gas(positions, units):
    def length(value):
        return value if units == "reduced" else f"{value} nm"

    argon = {} if units == "reduced" else {"mass": "40 u", "sigma": "0.3 nm", "epsilon": "1 kJ/mol"}
    return {
        "units": units,
        "box": {"size": [length(40)] * positions.shape[1]},
        "species": {"Ar": argon or {"sigma": 0.3, "epsilon": 1}},
        "fill": [{"positions": positions}],
        "pair": {"lennard_jones": {"cutoff": length(1)}},
        "stage": [{"steps": 5, "dt": 0.005 if units == "reduced" else "2 fs"}],
    }


def jittered_grid(edge, dimensions):
    points = np.indices([edge] * dimensions).reshape(dimensions, -1).T + 0.3
    return (points + np.random.default_rng(1).uniform(0, 0.2, points.shape)) * 40 / edge


def test_a_file_a_name_a_text_and_a_dict_give_the_same_system():
    builtin = Scene.builtin("argon")
    Path("argon.toml").write_text(str(builtin), encoding="utf-8")
    scenes = [Scene.load("argon.toml"), Scene.parse(str(builtin)), Scene.from_dict(builtin.to_dict())]
    expected = Simulation(builtin).snapshot().velocities
    for scene in [*scenes, "argon", Path("argon.toml")]:
        assert_array_equal(Simulation(scene).snapshot().velocities, expected)


@pytest.mark.parametrize("units", ["reduced", "physical"])
@pytest.mark.parametrize(("edge", "dimensions"), [(3, 3), (11, 3), (5, 2), (40, 2)])
def test_an_array_gives_the_positions(units, edge, dimensions):
    points = jittered_grid(edge, dimensions)
    frame = Simulation(Scene.from_dict(gas(points, units))).snapshot()
    assert_allclose(frame.positions[:, :dimensions], points, atol=1e-6)  # the fixed-point unit is 2e-8


def test_an_array_may_be_larger_than_the_text_of_a_scene():
    points = jittered_grid(50, 3)
    scene = Scene.from_dict(gas(points[:2], "physical"))
    scene.set("fill.0.positions", points)
    assert_allclose(Simulation(scene).snapshot().positions, points, atol=1e-6)


def test_a_scene_with_an_array_outlives_its_temporary_file():
    points = jittered_grid(11, 3)
    scene = Scene.from_dict(gas(points, "physical"))
    temporary = scene._files[0].path
    pickled = pickle.dumps(scene)
    scene.save("saved/gas.toml")
    run = meniscus.run(Scene.from_dict(scene.to_dict()))
    del scene
    gc.collect()
    assert not temporary.parent.exists()
    for scene in [pickle.loads(pickled), "saved/gas.toml", run.scene]:
        assert_allclose(Simulation(scene).snapshot().positions, points, atol=1e-6)
    assert meniscus.resume(run, set={"stage.0.steps": 8}).summary["steps"] == 8


def test_saving_replaces_no_file():
    Path("mine.toml").write_text("mine")
    with pytest.raises(InputError, match="is there already"):
        Scene.builtin("peptide").save("mine.toml")
    assert os.listdir() == ["mine.toml"] and Path("mine.toml").read_text() == "mine"


def test_a_loaded_scene_finds_its_files_from_another_directory():
    Scene.builtin("peptide").save("a/peptide.toml")
    scene = Scene.load("a/peptide.toml")
    os.chdir("a/peptide-inputs")
    for twin in (pickle.loads(pickle.dumps(scene)), Scene.from_dict(scene.to_dict())):
        assert twin.check().particles == Scene.builtin("peptide").check().particles


def test_none_removes_a_key():
    scene = Scene.builtin("argon")
    changes = [("stage.1.durration", "2 ps"), ("stage.1.durration", None), ("stage.1.duration", None)]
    for key, value in [*changes, ("stage.1.steps", 70), ("stage.1.dt", "5 fs"), ("stage.1.analysis", None)]:
        scene.set(key, value)
    assert scene.check().steps == 3070
    scene.set("stage.0", None)
    scene.set("no.such.key", None)
    assert pickle.loads(pickle.dumps(scene)).check().steps == 70 and "no" not in scene.to_dict()
    scene.set("stage", None)
    assert len(scene.topology.masses) == 864


def test_values_keep_their_types_and_texts_stay_text():
    scene = melt()
    title = 'a "title" = [1]\n\\ \x7f é'
    values = {"title": title, "seed": np.int64(3), "fill.0.cells": np.array([4, 5, 6]), "stage": [{"steps": 1e3}]}
    for key, value in values.items():
        scene.set(key, value)
    keys = scene.to_dict()
    assert (keys["title"], keys["seed"], keys["stage"]) == (title, 3, [{"steps": 1000}])
    assert scene.check().particles == 480


def test_a_simulation_and_a_copy_do_not_follow_later_changes():
    scene = melt(steps=10)
    twin, simulation = scene.copy(), Simulation(scene)
    scene.set("stage.0.steps", 20)
    assert (twin.check().steps, simulation.advance(), scene.check().steps) == (10, 10, 20)


def test_a_mistake_has_the_message_of_the_command():
    path = Path("wrong.toml").absolute()
    path.write_text(str(Scene.builtin("argon")).replace("temperature =", "temprature =", 1), encoding="utf-8")
    with pytest.raises(InputError, match="temperature") as raised:
        Simulation(path)
    assert command("check", path).stderr == f"error: {raised.value}\n"
    assert isinstance(raised.value, ValueError)


@pytest.mark.parametrize(
    ("make", "kind", "phrase"),
    [
        (lambda: Scene.builtin("droplets"), InputError, "did you mean `droplet`"),
        (lambda: Scene.load("missing.toml"), InputError, "cannot read"),
        (lambda: Scene.parse("box = ["), InputError, "box = ["),
        (lambda: Scene.parse(b"box = 1"), TypeError, "bytes"),
        (lambda: Scene("melt"), TypeError, "Scene.load"),
        (lambda: Scene.from_dict([]), TypeError, "must be a dict"),
        (lambda: Scene.from_dict({"box": {"size": {1, 2}}}), TypeError, "`box.size` cannot be a set"),
        (lambda: Scene.from_dict({"seed": 2**64}), InputError, "64 bits"),
        (lambda: melt().set("fill.0.positions", np.zeros((4, 4))), InputError, "(4, 4)"),
        (lambda: melt().set("fill.0.positions", np.full((4, 3), np.nan)), InputError, "not finite"),
        (lambda: melt(**{"fill.0.density": np.nan}).check(), InputError, "density"),
        (lambda: melt().set("stage.7.steps", 1), InputError, "a list of 1 item"),
        (lambda: Simulation({}), TypeError, "must be a Scene"),
        (lambda: Simulation("melt", "gpu"), InputError, "auto, cpu, cuda, wgpu"),
        (lambda: Simulation("melt", threads=0), InputError, "`threads` must be from 1"),
        (lambda: Simulation("water", "wgpu"), meniscus.BackendError, "cannot use wgpu"),
        (lambda: Simulation(melt(cells=790), "cpu"), meniscus.TooLargeError, "of memory"),
    ],
)
def test_mistakes_are_exceptions_that_name_the_cause(make, kind, phrase):
    with pytest.raises(kind, match=re.escape(phrase)):
        make()


def test_a_dict_that_holds_itself_is_refused():
    keys = {}
    keys["box"] = keys
    with pytest.raises(InputError, match="nested"):
        Scene.from_dict(keys)


def test_warnings_point_at_the_callers_line():
    with pytest.warns(meniscus.SimulationWarning, match=r"\[sweep\] is ignored") as caught:
        Simulation(melt(sweep={"seed": [1, 2]}))
    assert caught[0].filename == __file__
