"""Shares one compiled simulation between threads, and between a simulation and its frames.

A snapshot downloads nothing at first, so that a caller who reads only its positions pays only for those. Whatever
is about to change the simulation first completes the frames that are still in use.
"""

import contextlib
import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any

from . import _native
from ._frame import Frame, FrameSource
from .errors import Error


class Engine:
    def __init__(self, compiled: _native.Simulation) -> None:
        self._compiled: _native.Simulation | None = compiled
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._frames: weakref.WeakSet[_PendingFrame] = weakref.WeakSet()
        _ENGINES.add(self)

    @contextlib.contextmanager
    def reading(self) -> Iterator[_native.Simulation]:
        """One thread's turn, in which the state stays as it is."""
        # The lock may have been held by a thread that the fork did not copy.
        if os.getpid() != self._process:
            raise Error(
                "this simulation belongs to the process from which this one was forked\n"
                "help: make a Simulation in each process; a Scene can be passed to it"
            )
        with self._lock:
            if self._compiled is None:
                raise Error("this simulation is closed")
            yield self._compiled

    @contextlib.contextmanager
    def changing(self) -> Iterator[_native.Simulation]:
        """One thread's turn, in which the state may change."""
        with self.reading() as compiled:
            if self._frames:
                self.complete_frames()
            yield compiled

    def replace(self, compiled: _native.Simulation) -> None:
        with self.changing():
            self._compiled = compiled

    def snapshot(self, source: FrameSource) -> Frame:
        with self.reading() as compiled:
            step, time, *_ = compiled.status()
            frame = _PendingFrame(source, step, time, self)
            self._frames.add(frame)
            return frame

    def complete_frames(self) -> None:
        with self.reading() as compiled:
            frames = list(self._frames)
            if frames:
                snapshot = compiled.snapshot()
                for frame in frames:
                    frame._complete(snapshot)
            self._frames.clear()

    def close(self) -> None:
        if os.getpid() == self._process:
            with self._lock:
                # After a failure of the GPU, those frames raise an exception when they are read.
                with contextlib.suppress(Error):
                    self.complete_frames()
                self._compiled = None


class _PendingFrame(Frame):
    """A frame whose columns are fetched when they are first read, or just before they would be lost."""

    def __init__(self, source: FrameSource, step: int, time: float, engine: Engine) -> None:
        super().__init__(source, step, time, {})
        self._pending: Engine | _native.Frame | None = engine

    def _complete(self, snapshot: _native.Frame) -> None:
        self._pending = snapshot

    def _column(self, name: str) -> Any:
        if name not in self._columns and isinstance(engine := self._pending, Engine):
            with contextlib.ExitStack() as turn:
                try:
                    compiled = turn.enter_context(engine.reading())
                except Error:
                    # Another thread may have completed this frame, and closed the simulation.
                    if self._pending is engine:
                        raise
                if self._pending is engine and name == "positions" and self.units != "SI":
                    self._columns.setdefault(name, compiled.positions())
                elif self._pending is engine:
                    engine.complete_frames()
        if name not in self._columns and isinstance(snapshot := self._pending, _native.Frame):
            for key, column in snapshot.columns().items():
                self._columns.setdefault(key, column)
            self._pending = None
        return self._columns[name]


_ENGINES: weakref.WeakSet[Engine] = weakref.WeakSet()


def _complete_all_frames() -> None:
    """A forked process cannot use the simulations, but it may read their frames."""
    for engine in list(_ENGINES):
        with contextlib.suppress(Error):
            engine.complete_frames()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_complete_all_frames)
