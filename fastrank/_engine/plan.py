"""Every size that a scenario's pass needs: its buffers, its results and its time."""

import math
from typing import NamedTuple

from .._base.limits import MAX_GRADES
from .._model.scenario import Scenario
from .._rules.metrics import kind_of
from .._rules.programs import MAX_RESULT_ROWS
from ..kernels._pass import replicates as sources
from ..kernels._pass.lattice import STREAMS
from ..kernels._pass.record import HISTOGRAM_BINS
from ..kernels._pass.ties import tie_room
from ..kernels._sort.scratch import padded, scratch_bytes
from .bins import bin_count
from .options import Options
from .reuse import kept_for_the_last
from .sums import moment_rows

MEMORY_MEND = 'use keep="summary", fewer bins, or method="sparse" if there are no fusers'


class Shapes(NamedTuple):
    """The shapes of one scenario's results."""

    row: tuple[int, int]  # one replicate's (metrics, rankers)
    counts: tuple[int, int]  # (counted rankers, bins)
    moments: tuple[int, int, int]  # (rows, sums, 2); see `add_moments`
    histogram: tuple[int, int]  # (metrics * rankers, bins), or no rows


@kept_for_the_last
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
    """One replicate's kept (rankers, positives) doubled ranks, which are uint32."""
    return models + len(options.fusers), positives * options.kept.ranks


def source_of(scenario: Scenario, options: Options) -> int:
    """How the kernel comes by the models' ranks."""
    method = options.drawn
    if not method.ranks_negatives:
        return sources.SPARSE
    if method.evenly_spread or scenario.subtypes or scenario.scores:
        return sources.SHARED if method.run(scenario) > 1 else sources.SAMPLED
    return sources.PLAIN


class Plan(NamedTuple):
    """One thread's buffers. The kernel's `Buffers` and `Bench` say what they are for."""

    size: int  # the observations that the kernel holds for each model
    layout: tuple[int, int, int, int]  # width, rows, placed and joint
    scratch: int  # bytes
    words: int  # bytes
    vertices: int


@kept_for_the_last
def plan_of(scenario: Scenario, options: Options) -> Plan:
    """The buffers that a scenario needs."""
    models, fusers, positives = scenario.models, len(options.fusers), scenario.positives
    size = scenario.observations if options.drawn.ranks_negatives else positives
    run, kinds = options.drawn.run(scenario), [kind_of(m)[0] for m in options.metrics[1:]]
    placed = models + fusers + 1 if any(kind.placed for kind in kinds) else 0
    width = padded(size + (run - 1) * positives + bool(placed))
    rows = models if fusers or scenario.correlation else 1
    rows += min(3 * fusers, MAX_RESULT_ROWS) + (options.fused_counts and fusers > 0)
    joint = 0 if run == 1 else width if fusers or placed else padded(run * positives)
    room = positives + tie_room(size, MAX_GRADES) if scenario._tied else 0
    words = (rows + placed) * width + models * joint + room
    vertices = (2 * positives + 16) * any(not kind.placed for kind in kinds)
    layout = width, rows, placed, joint
    return Plan(size, layout, scratch_bytes(width, models), 4 * words + 64, vertices)


def replicate_seconds(scenario: Scenario, options: Options) -> float:
    """A rough guess. It decides how work is cut up, and so no result depends on it."""
    method, fusers = options.drawn, options.fusers
    size = scenario.observations if method.ranks_negatives else scenario.positives
    per_score = (method.nanoseconds or scenario._family.nanoseconds) + 2 * scenario._tied
    per_score += sum([fuser._rule.nanoseconds for fuser in fusers])
    per_fuser = 2 + 15 * (options.ties == "random") + 15 * options.fused_counts
    per_ranker = sum(
        2 * size if kind.placed else 20 + kind.nanoseconds * scenario.positives
        for kind, _ in map(kind_of, options.metrics[1:])
    )
    cache_penalty = 1 if size < 10**4 else 2 if size < 10**6 else 4
    work = size * (scenario.models * per_score + len(fusers) * per_fuser) * cache_penalty
    return (work + per_ranker * (scenario.models + len(fusers)) + 500) * 1e-9


@kept_for_the_last
def tally_bytes(scenario: Scenario, options: Options) -> int:
    """The size of one set of sums."""
    return 8 * sum(map(math.prod, shapes(options, scenario.observations, scenario.models)[1:]))


def row_bytes(scenario: Scenario, options: Options) -> int:
    """What is kept of each replicate."""
    rankers, positives = rank_shape(options, scenario.positives, scenario.models)
    return rankers * (8 * len(options.metrics) * options.kept.rows + 4 * positives)


def thread_bytes(scenario: Scenario, options: Options) -> int:
    """The most that one thread needs."""
    plan, rules = plan_of(scenario, options), [fuser._rule for fuser in options.fusers]
    tables = plan.size * sum([r.bytes_a_rank + r.bytes_a_score * scenario.models for r in rules])
    buffers = plan.scratch + plan.words + 16 * plan.vertices
    return buffers + tables * (1 + scenario._tied) + tally_bytes(scenario, options)
