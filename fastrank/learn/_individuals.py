"""Classifying an individual from several cases, and testing on individuals never seen."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, has_fit_parameter

from .._base.checks import Progress, checked_integer, choice
from .._base.containers import Mask
from .._base.errors import InputError, shown
from .._base.table import Row
from ..kernels._arrays import F64s
from ._base import (
    Indices,
    Seed,
    draw_seed,
    input_errors,
    numbered_groups,
    one_each,
    run_tasks,
    seed_source,
    seeded_clone,
)
from ._committee import accepted as accepted_by
from ._committee import distributions as distributions_of

Rule = Literal["plurality", "mean"]
RULES: tuple[Rule, ...] = ("plurality", "mean")
MAX_INDIVIDUALS = 10_000


def vote_by_group(
    distributions: ArrayLike,
    groups: ArrayLike,
    *,
    accepted: ArrayLike | None = None,
    rule: Rule = "plurality",
) -> tuple[NDArray[Any], F64s]:
    """Pool the class distributions of each group's accepted cases.

    Parameters
    ----------
    distributions : array_like of shape (cases, classes)
        What `predict_proba` gives.
    groups : array_like of shape (cases,)
        Each case's group.
    accepted : array_like of bool, optional
        The cases that may vote; by default all. A group with none has no support for any class.
    rule : {"plurality", "mean"}
        By plurality, a class's support is the share of the cases whose likeliest class it is, and
        a case that ties divides its vote. Otherwise it is the mean of the distributions.

    Returns
    -------
    names : ndarray of shape (groups,)
        The sorted groups.
    support : ndarray of shape (groups, classes)
        Each group's support for each class.

    Examples
    --------
    >>> names, support = vote_by_group([[0.6, 0.4], [0.7, 0.3], [0.0, 1.0]], ["a", "a", "b"])
    >>> names.tolist(), support.tolist()
    (['a', 'b'], [[1.0, 0.0], [0.0, 1.0]])
    """
    with input_errors():
        ballots = check_array(distributions, dtype=np.float64, input_name="distributions")
    names, numbers = numbered_groups(groups, len(ballots))
    if choice("rule", rule, RULES) == "plurality":
        leaders = _leaders(ballots)
        ballots = leaders / leaders.sum(axis=1, keepdims=True)
    if accepted is not None:
        voting = one_each("accepted", accepted, len(ballots)).astype(bool)
        ballots, numbers = ballots[voting], numbers[voting]
    support = np.zeros((len(names), ballots.shape[1]))
    np.add.at(support, numbers, ballots)
    return names, support / np.bincount(numbers, minlength=len(names)).clip(1)[:, None]


def _leaders(support: F64s) -> Mask:
    return np.asarray(support >= support.max(axis=1, keepdims=True) - 1e-12)


def _credit(support: F64s, truth: Indices) -> F64s:
    """1 where the true class leads alone, a half where it ties for the lead, and otherwise 0."""
    leaders = _leaders(support) & (support > 0)
    worth = np.where(leaders.sum(axis=1) > 1, 0.5, 1.0)
    return np.asarray(worth * leaders[np.arange(len(truth)), truth])


class Cases(NamedTuple):
    """Labelled cases of individuals who each belong to one class."""

    classes: NDArray[Any]
    codes: Indices  # (cases,)
    owners: Indices  # (cases,)
    truth: Indices  # (individuals,)

    @classmethod
    def checked(cls, y: Any, groups: Any, rows: int) -> "Cases":
        """Accept labels and groups."""
        with input_errors():
            y = one_each("y", column_or_1d(y), rows)
            check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        names, owners = numbered_groups(groups, rows)
        checked_integer("the number of classes", len(classes), 2, MAX_INDIVIDUALS)
        checked_integer("the number of groups", len(names), 3, MAX_INDIVIDUALS)
        truth = np.empty(len(names), np.intp)
        truth[owners] = codes
        if (mixed := np.flatnonzero(truth[owners] != codes)).size:
            owner = owners[mixed[0]]
            raise InputError(
                f"a group must have one class, but the group {shown(names[owner])} has "
                f"{shown(classes[np.unique(codes[owners == owner])])}"
            )
        return cls(classes, codes, owners, truth)

    def held_out(self) -> list[Mask]:
        """Each individual's cases."""
        return [self.owners == individual for individual in range(len(self.truth))]

    def in_case_order(self, parts: list[NDArray[Any]]) -> NDArray[Any]:
        """Join one array for each individual, with a row for each of its cases."""
        return np.concatenate(parts)[np.argsort(np.argsort(self.owners, kind="stable"))]

    def scored(self, distributions: F64s, accepted: Mask) -> Row:
        """The accuracy by case and by individual."""
        credit = _credit(distributions[accepted], self.codes[accepted])
        row = Row(
            cases=len(accepted),
            accepted=len(credit),
            case_accuracy=float(credit.mean()) if len(credit) else np.nan,
            individuals=len(self.truth),
        )
        for rule in RULES:
            _, support = vote_by_group(distributions, self.owners, accepted=accepted, rule=rule)
            row[f"{rule}_accuracy"] = float(_credit(support, self.truth).mean())
        return row


