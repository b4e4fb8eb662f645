import functools

import numba
import numpy as np
import pytest
from scipy import stats

from fastrank.kernels._pass.logarithms import LOG_BITS, fill_logarithms
from fastrank.kernels._random import tie_salt
from fastrank.kernels._sort.midranks import rank_wide
from fastrank.kernels._sort.network import CAPACITY
from fastrank.kernels._sort.ranking import CACHED_RANKS, rank_distinct
from fastrank.kernels._sort.scratch import carve, scratch_bytes
from tests.kernels.test_random import priorities

SIZES = [
    *range(1, 70),
    *(n * 2**k + d for n in (4, 5, 6) for k in range(4, 11) for d in (-1, 0, 1)),
]
SHAPES = {
    "uniform": lambda rng, n: rng.integers(2**32, size=n),
    "constant": lambda rng, n: np.full(n, 2**32 - 1),
    "two values": lambda rng, n: rng.integers(2, size=n) * (2**32 - 1),
    "dense ties": lambda rng, n: rng.integers(n // 3 + 1, size=n),
    "clump and outliers": lambda rng, n: np.r_[0, 2**32 - 1, 2**31 + rng.integers(4 * n, size=n)][
        :n
    ],
    "every magnitude": lambda rng, n: (2 ** rng.uniform(0, 32, n)).astype(np.int64),
    "falling": lambda rng, n: np.arange(n, 0, -1),
}


def scratch(size):
    return carve(np.empty(scratch_bytes(size, 1), np.uint8), size)


@functools.cache
def first_salt():
    return np.uint64(numba.njit(lambda: tie_salt(np.uint64(1), 0, 0))())


@numba.njit
def distinct_ranks(keys, salt, work):
    out = keys.copy()
    rank_distinct(out, salt, work)
    return out


@pytest.mark.parametrize("shape", SHAPES)
def test_distinct_ranks_follow_the_keys_and_then_the_salt(shape):
    rng = np.random.default_rng(2)
    for size in (*SIZES, 100 * CAPACITY + 1):
        keys = SHAPES[shape](rng, size).astype(np.uint32)
        order = np.lexsort((priorities(1, np.arange(size, dtype=np.uint64))[0], keys))
        found = distinct_ranks(keys, first_salt(), scratch(size))
        np.testing.assert_array_equal(found[order], np.arange(1, size + 1))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("bits", [0, 31])
def test_midranks_match_scipy(shape, bits):
    rng = np.random.default_rng(3)
    for size in (*SIZES, 100 * CAPACITY + 1):
        values = (SHAPES[shape](rng, size) - 2**31 << bits + 1) + rng.integers(2, size=size) * bool(
            bits
        )
        out = np.empty(size, np.uint32)
        rank_wide(values, out, scratch(size))
        np.testing.assert_array_equal(out, 2 * stats.rankdata(values))


def test_logarithms_are_additive_and_accurate():
    table = np.empty(100_000, np.int64)
    fill_logarithms(table)
    a, b = np.random.default_rng(4).integers(1, 316, (2, 5000))
    np.testing.assert_array_equal(table[a * b], table[a] + table[b])
    numbers = np.arange(1, len(table))
    # Half a unit for each prime factor.
    assert np.all(np.abs(table[1:] - np.log(numbers) * 2**LOG_BITS) <= 0.51 * np.log2(numbers))


@pytest.mark.parametrize("shape", ["uniform", "dense ties", "clump and outliers"])
def test_rankings_too_long_for_the_cache(shape):
    size = CACHED_RANKS + 1
    keys = SHAPES[shape](np.random.default_rng(5), size).astype(np.uint32)
    priority = priorities(1, np.arange(size, dtype=np.uint64))[0]
    values = (keys.astype(np.uint64) << 32) | priority
    found = distinct_ranks(keys, first_salt(), scratch(size))
    assert np.array_equal(found[values.argsort()], np.arange(1, size + 1))
    values = (keys.astype(np.int64) << 8) | (priority & 1).astype(np.int64)
    rank_wide(values, found, scratch(size))
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    assert np.array_equal(found, (2 * sizes.cumsum() - sizes + 1)[group])
