"""The energy and the pressure of the Lennard-Jones liquid at one state point, with error bars.

It needs pandas. NIST's Standard Reference Simulation Website (doi:10.18434/M3T88X) has the values to compare with.
"""

import pandas

import meniscus

TEMPERATURE, DENSITY = 0.85, 0.86
NIST = {"energy per atom": -6.0305, "pressure": 1.2660}

held = {"langevin": {"temperature": TEMPERATURE, "time": 1}}
scene = meniscus.Scene.from_dict(
    {
        "units": "reduced",
        "seed": 1,
        "species": {"A": {"sigma": 1, "epsilon": 1}},
        "fill": [{"lattice": "fcc", "density": DENSITY, "cells": [5, 5, 5], "temperature": 3}],
        "pair": {"lennard_jones": {"cutoff": 3, "tail": True}},
        "stage": [
            {"name": "melt", "steps": 3000, "dt": 0.004, "thermostat": {"langevin": {"temperature": 3, "time": 1}}},
            {"name": "settle", "steps": 7000, "thermostat": held},
            {"name": "measure", "steps": 80_000, "thermostat": held, "analysis": {"rdf": True}},
        ],
        "output": {"every": 20},
    }
)
run = meniscus.run(scene)

table = pandas.DataFrame.from_dict(run.averages("measure"), orient="index")[["mean", "error"]]
table.loc["energy per atom"] = table.loc["potential"] / run.summary["particles"]
table = table.loc[list(NIST)].assign(NIST=NIST)
print(table)

g_of_r = pandas.DataFrame(run.curves["rdf-2"]).set_index("r").iloc[:, 0]
print(f"g(r) peaks at {g_of_r.max():.2f}, at r = {g_of_r.idxmax():.2f}. The report is in {run.folder}")

assert ((table["mean"] - table["NIST"]).abs() < 4 * table["error"]).all()
