"""The serial kernels that users may call from Python or from their own `@njit` code.

Unlike the private kernels they check their arguments, and raise ValueError.
"""

import math

import numpy as np

from ._arrays import F64s, U32s
from ._jit.decorators import allocating, inline, kernel
from ._jit.views import viewed
from ._pass.fuse import need_formulas, need_wide_steps, run_steps
from ._pass.measure import auc_of_rank_sum, rank_sum
from ._pass.steps import Program, step_at
from ._pass.values import float_key
from ._random import TILE, fill_normals
from ._sort.leaf import key_range
from ._sort.midranks import rank_wide
from ._sort.ranking import need_long_rankings
from ._sort.scratch import Scratch, carve, padded, scratch_bytes
from ._vector.primitives import copy


@allocating
def make_scratch(observations: int, models: int) -> Scratch:
    """Working memory for up to this many observations and models. Give each thread its own."""
    if not (0 < observations <= 10**9 and 0 < models <= 10**5):
        raise ValueError("observations must be from 1 to 10**9, and models from 1 to 10**5")
    return carve(np.empty(scratch_bytes(observations, models), np.uint8), observations)


@inline
def _check_room(size: int, scratch: Scratch) -> None:
    if not 0 < padded(size) <= scratch.values.size:
        raise ValueError(
            "there must be at least one observation, and no more than the scratch holds"
        )


@kernel
def draw_scores(
    out: F64s, positives: int, shift: float, seed: int, replicate: int, model: int, scratch: Scratch
) -> None:
    """Fill `out` with pseudo-ROC scores: N(`shift`, 1/2) for the first `positives`, then N(0, 1/2).

    The shift for an AUC is `ndtri(auc)`. The scores depend only on `seed`, `replicate` and
    `model`. They come from `simulate`'s generator, but not from any scenario's stream.
    """
    _check_room(out.size, scratch)
    if not 0 <= positives <= out.size:
        raise ValueError("positives must be from 0 to the length of out")
    bits = viewed(scratch.values, np.uint32)
    fill_normals(bits, out.size, np.uint64(seed), model, replicate)
    normals = viewed(bits, np.float32)
    for i in range(out.size):
        out[i] = normals[i] * math.sqrt(0.5) + (shift if i < positives else 0.0)


@kernel
def rank_scores(scores: F64s, out: U32s, scratch: Scratch) -> None:
    """Write twice each midrank to `out`, a contiguous uint32 array. The highest is first."""
    _check_room(scores.size, scratch)
    if out.size != scores.size or out.itemsize != 4:
        raise ValueError("out must be a uint32 array as long as scores")
    values = scratch.values[: scores.size]
    for i in range(scores.size):
        if math.isnan(scores[i]):
            raise ValueError("scores hold NaN")
        values[i] = float_key(scores[i])
    need_long_rankings()
    rank_wide(values, out, scratch)


@kernel
def ranks_auc(ranks: U32s, positives: int) -> float:
    """The AUC of doubled midranks, of which the first `positives` are the positives'."""
    if not 0 < positives < ranks.size:
        raise ValueError("there must be at least one positive and one negative")
    return auc_of_rank_sum(rank_sum(ranks[:positives]), positives, ranks.size - positives)


@kernel
def fuse_ranks(table: U32s, fuser: Program, out: U32s, scratch: Scratch) -> None:
    """Write twice the fused midranks to `out`.

    `fuser` comes from `Fuser.prepare(models, observations)`. `table` is a C-contiguous uint32
    array (models + 3, observations), whose first rows hold the models' doubled midranks. The
    last three are overwritten.
    """
    size = out.size
    _check_room(size, scratch)
    if table.shape != (fuser.models + 3, size) or table.itemsize != 4 or size != fuser.size:
        raise ValueError(
            "table must be uint32 (models + 3, observations), as the fuser was prepared"
        )
    if scratch.tally.size < 2 * TILE * fuser.models:
        raise ValueError("the scratch was made for fewer models")
    for model in range(fuser.models):
        low, high = key_range(table[model])
        if low < 2 or high > 2 * size:
            raise ValueError("the models' rows must hold doubled midranks")
    need_long_rankings()
    need_wide_steps()
    need_formulas()
    last = run_steps(table, fuser, 0, (np.uint64(0), 0), scratch)
    copy(table[step_at(fuser, last).row], out)
