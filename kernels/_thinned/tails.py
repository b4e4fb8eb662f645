"""How many negatives lie above a point: drawn one by one at the top, and by a walk below."""

import math
from typing import NamedTuple

import numpy as np

from .._arrays import F64s, I64s
from .._jit.decorators import inline, inner
from .._jit.views import viewed
from .._pass.variates import Address
from .._random import fill_normals, fill_words, minus_twice_log, tie_salt
from .._vector.primitives import clear
from .._vector.simd import LANES, U32, Memory, emit, loop
from .state import Population, Rows


@inline
def address_of(population: Population, use: int, number: int, replicate: int) -> Address:
    """Where the random numbers are for one use, and one model or step, in a replicate."""
    return tie_salt(population.draw.key, use + number, replicate), 0, 0


@emit
def _to_gaps(words: Memory) -> None:
    """Replace whole tiles of random words by the bits of float32 exponentials of mean 1."""
    for at in loop(words.size, 4 * LANES):
        words.store(at, (minus_twice_log(words.load(at, 4 * LANES)) * 0.5).view(U32))


@inner
def draw_arrivals(rows: Rows, end: float, address: Address) -> int:
    """Write to `rows.arrivals` the times up to `end` of a Poisson process of rate 1. Count them."""
    words, times, time = rows.latents[0], rows.arrivals, 0.0
    fill_words(words, 0, address[0], 0, 0)
    _to_gaps(words)
    gaps = viewed(words, np.float32)
    for count in range(times.size):
        time += gaps[count]
        if time >= end:
            return count
        times[count] = time
    return times.size


class Walk(NamedTuple):
    """A count of the negatives above a point, as that point goes down a ranking from its head."""

    expected: float  # how many are expected above the point
    exact: float  # how many there are, before that is rounded and kept from falling
    above: int
    all_expected: float
    total: int


@inline
def walk_from(head: int, in_head: int, all_expected: float, total: int) -> Walk:
    """A walk at the end of a head, in which so many negatives were expected and so many drawn."""
    return Walk(float(head), float(in_head), in_head, float(all_expected), total)


@inline
def count_to(walk: Walk, expected: float, normal: float) -> Walk:
    """Go on to the point above which so many negatives are expected.

    Each negative that is left lies above it with the same chance, so their number is binomial.
    With a hundred or more above already, a standard `normal` can stand for its scatter.
    """
    if expected <= walk.expected:
        return walk
    chance = min((expected - walk.expected) / (walk.all_expected - walk.expected), 1.0)
    passed = (walk.total - walk.exact) * chance
    exact = walk.exact + passed + normal * math.sqrt(max(passed * (1 - chance), 0.0))
    above = min(max(int(exact + 0.5), walk.above), walk.total)
    return Walk(expected, exact, above, walk.all_expected, walk.total)


@inner
def draw_scatter(rows: Rows, count: int, address: Address) -> None:
    """Write so many normals for `count_to`."""
    fill_normals(rows.scatter, count, address[0], 0, 0)


@inline
def count_in(table: F64s | I64s, value: float) -> int:
    """How many entries of a rising table lie below a value."""
    low, size = 0, table.size + 1
    while size > 1:
        low += size // 2 * (table[np.uint64(low + size // 2 - 1)] < value)
        size -= size // 2
    return low


@inner
def count_below(table: I64s, values: I64s, out: I64s) -> None:
    """Write `count_in` of each value.

    The searches advance side by side, so that none waits for its own last comparison.
    """
    clear(out)
    size = table.size + 1
    while size > 1:
        half = size // 2
        for i in range(out.size):
            out[i] += half * (table[np.uint64(out[i] + half - 1)] < values[i])
        size -= half
