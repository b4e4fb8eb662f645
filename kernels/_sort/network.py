"""A bitonic sorting network for up to `CAPACITY` 32-bit keys, free of branches on the data.

The keys form a table with `LANES` columns, which ends up sorted down each column in turn:
sorted position `lane * rows + row` is at `keys[row * LANES + lane]`. In that order most
comparisons are between whole rows and need no shuffle. The rows come in blocks of 8 to 16
that fit in registers, so that padding adds at most a third to the work.

For example, with 4 lanes and 2 rows, the keys 1 to 8 end up as

    1 3 5 7
    2 4 6 8

and one `min` and one `max` of the two rows compare four pairs of neighbours at once.
"""

from collections.abc import Iterator

from .._arrays import U32s
from .._jit.decorators import inline, inner
from .._vector.simd import LANES, Memory, Value, emit, loop, when

#: The rows that a block may have, and the numbers of blocks that are merged at once.
_HEIGHTS = (8, 10, 12, 16)
_SPANS = (2, 4, 8)
ROWS = _HEIGHTS[-1] * _SPANS[-1]
CAPACITY = ROWS * LANES

Pairs = Iterator[tuple[int, int]]


def _merge_exchange(size: int) -> Pairs:
    """Batcher's odd-even sorting network."""
    run = 1
    while run < size:
        gap = run
        while gap:
            for start in range(gap % run, size - gap, 2 * gap):
                for i in range(start, min(start + gap, size - gap)):
                    if i // (2 * run) == (i + gap) // (2 * run):
                        yield i, i + gap
            gap //= 2
        run *= 2


def _bitonic_merge(size: int, start: int = 0) -> Pairs:
    """The network that sorts a bitonic sequence."""
    if size % 2:
        yield from ((start + i, start + j) for i, j in _merge_exchange(size))
        return
    half = size // 2
    yield from ((i, i + half) for i in range(start, start + half))
    yield from _bitonic_merge(half, start)
    yield from _bitonic_merge(half, start + half)


def _ordered(a: Value, b: Value) -> tuple[Value, Value]:
    return a.call("umin", b), a.call("umax", b)


def _exchange(rows: list[Value], pairs: Pairs) -> None:
    for i, j in pairs:
        rows[i], rows[j] = _ordered(rows[i], rows[j])


def _exchange_lanes(a: Value, b: Value, width: int) -> tuple[Value, Value]:
    """Run the stages of a merge of `width` columns that cross lanes, on two mirror rows."""
    gap = width // 2
    mirror = [lane ^ (width - 1) for lane in range(LANES)]
    sides = [lane + LANES * bool(lane & gap) for lane in range(LANES)]
    low, high = _ordered(a, b.pick(mirror))
    a, b = low.pick(sides, high), high.pick(sides, low).pick(mirror)
    held = list(range(2 * LANES))  # The element that each lane of a, then of b, now holds.
    while gap := gap // 2:
        # AVX2 shuffles in one step only within groups of four lanes, so elements stay in theirs.
        lows = sorted((e for e in held if not e & gap), key=lambda e: held.index(e) % LANES // 4)
        highs = [element ^ gap for element in lows]
        a, b = _ordered(a.pick(map(held.index, lows), b), a.pick(map(held.index, highs), b))
        held = lows + highs
    home = [held.index(element) for element in range(2 * LANES)]
    return a.pick(home[:LANES], b), a.pick(home[LANES:], b)


@emit
def _within_blocks(keys: Memory, height: Value, blocks: Value, merging: Value) -> None:
    """Sort each block's columns, which are bitonic if `merging`."""
    for size in _HEIGHTS[1:]:  # Two blocks of 8 are one of 16.
        for flag, network in enumerate((_merge_exchange, _bitonic_merge)):
            with when(height.compare("==", size) & merging.compare("==", flag)):
                for base in loop(blocks * (size * LANES), size * LANES):
                    rows = [keys.load(base + row * LANES) for row in range(size)]
                    _exchange(rows, network(size))
                    for row, value in enumerate(rows):
                        keys.store(base + row * LANES, value)


@emit
def _single_block(keys: Memory, height: Value) -> None:
    """Sort a table of one block without leaving the registers."""
    for size in _HEIGHTS:
        with when(height.compare("==", size)):
            places = [height.like(row * LANES) for row in range(size)]
            rows = [keys.load(place) for place in places]
            _exchange(rows, _merge_exchange(size))
            for power in range(1, LANES.bit_length()):
                for i in range(size // 2):
                    rows[i], rows[~i] = _exchange_lanes(rows[i], rows[~i], 1 << power)
                _exchange(rows, _bitonic_merge(size))
            for place, value in zip(places, rows, strict=True):
                keys.store(place, value)


def _merge_rows(keys: Memory, places: list[Value], width: int) -> None:
    """Merge one row from each block and its mirror image, which `places` lists in turn."""
    span = len(places) // 2
    rows = [keys.load(place) for place in places]
    for i in range(span):
        j = 2 * span - 1 - i
        if width > 1:
            rows[i], rows[j] = _exchange_lanes(rows[i], rows[j], width)
        else:
            _exchange(rows, iter([(i, j) if 2 * i < span else (j, i)]))
    run = span if width > 1 else span // 2
    for start in range(0, 2 * span, run):
        _exchange(rows, _bitonic_merge(run, start))
    for place, value in zip(places, rows, strict=True):
        keys.store(place, value)


@emit
def _across_blocks(keys: Memory, height: Value, blocks: Value, span: Value, width: Value) -> None:
    """Merge runs into runs of `span` blocks by `width` columns, leaving each block bitonic."""
    stride = height * LANES
    shapes = [(s, 1 << w) for s in _SPANS for w in range(LANES.bit_length())]
    for fixed_span, fixed_width in shapes:
        with when(span.compare("==", fixed_span) & width.compare("==", fixed_width)):
            for base in loop(blocks * stride, stride * fixed_span):
                for offset in loop(stride >> 1, LANES):
                    firsts = base + offset, base + stride - LANES - offset
                    places = [at + stride * block for at in firsts for block in range(fixed_span)]
                    _merge_rows(keys, places, fixed_width)


@inline
def rows_for(size: int) -> int:
    """The rows in the smallest table that holds `size` keys."""
    blocks = 1
    while _HEIGHTS[-1] * blocks * LANES < size:
        blocks *= 2
    for height in _HEIGHTS:
        if height * blocks * LANES >= size:
            break
    return height * blocks


@inner
def sort_table(keys: U32s, rows: int, columns: int) -> None:
    """Sort a table whose size came from `rows_for`: all `LANES` columns as one, or each alone."""
    if rows <= 16 and columns == LANES:
        _single_block(keys, rows)
        return
    height, blocks = rows, 1
    while height > 16:
        height, blocks = height // 2, blocks * 2
    span, width, merging = 1, 1, False
    while True:
        _within_blocks(keys, height, blocks, merging)
        if span < blocks:
            span *= 2
        elif width < columns:
            width *= 2
        else:
            return
        _across_blocks(keys, height, blocks, span, width)
        merging = True
