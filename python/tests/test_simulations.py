import itertools
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from conftest import command, melt, tank
from numpy.testing import assert_allclose, assert_array_equal

import meniscus
from meniscus import InputError, SavedState, Scene, Simulation


def assert_has_the_commands_bits(scene, backend):
    scene.save("scene.toml")
    assert command("run", "scene.toml", "--out", "run", "--backend", backend).returncode == 0
    run = meniscus.Run("run")
    simulation = Simulation(run.scene, backend)
    slices = itertools.cycle([1, 7, 0, 33, 2, 10])
    while not simulation.is_finished:
        simulation.advance(next(slices))
        assert len(simulation.snapshot().positions) and simulation.measure()
    frame, measured = simulation.snapshot(), simulation.measure()
    simulation.restore(SavedState.read("run/checkpoint.latest"))
    assert frame.step == simulation.step == run.summary["steps"]
    assert_array_equal(frame.positions, simulation.snapshot().positions)
    assert_array_equal(frame.velocities, simulation.snapshot().velocities)
    assert measured.potential == pytest.approx(run.thermo["potential"][-1], rel=1e-9)  # the table has ten digits


def test_atoms_stepped_in_slices_have_the_commands_bits(backend):
    stages = [{"minimize": True, "steps": 9}, {"steps": 150, "thermostat": {"bussi": {"temperature": 1}}}]
    assert_has_the_commands_bits(melt(stage=stages), backend)


def test_a_fluid_stepped_in_slices_has_the_commands_bits(backend):
    assert_has_the_commands_bits(tank(gravity=[2, -9.81]), backend)


@pytest.mark.filterwarnings("ignore::meniscus.SimulationWarning")
def test_molecules_stepped_in_slices_have_the_commands_bits(full_backend):
    scene = Scene.builtin("water")
    coupled = {"thermostat": {"bussi": {"temperature": "300 K"}}, "barostat": {"pressure": "1 bar"}}
    scene.set("stage", [{"minimize": True, "steps": 30}, {"steps": 90, "dt": "2 fs", **coupled}])
    assert_has_the_commands_bits(scene, full_backend)


def test_two_atoms_have_the_energy_and_the_force_of_the_formula(backend):
    keys = melt().to_dict() | {"box": {"size": 10}, "fill": [{"positions": np.array([[1, 1, 1], [2.5, 1, 1]])}]}
    simulation = Simulation(Scene.from_dict(keys), backend)
    for r in (1.5, 1.05):
        simulation.set_positions([[0.2, 1, 1], [0.2 - r, 1, 1]])
        measured, frame = simulation.measure(), simulation.snapshot()
        force = 48 * r**-13 - 24 * r**-7
        assert measured.potential == measured.energies["lj"] == pytest.approx(4 * (r**-12 - r**-6), rel=1e-5)
        assert_allclose(frame.forces, [[force, 0, 0], [-force, 0, 0]], atol=1e-5 * abs(force))
        assert_allclose(measured.pressure_tensor, np.diag([force * r / 1000, 0, 0]), atol=1e-5 * abs(force) * r / 1000)
        assert_allclose(frame.positions[1], [10.2 - r, 1, 1], atol=1e-6)
        assert_allclose(frame.unwrapped_positions[1], [0.2 - r, 1, 1], atol=1e-6)


def test_reversed_velocities_retrace_the_path(backend):
    simulation = Simulation(melt(**{"pair.lennard_jones.scheme": "force_shifted"}), backend)
    start = simulation.snapshot()
    simulation.advance(50)
    assert np.abs(simulation.snapshot().unwrapped_positions - start.unwrapped_positions).max() > 0.1
    simulation.set_velocities(-simulation.snapshot().velocities)
    simulation.advance(50)
    assert_allclose(simulation.snapshot().unwrapped_positions, start.unwrapped_positions, atol=1e-4)


