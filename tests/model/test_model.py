"""Models as people describe them, against SciPy's own functions."""

import dataclasses
import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats

import fastrank as fr
from tests.naive import chi_square

PAIRS = {
    "heavy": (stats.t(3, 6), stats.gumbel_r()),
    "both heavy": (stats.cauchy(50), stats.t(2)),
    "bounded": (stats.beta(5, 2), stats.beta(2, 5)),
    "edge": (stats.uniform(0.5, 1), stats.uniform()),
    "one-sided": (stats.lognorm(1.5, scale=40), stats.gamma(0.5)),
    "narrow": (stats.norm(6.5, 0.01), stats.norm()),
    "power law": (stats.pareto(0.8), stats.pareto(4)),
}
MIXED = {
    "ids": fr.Model(tpr=0.8, fpr=1e-5),
    "face": fr.Model(eer=0.01),
    "vendor": fr.Model(tpr=[0.5, 0.8, 0.95], fpr=[1e-7, 1e-5, 1e-2]),
    "docking": fr.Model(positive=stats.t(3, 6), negative=stats.gumbel_r()),
    "plain": fr.Model(auc=0.99),
}


def described(name):
    positive, negative = PAIRS[name]
    return fr.Model(positive=positive, negative=negative)


def test_each_description_has_its_own_figures():
    scenario = fr.Scenario(2000, 10**11, models=MIXED | {"wide": fr.Model(eer=0.1, spread=2)})
    metrics = ["tpr@1e-5", "tpr@1e-7", "tpr@0.01", "tpr@1e-9", "eer"]
    result = fr.simulate(scenario, 128, fusers=[], metrics=metrics, seed=1)
    mean = {(row.metric, row.ranker): row.mean for row in result.summary()}
    slope = special.ndtri(0.8) / np.diff(special.ndtri([1e-7, 1e-5])).item()
    past_the_end = special.ndtr(slope * np.diff(special.ndtri([1e-7, 1e-9])).item())
    expected = {
        ("tpr@0.00001", "ids"): 0.8,
        ("tpr@0.0000001", "vendor"): 0.5,
        ("tpr@0.00001", "vendor"): 0.8,
        ("tpr@0.01", "vendor"): 0.95,
        ("tpr@0.000000001", "vendor"): past_the_end,
        ("eer", "face"): 0.01,
        ("eer", "wide"): 0.1,
        ("auc", "plain"): 0.99,
    }
    assert {key: mean[key] for key in expected} == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("name", PAIRS)
def test_a_positives_share_of_the_negatives_is_right_far_into_the_tail(name):
    (positive, negative), curve = PAIRS[name], described(name)._curve
    z = np.linspace(-5, 7, 4001)
    exact = negative.sf(positive.isf(special.ndtr(-z)))
    within = exact > 1e-13
    np.testing.assert_allclose(curve.fpr(z)[within], exact[within], rtol=0.01)
    assert curve.fpr(z)[~within].max(initial=0) < 1.01e-13


