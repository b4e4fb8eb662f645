"""What `simulate` does with the fusers min, avg and minavg, in the fastest NumPy we can write."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

#: The positives' rank counts as (models, N), and the AUCs as (replicates, models + 3).
Outcome = tuple[NDArray[np.int64], NDArray[np.float64]]
BATCH = 50_000  # Scores at a time, which keeps the work in the cache.


def as_auc(rank_sums: NDArray[np.float64], positives: int, negatives: int) -> NDArray[np.float64]:
    """The AUCs, given the sums of the positives' ranks."""
    return 1 - (rank_sums / positives - (positives + 1) / 2) / negatives


def _tally_ranks(values: NDArray[Any], limit: int, wanted: int) -> NDArray[Any]:
    """Twice the midrank less one, for the first `wanted` of each row of integers below `limit`."""
    cells = values + np.arange(0, len(values) * limit, limit)[:, None]
    sizes: Any = np.zeros(len(values) * limit, np.int32)
    np.add.at(sizes, cells.reshape(-1), np.int32(1))
    sizes = sizes.reshape(-1, limit)
    table = sizes.cumsum(1, np.int32)
    if wanted < values.shape[1]:
        return np.asarray(2 * table.take(cells[:, :wanted]) - sizes.take(cells[:, :wanted]))
    table += table
    table -= sizes
    return np.asarray(table.take(cells))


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
    word: Any = np.uint32 if size <= 2**12 else np.uint64
    index, low_bits = np.arange(size, dtype=word), word(2 ** (size - 1).bit_length() - 1)
    lift, top = ndtri(auc)[:, None] * 2**0.5, np.nextafter(float(np.iinfo(word).max), 0)
    counts, sums = np.zeros((models, size), np.int64), np.empty((replicates, models + 3))
    each = max(BATCH // (models * size), 1)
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
    return counts, as_auc(sums, positives, negatives)
