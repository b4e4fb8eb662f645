import numpy as np
import pytest
from scipy import special, stats

import fastrank as fr
from fastrank._base.bins import rank_edges
from tests import naive

RNG = np.random.default_rng(1)
SMOOTH = {"positive": RNG.normal(1, 2, (30, 1)), "negative": RNG.normal(0, 1, (200, 1))}
COARSE = {"positive": [2, 2, 2, 1, 0], "negative": [2, 1, 1, 0, 0, 0, 0, -1]}
FAMILIES = [
    {"auc": 0.85},
    {"auc": 0.85, "spread": 2.5},
    {"auc": 0.3, "spread": 0.3},
    {"auc": 0.85, "family": "exponential"},
    {"auc": 0.2, "family": "exponential"},
    {"scores": SMOOTH, "family": "empirical"},
    {"scores": COARSE, "family": "empirical"},
]
#: These curves rise straight up in places. Their AUCs are numerical, to eight digits.
RISING = [
    {"scores": SMOOTH},
    {"models": [fr.Model(tpr=[0.1, 0.3, 0.6, 0.9], fpr=[0.01, 0.1, 0.1, 0.5])]},
]
EXTREMES = [
    {"auc": auc} | options
    for auc in (0.001, 0.999)
    for options in ({}, {"family": "exponential"}, {"spread": 20}, {"spread": 0.05})
]


def law(positives, negatives, **model):
    return fr.exact.rank_distribution(fr.Scenario(positives, negatives, **model))


@pytest.mark.parametrize(
    ("auc", "positives", "negatives", "first"),
    [
        (0.8, 1, 3, [0.6113710118, 0.2273386646, 0.1112096354, 0.0500806882]),
        (0.9, 20, 980, [0.0381119101, 0.0319382719, 0.0276841822, 0.0245121825]),
    ],
)
def test_reference_values(auc, positives, negatives, first):
    np.testing.assert_allclose(law(positives, negatives, auc=auc).positive[0, :4], first, 0, 1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    [(1, 1, 0.7, 1), (200, 1, 0.9, 1), (150, 250, 0.999, 1), (7, 90, 0.2, 3), (40, 9, 0.8, 0.2)],
)
def test_binormal_against_direct_convolution(case):
    found = law(*case[:2], auc=case[2], spread=case[3])
    np.testing.assert_allclose(found.positive[0], naive.rank_distribution(*case), 0, 1e-10)
    mirrored = naive.rank_distribution(case[1], case[0], 1 - case[2], 1 / case[3])
    np.testing.assert_allclose(found.negative[0], mirrored, 0, 1e-10)


@pytest.mark.parametrize("auc", [0.001, 0.3, 0.9, 0.999])
def test_exponential_against_the_urn_that_proportional_hazards_make(auc):
    positives, negatives, odds = 60, 700, auc / (1 - auc)
    # From the bottom up, each remaining negative is `odds` times as likely to be next.
    left, state, expected = np.arange(positives + 1), np.eye(positives + 1)[-1], []
    for size in range(positives + negatives, 0, -1):
        taken = state * left / (left + odds * (size - left).clip(0))
        state = state - taken + np.roll(taken, -1)
        expected.append(taken.sum() / positives)
    found = law(positives, negatives, auc=auc, family="exponential").positive[0]
    np.testing.assert_allclose(found, expected[::-1], 0, 1e-10)


def test_empirical_against_the_mixture_that_a_binary_detector_makes():
    # 3/4 of positives and 1/5 of negatives alarm, and ranks are uniform within each group.
    positives, negatives, size = 30, 170, 200
    alarms = np.convolve(
        stats.binom.pmf(range(30), 29, 0.75), stats.binom.pmf(range(171), 170, 0.2)
    )
    others, rank = np.arange(size)[:, None], np.arange(size)
    expected = alarms @ (
        0.75 * (rank <= others) / (others + 1) + 0.25 * (rank >= others) / (size - others)
    )
    scores = {"positive": [1, 1, 1, 0], "negative": [1, 0, 0, 0, 0]}
    np.testing.assert_allclose(
        law(positives, negatives, scores=scores, family="empirical").positive[0], expected, 0, 1e-10
    )


