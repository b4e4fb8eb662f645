"""What a scenario costs in time and memory, for sizing blocks and refusing what cannot fit."""

import math
from typing import NamedTuple

from .._model.scenario import Scenario
from .._rules.programs import MAX_RESULT_ROWS
from ..kernels._pass.record import AUC_BINS
from ..kernels._sort.scratch import padded, scratch_bytes
from .bins import bin_count
from .options import Options


def ranked_size(scenario: Scenario, options: Options) -> int:
    """The observations that the kernel holds for each model."""
    return scenario.positives if options.method == "sparse" else scenario.observations


def replicate_seconds(scenario: Scenario, options: Options) -> float:
    """A rough guess. It decides how work is cut up, and so no result depends on it."""
    size, fusers = ranked_size(scenario, options), len(options.fusers)
    per_score = 60 if options.method == "sparse" else 2.5 if scenario.family == "binormal" else 8
    per_fuser = 2 + 15 * (options.ties == "random") + 15 * options.fused_counts
    per_metric = (len(options.metrics) - 1) * (scenario.models + fusers) * (20 + scenario.positives)
    per_score += sum(fuser._rule.nanoseconds for fuser in options.fusers)
    cache_penalty = 1 if size < 10**4 else 2 if size < 10**6 else 6
    work = size * (scenario.models * per_score + fusers * per_fuser) * cache_penalty
    return (work + per_metric + 500) * 1e-9


def tally_bytes(scenario: Scenario, options: Options) -> int:
    """The size of one set of sums."""
    return 8 * sum(map(math.prod, shapes(options, scenario.observations, scenario.models)[1:]))


def row_bytes(scenario: Scenario, options: Options) -> int:
    """What is kept of each replicate."""
    rankers = scenario.models + len(options.fusers)
    return 8 * len(options.metrics) * rankers if options.keep == "all" else 0


def thread_bytes(scenario: Scenario, options: Options) -> int:
    """The most that one thread needs."""
    size, fusers = ranked_size(scenario, options), options.fusers
    rows = scenario.models if fusers or scenario.correlation else 1
    rows += min(3 * len(fusers), MAX_RESULT_ROWS) + options.fused_counts
    tables = size * sum(
        f._rule.bytes_a_rank + f._rule.bytes_a_score * scenario.models for f in fusers
    )
    curve = 32 * scenario.positives * (len(options.metrics) > 1)
    working = scratch_bytes(size, scenario.models) + 4 * rows * padded(size) + tables + curve
    return int(working) + tally_bytes(scenario, options)


MEMORY_MEND = 'use keep="summary", fewer bins, or method="sparse" if there are no fusers'


class Shapes(NamedTuple):
    """The shapes of one scenario's results."""

    row: tuple[int, int]  # one replicate's (metrics, rankers)
    counts: tuple[int, int]  # (counted rankers, bins)
    moments: tuple[int, int, int]  # (metrics, sums, 2)
    histogram: tuple[int, int]  # (rankers, AUC bins), or no rankers


def shapes(options: Options, observations: int, models: int) -> Shapes:
    """What these options keep of a scenario of this size."""
    fusers, metrics = len(options.fusers), len(options.metrics)
    rankers = models + fusers
    return Shapes(
        (metrics, rankers),
        (rankers if options.fused_counts else models, bin_count(options.bins, observations)),
        (metrics, 2 * rankers + fusers * (fusers - 1) // 2, 2),
        (rankers if options.keep == "summary" else 0, AUC_BINS),
    )
