"""Keys to ranks in linear time, whatever their distribution.

Up to `CAPACITY` keys go straight to the sorting network. Up to `CACHED_RANKS` are ranked by
columns if they are smoothly spread, and otherwise partitioned by their leading bits until the
pieces fit the network. Longer inputs are first cut into parts that fit the cache.
"""

import numpy as np

from .._arrays import I64s, U32s
from .._jit import needs
from .._jit.decorators import inline, inner
from .._jit.deferred import Deferred
from .._jit.views import viewed
from .._vector.primitives import copy
from .._vector.simd import U64, Memory, Value, each, emit, strips
from .cells import keys_of, partition_keys, rank_by_cells
from .columns import rank_by_columns
from .leaf import Ties, settle_leaf, sort_leaf
from .network import CAPACITY
from .scratch import PARTS, RANKS, TABLE, Scratch
from .tally import rank_by_tally

u32 = np.uint32
#: Beyond this many keys, cutting them into parts costs less than the cache misses it saves.
CACHED_RANKS = 3 << 16
#: Few parts are dealt faster, so there are at most `_USUAL_PARTS` until they would be too large.
_SMALLEST_PART, _LARGEST_PART, _USUAL_PARTS = 1 << 11, 1 << 14, 1023


@inline
def _rank_short(keys: U32s, ties: Ties, work: Scratch) -> None:
    unit, ranks = 1 if ties.salt else 2, work.small[RANKS:]
    if sort_leaf(keys, unit, unit, work.small):
        settle_leaf(keys, work.entries[:0], 0, ties, ranks, work.entries, work.small[TABLE:])
    copy(ranks, keys)


@emit
def _add(ranks: Memory, above: Value, out: Memory) -> None:
    for strip in strips(ranks.size):
        out.write(strip, ranks.read(strip) + above)


@emit
def _collect(ranks: Memory, places: Memory) -> None:
    for i in each(places.size):
        places.put(i, ranks.item(places.item(i).to(U64)))


@inner
def _rank_cached(keys: U32s, ties: Ties, work: Scratch) -> None:
    if keys.size <= CAPACITY:
        _rank_short(keys, ties, work)
    elif not rank_by_columns(keys, ties, work):
        rank_by_cells(keys, ties, work)


@inner
def _rank_long(keys: U32s, ties: Ties, work: Scratch) -> None:
    """`work.entries` holds the entries of all parts, one part's keys, and then its own scratch."""
    ends, entries, size = work.small[PARTS:], work.entries, keys.size
    if size <= CACHED_RANKS:
        _rank_cached(keys, ties, work)
        return
    wanted = max(size // _LARGEST_PART, min(size // _SMALLEST_PART, _USUAL_PARTS))
    # The scratch memory has no room for a part of over a third of the keys.
    parts = partition_keys(keys, wanted, size // 3, ends, entries)
    if not parts:
        rank_by_cells(keys, ties, work)
        return
    # Ranks pile up over the entries of finished parts, and are collected in the order of dealing.
    ranks, start = viewed(entries, u32), 0
    for part in range(parts):
        dealt = entries[start : ends[part]]
        if not dealt.size:
            continue
        own, within = viewed(entries[size:], u32)[: dealt.size], Ties(ties.exact, ties.salt, dealt)
        spare = entries[(size + dealt.size // 2 | 7) + 1 :]
        rest = Scratch(work.small, spare, viewed(spare, u32), work.values)
        keys_of(dealt, own)
        if ties.salt or ties.exact.size or not rank_by_tally(own, own.size, rest.tally):
            _rank_cached(own, within, rest)
        _add(own, start if ties.salt else 2 * start, ranks[start:])
        start += dealt.size
    _collect(ranks, keys)


#: A simulation compiles these only if it has over CAPACITY observations.
long_rankings = Deferred(_rank_long, needs.LONG_LISTS)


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
