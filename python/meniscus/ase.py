"""Meniscus as a calculator of ASE. See also :meth:`Scene.from_ase` and :meth:`Frame.to_ase`.

A scene in reduced units exchanges numbers with ASE as they are, so that σ is 1 Å and ε is 1 eV.
"""

from __future__ import annotations

import copy
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arguments import Array, Backend, optional_module, vectors
from ._frame import Frame
from ._scene import Scene
from ._simulation import Simulation
from ._toml import GeneratedFile
from .errors import InputError

optional_module("ase", "ase")

import ase.calculators.calculator
import ase.io
from ase import Atoms, units
from ase.constraints import FixAtoms

__all__ = ["Calculator"]

# The cell is searched for its cutoff at up to this multiple of its size.
_MAX_REPEATS = 64
_MAX_REPEATED_ATOMS = 10_000_000


class _Scales(NamedTuple):
    """The scene's units in those of ASE."""

    length: float = 1.0
    energy: float = 1.0
    velocity: float = 1.0
    pressure: float = 1.0


def _scales(system: str) -> _Scales:
    if system == "SI":
        raise InputError("this is a fluid, and ASE takes atoms")
    if system == "reduced":
        return _Scales()
    return _Scales(units.nm, units.kJ / units.mol, units.nm / (1000 * units.fs), units.bar)


def _import_keys(atoms: Atoms) -> dict[str, GeneratedFile]:
    if not isinstance(atoms, Atoms):
        raise TypeError(f"`atoms` must be ASE's Atoms, not a {type(atoms).__name__}")
    for constraint in atoms.constraints:
        if not isinstance(constraint, FixAtoms):
            raise InputError(
                f"the atoms have a {type(constraint).__name__}, and only FixAtoms can go into a scene\n"
                "help: remove it, or let ASE move the atoms with meniscus.ase.Calculator"
            )
    if not atoms.cell[atoms.pbc].any(axis=1).all():
        raise InputError("the atoms are periodic along an axis that has no cell vector\nhelp: set `cell` or `pbc`")
    positions = vectors(atoms.positions, "positions", 3)
    # A copy without the arrays and the results that the scene has no use for.
    plain = Atoms(atoms.numbers, positions, masses=atoms.get_masses(), pbc=atoms.pbc, constraint=atoms.constraints)
    if atoms.cell.rank == 3 or atoms.pbc.any():
        plain.cell = atoms.cell.complete()
    if atoms.has("momenta"):
        plain.new_array("momenta", vectors(atoms.get_momenta(), "momenta", 3))
    if atoms.get_initial_charges().any():
        plain.new_array("charge", atoms.get_initial_charges())
    text = io.StringIO()
    ase.io.write(text, plain, format="extxyz")
    return {"file": GeneratedFile("atoms", "xyz", text.getvalue().encode())}


def _to_atoms(frame: Frame) -> Atoms:
    scales = _scales(frame.units)
    topology = frame.topology
    species = np.array(frame.species_names)[frame.species].tolist()
    known = [""] * len(species) if topology is None else topology.elements.tolist()
    # The engine knows no element for an isotope, or in reduced units.
    elements = [element or name for element, name in zip(known, species, strict=True)]
    atoms = Atoms(
        [element if element in ase.data.atomic_numbers else "X" for element in elements],
        (frame.positions - frame.origin) * scales.length,
        cell=None if frame.cell is None else frame.cell * scales.length,
        pbc=frame.periodic,
    )
    atoms.set_tags(frame.species)
    if topology is not None:
        atoms.set_masses(topology.masses)
        if topology.charges.any():
            atoms.set_initial_charges(topology.charges)
        if topology.frozen.any():
            atoms.set_constraint(FixAtoms(mask=topology.frozen))
    if hasattr(frame, "velocities"):
        atoms.set_velocities(frame.velocities * scales.velocity)
    return atoms


