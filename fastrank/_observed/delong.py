"""An AUC's confidence interval and the paired test of two AUCs, from DeLong's variance."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import checked_fraction, choice
from .._base.containers import Column, Mask, check_same_order
from .._base.errors import InputError
from .._base.scores import MissingRule, Scores, stacked_gaps
from ..kernels._arrays import U32s
from ..kernels._pass.delong import combined_variance, hidden_variance, paired_variance, place
from ..kernels._pass.measure import auc_of_rank_sum
from .inputs import Labelled, checked_clusters, checked_labels, one_column
from .ranking import as_midranks, doubled_ranks
from .reference import ReferenceRanks
from .units import ROWS, Units

INTERVALS = ("small-sample", "normal")
_METHODS = ("small-sample", "t", "normal")


@dataclass(frozen=True)
class AucEstimate:
    """An AUC with its uncertainty, as `delong` returns it.

    Attributes
    ----------
    auc : float
        The area under the ROC curve.
    variance : float
        DeLong's estimate of its variance.
    interval : (float, float)
        Its confidence interval, within [0, 1].
    confidence : float
        The level of the interval.

    Examples
    --------
    >>> low, high = delong([0, 0, 0, 1, 1, 1], [1, 2, 3, 4, 5, 6]).interval
    >>> round(low, 2), high
    (0.4, 1.0)
    """

    auc: float
    variance: float
    interval: tuple[float, float]
    confidence: float


@dataclass(frozen=True)
class AucComparison:
    """The paired test of two AUCs, as `delong_test` returns it.

    Attributes
    ----------
    difference : float
        The first AUC less the second.
    variance : float
        DeLong's estimate of the variance of the difference.
    statistic : float
        The difference over the standard error that the test gives it.
    pvalue : float
        The two-sided p-value.
    interval : (float, float)
        The confidence interval of the difference, within [-1, 1].
    confidence : float
        The level of the interval.
    df : float
        The degrees of freedom, which are infinite for the normal test.

    Examples
    --------
    >>> delong_test([0, 0, 1, 1], [1, 2, 3, 4], [1, 3, 2, 4]).df
    2.0
    """

    difference: float
    variance: float
    statistic: float
    pvalue: float
    interval: tuple[float, float]
    confidence: float
    df: float


class Placed(NamedTuple):
    """One ranker's doubled midranks and doubled placements, each with the positives first."""

    ranks: U32s
    placements: Column
    labels: Mask
    units: Units
    sizes: tuple[float, float]  # the units that the positives and the negatives are worth
    auc: float


def placed(ranks: U32s, labels: Mask, units: Units = ROWS) -> Placed:
    """Place each row among the other class, given the rows' doubled midranks."""
    sizes = units.sizes(labels)
    if min(sizes) < 1.001:
        name = "positive" if sizes[0] < sizes[1] else "negative"
        lone = name if units.clusters is None else f"cluster that has a {name}"
        raise InputError(
            f"DeLong's variance is undefined with only one {lone}: it is estimated from the "
            "spread within each class, which takes at least two of each"
        )
    positives = int(np.count_nonzero(labels))
    ranks = np.concatenate([ranks.compress(labels), ranks.compress(~labels)])
    if not units.are_plain_rows:
        units = units.rows(np.argsort(~labels, kind="stable"))
    labels = np.zeros(len(ranks), bool)
    labels[:positives] = True
    if units.weights is not None:
        own, other = np.split(units.weights, [positives])
        of_positives = ReferenceRanks(~ranks[positives:], other).place(~ranks[:positives]) - 1
        of_negatives = ReferenceRanks(~ranks[:positives], own).place(~ranks[positives:]) - 1
        auc = float(np.average(of_negatives, weights=other) / (2 * own.sum()))
        return Placed(ranks, np.r_[of_positives, of_negatives], labels, units, sizes, auc)
    rows = np.empty((2, len(ranks) + 1), np.uint32)
    place(ranks, 2, positives, rows, 0)
    rank_sum = int(ranks[:positives].sum(dtype=np.int64))
    auc = auc_of_rank_sum(rank_sum, positives, len(ranks) - positives)
    return Placed(ranks, rows[0, :-1].copy(), labels, units, sizes, auc)


