import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky import get_reusable_executor
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_iris
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import fastrank as fr
from fastrank.learn import FusionClassifier, compare_merges, leave_one_group_out, vote_by_group


class Echo(ClassifierMixin, BaseEstimator):
    """The first column is the chance of class 1, and the second says whether it knows."""

    def fit(self, X, y, groups):
        assert len(set(groups)) == 3
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, 0], X[:, 0]])

    def accepts(self, X):
        return X[:, 1] == 1


@pytest.fixture(scope="module")
def flowers():
    """Nine individuals of five cases each, interleaved, and told apart by their sepals alone."""
    X, y = load_iris(return_X_y=True)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(np.arange(150) % 50 < 15))
    return X[rows, :2], np.array(["x", "y", "z"])[y[rows]], rows // 5


def test_plurality_and_mean_can_disagree():
    cases = [[0.6, 0.4], [0.5, 0.5], [0.6, 0.4], [0.0, 1.0], [0.9, 0.1]]
    groups, accepted = [7, 3, 7, 7, 5], [True, True, True, True, False]
    names, plurality = vote_by_group(cases, groups, accepted=accepted)
    _, mean = vote_by_group(cases, groups, accepted=accepted, rule="mean")
    assert names.tolist() == [3, 5, 7]
    np.testing.assert_allclose(plurality, [[0.5, 0.5], [0, 0], [2 / 3, 1 / 3]])
    np.testing.assert_allclose(mean, [[0.5, 0.5], [0, 0], [0.4, 0.6]])


def test_ties_count_half_and_unknown_cases_sit_out():
    table = [
        ("tied", 1, 0.9, 1),
        ("tied", 1, 0.4, 1),
        ("rescued", 1, 0.8, 1),
        ("rescued", 1, 0.1, 0),
        ("rescued", 1, 0.1, 0),
        ("silent", 0, 0.1, 0),
        ("plain", 0, 0.2, 1),
    ]
    groups, y, *columns = zip(*table, strict=True)
    data = make_pipeline(FunctionTransformer(), Echo()), np.transpose(columns), y, groups
    assert leave_one_group_out(*data, n_jobs=1) == {
        "cases": 7,
        "accepted": 4,
        "case_accuracy": 3 / 4,
        "individuals": 4,
        "plurality_accuracy": 2.5 / 4,
        "mean_accuracy": 3 / 4,
    }
    everyone = leave_one_group_out(*data, eliminate=False, n_jobs=1)
    assert (everyone.case_accuracy, everyone.plurality_accuracy) == (4 / 7, 2.5 / 4)


def test_case_accuracy_matches_scikit_learn(flowers):
    X, y, groups = flowers
    nearest, seen = KNeighborsClassifier(1), []
    predicted = cross_val_predict(nearest, X, y, groups=groups, cv=LeaveOneGroupOut())
    found = leave_one_group_out(
        nearest, pd.DataFrame(X), y, groups, n_jobs=1, progress=lambda *at: seen.append(at)
    )
    assert found.case_accuracy == pytest.approx((predicted == y).mean())
    assert seen == [(done, 9) for done in range(10)]


@pytest.mark.slow
def test_each_step_of_the_ladder_is_its_public_estimator(flowers):
    ladder = {row.pop("step"): row for row in compare_merges(*flowers, n_jobs=1, random_state=1)}
    assert len(ladder) == 13
    nearest = make_pipeline(StandardScaler(), KNeighborsClassifier())
    for step, estimator, eliminate in [
        ("nearest neighbours", nearest, False),
        ("average", FusionClassifier(), False),
        ("perceptron + elimination", FusionClassifier(merge="perceptron"), True),
    ]:
        options = {"eliminate": eliminate, "n_jobs": 1, "random_state": 1}
        assert ladder[step] == leave_one_group_out(estimator, *flowers, **options)


@pytest.mark.slow
def test_jobs_change_no_bit(flowers):
    X, y, groups = flowers
    fusions = [FusionClassifier(merge="weighted", n_jobs=jobs, random_state=1) for jobs in (1, 2)]
    try:
        one, two = (fusion.fit(X, y, groups) for fusion in fusions)
    finally:
        get_reusable_executor().shutdown()
    np.testing.assert_array_equal(one.out_of_fold_, two.out_of_fold_)
    np.testing.assert_array_equal(one.predict_proba(X), two.predict_proba(X))


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (["a", "b", "b", "c"], r"the group 'b' has \[0, 1\]"),
        ([1, 1, 2, 2], "groups must be at least 3"),
        ([1, 2, 3], "each of 4 rows"),
        ([1, 2, 3, np.nan], "none missing"),
        (["a", "b", "c", None], "none missing"),
    ],
)
def test_bad_groups(groups, message):
    with pytest.raises(fr.InputError, match=message):
        compare_merges(np.eye(4), [0, 0, 1, 1], groups)
