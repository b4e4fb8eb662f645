"""The positives' ranks alone, in time that does not depend on the number of negatives.

Given the positives' scores, the negatives fall between them as a multinomial, which is
drawn as a chain of binomials. This path calls the platform's `erfc`, `log` and `lgamma`.
"""

import math

import numpy as np

from .._arrays import U32s
from .._jit.decorators import inner
from .._jit.views import viewed
from .._random import SPARSE_GAPS, SPARSE_SCORES, fill_normals, random_words
from .._sort.ranking import rank_distinct
from .._sort.scratch import Scratch
from .._vector.primitives import copy
from .draw import Draw, normals_to_keys
from .sampling import Sampler, subtyped

Address = tuple[np.uint64, int, int]  # key, stream, replicate


@inner
def uniform(address: Address, position: int, half: int) -> float:
    """One of the two numbers between 0 and 1 that a position in a stream has."""
    bits = np.uint64(random_words(address[0], position, address[1], address[2], half))
    return float((np.int64(bits >> np.uint64(12)) + 0.5) * 2.0**-52)


@inner
def binomial(trials: int, chance: float, address: Address, position: int) -> tuple[int, int]:
    """Draw from the stream at `position`; return the count and the next position."""
    p = min(chance, 1 - chance)
    if trials == 0 or p <= 0:
        count = 0
    elif trials * p < 10:
        left, mass, count = uniform(address, position, 0), math.exp(trials * math.log1p(-p)), 0
        position += 1
        while left > mass > 0 and count < trials:
            left -= mass
            mass *= (trials - count) / (count + 1) * p / (1 - p)
            count += 1
    else:
        # Hörmann's transformed rejection with squeeze (BTRS, 1993).
        spread = math.sqrt(trials * p * (1 - p))
        b = 1.15 + 2.53 * spread
        a = -0.0873 + 0.0248 * b + 0.01 * p
        mode = math.floor((trials + 1) * p)
        while True:
            u, v = uniform(address, position, 0) - 0.5, uniform(address, position, 1)
            position += 1
            edge = 0.5 - abs(u)
            count = math.floor(min(max((2 * a / edge + b) * u + trials * p + 0.5, -1), trials + 1))
            if not 0 <= count <= trials:
                continue
            if edge >= 0.07 and v <= 0.92 - 4.2 / b:
                break
            log_ratio = (
                (math.lgamma(mode + 1.0) - math.lgamma(count + 1.0))
                + (math.lgamma(trials - mode + 1.0) - math.lgamma(trials - count + 1.0))
                + (count - mode) * math.log(p / (1 - p))
            )
            if math.log(v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b)) <= log_ratio:
                break
    return (trials - count if chance > 0.5 else count), position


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
        normals_to_keys(draw, model, 0, ranks)
    copy(ranks, unsorted)
    rank_distinct(ranks, np.uint64(1), work)
    for i in range(ranks.size):
        ordered[ranks[i] - 1] = unsorted[i]

    gain, offset = draw.affine[model, -1, 0], draw.affine[model, -1, 1]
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
