"""A decision tree that looks two splits ahead."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._base.checks import checked_integer
from .._base.errors import InputError
from ..kernels._arrays import F64s
from ..kernels._tree.splits import SortedRows, SplitScratch, greedy_cuts, lookahead_purity
from ._base import Classifier, Indices, new_rows

#: The most rows times features squared, which the search's time is proportional to.
MAX_WORK = 10**10
_LEAF = -1
#: Purities that agree to this many decimals tie, whatever order their terms were added in.
_DECIMALS = 9


class _Split(NamedTuple):
    """Ordered so that the best split is the largest, and the first feature wins a tie."""

    purity_ahead: float
    purity: float
    minus_feature: int
    cut: int


class _Search:
    """Finds the splits of one tree."""

    def __init__(self, rows: int, classes: int, least: int, thresholds: int) -> None:
        self.least, self.thresholds = least, thresholds
        self.work = SplitScratch(
            np.empty(rows, np.uint8),
            np.empty(rows),
            np.empty(rows, np.uint32),
            np.empty((2, classes), np.int64),
            np.empty(classes, np.int64),
        )

    def best(self, node: SortedRows, look_ahead: bool) -> tuple[int, int] | None:
        """The feature and cut to split a node at, if any is allowed."""
        features, size = node.rows.shape
        greedy, purity = np.empty(features, np.int64), np.empty(features)
        greedy_cuts(node, self.least, self.work, greedy, purity)
        if not greedy.any():
            return None
        if not look_ahead or purity.max() == size:  # Nothing beats two pure sides.
            feature = int(purity.round(_DECIMALS).argmax())
            return feature, int(greedy[feature])

        best = max(
            self._try(node, feature, self._allowed(node, feature), greedy[feature])
            for feature in np.flatnonzero(greedy).tolist()
        )
        feature = -best.minus_feature
        cuts = self._allowed(node, feature)
        while len(cuts) > self.thresholds:  # Close in on the winner, between its neighbours.
            at, gap = int(np.searchsorted(cuts, best.cut)), self._gap(cuts)
            cuts = cuts[max(at - gap + 1, 0) : at + gap]
            best = self._try(node, feature, cuts, best.cut)
        return feature, best.cut

    def _allowed(self, node: SortedRows, feature: int) -> Indices:
        values = node.values[feature, self.least - 1 : node.rows.shape[1] - self.least + 1]
        return np.flatnonzero(values[:-1] < values[1:]) + self.least

    def _gap(self, cuts: Indices) -> int:
        return math.ceil(len(cuts) / self.thresholds)

    def _try(self, node: SortedRows, feature: int, cuts: Indices, favourite: int) -> _Split:
        """The best of an even sample of the cuts, and one more."""
        gap = self._gap(cuts)
        tried = np.append(cuts[gap // 2 :: gap], favourite).astype(np.int64)
        purity = np.empty((len(tried), 2))
        lookahead_purity(node, feature, tried, self.least, self.work, purity)
        scores = purity.round(_DECIMALS).tolist()
        best = max(range(len(tried)), key=scores.__getitem__)
        return _Split(scores[best][0], scores[best][1], -feature, int(tried[best]))


def _children(node: SortedRows, feature: int, cut: int) -> list[SortedRows]:
    left = np.isin(node.rows, node.rows[feature, :cut])
    return [
        SortedRows(*(array[side].reshape(len(array), -1) for array in node))  # type: ignore[arg-type]
        for side in (left, ~left)
    ]


def _between(low: float, high: float) -> float:
    """A threshold that is at least `low` and below `high`, even if they are adjacent floats."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


