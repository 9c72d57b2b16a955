"""Checks the arguments that several functions share, and brings them into the engine's form."""

import importlib
import math
import numbers
import operator
import os
from types import ModuleType
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from .errors import InputError

Array: TypeAlias = NDArray[np.float64]
Backend: TypeAlias = Literal["auto", "cpu", "cuda", "wgpu"]
FilePath: TypeAlias = str | os.PathLike[str]

MAX_STEPS = 2**63
_MAX_THREADS = 1024


def optional_module(name: str, extra: str) -> ModuleType:
    """Imports a package that Meniscus does not depend on."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}\nhelp: install it with `pip install {extra}`", name=name) from None


def machine(backend: Backend, threads: int | None) -> _native.Machine:
    return _native.Machine(backend, 0 if threads is None else integer(threads, "threads", 1, _MAX_THREADS))


def integer(value: Any, name: str, low: int, high: int) -> int:
    """A whole number, which may be written as a float, such as 1e6."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"`{name}` must be a whole number, not {value!r}")
    whole = operator.index(value)
    if not low <= whole <= high:
        raise InputError(f"`{name}` must be from {low} to {high:,}, not {whole}")
    return whole


def without_units(value: Any, name: str) -> Any:
    """Converts a quantity of OpenMM to nm, ps and so on. NumPy would silently drop any quantity's unit."""
    if hasattr(value, "value_in_unit_system"):
        return value.value_in_unit_system(importlib.import_module("openmm.unit").md_unit_system)
    if any(hasattr(type(value), attribute) for attribute in ("unit", "units")):
        raise TypeError(f"`{name}` has a unit\nhelp: give plain numbers, in the units of thermo.csv")
    return value


def number(value: Any, name: str) -> float:
    value = without_units(value, name)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"`{name}` must be a number in the units of thermo.csv, not {value!r}")
    if not math.isfinite(value):
        raise InputError(f"`{name}` is not finite: {value}")
    return float(value)


def real_array(value: ArrayLike, name: str) -> Array:
    """An array of finite numbers."""
    if np.ma.is_masked(value):
        raise InputError(f"`{name}` has masked entries")
    try:
        array = np.asarray(without_units(value, name))
    except ValueError:
        raise InputError(f"the rows of `{name}` differ in length") from None
    if array.dtype.kind not in "fiu":
        raise TypeError(f"`{name}` must be an array of real numbers, not of {array.dtype}")
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0][0]
        raise InputError(f"`{name}[{place}]` is not finite: {np.atleast_1d(array)[place]}")
    return np.require(array, np.float64, ["C", "A"])


def vectors(value: ArrayLike, name: str, dimensions: int) -> Array:
    """An N × 3 array. In two dimensions it may be given as N × 2."""
    array = real_array(value, name)
    if array.ndim != 2 or array.shape[1] not in (dimensions, 3):
        raise InputError(f"`{name}` must have the shape (N, {dimensions}), not {array.shape}")
    return array if array.shape[1] == 3 else np.pad(array, [(0, 0), (0, 1)])


def vector(value: ArrayLike, name: str, dimensions: int) -> list[float]:
    """Three components. In two dimensions two may be given."""
    array = real_array(value, name)
    if array.shape not in ((dimensions,), (3,)):
        raise InputError(f"`{name}` must have {dimensions} components, not the shape {array.shape}")
    return [*array.tolist(), 0.0][:3]
