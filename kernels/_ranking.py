"""Keys to ranks in linear time, whatever their distribution.

Long inputs are partitioned by their leading bits until the pieces fit the sorting network.
The network sees each key's leading bits with its position packed below them. The few
neighbours that agree in those bits are then settled exactly.
"""

from typing import NamedTuple

import numpy as np

from ._arrays import I64s, U32s, U64s
from ._compile import inline, inner
from ._network import CAPACITY, rows_for, sort_table
from ._primitives import bit_length, copy, extremes, fill, lowest_bit
from ._random import tie_priority
from ._scratch import CELLS, INDEX, KEYS, MAX_CELLS, TABLE, Scratch
from ._simd import LANES, U32, Memory, Value, emit, loop, strips

u32, u64 = np.uint32, np.uint64
_HALF, _WORD = u64(32), u64(0xFFFFFFFF)
_LEAF = CAPACITY // 2


class Ties(NamedTuple):
    """What decides between equal keys."""

    exact: I64s  # the full values, if the keys are only their leading bits; else empty
    salt: np.uint64  # non-zero for a random order and ranks 1..N; zero for doubled midranks


@inline
def _precise(entry: np.uint64, ties: Ties) -> np.int64:
    if ties.exact.size:
        return np.int64(ties.exact[entry & _WORD])
    priority = tie_priority(ties.salt, entry & _WORD) if ties.salt else u64(0)
    return np.int64(((entry & ~_WORD) | priority) ^ u64(1 << 63))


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
def _settle(run: U64s, above: int, ties: Ties, out: U32s) -> None:
    """Rank entries exactly, given the number of observations above them all."""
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
            out[run[i] & _WORD] = rank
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
def _wrap_columns(table: Memory, end: Value) -> None:
    """Add a row that puts the top of each column below the foot of the one before."""
    top = table.load(end.like(0))
    table.store(end, top.pick(range(1, LANES + 1), top.like(0)))


@emit
def _unsettled(table: Memory, at: Value, mask: Value) -> Value:
    """The lanes of a row that differ from the next row in the bits of `mask` alone."""
    return ((table.load(at) ^ table.load(at + LANES)) - 1).compare("<", mask).mask()


@inner
def _rank_leaf(size: int, above: int, indexed: bool, ties: Ties, out: U32s, work: Scratch) -> None:
    """Rank the scratch KEYS, of the observations in INDEX if `indexed` and else of 0, 1, 2..."""
    table, keys, index = work.small[TABLE:], work.small[KEYS:], work.small[INDEX:]
    run = work.entries[out.size :]
    low, high = key_range(keys[:size])
    mask, rows = u32((1 << bit_length(size - 1)) - 1), rows_for(size)
    _pack(keys[:size], table[: rows * LANES], low, 32 - bit_length((high - low) | 1), mask)
    sort_table(table, rows)

    unit = 1 if ties.salt else 2
    for lane in range((size + rows - 1) // rows):
        column, first = table[lane:], unit * (above + lane * rows + 1)
        if indexed:
            for row in range(min(rows, size - lane * rows)):
                out[index[u32(column[u64(row * LANES)] & mask)]] = first + unit * row
        else:
            for row in range(min(rows, size - lane * rows)):
                out[u32(column[u64(row * LANES)] & mask)] = first + unit * row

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
                run[length] = (u64(keys[i]) << _HALF) | u64(index[i] if indexed else i)
                length += 1
                at += LANES if at < (rows - 1) * LANES else 1 - (rows - 1) * LANES
            _settle(run[:length], above + position, ties, out)


@inline
def key_range(keys: U32s) -> tuple[np.uint32, np.uint32]:
    """The least key and the greatest."""
    both = extremes(keys)
    return u32(both), u32(both >> 32)


@inline
def _cell_shift(size: int, span: np.uint32) -> np.uint64:
    """The shift that takes keys to cells of about a hundred, at most `MAX_CELLS` of them."""
    bits = bit_length(min(size >> 7, MAX_CELLS - 1))
    return u64(max(bit_length(span), bits) - bits)


@inline
def _counts_to_starts(cells: U32s) -> None:
    total = u32(0)
    for cell in range(cells.size):
        cells[cell], total = total, u32(total + cells[cell])


@inner
def _partition_keys(keys: U32s, work: Scratch) -> int:
    """Counting-sort keys into `work.entries`, leaving each cell's end in CELLS."""
    low, high = key_range(keys)
    shift = _cell_shift(keys.size, high - low)
    cells, entries = (
        work.small[CELLS : CELLS + np.int64(u64(high - low) >> shift) + 1],
        work.entries,
    )
    fill(cells, 0)
    for i in range(keys.size):
        cells[u64(keys[i] - low) >> shift] += 1
    _counts_to_starts(cells)
    for i in range(keys.size):
        key = keys[i]
        cell = u64(key - low) >> shift
        at = cells[cell]
        cells[cell] = at + 1
        entries[at] = (u64(key) << _HALF) | u64(i)
    return cells.size


@inner
def _partition_entries(entries: U64s, spare: U64s, work: Scratch) -> int:
    """The same, in place, for a cell that is too long."""
    low = high = u32(entries[0] >> _HALF)
    for i in range(entries.size):
        spare[i] = entries[i]
        low, high = min(low, u32(entries[i] >> _HALF)), max(high, u32(entries[i] >> _HALF))
    shift = _cell_shift(entries.size, high - low)
    cells = work.small[CELLS : CELLS + np.int64(u64(high - low) >> shift) + 1]
    fill(cells, 0)
    for i in range(entries.size):
        cells[((spare[i] >> _HALF) - u64(low)) >> shift] += 1
    _counts_to_starts(cells)
    for i in range(entries.size):
        entry = spare[i]
        cell = ((entry >> _HALF) - u64(low)) >> shift
        at = cells[cell]
        cells[cell] = at + 1
        entries[at] = entry
    return cells.size


@inner
def rank_keys(keys: U32s, ties: Ties, work: Scratch) -> None:
    """Replace each key by its rank. The lowest key ranks first."""
    leaf_keys, leaf_index, ends = work.small[KEYS:], work.small[INDEX:], work.small[CELLS:]
    if keys.size <= CAPACITY:
        copy(keys, leaf_keys[: keys.size])
        _rank_leaf(keys.size, 0, False, ties, keys, work)
        return

    spare, pending = work.entries[keys.size :], work.entries[2 * keys.size :]
    base, depth, cells = 0, 0, _partition_keys(keys, work)
    while True:
        start = base
        for cell in range(cells):
            stop = base + ends[cell]
            if stop == start or (cell + 1 < cells and base + ends[cell + 1] - start <= _LEAF):
                continue  # The next cell fits in the same leaf.
            entries = work.entries[start:stop]
            if entries.size <= CAPACITY:
                for i in range(entries.size):
                    leaf_keys[i], leaf_index[i] = entries[i] >> _HALF, entries[i]
                _rank_leaf(entries.size, start, True, ties, keys, work)
            elif cells == 1:
                _settle(entries, start, ties, keys)
            else:
                pending[depth], pending[depth + 1] = start, stop
                depth += 2
            start = stop
        if not depth:
            return
        depth -= 2
        base = int(np.int64(pending[depth]))
        cells = _partition_entries(work.entries[base : np.int64(pending[depth + 1])], spare, work)
