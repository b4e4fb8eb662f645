"""Student's copula and skew, against the distributions that they promise."""

import numpy as np
import pytest
from scipy import stats

import fastrank as fr


def joint_tail(df, correlation, rate):
    """The chance that both of two models put an observation in their top `rate`."""
    shape = [[1, correlation], [correlation, 1]]
    if df is None:
        return stats.multivariate_normal(cov=shape).cdf([stats.norm.ppf(rate)] * 2)
    law = stats.multivariate_t(shape=shape, df=df)
    return law.cdf([stats.t.ppf(rate, df)] * 2, maxpts=10**5, random_state=1)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["dense", "lattice"])
@pytest.mark.parametrize(
    ("copula_df", "dfs", "correlation"),
    [(4, (4, 4), 0.4), ({"negative": 1}, (None, 1), 0), ({"positive": 2.5}, (2.5, None), -0.3)],
)
def test_margins_stay_normal_and_tails_coincide_as_in_theory(copula_df, dfs, correlation, method):
    size, rate = 100_000, 0.02
    scenario = fr.Scenario(size, size, [0.9, 0.6], correlation=correlation, copula_df=copula_df)
    labels, scores = fr.sample(scenario, seed=1, method=method)
    shifts = stats.norm.ppf(scenario.auc)
    for df, rows in zip(dfs, (scores[labels] - shifts, scores[~labels]), strict=True):
        normals = rows * np.sqrt(2)
        assert min(stats.kstest(column, "norm").pvalue for column in normals.T) > 1e-4
        both = (normals > stats.norm.isf(rate)).all(1).sum()
        expected = size * joint_tail(df, correlation, rate)
        assert abs(both - expected) < 4 * np.sqrt(expected) + 1


def test_models_that_are_not_fused_keep_their_draws_under_a_copula():
    scenario = fr.Scenario(5, 50, [0.9, 0.6, 0.7], copula_df=3)
    alone, fused = (fr.simulate(scenario, 9, fusers=f, seed=1) for f in ([], ["min"]))
    np.testing.assert_array_equal(alone.model_auc, fused.model_auc)


def test_skew_bends_the_scores_and_moves_no_rank():
    plain, skewed = (fr.Scenario(9, 200, [0.9, 0.6], skew=skew) for skew in (0, [1, -0.5]))
    normals = fr.sample(plain, seed=1, common=True)[1] * np.sqrt(2)
    bent = fr.sample(skewed, seed=1, common=True)[1]
    np.testing.assert_allclose(bent, np.expm1(normals * [1, -0.5]) / [1, -0.5], rtol=1e-12)
    options = {"fusers": ["rrf", "zmean"], "seed": 1, "common": True}
    a, b = (fr.simulate(scenario, 9, **options).fused_auc for scenario in (plain, skewed))
    np.testing.assert_array_equal(a[:, 0], b[:, 0])
    assert (a[:, 1] != b[:, 1]).all()


def test_observed_scores_keep_their_correlation_unless_one_is_given():
    source = fr.Scenario(1500, 3000, 0.8, models=5, correlation=0.7)
    labels, scores = fr.sample(source, seed=1)
    rows = {"positive": scores[labels], "negative": scores[~labels]}
    observed = fr.auc(labels, fr.fuse(scores, "avg"))
    kept, dropped = (
        fr.simulate(fr.Scenario(300, 600, scores=rows, **given), 100, fusers=["avg"], seed=1)
        for given in ({}, {"correlation": 0})
    )
    assert kept.fused_auc.mean() == pytest.approx(observed, abs=0.005)
    assert dropped.fused_auc.mean() > observed + 0.1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"copula_df": 0.5}, "copula_df must lie between 1"),
        ({"copula_df": {"negatives": 4}}, "did you mean 'negative'"),
        ({"skew": [1, 2, 3]}, "one for each model"),
        ({"skew": 9}, "skew must lie"),
    ],
)
def test_bad_values_are_named(given, message):
    with pytest.raises(fr.InputError, match=message):
        fr.Scenario(5, 50, [0.9, 0.6], **given)
