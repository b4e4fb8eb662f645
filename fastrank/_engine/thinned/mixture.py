"""How to share a bank's rows among some directions, and how many rows it then needs.

The derivation. Let a share a[k] of n rows be drawn along direction k, and a share p be plain. A
point x is then drawn q(x) = p + sum(a[k] * boost[k](x)) times as often as plain rows would draw it,
so its weight is N / (n q(x)). The bank's count of the negatives above a value is the sum of such
weights. The variance of that count is at most the expected sum of their squares, which is

    (N / n) * (the sum of 1 / q(x) over the negatives above the value).

Any `Sample` estimates that last sum, by its own weighted rows. So a mixture can be judged on rows
that it would never have drawn itself, and those are the ones that matter.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...kernels._arrays import F32s, F64s
from ...kernels._random import TILE
from ...kernels._thinned.directions import add_boosts, combine_rows
from .checkpoints import Checkpoints
from .job import BankPlan
from .trials import Sample, Trial

_PLAIN_SHARE = 1 / 8
#: The samples are noisy, so this much of the rest is spread evenly, whatever they suggest.
_EVEN_SHARE = 1 / 8
#: A direction is dropped if the fit gives it less than this part of an even share.
_NEGLIGIBLE = 1 / 16
_ITERATIONS = 8


class Mixture(NamedTuple):
    """Directions, and the share of a bank's rows that is drawn along each. The rest are plain."""

    axes: F32s  # (directions, dimensions)
    shares: F64s

    def plan(self, rows: float) -> BankPlan:
        """A plan for at least so many rows. A sweep has several for each direction."""
        size = TILE * max(4, math.ceil(8 * len(self.axes) / TILE))
        row_counts = np.diff(np.rint(self.shares.cumsum() * size), prepend=0).astype(np.int64)
        return BankPlan(size, max(math.ceil(rows / size), 1), 0, self.axes, row_counts)


def unit_axes(vectors: F64s | F32s) -> F32s:
    """Some (count, dimensions) vectors at length 1, without any of length 0."""
    lengths = np.sqrt((vectors * vectors).sum(1))
    return np.ascontiguousarray(vectors[lengths > 0] / lengths[lengths > 0, None], np.float32)


def distances_along(axes: F32s, points: F32s) -> F32s:
    """`axes @ points`."""
    distances = np.empty((len(axes), points.shape[1]), np.float32)
    for axis, out in zip(axes, distances, strict=True):
        combine_rows(points, axis, out)
    return distances


def learned_axes(trial: Trial, sample: Sample) -> F32s:
    """The mean direction of a sample's higher rows, and then one for each of the step's models.

    A model's is the mean of the rows that it ranks highest, as far as that is a common vector plus
    some of the model's own axis. One slope serves all models, since each has few rows of its own.
    """
    own_axes = trial.own_axes[trial.models]
    higher = sample.weights.cumsum().searchsorted(math.sqrt(30 * trial.negatives))
    points = sample.points[:, : max(higher, TILE)].copy()
    top_axes = own_axes[distances_along(own_axes.astype(np.float32), points).argmax(0)]
    centred = top_axes - top_axes.mean(0)
    slope = (points.T * centred).sum() / ((centred * centred).sum() or 1)
    common = points.mean(1, np.float64)
    return unit_axes(np.vstack([common, common + slope * (own_axes - top_axes.mean(0))]))


def _boosts(trial: Trial, axes: F32s, sample: Sample) -> F32s:
    """Each direction's boost of each of a sample's rows."""
    distances = distances_along(axes, sample.points)
    boosts = np.zeros_like(distances)
    add_boosts(distances.ravel(), trial.max_distance, 1, boosts.ravel())
    return boosts


def _densities(boosts: F32s, shares: F64s, sample: Sample) -> F64s:
    """q(x) for each of a sample's rows."""
    boosted = np.empty(boosts.shape[1], np.float32)
    combine_rows(boosts, shares.astype(np.float32), boosted)
    return _PLAIN_SHARE + boosted[: len(sample.values)].astype(np.float64)


def _needs(trial: Trial, densities: F64s, sample: Sample, marks: Checkpoints) -> F64s:
    """The n at which the variance is just what is allowed, at each checkpoint."""
    sums = sample.sums_through(sample.weights / densities, marks.values)
    return trial.negatives * sums / marks.allowed


def rows_needed(
    trial: Trial, mixture: Mixture, samples: Sequence[Sample], marks: Checkpoints
) -> float:
    """The rows that a mixture needs, by whichever sample and checkpoint ask for the most."""
    needs = []
    for sample in samples:
        densities = _densities(_boosts(trial, mixture.axes, sample), mixture.shares, sample)
        needs.append(_needs(trial, densities, sample, marks).max(initial=0))
    return float(max(needs))


def _fitted_shares(trial: Trial, axes: F32s, samples: Sequence[Sample], marks: Checkpoints) -> F64s:
    """Shares that add up to 1, and that come near to needing the fewest rows.

    The sum of the needs' cubes stands for the greatest need. Its slope in a[k] is, but for a
    factor, the sum over rows of boost[k] * weight / q², where a row counts for every checkpoint
    that it is above. At the best shares all slopes are equal. Each iteration moves towards that by
    multiplying every share by the root of its slope, which is exact where regions do not overlap.
    """
    boosts = [_boosts(trial, axes, sample) for sample in samples]
    by_row = [np.ascontiguousarray(each.T) for each in boosts]
    first_marks = [marks.values.searchsorted(sample.values) for sample in samples]
    shares, slope = np.full(len(axes), 1 / len(axes)), np.empty(len(axes), np.float32)
    for _ in range(_ITERATIONS):
        slopes = np.zeros(len(axes))
        for at, sample in enumerate(samples):
            densities = _densities(boosts[at], shares * (1 - _PLAIN_SHARE), sample)
            emphasis = _needs(trial, densities, sample, marks) ** 2 / marks.allowed
            from_here_down = np.append(emphasis[::-1].cumsum()[::-1], 0)
            terms = from_here_down[first_marks[at]] * sample.weights / densities**2
            if scale := terms.max(initial=0):
                combine_rows(by_row[at], (terms / scale).astype(np.float32), slope)
                slopes += scale * slope.astype(np.float64)
        if slopes.any():
            shares = shares * np.sqrt(slopes / slopes.max() + 1e-12)
            shares /= shares.sum()
    return shares


def fit_mixture(
    trial: Trial, kept: F32s, optional: F32s, samples: Sequence[Sample], marks: Checkpoints
) -> Mixture:
    """The best mixture for some samples, of some directions and any others that it can use."""
    axes = np.vstack([kept, optional])
    shares = _fitted_shares(trial, axes, samples, marks)
    is_used = (np.arange(len(axes)) < len(kept)) | (shares > _NEGLIGIBLE / len(axes))
    shares = (1 - _EVEN_SHARE) * shares[is_used] / shares[is_used].sum()
    return Mixture(axes[is_used], (1 - _PLAIN_SHARE) * (shares + _EVEN_SHARE / is_used.sum()))


def evenly(axes: F32s) -> Mixture:
    """The mixture that gives some directions equal shares."""
    return Mixture(axes, np.full(len(axes), 1 - _PLAIN_SHARE) / len(axes))


def widened(mixture: Mixture, axes: F32s) -> Mixture:
    """A mixture that gives half of another's rows to further directions."""
    if not len(axes):
        return mixture
    shares = np.append(mixture.shares, evenly(axes).shares) / 2
    return Mixture(np.vstack([mixture.axes, axes]), shares)
