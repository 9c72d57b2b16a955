"""A simulation that Python steps, reads and changes."""

from __future__ import annotations

import math
import tempfile
import time as clock
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arguments import MAX_STEPS, Backend, FilePath, integer, machine, number, real_array, vectors
from ._background import interruptibly
from ._engine import Engine
from ._frame import Frame, Topology
from ._observables import Observables
from ._picture import DEFAULT_SIZE, Picture, prepare_picture
from ._progress import Progress
from ._scene import Scene, SceneLike, own_scene
from ._tools import Tools
from .errors import InputError, _warn

# Between two slices of steps, a thread that waits for the simulation gets this long to take its turn.
_PAUSE_SECONDS = 2e-4


class _Status(NamedTuple):
    step: int
    time: float
    last_step: int
    stage: int
    particles: int
    is_finished: bool


class SavedState:
    """Everything that a simulation needs to continue from one step, apart from its scene.

    A restored simulation gives the same bits as the original, on the same back end. A state can be pickled.
    """

    def __init__(self, compiled: _native.SavedState) -> None:
        self._compiled = compiled

    @classmethod
    def read(cls, path: FilePath) -> Self:
        """Reads a file from :meth:`write`, or a run's ``checkpoint.latest``. A damaged file is refused."""
        return cls(_native.SavedState.read(path))

    def write(self, path: FilePath) -> None:
        """Writes a checkpoint file. An existing file is replaced only once the new one is complete."""
        self._compiled.write(path)

    def __getstate__(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.write(path := Path(folder, "state"))
            return path.read_bytes()

    def __setstate__(self, contents: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "state")).write_bytes(contents)
            self._compiled = _native.SavedState.read(path)


