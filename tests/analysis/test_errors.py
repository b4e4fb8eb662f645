"""Standard errors, intervals and stopping rules keep their promises over many seeds."""

import numba
import numpy as np
import pytest
from scipy import optimize, stats

import fastrank as fr

SMALL = fr.Scenario(4, 20, [0.85, 0.8, 0.6])
QUICK = {"threads": 1, "bins": None}


def estimates(result):
    return np.array([(row.mean, row.se) for row in result.summary()[result.scenario.models :]])


@pytest.mark.slow
@pytest.mark.parametrize("replicates", [256, 333])
def test_a_lattices_intervals_cover(replicates):
    options = {"method": "lattice", "fusers": ["min", "avg"], **QUICK}
    truth = estimates(fr.simulate(SMALL, 2**18, seed=1000, **options))[:, 0]
    found = np.array(
        [estimates(fr.simulate(SMALL, replicates, seed=s, **options)) for s in range(1000)]
    )
    covered = (abs(found[..., 0] - truth) <= stats.t.ppf(0.975, 15) * found[..., 1]).mean(0)
    assert np.all((covered >= 0.93) & (covered <= 0.97))


def test_a_lattice_needs_far_fewer_replicates_for_the_papers_means():
    scenario = fr.Scenario(20, 980, [0.9, 0.9, 0.9, 0.5, 0.5])
    result = fr.simulate(scenario, 4096, method="lattice", seed=1)
    means, errors = estimates(result)[:3].T
    np.testing.assert_allclose(means, [0.9285, 0.9302, 0.9587], atol=0.0002 + 3 * errors.max())
    assert np.all(errors < result.fused_auc.std(0) / 64 / 2)
    streams = [result.fused_auc[result.stream == s].mean(0) for s in range(16)]
    np.testing.assert_allclose(errors, stats.sem(streams), rtol=1e-8)
    assert result.freedom == 15


