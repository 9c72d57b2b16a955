"""Fast molecular dynamics and SPH fluids on GPUs and CPUs.

>>> import meniscus
>>> simulation = meniscus.Simulation(meniscus.Scene.builtin("argon"))
>>> simulation.advance(100)
100
>>> simulation.snapshot().positions.shape
(864, 3)

Numbers are in the units of ``thermo.csv``: SI for a fluid; for molecules reduced, or else nm, ps, g/mol, kJ/mol,
K and bar.
"""

import importlib
from typing import TYPE_CHECKING

from . import _native

__version__ = _native.VERSION

if TYPE_CHECKING:
    from ._api import *
else:
    # The names are loaded on first use. The command is in this package too, and each run of a sweep would
    # otherwise import NumPy, which starts a thread for every core.
    def __getattr__(name: str) -> object:
        api = importlib.import_module("._api", __name__)
        globals().update({public: getattr(api, public) for public in api.__all__}, __all__=api.__all__)
        if name == "ase":
            return importlib.import_module(".ase", __name__)
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]
