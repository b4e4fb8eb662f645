"""Compute a range of one scenario's replicates, in kernel calls short enough to interrupt."""

import time
from collections.abc import Callable
from typing import NamedTuple

from .._model.scenario import Scenario
from .._rules.fuser import check_succeeded
from .._rules.metrics import failure, is_own_code
from ..kernels._arrays import F64s, Integers
from ..kernels._pass.outputs import (
    FAILED_METRIC,
    NEXT,
    STOP,
    TURN,
)
from .options import Options
from .outputs import make_outputs
from .plan import pass_of, replicate_seconds, tally_bytes
from .sums import Tally, moment_rows

_CALL_SECONDS = 0.05
#: A thread takes about this much work from the shared cursor at a time.
_TURN_SECONDS = 50e-6
#: Less work than this does not repay waking another thread.
_THREAD_SECONDS = 100e-6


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

    program, run_kernel = pass_of(scenario, options).prepare(scenario, options, constants, threads)
    outputs = make_outputs(scenario, options, range(start, end), threads)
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
