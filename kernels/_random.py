"""The random stream: Philox4x32-10 (Salmon et al. 2011), normals and tie-breaks.

Every draw is a pure function of a 64-bit key and its address, so the order of work is free.
The counter's four words are (position, stream, replicate low, replicate high).
"""

import math

import numpy as np

from ._arrays import U32s
from ._jit.decorators import inline, inner
from ._vector.simd import F32, LANES, U32, U64, Memory, Value, emit, loop

#: Raise this with any change that alters a drawn bit.
STREAM_VERSION = 1

#: Normals come in tiles: word w of position 16 t + c gives observation 64 t + 16 w + c.
TILE = 64
#: A model's stream is its index plus one of these.
SPARSE_SCORES, SPARSE_GAPS, FUSED_TIES, CHOICES, LATTICE, LOOK_ALIKES = (
    n << 24 for n in range(1, 7)
)

_QUARTER, _BATCH = TILE // 4, 32 * TILE
_WORD = 0xFFFFFFFF
# Chebyshev interpolants, each good to float32 rounding, lowest power first.
_LOG = (  # -2 log(1 + f) / f, for 1 + f between the square roots of 1/2 and 2
    -2.0, 0.99999994, -0.666683853, 0.500027061, -0.399118662,
    0.331559867, -0.29954803, 0.285385162, -0.170666263,
)  # fmt: skip
_SINE = (1.57079637, -0.64596349, 0.0796802193, -0.00460214913)  # sin(πt/2) / t, in t², |t| ≤ 1/2
_COSINE = (1.0, -1.23369706, 0.253598571, -0.0204081591)  # cos(πt/2), likewise
_ROOT_HALF_BITS = 0x3F3504F3


def _philox(key: Value, position: Value, stream: Value, replicate: Value) -> list[Value]:
    """Ten rounds, in 64-bit lanes whose upper halves are left unmasked."""
    a, b, c, d = position, *map(position.like, (stream, replicate, replicate >> 32))
    key_low, key_high = key, key >> 32
    for _ in range(10):
        first, second = (a & _WORD) * 0xD2511F53, (c & _WORD) * 0xCD9E8D57
        a, b, c, d = (second >> 32) ^ b ^ key_low, second, (first >> 32) ^ d ^ key_high, first
        key_low, key_high = key_low + 0x9E3779B9, key_high + 0xBB67AE85
    return [word.to(U32) for word in (a, b, c, d)]


def polynomial(x: Value, coefficients: tuple[float, ...]) -> Value:
    """Horner's rule, from the lowest power first."""
    # An explicit fma rounds once on every CPU, in software where it must.
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total.call("fma", x, coefficient)
    return total


def minus_twice_log(length: Value) -> Value:
    """-2 log(u) for the uniform that a word stands for."""
    length |= 1  # The uniform is length / 2**32, which is never 0 or 1.
    bits = length.to(F32).view(U32) - _ROOT_HALF_BITS
    exponent = ((bits >> 23) - 32).to(F32, signed=True)
    fraction = ((bits & 0x7FFFFF) + _ROOT_HALF_BITS).view(F32) - 1.0
    # Near 1 the conversion to float has dropped the bits that matter.
    near_one = length.to(F32, signed=True) * 2.0**-32
    fraction = bits.compare(">=", 32 << 23).select(near_one, fraction)
    return fraction.call("fma", polynomial(fraction, _LOG), exponent * (-2 * math.log(2)))


def _box_muller(length: Value, angle: Value) -> tuple[Value, Value]:
    """Two standard normals from two words, without branches or library calls."""
    radius = (minus_twice_log(length).call("sqrt").view(U32) | (angle << 31)).view(F32)

    # The upper bits pick an angle within 45° of the axis; the lowest two pick the quadrant.
    t = ((angle | 3) ^ 1).to(F32, signed=True) * 2.0**-32
    x, y = polynomial(t * t, _COSINE) * radius, polynomial(t * t, _SINE) * t * radius
    swap = (angle & 2).compare("!=", 0)
    return swap.select(y, x), swap.select(x, y)


@emit
def fill_words(out: Memory, start: Value, key: Value, stream: Value, replicate: Value) -> None:
    """Write whole tiles of random words, beginning at observation `start`."""
    for at in loop(out.size, TILE):
        for first in range(0, _QUARTER, LANES):
            positions = ((start + at) >> 2).splat(LANES) + range(first, first + LANES)
            for w, word in enumerate(_philox(key, positions, stream, replicate)):
                out.store(at + (w * _QUARTER + first), word)


@emit
def words_to_normals(words: Memory) -> None:
    """Replace whole tiles of words by the bits of float32 normals."""
    # A whole tile at once keeps several long chains of dependent instructions in flight.
    even = [*range(_QUARTER), *range(2 * _QUARTER, 3 * _QUARTER)]
    odd = [lane + _QUARTER for lane in even]
    for at in loop(words.size, TILE):
        tile = words.load(at, TILE)
        x, y = _box_muller(tile.pick(even), tile.pick(odd))
        words.store(at, x.pick(even + odd, y).view(U32))


@emit
def random_words(
    key: Value, position: Value, stream: Value, replicate: Value, half: Value
) -> Value:
    """Words 0 and 1 of a Philox block, lowest first, or words 2 and 3 if `half` is 1."""
    a, b, c, d = (word.to(U64) for word in _philox(key, position, stream, replicate))
    return half.compare("==", 0).select(a | (b << 32), c | (d << 32))


@inner
def fill_normals(out: U32s, size: int, key: np.uint64, stream: int, replicate: int) -> None:
    """Write the bits of float32 standard normals, from 0 to `size` rounded up to whole tiles."""
    # Two short loops overlap their iterations better than one long chain of dependencies.
    stop = (size + TILE - 1) // TILE * TILE
    for at in range(0, stop, _BATCH):
        batch = out[at : min(at + _BATCH, stop)]
        fill_words(batch, at, key, stream, replicate)
        words_to_normals(batch)


@inline
def mix(x: np.uint64) -> np.uint64:
    """SplitMix64's finaliser."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inline
def tie_salt(key: np.uint64, stream: int, replicate: int) -> np.uint64:
    """The non-zero salt that orders one ranking's ties."""
    salt = mix(mix(key + mix(np.uint64(replicate))) + mix(np.uint64(stream + 1)))
    return salt | np.uint64(1 << 63)


@inline
def tie_priority(salt: np.uint64, index: np.uint64) -> np.uint64:
    """A permutation of 32-bit indices. Over salts, either of two comes first equally often."""
    word = np.uint64(_WORD)
    x = ((index ^ salt) * np.uint64(0x85EBCA6B)) & word
    x = (((x ^ (x >> np.uint64(15))) + (salt >> np.uint64(32))) * np.uint64(0xC2B2AE35)) & word
    x = ((x ^ (x >> np.uint64(13))) * np.uint64(0x27D4EB2F)) & word
    return x ^ (x >> np.uint64(16))
