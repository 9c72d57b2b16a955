"""The methods of a simulation that act on it as the viewer's tools and sliders do."""

from typing import Literal

from numpy.typing import ArrayLike

from . import _native
from ._arguments import number, vector
from ._engine import Engine


class Tools:
    """The commands of a scene's ``[script]``. One tool is active at a time, so starting one releases the last.

    A command takes effect within one step in a fluid, and within ten steps among atoms. A tool has a top speed (in a
    fluid, 0.3 of the speed of sound), so it may lag behind a sudden :meth:`move_to`.
    """

    _engine: Engine
    dimensions: int

    def _apply(self, command: _native.Command) -> None:
        with self._engine.changing() as compiled:
            compiled.apply(command)

    def _use(self, tool: str, point: ArrayLike, radius: float = 0, value: float = 0, shape: str = "") -> None:
        where = vector(point, "point", self.dimensions)
        self._apply(_native.Command(tool, where, number(radius, "radius"), value, shape))

    def grab(self, point: ArrayLike, radius: float) -> None:
        """Grabs the fluid or the atoms within a sphere, which then follow the tool."""
        self._use("grab", point, radius)

    def push(self, point: ArrayLike, radius: float) -> None:
        """Pushes the fluid out of a sphere."""
        self._use("push", point, radius)

    def stir(self, point: ArrayLike, radius: float) -> None:
        """Rotates the fluid within a sphere about the vertical, and drags it along."""
        self._use("stir", point, radius)

    def pour(self, point: ArrayLike, radius: float) -> None:
        """Pours dyed fluid downwards from a disc."""
        self._use("pour", point, radius)

    def heat(self, point: ArrayLike, radius: float, temperature: float) -> None:
        """Heats or cools the atoms within a sphere toward a temperature."""
        self._use("heat", point, radius, number(temperature, "temperature"))

    def carry(self, point: ArrayLike) -> None:
        """Grabs the free body, the rope or the cloth that is nearest to a point."""
        self._use("carry", point)

    def drop(
        self,
        shape: Literal["box", "sphere", "cylinder"],
        point: ArrayLike,
        radius: float,
        relative_density: float = 0.5,
    ) -> None:
        """Adds a free body that fits into a sphere. If the fluid or a solid is in the way, it starts higher up."""
        self._use("drop", point, radius, number(relative_density, "relative_density"), shape)

    def move_to(self, point: ArrayLike) -> None:
        """Moves the active tool toward a point."""
        self._use("move_to", point)

    def release(self) -> None:
        """Releases the active tool."""
        self._apply(_native.Command("release"))

    def set_gravity(self, acceleration: ArrayLike) -> None:
        """Sets the acceleration of gravity. A fluid keeps its speed of sound."""
        self._apply(_native.Command("gravity", vector(acceleration, "acceleration", self.dimensions)))

    def set_viscosity(self, viscosity: float) -> None:
        """Sets a fluid's dynamic viscosity."""
        self._apply(_native.Command("viscosity", value=number(viscosity, "viscosity")))

    def set_surface_tension(self, tension: float) -> None:
        """Sets a fluid's surface tension."""
        self._apply(_native.Command("surface_tension", value=number(tension, "tension")))

    def set_temperature(self, temperature: float) -> None:
        """Holds the atoms at a temperature from now on: by the stage's Langevin thermostat, or else by a Bussi one."""
        self._apply(_native.Command("temperature", value=number(temperature, "temperature")))
