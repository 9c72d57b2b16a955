"""Many-body potentials against LAMMPS, and local structure against OVITO."""

import json
import os
import subprocess
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase.build import bulk
from numpy.testing import assert_allclose, assert_array_equal
from ovito.io import import_file
from ovito.modifiers import CentroSymmetryModifier, CommonNeighborAnalysisModifier

from test_readers import PROGRAM, lammps, meniscus

EV = 96.48533212
POTENTIALS = Path(os.environ.get("LAMMPS_POTENTIALS", "/usr/share/lammps/potentials"))
STYLES = {".eam": "eam", ".alloy": "eam/alloy", ".fs": "eam/fs", ".tersoff": "tersoff", ".sw": "sw"}
KEYS = {"tersoff": "tersoff", "sw": "stillinger_weber"}
VARIANTS = {
    ".cdeam": ("eam", "eam/cd"),
    ".he": ("eam", "eam/he"),
    ".adp": ("eam", "adp"),
    ".mod": ("tersoff", "tersoff/mod"),
    ".modc": ("tersoff", "tersoff/mod/c"),
    ".zbl": ("tersoff", "tersoff/zbl"),
    ".quip": ("stillinger_weber", "QUIP"),
}


def files(suffixes):
    return sorted(path for path in POTENTIALS.glob("*") if path.suffix in suffixes)


def elements_and_crystal(path):
    """All elements of the file, and a crystal that is about as dense as its material."""
    lines = path.read_text(errors="replace").splitlines()
    if path.suffix in (".tersoff", ".sw"):
        words = (word for line in lines for word in line.split("#")[0].split())
        elements = list(dict.fromkeys(word for word in words if word[0].isalpha()))
        if path.name == "SiCGe.tersoff":  # it has the triplets of only some pairs of its elements
            elements = ["Si(D)", "Ge"]
        constant = {"BNC": 3.7, "SiO": 4.4, "CdT": 6.2}.get(path.name[:3], 4.5 if len(elements) > 1 else 5.5)
        return elements, bulk("Si", "diamond", a=constant, cubic=True).repeat(4)
    elements = [path.name[:2]] if path.suffix == ".eam" else lines[3].split()[1:]
    return elements, bulk("Cu", "fcc", a=4.05, cubic=True).repeat(6)


def write_perturbed(path, crystal, types):
    random = np.random.default_rng(1)
    positions = crystal.positions + random.normal(0, 0.09, crystal.positions.shape)
    box = "".join(f"0 {length} {axis}lo {axis}hi\n" for axis, length in zip("xyz", crystal.cell.lengths(), strict=True))
    masses = "".join(f"{number + 1} 50\n" for number in range(types))
    atoms = "".join(f"{k + 1} {random.integers(types) + 1} {x} {y} {z}\n" for k, (x, y, z) in enumerate(positions))
    path.write_text(
        f"title\n\n{len(positions)} atoms\n{types} atom types\n{box}\nMasses\n\n{masses}\nAtoms # atomic\n\n{atoms}"
    )


def assert_agrees(folder, style, coefficients, pair):
    """Compares the energy and the forces on the atoms of `in.data`."""
    script = f"""units metal
        read_data in.data
        pair_style {style}
        {coefficients}
        dump forces all custom 1 forces.dump id fx fy fz
        dump_modify forces sort id format float %.10g
        run 0
        print "found $(pe)"
    """
    energy = lammps(folder, script)[0, 0]
    forces = np.loadtxt(folder / "forces.dump", skiprows=9)[:, 1:]
    scene = folder / "in.toml"
    scene.write_text(f"import = {{ file = 'in.data', units = 'metal' }}\n{pair}\nstage = [{{ steps = 0 }}]\n")
    assert_allclose(
        json.loads(meniscus("energy", scene, "--json", "--backend", "cpu"))["total"] / EV, energy, rtol=1e-6
    )
    meniscus("run", scene, "--out", folder / "out", "--backend", "cpu")
    found = np.loadtxt(folder / "out" / "final.xyz", skiprows=2, usecols=(7, 8, 9))
    assert np.linalg.norm(found - forces) < 5e-5 * np.linalg.norm(forces)
    meniscus("run", scene, "--out", folder / "dumped", "--backend", "cpu", "--set", "output.final=final.dump")
    dumped = ase.io.read(folder / "dumped" / "final.dump", format="lammps-dump-text", units="metal")
    assert np.linalg.norm(dumped.get_forces() - forces) < 5e-5 * np.linalg.norm(forces)


