"""The public names of the package."""

from ._frame import Frame, Topology
from ._observables import Observables
from ._picture import Picture
from ._results import Average, Run, Sweep
from ._runs import resume, run, sweep
from ._scene import Plan, Scene
from ._simulation import SavedState, Simulation
from ._trajectory import Trajectory
from .errors import BackendError, Error, InputError, OutputError, SimulationWarning, TooLargeError, UnstableError

__all__ = [
    "Average",
    "BackendError",
    "Error",
    "Frame",
    "InputError",
    "Observables",
    "OutputError",
    "Picture",
    "Plan",
    "Run",
    "SavedState",
    "Scene",
    "Simulation",
    "SimulationWarning",
    "Sweep",
    "TooLargeError",
    "Topology",
    "Trajectory",
    "UnstableError",
    "resume",
    "run",
    "sweep",
]
