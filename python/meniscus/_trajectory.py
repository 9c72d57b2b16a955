"""The frames that a run wrote."""

from __future__ import annotations

import operator
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, overload

import numpy as np

from . import _native
from ._arguments import Array
from ._frame import Frame, Topology
from ._picture import DEFAULT_SIZE, Picture, prepare_picture
from ._toml import TomlWriter
from .errors import _warn


class Trajectory(Sequence[Frame]):
    """A sequence of frames, each of which is read when it is asked for. :attr:`Run.frames` gives one.

    The frames are in the run's units and box, whatever the file's format. They have velocities if the file has, and
    no forces or images.
    """

    units: str
    """``"physical"``, ``"reduced"``, or for a fluid ``"SI"``."""
    times: Array
    """The time of each frame."""

    def __init__(self, path: Path, units: str) -> None:
        self._path = path
        self.units = units
        self._opened: tuple[int, _native.Trajectory] | None = None
        self.times = np.array(self._file().times())
        _warn(self._file().warnings())

    def _file(self) -> _native.Trajectory:
        """A forked process opens it again, or the two would share one position in the file."""
        if self._opened is None or self._opened[0] != os.getpid():
            self._opened = os.getpid(), _native.Trajectory(self._path, [])
        return self._opened[1]

    @cached_property
    def topology(self) -> Topology | None:
        """The names, masses, charges and bonds of the atoms in the frames. A fluid has none."""
        columns = self._file().atoms()
        if columns is None or len(columns["masses"]) != len(self._file().frame(0).columns()["ids"]):
            return None
        return Topology._from_columns(columns)

    def _position(self, index: int) -> int:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"there is no frame {index} among {len(self)}")
        return operator.index(index) % len(self)

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> list[Frame]: ...
    def __getitem__(self, index: int | slice) -> Frame | list[Frame]:
        if isinstance(index, slice):
            return [self[own] for own in range(len(self))[index]]
        position = self._position(index)
        columns = self._file().frame(position).columns()
        if self.topology is not None:
            columns |= {"species": self.topology.species.copy(), "species_names": self.topology.species_names.tolist()}
        return Frame(self, None, float(self.times[position]), columns)

    def __len__(self) -> int:
        return len(self.times)

    def picture(self, index: int = -1, *, size: tuple[int, int] = DEFAULT_SIZE, **view: object) -> Picture:
        """Draws a frame, by default the last. Further arguments are keys of ``[view]``, such as ``color="speed"``."""
        size = prepare_picture(size)
        overrides = [(f"view.{key}", TomlWriter(self.units).value(key, value)) for key, value in view.items()]
        file = _native.Trajectory(self._path, overrides) if view else self._file()
        return Picture(size, _native.Camera.draw_stored(file, self._position(index), size))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": None}

    def __repr__(self) -> str:
        return f"<Trajectory of {len(self):,} frames, from time {self.times[0]:g} to {self.times[-1]:g}>"
