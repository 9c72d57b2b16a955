"""Pictures from the renderer of ``meniscus render``."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ._arguments import FilePath, integer
from .errors import InputError, OutputError

DEFAULT_SIZE = (800, 500)


@dataclass(frozen=True)
class Picture:
    """A picture, which a notebook shows inline."""

    size: tuple[int, int]
    """The width and the height, in pixels."""
    png: bytes = field(repr=False)
    """The contents of a PNG file."""

    def save(self, path: FilePath, *, force: bool = False) -> None:
        """Writes a PNG file. Only with `force` does it replace one."""
        if Path(path).suffix.lower() != ".png":
            raise InputError(f"a picture is a PNG file\nhelp: end the name {os.fspath(path)} in .png")
        try:
            with open(path, "wb" if force else "xb") as file:
                file.write(self.png)
        except FileExistsError:
            raise InputError(f"{os.fspath(path)} is there already\nhelp: to replace it, add force=True") from None
        except OSError as error:
            raise OutputError(f"cannot write {os.fspath(path)}: {error.strerror}") from None

    def _repr_png_(self) -> bytes:
        return self.png


def prepare_picture(size: tuple[int, int]) -> tuple[int, int]:
    """Returns the checked size."""
    # Mesa asks the desktop session which adapter to prefer, and prints an error if there is no session.
    if not os.environ.keys() & {"XDG_RUNTIME_DIR", "DISPLAY", "WAYLAND_DISPLAY"}:
        os.environ.setdefault("NODEVICE_SELECT", "1")
    if not isinstance(size, tuple | list) or len(size) != 2:
        raise TypeError(f"`size` must be a width and a height, such as (800, 500), not {size!r}")
    return integer(size[0], "size[0]", 16, 16_384), integer(size[1], "size[1]", 16, 16_384)
