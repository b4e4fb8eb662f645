"""Integer values to doubled midranks: by tally where they are dense, else by sorting."""

import numpy as np

from .._arrays import I64s, U32s
from .._jit.decorators import inner, kernel
from .._random import tie_priority
from .._vector.primitives import bit_length, fill
from .._vector.simd import LANES, U64, Memory, Value, emit
from .leaf import key_range
from .ranking import rank_keys
from .scratch import Scratch

u32, u64 = np.uint32, np.uint64


@emit
def _tally_to_midranks(tally: Memory, at: Value, above: Value) -> Value:
    """Convert one register of counts, and return the count above the next."""
    counts = total = tally.load(at)
    gap = 1
    while gap < LANES:
        total += total.like(0).pick(range(LANES - gap, 2 * LANES - gap), total)
        gap *= 2
    tally.store(at, total + total - counts + (above + above + 1))
    return above + total.lane(LANES - 1).to(U64)


@inner
def rank_narrow(values: U32s, wanted: int, work: Scratch) -> None:
    """Replace at least the first `wanted` values by doubled midranks, the lowest first."""
    low, high = key_range(values)
    span = np.int64(high - low) + 1
    if span + LANES > work.tally.size:
        rank_keys(values, work.values[:0], u64(0), work)
        return
    tally = work.tally
    fill(tally[: span + LANES], 0)
    for i in range(values.size):
        tally[u32(values[i] - low)] += 1
    above = 0
    for at in range(0, span, LANES):
        above = _tally_to_midranks(tally, at, above)
    for i in range(wanted):
        values[i] = tally[u32(values[i] - low)]


@kernel
def rank_wide(values: I64s, out: U32s, work: Scratch) -> None:
    """Write the doubled midranks of 64-bit values, the lowest first."""
    low = high = values[0]
    for i in range(values.size):
        low, high = min(low, values[i]), max(high, values[i])
    shift = u64(bit_length((u64(high) - u64(low)) >> u64(32)))
    for i in range(values.size):
        out[i] = (u64(values[i]) - u64(low)) >> shift
    if shift:
        rank_keys(out, values, u64(0), work)
    else:
        rank_narrow(out, out.size, work)


@inner
def break_ties(ranks: U32s, salt: np.uint64, work: Scratch) -> None:
    """Turn doubled midranks into distinct doubled ranks, ordering ties by `salt`."""
    values = work.values[: ranks.size]
    for i in range(ranks.size):
        values[i] = (u64(ranks[i]) << u64(32)) | tie_priority(salt, u64(i))
    rank_wide(values, ranks, work)
