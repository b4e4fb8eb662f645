"""Estimates of a scenario's parameters from labelled scores."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtr, ndtri, stdtrit

from .._model.correlation import PRIOR_POSITIVES, made_consistent, untied_correlation
from .._model.traits import MAX_SKEW, SPREAD_RANGE
from ..kernels._arrays import F64s, I64s, U32s

#: The inverse degrees of freedom that are tried for Student's copula. 0 is the Gaussian copula.
_INVERSE_DF = np.linspace(0, 0.5, 26)
#: With fewer rows at the top of each model, nothing is said of the tails.
_FEWEST_HIGHEST = 5


def binormal_spread(curve: F64s, auc: float) -> float:
    """The spread of the binormal curve with this AUC that best explains an observed ROC curve.

    `curve` holds (false, true positives) vertices. The list is cut into stretches, short at both
    ends, and each spread is judged by the likelihood of the labels within them. Positives above
    every negative thus count as high, and not as equal to the highest negative.
    """
    negatives, positives = curve[-1]
    depths = curve.sum(1)
    from_an_end = np.geomspace(1, depths[-1] / 2, 60)
    cuts = np.unique(
        depths.searchsorted([0, *from_an_end, *(depths[-1] - from_an_end), depths[-1]])
    )
    false, true = np.diff(curve[cuts], axis=0).T

    def log_posterior(spread: float) -> float:
        mean, grid = ndtri(auc) * math.hypot(1, spread), np.linspace(-8, 8, 400)
        thresholds = np.sort([*grid, *(mean + spread * grid)])[::-1]
        above = positives * ndtr((mean - thresholds) / spread)
        expected = np.interp(depths[cuts], above + negatives * ndtr(-thresholds), above)
        chance = (np.diff(expected) / (false + true)).clip(1e-9, 1 - 1e-9)
        likelihood = true @ np.log(chance) + false @ np.log1p(-chance)
        # The prior leans on a spread of 1 as much as a few more positives would.
        return float(likelihood - PRIOR_POSITIVES * math.log(spread) ** 2)

    best = minimize_scalar(lambda x: -log_posterior(math.exp(x)), bounds=np.log(SPREAD_RANGE))
    return math.exp(best.x)


class TailDependence(NamedTuple):
    """The inverse degrees of freedom of Student's copula, and their 95% interval."""

    estimate: float
    low: float
    high: float


def _both_exceed(rate: float, correlations: F64s, inverse_df: float) -> float:
    """The mean chance that two models both put a row in their top `rate`, by Craig's integral."""
    widths = np.arccos(-correlations.clip(-1 + 1e-9, 1)) / 2
    nodes, weights = np.polynomial.legendre.leggauss(24)
    cutoff = stdtrit(1 / inverse_df, rate) if inverse_df else ndtri(rate)
    squares = (cutoff / np.sin(np.outer(widths, (nodes + 1) / 2))) ** 2
    if inverse_df:
        heights = (1 + squares * inverse_df) ** (-0.5 / inverse_df)
    else:
        heights = np.exp(-squares / 2)
    return float(np.mean(heights @ weights * widths) / (2 * math.pi))


def _highest(ranks: U32s | F64s) -> I64s:
    """The rows that each model ranks highest, enough of them to count those that two share."""
    size, shuffles = ranks.shape[1], np.random.default_rng(0).random(ranks.shape)
    return np.lexsort((shuffles, ranks))[:, : min(round(math.sqrt(2 * size)), size // 10)]


def tail_correlation(ranks: U32s | F64s, df: float | None) -> F64s:
    """The correlations of (models, rows) ranks, moved where the highest rows clearly need others.

    Two models may agree little on the bulk of the negatives, and yet share their false alarms.
    Those decide every metric, so such a pair gets the correlation that gives their number.
    """
    highest, bulk = _highest(ranks), untied_correlation(ranks)
    top, size = highest.shape[1], ranks.shape[1]
    if top < _FEWEST_HIGHEST:
        return bulk
    alarms = np.array([np.isin(np.unique(highest), own) for own in highest], float)
    shared, grid = alarms @ alarms.T, np.linspace(0, 0.999, 41)
    by_grid = [size * _both_exceed(top / size, np.array([r]), 1 / df if df else 0) for r in grid]
    expected = np.interp(bulk, grid, by_grid)
    is_clear = abs(shared - expected) > 2.5 * np.sqrt(expected * (1 - expected / top) + 1)
    # A long tie at a model's top hides which rows it would rank highest.
    last = np.take_along_axis(ranks, highest[:, -1:], 1)
    is_sharp = (ranks == last).sum(1) < top / 2
    is_clear &= np.outer(is_sharp, is_sharp)
    return made_consistent(np.where(is_clear, np.interp(shared, by_grid, grid), bulk))


def tail_dependence(ranks: U32s | F64s) -> TailDependence:
    """Match Student's copula to how often two models put the same negative near their top.

    `ranks` are the negatives', as (models, rows). The copula's likelihood would not serve, since
    the bulk of the rows rules it.
    """
    (models, size), highest = ranks.shape, _highest(ranks)
    top = highest.shape[1]
    if models < 2 or top < _FEWEST_HIGHEST:
        return TailDependence(0.0, 0.0, _INVERSE_DF[-1])
    alarms = np.bincount(highest.ravel(), minlength=size)
    pairs = alarms * (alarms - 1) / 2
    # Each model raises a fixed number of alarms, so what follows their total does not vary.
    residuals = pairs - np.polyval(np.polyfit(alarms, pairs, 1), alarms)
    margin = 1.96 * math.sqrt(residuals @ residuals + 1)

    each_pair = untied_correlation(ranks)[np.triu_indices(models, 1)]
    count = min(len(each_pair), 200)
    typical = np.quantile(each_pair, (np.arange(count) + 0.5) / count, method="inverted_cdf")
    expected = [size * len(each_pair) * _both_exceed(top / size, typical, x) for x in _INVERSE_DF]
    counts = pairs.sum() + np.array([0, -margin, margin])
    return TailDependence(*np.interp(counts, expected, _INVERSE_DF).tolist())


def skew(negatives: F64s) -> float:
    """The s for which one model's negatives look like (exp(s x) - 1) / s of a standard normal x.

    It is 0 unless it is three standard errors from 0.
    """
    low, middle, high = np.quantile(negatives, ndtr([-2, 0, 2]))
    if not low < middle < high:
        return 0.0
    estimate = (np.log(high - middle) - np.log(middle - low)) / 2
    if abs(estimate) < 3 * 1.15 / math.sqrt(len(negatives)):
        return 0.0
    return round(float(np.clip(estimate, -MAX_SKEW, MAX_SKEW)), 3)
