"""Time fastrank beside pure NumPy, check that they agree, and print the ratio.

python -m bench.speed [OBSERVATIONS ...]
"""

import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

import fastrank as fr

from .baselines import Outcome, tuned_numpy
from .timing import best_seconds, hardware, table

HEADLINE_AUC = (0.9, 0.9, 0.9, 0.5, 0.5)
#: Scores in one timed run of fastrank. The slower rivals get a tenth.
SCORES = 10**8


def headline(size: int = 1000, **changes: Any) -> fr.Scenario:
    """Five models on `size` observations, of which 2% are positive."""
    counts = {"positives": size // 50, "negatives": size - size // 50, "auc": HEADLINE_AUC}
    return fr.Scenario(**counts | changes)


def replicates_for(scenario: fr.Scenario, scores: int = SCORES) -> int:
    """About this many scores."""
    return max(1, scores // (scenario.observations * scenario.models))


def nanoseconds(runs: Mapping[str, tuple[fr.Scenario, dict[str, Any]]]) -> dict[str, float]:
    """The time a score of some calls of `simulate`, on one thread unless they say otherwise."""
    calls, scores = {}, {}
    for name, (scenario, options) in runs.items():
        options = {"replicates": replicates_for(scenario), "seed": 1, "threads": 1} | options
        calls[name] = partial(fr.simulate, scenario, **options)
        scores[name] = options["replicates"] * scenario.observations * scenario.models
    return {name: 1e9 * best / scores[name] for name, best in best_seconds(calls, 7).items()}


def check_agreement(result: fr.Result, outcome: Outcome) -> None:
    """Mean AUCs and the share of positives in the top 2% must agree within five errors."""
    (counts, aucs), scenario = outcome, result.scenario
    ours, scale = result.metric("auc"), np.sqrt(1 / result.replicates + 1 / len(aucs))
    # A few replicates give no estimate of the scatter; a chance model's is the largest.
    scatter = ours.std(0) if len(ours) > 30 else np.sqrt(fr.exact.auc_variance(scenario).max())
    top = slice(scenario.positives)
    gap = result.positive_counts[:, top].sum(1) / len(ours) - counts[:, top].sum(1) / len(aucs)
    if np.any(np.abs(ours.mean(0) - aucs.mean(0)) > 5 * scatter * scale) or np.any(
        np.abs(gap) > 5 * np.sqrt(scenario.positives / 4) * scale
    ):
        sys.exit(f"fastrank and a baseline disagree on {scenario}")


def compare(size: int, rivals: Mapping[str, Callable[..., Outcome]]) -> dict[str, float]:
    """Nanoseconds a score for fastrank and each rival, on one thread."""
    scenario, found = headline(size), {}
    counts = {"fastrank": replicates_for(scenario)}
    counts |= dict.fromkeys(rivals, replicates_for(scenario, SCORES // 10))

    def run(name: str) -> None:
        if name in rivals:
            found[name] = rivals[name](
                scenario.positives, scenario.negatives, scenario.auc, counts[name]
            )
        else:
            found[name] = fr.simulate(scenario, counts[name], seed=1, threads=1)

    seconds = best_seconds({name: partial(run, name) for name in counts}, 5 if size < 10**7 else 2)
    for name in rivals:
        check_agreement(found["fastrank"], found[name])
    return {name: 1e9 * seconds[name] / (counts[name] * size * scenario.models) for name in counts}


def main(sizes: list[int]) -> None:
    """Print one row for each size."""
    began = time.perf_counter()
    for threads in (1, 2):
        fr.simulate(headline(), 100, threads=threads)
    print(
        f"Compiling or loading the kernels: {time.perf_counter() - began:.1f} s, not counted below."
    )
    rows = []
    for size in sizes:
        ours, numpy = compare(size, {"NumPy": tuned_numpy}).values()
        scenario = headline(size)
        count = 2 * replicates_for(scenario)
        runs = {str(t): (scenario, {"threads": t, "replicates": count}) for t in (1, 2)}
        one, two = nanoseconds(runs).values()
        rows.append(
            [
                f"{size:,}",
                f"{numpy:.1f}",
                f"{ours:.2f}",
                f"{numpy / ours:.1f}×",
                f"{one / two:.2f}×",
            ]
        )
    print(table(["N", "NumPy, ns a score", "fastrank", "Ratio", "Two threads over one"], rows))
    print(f"The results agree. {hardware('numba', 'numpy')}")


if __name__ == "__main__":
    main([int(float(size)) for size in sys.argv[1:]] or [1000])
