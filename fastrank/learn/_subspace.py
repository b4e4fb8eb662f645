"""The subspace ensemble of Evangelista, Embrechts and Szymanski."""

from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import OneClassSVM
from sklearn.utils.validation import validate_data

from .._base.checks import checked_fraction, checked_integer, choice, nearest_count
from .._base.errors import InputError, shown
from .._observed.fuse import check_fusable
from .._observed.fusion import Fusion
from .._rules.fuser import Fuser
from ..kernels._arrays import F64s
from ._base import (
    Indices,
    Seed,
    draw_seed,
    input_errors,
    new_rows,
    one_each,
    run_tasks,
    seed_source,
    seeded_clone,
)

MAX_MEMBERS = 1000
#: The SVM's time is at least quadratic in the rows.
MAX_SVM_ROWS = 100_000
#: The paper leaves out 5 of Ionosphere's 34 features.
_LEFT_OUT = 0.15


def checked_detector(detector: Any, rows: int) -> Any:
    """Accept a detector to be fitted on this many rows."""
    if isinstance(detector, str):
        checked_integer("the one-class SVM's number of training rows", rows, 1, MAX_SVM_ROWS)
        # It parts the rows from the origin, so a linear one is degenerate on centred features.
        svm = OneClassSVM(kernel=choice("detector", detector, ("linear", "rbf")))
        return make_pipeline(MinMaxScaler(), svm)
    if not hasattr(detector, "score_samples"):
        raise InputError(
            f"the detector {shown(detector)} needs a score_samples method, in which lower means "
            "more unusual; LocalOutlierFactor has one with novelty=True"
        )
    return detector


def checked_leave_out(leave_out: Any, features: int, name: str = "leave_out") -> int:
    """The number of features that each member goes without."""
    if leave_out is None:
        return min(max(nearest_count(_LEFT_OUT, features), 1), features - 1)
    if (count := checked_integer(name, leave_out, 0, 10**9)) >= features:
        raise InputError(f"{name} is {count}, but must be under the {features} features")
    return count


def _fit_member(detector: Any, X: F64s, columns: Indices) -> Any:
    return detector.fit(X[:, columns])


class SubspaceEnsemble(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Outlier detectors that each go without some features, with their ranks fused.

    Fit it on the negatives. A new row is ranked among the training rows, so its score does not
    depend on its batch. As everywhere in scikit-learn, *lower* `score_samples` are more unusual:
    negate them for `fastrank.auc`.

    Parameters
    ----------
    detector : {"rbf", "linear"} or estimator
        Any estimator with `score_samples`, or the kernel of a one-class SVM on features scaled to
        [0, 1]. `"rbf"` sees outliers on every side. `"linear"`, which the paper used, sees only
        low values, and takes high ones for the most normal.
    n_members : int
        The number of detectors.
    leave_out : int, optional
        How many features each goes without, drawn at random. By default 15% of them.
    fuser : str, Fuser or callable
        Any fuser or its label.
    contamination : float
        The share of the training rows that `predict` calls outliers.
    negative : object, optional
        If given, `fit` uses only the rows whose `y` is this label. Otherwise `y` is ignored.
    n_jobs : int, optional
        As in scikit-learn.
    random_state : int or RandomState, optional
        As in scikit-learn. The seed also reaches a detector that has none of its own.

    Attributes
    ----------
    members_ : list
        The fitted detectors.
    features_ : ndarray of shape (members, features kept)
        The columns that each sees.
    fusion_ : Fusion
        The `fastrank.Fusion` of the members' scores.
    offset_ : float
        `decision_function` is `score_samples` less this.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> ensemble = SubspaceEnsemble(leave_out=2, random_state=0).fit(X)
    >>> ensemble.predict([[0] * 6, [5] * 6]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        detector: Literal["rbf", "linear"] | BaseEstimator = "rbf",
        *,
        n_members: int = 5,
        leave_out: int | None = None,
        fuser: str | Callable[..., float] = "minavg",
        contamination: float = 0.1,
        negative: object = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.detector = detector
        self.n_members = n_members
        self.leave_out = leave_out
        self.fuser = fuser
        self.contamination = contamination
        self.negative = negative
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Fit the members, and the fusion of their scores."""
        with input_errors():
            rows = validate_data(self, X, dtype=np.float64)
        if self.negative is not None:
            rows = rows[one_each("y", y, len(rows)) == self.negative]
            if not len(rows):
                raise InputError(f"no row has the negative label {shown(self.negative)}")
        detector = checked_detector(self.detector, len(rows))
        members = checked_integer("n_members", self.n_members, 1, MAX_MEMBERS)
        left_out = checked_leave_out(self.leave_out, rows.shape[1])
        contamination = checked_fraction("contamination", self.contamination)
        check_fusable([Fuser(self.fuser)], members)

        source = seed_source(self.random_state)
        self.features_ = np.sort(
            [source.permutation(rows.shape[1])[left_out:] for _ in range(members)], axis=1
        )
        tasks = [(seeded_clone(detector, draw_seed(source)), rows, each) for each in self.features_]
        self.members_ = run_tasks(_fit_member, tasks, self.n_jobs)
        reference = self._member_scores(rows)
        self.fusion_ = Fusion.fit(reference, self.fuser)
        self.offset_ = float(np.quantile(-self.fusion_.score(reference), contamination))
        return self

    def _member_scores(self, X: F64s) -> F64s:
        pairs = zip(self.members_, self.features_, strict=True)
        return -np.column_stack([member.score_samples(X[:, columns]) for member, columns in pairs])

    def member_scores(self, X: ArrayLike) -> F64s:
        """(rows, members) scores in fastrank's direction, *higher* being more unusual."""
        return self._member_scores(new_rows(self, X))

    def score_samples(self, X: ArrayLike) -> F64s:
        """Minus each row's fused score. Lower is more unusual."""
        scores = self.member_scores(X)
        return -np.asarray(self.fusion_.score(scores))

    def decision_function(self, X: ArrayLike) -> F64s:
        """`score_samples`, shifted so that outliers are negative."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Indices:
        """-1 for an outlier, and 1 for the rest."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def fit_predict(self, X: ArrayLike, y: ArrayLike | None = None) -> Indices:
        """Fit, and then predict for the same rows."""
        return self.fit(X, y).predict(X)
