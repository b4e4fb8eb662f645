import dataclasses

import numpy as np
import pytest
from scipy import stats

import fastrank as fr
from fastrank._advice.estimators import _both_exceed

AUCS = [0.9, 0.9, 0.9, 0.5, 0.5]
DETECTORS = {"auc": [0.99, 0.995, 0.999, 0.998, 0.98, 0.9995], "correlation": 0.4}


def specialists(positives, seed, negatives=980):
    """Four detectors. Each positive is lifted four standard deviations in just one."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(positives + negatives, 4))
    scores[np.arange(positives), rng.integers(0, 4, positives)] += 4
    return np.arange(len(scores)) < positives, scores


@pytest.mark.slow
@pytest.mark.parametrize("family", ["binormal", "exponential", "empirical"])
def test_fit_recovers_the_scenario_behind_the_scores(family):
    options = {"family": family} if family == "exponential" else {"spread": [1.3, 0.8, 1]}
    correlation = {"positive": 0.6, "negative": 0.2}
    source = fr.Scenario(4000, 36_000, [0.85, 0.7, 0.5], correlation=correlation, **options)
    labels, scores = fr.sample(source, seed=1)
    fitted = fr.Scenario.fit(labels, np.exp(scores), family=family)
    assert (fitted.positives, fitted.negatives, fitted.family) == (4000, 36_000, family)
    np.testing.assert_allclose(fitted.auc, fr.auc(labels, scores), atol=1e-12)
    for matrix, value in zip(fitted.correlation, correlation.values(), strict=True):
        np.testing.assert_allclose(matrix, value + (1 - value) * np.eye(3), atol=3 / 4000**0.5)
    if family == "binormal":
        np.testing.assert_allclose(fitted.spread, source.spread, rtol=4 / 8000**0.5)


@pytest.mark.parametrize("family", [None, "binormal", "exponential", "empirical"])
def test_fit_takes_one_positive_and_constant_perfect_or_repeated_models(family):
    scores = [[9, 4, 4, 1], [2, 4, 5, 2], [3, 4, 3, 3], [1, 4, 1, 4]]
    scores = np.column_stack([scores, np.array(scores)[:, 0]])
    fitted = fr.Scenario.fit(
        list("abbb"), scores, positive="a", family=family, prevalence=0.1, observations=50
    )
    assert (fitted.positives, fitted.negatives) == (5, 45)
    means = fr.simulate(fitted, 4000, seed=1).model_auc.mean(0)
    np.testing.assert_allclose(means, fr.exact.expected_auc(fitted), atol=4 * 0.15 / 4000**0.5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["specialists", "short lists", "ratings"])
def test_the_default_family_follows_the_rows(kind):
    fuser, (labels, scores) = "avg", fr.sample(fr.Scenario(400, 3600, [0.88] * 4), seed=1)
    if kind == "specialists":
        fuser, (labels, scores) = "min", specialists(400, 1, 3600)
    elif kind == "short lists":
        scores = np.maximum(scores, np.quantile(scores, 0.95, axis=0))
    else:
        scores = np.digitize(scores, np.quantile(scores[~labels], [0.2, 0.4, 0.6, 0.8]))
    with pytest.warns(UserWarning, match='family="resampled"') as caught:
        fr.Scenario.fit(labels, scores, family="empirical")
    assert caught[0].filename == __file__
    found = fr.simulate(fr.Scenario.fit(labels, scores), 400, fusers=[fuser], seed=1).fused_auc
    assert found.mean() == pytest.approx(fr.auc(labels, fr.fuse(scores, fuser)), abs=found.std())


@pytest.mark.slow
def test_subtypes_of_either_class_are_found_where_the_rows_show_them():
    missed, fooling = {"share": 0.1, "missed_by": [1, 2, 3, 4]}, {"share": 2e-3, "fools": [2, 4]}
    models = dict.fromkeys("abcd", fr.Model(auc=0.995))
    kinds = {"subtypes": [missed], "negative_subtypes": [fooling]}
    labels, scores = fr.sample(fr.Scenario(400, 20_000, models=models, **kinds), seed=1)
    fitted = fr.Scenario.fit(labels, dict(zip("abcd", scores.T, strict=True)))
    (positives,), (negatives,) = fitted.subtypes, fitted.negative_subtypes
    assert positives == (pytest.approx(0.1, abs=0.045), (1, 2, 3, 4))
    assert negatives == (pytest.approx(2e-3, abs=1e-3), (2, 4))
    assert fitted.names == tuple("abcd")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:this described scenario")
def test_plain_rows_seldom_get_subtypes():
    truth = fr.Scenario(30, 270, AUCS, correlation=0.3)
    fits = [fr.Scenario.fit(*fr.sample(truth, seed=1, replicate=r)) for r in range(20)]
    assert sum(bool(fit.subtypes or fit.negative_subtypes) for fit in fits) <= 2


def recalls_among(scenario, negatives, fusers="min,avg"):
    large = dataclasses.replace(scenario, positives=50, negatives=negatives)
    result = fr.simulate(large, 256, fusers=fusers, metrics="recall@200", bins=None, seed=1)
    return result.metric("recall@200").mean(0)


@pytest.mark.slow
def test_ties_low_in_a_list_change_nothing_at_its_top():
    labels, scores = fr.sample(fr.Scenario(200, 20_000, **DETECTORS, copula_df=4), seed=1)
    plain, clipped = (fr.Scenario.fit(labels, each) for each in (scores, scores.clip(0)))
    assert recalls_among(clipped, 10**9) == pytest.approx(recalls_among(plain, 10**9), abs=0.02)


@pytest.mark.slow
def test_positives_that_outscore_a_few_negatives_do_not_outscore_a_billion():
    truth, found = fr.Scenario(200, 2000, 0.999), []
    for seed in range(20):
        labels, scores = fr.sample(truth, seed=seed)
        rows = {"positive": scores[labels], "negative": scores[~labels]}
        large = (fr.Scenario(50, 10**9, scores=rows, family=f) for f in (None, "empirical"))
        found.append([fr.exact.rank_distribution(each).recall_at(200)[0] for each in large])
    exact = fr.exact.rank_distribution(fr.Scenario(50, 10**9, 0.999)).recall_at(200)[0]
    continued, stopped = np.transpose(found)
    assert abs(continued.mean() - exact) < 3 * stats.sem(continued)
    assert stopped.min() > exact + 0.3


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"positives": 5, "negatives": 10**9}, (5, 10**9)),
        ({"negatives": 990, "prevalence": 0.01}, (10, 990)),
        ({"positives": 7}, (7, 80)),
        ({"observations": 1000}, (200, 800)),
    ],
)
def test_any_two_class_sizes_serve_and_the_rows_give_the_rest(sizes, expected):
    rows = fr.sample(fr.Scenario(20, 80, [0.9, 0.8]), seed=1)
    for scenario in fr.Scenario.fit(*rows, **sizes), fr.advise(*rows, seed=1, **sizes).scenario:
        assert (scenario.positives, scenario.negatives) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("auc", "spread"), [(0.999, 1), (0.9999, 1), (0.99, 0.5), (0.95, 2)])
def test_positives_above_every_negative_do_not_shrink_the_spread(auc, spread):
    truth = fr.Scenario(300, 5000, auc, spread=spread)
    samples = (fr.sample(truth, seed=1, replicate=r) for r in range(8))
    found = [fr.Scenario.fit(*rows, family="binormal").spread for rows in samples]
    assert np.mean(found) == pytest.approx(spread, rel=0.15)


@pytest.mark.parametrize("correlation", [-0.5, 0, 0.8])
def test_the_chance_of_a_joint_alarm_is_scipys(correlation):
    shape, cutoff = [[1, correlation], [correlation, 1]], stats.t.ppf(0.05, 4)
    student = stats.multivariate_t(shape=shape, df=4).cdf(
        [cutoff] * 2, maxpts=10**5, random_state=1
    )
    normal = stats.multivariate_normal(cov=shape).cdf([stats.norm.ppf(0.05)] * 2)
    found = [_both_exceed(0.05, np.array([correlation]), inverse) for inverse in (0.25, 0)]
    assert found == pytest.approx([student, normal], abs=2e-5)


@pytest.mark.slow
def test_tail_dependence_and_skew_are_recovered():
    plain = fr.Scenario(200, 20_000, **DETECTORS)
    assert fr.Scenario.fit(*fr.sample(plain, seed=1)).copula_df is None
    truth = dataclasses.replace(plain, copula_df={"negative": 4}, skew=[0, 0, 0.5, 1, 1, -0.5])
    fitted = fr.Scenario.fit(*fr.sample(truth, seed=1))
    assert 1 / fitted.copula_df.negative == pytest.approx(1 / 4, abs=3 * 0.025)
    assert fitted.skew == pytest.approx(truth.skew, abs=0.06)


@pytest.mark.slow
def test_fits_with_tail_dependence_project_to_a_million():
    """The true recalls come from an independent implementation.

    200 positives leave one fit an error of about 0.03, so this takes the mean of four.
    """
    truth, recalls = fr.Scenario(200, 20_000, **DETECTORS, copula_df={"negative": 4}), []
    asked = {"fusers": "min,avg,minavg,rrf,product", "metrics": ["recall@200"], "method": "thinned"}
    for seed in range(4):
        fitted = fr.Scenario.fit(*fr.sample(truth, seed=seed))
        large = dataclasses.replace(fitted, positives=50, negatives=10**6)
        recalls.append(fr.simulate(large, 64, seed=1, **asked).metric("recall@200").mean(0)[6:])
    assert np.mean(recalls, 0) == pytest.approx([0.90, 0.64, 0.85, 0.89, 0.85], abs=0.06)
