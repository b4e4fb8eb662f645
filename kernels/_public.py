"""The serial kernels that users may call from Python or from their own `@njit` code.

Unlike the private kernels they check their arguments, and raise ValueError.
"""

import math

import numpy as np

from ._arrays import F64s, U32s
from ._jit import needs
from ._jit.decorators import allocating, inline, kernel
from ._jit.deferred import need_in_kernels
from ._jit.views import viewed
from ._pass.fuse import run_steps
from ._pass.measure import auc_of_rank_sum, rank_sum
from ._pass.steps import Program, step_at
from ._pass.values import float_key
from ._random import TILE, fill_normals
from ._sort.leaf import key_range
from ._sort.midranks import rank_wide
from ._sort.scratch import Scratch, carve, padded, scratch_bytes
from ._vector.primitives import copy

_need_long_lists = need_in_kernels(needs.LONG_LISTS)
_need_any_program = need_in_kernels(needs.LONG_LISTS | needs.WIDE_STEPS | needs.FORMULAS)


@allocating
def make_scratch(observations: int, models: int) -> Scratch:
    """Make working memory for the other kernels. Give each thread its own.

    Parameters
    ----------
    observations, models
        The most that it will be used for.

    Returns
    -------
    tuple
        An opaque argument, which the other kernels take as `scratch`.

    Examples
    --------
    >>> scratch = make_scratch(1000, 5)
    """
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
    """Draw one model's binormal scores, with the positives first.

    Parameters
    ----------
    out
        A float64 array, which gets N(`shift`, 1/2) for the positives and N(0, 1/2) for the rest.
    positives
        How many there are.
    shift
        The positives' mean, which for an AUC is ``scipy.special.ndtri(auc)``.
    seed, replicate, model
        The scores depend only on these. They are not those of any scenario in `simulate`.
    scratch
        From `make_scratch`.

    Examples
    --------
    >>> scores = np.empty(1000)
    >>> draw_scores(scores, 500, 1.0, 1, 0, 0, make_scratch(1000, 1))
    >>> print(round(scores[:500].mean() - scores[500:].mean()))
    1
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
    """Rank one model's scores, the highest first.

    Parameters
    ----------
    scores
        A float64 array without NaN.
    out
        A contiguous uint32 array of the same length, which gets twice each midrank.
    scratch
        From `make_scratch`.

    Examples
    --------
    >>> doubled = np.empty(3, np.uint32)
    >>> rank_scores(np.array([0.2, 0.9, 0.2]), doubled, make_scratch(3, 1))
    >>> doubled / 2
    array([2.5, 1. , 2.5])
    """
    _check_room(scores.size, scratch)
    if out.size != scores.size or out.itemsize != 4:
        raise ValueError("out must be a uint32 array as long as scores")
    values = scratch.values[: scores.size]
    for i in range(scores.size):
        if math.isnan(scores[i]):
            raise ValueError("scores hold NaN")
        values[i] = float_key(scores[i])
    _need_long_lists()
    rank_wide(values, out, scratch)


@kernel
def ranks_auc(ranks: U32s, positives: int) -> float:
    """Find the AUC of a ranking.

    Parameters
    ----------
    ranks
        Doubled midranks, as `rank_scores` and `fuse_ranks` write them, with the positives' first.
    positives
        How many there are.

    Returns
    -------
    float
        The chance that a positive outranks a negative, in which a tie counts a half.

    Examples
    --------
    >>> ranks_auc(np.array([4, 2, 6], np.uint32), 1)
    0.5
    """
    if not 0 < positives < ranks.size:
        raise ValueError("there must be at least one positive and one negative")
    return auc_of_rank_sum(rank_sum(ranks[:positives]), positives, ranks.size - positives)


@kernel
def fuse_ranks(table: U32s, fuser: Program, out: U32s, scratch: Scratch) -> None:
    """Fuse several models' ranks.

    Parameters
    ----------
    table
        A C-contiguous uint32 array (models + 3, observations), whose first rows hold the models'
        doubled midranks. The last three are overwritten.
    fuser
        From `Fuser.prepare`.
    out
        A uint32 array (observations,), which gets twice the fused midranks.
    scratch
        From `make_scratch`.

    Examples
    --------
    >>> from fastrank import Fuser
    >>> table, fused = np.zeros((5, 3), np.uint32), np.empty(3, np.uint32)
    >>> table[:2] = [2, 4, 6], [6, 4, 2]
    >>> fuse_ranks(table, Fuser("min").prepare(2, 3), fused, make_scratch(3, 2))
    >>> fused / 2
    array([1.5, 3. , 1.5])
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
    _need_any_program()
    last = run_steps(table, fuser, 0, (np.uint64(0), 0), scratch)
    copy(table[step_at(fuser, last).row], out)
