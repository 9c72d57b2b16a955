"""What a run writes, as other programs read it. Each file is compared with the same run's XYZ text."""

import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import ase.io
import gsd.hoomd
import jsonschema
import MDAnalysis
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ovito.io import import_file
from ovito.modifiers import UnwrapTrajectoriesModifier
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkFeatureEdges, vtkMassProperties
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("MENISCUS_PROGRAM", ROOT / "target/debug/meniscus")).resolve()
ATOMS = 200
# The box's edges, as rows, and its origin, in Å.
CELL = np.array([[24, 0, 0], [4, 25, 0], [-3, 5, 26]])
ORIGIN = np.array([-5, 2, 1])
SCENE = """
species.Ar = { mass = "39.948 u", sigma = "3.4 Å", epsilon = "120 K" }
species.Ne = { mass = "20.18 u", sigma = "3.4 Å", epsilon = "120 K" }
fill = [
  { species = "Ar", lattice = "random", count = 120, temperature = "300 K" },
  { species = "Ne", lattice = "random", count = 80, temperature = "300 K" },
]
pair.lennard_jones = { cutoff = "8 Å", scheme = "truncated" }
stage = [{ steps = 1000, dt = "4 fs" }]
[box]
size = ["24 Å", "25 Å", "26 Å"]
origin = ["-5 Å", "2 Å", "1 Å"]
tilt = { xy = "4 Å", xz = "-3 Å", yz = "5 Å" }
"""


