"""The numbers that come from a maths library, and so could differ between machines.

Whoever starts a run computes them once, for workers and resumed runs to reuse. They are the
models', and then each fuser's table by rank.
"""

import numpy as np

from .._model import keying
from .._model.scenario import Scenario, models_of
from .._rules.fuser import Fuser
from ..kernels._arrays import F64s
from .options import Options


def _tabled(options: Options) -> list[Fuser]:
    """The fusers whose tables are constants. Thinning has too many ranks to store a table."""
    if options.drawn.thins:
        return []
    return [fuser for fuser in options.fusers if fuser._rule.tables]


def score_constant_count(scenario: Scenario) -> int:
    """The number of constants that do not belong to a fuser."""
    return keying.constant_count(models_of(scenario))


def constant_count(scenario: Scenario, options: Options) -> int:
    """The length of `make_constants`."""
    tables = len(_tabled(options))
    return score_constant_count(scenario) + tables * (scenario.observations + 1)


def make_constants(scenario: Scenario, options: Options, earlier: F64s | None = None) -> F64s:
    """The scores' are taken from `earlier` constants, if given, so that the draws stay the same."""
    if earlier is None:
        parts = [keying.model_constants(models_of(scenario))]
    else:
        parts = [earlier[: score_constant_count(scenario)]]
    for fuser in _tabled(options):
        assert fuser._rule.tables
        parts.append(fuser._rule.tables.simulated(fuser.parameters, scenario))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def fuser_tables(constants: F64s, scenario: Scenario, options: Options) -> dict[Fuser, F64s]:
    """Each fuser's table by rank."""
    by_fuser = constants[score_constant_count(scenario) :].reshape(-1, scenario.observations + 1)
    return dict(zip(_tabled(options), by_fuser, strict=True))


def score_constants(constants: F64s, scenario: Scenario, options: Options) -> F64s:
    """The constants that do not belong to a fuser."""
    return constants[: len(constants) - len(_tabled(options)) * (scenario.observations + 1)]
