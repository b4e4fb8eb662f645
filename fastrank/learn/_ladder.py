"""Elder's experiment: each learner alone, and then each step of their fusion."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_array

from .._base.checks import Progress
from .._base.containers import Mask
from .._base.table import Row, Table
from ..kernels._arrays import F64s
from ._base import Seed, draw_seed, input_errors, run_tasks, seed_source
from ._committee import Committee, elders_members
from ._fusion import FusionClassifier
from ._individuals import Cases
from ._merging import MERGES, chosen_weights, merged

#: Each step's name, whose distributions it takes, and whether "don't know" cases sit out.
_STEPS = (
    ("greedy tree", "greedy", False),
    ("look-ahead tree", "tree", False),
    ("neural network", "neural alone", False),
    ("nearest neighbours", "neighbours alone", False),
    ("polynomial network", "polynomial", False),
    ("polynomial network + elimination", "polynomial", True),
    ("neural network + shared variables", "neural", False),
    ("nearest neighbours + shared variables", "neighbours", False),
    ("average", "average", False),
    ("weighted", "weighted", False),
    ("weighted + elimination", "weighted", True),
    ("perceptron", "perceptron", False),
    ("perceptron + elimination", "perceptron", True),
)


def _test_individual(X: F64s, cases: Cases, test: Mask, seed: int) -> dict[str, Any]:
    """Every step's distributions for one individual. All merges share one set of fits."""
    train, codes, classes = X[~test], cases.codes[~test], len(cases.classes)
    fusion = FusionClassifier(merge="weighted", random_state=seed)
    fusion.fit(train, codes, groups=cases.owners[~test])
    each = np.zeros((len(fusion.members_), test.sum(), classes))
    each[:, :, fusion.classes_] = fusion.member_distributions(X[test])
    found = dict(zip(fusion.members_, each, strict=True), accepted=fusion.accepts(X[test]))
    assert fusion.out_of_fold_ is not None
    for merge in MERGES:
        weights = chosen_weights(merge, fusion.out_of_fold_, fusion.classes_.searchsorted(codes))
        found[merge] = merged(merge, weights, each)

    elders = dict(elders_members(*train.shape))
    rivals = [
        ("greedy", DecisionTreeClassifier(min_samples_leaf=elders["tree"].min_samples_leaf)),
        ("neural alone", elders["neural"]),
        ("neighbours alone", elders["neighbours"]),
    ]
    alone = Committee(rivals, train, codes, share=False, seed=seed)
    each = alone.distributions(X[test], np.arange(classes))
    return found | dict(zip(alone.members, each, strict=True))


def compare_merges(
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike,
    *,
    n_jobs: int | None = -1,
    random_state: Seed = None,
    progress: Progress | None = None,
) -> Table:
    """Test each of Elder's learners and each step of their fusion, leaving out each individual.

    This is nested cross-validation: shared variables, weights and perceptrons are chosen anew, by
    inner folds, without the individual that is tested.

    Parameters
    ----------
    X : array_like of shape (cases, features)
        The features.
    y : array_like of shape (cases,)
        The classes.
    groups : array_like of shape (cases,)
        Each case's individual. An individual belongs to one class.
    n_jobs : int, optional
        As in scikit-learn; by default all cores. The results do not depend on it.
    random_state : int or RandomState, optional
        As in scikit-learn.
    progress : callable, optional
        Called with the individuals done and their total.

    Returns
    -------
    Table
        A row for each `step`, from each learner alone to advisor perceptrons, with the fields of
        `leave_one_group_out`.

    Examples
    --------
    >>> groups = np.arange(24) // 6
    >>> X = np.random.default_rng(0).normal(size=(24, 2)) + 9 * (groups[:, None] % 2)
    >>> table = compare_merges(X, groups % 2, groups, n_jobs=1, random_state=0)
    >>> table[0].step, table[0].case_accuracy
    ('greedy tree', 1.0)
    """
    with input_errors():
        rows = check_array(X, dtype=np.float64, input_name="X")
    cases = Cases.checked(y, groups, len(rows))
    source = seed_source(random_state)
    tasks = [(rows, cases, test, draw_seed(source)) for test in cases.held_out()]
    tested = run_tasks(_test_individual, tasks, n_jobs, progress)
    found = {name: cases.in_case_order([each[name] for each in tested]) for name in tested[0]}
    return Table(
        Row({"step": step}, **cases.scored(found[name], found["accepted"] | (not eliminate)))
        for step, name, eliminate in _STEPS
    )
