import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import meniscus
from meniscus import InputError, Scene, Simulation

ase = pytest.importorskip("ase")
from ase import units
from ase.build import bulk, fcc111
from ase.calculators.lj import LennardJones
from ase.cluster import Icosahedron
from ase.constraints import FixAtoms, FixBondLength
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS

from meniscus.ase import Calculator

ARGON = {
    "species": {"Ar": {"sigma": "3.4 Å", "epsilon": "0.0104 eV"}},
    "pair": {"lennard_jones": {"cutoff": "9 Å", "scheme": "shifted"}},
}


def reduced(cutoff):
    return {
        "units": "reduced",
        "species": {"Ar": {"sigma": 1, "epsilon": 1}},
        "pair": {"lennard_jones": {"cutoff": cutoff}},
    }


def test_ase_relaxes_13_atoms_to_the_icosahedron(backend):
    """The global minimum is −44.326801 ε (Wales and Doye 1997, doi:10.1021/jp970984n)."""
    cluster = Icosahedron("Ar", 2, latticeconstant=1.53)
    cluster.rattle(0.05, seed=1)
    cluster.calc = Calculator(reduced(cutoff=5), backend)
    assert BFGS(cluster, logfile=None).run(fmax=1e-3, steps=200)
    assert cluster.get_potential_energy() == pytest.approx(-44.326801, abs=3e-5)


def sheared():
    atoms = bulk("Ar", cubic=True).repeat(4)
    atoms.set_cell(atoms.cell @ [[1, 0.1, -0.05], [0.02, 1, 0.2], [0.1, 0, 1]], scale_atoms=True)
    return atoms


def mirrored():
    atoms = bulk("Ar").repeat(2)
    atoms.cell = atoms.cell[[1, 0, 2]]
    return atoms


def frozen_and_hot():
    atoms = bulk("Ar", cubic=True)
    atoms.set_velocities(np.ones((4, 3)))
    atoms.set_constraint(FixAtoms([0, 1]))
    return atoms


def slab_without_height():
    return fcc111("Ar", (2, 2, 3), a=5.3)


@pytest.mark.parametrize(
    "make",
    [
        lambda: bulk("Ar").repeat((1, 2, 1)),
        sheared,
        mirrored,
        frozen_and_hot,
        lambda: fcc111("Ar", (2, 2, 3), a=5.3, vacuum=4),
        slab_without_height,
        lambda: ase.Atoms("Ar2", [[0, 0, 0], [0.5, 0, 3.7]], cell=[0, 0, 7.6], pbc=[False, False, True]),
        lambda: Icosahedron("Ar", 3, latticeconstant=5.3),
    ],
)
def test_energy_forces_and_stress_are_those_of_ases_own_calculator(backend, make):
    atoms, ours = make(), Calculator(ARGON, backend)
    for strain in (1, 1.01, 0.9):
        atoms.rattle(0.05, seed=2)
        atoms.set_cell(atoms.cell * strain, scale_atoms=True)
        theirs = LennardJones(sigma=3.4, epsilon=0.0104, rc=9)
        size = np.abs(theirs.get_forces(atoms)).max()
        assert ours.get_potential_energy(atoms) == pytest.approx(theirs.get_potential_energy(atoms), rel=2e-5)
        assert_allclose(ours.get_forces(atoms), theirs.get_forces(atoms), atol=2e-4 * size)
        if atoms.cell.rank == 3:
            size = np.abs(theirs.get_stress(atoms)).max()
            assert_allclose(ours.get_stress(atoms), theirs.get_stress(atoms), atol=2e-4 * size)


def test_ase_relaxes_a_primitive_cell_to_the_lattice_sum(full_backend):
    """Without a cutoff, fcc has −8.610 ε for each atom at a distance of 1.0902 σ (Kittel, chapter 3)."""
    crystal = bulk("Ar", a=1.6)
    keys = reduced(cutoff=6)
    keys["pair"]["lennard_jones"]["tail"] = True
    crystal.calc = Calculator(keys, full_backend)
    assert BFGS(FrechetCellFilter(crystal), logfile=None).run(fmax=2e-3, steps=100)
    assert crystal.cell.lengths() == pytest.approx(1.0902, abs=3e-4)
    assert crystal.get_potential_energy() == pytest.approx(-8.610, abs=0.005)


def test_ase_relaxes_copper_to_the_values_of_its_potential(full_backend):
    """Mishin et al. (2001) fitted a lattice constant of 3.615 Å and a cohesive energy of 3.54 eV."""
    crystal = bulk("Cu", a=3.7, cubic=True)
    crystal.calc = Calculator({"pair": {"eam": {"file": "builtin:Cu.eam.alloy"}}}, full_backend)
    assert BFGS(FrechetCellFilter(crystal), logfile=None).run(fmax=1e-3, steps=100)
    assert crystal.cell.lengths() == pytest.approx(3.615, abs=1e-3)
    assert crystal.get_potential_energies() == pytest.approx([-3.54] * 4, abs=1e-3)


