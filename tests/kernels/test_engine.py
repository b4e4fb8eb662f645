"""The whole pass against SciPy and exact arithmetic, replicate by replicate."""

import math
import statistics

import numpy as np
import pytest
from scipy import stats

import fastrank as fr
from tests import naive

SIMPLE = ["min", "max", "avg", "median", "minavg", "maxavg", "minavg_raw", "product", "rrf", "vote"]


def every_fuser(models):
    weights = [round(0.1 * (m % 7), 1) + (m == 0) for m in range(models)]
    return [
        *SIMPLE,
        fr.Fuser("rrf", k=0.5),
        fr.Fuser("blend", weight=0.3),
        fr.Fuser("blend", weight=0.123456789012),
        fr.Fuser("order", k=(models + 1) // 2),
        fr.Fuser("weighted", weights=weights),
        fr.Fuser("vote", weights=weights, top=0.3),
    ]


def random_scenario(seed):
    rng = np.random.default_rng(seed)
    sizes = (10 ** rng.uniform(0, 2.5, 2)).astype(int)
    return fr.Scenario(*sizes, auc=rng.uniform(0.2, 0.99, rng.integers(1, 9)))


OBSERVED = {"positive": [[3, 1], [2, 1], [0, 0]], "negative": [[1, 0], [2, 0], [0, 1], [-1, 0]]}
SCENARIOS = [
    fr.Scenario(1, 1, 0.5),
    fr.Scenario(1, 200, [0.9, 0.6]),
    fr.Scenario(200, 1, [0.9, 0.6, 0.7]),
    fr.Scenario(30, 100, 0.8),
    fr.Scenario(9, 60, np.linspace(0.4, 0.9, 64)),
    fr.Scenario(100, 300, [0.001, 0.999]),
    fr.Scenario(1100, 1101, [0.999, 0.5, 0.9]),
    fr.Scenario(21, 79, [0.9, 0.8, 0.5], correlation={"positive": 0.6, "negative": -0.3}),
    fr.Scenario(21, 79, [0.9, 0.9], correlation=1),
    fr.Scenario(21, 79, [0.9, 0.3], spread=[3, 0.2]),
    fr.Scenario(21, 79, [0.999, 0.001, 0.7], family="exponential", correlation=0.4),
    fr.Scenario(21, 79, scores=OBSERVED, correlation=0.2),
    *map(random_scenario, range(10)),
]


def naive_ranks(scenario, seed, replicate, fusers):
    labels, scores = fr.sample(scenario, seed=seed, replicate=replicate)
    assert all(len(set(column)) == len(labels) for column in scores.T)
    ranks = naive.ranks(scores)
    fused = [naive.fuse(ranks, f.name, **f.parameters) for f in map(fr.Fuser, fusers)]
    return labels, np.column_stack([ranks, *fused])


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
def test_ranks_counts_and_aucs_equal_scipys(scenario):
    fusers, models = every_fuser(scenario.models), scenario.models
    result = fr.simulate(scenario, 2, fusers=fusers, seed=5, threads=1)
    counts = np.zeros((2, models, scenario.observations), np.int64)
    for replicate in range(2):
        labels, ranks = naive_ranks(scenario, 5, replicate, fusers)
        np.add.at(
            counts, (labels[:, None] * 1, range(models), ranks[:, :models].astype(int) - 1), 1
        )
        np.testing.assert_array_equal(
            result.model_auc[replicate], naive.auc(labels, ranks)[:models]
        )
        np.testing.assert_array_equal(
            result.fused_auc[replicate], naive.auc(labels, ranks)[models:]
        )
    np.testing.assert_array_equal(result.negative_counts, counts[0])
    np.testing.assert_array_equal(result.positive_counts, counts[1])


@pytest.mark.slow
def test_a_long_ranking_with_equal_draws_equals_scipys():
    scenario = fr.Scenario(300_000, 900_000, [0.999, 0.5])
    result = fr.simulate(scenario, 1, fusers=["avg"], seed=1, threads=1)
    labels, scores = fr.sample(scenario, seed=1)
    ranks = naive.ranks(scores)
    for model in range(2):
        found = np.flatnonzero(result.positive_counts[model]) + 1
        np.testing.assert_array_equal(found, np.sort(ranks[labels, model]))
    assert result.fused_auc[0, 0] == naive.auc(labels, ranks.sum(1))

    # Where a positive and a negative drew the same key, either comes first as often.
    order = np.argsort(scores[:, 1])
    tied = (np.diff(scores[order, 1]) < 1e-9) & (labels[order[1:]] != labels[order[:-1]])
    assert tied.sum() > 2000
    assert stats.binomtest(int(labels[order[1:]][tied].sum()), int(tied.sum())).pvalue > 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS[1:4] + SCENARIOS[6:8] + SCENARIOS[-4:], ids=str)
