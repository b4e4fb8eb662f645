"""Negatives that some models take for positives."""

import numpy as np
import pytest
from scipy import special, stats

import fastrank as fr
from tests.model.test_model import MIXED
from tests.naive import chi_square

AUC = (0.99, 0.995, 0.999, 0.998, 0.98, 0.9995)


def test_a_look_alike_is_scored_as_a_positive_by_the_models_that_it_fools():
    models = dict.fromkeys("abc", fr.Model(positive=stats.uniform(2, 1), negative=stats.uniform()))
    kinds = [{"share": 0.1, "fools": ["a", 3]}, {"share": 0.3, "fools": "b"}]
    scenario = fr.Scenario(1, 20_000, models=models, negative_subtypes=kinds)
    labels, scores = fr.sample(scenario, seed=1)
    patterns, counts = np.unique(scores[~labels] > 1.5, axis=0, return_counts=True)
    assert patterns.astype(int).tolist() == [[0, 0, 0], [0, 1, 0], [1, 0, 1]]
    assert stats.chisquare(counts, [12_000, 6000, 2000]).pvalue > 1e-3
    assert scenario.auc == pytest.approx((1, 1, 1))
    assert fr.exact.expected_auc(scenario) == pytest.approx([0.95, 0.85, 0.95], abs=1e-4)


@pytest.mark.parametrize(
    ("method", "negatives", "share"),
    [
        ("dense", 400, 0.02),
        ("lattice", 400, 0.5),
        ("thinned", 10**6, 1e-4),
        ("thinned", 10**12, 1e-12),
        ("thinned", 10**12, 1e-7),
        ("thinned", 10**12, 0.5),
    ],
)
def test_a_models_ranks_follow_the_mixtures_law(method, negatives, share):
    own, theirs = np.sqrt(2) * special.ndtri([0.99999, 0.999])
    kinds = [{"share": share, "auc": 0.999}]
    scenario = fr.Scenario(1, negatives, 0.99999, negative_subtypes=kinds)
    result = fr.simulate(scenario, 20_000, fusers=[], method=method, bins="log:30", seed=1)
    x = own + special.ndtri((np.arange(100_000) + 0.5) / 100_000)
    above = (1 - share) * special.ndtr(-x) + share * special.ndtr(theirs - x)
    law = np.diff([stats.binom.cdf(e - 2, negatives, above).mean() for e in result.rank_edges])
    assert chi_square(result.positive_counts[0], law) > 1e-3
    exact = fr.exact.rank_distribution(scenario, bins="log:30").positive[0]
    np.testing.assert_allclose(exact, law, atol=5e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("share", "fooled", "recalls"),
    [
        (1e-5, [3, 6], [0.130, 0.378, 0.402, 0.154, 0.593]),
        (1e-6, [1, 2, 3, 4, 5, 6], [0.124, 0.186, 0.193, 0.168, 0.193]),
    ],
)
def test_the_large_job_has_its_reference_values(share, fooled, recalls):
    """Those come from an independent NumPy program, and are good to 0.004."""
    kinds = [{"share": share, "fools": fooled}]
    scenario = fr.Scenario(50, 10**9, AUC, correlation=0.4, negative_subtypes=kinds)
    fusers = "min,avg,minavg,rrf,product"
    result = fr.simulate(scenario, 4096, fusers=fusers, metrics="recall@200", seed=1)
    np.testing.assert_allclose(result.metric("recall@200").mean(0)[6:], recalls, atol=0.006)


@pytest.mark.slow
@pytest.mark.parametrize("share", [1e-4, 0.02, 0.5])
@pytest.mark.parametrize(
    "traits",
    [
        {"models": MIXED, "correlation": 0.3},
        {"auc": [0.99, 0.9, 0.999], "copula_df": 4, "spread": 1.5, "skew": 0.3},
        {"auc": [0.99, 0.9, 0.99], "family": "exponential", "ratings": [0, [1e-3, 0.1], 0]},
        {"subtypes": [{"auc": [0.999, 0.5, 0.9]}, {"auc": [0.7, 0.999, 0.99]}], "top": 0.05},
    ],
)
def test_thinning_agrees_with_drawing_every_look_alike(traits, share):
    kinds = [{"share": share, "fools": [1, 3]}, {"share": 3e-4, "auc": 0.99}]
    scenario = fr.Scenario(20, 10**5, negative_subtypes=kinds, **traits)
    options = {"fusers": "minavg,product,zmean", "metrics": "recall@100", "bins": None, "seed": 1}
    (dense, dense_errors), (thinned, errors) = (
        np.array([(row.mean, row.se) for row in summary if not row.versus]).T
        for method in ("dense", "thinned")
        for summary in [fr.simulate(scenario, 512, method=method, **options).summary()]
    )
    assert (abs(thinned - dense) < 4 * np.hypot(errors, dense_errors)).all()


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ([{"share": 0.6, "fools": 1}, {"share": 0.6, "fools": 2}], "add up to 1.2"),
        ([{"share": 2, "fools": 1}], "share"),
        ([{"share": 0.1, "fools": ["nobody"]}], "nobody"),
        ([{"share": 0.1, "fools": [0]}], "counted from 1"),
        ([{"share": 0.1}], "either fools or auc"),
        ([{"share": 0.1, "auc": [0.9, 0.9, 0.9]}], "one for each model"),
    ],
)
def test_look_alikes_that_cannot_be_are_refused(kinds, message):
    with pytest.raises(ValueError, match=message):
        fr.Scenario(5, 50, [0.9, 0.8], negative_subtypes=kinds)


def test_the_sparse_method_refuses_them():
    scenario = fr.Scenario(5, 50, 0.9, negative_subtypes=[{"share": 0.1, "fools": 1}])
    with pytest.raises(ValueError, match="negative_subtypes"):
        fr.simulate(scenario, fusers=[], method="sparse")
