"""Cascades in the dense pass against real scores, and in the thinned pass against the dense one."""

import numpy as np
import pytest

import fastrank as fr
from tests import naive

AUC = [0.85, 0.93, 0.98]
COMBINES = [None, "product", "min", "median", "minavg", "rrf", "ecr", "vote(top=0.25)", "order(3)"]
COMBINES += ["weighted([1, 2, 3])", "zmean", "zmax", "minmax"]
ROWS = np.random.default_rng(1).normal(size=(2, 3000, 3)) + np.array([2, 0])[:, None, None]
TRAITS = {
    "plain": {"auc": AUC, "correlation": 0.4},
    "student": {"auc": AUC, "copula_df": 4, "family": "exponential"},
    "ratings": {"auc": AUC, "ratings": [[1e-3, 0.01, 0.04, 0.3], 200, 0], "top": [1, 1, 0.5]},
    "listed": {"auc": AUC, "top": [0.004, 0.5, 1]},
    "look-alikes": {"auc": AUC, "negative_subtypes": [{"share": 1e-3, "fools": [1, 2]}]},
    "resampled": {"scores": {"positive": ROWS[0], "negative": ROWS[1]}, "family": "resampled"},
}


@pytest.mark.parametrize("method", ["dense", "lattice"])
@pytest.mark.parametrize("name", TRAITS)
def test_the_dense_pass_gives_what_fuse_gives_for_its_scores(name, method):
    scenario = fr.Scenario(25, 700, **TRAITS[name])
    fusers = ["minavg", "cascade(models=[3, 1], keep=0.05)", "cascade(models=[2])"]
    fusers += [fr.Fuser("cascade", keep=[150, 33], combine=combine) for combine in COMBINES]
    options = {"seed": 1, "method": method}
    result = fr.simulate(scenario, 4, fusers=fusers, keep="ranks", fused_counts=True, **options)
    assert (result.fused_positive_counts.sum(1) == 4 * 25).all()
    for replicate, found in enumerate(result.positive_ranks[:, 3:]):
        labels, scores = fr.sample(scenario, replicate=replicate, **options)
        np.testing.assert_array_equal(found[3], naive.cascade(scores, [150, 33])[labels])
        for fuser, ranks in zip(fusers, found, strict=True):
            np.testing.assert_array_equal(ranks, 726 - fr.fuse(scores, fuser)[labels], fuser)


@pytest.mark.parametrize("combine", ["stack([1, -0.5, 2])", "likelihood(auc=0.9, prevalence=0.1)"])
def test_fusers_with_tables_agree_to_the_tables_precision(combine):
    scenario, fuser = (
        fr.Scenario(25, 700, AUC),
        fr.Fuser("cascade", keep=[150, 33], combine=combine),
    )
    (found,) = fr.simulate(scenario, 1, fusers=[fuser], keep="ranks", seed=1).positive_ranks
    labels, scores = fr.sample(scenario, seed=1)
    np.testing.assert_allclose(found[-1], 726 - fr.fuse(scores, fuser)[labels], atol=1)


def test_sixteen_stages_fit_the_buffers():
    scenario = fr.Scenario(5, 40, 0.8, models=16)
    fuser = fr.Fuser("cascade", keep=list(range(40, 10, -2)), combine="median")
    (found,) = fr.simulate(scenario, 1, fusers=[fuser], keep="ranks", seed=1).positive_ranks
    labels, scores = fr.sample(scenario, seed=1)
    np.testing.assert_array_equal(found[-1], 46 - fr.fuse(scores, fuser)[labels])


def test_random_ties_fill_a_cut_without_regard_to_class():
    scenario = fr.Scenario(50, 950, [0.5, 0.999999], ratings=[2, 0])
    options = {"fusers": ["cascade(keep=100)"], "metrics": ["hits@50"], "ties": "random", "seed": 1}
    row = fr.simulate(scenario, 2000, **options).summary()[-1]
    assert abs(row.mean - 5) < 4 * row.se


def test_thinned_rows_that_drop_out_keep_their_rank_and_the_rest_fill_the_cuts():
    scenario, keep = fr.Scenario(200, 10**9, [0.97, 0.99, 0.999], correlation=0.4), [10**6, 300]
    fusers = [fr.Fuser("cascade", models=[1, 2], keep=keep[0]), fr.Fuser("cascade", keep=keep)]
    result = fr.simulate(scenario, 40, fusers=fusers, keep="ranks", seed=1)
    first, *_, second, third = np.moveaxis(result.positive_ranks, 1, 0)
    for earlier, later, most in (first, second, keep[0]), (second, third, keep[1]):
        passed = earlier <= most
        np.testing.assert_array_equal(later[~passed], earlier[~passed])
        assert passed.any()
        assert later[passed].max() <= most
    alone = fr.simulate(scenario, 40, fusers=["min", fusers[1]], keep="ranks", seed=1, threads=1)
    np.testing.assert_array_equal(alone.positive_ranks[:, -1], third)


def assert_thinning_agrees(scenario, fusers, replicates, **options):
    options |= {"fusers": fusers, "metrics": ["hits@20", "recall@400", "ap"], "seed": 1}
    thinned, dense = (
        fr.simulate(scenario, count, method=method, bins=None, **options)
        for method, count in (("thinned", 512), ("dense", replicates))
    )
    assert thinned.method == "thinned"
    for ours, theirs in zip(thinned.summary(), dense.summary(), strict=True):
        if not ours.versus:
            assert abs(ours.mean - theirs.mean) < 4 * np.hypot(ours.se, theirs.se), (ours, theirs)


@pytest.mark.slow
@pytest.mark.parametrize("name", TRAITS)
def test_thinning_agrees_with_drawing_everything(name):
    keeps = [5000, 400], [5000, 15], [140, 60], [10**6, 2000]
    fusers = [fr.Fuser("cascade", keep=keep) for keep in keeps]
    fusers += [fr.Fuser("cascade", keep=keeps[0], combine="product")]
    assert_thinning_agrees(fr.Scenario(60, 10**5, **TRAITS[name]), fusers, 400)


@pytest.mark.slow
def test_thinning_agrees_under_every_way_to_combine():
    fusers = [fr.Fuser("cascade", keep=[5000, 400], combine=combine) for combine in COMBINES[2:]]
    assert_thinning_agrees(fr.Scenario(60, 10**5, **TRAITS["plain"]), fusers, 400)


@pytest.mark.slow
def test_thinning_agrees_with_random_ties():
    scenario = fr.Scenario(60, 10**5, [*AUC, 0.99], ratings=[8, 8, 8, 0], correlation=0.3)
    assert_thinning_agrees(scenario, ["cascade(keep=[5000, 800, 100])"], 300, ties="random")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keep", "hits"), [([10**6, 1000], 68.8), ([10**5, 1900], 52.8), ([1_500_000, 500], 58.5)]
)
def test_a_billion_rows_against_numpy_that_draws_the_top_of_the_first_model(keep, hits):
    scenario = fr.Scenario(1000, 10**9, [0.95, 0.99, 0.999], correlation=0.4)
    fusers = [fr.Fuser("cascade", keep=keep)]
    row = fr.simulate(scenario, 512, fusers=fusers, metrics=["hits@100"], seed=1).summary()[-1]
    assert abs(row.mean - hits) < 3 * np.hypot(row.se, 0.4)
