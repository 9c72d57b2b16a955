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


def read_numbers(path: Path) -> Table:
    """A run's table. An empty cell is NaN."""
    columns = _read_columns(path)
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

    return {_text(name): column(name, cells) for name, cells in _read_columns(path).items()}


def _text(cell: str) -> str:
    return _FORMULA_GUARD.sub("", cell)


def _numbers(name: str, cells: Sequence[str]) -> NDArray[Any]:
    if name in _INTEGER_COLUMNS and all(cell.isdecimal() for cell in cells):
        return np.array(cells, np.int64)
    return np.array([cell or "nan" for cell in cells], np.float64)


def _read_columns(path: Path) -> dict[str, Sequence[str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = file.readlines()
        # A run that is going on, or was killed, may have written a part of its last row.
        header, *rows = filter(None, csv.reader(line for line in lines if line.endswith(("\n", "\r"))))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path} is not as the run wrote it: it is empty, or not text ({error})") from None
    if len(header) < 2:
        raise InputError(f"{path} is not as the run wrote it: its first line does not name the columns, with commas")
    for number, row in enumerate(rows, 1):
        if len(row) != len(header):
            raise InputError(f"{path} is not as the run wrote it: row {number} has {len(row)} of {len(header)} cells")
    return {name: [row[index] for row in rows] for index, name in enumerate(header)}
