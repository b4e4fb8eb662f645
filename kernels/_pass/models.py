"""What each kind of model does with a latent normal. Every pass, and `sample`, goes through here.

A latent normal becomes a *key*, a 32-bit number that is lowest for the highest score. A key's
*height* is how far it lies above the middle one, and gives the score. An observation's *normal* is
the standard normal that has the same share of the ordinary negatives above it.
"""

import math
from typing import NamedTuple

import numpy as np

from .._arrays import F32s, F64s, I64s, U32s
from .._jit import needs
from .._jit.decorators import inline, inner
from .._jit.deferred import Deferred
from .._jit.views import viewed
from .._vector.primitives import lowest_bit
from .._vector.simd import F32, U32, Memory, Value, Variable, emit, strips
from .knots import (
    KNOTS,
    KNOTS_PER_UNIT,
    LIMIT,
    interpolate,
    interpolate_lanes,
    normal_of,
    position_in,
    tail_of,
)
from .logarithms import decay

MIDDLE_KEY = 1 << 31
#: How a latent normal becomes a key: by a line, by way of a table, by a table that is searched
#: where it is steep, or by the ROC curve of observed scores. Resampled rows have their keys.
LINEAR, WARPED, STEEP, OBSERVED, RESAMPLED = range(5)
#: How a height becomes a score: as a normal, by a table, from 0 to 1, or as a resampled row's.
NORMAL_SCORES, TABLED_SCORES, UNIT_INTERVAL, ROW_SCORES = range(4)
#: A table of scores reaches this many times as far as the knots, for positives past all negatives.
SCORE_SPANS = 3
#: A straight line between two knots is not exact enough if it rises by more than this.
_STEEP_RISE = 1 / 32
#: Skewed scores stop growing here, so that the sum of their squares is finite.
_LARGEST_EXPONENT = 300.0
#: The columns of `Models.stretches`. Row r's guide is the stretch that lies r rows' share down.
FIRST_MEMBER, FIRST_KEY, KEYS_A_MEMBER, GUIDE = range(4)

f32 = np.float32


class Models(NamedTuple):
    """A scenario's models. What their kinds do not use is empty.

    A group is a subtype of the positives, a kind of look-alike or, last, the ordinary negatives.
    """

    kinds: I64s  # (models, 2): each one's kind of key, and its kind of score
    affine: F64s  # (models, groups, 2): key = offset - gain * normal, as (gain, offset)
    warps: F32s  # (models, groups - 1, KNOTS): a latent normal's normal; if OBSERVED, the CDF
    unwarps: F64s  # the same shape: the inverse of each warp
    stretches: F64s  # (models, class, rows, 4): of observed curves; the last row has the count
    scores: F64s  # (models, knots or keys)
    skews: F64s  # (models,)


@emit
def _quantise(keys: Memory, gain_bits: Value, offset: Value) -> None:
    for strip in strips(keys.size):
        scaled = (keys.read(strip).view(F32) * gain_bits.to(U32).view(F32)).to(U32)
        keys.write(strip, scaled.like(offset) - scaled)


@inline
def _observed_key(stretches: F64s, share: float) -> float:
    """The key that has this share of a class above it. A tie's members share its keys evenly."""
    count = np.int64(stretches[-1, FIRST_MEMBER])
    member = min(np.int64(share * count), count - 1)
    at = np.uint64(stretches[np.uint64(member * (len(stretches) / count)), GUIDE])
    while stretches[at + np.uint64(1), FIRST_MEMBER] <= member:
        at += np.uint64(1)
    width = stretches[at, KEYS_A_MEMBER]
    first = stretches[at, FIRST_KEY] + (member - stretches[at, FIRST_MEMBER]) * width
    return float(first + (share * count - member) * width)


@inner
def _unwarped(warp: F32s, unwarp: F64s, latent: float) -> float:
    """A latent normal's normal, by the inverse table. Past its ends, normals go on in step."""
    knot = np.uint32(min(max((latent + LIMIT) * KNOTS_PER_UNIT, 0.0), KNOTS - 2.0))
    first = min(max(int((warp[knot] + LIMIT) * KNOTS_PER_UNIT) - 1, 0), KNOTS - 2)
    stop = max(int((warp[knot + 1] + LIMIT) * KNOTS_PER_UNIT) + 3, 2)
    beyond = max(latent - unwarp[-1], 0.0) + min(latent - unwarp[0], 0.0)
    place = first + position_in(unwarp[first:stop], latent)
    return float(place / KNOTS_PER_UNIT - LIMIT + beyond)


@emit
def _warp_where_gentle(warp: Memory, latents: Memory) -> Value:
    """Warp up to 64 latent normals. Those where that is too steep stay, and each sets a bit."""
    steep = Variable(latents.size.like(0))
    for strip in strips(latents.size):
        given = latents.read(strip)
        normals, rise = interpolate_lanes(warp, given.view(F32))
        is_steep = rise.view(U32).compare(">", int(f32(_STEEP_RISE).view(np.uint32)))
        latents.write(strip, is_steep.select(given, normals.view(U32)))
        steep.value |= (
            is_steep if strip.live is None else is_steep & strip.live
        ).mask() << strip.at
    return steep.value


