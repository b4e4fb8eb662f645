"""Every kind of ROC curve, as one class. No other module knows a kind by its name.

Throughout, z is an observation's latent standard normal, and x its *normal*: the standard normal
that has the same share of the ordinary negatives above it. A new kind of curve is a subclass of
`Tabulated` that gives x from z and back, and the arguments of `Model` that make it.
"""

import functools
import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, ClassVar

import numpy as np

from ..kernels._arrays import F64s
from ..kernels._pass import models as kinds
from ..kernels._pass.knots import KNOTS, LIMIT, normal_knots
from .distributions import Distribution
from .empirical import Segments, segments_auc, tpr_at

probit = NormalDist().inv_cdf
#: A table of scores has this many knots.
SCORE_KNOTS = kinds.SCORE_SPANS * (KNOTS - 1) + 1


class Curve:
    """How one model scores one group of observations, against the ordinary negatives.

    Its constants are the numbers that come from a maths library. A results file stores them.
    """

    keys: ClassVar[int]  # how the kernels turn z into a key
    scores: ClassVar[int] = kinds.NORMAL_SCORES  # and a key into a score
    constant_count: ClassVar[int] = 0
    nanoseconds: ClassVar[float] = 8.0  # a score

    @property
    def auc(self) -> float:
        """The area under it."""
        raise NotImplementedError

    @property
    def spread(self) -> float:
        """The standard deviation of x, or about that."""
        return 1.0

    @property
    def has_variance(self) -> bool:
        """Whether the scores of both classes have a mean and a variance."""
        return True

    def has_weighty_outliers(self, positives: int, negatives: int, head: int) -> bool:
        """Whether the positives or the highest few negatives can move the variance of all."""
        return False

    def constants(self) -> F64s:
        """What may differ between machines, and so is computed once."""
        return np.empty(0)

    def tpr(self, fpr: F64s) -> F64s:
        """The true positive rates at some false positive rates below 1."""
        raise NotImplementedError


class Smooth(Curve):
    """A curve without ties, whose ordinary negatives have x = z."""

    def normal(self, z: F64s) -> F64s:
        """x, given z."""
        raise NotImplementedError

    def latent(self, x: F64s) -> F64s:
        """z, given x."""
        raise NotImplementedError

    def fpr(self, z: F64s) -> F64s:
        """The share of the ordinary negatives above an observation."""
        from scipy.special import ndtr

        return np.asarray(ndtr(-self.normal(z)))

    def tpr(self, fpr: F64s) -> F64s:
        """The true positive rates at some false positive rates below 1."""
        from scipy.special import ndtr, ndtri

        return np.asarray(ndtr(-self.latent(-ndtri(fpr))))

    @property
    def corners(self) -> F64s:
        """The values of x at which it bends sharply."""
        return np.empty(0)

    def with_auc(self, auc: float) -> "Smooth":
        """A curve of the same shape with another AUC, or else a binormal one."""
        return Binormal.of(auc)

    def warps(self, constants: F64s) -> tuple[F64s, F64s | None]:
        """x at the knots of z, and z at the knots of x if the kernels need that too."""
        return constants[:KNOTS], None

    def score_table(self, constants: F64s) -> F64s | None:
        """The scores at SCORE_KNOTS values of x, if they are not those of a normal."""
        return None


@dataclass(frozen=True)
class Binormal(Smooth):
    """x = shift + slope * z, which is a straight line on DET axes."""

    shift: float
    slope: float = 1.0

    keys, constant_count, nanoseconds = kinds.LINEAR, 1, 2.5

    @staticmethod
    @functools.lru_cache(1024)
    def of(auc: float, spread: float = 1.0) -> "Binormal":
        """The one with this AUC."""
        return Binormal(probit(auc) * math.sqrt(1 + spread * spread), spread)

    @property
    def auc(self) -> float:
        """The area under it."""
        return math.erfc(-self.shift / math.sqrt(2 + 2 * self.slope**2)) / 2

    @property
    def spread(self) -> float:
        """The standard deviation of x."""
        return self.slope

    def constants(self) -> F64s:
        """The shift."""
        return np.array([self.shift])

    def normal(self, z: F64s) -> F64s:
        """x, given z."""
        return self.shift + self.slope * z

    def latent(self, x: F64s) -> F64s:
        """z, given x."""
        return (x - self.shift) / self.slope

    def with_auc(self, auc: float) -> Smooth:
        """The curve with the same spread and another AUC."""
        return Binormal.of(auc, self.slope)

    def warps(self, constants: F64s) -> tuple[F64s, F64s | None]:
        """Two straight lines."""
        stored = Binormal(constants.item(), self.slope)
        return stored.normal(normal_knots()), stored.latent(normal_knots())


