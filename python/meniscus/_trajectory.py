"""The frames that a run wrote."""

from __future__ import annotations

import operator
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import Array
from ._frame import Frame, Topology
from ._picture import DEFAULT_SIZE, Picture, prepare_picture
from ._toml import TomlWriter
from .errors import InputError, _warn


class RunFolder:
    """The folder of one run. Its files are read on demand, so this notices if another run has taken its place."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamp = self._present_stamp()

    def _present_stamp(self) -> tuple[int, int] | None:
        """Each run and each resumption writes the scene anew."""
        try:
            found = (self.path / "scene.toml").stat()
        except OSError:
            return None
        return found.st_ino, found.st_mtime_ns

    def check(self) -> None:
        if self._present_stamp() != self._stamp:
            raise InputError(
                f"the run in {self.path} has been replaced, resumed or moved since this object was made\n"
                "help: open it again with `meniscus.Run`; to keep several runs, give each its own folder"
            )

    def file(self, name: str) -> Path:
        self.check()
        return self.path / name


class Trajectory(Sequence[Frame]):
    """A sequence of frames, each of which is read when it is asked for. :attr:`Run.frames` gives one.

    The frames are in the run's units and box, whatever the file's format. They have velocities if the file has, and
    no forces. An index may also be a slice, a list or a mask, which gives a list of frames.
    """

    units: str
    """``"physical"``, ``"reduced"``, or for a fluid ``"SI"``."""
    times: Array
    """The time of each frame."""

    def __init__(self, folder: RunFolder, name: str, units: str, is_unwrapped: bool) -> None:
        self._folder = folder
        self._path = folder.file(name)
        self._is_unwrapped = is_unwrapped
        self.units = units
        self._opened: tuple[int, _native.Trajectory] | None = None
        self.times = np.array(self._file().times())
        _warn(self._file().warnings())

    def _file(self) -> _native.Trajectory:
        """A forked process opens it again, or the two would share one position in the file."""
        self._folder.check()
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
    def __getitem__(self, index: slice | list[int] | NDArray[Any]) -> list[Frame]: ...
    def __getitem__(self, index: int | slice | list[int] | NDArray[Any]) -> Frame | list[Frame]:
        if isinstance(index, slice | list | np.ndarray):
            return [self[int(own)] for own in np.arange(len(self))[index]]
        position = self._position(index)
        columns = self._file().frame(position).columns()
        if self.topology is not None:
            columns |= {"species": self.topology.species.copy(), "species_names": self.topology.species_names.tolist()}
        if self._is_unwrapped:
            columns["images"] = np.zeros(columns["positions"].shape, np.int32)
        return Frame(self, None, float(self.times[position]), columns)

    def __len__(self) -> int:
        return len(self.times)

    def picture(self, index: int = -1, *, size: tuple[int, int] = DEFAULT_SIZE, **view: object) -> Picture:
        """Draws a frame, by default the last. Further arguments are keys of ``[view]``, such as ``color="speed"``."""
        size = prepare_picture(size)
        overrides = [(f"view.{key}", TomlWriter(self.units).value(key, value)) for key, value in view.items()]
        self._folder.check()
        file = _native.Trajectory(self._path, overrides) if view else self._file()
        return Picture(size, _native.Camera.draw_stored(file, self._position(index), size))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": None}

    def __repr__(self) -> str:
        return f"<Trajectory of {len(self):,} frames, from time {self.times[0]:g} to {self.times[-1]:g}>"