@inner
def _warp(models: Models, model: int, group: int, keys: U32s) -> None:
    """Replace the bits of some latent normals by those of their normals."""
    warp, latents = models.warps[model, group], viewed(keys, f32)
    if models.kinds[model, 0] == WARPED:
        for i in range(keys.size):
            latents[i] = interpolate(warp, latents[i])
        return
    for start in range(0, keys.size, 64):
        steep = np.uint64(_warp_where_gentle(warp, keys[start : start + 64]))
        while steep:
            i = start + lowest_bit(steep)
            steep &= steep - np.uint64(1)
            latents[i] = _unwarped(
                warp, models.unwarps[model, group], float(np.float64(latents[i]))
            )


@inner
def _look_up(models: Models, model: int, group: int, keys: U32s) -> None:
    if models.kinds[model, 0] != OBSERVED:
        _warp(models, model, group, keys)
        return
    latents, cdf, stretches = viewed(keys, f32), models.warps[0, 0], models.stretches[model, group]
    for i in range(keys.size):
        keys[i] = np.int64(_observed_key(stretches, interpolate(cdf, -latents[i])))


looked_up = Deferred(_look_up, needs.WARPS)


@inline
def normals_to_keys(models: Models, model: int, group: int, keys: U32s) -> None:
    """Convert one group's latent normals, whose bits `keys` holds. Ordinary negatives are -1."""
    kind = models.kinds[model, 0]
    if kind == OBSERVED or (kind != LINEAR and group >= 0):
        looked_up(models, model, group, keys)
    if kind != OBSERVED:
        gain, offset = models.affine[model, group, 0], models.affine[model, group, 1]
        _quantise(keys, f32(gain).view(np.uint32), offset)


@inner
def subtypes_to_keys(models: Models, model: int, starts: U32s, words: U32s, keys: U32s) -> None:
    """As `normals_to_keys`, for positives whose `words` choose their subtypes."""
    affine = models.affine[model]
    for i in range(keys.size):
        subtype = 0
        for start in starts:
            subtype += words[i] >= start
        if models.kinds[model, 0] != LINEAR:
            looked_up(models, model, subtype, keys[i : i + 1])
        normal = np.uint32(keys[i]).view(f32)
        keys[i] = np.int64(affine[subtype, 1]) - np.int32(normal * f32(affine[subtype, 0]))


@inner
def _observed_normal(stretches: F64s, cdf: F64s, key: int) -> float:
    at, size = 0, len(stretches) - 1
    while size > 1:
        at += size // 2 * (stretches[at + size // 2, FIRST_KEY] <= key)
        size -= size // 2
    first, after = stretches[at, FIRST_MEMBER], stretches[at + 1, FIRST_MEMBER]
    members = (key - stretches[at, FIRST_KEY]) / stretches[at, KEYS_A_MEMBER]
    tail = min(first + max(members, 0.0), after) / stretches[-1, FIRST_MEMBER]
    # Where a stretch of the curve holds no negatives, the keys still order the positives.
    return float((normal_of(cdf, tail) if tail else LIMIT) + 1e-7 * (1 - key / 2**32))


@inline
def normal_of_key(models: Models, model: int, cdf: F64s, key: int) -> float:
    """A key's normal, which says what share of the ordinary negatives lies above it."""
    if models.kinds[model, 0] == OBSERVED:
        return _observed_normal(models.stretches[model, 1], cdf, key)
    return float((MIDDLE_KEY - key) / models.affine[model, -1, 0])


@inline
def height_of_normal(models: Models, model: int, cdf: F64s, normal: float) -> float:
    """The height of the key that has a normal."""
    if models.kinds[model, 0] == OBSERVED:
        return MIDDLE_KEY - _observed_key(models.stretches[model, 1], tail_of(cdf, normal))
    return float(normal * models.affine[model, -1, 0])


@inline
def score_of_height(models: Models, model: int, height: float) -> float:
    """The score that a model gives, before any ratings or top."""
    kind, gain, skew = models.kinds[model, 1], models.affine[model, -1, 0], models.skews[model]
    if kind == UNIT_INTERVAL:
        return height / 2**32 + 0.5
    if kind == ROW_SCORES:
        return float(models.scores[model, np.int64(MIDDLE_KEY - height)])
    if kind == TABLED_SCORES:
        span = (height > -LIMIT * gain) + (height > LIMIT * gain)
        within = height / gain - 2 * LIMIT * (span - 1)
        return interpolate(models.scores[model, span * (KNOTS - 1) :], within)
    if not skew:
        return float(height / gain * math.sqrt(0.5))
    exponent = min(skew * (height / gain), _LARGEST_EXPONENT)
    return float(((decay(-exponent) if exponent < 0 else 1 / decay(exponent)) - 1) / skew)
