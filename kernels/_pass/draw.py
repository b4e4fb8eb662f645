"""Pseudo-ROC scores: latent normals that are made dependent, and then turned into keys."""

from typing import NamedTuple

import numpy as np

from .._arrays import F32s, U32s
from .._jit import needs
from .._jit.decorators import inline, inner
from .._jit.deferred import Deferred
from .._random import fill_normals
from .._vector.simd import F32, LANES, U32, Memory, Value, Variable, emit, loop, strips
from .copula import Copula, draw_scales, join
from .models import Models, normals_to_keys


class Draw(NamedTuple):
    """A scenario made ready for the kernels. The positives come first."""

    key: np.uint64
    positives: int
    negatives: int
    models: Models
    mixing: F32s  # (class, models, models): Cholesky factors of correlated models, or empty
    bundle: int  # the replicates that share their negatives; see `sharing.py`
    positive_copula: Copula
    negative_copula: Copula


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
def _mix_models(draw: Draw, model: int, table: U32s, row: int) -> None:
    first = draw.bundle * draw.positives
    mix_normals(table, 0, draw.mixing[0, model, : model + 1], table[row, :first])
    mix_normals(
        table, first, draw.mixing[1, model, : model + 1], table[row, first : first + draw.negatives]
    )


@inner
def _join_models(draw: Draw, model: int, table: U32s, row: int) -> None:
    """Apply Student's copula. The row after the models' holds each observation's own normal."""
    first, models = draw.bundle * draw.positives, len(draw.models.kinds)
    scales, normals = table[models, : first + draw.negatives], table[row, : first + draw.negatives]
    if model == models - 1:
        draw_scales(draw.positive_copula, scales[:first])
        draw_scales(draw.negative_copula, scales[first:])
    join(draw.positive_copula, scales[:first], normals[:first])
    join(draw.negative_copula, scales[first:], normals[first:])


correlated = Deferred(_mix_models, needs.CORRELATION)
joined = Deferred(_join_models, needs.COPULA)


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
    normals_to_keys(draw.models, model, 0, table[row, :positives])
    normals_to_keys(draw.models, model, -1, table[row, positives:size])


@inline
def dimensions_to_draw(draw: Draw, model: int) -> range:
    """The normals that a model needs next: each model has one dimension, and a copula one more.

    The last of dependent models draws for all.
    """
    models = len(draw.models.kinds)
    if not draw.mixing.size and not has_copula(draw):
        return range(model, model + 1)
    return range(models + has_copula(draw) if model == models - 1 else 0)
