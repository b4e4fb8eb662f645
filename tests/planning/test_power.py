import dataclasses
import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import fastrank as fr

MODELS = fr.Scenario(20, 1000, [0.85, 0.8, 0.8], correlation=0.3)
SMALL = fr.Scenario(20, 150, [0.9, 0.75])
LARGE = dataclasses.replace(SMALL, positives=100, negatives=400)


def test_power_and_coverage_are_those_of_a_loop_over_samples():
    found = fr.power(SMALL, "avg", versus="best", alpha=0.2, replicates=150, seed=1)
    tests, intervals = [], []
    for replicate in range(150):
        labels, scores = fr.sample(SMALL, seed=1, replicate=replicate)
        fused, best = fr.fuse(scores, "avg"), scores[:, fr.auc(labels, scores).argmax()]
        tests.append(fr.delong_test(labels, fused, best))
        intervals.append(fr.delong(labels, fused, confidence=0.8))
    truth = np.mean([each.auc for each in intervals])
    assert found.power == np.mean([test.pvalue < 0.2 for test in tests])
    assert found.difference == pytest.approx(np.mean([test.difference for test in tests]))
    assert found.coverage == np.mean([e.interval[0] <= truth <= e.interval[1] for e in intervals])


@pytest.mark.parametrize(("positives", "trial"), [(50, 0.43), (100, 0.72)])
def test_an_independent_trial_of_1500_replicates(positives, trial):
    """The trial used the normal test, which Student's approaches at these counts."""
    scenario = dataclasses.replace(MODELS, positives=positives)
    found = fr.power(scenario, "minavg", versus="model 1", seed=1, method="lattice")
    assert abs(found.power - trial) < 3 * np.hypot(found.se, (trial * (1 - trial) / 1500) ** 0.5)


def test_equal_models_reject_at_alpha():
    found = fr.power(fr.Scenario(100, 300, [0.8, 0.8]), "model 1", versus="Model 2", seed=1)
    assert abs(found.power - 0.05) < 3 * found.se


def test_the_count_agrees_with_the_normal_approximation_and_is_drawn():
    found = fr.positives_for_power(SMALL, "model 1", versus="model 2", replicates=2000, seed=1)

    def approximate(positives):
        variance = fr.exact.auc_variance(dataclasses.replace(SMALL, positives=positives)).sum()
        return stats.norm.cdf(0.15 / variance**0.5 - stats.norm.ppf(0.975))

    assert approximate(found.positives) == pytest.approx(0.8, abs=0.04)
    assert found.interval[0] < int(found) < found.interval[1]
    powers = {row.positives: row.power for row in found.curve}
    assert powers[found.positives - 1] < 0.8 <= powers[found.positives]
    ax = fr.plot.power_curve(found, ax=Figure().add_subplot())
    assert dict(ax.lines[0].get_xydata().tolist()) == powers


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"versus": "minavg"}, "both minavg"),
        ({"ranker": "model 3"}, "no model 3"),
        ({"versus": "model 3"}, "names no ranker"),
        ({"power": 0.01}, "above alpha"),
        ({"ranker": "model 1", "versus": "weighted([1, 0])", "most": 90}, "even 90 positives"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fr.InputError, match=message):
        fr.positives_for_power(SMALL, **options)


def test_the_command_from_flags_and_from_a_file(cli, tmp_path):
    flags = "--versus", "model 2", "--replicates", 300, "--format", "json", "--copula-df", 4
    status, out, _ = cli(
        "power", "--auc", "0.9,0.75", "--negatives", 150, "--positives", 20, *flags
    )
    tailed = dataclasses.replace(SMALL, copula_df=4)
    expected = fr.power(tailed, versus="model 2", replicates=300, seed=0, common=True)
    assert (status, json.loads(out)) == (0, [expected.row()])

    path, figure = tmp_path / "scores.csv", tmp_path / "power.svg"
    np.savetxt(path, np.c_[fr.sample(LARGE, seed=1)], "%.9g", ",", header="y,a,b", comments="")
    command = "power", path, "--label", "y", "--versus", "b", "--replicates", 300
    status, out, _ = cli(*command, "--figure", figure)
    assert status == 0
    assert "give power 0.8 to tell minavg from b" in out
    assert "In the pilot, minavg leads b by" in out
    assert figure.exists()
    assert "--auc is calibrated" in cli(*command, "--auc", 0.9)[2]
    assert "--auc with --negatives" in cli("power")[2]


def piloted(scenario, replicate, **options):
    rows = fr.sample(scenario, seed=1, replicate=replicate)
    fitted = fr.Scenario.fit(*rows)
    return fr.positives_for_power(fitted, "model 1", pilot=rows, replicates=200, seed=1, **options)


@pytest.mark.slow
def test_pilots_of_equal_models_seldom_give_a_count():
    found = [piloted(fr.Scenario(30, 150, [0.8, 0.8]), replicate) for replicate in range(20)]
    unsettled = [size for size in found if size.positives is None]
    assert len(unsettled) >= 17
    assert unsettled[0].interval[1] is None
    assert "cannot settle" in str(unsettled[0])
    assert all(point.interval[0] <= 0.05 for point in unsettled[0].points)
    fr.plot.power_curve(unsettled[0], ax=Figure().add_subplot())
    with pytest.raises(fr.InputError, match="cannot settle"):
        int(unsettled[0])


@pytest.mark.slow
def test_the_pilots_interval_holds_the_true_count():
    truth = fr.Scenario(60, 240, [0.7, 0.85])
    count = fr.positives_for_power(truth, "model 1", fixed="prevalence", seed=1).positives
    found = [piloted(truth, replicate, fixed="prevalence") for replicate in range(20)]
    assert sum(s.interval[0] <= count <= (s.interval[1] or np.inf) for s in found) >= 18
    assert all("model 2 leads model 1" in str(size) for size in found)


def test_a_model_is_never_compared_with_itself():
    alone = fr.Scenario(15, 60, 0.7)
    found = fr.power(alone, replicates=200, seed=1)
    samples = (fr.sample(alone, seed=1, replicate=replicate) for replicate in range(200))
    low, high = np.transpose([fr.delong(*rows).interval for rows in samples])
    assert (found.ranker, found.versus) == ("model 1", "chance")
    assert found.power == np.mean((low > 0.5) | (high < 0.5))
    assert fr.power(MODELS, "model 1", replicates=20, seed=1).versus == "model 2"
