"""The polynomial network, as a classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from .._base.checks import checked_integer, real
from .._base.containers import Mask
from .._base.errors import InputError
from ..kernels._arrays import F64s
from ._base import Classifier, new_rows
from ._polynomial_nodes import Network

MAX_FEATURES = 500
#: A feature's variance must not overflow.
_LARGEST_VALUE = 1e100


class PolynomialNetworkClassifier(Classifier):
    """One polynomial network for each class, fitted to 1 for that class and 0 for the rest.

    Each layer fits a cubic to every pair of inputs, and one linear node to them all, by least
    squares. Reverse elimination pares each node's terms. The best nodes join the features as the
    next layer's inputs, until a criterion that charges for every coefficient stops improving.

    Parameters
    ----------
    penalty : float
        A coefficient must lower the mean squared error by `penalty` / rows of the target's
        variance. 1 is Barron's predicted squared error; more gives simpler networks.
    width : int
        The nodes kept in each layer.
    max_layers : int
        The most layers, should the criterion go on improving.
    max_output : float
        `accepts` answers "don't know" where an output is larger than this.
    min_sum : float
        It does so too where the outputs sum to less than this.

    Attributes
    ----------
    criteria_ : list of list of float
        For each class, the criterion of a constant and then after each layer.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> network = PolynomialNetworkClassifier().fit(X, np.hypot(*X.T) < 1)
    >>> network.predict([[0, 0], [1.2, 1.2]]).tolist()
    [True, False]
    >>> network.accepts([[0, 0], [500, 500]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        *,
        penalty: float = 1.0,
        width: int = 4,
        max_layers: int = 8,
        max_output: float = 1000.0,
        min_sum: float = 0.1,
    ) -> None:
        self.penalty = penalty
        self.width = width
        self.max_layers = max_layers
        self.max_output = max_output
        self.min_sum = min_sum

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow each class's network."""
        rows, codes = self._training_rows(X, y)
        checked_integer(
            "the polynomial network's number of features", rows.shape[1], 1, MAX_FEATURES
        )
        if abs(rows).max() > _LARGEST_VALUE:
            raise InputError(f"X holds a value past ±{_LARGEST_VALUE:g}; rescale it")
        for name in ("penalty", "max_output", "min_sum"):
            if real(name, getattr(self, name)) < 0:
                raise InputError(f"{name} must not be negative, not {getattr(self, name)}")
        width = checked_integer("width", self.width, 1, 100)
        max_layers = checked_integer("max_layers", self.max_layers, 1, 100)

        indicators = np.eye(len(self.classes_))[codes]
        self._inputs, self._targets = StandardScaler().fit(rows), StandardScaler().fit(indicators)
        rows, targets = _standardised(rows, self._inputs), _standardised(indicators, self._targets)
        self._networks = [
            Network(rows, target, self.penalty, width, max_layers) for target in targets.T
        ]
        self.criteria_ = [network.criteria for network in self._networks]

        # How far the outputs, held within [0, 1], move when a feature is set to its mean.
        self._movement = np.zeros(rows.shape[1])
        for label, network in enumerate(self._networks):
            before = _bounded(self._output(label, rows))
            for feature in network.used_features():
                muted = np.where(np.arange(rows.shape[1]) == feature, 0.0, rows)
                after = _bounded(self._output(label, muted))
                self._movement[feature] += np.mean((after - before) ** 2)
        return self

    def _output(self, label: int, X: F64s) -> F64s:
        with np.errstate(over="ignore", invalid="ignore"):
            output = self._networks[label](X)
            return np.asarray(output * self._targets.scale_[label] + self._targets.mean_[label])

    def outputs(self, X: ArrayLike) -> F64s:
        """The networks' raw outputs, shaped (rows, classes). They may be infinite or NaN."""
        rows = _standardised(new_rows(self, X), self._inputs)
        return np.column_stack([self._output(label, rows) for label in range(len(self.classes_))])

    def accepts(self, X: ArrayLike) -> Mask:
        """For each row, False for "don't know".

        That is where an output has exploded past ±`max_output`, or where the outputs, each held
        within [0, 1], sum to under `min_sum`.
        """
        outputs = self.outputs(X)
        tame = (np.abs(outputs) <= self.max_output).all(axis=1)
        return np.asarray(tame & (_bounded(outputs).sum(axis=1) >= self.min_sum))

    def predict_proba(self, X: ArrayLike) -> F64s:
        """The outputs, held within [0, 1] and scaled to sum to 1; the class shares if all are 0."""
        bounded = _bounded(self.outputs(X))
        bounded[~bounded.any(axis=1)] = self._targets.mean_
        return np.asarray(bounded / bounded.sum(axis=1, keepdims=True))

    @property
    def feature_importances_(self) -> F64s:
        """Each feature's share of how far the outputs move when it is set to its mean."""
        check_is_fitted(self)
        return self._movement / (self._movement.sum() or 1.0)


def _standardised(X: F64s, scaler: Any) -> F64s:
    with np.errstate(over="ignore"):
        return np.asarray((X - scaler.mean_) / scaler.scale_)


def _bounded(outputs: F64s) -> F64s:
    return np.nan_to_num(outputs).clip(0, 1)