def test_rock_salt_has_its_madelung_energy(full_backend):
    salt = bulk("NaCl", "rocksalt", a=5.64)
    salt.set_initial_charges([1, -1])
    salt.calc = Calculator({"pair": {"coulomb": {"cutoff": "9 Å", "tolerance": 1e-6}}}, full_backend)
    assert salt.get_potential_energy() == pytest.approx(-1.747565 * units.Hartree * units.Bohr / 2.82, rel=2e-5)


def test_one_calculator_serves_different_atoms_and_recovers_from_a_refusal():
    calculator = Calculator(reduced(cutoff=5))
    dimer = ase.Atoms("Ar2", [[0, 0, 0], [2 ** (1 / 6), 0, 0]], calculator=calculator)
    trimer = dimer + ase.Atom("Ar", dimer.positions[1, 0] * np.array([0.5, 0.75**0.5, 0]))
    assert [calculator.get_potential_energy(own) for own in (dimer, trimer)] == pytest.approx([-1, -3], rel=1e-5)
    for wrong, phrase in [(0, "same position"), (np.nan, "not finite")]:
        trimer.positions[2] = wrong
        with pytest.raises(InputError, match=phrase):
            calculator.get_potential_energy(trimer)
    with pytest.raises(InputError, match="Kr"):
        calculator.get_potential_energy(dimer + ase.Atom("Kr", [0, 3, 0]))
    assert dimer.get_potential_energy() == pytest.approx(-1, rel=1e-5)


def test_masses_and_absent_species_do_not_matter_and_nothing_is_set_in_vain():
    atoms = bulk("Ar", cubic=True)
    expected = Calculator(ARGON).get_potential_energy(atoms)
    atoms.set_masses([36, 40, 40, 40])
    alloy = Calculator(ARGON | {"species": ARGON["species"] | {"Kr": {"sigma": "3.6 Å", "epsilon": "160 K"}}})
    assert alloy.get_potential_energy(atoms) == pytest.approx(expected, rel=1e-5)
    with pytest.raises(InputError, match="`cutoff` cannot be set"):
        alloy.set(cutoff=5)


def test_a_whole_scene_has_forces_that_are_the_slope_of_its_energy(full_backend):
    simulation = Simulation.single_point("peptide", full_backend)
    atoms = simulation.snapshot().to_ase()
    atoms.calc = Calculator(Scene.builtin("peptide"), full_backend)
    assert atoms.get_potential_energy() == pytest.approx(
        simulation.measure().potential * units.kJ / units.mol, rel=1e-6
    )
    direction = np.zeros((len(atoms), 3))
    direction[:100] = atoms.get_forces()[:100] / np.linalg.norm(atoms.get_forces()[:100])
    slope, energies = -np.sum(atoms.get_forces() * direction), []
    for step in (0.02, -0.04):
        atoms.positions += step * direction
        energies.append(atoms.get_potential_energy())
    assert (energies[0] - energies[1]) / 0.04 == pytest.approx(slope, rel=0.01)
    with pytest.raises(InputError, match="not the scene's atoms"):
        atoms.calc.get_potential_energy(atoms[1:])


def test_atoms_come_back_as_they_went():
    atoms = sheared()
    atoms.symbols[::3] = "Kr"
    atoms.set_masses(np.where(atoms.symbols == "Ar", 36, 84))
    atoms.set_initial_charges(np.resize([0.25, -0.25], len(atoms)))
    atoms.set_constraint(FixAtoms([0, 5]))
    atoms.set_velocities(np.random.default_rng(1).normal(0, 0.01, (len(atoms), 3)))
    atoms.translate([0.3, 0.3, 0.3])
    atoms.wrap()
    keys = {
        "species": ARGON["species"] | {"Kr": {"sigma": "3.6 Å", "epsilon": "160 K"}},
        "pair": ARGON["pair"] | {"coulomb": {"cutoff": "9 Å"}},
        "stage": [{"steps": 1, "dt": "1 fs"}],
    }
    simulation = Simulation(Scene.from_ase(atoms, keys))
    back = simulation.snapshot().to_ase()
    assert_array_equal(back.numbers, atoms.numbers)
    assert back.constraints[0].index.tolist() == [0, 5] and back.pbc.all()
    for getter in ("get_positions", "get_cell", "get_masses", "get_initial_charges", "get_velocities"):
        assert_allclose(getattr(back, getter)(), getattr(atoms, getter)(), atol=1e-6, err_msg=getter)
    assert simulation.measure().kinetic * units.kJ / units.mol == pytest.approx(atoms.get_kinetic_energy(), rel=1e-5)


def test_what_a_scene_cannot_hold_is_refused():
    atoms = bulk("Ar", cubic=True)
    atoms.set_constraint(FixBondLength(0, 1))
    with pytest.raises(InputError, match="FixBondLength"):
        Scene.from_ase(atoms, ARGON)
    with pytest.raises(InputError, match="no cell vector"):
        Scene.from_ase(ase.Atoms("Ar", pbc=True), ARGON)
    with pytest.raises(InputError, match="fluid"):
        meniscus.Simulation("sloshing").snapshot().to_ase()
