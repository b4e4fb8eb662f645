import json
import pickle

import numba
import numpy as np
import pytest
from scipy import stats

import fastrank as fr

AUCS = [0.9, 0.9, 0.9, 0.5, 0.5]
THREE = ["min", "avg", "minavg"]


@pytest.fixture(autouse=True)
def short_simulations(monkeypatch):
    monkeypatch.setattr("fastrank._advice.evidence._MOST_REPLICATES", 300)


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


@pytest.mark.parametrize("family", ["binormal", "exponential", "empirical"])
def test_fit_takes_one_positive_and_constant_perfect_or_repeated_models(family):
    scores = [[9, 4, 4, 1], [2, 4, 5, 2], [3, 4, 3, 3], [1, 4, 1, 4]]
    scores = np.column_stack([scores, np.array(scores)[:, 0]])
    fitted = fr.Scenario.fit(
        list("abbb"), scores, positive="a", family=family, prevalence=0.1, observations=50
    )
    assert (fitted.positives, fitted.negatives) == (5, 45)
    means = fr.simulate(fitted, 4000, seed=1).model_auc.mean(0)
    np.testing.assert_allclose(means, fitted.auc, atol=4 * 0.15 / 4000**0.5)


def test_advice_follows_the_class_balance():
    labels, scores = fr.sample(fr.Scenario(2000, 8000, AUCS), seed=1)
    for prevalence, best, means in [
        (0.02, "minavg", [0.9285, 0.9302, 0.9587]),
        (0.5, "avg", [0.7923, 0.9378, 0.8957]),
    ]:
        advice = fr.advise(
            labels, scores, fusers=THREE, prevalence=prevalence, observations=1000, seed=1
        )
        assert (advice.best, advice.clear) == (best, True)
        assert advice.scenario.prevalence == prevalence
        rows = {row.fuser: row for row in advice.table}
        for fuser, mean in zip(THREE, means, strict=True):
            assert rows[fuser].low < mean < rows[fuser].high
            assert rows[fuser].observed == fr.auc(labels, fr.fuse(scores, fuser))


def test_intervals_allow_for_few_positives():
    scenario = fr.Scenario(8, 392, AUCS)
    truth = dict(zip(THREE, fr.simulate(scenario, 20_000, seed=1).fused_auc.mean(0), strict=True))
    found = [
        fr.advise(*fr.sample(scenario, seed=2, replicate=r), fusers=THREE, seed=1)
        for r in range(40)
    ]
    rows = [row for advice in found for row in advice.table]
    assert np.mean([row.low <= truth[row.fuser] <= row.high for row in rows]) >= 0.9
    assert np.mean(["minavg" in advice.contenders for advice in found]) >= 0.9
    assert all(row.high - row.low > 20 * row.mc_se for row in rows)
    unclear = [advice for advice in found if not advice.clear]
    assert len(unclear) > 20
    assert "cannot be told apart" in repr(unclear[0])


def test_few_negatives_do_not_flatter_the_top_of_a_long_list():
    """Taken as they are, these rows would put `min` at about twice its true average precision."""
    options = {"auc": [0.9, 0.85, 0.6], "correlation": 0.3}
    true = fr.simulate(fr.Scenario(10, 990, **options), 4000, metrics=["ap"], seed=1)
    truth = true.metric("ap")[:, true.rankers.index("min")].mean()
    asked = {"fusers": ["min", "avg"], "prevalence": 0.01, "observations": 1000, "seed": 1}
    samples = [fr.sample(fr.Scenario(50, 50, **options), seed=2, replicate=r) for r in range(12)]
    found = [fr.advise(*rows, "ap", **asked) for rows in samples]
    expected = np.array([advice.expected["min"] for advice in found])
    assert abs(expected.mean() - truth) < 3 * stats.sem(expected)
    rows = [row for advice in found for row in advice.table if row.fuser == "min"]
    assert sum(row.low < truth < row.high for row in rows) >= 10
    assert "binormal tails" in found[0].notes[1]


def test_a_reversed_model_is_named():
    labels, scores = fr.sample(fr.Scenario(30, 170, [0.9, 0.1, 0.5]), seed=1)
    assert "Worse than chance: model 2," in fr.advise(labels, scores, seed=1).notes[1]


