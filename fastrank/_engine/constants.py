"""The numbers that could differ between machines: the scores', then the fusers' tables.

Whoever starts a run computes them once, for workers and resumed runs to reuse.
"""

import numpy as np

from .._model.scenario import Scenario
from .._rules.fuser import Fuser
from ..kernels._arrays import F64s
from .draws import score_constant_count, score_constants
from .options import Options


def _tabled(options: Options) -> list[Fuser]:
    return [fuser for fuser in options.fusers if fuser._rule.tables]


def constant_count(scenario: Scenario, options: Options) -> int:
    """The length of `make_constants`."""
    return score_constant_count(scenario) + len(_tabled(options)) * (scenario.observations + 1)


def make_constants(scenario: Scenario, options: Options, earlier: F64s | None = None) -> F64s:
    """The scores' are taken from `earlier` constants, if given, so that the draws stay the same."""
    scores = (
        score_constants(scenario) if earlier is None else earlier[: score_constant_count(scenario)]
    )
    tables = [t.simulated(f.parameters, scenario) for f in options.fusers if (t := f._rule.tables)]
    return np.concatenate([scores, *tables]) if tables else scores


def split_constants(
    constants: F64s, scenario: Scenario, options: Options
) -> tuple[F64s, dict[Fuser, F64s]]:
    """The scores' constants, and each fuser's table by rank."""
    if not (tabled := _tabled(options)):
        return constants, {}
    scores, tables = np.split(constants, [score_constant_count(scenario)])
    return scores, dict(zip(tabled, tables.reshape(len(tabled), -1), strict=True))
