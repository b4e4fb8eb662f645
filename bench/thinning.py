"""Time thinning on the large job, and on fusers that cost it more.

python -m bench.thinning
"""

import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

import fastrank as fr
from fastrank._benchmark.hardware import hardware
from fastrank._engine.thinned import tuner

from . import large
from .timing import best_seconds, table

GOAL, SEEDS = 0.003, 9


def simulate_large(scenario: fr.Scenario, replicates: int | None = None, **given: Any) -> fr.Result:
    """The large job's options, with the tuner's time counted."""
    tuner._known_plans.cache_clear()
    options = {"fusers": large.FUSERS, "metrics": [large.METRIC], "seed": 1, "threads": 1}
    return fr.simulate(scenario, replicates, **options | given)


def _timed(call: Callable[[], Any]) -> tuple[float, Any]:
    began, found = time.perf_counter(), call()
    return time.perf_counter() - began, found


def _to_the_goal(negatives: int, seeds: int = SEEDS, **given: Any) -> tuple[float, str]:
    """The mean seconds over some seeds, and the replicates at which they stopped."""
    call = partial(simulate_large, large.scenario(negatives), until={large.METRIC: GOAL}, **given)
    runs = [_timed(partial(call, seed=seed)) for seed in range(seeds)]
    counts = sorted({result.replicates for _, result in runs})
    return statistics.mean(s for s, _ in runs), " or ".join(f"{count:,}" for count in counts)


def _needed(recalls: Any) -> int:
    """How many independent rows of (rows, fusers) reach the goal, for fusers and differences."""
    gaps = recalls[:, :, None] - recalls[:, None, :]
    return math.ceil(max(recalls.var(0, ddof=1).max(), gaps.var(0, ddof=1).max()) / GOAL**2)


def time_to_an_answer() -> str:
    """Tables of the large job's time, against drawing everything and against NumPy."""
    for method in "thinned", "lattice":
        simulate_large(large.scenario(10**5), 64, method=method, threads=2)  # This compiles.
    ours = {negatives: _to_the_goal(negatives) for negatives in (10**6, 10**9, 10**12)}
    lattice, lattice_count = _to_the_goal(10**6, 1, method="lattice")

    independent = simulate_large(large.scenario(10**6), 2048).metric(large.METRIC)[
        :, len(large.AUC) :
    ]
    each = _timed(partial(large.numpy_dense, large.POSITIVES, 10**6, large.AUC, 5))[0] / 5
    seconds, recalls = _timed(partial(large.numpy_thinned, 10**9, 128))
    runs = _needed(recalls.mean(1))
    rivals = [
        (10**6, "`lattice`", lattice_count, lattice),
        (10**6, "NumPy, drawing everything", f"{(n := _needed(independent)):,}", n * each),
        (10**9, "NumPy, thinning", f"{32 * runs:,}", runs * seconds / 128),
    ]
    first = [(f"{n:.0e}", "`thinned`", count, f"{s:.2f}", "") for n, (s, count) in ours.items()]
    first += [
        (f"{n:.0e}", name, count, f"{s:.1f}", f"**{s / ours[n][0]:.1f}×**")
        for n, name, count, s in rivals
    ]
    jobs = {
        "10⁹ negatives": partial(simulate_large, large.scenario(10**9), 2048),
        "10¹² negatives": partial(simulate_large, large.scenario(10**12), 2048),
        "10⁹, with `copula_df=4`": partial(
            simulate_large, large.scenario(10**9, copula_df=4), 2048
        ),
        "10⁹, on two threads": partial(simulate_large, large.scenario(10**9), 2048, threads=2),
    }
    times = best_seconds(jobs, 3)
    base = times["10⁹ negatives"]
    second = [(name, f"{s / 2.048:.2f}", f"{base / s:.2f}×") for name, s in times.items()]
    return "\n\n".join(
        [
            table(["Negatives", "Way", "Replicates", "Seconds", "Thinning's lead"], first),
            table(["2,048 replicates", "ms a replicate", "Speed"], second),
        ]
    )


def costs_by_fuser() -> str:
    """A table of each fuser's cost among a billion negatives. A star marks splitting."""
    fusers = ["min", "avg", "minavg", "product", "median", "max", "zmean", "minmax"]
    simulate_large(large.scenario(10**9), 32, fusers=fusers)  # This compiles.
    rows = []
    cases = (50, 6, 0.4), (50, 6, 0), (50, 20, 0), (50, 50, 0.4), (5000, 6, 0.4)
    for positives, models, correlation in cases:
        auc = ndtr(ndtri(0.999) * np.sqrt((1 + correlation * (models - 1)) / models))
        scenario = fr.Scenario(positives, 10**9, auc, models=models, correlation=correlation)
        cells = []
        for fuser in fusers:
            tuner._known_plans.cache_clear()
            call = partial(fr.simulate, scenario, 32, fusers=[fuser], seed=1, threads=1)
            with_tuner, without = _timed(call)[0], _timed(call)[0]
            splits = any(plan.room for (plan,) in tuner._known_plans(scenario, "midrank").values())
            tuner_seconds = max(with_tuner - without, 0)
            cells.append(f"{without / 0.032:.1f}{'*' if splits else ''} ({tuner_seconds:.2f})")
        rows.append([f"{positives:,}, {models}, {correlation}", *cells])
    return table(["Positives, models, correlation", *(f"`{fuser}`" for fuser in fusers)], rows)


if __name__ == "__main__":
    print(time_to_an_answer(), costs_by_fuser(), hardware("numba", "numpy"), sep="\n\n")
