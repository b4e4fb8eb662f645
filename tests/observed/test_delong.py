import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastrank as fr
from fastrank._observed.evaluation import Settings, evaluate, rankings
from fastrank._observed.inputs import checked_labelled
from tests.observed.test_auc import tied


def covariance(labels, scores):
    """DeLong's covariance matrix, from every pair."""
    wins = (np.sign(scores[labels, None] - scores[None, ~labels]) + 1) / 2
    return sum(np.cov(wins.mean(axis).T) / wins.shape[1 - axis] for axis in (0, 1))


def welch_pvalue(labels, a, b, hidden=True):
    """The default test, or without `hidden` the t test, from every pair."""
    wins = sum(sign * np.sign(x[labels, None] - x[~labels]) / 2 for sign, x in ((1, a), (-1, b)))
    sizes = np.array(wins.shape)
    parts = np.array([wins.mean(1).var(ddof=1), wins.mean(0).var(ddof=1)]) / sizes
    parts = np.maximum(parts, wins.size**-2.0)
    df = min(v.sum() ** 2 / (v**2 / (sizes - 1)).sum() for v in (parts, 1 / sizes))
    lead, rarer, pair = abs(wins.mean()), sizes.min(), np.c_[a, b]
    aucs = (np.sign(pair[labels, None] - pair[~labels]) + 1).mean((0, 1)) / 2
    lumps = rarer * covariance(labels, pair).diagonal() / np.maximum(aucs * (1 - aucs), 1e-99)
    outer = abs(aucs - 0.5).argmax()  # The one nearer to an end may lack rows.
    lost = rarer * min(aucs[outer], 1 - aucs[outer])
    lump = 2 * max(lumps[outer] - lumps[1 - outer], 0) + 0.1 / (1 + 4 * lost**2)
    return 2 * stats.t.sf(lead / (parts.sum() + hidden * lead * lump / rarer) ** 0.5, df)


@pytest.mark.parametrize("seed", range(8))
def test_agreement_with_the_definition(seed):
    labels, scores = tied(seed, 2)
    matrix, (a, b) = covariance(labels, scores), scores.T
    assert fr.delong(labels, a).variance == pytest.approx(matrix[0, 0], rel=1e-10)
    assert fr.delong_test(labels, a, b).pvalue == pytest.approx(welch_pvalue(labels, a, b))
    pvalue = fr.delong_test(labels, a, b, method="t").pvalue
    assert pvalue == pytest.approx(welch_pvalue(labels, a, b, hidden=False))
    pvalue = fr.delong_test(labels, a, b).pvalue
    ends = fr.delong_test(labels, a, b, confidence=1 - pvalue).interval
    assert min(np.abs(ends)) == pytest.approx(0, abs=1e-9)
    found = fr.delong_test(labels, a, b, confidence=0.9, method="normal")
    gap, deviation = fr.auc(labels, a) - fr.auc(labels, b), np.sqrt([1, -1] @ matrix @ [1, -1])
    assert found.statistic == pytest.approx(gap / deviation)
    assert found.pvalue == pytest.approx(2 * stats.norm.sf(abs(gap) / deviation))
    assert found.interval == pytest.approx(np.clip(stats.norm.interval(0.9, gap, deviation), -1, 1))


def test_procs_wfns_from_its_counts():
    grades = np.repeat([1, 2, 3, 4, 5] * 2, [37, 20, 3, 8, 4, 2, 12, 1, 8, 18])
    found = fr.delong(np.arange(113) >= 72, grades, interval="normal")
    expected = 0.823678861788618, 0.00146991470882363
    assert (found.auc, found.variance) == pytest.approx(expected, rel=1e-13)
    assert found.interval == pytest.approx(
        stats.norm.interval(0.95, expected[0], expected[1] ** 0.5)
    )


def test_procs_paired_test(data_folder):
    frame = pd.read_csv(data_folder / "asah.csv")
    one = fr.delong(frame.outcome, frame.s100b, "Poor")
    both = fr.delong_test(frame.outcome, frame.wfns, frame.s100b, "Poor", method="normal")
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


@pytest.mark.slow
@pytest.mark.parametrize("shape", [{}, {"spread": 3}, {"family": "exponential"}])
def test_the_small_sample_interval_covers_where_the_normal_one_fails(shape):
    scenario = fr.Scenario(10, 100, 0.95, **shape)
    samples = [fr.sample(scenario, seed=2, replicate=r) for r in range(600)]
    covered = {}
    for kind in "normal", "small-sample":
        low, high = np.transpose([fr.delong(*rows, interval=kind).interval for rows in samples])
        covered[kind] = np.mean((low <= 0.95) & (high >= 0.95))
    assert covered["normal"] < 0.9 < 0.93 < covered["small-sample"]