def meniscus(*arguments):
    return subprocess.run([PROGRAM, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def lammps(folder, script):
    log = subprocess.run(["lmp", "-log", "none"], input=script, cwd=folder, check=True, capture_output=True, text=True)
    return np.array([line.split()[1:] for line in log.stdout.splitlines() if line.startswith("found")], float)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    def run(extension, unwrap="false"):
        folder = tmp_path_factory.mktemp(extension)
        output = f"output = {{ every = 500, trajectory = 't.{extension}', final = 'f.data', unwrap = {unwrap} }}"
        (folder / "in.toml").write_text(output + SCENE)
        meniscus("run", folder / "in.toml", "--out", folder / "out", "--backend", "cpu")
        return folder / "out" / f"t.{extension}"

    return run


@pytest.fixture(scope="module")
def reference(run):
    lines = run("xyz").read_text().splitlines()
    rows = np.array([line.split()[1:13] for line in lines if line[:3] in ("Ar ", "Ne ")], float).reshape(3, ATOMS, 12)
    position, velocity, force, image = np.split(rows, 4, axis=2)
    assert image.any()
    return {
        "position": position,
        "velocity": velocity,
        "force": force,
        "image": image,
        "whole": position + image @ CELL,
    }


def test_ase_reads_xyz(run, reference):
    frames = ase.io.read(run("xyz"), ":")
    assert frames[2].get_chemical_formula() == "Ar120Ne80"
    assert_allclose(frames[2].cell, CELL, atol=1e-9)
    assert_allclose([frame.positions for frame in frames], reference["position"])
    assert_allclose(frames[2].get_forces(), reference["force"][2])
    assert_allclose(frames[2].get_velocities() * ase.units.fs, reference["velocity"][2], rtol=1e-6)


@pytest.mark.parametrize("extension", ["xyz", "dump"])
def test_ovito_finds_velocities_and_images(run, reference, extension):
    pipeline = import_file(run(extension))
    particles = pipeline.compute(2).particles
    assert_allclose(particles["Velocity"], reference["velocity"][2], rtol=1e-6)
    assert_array_equal(particles["Periodic Image"], reference["image"][2])
    pipeline.modifiers.append(UnwrapTrajectoriesModifier())
    assert_allclose(pipeline.compute(2).particles.positions, reference["whole"][2], atol=1e-6)


def test_ase_reads_lammps_files(run, reference):
    path = run("dump")
    frames = ase.io.read(path, ":", format="lammps-dump-text", units="real")
    assert frames[2].get_chemical_formula() == "Ar120Ne80"
    assert_allclose(frames[2].cell, CELL, atol=1e-9)
    assert_allclose([frame.positions for frame in frames], reference["position"], atol=1e-6)
    assert_allclose(frames[2].get_forces(), reference["force"][2], rtol=1e-4, atol=1e-9)
    last = ase.io.read(path.with_name("f.data"), format="lammps-data", units="real")
    assert_allclose(last.positions, reference["whole"][2], atol=1e-6)
    assert_allclose(last.get_velocities() * ase.units.fs, reference["velocity"][2], rtol=1e-5)


@pytest.mark.parametrize(("extension", "tolerance"), [("xtc", 0.0051), ("dcd", 1e-4)])
@pytest.mark.parametrize(("unwrap", "key"), [("false", "position"), ("true", "whole")])
def test_mdanalysis_reads_trajectories(run, reference, extension, tolerance, unwrap, key):
    path = run(extension, unwrap)
    universe = MDAnalysis.Universe(path.with_name("f.data"), path, atom_style="id type x y z")
    assert_allclose(universe.atoms.masses[[0, -1]], [39.948, 20.18])
    assert len(universe.trajectory) == 3
    for index, frame in enumerate(universe.trajectory):
        assert frame.time == pytest.approx(2 * index, abs=1e-4)
        assert_allclose(frame.triclinic_dimensions, CELL, atol=1e-4)
        assert_allclose(frame.positions, reference[key][index] - ORIGIN, atol=tolerance)


def test_gsd_reads_gsd(run, reference):
    with gsd.hoomd.open(run("gsd")) as frames:
        assert [frame.configuration.step for frame in frames] == [0, 500, 1000]
        last = frames[2]
    assert last.particles.types == ["Ar", "Ne"]
    assert_array_equal(last.particles.typeid, [0] * 120 + [1] * 80)
    assert_array_equal(last.particles.image, reference["image"][2])
    assert_allclose(last.configuration.box, [2.4, 2.5, 2.6, 4 / 25, -3 / 26, 5 / 26], rtol=1e-6)
    assert_allclose(10 * last.particles.position, reference["position"][2] - ORIGIN - CELL.sum(0) / 2, atol=1e-4)
    assert_allclose(last.particles.velocity / 100, reference["velocity"][2], rtol=1e-5)


def read_last_part(path, part):
    reader = vtkXMLPolyDataReader()
    names = [entry.get("file") for entry in ElementTree.parse(path).iter("DataSet")]
    reader.SetFileName(str(path.parent / [name for name in names if part in name][-1]))
    reader.Update()
    return reader.GetOutput()


def read_last_of_series(path, part="particles"):
    data = read_last_part(path, part)
    return vtk_to_numpy(data.GetPoints().GetData()), lambda name: vtk_to_numpy(data.GetPointData().GetArray(name))


def test_vtk_reads_both_solvers(run, reference, tmp_path):
    points, field = read_last_of_series(run("pvd"))
    assert_allclose(10 * points, reference["position"][2], atol=1e-4)
    assert_allclose(field("velocity") / 100, reference["velocity"][2], rtol=1e-5)
    meniscus("run", "dam-break", "--out", tmp_path, "--set", "fluid.spacing=0.1", "--set", "stage.0.duration=0.1")
    points, field = read_last_of_series(tmp_path / "trajectory.pvd")
    row = np.genfromtxt(tmp_path / "thermo.csv", delimiter=",", names=True)[-1]
    assert len(points) == json.loads((tmp_path / "summary.json").read_text())["particles"]
    assert field("mass") @ (field("velocity") ** 2).sum(1) / 2 == pytest.approx(row["kinetic"], rel=1e-4)


def test_vtk_finds_closed_surfaces_with_their_volumes_and_pressures(tmp_path):
    sunk = "solid.0={ shape.box = { min = [0.8, 0.3, 0.05], max = [1, 0.5, 0.15] }, density = 1000 }"
    overrides = [sunk, "gauge={}", "stage.0.duration=0.1", "output.surface=true"]
    meniscus("run", "pool", "--out", tmp_path, *(word for override in overrides for word in ["--set", override]))
    for part, volume in [("surface", 1.2 * 0.8 * 0.25 - 0.004), ("solids", 0.004)]:
        mesh = read_last_part(tmp_path / "trajectory.pvd", part)
        edges, properties = vtkFeatureEdges(feature_edges=False), vtkMassProperties()
        for reader in [edges, properties]:
            reader.SetInputData(mesh)
            reader.Update()
        assert edges.GetOutput().GetNumberOfCells() == 0
        assert properties.GetVolume() == pytest.approx(volume, rel=0.02)
    points, field = read_last_of_series(tmp_path / "trajectory.pvd", "solids")
    assert_allclose(field("pressure"), 9810 * (0.25 - points[:, 2]), atol=100)


@pytest.mark.skipif(not shutil.which("lmp"), reason="LAMMPS is not installed")
def test_lammps_finds_the_same_energies(run):
    folder = run("dump").parent
    script = """
        units real
        pair_style lj/cut 8
        read_data f.data
        thermo_style custom pe ke
        run 0
        print "found $(pe) $(ke)"
        read_dump t.dump 500 x y z vx vy vz
        run 0
        print "found $(pe) $(ke)"
    """
    found = lammps(folder, script)
    rows = np.genfromtxt(folder / "thermo.csv", delimiter=",", skip_header=1)
    assert_allclose(4.184 * found, rows[[2, 1]][:, [4, 3]], rtol=1e-4)


@pytest.mark.skipif(not shutil.which("lmp"), reason="LAMMPS is not installed")
@pytest.mark.parametrize(
    ("file", "dihedrals", "second"),
    [("in.data", "hybrid harmonic opls charmm", "opls 1.3 -0.05 0.2 0.1"), ("out/f.data", "charmm", "opls 0 0.8 0 0")],
)
def test_lammps_finds_the_same_bonded_forces(tmp_path, file, dihedrals, second):
    """Dihedrals of several terms are left out: they are written as `fourier`, which Debian's LAMMPS lacks."""
    data = (ROOT / "tests/data/two-molecules.data").read_text().replace("opls 1.3 -0.05 0.2 0.1", second)
    (tmp_path / "in.data").write_text(data.replace("fourier 2 0.6 1 35 0.3 3 -80", "charmm 0.6 1 35 0"))
    (tmp_path / "in.toml").write_text("""
        import.file = 'in.data'
        topology = { pair_scale = [0, 0, 0.5], coulomb_scale = [0, 0, 0.8] }
        pair.lennard_jones = { cutoff = '9 Å', mixing = 'geometric' }
        pair.coulomb = { method = 'damped_shifted_force', alpha = '0.2 /Å' }
        stage = [{ steps = 0 }]
        output = { final = 'f.data', trajectory = 't.dump' }
    """)
    meniscus("run", tmp_path / "in.toml", "--out", tmp_path / "out", "--backend", "cpu")
    script = f"""
        units real
        atom_style full
        pair_style lj/cut/coul/dsf 0.2 9
        bond_style hybrid harmonic fene
        angle_style harmonic
        dihedral_style {dihedrals}
        special_bonds lj 0 0 0.5 coul 0 0 0.8
        read_data {file}
        dump 1 all custom 1 forces id fx fy fz
        dump_modify 1 sort id format float %.9g
        run 0
        print "found $(pe) $(press)"
    """
    [[energy, pressure]] = lammps(tmp_path, script)
    row = np.genfromtxt(tmp_path / "out/thermo.csv", delimiter=",", skip_header=1)
    assert_allclose([4.184 * energy, 1.01325 * pressure], row[[4, 6]], rtol=1e-4)
    ours = np.loadtxt(tmp_path / "out/t.dump", skiprows=9)
    columns = (tmp_path / "out/t.dump").read_text().splitlines()[8].split()[2:]
    assert_allclose(
        ours[:, columns.index("fx") :][:, :3], np.loadtxt(tmp_path / "forces", skiprows=9)[:, 1:], atol=2e-3
    )


def test_the_schema_accepts_the_scenes_and_rejects_a_typo():
    schema = json.loads(meniscus("schema"))
    scenes = [tomllib.loads(path.read_text()) for path in (ROOT / "scenes").glob("*.toml")]
    assert scenes
    for scene in [*scenes, tomllib.loads(SCENE)]:
        jsonschema.validate(scene, schema)
    with pytest.raises(jsonschema.ValidationError, match="sigmaa"):
        jsonschema.validate({**scenes[0], "species": {"Ar": {"sigmaa": 1}}}, schema)
