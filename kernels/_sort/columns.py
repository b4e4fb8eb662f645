"""Rank thousands of smoothly spread keys, a few dozen in each lane of the network.

Keys are dealt by their leading bits into the columns of a grid, and the network sorts `LANES`
columns side by side. That needs no shuffle and few stages, so it is half the work of sorting a
table as one. An entry holds the key's next bits above its observation, and the few neighbours
that agree in those bits are settled exactly.

For example, with two columns that part at 50, the keys 71, 12, 58, 33 are dealt and sorted so:

    dealt      sorted     ranks
    12  71     12  58     1  3
    33  58     33  71     2  4

A key's rank is its row plus the heights of the columns before it.

Nothing is counted first. A sample sets the columns' width, and if one overflows all the same, the
caller ranks the keys another way.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import U32s, U64s
from .._jit.decorators import inner
from .._jit.views import viewed
from .._vector.primitives import bit_length, clear, lowest_bit
from .._vector.simd import (
    F32,
    LANES,
    U8,
    U32,
    U64,
    Memory,
    Value,
    Variable,
    each,
    emit,
    loop,
    strips,
    when,
)
from .leaf import HALF, Ties, key_range, precise, settle
from .network import ROWS, rows_for, sort_table
from .scratch import INDEX, KEYS, RANKS, TABLE, Scratch

u32, u64 = np.uint32, np.uint64
#: The keys expected in the fullest columns. Chance and the sample's error must keep them in ROWS.
_FULLEST = 64
#: The keys that are sampled to fit the columns, and the bins in which they are counted.
_SAMPLE, _BINS = 512, 32
#: Keys are dealt so many at a time.
_BATCH = 256
#: A place rises by a key over 2**_DENSE_SHIFT where keys are dense, and over 2**_SPARSE_SHIFT in
#: the tails. So places have 29 bits, which leaves three for the map's scale.
_DENSE_SHIFT, _SPARSE_SHIFT = 3, 6
#: A bin belongs to the tails if the fullest holds over so many times its keys.
_TAIL_RATIO = 24
#: The network's smallest table in which each column is sorted alone.
_FEWEST_ROWS = 10


class _Map(NamedTuple):
    """How keys go to columns. A key less `low`, shifted left by `lift`, spans 32 bits.

    Its place rises 8 times as fast between `start` and `stop` of those as in the sparse tails. The
    place times `scale` has the column in its bits from `shift` up.
    """

    low: int
    lift: int
    start: int
    stop: int
    scale: int
    shift: int


def _place(keys: Value, to: _Map) -> Value:
    lifted: Value = (keys - to.low) << to.lift
    inside = lifted.call("umax", to.start).call("umin", to.stop) - to.start
    return (((lifted - inside) >> _SPARSE_SHIFT) + (inside >> _DENSE_SHIFT)) * to.scale


@emit
def _split(keys: Memory, first: Value, mask: Value, small: Memory, to: _Map) -> None:
    """Write columns to KEYS and entries to INDEX, for the observations from `first`."""
    observations = Variable(first.to(U32).splat(LANES) + range(LANES))
    for strip in strips(keys.size):
        place = _place(keys.read(strip), to)
        small.store(strip.at + KEYS, place >> to.shift)
        rest = place << (first.like(32) - to.shift)
        small.store(strip.at + INDEX, (rest & (mask ^ -1)) | observations.value)
        observations.value += LANES


@emit
def _column_of(key: Value, to: _Map) -> Value:
    return _place(key, to) >> to.shift


@emit
def _deal(size: Value, small: Memory, cursors: Memory, grid: Memory) -> None:
    """Append each entry to its column, unless that is full."""
    for i in each(size):
        column = small.item(i + KEYS).to(U64)
        at = cursors.item(column).to(U64)
        with when(at.compare("<", grid.size), likely=True):
            cursors.put(column, at + cursors.size)
            grid.prefetch(at)
            grid.put(at, small.item(i + INDEX))


@emit
def _open_columns(cursors: Memory) -> None:
    for column in loop(cursors.size, LANES):
        cursors.store(column, column.to(U32).splat(LANES) + range(LANES))


@emit
def _close_columns(cursors: Memory) -> None:
    """Replace cursors by their columns' heights."""
    for column in loop(cursors.size, LANES):
        offsets = (cursors.load(column) - column - range(LANES)).to(F32, signed=True)
        cursors.store(column, (offsets / cursors.size + 0.5).to(U32))


@emit
def _tallest(heights: Memory, column: Value) -> Value:
    return heights.load(column).reduce("umax")


@emit
def _fetch(grid: Memory, heights: Memory, column: Value, rows: Value, small: Memory) -> None:
    """Copy `LANES` columns to TABLE, with all ones below their entries."""
    height, source = heights.load(column), Variable(column)
    row = Variable(height.like(0))
    for at in loop(rows * LANES, LANES):
        small.store(at + TABLE, row.value.compare("<", height).select(grid.load(source.value), -1))
        grid.prefetch(source.value + 16)
        source.value += heights.size
        row.value += 1