def test_binary_detectors_are_warned_of_and_not_smoothed():
    labels, scores = fr.sample(fr.Scenario(100, 900, [0.85] * 3), seed=1)
    advice = fr.advise(labels, scores > 0.7, seed=1)
    assert "heavily tied" in advice.notes[1]
    assert advice.expected == pytest.approx(advice.observed)
    spread = fr.simulate(advice.scenario, 200, fusers=["avg"], seed=1).fused_auc.mean()
    assert abs(spread - advice.observed["avg"]) < 0.003


def test_advice_replays_from_its_seed_whatever_the_row_order():
    labels, scores = fr.sample(fr.Scenario(20, 180, [0.9, 0.7]), seed=1)
    advice = pickle.loads(pickle.dumps(fr.advise(labels, scores, "tpr@0.05")))
    again = fr.advise(labels[::-1], scores[::-1], "tpr@0.05", seed=advice.seed)
    assert again.table == advice.table
    assert list(advice.expected.values()) == sorted(advice.expected.values(), reverse=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": [3, 2, 1]}, "at least two models"),
        ({"prevalence": 0.01}, "leave no positives"),
        ({"metric": "precision@9"}, "3 observations"),
        ({"fusers": ["avg", "likelihood"]}, "needs its assumptions"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fr.InputError, match=message):
        fr.advise(**{"labels": [1, 0, 0], "scores": [[3, 1], [2, 2], [1, 3]]} | options)


def test_the_command_gives_the_librarys_advice(cli, tmp_path):
    labels, scores = fr.sample(fr.Scenario(20, 180, [0.9, 0.7]), seed=1)
    path = tmp_path / "scores.csv"
    np.savetxt(path, np.c_[labels, scores], "%.17g", ",", header="y,a,b", comments="")
    expected = fr.advise(
        labels, dict(zip("ab", scores.T, strict=True)), "ap", prevalence=0.05, seed=3
    )
    command = "advise", path, "--label", "y", "--metric", "ap", "--prevalence", 0.05, "--seed", 3
    assert json.loads(cli(*command, "--format", "json")[1]) == expected.table
    assert cli(*command)[1].startswith(repr(expected))


def specialists(positives, seed, negatives=980):
    """Four detectors. Each positive is lifted four standard deviations in just one."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(positives + negatives, 4))
    scores[np.arange(positives), rng.integers(0, 4, positives)] += 4
    return np.arange(len(scores)) < positives, scores


def test_the_recommendation_follows_what_wins():
    lopsided = fr.Scenario(30, 470, [0.95, 0.6, 0.55], correlation=0.5)
    advice, later = fr.advise(*fr.sample(lopsided, seed=1), seed=1), fr.sample(lopsided, seed=2)
    assert advice.recommended.candidate == "stack"
    assert fr.auc(later[0], advice.fusion.score(later[1])) > fr.auc(*later).max()
    assert "The best single model is model 1" in advice.verdict[1]
    assert "may not carry over" in advice.verdict[2]
    assert fr.advise(*specialists(20, 1), seed=1).fusion.fuser == "min"


@pytest.mark.parametrize("positives", [1, 2, 4])
def test_few_labels_get_a_simple_rule_and_the_rest_serve_as_reference(positives):
    labels, scores = fr.sample(fr.Scenario(20, 180, [0.9, 0.9, 0.8, 0.5]), seed=1)
    partial = [None if positives <= row < 100 else y for row, y in enumerate(labels)]
    advice = fr.advise(partial, scores, seed=1)
    assert (advice.fusion.weights, advice.fusion.observations) == (None, 200)
    assert "only simple rules" in advice.verdict[2]
    assert fr.auc(labels, advice.fusion.score(scores)) > 0.8


def test_fitting_and_picking_among_useless_models_promise_nothing():
    useless = fr.Scenario(8, 92, [0.5] * 12)
    samples = (fr.sample(useless, seed=1, replicate=r) for r in range(25))
    rows = [fr.advise(*rows, fusers=THREE, seed=1).recommended for rows in samples]
    expected = [row.expected for row in rows]
    assert np.mean([row.observed for row in rows]) > 0.7
    assert abs(np.mean(expected) - 0.5) < 3 * stats.sem(expected)
    assert sum(row.low < 0.5 < row.high for row in rows) >= 22


def test_advice_for_short_lists():
    labels, scores = fr.sample(fr.Scenario(20, 180, [0.9, 0.9, 0.8]), seed=1)
    scores = np.where(scores > 0.5, scores, np.nan)
    advice = fr.advise(labels, scores, missing="absent", seed=1)
    assert set(advice.expected) == {"rrf", "vote"}
    assert fr.auc(labels, advice.fusion.score(scores)) == pytest.approx(advice.recommended.observed)


@pytest.mark.parametrize("kind", ["specialists", "short lists", "ratings"])
def test_fit_names_the_family_that_follows_the_rows(kind):
    fuser, (labels, scores) = "avg", fr.sample(fr.Scenario(400, 3600, [0.88] * 4), seed=1)
    if kind == "specialists":
        fuser, (labels, scores) = "min", specialists(400, 1, 3600)
    elif kind == "short lists":
        scores = np.maximum(scores, np.quantile(scores, 0.95, axis=0))
    else:
        scores = np.digitize(scores, np.quantile(scores[~labels], [0.2, 0.4, 0.6, 0.8]))
    with pytest.warns(UserWarning, match='family="resampled"') as caught:
        fr.Scenario.fit(labels, scores)
    assert caught[0].filename == __file__
    fitted = fr.Scenario.fit(labels, scores, family="resampled")
    mean = fr.simulate(fitted, 400, fusers=[fuser], seed=1).fused_auc.mean()
    assert mean == pytest.approx(fr.auc(labels, fr.fuse(scores, fuser)), abs=0.003)


def test_fit_is_silent_where_it_is_right_and_prefers_the_smoother_mend():
    for replicate in range(20):
        rows = fr.sample(fr.Scenario(15, 135, AUCS, correlation=0.3), seed=1, replicate=replicate)
        fr.Scenario.fit(*rows)
    with pytest.warns(UserWarning, match='family="empirical"'):
        fr.Scenario.fit(
            *fr.sample(fr.Scenario(400, 1600, [0.8] * 3, spread=0.4), seed=1), family="exponential"
        )


def test_specialists_are_not_smoothed_away():
    labels, scores = specialists(4000, 0, 196_000)
    truth = fr.auc(labels, fr.fuse(scores, "min"))
    found = [fr.advise(*specialists(20, seed), fusers=THREE, seed=1) for seed in range(1, 7)]
    assert np.mean([advice.expected["min"] for advice in found]) == pytest.approx(truth, abs=0.01)
    assert found[0].scenario.family == "resampled"


def test_metrics_outside_0_and_1():
    labels, scores = fr.sample(fr.Scenario(30, 170, [0.9, 0.8]), seed=1)
    earliness = numba.njit(lambda ranks, size: -ranks.mean())
    for metric, least, most in ("hits@40", 15, 30), (earliness, -50, -15):
        advice = fr.advise(labels, scores, metric, fusers=THREE, seed=1)
        for row in advice.recommended, advice.table[0]:
            assert row.low < row.expected < row.high
            assert least < row.expected < most
        assert advice.observed["avg"] == fr.metric(labels, fr.fuse(scores, "avg"), metric)


def test_a_review_budget_may_be_longer_than_the_labelled_rows():
    truth = fr.Scenario(positives=200, negatives=1800, auc=[0.85, 0.8])
    pilot = fr.sample(fr.Scenario(positives=20, negatives=180, auc=truth.auc), seed=1)
    advice = fr.advise(*pilot, "recall@300", fusers=["avg", "min"], observations=2000, seed=1)
    real = fr.simulate(truth, 200, fusers=[advice.best], metrics=["recall@300"], seed=1)
    assert advice.table[0].low < real.metric("recall@300")[:, -1].mean() < advice.table[0].high
    assert "observed is recall@30 below" in str(advice)
    with pytest.raises(fr.InputError, match="--observations"):
        fr.advise(*pilot, "recall@300")
