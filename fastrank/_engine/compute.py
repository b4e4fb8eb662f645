"""Compute a range of one scenario's replicates, in kernel calls short enough to interrupt."""

import functools
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numba
import numpy as np

from .._base.threads import in_worker
from .._model.scenario import Scenario
from .._rules.fuser import Fuser, check_succeeded, make_program
from .._rules.metrics import metric_rows
from .._rules.programs import steps_of, table_rows
from ..kernels._arrays import F64s
from ..kernels._pass.fuse import Program, wide_steps
from ..kernels._pass.replicates import (
    Buffers,
    Measures,
    Outputs,
    simulate_parallel,
    simulate_serial,
)
from ..kernels._sort.scratch import padded, scratch_bytes
from .bins import rank_edges
from .draws import make_draw, score_constant_count, score_constants
from .options import Options
from .plan import ranked_size, replicate_seconds, shapes, tally_bytes
from .sums import Tally

_CALL_SECONDS = 0.05
#: A thread takes about this much work from the shared cursor at a time.
_TURN_SECONDS = 50e-6
#: Less work than this does not repay waking another thread.
_THREAD_SECONDS = 100e-6
_NO_EDGES = np.empty(0, np.int64)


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


def _tabled(options: Options) -> list[Fuser]:
    return [fuser for fuser in options.fusers if fuser._rule.tables]


def constant_count(scenario: Scenario, options: Options) -> int:
    """The length of `make_constants`."""
    return score_constant_count(scenario) + len(_tabled(options)) * (scenario.observations + 1)


def make_constants(scenario: Scenario, options: Options, earlier: F64s | None = None) -> F64s:
    """Every number that could differ between machines: the scores', then likelihood tables.

    The caller computes them once, for workers and resumed runs to reuse. The scores' are
    taken from `earlier` constants, if given, so that the draws stay the same.
    """
    scores = (
        score_constants(scenario) if earlier is None else earlier[: score_constant_count(scenario)]
    )
    if not _tabled(options):
        return scores

    return np.concatenate(
        [
            scores,
            *(
                f._rule.tables.simulated(f.parameters, scenario)
                for f in options.fusers
                if f._rule.tables
            ),
        ]
    )


@functools.lru_cache(256)
def _reusable_program(fusers: tuple[Fuser, ...], models: int, size: int, random: bool) -> Program:
    return make_program(fusers, models, size, 1, random, {})


def _program(scenario: Scenario, options: Options, tables: F64s) -> Program:
    fusers, size = options.fusers, scenario.observations
    random = options.ties == "random"
    if size <= 10_000 and not tables.size and not any(fuser.function for fuser in fusers):
        return _reusable_program(fusers, scenario.models, size, random)
    rows = tables.astype(np.int64).reshape(-1, size + 1)
    by_fuser = dict(zip(_tabled(options), rows, strict=True))
    return make_program(fusers, scenario.models, size, 1, random, by_fuser)


def _spaced(threads: int, shape: tuple[int, ...], dtype: Any) -> Any:
    """Zeros for each thread, with spare rows so that threads share no cache line."""
    return np.zeros((threads, shape[0] + 16 * (threads > 1), *shape[1:]), dtype)


def _arguments(piece: Piece, options: Options, threads: int) -> tuple[Any, ...]:
    scenario, split = piece.scenario, score_constant_count(piece.scenario)
    assert options.seed is not None
    draw = make_draw(scenario, options.seed, piece.constants[:split])
    program = _program(scenario, options, piece.constants[split:])
    if any(step.wide for step in steps_of(program)):
        wide_steps.need()
    size, shape = (
        ranked_size(scenario, options),
        shapes(options, scenario.observations, scenario.models),
    )

    rows = (
        table_rows(program) + options.fused_counts if options.fusers or scenario.correlation else 1
    )
    binned = options.bins != "ranks"
    edges = rank_edges(options.bins, scenario.observations) if binned else _NO_EDGES
    metrics = metric_rows(options.metrics, scenario.negatives)
    measures = Measures(metrics, edges, options.method == "sparse", rows)
    outputs = Outputs(
        np.empty(((piece.stop - piece.start) * (options.keep == "all"), *shape.row)),
        piece.start,
        np.zeros((threads, *shape.counts), np.int64),
        _spaced(threads, (2 * shape.moments[0] * shape.moments[1],), np.uint64),
        np.zeros((threads, *shape.histogram), np.int64),
    )
    buffers = Buffers(
        np.empty((threads, scratch_bytes(size, scenario.models)), np.uint8),
        np.empty((threads, 4 * rows * padded(size) + 64), np.uint8),
        np.empty((threads, (2 * scenario.positives + 16) * (len(metrics) > 1), 2)),
        _spaced(threads, shape.row, np.float64),
        np.empty(3, np.int64),
    )
    return draw, program, measures, outputs, buffers


def compute(
    piece: Piece, options: Options, threads: int = 1, report: Callable[[int], object] | None = None
) -> Computed:
    """Compute a piece. After each kernel call, `report` is told how many replicates are done."""
    cost = replicate_seconds(piece.scenario, options)
    count = piece.stop - piece.start
    if threads > 1:
        # Each thread has its own sums, which take about a nanosecond a byte to make and merge.
        price = _THREAD_SECONDS + 1e-9 * tally_bytes(piece.scenario, options)
        threads = max(1, min(threads, count, int(count * cost / price)))
    arguments = _arguments(piece, options, threads)
    _, program, _, outputs, buffers = arguments

    # A user's own fuser may be slow, so it starts with the fewest replicates.
    custom = any(fuser.function for fuser in options.fusers)
    at, each = piece.start, 1 if custom else int(_CALL_SECONDS / cost) + 1
    while at < piece.stop:
        stop = min(at + each * threads, piece.stop)
        buffers.cursor[:] = at, stop, min(int(_TURN_SECONDS / cost), each // 8) + 1
        began = time.perf_counter()
        run_kernel(arguments, threads)
        each = min(int(each * _CALL_SECONDS / (time.perf_counter() - began + 1e-6)) + 1, 4 * each)
        at = stop
        if custom:
            check_succeeded(program, options.fusers)
        if report:
            report(at - piece.start)

    metrics = len(options.metrics)
    words = outputs.moments[:, : outputs.moments.shape[1] - 16 * (threads > 1)]
    total, *others = map(
        Tally, outputs.counts, words.reshape(threads, metrics, -1, 2), outputs.histogram
    )
    if others:
        total = total.copy()  # Lets the other threads' arrays go.
        for other in others:
            total.absorb(other)
    return Computed(outputs.values if options.keep == "all" else None, total)


def _pool_is_safe() -> bool:
    if in_worker():
        return False
    numba.get_num_threads()  # This settles the threading layer.
    return bool(numba.threading_layer() != "workqueue" or threading.active_count() == 1)


def run_kernel(arguments: tuple[Any, ...], threads: int) -> None:
    """Run the pass on `threads` threads."""
    if threads == 1:
        simulate_serial(*arguments, 0)  # type: ignore[call-arg]
    elif _pool_is_safe():
        simulate_parallel(*arguments)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda thread: simulate_serial(*arguments, thread), range(threads)))  # type: ignore[call-arg]
