"""Keys to ranks in linear time, whatever their distribution.

Up to `CAPACITY` keys go straight to the sorting network. Up to `CACHED_RANKS` are ranked by
columns if they are smoothly spread, and otherwise partitioned by their leading bits until the
pieces fit the network. Longer inputs are first cut into parts that fit the cache.
"""

import numpy as np

from .._arrays import I64s, U32s, U64s
from .._jit.decorators import inline, inner
from .._jit.deferred import Deferred
from .._vector.primitives import bit_length, copy, fill
from .._vector.simd import U64, Memory, Value, each, emit, strips
from .columns import rank_by_columns
from .leaf import HALF, Ties, key_range, settle, settle_leaf, sort_leaf
from .network import CAPACITY
from .scratch import CELLS, KEYS, MAX_CELLS, PARTS, RANKS, TABLE, Scratch
from .tally import rank_by_tally

u32, u64 = np.uint32, np.uint64
_LEAF = CAPACITY // 2
#: With fewer cells, leaves fill unevenly and neighbouring keys wait on the same counter.
_FEWEST_CELLS = 255
#: Beyond this many keys, cutting them into parts costs less than the cache misses it saves.
CACHED_RANKS = 3 << 16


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
        entries.prefetch(at + 8)  # The CPU itself follows only a few streams.
        entries.put(at, key << 32 | i)
        keys.put(i, at)


@inner
def _partition_keys(keys: U32s, wanted: int, most: int, cells: U32s, entries: U64s) -> int:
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
    small, ends, unit = work.small, work.small[CELLS:], 1 if ties.salt else 2
    spare, pending = work.entries[keys.size :], work.entries[2 * keys.size :]
    wanted = max(keys.size >> 7, _FEWEST_CELLS)
    base, depth, cells = 0, 0, _partition_keys(keys, wanted, keys.size, ends, work.entries)
    while True:
        start = base
        for cell in range(cells):
            stop = base + ends[cell]
            if stop == start or (cell + 1 < cells and base + ends[cell + 1] - start <= _LEAF):
                continue  # The next cell fits in the same leaf.
            entries = work.entries[start:stop]
            if entries.size <= CAPACITY:
                leaf = small[KEYS : KEYS + entries.size]
                _keys_of(entries, leaf)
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


@inline
def _rank_short(keys: U32s, ties: Ties, work: Scratch) -> None:
    unit, ranks = 1 if ties.salt else 2, work.small[RANKS:]
    if sort_leaf(keys, unit, unit, work.small):
        settle_leaf(keys, work.entries[:0], 0, ties, ranks, work.entries, work.small[TABLE:])
    copy(ranks, keys)


@emit
def _keys_of(entries: Memory, keys: Memory) -> None:
    for strip in strips(keys.size):
        keys.write(strip, entries.read(strip) >> 32)


@emit
def _hand_out(entries: Memory, ranks: Memory, out: Memory) -> None:
    for i in each(entries.size):
        observation = entries.item(i) & 0xFFFFFFFF
        out.prefetch(observation)
        out.put(observation, ranks.item(i))


@emit
def _add(ranks: Memory, above: Value, out: Memory) -> None:
    for strip in strips(ranks.size):
        out.write(strip, ranks.read(strip) + above)


@emit
def _collect(ranks: Memory, places: Memory) -> None:
    for i in each(places.size):
        at = places.item(i).to(U64)
        ranks.prefetch(at + 16)
        places.put(i, ranks.item(at))


@inner
def _rank_cached(keys: U32s, ties: Ties, work: Scratch) -> None:
    if keys.size <= CAPACITY:
        _rank_short(keys, ties, work)
    elif not rank_by_columns(keys, ties, work):
        _rank_by_cells(keys, ties, work)


@inner
def _rank_long(keys: U32s, ties: Ties, work: Scratch) -> None:
    ends, entries, size, parts = work.small[PARTS:], work.entries, keys.size, 0
    if size > CACHED_RANKS:
        # The scratch memory has no room for a part of over a third.
        parts = _partition_keys(
            keys, max(size >> 14, min(size >> 12, 511)), size // 3, ends, entries
        )
    if not parts:
        _rank_cached(keys, ties, work)
        return
    # Ranks pile up over the entries of finished parts, and are collected in the order of dealing.
    ranks, start = entries.view(u32), 0
    for part in range(parts):
        dealt = entries[start : ends[part]]
        if not dealt.size:
            continue
        own, within = entries[size:].view(u32)[: dealt.size], Ties(ties.exact, ties.salt, dealt)
        spare = entries[(size + dealt.size // 2 | 7) + 1 :]
        rest = Scratch(work.small, spare, spare.view(u32), work.values)
        _keys_of(dealt, own)
        if ties.salt or ties.exact.size or not rank_by_tally(own, own.size, rest.tally):
            _rank_cached(own, within, rest)
        _add(own, start if ties.salt else 2 * start, ranks[start:])
        start += dealt.size
    _collect(ranks, keys)


#: A simulation compiles these only if it has over CAPACITY observations.
long_rankings = Deferred(_rank_long)
need_long_rankings = long_rankings.need_in_kernels()


@inline
def rank_keys(keys: U32s, exact: I64s, salt: np.uint64, work: Scratch) -> None:
    """Replace each key by its rank. The lowest key ranks first. See `Ties` for the arguments."""
    ties = Ties(exact, salt, work.entries[:0])
    if keys.size <= CAPACITY:
        _rank_short(keys, ties, work)
    else:
        long_rankings(keys, ties, work)


@inline
def rank_distinct(keys: U32s, salt: np.uint64, work: Scratch) -> None:
    """Replace keys by the ranks 1 to N, ordering equal ones by a non-zero `salt`."""
    rank_keys(keys, work.values[:0], salt, work)
