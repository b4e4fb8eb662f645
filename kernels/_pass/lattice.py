"""Replicates that are spread evenly within each of a few independent streams.

Number i of a stream gives observation o, in dimension d, the word

    tent(reverse(i) * a[o] * z[d] + shift[o, d])

where `reverse` mirrors 32 bits, z is a generating vector, and the stream has its own random odd
a and random shifts. The shift alone makes every replicate an exact draw. The first 2**m of a
stream are a lattice for each observation, so a run can always be extended.
"""

import numpy as np

from .._arrays import U32s
from .._jit.decorators import inline, inner
from .._random import LATTICE, TILE, fill_words, minus_twice_log, polynomial, tie_salt
from .._vector.primitives import copy
from .._vector.simd import F32, LANES, U32, Memory, Value, Variable, emit, loop, strips

#: Longer streams gain more, and more streams give a steadier standard error.
STREAMS = 16
_WIDTH = 4 * LANES

# bench/lattice_constants.py finds these. The series is good to 2e-7 before float32 rounding.
_SEARCHED = (
    1, 4759, 25325, 18009, 21093, 9085, 49615, 42475, 38727, 59025, 30213, 58019, 8969, 62687,
    41041, 22411, 57971, 33189, 26595, 59059, 54743, 9643, 12583, 13869, 13711, 38475, 14187,
    46275, 26431, 29665, 42553, 709,
)  # fmt: skip
_SCALE, _OFFSET = 4.11023198, -1.59953895
_PROBIT = (
    0.951869636, -0.00173488437, 0.0306490188, 0.00675504277, 0.00171302184, 0.00114209044,
    0.000241893319, 0.000215628776, -2.8266559e-05,
)  # fmt: skip


def generating_vector(dimensions: int) -> U32s:
    """The searched numbers, with odd ones of no pattern above their 16 bits and after them."""
    filler = np.arange(dimensions, dtype=np.uint32) ** 3 * np.uint32(0x9E3779B9)
    vector = filler ^ (filler >> 15) | 1
    vector[: len(_SEARCHED)] &= 0xFFFF0000
    vector[: len(_SEARCHED)] |= np.array(_SEARCHED[:dimensions], np.uint32)
    return vector.astype(np.uint32)


@inline
def stream_of(replicate: int, bundle: int) -> int:
    """Replicates are dealt to the streams `bundle` at a time."""
    return replicate // bundle % STREAMS


def _tent(word: Value) -> Value:
    """The permutation of words that folds a uniform u to 1 - |2u - 1|."""
    return (word << 1) ^ (word.like(0) - (word >> 31))


@emit
def _spread(shifts: Memory, number: Value, multiplier: Value, salt: Value) -> None:
    """Replace the shifts of some observations by their words in a stream's point `number`."""
    step = number.to(U32).call("bitreverse") * multiplier.to(U32)
    for strip in strips(shifts.size):
        a = ((strip.at + salt).to(U32).splat(LANES) + range(LANES)) * 0x9E3779B1
        a = (a ^ (a >> 15)) * 0x85EBCA6B
        shifts.write(strip, _tent(((a >> 8) | 1) * step + shifts.read(strip)))


@emit
def invert_normal(words: Memory) -> None:
    """Replace whole tiles of words by the bits of the float32 normals at those quantiles."""
    # Several registers at a time, since one alone would wait on its own long chain of results.
    for at in loop(words.size, _WIDTH):
        word = words.load(at, _WIDTH)
        length = minus_twice_log(_tent(word))
        v = length.like(1.0) / (length + 2.5).call("sqrt")
        size = polynomial(v.call("fma", _SCALE, _OFFSET), _PROBIT) * (length * v)
        words.store(at, size.view(U32) ^ ((word ^ -1) & 1 << 31))


@emit
def reflect(table: Memory, start: Value, axis: Memory, count: Value) -> None:
    """Take some observations' normals, which lie down the table's rows, from z to z - v (v·z).

    With |v|² = 2 that is a reflection, which leaves standard normals standard. It turns the
    lattice's first and best dimension to the direction in which fused scores change most.
    """
    for strip in strips(count):
        dot = Variable(start.like(0).to(F32).splat(LANES))
        for model in loop(axis.size):
            normals = table.read(strip, model * table.shape[1] + start).view(F32)
            dot.value = normals.call("fma", axis.item(model), dot.value)
        for model in loop(axis.size):
            row = strip._replace(at=strip.at + model * table.shape[1] + start)
            turned = (dot.value * -1.0).call("fma", axis.item(model), table.read(row).view(F32))
            table.write(row, turned.view(U32))


@inner
def fill_lattice(
    out: U32s,
    counts: tuple[int, int, int],
    key: np.uint64,
    dimension: int,
    vector: U32s,
    replicate: int,
) -> None:
    """Write words for each replicate's positives in a bundle, and then for the bundle's negatives.

    `counts` are the positives, the negatives and the replicates in a bundle.
    """
    positives, negatives, bundle = counts
    stream, number = stream_of(replicate, bundle), replicate // (bundle * STREAMS)
    lattice = stream + STREAMS * (number * bundle >> 32)  # A stream of 2**32 points is used up.
    size = bundle * positives + negatives
    fill_words(out[: (size + TILE - 1) // TILE * TILE], 0, key, LATTICE + dimension, lattice)
    salt, multiplier = tie_salt(key, LATTICE, lattice), vector[dimension]
    # An odd point mirrors the even one before it, and a bundle sees its negatives' mirror anyway.
    point = number * min(bundle, 2)
    _spread(out[bundle * positives : size], point, multiplier, salt + np.uint64(positives))
    for member in range(bundle - 1, -1, -1):
        own = out[member * positives : (member + 1) * positives]
        copy(out, own)
        _spread(own, number * bundle + member, multiplier, salt)
