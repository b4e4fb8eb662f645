"""Every score family, as one record. No other module knows a family by its name."""

import functools
import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from .._base.checks import nearest_count
from ..kernels._arrays import F32s, F64s, U32s
from ..kernels._pass.draw import MIDDLE_KEY
from ..kernels._pass.knots import KNOTS, normal_knots
from .empirical import KEYS_PER_RATE, Segments, key_cells, tpr_at
from .rows import Rows

#: Keys leave room for normals this large. The generator's own stay within 6.67.
_ROOM = 9
_probit = NormalDist().inv_cdf


class Model(NamedTuple):
    """All that decides how one model ranks the two classes."""

    family: str
    auc: float
    spread: float = 1.0
    segments: Segments | None = None
    subtypes: tuple[tuple[float, float], ...] = ()  # each one's share and AUC
    cuts: tuple[float, ...] = ()  # the false positive rates between its grades
    top: float | None = None

    @property
    def mixture(self) -> tuple[tuple[float, float], ...]:
        """The share and the AUC of each kind of positive, of which there may be only one."""
        return self.subtypes or ((1.0, self.auc),)

    @property
    def solvable(self) -> bool:
        """Whether its rank distributions are known exactly: it ties in one way at most."""
        return sum(map(bool, (self.cuts, self.top, FAMILIES[self.family].keeps_rows))) < 2

    def listed(self, size: int) -> int:
        """How many of `size` observations it ranks."""
        return max(nearest_count(self.top, size), 1) if self.top else size


class Keying(NamedTuple):
    """How a family's draws become keys. The kernel's `Draw` and `Sampler` explain the fields."""

    affine: F64s
    warp: F32s = np.empty((0, 0), np.float32)
    quantiles: F64s = np.empty((0, 0, 2))
    rows: U32s = np.empty((0, 0), np.uint32)
    observed_positives: int = 0


class Family:
    """What every family has. Its constants are the numbers that come from a maths library."""

    takes: tuple[str, ...]  # the arguments of Scenario that only some families have
    smooth = False  # whether its negatives are normal, which `sparse` and shared negatives need
    keeps_rows = False  # whether it draws whole rows, ties and all
    nanoseconds = 8.0  # a score

    def constant_count(self, curves: int) -> int:
        """The length of `constants`, for this many models times subtypes."""
        return 0

    def constants(self, models: Sequence[Model]) -> F64s:
        """What may differ between machines, and so is computed once and stored."""
        return np.empty(0)

    def keying(self, models: Sequence[Model], constants: F64s, rows: Rows | None) -> Keying:
        """Prepare the models for the kernel."""
        raise NotImplementedError

    def cut_keys(self, model: Model, index: int, keying: Keying, probits: F64s) -> F64s:
        """The keys at which a model's grades begin. `probits` are those of its cuts."""
        raise NotImplementedError

    def scores(self, heights: F64s, keying: Keying, rows: Rows | None) -> F64s:
        """The (models, N) scores, given how far their keys lie above the middle one."""
        raise NotImplementedError


class Smooth(Family):
    """A family whose ROC curve is a formula in the AUC.

    z is a positive's own normal score, and x the same score among the negatives'.
    """

    smooth = True

    def fpr(self, auc: float, spread: float, z: F64s) -> F64s:
        """The share of the negatives above a positive."""
        raise NotImplementedError

    def own_score(self, auc: float, spread: float, x: F64s) -> F64s:
        """z, given x."""
        raise NotImplementedError

    def means(self, models: Sequence[Model]) -> F64s | None:
        """The means of the positives' x, if they are normal."""
        return None

    def cut_keys(self, model: Model, index: int, keying: Keying, probits: F64s) -> F64s:
        """The negatives are normal."""
        return np.asarray(MIDDLE_KEY + keying.affine[index, -1, 0] * probits)

    def scores(self, heights: F64s, keying: Keying, rows: Rows | None) -> F64s:
        """On the scale where the negatives are N(0, 1/2)."""
        return np.asarray(heights / (keying.affine[:, -1, :1] * math.sqrt(2)))


def _gains(extent: F64s) -> F64s:
    """The powers of two that fit scores within ±`extent` into 32-bit keys."""
    return np.asarray(np.ldexp(1.0, 31 - np.frexp(np.maximum(extent, _ROOM))[1]))


@functools.lru_cache(1024)
def _shift(auc: float, spread: float) -> float:
    """The binormal positives' mean, in the negatives' standard deviations."""
    return _probit(auc) * math.sqrt(1 + spread * spread)


