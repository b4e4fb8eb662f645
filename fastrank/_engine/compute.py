"""Compute a range of one scenario's replicates, in kernel calls short enough to interrupt."""

import itertools
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numba
import numpy as np

from .._base.threads import in_worker
from .._model.scenario import Scenario, models_of
from .._rules.fuser import check_succeeded
from .._rules.metrics import failure
from ..kernels._arrays import F64s, U32s
from ..kernels._pass.replicates import Outputs, simulate_batch, simulate_parallel, simulate_serial
from .arguments import Arguments, has_own_code, make_arguments
from .draws import key_of
from .options import Options
from .plan import replicate_seconds, tally_bytes
from .sums import Tally, moment_rows

_CALL_SECONDS = 0.05
#: A thread takes about this much work from the shared cursor at a time.
_TURN_SECONDS = 50e-6
#: Less work than this does not repay waking another thread.
_THREAD_SECONDS = 100e-6
#: So many scenarios, each of less work than this, are worth one kernel call for all.
_BATCH_SCENARIOS, _TINY_SECONDS = 32, 1e-3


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
    ranks: U32s | None = None  # (replicates, rankers, positives), doubled


def _computed(outputs: Outputs, options: Options, rows: slice, tally: Tally) -> Computed:
    values, ranks = outputs.values[rows], outputs.ranks[rows]
    return Computed(
        values if options.kept.rows else None, tally, ranks if options.kept.ranks else None
    )


def compute(
    piece: Piece, options: Options, threads: int = 1, report: Callable[[int], object] | None = None
) -> Computed:
    """Compute a piece. After each kernel call, `report` is told how many replicates are done."""
    scenario, constants, start, end = piece
    cost, run = replicate_seconds(scenario, options), options.drawn.run(scenario)
    if threads > 1:
        # Each thread has its own sums, which take about a nanosecond a byte to make and merge.
        price = _THREAD_SECONDS + 1e-9 * tally_bytes(scenario, options)
        threads = max(1, min(threads, (end - start) // run, int((end - start) * cost / price)))
    arguments = make_arguments(scenario, options, constants, range(start, end), threads)
    outputs, cursor = arguments.outputs, arguments.buffers.cursor

    # A user's own code may be slow, so it starts with the fewest runs of replicates.
    own, cost = has_own_code(options), cost * run
    at, each = start, 1 if own else int(_CALL_SECONDS / cost) + 1
    while at < end:
        stop = min(at + (-at % run or each * threads * run), end)
        cursor[:3] = at, stop, (min(int(_TURN_SECONDS / cost), each // 8) + 1) * run
        began = time.perf_counter()
        run_kernel(arguments, threads)
        each = min(int(each * _CALL_SECONDS / (time.perf_counter() - began + 1e-6)) + 1, 4 * each)
        at = stop
        if own:
            check_succeeded(arguments.program, options.fusers)
        if cursor[3]:
            raise failure(options.metrics[cursor[3]])
        if report:
            report(at - start)

    moments = outputs.moments[:, : moment_rows(options.metrics)[-1].stop]
    total, *others = map(Tally, outputs.counts, moments, outputs.histogram)
    if others:
        total = total.copy()  # Lets the other threads' arrays go.
        for other in others:
            total.absorb(other)
    return _computed(outputs, options, slice(None), total)


def _compute_batch(pieces: Sequence[Piece], options: Options) -> list[Computed]:
    scenario, constants, start, stop = pieces[0]
    count = stop - start
    arguments = make_arguments(scenario, options, constants, range(start, stop), 1, len(pieces))
    keys = np.array([key_of(piece.scenario, options) for piece in pieces], np.uint64)
    # Their models differ only in their constants, so all can be keyed as one long list.
    every = np.concatenate([piece.constants for piece in pieces])
    keying = scenario._family.keying(models_of(scenario) * len(pieces), every, None)
    affines = keying.affine.reshape(len(pieces), *arguments.draw.affine.shape)
    arguments.buffers.cursor[:3] = start, stop, count
    simulate_batch(*arguments, keys, affines)
    outputs = arguments.outputs
    tallies = map(Tally, outputs.counts, outputs.moments, outputs.histogram)
    return [
        _computed(outputs, options, slice(at, at + count), tally)
        for at, tally in zip(itertools.count(0, count), tallies)
    ]


def compute_many(
    pieces: Sequence[Piece], options: Options, report: Callable[[int], object] | None = None
) -> list[Computed]:
    """Compute pieces on this thread. Tiny ones that are alike share a call, and so the Python."""
    alike: dict[Any, list[int]] = {}
    plain = not has_own_code(options) and not any(f._rule.tables for f in options.fusers)
    for index, (s, _, start, stop) in enumerate(pieces):
        affine = plain and s._family.affine and not (s._tied or s.subtypes)
        key = s.positives, s.negatives, s.models, s.correlation, s.spread, start, stop
        alike.setdefault(key if affine else index, []).append(index)
    found: dict[int, Computed] = {}
    for indices in alike.values():
        group = [pieces[index] for index in indices]
        each = (group[0].stop - group[0].start) * replicate_seconds(group[0].scenario, options)
        if len(group) < _BATCH_SCENARIOS or each > _TINY_SECONDS:
            found |= {index: compute(pieces[index], options, 1, report) for index in indices}
            continue
        step = int(_CALL_SECONDS / each)
        for at in range(0, len(group), step):
            found |= zip(indices[at:], _compute_batch(group[at : at + step], options), strict=False)
            if report:
                report(0)
    return [found[index] for index in range(len(pieces))]


def _pool_is_safe() -> bool:
    if in_worker():
        return False
    numba.get_num_threads()  # This settles the threading layer.
    return bool(numba.threading_layer() != "workqueue" or threading.active_count() == 1)


def run_kernel(arguments: Arguments, threads: int) -> None:
    """Run the pass on `threads` threads."""
    if threads == 1:
        simulate_serial(*arguments, 0)
    elif _pool_is_safe():
        simulate_parallel(*arguments)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda thread: simulate_serial(*arguments, thread), range(threads)))