def test_the_pressure_is_the_slope_of_the_energy_in_the_volume(backend):
    simulation = Simulation(melt(**{"fill.0.temperature": 0}), backend)
    cell, pressure = simulation.snapshot().cell, simulation.measure().pressure
    simulation.set_box(cell * 1.002)
    larger = simulation.measure().potential
    simulation.set_box(np.diag(cell) * 0.998)
    slope = (larger - simulation.measure().potential) / (np.linalg.det(cell) * (1.002**3 - 0.998**3))
    assert -slope == pytest.approx(pressure, rel=2e-3)  # the curvature over this step


@pytest.mark.parametrize(
    "box",
    [{"size": [9, 10, 11], "origin": [-3, 1, 2], "tilt": {"xy": 2, "yz": -3}}, {"size": 5.1}, {"boundary": "open"}],
)
def test_positions_alone_are_those_of_the_whole_frame(backend, box):
    atoms = {"lattice": "random", "count": 60, "temperature": 3, "velocity": [9, -7, 5]}
    simulation = Simulation(melt(box={"size": 6} | box, fill=[atoms]), backend)
    simulation.advance(170)
    alone, whole = simulation.snapshot().positions, simulation.snapshot()
    assert whole.velocities.shape == alone.shape == (60, 3) and alone.dtype == np.float64
    assert_array_equal(alone, whole.positions)


def test_a_frame_keeps_its_step_whatever_follows(backend):
    simulation = Simulation(melt(), backend)
    state = simulation.save()
    changes = [
        lambda: simulation.advance(5),
        lambda: simulation.set_positions(simulation.snapshot().positions + 0.1),
        lambda: simulation.set_velocities(np.zeros((500, 3))),
        lambda: simulation.set_box([9, 9, 9]),
        lambda: simulation.restore(state),
        simulation.close,
    ]
    for change in changes:
        expected, unread = pickle.loads(pickle.dumps(simulation.snapshot())), simulation.snapshot()
        change()
        for column in ("positions", "velocities", "forces", "cell", "step"):
            assert_array_equal(getattr(unread, column), getattr(expected, column))
    with pytest.raises(meniscus.Error, match="closed"):
        simulation.measure()


def test_changing_an_array_changes_nothing_else():
    simulation = Simulation(melt())
    first, second = simulation.snapshot(), simulation.snapshot()
    first.positions[:] = first.velocities[:] = 7
    assert (first.positions == 7).all() and (second.velocities != 7).all()
    assert_array_equal(second.positions, simulation.snapshot().positions)


def test_arrays_of_any_layout_and_real_type_are_taken():
    simulation = Simulation(melt())
    wanted = np.arange(1500).reshape(500, 3) % 5 - 2
    unaligned = np.frombuffer(b"x" + wanted.astype(float).tobytes(), offset=1).reshape(500, 3)
    strided = np.repeat(wanted.astype(float), 2, axis=0)[::2]
    layouts = [wanted, wanted.tolist(), wanted.astype(">f4"), np.asfortranarray(wanted, float), strided, unaligned]
    for given in layouts:
        simulation.set_velocities(np.zeros((500, 3)))
        simulation.set_velocities(given)
        assert_array_equal(simulation.snapshot().velocities, wanted)


def with_nan(array):
    array[17, 1] = np.nan
    return array


