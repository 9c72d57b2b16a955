"""The particles at one step, and what stays the same about them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self, cast

import numpy as np
from numpy.typing import NDArray

from ._arguments import Array

if TYPE_CHECKING:
    from ase import Atoms


@dataclass(frozen=True, eq=False, repr=False)
class Topology:
    """What stays the same about the atoms during a run. Each array has an item for each atom, unless it says otherwise.

    Atoms that have no names in a file are named after their species, and each of their molecules is a residue.
    """

    species: NDArray[np.int64]
    """Indices into :attr:`species_names`."""
    species_names: NDArray[np.str_]
    names: NDArray[np.str_]
    elements: NDArray[np.str_]
    """Empty for a virtual site, in reduced units, and where the element is not known."""
    masses: Array
    charges: Array
    frozen: NDArray[np.bool_]
    residues: NDArray[np.int64]
    """Indices into the next three, which have an item for each residue."""
    residue_names: NDArray[np.str_]
    residue_numbers: NDArray[np.int64]
    chains: NDArray[np.str_]
    bonds: NDArray[np.int64]
    """The two atoms of each bond, rigid or not. A virtual site is bonded to its first parent."""

    @classmethod
    def _from_columns(cls, columns: dict[str, Any]) -> Self:
        arrays = {name: np.array(own, str) if isinstance(own, list) else own for name, own in columns.items()}
        for array in arrays.values():
            array.flags.writeable = False  # all frames share them
        return cls(**arrays)

    def __repr__(self) -> str:
        return f"<Topology of {len(self.names)} atoms, {len(self.chains)} residues and {len(self.bonds)} bonds>"


class FrameSource(Protocol):
    """The scene or the trajectory that a frame belongs to."""

    @property
    def units(self) -> str: ...
    @property
    def topology(self) -> Topology | None: ...


class Frame:
    """Every particle at one step, in the order of their ids, and in the units of ``thermo.csv``.

    Vectors are N × 3 arrays; in two dimensions the third component is zero. The arrays are the frame's own, so
    changing them does not change a simulation. A frame can be pickled.
    """

    step: int | None
    """Steps since the start. A frame from a file has none."""
    time: float

    def __init__(self, source: FrameSource, step: int | None, time: float, columns: dict[str, Any]) -> None:
        self._source = source
        self.step = step
        self.time = time
        self._columns = columns

    def _column(self, name: str) -> Any:
        return self._columns[name]

    def _stored(self, name: str) -> Any:
        if (column := self._column(name)) is None:
            advice = "\nhelp: run the scene with `output.unwrap = true`" if name == "images" else ""
            raise AttributeError(f"this frame comes from a file, and has no {name}{advice}")
        return column

    @property
    def positions(self) -> Array:
        """Wrapped into the box atom by atom, so a molecule may be split. A file has them as ``[output]`` says."""
        return cast(Array, self._column("positions"))

    @property
    def unwrapped_positions(self) -> Array:
        """The positions with the :attr:`images` added, so that paths are continuous and molecules are whole."""
        cell = self.cell
        return self.positions + (0 if cell is None else self.images @ cell)

    @property
    def velocities(self) -> Array:
        """At the time of the positions; half a step earlier with bonds or charges under a Langevin thermostat."""
        return cast(Array, self._stored("velocities"))

    @property
    def forces(self) -> Array:
        """From other particles, walls and gravity, but not from a thermostat or a constraint."""
        return cast(Array, self._stored("forces"))

    @property
    def energies(self) -> Array:
        """Each atom's share of the pair, many-body, bonded and electrostatic energies."""
        return cast(Array, self._stored("energies"))

    @property
    def images(self) -> NDArray[np.int32]:
        """How many of each edge to add to a position to undo the wrapping."""
        return cast(NDArray[np.int32], self._stored("images"))

    @property
    def ids(self) -> NDArray[np.int64]:
        """Each particle's number, from 0. It stays the same while fluid comes and goes."""
        return cast(NDArray[np.int64], self._column("ids"))

    @property
    def species(self) -> NDArray[np.int64]:
        """Indices into :attr:`species_names`."""
        return cast(NDArray[np.int64], self._column("species"))

    @property
    def species_names(self) -> list[str]:
        """The name of each species."""
        return list(self._column("species_names"))

    @property
    def fields(self) -> dict[str, Array]:
        """Further numbers for each particle. A fluid has ``pressure``, ``dye`` and ``mass``.

        Atoms have those that the scene's ``output.per_atom`` asks for.
        """
        return cast(dict[str, Array], self._column("fields"))

    @property
    def cell(self) -> Array | None:
        """The three edges of the box, as rows. ``None`` if it has no size."""
        return cast(Array | None, self._column("cell"))

    @property
    def origin(self) -> Array:
        """The corner of the box from which its edges start."""
        return cast(Array, self._column("origin"))

    @property
    def periodic(self) -> tuple[bool, bool, bool]:
        """Whether the box is periodic along each edge."""
        x, y, z = self._column("periodic")
        return x, y, z

    @property
    def units(self) -> str:
        """``"physical"``, ``"reduced"``, or for a fluid ``"SI"``."""
        return self._source.units

    @property
    def topology(self) -> Topology | None:
        """The names, masses, charges and bonds of the atoms. A fluid has none."""
        return self._source.topology

    def to_ase(self) -> Atoms:
        """The atoms for ASE, in its units, with their cell, masses, charges and velocities.

        Frozen atoms get ``FixAtoms``, and an atom of no known element is ``X``. Positions are relative to the box's
        origin. Reduced numbers are not converted.
        """
        from .ase import _to_atoms

        return _to_atoms(self)

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return f"<Frame of {len(self):,} particles at time {self.time:g}>"

    def __reduce__(self) -> tuple[Any, ...]:
        self._column("ids")
        return Frame, (self._source, self.step, self.time, self._columns)
