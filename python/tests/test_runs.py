import os
import warnings
from pathlib import Path

import numpy as np
import pytest
from conftest import command, melt, tank
from numpy.testing import assert_allclose, assert_array_equal

import meniscus
from meniscus import InputError, Run, Scene, Simulation

DATA = Path(__file__).resolve().parents[2] / "tests" / "data"


def test_a_run_and_its_extension_write_the_commands_files(backend):
    melt(**{"output.trajectory_every": 50}).save("melt.toml")
    assert command("run", "melt.toml", "--out", "command", "--backend", backend).returncode == 0
    first = meniscus.run("melt.toml", "python", set={"stage.0.steps": 100}, backend=backend)
    assert (first.status, first.summary["backend"], len(first.frames)) == ("completed", backend, 3)
    meniscus.resume("python", set={"stage.0.steps": 200})
    for name in ("thermo.csv", "trajectory.xyz", "final.xyz"):
        assert Path("python", name).read_bytes() == Path("command", name).read_bytes()


def test_a_run_replaces_another_only_when_forced():
    meniscus.run(melt(steps=10), "run")
    with pytest.raises(InputError, match="force"):
        meniscus.run(melt(steps=20), "run")
    assert Run("run").summary["steps"] == 10
    assert meniscus.run(melt(steps=20), "run", force=True).summary["steps"] == 20
    assert [meniscus.run(melt(steps=1)).folder.name for _ in range(2)] == ["melt", "melt-2"]


def test_a_replaced_run_never_shows_its_successors_results():
    first = meniscus.run(melt(**{"output.trajectory_every": 100}), "run")
    frames, thermo = first.frames, first.thermo
    with pytest.raises(InputError, match="force=True"):
        meniscus.run(melt(), "run")
    meniscus.run(melt(seed=2, **{"output.trajectory_every": 100}), "run", force=True)
    assert first.thermo is thermo
    for read in (lambda: frames[0], lambda: first.final, lambda: first.scene):
        with pytest.raises(InputError, match="has been replaced"):
            read()


def test_unwrapped_frames_have_continuous_paths():
    drifting = {"fill.0.velocity": [20, 0, 0], "output.trajectory_every": 50}
    with pytest.raises(AttributeError, match="output.unwrap"):
        _ = meniscus.run(melt(**drifting)).frames[0].unwrapped_positions
    frames = meniscus.run(melt(**drifting, **{"output.unwrap": True})).frames
    early, late = frames[frames.times > 0.6]
    assert (late.unwrapped_positions - early.unwrapped_positions)[:, 0].mean() == pytest.approx(5, abs=1e-4)


def test_tables_averages_and_curves_are_those_of_the_files():
    pandas = pytest.importorskip("pandas")
    held = {"thermostat": {"bussi": {"temperature": 1.2}}}
    stages = [{"steps": 500, **held}, {"name": "liquid", "steps": 3000, "analysis": {"rdf": True}, **held}]
    run = meniscus.run(melt(stage=stages, output={"every": 10}))
    thermo = pandas.DataFrame(run.thermo)
    pandas.testing.assert_frame_equal(thermo, pandas.read_csv(run.folder / "thermo.csv"))
    temperature = run.averages()["temperature"]
    assert temperature == run.averages("liquid")["temperature"] == run.averages(-1)["temperature"]
    assert temperature.mean == pytest.approx(thermo.query("stage == 1").temperature.mean())
    assert 0 < temperature.error < 0.03 and abs(temperature.mean - 1.2) < 4 * temperature.error
    assert f"{temperature:.3f}" == f"{temperature.mean:.3f} ± {temperature.error:.3f}"
    assert pandas.DataFrame(run.averages(0)).pressure["mean"] == run.averages(0)["pressure"].mean
    r, g = list(run.curves["rdf-1"].values())[:2]
    assert r[g.argmax()] == pytest.approx(1.08, abs=0.05) and run.gauges == {}
    with pytest.raises(InputError, match="it has those of 0, 'liquid'"):
        run.averages("gas")


def test_measurements_go_into_pandas():
    pandas = pytest.importorskip("pandas")
    simulation = Simulation(tank())
    table = pandas.DataFrame([(simulation.advance(3), simulation.measure())[1] for _ in range(4)])
    assert table.step.tolist() == [3, 6, 9, 12] and table.level.iloc[-1] == simulation.measure().gauges["level"]


@pytest.mark.parametrize("extension", ["xyz", "dump", "gro", "pdb", "gsd", "xtc", "dcd"])
def test_frames_of_every_format_are_in_the_runs_units_and_box(extension):
    scene = Scene.builtin("argon")
    scene.set("species.Kr", {"mass": "83.8 u", "sigma": "3.4 Å", "epsilon": "120 K"})
    scene.set("fill.0", {"species": {"Ar": 1, "Kr": 1}, "lattice": "random", "count": 300, "temperature": "200 K"})
    scene.set("box", {"size": "3 nm", "origin": ["-1 nm", "0.5 nm", "2 nm"], "tilt": {"xy": "0.4 nm"}})
    coupled = {"thermostat": {"bussi": {"temperature": "200 K"}}, "barostat": {"pressure": "3000 bar", "time": "1 ps"}}
    scene.set("stage", [{"minimize": True, "steps": 7}, {"steps": 90, "dt": "4 fs", **coupled}])
    scene.set("output", {"every": 50, "trajectory": f"t.{extension}", "trajectory_every": 30})
    with warnings.catch_warnings(action="ignore", category=meniscus.SimulationWarning):
        run, simulation = meniscus.run(scene), Simulation(scene)
        simulation.advance(7)
        assert_allclose(run.frames.times, [0, 0.12, 0.24, 0.36], atol=1e-6)
        for stored in run.frames:
            simulation.advance_to(round(stored.time, 3))
            live = simulation.snapshot()
            assert_allclose(stored.positions, live.positions, atol=6e-4)  # GRO and XTC round to 0.001 nm
            assert_allclose(stored.cell, live.cell, atol=3e-4)  # PDB rounds angles to 0.01°
            assert_array_equal(stored.species, live.species)
            if hasattr(stored, "velocities"):
                assert_allclose(stored.velocities, live.velocities, atol=6e-5)
    assert stored.species_names == ["Ar", "Kr"] and abs(stored.cell[0, 0] - 3) > 0.01
    assert_allclose(run.final.positions, live.positions, atol=1e-6)
    assert (run.final.step, len(run.frames[1:3])) == (97, 2)


