import json

import numpy as np
import pytest

import fastrank as fr
from fastrank._planning.budgets import _Simulations

SMALL = fr.Scenario(30, 3000, [0.8, 0.93, 0.99], correlation=0.3, names=["a", "b", "c"])
COST = [0, 0.1, 1]
STUDY = """seed = 1
metrics = ["hits@10"]
[design]
positives = 20
negatives = 2000
auc = [[0.8, 0.99]]
"""


def mean_of(scenario, fusers, metric, replicates=4096):
    result = fr.simulate(
        scenario, replicates, fusers=fusers, metrics=[metric], method="lattice", seed=9
    )
    return result.metric(metric).mean(0)[scenario.models :]


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "sign"), [("hits@15", 1), ("depth@0.3", -1)])
def test_the_plan_is_within_a_hundredth_of_a_fine_grid(metric, sign):
    plan = fr.plan_cascade(SMALL, metric, cost=COST, budget=120, seed=1)
    first, second = plan.fuser.parameters["keep"]
    assert plan.cost == pytest.approx(0.1 * first + second)
    assert plan.cost <= 120
    grid = [fr.Fuser("cascade", keep=[10 * (120 - last), last]) for last in range(16, 108, 6)]
    own, *others = sign * mean_of(SMALL, [plan.fuser, *grid], metric)
    assert own >= max(others) - 0.01 * abs(own)
    assert abs(plan.mean - sign * own) < 4 * plan.se
    assert [row.option for row in plan.fewer_stages] == ["2 stages", "1 stage"]
    means = [sign * row.mean for row in (plan.everything, plan, *plan.fewer_stages)]
    assert means == sorted(means, reverse=True)
    assert plan.everything.cost == pytest.approx(1.1 * 3030)


@pytest.mark.slow
def test_a_stage_that_does_not_pay_is_left_out_and_cheap_models_come_first():
    scenario = fr.Scenario(20, 2000, [0.99, 0.5, 0.8], names=["dear", "useless", "cheap"])
    cost = {"cheap": 0, "useless": 0.01, "dear": 1}
    plan = fr.plan_cascade(scenario, "hits@10", cost=cost, budget=100, seed=1)
    assert plan.fuser == "cascade(models=['cheap', 'dear'], keep=[100])"


@pytest.mark.slow
def test_money_is_left_where_a_longer_list_would_do_worse():
    scenario = fr.Scenario(20, 4000, [0.95, 0.9])
    plan = fr.plan_cascade(scenario, "hits@10", cost=[0, 1], budget=10**6, seed=1)
    grid = [fr.Fuser("cascade", keep=keep) for keep in (20, 30, 45, 70, 100, 150, 220, 330, 4020)]
    own, *others = mean_of(scenario, [plan.fuser, *grid], "hits@10")
    assert own > 0.99 * max(others) > others[-1]


def test_money_is_left_where_far_less_does_as_well():
    scenario = fr.Scenario(100, 3000, [0.9, 0.9999])
    plan = fr.plan_cascade(scenario, "hits@10", cost=[0, 1], budget=3000, seed=1)
    assert plan.cost < 300
    assert mean_of(scenario, [plan.fuser], "hits@10") > 9.9


@pytest.mark.slow
@pytest.mark.parametrize("cost", [[0, 1, 1], [0, 1, 1.05]])
def test_of_two_models_that_cost_about_the_same_the_better_may_come_first(cost):
    scenario = fr.Scenario(30, 30_000, [0.85, 0.93, 0.99])
    plan = fr.plan_cascade(scenario, "hits@10", cost=cost, budget=300, seed=1, method="thinned")
    assert plan.fuser.parameters["models"] == (1, 3, 2)


def test_combine_suits_the_shorter_funnels_too():
    plan = fr.plan_cascade(SMALL, "hits@10", cost=COST, budget=100, combine="order(k=3)", seed=1)
    assert plan.table[-3].fuser.endswith("combine='order(k=2)')")


