import csv
import dataclasses
import pickle
from importlib import resources

import numpy as np
import pytest
from scipy import stats

import fastrank as fr
from tests import naive

HEADLINE = [0.9, 0.9, 0.9, 0.5, 0.5]
SMALL = fr.Scenario(5, 45, [0.9, 0.6])


def assert_same(a, b):
    assert (a.scenario, a.fusers, a.seed, a.replicates) == (
        b.scenario,
        b.fusers,
        b.seed,
        b.replicates,
    )
    np.testing.assert_array_equal(a._values, b._values)
    for first, second in zip(a._tally, b._tally, strict=True):
        np.testing.assert_array_equal(first, second)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("positives", "replicates", "expected"),
    [(20, 200_000, [0.9285, 0.9302, 0.9587]), (500, 20_000, [0.7923, 0.9378, 0.8957])],
)
def test_reference_means(positives, replicates, expected):
    result = fr.simulate(fr.Scenario(positives, 1000 - positives, HEADLINE), replicates, seed=1)
    errors = stats.sem(result.metric("auc"))
    # The reference values are themselves good to 0.0002.
    assert np.all(np.abs(result.fused_auc.mean(0) - expected) < 0.0002 + 4 * errors[5:])
    assert np.all(np.abs(result.model_auc.mean(0) - HEADLINE) < 4 * errors[:5])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("positives", "negatives", "auc"), [(1, 3, 0.8), (20, 980, 0.9), (30, 30, 0.3)]
)
def test_rank_distributions_fit_the_exact_formula_and_no_other(positives, negatives, auc):
    def counts(value):
        scenario = fr.Scenario(positives, negatives, value)
        return fr.simulate(scenario, 400_000, fusers=[], seed=1, keep="summary").positive_counts[0]

    exact = naive.rank_distribution(positives, negatives, auc)
    assert naive.chi_square(counts(auc), exact) > 1e-3
    assert naive.chi_square(counts(auc + 0.005), exact) < 1e-6


def test_the_null_distribution_of_u():
    result = fr.simulate(fr.Scenario(3, 3, 0.5), 100_000, fusers=[], seed=1)
    counts = np.bincount(np.rint(result.model_auc[:, 0] * 9).astype(int))
    assert naive.chi_square(counts, np.array([1, 1, 2, 3, 3, 3, 3, 2, 1, 1]) / 20) > 1e-3


def test_table_1_shifts():
    labels, scores = fr.sample(fr.Scenario(10**6, 10**6, [0.9, 0.8, 0.7]), seed=1)
    bound = 4 * np.sqrt(0.5 / 10**6)
    np.testing.assert_allclose(scores[labels].mean(0), [1.281552, 0.841621, 0.524401], atol=bound)
    np.testing.assert_allclose(scores[~labels].mean(0), 0, atol=bound)
    np.testing.assert_allclose([scores[labels].var(0), scores[~labels].var(0)], 0.5, atol=bound)


def test_table_2():
    lines = (resources.files("fastrank._data") / "table2.csv").read_text().splitlines()
    table = np.array(list(csv.reader(lines))[1:], np.int64)
    positive = table[:, 0] == 1

    def auc(ranks):
        return fr.auc(positive, -ranks)

    printed = [0.8667, 0.8533, 0.8267, 0.44, 0.4267, 0.88, 0.8533, 0.92]
    np.testing.assert_allclose([auc(column) for column in table.T[1:]], printed, atol=5e-5)
    expected = {"min": 131 / 150, "avg": 127 / 150, "minavg": 68 / 75, "minavg_raw": 139 / 150}
    expected |= {"product": 14 / 15, "max": 56 / 75, "median": 39 / 50}
    for label, value in expected.items():
        assert fr.auc(positive, fr.fuse(-table[:, 1:6], label)) == value


@pytest.mark.parametrize("ties", ["midrank", "random"])
def test_threads_replicates_and_other_fusers_change_no_bit(ties):
    options = {"seed": 3, "ties": ties, "metrics": ["ap"]}
    first = fr.simulate(SMALL, 5000, threads=1, **options)
    for threads in (2, 3, 7):
        assert_same(fr.simulate(SMALL, 5000, threads=threads, **options), first)
    other = fr.simulate(SMALL, 100, fusers=["rrf", "minavg", "maxavg", "min"], seed=3, ties=ties)
    np.testing.assert_array_equal(other.fused_auc[:, [3, 1]], first.fused_auc[:100, [0, 2]])
    alone = fr.simulate(SMALL, 100, fusers=[], seed=3)
    np.testing.assert_array_equal(alone.model_auc, first.model_auc[:100])


def test_a_scenario_is_its_rounded_numbers_and_options_that_differ_from_defaults():
    spelt = fr.Scenario(
        5.0, np.int8(45), (0.3 * 3, np.float32(0.6)), correlation=np.eye(2), spread=[1, 1]
    )
    assert spelt == SMALL
    assert_same(fr.simulate(spelt, 10, seed=1), fr.simulate(SMALL, 10, seed=1))
    a, b = (fr.simulate(fr.Scenario(5, 45, [0.9, auc]), 4000, seed=1) for auc in (0.6, 0.61))
    assert stats.pearsonr(a.model_auc[:, 0], b.model_auc[:, 0]).pvalue > 1e-3


@pytest.mark.parametrize(
    "seed", [None, 2**100, np.random.SeedSequence(4), np.random.default_rng(4)]
)
def test_any_seed_settles_to_an_integer_that_replays(seed):
    result = fr.simulate(SMALL, 10, seed=seed)
    assert type(result.seed) is int
    assert_same(fr.simulate(SMALL, 10, seed=result.seed), result)


def test_results_are_frozen_picklable_and_readable():
    result = pickle.loads(pickle.dumps(fr.simulate(SMALL, 10, seed=1)))
    assert_same(result, fr.simulate(SMALL, 10, seed=1))
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.seed = 2
    with pytest.raises(ValueError, match="read-only"):
        result.model_auc[0] = 0
    assert "10 dense replicates of Scenario(positives=5, negatives=45, auc=[0.9, 0.6])" in repr(
        result
    )
    assert f"{result.fused_auc[:, 2].mean():.5f}" in repr(result)


@pytest.mark.parametrize(
    ("options", "use", "named"),
    [
        ({"keep": "summary"}, lambda r: r.fused_auc, "keep="),
        ({"bins": None}, lambda r: r.negative_counts, "bins="),
        ({}, lambda r: r.metric("tpr@1e-3"), r"metrics=\['tpr@0.001'\]"),
        ({}, lambda r: r.fused_positive_counts, "fused_counts="),
    ],
)
def test_data_not_kept_names_the_option(options, use, named):
    with pytest.raises(fr.InputError, match=named):
        use(fr.simulate(SMALL, 2, **options))


def test_moments_hold_the_most_replicates_without_overflow():
    result = fr.simulate(SMALL, 1000, seed=1, keep="summary")
    total = result._tally.copy()
    for _ in range(30):  # The same thousand replicates, 2**30 times over.
        total.absorb(total.copy())
    count = 1000 * 2**30
    found = dataclasses.replace(result._estimates, moments=total.moments, replicates=count)
    for many, few in zip(found, result.summary(), strict=True):
        assert many.mean == few.mean
        assert many.se == pytest.approx(few.se * np.sqrt(999 / (count - 1)), rel=1e-12)
