import json
import pickle

import numba
import numpy as np
import pytest
from scipy import stats

import fastrank as fr
from tests.advice.test_fit import specialists

AUCS = [0.9, 0.9, 0.9, 0.5, 0.5]
THREE = ["min", "avg", "minavg"]


@pytest.mark.slow
@pytest.mark.parametrize("aucs", [[0.95, 0.55, 0.55, 0.55], [0.8] * 4])
@pytest.mark.parametrize("positives", [1, 3, 50])
def test_best_is_the_recommendation_and_leads_every_table(aucs, positives):
    labels, scores = fr.sample(fr.Scenario(positives, 450, aucs), seed=1)
    advice = fr.advise(labels, scores, seed=1)
    assert advice.best == advice.table[0].fuser == advice.candidates[0].fuser
    assert "models=" not in repr(advice)
    assert advice.recommended.uses in repr(advice).splitlines()[0]
    np.testing.assert_array_equal(fr.fuse(scores, advice.best.label), advice.fusion.score(scores))
    assert fr.auc(labels, fr.fuse(scores, advice.best)) == pytest.approx(
        advice.recommended.observed
    )
    assert {"zmean", "zmax", "minmax"} < set(advice.expected)


@pytest.mark.slow
def test_fixed_fusers_are_weighted_to_the_class_balance():
    labels, scores = fr.sample(fr.Scenario(2000, 8000, AUCS), seed=1)
    for prevalence in 0.02, 0.5:
        there = fr.Scenario(observations=1000, prevalence=prevalence, auc=AUCS)
        means = fr.simulate(there, 2000, fusers=THREE, seed=1).fused_auc.mean(0)
        advice = fr.advise(
            labels, scores, fusers=THREE, prevalence=prevalence, observations=1000, seed=1
        )
        assert advice.scenario.prevalence == prevalence
        rows = {row.fuser: row for row in advice.table}
        for fuser, mean in zip(THREE, means, strict=True):
            assert rows[fuser].low < mean < rows[fuser].high < rows[fuser].low + 0.03


@pytest.mark.slow
def test_intervals_allow_for_few_positives():
    scenario = fr.Scenario(8, 392, AUCS)
    truth = dict(zip(THREE, fr.simulate(scenario, 20_000, seed=1).fused_auc.mean(0), strict=True))
    samples = (fr.sample(scenario, seed=2, replicate=r) for r in range(15))
    found = [fr.advise(*rows, fusers=THREE, seed=1) for rows in samples]
    rows = [row for advice in found for row in advice.table if row.fuser in truth]
    assert np.mean([row.low <= truth[row.fuser] <= row.high for row in rows]) >= 0.9
    unclear = [advice for advice in found if not advice.clear]
    assert len(unclear) > 7
    assert "cannot be told apart" in unclear[0].notes[0]


@pytest.mark.slow
def test_few_negatives_do_not_flatter_the_top_of_a_long_list():
    """Taken as they are, these rows would put `min` at about twice its true average precision."""
    options = {"auc": [0.9, 0.85, 0.6], "correlation": 0.3}
    true = fr.simulate(fr.Scenario(10, 990, **options), 4000, metrics=["ap"], seed=1)
    truth = true.metric("ap")[:, true.rankers.index("min")].mean()
    asked = {"fusers": ["min", "avg"], "prevalence": 0.01, "observations": 1000, "seed": 1}
    samples = [fr.sample(fr.Scenario(50, 50, **options), seed=2, replicate=r) for r in range(6)]
    found = [fr.advise(*rows, "ap", **asked) for rows in samples]
    expected = np.array([advice.expected["min"] for advice in found])
    assert abs(expected.mean() - truth) < 3 * stats.sem(expected)
    rows = [row for advice in found for row in advice.table if row.fuser == "min"]
    assert sum(row.low < truth < row.high for row in rows) >= 5
    assert "cannot settle" in found[0].verdict[0]


@pytest.mark.slow
def test_a_forecast_takes_columns_by_name():
    labels, scores = fr.sample(fr.Scenario(30, 100, [0.9, 0.9, 0.6]), seed=1)
    fusers = ["min(models=['a', 'b'])", "min(models=[1, 2])"]
    asked = {"fusers": fusers, "observations": 1000, "prevalence": 0.02, "seed": 1}
    advice = fr.advise(labels, dict(zip("abc", scores.T, strict=True)), "recall@20", **asked)
    assert advice.observed[fusers[0]] == advice.observed[fusers[1]]


