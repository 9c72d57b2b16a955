"""Prepares a protein in OpenMM, runs it in Meniscus, and analyzes it in MDAnalysis.

    python protein.py [FILE.pdb [PICOSECONDS]]

The default is 4 ps of the villin headpiece, which comes with OpenMM. A real study needs nanoseconds.
"""

import sys
from pathlib import Path

from MDAnalysis.analysis import rms
from openmm import app, unit

import meniscus

path = sys.argv[1] if len(sys.argv) > 1 else str(Path(app.__file__).parent / "data" / "test.pdb")
picoseconds = float(sys.argv[2]) if len(sys.argv) > 2 else 4

pdb = app.PDBFile(path)
field = app.ForceField("amber14-all.xml", "amber14/tip3p.xml")
model = app.Modeller(pdb.topology, pdb.positions)
model.deleteWater()
model.addHydrogens(field)
model.addSolvent(field, padding=1 * unit.nanometer)
system = field.createSystem(model.topology, nonbondedMethod=app.PME, constraints=app.HBonds)

thermostat = {"langevin": {"temperature": "300 K", "time": "1 ps"}}
keys = {
    "import": {"temperature": "300 K"},
    "stage": [
        {"minimize": True, "steps": 300},
        {"duration": f"{picoseconds} ps", "dt": "2 fs", "thermostat": thermostat},
    ],
    "output": {"trajectory_every": f"{picoseconds / 20} ps", "atoms": "protein"},
}
run = meniscus.run(meniscus.Scene.from_openmm(system, model.positions, keys, topology=model.topology))

protein = run.universe().select_atoms("protein")
rmsd = rms.RMSD(protein, select="backbone").run().results.rmsd
print(f"{len(protein.residues)} residues, with a radius of gyration of {protein.radius_of_gyration():.2f} Å")
for _, time, distance in rmsd[::4]:
    print(f"{time:8.2f} ps: backbone RMSD {distance:.2f} Å")

assert 0.2 < rmsd[-1, 2] < 5, "a folded protein moves, and keeps its fold"
