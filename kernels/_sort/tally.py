"""Dense integer values to doubled midranks, by counting how many have each value.

For example, the values 5, 3, 5, 4 have the counts 1, 1, 2 for 3, 4 and 5. The running sums are 1, 2
and 4. Twice a running sum, less the count, plus 1, is the doubled midrank: 2, 4 and 7.
"""

import numpy as np

from .._arrays import U32s
from .._jit.decorators import inner
from .._vector.primitives import clear
from .._vector.simd import LANES, U8, U32, U64, Memory, Value, Variable, each, emit, loop, when
from .leaf import key_range
from .scratch import tally_words

#: Byte counters come in groups that fill 64 bits.
_GROUP = 8
#: So many 32-bit counters fit the cache.
_CACHED = 1 << 15


def _count(values: Memory, counters: Memory) -> None:
    for i in each(values.size):
        at = values.item(i).to(U64)
        counters.put(at, counters.item(at) + 1)


def _carry(counts: Value, above: Variable) -> Value:
    """The running sum of counts, continued from one register to the next."""
    total = counts.running_sum()
    through = total + above.value
    above.value += total.pick([LANES - 1] * LANES)
    return through


@emit
def _by_words(values: Memory, wanted: Value, low: Value, counters: Memory) -> None:
    """Rank with a 32-bit counter for each value from `low`."""
    by_value = counters.counted_from(low)
    _count(values, by_value)
    above = Variable(low.like(0).to(U32).splat(LANES))
    for at in loop(counters.size, LANES):
        counts = counters.load(at)
        counters.store(at, (_carry(counts, above) << 1) - counts + 1)
    for i in each(wanted):
        values.put(i, by_value.item(values.item(i).to(U64)))


@emit
def _by_bytes(values: Memory, wanted: Value, low: Value, counters: Memory, bases: Memory) -> Value:
    """The same with a byte for each, unless they overflow. Return whether they did not.

    Each doubled midrank is split into a base for its group of counters, and a byte.
    """
    by_value, groups = counters.view(U8).counted_from(low), counters.view(U64)
    _count(values, by_value)
    above = Variable(low.like(0).to(U32).splat(LANES))
    seen = Variable(low.like(0).splat(LANES).view(U8))
    for at in loop(groups.size, LANES):
        counts = through = groups.load(at).view(U8)
        for gap in (8, 16, 32):
            through += (through.view(U64) << gap).view(U8)
        seen.value |= counts | through
        groups.store(at, (through + through - counts).view(U64))
        sums = (through.view(U64) >> 56).to(U32)
        bases.store(at, ((_carry(sums, above) - sums) << 1) + 1)
    # A group's sum must fit 7 bits. A counter that has wrapped around leaves the total short.
    fits = seen.value.reduce("umax").compare("<", 128)
    fits &= above.value.lane(0).to(U64).compare("==", values.size)
    by_group = bases.counted_from(low >> 3)
    for i in each(fits.select(wanted, 0)):
        value = values.item(i).to(U64)
        values.put(i, by_value.item(value).to(U32) + by_group.item(value >> 3))
    return fits


@emit
def _often_equal(values: Memory) -> Value:
    """Whether some of the last values equal their neighbours, as they do in a very long tie."""
    equal = Variable(values.size.like(0))
    with when(values.size.compare(">", LANES)):
        last = values.load(values.size - LANES)
        equal.value = last.compare("==", values.load(values.size - (LANES + 1))).mask()
    return equal.value.call("ctpop").compare(">", LANES // 8)


@inner
def rank_by_tally(values: U32s, wanted: int, tally: U32s) -> bool:
    """Replace the first `wanted` values by their midranks, or say that they span too many."""
    least, high = key_range(values)
    low = np.int64(least) & -_GROUP
    groups = ((high - low) // (_GROUP * LANES) + 1) * LANES
    span, room = _GROUP * groups, min(tally.size, tally_words(values.size))
    if 4 * wanted > values.size:  # Looking all up misses the cache twice more than counting does.
        room = min(room, 1 << 20)
    # Bytes take 3/8 of the memory and less adding up, but a second look-up.
    sparse = 2 * span > (3 * values.size if span <= _CACHED else values.size // 2)
    if sparse and 3 * groups <= room and not _often_equal(values):
        clear(tally[: 2 * groups])
        if _by_bytes(values, wanted, low, tally[: 2 * groups], tally[2 * groups :]):
            return True
    if span > room:
        return False
    clear(tally[:span])
    _by_words(values, wanted, low, tally[:span])
    return True
