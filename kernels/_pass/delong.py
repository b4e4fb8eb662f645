"""DeLong's variance and paired test for each replicate, from its observations' placements."""

import numpy as np

from .._arrays import F64s, U32s
from .._jit.decorators import inline, inner
from .._vector.primitives import fill
from .measure import POWER, VARIANCE, gauge_at

u32 = np.uint32


@inner
def place(ranks: U32s, unit: int, positives: int, placements: U32s, ranker: int) -> None:
    """Write to a ranker's row, for each observation, twice the other class's members above it.

    A tie counts a half. `placements` has one row more than there are rankers, as scratch.
    """
    # A tie's midrank, rounded down, lies within the tie and so names it.
    above, out, shift = placements[-1], placements[ranker], u32(unit - 1)
    fill(above, 0)
    for i in range(positives):
        above[u32(ranks[i] >> shift)] += 1
    total = u32(0)
    for at in range(above.size):
        tied = above[at]
        above[at], total = total + tied, u32(total + tied + tied)
    for i in range(ranks.size):
        out[i] = above[u32(ranks[i] >> shift)]
    for i in range(positives):
        out[i] = ranks[i] * (3 - unit) - 1 - np.int64(out[i])


@inner
def _spread(first: U32s, second: U32s, others: int) -> float:
    """The variance of the mean of one class's `first - second`, in units of AUC."""
    # Integers are exact and vectorise, so they are added for as long as they cannot overflow.
    total, squares, step = 0, 0.0, 2**60 // (others * others)
    for start in range(0, first.size, step):
        a, b, part = first[start : start + step], second[start : start + step], 0
        for i in range(a.size):
            gap = int(np.int64(np.int32(a[i] - b[i])))
            total, part = total + gap, part + gap * gap
        squares += part
    count = first.size
    return max(squares - total / count * total, 0.0) / (4.0 * others * others * count * (count - 1))


@inline
def _variance(first: U32s, second: U32s, positives: int, negatives: int) -> float:
    size = positives + negatives
    among_positives = _spread(first[:positives], second[:positives], negatives)
    return among_positives + _spread(first[positives:size], second[positives:size], positives)


@inner
def test_rankers(
    placements: U32s, positives: int, negatives: int, models: int, gauges: F64s, values: F64s
) -> None:
    """Write the metrics that rest on the placements, once `values` holds every AUC."""
    aucs, zeros, best = values[0], placements[-1], 0
    fill(zeros, 0)
    for model in range(models):
        best = model if aucs[model] > aucs[best] else best
    for metric in range(gauges.shape[0]):
        gauge = gauge_at(gauges, metric)
        versus = best if gauge.versus < 0 else int(gauge.versus)
        for ranker in range(aucs.size if gauge.kind >= VARIANCE else 0):
            other = placements[versus] if gauge.kind == POWER else zeros
            variance = _variance(placements[ranker], other, positives, negatives)
            lead = aucs[ranker] - aucs[versus]
            rejects = lead * lead > gauge.limit * gauge.limit * variance
            values[metric, ranker] = rejects if gauge.kind == POWER else variance
