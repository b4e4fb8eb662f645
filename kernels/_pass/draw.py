"""Pseudo-ROC scores, as 32-bit fixed-point keys in which the highest score is the lowest key."""

from typing import NamedTuple

import numpy as np

from .._arrays import F32s, F64s, U32s
from .._jit.decorators import inline, inner
from .._jit.deferred import Deferred
from .._random import fill_normals
from .._vector.simd import F32, LANES, U32, Memory, Value, Variable, emit, loop, strips
from .copula import Copula, draw_scales, join
from .knots import interpolate

MIDDLE_KEY = 1 << 31

f32 = np.float32


class Draw(NamedTuple):
    """A scenario made ready for the kernels. The positives come first.

    A group is one of the positives' subtypes or, last, the negatives. What is not used is empty.
    """

    key: np.uint64
    positives: int
    negatives: int
    affine: F64s  # (models, groups, 2): key = offset - gain * normal, as (gain, offset)
    mixing: F32s  # (class, models, models): Cholesky factors of correlated models
    warp: F32s  # (models * subtypes, KNOTS): reshapes the positives' normals; or (1, KNOTS): a CDF
    quantiles: F64s  # (models, observed, 2): (first key, width) of each observed score
    observed_positives: int  # among `quantiles` or `rows`
    run: int  # the replicates that share their negatives; see `sharing.py`
    positive_copula: Copula
    negative_copula: Copula


@emit
def _quantise(keys: Memory, gain_bits: Value, offset: Value) -> None:
    for strip in strips(keys.size):
        scaled = (keys.read(strip).view(F32) * gain_bits.to(U32).view(F32)).to(U32)
        keys.write(strip, scaled.like(offset) - scaled)


@emit
def mix_normals(table: Memory, start: Value, factor: Memory, out: Memory) -> None:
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
        place = interpolate(cdf, -np.uint32(keys[i]).view(f32)) * cells.shape[0]
        cell = min(np.int64(place), cells.shape[0] - 1)
        keys[i] = np.int64(cells[cell, 0] + (place - cell) * cells[cell, 1])


@inner
def _reshape(keys: U32s, warp: F32s) -> None:
    for i in range(keys.size):
        keys[i] = f32(interpolate(warp, np.uint32(keys[i]).view(f32))).view(np.uint32)


@inner
def _remap(keys: U32s, draw: Draw, model: int, label: int) -> None:
    if draw.quantiles.size:
        cells, split = draw.quantiles[model], draw.observed_positives
        _look_up(keys, draw.warp[0], cells[split:] if label else cells[:split])
    else:
        _reshape(keys, draw.warp[model])


remapped = Deferred(_remap)


@inline
def normals_to_keys(draw: Draw, model: int, label: int, keys: U32s) -> None:
    """Convert the standard normals of positives (0) or negatives (-1), whose bits `keys` holds."""
    if draw.quantiles.size or (draw.warp.size and not label):
        remapped(keys, draw, model, label)
    if not draw.quantiles.size:
        gain, offset = draw.affine[model, label, 0], draw.affine[model, label, 1]
        _quantise(keys, f32(gain).view(np.uint32), offset)


@inner
def _mix_models(draw: Draw, model: int, table: U32s, row: int) -> None:
    first = draw.run * draw.positives
    mix_normals(table, 0, draw.mixing[0, model, : model + 1], table[row, :first])
    mix_normals(
        table, first, draw.mixing[1, model, : model + 1], table[row, first : first + draw.negatives]
    )


@inner
def _join_models(draw: Draw, model: int, table: U32s, row: int) -> None:
    """Apply Student's copula. The row after the models' holds each observation's own normal."""
    first, models = draw.run * draw.positives, draw.affine.shape[0]
    scales, normals = table[models, : first + draw.negatives], table[row, : first + draw.negatives]
    if model == models - 1:
        draw_scales(draw.positive_copula, scales[:first])
        draw_scales(draw.negative_copula, scales[first:])
    join(draw.positive_copula, scales[:first], normals[:first])
    join(draw.negative_copula, scales[first:], normals[first:])


correlated, joined = Deferred(_mix_models), Deferred(_join_models)


@inline
def has_copula(draw: Draw) -> bool:
    """Whether either class has Student's copula."""
    return draw.positive_copula.scales.size + draw.negative_copula.scales.size > 0


@inline
def make_dependent(draw: Draw, model: int, table: U32s, row: int) -> None:
    """Turn a model's independent normals into those that its correlation and copula ask for."""
    if draw.mixing.size:
        correlated(draw, model, table, row)
    if has_copula(draw):
        joined(draw, model, table, row)


@inner
def draw_keys(draw: Draw, replicate: int, model: int, table: U32s, row: int) -> None:
    """Write one model's keys to a row of the table.

    Dependent models need a row each, and must be drawn from the last to the first.
    """
    positives, size = draw.positives, draw.positives + draw.negatives
    for dimension in dimensions_to_draw(draw, model):
        normals = table[row if dimension == model else dimension]
        fill_normals(normals, size, draw.key, dimension, replicate)
    make_dependent(draw, model, table, row)
    normals_to_keys(draw, model, 0, table[row, :positives])
    normals_to_keys(draw, model, -1, table[row, positives:size])


@inline
def dimensions_to_draw(draw: Draw, model: int) -> range:
    """The normals that a model needs next: each model has one dimension, and a copula one more.

    The last of dependent models draws for all.
    """
    models = draw.affine.shape[0]
    if not draw.mixing.size and not has_copula(draw):
        return range(model, model + 1)
    return range(models + has_copula(draw) if model == models - 1 else 0)


@inner
def convert_subtypes(draw: Draw, shares: U32s, model: int, words: U32s, keys: U32s) -> None:
    """As `normals_to_keys`, for positives whose `words` choose their subtypes."""
    affine, first = draw.affine[model], model * (shares.size + 1)
    for i in range(keys.size):
        subtype = 0
        for start in range(shares.size):
            subtype += words[i] >= shares[start]
        normal = np.uint32(keys[i]).view(f32)
        if draw.warp.size:
            normal = f32(interpolate(draw.warp[first + subtype], normal))
        keys[i] = np.int64(affine[subtype, 1]) - np.int32(normal * f32(affine[subtype, 0]))
