"""Compute a range of one scenario's replicates, in kernel calls short enough to interrupt."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from .._model.scenario import Scenario
from .._rules.fuser import check_succeeded
from .._rules.metrics import failure
from ..kernels._arrays import F64s, Integers
from ..kernels._pass.outputs import (
    FAILED_METRIC,
    NEXT,
    STOP,
    TURN,
)
from . import dense, thinned
from .options import Options
from .outputs import make_outputs
from .plan import replicate_seconds, tally_bytes
from .sums import Tally, moment_rows

_CALL_SECONDS = 0.05
#: In one turn, a thread takes about this much work from the shared cursor. It has at least so many
#: turns in a call, so that the threads finish together.
_TURN_SECONDS, _FEWEST_TURNS = 50e-6, 8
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
    ranks: Integers | None = None  # (replicates, rankers, positives): twice each midrank


def compute(
    piece: Piece,
    options: Options,
    threads: int = 1,
    report: Callable[[int], object] | None = None,
    deadline: float = math.inf,
) -> Computed:
    """Compute a piece. After each kernel call, `report` is told how many replicates are done.

    Once `time.perf_counter()` has passed the `deadline`, those that are done are returned.
    """
    scenario, constants, start, end = piece
    # The replicates of a bundle share their negatives, so work is cut up only between bundles.
    bundle_size = options.drawn.bundle_size(scenario._outline)
    bundles = (end - start) // bundle_size
    bundle_seconds = replicate_seconds(scenario, options) * bundle_size
    if threads > 1:
        # Each thread has its own sums, which take about a nanosecond a byte to make and merge.
        thread_seconds = _THREAD_SECONDS + 1e-9 * tally_bytes(scenario, options)
        threads = max(1, min(threads, bundles, int(bundles * bundle_seconds / thread_seconds)))

    prepare = thinned.prepare if options.drawn.thins else dense.prepare
    program, run_kernel = prepare(scenario, options, constants, threads)
    outputs = make_outputs(scenario._outline, options, range(start, end), threads)
    cursor = outputs.cursor

    # A user's own code may be slow, so its first call is the shortest possible.
    own_code = options.has_own_code
    seconds = min(_CALL_SECONDS, max(deadline - time.perf_counter(), 0))
    bundles_a_call = 1 if own_code else int(seconds / bundle_seconds) + 1
    done = start
    while done < end:
        rest_of_bundle = -done % bundle_size
        stop = min(done + (rest_of_bundle or bundles_a_call * threads * bundle_size), end)
        bundles_a_turn = (
            min(int(_TURN_SECONDS / bundle_seconds), bundles_a_call // _FEWEST_TURNS) + 1
        )
        cursor[NEXT], cursor[STOP], cursor[TURN] = done, stop, bundles_a_turn * bundle_size
        began = time.perf_counter()
        run_kernel(outputs)
        # The next call is sized by this one's time, but grows at most fourfold.
        now = time.perf_counter()
        speed_up = min(min(_CALL_SECONDS, deadline - now) / (now - began + 1e-6), 4)
        bundles_a_call, done = int(bundles_a_call * speed_up) + 1, stop
        if own_code:
            check_succeeded(program, options.fusers)
        if cursor[FAILED_METRIC]:  # Metric 0 is the AUC, which cannot fail.
            raise failure(options.metrics[cursor[FAILED_METRIC]])
        if report:
            report(done - start)
        if now >= deadline:
            break

    total = Tally(outputs.counts[0], outputs.moments[0], outputs.histogram[0])
    if threads > 1:
        # This leaves out the spare rows that keep threads' sums on different cache lines.
        moments = outputs.moments[:, : moment_rows(options.metrics)[-1].stop]
        total, *others = map(Tally, outputs.counts, moments, outputs.histogram)
        total = total.copy()  # A copy lets the other threads' arrays go.
        for other in others:
            total.absorb(other)
    values = outputs.values[: done - start] if options.kept.rows else None
    return Computed(values, total, outputs.ranks[: done - start] if options.kept.ranks else None)
