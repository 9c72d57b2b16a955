"""From OpenMM, and to MDAnalysis."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from conftest import melt, tank
from numpy.testing import assert_allclose, assert_array_equal

import meniscus
from meniscus import InputError, Scene, Simulation

openmm = pytest.importorskip("openmm")
pytest.importorskip("MDAnalysis")
from MDAnalysis.analysis.rdf import InterRDF
from openmm import app, unit

DATA = Path(__file__).resolve().parents[2] / "tests" / "data" / "proteins"
pytestmark = pytest.mark.filterwarnings("ignore::meniscus.SimulationWarning")


@pytest.fixture(scope="module")
def model():
    """Alanine dipeptide in a box of water."""
    model = app.Modeller(
        app.AmberPrmtopFile(str(DATA / "alanine.prmtop")).topology,
        app.AmberInpcrdFile(str(DATA / "alanine.rst7")).positions,
    )
    model.deleteWater()
    model.delete([residue for residue in model.topology.residues() if len(residue) == 1])
    field = app.ForceField("amber14-all.xml", "amber14/tip3p.xml")
    model.addSolvent(field, boxSize=openmm.Vec3(2.2, 2.3, 2.4))
    options = {"nonbondedMethod": app.PME, "nonbondedCutoff": 0.9, "ewaldErrorTolerance": 1e-6}
    model.system = field.createSystem(model.topology, constraints=app.HBonds, **options)
    return model


def reference_context(system, positions):
    context = openmm.Context(system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatformByName("Reference"))
    context.setPositions(positions)
    return context


def assert_same_forces(simulation, context):
    state = context.getState(getEnergy=True, getForces=True)
    forces = state.getForces(asNumpy=True).value_in_unit_system(unit.md_unit_system)
    energy = state.getPotentialEnergy().value_in_unit(unit.kilojoule_per_mole)
    terms = sum(abs(term) for term in simulation.measure().energies.values())
    assert simulation.measure().potential == pytest.approx(energy, abs=2e-5 * terms)
    assert np.linalg.norm(simulation.snapshot().forces - forces) < 1e-4 * np.linalg.norm(forces)


def test_a_system_has_openmms_energy_and_forces(model, full_backend):
    in_angstroms = model.positions.in_units_of(unit.angstrom)
    scene = Scene.from_openmm(model.system, in_angstroms, {"pair": {"coulomb": {"tolerance": 1e-6}}})
    assert_same_forces(Simulation.single_point(scene, full_backend), reference_context(model.system, model.positions))


def test_a_molecule_in_a_vacuum_has_openmms_energy_and_forces(model, full_backend):
    dry = app.Modeller(model.topology, model.positions)
    dry.deleteWater()
    system = app.ForceField("amber14-all.xml").createSystem(dry.topology)
    simulation = Simulation.single_point(
        Scene.from_openmm(system, dry.positions, {"pair": {"lennard_jones": {"cutoff": "3 nm"}}}), full_backend
    )
    assert_same_forces(simulation, reference_context(system, dry.positions))


def test_a_state_brings_its_box_and_velocities(model):
    context = reference_context(model.system, model.positions)
    context.setPeriodicBoxVectors(*np.diag([2.3, 2.4, 2.5]))
    context.applyConstraints(1e-8)
    context.setVelocitiesToTemperature(300, 1)
    state = context.getState(getPositions=True, getVelocities=True)
    frame = Simulation(Scene.from_openmm(model.system, state, {"stage": [{"steps": 1, "dt": "1 fs"}]})).snapshot()
    assert_allclose(frame.cell, np.diag([2.3, 2.4, 2.5]))
    assert_allclose(frame.velocities, state.getVelocities(asNumpy=True)._value, atol=1e-3)
    with pytest.raises(InputError, match="has 5 atoms, and the System has"):
        Scene.from_openmm(model.system, model.positions[:5])
    with pytest.raises(InputError, match="no positions"):
        Scene.from_openmm(model.system, context.getState())


@pytest.mark.parametrize("selection", [None, "protein"])
def test_a_universe_has_the_names_charges_bonds_and_frames(model, selection):
    keys = {
        "stage": [{"minimize": True, "steps": 40}, {"steps": 20, "dt": "2 fs"}],
        "output": {"trajectory_every": 10, "atoms": selection},
    }
    run = meniscus.run(Scene.from_openmm(model.system, model.positions, keys, topology=model.topology))
    universe = pickle.loads(pickle.dumps(run.universe()))
    atoms = [atom for atom in model.topology.atoms() if not selection or atom.residue.name != "HOH"]
    [nonbonded] = [force for force in model.system.getForces() if isinstance(force, openmm.NonbondedForce)]
    assert universe.atoms.names.tolist() == [atom.name for atom in atoms]
    assert universe.atoms.resnames.tolist() == [atom.residue.name for atom in atoms]
    assert universe.atoms.elements.tolist() == [atom.element.symbol for atom in atoms]
    assert_allclose(universe.atoms.masses, [model.system.getParticleMass(atom.index)._value for atom in atoms])
    assert_allclose(universe.atoms.charges, [nonbonded.getParticleParameters(atom.index)[0]._value for atom in atoms])
    bonds = {tuple(sorted([a.index, b.index])) for a, b in model.topology.bonds() if a.index < len(atoms)}
    assert {tuple(bond) for bond in universe.bonds.indices.tolist()} == bonds
    assert len(universe.select_atoms("protein")) == 22
    assert [step.time for step in universe.trajectory] == pytest.approx([0, 0.02, 0.04])
    assert_allclose(universe.trajectory[-1].dimensions, [22, 23, 24, 90, 90, 90])
    assert_allclose(universe.atoms.positions, 10 * run.final.positions[: len(atoms)], atol=0.011)
    assert 0.9 < universe.bonds.values().min() and universe.bonds.values().max() < 1.6
    assert_array_equal(universe.copy().atoms.positions, universe.atoms.positions)


def test_mdanalysis_finds_the_runs_own_g_of_r_in_a_tilted_box():
    box = {"size": 8, "origin": [-4, 1, 2], "tilt": {"xy": 2, "xz": -1}}
    stages = [{"minimize": True, "steps": 50}, {"steps": 2000, "analysis": {"rdf": True}}]
    fill = [{"lattice": "random", "count": 400, "temperature": 2}]
    run = meniscus.run(melt(box=box, fill=fill, stage=stages, output={"trajectory_every": 20}))
    atoms = run.universe().atoms
    theirs = InterRDF(atoms, atoms, nbins=25, range=(0, 2.5), exclusion_block=(1, 1)).run().results
    r, g = list(run.curves["rdf-1"].values())[:2]
    ours = np.histogram(r, theirs.edges, weights=g * r**2)[0] / np.histogram(r, theirs.edges, weights=r**2)[0]
    assert_allclose(theirs.rdf[13:], ours[13:], atol=0.04)  # they sample different steps


def test_a_fluid_is_no_universe():
    with pytest.raises(InputError, match="fluid"):
        meniscus.run(tank(stage=[{"steps": 1}])).universe()
