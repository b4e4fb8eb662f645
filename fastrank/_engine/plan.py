"""What a scenario's replicates take: the shapes of their results, their memory and their time."""

import math
from types import ModuleType
from typing import NamedTuple

from .._base.bins import bin_count
from .._model.scenario import Scenario
from ..kernels._pass.lattice import STREAMS
from ..kernels._pass.record import HISTOGRAM_BINS
from . import dense
from .options import Options
from .sums import moment_rows


class Shapes(NamedTuple):
    """The shapes of one scenario's results."""

    row: tuple[int, int]  # one replicate's (metrics, rankers)
    counts: tuple[int, int]  # (counted rankers, bins)
    moments: tuple[int, int, int]  # (rows, sums, 2); see `add_moments`
    histogram: tuple[int, int]  # (metrics * rankers, bins), or no rows


def shapes(options: Options, observations: int, models: int) -> Shapes:
    """What these options keep of a scenario of this size."""
    fusers, metrics = len(options.fusers), len(options.metrics)
    rankers = models + fusers
    sums = 2 * rankers + fusers * (fusers - 1) // 2 + STREAMS * (rankers + 1) * options.by_stream
    return Shapes(
        (metrics, rankers),
        (rankers if options.fused_counts else models, bin_count(options.bins, observations)),
        (moment_rows(options.metrics)[-1].stop, sums, 2),
        (0 if options.kept.rows else metrics * rankers, HISTOGRAM_BINS),
    )


def rank_shape(options: Options, positives: int, models: int) -> tuple[int, int]:
    """The shape (rankers, positives) of the doubled ranks that are kept of one replicate."""
    return models + len(options.fusers), positives if options.kept.ranks else 0


def pass_of(scenario: Scenario, options: Options) -> ModuleType:
    """The module that prepares a scenario's pass. `dense` and `thinned` have the same names."""
    return dense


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
    if options.drawn.ranks_negatives and not options.drawn.thinning:
        ways.append('method="thinned"')
    return f"use {' or '.join(ways) or 'fewer models or positives'}"
