"""A `Fusion` as a scikit-learn classifier."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._base.errors import InputError
from .._base.scores import Columns, MissingRule, as_scores
from .._base.table import counted
from .._observed.auc import auc
from .._observed.fuse import lower_columns
from .._observed.fusion import Fusion
from .._observed.inputs import checked_labels
from .._rules.fuser import Fuser, fused_models
from ..kernels._arrays import F64s
from ._base import input_errors


class RankFusion(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of two classes that fuses columns of detectors' scores.

    It is `fastrank.Fusion` in the form that `clone`, `Pipeline` and `cross_val_score` need. The
    training rows are the reference.

    Parameters
    ----------
    fuser : str, Fuser or callable
        Any fuser. `"stack"` learns its weights from the labels.
    fpr : float, optional
        The chance that `predict` flags a new negative. By default it flags as many of the
        training rows as are positive, or as nearly so as ties allow.
    lower : sequence of int or str
        The positions or names of the columns in which lower means positive.
    missing : str
        The rule for missing scores, as in `fastrank.fuse`.
    positive : object, optional
        The label that the detectors score high. It is 1 among 0 and 1 or -1 and 1. Among any
        other two, it is by default the one that they score higher in the training rows.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The two labels, sorted.
    positive_ : object
        The one that the detectors score high.
    fusion_ : Fusion
        The fitted fusion.
    offset_ : float
        A row is flagged as positive if the fusion's score is above this.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> import fastrank as fr
    >>> y, X = fr.sample(fr.Scenario(100, 400, auc=[0.9, 0.8, 0.5]), seed=1)
    >>> print(cross_val_score(RankFusion("stack"), X, y, scoring="roc_auc").mean().round(1))
    0.9
    """

    def __init__(
        self,
        fuser: str | Callable[..., float] = "minavg",
        *,
        fpr: float | None = None,
        lower: Columns = (),
        missing: MissingRule = "error",
        positive: object = None,
    ) -> None:
        self.fuser = fuser
        self.fpr = fpr
        self.lower = lower
        self.missing = missing
        self.positive = positive

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # On features that are not detectors' scores.
        tags.input_tags.allow_nan = self.missing != "error"
        return tags

    def _named(self, X: NDArray[Any]) -> Any:
        """The columns by name if they came with names, to which `fuser` and `lower` may refer."""
        names = getattr(self, "feature_names_in_", None)
        return X if names is None else dict(zip(names, X.T, strict=True))

    def _positive_label(self, rows: NDArray[Any], labels: NDArray[Any]) -> Any:
        if self.positive is not None or self.classes_.tolist() in ([0, 1], [-1, 1]):
            return labels[checked_labels(labels, self.positive)][0]
        scores = as_scores(self._named(rows), "neutral")
        rule = Fuser(self.fuser)
        scores = scores.turned(lower_columns(scores, self.lower, [rule]))
        scores = scores.select(fused_models(rule, scores.models, scores.names))
        second_is_higher = np.mean(auc(labels == self.classes_[1], scores)) >= 0.5
        return self.classes_[int(second_is_higher)]

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the fusion on (rows, models) scores and their labels, and set its cutoff."""
        with input_errors():
            rows, labels = validate_data(self, X, y, ensure_all_finite=self.missing == "error")
            check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) != 2:
            raise InputError(
                "Only binary classification is supported. "
                f"y must have two labels, but has {counted(len(self.classes_), 'class label')}"
            )
        self.positive_ = self._positive_label(rows, labels)
        positive = labels == self.positive_
        self.fusion_ = Fusion.fit(
            self._named(rows),
            self.fuser,
            labels=positive if Fuser(self.fuser)._learns else None,
            lower=self.lower,
            missing=self.missing,
        )
        if self.fpr is None:
            levels, counts = np.unique(self._scores(rows), return_counts=True)
            flagged = counts[::-1].cumsum()[::-1]
            cutoff = levels[abs(flagged - positive.sum()).argmin()]
        else:
            self.fusion_ = self.fusion_.calibrate(self._named(rows[~positive]), self.fpr)
            cutoff = self.fusion_.cutoff
        # Fused scores move in quarters, so none equals this, and the cutoff itself is above it.
        self.offset_ = float(cutoff) - 0.125
        return self

    def _scores(self, rows: NDArray[Any]) -> F64s:
        """The fusion's scores. A row that `missing="drop"` leaves without one ranks last."""
        return np.asarray(np.nan_to_num(self.fusion_.score(self._named(rows))))

    def decision_function(self, X: ArrayLike) -> F64s:
        """Each row's fused score, shifted and signed so that `classes_[1]` is above zero."""
        check_is_fitted(self)
        with input_errors():
            rows = validate_data(self, X, reset=False, ensure_all_finite=self.missing == "error")
        margin = self._scores(rows) - self.offset_
        return margin if self.positive_ == self.classes_[1] else -margin

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Each row's class."""
        is_second = self.decision_function(X) > 0
        return np.asarray(self.classes_[is_second.astype(int)])