class LookaheadTreeClassifier(Classifier):
    """A decision tree that judges each split by the best two splits that could follow it.

    This is the idea of Elder's TX2step. It finds interactions, such as XOR, in which no single
    split gains anything. Impurity is Gini's, and a leaf predicts its rows' class distribution.

    Parameters
    ----------
    max_depth : int, optional
        The most splits above a leaf, or None for no limit. The last split is greedy.
    min_samples_leaf : int
        The fewest training rows in a leaf.
    max_thresholds : int or None
        How many evenly spaced thresholds of each feature to try as the first split, besides its
        greedy one. The search then closes in on the winner. None tries them all, in time
        quadratic in the rows. The second split is always searched in full.

    Attributes
    ----------
    feature_, threshold_, children_, counts_ : ndarray
        For each node: the feature it splits (-1 at a leaf), the largest value that goes left,
        its two children, and its training rows of each class. Node 0 is the root.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 6))
    >>> y = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    >>> LookaheadTreeClassifier(max_depth=2).fit(X, y).score(X, y)
    1.0
    """

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        max_thresholds: int | None = 16,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_thresholds = max_thresholds

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow the tree until its leaves are pure or a limit stops it."""
        rows, codes = self._training_rows(X, y)
        size, features = rows.shape
        if size * features**2 > MAX_WORK:
            raise InputError(
                f"{size:,} rows times {features:,} features squared is past the look-ahead "
                f"tree's limit of {MAX_WORK:.0e}; select features or sample rows first"
            )
        deepest, thresholds = (
            size if value is None else checked_integer(name, value, least, 10**9)
            for name, value, least in (
                ("max_depth", self.max_depth, 1),
                ("max_thresholds", self.max_thresholds, 4),
            )
        )
        least = checked_integer("min_samples_leaf", self.min_samples_leaf, 1, 10**9)
        search = _Search(size, len(self.classes_), least, thresholds)

        order = np.ascontiguousarray(np.argsort(rows.T, axis=1), np.uint32)
        values = np.ascontiguousarray(np.take_along_axis(rows.T, order, axis=1))
        pending = [(SortedRows(order, values, codes.astype(np.uint32)[order]), 0)]
        nodes: list[tuple[int, float, tuple[int, int], Indices]] = []
        while pending:  # Breadth first, so a node's number is its place in the queue.
            node, depth = pending.pop(0)
            counts = np.bincount(node.classes[0], minlength=len(self.classes_))
            splittable = depth < deepest and np.count_nonzero(counts) > 1
            split = search.best(node, depth + 1 < deepest) if splittable else None
            if split is None:
                nodes.append((_LEAF, np.nan, (_LEAF, _LEAF), counts))
                continue
            feature, cut = split
            left = len(nodes) + len(pending) + 1
            threshold = _between(*node.values[feature, cut - 1 : cut + 1])
            nodes.append((feature, threshold, (left, left + 1), counts))
            pending += [(child, depth + 1) for child in _children(node, feature, cut)]
        self.feature_, self.threshold_, self.children_, self.counts_ = (
            np.array(column) for column in zip(*nodes, strict=True)
        )
        return self

    def predict_proba(self, X: ArrayLike) -> F64s:
        """The class distribution of each row's leaf, shaped (rows, classes)."""
        rows = new_rows(self, X)
        at = np.zeros(len(rows), np.intp)
        while (moving := np.flatnonzero(self.feature_[at] != _LEAF)).size:
            nodes = at[moving]
            right = rows[moving, self.feature_[nodes]] > self.threshold_[nodes]
            at[moving] = self.children_[nodes, right.astype(np.intp)]
        counts = self.counts_[at]
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    @property
    def feature_importances_(self) -> F64s:
        """Each feature's share of the impurity removed by its splits and the two below each.

        The first split of an XOR removes none by itself, yet its feature is needed.
        """
        check_is_fitted(self)
        splits = np.flatnonzero(self.feature_ != _LEAF)
        children = self.children_[splits]
        purity = (self.counts_**2).sum(axis=1) / self.counts_.sum(axis=1)
        gain = np.zeros(len(purity))
        gain[splits] = (purity[children].sum(axis=1) - purity[splits]).clip(0)
        credit = gain[splits] + gain[children].sum(axis=1)
        totals = np.bincount(self.feature_[splits], credit, self.n_features_in_)
        return np.asarray(totals / (totals.sum() or 1.0))
