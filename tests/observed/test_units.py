"""An interval counts the units that were sampled, be they weighted rows or clusters."""

import numpy as np
import pytest
from scipy import stats

import fastrank as fr
from fastrank._observed.evaluation import Settings, evaluate, rankings
from fastrank._observed.inputs import checked_labelled
from fastrank._observed.units import Units


def patients(rng, count, mixed, models=1):
    """Ten rows for each patient. Each model has the AUC 0.8, and 70% of its variance is theirs."""
    cluster = np.arange(count).repeat(10)
    labels = rng.random(10 * count) < 0.3 if mixed else cluster % 3 == 0
    shared = rng.normal(size=(count, 2, models))[cluster, labels.astype(int)]
    noise = 0.7**0.5 * shared + 0.3**0.5 * rng.normal(size=shared.shape)
    return labels, noise + 2**0.5 * stats.norm.ppf(0.8) * labels[:, None], cluster


def obuchowski(labels, wins, cluster):
    """Her equations 2 to 5, given each pair's outcome."""
    auc, terms, variance = wins.mean(), [], 0
    for side, values in (labels, wins.mean(1)), (~labels, wins.mean(0)):
        own = [values[cluster[side] == each] for each in set(cluster)]
        terms.append(np.array([part.sum() - len(part) * auc for part in own]) / side.sum())
        held = sum(len(part) > 0 for part in own)
        variance += terms[-1] @ terms[-1] * held / (held - 1)
    return variance + 2 * terms[0] @ terms[1] * len(own) / (len(own) - 1)


@pytest.mark.parametrize("mixed", [False, True])
def test_the_variance_by_cluster_is_obuchowskis(mixed):
    labels, scores, cluster = patients(np.random.default_rng(1), 12, mixed, 2)
    scores, names = scores.round(1), [f"p{each}" for each in cluster]
    a, b = ((np.sign(x[labels, None] - x[~labels]) + 1) / 2 for x in scores.T)
    found = fr.delong(labels, scores[:, 0], cluster=names).variance
    assert found == pytest.approx(obuchowski(labels, a, cluster))
    found = fr.delong_test(labels, *scores.T, cluster=names).variance
    assert found == pytest.approx(obuchowski(labels, a - b, cluster))
    alone = fr.delong_test(labels, *scores.T, cluster=np.arange(120))
    assert alone.pvalue == pytest.approx(fr.delong_test(labels, *scores.T).pvalue)
    with pytest.raises(fr.InputError, match="only one cluster"):
        fr.delong(labels, scores[:, 0], cluster=labels)


@pytest.mark.slow
@pytest.mark.parametrize("mixed", [False, True])
def test_thirty_clusters_are_covered(mixed):
    rng, covered = np.random.default_rng(1), []
    for _ in range(1500):
        labels, scores, cluster = patients(rng, 30, mixed, 2)
        found = [fr.delong(labels, scores[:, 0], cluster=each) for each in (None, cluster)]
        low, high = fr.delong_test(labels, *scores.T, cluster=cluster).interval
        covered.append([*(f.interval[0] < 0.8 < f.interval[1] for f in found), low < 0 < high])
    by_row, *by_cluster = np.mean(covered, axis=0)
    assert by_row < 0.8
    assert min(by_cluster) >= 0.92


def holds(labels, scores, units, metric, truth):
    data = checked_labelled(labels, scores, sample_weight=units.weights)
    table = evaluate(rankings(data, [], units=units), Settings(["auc", metric], 0.95, 1, 200))[0]
    return table[0][f"{metric}_low"] <= truth <= table[0][f"{metric}_high"]


def true_tpr(auc, fpr):
    return stats.norm.sf(stats.norm.isf(fpr) - 2**0.5 * stats.norm.ppf(auc))


