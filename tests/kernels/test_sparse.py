import numba
import numpy as np
import pytest
from scipy import stats

import fastrank as fr
from fastrank.kernels._pass.variates import binomial
from tests import naive

SPARSE = {"fusers": [], "method": "sparse", "seed": 1, "threads": 1}


@numba.njit
def binomials(trials, chance, count):
    out, position = np.empty(count, np.int64), 0
    for i in range(count):
        out[i], position = binomial(trials, chance, (np.uint64(1), 0, 0), position)
    return out


@pytest.mark.parametrize(
    ("trials", "chance"), [(1, 0.3), (19, 0.5), (20, 0.5), (500, 0.97), (10**9, 3e-9), (10**9, 0.4)]
)
def test_binomials_against_scipy(trials, chance):
    drawn = binomials(trials, chance, 200_000)
    values = np.arange(drawn.min(), drawn.max() + 1)
    assert (
        naive.chi_square(np.bincount(drawn - drawn.min()), stats.binom.pmf(values, trials, chance))
        > 1e-3
    )


def test_certain_binomials():
    assert [binomials(*case, 1)[0] for case in [(0, 0.5), (9, 0.0), (9, 1.0)]] == [0, 0, 9]


@pytest.mark.slow
@pytest.mark.parametrize(
    "scenario",
    [
        fr.Scenario(1, 3, 0.8),
        fr.Scenario(20, 980, 0.9),
        fr.Scenario(50, 1, 0.3),
        fr.Scenario(5, 100_000, 0.8, spread=2),
        fr.Scenario(5, 500, 0.9, family="exponential"),
    ],
    ids=str,
)
def test_sparse_ranks_have_the_exact_distribution(scenario):
    result = fr.simulate(scenario, 100_000, **SPARSE)
    assert (
        naive.chi_square(
            result.positive_counts[0], fr.exact.rank_distribution(scenario).positive[0]
        )
        > 1e-3
    )
    squares = (result.model_auc[:, 0] - scenario.auc[0]) ** 2
    assert abs(squares.mean() - fr.exact.auc_variance(scenario)[0]) < 4 * stats.sem(squares)


@pytest.mark.slow
def test_a_slightly_wrong_auc_is_rejected():
    counts = fr.simulate(fr.Scenario(20, 980, 0.903), 100_000, **SPARSE).positive_counts[0]
    assert naive.chi_square(counts, naive.rank_distribution(20, 980, 0.9)) < 1e-6


def test_a_billion_observations_with_metrics():
    scenario = fr.Scenario(100, 10**9 - 100, [0.9, 0.999])
    result = fr.simulate(scenario, 2000, bins="log:30", metrics=["tpr@0.001"], **SPARSE)
    assert np.all(result.positive_counts.sum(1) == 200_000)
    tpr = stats.norm.sf(stats.norm.isf(0.001) - np.sqrt(2) * stats.norm.ppf(scenario.auc))
    for values, expected in [(result.model_auc, scenario.auc), (result.metric("tpr@0.001"), tpr)]:
        assert np.all(np.abs(values.mean(0) - expected) < 4 * stats.sem(values))


def test_sparse_has_its_own_stream_and_needs_independent_models():
    scenario = fr.Scenario(20, 980, 0.9)
    sparse, dense = (
        fr.simulate(scenario, 2000, **SPARSE | {"method": m}) for m in ("sparse", "dense")
    )
    assert stats.pearsonr(sparse.model_auc[:, 0], dense.model_auc[:, 0]).pvalue > 1e-3
    with pytest.raises(fr.InputError, match="independent"):
        fr.simulate(fr.Scenario(5, 5, [0.9, 0.9], correlation=0.5), **SPARSE)
