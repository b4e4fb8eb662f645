"""Rank distributions and classifier fusion, by simulation, exactly and on your own scores."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._advice import Advice as Advice
    from ._advice import advise as advise
    from ._blocks import Block as Block
    from ._blocks import blocks as blocks
    from ._errors import InputError as InputError
    from ._fusers import Fuser as Fuser
    from ._observed.auc import auc as auc
    from ._observed.delong import delong as delong
    from ._observed.delong import delong_test as delong_test
    from ._observed.fuse import fuse as fuse
    from ._observed.fuse import ranks as ranks
    from ._observed.fusion import Fusion as Fusion
    from ._observed.roc import Roc as Roc
    from ._observed.roc import roc as roc
    from ._perceptrons import advisor_weights as advisor_weights
    from ._result import Result as Result
    from ._results import Results as Results
    from ._results import load as load
    from ._run import run as run
    from ._scenario import Scenario as Scenario
    from ._simulate import sample as sample
    from ._simulate import simulate as simulate
    from ._study import Study as Study

__version__ = "0.1.0"

# Names load on first use, so that `fastrank --help` does not wait for Numba.
_HOMES = {
    "Block": "_blocks",
    "blocks": "_blocks",
    "InputError": "_errors",
    "Fuser": "_fusers",
    "Result": "_result",
    "Results": "_results",
    "load": "_results",
    "run": "_run",
    "Scenario": "_scenario",
    "sample": "_simulate",
    "simulate": "_simulate",
    "Study": "_study",
    "auc": "_observed.auc",
    "roc": "_observed.roc",
    "Roc": "_observed.roc",
    "ranks": "_observed.fuse",
    "fuse": "_observed.fuse",
    "Fusion": "_observed.fusion",
    "delong": "_observed.delong",
    "delong_test": "_observed.delong",
    "advise": "_advice",
    "Advice": "_advice",
    "advisor_weights": "_perceptrons",
}
_SUBMODULES = ("exact", "kernels", "learn", "plot")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'fastrank' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]
