"""One replicate's scores, for looking at what the pass ranked."""

import numpy as np

from .._arrays import Bytes, F64s, U32s
from .._jit.decorators import allocating, inline
from .._random import tie_salt
from .._sort.ranking import rank_distinct
from .._sort.scratch import carve
from .._vector.primitives import copy
from .draw import Draw
from .models import MIDDLE_KEY, NORMAL_SCORES, Models, score_of_height
from .replicates import SAMPLED, SHARED, draw_model, joint_ranks, shared_ranks
from .sampling import Sampler
from .sharing import own_keys


@inline
def _heights(keys: U32s, ranks: U32s, ordered: U32s, out: F64s) -> None:
    """Part equal keys, far below the keys' own resolution, in the order of their ranks."""
    for i in range(ranks.size):
        ordered[np.uint32(ranks[i] - 1)] = keys[i]
    equal = 0
    for place in range(ranks.size - 1):
        equal += ordered[place] == ordered[place + 1]
    if not equal:
        for i in range(ranks.size):
            out[i] = 0.0 - np.int32(keys[i] ^ MIDDLE_KEY)
        return
    most, ahead, previous = 0, 0, ordered[0] + 1
    for place in range(ranks.size):
        ahead, previous = (ahead + 1) * (ordered[place] == previous), ordered[place]
        ordered[place], most = ahead, max(most, ahead)
    parts = max(1024, 2 * (most + 1))
    for i in range(ranks.size):
        out[i] = MIDDLE_KEY - (keys[i] + ordered[ranks[i] - 1] / parts)


@inline
def _to_scores(models: Models, model: int, heights: F64s) -> None:
    is_plain = models.kinds[model, 1] == NORMAL_SCORES and not models.skews[model]
    for i in range(heights.size):
        if is_plain:  # This differs from the fusers' score in its last bit, which a seed keeps.
            heights[i] /= models.affine[model, -1, 0] * np.sqrt(2.0)
        else:
            heights[i] = score_of_height(models, model, heights[i])


@allocating
def replicate_scores(
    draw: Draw,
    sampler: Sampler,
    source: int,
    replicate: int,
    keys: U32s,
    buffer: Bytes,
    out: F64s,
) -> None:
    """Write the (models, N) scores, before any ratings or top.

    `keys` has a padded row for each model, which ends up with its keys, and one for a copula's
    scales. It then has a row for each model if the negatives are shared, and two to work in.
    """
    models, size = out.shape
    work, ranks, joint = carve(buffer, keys.shape[1]), keys[-1, :size], keys[models + 1 : -2]
    if source == SHARED:
        joint_ranks(draw, sampler, replicate, keys, joint, work)
    for model in range(models - 1, -1, -1):
        drawn = SAMPLED if source == SHARED else source
        draw_model(draw, sampler, drawn, replicate, model, keys, model, work)
        row = keys[model]
        if source == SHARED:
            own_keys(draw, replicate, row)
            shared_ranks(draw, replicate, joint[model], ranks, work)
        else:
            copy(row, ranks)
            rank_distinct(ranks, tie_salt(draw.key, model, replicate), work)
        _heights(row, ranks, keys[-2], out[model])
        _to_scores(draw.models, model, out[model])
