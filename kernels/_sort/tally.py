"""Dense integer values to doubled midranks, by counting how many have each value."""

import numpy as np

from .._arrays import U32s
from .._jit.decorators import inner
from .._vector.primitives import fill
from .._vector.simd import LANES, U32, U64, Memory, Value, Variable, each, emit, loop
from .leaf import key_range
from .scratch import tally_words

#: A word of byte counters. It has one 32-bit count of the values in the words before it.
_WORD = 8
_HIGH_BITS = 0x8080808080808080


@emit
def _count(values: Memory, low: Value, counters: Memory) -> None:
    for i in each(values.size):
        at = values.item(i).to(U64) - low
        counters.put(at, counters.item(at) + 1)


def _carry(counts: Value, above: Variable) -> Value:
    """The running sum of counts, continued from one register to the next."""
    total = counts.running_sum()
    through = total + above.value
    above.value += total.pick([LANES - 1] * LANES)
    return through


@emit
def _counts_to_midranks(tally: Memory) -> None:
    above = Variable(tally.size.like(0).to(U32).splat(LANES))
    for at in loop(tally.size, LANES):
        counts = tally.load(at)
        tally.store(at, (_carry(counts, above) << 1) - counts + 1)


@emit
def _bytes_to_midranks(words: Memory, bases: Memory) -> Value:
    """Split each doubled midrank into a base for its word and a byte.

    Return the sum of the counts, or 0 if a word's sum is too large for its bytes.
    """
    above = Variable(words.size.like(0).to(U32).splat(LANES))
    seen = Variable(words.size.like(0).splat(LANES))
    for at in loop(words.size, LANES):
        counts = through = words.load(at)
        for gap in (8, 16, 32):
            through += through << gap
        seen.value |= counts | through
        words.store(at, through + through - counts)
        sums = (through >> 56).to(U32)
        bases.store(at, ((_carry(sums, above) - sums) << 1) + 1)
    fits = (seen.value & _HIGH_BITS).compare("!=", 0).mask().compare("==", 0)
    return fits.select(above.value.lane(0), 0)


@emit
def _gather(values: Memory, low: Value, tally: Memory) -> None:
    for i in each(values.size):
        values.put(i, tally.item(values.item(i).to(U64) - low))


@emit
def _look_up(values: Memory, low: Value, rests: Memory, bases: Memory) -> None:
    for i in each(values.size):
        at = values.item(i).to(U64)
        values.put(i, bases.item((at >> 3) - (low >> 3)) + rests.item(at - low).to(U32))


@inner
def rank_by_tally(values: U32s, wanted: int, tally: U32s) -> bool:
    """Replace the first `wanted` values by their midranks, or say that they span too many."""
    least, high = key_range(values)
    low = np.int64(least) & -_WORD
    words = ((high - low) // (_WORD * LANES) + 1) * LANES
    room = min(tally.size, tally_words(values.size))
    if values.size < 4 * _WORD * words and 3 * words <= room:
        # Few values are equal, so bytes will probably do, in 3/8 of the memory.
        counters, bases = tally[: 2 * words], tally[2 * words :]
        fill(counters, 0)
        _count(values, low, counters.view(np.uint8))
        if _bytes_to_midranks(counters.view(np.uint64), bases) == values.size:
            _look_up(values[:wanted], low, counters.view(np.uint8), bases)
            return True
    if _WORD * words > room:
        return False
    counters = tally[: _WORD * words]
    fill(counters, 0)
    _count(values, low, counters)
    _counts_to_midranks(counters)
    _gather(values[:wanted], low, counters)
    return True