@emit
def _unpack(
    heights: Memory, column: Value, rows: Value, above: Value, unit: Value, mask: Value,
    small: Memory,
) -> Value:  # fmt: skip
    """Write the sorted TABLE's observations to INDEX and their ranks to RANKS.

    Padding repeats the first observation. KEYS gets a bit for each entry, set if it is the
    first of a run of like ones. Return the number of entries.
    """
    height = heights.load(column)
    through, starts = height.running_sum(), small.view(U8)
    small.view(U64).put(((rows * LANES - 1) >> 6) + KEYS // 2, rows.like(0))
    first = small.item(lowest_bit(height.compare("!=", 0).mask()) + TABLE) & mask.to(U32)
    rank = Variable((through - height + (above + 1)) * unit)
    row, before = Variable(height.like(0)), Variable(column.like(0))
    for at in loop(rows * LANES, LANES):
        entries = small.load(at + TABLE)
        small.store(at + INDEX, row.value.compare("<", height).select(entries & mask, first))
        small.store(at + RANKS, rank.value)
        rank.value += unit
        row.value += 1
        alike = (entries ^ small.load(at + (TABLE + LANES))).compare("<=", mask)
        lanes = (alike & row.value.compare("<", height)).mask()
        for byte in range(LANES // 8):
            starts.put((at >> 3) + (4 * KEYS + byte), (lanes & (before.value ^ -1)) >> 8 * byte)
        before.value = lanes
    return through.lane(LANES - 1)


@emit
def _scatter(heights: Memory, column: Value, rows: Value, small: Memory, out: Memory) -> None:
    def write(at: Value) -> None:
        observation = small.item(at + INDEX).to(U64)
        out.prefetch(observation)
        out.put(observation, small.item(at + RANKS))

    for at in loop(rows * LANES, LANES):
        for lane in range(LANES):
            write(at + lane)
    # The padding repeats the first observation, and has overwritten its rank with a wrong one.
    write(lowest_bit(heights.load(column).compare("!=", 0).mask()))


@inner
def _settle_runs(
    starts: U64s, heights: U32s, mask: np.uint32, keys: U32s, ties: Ties, work: Scratch
) -> None:
    """Correct RANKS for each run of like entries in TABLE."""
    table, ranks, run, step = work.small[TABLE:], work.small[RANKS:], work.entries, u64(LANES)
    for word in range(starts.size):
        bits = starts[word]
        while bits:
            start = u64(64 * word + lowest_bit(bits))
            bits &= bits - u64(1)
            at, stop, length = start, heights[start % step] * step, 0
            while at < stop and (table[at] ^ table[start]) <= mask:
                observation = u32(table[at] & mask)
                run[u64(length)] = (u64(keys[observation]) << HALF) | u64(observation)
                at, length = at + step, length + 1
            if length == 2 and ties.salt:  # At 10 million normal keys, one in seven is in a pair.
                swapped = precise(run[1], ties) < precise(run[0], ties)
                ranks[start] += swapped
                ranks[start + step] -= swapped
                continue
            settle(run[:length], (ranks[start] >> (ties.salt == 0)) - 1, ties, keys)
            while at > start:
                at -= step
                ranks[at] = keys[u32(table[at] & mask)]


@inner
def _fit(keys: U32s, low: int, high: int, bins: U32s) -> _Map:
    """The map that would give the densest keys of a sample `_FULLEST` in a column."""
    lift, step, width = 32 - bit_length((high - low) | 1), keys.size // _SAMPLE, 2**32 // _BINS
    clear(bins)
    for i in range(_SAMPLE):
        bins[u32((keys[u64(i * step)] - low) << lift) // u32(width)] += 1
    most, first, last = np.int64(key_range(bins)[1]), 0, _BINS - 1
    while _TAIL_RATIO * bins[first] < most:
        first += 1
    while _TAIL_RATIO * bins[last] < most:
        last -= 1
    # So many columns would cover all 32 bits.
    wanted = most * _BINS * keys.size // (_SAMPLE * _FULLEST) + 8
    shift = 32 - bit_length(wanted)
    scale = ((wanted >> (28 - shift)) + 1) >> 1
    return _Map(low, lift, first * width, (last + 1) * width - 1, scale, shift)


@inner
def rank_by_columns(keys: U32s, ties: Ties, work: Scratch) -> bool:
    """Replace keys by their ranks, or leave them and say that they are too clumped.

    `work.entries` holds a run being settled, then the columns' heights, then the grid.
    """
    small, room = work.small, viewed(work.entries[ROWS:], u32)
    low, high = key_range(keys)
    to = _fit(keys, int(np.int64(low)), int(np.int64(high)), small[TABLE : TABLE + _BINS])
    # An odd number of cache lines keeps the rows in different sets of the cache.
    columns = (_column_of(high, to) + 16) // 32 * 32 + 16
    if columns * (ROWS + 1) > min(room.size, 2**31) or np.int64(high - low) < keys.size:
        return False
    heights, grid = room[:columns], room[columns : columns * (ROWS + 1)]
    mask = u32((1 << bit_length(keys.size)) - 1)
    _open_columns(heights)
    for first in range(0, keys.size, _BATCH):
        batch = keys[first : first + _BATCH]
        _split(batch, first, mask, small, to)
        _deal(batch.size, small, heights, grid)
    _close_columns(heights)
    if key_range(heights)[1] == ROWS:
        return False

    above, unit, starts = 0, 1 if ties.salt else 2, viewed(small[KEYS:], u64)
    for column in range(0, columns, LANES):
        rows = _tallest(heights, column)
        if rows:
            padded = max(rows_for(rows * LANES), _FEWEST_ROWS)
            _fetch(grid, heights, column, padded, small)
            sort_table(small[TABLE:], padded, 1)
            count = _unpack(heights, column, rows, above, unit, mask, small)
            _settle_runs(
                starts[: (rows * LANES + 63) // 64], heights[column:], mask, keys, ties, work
            )
            _scatter(heights, column, rows, small, keys)
            above += count
    return True
