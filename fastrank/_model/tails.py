"""An observed ROC curve, continued past the highest of its negatives.

A positive that outscores n negatives would not outscore any number of them. So the top of the curve
is taken to be straight on DET axes, as a binormal one is everywhere. Only ranks enter, so the scale
of the scores does not matter, and a fuser's curve is continued just as a model's is.

A row's *height* is the normal score of its place among the positives. The line's slope follows from
how far the highest k negatives' mean height lies above the next one's, which is Hill's estimator.
docs/real-scores/forecasts.md has its errors on real scores.
"""

import math

import numpy as np

from ..kernels._arrays import F64s
from .model import Model

#: A line is fitted to the highest k negatives if there are so many in all. The lines are averaged.
_NEGATIVES_BY_K = {2: 8, 4: 16, 8: 32, 16: 64, 32: 8000, 64: 16_000}
#: Each slope leans towards the first number, as much as so many more negatives would.
_USUAL_SLOPE, _PRIOR_NEGATIVES = 0.75, 5
#: Where so many negatives were seen above a row, their count weighs as much as the lines.
_HALF_TRUSTED = 2
#: A model's curve has a point at least every so much of a height, if it has the positives for it.
_POINT_SPACING = 1 / 8
#: It also has one at both ends of a tie that holds this share of each class.
_LARGE_TIE = 0.002


class Tail:
    """The top of a curve of (false, true positives) vertices."""

    def __init__(self, curve: F64s) -> None:
        from scipy.special import ndtri

        self._negatives, self._positives = curve[-1].tolist()
        k = np.array([k for k, least in _NEGATIVES_BY_K.items() if least <= self._negatives] or [0])
        self._most = k[-1]
        heights = self._heights(np.interp(np.arange(k[-1] + 1) + 0.5, *curve.T))
        self._starts, shares = heights[k], np.minimum((k + 0.5) / self._negatives, 0.5)
        self._normals = -ndtri(shares)
        # This is how far a standard normal lies above each start on average, given that it does.
        usual = np.exp(-(self._normals**2) / 2) / math.sqrt(2 * math.pi) / shares - self._normals
        excess = np.append(0, heights.cumsum())[k] - k * self._starts
        self.slopes = (excess / usual + _USUAL_SLOPE * _PRIOR_NEGATIVES) / (k + _PRIOR_NEGATIVES)

    def _heights(self, true: F64s) -> F64s:
        from scipy.special import ndtri

        return np.asarray(-ndtri((true + 0.5) / (self._positives + 1)))

    def false_positives(self, false: F64s, true: F64s) -> F64s:
        """The negatives to expect above some rising points of the curve, in place of those seen."""
        from scipy.special import ndtr

        top = int(false.searchsorted(self._most + 1))
        seen, rises = false[:top, None], self._heights(true[:top, None]) - self._starts
        lines = self._negatives * ndtr(-self._normals - rises / self.slopes)
        moves = np.where(rises > 0, lines - seen, 0).mean(1) / (1 + false[:top] / _HALF_TRUSTED)
        return np.maximum.accumulate(np.append(false[:top] + moves, false[top:]))


def continued_model(curve: F64s) -> Model:
    """The model that has a curve of (false, true positives) vertices, and goes on past it."""
    from scipy.special import ndtr, ndtri

    (negatives, positives), tail = curve[-1], Tail(curve)
    reach = -ndtri(0.5 / max(positives, 1))
    spread_out = positives * ndtr(np.linspace(-reach, reach, int(2 * reach / _POINT_SPACING) + 1))
    middles = np.unique(spread_out.astype(np.int64)) + 0.5
    in_ties = np.flatnonzero((np.diff(curve, axis=0) / curve[-1]).min(1) > _LARGE_TIE)
    true = np.concatenate([middles, curve[in_ties, 1], curve[in_ties + 1, 1]])
    true = np.unique(true.clip(0.5, max(positives - 0.5, positives / 2)))
    false = tail.false_positives(np.interp(true, *curve.T[::-1]), true)
    z, x = ndtri(true / positives), ndtri(false.clip(1e-30, negatives - 0.5) / negatives)
    # A model goes on straight past its last points, so one more at either end sets those slopes.
    z = np.concatenate([[z[0] - tail.slopes.mean() / 4], z, [z[-1] + 1 / 4]])
    x = np.concatenate([[x[0] - 1 / 4], x, [x[-1] + 1 / 4]])
    return Model(tpr=_rounded(ndtr(z)), fpr=_rounded(ndtr(x)))


def _rounded(rates: F64s) -> list[float]:
    """Rates to six digits from either end, which hides the last bits of a maths library."""
    return [float(f"{r:.6g}") if r < 0.5 else round(1 - float(f"{1 - r:.6g}"), 12) for r in rates]
