"""AUC from integer rank sums, and the top-of-list metrics from a ROC curve's vertices."""

import math
from typing import NamedTuple

import numpy as np

from .._arrays import F64s, U32s
from .._jit import needs
from .._jit.decorators import inline, inner, kernel
from .._jit.deferred import Deferred
from .._jit.views import viewed
from .._sort.ranking import rank_distinct
from .._sort.scratch import Scratch
from .._vector.primitives import call_address, clear, copy
from .._vector.simd import LANES, U32, U64, Memory, Value, emit, loop, strips, when
from .logarithms import decay, natural_log, quick_log

#: These come from rank sums and from `delong.py`, and not from the curve.
AUC, VARIANCE, POWER = range(3)
TPR, AVERAGE_PRECISION, PRECISION, RECALL, HITS, ENRICHMENT = range(3, 9)
#: A simulation compiles the metrics from this code on only if it asks for one of them.
OTHER_METRICS = 9
PARTIAL_AUC, BEDROC, NDCG, RECIPROCAL_RANK, CUSTOM, EQUAL_ERROR, FPR, DEPTH = range(9, 17)
#: Among more negatives than this, `mrr` strides through a tie with so many rows for each positive.
_MANY_NEGATIVES, _LONG_TIE = 10**7, 1000
#: This factor undoes rounding, so that 0.07 of 100 is no more than 7.
_JUST_UNDER = 1 - 1e-13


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


@emit
def _count_ties(ranks: Memory, worst: Value, sizes: Memory) -> None:
    """Count the observations that have each doubled midrank up to `worst`."""
    for strip in strips(ranks.size):
        with when(ranks.read(strip, rest=-1).compare("<=", worst).mask().compare("!=", 0)):
            for i in loop((strip.at + LANES).call("umin", ranks.size), start=strip.at):
                counted = ranks.item(i).compare("<=", worst.to(U32))
                tie = (ranks.item(i).call("umin", worst.to(U32)) >> 1).to(U64)
                sizes.put(tie, sizes.item(tie) + counted.to(U32))


@inner
def trace_curve(ranks: U32s, positives: int, unit: int, curve: F64s, work: Scratch) -> int:
    """Write the ROC curve's vertices as rows of (false, true positives), and count them.

    `ranks` starts with the positives'. With `unit` 2 they are doubled midranks and the
    negatives' must follow. The caller adds the last vertex, (negatives, positives).
    """
    places = viewed(work.values, np.uint32)[:positives]
    ordered = viewed(work.values, np.uint32)[positives : 2 * positives]
    copy(ranks, places)
    rank_distinct(places, np.uint64(1), work)
    for i in range(positives):
        ordered[np.uint32(places[i] - 1)] = ranks[i]

    # A tie's midrank, rounded down, lies within the tie and so names it.
    sizes = viewed(work.entries, np.uint32)
    if unit == 2:
        worst = ordered[positives - 1]
        clear(sizes[: (worst >> 1) + 1])
        _count_ties(ranks, worst, sizes)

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


@inline
def _partial_auc(curve: F64s, limit: float) -> float:
    """In McClish's standardisation, which takes chance to 1/2 and perfection to 1."""
    negatives, positives, total = curve[-1, 0], curve[-1, 1], 0.0
    last, true = _cut(curve, limit, 0.0)
    for i in range(1, last + 1):
        total += (curve[i, 0] - curve[i - 1, 0]) * (curve[i, 1] + curve[i - 1, 1])
    total += (limit - curve[last, 0]) * (true + curve[last, 1])
    area, rate = total / (2 * positives * negatives), limit / negatives
    chance = rate * rate / 2
    return float((1 + (area - chance) / (rate - chance)) / 2)


@inline
def _average_precision(curve: F64s) -> float:
    total = 0.0
    for i in range(1, curve.shape[0]):
        if curve[i, 1] > curve[i - 1, 1]:
            total += (curve[i, 1] - curve[i - 1, 1]) * curve[i, 1] / (curve[i, 0] + curve[i, 1])
    return float(total / curve[-1, 1])