class _Binormal(Smooth):
    takes = ("subtypes", "correlation", "copula_df", "spread", "skew")
    nanoseconds = 2.5

    def constant_count(self, curves: int) -> int:
        return curves

    def constants(self, models: Sequence[Model]) -> F64s:
        return np.array([_shift(auc, m.spread) for m in models for _, auc in m.mixture])

    means = constants

    def keying(self, models: Sequence[Model], constants: F64s, rows: Rows | None) -> Keying:
        means, spreads = constants.reshape(len(models), -1), np.array([[m.spread] for m in models])
        gains = _gains(np.abs(means).max(1, keepdims=True) + _ROOM * spreads)
        affine = np.full((len(models), means.shape[1] + 1, 2), float(MIDDLE_KEY))
        affine[:, :-1, 0], affine[:, -1:, 0] = gains * spreads, gains
        affine[:, :-1, 1] -= np.rint(means * gains)
        return Keying(affine)

    def fpr(self, auc: float, spread: float, z: F64s) -> F64s:
        from scipy.special import ndtr

        return np.asarray(ndtr(-_shift(auc, spread) - spread * z))

    def own_score(self, auc: float, spread: float, x: F64s) -> F64s:
        return (x - _shift(auc, spread)) / spread


def _hazard_ratio(auc: float) -> float:
    """The power that takes the negatives' survival function to the exponential positives'."""
    return (1 - auc) / auc


def _warped(warp: F32s, models: int, groups: int) -> F64s:
    gains = _gains(np.abs(warp).reshape(models, -1).max(1)).tolist()
    return np.array([[(gain, MIDDLE_KEY)] * groups for gain in gains])


class _Exponential(Smooth):
    takes = ("subtypes", "correlation", "copula_df", "skew")

    def constant_count(self, curves: int) -> int:
        return KNOTS * curves

    def constants(self, models: Sequence[Model]) -> F64s:
        from scipy.special import log_ndtr, ndtri_exp

        tails = log_ndtr(-normal_knots())
        ratios = [_hazard_ratio(auc) for model in models for _, auc in model.mixture]
        return np.concatenate([-ndtri_exp(tails / ratio) for ratio in ratios])

    def keying(self, models: Sequence[Model], constants: F64s, rows: Rows | None) -> Keying:
        warp = constants.reshape(-1, KNOTS).astype(np.float32)
        return Keying(_warped(warp, len(models), len(models[0].mixture) + 1), warp)

    def fpr(self, auc: float, spread: float, z: F64s) -> F64s:
        from scipy.special import log_ndtr

        return np.asarray(np.exp(log_ndtr(-z) / _hazard_ratio(auc)))

    def own_score(self, auc: float, spread: float, x: F64s) -> F64s:
        from scipy.special import log_ndtr, ndtri_exp

        return np.asarray(-ndtri_exp(log_ndtr(-x) * _hazard_ratio(auc)))


class _Empirical(Family):
    takes = ("scores", "segments", "correlation", "copula_df")

    def constant_count(self, curves: int) -> int:
        return KNOTS

    def constants(self, models: Sequence[Model]) -> F64s:
        from scipy.special import ndtr

        return np.asarray(ndtr(normal_knots()))

    def keying(self, models: Sequence[Model], constants: F64s, rows: Rows | None) -> Keying:
        curves = [model.segments or () for model in models]
        return Keying(
            np.zeros((len(models), 2, 2)),
            constants.reshape(1, KNOTS).astype(np.float32),
            np.stack([key_cells(curve) for curve in curves]),
            observed_positives=sum(positives for positives, _ in curves[0]),
        )

    def cut_keys(self, model: Model, index: int, keying: Keying, probits: F64s) -> F64s:
        rates = np.array(model.cuts)
        return np.asarray((tpr_at(model.segments or (), rates) + rates) * KEYS_PER_RATE)

    def scores(self, heights: F64s, keying: Keying, rows: Rows | None) -> F64s:
        return heights / 2**32 + 0.5


class _Resampled(Family):
    takes, keeps_rows, nanoseconds = ("scores",), True, 4.0

    def keying(self, models: Sequence[Model], constants: F64s, rows: Rows | None) -> Keying:
        assert rows is not None
        affine = np.zeros((len(models), 2, 2))
        return Keying(affine, rows=rows.keys, observed_positives=len(rows.positive))

    def cut_keys(self, model: Model, index: int, keying: Keying, probits: F64s) -> F64s:
        # A tie goes whole to the grade in which its middle lies.
        keys = keying.rows[index]
        negatives = np.bincount(keys[keying.observed_positives :], minlength=int(keys.max()) + 1)
        middles = (2 * negatives.cumsum() - negatives) / (2 * negatives.sum())
        return np.asarray(middles.searchsorted(model.cuts, "right"), np.float64)

    def scores(self, heights: F64s, keying: Keying, rows: Rows | None) -> F64s:
        assert rows is not None
        keys = (MIDDLE_KEY - heights).astype(np.int64)
        return np.take_along_axis(rows.levels, keys, axis=1)


FAMILIES: dict[str, Family] = {
    "binormal": _Binormal(),
    "exponential": _Exponential(),
    "empirical": _Empirical(),
    "resampled": _Resampled(),
}
#: The family of a scenario that names none: without observed scores, and with them.
DEFAULT_FAMILY, DEFAULT_OBSERVED_FAMILY = "binormal", "empirical"