class Simulation(Tools):
    """A scene that is being run. It writes no files, and its particles stay on the back end until they are read.

    `scene` is a :class:`Scene`, a scene file or a built-in name. `backend` is ``"auto"``, ``"cpu"``, ``"cuda"`` or
    ``"wgpu"``, and `threads` defaults to one for each core.

    Several threads may use one simulation, and take turns. Its memory, on the GPU too, is freed when it is dropped,
    at :meth:`close`, or at the end of a ``with`` block.
    """

    backend: str
    """The back end in use, which is never ``"auto"``."""
    device: str
    """The GPU's name, or the number of CPU threads."""
    dimensions: int
    """2 or 3."""

    def __init__(self, scene: SceneLike, backend: Backend = "auto", *, threads: int | None = None) -> None:
        self._threads = threads
        self._start(own_scene(scene), machine(backend, threads), is_single_point=False)

    @classmethod
    def single_point(cls, scene: SceneLike, backend: Backend = "auto", *, threads: int | None = None) -> Self:
        """A simulation for energies and forces alone, as ``meniscus energy`` makes it.

        The scene needs no stage, no step can be taken, and atoms are not moved onto their constraints.
        """
        simulation = cls.__new__(cls)
        simulation._threads = threads
        simulation._start(own_scene(scene), machine(backend, threads), is_single_point=True)
        return simulation

    def _start(self, scene: Scene, where: _native.Machine, is_single_point: bool) -> None:
        compiled = interruptibly(lambda: _native.Simulation(scene._compiled, where, is_single_point))
        self._scene = scene._with_a_stage() if is_single_point else scene
        self._watches_for_end = False
        self._camera: tuple[Any, _native.Camera] | None = None
        self._engine = Engine(compiled)
        vars(self).update(zip(["backend", "device", "dimensions"], compiled.describe(), strict=True))
        _warn(compiled.starting_warnings())

    def advance(self, steps: int | None = None, *, progress: bool | None = None) -> int:
        """Takes up to `steps` steps through the scene's stages, or by default all that are left.

        It returns how many it took, which is fewer only at the end of the last stage. That gives a warning, unless the
        program watches :attr:`is_finished`. How a run is split into calls changes no bit of it.

        Other threads run meanwhile. After Ctrl-C the simulation is at an earlier step, and can go on. A call of over a
        second shows its progress in a terminal or a notebook, unless `progress` says otherwise.
        """
        if steps is None:
            return self._advance(MAX_STEPS, math.inf, progress)
        steps = integer(steps, "steps", 0, MAX_STEPS)
        taken = self._advance(steps, math.inf, progress)
        if taken < steps:
            self._warn_of_end(f"{taken:,} of the {steps:,} steps were taken")
        return taken

    def advance_to(self, time: float | str, *, progress: bool | None = None) -> int:
        """Like :meth:`advance`, up to the first step at or after `time`, which may be a text such as ``"10 ps"``."""
        has_unit = isinstance(time, str) and self._scene.units != "reduced"
        time = self._scene._compiled.parse_time(str(time)) if has_unit else number(time, "time")
        taken = self._advance(MAX_STEPS, time, progress)
        status = self._status()
        if status.is_finished and status.time < time * (1 - 1e-9):
            self._warn_of_end(f"the time {time:g} was not reached")
        return taken

    def _warn_of_end(self, outcome: str) -> None:
        if not self._watches_for_end:
            end = f"the scene ends at step {self.step:,}, at time {self.time:g}"
            _warn([f"{outcome}, because {end}; to go further, lengthen stage.{self.stage} with `extend`"])

    def extend(self, keys: Mapping[str, object]) -> None:
        """Lengthens the present stage, or changes or adds later ones, as ``meniscus resume --set`` does.

        >>> simulation = Simulation("argon")
        >>> simulation.extend({"stage.1.duration": "1 ns"})
        """
        scene = own_scene(self._scene, keys)
        with self._engine.changing() as compiled:
            longer = _native.Simulation(scene._compiled, machine(cast(Backend, self.backend), self._threads), False)
            try:
                longer.restore(compiled.save())
            except InputError as error:
                if "another scene" not in str(error):
                    raise
                stage = f"stage.{self.stage}"
                raise InputError(f"`extend` can only lengthen {stage}, and change or add later stages") from None
            self._engine.replace(longer)
            self._scene = scene

    def _advance(self, steps: int, until: float, progress: bool | None) -> int:
        taken, wants_more = self._take_slice(steps, until)
        if not wants_more:
            return taken
        with Progress(progress, "step") as display:
            while wants_more:
                status = self._status()
                first = status.step - taken
                last = min(first + steps, status.last_step)
                if until < math.inf and status.time > 0:
                    last = int(min(last, status.step * until / status.time))
                display.update(first, status.step, last)
                clock.sleep(_PAUSE_SECONDS)
                more, wants_more = self._take_slice(steps - taken, until)
                taken += more
        return taken

    def _take_slice(self, steps: int, until: float) -> tuple[int, bool]:
        with self._engine.changing() as compiled:
            taken, wants_more, warnings = compiled.advance(steps, until)
        _warn(warnings)
        return taken, wants_more

    def _status(self) -> _Status:
        with self._engine.reading() as compiled:
            return _Status(*compiled.status())

    @property
    def step(self) -> int:
        """The number of steps taken so far, those of minimizations included."""
        return self._status().step

    @property
    def time(self) -> float:
        """The simulated time. It does not advance during a minimization."""
        return self._status().time

    @property
    def stage(self) -> int:
        """The stage of the last step, counted from 0."""
        return self._status().stage

    @property
    def particles(self) -> int:
        """The number of atoms or of fluid particles."""
        return self._status().particles

    @property
    def is_finished(self) -> bool:
        """Whether the last stage is over, or the script's end has come."""
        self._watches_for_end = True
        return self._status().is_finished

    @property
    def scene(self) -> Scene:
        """The scene. Only a copy of it can be changed."""
        return self._scene._fixed("a simulation's scene cannot be changed\nhelp: use `extend`, or change a `copy()`")

    @property
    def topology(self) -> Topology | None:
        """The names, masses, charges and bonds of the atoms. A fluid has none."""
        return self._scene.topology

    def measure(self) -> Observables:
        """Measures the energies, the pressure, the gauges and so on, without changing what follows."""
        with self._engine.reading() as compiled:
            return Observables(**compiled.measure())

    def snapshot(self) -> Frame:
        """The particles at this step, without changing what follows.

        ``snapshot().positions`` fetches the positions alone, which is quickest. A frame that is still referred to
        when the simulation goes on is first fetched whole.
        """
        return self._engine.snapshot(self._scene)

    def set_positions(self, positions: ArrayLike) -> None:
        """Moves the particles to an N × 3 array, in the order of a snapshot. The velocities stay as they are.

        Any periodic image may be given. Constrained distances that are off by up to 25% are corrected. It rebuilds
        the neighbor lists, so it costs as much as many steps. If the array is refused, nothing has changed.
        """
        array = vectors(positions, "positions", self.dimensions)
        with self._engine.changing() as compiled:
            compiled.set_positions(array)

    def set_velocities(self, velocities: ArrayLike) -> None:
        """Sets the velocities to an N × 3 array, in the order of a snapshot.

        Components that would change a constrained distance are removed, and frozen atoms stay at rest.
        """
        array = vectors(velocities, "velocities", self.dimensions)
        with self._engine.changing() as compiled:
            compiled.set_velocities(array)

    def set_box(self, cell: ArrayLike) -> None:
        """Gives the box new edges: a matrix like a frame's ``cell``, or the lengths of a rectangular box.

        The atoms keep their fractional coordinates, and rigid molecules their shape. A fluid's box cannot change.
        """
        given = real_array(cell, "cell")
        if given.shape not in {(3, 3), (3,), (self.dimensions,) * 2, (self.dimensions,)}:
            raise InputError(f"`cell` must be {self.dimensions} lengths or edges, not of the shape {given.shape}")
        edges = np.eye(3)
        edges[: len(given), : len(given)] = given if given.ndim == 2 else np.diag(given)
        with self._engine.changing() as compiled:
            compiled.set_box(edges.tolist())

    def save(self) -> SavedState:
        """The present state, in memory, without changing what follows."""
        with self._engine.reading() as compiled:
            return SavedState(compiled.save())

    def restore(self, state: SavedState) -> None:
        """Goes to a state that this simulation, or another of the same scene, has saved."""
        if not isinstance(state, SavedState):
            raise TypeError(f"`state` must come from `save` or `SavedState.read`, and is a {type(state).__name__}")
        with self._engine.changing() as compiled:
            compiled.restore(state._compiled)

    def picture(self, *, size: tuple[int, int] = DEFAULT_SIZE, **view: object) -> Picture:
        """Draws the present state. Further arguments are keys of ``[view]``, such as ``color="speed"``."""
        size = prepare_picture(size)
        scene = own_scene(self._scene, {f"view.{key}": value for key, value in view.items()})
        settings = (size, scene._overrides)
        with self._engine.reading() as compiled:
            if self._camera is None or self._camera[0] != settings:
                self._camera = settings, _native.Camera(scene._compiled, size)
            return Picture(size, self._camera[1].draw(compiled))

    def close(self) -> None:
        """Frees the simulation's memory and threads. Its frames and saved states stay valid."""
        self._engine.close()
        self._camera = None

    def __setattr__(self, name: str, value: object) -> None:
        """An assignment to ``positions``, say, would otherwise do nothing, without a word."""
        setter = "set_box" if name == "cell" else f"set_{name}"
        if hasattr(Simulation, setter):
            raise AttributeError(f"`{name}` cannot be assigned\nhelp: call `{setter}`")
        if name in ("backend", "device", "dimensions", "threads", "dt", "pressure"):
            raise AttributeError(f"`{name}` cannot be assigned\nhelp: make a new Simulation")
        super().__setattr__(name, value)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if "_engine" in vars(self):
            self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Simulation cannot be pickled or copied\nhelp: pass its Scene, and use `save` and `restore`")

    def __repr__(self) -> str:
        return f"<Simulation of {self._scene._compiled.name()!r} on {self.backend} ({self.device})>"
