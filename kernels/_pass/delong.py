"""DeLong's variance and the paired test, for simulated and for real scores.

An observation's placement counts the members of the other class that rank above it. An AUC is a
mean of placements, and its variance follows from how they scatter within each class.
"""

import math

import numpy as np

from .._arrays import F64s, U32s
from .._jit.decorators import inline, inner, kernel
from .._vector.primitives import clear
from .measure import POWER, VARIANCE, gauge_at

u32 = np.uint32


@kernel
def place(ranks: U32s, unit: int, positives: int, placements: U32s, ranker: int) -> None:
    """Write each observation's doubled placement to a ranker's row. A tie counts a half.

    `ranks` starts with the positives'. They are plain ranks if `unit` is 1, and doubled midranks
    if it is 2. The last row of `placements` is scratch, and rows are longer than `ranks`.
    """
    above, out = placements[-1], placements[ranker]
    # A tie's midrank, rounded down, lies within the tie and so names it.
    halving = u32(unit - 1)
    clear(above)
    for i in range(positives):
        above[u32(ranks[i] >> halving)] += 1
    total = u32(0)
    for at in range(above.size):
        tied = above[at]
        above[at], total = total + tied, u32(total + tied + tied)
    for i in range(ranks.size):
        out[i] = above[u32(ranks[i] >> halving)]
    # So far every row counts positives. The rest of what lies above a positive is negatives.
    doubling = 2 // unit
    for i in range(positives):
        out[i] = ranks[i] * doubling - 1 - np.int64(out[i])


@inner
def _class_variance(first: U32s, second: U32s, others: int) -> float:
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
def _welch_df(a: float, b: float, positives: float, negatives: float) -> float:
    """The degrees of freedom of a variance of which the positives cause a and the negatives b."""
    return (a + b) * (a + b) / (a * a / (positives - 1) + b * b / (negatives - 1))


@kernel
def paired_variance(
    first: U32s, second: U32s, positives: int, negatives: int
) -> tuple[float, float, float]:
    """DeLong's variance of a difference of AUCs, the t test's variance, and its degrees of freedom.

    For the variance of one AUC, `second` is all zeros.
    """
    size = positives + negatives
    of_positives = _class_variance(first[:positives], second[:positives], negatives)
    of_negatives = _class_variance(first[positives:size], second[positives:size], positives)
    return combined_variance(of_positives, of_negatives, float(positives), float(negatives))


@kernel
def combined_variance(
    of_positives: float, of_negatives: float, positives: float, negatives: float
) -> tuple[float, float, float]:
    """What `paired_variance` returns, given the variance that each class causes."""
    # A few rows can happen to show no scatter at all. So the t test gives each class at least
    # the variance that one pair in the other order would cause.
    pairs = positives * negatives
    a, b = max(of_positives, 1 / (pairs * pairs)), max(of_negatives, 1 / (pairs * pairs))
    # Where the rarer class happens to scatter little, Welch's formula overrates its own precision.
    # So it is held to what it would give if both classes scattered alike.
    alike = _welch_df(1 / positives, 1 / negatives, positives, negatives)
    return of_positives + of_negatives, a + b, min(_welch_df(a, b, positives, negatives), alike)


@kernel
def hidden_variance(
    auc: float, variance: float, rival: float, rival_variance: float, rarer: float
) -> float:
    """The variance that a lead over a rival would gain, for each unit of it that is not real.

    A ranker may lose its AUC on a few badly missed rows. A sample that lacks them overstates its
    lead, and shows none of the variance that they cause. A loss of L in lumps of size s, among n
    rows, has the variance L s / n. So this is s / n, where s is how much lumpier the ranker's
    losses are than its rival's, and more where it has lost less than one row's worth.
    """
    if auc + rival < 1:  # Below chance, what a sample may lack is the rival's rare successes.
        auc, variance, rival, rival_variance = 1 - rival, rival_variance, 1 - auc, variance
    lump = rarer * variance / (auc * (1 - auc)) if 0 < auc < 1 else 0.0
    rival_lump = rarer * rival_variance / (rival * (1 - rival)) if 0 < rival < 1 else 0.0
    rows_lost = rarer * (1 - auc)
    # The constants were chosen by the level and the power that bench/coverage.py measures.
    return (2 * max(lump - rival_lump, 0.0) + 0.1 / (1 + 4 * rows_lost * rows_lost)) / rarer


@inner
def _t_test_rejects(t: float, df: float, normal_limit: float) -> bool:
    """Whether Student's two-sided test rejects, at the level that has this normal critical value.

    The p-value is an incomplete beta function. Its series (DLMF 8.17.8) has positive terms, each
    less than x times the last, so it is added up only until its side of the level is known.
    """
    if abs(t) <= normal_limit:
        return False
    alpha = math.erfc(normal_limit / math.sqrt(2))
    x, a = df / (df + t * t), df / 2
    log_factor = math.lgamma(a + 0.5) - math.lgamma(a + 1) + a * math.log(x)
    pvalue, term = 0.0, math.exp(log_factor) * math.sqrt((1 - x) / math.pi)
    while pvalue < alpha < pvalue + term / (1 - x):
        pvalue += term
        term *= x * (a + 0.5) / (a + 1)
        a += 1
    return pvalue < alpha


@inner
def test_rankers(
    placements: U32s, positives: int, negatives: int, models: int, gauges: F64s, values: F64s
) -> None:
    """Write the metrics that rest on the placements, once `values` holds every AUC."""
    aucs, zeros, best = values[0], placements[-1], 0
    clear(zeros)
    for model in range(models):
        if aucs[model] > aucs[best]:
            best = model
    rarer = float(min(positives, negatives))
    for metric in range(gauges.shape[0]):
        gauge = gauge_at(gauges, metric)
        if gauge.kind != VARIANCE and gauge.kind != POWER:
            continue
        versus = best if gauge.versus < 0 else int(gauge.versus)
        rival = placements[versus]
        rival_variance = paired_variance(rival, zeros, positives, negatives)[0]
        for ranker in range(aucs.size):
            own_variance = paired_variance(placements[ranker], zeros, positives, negatives)[0]
            if gauge.kind == VARIANCE:
                values[metric, ranker] = own_variance
                continue
            _, variance, df = paired_variance(placements[ranker], rival, positives, negatives)
            a, b = aucs[ranker], aucs[versus]
            if a > b:
                variance += (a - b) * hidden_variance(a, own_variance, b, rival_variance, rarer)
            else:
                variance += (b - a) * hidden_variance(b, rival_variance, a, own_variance, rarer)
            values[metric, ranker] = _t_test_rejects((a - b) / math.sqrt(variance), df, gauge.limit)
