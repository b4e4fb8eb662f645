"""Elder's fusion of diverse classifiers."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from .._base.checks import checked_integer, choice
from .._base.containers import Mask
from .._base.errors import InputError, shown
from .._rules.perceptrons import MAX_ADVISORS
from ..kernels._arrays import F64s
from ._base import (
    Classifier,
    Indices,
    Seed,
    draw_seed,
    input_errors,
    is_frame,
    new_rows,
    numbered_groups,
    rows_of,
    run_tasks,
    seed_source,
)
from ._committee import Committee, Members
from ._merging import MERGES, chosen_weights, merged


def _checked_members(members: Any) -> Members | None:
    if members is None:
        return None
    try:
        named = dict(members)
    except (TypeError, ValueError):
        named = {}
    if not named or len(named) < len(members):
        raise InputError(
            "members must be a list of (name, classifier) pairs with distinct names, "
            f"not {shown(members)}"
        )
    for name, estimator in named.items():
        if not hasattr(estimator, "predict_proba"):
            raise InputError(
                f"the member {shown(name)} has no predict_proba; "
                "scikit-learn's CalibratedClassifierCV can give it one"
            )
    return list(named.items())


def _dealt_folds(codes: Indices, groups: Indices, folds: int, seed: int) -> Indices:
    """Each row's fold. Whole groups are dealt in turn, class by class, however rare a class is."""
    _, first = np.unique(groups, return_index=True)
    if len(first) < 2:
        raise InputError("choosing weights needs two or more rows or groups, but there is 1 sample")
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), codes[first]))
    return np.asarray(np.argsort(order)[groups] % folds)


class FusionClassifier(Classifier):
    """Merges the class distributions of diverse classifiers, which also share what they learn.

    Parameters
    ----------
    members : list of (str, estimator), optional
        (name, classifier) pairs, each with `predict_proba`. By default Elder's four: the
        look-ahead `tree`, a `neural` network, five nearest `neighbours` and the `polynomial`
        network. Given members get a data frame as it is, with its names and types.
    merge : {"average", "weighted", "perceptron"}
        "average"; "weighted", in proportion to each member's accuracy; or "perceptron", the most
        accurate advisor perceptron of up to seven members. There each member casts its weight
        for one class, and the distributions only settle ties.
    share_features : bool
        Members with `feature_importances_` see every feature. If this is true, the others see
        only the features to which those give at least average importance. A pipeline counts
        among the others, since its last step may not see the same features. One with a
        `ColumnTransformer` sees every feature.
    cv : int
        The number of inner folds. Accuracies come from predictions made out of fold.
    n_jobs : int, optional
        As in scikit-learn.
    random_state : int or RandomState, optional
        As in scikit-learn. The seed reaches every member that has none of its own.

    Attributes
    ----------
    members_ : dict
        The fitted members by name.
    weights_ : ndarray
        Each member's weight.
    shared_features_ : ndarray
        The columns given to members that do not select their own.
    out_of_fold_ : ndarray or None
        The out-of-fold distributions, shaped (members, rows, classes). None for "average".

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> fusion = FusionClassifier(random_state=0).fit(*load_iris(return_X_y=True))
    >>> list(fusion.members_), fusion.shared_features_.tolist()
    (['tree', 'neural', 'neighbours', 'polynomial'], [2, 3])
    """

    def __init__(
        self,
        members: Members | None = None,
        *,
        merge: Literal["average", "weighted", "perceptron"] = "average",
        share_features: bool = True,
        cv: int = 5,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.members = members
        self.merge = merge
        self.share_features = share_features
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _named(self) -> dict[str, Any]:
        """The members by name. Only `fit` may complain of them."""
        try:
            return dict(_checked_members(self.members) or ())
        except InputError:
            return {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; if `deep`, also each given member, and its own as `name__parameter`."""
        found: dict[str, Any] = super().get_params(deep=False)
        for name, member in self._named().items() if deep else ():
            found.setdefault(name, member)
            found |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return found

    def set_params(self, **params: Any) -> Self:
        """Set any of `get_params`."""
        own = super().get_params(deep=False)
        super().set_params(**{key: value for key, value in params.items() if key in own})
        named = self._named()
        replaced = {key: params[key] for key in params if key in named and key not in own}
        if replaced:
            self.members = list((named | replaced).items())
        for key, value in params.items():
            name, nested, parameter = key.partition("__")
            if key not in own and name not in named:
                raise InputError(f"{key} names no member or parameter; they are {[*named, *own]}")
            if nested:
                self._named()[name].set_params(**{parameter: value})
        return self

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the members and choose their weights. No inner fold divides one of the `groups`."""
        self._framed = self.members is not None and is_frame(X)
        table, codes = self._training_rows(X, y, self._framed)
        members = _checked_members(self.members)
        self._merge = choice("merge", self.merge, MERGES)
        if self._merge == "perceptron" and members:
            checked_integer("the number of a perceptron's members", len(members), 1, MAX_ADVISORS)
        cv = checked_integer("cv", self.cv, 2, 1000)
        size = len(table)
        owners = np.arange(size) if groups is None else numbered_groups(groups, size)[1]
        seed = draw_seed(seed_source(self.random_state))

        held_out = []
        if self._merge != "average":
            folds = _dealt_folds(codes, owners, cv, seed)
            held_out = [folds == fold for fold in np.unique(folds)]
        tasks = [
            (members, rows_of(table, ~rows), self.classes_[codes[~rows]], self.share_features, seed)
            for rows in (np.zeros(size, bool), *held_out)
        ]
        self._committee, *inner = run_tasks(Committee, tasks, self.n_jobs)
        self.members_ = {name: fitted for name, (fitted, _) in self._committee.members.items()}
        self.shared_features_ = self._committee.shared

        unseen = np.zeros((len(self.members_), size, len(self.classes_)))
        for committee, rows in zip(inner, held_out, strict=True):
            unseen[:, rows] = committee.distributions(rows_of(table, rows), self.classes_)
        self.out_of_fold_ = unseen if inner else None
        self.weights_ = chosen_weights(self._merge, unseen, codes)
        return self

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        if not (self._framed and is_frame(X)):
            return new_rows(self, X)
        with input_errors():
            return validate_data(self, X, skip_check_array=True, reset=False)

    def member_distributions(self, X: ArrayLike) -> F64s:
        """Each member's class distributions, shaped (members, rows, classes)."""
        X = self._new_rows(X)
        return self._committee.distributions(X, self.classes_)

    def predict_proba(self, X: ArrayLike) -> F64s:
        """The merged (rows, classes) distributions; for a perceptron, shares of the vote."""
        each = self.member_distributions(X)
        return merged(self._merge, self.weights_, each)

    def accepts(self, X: ArrayLike) -> Mask:
        """For each row, False if a member's own `accepts` marks it "don't know"."""
        X = self._new_rows(X)
        return self._committee.accepts(X)
