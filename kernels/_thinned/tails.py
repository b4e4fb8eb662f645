"""From normal scores to numbers of negatives, and back."""

import numpy as np

from .._arrays import F32s, F64s
from .._jit.decorators import inline, inner
from .._pass.knots import KNOTS_PER_UNIT, LIMIT, interpolate
from .._pass.logarithms import quick_log
from .._pass.sparse import Address, uniform
from .._random import tie_salt
from .state import Population


@inline
def address_of(population: Population, use: int, number: int, replicate: int) -> Address:
    """Where the random numbers are for one use, and one model or step, in a replicate."""
    return tie_salt(population.draw.key, use + number, replicate), 0, 0


@inner
def position_in(table: F32s | F64s, value: float) -> float:
    """Where a rising table reaches a value, counted in knots, with straight lines between."""
    low, size = 0, table.size - 1
    while size > 1:
        low += size // 2 * (table[np.uint64(low + size // 2)] <= value)
        size -= size // 2
    rise = table[low + 1] - table[low]
    return float(low + (min(max((value - table[low]) / rise, 0.0), 1.0) if rise else 0.0))


@inline
def tail_of(cdf: F64s, normal: float) -> float:
    """The share of the negatives above a normal."""
    return interpolate(cdf, -normal)


@inline
def normal_of(cdf: F64s, tail: float) -> float:
    """The normal that has this share of the negatives above it."""
    return LIMIT - position_in(cdf, tail) / KNOTS_PER_UNIT


@inner
def draw_arrivals(out: F64s, end: float, address: Address) -> int:
    """Write the times up to `end` of a Poisson process of rate 1, and return their number."""
    time = 0.0
    for count in range(out.size):
        time -= quick_log(uniform(address, count, 0))
        if time >= end:
            return count
        out[count] = time
    return out.size


@inline
def beyond_head(expected: float, head: int, in_head: int, all_expected: float, total: int) -> int:
    """How many negatives lie above a point past a head, given how many are expected to.

    Those in the head were counted. The rest of the `total` are spread just as expected.
    """
    return in_head + int((total - in_head) * ((expected - head) / (all_expected - head)) + 0.5)
