"""The positives' ranks alone, in time that does not depend on the number of negatives.

Given the positives' scores, the negatives fall between them as a multinomial, which is
drawn as a chain of binomials. This path calls the platform's `erfc`, `log` and `lgamma`.
"""

import math

import numpy as np

from .._arrays import U32s
from .._jit.decorators import inner
from .._jit.views import viewed
from .._random import SPARSE_GAPS, SPARSE_SCORES, fill_normals
from .._sort.ranking import rank_distinct
from .._sort.scratch import Scratch
from .._vector.primitives import copy
from .draw import Draw
from .models import normals_to_keys
from .sampling import Sampler, subtyped
from .variates import binomial


@inner
def draw_positive_ranks(
    draw: Draw, sampler: Sampler, replicate: int, model: int, row: U32s, work: Scratch
) -> None:
    """Write the positives' ranks to the start of `row`."""
    ranks, keys = row[: draw.positives], viewed(work.values, np.uint32)
    unsorted, ordered = keys[: ranks.size], keys[ranks.size :]
    fill_normals(row, ranks.size, draw.key, SPARSE_SCORES + model, replicate)
    if sampler.shares.size:
        subtyped(draw, sampler, replicate, model, ranks, work)
    else:
        normals_to_keys(draw.models, model, 0, ranks)
    copy(ranks, unsorted)
    rank_distinct(ranks, np.uint64(1), work)
    for i in range(ranks.size):
        ordered[ranks[i] - 1] = unsorted[i]

    gain, offset = draw.models.affine[model, -1, 0], draw.models.affine[model, -1, 1]
    address = draw.key, SPARSE_GAPS + model, replicate
    below, share_below, position = draw.negatives, 1.0, 0
    for i in range(ranks.size):
        share = math.erfc((ordered[i] - offset) / (gain * math.sqrt(2))) / 2
        chance = 1 - share / share_below if share < share_below else 0.0
        passed, position = binomial(below, chance, address, position)
        below, share_below = below - passed, share
        ordered[i] = draw.negatives - below + i + 1
    for i in range(ranks.size):
        ranks[i] = ordered[ranks[i] - 1]
