"""AUC from integer rank sums, and the top-of-list metrics from a ROC curve's vertices."""

import numpy as np

from .._arrays import F64s, U32s
from .._jit.decorators import inline, inner, kernel
from .._sort.ranking import rank_distinct
from .._sort.scratch import Scratch
from .._vector.primitives import copy, fill

AUC, TPR, PARTIAL_AUC, AVERAGE_PRECISION, PRECISION = range(5)


@kernel
def auc_of_rank_sum(doubled_sum: int, positives: int, negatives: int) -> float:
    """The AUC, given the sum of the positives' doubled midranks."""
    pairs = 2 * positives * negatives
    return (pairs + positives * (positives + 1) - doubled_sum) / pairs


@inline
def rank_sum(ranks: U32s) -> int:
    """Add up ranks in 64 bits."""
    total = 0
    for i in range(ranks.size):
        total += ranks[i]
    return total


@inner
def trace_curve(ranks: U32s, positives: int, unit: int, curve: F64s, work: Scratch) -> int:
    """Write the ROC curve's vertices as rows of (false, true positives), and count them.

    `ranks` starts with the positives'. With `unit` 2 they are doubled midranks and the
    negatives' must follow. The caller adds the last vertex, (negatives, positives).
    """
    places = work.values.view(np.uint32)[:positives]
    ordered = work.values.view(np.uint32)[positives : 2 * positives]
    copy(ranks, places)
    rank_distinct(places, np.uint64(1), work)
    for i in range(positives):
        ordered[np.uint32(places[i] - 1)] = ranks[i]

    # A tie's midrank, rounded down, lies within the tie and so names it.
    sizes = work.entries.view(np.uint32)
    if unit == 2:
        fill(sizes[: ranks.size + 1], 0)
        for i in range(ranks.size):
            sizes[ranks[i] >> 1] += 1

    curve[0, 0] = curve[0, 1] = 0.0
    count, start = 1, 0
    for stop in range(1, positives + 1):
        rank = np.int64(ordered[start])
        if stop < positives and ordered[stop] == rank:
            continue
        tied = np.int64(sizes[rank >> 1]) if unit == 2 else 1
        above = (rank - tied - 1) // 2 if unit == 2 else rank - 1
        curve[count, 0], curve[count, 1] = above - start, start
        curve[count + 1, 0], curve[count + 1, 1] = above + tied - stop, stop
        count, start = count + 2, stop
    return count


@inline
def _cut(curve: F64s, limit: float, slope: float) -> tuple[int, float]:
    """The last vertex where false + `slope` * true is within `limit`, and true at the limit."""
    low, high = 0, curve.shape[0]
    while high - low > 1:
        middle = (low + high) // 2
        if curve[middle, 0] + slope * curve[middle, 1] <= limit:
            low = middle
        else:
            high = middle
    false, true = curve[low, 0], curve[low, 1]
    if high == curve.shape[0]:
        return low, true
    rise = curve[high, 1] - true
    run = curve[high, 0] - false + slope * rise
    return low, true + rise * (limit - false - slope * true) / run


@kernel
def curve_metric(curve: F64s, kind: int, limit: float) -> float:
    """A metric of the curve with these (false, true positives) vertices, from (0, 0) to the end.

    `limit` counts false positives for TPR and PARTIAL_AUC, and observations for PRECISION.
    A tie is a slanted edge, which is read by linear interpolation.
    """
    negatives, positives = curve[-1, 0], curve[-1, 1]
    total = 0.0
    if kind == AVERAGE_PRECISION:
        for i in range(1, curve.shape[0]):
            if curve[i, 1] > curve[i - 1, 1]:
                total += (curve[i, 1] - curve[i - 1, 1]) * curve[i, 1] / (curve[i, 0] + curve[i, 1])
        return float(total / positives)
    last, true = _cut(curve, limit, 1.0 if kind == PRECISION else 0.0)
    if kind == PRECISION:
        return true / limit
    if kind == TPR:
        return float(true / positives)
    for i in range(1, last + 1):
        total += (curve[i, 0] - curve[i - 1, 0]) * (curve[i, 1] + curve[i - 1, 1])
    total += (limit - curve[last, 0]) * (true + curve[last, 1])
    # McClish's standardisation, which takes chance to 1/2 and perfection to 1.
    area, rate = total / (2 * positives * negatives), limit / negatives
    chance = rate * rate / 2
    return float((1 + (area - chance) / (rate - chance)) / 2)
