"""The values at which a step's banks are judged, and how precise they must be there.

Why a bank's variance may be what it is. Near a rank r, a binormal positive's log rank has a
variance of about s² λ², where s is its spread and λ² = 2 log(N / r) is the square of the normal
score there. The mean of P positives has 1 / P of that. A bank's error in log r moves all positives
near r together, so it adds to that variance undivided. To add a few per cent, it may therefore be
a small multiple of log(N / r) s² / P. `effective_positives` is P / s².
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...kernels._arrays import F64s, I64s
from ...kernels._thinned.state import DROPPED
from ..methods import effective_positives
from .trials import Sample, Trial

#: The small multiple. It adds 2% to 8% to the variance of a metric.
_VARIANCE_PER_POSITIVE = 0.05
#: Each checkpoint's rank is this share of the one before, from N down to 1.
_STEP = 1 / 4
#: Above this rank a bank may be less precise, since the negatives' own scatter hides its error.
_SMALL_RANK = 30


class Checkpoints(NamedTuple):
    """Some of a step's values, from the highest down."""

    values: I64s
    ranks: F64s  # 1 more than the observations that are at least as high
    allowed: F64s  # the variance that a bank may give each rank


def checkpoints(trial: Trial, samples: Sequence[Sample]) -> Checkpoints:
    """Checkpoints by what some samples show.

    A sample that misses a region puts too few negatives above a value, so the most that any has
    is believed. Ties can be long, so each value comes with the next higher one.
    """
    negatives = trial.negatives

    def ranks_of(values: I64s) -> F64s:
        most = np.max([sample.counts(values) for sample in samples], 0)
        return np.asarray(1 + trial.held_through(values) + most)

    seen = np.sort(np.concatenate([trial.held_values, *(sample.values for sample in samples)]))
    wanted = negatives * _STEP ** np.arange(1, math.log(negatives, 1 / _STEP) + 1)
    reached = seen[ranks_of(seen)[:-1].searchsorted(wanted)]
    # In a cascade, only the rows that reach a step need its bank.
    values = np.unique(np.concatenate([reached, reached - 1]).clip(max=DROPPED - 1))
    values = values[ranks_of(values) < 0.9 * negatives]  # The lowest tie holds all that is left.
    ranks = ranks_of(values)
    depths = np.log(np.maximum(negatives / ranks, 1 / _STEP))
    relative = _VARIANCE_PER_POSITIVE * depths / effective_positives(trial.scenario)
    relative *= np.sqrt(np.maximum(_SMALL_RANK / ranks, 1))
    return Checkpoints(values, ranks, relative * ranks**2)
