"""Which pass computes a scenario's replicates, and how much memory and time they take."""

import math
from types import ModuleType

from .._model.scenario import Scenario
from . import dense, thinned
from .options import Options
from .outputs import rank_shape, shapes


def pass_of(scenario: Scenario, options: Options) -> ModuleType:
    """The module that prepares a scenario's pass. `dense` and `thinned` have the same names."""
    return thinned if options.drawn.thins else dense


def replicate_seconds(scenario: Scenario, options: Options) -> float:
    """A rough guess. It decides how work is cut up, and so no result depends on it."""
    return float(pass_of(scenario, options).replicate_seconds(scenario, options))


def tally_bytes(scenario: Scenario, options: Options) -> int:
    """The size of one set of sums."""
    _, *sums = shapes(options, scenario.observations, scenario.models)
    return 8 * sum(map(math.prod, sums))


def row_bytes(scenario: Scenario, options: Options) -> int:
    """What is kept of each replicate."""
    rankers, positives = rank_shape(options, scenario.positives, scenario.models)
    metrics = len(options.metrics) if options.kept.rows else 0
    return 8 * rankers * (metrics + positives)


def thread_bytes(scenario: Scenario, options: Options) -> int:
    """The most that one thread needs."""
    buffers: int = pass_of(scenario, options).buffer_bytes(scenario, options)
    return buffers + tally_bytes(scenario, options)


def memory_advice(options: Options) -> str:
    """How a job that does not fit could be made smaller. It names only what is not yet done."""
    ways = []
    if options.kept.rows:
        ways.append('keep="summary"')
    if options.bins != "none":
        ways.append("fewer bins")
    if options.drawn.ranks_negatives and not options.drawn.thins:
        ways.append('method="thinned"')
    return f"use {' or '.join(ways) or 'fewer models or positives'}"
