"""Writes an OpenMM System and its positions as the files that a scene imports."""

import io
from typing import Any

from ._arguments import Array, optional_module, vectors
from ._toml import GeneratedFile
from .errors import InputError


def import_keys(system: Any, positions: Any, topology: Any) -> dict[str, GeneratedFile]:
    openmm = optional_module("openmm", "openmm")
    app = optional_module("openmm.app", "openmm")
    if not isinstance(system, openmm.System):
        raise TypeError(f"`system` must be an openmm.System, not a {type(system).__name__}")
    if not isinstance(topology, app.Topology | None):
        raise TypeError(f"`topology` must be an openmm.app.Topology, not a {type(topology).__name__}")
    box, velocities = system.getDefaultPeriodicBoxVectors(), None
    if isinstance(state := positions, openmm.State):
        if not state.getDataTypes() & openmm.State.Positions:
            raise InputError("the State has no positions\nhelp: ask `getState` for them")
        box, positions = state.getPeriodicBoxVectors(), state.getPositions(asNumpy=True)
        if state.getDataTypes() & openmm.State.Velocities:
            velocities = vectors(state.getVelocities(asNumpy=True), "velocities", 3)
    points = vectors(positions, "positions", 3)
    for name, count in [("positions", len(points)), ("topology", topology and topology.getNumAtoms())]:
        if count not in (None, system.getNumParticles()):
            raise InputError(f"`{name}` has {count:,} atoms, and the System has {system.getNumParticles():,}")

    edges = vectors([edge.value_in_unit(openmm.unit.nanometer) for edge in box], "box", 3)
    files = {
        "topology": GeneratedFile("system", "xml", openmm.XmlSerializer.serialize(system).encode()),
        "file": GeneratedFile("state", "xml", _state_xml(edges, points, velocities).encode()),
    }
    if topology is not None:
        # Only the names are used, and real coordinates might not fit a PDB file's columns.
        text = io.StringIO()
        app.PDBFile.writeModel(topology, 0 * points, text, keepIds=True)
        files["names"] = GeneratedFile("names", "pdb", text.getvalue().encode())
    return files


def _state_xml(edges: Array, positions: Array, velocities: Array | None) -> str:
    """OpenMM itself makes a State only from a Context, which would first set up all the forces."""

    def block(name: str, tags: list[str], rows: Array) -> str:
        items = zip(tags, rows.tolist(), strict=True)
        return (
            f"<{name}>\n" + "".join(f'<{tag} x="{x}" y="{y}" z="{z}"/>\n' for tag, (x, y, z) in items) + f"</{name}>\n"
        )

    text = block("PeriodicBoxVectors", ["A", "B", "C"], edges)
    text += block("Positions", ["Position"] * len(positions), positions)
    if velocities is not None:
        text += block("Velocities", ["Velocity"] * len(velocities), velocities)
    return f'<?xml version="1.0" ?>\n<State type="State" version="1" time="0">\n{text}</State>\n'
