import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.tree import DecisionTreeClassifier

import fastrank as fr
from fastrank.learn import LookaheadTreeClassifier

from ..kernels import naive_splits as naive


def xor_among_noise(seed, rows):
    X = np.random.default_rng(seed).uniform(-1, 1, (rows, 20))
    return X, (X[:, 7] > 0) ^ (X[:, 12] > 0)


def test_solves_xor_among_noise_where_the_greedy_tree_fails():
    fresh, greedy = xor_among_noise(99, 2000), []
    for seed in range(10):
        X, y = xor_among_noise(seed, 400)
        tree = LookaheadTreeClassifier(max_depth=2).fit(X, y)
        assert tree.score(X, y) == 1
        assert tree.score(*fresh) > 0.97
        assert np.flatnonzero(tree.feature_importances_ > 0.4).tolist() == [7, 12]
        greedy.append(DecisionTreeClassifier(max_depth=2, random_state=0).fit(X, y).score(*fresh))
    assert np.mean(greedy) < 0.6


def test_a_full_search_finds_the_best_tree_of_depth_two():
    for seed in range(40):
        X, y, least = naive.awkward_problem(seed)
        sides = [left for column in X.T for left in naive.sides(column, least)]
        best = max([naive.purity(y), *(naive.after_two_steps(X, y, s, least) for s in sides)])
        tree = LookaheadTreeClassifier(max_depth=2, min_samples_leaf=least, max_thresholds=None)
        # Summed over the rows, the probability of the true class is the leaves' purity.
        own = tree.fit(X, y).predict_proba(X)[np.arange(len(y)), tree.classes_.searchsorted(y)]
        assert own.sum() == pytest.approx(float(best))
        assert tree.counts_.sum(axis=1).min() >= min(least, len(y))


def test_a_stump_is_scikit_learns():
    X, y = load_wine(return_X_y=True)
    ours = LookaheadTreeClassifier(max_depth=1).fit(X, y)
    theirs = DecisionTreeClassifier(max_depth=1, random_state=0).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)


def test_row_order_changes_nothing():
    X, y = load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    first, second = (LookaheadTreeClassifier().fit(X[at].round(), y[at]) for at in (order, ...))
    np.testing.assert_array_equal(first.threshold_, second.threshold_)
    np.testing.assert_array_equal(first.counts_, second.counts_)


def test_separates_adjacent_floats():
    X = (1 + np.arange(4)[:, None] * np.finfo(float).eps) * 2.0**1000
    assert LookaheadTreeClassifier().fit(X, [0, 1, 0, 1]).predict(X).tolist() == [0, 1, 0, 1]


def test_refuses_a_search_that_would_not_end():
    with pytest.raises(fr.InputError, match="select features"):
        LookaheadTreeClassifier().fit(np.zeros((2, 100_000)), [0, 1])
