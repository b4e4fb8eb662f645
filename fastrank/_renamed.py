"""Where released pickles, Numba caches and cluster clients look for what has since moved."""

import importlib
import sys
import types
from typing import Any

#: Each former module, with where its names are now.
_MOVED = {
    "_advice": {"Advice": "_advice.advise"},
    "_blocks": {"Block": "_simulation.blocks", "run_task": "_simulation.tasks"},
    "_compute": {"Piece": "_engine.compute", "Computed": "_engine.compute"},
    "_correlation": {"PerClass": "_model.correlation"},
    "_design": {"Point": "_simulation.design"},
    "_extras": {"MissingExtraError": "_base.errors"},
    "_fusers": {"Fuser": "_rules.fuser"},
    "_options": {"Options": "_engine.options"},
    "_result": {"Result": "_analysis.result"},
    "_results": {"Results": "_store.results_file", "load": "_store.results_file"},
    "_run": {"run": "_store.run"},
    "_scenario": {"Scenario": "_model.scenario"},
    "_simulate": {"simulate": "_simulation.simulate", "sample": "_simulation.sample"},
    "_study": {"Study": "_simulation.study"},
    "_table": {"Row": "_base.table", "Table": "_base.table"},
    "_tally": {"Tally": "_engine.sums"},
    "kernels._fusers": {"Program": "kernels._pass.fuse"},
    "kernels._linking": {"_load": "kernels._jit.linking"},
    "kernels._scratch": {"Scratch": "kernels._sort.scratch"},
}


def finder(module: str) -> Any:
    """A former module's `__getattr__`."""

    def find(name: str) -> Any:
        if name not in _MOVED[module]:
            raise AttributeError(f"module 'fastrank.{module}' has no attribute {name!r}")
        return getattr(importlib.import_module(f"fastrank.{_MOVED[module][name]}"), name)

    return find


def register() -> None:
    """Make the former modules importable. Nothing is loaded until one of their names is used."""
    for module in _MOVED.keys() - {"_advice"}:  # That is now a package, which asks for itself.
        former = sys.modules[f"fastrank.{module}"] = types.ModuleType(f"fastrank.{module}")
        vars(former)["__getattr__"] = finder(module)
