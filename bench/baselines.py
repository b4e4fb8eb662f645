"""Three other ways to do what `simulate` does with the fusers min, avg and minavg.

Each returns the positives' rank counts (models, N) and the AUCs (replicates, models + 3).
"""

import math
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

Outcome = tuple[NDArray[np.int64], NDArray[np.float64]]
_BATCH = 50_000  # Scores at a time, which keeps the work in the cache.


def _as_auc(rank_sums: NDArray[np.float64], positives: int, negatives: int) -> NDArray[np.float64]:
    return 1 - (rank_sums / positives - (positives + 1) / 2) / negatives


def _tally_ranks(values: NDArray[Any], limit: int, wanted: int) -> NDArray[Any]:
    """Twice the midrank less one, for the first `wanted` of each row of integers below `limit`."""
    cells = values + np.arange(0, len(values) * limit, limit)[:, None]
    sizes = np.zeros(len(values) * limit, np.int32)
    np.add.at(sizes, cells.reshape(-1), np.int32(1))
    sizes = sizes.reshape(-1, limit)
    table = sizes.cumsum(1, np.int32)
    if wanted < values.shape[1]:
        return 2 * table.take(cells[:, :wanted]) - sizes.take(cells[:, :wanted])
    table += table
    table -= sizes
    return table.take(cells)


def _sorted_ranks(values: NDArray[Any], limit: int, wanted: int) -> NDArray[Any]:
    """The same for one row, by a 32-bit sort, which for a few ranks beats a long tally."""
    ordered, own = np.sort(values[0]), np.sort(values[0, :wanted])
    return (ordered.searchsorted(own) + ordered.searchsorted(own, "right"))[None]


def tuned_numpy(positives: int, negatives: int, auc: Sequence[float], replicates: int) -> Outcome:
    """The fastest that we can make NumPy.

    Ranks survive any rising map, so negatives are raw random words and only positives need a
    normal. A word carries its observation in its low bits, since `sort` is far quicker than
    `argsort`. Words have 32 bits where that leaves 20 for the score, though fastrank's keys have
    more. Batches fit the cache, and fused ranks come from tallies.
    """
    np.empty(30_000_000, np.uint8)  # Once this is freed, glibc keeps the batches' memory.
    models, size = len(auc), positives + negatives
    generator = np.random.Generator(np.random.SFC64(1))
    word = np.uint32 if size <= 2**12 else np.uint64
    index, low_bits = np.arange(size, dtype=word), word(2 ** (size - 1).bit_length() - 1)
    lift, top = ndtri(auc)[:, None] * 2**0.5, np.nextafter(float(np.iinfo(word).max), 0)
    counts, sums = np.zeros((models, size), np.int64), np.empty((replicates, models + 3))
    each = max(_BATCH // (models * size), 1)
    rows = np.arange(0, each * models * size, size).reshape(each, models, 1)
    places = np.arange(size, dtype=np.int32)
    last_ranks = _sorted_ranks if each == 1 else _tally_ranks
    for out in np.split(sums, range(each, replicates, each)):
        shape = len(out), models, size
        raw = generator.bit_generator.random_raw(-(-math.prod(shape) * index.itemsize // 8))
        keys = raw.view(word)[: math.prod(shape)].reshape(shape)
        keys[..., :positives] = (
            ndtr(generator.standard_normal((*shape[:2], positives)) - lift) * top
        )
        keys &= ~low_bits
        keys |= index
        keys.sort()
        keys &= low_bits
        above = np.empty(shape, np.int32)
        if word is np.uint32:
            above.reshape(-1)[keys + rows[: len(out)]] = places
        else:
            for row, order in zip(above.reshape(-1, size), keys.reshape(-1, size), strict=True):
                row[order.view(np.int64)] = places
        hits = above[..., :positives]
        np.add.at(counts.reshape(-1), (hits + rows[0]).reshape(-1), 1)
        out[:, :models] = hits.sum(2) + positives
        by_min = _tally_ranks(above.min(1), size, size)
        by_avg = _tally_ranks(above.sum(1, np.int32), models * size, size)
        by_both = last_ranks(by_min + by_avg, 4 * size, positives)
        for column, twice in enumerate((by_min, by_avg, by_both)):
            out[:, models + column] = (twice[:, :positives].sum(1) + positives) / 2
    return counts, _as_auc(sums, positives, negatives)


def scipy_script(positives: int, negatives: int, auc: Sequence[float], replicates: int) -> Outcome:
    """The script that most people would write, around `rankdata`."""
    models, size, generator = len(auc), positives + negatives, np.random.default_rng(1)
    counts, sums = np.zeros((models, size), np.int64), np.empty((replicates, models + 3))
    each = max(_BATCH // (models * size), 1)
    for out in np.split(sums, range(each, replicates, each)):
        scores = generator.normal(0, 0.5**0.5, (len(out), models, size))
        scores[..., :positives] += ndtri(auc)[:, None]
        ranks = rankdata(-scores, axis=2)
        np.add.at(counts, (np.arange(models)[:, None], ranks[..., :positives].astype(int) - 1), 1)
        by_min, by_avg = rankdata(ranks.min(1), axis=1), rankdata(ranks.sum(1), axis=1)
        fused = np.stack([by_min, by_avg, rankdata(by_min + by_avg, axis=1)], 1)
        out[:] = np.concatenate([ranks, fused], 1)[..., :positives].sum(2)
    return counts, _as_auc(sums, positives, negatives)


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
    return counts, _as_auc(sums, positives, negatives)
