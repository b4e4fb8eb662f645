"""Compute a range of one scenario's replicates, in kernel calls short enough to interrupt."""

import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._bins import rank_edges
from ._costs import ranked_size, replicate_seconds, tally_bytes
from ._draws import make_draw, score_constant_count, score_constants
from ._fusers import Fuser
from ._metrics import metric_rows
from ._options import Options, shapes
from ._programs import check_succeeded, make_program, table_rows
from ._result import Result
from ._scenario import Scenario
from ._tally import Tally
from ._threads import run_kernel
from .kernels._arrays import F64s
from .kernels._engine import Buffers, Measures, Outputs
from .kernels._fusers import Program
from .kernels._scratch import padded, scratch_bytes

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


def _likelihoods(options: Options) -> list[Fuser]:
    return [fuser for fuser in options.fusers if fuser.name == "likelihood"]


def constant_count(scenario: Scenario, options: Options) -> int:
    """The length of `make_constants`."""
    return score_constant_count(scenario) + len(_likelihoods(options)) * (scenario.observations + 1)


def make_constants(scenario: Scenario, options: Options, earlier: F64s | None = None) -> F64s:
    """Every number that could differ between machines: the scores', then likelihood tables.

    The caller computes them once, for workers and resumed runs to reuse. The scores' are
    taken from `earlier` constants, if given, so that the draws stay the same.
    """
    scores = (
        score_constants(scenario) if earlier is None else earlier[: score_constant_count(scenario)]
    )
    if not _likelihoods(options):
        return scores
    from ._likelihood import scenario_table

    return np.concatenate([scores, *(scenario_table(f, scenario) for f in _likelihoods(options))])


@functools.lru_cache(256)
def _reusable_program(fusers: tuple[Fuser, ...], models: int, size: int, random: bool) -> Program:
    return make_program(fusers, models, size, 1, random, {})


def _program(scenario: Scenario, options: Options, tables: F64s) -> Program:
    fusers, size = options.fusers, scenario.observations
    random = options.ties == "random"
    if size <= 10_000 and not tables.size and not any(fuser.function for fuser in fusers):
        return _reusable_program(fusers, scenario.models, size, random)
    rows = tables.astype(np.int64).reshape(-1, size + 1)
    by_fuser = dict(zip(_likelihoods(options), rows, strict=True))
    return make_program(fusers, scenario.models, size, 1, random, by_fuser)


def _spaced(threads: int, shape: tuple[int, ...], dtype: Any) -> Any:
    """Zeros for each thread, with spare rows so that threads share no cache line."""
    return np.zeros((threads, shape[0] + 16 * (threads > 1), *shape[1:]), dtype)


def _arguments(piece: Piece, options: Options, threads: int) -> tuple[Any, ...]:
    scenario, split = piece.scenario, score_constant_count(piece.scenario)
    assert options.seed is not None
    draw = make_draw(scenario, options.seed, piece.constants[:split])
    program = _program(scenario, options, piece.constants[split:])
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


def as_result(piece: Piece, options: Options, computed: Computed) -> Result:
    """A piece's results, for users."""
    assert options.seed is not None
    labels = tuple([fuser.label for fuser in options.fusers])
    count = piece.stop - piece.start
    return Result(
        piece.scenario, labels, options.metrics, options.seed, count, options.bins, *computed
    )
