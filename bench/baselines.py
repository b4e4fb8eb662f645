"""Two plain ways to do what `simulate` does with the fusers min, avg and minavg.

Each returns the positives' rank counts (models, N) and the AUCs (replicates, models + 3).
"""

from collections.abc import Sequence

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import rankdata

from fastrank._benchmark.baseline import BATCH, Outcome, as_auc


def scipy_script(positives: int, negatives: int, auc: Sequence[float], replicates: int) -> Outcome:
    """The script that most people would write, around `rankdata`."""
    models, size, generator = len(auc), positives + negatives, np.random.default_rng(1)
    counts, sums = np.zeros((models, size), np.int64), np.empty((replicates, models + 3))
    each = max(BATCH // (models * size), 1)
    for out in np.split(sums, range(each, replicates, each)):
        scores = generator.normal(0, 0.5**0.5, (len(out), models, size))
        scores[..., :positives] += ndtri(auc)[:, None]
        ranks = rankdata(-scores, axis=2)
        np.add.at(counts, (np.arange(models)[:, None], ranks[..., :positives].astype(int) - 1), 1)
        by_min, by_avg = rankdata(ranks.min(1), axis=1), rankdata(ranks.sum(1), axis=1)
        fused = np.stack([by_min, by_avg, rankdata(by_min + by_avg, axis=1)], 1)
        out[:] = np.concatenate([ranks, fused], 1)[..., :positives].sum(2)
    return counts, as_auc(sums, positives, negatives)


@numba.njit
def _midranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    order, ranks, start = np.argsort(values), np.empty(values.size), 0
    for stop in range(1, values.size + 1):
        if stop == values.size or values[order[stop]] != values[order[start]]:
            for i in range(start, stop):
                ranks[order[i]] = (start + stop + 1) / 2
            start = stop
    return ranks


@numba.njit
def _obvious(positives: int, shifts: NDArray[np.float64], outcome: Outcome) -> None:
    counts, sums = outcome
    models, size = counts.shape
    for out in sums:
        lowest, total = np.full(size, np.inf), np.zeros(size)
        for model in range(models):
            scores = np.random.normal(0, 0.5**0.5, size)  # noqa: NPY002
            scores[:positives] += shifts[model]
            ranks = _midranks(-scores)
            for rank in ranks[:positives]:
                counts[model, int(rank) - 1] += 1
            out[model] = ranks[:positives].sum()
            lowest, total = np.minimum(lowest, ranks), total + ranks
        by_min, by_avg = _midranks(lowest), _midranks(total)
        for column, ranks in enumerate((by_min, by_avg, _midranks(by_min + by_avg))):
            out[models + column] = ranks[:positives].sum()


def obvious_numba(positives: int, negatives: int, auc: Sequence[float], replicates: int) -> Outcome:
    """`@njit` around `np.random` and `np.argsort`."""
    counts = np.zeros((len(auc), positives + negatives), np.int64)
    sums = np.empty((replicates, len(auc) + 3))
    _obvious(positives, ndtri(auc), (counts, sums))
    return counts, as_auc(sums, positives, negatives)