def test_the_command_takes_a_studys_tie_rule(cli, tmp_path):
    """The top grade has 400 rows, so without random ties none fits a cut of 100."""
    study = tmp_path / "study.toml"
    study.write_text(f'ties = "random"\n{STUDY}ratings = [[5, 0]]\n')
    assert "keep=[100]) gives" in cli("plan", study, "--cost", "0,1", "--budget", 100)[1]
    assert "a comma separates" in cli("plan", study, "--cost", "0,1", "--budget", "2,000")[2]


def test_the_mean_comes_from_replicates_that_the_search_did_not_see(monkeypatch):
    seeds, run = {}, _Simulations._run

    def watched(self, fusers, replicates, use):
        result = run(self, fusers, replicates, use)
        seeds[result.seed] = result
        return result

    monkeypatch.setattr(_Simulations, "_run", watched)
    plan = fr.plan_cascade(fr.Scenario(20, 500, [0.8, 0.99]), "ap", cost=[0, 1], budget=60, seed=1)
    *earlier, last = seeds
    scenario, count = seeds[last].scenario, seeds[last].replicates
    again = fr.simulate(
        scenario, count, fusers=[plan.fuser], metrics=["ap"], method="lattice", seed=last
    )
    assert plan.mean == pytest.approx(again.metric("ap")[:, -1].mean())
    assert len(earlier) >= 2


def test_a_list_of_budgets_gives_a_rising_curve_and_a_figure():
    scenario = fr.Scenario(20, 500, [0.8, 0.99])
    plans = fr.plan_cascade(scenario, "hits@10", cost=[0.01, 1], budget=[100, 5.2, 30], seed=1)
    assert [row.budget for row in plans.curve] == [100, 5.2, 30]
    assert [plan.fuser.parameters["keep"] for plan in plans] == [(94,), (), (24,)]
    assert plans[0].mean > plans[2].mean > plans[1].mean
    ax = fr.plot.budget_curve(plans, ax=fr.plot._style.new_axes(6, 4))
    best, alone = (container[0].get_ydata().tolist() for container in ax.containers)
    assert best == sorted(plan.mean for plan in plans)
    assert alone == [plans[1].mean] * 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cost": [0.1, 0.2, 1]}, "budget of 120 cannot pay for the first stage.*303"),
        ({"cost": [0, 1]}, "cost has 2 numbers"),
        ({"cost": [0, -1, 1]}, "at least 0"),
        ({"cost": {"a": 0}}, "name each model"),
        ({"budget": []}, "number of budgets"),
        ({"budget": float("nan")}, "finite"),
        ({"combine": "rrf(weights=[1, 2, 3])"}, "no weights"),
        ({"method": "sparse"}, "dense.*lattice.*thinned"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(fr.InputError, match=message):
        fr.plan_cascade(SMALL, "hits@10", **{"cost": COST, "budget": 120} | change)


@pytest.mark.slow
def test_the_command_plans_a_study_or_a_score_file(cli, tmp_path):
    study, scores, figure = tmp_path / "study.toml", tmp_path / "scores.csv", tmp_path / "money.svg"
    study.write_text(STUDY)
    flags = "--cost", "0,1", "--budget"
    status, out, _ = cli("plan", study, *flags, "30,100", "--format", "json", "--figure", figure)
    scenario = fr.Scenario(20, 2000, [0.8, 0.99])
    plans = fr.plan_cascade(scenario, "hits@10", cost=[0, 1], budget=[30, 100], seed=1)
    assert (status, json.loads(out)) == (
        0,
        [{"auc": [0.8, 0.99]} | r for p in plans for r in p.table],
    )
    assert figure.exists()

    rows = np.c_[fr.sample(fr.Scenario(100, 2000, [0.8, 0.99]), seed=1)]
    np.savetxt(scores, rows, "%.9g", ",", header="y,cheap,dear", comments="")
    assert "--metric" in cli("plan", scores, "--label", "y", *flags, 100)[2]
    flags = "--cost", "dear=1,cheap=0", "--budget", 100, "--metric", "ap"
    status, out, _ = cli("plan", scores, "--label", "y", "--positives", 20, *flags)
    assert status == 0
    assert "cascade(models=['cheap', 'dear'], keep=[100]) gives ap" in out