class Calculator(ase.calculators.calculator.Calculator):
    """Gives ASE the energy, each atom's share of it, the forces and the stress.

    `scene` is a dict with the species and the potentials, as for :meth:`Scene.from_ase`; ASE then supplies the atoms.
    Or it is a whole :class:`Scene`, such as a protein, whose atoms ASE only moves. Its stages are ignored, and its
    constraints are not applied.

    >>> from ase.build import bulk
    >>> crystal = bulk("Ar")
    >>> argon = {"sigma": "3.4 Å", "epsilon": "120 K"}
    >>> crystal.calc = Calculator({"species": {"Ar": argon}, "pair": {"lennard_jones": {"cutoff": "10 Å"}}})
    >>> round(crystal.get_potential_energy(), 3)
    -0.086

    With a dict, a periodic cell may be narrower than two cutoffs: it is repeated as often as it takes. Forces have
    single precision, so ask an optimizer for no less than about 1e-5 of the typical force between two atoms.
    """

    implemented_properties = ["energy", "free_energy", "energies", "forces", "stress"]  # noqa: RUF012

    def __init__(self, scene: Mapping[str, Any] | Scene, backend: Backend = "auto", *, threads: int | None = None):
        super().__init__()  # type: ignore[no-untyped-call]
        if not isinstance(scene, Mapping | Scene):
            raise TypeError(f"`scene` must be a dict or a Scene, not a {type(scene).__name__}")
        self._scene = scene.copy() if isinstance(scene, Scene) else copy.deepcopy(dict(scene))
        if isinstance(self._scene, dict) and isinstance(species := self._scene.get("species"), Mapping):
            # No result depends on masses, and a species that the atoms lack would get none from them.
            mass = {"mass": 1 if self._scene.get("units") == "reduced" else "1 u"}
            self._scene["species"] = {
                name: {**mass, **keys} if isinstance(keys, Mapping) else keys for name, keys in species.items()
            }
        self._backend: Backend = backend
        self._threads = threads
        self._simulation: Simulation | None = None
        # What the simulation was made for or last given.
        self._system: object = None
        self._cell = np.zeros((3, 3))
        self._cutoff = 0.0

    def set(self, **parameters: Any) -> dict[str, Any]:
        """It has no parameters apart from its scene."""
        if parameters:
            raise InputError(
                f"`{next(iter(parameters))}` cannot be set\nhelp: make a new Calculator with another scene"
            )
        return {}

    def _get_name(self) -> str:
        return "meniscus"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_simulation": None}

    def calculate(
        self,
        atoms: Atoms | None = None,
        properties: Sequence[str] = ("energy",),
        system_changes: Sequence[str] = tuple(ase.calculators.calculator.all_changes),
    ) -> None:
        """Computes all the properties at once. ASE calls this."""
        super().calculate(atoms, properties, system_changes)  # type: ignore[no-untyped-call]
        assert self.atoms is not None
        self.results = {}
        try:
            simulation = self._update(self.atoms)
        except BaseException:
            # It may hold the new cell with the old positions.
            self._simulation = None
            raise
        scales = _scales(simulation._scene.units)
        copies = simulation.particles // len(self.atoms)
        measured = simulation.measure()
        self.results["energy"] = self.results["free_energy"] = measured.potential * scales.energy / copies
        frame = simulation.snapshot()
        self.results["forces"] = frame.forces[: len(self.atoms)] * (scales.energy / scales.length)
        # What belongs to no atom, such as a tail correction, is shared equally.
        shares = frame.energies + (measured.potential - frame.energies.sum()) / simulation.particles
        self.results["energies"] = shares[: len(self.atoms)] * scales.energy
        if measured.pressure_tensor is not None and self.atoms.cell.rank == 3:
            self.results["stress"] = -measured.pressure_tensor.flat[[0, 4, 8, 5, 2, 1]] * scales.pressure

    def _update(self, given: Atoms) -> Simulation:
        """A simulation with these atoms, at rest. The last one is kept if only positions and the cell have changed."""
        # Without velocities, which would count in the pressure, and without frozen atoms, whose pairs would not count.
        atoms = Atoms(given.numbers, given.positions, cell=given.cell, pbc=given.pbc)
        atoms.set_initial_charges(given.get_initial_charges())
        if isinstance(self._scene, Scene):
            return self._move_scene(self._scene, atoms)
        kind = [array.tolist() for array in (atoms.numbers, atoms.get_initial_charges(), atoms.pbc, atoms.cell.mask())]
        is_same = self._simulation is not None and isinstance(self._system, tuple) and self._system[0] == kind
        if not is_same and atoms.pbc.any():
            self._cutoff = self._find_cutoff(self._scene, atoms)
        repeats = self._repeats(atoms)
        atoms = atoms.repeat(repeats) if max(repeats) > 1 else atoms
        if self._simulation is None or self._system != (kind, repeats):
            self._simulation = self._start(Scene.from_ase(atoms, self._scene))
            self._system, self._cell = (kind, repeats), atoms.cell.array.copy()
        return self._move(self._simulation, atoms, np.zeros(3))

    def _start(self, scene: Scene) -> Simulation:
        return Simulation.single_point(scene, self._backend, threads=self._threads)

    def _move_scene(self, scene: Scene, atoms: Atoms) -> Simulation:
        if self._simulation is None:
            self._simulation = self._start(scene)
            self._simulation.set_velocities(np.zeros((self._simulation.particles, 3)))
            start = self._simulation.snapshot()
            self._system = start.to_ase()
            self._cell, self._origin = self._system.cell.array.copy(), start.origin
        assert isinstance(self._system, Atoms)
        if not np.array_equal(atoms.numbers, self._system.numbers) or any(atoms.pbc != self._system.pbc):
            raise InputError(
                "these are not the scene's atoms: their elements or their periodic axes differ\n"
                "help: take them from `Simulation.single_point(scene).snapshot().to_ase()`"
            )
        return self._move(self._simulation, atoms, self._origin)

    def _move(self, simulation: Simulation, atoms: Atoms, origin: Array) -> Simulation:
        length = _scales(simulation._scene.units).length
        if not np.array_equal(atoms.cell.array, self._cell) and (atoms.cell.rank == 3 or atoms.pbc.any()):
            simulation.set_box(atoms.cell.complete().array / length)
            self._cell = atoms.cell.array.copy()
        simulation.set_positions(atoms.positions / length + origin)
        return simulation

    @staticmethod
    def _find_cutoff(keys: Mapping[str, Any], atoms: Atoms) -> float:
        """The scene's longest cutoff, in Å. Only a scene whose box is wide enough for it can tell."""
        widened = atoms.copy()
        for doubling in range(_MAX_REPEATS.bit_length(), -1, -1):
            scene = Scene.from_ase(widened, keys)
            try:
                return scene._compiled.cutoff() * _scales(scene.units).length
            except InputError:
                if doubling == 0:
                    raise
            widened.cell[atoms.pbc] *= 2
        raise AssertionError("the last attempt returns or raises")

    def _repeats(self, atoms: Atoms) -> list[int]:
        """How many copies of the cell along each edge make a box that is more than two cutoffs wide."""
        inverse_widths = np.linalg.norm(np.linalg.pinv(atoms.cell.complete().array), axis=0)
        repeats = np.where(atoms.pbc, np.floor(2.001 * self._cutoff * inverse_widths) + 1, 1)
        if repeats.prod() > 1:
            # With room for the neighbor lists' skin, or all the atoms would share one cell of their search.
            repeats = np.where(repeats > 1, np.ceil(2.5 * self._cutoff * inverse_widths), 1)
        if repeats.prod() > 1 and repeats.prod() * len(atoms) > _MAX_REPEATED_ATOMS:
            raise InputError(f"the cell is far too narrow for a cutoff of {self._cutoff:g} Å\nhelp: check its units")
        return [int(count) for count in repeats]