def _test_one(estimator: Any, X: Any, cases: Cases, test: Mask) -> tuple[F64s, Mask]:
    last, prefix = estimator, ""
    while hasattr(last, "steps"):  # A pipeline passes an option on by its step's name.
        name, last = last.steps[-1]
        prefix += f"{name}__"
    options = {f"{prefix}groups": cases.owners[~test]} if has_fit_parameter(last, "groups") else {}
    estimator.fit(_safe_indexing(X, ~test), cases.classes[cases.codes[~test]], **options)
    rows = _safe_indexing(X, test)
    return distributions_of(estimator, rows, cases.classes), accepted_by(estimator, rows)


def leave_one_group_out(
    estimator: BaseEstimator,
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike,
    *,
    eliminate: bool = True,
    n_jobs: int | None = -1,
    random_state: Seed = None,
    progress: Progress | None = None,
) -> Row:
    """Test a classifier on each individual in turn, fitted on all the others.

    Parameters
    ----------
    estimator : estimator
        A classifier with `predict_proba`.
    X : array_like of shape (cases, features)
        The features.
    y : array_like of shape (cases,)
        The classes.
    groups : array_like of shape (cases,)
        Each case's individual. It also goes to a `fit` that takes `groups`.
    eliminate : bool
        Whether the cases that the classifier's `accepts` marks "don't know" sit out.
    n_jobs : int, optional
        As in scikit-learn; by default all cores. The results do not depend on it.
    random_state : int or RandomState, optional
        As in scikit-learn.
    progress : callable, optional
        Called with the individuals done and their total.

    Returns
    -------
    Row
        The numbers of `cases`, of `accepted` cases and of `individuals`, the `case_accuracy` on
        accepted cases, and the share of individuals that are right by each rule of
        `vote_by_group`: `plurality_accuracy` and `mean_accuracy`. A tie for the lead counts half
        right, and an individual with no accepted case counts as wrong.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> found = leave_one_group_out(GaussianNB(), X, y, np.arange(150) // 25, n_jobs=1)
    >>> found.individuals, found.plurality_accuracy
    (6, 1.0)
    """
    if not hasattr(estimator, "predict_proba"):
        raise InputError(f"the estimator {shown(estimator)} has no predict_proba")
    cases = Cases.checked(y, groups, np.shape(X)[0])
    source = seed_source(random_state)
    tasks = [
        (seeded_clone(estimator, draw_seed(source)), X, cases, test) for test in cases.held_out()
    ]
    tested = run_tasks(_test_one, tasks, n_jobs, progress)
    distributions, accepted = (
        cases.in_case_order(list(parts)) for parts in zip(*tested, strict=True)
    )
    return cases.scored(distributions, accepted | (not eliminate))
