import numpy as np
import pytest

from fastrank.kernels._tree.splits import SortedRows, greedy_cuts, lookahead_purity
from fastrank.learn._tree import _Search

from . import naive_splits as naive


def prepared(seed):
    X, y, least = naive.awkward_problem(seed)
    order = np.argsort(X.T, axis=1).astype(np.uint32, order="C")
    node = SortedRows(order, np.ascontiguousarray(np.sort(X.T)), y.astype(np.uint32)[order])
    return X, y, least, node, _Search(len(y), 4, least, len(y)).work


@pytest.mark.parametrize("seed", range(40))
def test_greedy_cuts_are_the_best_allowed(seed):
    X, y, least, node, work = prepared(seed)
    cuts, purity = np.empty(X.shape[1], np.int64), np.empty(X.shape[1])
    greedy_cuts(node, least, work, cuts, purity)
    for column, cut, found in zip(X.T, cuts, purity, strict=True):
        options = {left.sum(): naive.after_split(y, left) for left in naive.sides(column, least)}
        options = options or {0: 0}
        assert options[cut] == max(options.values())
        assert found == pytest.approx(float(options[cut]), rel=1e-14)


def test_lookahead_matches_trying_every_tree():
    compared = 0
    for seed in range(40):
        X, y, least, node, work = prepared(seed)
        for feature, column in enumerate(X.T):
            sides = naive.sides(column, least)
            cuts = np.array([left.sum() for left in sides], np.int64)
            out = np.empty((len(cuts), 2))
            lookahead_purity(node, feature, cuts, least, work, out)
            expected = [
                (naive.after_two_steps(X, y, left, least), naive.after_split(y, left))
                for left in sides
            ]
            np.testing.assert_allclose(out, np.array(expected, float).reshape(-1, 2), rtol=1e-14)
            compared += len(cuts)
    assert compared > 100
