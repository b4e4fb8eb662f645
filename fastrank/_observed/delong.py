"""DeLong's variance of an AUC and his paired test, in linear time once the scores are ranked."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import share
from .._base.errors import InputError
from ..kernels._arrays import I64s, Integers, U32s
from .containers import Mask
from .inputs import Scores, checked_labelled, one_column, stacked_gaps
from .measures import measure_ranks
from .ranking import as_midranks, doubled_ranks


@dataclass(frozen=True)
class AucEstimate:
    """An AUC, its variance, and its normal confidence interval, cut to [0, 1]."""

    auc: float
    variance: float
    interval: tuple[float, float]
    confidence: float


@dataclass(frozen=True)
class AucComparison:
    """A difference of two AUCs on the same rows, with its z statistic and two-sided p-value."""

    difference: float
    variance: float
    statistic: float
    pvalue: float
    interval: tuple[float, float]
    confidence: float


class Placements(NamedTuple):
    """For each row, twice the pairs with the other class that it is on the right side of."""

    auc: float
    positive: I64s
    negative: I64s


def placements(ranks: U32s, labels: Mask) -> Placements:
    """The placements under one ranker's doubled midranks."""
    # A tie's midrank, rounded down, lies within the tie and so names it.
    positive, negative = ranks[labels] >> 1, ranks[~labels] >> 1
    if min(len(positive), len(negative)) < 2:
        raise InputError(
            "DeLong's variance is undefined with only one "
            f"{'positive' if len(positive) < 2 else 'negative'}: it is estimated from the spread "
            "within each class, which takes at least two rows of each"
        )

    def above(places: Integers) -> I64s:
        tied = np.bincount(places, minlength=len(ranks) + 1)
        return np.asarray(2 * tied.cumsum() - tied)

    return Placements(
        float(measure_ranks(ranks[None], labels, ["auc"])[0, 0]),
        2 * len(negative) - above(negative)[positive],
        above(positive)[negative],
    )


def _variance(positive: I64s, negative: I64s) -> float:
    p, n = len(positive), len(negative)
    return float(positive.var(ddof=1) / (4 * n * n * p) + negative.var(ddof=1) / (4 * p * p * n))


def _interval(mean: float, variance: float, confidence: float, least: float) -> tuple[float, float]:
    reach = -NormalDist().inv_cdf((1 - confidence) / 2) * math.sqrt(variance)
    return max(least, mean - reach), min(1.0, mean + reach)


def estimate(a: Placements, confidence: float) -> AucEstimate:
    """One ranker's AUC with its uncertainty."""
    variance = _variance(a.positive, a.negative)
    return AucEstimate(a.auc, variance, _interval(a.auc, variance, confidence, 0.0), confidence)


def compare(a: Placements, b: Placements, confidence: float) -> AucComparison:
    """The paired test. Differences are taken row by row in integers, so nothing cancels."""
    gaps = a.positive - b.positive
    difference = int(gaps.sum()) / (2 * len(a.positive) * len(a.negative))
    variance = _variance(gaps, a.negative - b.negative)
    if variance:
        statistic = difference / math.sqrt(variance)
    else:
        statistic = math.copysign(math.inf, difference) if difference else 0.0
    pvalue = math.erfc(abs(statistic) / math.sqrt(2))
    interval = _interval(difference, variance, confidence, -1.0)
    return AucComparison(difference, variance, statistic, pvalue, interval, confidence)


def _placed(labels: Any, scores: Scores, positive: Any) -> list[Placements]:
    data = checked_labelled(labels, scores, positive).complete()
    ranks = doubled_ranks(data.scores)
    return [placements(as_midranks(row, data.scores), data.labels) for row in ranks]


def delong(
    labels: Any,
    scores: Any,
    positive: Any = None,
    *,
    confidence: float = 0.95,
    missing: str = "error",
) -> AucEstimate:
    """One model's `.auc`, with DeLong's `.variance` and confidence `.interval`.

    Each class needs at least two rows. `positive` and `missing` are as in `auc`.

    >>> found = delong([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> found.auc, found.variance
    (0.75, 0.125)
    """
    confidence = share("confidence", confidence)
    return estimate(_placed(labels, one_column(scores, missing), positive)[0], confidence)


def delong_test(
    labels: Any,
    a: Any,
    b: Any,
    positive: Any = None,
    *,
    confidence: float = 0.95,
    missing: str = "error",
) -> AucComparison:
    """DeLong's paired test of AUC(a) − AUC(b): `.difference`, `.statistic`, `.pvalue`, `.interval`.

    With `missing="drop"`, a row that either model lacks is left out of both.

    >>> found = delong_test([0, 0, 1, 1], [1, 2, 3, 4], [1, 3, 2, 4])
    >>> found.difference, round(found.pvalue, 4)
    (0.25, 0.4795)
    """
    confidence = share("confidence", confidence)
    first, second = one_column(a, missing, "a"), one_column(b, missing, "b")
    if first.size != second.size:
        raise InputError(f"a has {first.size:,} rows and b has {second.size:,}; they must be pairs")
    gaps = stacked_gaps([first.gaps(0), second.gaps(0)])
    both = Scores([first.columns[0], second.columns[0]], gaps, first.missing)
    one, other = _placed(labels, both, positive)
    return compare(one, other, confidence)
