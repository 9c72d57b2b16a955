"""What is measured of the whole system at one step."""

from collections.abc import Iterator, Mapping

from ._arguments import Array


# Not a dataclass, of which pandas would make a column for each field.
class Observables(Mapping[str, float | None]):
    """One row of ``thermo.csv`` and of ``gauges.csv``. Energies are totals over all particles.

    It is also a mapping from those columns' names, so a list of them goes into ``pandas.DataFrame``. A quantity that
    could not be measured is ``None``.
    """

    step: int
    time: float
    thermo: dict[str, float | None]
    """The measured columns of ``thermo.csv``. Each is also an attribute."""
    energies: dict[str, float]
    """The terms of a molecular system's potential energy, such as ``bond``, ``lj`` and ``coulomb``."""
    gauges: dict[str, float]
    """The columns of ``gauges.csv``."""
    pressure_tensor: Array | None
    """3 × 3. A fluid has none, and neither has a box without a size."""

    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)

    @property
    def potential(self) -> float:
        """The energy of gravity and, for molecules, the sum of :attr:`energies`."""
        return self._measured("potential")

    @property
    def kinetic(self) -> float:
        """The kinetic energy, drift included."""
        return self._measured("kinetic")

    def _measured(self, name: str) -> float:
        value = self.thermo[name]
        assert value is not None, "every solver measures it"
        return value

    def __getattr__(self, name: str) -> float | None:
        thermo: dict[str, float | None] = vars(self).get("thermo", {})
        if name not in thermo:
            raise AttributeError(f"this scene does not measure `{name}`; it has {', '.join(thermo)}")
        return thermo[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.thermo})

    def _columns(self) -> dict[str, float | None]:
        """A gauge that is named like a column of ``thermo.csv`` gets the prefix ``gauge.``."""
        columns = {"step": self.step, "time": self.time, **self.thermo}
        return columns | {f"gauge.{name}" if name in columns else name: value for name, value in self.gauges.items()}

    def __getitem__(self, name: str) -> float | None:
        return self.thermo[name] if name in self.thermo else self._columns()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns())

    def __len__(self) -> int:
        return len(self._columns())

    def __repr__(self) -> str:
        shown = (f"{name}={value:.10g}" for name, value in self._columns().items() if value is not None)
        return f"<Observables {', '.join(shown)}>"
