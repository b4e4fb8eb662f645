import functools

import numba
import numpy as np
import pytest
from scipy import stats

from fastrank.kernels._jit import needs
from fastrank.kernels._jit.decorators import CPU_FEATURES
from fastrank.kernels._jit.deferred import need
from fastrank.kernels._pass.logarithms import LOG_BITS, fill_logarithms
from fastrank.kernels._random import tie_salt
from fastrank.kernels._sort.columns import rank_by_columns
from fastrank.kernels._sort.leaf import Ties
from fastrank.kernels._sort.midranks import rank_narrow, rank_wide
from fastrank.kernels._sort.network import CAPACITY
from fastrank.kernels._sort.ranking import CACHED_RANKS, rank_distinct
from fastrank.kernels._sort.scratch import carve, scratch_bytes
from tests.conftest import python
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
    "bell": lambda rng, n: rng.normal(2**31, 2**27, n).astype(np.int64),
    "bell with ties": lambda rng, n: rng.normal(0, n / 4, n).astype(np.int64) * 512 + 2**31,
    "two bells": lambda rng, n: rng.normal(2**29 * rng.integers(3, 5, n), 2**27).astype(np.int64),
    # The columns' sample sees only the keys that are evenly spread.
    "hidden clump": lambda rng, n: rng.integers(
        np.where(np.arange(n) % max(n // 512, 1), 2**20, 2**32)
    ),
}


def scratch(size):
    """Memory in which any reliance on zeros, or any write to `values`, shows."""
    need(needs.LONG_LISTS)
    return carve(np.full(scratch_bytes(size, 1), 0xA5, np.uint8), size)


def untouched(work):
    return np.all(work.values.view(np.uint8) == 0xA5)


@functools.cache
def first_salt():
    return np.uint64(numba.njit(lambda: tie_salt(np.uint64(1), 0, 0))())


@numba.njit
def distinct_ranks(keys, salt, work):
    out = keys.copy()
    rank_distinct(out, salt, work)
    return out


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_distinct_ranks_follow_the_keys_and_then_the_salt(shape):
    rng = np.random.default_rng(2)
    for size in (*SIZES, 100 * CAPACITY + 1):
        keys = SHAPES[shape](rng, size).astype(np.uint32)
        order = np.lexsort((priorities(1, np.arange(size, dtype=np.uint64))[0], keys))
        found = distinct_ranks(keys, first_salt(), work := scratch(size))
        np.testing.assert_array_equal(found[order], np.arange(1, size + 1))
        assert untouched(work)


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("bits", [0, 31])
def test_midranks_match_scipy(shape, bits):
    rng = np.random.default_rng(3)
    for size in (*SIZES, 100 * CAPACITY + 1):
        values = (SHAPES[shape](rng, size) - 2**31 << bits + 1) + rng.integers(2, size=size) * bool(
            bits
        )
        out = np.empty(size, np.uint32)
        rank_wide(values, out, work := scratch(size))
        np.testing.assert_array_equal(out, 2 * stats.rankdata(values))
        assert untouched(work)


@numba.njit
def narrow_ranks(values, wanted, work):
    out = values.copy()
    rank_narrow(out, wanted, work)
    return out[:wanted]


@pytest.mark.parametrize("low", [0, 13, 2**32 - 4000])
@pytest.mark.parametrize("equal", [1, 119, 120, 121, 255, 256, 512])
def test_tallies_at_the_limits_of_a_byte(low, equal):
    values = np.r_[np.full(equal, 1000), 0:4000].astype(np.uint32) + low
    np.random.default_rng(equal).shuffle(values)
    for wanted in (1, 8, 9, 16, 17, len(values)):
        found = narrow_ranks(values, wanted, scratch(len(values)))
        np.testing.assert_array_equal(found, 2 * stats.rankdata(values)[:wanted])


@numba.njit
def suits_columns(keys, work):
    return rank_by_columns(keys, Ties(work.values[:0], np.uint64(1), work.entries[:0]), work)


@pytest.mark.parametrize("size", [2 * CAPACITY, 20_000, CACHED_RANKS])
def test_columns_take_smooth_keys_and_leave_clumped_ones_alone(size):
    for shape, smooth in [("uniform", 1), ("bell", 1), ("two bells", 1), ("hidden clump", 0)]:
        keys = SHAPES[shape](np.random.default_rng(6), size).astype(np.uint32)
        ranks = keys.copy()
        assert suits_columns(ranks, scratch(size)) == smooth, shape
        assert smooth or np.array_equal(ranks, keys)


def test_logarithms_are_additive_and_accurate():
    table = np.empty(100_000, np.int64)
    fill_logarithms(table)
    a, b = np.random.default_rng(4).integers(1, 316, (2, 5000))
    np.testing.assert_array_equal(table[a * b], table[a] + table[b])
    numbers = np.arange(1, len(table))
    # Half a unit for each prime factor.
    assert np.all(np.abs(table[1:] - np.log(numbers) * 2**LOG_BITS) <= 0.51 * np.log2(numbers))


@pytest.mark.parametrize("shape", SHAPES)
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


def test_values_too_widely_spread_for_one_tally():
    values = np.random.default_rng(7).integers(2**21, size=(5, 10**6), dtype=np.uint32).sum(0)
    found = narrow_ranks(values.astype(np.uint32), len(values), scratch(len(values)))
    np.testing.assert_array_equal(found, 2 * stats.rankdata(values))


@pytest.mark.slow
@pytest.mark.skipif("+avx2" not in CPU_FEATURES or "+avx512f" in CPU_FEATURES, reason="needs AVX2")
def test_sixteen_lanes_on_a_cpu_with_eight():
    code = """
from tests.kernels import test_ranking as t
assert t.CAPACITY == 2048
for shape in ("bell with ties", "every magnitude"):
    t.test_distinct_ranks_follow_the_keys_and_then_the_salt(shape)
t.test_values_too_widely_spread_for_one_tally()
"""
    # LLVM obeys the last word on a feature, and splits each vector in two.
    python(code, NUMBA_CPU_FEATURES=CPU_FEATURES + ",+avx512f,-avx512f")