@pytest.mark.slow
def test_the_bootstrap_draws_clusters():
    rng, covered = np.random.default_rng(1), []
    for _ in range(150):
        labels, scores, cluster = patients(rng, 60, mixed=False)
        both = Units(), Units(clusters=cluster)
        covered.append([holds(labels, scores, u, "tpr@0.1", true_tpr(0.8, 0.1)) for u in both])
    by_row, by_cluster = np.mean(covered, axis=0)
    assert by_row < 0.8 < 0.92 < by_cluster


@pytest.mark.slow
def test_downsampled_negatives_are_covered_and_are_not_counts():
    covered, truth = [], true_tpr(0.97, 0.001)
    for seed in range(100):
        labels, scores = fr.sample(fr.Scenario(300, 2000, 0.97), seed=seed)
        both = (Units(np.where(labels, 1.0, 1000), counts) for counts in (True, False))
        covered.append([holds(labels, scores, units, "tpr@0.001", truth) for units in both])
    as_counts, as_sample = np.mean(covered, axis=0)
    assert as_counts < 0.8 < 0.92 < as_sample


def test_a_rates_interval_counts_rows_unless_the_weights_are_counts():
    labels, scores = fr.sample(fr.Scenario(30, 200, 0.9), seed=1)
    weights = np.where(labels, 1, 1000)
    plain = fr.roc(labels, scores).threshold(0.05).fpr_interval
    assert fr.roc(labels, scores, None, weights).threshold(0.05).fpr_interval == pytest.approx(
        plain
    )
    counted = fr.roc(labels, scores, None, weights, counts=True).threshold(0.05).fpr_interval
    assert counted == pytest.approx(stats.binomtest(10_000, 200_000).proportion_ci())
    with pytest.raises(fr.InputError, match="cannot be counts"):
        fr.roc(labels, scores, None, weights / 3, counts=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("weights", "fpr", "own_rows"),
    [([1000] * 101, 0.01, False), ([1000] * 100, 0.1, True), ([1] * 500 + [1000] * 40, 0.2, True)],
    ids=["few", "even", "uneven"],
)
@pytest.mark.parametrize("fuser", ["avg", "minavg"])
def test_an_alarm_on_weighted_rows_holds_its_rate(weights, fpr, own_rows, fuser):
    rng, rates = np.random.default_rng(1), []
    fusion = fr.Fusion.fit(np.r_[rng.normal(size=(10**5, 3)), [[9, 9, 9]]], fuser)
    for _ in range(400):
        rows = rng.normal(size=(len(weights), 3))
        fusion = fr.Fusion.fit(rows, fuser, sample_weight=weights) if own_rows else fusion
        alarm = fusion.calibrate(rows, fpr, sample_weight=weights)
        rates.append(alarm.flag(rng.normal(size=(500, 3))).mean())
    assert 0.7 * fpr < np.mean(rates) < fpr + 3 * stats.sem(rates)


def test_a_few_heavy_rows_cannot_set_a_low_rate():
    rows, weights = np.random.default_rng(1).normal(size=(520, 2)), [1] * 500 + [1000] * 20
    with pytest.raises(fr.InputError, match=r"at least 99 normal rows, not 20\.5"):
        fr.Fusion.fit(rows, "avg").calibrate(rows, 0.01, sample_weight=weights)


@pytest.mark.parametrize(
    ("metric", "cause"),
    [
        ("tpr@0.000001", "1,000,000 negatives"),
        ("pauc@0.0001", "show nothing"),
        ("fpr@0.9999", "10,000 positives"),
        ("ef@1", "for 1%, write @0.01"),
        ("tpr@1", "for 1%"),
    ],
)
def test_what_the_rows_cannot_show_is_refused(metric, cause):
    labels, scores = fr.sample(fr.Scenario(20, 100, 0.9), seed=1)
    for weights in None, np.where(labels, 1, 10**6):
        with pytest.raises(fr.InputError, match=cause):
            fr.metric(labels, scores, metric, sample_weight=weights)
    counted = fr.metric(labels, scores, "tpr@1e-6", sample_weight=weights, counts=True)
    assert counted == fr.metric(labels, scores, "tpr@0")
