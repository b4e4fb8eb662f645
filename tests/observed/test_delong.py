import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastrank as fr
from tests.observed.test_auc import tied


def covariance(labels, scores):
    """DeLong's covariance matrix, from every pair."""
    wins = (np.sign(scores[labels, None] - scores[None, ~labels]) + 1) / 2
    return sum(np.cov(wins.mean(axis).T) / wins.shape[1 - axis] for axis in (0, 1))


@pytest.mark.parametrize("seed", range(8))
def test_agreement_with_the_definition(seed):
    labels, scores = tied(seed, 2)
    matrix, (a, b) = covariance(labels, scores), scores.T
    assert fr.delong(labels, a).variance == pytest.approx(matrix[0, 0], rel=1e-10)
    found = fr.delong_test(labels, a, b, confidence=0.9)
    gap, deviation = fr.auc(labels, a) - fr.auc(labels, b), np.sqrt([1, -1] @ matrix @ [1, -1])
    assert found.statistic == pytest.approx(gap / deviation)
    assert found.pvalue == pytest.approx(2 * stats.norm.sf(abs(gap) / deviation))
    assert found.interval == pytest.approx(np.clip(stats.norm.interval(0.9, gap, deviation), -1, 1))


def test_procs_wfns_from_its_counts():
    grades = np.repeat([1, 2, 3, 4, 5] * 2, [37, 20, 3, 8, 4, 2, 12, 1, 8, 18])
    found = fr.delong(np.arange(113) >= 72, grades)
    expected = 0.823678861788618, 0.00146991470882363
    assert (found.auc, found.variance) == pytest.approx(expected, rel=1e-13)
    assert found.interval == pytest.approx(
        stats.norm.interval(0.95, expected[0], expected[1] ** 0.5)
    )


def test_procs_paired_test(data_folder):
    frame = pd.read_csv(data_folder / "asah.csv")
    one = fr.delong(frame.outcome, frame.s100b, "Poor")
    both = fr.delong_test(frame.outcome, frame.wfns, frame.s100b, "Poor")
    expected = 0.731368563685637, 0.00266868245717244, 2.20898359144091, 0.0271757822291882
    assert (one.auc, one.variance, both.statistic, both.pvalue) == pytest.approx(
        expected, rel=1e-12
    )


@pytest.mark.parametrize(
    ("labels", "lone"), [([1, 0, 0, 0], "positive"), ([0, 1, 1, 1], "negative")]
)
def test_a_class_of_one_has_no_variance(labels, lone):
    with pytest.raises(fr.InputError, match=f"undefined with only one {lone}"):
        fr.delong(labels, [3, 1, 2, 4])


def test_a_model_against_itself_or_any_with_its_order():
    labels, scores = tied(1, 1)
    for same in (scores, np.exp(scores)):
        found = fr.delong_test(labels, scores, same)
        assert (found.statistic, found.pvalue, found.interval) == (0, 1, (0, 0))


def test_dropping_keeps_the_rows_paired():
    labels, scores = tied(0, 2)
    scores[0, 0] = scores[1, 1] = np.nan
    assert fr.delong_test(labels, *scores.T, missing="drop") == fr.delong_test(
        labels[2:], *scores[2:].T
    )


@pytest.mark.parametrize("shape", [{}, {"spread": 3}, {"family": "exponential"}])
def test_the_small_sample_interval_covers_where_the_normal_one_fails(shape):
    scenario = fr.Scenario(10, 100, 0.95, **shape)
    samples = [fr.sample(scenario, seed=2, replicate=r) for r in range(600)]
    covered = {}
    for kind in "normal", "small-sample":
        low, high = np.transpose([fr.delong(*rows, interval=kind).interval for rows in samples])
        covered[kind] = np.mean((low <= 0.95) & (high >= 0.95))
    assert covered["normal"] < 0.9 < 0.93 < covered["small-sample"]


def test_perfect_separation_leaves_some_width_and_large_samples_give_delongs():
    for scores, side in ([1, 1, 1, 0, 0, 0], 1), ([0, 0, 0, 1, 1, 1], 0), ([5] * 6, None):
        low, high = fr.delong([1, 1, 1, 0, 0, 0], scores, interval="small-sample").interval
        assert high - low > 0.5
        assert side is None or (low, high)[side] == side
    rows = fr.sample(fr.Scenario(20_000, 20_000, 0.8, spread=2), seed=1)
    small = fr.delong(*rows, interval="small-sample")
    assert small.interval == pytest.approx(fr.delong(*rows).interval, abs=1e-4)