def auc_of(found):
    """The AUC that a law's mean rank gives."""
    positives, negatives = found.scenario.positives, found.scenario.negatives
    mean_rank = found.positive[0] @ np.arange(1, positives + negatives + 1)
    return 1 - (mean_rank - (positives + 1) / 2) / negatives


@pytest.mark.slow
@pytest.mark.parametrize("model", FAMILIES + EXTREMES)
@pytest.mark.parametrize(("positives", "negatives"), [(1, 2), (3000, 27_000)])
def test_rows_sum_to_one_and_the_mean_rank_gives_the_auc(model, positives, negatives):
    found = law(positives, negatives, **model)
    np.testing.assert_allclose([found.positive.sum(), found.negative.sum()], 1, 0, 1e-10)
    assert auc_of(found) == pytest.approx(found.scenario.auc[0], abs=1e-10)


@pytest.mark.parametrize("model", RISING)
@pytest.mark.parametrize(("positives", "negatives"), [(1, 2), (300, 2700)])
def test_a_curve_that_rises_straight_up_loses_no_positives(model, positives, negatives):
    found = law(positives, negatives, **model)
    np.testing.assert_allclose([found.positive.sum(), found.negative.sum()], 1, 0, 1e-9)
    assert auc_of(found) == pytest.approx(found.scenario.auc[0], abs=1e-7)
    binned = fr.exact.rank_distribution(found.scenario, bins=[1, 3]).positive[0]
    assert binned[0] == pytest.approx(found.positive[0, :2].sum(), abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("model", FAMILIES + RISING)
def test_simulation_follows_the_exact_results(model):
    scenario, count = fr.Scenario(10, 90, **model), 200_000
    result = fr.simulate(scenario, count, fusers=[], seed=1, metrics=["precision@70"])
    exact, aucs = fr.exact.rank_distribution(scenario), result.model_auc[:, 0]
    assert naive.chi_square(result.positive_counts[0], exact.positive[0]) > 1e-3
    for values, expected in [
        (aucs, scenario.auc[0]),
        ((aucs - scenario.auc[0]) ** 2, fr.exact.auc_variance(scenario)[0]),
        (result.metric("precision@70")[:, 0], exact.precision_at(70)[0]),
    ]:
        assert abs(values.mean() - expected) < 4 * stats.sem(values)
    np.testing.assert_allclose(
        exact.posterior, result.positive_counts / count, atol=4.5 * 0.5 / count**0.5
    )
    np.testing.assert_allclose(exact.recall_at([70, 100])[0], [exact.precision_at(70)[0] * 7, 1])


def test_variance_against_closed_forms():
    p, b, a = 12, 345, 0.8
    hanley_mcneil = (
        a * (1 - a) + (p - 1) * (a / (2 - a) - a * a) + (b - 1) * (2 * a * a / (1 + a) - a * a)
    )
    found = fr.exact.auc_variance(fr.Scenario(p, b, [a, 0.5], family="exponential"))
    np.testing.assert_allclose(found, [hanley_mcneil / (p * b), (p + b + 1) / (12 * p * b)], 1e-10)
    owen = a * (1 - a) - 2 * special.owens_t(special.ndtri(a), 3**-0.5)
    expected = (a * (1 - a) + (p + b - 2) * owen) / (p * b)
    assert fr.exact.auc_variance(fr.Scenario(p, b, a))[0] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("fixed", "negatives"), [("prevalence", lambda p: 9 * p), ("negatives", lambda p: 900)]
)
def test_positives_needed_is_the_least_that_suffices(fixed, negatives):
    needed = fr.exact.positives_needed(fr.Scenario(100, 900, [0.9, 0.8]), 0.02, fixed=fixed)
    short, enough = (
        fr.exact.auc_variance(fr.Scenario(p, negatives(p), 0.8))[0] for p in (needed - 1, needed)
    )
    assert short > 0.02**2 >= enough