#: How a model scores ordinary negatives, and whatever it takes for those.
ORDINARY = Binormal(0.0)


@dataclass(frozen=True)
class Exponential(Smooth):
    """Proportional hazards: the true positive rate is a power of the false positive rate."""

    area: float

    keys, constant_count = kinds.WARPED, KNOTS

    @property
    def auc(self) -> float:
        """The area under it."""
        return self.area

    @property
    def _power(self) -> float:
        return (1 - self.area) / self.area

    def constants(self) -> F64s:
        """x at the knots of z."""
        return self.normal(normal_knots())

    def normal(self, z: F64s) -> F64s:
        """x, given z."""
        from scipy.special import log_ndtr, ndtri_exp

        return np.asarray(-ndtri_exp(log_ndtr(-z) / self._power))

    def latent(self, x: F64s) -> F64s:
        """z, given x."""
        from scipy.special import log_ndtr, ndtri_exp

        return np.asarray(-ndtri_exp(log_ndtr(-x) * self._power))

    def fpr(self, z: F64s) -> F64s:
        """The share of the ordinary negatives above an observation."""
        from scipy.special import log_ndtr

        return np.asarray(np.exp(log_ndtr(-z) / self._power))

    def with_auc(self, auc: float) -> Smooth:
        """The exponential curve with another AUC."""
        return Exponential(auc)


class Tabulated(Smooth):
    """A curve of any shape, which need only be given while x and z are within the knots.

    Beyond those lie none of 10¹² negatives. There x goes on in step with z, which keeps the
    positives in their order, also where no negative could ever reach them.
    """

    keys, constant_count, nanoseconds = kinds.STEEP, 2 * KNOTS, 3.0

    def _normal(self, z: F64s) -> F64s:
        raise NotImplementedError

    def _latent(self, x: F64s) -> F64s:
        raise NotImplementedError

    def normal(self, z: F64s) -> F64s:
        """x, given z."""
        bottom, top = self.latent(np.array([-LIMIT, LIMIT]))
        within = np.where(z < bottom, z - bottom - LIMIT, self._normal(z).clip(-LIMIT, LIMIT))
        return np.where(z > top, z - top + LIMIT, within)

    def latent(self, x: F64s) -> F64s:
        """z, given x."""
        within = x.clip(-LIMIT, LIMIT)
        return np.asarray(self._latent(within).clip(-LIMIT, LIMIT) + (x - within))

    @functools.cached_property
    def auc(self) -> float:
        """The area under it."""
        z = np.linspace(-LIMIT, LIMIT, 16 * KNOTS)
        return 1 - float(np.average(self.fpr(z), weights=np.exp(-z * z / 2)))

    @functools.cached_property
    def spread(self) -> float:
        """About the standard deviation of x. It is rounded, since it decides what a seed gives."""
        low, high = self.normal(np.array([-1.0, 1.0]))
        return max(round(float(high - low) / 2, 2), 0.05)

    def constants(self) -> F64s:
        """x at the knots of z, and then z at the knots of x."""
        return np.concatenate([self.normal(normal_knots()), self.latent(normal_knots())])

    def warps(self, constants: F64s) -> tuple[F64s, F64s | None]:
        """The two halves of the constants."""
        return constants[:KNOTS], constants[KNOTS : 2 * KNOTS]


