"""Reads the folder of a run or of a sweep, whether Python, the command or an earlier release wrote it."""

from __future__ import annotations

import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from ._arguments import FilePath
from ._frame import Frame
from ._picture import DEFAULT_SIZE, Picture
from ._scene import Scene
from ._tables import Table, read_numbers, read_sweep
from ._trajectory import RunFolder, Trajectory
from .errors import InputError


class Average(dict[str, Any]):
    """The mean of a quantity over one stage, or the result of an analysis. Its format is ``mean ± error``.

    It is the entry of ``summary.json``, as a dict whose items are also attributes.
    """

    mean: float | None
    """``None`` if it could not be measured."""
    error: float | None
    """The standard error, from block averages. ``None`` if the stage was too short to tell."""
    drifting: bool = False
    """Whether the quantity was still changing, so that the mean is no equilibrium value."""
    unit: str | None = None
    """Given for an analysis, and for a fluid. Everything else has the unit of its column."""
    min: float | None = None
    """The lowest value of a gauge."""
    max: float | None = None
    """The highest value of a gauge."""

    def __init__(self, entry: dict[str, Any]) -> None:
        super().__init__(entry)
        vars(self).update(entry)

    def __format__(self, spec: str) -> str:
        if self.mean is None:
            return "not measured"
        error = "" if self.error is None else f" ± {self.error:{spec or '.2g'}}"
        return f"{self.mean:{spec or '.6g'}}{error}{f' {self.unit}' if self.unit else ''}"

    def __str__(self) -> str:
        return format(self)


