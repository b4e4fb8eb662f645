"""What is added up over replicates. It is all integers, so the order of adding is free."""

from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba.extending import register_jitable

from .._arrays import F64s, I64s, U32s, U64s
from .._jit import needs
from .._jit.decorators import inline, inner
from .._jit.deferred import Deferred
from .._vector.simd import U64, Memory, Value, emit
from .lattice import STREAMS
from .measure import gauge_at

#: Moments are of values rounded to this many binary places. Sums of squares then fit
#: 128 bits for 2**40 replicates.
MOMENT_BITS = 44
#: A metric without bounds is added up exactly, in a row of sums for each 32 binary places.
#: Its totals' positive terms are in the lower half of the rows, and the negative in the upper.
EXACT_ROWS, EXACT_BITS = 130, 1075
HISTOGRAM_BINS = 2000


@inner
def count_ranks(ranks: U32s | I64s, shift: int, edges: I64s, counts: I64s) -> None:
    """Count `ranks >> shift` into bins, or one bin a rank if there are no `edges`."""
    if not edges.size:
        for i in range(ranks.size):
            counts[np.uint32((ranks[i] >> shift) - 1)] += 1
        return
    for i in range(ranks.size):
        rank, low, size = ranks[i] >> shift, 0, counts.size
        while size > 1:
            low += size // 2 * (edges[np.uint64(low + size // 2)] <= rank)
            size -= size // 2
        counts[np.uint64(low)] += 1


@emit
def _add_product(words: Memory, at: Value, a: Value, b: Value) -> None:
    """Add a * b to the 128-bit integer held as (low, high)."""
    wide = ir.IntType(128)
    held = words.load(at, 2)
    total = (held.lane(0).to(wide) | (held.lane(1).to(wide) << 64)) + a.to(wide) * b.to(wide)
    words.store(at, total.to(U64).splat(1))
    words.store(at + 1, (total >> 64).to(U64).splat(1))


@inline
def _parts(value: float) -> tuple[np.int64, np.int64]:
    """The mantissa and the place for which |value| is mantissa * 2**(place - EXACT_BITS)."""
    bits = np.float64(value).view(np.int64)
    place = (bits >> 52) & 0x7FF
    return (bits & (2**52 - 1)) + (2**52 if place else 0), max(place, np.int64(1))


@inline
def _add_term(moments: U64s, row: int, column: int, term: np.int64, place: np.int64) -> None:
    at = 2 * ((row + (place >> 5)) * moments.shape[1] + column)
    _add_product(moments, at, term, 1 << (place & 31))


@inner
def _add_exactly(moments: U64s, row: int, column: int, value: float, square: int) -> None:
    """Add a value if `square` is 0, its square if it is 1, and that of its double if it is 2."""
    mantissa, place = _parts(value)
    if not square:
        _add_term(moments, row + (EXACT_ROWS // 2 if value < 0 else 0), column, mantissa, place)
        return
    high, low, place = mantissa >> 27, mantissa & (2**27 - 1), 2 * (place + square - 1)
    _add_term(moments, row, column, high * high, place + 54)
    _add_term(moments, row, column, high * low, place + 28)
    _add_term(moments, row, column, low * low, place)


exact_sums = Deferred(_add_exactly, needs.EXACT_SUMS)


class MomentColumns(NamedTuple):
    """Where each kind of sum starts in a metric's moments. Each ranker's total comes first."""

    squares: int  # each ranker's total of squares
    pairs: int  # the totals of squared differences between fusers; see `pair_offset`
    stream_totals: int  # each ranker's total in stream 0, then in stream 1, and so on
    stream_counts: int  # each stream's replicates, in the first row only
    end: int  # Moments that are not kept by stream end at `stream_totals` instead.


@register_jitable  # type: ignore[untyped-decorator]
def pair_offset(first: int, second: int) -> int:
    """The place of two fusers among the pairs (1, 0), (2, 0), (2, 1) and so on."""
    later = max(first, second)
    return later * (later - 1) // 2 + min(first, second)


@register_jitable  # type: ignore[untyped-decorator]
def moment_columns(models: int, fusers: int) -> MomentColumns:
    """The layout of the moments, for the kernel that adds to them and for Python that reads."""
    rankers = models + fusers
    stream_totals = 2 * rankers + pair_offset(fusers, 0)
    stream_counts = stream_totals + STREAMS * rankers
    return MomentColumns(
        rankers, 2 * rankers, stream_totals, stream_counts, stream_counts + STREAMS
    )


@inner
def add_moments(values: F64s, gauges: F64s, models: int, stream: int, moments: U64s) -> None:
    """Add one replicate's (metrics, rankers) values to the (rows, sums, 2) moments.

    `stream` is -1 if the moments are not kept by stream.
    """
    rankers, sums, row = values.shape[1], moments.shape[1], 0
    columns = moment_columns(models, rankers - models)
    own = columns.stream_totals + stream * rankers
    if stream >= 0:
        moments[0, columns.stream_counts + stream, 0] += np.uint64(1)
    for metric in range(values.shape[0]):
        some, scale, at = values[metric], gauge_at(gauges, metric).scale, 2 * row * sums
        for ranker in range(rankers):
            if scale:
                value = np.int64(some[ranker] * scale + 0.5)
                _add_product(moments, at + 2 * ranker, value, 1)
                _add_product(moments, at + 2 * (columns.squares + ranker), value, value)
                if stream >= 0:
                    _add_product(moments, at + 2 * (own + ranker), value, 1)
            else:
                exact_sums(moments, row, ranker, some[ranker], 0)
                exact_sums(moments, row, columns.squares + ranker, some[ranker], 1)
                if stream >= 0:
                    exact_sums(moments, row, own + ranker, some[ranker], 0)
        for first in range(models + 1, rankers):
            for second in range(models, first):
                a, b = some[first], some[second]
                column = columns.pairs + pair_offset(first - models, second - models)
                if scale:
                    gap = abs(np.int64(a * scale + 0.5) - np.int64(b * scale + 0.5))
                    _add_product(moments, at + 2 * column, gap, gap)
                else:
                    exact_sums(moments, row, column, a / 2 - b / 2, 2)  # Halves cannot overflow.
        row += 1 if scale else EXACT_ROWS


@inner
def count_values(values: F64s, gauges: F64s, histogram: I64s) -> None:
    """Count each metric that has bounds into its (metrics * rankers, bins) histogram."""
    rankers = values.shape[1]
    for metric in range(values.shape[0]):
        bins = gauge_at(gauges, metric).bins
        for ranker in range(rankers if bins else 0):
            cell = min(max(int(values[metric, ranker] * bins), 0), HISTOGRAM_BINS - 1)
            histogram[metric * rankers + ranker, cell] += 1
