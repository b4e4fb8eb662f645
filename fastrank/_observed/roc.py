"""The ROC curve, and the confusion counts at a threshold."""

import math
import numbers
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import checked_fraction
from .._base.containers import Column, check_same_order, comparable, fits_float64
from .._base.errors import InputError, shown
from .._base.scores import MissingRule
from ..kernels._arrays import F64s
from .auc import auc
from .inputs import Labelled, checked_labelled, one_column
from .measures import curve_of
from .ranking import as_midranks, doubled_ranks
from .units import checked_units

#: Sums of weights that differ by less than this share are equal, as 0.1 + 0.1 + 0.1 and 0.3 are.
_ROUNDING = 1e-10


def _clopper_pearson(
    hits: float, misses: float, worth: float, confidence: float
) -> tuple[float, float]:
    from scipy.special import betaincinv

    hits, misses, tail = hits * worth, misses * worth, (1 - confidence) / 2
    return (
        float(betaincinv(hits, misses + 1, tail)) if hits else 0.0,
        float(betaincinv(hits + 1, misses, 1 - tail)) if misses else 1.0,
    )


@dataclass(frozen=True)
class OperatingPoint:
    """What comes of flagging the rows where `score >= threshold`.

    Attributes
    ----------
    threshold : number
        The lowest score that is flagged.
    tp, fp, tn, fn : number
        The true and false positives and negatives, or their weights.
    confidence : float
        The level of the intervals. They are Clopper and Pearson's, for the rows that were
        sampled.

    Examples
    --------
    >>> point = roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).at(0.3)
    >>> point.tpr, point.fpr
    (1.0, 0.5)
    """

    threshold: Any
    tp: float
    fp: float
    tn: float
    fn: float
    confidence: float
    _worth: tuple[float, float] = field(default=(1, 1), compare=False)  # as in `Roc`

    @property
    def tpr(self) -> float:
        """The share of the positives that are flagged."""
        return self.tp / (self.tp + self.fn)

    @property
    def fpr(self) -> float:
        """The share of the negatives that are flagged."""
        return self.fp / (self.fp + self.tn)

    @property
    def precision(self) -> float:
        """The share of the flagged rows that are positive, or NaN if none is flagged."""
        return self.tp / (self.tp + self.fp) if self.tp + self.fp else math.nan

    @property
    def tpr_interval(self) -> tuple[float, float]:
        """The confidence interval of `tpr`."""
        return _clopper_pearson(self.tp, self.fn, self._worth[0], self.confidence)

    @property
    def fpr_interval(self) -> tuple[float, float]:
        """The confidence interval of `fpr`."""
        return _clopper_pearson(self.fp, self.tn, self._worth[1], self.confidence)

    @property
    def matrix(self) -> Column:
        """The confusion matrix [[tn, fp], [fn, tp]], as scikit-learn lays it out."""
        return np.array([[self.tn, self.fp], [self.fn, self.tp]])

    def __float__(self) -> float:
        return float(self.threshold)

    def __repr__(self) -> str:
        level = f"{100 * self.confidence:g}% interval"
        (a, b), (c, d) = self.tpr_interval, self.fpr_interval
        return (
            f"Flagging scores of at least {self.threshold}:\n"
            f"  tpr {self.tpr:.4g} ({self.tp:,} of {self.tp + self.fn:,}), "
            f"{level} {a:.4g} to {b:.4g}\n"
            f"  fpr {self.fpr:.4g} ({self.fp:,} of {self.fp + self.tn:,}), "
            f"{level} {c:.4g} to {d:.4g}"
        )


