"""Time the headline job in fastrank and in NumPy, and check that the two agree."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.errors import InputError
from .._base.limits import check_memory
from .._base.table import Row
from .._model.scenario import Scenario
from .._simulation.simulate import simulate
from ..exact import auc_variance
from ..kernels._arrays import F64s
from .baseline import Outcome, tuned_numpy

HEADLINE_AUC = (0.9, 0.9, 0.9, 0.5, 0.5)
#: A timed run of fastrank has about so many scores, and one of NumPy a quarter of that.
_SCORES = 2 * 10**7
_ROUNDS = 5
#: NumPy's arrays and fastrank's together take about so many bytes for each observation.
_BYTES_AN_OBSERVATION = 300


def headline(size: int = 1000, **changes: Any) -> Scenario:
    """Five models on `size` observations, of which 2% are positive."""
    counts: dict[str, Any] = {
        "positives": size // 50,
        "negatives": size - size // 50,
        "auc": HEADLINE_AUC,
    }
    return Scenario(**counts | changes)


def agree(scenario: Scenario, ours: tuple[F64s, F64s], theirs: tuple[F64s, F64s]) -> bool:
    """Whether two runs are within five errors of each other.

    Each gives every model's mean count of positives in the top 2%, and each replicate's AUCs.
    """
    (our_top, our_aucs), (their_top, their_aucs) = ours, theirs
    scale = 5 * np.sqrt(1 / len(our_aucs) + 1 / len(their_aucs))
    # A few replicates give no estimate of the scatter; a chance model's is the largest.
    scatter = np.sqrt(auc_variance(scenario).max()) if len(our_aucs) <= 30 else our_aucs.std(0)
    return bool(
        (abs(our_aucs.mean(0) - their_aucs.mean(0)) <= scatter * scale).all()
        and (abs(our_top - their_top) <= np.sqrt(scenario.positives / 4) * scale).all()
    )


def compare(size: int) -> Row:
    """Each one's best nanoseconds a score on one thread. They take turns, after one to compile."""
    check_memory(_BYTES_AN_OBSERVATION * size, "use fewer observations")
    scenario = headline(size)
    positives, scores = scenario.positives, size * scenario.models

    def ours(replicates: int) -> Outcome:
        result = simulate(scenario, replicates, seed=1, threads=1, method="dense", bins="ranks")
        return result.positive_counts, result.metric("auc")

    def theirs(replicates: int) -> Outcome:
        return tuned_numpy(positives, scenario.negatives, scenario.auc, replicates)

    def timed(job: Callable[[int], Outcome], replicates: int) -> tuple[float, tuple[F64s, F64s]]:
        began = time.perf_counter()
        counts, aucs = job(replicates)
        nanoseconds = 1e9 * (time.perf_counter() - began) / (replicates * scores)
        return nanoseconds, (counts[:, :positives].sum(1) / replicates, aucs)

    ours(1)
    best = [np.inf, np.inf]
    for _ in range(_ROUNDS if scores < _SCORES else 2):
        runs = timed(ours, max(_SCORES // scores, 1)), timed(theirs, max(_SCORES // 4 // scores, 1))
        best = [min(earlier, run[0]) for earlier, run in zip(best, runs, strict=True)]
    if not agree(scenario, runs[0][1], runs[1][1]):
        raise InputError(f"fastrank and NumPy disagree among {size:,} observations on this machine")
    return Row(observations=size, fastrank_ns=best[0], numpy_ns=best[1], ratio=best[1] / best[0])