def test_a_fluids_run_has_gauges_and_frames():
    run = meniscus.run(tank(output={"every": 0.02, "trajectory_every": 0.1}))
    level = run.averages()["level"]
    assert level.unit == "m" and level.min == pytest.approx(run.gauges["level"][1:].min())
    assert_allclose(run.frames.times, [0, 0.1, 0.2, 0.3], atol=0.002)
    assert run.frames[-1].fields["pressure"].mean() == pytest.approx(1000 * 9.81 * 0.125, rel=0.03)
    assert_array_equal(run.final.positions, run.frames[-1].positions)


def test_a_failed_run_raises_and_can_be_read():
    with pytest.raises(meniscus.UnstableError):
        meniscus.run(melt(**{"stage.0.dt": 0.05, "output.every": 1}), "run")
    run = Run("run")
    assert run.status == "failed" and len(run.thermo["step"]) and len(run.frames[0]) == 500
    with pytest.raises(InputError, match="its status is failed"):
        _ = run.final


def test_a_half_written_row_is_left_out_and_an_edited_table_is_refused():
    path = meniscus.run(melt(), "run").folder / "thermo.csv"
    text = path.read_text()
    path.write_text(text.rstrip().replace(",", ", ").replace("\n", "\r\n\r\n"), encoding="utf-8-sig")
    assert Run("run").thermo["step"].tolist() == [0, 100, 200]
    path.write_text(text[:-9])
    going_on = Run("run")
    going_on.summary["status"] = "running"
    assert going_on.thermo["step"].tolist() == [0, 100]
    for edited in (text.replace(",", ";"), text.replace("100,", "100,x"), text.replace("100,", ""), ""):
        path.write_text(edited)
        with pytest.raises(InputError, match="not as the run wrote it"):
            _ = Run("run").thermo
    with pytest.raises(InputError, match="not a run's folder"):
        Run(".")


@pytest.mark.parametrize("name", ["1-fluid", "1-molecules", "1-water"])
def test_the_runs_of_every_release_are_read(name):
    run = Run(DATA / "checkpoints" / name)
    assert run.thermo["step"][-1] == run.summary["steps"] and run.averages()["kinetic"].mean > 0


def test_the_sweep_of_the_first_release_is_read():
    sweep = meniscus.Sweep(DATA / "sweep-0.1" / "out")
    assert (
        len(sweep.runs[0].frames) == 2
        and sweep.runs[0].final.positions.shape == sweep.runs[0].frames[1].positions.shape
    )
    assert sweep.runs and [run.status for run in sweep.runs] == sweep.table["status"].tolist()


def test_a_sweep_runs_each_point_once():
    scene = melt(steps=20, sweep={"fill.0.density": [0.7, 0.8], "title": ["=1+1"], "replicas": 2})
    Path("meniscus.py").write_text("raise SystemExit('the runs have imported a file of the user')")
    half = meniscus.sweep(scene, shard="1/2")
    assert sorted(half.table["status"] == "completed") == [False, False, True, True] and None in half.runs
    written = {run.folder: os.path.getmtime(run.folder / "summary.json") for run in half.runs if run}
    whole = meniscus.sweep(scene)
    assert all(os.path.getmtime(folder / "summary.json") == time for folder, time in written.items())
    assert whole.table["fill.0.density"].tolist() == [0.7, 0.7, 0.8, 0.8]
    assert whole.table["title"][0] == "=1+1" and whole.table["seed"].tolist() == [1, 2, 1, 2]
    assert_allclose(whole.table["pressure"], [run.averages()["pressure"].mean for run in whole.runs], rtol=1e-9)


def test_a_sweep_of_an_array_is_recognized_when_it_is_made_again(backend):
    def made():
        points = np.indices([11] * 3).reshape(3, -1).T * 1.1
        return melt(steps=5, box={"size": 12.1}, fill=[{"positions": points}], sweep={"stage.0.dt": [0.001, 0.002]})

    first, second = (meniscus.sweep(made(), backend=backend) for _ in range(2))
    assert_array_equal(first.table["folder"], second.table["folder"])
    assert [run.summary["backend"] for run in second.runs] == [backend] * 2


def test_a_sweep_with_a_failed_run_raises_and_can_be_read():
    with pytest.raises(meniscus.Error, match="1 run failed"):
        meniscus.sweep(melt(sweep={"stage.0.dt": [0.005, 0.05]}), "sweep")
    assert meniscus.Sweep("sweep").table["status"].tolist() == ["completed", "failed"]


def test_the_command_has_its_exit_statuses_and_a_slurm_script_that_finds_it():
    assert command("--version").stdout == f"meniscus {meniscus.__version__}\n"
    assert [command("run", "nothing").returncode, command("nothing").returncode] == [2, 2]
    assert " -P -m meniscus sweep coexistence " in command("sweep", "coexistence", "--slurm").stdout
