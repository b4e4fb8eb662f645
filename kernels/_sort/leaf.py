"""Rank as many keys as the sorting network holds.

The network sees each key's leading bits with its position packed below them. The few
neighbours that agree in those bits are then settled exactly.

For example, with 4 leading bits and 2 for the position, three 8-bit keys are packed so:

    position   key         packed
    0          1011 0110   1011 00
    1          0010 1111   0010 01
    2          1011 0001   1011 10

Sorting the packed numbers puts the positions in the order 1, 0, 2, which gives each its rank.
Positions 0 and 2 agree in their leading bits, so their whole keys are compared, and they swap.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import I64s, U32s, U64s
from .._jit.decorators import inline, inner
from .._random import tie_priority
from .._vector.primitives import bit_length, extremes, lowest_bit
from .._vector.simd import LANES, U32, U64, Memory, Value, Variable, emit, loop, strips
from .network import rows_for, sort_table
from .scratch import INDEX, RANKS, TABLE

u32, u64 = np.uint32, np.uint64
#: An entry is a key above its observation's index. `entry >> HALF` is the key, and `entry & WORD`
#: the index.
HALF, WORD = u64(32), u64(0xFFFFFFFF)


class Ties(NamedTuple):
    """What decides between equal keys."""

    exact: I64s  # the full values, if the keys are only their leading bits; else empty
    salt: np.uint64  # non-zero for a random order and ranks 1..N; zero for doubled midranks
    origin: U64s  # the entries that the keys came from, if they are part of a longer input


@inline
def precise(entry: np.uint64, ties: Ties) -> np.int64:
    """A number that orders entries exactly."""
    index = (ties.origin[entry & WORD] if ties.origin.size else entry) & WORD
    if ties.exact.size:
        return np.int64(ties.exact[index])
    priority = tie_priority(ties.salt, index) if ties.salt else u64(0)
    return np.int64(((entry & ~WORD) | priority) ^ u64(1 << 63))


@inline
def _heapsort(run: U64s, ties: Ties) -> None:
    size, root = run.size, run.size // 2
    while size > 1:
        if root:
            root -= 1
            entry = run[root]
        else:
            size -= 1
            entry, run[size] = run[size], run[0]
        hole, value = root, precise(entry, ties)
        while 2 * hole + 1 < size:
            child = 2 * hole + 1
            larger = precise(run[child], ties)
            if child + 1 < size and precise(run[child + 1], ties) > larger:
                child, larger = child + 1, precise(run[child + 1], ties)
            if larger <= value:
                break
            run[hole], hole = run[child], child
        run[hole] = entry


@inner
def settle(run: U64s, above: int, ties: Ties, out: U32s) -> None:
    """Rank one or more entries exactly, given the number of observations above them all."""
    if run.size <= 3:  # By far the most common case, and free of branches on the data.
        first, middle, last = run[0], run[run.size >> 1], run[-1]
        a, b, c = precise(first, ties), precise(middle, ties), precise(last, ties)
        for entry, value in ((first, a), (middle, b), (last, c)):
            doubled = 2 * above + 1 + int(a < value) + int(a <= value)
            doubled += (run.size > 1) * (int(b < value) + int(b <= value))
            doubled += (run.size > 2) * (int(c < value) + int(c <= value))
            out[entry & WORD] = doubled >> (ties.salt != 0)
        return
    for i in range(1, run.size):
        if precise(run[i], ties) < precise(run[i - 1], ties):
            _heapsort(run, ties)
            break
    start = 0
    while start < run.size:
        stop, rank = start + 1, above + start + 1
        if not ties.salt:
            value = precise(run[start], ties)
            while stop < run.size and precise(run[stop], ties) == value:
                stop += 1
            rank += above + stop
        for i in range(start, stop):
            out[run[i] & WORD] = rank
        start = stop


@emit
def _pack(keys: Memory, table: Memory, low: Value, shift: Value, mask: Value) -> None:
    """Put each key's leading bits above its position, and pad the table with all ones."""
    positions = Variable(low.to(U32).splat(LANES).like(range(LANES)))
    for strip in strips(keys.size):
        packed = (((keys.read(strip) - low) << shift) & (mask ^ -1)) | positions.value
        positions.value += LANES
        table.store(strip.at, strip.live.select(packed, -1) if strip.live else packed)
    filled = (keys.size + (LANES - 1)) & -LANES
    for at in loop(table.size - filled, LANES):
        table.store(filled + at, at.like(-1).to(U32).splat(LANES))


@emit
def _unpack(small: Memory, rows: Value, mask: Value, first: Value, unit: Value) -> Value:
    """Give each position in the sorted TABLE its rank in RANKS, where padding takes one more.

    Return whether any neighbours differ in the bits of `mask` alone. A row is added to TABLE that
    puts the top of each column below the foot of the one before.
    """
    top = small.load(rows.like(TABLE))
    small.store(rows * LANES + TABLE, top.pick(range(1, LANES + 1), top.like(0)))
    closest = Variable(top.like(-1))
    for at in loop(rows * LANES, LANES):
        row = small.load(at + TABLE)
        closest.value = closest.value.call("umin", (row ^ small.load(at + (TABLE + LANES))) - 1)
        small.store(at + INDEX, row & mask)
    for row in loop(rows):
        rank = first + row * unit
        for lane in range(LANES):
            small.put(small.item(row * LANES + (INDEX + lane)).to(U64) + RANKS, rank)
            rank += rows * unit
    return closest.value.compare("<", mask).mask()


@emit
def _unsettled(table: Memory, at: Value, mask: Value) -> Value:
    """The lanes of a row that differ from the next row in the bits of `mask` alone."""
    return ((table.load(at) ^ table.load(at + LANES)) - 1).compare("<", mask).mask()


@inner
def sort_leaf(keys: U32s, first: int, unit: int, small: U32s) -> int:
    """Write to RANKS the keys' ranks by their leading bits, from `first` in steps of `unit`.

    Return whether `settle_leaf` has any to correct.
    """
    low, high = key_range(keys)
    rows = rows_for(keys.size)
    mask = u32((1 << bit_length(rows * LANES - 1)) - 1)
    _pack(keys, small[TABLE : TABLE + rows * LANES], low, 32 - bit_length((high - low) | 1), mask)
    sort_table(small[TABLE:], rows, LANES)
    return int(_unpack(small, rows, mask, first, unit))


@inner
def settle_leaf(
    keys: U32s, entries: U64s, above: int, ties: Ties, out: U32s, run: U64s, table: U32s
) -> None:
    """Correct `out` for keys that `sort_leaf` could not tell apart.

    They are of the observations in `entries`, or if that is empty of 0, 1, 2...
    """
    rows = rows_for(keys.size)
    mask = u32((1 << bit_length(rows * LANES - 1)) - 1)
    for row in range(rows):
        lanes = _unsettled(table, row * LANES, mask)
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            position, at = lane * rows + row, row * LANES + lane
            lead, before = table[at] | mask, at - LANES if row else at + (rows - 1) * LANES - 1
            if position and table[before] | mask == lead:
                continue
            length = 0
            while position + length < keys.size and table[at] | mask == lead:
                i = u32(table[at] & mask)
                run[length] = (u64(keys[i]) << HALF) | (
                    entries[i] & WORD if entries.size else u64(i)
                )
                length += 1
                at += LANES if at < (rows - 1) * LANES else 1 - (rows - 1) * LANES
            settle(run[:length], above + position, ties, out)


@inline
def key_range(keys: U32s) -> tuple[np.uint32, np.uint32]:
    """The least key and the greatest."""
    both = extremes(keys)
    return u32(both), u32(both >> 32)