def test_a_reversed_model_is_named():
    labels, scores = fr.sample(fr.Scenario(30, 170, [0.9, 0.1, 0.5]), seed=1)
    assert "Worse than chance: model 2." in fr.advise(labels, scores, seed=1).notes[1]


def test_binary_detectors_are_warned_of_and_not_smoothed():
    labels, scores = fr.sample(fr.Scenario(100, 900, [0.85] * 3), seed=1)
    advice = fr.advise(labels, scores > 0.7, seed=1)
    assert "heavily tied" in advice.notes[1]
    simulated = fr.simulate(advice.scenario, 200, fusers=["avg"], seed=1).fused_auc
    assert advice.scenario.ratings
    assert abs(simulated.mean() - advice.observed["avg"]) < simulated.std() / 2


@pytest.mark.slow
def test_advice_replays_from_its_seed_whatever_the_row_order():
    labels, scores = fr.sample(fr.Scenario(20, 180, [0.9, 0.7]), seed=1)
    advice = pickle.loads(pickle.dumps(fr.advise(labels, scores, "tpr@0.05")))
    again = fr.advise(labels[::-1], scores[::-1], "tpr@0.05", seed=advice.seed)
    assert again.table == advice.table
    rivals = [row.expected for row in advice.table[1:]]
    assert rivals == sorted(rivals, reverse=True)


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


@pytest.mark.slow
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
    assert expected.best in cli(*command, "--format", "csv")[1].splitlines()[1]


def test_weights_of_downsampled_negatives_describe_the_list(cli, tmp_path):
    labels, scores = fr.sample(fr.Scenario(20, 98, [0.9, 0.7]), seed=1)
    path, weights = tmp_path / "scores.csv", np.where(labels, 1, 10)
    command = "advise", path, "--label", "y", "--weight", "w", "--format", "json"
    np.savetxt(path, np.c_[labels, scores, weights], "%.17g", ",", header="y,a,b,w", comments="")
    observed = {row["fuser"]: row["observed"] for row in json.loads(cli(*command)[1])}
    repeated = fr.fuse(scores.repeat(weights, axis=0), "min")
    assert observed["min"] == pytest.approx(fr.auc(labels.repeat(weights), repeated))
    weights[-1] = 3
    np.savetxt(path, np.c_[labels, scores, weights], "%.17g", ",", header="y,a,b,w", comments="")
    assert "one weight above 0" in cli(*command)[2]


def test_the_recommendation_follows_what_wins():
    lopsided = fr.Scenario(30, 470, [0.95, 0.6, 0.55], correlation=0.5)
    advice, later = fr.advise(*fr.sample(lopsided, seed=1), seed=1), fr.sample(lopsided, seed=2)
    assert advice.recommended.candidate == "stack"
    assert fr.auc(later[0], advice.fusion.score(later[1])) > fr.auc(*later).max()
    assert "The best single model is model 1" in advice.verdict[1]
    assert "may not carry over" in advice.verdict[3]
    assert fr.advise(*specialists(20, 1), seed=1).best in ("min", "zmax")


@pytest.mark.parametrize("positives", [1, 2, 4])
def test_few_labels_get_a_simple_rule_and_the_rest_serve_as_reference(positives):
    labels, scores = fr.sample(fr.Scenario(20, 180, [0.9, 0.9, 0.8, 0.5]), seed=1)
    partial = [None if positives <= row < 100 else y for row, y in enumerate(labels)]
    advice = fr.advise(partial, scores, seed=1)
    assert (advice.fusion.weights, advice.fusion.observations) == (None, 200)
    assert "only simple rules" in advice.verdict[2]
    assert fr.auc(labels, advice.fusion.score(scores)) > 0.8


@pytest.mark.slow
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
    assert set(advice.expected) == {advice.best, "rrf", "ecr", "vote"}
    assert fr.auc(labels, advice.fusion.score(scores)) == pytest.approx(advice.recommended.observed)


@pytest.mark.slow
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
    with pytest.raises(fr.InputError, match="--observations"):
        fr.advise(*pilot, "recall@300")
