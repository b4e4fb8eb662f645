"""Pseudo-ROC scores, as 32-bit fixed-point keys in which the highest score is the lowest key."""

from typing import NamedTuple

import numpy as np

from .._arrays import F32s, F64s, U32s
from .._jit.decorators import inline, inner
from .._random import fill_normals
from .._vector.simd import F32, LANES, U32, Memory, Value, Variable, emit, loop, strips

#: Warp tables have a knot every 1/128 from -8 to 8.
REACH, KNOTS_PER_UNIT = 8, 128
KNOTS = 2 * REACH * KNOTS_PER_UNIT + 1
MIDDLE_KEY = 1 << 31

f32 = np.float32


class Draw(NamedTuple):
    """A scenario made ready for the kernels. Class 0 is the positives, who come first."""

    key: np.uint64
    positives: int
    negatives: int
    affine: F64s  # (models, class, 2): key = offset - gain * normal, as (gain, offset)
    mixing: F32s  # (class, models, models): Cholesky factors; empty for independent models
    warp: F32s  # (models, KNOTS): reshapes the positives' normals; or (1, KNOTS): their CDF
    quantiles: F64s  # (models, observed, 2): (first key, width) of each observed score
    observed_positives: int


@inline
def _interpolate(table: F32s, normal: np.float32) -> float:
    place = (min(max(np.float64(normal), -REACH), REACH - 2.0**-20) + REACH) * KNOTS_PER_UNIT
    knot = np.uint32(place)
    low = np.float64(table[knot])
    return float(low + (place - knot) * (table[knot + 1] - low))


@emit
def _quantise(keys: Memory, gain_bits: Value, offset: Value) -> None:
    for strip in strips(keys.size):
        scaled = (keys.read(strip).view(F32) * gain_bits.to(U32).view(F32)).to(U32)
        keys.write(strip, scaled.like(offset) - scaled)


@emit
def _correlate(table: Memory, start: Value, factor: Memory, out: Memory) -> None:
    """Mix the table's first rows from column `start`, one for each entry of `factor`."""
    for strip in strips(out.size):
        total = Variable(start.like(0).to(F32).splat(LANES))
        for model in loop(factor.size):
            normals = table.read(strip, model * table.shape[1] + start).view(F32)
            total.value = normals.call("fma", factor.item(model), total.value)
        out.write(strip, total.value.view(U32))


@inner
def _look_up(keys: U32s, cdf: F32s, cells: F64s) -> None:
    for i in range(keys.size):
        place = _interpolate(cdf, -np.uint32(keys[i]).view(f32)) * cells.shape[0]
        cell = min(np.int64(place), cells.shape[0] - 1)
        keys[i] = np.int64(cells[cell, 0] + (place - cell) * cells[cell, 1])


@inner
def _reshape(keys: U32s, warp: F32s) -> None:
    for i in range(keys.size):
        keys[i] = f32(_interpolate(warp, np.uint32(keys[i]).view(f32))).view(np.uint32)


@inline
def normals_to_keys(draw: Draw, model: int, label: int, keys: U32s) -> None:
    """Convert one class's standard normals, whose bits `keys` holds, in place."""
    if draw.quantiles.size:
        cells, split = draw.quantiles[model], draw.observed_positives
        _look_up(keys, draw.warp[0], cells[split:] if label else cells[:split])
        return
    if draw.warp.size and not label:
        _reshape(keys, draw.warp[model])
    _quantise(keys, f32(draw.affine[model, label, 0]).view(np.uint32), draw.affine[model, label, 1])


@inline
def draw_keys(draw: Draw, replicate: int, model: int, table: U32s, row: int) -> None:
    """Write one model's keys to a row of the table.

    Correlated models need a row each, and must be drawn from the last to the first.
    """
    positives, size = draw.positives, draw.positives + draw.negatives
    if draw.mixing.size:
        if model == draw.affine.shape[0] - 1:
            for other in range(model + 1):
                fill_normals(table[other], size, draw.key, other, replicate)
        _correlate(table, 0, draw.mixing[0, model, : model + 1], table[row, :positives])
        _correlate(table, positives, draw.mixing[1, model, : model + 1], table[row, positives:size])
    else:
        fill_normals(table[row], size, draw.key, model, replicate)
    normals_to_keys(draw, model, 0, table[row, :positives])
    normals_to_keys(draw, model, 1, table[row, positives:size])
