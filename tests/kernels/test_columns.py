import numpy as np
import pytest
from scipy import stats

from fastrank._observed.ranking import scratch
from fastrank.kernels._columns import (
    column_aucs,
    float_keys,
    rank_columns,
    weighted_curve,
)
from tests import naive


def test_float_keys_reverse_the_order_of_any_floats():
    values = np.random.default_rng(1).integers(-(2**63), 2**63, 5000).view(np.float64)
    values = np.append(values[~np.isnan(values)], [0.0, -0.0, np.inf, -np.inf, 5e-324, -5e-324])
    keys = values.view(np.int64).copy()
    float_keys(keys)
    np.testing.assert_array_equal(stats.rankdata(keys), naive.ranks(values))


@pytest.mark.parametrize("size", [2, 3, 17, 64, 1000, 5001])
@pytest.mark.parametrize("span", [1, 7, 2**62])
def test_ranks_aucs_and_curves_match_their_twins(size, span):
    rng = np.random.default_rng(size)
    keys, labels = rng.integers(-span, span, (3, size)), rng.permutation(size) % 2 == 0
    ranks, areas = np.empty((3, size), np.uint32), np.empty(3)
    rank_columns(keys, ranks, scratch(size))
    np.testing.assert_array_equal(ranks, 2 * stats.rankdata(keys, axis=1))

    column_aucs(ranks, labels.view(np.uint8), labels.sum(), areas)
    assert areas.tolist() == [naive.auc(labels, row) for row in ranks]

    for weights in (np.empty(0), rng.integers(1, 9, size) / 4):
        curve = np.full((size + 1, 2), np.nan)
        count = weighted_curve(ranks[0], labels.view(np.uint8), weights, curve)
        each = weights if weights.size else np.ones(size)
        twin = [
            [each[(keys[0] <= cut) & side].sum() for side in (~labels, labels)]
            for cut in np.unique(keys[0])
        ]
        np.testing.assert_array_equal(curve[:count], [[0, 0], *twin])
