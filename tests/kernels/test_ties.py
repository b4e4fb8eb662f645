"""Ratings, short lists, subtypes and resampled rows, against their scores and against theory."""

import itertools

import numpy as np
import pytest
from scipy import stats

import fastrank as fr
from tests import naive

RNG = np.random.default_rng(1)
FEW = {"positive": RNG.integers(2, 9, (12, 2)) / 4, "negative": RNG.integers(7, size=(30, 2)) / 4}
MANY = {"positive": RNG.normal(1, 1, (300, 2)), "negative": RNG.normal(0, 1, (700, 2)).round(2)}
SUBTYPES = [{"share": 0.25, "auc": [0.99, 0.5]}, {"share": 0.75, "auc": [0.6, 0.9]}]
ALONE = [
    {"auc": [0.9, 0.6], "ratings": 5},
    {"auc": [0.9, 0.6], "ratings": [[0.01, 0.1, 0.5], 0], "correlation": 0.5, "spread": 2},
    {"auc": [0.9, 0.6], "ratings": [2, 256], "family": "exponential"},
    {"auc": [0.9, 0.6], "top": [0.2, 1]},
    {"subtypes": SUBTYPES},
    {"subtypes": SUBTYPES, "family": "exponential", "correlation": 0.4},
    {"subtypes": SUBTYPES, "ratings": 3, "spread": 0.5},
    {"subtypes": SUBTYPES, "top": 0.3},
    {"scores": FEW, "ratings": 4},
    {"scores": FEW, "top": 0.25},
    {"scores": FEW, "family": "resampled"},
    {"scores": MANY, "family": "resampled"},
]
TOGETHER = [
    {"auc": [0.9, 0.6], "ratings": [0.01, 0.1], "top": 0.2, "correlation": 0.3},
    {"scores": FEW, "family": "resampled", "top": 0.3},
    {"scores": FEW, "family": "resampled", "ratings": 3},
    {"scores": MANY, "family": "resampled", "ratings": 9, "top": 0.5},
]


@pytest.mark.slow
@pytest.mark.parametrize("traits", ALONE + TOGETHER)
@pytest.mark.parametrize("method", ["dense", "lattice"])
def test_scipy_reproduces_every_replicate_from_its_scores(traits, method):
    fusers = ["min", "minavg", "median", "product", "rrf", "vote"]
    for sizes in (1, 1), (9, 70), (60, 4):
        scenario, options = fr.Scenario(*sizes, **traits), {"seed": 2, "method": method}
        result = fr.simulate(scenario, 3, fusers=fusers, metrics=["ap"], keep="ranks", **options)
        labels, scores = fr.sample(scenario, replicate=2, **options)
        ranks = naive.ranks(scores)
        ranks = np.column_stack([ranks, *(naive.fuse(ranks, fuser) for fuser in fusers)])
        np.testing.assert_array_equal(result.positive_ranks[2], ranks[labels].T)
        np.testing.assert_array_equal(result.metric("auc")[2], naive.auc(labels, ranks))
        assert result.metric("ap")[2, 0] == pytest.approx(naive.metric(labels, ranks[:, 0], "ap"))


@pytest.mark.parametrize("traits", ALONE + TOGETHER)
def test_each_positive_is_counted_at_its_own_rank_within_its_tie(traits):
    scenario = fr.Scenario(25, 35, **traits)
    labels, scores = fr.sample(scenario, seed=3)
    counts = fr.simulate(scenario, 1, fusers=[], seed=3).positive_counts
    for row, ranks in zip(counts, naive.ranks(scores).T, strict=True):
        np.testing.assert_array_equal(np.sort(ranks)[row == 1], np.sort(ranks[labels]))


@pytest.mark.slow
@pytest.mark.parametrize("traits", ALONE)
def test_simulations_agree_with_exact_results(traits):
    scenario = fr.Scenario(6, 34, **traits)
    result = fr.simulate(scenario, 20_000, fusers=[], seed=1)
    for counts, law in zip(
        result.positive_counts, fr.exact.rank_distribution(scenario).positive, strict=True
    ):
        assert naive.chi_square(counts, law) > 1e-4
    assert (
        stats.ttest_1samp(result.model_auc, [fr.exact.expected_auc(scenario)]).pvalue.min() > 1e-4
    )
    if not scenario.top:
        squares = (result.model_auc - fr.exact.expected_auc(scenario)) ** 2
        assert stats.ttest_1samp(squares, [fr.exact.auc_variance(scenario)]).pvalue.min() > 1e-4


def test_grades_have_the_stated_rates_and_keep_the_latent_auc():
    scenario = fr.Scenario(40_000, 40_000, [0.9, 0.9], ratings=[5, [0.01, 0.1, 0.5]])
    labels, scores = fr.sample(scenario, seed=1)
    for column, cuts in zip(scores.T, ([0.2, 0.4, 0.6, 0.8], [0.01, 0.1, 0.5]), strict=True):
        lifted = stats.norm.cdf(stats.norm.ppf(cuts) + 2**0.5 * stats.norm.ppf(0.9))
        for rows, rates in (~labels, cuts), (labels, lifted):
            counts = np.bincount(column[rows].astype(int))[:0:-1]
            assert naive.chi_square(counts, np.diff([0, *rates, 1])) > 1e-4


def test_a_short_list_ranks_its_share():
    _, scores = fr.sample(fr.Scenario(20, 980, [0.9, 0.5], top=[0.05, 0.1]), seed=1)
    assert (scores > scores.min(0)).sum(0).tolist() == [50, 100]


@pytest.mark.parametrize("method", ["dense", "lattice"])
def test_a_positive_has_one_subtype_for_all_models(method):
    sharp = [{"share": 0.3, "auc": [1 - 1e-11, 0.5]}, {"share": 0.7, "auc": [0.5, 1 - 1e-11]}]
    labels, scores = fr.sample(fr.Scenario(5000, 10, subtypes=sharp), seed=1, method=method)
    high = scores[labels] > 3.35  # Nearly five standard deviations from either mean.
    assert (high.sum(1) == 1).all()
    assert stats.binomtest(int(high[:, 0].sum()), 5000, 0.3).pvalue > 1e-4


def test_sparse_draws_subtypes():
    scenario = fr.Scenario(6, 34, subtypes=SUBTYPES)
    result = fr.simulate(scenario, 5000, fusers=[], method="sparse", seed=1)
    for counts, law in zip(
        result.positive_counts, fr.exact.rank_distribution(scenario).positive, strict=True
    ):
        assert naive.chi_square(counts, law) > 1e-4


@pytest.mark.parametrize("method", ["dense", "lattice"])
def test_whole_rows_are_resampled_evenly_within_their_class(method):
    rows = {"positive": [[5, 1], [2, 7], [2, 1]], "negative": [[1, 1], [0, 3]]}
    scenario = fr.Scenario(3000, 2000, scores=rows, family="resampled")
    labels, scores = fr.sample(scenario, seed=1, method=method)
    for drawn, given in zip((scores[labels], scores[~labels]), rows.values(), strict=True):
        found, counts = np.unique(drawn, axis=0, return_counts=True)
        assert found.tolist() == sorted(given)
        assert stats.chisquare(counts).pvalue > 1e-4
    for order in itertools.permutations(rows["positive"]):
        assert (
            fr.Scenario(3000, 2000, scores=rows | {"positive": order}, family="resampled")
            == scenario
        )