@inline
def _edge(curve: F64s, i: int) -> tuple[float, float, float]:
    """The observations above the edge that ends at vertex i, those on it, and its positives."""
    above = curve[i - 1, 0] + curve[i - 1, 1]
    return above, curve[i, 0] + curve[i, 1] - above, curve[i, 1] - curve[i - 1, 1]


@inline
def _bedroc(curve: F64s, alpha: float) -> float:
    """Truchon and Bayly's: exponential weights on the ranks, scaled from the worst to the best."""
    negatives, positives, total = curve[-1, 0], curve[-1, 1], 0.0
    rate = alpha / (negatives + positives)
    for i in range(1, curve.shape[0]):
        above, tied, true = _edge(curve, i)
        if true:
            total += true / tied * (decay(rate * above) - decay(rate * (above + tied)))
    best, worst = 1 - decay(rate * positives), decay(rate * negatives) - decay(alpha)
    return float(min(max((total - worst) / (best - worst), 0.0), 1.0))


@inner
def _discounts(above: float, through: float) -> float:
    total = 0.0
    for rank in range(int(above) + 1, int(through) + 1):
        total += 1 / natural_log(rank + 1)
    return total


@inline
def _ndcg(curve: F64s, limit: float) -> float:
    total = 0.0
    for i in range(1, curve.shape[0]):
        above, tied, true = _edge(curve, i)
        if true:
            total += true / tied * _discounts(above, min(above + tied, limit))
    return float(min(total / _discounts(0.0, min(curve[-1, 1], limit)), 1.0))


@inner
def _long_tie_reciprocal_rank(above: float, tied: float, true: float) -> float:
    """The mean over a tie too long to walk through, in strides of a 2,000th of the way so far."""
    total, unseen, place, length = 0.0, 1.0, 0.0, tied - (true - 1) / 2
    while unseen > 1e-12:
        end = place + 1 + place // 2000
        still_unseen = decay(-true * quick_log(1 - end / length)) if end < length else 0.0
        total += (unseen - still_unseen) / (above + (place + end + 1) / 2)
        unseen, place = still_unseen, end
    return total


@inline
def _reciprocal_rank(curve: F64s) -> float:
    first = 1
    while curve[first, 1] == 0:
        first += 1
    above, tied, true = _edge(curve, first)
    total, unseen = 0.0, 1.0  # The chance that the places so far hold no positive.
    if curve[-1, 0] > _MANY_NEGATIVES and tied > _LONG_TIE * true:
        return _long_tie_reciprocal_rank(above, tied, true)
    for place in range(int(tied - true) + 1):
        chance = unseen * true / (tied - place)
        total, unseen = total + chance / (above + place + 1), unseen - chance
    return total


@inline
def _edge_that_finds(curve: F64s, count: float) -> int:
    """The first vertex that has this many true positives."""
    vertex = 1
    while vertex < curve.shape[0] - 1 and curve[vertex, 1] < count:
        vertex += 1
    return vertex


@inline
def _false_positive_rate(curve: F64s, share: float) -> float:
    wanted = share * curve[-1, 1]
    end = _edge_that_finds(curve, wanted * _JUST_UNDER)
    run, rise = curve[end, 0] - curve[end - 1, 0], curve[end, 1] - curve[end - 1, 1]
    along = min((wanted - curve[end - 1, 1]) / rise, 1.0)
    return float((curve[end - 1, 0] + along * run) / curve[-1, 0])


@inline
def _depth(curve: F64s, share: float) -> float:
    wanted = np.ceil(share * curve[-1, 1] * _JUST_UNDER)
    end = _edge_that_finds(curve, wanted)
    above, tied, true = _edge(curve, end)
    # In a random order, the positives of a tie cut it into equal parts on average.
    return float(above + (wanted - curve[end - 1, 1]) * (tied + 1) / (true + 1))


