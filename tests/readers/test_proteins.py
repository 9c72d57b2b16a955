"""A protein's trajectory and analyses, as MDAnalysis reads and computes them with the run's own topology."""

import lzma

import MDAnalysis
import numpy as np
import pytest
from MDAnalysis.analysis import rms
from numpy.testing import assert_allclose

from test_readers import ROOT, meniscus


@pytest.mark.parametrize("atoms", ["all", "protein"])
def test_molecules_are_whole_and_the_rmsd_agrees(tmp_path, atoms):
    stage = "stage=[{ steps = 40, dt = '4 fs', analysis.rmsd.every = 10 }]"
    output = f"output={{ trajectory_every = 10, atoms = '{atoms}' }}"
    meniscus("run", "peptide", "--out", tmp_path / "out", "--backend", "cpu", "--set", stage, "--set", output)
    prmtop = tmp_path / "peptide.prmtop"
    prmtop.write_bytes(lzma.decompress((ROOT / "scenes/peptide/peptide.prmtop.xz").read_bytes()))
    topology = prmtop if atoms == "all" else tmp_path / "out/trajectory-atoms.pdb"
    universe = MDAnalysis.Universe(topology, tmp_path / "out/trajectory.xtc")
    assert (len(universe.atoms), len(universe.trajectory)) == (4777 if atoms == "all" else 166, 5)
    final = MDAnalysis.Universe(prmtop, tmp_path / "out/final.gro")
    assert final.bonds.values(pbc=False).max() < 1.7
    universe.trajectory[-1]
    assert_allclose(universe.atoms.positions, final.atoms.positions[: len(universe.atoms)], atol=0.011)
    assert_allclose(universe.dimensions, final.dimensions, atol=0.01)

    universe.trajectory[0]
    expected = rms.RMSD(universe, select="name N CA C O and not resname WAT").run().results.rmsd
    found = np.loadtxt(tmp_path / "out/rmsd-0.csv", delimiter=",", skiprows=1)
    assert_allclose(10 * found[-4:, 1], expected[1:, 2], atol=0.005)
