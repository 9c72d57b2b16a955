"""The exceptions and the warning of Meniscus. Their messages are those of the command."""

import inspect
import warnings
from collections.abc import Iterable

_ARGUMENTS = {
    "--out": "out=FOLDER",
    "--force": "force=True",
    "--set": "set={KEY: VALUE}",
    "--backend": "backend=NAME",
    "--size": "size=(WIDTH, HEIGHT)",
}


class Error(Exception):
    """The base of every exception of Meniscus. An argument of the wrong type gives a ``TypeError`` instead."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        if arguments := [own for option, own in _ARGUMENTS.items() if option in message]:
            self.add_note(f"note: Python takes the command's options as arguments: {', '.join(arguments)}")


class InputError(Error, ValueError):
    """A scene, a file or an argument was refused. Nothing has changed."""


class BackendError(Error, RuntimeError):
    """The back end that was asked for cannot be used, or the GPU or its driver failed."""


class TooLargeError(Error, MemoryError):
    """The system would not fit in the memory of the host or of the GPU."""


class UnstableError(Error, RuntimeError):
    """The physics stopped the run: it blew up, a particle escaped, or the box collapsed."""


class OutputError(Error, OSError):
    """A file could not be written."""


class SimulationWarning(UserWarning):
    """Something that the user should know about a scene or its results, and that does not stop the run."""


def _warn(messages: Iterable[str]) -> None:
    """Issues the warnings from the nearest line outside this package."""
    for message in messages:
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        warnings.warn(message, SimulationWarning, stacklevel=level)
