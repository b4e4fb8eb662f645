"""Integer values to doubled midranks: by tally where they are dense, and else by sorting.

Tied values share the mean of their ranks, which may end in a half. Twice that is an integer: the
values 7, 3, 7 have the midranks 2.5, 1, 2.5, and so the doubled midranks 5, 2, 5.
"""

import numpy as np

from .._arrays import I64s, U32s
from .._jit.decorators import inner, kernel
from .._random import tie_priority
from .._vector.primitives import bit_length, clear, copy
from .._vector.simd import LANES, U32, Memory, Value, Variable, emit, strips
from .ranking import rank_keys
from .scratch import Scratch
from .tally import rank_by_tally

u64 = np.uint64


@emit
def _midrank(values: Memory, value: Value) -> Value:
    """One value's doubled midrank: all the values, plus those below it, less those above."""
    lead = Variable(value.like(0).to(U32).splat(LANES))
    for strip in strips(values.size):
        some = values.read(strip, rest=value)
        lead.value += some.compare("<", value).to(U32) - some.compare(">", value).to(U32)
    return lead.value.running_sum().lane(LANES - 1) + (values.size + 1).to(U32)


@inner
def rank_narrow(values: U32s, wanted: int, work: Scratch) -> None:
    """Replace at least the first `wanted` values by doubled midranks, the lowest first."""
    if wanted <= LANES:  # Then a pass for each is quicker than a tally.
        for i in range(wanted):
            work.tally[i] = _midrank(values, values[i])
        copy(work.tally, values[:wanted])
    elif not rank_by_tally(values, wanted, work.tally):
        rank_keys(values, work.values[:0], u64(0), work)


@kernel
def rank_wide(values: I64s, out: U32s, work: Scratch) -> None:
    """Write the doubled midranks of 64-bit values, the lowest first.

    For more than CAPACITY values, the caller must need LONG_LISTS.
    """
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


@inner
def sort_order(values: I64s, out: U32s, work: Scratch) -> None:
    """Write the indices that sort some values, the lowest first. Equal ones keep their order."""
    rank_wide(values, out, work)
    starts, order = work.tally[: values.size + 1], work.tally[values.size + 1 :]
    clear(starts)
    for rank in out:
        starts[rank >> 1] += 1  # A tie's midrank, rounded down, lies within the tie and names it.
    total = np.uint32(0)
    for tie in range(starts.size):
        starts[tie], total = total, np.uint32(total + starts[tie])
    for i in range(values.size):
        tie = out[i] >> 1
        order[starts[tie]] = i
        starts[tie] += 1
    copy(order, out)