def test_refusals():
    with pytest.raises(fr.InputError, match="Student's copula"):
        fr.exact.auc_ceiling(fr.Scenario(5, 20, [0.8, 0.7], copula_df=4))
    with pytest.raises(fr.InputError, match="no number of positives"):
        fr.exact.positives_needed(fr.Scenario(5, 20, 0.8), 0.001, fixed="negatives")
    with pytest.raises(fr.InputError, match="limit of 5,000,000"):
        fr.exact.rank_distribution(fr.Scenario(10, 10**7, 0.8), bins="ranks")
    with pytest.raises(fr.InputError, match="binormal"):
        fr.exact.auc_ceiling(fr.Scenario(5, 20, 0.8, family="exponential"))


@pytest.mark.parametrize("rho", [0, 0.5, -0.3, 0.99])
@pytest.mark.parametrize("aucs", [[0.9, 0.7, 0.5], [0.5, 0.5, 0.5], [0.999, 0.999, 0.2]])
def test_the_ceiling_with_equal_covariances_is_fishers(aucs, rho):
    shifts, matrix = special.ndtri(aucs), np.full((3, 3), rho) + (1 - rho) * np.eye(3)
    expected = special.ndtr(np.sqrt(shifts @ np.linalg.solve(matrix, shifts)))
    assert fr.exact.auc_ceiling(fr.Scenario(5, 5, aucs, correlation=rho)) == pytest.approx(
        expected, abs=1e-8
    )


def test_the_ceiling_with_unequal_covariances_is_the_likelihood_ratios_auc():
    correlation = {"positive": 0.6, "negative": -0.2}
    scenario = fr.Scenario(200_000, 200_000, [0.7, 0.6], spread=[2, 0.5], correlation=correlation)
    labels, scores = fr.sample(scenario, seed=1)
    positive, negative = (
        stats.multivariate_normal(s.mean(0), np.cov(s.T)) for s in (scores[labels], scores[~labels])
    )
    ratio = positive.logpdf(scores) - negative.logpdf(scores)
    assert fr.exact.auc_ceiling(scenario) == pytest.approx(naive.auc(labels, -ratio), abs=0.002)
    assert fr.exact.auc_ceiling(fr.Scenario(5, 5, [0.8, 0.8], correlation=1)) == pytest.approx(0.8)
    spread_alone = fr.exact.auc_ceiling(fr.Scenario(5, 5, 0.5, spread=3))
    assert spread_alone == pytest.approx(2 / np.pi * np.arctan(3), abs=1e-8)


def test_each_class_has_the_correlation_asked_for():
    matrix = [[1, 0.7, -0.2], [0.7, 1, 0.1], [-0.2, 0.1, 1]]
    for options in ({"spread": [1, 2, 0.5]}, {"family": "exponential"}):
        correlation = {"positive": matrix, "negative": 0.3}
        scenario = fr.Scenario(
            100_001, 100_002, [0.9, 0.7, 0.5], correlation=correlation, **options
        )
        labels, scores = fr.sample(scenario, seed=1)
        for rows, expected in ((labels, matrix), (~labels, 0.3 + 0.7 * np.eye(3))):
            latent = special.ndtri(stats.rankdata(scores[rows], axis=0) / (rows.sum() + 1))
            np.testing.assert_allclose(np.corrcoef(latent.T), expected, atol=4 / 100_000**0.5)
        np.testing.assert_allclose(naive.auc(labels, -scores), scenario.auc, atol=0.005)


@pytest.mark.slow
def test_the_likelihood_fuser_equals_its_definition():
    aucs = [0.9, 0.8, 0.5, 0.9]
    scenario = fr.Scenario(12, 88, aucs)
    assumed = fr.Fuser("likelihood", auc=0.8, good_fraction=0.25, prevalence=0.3)
    result = fr.simulate(scenario, 5, fusers=["likelihood", assumed], seed=1)
    for column, (mixture, p) in enumerate([(aucs, 12), ([0.8, 0.5, 0.5, 0.5], 30)]):
        positive = np.mean([naive.rank_distribution(p, 100 - p, auc) for auc in mixture], 0)
        table = np.log(positive * (100 - p) / (1 - p * positive))
        for replicate in range(5):
            labels, scores = fr.sample(scenario, seed=1, replicate=replicate)
            value = -np.sort(table[naive.ranks(scores).astype(int) - 1]).sum(1)
            assert result.fused_auc[replicate, column] == naive.auc(labels, value)