@dataclass(frozen=True, eq=False)
class Roc:
    """A ROC curve: a point that flags nothing, then one for each distinct score, highest first.

    Attributes
    ----------
    thresholds : ndarray
        Point i flags the rows where ``score >= thresholds[i]``. The first threshold is infinity,
        or NaN if a score is infinity. A point that adds only missing scores has NaN too.
    tp, fp : ndarray
        The true and the false positives at each point.
    auc : float
        The area under the curve.

    Examples
    --------
    >>> roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    Roc(auc=0.75000, points=5, positives=2, negatives=2)
    """

    thresholds: Column
    tp: Column
    fp: Column
    auc: float
    _worth: tuple[float, float] = (1, 1)  # the sampled units for each positive and negative

    def __post_init__(self) -> None:
        for array in (self.thresholds, self.tp, self.fp):
            array.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Roc, (self.thresholds, self.tp, self.fp, self.auc, self._worth)

    @property
    def positives(self) -> float:
        """The number of positives, or their weight."""
        return cast(float, self.tp.item(-1))

    @property
    def negatives(self) -> float:
        """The number of negatives, or their weight."""
        return cast(float, self.fp.item(-1))

    @property
    def fn(self) -> Column:
        """The false negatives at each point."""
        return np.asarray(self.positives - self.tp)

    @property
    def tn(self) -> Column:
        """The true negatives at each point."""
        return np.asarray(self.negatives - self.fp)

    @property
    def tpr(self) -> F64s:
        """The true positive rate at each point."""
        return np.asarray(self.tp / self.positives)

    @property
    def fpr(self) -> F64s:
        """The false positive rate at each point."""
        return np.asarray(self.fp / self.negatives)

    def _point(self, reached: Any, threshold: Any, confidence: float) -> OperatingPoint:
        """The last of the points reached, or else the first point."""
        index = np.flatnonzero(reached).max(initial=0)
        tp, fp = self.tp[index].item(), self.fp[index].item()
        return OperatingPoint(
            self.thresholds.item(index) if threshold is None else threshold,
            tp,
            fp,
            self.negatives - fp,
            self.positives - tp,
            checked_fraction("confidence", confidence),
            self._worth,
        )

    def at(self, threshold: float | Decimal, *, confidence: float = 0.95) -> OperatingPoint:
        """Find what comes of flagging the rows where ``score >= threshold``.

        Parameters
        ----------
        threshold : number
            The lowest score to flag.
        confidence : float
            The level of the intervals of the rates.

        Returns
        -------
        OperatingPoint
            The confusion counts and the rates.

        Examples
        --------
        >>> roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).at(0.3).matrix
        array([[1, 1],
               [0, 2]])
        """
        if not isinstance(threshold, numbers.Real | Decimal):
            raise InputError(f"threshold must be a number, not {shown(threshold)}")
        thresholds, wanted = comparable(self.thresholds, np.array([threshold]))
        with np.errstate(invalid="ignore"):
            return self._point(thresholds >= wanted, threshold, confidence)

    def threshold(
        self, fpr: float | None = None, *, tpr: float | None = None, confidence: float = 0.95
    ) -> OperatingPoint:
        """Find the threshold that keeps to one of the two rates, whatever the ties.

        Parameters
        ----------
        fpr : float, optional
            The greatest false positive rate to allow. The lowest such threshold is found.
        tpr : float, optional
            The least true positive rate to accept. The highest such threshold is found.
        confidence : float
            The level of the intervals of the rates.

        Returns
        -------
        OperatingPoint
            The threshold, with its confusion counts and rates.

        Examples
        --------
        >>> roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).threshold(fpr=0.1).threshold
        0.8
        >>> roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).threshold(tpr=0.9).threshold
        0.35
        """
        if (fpr is None) == (tpr is None):
            raise InputError("give either fpr or tpr")
        has_score = self.thresholds == self.thresholds
        leeway = 1 + _ROUNDING if self.fp.dtype.kind == "f" else 1
        if tpr is None:
            rate = checked_fraction("fpr", fpr, zero=True, one=True)
            return self._point((self.fpr <= rate * leeway) & has_score, None, confidence)
        first = int((self.tpr * leeway >= checked_fraction("tpr", tpr, one=True)).argmax())
        if not has_score[first]:
            raise InputError(f"no threshold reaches a tpr of {tpr}, since positives lack scores")
        return self._point(np.arange(len(self.tp)) == first, None, confidence)

    def __repr__(self) -> str:
        return (
            f"Roc(auc={self.auc:.5f}, points={len(self.tp)}, "
            f"positives={self.positives}, negatives={self.negatives})"
        )


def _thresholds(data: Labelled, ranks: Column) -> Column:
    """The score at each point of the curve."""
    column, present = data.scores.columns[0], data.scores.present(0)
    dtype = np.float64 if fits_float64(column) else object if column.dtype.kind != "f" else None
    by_place = np.full(len(ranks) + 1, np.nan, dtype or column.dtype)
    by_place[ranks[present] >> 1] = column[present]
    held = np.zeros(len(by_place), bool)
    held[0] = held[ranks >> 1] = True
    thresholds = by_place[held]
    thresholds[0] = np.nan if thresholds[1] == np.inf else np.inf
    return thresholds


def roc(
    labels: ArrayLike,
    scores: ArrayLike,
    positive: object = None,
    sample_weight: ArrayLike | None = None,
    *,
    missing: MissingRule = "error",
    counts: bool = False,
) -> Roc:
    """Trace the ROC curve of one model's scores.

    Parameters
    ----------
    labels : array_like of shape (N,)
        Each row's class, of which there must be two.
    scores : array_like of shape (N,)
        Higher means more likely positive.
    positive, sample_weight, missing
        As in `auc`.
    counts : bool
        Whether the weights count observations that were all seen. By default the rows are a
        sample, so their weights do not narrow an interval.

    Returns
    -------
    Roc
        The curve, which can also find a threshold.

    Examples
    --------
    >>> curve = roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> curve.fpr, curve.tpr
    (array([0. , 0. , 0.5, 0.5, 1. ]), array([0. , 0.5, 0.5, 1. , 1. ]))
    """
    check_same_order(labels=labels, scores=scores, sample_weight=sample_weight)
    column = one_column(scores, missing)
    data = checked_labelled(labels, column, positive, missing, sample_weight).complete()
    ranks = as_midranks(doubled_ranks(data.scores)[0], data.scores)
    curve = curve_of(ranks, data.labels, data.scores.weights)
    fp, tp = curve.T.astype(np.int64 if data.scores.weights is None else np.float64, order="C")
    area = auc(data.labels, ~ranks, sample_weight=data.scores.weights)
    sizes = checked_units(data.scores.weights, counts).sizes(data.labels)
    worth = sizes[0] / tp.item(-1), sizes[1] / fp.item(-1)
    return Roc(_thresholds(data, ranks), tp, fp, float(area), worth)
