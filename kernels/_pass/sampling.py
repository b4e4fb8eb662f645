"""The draws beyond `draw_keys`: from a lattice, of subtypes and look-alikes, and of rows."""

from typing import NamedTuple

import numpy as np

from .._arrays import F32s, F64s, U32s
from .._jit import needs
from .._jit.decorators import inner
from .._jit.deferred import Deferred
from .._jit.views import viewed
from .._random import CHOICES, LOOK_ALIKES, fill_normals, fill_words
from .._sort.scratch import Scratch, padded
from .draw import Draw, dimensions_to_draw, make_dependent
from .lattice import fill_lattice, invert_normal, reflect
from .models import normals_to_keys, subtypes_to_keys
from .variates import binomial


class Sampler(NamedTuple):
    """What these draws need besides a `Draw`. What is not used is empty."""

    lattice: U32s  # the generating vector: each dimension's number, and then the choices'
    axes: F32s  # (class, models): for correlated models on a lattice, what to `reflect` along
    shares: U32s  # the word at which each subtype but the first begins
    look_alikes: F64s  # each kind's share of the negatives
    rows: U32s  # (models, observed): the keys of the rows to resample, the positives first
    positive_rows: int


@inner
def _choices(draw: Draw, sampler: Sampler, replicate: int, negatives: int, out: U32s) -> None:
    """A word for each positive and for so many negatives, which is the same for all models."""
    if sampler.lattice.size:
        counts, last = (draw.positives, negatives, draw.bundle), sampler.lattice.size - 1
        fill_lattice(out, counts, draw.key, last, sampler.lattice, replicate)
    else:
        fill_words(out[: padded(draw.positives + negatives)], 0, draw.key, CHOICES, replicate)


@inner
def _resample(draw: Draw, sampler: Sampler, replicate: int, model: int, keys: U32s) -> None:
    _choices(draw, sampler, replicate, draw.negatives, keys)
    rows, split = sampler.rows[model], sampler.positive_rows
    _pick(keys[: draw.positives], rows[:split])
    _pick(keys[draw.positives : draw.positives + draw.negatives], rows[split:])


@inner
def _pick(words: U32s, among: U32s) -> None:
    for i in range(words.size):
        words[i] = among[np.uint64(words[i]) * np.uint64(among.size) >> np.uint64(32)]


@inner
def subtype_keys(
    draw: Draw, sampler: Sampler, replicate: int, model: int, keys: U32s, work: Scratch
) -> None:
    """Convert the normals of positives that have subtypes."""
    words = viewed(work.values, np.uint32)
    _choices(draw, sampler, replicate, 0, words)
    subtypes_to_keys(draw.models, model, sampler.shares, words, keys)


@inner
def _mixed_keys(draw: Draw, sampler: Sampler, replicate: int, model: int, keys: U32s) -> None:
    """Convert the normals of negatives of several kinds.

    The negatives are all drawn alike, so each kind can take the next so many of them.
    """
    address, position, start, share_left = (draw.key, LOOK_ALIKES, replicate), 0, 0, 1.0
    for kind in range(sampler.look_alikes.size):
        share = sampler.look_alikes[kind]
        count, position = binomial(keys.size - start, share / share_left, address, position)
        group = sampler.shares.size + 1 + kind
        normals_to_keys(draw.models, model, group, keys[start : start + count])
        start, share_left = start + count, share_left - share
    normals_to_keys(draw.models, model, -1, keys[start:])


resampled = Deferred(_resample, needs.RESAMPLING)
subtyped = Deferred(subtype_keys, needs.SUBTYPES)
mixed = Deferred(_mixed_keys, needs.LOOK_ALIKES)


@inner
def sample_keys(
    draw: Draw, sampler: Sampler, replicate: int, model: int, table: U32s, row: int, work: Scratch
) -> None:
    """As `draw_keys`. The row gets the positives of a whole bundle, and then its negatives."""
    if sampler.rows.size:
        resampled(draw, sampler, replicate, model, table[row])
        return
    positives = draw.bundle * draw.positives
    size = positives + draw.negatives
    for dimension in dimensions_to_draw(draw, model):
        normals = table[row if dimension == model else dimension]
        if sampler.lattice.size:
            counts = draw.positives, draw.negatives, draw.bundle
            fill_lattice(normals, counts, draw.key, dimension, sampler.lattice, replicate)
            invert_normal(normals[: padded(size)])
        else:
            fill_normals(normals, size, draw.key, dimension, replicate)
    if sampler.axes.size and model == sampler.axes.shape[1] - 1:
        reflect(table, 0, sampler.axes[0], positives)
        reflect(table, positives, sampler.axes[1], draw.negatives)
    make_dependent(draw, model, table, row)
    if sampler.shares.size:
        subtyped(draw, sampler, replicate, model, table[row, :positives], work)
    else:
        normals_to_keys(draw.models, model, 0, table[row, :positives])
    if sampler.look_alikes.size and draw.negatives:
        mixed(draw, sampler, replicate, model, table[row, positives:size])
    else:
        normals_to_keys(draw.models, model, -1, table[row, positives:size])