def _variances(ranker: Placed, others: Column | None = None) -> tuple[float, float, float]:
    """`paired_variance` of a ranker and any other placements, over the units that were sampled."""
    others = np.zeros_like(ranker.ranks) if others is None else others
    labels, units = ranker.labels, ranker.units
    if units.are_plain_rows:
        return paired_variance(ranker.placements, others, *map(int, ranker.sizes))
    positives, negatives = units.totals(labels)
    gaps = ranker.placements.astype(float) - others
    # A positive loses by the negatives above it, and a negative gains by the positives above it.
    parts = units.variances(labels, gaps / np.where(labels, -2 * negatives, 2 * positives))
    variance, tested_variance, df = combined_variance(*parts, *map(float, ranker.sizes))
    if units.clusters is not None:
        df = min(df, len(np.unique(units.clusters)) - 1)
    return variance, tested_variance, df


def _newcombe_variance(auc: float, counts: tuple[float, float]) -> float:
    """Newcombe's variance of an AUC in these class sizes, divided by auc (1 - auc)."""
    middle = sum(counts) / 2 - 1
    return (1 + middle * ((1 - auc) / (2 - auc) + auc / (1 + auc))) / math.prod(counts)


class ScoreInterval:
    """The small-sample interval: the true AUCs within z of their own standard errors of the rows'.

    The variance at each true AUC follows Newcombe's formula, scaled to what the rows show. Only
    rows that are out of order and untied show any scatter. Where those are few, the scale leans
    on the greatest variance that any scores can have, which is auc (1 - auc) / rarer.
    """

    def __init__(self, auc: float, variance: float, counts: tuple[float, float], confidence: float):
        self.auc, self.counts = auc, counts
        rarer = min(counts)
        # Both of these variances are divided by auc (1 - auc).
        observed = variance / (auc * (1 - auc)) * (rarer + 1) / (rarer - 1) if variance else 0.0
        greatest = max(observed, 1 / rarer)
        # The constants were chosen by the coverage and the width that bench/coverage.py measures.
        informative_rows = rarer * min(auc, 1 - auc, 12 * rarer * variance)
        doubt = 1 / (1 + 2 * informative_rows**2)
        scale = (doubt * greatest + (1 - doubt) * observed) / _newcombe_variance(auc, counts)
        self._limit = NormalDist().inv_cdf((1 - confidence) / 2) ** 2 * scale

    def __contains__(self, truth: float) -> bool:
        variance = truth * (1 - truth) * _newcombe_variance(truth, self.counts)
        return (truth - self.auc) ** 2 <= self._limit * variance

    def end(self, outside: float) -> float:
        """The end of the interval that lies towards 0 or towards 1, by bisection."""
        inside = self.auc
        for _ in range(45):
            middle = (inside + outside) / 2
            if middle in self:
                inside = middle
            else:
                outside = middle
        return inside


def estimate(ranker: Placed, confidence: float, interval: str = INTERVALS[0]) -> AucEstimate:
    """One ranker's AUC with its uncertainty."""
    auc = ranker.auc
    variance, _, _ = _variances(ranker)
    if interval == "normal":
        margin = -NormalDist().inv_cdf((1 - confidence) / 2) * math.sqrt(variance)
        ends = max(auc - margin, 0.0), min(auc + margin, 1.0)
    else:
        score = ScoreInterval(auc, variance, ranker.sizes, confidence)
        ends = score.end(0.0), score.end(1.0)
    return AucEstimate(auc, variance, ends, confidence)


def compare(
    a: Placed, b: Placed, confidence: float, method: str = _METHODS[0], comparisons: int = 1
) -> AucComparison:
    """The paired test, with Bonferroni's allowance if it is one of several `comparisons`."""
    from scipy.special import stdtr, stdtrit  # SciPy is slow to import, and `delong` needs none.

    difference = a.auc - b.auc
    variance, tested_variance, df = _variances(a, b.placements)
    if method == "normal":
        tested_variance, df = variance, math.inf
    if not variance and np.array_equal(a.ranks, b.ranks):
        tested_variance = 0.0
    # The variance grows with how far the truth is taken to be below the difference, or above it.
    below = above = 0.0
    if method == _METHODS[0] and tested_variance:
        first, second = ((ranker.auc, _variances(ranker)[0]) for ranker in (a, b))
        below = hidden_variance(*first, *second, float(min(a.sizes)))
        above = hidden_variance(*second, *first, float(min(a.sizes)))
    se = math.sqrt(tested_variance + abs(difference) * (below if difference > 0 else above))
    if se:
        statistic = difference / se
    else:
        statistic = math.copysign(math.inf, difference) if difference else 0.0
    pvalue = min(2 * comparisons * float(stdtr(df, -abs(statistic))), 1.0)
    t = -float(stdtrit(df, (1 - confidence) / (2 * comparisons)))

    def margin(growth: float) -> float:
        """The m that is t standard errors if the variance grows by m times `growth`."""
        return t * (t * growth / 2 + math.hypot(t * growth / 2, math.sqrt(tested_variance)))

    ends = max(difference - margin(below), -1.0), min(difference + margin(above), 1.0)
    return AucComparison(difference, variance, statistic, pvalue, ends, confidence, df)


