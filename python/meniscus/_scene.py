"""Scenes: from files, names, text, dicts and other programs' objects."""

from __future__ import annotations

import copy
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from . import _native
from ._arguments import Backend, FilePath, machine
from ._background import interruptibly
from ._frame import Topology
from ._picture import DEFAULT_SIZE, Picture
from ._toml import GeneratedFile, TomlWriter
from .errors import InputError, OutputError, _warn

if TYPE_CHECKING:
    from ase import Atoms


@dataclass(frozen=True)
class Plan:
    """What running a scene will take, as ``meniscus check`` reports it."""

    particles: int
    steps: int
    """An estimate for a fluid, whose time step varies."""
    backend: str
    device: str
    """The GPU's name, or the number of CPU threads."""
    reason: str | None
    """Why ``auto`` chose this back end."""
    method: str | None
    """The solver's own choices that affect the physics, such as the PME grid."""
    host_bytes: int
    gpu_bytes: int


class Scene:
    """The description of a simulation, with the keys of a scene file.

    Make one with :meth:`load`, :meth:`builtin`, :meth:`parse`, :meth:`from_dict`, :meth:`from_ase` or
    :meth:`from_openmm`. That checks only its syntax; :meth:`check` or a simulation checks the rest.
    ``str(scene)`` is its TOML text. A scene can be pickled.
    """

    def __init__(self, source: _native.Scene) -> None:
        if not isinstance(source, _native.Scene):
            raise TypeError("make a Scene with Scene.load, Scene.builtin, Scene.parse or Scene.from_dict")
        self._compiled = source
        self._overrides: tuple[tuple[str, str | None], ...] = ()
        self._files: tuple[GeneratedFile, ...] = ()
        self._topology: Topology | None = None
        # Set in the scene of a simulation or a run, where a change could have no effect.
        self._why_fixed: str | None = None

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Reads a scene file. Paths in it are relative to its folder."""
        return cls(_native.Scene.load(os.path.abspath(path)))

    @classmethod
    def builtin(cls, name: str) -> Self:
        """One of the scenes that :meth:`builtins` lists."""
        return cls(_native.Scene.builtin(name))

    @staticmethod
    def builtins() -> dict[str, str]:
        """The title of each built-in scene, by its name."""
        return dict(_native.builtin_scenes())

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads TOML text. Paths in it are relative to the working directory."""
        return cls(_native.Scene.parse(text))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Takes the tables of a scene file as nested dicts and lists. A key whose value is ``None`` is left out.

        A fill's ``positions`` may be a NumPy array of any length, in nm unless the units are reduced. Every other
        quantity is written as in a file, such as ``"2 fs"``.
        """
        if not isinstance(data, Mapping):
            raise TypeError(f"the scene's keys must be a dict, not a {type(data).__name__}")
        writer = TomlWriter(data.get("units") or "physical")
        scene = cls.parse(writer.document(data))
        scene._change([], writer.files)
        return scene

    @classmethod
    def from_ase(cls, atoms: Atoms, keys: Mapping[str, Any] | None = None) -> Self:
        """A scene that starts from ASE's atoms, with their cell, masses, velocities, charges and ``FixAtoms``.

        ``keys`` has the rest of the scene, as for :meth:`from_dict`. Species are named after their elements. With
        ``"units": "reduced"``, ASE's numbers are taken as they are.
        """
        from .ase import _import_keys

        return cls._importing(_import_keys(atoms), keys)

    @classmethod
    def from_openmm(
        cls,
        system: Any,
        positions: Any,
        keys: Mapping[str, Any] | None = None,
        *,
        topology: Any = None,
    ) -> Self:
        """A scene with the force field and the constraints of an OpenMM ``System``.

        ``positions`` are in nm, or have a unit. They may also be a ``State``, whose box and velocities are then
        used too; otherwise the box is the system's default one. An ``app.Topology`` names the atoms, for selections,
        files and pictures. ``keys`` has the rest of the scene, such as its stages, as for :meth:`from_dict`.
        """
        from ._openmm import import_keys

        return cls._importing(import_keys(system, positions, topology), keys)

    @classmethod
    def _importing(cls, files: Mapping[str, GeneratedFile], keys: Mapping[str, Any] | None) -> Self:
        if not isinstance(keys, Mapping | None):
            raise TypeError(f"the scene's keys must be a dict, not a {type(keys).__name__}")
        own = (keys or {}).get("import") or {}
        for name in files.keys() & own:
            raise InputError(f"`import.{name}` cannot be given, because the arguments already stand for it")
        return cls.from_dict({**(keys or {}), "import": {**files, **own}})

    def set(self, key: str, value: object) -> None:
        """Changes or adds a key, as ``--set`` does. List items are numbered from 0. ``None`` removes the key.

        >>> scene = Scene.builtin("argon")
        >>> scene.set("stage.1.duration", "20 ps")
        >>> scene.set("fill.0.cells", [8, 8, 8])
        """
        if self._why_fixed:
            raise InputError(self._why_fixed)
        writer = TomlWriter(self.units)
        self._change([(key, None if value is None else writer.value(key, value))], writer.files)

    def _change(self, overrides: list[tuple[str, str | None]], files: list[GeneratedFile]) -> None:
        compiled = self._compiled
        for key, text in overrides:
            compiled = compiled.with_key(key, text)
        for file in files:
            compiled = compiled.with_file(file.name, file.path)
        self._compiled = compiled
        self._overrides += tuple(overrides)
        self._files += tuple(files)
        self._topology = None

    def copy(self) -> Self:
        """A scene that can be changed without changing this one."""
        return copy.copy(self)

    def to_dict(self) -> dict[str, Any]:
        """The scene's keys, for :meth:`from_dict`. If it has no errors, its files are found from any directory."""
        keys = self._keys()
        generated = {file.path: file for file in self._files}
        try:
            inputs = self._with_a_stage()._compiled.inputs()
        except InputError:
            return keys
        for (*parents, last), path in inputs:
            table: Any = keys
            for part in parents:
                table = table[int(part) if isinstance(table, list) else part]
            if path.exists():
                table[last] = generated.get(path, os.path.abspath(path))
        return keys

    def _keys(self) -> dict[str, Any]:
        return tomllib.loads(str(self))

    def _with_a_stage(self) -> Self:
        """A copy that can be checked and drawn even if this scene has no stage yet."""
        twin = self.copy()
        if not self._keys().get("stage"):
            twin.set("stage", [{"steps": 1} if self.units == "SI" else {"minimize": True, "steps": 0}])
        return twin

    def _fixed(self, why: str) -> Self:
        twin = self.copy()
        twin._why_fixed = why
        return twin

    def save(self, path: FilePath) -> None:
        """Writes a scene file that the command can run on any machine.

        Copies of its input files go to the folder ``NAME-inputs`` beside it. No existing file is replaced.
        """
        path = Path(path)
        text, inputs = self._compiled.with_inputs_in(f"{path.stem}-inputs")
        files = {path.parent / name: contents for name, contents in inputs.items()} | {path: text.encode()}
        try:
            missing = {file: own for file, own in files.items() if not (file.is_file() and file.read_bytes() == own)}
            for file in filter(os.path.lexists, missing):
                raise InputError(f"{file} is there already\nhelp: choose another name, or delete that file")
            for file, contents in missing.items():
                file.parent.mkdir(parents=True, exist_ok=True)
                with file.open("xb") as stream:
                    stream.write(contents)
        except OSError as error:
            raise OutputError(f"cannot write {error.filename or path}: {error.strerror}") from None

    @property
    def units(self) -> str:
        """``"physical"``, ``"reduced"``, or for a fluid ``"SI"``."""
        return self._compiled.units()

    @property
    def topology(self) -> Topology | None:
        """The names, masses, charges and bonds of the atoms. A fluid has none."""
        if self._topology is None and (columns := self._with_a_stage()._compiled.atoms()):
            self._topology = Topology._from_columns(columns)
        return self._topology

    def check(self, *, backend: Backend = "auto", threads: int | None = None) -> Plan:
        """Makes every check that a run makes before its first step, and says what the run will take."""
        where = machine(backend, threads)
        found = interruptibly(lambda: self._compiled.check(where))
        _warn(found.pop("warnings"))
        return Plan(**found)

    def picture(self, *, size: tuple[int, int] = DEFAULT_SIZE, **view: object) -> Picture:
        """Draws the starting state. Further arguments are keys of ``[view]``, such as ``color="speed"``."""
        from ._simulation import Simulation

        with Simulation(self._with_a_stage()) as simulation:
            return simulation.picture(size=size, **view)

    def __str__(self) -> str:
        return self._compiled.text()

    def __repr__(self) -> str:
        return f"<Scene {self._compiled.name()!r}, in {self.units} units>"

    def __copy__(self) -> Self:
        twin = type(self)(self._compiled)
        vars(twin).update(vars(self), _why_fixed=None)
        return twin

    def __getstate__(self) -> tuple[Any, ...]:
        return self._compiled.source(), list(self._overrides), list(self._files)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        source, overrides, files = state
        Scene.__init__(self, _native.Scene.parse_at(*source))
        self._change(overrides, files)


SceneLike: TypeAlias = Scene | FilePath


def own_scene(scene: SceneLike, overrides: Mapping[str, object] | None = None) -> Scene:
    """A copy of a scene with the overrides. A text names a file or a built-in scene, as for the command."""
    if isinstance(scene, Scene):
        own = scene.copy()
    elif isinstance(scene, str | os.PathLike):
        own = Scene.load(scene) if os.path.isfile(scene) else Scene(_native.Scene.load(scene))
    else:
        raise TypeError(f"`scene` must be a Scene, a path or a built-in name, not a {type(scene).__name__}")
    for key, value in dict(overrides or {}).items():
        own.set(key, value)
    return own
