"""The lattice's words and normals, and that each replicate alone is an exact draw."""

import numba
import numpy as np
import pytest
from scipy import stats

import fastrank as fr
from fastrank.kernels._pass.lattice import STREAMS, fill_lattice, generating_vector, invert_normal
from fastrank.kernels._random import LATTICE, tie_salt
from tests import naive

KEY = np.uint64(0x0123456789ABCDEF)


@numba.njit
def words_and_salt(counts, vector, replicate, lattice):
    out = np.empty(256, np.uint32)
    fill_lattice(out, counts, KEY, 2, vector, replicate)
    return out, tie_salt(KEY, LATTICE, lattice)


@numba.njit
def normals_of(words):
    out = words.copy()
    invert_normal(out)
    return out.view(np.float32)


@pytest.mark.parametrize("run", [1, 2, 4])
@pytest.mark.parametrize("group", [0, 5, 16 * 37 + 3, 16 * 2**32 + 17])
def test_words_equal_their_twins(run, group):
    (turn, stream), vector = divmod(group, STREAMS), generating_vector(40)
    laps, first = divmod(turn * run, 2**32)
    found, salt = words_and_salt((7, 90, run), vector, group * run, stream + STREAMS * laps)
    shifts = naive.words(7 * run + 90, int(KEY), LATTICE + 2, stream + STREAMS * laps)
    common = int(vector[2]), int(salt)
    expected = [naive.lattice_words(shifts[:7], range(7), first + i, *common) for i in range(run)]
    point = turn * min(run, 2) % 2**32
    expected.append(naive.lattice_words(shifts[7 * run :], range(7, 97), point, *common))
    np.testing.assert_array_equal(found[: 7 * run + 90], np.concatenate(expected))


def test_normals_are_the_quantiles_of_their_words():
    tails = (2 ** np.random.default_rng(1).uniform(0, 31, 2**16)).astype(np.uint32)
    words = np.concatenate([tails, ~tails, np.arange(64, dtype=np.uint32) + np.uint32(2**31 - 32)])
    assert np.abs(normals_of(words) - stats.norm.ppf((words + 0.5) / 2**32)).max() < 2e-6


def test_no_two_models_move_together():
    vector = generating_vector(1025)
    assert (vector % 2).all()
    assert len(set(vector.tolist())) == 1025


SUBTYPES = [{"share": 0.3, "auc": [0.99, 0.5]}, {"share": 0.7, "auc": [0.6, 0.9]}]
ROWS = {"positive": [[3, 1], [2, 1], [0, 0]], "negative": [[1, 0], [2, 0], [0, 1], [-1, 0]]}
SCENARIOS = [
    fr.Scenario(12, 18, [0.9, 0.6]),
    fr.Scenario(4, 40, [0.9, 0.6], spread=2, correlation={"positive": 0.7, "negative": -0.4}),
    fr.Scenario(2, 2100, [0.95, 0.6], family="exponential", correlation=0.4),
    fr.Scenario(3, 3000, subtypes=SUBTYPES),
    fr.Scenario(6, 30, scores=ROWS, correlation=0.3),
    fr.Scenario(6, 30, scores=ROWS, family="resampled"),
]


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
@pytest.mark.parametrize("fusers", [[], ["min", "minavg", "median"]])
def test_sample_gives_the_scores_that_were_ranked(scenario, fusers):
    options = {"seed": 4, "method": "lattice"}
    result = fr.simulate(scenario, 140, fusers=fusers, keep="ranks", threads=1, **options)
    for replicate in (0, 1, 2, 7, 139):
        labels, scores = fr.sample(scenario, replicate=replicate, **options)
        ranks = naive.ranks(scores)
        ranks = np.column_stack([ranks, *(naive.fuse(ranks, fuser) for fuser in fusers)])
        np.testing.assert_array_equal(result.positive_ranks[replicate], ranks[labels].T)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
def test_each_replicate_alone_has_the_scenarios_distribution(scenario):
    """One replicate of each stream is independent of the rest, so the usual tests apply."""
    options = {"fusers": ["min", "avg"], "threads": 1, "keep": "ranks"}
    runs = [fr.simulate(scenario, 256, seed=s, method="lattice", **options) for s in range(40)]
    dense = fr.simulate(scenario, 3000, seed=1, **options)
    law = fr.exact.rank_distribution(scenario).positive
    for number in (0, 7, 14):
        chosen = [np.flatnonzero(runs[0].stream == stream)[number] for stream in range(STREAMS)]
        aucs = np.concatenate([run.metric("auc")[chosen] for run in runs])
        assert stats.ks_2samp(aucs, dense.metric("auc"), method="asymp").pvalue.min() > 1e-4
        ranks = np.concatenate([run.positive_ranks[chosen, :2, 0] for run in runs]).astype(int)
        for model in range(0 if scenario.scores else 2):
            counts = np.bincount(ranks[:, model] - 1, minlength=scenario.observations)
            assert naive.chi_square(counts, law[model]) > 1e-4
    shares = np.array([run.positive_counts.cumsum(1) for run in runs]) / 256 / scenario.positives
    marks = [scenario.observations // part for part in (10, 3, 2)]
    assert stats.ttest_1samp(shares[..., marks], law.cumsum(1)[None, :, marks]).pvalue.min() > 1e-4


def test_correlations_survive_the_turn_of_the_lattice():
    matrix = [[1, 0.7, -0.2], [0.7, 1, 0.1], [-0.2, 0.1, 1]]
    scenario = fr.Scenario(20_000, 90_000, [0.9, 0.3, 0.5], correlation=matrix)
    labels, scores = fr.sample(scenario, seed=1, replicate=37, method="lattice")
    for rows in scores[labels], scores[~labels]:
        np.testing.assert_allclose(2 * np.cov(rows.T), matrix, atol=4 * (2 / len(rows)) ** 0.5)
