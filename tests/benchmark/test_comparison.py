import json

import numpy as np

import fastrank as fr
from fastrank._benchmark import comparison
from fastrank._benchmark.baseline import tuned_numpy


def summarised(counts, aucs):
    return counts[:, :20].sum(1) / len(aucs), aucs


def test_numpy_agrees_and_another_scenario_does_not():
    scenario = comparison.headline()
    result = fr.simulate(scenario, 1000, seed=1)
    ours = summarised(result.positive_counts, result.metric("auc"))
    assert comparison.agree(scenario, ours, summarised(*tuned_numpy(20, 980, scenario.auc, 500)))
    worse = np.array(scenario.auc) - 0.02
    assert not comparison.agree(scenario, ours, summarised(*tuned_numpy(20, 980, worse, 500)))


def test_the_command(cli, monkeypatch):
    monkeypatch.setattr(comparison, "_SCORES", 10**6)
    status, out, notes = cli("bench", 100, "5e3", "--format", "json")
    rows = json.loads(out)
    assert (status, [row["observations"] for row in rows]) == (0, [100, 5000])
    assert all(row["ratio"] == row["numpy_ns"] / row["fastrank_ns"] for row in rows)
    assert "agree" in notes
    assert "at least 100" in cli("bench", 10)[2]
