"""Direction belongs to a column, a label or a metric, and follows it everywhere."""

import pickle

import numba
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import fastrank as fr
from fastrank.learn import RankFusion
from fastrank.plot._style import new_axes

Y, X = fr.sample(fr.Scenario(100, 900, [0.95, 0.8, 0.7]), seed=1)
TURNED = X * [-1, 1, 1]


@numba.njit
def mean_rank(ranks, size):
    return ranks.mean()


def test_advice_carries_the_columns_that_it_turned():
    advice, plain = fr.advise(Y, TURNED, lower=[0], seed=1), fr.advise(Y, X, seed=1)
    expected = fr.fuse(X, plain.best)
    for fuser in advice.best, advice.best.label, advice.recommended.fuser, advice.fusion.fuser:
        np.testing.assert_array_equal(fr.fuse(TURNED, fuser), expected)
        np.testing.assert_array_equal(fr.fuse(TURNED, fuser, lower=[0]), expected)
        np.testing.assert_array_equal(fr.Fusion.fit(TURNED, fuser).score(TURNED), expected)
    for ours, theirs in zip(advice.table, plain.table, strict=True):
        np.testing.assert_array_equal(fr.fuse(TURNED, ours.fuser), fr.fuse(X, theirs.fuser))
    simulated = fr.simulate(advice.scenario, 5, fusers=[advice.best, plain.best], seed=1).fused_auc
    np.testing.assert_array_equal(*simulated.T)
    with pytest.raises(fr.InputError, match="turns no simulated model"):
        fr.simulate(fr.Scenario(5, 50, [0.1, 0.9]), fusers=["avg(lower=[1])"])


@pytest.mark.parametrize("fuser", ["minavg", "stack"])
@pytest.mark.parametrize("fpr", [None, 0.05])
@pytest.mark.parametrize(("yes", "no"), [("fraud", "legit"), ("spam", "ham"), (1, 2), (1, -1)])
def test_rank_fusion_is_right_for_any_two_labels(yes, no, fpr, fuser):
    labels = np.where(Y, yes, no)
    model = RankFusion(fuser, fpr=fpr, lower=[0]).fit(TURNED, labels)
    twin = RankFusion(fuser, fpr=fpr).fit(X, Y)
    assert model.positive_ == yes
    np.testing.assert_array_equal(model.predict(TURNED) == yes, twin.predict(X))
    found = roc_auc_score(labels, model.decision_function(TURNED))
    assert found == pytest.approx(roc_auc_score(Y, twin.decision_function(X)))
    assert RankFusion(positive=no).fit(X, labels).positive_ == no


@pytest.mark.slow
def test_winners_crossovers_figures_and_the_report_follow_a_metrics_direction(tmp_path, cli):
    """The mean rank is a falling line of the AUC, so it must give the very same verdicts."""
    own = pickle.loads(pickle.dumps(fr.Metric(mean_rank, lower=True)))
    design = {"observations": 400, "prevalence": [0.02, 0.1, 0.3, 0.5], "auc": [[0.95, 0.5, 0.5]]}
    study = fr.Study(design=design, fusers=["min", "avg"], metrics=[own, "eer"], seed=1)
    fr.run(study, tmp_path / "s.h5")
    results = fr.load(tmp_path / "s.h5")
    expected = [(row.winner, row.clear) for row in results.winners()]
    assert {("min", True), ("avg", True)} <= set(expected)
    (crossing,) = results.crossover("min", "avg")
    for metric in own, mean_rank, "custom(mean_rank)":
        assert [(row.winner, row.clear) for row in results.winners(metric=metric)] == expected
        (found,) = results.crossover("min", "avg", metric=metric)
        assert (found.below, found.above) == (crossing.below, crossing.above)
    first = {
        row.ranker: row.mean
        for row in results[0].summary()
        if row.metric == "eer" and not row.versus
    }
    assert results.winners(metric="eer")[0].winner == min(results.fusers, key=first.get)
    ax = fr.plot.compare(results, "min", "avg", metric="eer", ax=new_axes(4, 4))
    assert ax.texts[0].get_text().startswith("avg is better")
    assert cli("report", tmp_path / "s.h5", "--metric", "eer", "-o", tmp_path / "r.html")[0] == 0
    assert "The lowest is the best" in (tmp_path / "r.html").read_text("utf-8")


def test_a_run_stops_at_the_winner_by_any_metric():
    scenario, options = (
        fr.Scenario(20, 200, [0.9] * 3),
        {"fusers": ["avg", "max", "min"], "seed": 1},
    )
    result = fr.simulate(scenario, 4096, until={"winner@eer": 1e-9}, **options)
    assert (result.metrics, result.capped) == (("auc", "eer"), False)
    # The two worst are equal here, so a run that took one of them for the best could not stop.
    options["fusers"] = ["avg", "min", "order(k=1)"]
    assert not fr.simulate(scenario, 4096, until={"winner@eer": 1e-9}, **options).capped


@pytest.mark.slow
@pytest.mark.parametrize(
    "metric", [fr.Metric(mean_rank, lower=True), "eer", "fpr@0.9", "depth@0.5"]
)
def test_advice_seeks_the_low_values_of_such_a_metric(metric):
    advice = fr.advise(Y, X, metric, seed=1)
    models = [row for row in advice.candidates if row.candidate == "model"]
    assert [row.uses for row in models] == ["model 1", "model 2", "model 3"]
    assert advice.recommended.expected < models[1].expected
    assert models[2].behind_low > 0


def test_a_threshold_for_a_true_positive_rate():
    point = fr.roc(Y, X[:, 0]).threshold(tpr=0.95)
    assert (point.tp, point.threshold) == (95, np.sort(X[Y, 0])[5])
    assert point.fpr == pytest.approx(fr.metric(Y, X[:, 0], "fpr@0.95"))
    with pytest.raises(fr.InputError, match="either"):
        fr.roc(Y, X[:, 0]).threshold(0.1, tpr=0.9)
