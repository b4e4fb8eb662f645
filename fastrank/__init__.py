"""Rank distributions and classifier fusion, by simulation, exactly and on your own scores."""

import importlib
from typing import TYPE_CHECKING, Any

from . import _renamed

if TYPE_CHECKING:
    from ._advice.advise import Advice as Advice
    from ._advice.advise import advise as advise
    from ._analysis.result import Result as Result
    from ._base.errors import InputError as InputError
    from ._model.scenario import Scenario as Scenario
    from ._observed.auc import auc as auc
    from ._observed.auc import metric as metric
    from ._observed.delong import delong as delong
    from ._observed.delong import delong_test as delong_test
    from ._observed.fuse import fuse as fuse
    from ._observed.fuse import ranks as ranks
    from ._observed.fusion import Fusion as Fusion
    from ._observed.roc import Roc as Roc
    from ._observed.roc import roc as roc
    from ._rules.fuser import Fuser as Fuser
    from ._rules.perceptrons import advisor_weights as advisor_weights
    from ._simulation.blocks import Block as Block
    from ._simulation.blocks import blocks as blocks
    from ._simulation.power import Power as Power
    from ._simulation.power import SampleSize as SampleSize
    from ._simulation.power import positives_for_power as positives_for_power
    from ._simulation.power import power as power
    from ._simulation.sample import sample as sample
    from ._simulation.simulate import simulate as simulate
    from ._simulation.study import Study as Study
    from ._store.results_file import Results as Results
    from ._store.results_file import load as load
    from ._store.run import run as run

__version__ = "0.1.0"

# Names load on first use, so that `fastrank --help` does not wait for Numba.
_HOMES = {
    "Advice": "_advice.advise",
    "advise": "_advice.advise",
    "Result": "_analysis.result",
    "InputError": "_base.errors",
    "Scenario": "_model.scenario",
    "auc": "_observed.auc",
    "metric": "_observed.auc",
    "delong": "_observed.delong",
    "delong_test": "_observed.delong",
    "fuse": "_observed.fuse",
    "ranks": "_observed.fuse",
    "Fusion": "_observed.fusion",
    "Roc": "_observed.roc",
    "roc": "_observed.roc",
    "Fuser": "_rules.fuser",
    "advisor_weights": "_rules.perceptrons",
    "Block": "_simulation.blocks",
    "blocks": "_simulation.blocks",
    "Power": "_simulation.power",
    "SampleSize": "_simulation.power",
    "positives_for_power": "_simulation.power",
    "power": "_simulation.power",
    "sample": "_simulation.sample",
    "simulate": "_simulation.simulate",
    "Study": "_simulation.study",
    "Results": "_store.results_file",
    "load": "_store.results_file",
    "run": "_store.run",
}
_SUBMODULES = ("exact", "kernels", "learn", "plot")

__all__ = sorted(_HOMES)

_renamed.register()


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'fastrank' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]