@dataclass(frozen=True)
class Points(Tabulated):
    """Straight lines on DET axes between some points, and on past the ends."""

    tprs: tuple[float, ...]  # rising
    fprs: tuple[float, ...]

    @functools.cached_property
    def _line(self) -> Any:
        """(z, x) at each corner, rising, from far beyond the knots at either end."""
        corners = -np.array([list(map(probit, rates[::-1])) for rates in (self.tprs, self.fprs)])
        first, last = corners[:, 0] - corners[:, 1], corners[:, -1] - corners[:, -2]
        ends = (99 * step / abs(step).max() for step in (first, last))
        return np.column_stack([corners[:, 0] + next(ends), corners, corners[:, -1] + next(ends)])

    @property
    def corners(self) -> F64s:
        """The values of x at the points."""
        return np.asarray(self._line[1, 1:-1])

    def _normal(self, z: F64s) -> F64s:
        return np.asarray(np.interp(z, *self._line))

    def _latent(self, x: F64s) -> F64s:
        return np.asarray(np.interp(x, *self._line[::-1]))


def _score_at(distribution: Distribution, normals: F64s) -> F64s:
    return np.asarray(np.interp(normals, normal_knots(), distribution.quantiles))


def _normal_at(distribution: Distribution, scores: F64s) -> F64s:
    return np.asarray(np.interp(scores, distribution.quantiles, normal_knots()))


@dataclass(frozen=True)
class Pair(Tabulated):
    """The curve between two distributions, whose own scores the model gives."""

    positive: Distribution
    negative: Distribution

    scores, constant_count = kinds.TABLED_SCORES, 2 * KNOTS + SCORE_KNOTS

    def _normal(self, z: F64s) -> F64s:
        return _normal_at(self.negative, _score_at(self.positive, z))

    def _latent(self, x: F64s) -> F64s:
        return _normal_at(self.positive, _score_at(self.negative, x))

    @property
    def has_variance(self) -> bool:
        """Whether the scores of both classes have a mean and a variance."""
        return self.positive.has_variance and self.negative.has_variance

    def has_weighty_outliers(self, positives: int, negatives: int, head: int) -> bool:
        """Whether the positives or the highest few negatives can move the variance of all."""
        knots = normal_knots()
        density = np.exp(-knots * knots / 2)
        density /= density.sum()
        mean = density @ self.negative.quantiles
        squares = density * (self.negative.quantiles - mean) ** 2
        of_head = negatives * squares[knots > -probit(min(head / negatives, 0.5))].sum()
        of_positives = positives * density @ (self.positive.quantiles - mean) ** 2
        return bool(of_head + of_positives > 0.01 * negatives * squares.sum())

    def constants(self) -> F64s:
        """Those of any tabulated curve, and then the table of scores."""
        x = np.linspace(-LIMIT, LIMIT, SCORE_KNOTS) * kinds.SCORE_SPANS
        among_negatives = _score_at(self.negative, x)
        beyond = _score_at(self.positive, self.latent(x))
        scores = np.where(x > LIMIT, np.maximum(beyond, among_negatives), among_negatives)
        scores = np.where(x < -LIMIT, np.minimum(beyond, among_negatives), scores)
        return np.concatenate([super().constants(), scores])

    def score_table(self, constants: F64s) -> F64s | None:
        """The last part of the constants."""
        return constants[2 * KNOTS :]


@dataclass(frozen=True)
class Observed(Curve):
    """The curve of some observed scores, along which each tie is spread evenly."""

    segments: Segments

    keys, scores = kinds.OBSERVED, kinds.UNIT_INTERVAL

    @property
    def auc(self) -> float:
        """The area under it."""
        return segments_auc(self.segments)

    def tpr(self, fpr: F64s) -> F64s:
        """The true positive rates at some false positive rates below 1, after any rise there."""
        return tpr_at(self.segments, fpr)


@dataclass(frozen=True)
class Resampled(Observed):
    """The curve of observed rows that are drawn whole, ties and all."""

    keys, scores, nanoseconds = kinds.RESAMPLED, kinds.ROW_SCORES, 4.0
