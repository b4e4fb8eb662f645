"""Bundles of replicates that share their negatives, and so one sort.

Where positives are rare, the negatives take nearly all of the time and make little of the
variance. So a bundle's positives are all ranked among the same negatives at once. A replicate's
ranks are then those joint ranks, less the other replicates' positives that lie above.

Every second replicate sees the negatives' mirror image, which has the same distribution. Its
top is their bottom, so the highest negatives, on which some metrics hang, are shared by half.
"""

import numpy as np

from .._arrays import U32s
from .._jit.decorators import inner
from .._random import tie_salt
from .._sort.ranking import rank_distinct
from .._sort.scratch import Scratch
from .._vector.primitives import clear, copy
from .._vector.simd import LANES, U8, U32, U64, Memory, Value, each, emit, loop, strips
from .draw import Draw
from .sampling import Sampler, sample_keys

u32, u64 = np.uint32, np.uint64
_BATCH = 256


@inner
def rank_jointly(
    draw: Draw, sampler: Sampler, replicate: int, table: U32s, joint: U32s, work: Scratch
) -> None:
    """Write each model's ranks of the positives of a replicate's whole bundle, and its negatives.

    `table` is worked in. `joint` may have room for the positives alone.
    """
    positives, first = draw.positives, replicate // draw.bundle * draw.bundle
    for model in range(joint.shape[0] - 1, -1, -1):
        row = min(model, table.shape[0] - 1)
        sample_keys(draw, sampler, first, model, table, row, work)
        keys = table[row, : draw.bundle * positives + draw.negatives]
        for member in range(1, draw.bundle, 2):
            for i in range(member * positives, (member + 1) * positives):
                keys[i] = -np.int64(keys[i])  # This mirrors it about the middle key.
        rank_distinct(keys, tie_salt(draw.key, model, first), work)
        copy(table[row], joint[model])


@inner
def own_keys(draw: Draw, replicate: int, keys: U32s) -> None:
    """Replace the keys that `sample_keys` drew for a whole bundle by those of one replicate."""
    positives, member = draw.positives, replicate % draw.bundle
    for i in range(positives):
        keys[i] = keys[member * positives + i]
    for i in range(positives, positives + draw.negatives):
        key = np.int64(keys[(draw.bundle - 1) * positives + i])
        keys[i] = -key if member % 2 else key  # Negating a key mirrors it about the middle one.


@emit
def _ones(word: Value) -> Value:
    return word.call("ctpop")


@emit
def _renumber(joint: Memory, others: Memory, end: Value, spare: Memory, out: Memory) -> None:
    """Take from joint ranks the others above them. If `end` is not 0, count back from it."""
    halves, sign = spare.view(U32), end.compare("==", 0).select(end.like(0), -1)
    for first in loop(out.size, _BATCH):
        size = (out.size - first).call("umin", _BATCH)
        for i in each(size):
            spare.put(i, others.item(joint.item(first + i).to(U64) >> 5))
        for strip in strips(size):
            pairs, ranks = halves.load(strip.at * 2, 2 * LANES), joint.read(strip, first)
            bits, above = (pairs.pick(range(half, 2 * LANES, 2)) for half in (0, 1))
            # Counting bytes' bits and adding them by a product is quicker on AVX2.
            ones = (bits << ((ranks ^ 31) & 31)).view(U8).call("ctpop").view(U32) * 0x01010101 >> 24
            own = ((ranks - above - ones) ^ sign) + (end - sign)
            out.write(strip._replace(at=strip.at + first), own)


@inner
def own_ranks(draw: Draw, replicate: int, joint: U32s, out: U32s, work: Scratch) -> None:
    """Write the first of one replicate's ranks, given one model's joint ranks."""
    positives, member = draw.positives, replicate % draw.bundle
    every, start = draw.bundle * positives, member * positives
    # For each 32 ranks, a bit for each of the others' positives, under a count of those above.
    others = work.entries[: (every + draw.negatives) // 32 + 1]
    clear(others)
    for i in range(every):
        if not start <= i < start + positives:
            others[joint[i] >> 5] |= u64(1) << u64(joint[i] & 31)
    total = 0
    for cell in range(others.size):
        bits = others[cell]
        others[cell], total = bits | u64(total) << u64(32), total + _ones(bits)
    end, spare = (positives + draw.negatives + 1) * (member % 2), work.entries[others.size :]
    _renumber(joint[start:], others, end, spare, out[:positives])
    _renumber(joint[every:], others, end, spare, out[positives:])
