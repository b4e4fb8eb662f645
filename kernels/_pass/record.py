"""What is added up over replicates. It is all integers, so the order of adding is free."""

import numpy as np
from llvmlite import ir

from .._arrays import F64s, I64s, U32s, U64s
from .._jit.decorators import inline, inner
from .._vector.simd import U64, Memory, Value, emit

#: Moments are of values rounded to this many binary places. Sums of squares then fit
#: 128 bits for 2**40 replicates.
MOMENT_BITS = 44
AUC_BINS = 2000


@inner
def count_ranks(ranks: U32s, shift: int, edges: I64s, counts: I64s) -> None:
    """Count `ranks >> shift` into bins, or one bin a rank if there are no `edges`."""
    if not edges.size:
        for i in range(ranks.size):
            counts[np.uint32((ranks[i] >> shift) - 1)] += 1
        return
    for i in range(ranks.size):
        rank, low, size = ranks[i] >> shift, 0, counts.size
        while size > 1:
            low += size // 2 * (edges[np.uint64(low + size // 2)] <= rank)
            size -= size // 2
        counts[np.uint64(low)] += 1


@emit
def _add_product(words: Memory, at: Value, a: Value, b: Value) -> None:
    """Add a * b to the 128-bit integer held as (low, high)."""
    wide = ir.IntType(128)
    held = words.load(at, 2)
    total = (held.lane(0).to(wide) | (held.lane(1).to(wide) << 64)) + a.to(wide) * b.to(wide)
    words.store(at, total.to(U64).splat(1))
    words.store(at + 1, (total >> 64).to(U64).splat(1))


@inline
def _fixed(value: float) -> np.int64:
    return np.int64(value * 2.0**MOMENT_BITS + 0.5)


@inner
def add_moments(values: F64s, models: int, moments: U64s) -> None:
    """Add one replicate's (metrics, rankers) values to the flattened moments.

    Each metric has every ranker's sum, every ranker's sum of squares, and then the sum of
    squared differences for fusers (1, 0), (2, 0), (2, 1) and so on.
    """
    rankers, at = values.shape[1], 0
    for metric in range(values.shape[0]):
        row = values[metric]
        for ranker in range(rankers):
            value = _fixed(row[ranker])
            _add_product(moments, at + 2 * ranker, value, 1)
            _add_product(moments, at + 2 * (rankers + ranker), value, value)
        at += 4 * rankers
        for first in range(models + 1, rankers):
            for second in range(models, first):
                gap = abs(_fixed(row[first]) - _fixed(row[second]))
                _add_product(moments, at, gap, gap)
                at += 2


@inline
def count_aucs(aucs: F64s, histogram: I64s) -> None:
    """Count each ranker's AUC into `AUC_BINS` equal bins."""
    for ranker in range(aucs.size):
        histogram[ranker, min(int(aucs[ranker] * AUC_BINS), AUC_BINS - 1)] += 1
