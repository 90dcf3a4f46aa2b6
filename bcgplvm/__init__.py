__version__ = "0.1.0"

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bcgplvm.estimators import BCGPLVM, GPLVM, BayesianGPLVM, load
    from bcgplvm.kernels import Kernel
    from bcgplvm.mappings import Mapping
    from bcgplvm.optimisers import Optimiser
    from bcgplvm.priors import Prior
    from bcgplvm.starts import Start

__all__ = ["BCGPLVM", "GPLVM", "BayesianGPLVM", "Kernel", "Mapping", "Optimiser", "Prior", "Start", "load"]

_MODULES = {
    "BCGPLVM": "estimators",
    "GPLVM": "estimators",
    "BayesianGPLVM": "estimators",
    "load": "estimators",
    "Kernel": "kernels",
    "Mapping": "mappings",
    "Optimiser": "optimisers",
    "Prior": "priors",
    "Start": "starts",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `bcgplvm --help` does not wait for scikit-learn.
    if name in _MODULES:
        return getattr(import_module(f"bcgplvm.{_MODULES[name]}"), name)
    if name.isidentifier() and find_spec(f"bcgplvm.{name}"):
        return import_module(f"bcgplvm.{name}")
    raise AttributeError(f"module 'bcgplvm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
