"""Reads the CSV files of a run or a sweep as dicts of columns."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

Table: TypeAlias = dict[str, NDArray[Any]]

_INTEGER_COLUMNS = {"step", "stage", "replica", "seed"}
_TEXT_COLUMNS = {"status", "drifting", "folder", "warnings"}
# A sweep's table has an apostrophe before each text that a spreadsheet would run as a formula.
_FORMULA_GUARD = re.compile(r"(?:^|(?<=[;\t]))'(?=[=+\-@\t\r])")


def read_numbers(path: Path, is_whole: bool) -> Table:
    """A run's table. An empty cell is NaN. Unless it `is_whole`, its last row may be written only in part."""
    columns = _read_columns(path, is_whole)
    try:
        return {name: _numbers(name, cells) for name, cells in columns.items()}
    except ValueError as error:
        raise InputError(f"{path} is not as the run wrote it: {error}") from None


def read_sweep(path: Path) -> Table:
    """A sweep's table, in which some columns are text."""

    def column(name: str, cells: Sequence[str]) -> NDArray[Any]:
        try:
            if name not in _TEXT_COLUMNS:
                return _numbers(name, cells)
        except ValueError:
            pass
        return np.array([_text(cell) for cell in cells], str)

    return {_text(name): column(name, cells) for name, cells in _read_columns(path, is_whole=True).items()}


def _text(cell: str) -> str:
    return _FORMULA_GUARD.sub("", cell)


def _numbers(name: str, cells: Sequence[str]) -> NDArray[Any]:
    if name in _INTEGER_COLUMNS and all(cell.isdecimal() for cell in cells):
        return np.array(cells, np.int64)
    return np.array([cell or "nan" for cell in cells], np.float64)


def _read_columns(path: Path, is_whole: bool) -> dict[str, Sequence[str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = (line for line in file if is_whole or line.endswith("\n"))
            header, *rows = [row for row in csv.reader(lines) if any(cell.strip() for cell in row)] or [[]]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path} is not as the run wrote it: {error}") from None
    if len(header) < 2:
        raise InputError(f"{path} is not as the run wrote it: its first line does not name the columns, with commas")
    for number, row in enumerate(rows, 1):
        if len(row) != len(header):
            raise InputError(f"{path} is not as the run wrote it: row {number} has {len(row)} of {len(header)} cells")
    return {name.strip(): [row[index] for row in rows] for index, name in enumerate(header) if name}