def _placed_columns(
    labels: ArrayLike, scores: Scores, positive: object, cluster: ArrayLike | None
) -> list[Placed]:
    clusters = checked_clusters(cluster, scores.size)
    data = Labelled(checked_labels(labels, positive, scores.size), scores, clusters).complete()
    return [
        placed(as_midranks(row, data.scores), data.labels, Units(clusters=data.groups))
        for row in doubled_ranks(data.scores)
    ]


def delong(
    labels: ArrayLike,
    scores: ArrayLike,
    positive: object = None,
    *,
    confidence: float = 0.95,
    interval: Literal["small-sample", "normal"] = "small-sample",
    missing: MissingRule = "error",
    cluster: ArrayLike | None = None,
) -> AucEstimate:
    """Estimate one model's AUC, with DeLong's variance and a confidence interval.

    Parameters
    ----------
    labels : array_like of shape (N,)
        Each row's class. Each class needs at least two rows.
    scores : array_like of shape (N,)
        Higher means more likely positive.
    positive : object, optional
        The positive label, as in `auc`.
    confidence : float
        The level of the interval.
    interval : {"small-sample", "normal"}
        The default is a score interval, which holds with few rows and near an AUC of 1, and
        approaches the normal one as rows are added. `"normal"` is the AUC plus or minus z standard
        errors, as in the R package pROC.
    missing : str
        The rule for missing scores, as in `auc`.
    cluster : array_like of shape (N,), optional
        What each row was sampled with, such as its patient. The variance is then Obuchowski's,
        which allows for rows of one cluster being alike.

    Returns
    -------
    AucEstimate
        With the attributes `auc`, `variance`, `interval` and `confidence`.

    Examples
    --------
    >>> found = delong([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> found.auc, found.variance
    (0.75, 0.125)
    """
    confidence = checked_fraction("confidence", confidence)
    kind = choice("interval", interval, INTERVALS)
    check_same_order(labels=labels, scores=scores, cluster=cluster)
    (ranker,) = _placed_columns(labels, one_column(scores, missing), positive, cluster)
    return estimate(ranker, confidence, kind)


def delong_test(
    labels: ArrayLike,
    a: ArrayLike,
    b: ArrayLike,
    positive: object = None,
    *,
    confidence: float = 0.95,
    method: Literal["small-sample", "t", "normal"] = "small-sample",
    missing: MissingRule = "error",
    cluster: ArrayLike | None = None,
) -> AucComparison:
    """Test whether two models that scored the same rows have the same AUC.

    Parameters
    ----------
    labels : array_like of shape (N,)
        Each row's class. Each class needs at least two rows.
    a, b : array_like of shape (N,)
        The two models' scores.
    positive : object, optional
        The positive label, as in `auc`.
    confidence : float
        The level of the interval for the difference.
    method : {"small-sample", "t", "normal"}
        `"t"` refers DeLong's statistic to Student's t with Welch's degrees of freedom, and suits
        ROC curves of like shape. The default also allows for a few badly missed rows that the
        sample may lack. `"normal"` refers the statistic to the normal distribution, as the R
        package pROC does, which rejects too often with few positives.
    missing : str
        The rule for missing scores, as in `auc`. With `"drop"`, a row that either model lacks is
        left out of both.
    cluster : array_like of shape (N,), optional
        As in `delong`.

    Returns
    -------
    AucComparison
        With the attributes `difference` (the AUC of `a` less that of `b`), `variance`,
        `statistic`, `df`, the two-sided `pvalue`, `interval` and `confidence`.

    Examples
    --------
    >>> found = delong_test([0, 0, 1, 1], [1, 2, 3, 4], [1, 3, 2, 4])
    >>> found.difference, round(found.pvalue, 2)
    (0.25, 0.57)
    """
    confidence = checked_fraction("confidence", confidence)
    kind = choice("method", method, _METHODS)
    check_same_order(labels=labels, a=a, b=b, cluster=cluster)
    first, second = one_column(a, missing, "a"), one_column(b, missing, "b")
    if first.size != second.size:
        raise InputError(f"a has {first.size:,} rows and b has {second.size:,}; they must be pairs")
    gaps = stacked_gaps([first.gaps(0), second.gaps(0)])
    both = Scores([first.columns[0], second.columns[0]], gaps, first.missing)
    one, other = _placed_columns(labels, both, positive, cluster)
    return compare(one, other, confidence, kind)
