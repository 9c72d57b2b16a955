"""``run``, ``resume`` and ``sweep``: what the commands of those names do."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from . import _native
from ._arguments import Backend, FilePath, integer, machine
from ._background import finish, start
from ._progress import Progress
from ._results import Run, Sweep
from ._scene import SceneLike, own_scene
from ._toml import TomlWriter
from .errors import Error, _warn

# The command's exit status for a run that can be resumed.
_EXIT_STOPPED = 75
# A closing terminal sends SIGHUP, and schedulers use the others to warn of a time limit.
_STOP_SIGNALS = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU")


def run(
    scene: SceneLike,
    out: FilePath | None = None,
    *,
    set: Mapping[str, object] | None = None,
    force: bool = False,
    backend: Backend = "auto",
    threads: int | None = None,
    progress: bool | None = None,
) -> Run:
    """Runs a scene into the folder `out`, or by default a new one under ``runs/``, and returns the results.

    `scene` is a :class:`Scene`, a scene file or a built-in name, and `set` overrides keys of it for this run. `force`
    replaces the run that is already in the folder; other files are never touched. Ctrl-C writes a checkpoint before
    it raises ``KeyboardInterrupt``.
    """
    own = own_scene(scene, set)
    where = machine(backend, threads)
    folder = None if out is None else os.path.abspath(out)
    return Run(_watch(lambda monitor: _native.run(monitor, own._compiled, where, folder, force), progress, "step"))


def resume(
    folder: FilePath,
    *,
    set: Mapping[str, object] | None = None,
    backend: Backend = "auto",
    threads: int | None = None,
    progress: bool | None = None,
) -> Run:
    """Continues a stopped run from its checkpoint. `set` can lengthen its present stage, or add later ones."""
    path = os.path.abspath(folder)
    where = machine(backend, threads)
    overrides = [(key, TomlWriter(None).value(key, value)) for key, value in dict(set or {}).items()]
    return Run(_watch(lambda monitor: _native.resume(monitor, path, where, overrides), progress, "step"))


def sweep(
    scene: SceneLike,
    out: FilePath | None = None,
    *,
    set: Mapping[str, object] | None = None,
    jobs: int | None = None,
    shard: str = "1/1",
    backend: Backend = "auto",
    threads: int | None = None,
    progress: bool | None = None,
) -> Sweep:
    """Runs the unfinished points of a scene's ``[sweep]``, in the folder `out` or in ``runs/NAME-sweep``.

    `jobs` is how many runs go on at once, and `shard` takes a part of them, as in ``"2/8"``. If a run fails, the others
    go on, and then :class:`Error` is raised; ``Sweep(out)`` reads the results all the same.
    """
    own = own_scene(scene, set)
    where = machine(backend, threads)
    folder = os.path.abspath(Path("runs", f"{own._compiled.name()}-sweep") if out is None else out)
    at_once = None if jobs is None else integer(jobs, "jobs", 1, 1024)
    return Sweep(
        _watch(lambda monitor: _native.sweep(monitor, own._compiled, where, folder, shard, at_once), progress, "run")
    )


def _watch(job: Callable[[_native.Monitor], tuple[Path, bool]], progress: bool | None, unit: str) -> Path:
    """Runs a job on another thread, shows its progress and warnings, and returns its folder."""
    monitor = _native.Monitor()
    with _stopping_on_signals(monitor) as received, Progress(progress, unit) as display:

        def poll() -> None:
            counts, remark, warnings = monitor.poll()
            _warn(warnings)
            display.update(*counts, remark)

        future = start(lambda: job(monitor))
        try:
            folder, is_stopped = finish(future, poll)
        except BaseException as interruption:
            if not future.done() or future.exception() is not interruption:
                monitor.stop()
                try:
                    folder, is_stopped = finish(future)
                    interruption.add_note(_advice(folder, unit) if is_stopped else f"The results are in {folder}")
                except Error as error:
                    interruption.add_note(str(error))
            raise
    if received:
        print(_advice(folder, unit) if is_stopped else f"The results are in {folder}", file=sys.stderr)
        raise SystemExit(_EXIT_STOPPED)
    if is_stopped:
        raise Error(_advice(folder, unit))
    return folder


def _advice(folder: Path, unit: str) -> str:
    if unit == "run":
        return f"The sweep in {folder} was stopped. To continue, repeat the same call."
    return f"The run was stopped, with a checkpoint. To continue: meniscus.resume({str(folder)!r})"


@contextlib.contextmanager
def _stopping_on_signals(monitor: _native.Monitor) -> Iterator[list[int]]:
    """Has the signals that would end the process stop the job first. Yields those that have come."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        monitor.stop()

    is_main = threading.current_thread() is threading.main_thread()
    known = [getattr(signal, name) for name in _STOP_SIGNALS if is_main and hasattr(signal, name)]
    unhandled = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, stop)
    try:
        yield received
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
