"""Compute a range of one scenario's replicates, in kernel calls short enough to interrupt."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base.bins import bin_count, rank_edges
from .._model.scenario import Scenario
from .._rules.fuser import check_succeeded
from .._rules.metrics import BEST, failure, is_own_code, kind_of, metric_rows, ranker_labels
from ..kernels._arrays import F64s, Integers
from ..kernels._pass import record
from ..kernels._pass.measure import Gauge
from ..kernels._pass.outputs import (
    CURSOR,
    FAILED_METRIC,
    NEXT,
    STOP,
    TURN,
    Outputs,
    Recording,
    histograms,
)
from .options import Options
from .plan import pass_of, rank_shape, replicate_seconds, shapes, tally_bytes
from .sums import Tally, fixed_bits, histogram_density, moment_rows

_CALL_SECONDS = 0.05
#: A thread takes about this much work from the shared cursor at a time.
_TURN_SECONDS = 50e-6
#: Less work than this does not repay waking another thread.
_THREAD_SECONDS = 100e-6
#: So many numbers are left between threads' arrays, so that they share no cache line.
_SPACING = 16


class Piece(NamedTuple):
    """Replicates `start` to `stop` of a scenario, with all that another machine needs for them."""

    scenario: Scenario
    constants: F64s
    start: int
    stop: int


class Computed(NamedTuple):
    """A piece's results."""

    values: F64s | None  # (replicates, metrics, rankers)
    tally: Tally
    ranks: Integers | None = None  # (replicates, rankers, positives), doubled


def make_recording(scenario: Scenario, options: Options) -> Recording:
    """What the kernel is to record. This compiles or loads what that takes."""
    metrics, rankers = options.metrics, ranker_labels(scenario.models, options.fusers)
    gauges = []
    for metric, (code, limit) in zip(
        metrics, metric_rows(metrics, scenario.negatives), strict=True
    ):
        (kind, argument), bits = kind_of(metric), fixed_bits(metric)
        versus = kind.versus(argument) if kind.versus else BEST
        place = -1 if versus == BEST else rankers.index(versus)
        scale = 0 if bits is None else 2.0**bits
        density = histogram_density(metric, scenario.positives)
        gauges.append(Gauge(code, limit, place, scale, density))
        record.exact_sums.need_if(bits is None)
    histograms.need_if(not options.kept.rows)
    size = scenario.observations
    one_bin_a_rank = bin_count(options.bins, size) == size
    edges = np.empty(0, np.int64) if one_bin_a_rank else rank_edges(options.bins, size)
    run = options.drawn.run(scenario) if options.by_stream else 0
    return Recording(np.array(gauges, np.float64), edges, scenario.models, run)


def make_outputs(piece: Piece, options: Options, threads: int) -> Outputs:
    scenario, count = piece.scenario, piece.stop - piece.start
    shape = shapes(options, scenario.observations, scenario.models)
    (metrics, rankers), (rows, *sums) = shape.row, shape.moments
    ranks = rank_shape(options, scenario.positives, scenario.models)
    return Outputs(
        cursor=np.zeros(len(CURSOR), np.int64),
        first=piece.start,
        values=np.empty((count if options.kept.rows else 0, metrics, rankers)),
        ranks=np.empty((count if options.kept.ranks else 1, *ranks), np.int64),
        latest=np.empty((threads, metrics + _SPACING, rankers)),
        counts=np.zeros((threads, *shape.counts), np.int64),
        moments=np.zeros((threads, rows + (2 if threads > 1 else 0), *sums), np.uint64),
        histogram=np.zeros((threads, *shape.histogram), np.int64),
        metrics=metrics,
    )


def compute(
    piece: Piece, options: Options, threads: int = 1, report: Callable[[int], object] | None = None
) -> Computed:
    """Compute a piece. After each kernel call, `report` is told how many replicates are done."""
    scenario, constants, start, end = piece
    run = options.drawn.run(scenario)
    run_seconds = replicate_seconds(scenario, options) * run
    # Each thread has its own sums, which take about a nanosecond a byte to make and merge.
    thread_seconds = _THREAD_SECONDS + 1e-9 * tally_bytes(scenario, options)
    runs = (end - start) // run
    threads = max(1, min(threads, runs, int(runs * run_seconds / thread_seconds)))

    prepare, recording = pass_of(scenario, options).prepare, make_recording(scenario, options)
    program, run_kernel = prepare(scenario, options, constants, recording, threads)
    outputs = make_outputs(piece, options, threads)
    cursor = outputs.cursor

    # A user's own code may be slow, so its first call is the shortest possible.
    own_code = any(map(is_own_code, (*options.fusers, *options.metrics)))
    runs_a_call = 1 if own_code else int(_CALL_SECONDS / run_seconds) + 1
    done = start
    while done < end:
        rest_of_run = -done % run
        stop = min(done + (rest_of_run or runs_a_call * threads * run), end)
        runs_a_turn = min(int(_TURN_SECONDS / run_seconds), runs_a_call // 8) + 1
        cursor[NEXT], cursor[STOP], cursor[TURN] = done, stop, runs_a_turn * run
        began = time.perf_counter()
        run_kernel(outputs)
        fitting = runs_a_call * _CALL_SECONDS / (time.perf_counter() - began + 1e-6)
        runs_a_call, done = min(int(fitting) + 1, 4 * runs_a_call), stop
        if own_code:
            check_succeeded(program, options.fusers)
        if cursor[FAILED_METRIC]:
            raise failure(options.metrics[cursor[FAILED_METRIC]])
        if report:
            report(done - start)

    moments = outputs.moments[:, : moment_rows(options.metrics)[-1].stop]
    total, *others = map(Tally, outputs.counts, moments, outputs.histogram)
    if others:
        total = total.copy()  # A copy lets the other threads' arrays go.
        for other in others:
            total.absorb(other)
    values = outputs.values if options.kept.rows else None
    return Computed(values, total, outputs.ranks if options.kept.ranks else None)
