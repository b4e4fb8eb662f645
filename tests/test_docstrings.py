import doctest
import importlib
import pkgutil

import fastrank


def test_docstring_examples():
    names = [module.name for module in pkgutil.walk_packages(fastrank.__path__, "fastrank.")]
    outcomes = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(outcome.attempted for outcome in outcomes) > 10
    assert not any(outcome.failed for outcome in outcomes)