@pytest.mark.parametrize(
    ("misuse", "kind", "phrase"),
    [
        (lambda own, x: own.set_positions(x[:-1]), InputError, "499 position vectors for 500 atoms"),
        (lambda own, x: own.set_positions(x.T), InputError, "(3, 500)"),
        (lambda own, x: own.set_positions(x[:, :2]), InputError, "(500, 2)"),
        (lambda own, x: own.set_positions(x.ravel()), InputError, "(1500,)"),
        (lambda own, x: own.set_positions([[1, 2, 3], [1, 2]]), InputError, "differ in length"),
        (lambda own, x: own.set_positions(with_nan(x)), InputError, "`positions[17]` is not finite"),
        (lambda own, x: own.set_positions(np.ma.masked_greater(x, 3)), InputError, "masked"),
        (lambda own, x: own.set_positions(x * 1e300), InputError, "cutoffs from the box"),
        (lambda own, x: own.set_positions(x * 0), InputError, "same position"),
        (lambda own, x: own.set_positions(x + 0j), TypeError, "complex"),
        (lambda own, x: own.set_positions(x.astype(str)), TypeError, "real numbers"),
        (lambda own, x: own.set_positions(None), TypeError, "real numbers"),
        (lambda own, x: own.set_velocities(x * np.inf + 1), InputError, "not finite"),
        (lambda own, x: own.set_velocities(x * 1e30), InputError, "in one step"),
        (lambda own, x: own.set_box([1, 1, 1]), InputError, "twice the cutoff"),
        (lambda own, x: own.set_box(np.ones((3, 3))), InputError, "flat"),
        (lambda own, x: own.set_box(9), InputError, "3 lengths"),
        (lambda own, x: own.advance(-1), InputError, "`steps` must be from 0"),
        (lambda own, x: own.advance(1.5), TypeError, "whole number"),
        (lambda own, x: own.advance_to(np.nan), InputError, "not finite"),
        (lambda own, x: own.advance_to("1 ps"), TypeError, "a number"),
        (lambda own, x: own.grab([1, 2], 1), InputError, "3 components"),
        (lambda own, x: own.grab([1, 2, 3], -1), InputError, "positive radius"),
        (lambda own, x: own.pour([1, 2, 3], 1), InputError, "acts on fluids"),
        (lambda own, x: own.set_temperature(-1), InputError, "not negative"),
        (lambda own, x: own.restore("state"), TypeError, "SavedState.read"),
        (lambda own, x: own.restore(Simulation("argon").save()), InputError, "another scene"),
        (lambda own, x: own.measure().outflow, AttributeError, "it has temperature"),
        (lambda own, x: setattr(own, "positions", x), AttributeError, "call `set_positions`"),
        (lambda own, x: own.scene.set("stage.0.steps", 5), InputError, "use `extend`"),
        (lambda own, x: pickle.dumps(own), TypeError, "cannot be pickled"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_misuse_is_an_exception_and_changes_nothing(backend, misuse, kind, phrase):
    simulation, undisturbed = Simulation(melt(), backend), Simulation(melt(), backend)
    with pytest.raises(kind, match=re.escape(phrase)):
        misuse(simulation, simulation.snapshot().positions)
    assert simulation.advance(10) == undisturbed.advance(10)
    assert_array_equal(simulation.snapshot().positions, undisturbed.snapshot().positions)


def test_a_saved_state_repeats_the_run(backend):
    scene = melt(**{"stage.0.thermostat.langevin.temperature": 1})
    simulation, other = Simulation(scene, backend), Simulation(scene, backend)
    simulation.advance(30)
    simulation.save().write("state")
    simulation.advance(40)
    other.restore(SavedState.read("state"))
    other.advance(40)
    assert_array_equal(other.snapshot().velocities, simulation.snapshot().velocities)
    Path("state").write_bytes(Path("state").read_bytes()[:-9])
    with pytest.raises(InputError, match="state"):
        SavedState.read("state")


def test_a_blow_up_is_an_exception_from_which_a_saved_state_recovers(backend):
    simulation = Simulation(melt(), backend)
    state, positions = simulation.save(), simulation.snapshot().positions
    positions[1] = positions[0] + [0.3, 0, 0]
    simulation.set_positions(positions)
    with pytest.raises(meniscus.UnstableError, match="step"):
        simulation.advance(100)
    assert simulation.snapshot().positions.shape == (500, 3)
    simulation.restore(state)
    assert simulation.advance(100) == 100


def test_falling_short_warns_unless_the_program_watches_for_the_end():
    simulation = Simulation(melt(steps=50))
    assert simulation.advance(30) == 30
    with pytest.warns(meniscus.SimulationWarning, match="20 of the 30 steps were taken.*ends at step 50"):
        assert simulation.advance(3e1) == 20
    with pytest.warns(meniscus.SimulationWarning, match="the time 0.26 was not reached"):
        assert Simulation(melt(steps=50)).advance_to(0.26) == 50
    assert simulation.is_finished and simulation.advance(30) == 0
    assert Simulation(melt(steps=50)).advance_to(0.25) == 50
    assert Simulation("argon").advance_to("200 fs") == 20


@pytest.mark.parametrize("make", [melt, tank])
def test_an_extended_simulation_has_the_bits_of_a_longer_one(backend, make):
    simulation = Simulation(make(stage=[{"steps": 30}]), backend)
    start = pickle.loads(pickle.dumps(simulation.save()))
    whole = Simulation(make(stage=[{"steps": 50}, {"steps": 10}]), backend)
    simulation.advance()
    for keys, phrase in [({"seed": 5}, "can only lengthen stage.0"), ({"stage.0.steps": 20}, "stage.0")]:
        with pytest.raises(InputError, match=phrase):
            simulation.extend(keys)
    simulation.extend({"stage.0.steps": 50, "stage.1": {"steps": 10}})
    assert (simulation.advance(), whole.advance()) == (30, 60)
    assert_array_equal(simulation.snapshot().velocities, whole.snapshot().velocities)
    simulation.restore(start)
    assert simulation.advance() == 60
    assert_array_equal(simulation.snapshot().velocities, whole.snapshot().velocities)


def test_a_fluid_at_rest_has_its_level_mass_and_pressure(backend):
    simulation = Simulation(tank(), backend)
    simulation.advance_to(0.2)
    measured, frame = simulation.measure(), simulation.snapshot()
    assert measured.gauges["level"] == measured["level"] == pytest.approx(0.25, abs=0.003)
    assert frame.fields["mass"].sum() == pytest.approx(1000 * 0.6 * 0.25, rel=0.005)
    assert frame.fields["pressure"].mean() == pytest.approx(1000 * 9.81 * 0.125, rel=0.03)
    assert frame.topology is None and simulation.dimensions == 2


EVENTS = [
    {"grab": {"point": [0.3, 0.2], "radius": 0.08}},
    {"move_to": [0.3, 0.35]},
    {"push": {"point": [0.2, 0.25], "radius": 0.06}},
    {"stir": {"point": [0.4, 0.1], "radius": 0.08}},
    {"pour": {"point": [0.1, 0.4], "radius": 0.05}},
    {"drop": {"shape": "sphere", "point": [0.45, 0.4], "radius": 0.05, "relative_density": 2}},
    {"carry": [0.45, 0.4]},
    {"release": True},
    {"gravity": [1, -5]},
    {"viscosity": 0.5},
    {"surface_tension": 0.25},
]
ATOM_EVENTS = [{"heat": {"point": [4, 4, 4], "radius": 2, "temperature": 5}}, {"temperature": 0.5}]


@pytest.mark.parametrize(("make", "events"), [(tank, EVENTS), (melt, ATOM_EVENTS)])
def test_tools_act_as_in_a_script(backend, make, events):
    times = [0.025 * (index + 1) for index in range(len(events))]
    scripted = Simulation(
        make(script={"events": [{"time": t, **e} for t, e in zip(times, events, strict=True)]}), backend
    )
    steered, undisturbed = Simulation(make(), backend), Simulation(make(), backend)
    for time, event in zip(times, events, strict=True):
        steered.advance_to(time)
        [(name, value)] = event.items()
        method = getattr(steered, name, None) or getattr(steered, f"set_{name}")
        method(**value) if isinstance(value, dict) else method() if value is True else method(value)
    for simulation in (scripted, steered, undisturbed):
        simulation.advance()
    assert_array_equal(steered.snapshot().positions, scripted.snapshot().positions)
    assert steered.measure().kinetic != undisturbed.measure().kinetic
