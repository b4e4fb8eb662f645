"""How often `until` covers the truth where rare events carry the mean, and calls a wrong winner."""

from typing import Any

import numpy as np
from scipy import stats

import fastrank as fr

from .timing import table

SEEDS = 300
HIDDEN = [{"share": 0.99, "auc": [0.999] * 3}, {"share": 0.01, "auc": [0.9999, 0.1, 0.1]}]
#: Each scenario with its metric and its goal.
CASES = {
    "3 in 103, exponential 0.999": (fr.Scenario(3, 100, 0.999, family="exponential"), "auc", 1e-4),
    "1 in 101, binormal 0.999": (fr.Scenario(1, 100, 0.999), "auc", 1e-4),
    "20 in 220, exponential 0.999": (
        fr.Scenario(20, 200, 0.999, family="exponential"),
        "auc",
        1e-4,
    ),
    "100 in 103, binormal 0.999": (fr.Scenario(100, 3, 0.999, spread=0.2), "auc", 1e-4),
    "10 in 110, binormal 0.97": (fr.Scenario(10, 100, 0.97), "hits@1", 1e-3),
    "10 in 110, binormal 0.95": (fr.Scenario(10, 100, 0.95), "mrr", 2e-3),
    "5 in 105, exponential 0.998": (fr.Scenario(5, 100, 0.998, family="exponential"), "ap", 1e-3),
}


def _row(name: str) -> tuple[str, ...]:
    scenario, metric, goal = CASES[name]
    options: dict[str, Any] = {"fusers": [], "bins": None, "keep": "summary", "threads": 1}
    long = fr.simulate(scenario, 2**21, method="lattice", metrics=[metric], seed=SEEDS, **options)
    truth = scenario.auc[0] if metric == "auc" else long.summary()[-1].mean
    runs = [fr.simulate(scenario, until={metric: goal}, seed=s, **options) for s in range(SEEDS)]
    means, errors = np.array([(row.mean, row.se) for row in (r.summary()[-1] for r in runs)]).T
    covered = np.mean(abs(means - truth) <= stats.t.ppf(0.975, runs[0].freedom) * errors)
    real_error = np.sqrt(np.mean((means - truth) ** 2))
    replicates = np.median([run.replicates for run in runs])
    return name, f"`{metric}`", f"{covered:.1%}", f"{real_error / goal:.2f}", f"{replicates:,.0f}"


def _wrong_winners() -> int:
    """`min` is the better fuser, but only because of a subtype that a short run may not meet."""
    scenario, wrong = fr.Scenario(1, 100, subtypes=HIDDEN), 0
    for seed in range(SEEDS):
        result = fr.simulate(scenario, until="winner", fusers=["min", "avg"], seed=seed, bins=None)
        lead = result.summary()[-1]
        wrong += lead.mean < -stats.t.ppf(0.975, result.freedom) * lead.se
    return wrong


def report() -> str:
    """A table, and the count of wrong winners."""
    columns = ["Scenario", "Metric", "Coverage", "Real error over the goal", "Median replicates"]
    return f"{table(columns, list(map(_row, CASES)))}\nWrong winners: {_wrong_winners()} of {SEEDS}"


if __name__ == "__main__":
    print(report())