def test_metrics_equal_scikit_learns(scenario):
    fusers = ["min", "minavg", "vote", "product"]
    size = scenario.observations
    metrics = ["tpr@0", "tpr@0.29", "tpr@1", "pauc@0.1", "pauc@1", "ap", "precision@1"]
    metrics += [f"precision@{size // 2}", f"precision@{size}"]
    result = fr.simulate(scenario, 2, fusers=fusers, metrics=metrics, seed=6, threads=1)
    labels, ranks = naive_ranks(scenario, 6, 1, fusers)
    for label in metrics:
        expected = [naive.metric(labels, column, label) for column in ranks.T]
        np.testing.assert_allclose(result.metric(label)[1], expected, atol=1e-9, err_msg=label)


def test_random_ties_are_unbiased_and_leave_other_orders_alone():
    scenario, fusers = fr.Scenario(5, 15, [0.8, 0.7, 0.5]), ["min", "avg", "vote", "product"]
    shared = fr.simulate(scenario, 20_000, fusers=fusers, seed=1)
    broken = fr.simulate(scenario, 20_000, fusers=[*fusers, "minavg"], seed=1, ties="random")
    np.testing.assert_array_equal(shared.model_auc, broken.model_auc)
    np.testing.assert_allclose(broken.fused_auc * 75, np.round(broken.fused_auc * 75))
    change = broken.fused_auc[:, :4] - shared.fused_auc
    assert change.std(0).min() > 0
    assert stats.ttest_1samp(change, 0).pvalue.min() > 1e-3
    for replicate in range(20):
        labels, ranks = naive_ranks(scenario, 1, replicate, fusers)
        tied_pairs = (ranks[labels, None, 3:] == ranks[~labels, 3:]).sum((0, 1))
        assert np.all(np.abs(change[replicate]) <= tied_pairs / 150 + 1e-12)


def test_fused_counts_hold_the_ranks_that_give_the_fused_auc():
    scenario, fusers = fr.Scenario(10, 50, [0.9, 0.7, 0.5]), ["min", "avg", "minavg"]
    result = fr.simulate(scenario, 500, seed=1, ties="random", fused_counts=True)
    rank_sums = result.fused_positive_counts @ np.arange(1, 61) / 500
    np.testing.assert_allclose(1 - (rank_sums - 55) / 500, result.fused_auc.mean(0))

    # With midranks, each positive is counted somewhere within its tie.
    result = fr.simulate(scenario, 1, seed=1, fused_counts=True)
    labels, ranks = naive_ranks(scenario, 1, 0, fusers)
    for counts, column in zip(result.fused_positive_counts, ranks[:, 3:].T, strict=True):
        np.testing.assert_array_equal(np.sort(column)[counts == 1], np.sort(column[labels]))
    assert np.all(result.fused_positive_counts + result.fused_negative_counts == 1)


@pytest.mark.parametrize("bins", [1, 7, 5000, "log:9", "log:299", [2, 11, 101, 9999], [1]], ids=str)
def test_bins_gather_the_ranks(bins):
    scenario = fr.Scenario(40, 260, [0.9, 0.6])
    full, binned = (fr.simulate(scenario, 50, seed=1, bins=b) for b in ("ranks", bins))
    edges = binned.rank_edges
    assert (edges[0], edges[-1]) == (1, 301)
    assert np.all(np.diff(edges) > 0)
    for name in ("positive_counts", "negative_counts"):
        expected = np.add.reduceat(getattr(full, name), edges[:-1] - 1, axis=1)
        np.testing.assert_array_equal(getattr(binned, name), expected)


def test_moments_and_quantiles_match_the_rows():
    scenario, options = fr.Scenario(7, 93, [0.9, 0.6]), {"seed": 2, "metrics": ["ap"]}
    rows = fr.simulate(scenario, 3000, **options)
    sums = fr.simulate(scenario, 3000, keep="summary", threads=2, **options)
    assert sums.summary() == rows.summary()
    assert len(rows.summary()) == 2 * (5 + 3)
    for row in rows.summary():
        columns = dict(zip(rows.rankers, rows.metric(row.metric).T, strict=True))
        values = columns[row.ranker] - columns.get(row.versus, 0)
        assert row.mean == pytest.approx(statistics.fmean(values), abs=1e-13)
        assert row.se == pytest.approx(statistics.stdev(values) / math.sqrt(3000), rel=1e-10)
    levels = [0, 0.025, 0.5, 0.975, 1]
    assert np.abs(sums.auc_quantiles(levels) - rows.auc_quantiles(levels)).max() <= 0.0005
