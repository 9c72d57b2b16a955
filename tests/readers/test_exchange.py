"""Files that go to another program and come back, and LAMMPS's energies from our data files."""

import shutil

import ase.io
import gsd.hoomd
import MDAnalysis
import numpy as np
import pytest
from ase.constraints import FixAtoms
from MDAnalysis.coordinates.core import reader
from MDAnalysis.lib.formats.libmdaxdr import XTCFile
from numpy.testing import assert_allclose, assert_array_equal
from ovito.io import export_file, import_file

from test_readers import lammps, meniscus

ARGON = """
species.Ar = { mass = "39.948 u", sigma = "3.4 Å", epsilon = "120 K" }
pair.lennard_jones.cutoff = "8 Å"
stage = [{ steps = 0, dt = "2 fs" }]
"""
CRYSTAL = 'fill = [{ lattice = "fcc", lattice_constant = "5.3 Å", cells = [4, 4, 4], temperature = "20 K" }]\n'
SOLUTE = """
box.size = "2 nm"
species.C = { mass = "14 u", sigma = "3.9 Å", epsilon = "0.4 kJ/mol" }
bond.cc.harmonic = { k = "2250 kJ/mol/Å^2", length = "1.54 Å" }
angle.ccc.harmonic = { k = "520 kJ/mol", angle = "114 deg" }
dihedral.cccc.periodic = { k = "6 kJ/mol", n = 3 }
molecule.solute.chain = { species = "C", count = 12, bond = "cc", angle = "ccc", dihedral = "cccc" }
topology.pair_scale = [0, 0, 0.5]
pair = { lennard_jones = { cutoff = "0.9 nm", tail = true }, coulomb.tolerance = 1e-5 }
fill = [{ molecule = "solute", lattice = "random", count = 1 }, { molecule = "spce", lattice = "random", count = 100 }]
stage = [{ steps = 50, dt = "1 fs" }]
"""
MIXTURE = """
units = "reduced"
box.size = 7
species = { A = { sigma = 1, epsilon = 1 }, B = { mass = 2, sigma = 0.88, epsilon = 0.5 } }
fill = [{ lattice = "random", count = 150, species = { A = 0.8, B = 0.2 }, min_distance = 0.9 }]
stage = [{ steps = 0 }]
"""


def run(folder, name, scene, *settings):
    (folder / f"{name}.toml").write_text(scene)
    overrides = [word for setting in settings for word in ("--set", setting)]
    meniscus("run", folder / f"{name}.toml", "--out", folder / name, "--backend", "cpu", *overrides)
    return np.atleast_1d(np.genfromtxt(folder / name / "thermo.csv", delimiter=",", names=True))[-1]


def test_velocities_changed_by_ase_are_imported(tmp_path):
    run(tmp_path, "first", ARGON + CRYSTAL)
    atoms = ase.io.read(tmp_path / "first/final.xyz")
    # ASE counts the three degrees of freedom of the center of mass.
    assert atoms.get_temperature() * 256 / 255 == pytest.approx(20, rel=1e-4)
    ase.io.write(tmp_path / "same.xyz", atoms)
    assert run(tmp_path, "same", ARGON + "import.file = 'same.xyz'")["temperature"] == pytest.approx(20, rel=1e-4)
    atoms.set_velocities(atoms.get_velocities() * np.sqrt(15))
    ase.io.write(tmp_path / "hot.xyz", atoms)
    assert run(tmp_path, "hot", ARGON + "import.file = 'hot.xyz'")["temperature"] == pytest.approx(300, rel=1e-4)


def test_ase_and_meniscus_fix_the_same_atoms(tmp_path):
    run(tmp_path, "first", ARGON + CRYSTAL)
    atoms = ase.io.read(tmp_path / "first/final.xyz")
    atoms.set_constraint(FixAtoms([3, 5]))
    ase.io.write(tmp_path / "fixed.xyz", atoms)
    run(tmp_path, "second", ARGON + "import.file = 'fixed.xyz'")
    assert_array_equal(ase.io.read(tmp_path / "second/final.xyz").constraints[0].index, [3, 5])
    assert import_file(tmp_path / "second/final.xyz").compute().particles.count == 256


def test_xyz_exported_by_ovito_is_imported(tmp_path):
    first = run(tmp_path, "first", ARGON + CRYSTAL, "output.final=final.data")
    vectors = [f"{name}.{axis}" for name in ("Position", "Velocity") for axis in "XYZ"]
    export_file(
        import_file(tmp_path / "first/final.data"), tmp_path / "o.xyz", "xyz", columns=["Particle Type", *vectors]
    )
    second = run(tmp_path, "second", ARGON + "import = { file = 'o.xyz', units = 'real' }")
    assert second["kinetic"] == pytest.approx(first["kinetic"], rel=1e-5)