@pytest.mark.parametrize("path", files(STYLES), ids=lambda path: path.name)
def test_every_potential_of_lammps_gives_its_energy_and_forces(path, tmp_path):
    elements, crystal = elements_and_crystal(path)
    write_perturbed(tmp_path / "in.data", crystal, len(elements))
    style = STYLES[path.suffix]
    names = "" if style == "eam" else " ".join(elements)
    pair = f"pair.{KEYS.get(style, 'eam')} = {{ file = '{path}', elements = {json.dumps(elements)} }}"
    assert_agrees(tmp_path, style, f"pair_coeff * * {path} {names}", pair)


def test_funcfl_files_mix_into_an_alloy(tmp_path):
    paths = [str(POTENTIALS / f"{element}_u3.eam") for element in ("Cu", "Au", "Ni")]
    write_perturbed(tmp_path / "in.data", bulk("Cu", a=3.8, cubic=True).repeat(4), 3)
    coefficients = "\n".join(f"pair_coeff {k} {k} {path}" for k, path in enumerate(paths, 1))
    assert_agrees(tmp_path, "eam", coefficients, f"pair.eam = {{ file = {paths}, elements = ['Cu', 'Au', 'Ni'] }}")


@pytest.mark.parametrize("path", files(VARIANTS), ids=lambda path: path.name)
def test_a_variant_is_refused_by_name_even_if_its_file_is_renamed(path, tmp_path):
    key, variant = VARIANTS[path.suffix]
    (tmp_path / "renamed").write_bytes(path.read_bytes())
    for file in [path, "renamed"][: 1 if variant == "QUIP" else 2]:
        (tmp_path / "in.toml").write_text(f"pair.{key}.file = '{file}'\nstage = [{{ steps = 0 }}]\n")
        done = subprocess.run([PROGRAM, "check", tmp_path / "in.toml"], capture_output=True, text=True, check=False)
        assert done.returncode == 2
        assert variant in done.stderr


def test_ovito_finds_the_same_structures(tmp_path):
    """A hot polycrystal has every kind of atom."""
    (tmp_path / "in.toml").write_text("""
        pair.eam.file = "builtin:Cu.eam.alloy"
        fill = [{ lattice = "fcc", lattice_constant = "3.615 Å", cells = [16, 16, 16], grains = 5, temperature = "1200 K" }]
        stage = [{ minimize.tolerance = "0.5 eV/Å" }, { steps = 400, dt = "4 fs", deform.xy.strain = 0.15 }]
        output.per_atom = ["energy", "structure", "centrosymmetry"]
    """)
    meniscus("run", tmp_path / "in.toml", "--out", tmp_path / "out", "--backend", "cpu")
    pipeline = import_file(tmp_path / "out" / "final.xyz")
    pipeline.modifiers.extend([CommonNeighborAnalysisModifier(), CentroSymmetryModifier()])
    theirs = pipeline.compute().particles
    ours = ase.io.read(tmp_path / "out" / "final.xyz").arrays
    assert np.bincount(ours["structure"].astype(int))[:4].min() > 10
    assert_array_equal(ours["structure"], theirs["Structure Type"])
    assert_allclose(ours["centrosymmetry"], theirs["Centrosymmetry"], atol=2e-4)


def test_an_alloy_with_numbered_types_goes_on_to_ase_and_lammps(tmp_path):
    potential = POTENTIALS / "CuNi.eam.alloy"
    scene = tmp_path / "alloy.toml"
    scene.write_text(f"""
        species = {{ 1 = {{}}, 2 = {{}} }}
        pair.eam = {{ file = "{potential}", elements = ["Cu", "Ni"] }}
        stage = [{{ steps = 10, dt = "2 fs" }}]
        output = {{ final = "last.data", trajectory = "all.xyz", per_atom = "energy" }}
        [[fill]]
        species = {{ 1 = 3, 2 = 1 }}
        lattice = "fcc"
        lattice_constant = "3.6 Å"
        cells = [4, 4, 4]
        temperature = "600 K"
    """)
    meniscus("run", scene, "--out", tmp_path / "run", "--backend", "cpu")
    atoms = ase.io.read(tmp_path / "run/all.xyz")
    assert atoms.get_chemical_formula() == "Cu192Ni64"
    script = f"""
        units metal
        read_data run/last.data
        pair_style eam/alloy
        pair_coeff * * {potential} Cu Ni
        thermo_style custom pe ke
        run 0
        print "found $(pe) $(ke)"
    """
    assert_allclose(
        lammps(tmp_path, script)[0], [atoms.get_potential_energies().sum(), atoms.get_kinetic_energy()], rtol=1e-5
    )
