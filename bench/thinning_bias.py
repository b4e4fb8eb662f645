"""Measure the bias of thinning, by pairing each thinned replicate with the whole one.

python -m bench.thinning_bias [CASE ...]

The whole replicate has the very same positives and heads, and every other negative drawn by NumPy.
"""

import sys
import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

import fastrank as fr
from fastrank._base.scores import checked_scores
from fastrank._benchmark.hardware import hardware
from fastrank._engine.constants import make_constants
from fastrank._engine.options import checked_options
from fastrank._engine.outputs import make_outputs
from fastrank._engine.thinned.job import make_job, with_plans
from fastrank._engine.thinned.memory import make_workspace
from fastrank._engine.thinned.tuner import plan_banks
from fastrank._observed.fuse import fused_ranks
from fastrank._observed.measures import measure_ranks
from fastrank._observed.ranking import doubled_ranks
from fastrank._rules.programs import steps_of
from fastrank.kernels._pass.outputs import NEXT, STOP, TURN
from fastrank.kernels._pass.steps import UNIT_SCORES
from fastrank.kernels._thinned.replicates import simulate

from .timing import table


class Case(NamedTuple):
    """A scenario, and how many pairs of replicates to draw."""

    models: int
    positives: int
    negatives: int
    correlation: float
    auc: float  # of the best model; the worst is halfway to chance on the normal scale
    pairs: int


CASES = [
    Case(2, 5, 100_000, 0.4, 0.99, 1000),
    Case(6, 50, 100_000, 0.0, 0.9, 500),
    Case(3, 5000, 150_000, 0.4, 0.97, 100),
    Case(20, 500, 150_000, 0.0, 0.75, 100),
    Case(50, 5, 110_000, 0.4, 0.98, 150),
    Case(50, 50, 130_000, 0.0, 0.68, 60),
    Case(50, 5000, 2_200_000, 0.4, 0.98, 4),
]


def fusers_for(models: int) -> list[str]:
    """Every kind of fuser."""
    signed = [1, -0.5, *[0] * (models - 2)]
    return [
        *("min", "max", "avg", "median", "minavg", "maxavg", "minavg_raw", "product", "rrf", "ecr"),
        *("order(k=2)", "vote(top=0.01)", "zmean", "zmax", "minmax", f"stack(weights={signed})"),
        f"product(models={list(range(1, models // 2 + 1))})",
        "likelihood(auc=0.9, prevalence=0.001)",
    ]


def paired(case: Case) -> tuple[tuple[str, ...], NDArray[Any], NDArray[Any]]:
    """The metrics, and their (pairs, metrics, fusers) values when thinned and when whole."""
    aucs = ndtr(ndtri(case.auc) * np.linspace(1, 0.5, case.models))
    scenario = fr.Scenario(case.positives, case.negatives, aucs, correlation=case.correlation)
    metrics = ["ap", f"recall@{max(200, case.positives)}", f"recall@{2000 + 2 * case.positives}"]
    options = checked_options(
        fusers=fusers_for(case.models), metrics=metrics, seed=1, method="thinned", bins=None
    ).for_scenario(scenario)
    constants = make_constants(scenario, options)
    job = make_job(scenario, options, constants)
    job, extent = with_plans(job, plan_banks(scenario, options, job, constants))
    space = make_workspace(scenario, extent)
    rng, labels = np.random.default_rng(1), np.arange(scenario.observations) < case.positives
    minmax_step = [step.reads for step in steps_of(job.program)].index(UNIT_SCORES)
    thinned, whole = [], []
    for pair in range(case.pairs):
        # Banks do not grow within the first replicates, so each pair takes a new key.
        draw = job.population.draw._replace(key=np.uint64(rng.integers(2**63) + pair))
        job = job._replace(population=job.population._replace(draw=draw))
        outputs = make_outputs(scenario._outline, options, range(1, 2), 1)
        outputs.cursor[[NEXT, STOP, TURN]] = 1, 2, 1
        simulate(job, space, outputs, 0)
        thinned.append(outputs.values[0, :, case.models :])

        held = space.rows.normals[:, : space.rows.held[0]]
        shape = case.models, int(1.1 * case.negatives)
        others = rng.standard_normal(shape, np.float32) * (1 - case.correlation) ** 0.5
        others += rng.standard_normal(shape[1], np.float32) * case.correlation**0.5
        # `minmax` rests on each model's lowest score, which thinning draws apart from its rows.
        lowest = space.banks.scales[minmax_step, :, :1] * 2**0.5
        others = others[:, (others.max(0) <= job.population.threshold) & (others > lowest).all(0)]
        np.fill_diagonal(others[:, : case.models], lowest)
        scores = checked_scores(np.hstack([held, others])[:, : len(labels)].T, "error")
        fused = fused_ranks(doubled_ranks(scores, 1), options.fusers, scores)
        whole.append(measure_ranks(fused, labels, options.metrics))
    return options.metrics, np.array(thinned), np.array(whole)


def main() -> None:
    """Print, for each case and metric, the fusers that are furthest from the truth."""
    for case in [CASES[int(word)] for word in sys.argv[1:]] or CASES:
        began, (metrics, thinned, whole) = time.process_time(), paired(case)
        names = [label.partition("(")[0] for label in fusers_for(case.models)]
        # Each pair gives a difference of values, and one of squared distances from the mean.
        variances = whole.var(0).clip(1e-24)
        squares = (thinned - thinned.mean(0)) ** 2 - (whole - whole.mean(0)) ** 2
        rows = [[metric] for metric in metrics]
        for gaps, digits in (thinned - whole, 5), (squares / variances / 2, 3):
            means, errors = gaps.mean(0), gaps.std(0, ddof=1) / len(gaps) ** 0.5
            for row, mean, error in zip(rows, means, errors, strict=True):
                for at in abs(mean).argmax(), (abs(mean) / error.clip(1e-12)).argmax():
                    row.append(f"{mean[at]:+.{digits}f} ± {error[at]:.{digits}f} ({names[at]})")
        print(f"{case}, {time.process_time() - began:.0f} s")
        header = ["Metric", "Largest bias", "Surest", "Largest relative error in sd", "Surest"]
        print(table(header, rows), flush=True)
    print(hardware("numba", "numpy"))


if __name__ == "__main__":
    main()