def test_bonds_and_charges_reach_gsd_ovito_and_mdanalysis(tmp_path):
    run(tmp_path, "out", SOLUTE + "output = { every = 25, trajectory = 't.gsd', final = 'f.data' }")
    with gsd.hoomd.open(tmp_path / "out/t.gsd") as frames:
        last = frames[2]
    assert (last.bonds.N, last.angles.N, last.dihedrals.N) == (211, 110, 9)
    assert [last.bonds.types[kind] for kind in last.bonds.typeid[[10, 11]]] == ["cc", "spce"]
    assert_array_equal(last.bonds.group[[10, 11, 12]], [[10, 11], [12, 13], [12, 14]])
    assert_allclose(last.particles.charge[11:14], [0, -0.8476, 0.4238], rtol=1e-6)
    for name in ("t.gsd", "f.data"):
        assert_array_equal(import_file(tmp_path / "out" / name).compute().particles.bonds.topology, last.bonds.group)
    assert len(MDAnalysis.Universe(tmp_path / "out/f.data").bonds) == 211
    assert len(ase.io.read(tmp_path / "out/f.data", format="lammps-data", units="real")) == 312


@pytest.mark.parametrize("size", [12, 2700, 3000, 16000, 18000, [15000, 12, 12], 2000000])
def test_xtc_is_accurate_at_any_box_size(tmp_path, size):
    chains = """
        bond.b.harmonic = { k = 1, length = 1 }
        molecule.m.chain = { species = 'A', count = 12, bond = 'b' }
        pair.lennard_jones.cutoff = 2.5
        output.trajectory = 't.xtc'
    """
    fills = ["fill.0.count=30", "fill.1={ molecule = 'm', lattice = 'random', count = 3 }"]
    run(tmp_path, "out", MIXTURE + chains, f"box.size={size}", *fills)
    with XTCFile(str(tmp_path / "out/t.xtc")) as frames:
        found = frames.read().x
    expected = np.loadtxt(tmp_path / "out/final.xyz", skiprows=2, usecols=(1, 2, 3))
    # XTC's integers hold coordinates of up to a million to three decimals, and of ten million to two.
    assert_allclose(found, expected, atol=0.00051 if np.max(size) <= 1e6 else 0.0051, rtol=2e-7)


@pytest.mark.parametrize("extension", ["dcd", "xtc"])
def test_times_are_right_after_a_minimization(tmp_path, extension):
    fill = "box.size = '2.4 nm'\nfill = [{ lattice = 'random', count = 200, temperature = '100 K' }]\n"
    output = f"output = {{ trajectory = 't.{extension}', trajectory_every = '0.1 ps' }}"
    run(tmp_path, "out", ARGON + fill + output, "stage=[{ minimize = true, steps = 37 }, { steps = 100, dt = '4 fs' }]")
    trajectory = reader(str(tmp_path / f"out/t.{extension}"))
    assert trajectory.dt == pytest.approx(0.1, rel=1e-5)
    assert_allclose([frame.time for frame in trajectory], [0, 0.1, 0.2, 0.3, 0.4], atol=1e-5)


@pytest.mark.skipif(not shutil.which("lmp"), reason="LAMMPS is not installed")
@pytest.mark.parametrize(
    "scene",
    [
        SOLUTE,
        MIXTURE + "pair.lennard_jones = { cutoff = 2.5, mixing = 'sixth_power', scheme = 'shifted' }",
        MIXTURE + "pair.lennard_jones = { cutoff = 2.5, between.A.B = { epsilon = 1.5, sigma = 0.8, cutoff = 2 } }",
        MIXTURE + "pair.lennard_jones = { cutoff = 2.5, scheme = 'force_shifted', between.B.B = false }",
        MIXTURE + "pair.mie = { cutoff = 2.5, n = 9, m = 6, tail = true }",
        MIXTURE + "pair.buckingham = { cutoff = 2.5, a = 9000, rho = 0.11, c = 1, between.A.B = false }",
        MIXTURE + "pair.morse = { cutoff = 3, depth = 1, alpha = 3, r0 = 1.1 }\n"
        "pair.yukawa = { cutoff = 3, a = 2, kappa = 1.5, between.B.B = false }",
        MIXTURE.replace("mass = 2", "frozen = true") + "pair.lennard_jones.cutoff = 2.5",
    ],
    ids=["water", "mixed", "by-pair", "force-shifted", "mie", "buckingham", "sum", "frozen"],
)
def test_lammps_finds_our_energy_with_the_commands_in_the_file(tmp_path, scene):
    ours = run(tmp_path, "out", scene, "output.final=f.data")["potential"]
    lines = (tmp_path / "out/f.data").read_text().splitlines()
    commands = "\n".join(line[4:] for line in lines if line.startswith("#   ")).replace("FILE", "out/f.data")
    [[energy]] = lammps(tmp_path, commands + '\nthermo_modify norm no\nrun 0\nprint "found $(pe)"\n')
    if scene is SOLUTE:
        # In kJ/mol: the two programs' grids each err by about 1e-5 of the self-energy, which is 20,000.
        assert 4.184 * energy == pytest.approx(ours, abs=0.5)
    else:
        assert energy == pytest.approx(ours, rel=1e-4)
