"""Rank as many keys as the sorting network holds.

The network sees each key's leading bits with its position packed below them. The few
neighbours that agree in those bits are then settled exactly.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import I64s, U32s, U64s
from .._jit.decorators import inline, inner
from .._random import tie_priority
from .._vector.primitives import bit_length, copy, extremes, lowest_bit
from .._vector.simd import LANES, U32, U64, Memory, Value, emit, loop, strips
from .network import rows_for, sort_table
from .scratch import INDEX, KEYS, RANKS, TABLE, Scratch

u32, u64 = np.uint32, np.uint64
#: An entry is a key above its observation's index, each in 32 bits.
HALF, WORD = u64(32), u64(0xFFFFFFFF)


class Ties(NamedTuple):
    """What decides between equal keys."""

    exact: I64s  # the full values, if the keys are only their leading bits; else empty
    salt: np.uint64  # non-zero for a random order and ranks 1..N; zero for doubled midranks
    origin: U64s  # the entries that the keys came from, if they are part of a longer input


@inline
def _precise(entry: np.uint64, ties: Ties) -> np.int64:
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
        hole, value = root, _precise(entry, ties)
        while 2 * hole + 1 < size:
            child = 2 * hole + 1
            larger = _precise(run[child], ties)
            if child + 1 < size and _precise(run[child + 1], ties) > larger:
                child, larger = child + 1, _precise(run[child + 1], ties)
            if larger <= value:
                break
            run[hole], hole = run[child], child
        run[hole] = entry


@inner
def settle(run: U64s, above: int, ties: Ties, out: U32s) -> None:
    """Rank entries exactly, given the number of observations above them all."""
    if run.size == 2 and ties.salt:  # By far the most common case, and free of branches.
        swapped = _precise(run[1], ties) < _precise(run[0], ties)
        out[run[0] & WORD], out[run[1] & WORD] = above + 1 + swapped, above + 2 - swapped
        return
    for i in range(1, run.size):
        if _precise(run[i], ties) < _precise(run[i - 1], ties):
            _heapsort(run, ties)
            break
    start = 0
    while start < run.size:
        stop, rank = start + 1, above + start + 1
        if not ties.salt:
            value = _precise(run[start], ties)
            while stop < run.size and _precise(run[stop], ties) == value:
                stop += 1
            rank += above + stop
        for i in range(start, stop):
            out[run[i] & WORD] = rank
        start = stop


@emit
def _pack(keys: Memory, table: Memory, low: Value, shift: Value, mask: Value) -> None:
    """Put each key's leading bits above its position, and pad the table with all ones."""
    for strip in strips(keys.size):
        packed = ((keys.read(strip) - low) << shift) & (mask ^ -1)
        packed |= packed.like(strip.at) + range(LANES)
        table.store(strip.at, strip.live.select(packed, -1) if strip.live else packed)
    filled = (keys.size + (LANES - 1)) & -LANES
    for at in loop(table.size - filled, LANES):
        table.store(filled + at, at.like(-1).to(U32).splat(LANES))


@emit
def _unpack(table: Memory, mask: Value, unit: Value, ranks: Memory) -> None:
    """Give each position in a sorted table its rank. Padding lands on one unused position."""
    rows = table.size >> (LANES.bit_length() - 1)
    for row in loop(rows):
        rank = (row + 1) * unit
        for lane in range(LANES):
            position = table.item(row * LANES + lane).to(U64) & mask
            ranks.store(position, rank.to(U32).splat(1))
            rank += rows * unit


@emit
def _wrap_columns(table: Memory, end: Value) -> None:
    """Add a row that puts the top of each column below the foot of the one before."""
    top = table.load(end.like(0))
    table.store(end, top.pick(range(1, LANES + 1), top.like(0)))


@emit
def _unsettled(table: Memory, at: Value, mask: Value) -> Value:
    """The lanes of a row that differ from the next row in the bits of `mask` alone."""
    return ((table.load(at) ^ table.load(at + LANES)) - 1).compare("<", mask).mask()


@inner
def rank_leaf(size: int, above: int, indexed: bool, ties: Ties, out: U32s, work: Scratch) -> None:
    """Rank the scratch KEYS, of the observations in INDEX if `indexed` and else of 0, 1, 2..."""
    table, keys, index = work.small[TABLE:], work.small[KEYS:], work.small[INDEX:]
    ranks, run = work.small[RANKS:], work.entries[out.size :]
    low, high = key_range(keys[:size])
    rows = rows_for(size)
    mask = u32((1 << bit_length(rows * LANES - 1)) - 1)
    _pack(keys[:size], table[: rows * LANES], low, 32 - bit_length((high - low) | 1), mask)
    sort_table(table, rows)

    unit = 1 if ties.salt else 2
    if indexed:
        for lane in range((size + rows - 1) // rows):
            column, first = table[lane:], unit * (above + lane * rows + 1)
            for row in range(min(rows, size - lane * rows)):
                out[index[u32(column[u64(row * LANES)] & mask)]] = first + unit * row
    else:
        _unpack(table[: rows * LANES], mask, unit, ranks)
        copy(ranks, out)

    _wrap_columns(table, rows * LANES)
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
            while position + length < size and table[at] | mask == lead:
                i = u32(table[at] & mask)
                run[length] = (u64(keys[i]) << HALF) | u64(index[i] if indexed else i)
                length += 1
                at += LANES if at < (rows - 1) * LANES else 1 - (rows - 1) * LANES
            settle(run[:length], above + position, ties, out)


@inline
def key_range(keys: U32s) -> tuple[np.uint32, np.uint32]:
    """The least key and the greatest."""
    both = extremes(keys)
    return u32(both), u32(both >> 32)
