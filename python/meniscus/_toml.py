"""Writes Python values as TOML for the engine, which alone interprets a scene."""

import hashlib
import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from . import _native
from ._arguments import real_array
from .errors import InputError

# Longer arrays of positions go to a file, since a scene's text is limited to 4 MB.
_MAX_LISTED_POSITIONS = 1000
_MAX_DEPTH = 32


class GeneratedFile:
    """An input file that was made from Python's data. It exists as long as this object does.

    Its name follows from its contents, so the same data give the same scene in every process.
    """

    def __init__(self, stem: str, extension: str, contents: bytes) -> None:
        self._parts = stem, extension
        self.name = f"{stem}-{hashlib.sha256(contents).hexdigest()[:12]}.{extension}"
        self.path = Path(tempfile.mkdtemp(prefix="meniscus-")).absolute() / self.name
        weakref.finalize(self, _remove, self.path.parent, os.getpid())
        self.path.write_bytes(contents)

    def __repr__(self) -> str:
        return f"<generated file {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return GeneratedFile, (*self._parts, self.path.read_bytes())


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


class TomlWriter:
    """Converts the values of one scene, and collects the files that they refer to."""

    def __init__(self, units: object) -> None:
        self._has_units = units == "physical"
        self.files: list[GeneratedFile] = []

    def document(self, data: Mapping[str, Any]) -> str:
        return tomli_w.dumps(self._plain(data, []))

    def value(self, key: str, value: object) -> str:
        """The text of an override."""
        if not isinstance(key, str):
            raise TypeError(f"a key must be a text such as 'stage.0.steps', not {key!r}")
        return _native.inline_value(tomli_w.dumps({"value": self._plain(value, key.split("."))}))

    def _plain(self, value: Any, key: list[str]) -> Any:
        name = ".".join(key)
        if len(key) > _MAX_DEPTH:
            raise InputError(f"`{key[0]}` is nested more than {_MAX_DEPTH} deep")
        if isinstance(value, GeneratedFile):
            self.files.append(value)
            return value.name
        if key[-1:] == ["positions"] and (isinstance(value, np.ndarray) or hasattr(value, "value_in_unit_system")):
            return self._positions(value, name, is_fill=key[0] == "fill")
        if type(value) is np.ndarray or isinstance(value, np.generic):
            value = value.tolist()
        if isinstance(value, os.PathLike):
            return os.path.abspath(value)
        if isinstance(value, Mapping):
            given = ((str(part), item) for part, item in value.items() if item is not None)
            return {part: self._plain(item, [*key, part]) for part, item in given}
        if isinstance(value, list | tuple | range):
            return [self._plain(item, [*key, str(index)]) for index, item in enumerate(value)]
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise InputError(f"`{name}` does not fit in 64 bits")
        if isinstance(value, str | int | float):
            return value
        raise TypeError(
            f"`{name}` cannot be a {type(value).__name__}\n"
            'help: use numbers, texts, lists and dicts; write a quantity with its unit as a text, such as "2 fs"'
        )

    def _positions(self, value: Any, name: str, is_fill: bool) -> Any:
        """An array of positions is in the units of a frame's: nm if the scene has units."""
        points = real_array(value, name)
        if points.ndim != 2 or points.shape[1] not in (2, 3):
            raise InputError(f"`{name}` must have the shape (N, 3), or (N, 2) in two dimensions, not {points.shape}")
        if len(points) <= _MAX_LISTED_POSITIONS or not is_fill:
            return [[f"{part!r} nm" if self._has_units else part for part in point] for point in points.tolist()]
        in_file = np.pad(points, [(0, 0), (0, 3 - points.shape[1])]) * (10 if self._has_units else 1)
        text = io.BytesIO()
        np.savetxt(text, in_file, fmt="X %.17g %.17g %.17g", header=f"{len(points)}\n", comments="")
        return self._plain(GeneratedFile("positions", "xyz", text.getvalue()), [])
