"""Time a funnel and its plan, check the plan against a grid, and judge plans on real scores.

python -m bench.cascades [DATA_FOLDER]
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtri

import fastrank as fr
from fastrank._benchmark.hardware import hardware
from fastrank._engine.thinned import tuner

from .forecasts import tables
from .timing import best_seconds, table

POSITIVES, AUC, CORRELATION, METRIC, GOAL = 1000, (0.95, 0.99, 0.999), 0.4, "hits@100", 0.3
COST, BUDGET = (0, 0.001, 1), 2000


def scenario(negatives: int = 10**9) -> fr.Scenario:
    """A cheap model, a dearer one and the dearest."""
    return fr.Scenario(POSITIVES, negatives, AUC, correlation=CORRELATION)


def numpy_hits(rng: np.random.Generator, negatives: int, keep: Sequence[int]) -> int:
    """One exact replicate. It draws the top of the first model, and each score only when needed."""
    root = np.linalg.cholesky(CORRELATION + (1 - CORRELATION) * np.eye(len(AUC)))
    tails = rng.standard_exponential(keep[0]).cumsum() / negatives
    normals = [np.append(rng.standard_normal(POSITIVES), -ndtri(tails)).astype(np.float32)]
    positives = POSITIVES
    for model, count in enumerate([*keep, 100]):
        if model:
            normals.append(rng.standard_normal(len(normals[0]), np.float32))
        scores = np.array(root[model, : model + 1], np.float32) @ normals
        scores[:positives] += 2**0.5 * ndtri(AUC[model])
        passes = scores >= np.partition(scores, -count)[-count]
        normals, positives = [row[passes] for row in normals], int(passes[:positives].sum())
    return positives


def _from_cold(call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    tuner._known_plans.cache_clear()
    return call(*arguments, seed=1, threads=1, **options)


def speed() -> str:
    """A table of the time to a standard error of 0.3 hits, and of the plan's."""

    def funnel(negatives: int, first: int) -> Callable[[], Any]:
        options = {"fusers": [fr.Fuser("cascade", keep=[first, 1000])], "until": {METRIC: GOAL}}
        return partial(_from_cold, fr.simulate, scenario(negatives), **options)

    jobs = {
        "`keep=[1e6, 1000]` among 10⁹": funnel(10**9, 10**6),
        "`keep=[1e8, 1000]` among 10¹²": funnel(10**12, 10**8),
        "The best funnel for a budget of 2,000": partial(
            _from_cold, fr.plan_cascade, scenario(), METRIC, cost=COST, budget=BUDGET
        ),
    }
    times, rng, began = best_seconds(jobs, 3), np.random.default_rng(1), time.perf_counter()
    hits = [numpy_hits(rng, 10**9, [10**6, 1000]) for _ in range(200)]
    each = (time.perf_counter() - began) / len(hits)
    times["The first in NumPy"] = each * float(np.var(hits, ddof=1)) / GOAL**2
    base = next(iter(times.values()))
    rows = [(name, f"{seconds:.2f}", f"{seconds / base:.1f}×") for name, seconds in times.items()]
    return table(["Job", "Seconds", "Against the first"], rows)


def against_a_grid() -> str:
    """The plan, beside the best of 19 funnels that spend the whole budget and an even split."""
    plan = fr.plan_cascade(scenario(), METRIC, cost=COST, budget=BUDGET, seed=1)
    grid = [fr.Fuser("cascade", keep=[10**5 * n, BUDGET - 100 * n]) for n in range(1, 20)]

    def mean(fuser: str) -> tuple[float, float]:
        options: dict[str, Any] = {"fusers": [fuser], "metrics": [METRIC], "seed": 2}
        row = fr.simulate(scenario(), 2048, **options).summary()[-1]
        return row.mean, row.se

    means = {fuser: mean(fuser) for fuser in [plan.fuser, *grid]}
    shown = {"The plan": plan.fuser, "The grid's best": max(grid, key=means.__getitem__)}
    shown["An even split"] = grid[9]
    rows = [(name, f"`{f}`", "{:.2f} ± {:.2f}".format(*means[f])) for name, f in shown.items()]
    return table(["Funnel", "Fuser", f"`{METRIC}`"], rows)


def _one_split(positives: Any, negatives: Any, seed: int) -> list[float]:
    """Hits in the top 50 of a whole table: of a plan from a part, as foretold, and of rivals."""
    rng = np.random.default_rng(seed)
    known, unseen = np.array_split(rng.permutation(positives), 2)
    known, seen = known[:250], rng.choice(negatives, 5000, replace=False)
    labels = np.arange(len(known) + len(seen)) < len(known)
    # The best three models take part. A better one is dearer, and the budget runs it on 0.2%.
    models = np.argsort(fr.auc(labels, np.r_[known, seen]))[-3:]
    size, cost = 100 + len(negatives), [0, 0.05, 1]
    with warnings.catch_warnings(action="ignore"):
        sizes: dict[str, Any] = {"positives": 100, "negatives": len(negatives)}
        fitted = fr.Scenario.fit(labels, np.r_[known, seen][:, models], **sizes)
    plan = fr.plan_cascade(fitted, "hits@50", cost=cost, budget=size / 500, seed=seed)
    even = fr.Fuser("cascade", keep=[size // 50, size // 1000])
    two_stages = fr.Fuser("cascade", models=[1, 3], keep=size // 500)
    hits = [
        [
            fr.metric(
                np.arange(size) < 100, fr.fuse(np.r_[day, negatives][:, models], f), "hits@50"
            )
            for f in (plan.fuser, even, two_stages)
        ]
        for day in np.resize(unseen, (3, 100, positives.shape[1]))
    ]
    return [plan.mean, *np.mean(hits, 0).tolist()]


def on_real_scores(folder: Path, splits: int = 4) -> Iterator[list[str]]:
    """A row for each table of `bench.forecasts`."""
    for name, positives, negatives in tables(folder):
        found = np.mean([_one_split(positives, negatives, seed) for seed in range(splits)], 0)
        yield [name, f"{len(negatives):,}", *(f"{hits:.1f}" for hits in found)]


if __name__ == "__main__":
    if sys.argv[1:]:
        header = ["Table", "Negatives", "Foretold", "The plan", "An even split", "Two stages"]
        print(table(header, on_real_scores(Path(sys.argv[1]))))
    else:
        print(speed(), against_a_grid(), hardware("numba", "numpy"), sep="\n\n")
