"""The thinned pass against exact laws, at sizes that nothing else can reach."""

import numba
import numpy as np
import pytest
from scipy import integrate, special, stats

import fastrank as fr
from tests import random_fusers
from tests.naive import chi_square

TRILLION = 10**12


def negatives_share(name, tails):
    """The share of independent negatives that a fuser ranks above rows with these tail shares."""
    models = tails.shape[-1]
    if name == "avg":
        return stats.irwinhall.cdf(tails.sum(-1), models)
    if name == "product":
        return stats.gamma.sf(-np.log(tails).sum(-1), models)
    if name.startswith("stack"):
        return special.ndtr(special.ndtri(tails) @ [2, -1, 1, 0, 1] / np.sqrt(7))
    k = {"median": 3, "max": 5}[name]
    return stats.binom.sf(k - 1, models, np.sort(tails)[..., k - 1])


@pytest.mark.slow
@pytest.mark.parametrize("negatives", [10**9, TRILLION])
def test_fused_ranks_follow_the_closed_forms(negatives):
    fusers = ["avg", "product", "median", "max", "stack([2, -1, 1, 0, 1])"]
    scenario = fr.Scenario(50, negatives, 0.96, models=5)
    ranks = fr.simulate(scenario, 128, fusers=fusers, keep="ranks", seed=1).positive_ranks
    tails = ranks[:, :5].transpose(0, 2, 1) / negatives
    for fuser, found in zip(fusers, ranks[:, 5:].transpose(1, 0, 2), strict=True):
        expected = negatives * negatives_share(fuser, tails)
        ratios = (found / expected)[expected > 2000]
        # One bank may be off by a tenth, and there are four.
        assert abs(ratios.mean() - 1) < 0.1, fuser
        assert ratios.std() < 0.15, fuser


@pytest.mark.parametrize("negatives", [10**9, TRILLION])
@pytest.mark.parametrize("family", ["binormal", "exponential"])
def test_single_models_follow_the_exact_distribution(negatives, family):
    scenario = fr.Scenario(50, negatives, 0.999 if family == "binormal" else 0.9, family=family)
    result = fr.simulate(scenario, 1024, fusers=[], seed=1, bins="log:40")
    exact = fr.exact.rank_distribution(scenario, bins="log:40")
    assert chi_square(result.positive_counts[0], np.ravel(exact.positive)) > 1e-3


@numba.njit
def one_or_all(ranks):
    return min(1000 * ranks[0], ranks[1:].max())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("traits", "fuser", "metric", "exact"),
    [
        ({"auc": [0.93] * 12, "top": 0.2}, "max", "recall@200", 0.160),
        ({"auc": [0.999, 0.99, 0.99, 0.99]}, one_or_all, "recall@1000", 0.052),
        ({"auc": [0.999] * 6}, "vote(top=1e-6)", "recall@30", 0.485),
    ],
)
def test_a_region_that_no_likelier_one_leads_to_is_counted(traits, fuser, metric, exact):
    """The exact values follow from the share of independent negatives above each fused value."""
    scenario = fr.Scenario(50, TRILLION, **traits)
    result = fr.simulate(scenario, 1024, fusers=[fuser], metrics=[metric], seed=1)
    assert result.metric(metric)[:, -1].mean() == pytest.approx(exact, abs=0.01)


@pytest.mark.slow
def test_the_bottom_of_a_list_is_as_exact_as_its_top():
    def mean_ap(auc, weight):
        scenario = fr.Scenario(50, TRILLION, [0.9, auc])
        result = fr.simulate(scenario, 1024, fusers=[f"stack([1, {weight}])"], metrics="ap", seed=1)
        return result.metric("ap")[:, -1].mean()

    assert mean_ap(0.0001, -3) == pytest.approx(mean_ap(0.9999, 3), abs=0.008)


@pytest.mark.slow
@pytest.mark.parametrize("number", [*range(12), 27, 78, 139])  # The last three hide a region.
def test_random_monotone_fusers_follow_their_exact_laws(number):
    assert abs(random_fusers.worst_error(number)) < 0.15, random_fusers.written(number)


