"""One thread's working memory, cut once from a single aligned buffer.

Bounds checks cannot see two users of one region, so each region has an owner. Below, "a
ranking" is a call of `rank_distinct`, `rank_narrow` or `rank_wide`, or of what uses them:
`break_ties` and `run_step`. Nothing is zero at first, and no ranking relies on an earlier one.

`values`, at least 8 bytes an observation
    The caller's. The three rankings never write it, so their input or output may lie there.
    `break_ties` and `run_step` overwrite it.
`entries` and `tally`, two views of the same bytes, at least 16 an observation
    The running ranking's. Between rankings anyone may use them, but every ranking overwrites
    them, so its input and output may not lie there.
`small`
    The sort's, whose parts are listed below. Between rankings anyone may use it.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from .._arrays import Bytes, I64s, U32s, U64s
from .._jit.decorators import allocating
from .._jit.views import viewed
from .._random import TILE
from .network import CAPACITY

#: The most cells that one partition makes.
MAX_CELLS = 2048
#: Where the parts of `Scratch.small` start. The first four live for one run of the network: its
#: table, what that is filled from, the entries' places or observations, and their ranks. CELLS
#: lives while one input is partitioned, and PARTS while a long input's parts are ranked.
TABLE, KEYS, INDEX, RANKS, CELLS = (part * (CAPACITY + TILE) for part in range(5))
PARTS = CELLS + MAX_CELLS
_SMALL_BYTES = 4 * (PARTS + MAX_CELLS)


class Scratch(NamedTuple):
    """Working memory for the serial kernels. Pages that a job never touches cost nothing."""

    small: U32s
    entries: U64s
    tally: U32s  # shares its memory with `entries`
    values: I64s


@register_jitable  # type: ignore[untyped-decorator]
def padded(size: int) -> int:
    """Round up to whole tiles, which also keeps rows on cache lines."""
    return (size + TILE - 1) // TILE * TILE


@register_jitable  # type: ignore[untyped-decorator]
def tally_words(size: int) -> int:
    """The longest tally that beats sorting. Beyond 12 MiB it misses the cache too often."""
    return min(8 * size + 1024, 3 << 20)


@register_jitable  # type: ignore[untyped-decorator]
def scratch_bytes(size: int, models: int) -> int:
    """The size of buffer that `carve` needs."""
    # Ranking by columns takes up to 7 words a key, and a few spare columns.
    tally = tally_words(size) + (4 * CAPACITY if size > CAPACITY else 0)
    # A step needs up to a tile of float64 for each model, and two more for its scale.
    # One in a cascade needs one for each row of results too, and as many again to sort in.
    tally = max(tally, 2 * (TILE + 2) * (models + 48))
    return int(64 + _SMALL_BYTES + 8 * padded(size) + max(17 * padded(size), 4 * padded(tally)))


@allocating
def aligned(buffer: Bytes) -> Bytes:
    """Skip to the first cache line."""
    skip = -np.int64(buffer.ctypes.data) & 63
    return buffer[skip : skip + buffer.size - 64]


@allocating
def carve(buffer: Bytes, size: int) -> Scratch:
    """Cut a buffer of `scratch_bytes` into its parts."""
    buffer = aligned(buffer)
    shared = _SMALL_BYTES + 8 * padded(size)
    return Scratch(
        viewed(buffer[:_SMALL_BYTES], np.uint32),
        viewed(buffer[shared:], np.uint64),
        viewed(buffer[shared:], np.uint32),
        viewed(buffer[_SMALL_BYTES:shared], np.int64),
    )
