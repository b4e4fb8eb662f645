"""Functions that the kernels look up in tables, with straight lines between the knots."""

import numpy as np

from .._arrays import F32s, F64s
from .._jit.decorators import inline, inner
from .._vector.simd import U32, Memory, Value

#: A function of a normal score has a knot every 1/128, from -8 to 8.
LIMIT, KNOTS_PER_UNIT = 8, 128
KNOTS = 2 * LIMIT * KNOTS_PER_UNIT + 1
#: A function of a number from 1 upwards has 2**OCTAVE_BITS knots for each doubling.
OCTAVE_BITS = 10
_FRACTION_BITS = 52 - OCTAVE_BITS
_ONE_BITS = 1023 << 52


def normal_knots() -> F64s:
    """The normal scores at which `interpolate` needs a function's values."""
    return np.linspace(-LIMIT, LIMIT, KNOTS)


def octave_knots(greatest: float) -> F64s:
    """The numbers at which `interpolate_octaves` needs a function's values."""
    last = (int(np.float64(greatest).view(np.int64)) - _ONE_BITS) >> _FRACTION_BITS
    return ((np.arange(last + 2, dtype=np.int64) << _FRACTION_BITS) + _ONE_BITS).view(np.float64)


@inline
def interpolate(table: F32s | F64s, normal: float | np.float32) -> float:
    """A function of a normal score. Past the last knots it is flat."""
    place = (min(max(np.float64(normal), -LIMIT), LIMIT - 2.0**-20) + LIMIT) * KNOTS_PER_UNIT
    knot = np.uint32(place)
    low = np.float64(table[knot])
    return float(low + (place - knot) * (table[knot + 1] - low))


def interpolate_lanes(table: Memory, normals: Value) -> tuple[Value, Value]:
    """As `interpolate`, in float32 vector code. It also gives the rise between the two knots."""
    place = normals * float(KNOTS_PER_UNIT)
    floor = place.call("floor")
    knot = (floor.to(U32) + KNOTS // 2).call("smax", 0).call("smin", KNOTS - 2)
    low, high = table.pairs(knot)
    return (place - floor).call("fma", high - low, low), high - low


@inline
def position_after(table: F32s | F64s, low: int, value: float) -> float:
    """`position_in`, given the last knot that is not above the value."""
    start = table[np.uint64(low)]
    rise = table[np.uint64(low + 1)] - start
    return float(low + (min(max((value - start) / rise, 0.0), 1.0) if rise else 0.0))


@inner
def position_in(table: F32s | F64s, value: float) -> float:
    """Where a rising table reaches a value, counted in knots, with straight lines between."""
    low, size = 0, table.size - 1
    while size > 1:
        low += size // 2 * (table[np.uint64(low + size // 2)] <= value)
        size -= size // 2
    return position_after(table, low, value)


@inline
def tail_of(cdf: F64s, normal: float) -> float:
    """The share of the negatives above a normal."""
    return interpolate(cdf, -normal)


@inline
def normal_of(cdf: F64s, tail: float) -> float:
    """The normal that has this share of the negatives above it."""
    return LIMIT - position_in(cdf, tail) / KNOTS_PER_UNIT


@inline
def interpolate_octaves(table: F32s | F64s, number: float) -> float:
    """A function of a number from 1. A float's leading bits count the knots below it."""
    bits = max(int(np.float64(number).view(np.int64)) - _ONE_BITS, 0)
    knot = np.uint64(min(bits >> _FRACTION_BITS, table.size - 2))
    fraction = (bits & (2**_FRACTION_BITS - 1)) * 2.0**-_FRACTION_BITS
    low = np.float64(table[knot])
    return float(low + fraction * (table[knot + np.uint64(1)] - low))


@inline
def octave_number(position: float) -> float:
    """The number that lies so many knots from 1."""
    return float(np.int64(_ONE_BITS + int(position * 2.0**_FRACTION_BITS)).view(np.float64))
