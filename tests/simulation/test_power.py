import dataclasses
import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import fastrank as fr

MODELS = fr.Scenario(20, 1000, [0.85, 0.8, 0.8], correlation=0.3)
SMALL = fr.Scenario(20, 150, [0.9, 0.75])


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
    flags = "--versus", "model 2", "--replicates", 300, "--format", "json"
    status, out, _ = cli(
        "power", "--auc", "0.9,0.75", "--negatives", 150, "--positives", 20, *flags
    )
    expected = fr.power(SMALL, versus="model 2", replicates=300, seed=0, common=True)
    assert (status, json.loads(out)) == (0, [expected.row()])

    path, figure = tmp_path / "scores.csv", tmp_path / "power.svg"
    np.savetxt(path, np.c_[fr.sample(SMALL, seed=1)], "%.9g", ",", header="y,a,b", comments="")
    command = "power", path, "--label", "y", "--versus", "b", "--replicates", 300
    status, out, _ = cli(*command, "--figure", figure)
    assert status == 0
    assert "give power 0.8 to tell minavg from model 2" in out
    assert figure.exists()
    assert "--auc is calibrated" in cli(*command, "--auc", 0.9)[2]
    assert "--auc with --negatives" in cli("power")[2]