@pytest.mark.slow
def test_the_likelihood_study_meets_its_reference(tmp_path):
    pooled = fr.run("likelihood", tmp_path / "out.h5").pooled()
    means = {row.ranker: row.mean for row in pooled if row.versus is None}
    assert means["likelihood"] >= 0.917
    expected = {"avg": 0.906, "minavg": 0.904, "product": 0.910, "likelihood": 0.918}
    assert means == pytest.approx(expected, abs=0.001)


MIXTURES = [
    {"subtypes": [{"auc": 0.999}, {"auc": 0.5}], "family": "exponential"},
    {"subtypes": [{"auc": 0.999}, {"auc": 0.5}, {"auc": 0.01}], "spread": 10},
    {"subtypes": [{"auc": auc} for auc in (1e-9, 0.5, 1 - 1e-9)], "family": "exponential"},
    {"subtypes": [{"auc": auc} for auc in np.linspace(0.01, 0.9999, 64)]},
]


@pytest.mark.parametrize("model", MIXTURES)
def test_extreme_subtypes_keep_their_mass(model):
    found = law(20, 980, **model)
    assert found.positive.sum() == pytest.approx(1, abs=1e-10)
    auc = 1 - (found.positive[0] @ np.arange(1, 1001) - 10.5) / 980
    assert auc == pytest.approx(found.scenario.auc[0], abs=1e-10)
    result = fr.simulate(found.scenario, 5000, fusers=[], metrics=["recall@50"], seed=1)
    row = result.summary()[-1]
    assert abs(row.mean - found.recall_at(50)[0]) < 4 * row.se


@pytest.mark.slow
@pytest.mark.parametrize("model", [*FAMILIES, *EXTREMES, *MIXTURES[:2], {"auc": 0.9, "top": 0.1}])
@pytest.mark.parametrize("sizes", [(1, 2), (900, 5), (300, 27_000)])
def test_bins_hold_the_sums_of_their_ranks(model, sizes):
    by_rank = law(*sizes, **model)
    binned = fr.exact.rank_distribution(by_rank.scenario, bins="log:20")
    for name in "positive", "negative":
        expected = np.add.reduceat(getattr(by_rank, name)[0], binned.rank_edges[:-1] - 1)
        np.testing.assert_allclose(getattr(binned, name)[0], expected, 0, 1e-10)
    np.testing.assert_allclose(binned.recall_at([2, 1]), by_rank.recall_at([2, 1]), 0, 1e-10)


@pytest.mark.parametrize("negatives", [10**9, 10**12])
def test_one_positive_among_very_many_against_a_closed_form(negatives):
    """Its false positive rate is Beta(a, 1), so the negatives above it are beta-binomial."""
    scenario, a = fr.Scenario(1, negatives, 0.9, family="exponential"), 1 / 9
    found = fr.exact.rank_distribution(scenario, bins="log:60")
    expected = special.poch(found.rank_edges[1:] - 1, a) / special.poch(negatives + 1, a)
    np.testing.assert_allclose(found.positive[0].cumsum(), expected, 0, 1e-10)


def test_at_chance_every_rank_among_a_trillion_is_alike():
    found = fr.exact.rank_distribution(fr.Scenario(10**5, 10**12 - 10**5, 0.5), bins=7)
    np.testing.assert_allclose([found.positive, found.negative], 1 / 7, 0, 1e-10)


@pytest.mark.parametrize("bins", ["log:60", 10**7])
def test_bins_end_at_the_last_of_a_trillion_ranks(bins):
    edges = rank_edges(bins, 10**12)
    assert (edges[0], edges[-1], np.diff(edges).min() > 0) == (1, 10**12 + 1, True)
