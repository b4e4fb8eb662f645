"""Fitting several classifiers on the same rows, and what they tell each other."""

import math
import warnings
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .._base.containers import Mask
from ..kernels._arrays import F64s
from ._base import Indices, columns_of, seeded_clone
from ._polynomial import PolynomialNetworkClassifier
from ._tree import LookaheadTreeClassifier

Members = list[tuple[str, Any]]


class _Backpropagation(MLPClassifier):  # type: ignore[misc]
    """A neural network whose limit on steps is a budget, so reaching it is no cause to warn."""

    def fit(self, X: Any, y: Any) -> Any:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return super().fit(X, y)


def elders_members(rows: int, features: int) -> Members:
    """Elder's four learners, sized for the training data."""
    # His hidden layer grows with log(features). Weight decay does the job of his targets of 0.1
    # and 0.9, which is to keep the weights finite.
    hidden = max(4, math.ceil(4 * math.log(features)))
    network = _Backpropagation((hidden,), activation="logistic", solver="lbfgs", alpha=0.1)
    return [
        ("tree", LookaheadTreeClassifier(min_samples_leaf=3)),
        ("neural", make_pipeline(StandardScaler(), network)),
        ("neighbours", make_pipeline(StandardScaler(), KNeighborsClassifier(min(5, rows)))),
        ("polynomial", PolynomialNetworkClassifier()),
    ]


def selects_features(estimator: Any) -> bool:
    """Whether an estimator will have `feature_importances_` once it is fitted."""
    return hasattr(type(estimator), "feature_importances_")


def _picks_columns(estimator: Any) -> bool:
    """Whether an estimator names the columns that it wants, and so must be given them all."""
    return any(isinstance(part, ColumnTransformer) for part in estimator.get_params().values())


def distributions(estimator: Any, X: Any, classes: Any) -> F64s:
    """`predict_proba` with a column for each of the sorted `classes`, seen in training or not."""
    aligned = np.zeros((len(X), len(classes)))
    aligned[:, np.searchsorted(classes, estimator.classes_)] = estimator.predict_proba(X)
    return aligned


def accepted(estimator: Any, X: Any) -> Mask:
    """The rows that an estimator does not mark "don't know", also at the end of a pipeline."""
    while hasattr(estimator, "steps"):
        X = estimator[:-1].transform(X) if len(estimator) > 1 else X
        estimator = estimator[-1]
    return np.asarray(estimator.accepts(X) if hasattr(estimator, "accepts") else [True] * len(X))


class Committee:
    """Fitted members. Those that select features go first, and may choose the others' features."""

    def __init__(self, members: Members | None, X: Any, y: Any, share: bool, seed: int) -> None:
        one_class = (y == y[0]).all()

        def fit(estimator: Any, columns: Indices) -> tuple[Any, Indices]:
            if one_class:  # Many classifiers refuse a single class.
                estimator = DummyClassifier()
            return seeded_clone(estimator, seed).fit(columns_of(X, columns), y), columns

        self.shared = every = np.arange(X.shape[1])
        selectors = {
            name: fit(estimator, self.shared)
            for name, estimator in members or elders_members(*X.shape)
            if selects_features(estimator)
        }
        if share and selectors and not one_class:
            importances = [fitted.feature_importances_ for fitted, _ in selectors.values()]
            votes = np.sum([each / (each.sum() or 1.0) for each in importances], axis=0)
            # Rounding can put the mean of equal numbers above them all.
            self.shared = np.flatnonzero(votes >= min(votes.mean(), votes.max()))
        self.members = {
            name: selectors.get(name)
            or fit(estimator, every if _picks_columns(estimator) else self.shared)
            for name, estimator in members or elders_members(len(X), len(self.shared))
        }

    def distributions(self, X: Any, classes: Any) -> F64s:
        """Each member's class distributions, shaped (members, rows, classes)."""
        return np.array(
            [
                distributions(estimator, columns_of(X, columns), classes)
                for estimator, columns in self.members.values()
            ]
        )

    def accepts(self, X: Any) -> Mask:
        """The rows that no member marks "don't know"."""
        verdicts = [
            accepted(each, columns_of(X, columns)) for each, columns in self.members.values()
        ]
        return np.asarray(np.all(verdicts, axis=0))
