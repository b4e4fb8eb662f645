"""What scikit-learn asks of every estimator."""

import pytest
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import fastrank as fr
from fastrank import learn
from tests.conftest import python

QUICK = [("tree", DecisionTreeClassifier(max_depth=3)), ("bayes", GaussianNB(var_smoothing=0.01))]
DEFAULTS = [
    learn.LookaheadTreeClassifier(),
    learn.PolynomialNetworkClassifier(),
    learn.FusionClassifier(),
    learn.SubspaceEnsemble(),
    learn.RankFusion(),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        *DEFAULTS,
        learn.RankFusion("stack"),
        learn.FusionClassifier(QUICK, merge="weighted", cv=2),
        learn.FusionClassifier(QUICK, merge="perceptron", cv=2),
    ],
    ids=lambda estimator: f"{type(estimator).__name__}-{getattr(estimator, 'merge', '')}",
)
def test_check_estimator(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("estimator", DEFAULTS, ids=repr)
def test_a_missing_value_is_an_input_error(estimator):
    X, y = load_iris(return_X_y=True)
    X[3, 1] = float("nan")
    with pytest.raises(fr.InputError, match="NaN"):
        estimator.fit(X, y)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (learn.LookaheadTreeClassifier(max_depth=0), "max_depth must be at least 1"),
        (learn.LookaheadTreeClassifier(min_samples_leaf=0), "min_samples_leaf"),
        (learn.LookaheadTreeClassifier(max_thresholds=2), "max_thresholds must be at least 4"),
        (learn.PolynomialNetworkClassifier(penalty=-1), "penalty must not be negative"),
        (learn.PolynomialNetworkClassifier(width=0), "width"),
        (learn.FusionClassifier(merge="weigted"), "did you mean 'weighted'"),
        (learn.FusionClassifier([GaussianNB()]), "pairs"),
        (learn.FusionClassifier(QUICK * 2), "distinct names"),
        (learn.FusionClassifier([("a", learn.SubspaceEnsemble())]), "no predict_proba"),
        (
            learn.FusionClassifier(
                [(name, GaussianNB()) for name in "abcdefgh"], merge="perceptron"
            ),
            "limit of 7",
        ),
        (learn.FusionClassifier(n_jobs=0), "n_jobs"),
        (learn.SubspaceEnsemble(leave_out=4), "under the 4 features"),
        (learn.SubspaceEnsemble(fuser="order(k=6)"), "needs 6 models"),
        (learn.SubspaceEnsemble(GaussianNB()), "score_samples"),
        (learn.SubspaceEnsemble(negative=7), "no row has the negative label 7"),
    ],
)
def test_bad_options_are_named(estimator, message):
    with pytest.raises(fr.InputError, match=message):
        estimator.fit(*load_iris(return_X_y=True))


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_any_backend_gives_the_same_fit_and_leaves_blas_alone(backend):
    code = """
import sys, joblib, numpy as np, threadpoolctl
from fastrank.learn import SubspaceEnsemble
X = np.random.default_rng(1).normal(size=(300, 6))
fit = lambda jobs: SubspaceEnsemble("rbf", n_members=8, n_jobs=jobs, random_state=1).fit(X).offset_
threadpoolctl.threadpool_limits(2, "blas")
with joblib.parallel_config(sys.argv[1]):
    assert fit(4) == fit(1)
print({p["num_threads"] for p in threadpoolctl.threadpool_info() if p["user_api"] == "blas"})
"""
    assert python(code, backend).strip() == "{2}"
