"""Time to an answer: how much sooner the lattice and `until` reach a standard error.

python -m bench.answers
"""

import math
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import fastrank as fr
from fastrank._benchmark.baseline import tuned_numpy
from fastrank._benchmark.comparison import HEADLINE_AUC, headline

from .timing import best_seconds, table

METRICS = ["ap", "precision@50", "tpr@0.01", "mrr"]
_RARE = fr.Scenario(40, 199_960, np.linspace(0.97, 0.8, 8), correlation=0.4)
#: Each case's scenario, replicates and seeds.
CASES = {
    "The headline": (headline(), 8192, 48),
    "The headline, longer": (headline(), 32_768, 32),
    "The headline with correlation 0.5": (headline(correlation=0.5), 8192, 48),
    "20 in 1,000, five models at 0.9 and three at 0.5": (
        headline(auc=[0.9] * 5 + [0.5] * 3),
        8192,
        96,
    ),
    "40 in 200,000, eight models from 0.97 to 0.8, correlation 0.4": (_RARE, 2048, 16),
}
_UNTIL = 1e-4


def _columns(result: fr.Result) -> NDArray[np.float64]:
    """(replicates, measures, 3): the fusers' AUCs, their differences, and the other metrics."""
    aucs, others = result.fused_auc, (result.metric(label)[:, -3:] for label in METRICS)
    return np.stack([aucs, aucs - np.roll(aucs, 1, axis=1), *others], 1)


def gains(scenario: fr.Scenario, replicates: int, seeds: int) -> NDArray[np.float64]:
    """Each measure's time for `dense` over that for `lattice`, at the same standard error.

    A lattice replicate alone is distributed as a dense one, so both variances come from the same
    runs: that of the seeds' means, and that of single replicates.
    """
    means, variances = [], []
    for seed in range(seeds):
        options = {"method": "lattice", "metrics": METRICS, "bins": None, "seed": seed}
        columns = _columns(fr.simulate(scenario, replicates, **options))
        means.append(columns.mean(0))
        variances.append(columns.var(0))
    count = max(4 * 10**7 // (scenario.observations * scenario.models), 32)
    call = partial(fr.simulate, scenario, count, seed=1, threads=1)
    dense, lattice = best_seconds(
        {m: partial(call, method=m) for m in ("dense", "lattice")}
    ).values()
    ratios = np.mean(variances, 0) / replicates / np.var(means, 0, ddof=1)
    return np.exp(np.log(ratios).mean(1)) * dense / lattice


def _lead_of_dense() -> float:
    calls = {
        "NumPy": partial(tuned_numpy, 20, 980, HEADLINE_AUC, 2000),
        "dense": partial(fr.simulate, headline(), 2000, seed=1, threads=1),
    }
    numpy, dense = best_seconds(calls).values()
    return numpy / dense


def _paper(path: Path) -> str:
    """The fixed run would take half an hour, so a part of it is timed and scaled."""
    study = fr.Study.read("paper").replace(keep="summary")
    run = partial(fr.run, path=path, overwrite=True, threads=1)
    part, stopping = study.replace(replicates=2000), study.replace(until=_UNTIL)
    (fixed,) = best_seconds({"fixed": partial(run, part)}, 1).values()
    worst = max(row.se for row in fr.load(path).summary() if row.ranker in study.fusers)
    needed = math.ceil(part.replicates * (worst / _UNTIL) ** 2)
    fixed *= needed / part.replicates
    (until,) = best_seconds({"until": partial(run, stopping)}, 1).values()
    done = fr.load(path).done
    rows = [
        (f"`until={_UNTIL:g}`", f"{done.min():,} to {done.max():,}", f"{until:.1f}"),
        (f"`dense`, scaled from {part.replicates:,} replicates", f"{needed:,}", f"{fixed:,.0f}"),
        ("Times sooner", "", f"**{fixed / until:.0f}×**"),
    ]
    return table(["The paper's 256 points, one thread", "Replicates a point", "Seconds"], rows)


def report() -> str:
    """The tables of the performance page."""
    found = {name: gains(*case) for name, case in CASES.items()}
    rows = [
        [name, f"{replicates:,}", seeds, f"**{auc:.0f}×**", *(f"{gain:.1f}×" for gain in rest)]
        for (name, (_, replicates, seeds)), (auc, *rest) in zip(
            CASES.items(), found.values(), strict=True
        )
    ]
    header = ["Scenario", "Replicates", "Seeds", "AUC", "Differences", *(f"`{m}`" for m in METRICS)]
    short, long = (_lead_of_dense() * auc for auc, *_ in list(found.values())[:2])
    with tempfile.TemporaryDirectory() as folder:
        paper = _paper(Path(folder, "out.h5"))
    over = f"Over the tuned NumPy, the first two gains in AUC are {short:.0f}× and **{long:.0f}×**."
    return "\n\n".join([table(header, rows), over, paper])


if __name__ == "__main__":
    print(report())