@pytest.mark.parametrize("name", PAIRS)
def test_the_auc_is_the_true_one_and_a_sample_has_the_distributions_scores(name):
    positive, negative = PAIRS[name]
    scenario = fr.Scenario(5000, 5000, models=[described(name)] * 2, correlation=0.5)
    true = integrate.quad(lambda share: negative.cdf(positive.ppf(share)), 0, 1, limit=200)[0]
    assert scenario.auc[0] == pytest.approx(true, abs=1e-5)
    labels, scores = fr.sample(scenario, seed=1)
    assert stats.kstest(scores[labels, 0], positive.cdf).pvalue > 1e-3
    assert stats.kstest(scores[~labels, 1], negative.cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize(("method", "negatives"), [("dense", 300), ("thinned", 10**12)])
def test_ranks_follow_the_law_that_scipy_gives(name, method, negatives):
    (positive, negative), count = PAIRS[name], 20_000
    scenario = fr.Scenario(1, negatives, models=[described(name)])
    result = fr.simulate(scenario, count, fusers=[], method=method, bins="log:30", seed=1)
    shares = negative.sf(positive.isf((np.arange(100_000) + 0.5) / 100_000))
    above = [stats.binom.cdf(edge - 2, negatives, shares).mean() for edge in result.rank_edges]
    assert chi_square(result.positive_counts[0], np.diff(above)) > 1e-3
    exact = fr.exact.rank_distribution(scenario, bins="log:30").positive[0]
    np.testing.assert_allclose(exact, np.diff(above), atol=2e-4)


def test_distributions_with_no_support_in_common_keep_their_scores():
    apart = fr.Model(positive=stats.uniform(2, 1), negative=stats.uniform())
    upside_down = fr.Model(positive=stats.uniform(-2, 1), negative=stats.uniform())
    scenario = fr.Scenario(500, 10**12, models=[apart, upside_down])
    assert scenario.auc == pytest.approx((1, 0), abs=1e-12)
    result = fr.simulate(scenario, 8, fusers=["min"], metrics="recall@1500", seed=1)
    assert result.metric("recall@1500").tolist() == [[1, 0, 1]] * 8
    labels, scores = fr.sample(dataclasses.replace(scenario, negatives=500), seed=1)
    assert stats.kstest(scores[labels, 0], stats.uniform(2, 1).cdf).pvalue > 1e-3
    assert stats.kstest(scores[labels, 1], stats.uniform(-2, 1).cdf).pvalue > 1e-3


def test_scipys_newer_style_gives_the_same_model():
    if not hasattr(stats, "make_distribution"):
        pytest.skip("this SciPy lacks the newer style")
    newer = fr.Model(positive=stats.make_distribution(stats.t)(df=3) + 6, negative=stats.Normal())
    frozen = fr.Model(positive=stats.t(3, 6), negative=stats.norm())
    z = np.linspace(-6, 6, 99)
    np.testing.assert_allclose(newer._curve.fpr(z), frozen._curve.fpr(z), rtol=1e-3)
    scenario = fr.Scenario(5, 50, models=[newer])
    assert pickle.loads(pickle.dumps(scenario)) == scenario


@pytest.mark.slow
@pytest.mark.parametrize(
    "traits",
    [
        {"correlation": 0.3},
        {"copula_df": 4, "top": [1, 0.01, 1, 0.1, 1]},
        {"ratings": [0, 0, [1e-4, 0.01], [1e-3, 0.1], 0], "correlation": 0.2},
        {"subtypes": [{"share": 0.3, "missed_by": ["ids", "docking"]}]},
    ],
)
def test_mixed_kinds_give_the_same_by_every_method(traits):
    scenario = fr.Scenario(20, 10**5, models=MIXED, **traits)
    fusers = ["minavg", "zmean", "minmax", "product(models=['docking', 'plain'])"]
    options = {"fusers": fusers, "metrics": ["recall@20"], "bins": None, "seed": 1}
    dense, *others = (
        np.array([(row.mean, row.se) for row in summary if not row.versus]).T
        for method in ("dense", "lattice", "thinned")
        for summary in [fr.simulate(scenario, 512, method=method, **options).summary()]
    )
    for means, errors in others:
        assert (abs(means - dense[0]) < 4 * np.hypot(errors, dense[1])).all()
    if "top" not in traits:
        assert (abs(fr.exact.expected_auc(scenario) - dense[0, :5]) < 4 * dense[1, :5]).all()


def test_a_score_fuser_sees_the_distributions_own_scores():
    scenario = fr.Scenario(30, 300, models=[described("one-sided"), described("heavy")])
    result = fr.simulate(scenario, 1, fusers=["zmean"], seed=4)
    labels, scores = fr.sample(scenario, seed=4)
    assert result.fused_auc.item() == pytest.approx(fr.auc(labels, stats.zscore(scores).sum(1)))


def test_a_variance_that_does_not_exist_is_refused_by_name_under_thinning():
    scenario = fr.Scenario(
        5, 10**9, models={"a": fr.Model(auc=0.9), "wild": described("both heavy")}
    )
    with pytest.raises(ValueError, match=r"zmean.*variance.*wild"):
        fr.simulate(scenario, 8, fusers=["zmean"])
    fr.simulate(scenario, 8, fusers=["zmean(models=['a'])", "min"])


def test_names_change_no_result_and_appear_wherever_a_model_does():
    named = fr.Scenario(20, 500, models={"ids": fr.Model(auc=0.9), "face": fr.Model(auc=0.7)})
    result = fr.simulate(named, 5, fusers=["min(models=['face'])"], metrics="power@ids", seed=1)
    plain = fr.simulate(fr.Scenario(20, 500, [0.9, 0.7]), 5, seed=1)
    np.testing.assert_array_equal(result.model_auc, plain.model_auc)
    np.testing.assert_array_equal(result.fused_auc[:, 0], plain.model_auc[:, 1])
    assert result.rankers[:2] == ("ids", "face")
    found = fr.power(named, "face", versus="ids", replicates=20, seed=1)
    for shown in result, result.to_frame(per_replicate=True), result.to_xarray().ranker, found:
        assert "face" in str(shown)
        assert "model 2" not in str(shown)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tpr": [0.9, 0.5], "fpr": [1e-5, 1e-2]}, "no ROC curve passes"),
        ({"tpr": 0.9, "fpr": 0}, "infinity"),
        ({"tpr": 80, "fpr": 0.1}, "tpr"),
        ({"tpr": [0.5, 0.9], "fpr": 0.1}, "pairs"),
        ({"tpr": 0.9}, "found tpr"),
        ({"auc": 0.9, "eer": 0.1}, "one of"),
        ({"positive": stats.poisson(3), "negative": stats.norm()}, "discrete"),
        ({"positive": "binom", "negative": "norm"}, "discrete"),
        ({"positive": "__import__", "negative": "norm"}, "no distribution"),
        ({"positive": stats.t(-1), "negative": "norm"}, "outside their range"),
        ({"positive": stats.norm([1, 2]), "negative": "norm"}, "loc"),
        ({"positive": "t", "negative": "norm"}, "takes df"),
        ({"positive": "norm", "negative": "norm", "spread": 2}, "binormal"),
    ],
)
def test_a_description_that_cannot_be_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        fr.Model(**arguments)


def test_segments_take_no_memory_for_their_counts():
    segments = [[(10**9, 10**6), (10**8, 10**9)]]
    scenario = fr.Scenario(500, 5000, segments=segments)
    result = fr.simulate(scenario, 50, fusers=[], seed=1)
    assert result.model_auc.mean() == pytest.approx(scenario.auc[0], abs=0.003)