def test_perfect_separation_leaves_some_width():
    for scores, side in ([1, 1, 1, 0, 0, 0], 1), ([0, 0, 0, 1, 1, 1], 0), ([5] * 6, None):
        low, high = fr.delong([1, 1, 1, 0, 0, 0], scores).interval
        assert high - low > 0.5
        assert side is None or (low, high)[side] == side


@pytest.mark.parametrize("shape", [{}, {"spread": 0.5}, {"spread": 3}, {"ratings": 3}])
@pytest.mark.parametrize("auc", [0.6, 0.9])
def test_200_rows_a_class_give_nearly_delongs_width(shape, auc):
    rows = fr.sample(fr.Scenario(200, 2000, auc, **shape), seed=1)
    normal = np.ptp(fr.delong(*rows, interval="normal").interval)
    assert np.ptp(fr.delong(*rows).interval) == pytest.approx(normal, rel=0.1)


def test_a_flag_that_five_positives_may_never_raise_is_covered():
    rng, labels = np.random.default_rng(1), np.arange(305) < 5
    flags = rng.random((500, 305)) < np.where(labels, 0.3, 0.02)
    low, high = np.transpose([fr.delong(labels, flag).interval for flag in flags])
    assert np.mean((low <= 0.64) & (high >= 0.64)) > 0.93


def test_four_rows_prove_nothing():
    for rival in [4, 3, 2, 1], [1, 1, 1, 1], [2, 1, 4, 3]:
        found = fr.delong_test([0, 0, 1, 1], [1, 2, 3, 4], rival)
        assert found.pvalue > 0.05
        assert found.interval[0] < 0 < found.interval[1]


@pytest.mark.slow
@pytest.mark.parametrize("positives", [3, 5, 10])
def test_the_test_holds_its_level_where_the_normal_one_does_not(positives):
    scenario = fr.Scenario(positives, 100, [0.6, 0.6])
    samples = [fr.sample(scenario, seed=1, replicate=r) for r in range(3000)]
    t, normal = (
        np.mean([fr.delong_test(y, *s.T, method=method).pvalue < 0.05 for y, s in samples])
        for method in ("t", "normal")
    )
    assert t < 0.065 < normal


def rejected(scenario):
    test = "power@model 2"
    return fr.simulate(scenario, 4000, fusers=[], metrics=[test], seed=1).metric(test)[:, 0].mean()


@pytest.mark.parametrize("spread", [2, 3])
@pytest.mark.parametrize("auc", [0.95, 0.99])
def test_the_test_holds_its_level_for_curves_of_unlike_shape(auc, spread):
    assert rejected(fr.Scenario(50, 5000, [auc] * 2, spread=[1, spread], correlation=0.6)) <= 0.08


@pytest.mark.slow
@pytest.mark.parametrize(("positives", "aucs"), [(20, [0.9, 0.75]), (50, [0.95, 0.9])])
def test_the_test_keeps_most_of_the_t_tests_power(positives, aucs):
    scenario = fr.Scenario(positives, 300, aucs, correlation=0.6)
    samples = (fr.sample(scenario, seed=1, replicate=r) for r in range(4000))
    sharper = np.mean([fr.delong_test(y, *s.T, method="t").pvalue < 0.05 for y, s in samples])
    assert 0.8 * sharper < rejected(scenario) <= sharper


def evaluated(scenario, metrics, count):
    for seed in range(count):
        rows = checked_labelled(*fr.sample(scenario, seed=seed))
        yield evaluate(rankings(rows, []), Settings(metrics, 0.95, seed, 200))[0]


@pytest.mark.slow
def test_evaluate_seldom_tells_ten_equal_models_apart():
    tables = evaluated(fr.Scenario(50, 200, [0.8] * 10), ["auc"], 600)
    assert np.mean([any(r.versus and r.pvalue < 0.05 for r in rows) for rows in tables]) < 0.06


@pytest.mark.slow
@pytest.mark.parametrize("auc", [0.75, 0.98])
def test_evaluates_other_intervals_cover_with_ten_positives(auc):
    scenario, metrics = fr.Scenario(10, 1000, auc), ["auc", "tpr@0.01", "ap"]
    truth = fr.simulate(scenario, 4000, fusers=[], metrics=metrics, seed=1)
    rows = [table[0] for table in evaluated(scenario, metrics, 100)]
    for metric in metrics[1:]:
        low, high = np.transpose([(row[f"{metric}_low"], row[f"{metric}_high"]) for row in rows])
        mean = truth.metric(metric).mean()
        assert np.mean((low <= mean) & (mean <= high)) > 0.92
        assert (low < high).all()