class Run:
    """The results in a run's folder. The run may be finished, stopped, failed or still going.

    Each table is a dict of NumPy columns, so ``pandas.DataFrame(run.thermo)`` takes it as it is. A file is read when it
    is first needed, which is refused once the run has been replaced or resumed. For the news of a run that is going
    on, make a new ``Run``.
    """

    folder: Path
    summary: dict[str, Any]
    """The contents of ``summary.json``."""

    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(os.path.abspath(folder))
        self._files = RunFolder(self.folder)
        path = self.folder / "summary.json"
        if not path.is_file():
            is_sweep = (self.folder / "sweep.toml").is_file()
            help = "it is a sweep's folder, which `meniscus.Sweep` reads" if is_sweep else "check the path"
            raise InputError(f"{self.folder} is not a run's folder: it has no summary.json\nhelp: {help}")
        try:
            self.summary = json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read {path}: {error}") from None
        if not isinstance(self.summary, dict) or not {"status", "units", "files"} <= self.summary.keys():
            raise InputError(f"{path} is not the summary of a run of Meniscus")

    @property
    def status(self) -> str:
        """``"running"``, ``"stopped"``, ``"completed"`` or ``"failed"``."""
        return str(self.summary["status"])

    @property
    def warnings(self) -> list[str]:
        """All that the run warned of."""
        return list(self.summary.get("warnings", []))

    @property
    def scene(self) -> Scene:
        """The scene as it was run, with the overrides and the seed."""
        return Scene.load(self._files.file("scene.toml"))._fixed(
            "a run's scene cannot be changed\nhelp: use `meniscus.resume` with `set`, or change a `copy()`"
        )

    def _table(self, name: str) -> Table:
        return read_numbers(self._files.file(name), is_whole=self.status in ("completed", "stopped"))

    def _output(self, key: str) -> Any:
        return self.scene._keys().get("output", {}).get(key)

    def _trajectory(self, name: str) -> Trajectory:
        return Trajectory(self._files, name, self.summary["units"], self._output("unwrap") is True)

    @cached_property
    def thermo(self) -> Table:
        """The columns of ``thermo.csv``. A value that could not be measured is NaN."""
        return self._table("thermo.csv")

    @cached_property
    def gauges(self) -> Table:
        """The columns of ``gauges.csv``. It is empty if the scene has no gauges or springs."""
        return self._table("gauges.csv") if "gauges.csv" in self.summary["files"] else {}

    @cached_property
    def curves(self) -> dict[str, Table]:
        """The tables of the analyses, by the names of their files: ``curves["rdf-1"]`` is g(r) in stage 1."""
        found = (re.fullmatch(r"([^/\\]+-\d+)(\.\d+)?\.csv", name) for name in self.summary["files"])
        return {match[1]: self._table(match[0]) for match in found if match}

    def averages(self, stage: int | str | None = None) -> dict[str, Average]:
        """The averages of a stage's columns and gauges, and the results of its analyses.

        `stage` is a stage's name or number; the default is the last that has any. A gauge or an analysis that is named
        like a column gets the prefix ``gauges.`` or ``analysis.``. ``pandas.DataFrame(run.averages())`` has a column for
        each.
        """
        stages = self.summary.get("averages", [])
        if isinstance(stage, int) and stage < 0:
            stage += len(self.scene._keys()["stage"])
        chosen = [own for own in stages if stage is None or stage in (own["stage"], own["name"])]
        if not chosen:
            known = ", ".join(repr(own["name"] or own["stage"]) for own in stages)
            which = "" if stage is None else f" of stage {stage!r}"
            raise InputError(f"the run has no averages{which}" + (f"\nhelp: it has those of {known}" if known else ""))
        entries = chosen[-1]
        found = {name: entry for name, entry in entries.items() if isinstance(entry, dict) and "mean" in entry}
        groups = {name: entries.get(name, {}) for name in ("gauges", "analysis")}
        found = {name: entry for name, entry in found.items() if name not in groups}
        for group, members in groups.items():
            found |= {f"{group}.{name}" if name in found else name: entry for name, entry in members.items()}
        return {name: Average(entry) for name, entry in found.items()}

    @cached_property
    def frames(self) -> Trajectory:
        """The trajectory; or if the run wrote none, its last configuration alone."""
        return self._trajectory("")

    @property
    def final(self) -> Frame:
        """The last configuration of all particles, from ``output.final``."""
        named = self._output("final")
        wanted = Path(named) if isinstance(named, str) else Path("final.*")
        # The name has a number if a user's file was in the way.
        patterns = (wanted.name, f"{wanted.stem}.[0-9]*{wanted.suffix}")
        for name in self.summary["files"]:
            if name == named or any(Path(name).match(pattern) for pattern in patterns) and "/" not in name:
                frame = self._trajectory(name)[0]
                frame.step, frame.time = self.summary["steps"], self.summary["time"]
                return frame
        cause = "its scene has `output.final = false`" if named is False else f"its status is {self.status}"
        raise InputError(f"the run has written no final configuration: {cause}")

    def universe(self) -> Any:
        """The :attr:`frames` as an MDAnalysis ``Universe``, with names, residues, masses, charges and bonds.

        It is in Å and ps, and positions are relative to the box's origin. Reduced numbers are not converted.
        """
        from ._mdanalysis import universe

        return universe(self.frames)

    def picture(self, index: int = -1, *, size: tuple[int, int] = DEFAULT_SIZE, **view: object) -> Picture:
        """Draws one of the :attr:`frames`, by default the last. Further arguments are keys of ``[view]``."""
        return self.frames.picture(index, size=size, **view)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run in {self.folder}: {self.status} at step {self.summary.get('steps', 0):,}>"


class Sweep:
    """The results in a sweep's folder."""

    folder: Path
    table: Table
    """The columns of ``sweep.csv``, with a row for each run. ``pandas.DataFrame(sweep.table)`` takes it as it is."""

    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(os.path.abspath(folder))
        self.table = read_sweep(self.folder / "sweep.csv")
        if not {"status", "folder"} <= self.table.keys():
            raise InputError(f"{self.folder / 'sweep.csv'} is not the table of a sweep of Meniscus")

    @cached_property
    def runs(self) -> list[Run | None]:
        """The run of each row of the table, or ``None`` where it has not started."""
        folders = (self.folder / name for name in self.table["folder"])
        return [Run(folder) if (folder / "summary.json").is_file() else None for folder in folders]

    def __repr__(self) -> str:
        statuses = self.table["status"]
        return f"<Sweep in {self.folder}: {(statuses == 'completed').sum()} of {len(statuses)} runs completed>"
