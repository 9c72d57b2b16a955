"""A run's frames as a ``Universe`` of MDAnalysis."""

from typing import Any

import numpy as np

from ._arguments import optional_module
from ._frame import Topology
from ._trajectory import Trajectory
from .errors import InputError

optional_module("MDAnalysis", "MDAnalysis")

import MDAnalysis
from MDAnalysis.coordinates.base import ReaderBase
from MDAnalysis.lib.mdamath import triclinic_box


class Reader(ReaderBase):  # type: ignore[misc]
    """Gives MDAnalysis the frames one at a time, so that every format has the run's own box, times and units."""

    def __init__(self, filename: Trajectory, **keywords: Any) -> None:
        super().__init__(str(filename._path), **keywords)
        self._kwargs["filename"] = self._frames = filename
        self._length = 10.0 if filename.units == "physical" else 1.0
        first = filename[0]
        self.n_atoms = len(first)
        self.n_frames = len(filename)
        self.ts = self._Timestep(self.n_atoms, velocities=hasattr(first, "velocities"), **self._ts_kwargs)
        if self.n_frames > 1:
            self.ts.dt = float(filename.times[1] - filename.times[0])
        self._read_frame(0)

    def _read_frame(self, index: int) -> Any:
        frame = self._frames[index]
        rotation = np.eye(3)
        if frame.cell is not None and any(frame.periodic):
            # MDAnalysis takes the first edge to lie along x, and the second in the xy plane.
            rotation, edges = np.linalg.qr(frame.cell.T)
            rotation *= np.sign(np.diag(edges))
            # It takes every axis to be periodic, so another one is made too long to matter.
            reach = 3 * (np.linalg.norm(frame.cell, axis=1).max() + np.ptp(frame.positions, axis=0).max())
            stretch = np.where(frame.periodic, 1, reach / np.linalg.norm(frame.cell, axis=1))
            self.ts.dimensions = triclinic_box(*(frame.cell * stretch[:, None] * self._length))
        self.ts.frame = index
        self.ts.time = frame.time
        self.ts.positions = (frame.positions - frame.origin) @ rotation * self._length
        if self.ts.has_velocities:
            self.ts.velocities = frame.velocities @ rotation * self._length
        return self.ts

    def _read_next_timestep(self, ts: Any = None) -> Any:
        if self.ts.frame + 1 >= self.n_frames:
            raise EOFError
        return self._read_frame(self.ts.frame + 1)

    def _reopen(self) -> None:
        self.ts.frame = -1


def universe(frames: Trajectory) -> Any:
    if frames.units == "SI":
        raise InputError("this is a run of a fluid, and MDAnalysis takes atoms\nhelp: use the run's `frames`")
    if frames.topology is None:
        first = frames[0]
        made = MDAnalysis.Universe.empty(len(first))
        for attribute in ("names", "types"):
            made.add_TopologyAttr(attribute, np.array(first.species_names, object)[first.species])
    else:
        made = _named_universe(frames.topology)
    made.add_TopologyAttr("ids", frames[0].ids + 1)
    return made.load_new(frames, format=Reader)


def _named_universe(topology: Topology) -> Any:
    segments, segment_of = np.unique(topology.chains, return_inverse=True)
    made = MDAnalysis.Universe.empty(
        len(topology.names),
        n_residues=len(topology.chains),
        n_segments=len(segments),
        atom_resindex=topology.residues,
        residue_segindex=segment_of,
    )
    attributes = {
        "names": topology.names.astype(object),
        "types": topology.species_names[topology.species].astype(object),
        "elements": topology.elements.astype(object),
        "chainIDs": topology.chains[topology.residues].astype(object),
        "masses": topology.masses.copy(),
        "charges": topology.charges.copy(),
        "resnames": topology.residue_names.astype(object),
        "resids": topology.residue_numbers.copy(),
        "resnums": topology.residue_numbers.copy(),
        "segids": [segment or "SYSTEM" for segment in segments.tolist()],
        "bonds": [tuple(bond) for bond in topology.bonds.tolist()],
    }
    for name, values in attributes.items():
        made.add_TopologyAttr(name, values)
    return made
