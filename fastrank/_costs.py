"""What a scenario costs in time and memory, for sizing blocks and refusing what cannot fit."""

import math

from ._options import Options, shapes
from ._programs import MAX_RESULT_ROWS
from ._scenario import Scenario
from .kernels._scratch import padded, scratch_bytes

_TABLE_FUSERS = ("product", "rrf", "likelihood")


def ranked_size(scenario: Scenario, options: Options) -> int:
    """The observations that the kernel holds for each model."""
    return scenario.positives if options.method == "sparse" else scenario.observations


def replicate_seconds(scenario: Scenario, options: Options) -> float:
    """A rough guess. It decides how work is cut up, and so no result depends on it."""
    size, fusers = ranked_size(scenario, options), len(options.fusers)
    per_score = 60 if options.method == "sparse" else 2.5 if scenario.family == "binormal" else 8
    per_fuser = 2 + 15 * (options.ties == "random") + 15 * options.fused_counts
    per_metric = (len(options.metrics) - 1) * (scenario.models + fusers) * (20 + scenario.positives)
    per_score += 20 * sum(fuser.name == "custom" for fuser in options.fusers)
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
    # A table of eight bytes a rank is built with up to three temporaries.
    tables = sum(32 * size for fuser in fusers if fuser.name in _TABLE_FUSERS)
    curve = 32 * scenario.positives * (len(options.metrics) > 1)
    working = scratch_bytes(size, scenario.models) + 4 * rows * padded(size) + tables + curve
    return int(working) + tally_bytes(scenario, options)