def share_above_both(share, df, correlation):
    """Of Student's copula. Given its scale, this is a bivariate normal's, by Owen's function."""
    bound, slope = stats.t.isf(share, df), np.sqrt((1 - correlation) / (1 + correlation))

    def given_scale(height):
        both = special.ndtr(-height) - 2 * special.owens_t(height, slope)
        return both * stats.chi.pdf(height * np.sqrt(df) / bound, df) * np.sqrt(df) / bound / share

    return share * integrate.quad(given_scale, 0, 12)[0]


@pytest.mark.slow
@pytest.mark.parametrize(("df", "correlation"), [(2, 0), (4, 0.5)])
def test_students_copula_agrees_with_quadrature(df, correlation):
    """The first depth lies within the models' heads, and the others in the bank."""
    negatives, depths = 10**9, np.array([100, 10**4, 10**7])
    scenario = fr.Scenario(1, negatives, [0.6, 0.6], copula_df=df, correlation=correlation)
    samples = (fr.thinned_sample(scenario, "max", seed=seed) for seed in range(200))
    found = [weights @ (ranks.max(1)[:, None] <= depths) for _, ranks, weights in samples]
    exact = [negatives * share_above_both(depth / negatives, df, correlation) for depth in depths]
    np.testing.assert_allclose(np.mean(found, 0), exact, rtol=0.06)  # 3,600 rows are good to 1.7%.


def exact_auc_sd(positives, negatives, auc, spread):
    """From the variances of a binormal positive's placement, and of a negative's."""
    shift = special.ndtri(auc) * np.hypot(1, spread)
    of_positive = stats.norm(shift, spread).expect(
        lambda x: special.ndtr(x) ** 2, lb=-9, ub=9, points=[shift]
    )
    of_negative = stats.norm.expect(lambda x: special.ndtr((shift - x) / spread) ** 2)
    return np.sqrt((of_positive - auc**2) / positives + (of_negative - auc**2) / negatives)


@pytest.mark.slow
@pytest.mark.parametrize(("positives", "spread"), [(500, 0.05), (2000, 0.7)])
def test_replicates_spread_as_they_should_where_the_negatives_chances_matter(positives, spread):
    scenario = fr.Scenario(positives, 10**6, 0.95, spread=spread)
    result = fr.simulate(scenario, 4096, fusers=[], method="thinned", bins=None, seed=1)
    assert result.method == "thinned"
    exact = exact_auc_sd(positives, 10**6, 0.95, spread)
    assert result.model_auc.std() == pytest.approx(exact, rel=0.05)


@pytest.mark.slow
def test_fused_replicates_spread_as_they_should_where_the_positives_agree():
    """`min` of independent models puts a positive at twice its rank under the better one."""
    scenario = fr.Scenario(50, 10**7, [0.9999, 0.6], spread=0.05)
    result = fr.simulate(scenario, 2048, fusers=["min"], bins=None, seed=1)
    assert result.method == "thinned"
    exact = 2 * exact_auc_sd(50, 10**7, 0.9999, 0.05)
    assert result.fused_auc.std() == pytest.approx(exact, rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("replicates", [8, 33, 100])
def test_two_standard_errors_of_a_short_run_hold_the_truth(replicates):
    scenario = fr.Scenario(20, 10**7, [0.99, 0.95], correlation=0.3)
    options = {"fusers": ["min", "avg"], "metrics": ["recall@1000"], "bins": None, "threads": 1}

    def estimates(count, seed):
        rows = fr.simulate(scenario, count, seed=seed, **options).summary()
        return np.array([(row.mean, row.se) for row in rows]).T

    truth, _ = estimates(8192, 1000)
    found = (estimates(replicates, seed) for seed in range(200))
    assert np.mean([abs(means - truth) <= 2 * errors for means, errors in found], 0).min() >= 0.9
