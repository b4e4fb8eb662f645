"""The units that were sampled, which are what every interval counts.

A unit is usually a row, whatever its weight. If the weights are counts, each copy of a row is a
unit. If the rows come in clusters, such as one patient's, each cluster is.
"""

from typing import NamedTuple

import numpy as np

from .._base.checks import truth
from .._base.containers import Mask
from .._base.errors import InputError
from ..kernels._arrays import F64s, Integers


class Units(NamedTuple):
    """How some rows were sampled."""

    weights: F64s | None = None  # the observations that each row stands for
    counts: bool = False  # whether all of those were observed
    clusters: Integers | None = None  # each row's, numbered from 0

    @property
    def are_plain_rows(self) -> bool:
        """Whether each row is one unit and one observation."""
        return self.weights is None and self.clusters is None

    @property
    def are_observations(self) -> bool:
        """Whether each observation is a unit of its own."""
        return self.clusters is None and (self.weights is None or self.counts)

    def rows(self, kept: Mask | Integers | slice) -> "Units":
        """Those of some rows."""
        weights = None if self.weights is None else self.weights[kept]
        return Units(weights, self.counts, None if self.clusters is None else self.clusters[kept])

    def totals(self, labels: Mask) -> tuple[float, float]:
        """The positive and the negative observations."""
        negatives, positives = np.bincount(labels, self.weights, minlength=2).tolist()
        return positives, negatives

    def _sums(self, values: F64s) -> F64s:
        """Each unit's sum of some rows' values."""
        return np.asarray(values if self.clusters is None else np.bincount(self.clusters, values))

    def _class_weights(self, labels: Mask) -> list[F64s]:
        """Each row's weight as a positive, and as a negative."""
        weights = np.ones(len(labels)) if self.weights is None else self.weights
        return [weights * labels, weights * ~labels]

    def sizes(self, labels: Mask) -> tuple[float, float]:
        """The number of equal units that each class is worth, which is Kish's effective size."""
        if self.are_observations:
            return self.totals(labels)
        sums = map(self._sums, self._class_weights(labels))
        positives, negatives = (float(s.sum() ** 2 / (s @ s)) if s.any() else 0.0 for s in sums)
        return positives, negatives

    def resolution(self, labels: Mask) -> tuple[float, float]:
        """For each class, one over the smallest share of it that a row can show."""
        if self.weights is None or self.counts:
            return self.totals(labels)
        each = self._class_weights(labels)
        positives, negatives = (float(w.sum() / w.min(initial=np.inf, where=w > 0)) for w in each)
        return positives, negatives

    def variances(self, labels: Mask, values: F64s) -> tuple[float, float]:
        """The variance of the sum of both classes' mean `values`, as the part that each causes.

        With clusters this is Obuchowski's (Biometrics, 1997), and the classes' covariance is
        shared out between them.
        """
        parts, terms = [], []
        for weights in self._class_weights(labels):
            total = weights.sum()
            deviations = (values - weights @ values / total) / total
            terms.append(self._sums(weights * deviations))
            if self.are_observations:
                count, squares = total, terms[-1] @ deviations
            else:
                count, squares = np.count_nonzero(self._sums(weights)), terms[-1] @ terms[-1]
            parts.append(float(squares * count / (count - 1)))
        if self.clusters is None or not any(parts):
            return parts[0], parts[1]
        count = len(np.unique(self.clusters))
        factor = max(1 + 2 * float(terms[0] @ terms[1]) * count / (count - 1) / sum(parts), 0)
        return factor * parts[0], factor * parts[1]

    def with_two_more(self, labels: Mask, first_is_positive: bool) -> "Units":
        """These units after two new rows of different classes, each as heavy as a usual unit."""
        if self.are_plain_rows:
            return self
        usual = np.divide(self.totals(labels), self.sizes(labels))
        weights = np.ones(len(labels)) if self.weights is None else self.weights
        clusters = None if self.clusters is None else np.r_[0, 1, self.clusters + 2]
        added = usual if first_is_positive else usual[::-1]
        return Units(np.r_[added, weights], self.counts, clusters)


#: Rows that were sampled one by one, and have no weights.
ROWS = Units()


def checked_units(weights: F64s | None, counts: object, clusters: Integers | None = None) -> Units:
    """Accept what a user says of how rows were sampled."""
    counts = truth("counts", counts)
    if counts and weights is not None and (weights % 1).any():
        raise InputError("some weights are not whole numbers, so they cannot be counts")
    return Units(weights, counts, clusters)


class Resampler:
    """Draws units with replacement, and gives the weight that is then drawn of each kind of row.

    The `kinds` are numbered from 0, those of the positives first. A resample holds `spare` units
    fewer for each class than there are. Rows are drawn within their class, and clusters, which
    may hold both classes, among them all.
    """

    def __init__(self, units: Units, labels: Mask, kinds: Integers, spare: int) -> None:
        weights = np.ones(len(labels)) if units.weights is None else units.weights
        # A cell is the rows of one kind in one unit. Units that are alike are drawn as one count.
        if units.are_observations:
            cells, copies = kinds, np.bincount(kinds, weights)
            self._kinds = self._units = np.arange(len(copies))
        else:
            told_apart_by = weights if units.clusters is None else units.clusters
            codes = np.unique(told_apart_by, return_inverse=True)[1]
            keys = kinds * (codes.max() + 1) + codes
            _, first, cells, copies = np.unique(keys, True, True, True)
            self._kinds, self._units = kinds[first], np.arange(len(first))
        self._positive = self._kinds <= kinds[labels].max()
        if units.clusters is None:
            strata = [copies[self._positive], copies[~self._positive]]
        else:
            self._units, copies = codes[first], np.ones(len(first), int)
            strata, spare = [np.ones(codes.max() + 1, int)], 2 * spare
        self._weights = np.bincount(cells, weights) / copies
        self._strata = [(round(each.sum()) - spare, each / each.sum()) for each in strata]

    def __len__(self) -> int:
        """The number of cells, with which the time of a draw goes."""
        return len(self._kinds)

    def __call__(self, rng: np.random.Generator) -> F64s:
        """One resample, which holds both classes."""
        while True:
            times = np.concatenate([rng.multinomial(*stratum) for stratum in self._strata])
            drawn = self._weights * times[self._units]
            if drawn[self._positive].any() and drawn[~self._positive].any():
                return np.asarray(np.bincount(self._kinds, drawn))
