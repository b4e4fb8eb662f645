"""DeLong's variance of an AUC and his paired test, in linear time once the scores are ranked."""

import functools
import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from .._base.checks import choice, share
from .._base.containers import Mask
from .._base.errors import InputError
from ..kernels._arrays import U32s
from ..kernels._columns import compare_floats, delong_moments, place_rows
from .inputs import Labelled, Scores, checked_labels, one_column, stacked_gaps
from .ranking import are_few_floats, as_midranks, doubled_ranks

INTERVALS = ("normal", "small-sample")
_ALONE = np.empty(0, np.uint32)


@dataclass(frozen=True)
class AucEstimate:
    """An AUC, its variance, and its confidence interval, within [0, 1]."""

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


def placements(ranks: U32s, labels: Mask) -> U32s:
    """For each row, twice its pairs with the other class that these midranks order rightly."""
    positives = np.count_nonzero(labels)
    if min(positives, len(labels) - positives) < 2:
        raise InputError(
            "DeLong's variance is undefined with only one "
            f"{'positive' if positives < 2 else 'negative'}: it is estimated from the spread "
            "within each class, which takes at least two rows of each"
        )
    out = np.empty(len(ranks), np.uint32)
    place_rows(ranks, labels.view(np.uint8), np.zeros((len(ranks) + 1, 2), np.uint32), out)
    return out


@functools.lru_cache(16)
def _quantile(confidence: float) -> float:
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def _interval(mean: float, variance: float, confidence: float, least: float) -> tuple[float, float]:
    reach = _quantile(confidence) * math.sqrt(variance)
    return max(least, mean - reach), min(1.0, mean + reach)


def newcombe(auc: float, counts: tuple[int, int]) -> float:
    """Newcombe's variance of an AUC in these class sizes, over auc (1 - auc)."""
    middle = sum(counts) / 2 - 1
    return (1 + middle * ((1 - auc) / (2 - auc) + auc / (1 + auc))) / math.prod(counts)


def inverted(auc: float, counts: tuple[int, int], reach: float) -> tuple[float, float]:
    """The least and greatest true AUC within `reach` of its own standard errors of `auc`."""

    def bound(outside: float) -> float:
        inside = auc
        for _ in range(55):
            x = (inside + outside) / 2
            near = (x - auc) ** 2 <= reach**2 * x * (1 - x) * newcombe(x, counts)
            inside, outside = (x, outside) if near else (inside, x)
        return inside

    return bound(0.0), bound(1.0)


def score_interval(
    auc: float, variance: float, counts: tuple[int, int], confidence: float
) -> tuple[float, float]:
    """Newcombe's score interval, widened where the rows show more scatter or too little to tell.

    Only rows that are out of order show scatter. So DeLong's variance is averaged, by their
    number, with the greatest that any scores can have, which counts as a quarter of a row.
    """
    usual, rare = newcombe(auc, counts), min(counts)
    seen = max(usual, variance / (auc * (1 - auc)) if variance else 0)
    misses = rare * min(auc, 1 - auc)
    scatter = (misses * seen + max(seen, 1 / rare) / 4) / (misses + 1 / 4)
    return inverted(auc, counts, _quantile(confidence) * math.sqrt(scatter / usual))


def estimate(placed: U32s, labels: Mask, confidence: float, interval: str) -> AucEstimate:
    """One ranker's AUC with its uncertainty."""
    auc, variance = delong_moments(placed, _ALONE, labels.view(np.uint8))
    if interval == "normal":
        return AucEstimate(auc, variance, _interval(auc, variance, confidence, 0.0), confidence)
    positives = int(np.count_nonzero(labels))
    bounds = score_interval(auc, variance, (positives, len(labels) - positives), confidence)
    return AucEstimate(auc, variance, bounds, confidence)


def compare(a: U32s, b: U32s, labels: Mask, confidence: float) -> AucComparison:
    """The paired test of two rankers' placements."""
    return _tested(*delong_moments(a, b, labels.view(np.uint8)), confidence)


def _tested(difference: float, variance: float, confidence: float) -> AucComparison:
    if variance:
        statistic = difference / math.sqrt(variance)
    else:
        statistic = math.copysign(math.inf, difference) if difference else 0.0
    pvalue = math.erfc(abs(statistic) / math.sqrt(2))
    interval = _interval(difference, variance, confidence, -1.0)
    return AucComparison(difference, variance, statistic, pvalue, interval, confidence)


def _placed(labels: Any, scores: Scores, positive: Any) -> tuple[list[U32s], Mask]:
    data = Labelled(checked_labels(labels, positive, scores.size), scores).complete()
    ranks, models = doubled_ranks(data.scores), range(scores.models)
    return [
        placements(as_midranks(ranks[m], data.scores), data.labels) for m in models
    ], data.labels


def delong(
    labels: Any,
    scores: Any,
    positive: Any = None,
    *,
    confidence: float = 0.95,
    interval: str = "normal",
    missing: str = "error",
) -> AucEstimate:
    """One model's `.auc`, with DeLong's `.variance` and confidence `.interval`.

    Each class needs at least two rows. `positive` and `missing` are as in `auc`.
    The `"normal"` interval is too narrow with few rows of a class or an AUC near 1. The
    `"small-sample"` one holds there too, and never has zero width.

    >>> found = delong([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> found.auc, found.variance
    (0.75, 0.125)
    """
    confidence = share("confidence", confidence)
    interval = choice("interval", interval, INTERVALS)
    (placed,), labels = _placed(labels, one_column(scores, missing), positive)
    return estimate(placed, labels, confidence, interval)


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
    if missing == "error" and are_few_floats(a, 1) and are_few_floats(b, 1) and len(a) == len(b):
        pairs, sides = np.empty((len(a), 2)), checked_labels(labels, positive, len(a))
        pairs[:, 0], pairs[:, 1] = a, b
        difference, variance = compare_floats(pairs, sides.view(np.uint8))
        if variance < math.inf:  # Else the steps below say what is wrong.
            return _tested(difference, variance, confidence)
    first, second = one_column(a, missing, "a"), one_column(b, missing, "b")
    if first.size != second.size:
        raise InputError(f"a has {first.size:,} rows and b has {second.size:,}; they must be pairs")
    gaps = stacked_gaps([first.gaps(0), second.gaps(0)])
    both = Scores([first.columns[0], second.columns[0]], gaps, first.missing)
    (one, other), labels = _placed(labels, both, positive)
    return compare(one, other, labels, confidence)
