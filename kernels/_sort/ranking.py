"""Keys to ranks in linear time, whatever their distribution.

Inputs are partitioned by their leading bits until the pieces fit the sorting network.
"""

import numpy as np

from .._arrays import I64s, U32s, U64s
from .._jit.decorators import inline, inner
from .._vector.primitives import bit_length, copy, fill
from .leaf import HALF, Ties, key_range, rank_leaf, settle
from .network import CAPACITY
from .scratch import CELLS, INDEX, KEYS, MAX_CELLS, PARTS, Scratch

u32, u64 = np.uint32, np.uint64
_LEAF = CAPACITY // 2
#: With fewer cells, leaves fill unevenly and neighbouring keys wait on the same counter.
_FEWEST_CELLS = 255
#: Beyond this many ranks, writing them in sorted order misses the cache every time.
CACHED_RANKS = 3 << 20


@inline
def _empty_cells(span: np.uint32, wanted: int, cells: U32s) -> tuple[np.uint64, int]:
    """Zero about `wanted` cells. Return the shift that takes keys to them, and their number."""
    bits = bit_length(min(wanted, MAX_CELLS - 1))
    shift = max(bit_length(span), bits) - bits
    count = (int(np.int64(span)) >> shift) + 1
    fill(cells[:count], 0)
    return u64(shift), count


@inline
def _counts_to_starts(cells: U32s) -> None:
    total = u32(0)
    for cell in range(cells.size):
        cells[cell], total = total, u32(total + cells[cell])


@inner
def _partition_keys(
    keys: U32s, wanted: int, cells: U32s, entries: U64s
) -> tuple[np.uint32, np.uint64, int]:
    """Counting-sort keys into entries, leaving each cell's end in `cells`.

    Return the lowest key, the shift from there to a key's cell, and the number of cells.
    """
    low, high = key_range(keys)
    shift, count = _empty_cells(u32(high - low), wanted, cells)
    for i in range(keys.size):
        cells[u64(keys[i] - low) >> shift] += 1
    _counts_to_starts(cells[:count])
    for i in range(keys.size):
        key = keys[i]
        cell = u64(key - low) >> shift
        at = cells[cell]
        cells[cell] = at + 1
        entries[at] = (u64(key) << HALF) | u64(i)
    return low, shift, count


@inner
def _partition_entries(entries: U64s, cells: U32s, spare: U64s) -> int:
    """The same, in place, for a cell that is too long."""
    low = high = u32(entries[0] >> HALF)
    for i in range(entries.size):
        spare[i] = entries[i]
        low, high = min(low, u32(entries[i] >> HALF)), max(high, u32(entries[i] >> HALF))
    shift, count = _empty_cells(u32(high - low), entries.size >> 7, cells)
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


@inner
def _rank_by_cells(keys: U32s, ties: Ties, work: Scratch) -> None:
    leaf_keys, leaf_index, ends = work.small[KEYS:], work.small[INDEX:], work.small[CELLS:]
    spare, pending = work.entries[keys.size :], work.entries[2 * keys.size :]
    wanted = max(keys.size >> 7, _FEWEST_CELLS)
    base, depth, cells = 0, 0, _partition_keys(keys, wanted, ends, work.entries)[2]
    while True:
        start = base
        for cell in range(cells):
            stop = base + ends[cell]
            if stop == start or (cell + 1 < cells and base + ends[cell + 1] - start <= _LEAF):
                continue  # The next cell fits in the same leaf.
            entries = work.entries[start:stop]
            if entries.size <= CAPACITY:
                for i in range(entries.size):
                    leaf_keys[i], leaf_index[i] = entries[i] >> HALF, entries[i]
                rank_leaf(entries.size, start, True, ties, keys, work)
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


@inner
def _rank_by_parts(keys: U32s, ties: Ties, work: Scratch) -> None:
    """Rank parts that fit the cache, then collect the ranks in the order they were dealt."""
    ends, entries, size = work.small[PARTS:], work.entries, keys.size
    low, shift, parts = _partition_keys(keys, size >> 14, ends, entries)
    start = 0
    for part in range(parts):
        dealt = entries[start : ends[part]]
        if dealt.size > size // 3:  # The scratch memory has no room for so large a part.
            _rank_by_cells(keys, ties, work)
            return
        ranks = entries[size:].view(u32)[: dealt.size]
        for i in range(dealt.size):
            ranks[i] = dealt[i] >> HALF
        if dealt.size:
            rest = Scratch(
                work.small, entries[size + dealt.size // 2 + 1 :], work.tally, work.values
            )
            _rank_by_cells(ranks, Ties(ties.exact, ties.salt, dealt), rest)
        above = start if ties.salt else 2 * start
        for i in range(dealt.size):
            dealt[i] = ranks[i] + above
        ends[part], start = start, start + dealt.size
    for i in range(size):
        cell = u64(keys[i] - low) >> shift
        at = ends[cell]
        ends[cell] = at + 1
        keys[i] = entries[at]


@inline
def rank_keys(keys: U32s, exact: I64s, salt: np.uint64, work: Scratch) -> None:
    """Replace each key by its rank. The lowest key ranks first. See `Ties` for the arguments."""
    ties = Ties(exact, salt, work.entries[:0])
    if keys.size <= CAPACITY:
        copy(keys, work.small[KEYS : KEYS + keys.size])
        rank_leaf(keys.size, 0, False, ties, keys, work)
    elif keys.size <= CACHED_RANKS:
        _rank_by_cells(keys, ties, work)
    else:
        _rank_by_parts(keys, ties, work)


@inline
def rank_distinct(keys: U32s, salt: np.uint64, work: Scratch) -> None:
    """Replace keys by the ranks 1 to N, ordering equal ones by a non-zero `salt`."""
    rank_keys(keys, work.values[:0], salt, work)
