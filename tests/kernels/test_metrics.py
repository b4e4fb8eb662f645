"""The top-of-list metrics, DeLong's test in the pass, and sums of any size."""

import statistics
from fractions import Fraction

import numba
import numpy as np
import pytest
from sklearn.metrics import ndcg_score

import fastrank as fr
from tests import naive
from tests.observed.test_delong import welch_pvalue

METRICS = ["recall@3", "hits@4", "ef@0.25", "ef@1", "bedroc@20", "bedroc@1", "ndcg@5", "mrr"]
METRICS += ["depth@0.5", "depth@0.6", "depth@1"]
FUSERS = ["min", "vote(top=0.3)"]


def ranked(scenario, replicate):
    labels, scores = fr.sample(scenario, seed=1, replicate=replicate)
    ranks = naive.ranks(scores)
    fused = naive.fuse(ranks, "min"), naive.fuse(ranks, "vote", top=0.3)
    return labels, np.column_stack([ranks, *fused])


def test_rdkits_values():
    """From `CalcBEDROC` and `CalcEnrichment` in rdkit.ML.Scoring."""
    labels = np.isin(np.arange(150), [0, 2, 3, 9, 17, 40, 41, 88])
    expected = {"bedroc@20": 0.5424688404605345, "bedroc@1": 0.8051821938866772}
    expected |= {"bedroc@160.9": 0.7614232309573836}
    expected |= {"ef@0.01": 9.375, "ef@0.05": 7.03125, "ef@0.3": 2.9166666666666665}
    for label, value in expected.items():
        assert fr.metric(labels, -np.arange(150), label) == pytest.approx(value, rel=1e-12)


@pytest.mark.parametrize("ratings", [None, 3])
def test_a_tie_gives_the_mean_over_its_orders(ratings):
    scenario = fr.Scenario(4, 9, [0.8, 0.4], ratings=ratings)
    result = fr.simulate(scenario, 6, fusers=FUSERS, metrics=METRICS, seed=1)
    for replicate in range(6):
        labels, ranks = ranked(scenario, replicate)
        for label in METRICS:
            expected = [naive.mean_over_orders(labels, column, label) for column in ranks.T]
            np.testing.assert_allclose(result.metric(label)[replicate], expected, atol=1e-12)
        expected = [ndcg_score([labels], [-column], k=5) for column in ranks.T]
        np.testing.assert_allclose(result.metric("ndcg@5")[replicate], expected, atol=1e-12)


@pytest.mark.parametrize(
    "scenario",
    [fr.Scenario(9, 55, [0.9, 0.7, 0.6]), fr.Scenario(30, 2, [0.8, 0.8], top=0.5)],
    ids=str,
)
def test_delongs_test_in_the_pass(scenario):
    tests = {"power@model 2": 1, "power@min:0.3": scenario.models, "power@best": None}
    result = fr.simulate(scenario, 25, fusers=FUSERS, metrics=["auc_variance", *tests], seed=1)
    for replicate in range(25):
        labels, ranks = ranked(scenario, replicate)
        aucs = naive.auc(labels, ranks)
        expected = [naive.delong_variance(labels, column) for column in ranks.T]
        np.testing.assert_allclose(result.metric("auc_variance")[replicate], expected, atol=1e-15)
        for label, versus in tests.items():
            versus = aucs[: scenario.models].argmax() if versus is None else versus
            pvalues = [welch_pvalue(labels, -column, -ranks[:, versus]) for column in ranks.T]
            rejects = np.less(pvalues, 0.3 if ":" in label else 0.05)
            np.testing.assert_array_equal(result.metric(label)[replicate], rejects)


@pytest.mark.parametrize("ratings", [None, 4])
def test_error_rates_lie_on_the_roc_curve(ratings):
    scenario = fr.Scenario(20, 50, [0.8, 0.4], ratings=ratings)
    metrics = ["eer", "fpr@0.35", "fpr@0.93", "fpr@1"]
    result = fr.simulate(scenario, 10, fusers=FUSERS, metrics=metrics, seed=1)
    for replicate in range(10):
        labels, ranks = ranked(scenario, replicate)
        for label in metrics:
            expected = [naive.metric(labels, column, label) for column in ranks.T]
            np.testing.assert_allclose(result.metric(label)[replicate], expected, atol=1e-9)
            np.testing.assert_allclose(fr.metric(labels, -ranks, label), expected, atol=1e-9)


def test_tiny_rates_keep_their_digits():
    """The false positive rate at the middle one of three positives, which is about 1e-13."""
    scenario = fr.Scenario(3, 10**12, 1 - 1e-9)
    result = fr.simulate(scenario, 200, fusers=[], metrics=["fpr@0.5", "depth@0.5"], seed=1)
    means = {row.metric: row.mean for row in result.summary()}
    assert 0 < means["fpr@0.5"] == pytest.approx((means["depth@0.5"] - 2) / 1e12, rel=1e-9)


@numba.njit
def enormous(ranks, size):
    return (ranks[0] - 2.25) * 1e306


@numba.njit
def minute(ranks, size):
    return -ranks.sum() * 5e-324


@numba.njit
def offset(ranks, size):
    return ranks[-1] - size - 1e15


@pytest.mark.slow
@pytest.mark.parametrize("method", ["dense", "lattice"])
def test_a_users_metric_may_have_any_sign_and_size(method):
    scenario, metrics = (
        fr.Scenario(3, 12, [0.8, 0.6]),
        [enormous, "hits@9", minute, offset, "ef@0.1"],
    )
    options = {"fusers": ["min", "avg"], "metrics": metrics, "seed": 1, "method": method}
    result = fr.simulate(scenario, 150, keep="ranks", **options)
    assert fr.simulate(scenario, 150, keep="summary", **options).summary() == result.summary()
    np.testing.assert_array_equal(result.metric(offset), result.positive_ranks.max(2) - 15 - 1e15)
    for row in result.summary():
        columns = dict(zip(result.rankers, result.metric(row.metric).T.tolist(), strict=True))
        pairs = zip(columns[row.ranker], columns.get(row.versus, [0] * 150), strict=True)
        values = np.array([Fraction(a) - Fraction(b) for a, b in pairs])
        floor = 1e-322 if "custom" in row.metric else 1e-12
        assert row.mean == pytest.approx(float(values.sum() / 150), rel=1e-12, abs=floor)
        parts = [
            (values - values.sum() / 150)[result.stream == s].sum() for s in set(result.stream)
        ]
        se = statistics.stdev(part / 150 for part in parts) * len(parts) ** 0.5
        if "custom" in row.metric:
            assert row.se == pytest.approx(se, rel=1e-9, abs=floor)
        else:  # A built-in metric's error also allows for rare events.
            assert row.se >= se * (1 - 1e-9)
