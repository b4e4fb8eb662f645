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
from .._base.scores import Columns, MissingRule
from .._base.table import counted
from .._observed.fusion import Fusion
from .._rules.fuser import Fuser
from ..kernels._arrays import F64s
from ._base import input_errors


class RankFusion(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of two classes that fuses columns of detectors' scores.

    It is `fastrank.Fusion` in the form that `clone`, `Pipeline` and `cross_val_score` need. The
    training rows are the reference, and the greater of the two labels is the positive one.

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

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The negative label and the positive one.
    fusion_ : Fusion
        The fitted fusion.
    offset_ : float
        `decision_function` is the fusion's score less this.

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
    ) -> None:
        self.fuser = fuser
        self.fpr = fpr
        self.lower = lower
        self.missing = missing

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
        positive = labels == self.classes_[1]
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
        # Fused scores move in halves, so this puts the cutoff itself just above zero.
        self.offset_ = float(cutoff) - 0.25
        return self

    def _scores(self, rows: NDArray[Any]) -> F64s:
        """The fusion's scores. A row that `missing="drop"` leaves without one ranks last."""
        return np.asarray(np.nan_to_num(self.fusion_.score(self._named(rows))))

    def decision_function(self, X: ArrayLike) -> F64s:
        """Each row's fused score, shifted so that the flagged rows are above zero."""
        check_is_fitted(self)
        with input_errors():
            rows = validate_data(self, X, reset=False, ensure_all_finite=self.missing == "error")
        return self._scores(rows) - self.offset_

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Each row's class."""
        flagged = self.decision_function(X) > 0
        return np.asarray(self.classes_[flagged.astype(int)])
