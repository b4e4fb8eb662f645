"""Classifying an individual from several cases, and testing on individuals never seen."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, has_fit_parameter

from .._base.checks import Progress, choice, whole
from .._base.containers import Mask
from .._base.errors import InputError, shown
from .._base.table import Row
from ..kernels._arrays import F64s
from ._base import (
    Indices,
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

RULES = ("plurality", "mean")
MAX_INDIVIDUALS = 10_000


def vote_by_group(
    distributions: Any, groups: Any, *, accepted: Any = None, rule: str = "plurality"
) -> tuple[NDArray[Any], F64s]:
    """Pool the class distributions, shaped (cases, classes), of each group's accepted cases.

    Returns the sorted groups and each one's support for each class. By the rule "plurality" that
    is the share of its cases whose likeliest class it is; a case that ties divides its vote. By
    "mean" it is the mean distribution. A group with no accepted case has no support for any.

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
        whole("the number of classes", len(classes), 2, MAX_INDIVIDUALS)
        whole("the number of groups", len(names), 3, MAX_INDIVIDUALS)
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
    estimator: Any,
    X: Any,
    y: Any,
    groups: Any,
    *,
    eliminate: bool = True,
    n_jobs: int | None = -1,
    random_state: Any = None,
    progress: Progress | None = None,
) -> Row:
    """Test a classifier on each individual in turn, fitted on all the others.

    `groups` names each case's individual, and also goes to a `fit` that takes it. If `eliminate`
    is true, cases that the classifier's `accepts` marks "don't know" sit out. `progress` is called
    with the individuals done and their total.

    Returns the numbers of `cases`, of `accepted` cases and of `individuals`, the `case_accuracy`
    on accepted cases, and the share of individuals that are right by each rule of `vote_by_group`:
    `plurality_accuracy` and `mean_accuracy`. A tie for the lead counts half right, and an
    individual with no accepted case counts as wrong.
    """
    if not hasattr(estimator, "predict_proba"):
        raise InputError(f"the estimator {shown(estimator)} has no predict_proba")
    cases = Cases.checked(y, groups, len(X))
    source = seed_source(random_state)
    tasks = [
        (seeded_clone(estimator, draw_seed(source)), X, cases, test) for test in cases.held_out()
    ]
    tested = run_tasks(_test_one, tasks, n_jobs, progress)
    distributions, accepted = (
        cases.in_case_order(list(parts)) for parts in zip(*tested, strict=True)
    )
    return cases.scored(distributions, accepted | (not eliminate))