@pytest.mark.parametrize("until", [1e-3, {"ap": 2e-3}])
def test_until_stops_at_the_first_look_that_is_precise_enough(until):
    result = fr.simulate(SMALL, until=until, seed=1)
    ((metric, goal),) = (until if isinstance(until, dict) else {"auc": until}).items()

    def fixed(count):
        return fr.simulate(SMALL, count, method="lattice", metrics=result.metrics, seed=1)

    def worst(run):
        return max(r.se for r in run.summary() if r.metric == metric and r.ranker in run.fusers)

    assert worst(result) <= goal < worst(fixed(result.replicates // 2))
    assert result.summary() == fixed(result.replicates).summary()
    np.testing.assert_array_equal(result.fused_auc, fixed(result.replicates).fused_auc)
    assert not result.capped


def test_an_event_that_has_not_been_seen_yet_does_not_stop_a_run():
    scenario = fr.Scenario(1, 999, 0.5)
    result = fr.simulate(scenario, fusers=[], until={"hits@1": 2e-4}, method="dense", seed=1)
    assert result.metric("hits@1")[:128].sum() == 0
    assert abs(result.metric("hits@1").mean() - 0.001) < 3 * 2e-4


def test_a_run_that_reaches_its_cap_says_so():
    result = fr.simulate(SMALL, 300, until=1e-9, seed=1)
    assert (result.replicates, result.capped) == (300, True)
    assert "stopped short of until" in repr(result)


@pytest.mark.slow
@pytest.mark.parametrize("gap", [0, 0.001])
@pytest.mark.parametrize(("method", "margin"), [("dense", 0.03), ("lattice", 0.01)])
def test_repeated_looks_crown_few_wrong_winners(tmp_path, gap, method, margin):
    """The fusers follow one model each, so the first is never the worse."""
    trials = [
        {"positives": 3, "negatives": 5, "auc": [auc + gap, auc], "levels": {"trial": trial}}
        for trial, auc in enumerate(np.linspace(0.7, 0.8, 300))
    ]
    options = {"fusers": ["weighted([1, 0])", "weighted([0, 1])"], "keep": "summary", "seed": 1}
    study = fr.Study(trials, until={"winner": margin}, method=method, **options)
    results = fr.run(study, tmp_path / "out.h5")
    rows = results.winners("trial")
    assert np.median(results.done) >= 1024  # So most were looked at four times or more.
    early = [row for row in rows if row.lead + 2 * row.lead_se > margin]  # These stopped at a lead.
    assert sum(not gap or row.winner != study.fusers[0] for row in early) <= 15
    assert not any(row.clear and (not gap or row.winner != study.fusers[0]) for row in rows)


def test_a_plain_winner_is_found_at_once():
    scenario = fr.Scenario(20, 980, [0.9, 0.9, 0.9, 0.5, 0.5])
    assert fr.simulate(scenario, until="winner", seed=1).replicates == 128


@pytest.mark.parametrize("method", ["dense", "lattice"])
def test_common_numbers_let_an_optimiser_work(method):
    def mean(auc):
        scenario = fr.Scenario(10, 90, [0.8, auc])
        return fr.simulate(scenario, 512, seed=1, common=True, method=method).model_auc[:, 1].mean()

    assert abs(mean(0.8 + 1e-8) - mean(0.8)) < 1e-5
    assert np.all(np.diff([mean(auc) for auc in np.linspace(0.7, 0.701, 6)]) > 0)
    assert optimize.brentq(lambda auc: mean(auc) - 0.9, 0.6, 0.99) == pytest.approx(0.9, abs=0.01)


def test_with_common_numbers_a_mean_does_not_jump_at_no_correlation():
    options = {"method": "lattice", "common": True, "seed": 1}
    scenarios = (fr.Scenario(20, 980, [0.9, 0.8], correlation=r) for r in (-1e-6, 0, 1e-6))
    means = [fr.simulate(scenario, 256, **options).fused_auc.mean(0) for scenario in scenarios]
    assert np.ptp(means, axis=0).max() < 1e-5


def test_an_error_is_never_rounding_noise():
    scenario = fr.Scenario(20, 980, [0.9, 0.9, 0.9, 0.5, 0.5])
    for seed in range(20):
        rows = fr.simulate(scenario, 4096, fusers=[], method="lattice", seed=seed).summary()
        assert all(row.se > 1e-12 or row.se == 0 for row in rows)


@pytest.mark.slow
@pytest.mark.parametrize("replicates", [8, 20, 50])
def test_a_short_lattice_run_holds_the_truth_though_it_shares_its_negatives(replicates):
    scenario = fr.Scenario(5, 5000, [0.99, 0.95])
    options = {"method": "lattice", "fusers": ["avg"], "metrics": ["ap"], **QUICK}
    truth = estimates(fr.simulate(scenario, 2**14, seed=1000, **options))[:, 0]
    found = (estimates(fr.simulate(scenario, replicates, seed=s, **options)).T for s in range(500))
    assert np.mean([abs(means - truth) <= 2 * errors for means, errors in found], 0).min() >= 0.9


@pytest.mark.parametrize("method", ["dense", "lattice"])
def test_pooled_errors_are_paired_under_common_numbers(tmp_path, method):
    design = {"positives": 4, "negatives": 20, "models": 3, "auc": [0.8, 0.801, 0.802, 0.803]}
    study = fr.Study(design=design, replicates=320, seed=1, common=True, method=method)
    results = fr.run(study, tmp_path / "out.h5")
    pooled = np.mean([result.fused_auc[:, 0] for result in results], 0)
    streams = results[0].stream % 16
    expected = stats.sem([pooled[streams == s].mean() for s in range(16)])
    assert results.pooled()[0].se == pytest.approx(expected, rel=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["dense", "lattice"])
def test_probabilities_and_their_intervals(method):
    scenario = fr.Scenario(4, 20, [0.5, 0.8])
    truth = stats.hypergeom(24, 4, 6).sf(1)  # A chance model's top six are drawn from an urn.
    options = {"fusers": [], "metrics": ["hits@6"], "method": method, **QUICK}
    runs = (fr.simulate(scenario, 300, seed=seed, **options) for seed in range(400))
    rows = [run.probability("hits@6", at_least=2)[0] for run in runs]
    assert abs(np.mean([row.low <= truth <= row.high for row in rows]) - 0.95) < 0.033
    assert stats.ttest_1samp([row.probability for row in rows], truth).pvalue > 1e-3
    never = fr.simulate(scenario, 300, seed=1, **options).probability("hits@6", at_least=5)[1]
    assert never.low == never.probability == 0 < never.high


@numba.njit
def worst_rank(ranks, size):
    return np.nan if size == 7 else -ranks[-1]


@pytest.mark.slow
def test_summaries_give_quantiles_and_the_chances_of_counts():
    options = {"metrics": ["hits@6", "ap", "ef@0.25", worst_rank], "fusers": [], "seed": 1}
    rows, sums = (fr.simulate(SMALL, 999, keep=keep, **options) for keep in ("all", "summary"))
    levels = [0, 0.05, 0.5, 1]
    for metric, step in ("hits@6", 0), ("ap", 1 / 2000), ("ef@0.25", 4 / 2000):
        assert np.abs(sums.quantiles(metric, levels) - rows.quantiles(metric, levels)).max() <= step
    bounds = {"at_least": 2, "at_most": 3}
    assert sums.probability("hits@6", **bounds) == rows.probability("hits@6", **bounds)
    np.testing.assert_array_equal(rows.quantiles(worst_rank, 0)[0], rows.metric(worst_rank).min(0))
    for ask in lambda: sums.quantiles(worst_rank, 0.5), lambda: sums.probability("ap", at_most=0.3):
        with pytest.raises(fr.InputError, match='keep="all"'):
            ask()
    with pytest.raises(fr.InputError, match=r"custom\(worst_rank\).*NaN"):
        fr.simulate(fr.Scenario(2, 5, 0.8), **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "metric", "goal"),
    [
        (fr.Scenario(3, 100, 0.999, family="exponential"), "auc", 3e-4),
        (fr.Scenario(10, 100, 0.97), "hits@1", 2e-3),
    ],
)
def test_intervals_cover_where_rare_events_carry_the_mean(scenario, metric, goal):
    truth = 0.999 if metric == "auc" else fr.exact.rank_distribution(scenario).precision_at(1)[0]
    runs = (
        fr.simulate(scenario, until={metric: goal}, fusers=[], seed=s, **QUICK) for s in range(300)
    )
    means, errors = np.array([(row.mean, row.se) for row in (r.summary()[-1] for r in runs)]).T
    assert np.mean(abs(means - truth) <= 2 * errors) >= 0.92
    assert np.sqrt(np.mean((means - truth) ** 2)) <= 1.2 * goal


@pytest.mark.parametrize("replicates", [30, 300])
def test_a_metric_that_never_varied_still_has_an_error(replicates):
    result = fr.simulate(fr.Scenario(20, 80, 0.9999), replicates, metrics=["mrr", "hits@1"], seed=1)
    assert result.metric("mrr").min() == 1
    assert min(row.se for row in result.summary() if row.metric != "auc") >= 1 / replicates


@pytest.mark.slow
def test_a_rare_subtype_is_met_before_a_winner_is_called(tmp_path):
    subtypes = [{"share": 0.99, "auc": [0.999] * 3}, {"share": 0.01, "auc": [0.9999, 0.1, 0.1]}]
    study = fr.Study(
        [fr.Scenario(1, 100, subtypes=subtypes)], until="winner", fusers=["min", "avg"]
    )
    runs = (fr.run(study.replace(seed=s), tmp_path / f"{s}.h5", threads=1) for s in range(12))
    rows = [results.winners()[0] for results in runs]
    assert sum(row.clear and row.winner == "avg" for row in rows) == 0


def test_only_a_run_that_has_used_its_replicates_is_capped():
    study = fr.Study([SMALL], until=1e-9, replicates=512, seed=1)
    assert not any(block.result.capped for block in fr.blocks(study))