@inline
def _equal_error_rate(curve: F64s) -> float:
    negatives, positives = curve[-1, 0], curve[-1, 1]
    return float(1 - _cut(curve, negatives, negatives / positives)[1] / positives)


@inner
def _common_metric(curve: F64s, kind: int, limit: float) -> float:
    positives, size = curve[-1, 1], curve[-1, 0] + curve[-1, 1]
    if kind == AVERAGE_PRECISION:
        return _average_precision(curve)
    if kind == ENRICHMENT:
        limit = np.ceil(limit * size * _JUST_UNDER)
    hits = _cut(curve, limit, 0.0 if kind == TPR else 1.0)[1]
    if kind == ENRICHMENT:
        return float(hits * size / (limit * positives))
    if kind == PRECISION:
        return hits / limit
    return hits if kind == HITS else float(hits / positives)


@inner
def _other_metric(curve: F64s, kind: int, limit: float) -> float:
    if kind == PARTIAL_AUC:
        return _partial_auc(curve, limit)
    if kind == BEDROC:
        return _bedroc(curve, limit)
    if kind == NDCG:
        return _ndcg(curve, limit)
    if kind == RECIPROCAL_RANK:
        return _reciprocal_rank(curve)
    if kind == EQUAL_ERROR:
        return _equal_error_rate(curve)
    if kind == FPR:
        return _false_positive_rate(curve, limit)
    if kind == DEPTH:
        return _depth(curve, limit)
    if kind == CUSTOM:
        bits = call_address(int(limit), curve.ctypes.data, curve.shape[0])
        return float(np.int64(bits).view(np.float64))
    return math.nan


@kernel
def curve_metric(curve: F64s, kind: int, limit: float) -> float:
    """A metric of the curve with these (false, true positives) vertices, from (0, 0) to the end.

    `limit` counts false positives for TPR and PARTIAL_AUC. For CUSTOM it is the function's
    address, and else the metric's own argument. A tie is a slanted edge, and gives the mean
    over its orders. NaN means that there is no such kind, or that a user's function failed.
    """
    if TPR <= kind < OTHER_METRICS:
        return _common_metric(curve, kind, limit)
    return _other_metric(curve, kind, limit)


@inner
def _write_other_metric(curve: F64s, kind: int, limit: float, out: F64s) -> None:
    out[0] = _other_metric(curve, kind, limit)


other_metrics = Deferred(_write_other_metric, needs.RARER_METRICS)


class Gauge(NamedTuple):
    """How the pass measures one metric and adds it up. It holds these as a row of floats."""

    kind: float
    limit: float
    versus: float  # the ranker that POWER compares with, or -1 for each sample's best model
    scale: float  # which takes its values to fixed point; 0 if they have no bounds
    bins: float  # of its histogram, for each unit of its values


@inline
def gauge_at(gauges: F64s, metric: int) -> Gauge:
    """A row of `gauges`, by name."""
    at = gauges[metric]
    return Gauge(at[0], at[1], at[2], at[3], at[4])


@inline
def measure_vertices(curve: F64s, gauges: F64s, values: F64s, ranker: int) -> None:
    """Write one ranker's metrics, other than the AUC, given the vertices of its curve."""
    for metric in range(1, gauges.shape[0]):
        gauge = gauge_at(gauges, metric)
        kind = int(gauge.kind)
        if kind >= OTHER_METRICS:
            other_metrics(curve, kind, gauge.limit, values[metric, ranker:])
        elif kind >= TPR:
            values[metric, ranker] = _common_metric(curve, kind, gauge.limit)


@inner
def measure_curve(
    ranks: U32s,
    unit: int,
    positives: int,
    negatives: int,
    gauges: F64s,
    curve: F64s,
    values: F64s,
    ranker: int,
    work: Scratch,
) -> None:
    """Write all of one ranker's metrics that come from its curve to (metrics, rankers) values."""
    last = trace_curve(ranks, positives, unit, curve, work)
    curve[last, 0], curve[last, 1] = negatives, positives
    measure_vertices(curve[: last + 1], gauges, values, ranker)
