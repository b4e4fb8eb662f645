"""Rank keys of any distribution, by partitioning them until the pieces fit the network."""

import numpy as np

from .._arrays import U32s, U64s
from .._jit.decorators import inline, inner
from .._vector.primitives import bit_length, clear
from .._vector.simd import U64, Memory, Value, each, emit, strips
from .leaf import HALF, Ties, key_range, settle, settle_leaf, sort_leaf
from .network import CAPACITY
from .scratch import CELLS, KEYS, MAX_CELLS, RANKS, TABLE, Scratch

u32, u64 = np.uint32, np.uint64
#: Neighbouring cells are sorted together, as one leaf, up to this many keys.
_LEAF = CAPACITY // 2
#: With fewer cells, leaves fill unevenly and neighbouring keys wait on the same counter.
_FEWEST_CELLS = 255
_KEYS_A_CELL = 128


@inline
def _empty_cells(span: np.uint32, wanted: int, cells: U32s) -> tuple[np.uint64, int]:
    """Zero about `wanted` cells. Return the shift that takes keys to them, and their number."""
    bits = bit_length(min(wanted, MAX_CELLS - 1))
    shift = max(bit_length(span), bits) - bits
    count = (int(np.int64(span)) >> shift) + 1
    clear(cells[:count])
    return u64(shift), count


@inline
def _counts_to_starts(cells: U32s) -> None:
    total = u32(0)
    for cell in range(cells.size):
        cells[cell], total = total, u32(total + cells[cell])


@emit
def _count(keys: Memory, low: Value, shift: Value, cells: Memory) -> None:
    for i in each(keys.size):
        cell = keys.item(i).to(U64) - low >> shift
        cells.put(cell, cells.item(cell) + 1)


@emit
def _deal(keys: Memory, low: Value, shift: Value, cursors: Memory, entries: Memory) -> None:
    for i in each(keys.size):
        key = keys.item(i).to(U64)
        cell = key - low >> shift
        at = cursors.item(cell).to(U64)
        cursors.put(cell, at + 1)
        entries.prefetch(at + 2)  # The CPU itself follows only a few streams.
        entries.put(at, key << 32 | i)
        keys.put(i, at)


@inner
def partition_keys(keys: U32s, wanted: int, most: int, cells: U32s, entries: U64s) -> int:
    """Counting-sort keys into entries, and return the number of cells.

    Each cell's end is left in `cells`, and each entry's place in `keys`. If a cell would hold
    over `most`, the keys are left as they are and the number is 0.
    """
    low, high = key_range(keys)
    shift, count = _empty_cells(u32(high - low), wanted, cells)
    _count(keys, low, shift, cells)
    if key_range(cells[:count])[1] > most:
        return 0
    _counts_to_starts(cells[:count])
    _deal(keys, low, shift, cells, entries)
    return count


@inner
def _partition_entries(entries: U64s, cells: U32s, spare: U64s) -> int:
    """The same, in place, for a cell that is too long."""
    low = high = u32(entries[0] >> HALF)
    for i in range(entries.size):
        spare[i] = entries[i]
        low, high = min(low, u32(entries[i] >> HALF)), max(high, u32(entries[i] >> HALF))
    shift, count = _empty_cells(u32(high - low), entries.size // _KEYS_A_CELL, cells)
    for i in range(entries.size):
        cells[((spare[i] >> HALF) - u64(low)) >> shift] += 1
    _counts_to_starts(cells[:count])
    for i in range(entries.size):
        entry = spare[i]
        cell = ((entry >> HALF) - u64(low)) >> shift
        at = cells[cell]
        cells[cell] = at + 1
        entries[at] = entry
    return count


@emit
def keys_of(entries: Memory, keys: Memory) -> None:
    """Copy out the entries' keys."""
    for strip in strips(keys.size):
        keys.write(strip, entries.read(strip) >> 32)


@emit
def _hand_out(entries: Memory, ranks: Memory, out: Memory) -> None:
    for i in each(entries.size):
        observation = entries.item(i) & 0xFFFFFFFF
        out.prefetch(observation)
        out.put(observation, ranks.item(i))


@inner
def rank_by_cells(keys: U32s, ties: Ties, work: Scratch) -> None:
    """Replace keys by their ranks.

    `work.entries` holds the entries, as many spare ones, and then the cells still to partition.
    """
    small, ends, unit = work.small, work.small[CELLS:], 1 if ties.salt else 2
    spare, pending = work.entries[keys.size :], work.entries[2 * keys.size :]
    wanted = max(keys.size // _KEYS_A_CELL, _FEWEST_CELLS)
    base, depth, cells = 0, 0, partition_keys(keys, wanted, keys.size, ends, work.entries)
    while True:
        start = base
        for cell in range(cells):
            stop = base + ends[cell]
            if stop == start or (cell + 1 < cells and base + ends[cell + 1] - start <= _LEAF):
                continue  # The next cell fits in the same leaf.
            entries = work.entries[start:stop]
            if entries.size <= CAPACITY:
                leaf = small[KEYS : KEYS + entries.size]
                keys_of(entries, leaf)
                unsettled = sort_leaf(leaf, unit * (start + 1), unit, small)
                _hand_out(entries, small[RANKS:], keys)
                if unsettled:
                    settle_leaf(leaf, entries, start, ties, keys, spare, small[TABLE:])
            elif cells == 1:
                settle(entries, start, ties, keys)
            else:
                pending[depth], pending[depth + 1] = start, stop
                depth += 2
            start = stop
        if not depth:
            return
        depth -= 2
        base = int(np.int64(pending[depth]))
        cells = _partition_entries(work.entries[base : np.int64(pending[depth + 1])], ends, spare)
