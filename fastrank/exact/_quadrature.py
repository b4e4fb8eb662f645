"""Integrals along a model's ROC curve, over the distribution of a positive's score."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import ndtr, ndtri

from .._base.errors import InputError
from .._model.curves import Observed, Smooth, Tabulated
from .._model.empirical import vertices
from .._model.resolved import ResolvedModel
from ..kernels._arrays import F64s, I64s

#: The nodes of each Gauss-Legendre panel.
_ORDER = 16
#: A panel spans this many standard deviations of a binomial count.
_PANEL = 5.0
#: No adaptive panel holds more than this share of the positives.
_MOST_POSITIVES = 0.05
_TAILS = np.arange(-8.5, 8.6, 0.25)
#: No negative among 10**12 has a normal score beyond this, to 16 digits.
_FURTHEST_NEGATIVE = 11.0
#: A step of a curve's parameter that is too short to matter, but longer than any rounding.
_HAIR = 1e-11
#: Tails and Fourier series are cut where what is left is below exp(-37), or 1e-16.
CUT = 37.0

#: The (true, false) positive rates at some values of a parameter that rises along a ROC curve.
Curve = Callable[[F64s], tuple[F64s, F64s]]


class Nodes(NamedTuple):
    """Points of a ROC curve, and the probability that a positive's score lies at each."""

    tpr: F64s
    fpr: F64s
    weight: F64s


def tail_length(variance: F64s) -> F64s:
    """How far a sum of binomials can be from its mean, by Bernstein's inequality."""
    return np.asarray(CUT / 3 + np.sqrt(CUT**2 / 9 + 2 * CUT * variance))


def _even_rates(count: int) -> F64s:
    """Rates that are evenly spaced in the standard deviation of a binomial's."""
    panels = math.ceil(math.pi * math.sqrt(count) / _PANEL)
    return np.sin(np.linspace(0, math.pi / 2, panels + 1)[1:-1]) ** 2


def _gauss(breaks: F64s) -> tuple[F64s, F64s]:
    """Gauss-Legendre nodes and weights on the panels between some points."""
    edges = np.unique(breaks)
    unit, weights = legendre.leggauss(_ORDER)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (unit + 1)).ravel(), (half * weights).ravel()


def corners(model: ResolvedModel) -> F64s | None:
    """The (true, false) positive rates at the corners of a curve that is made of straight edges.

    That of a rating scale joins its cuts, as it does if each tie is put in a random order.
    """
    if not model.solvable:
        raise InputError("exact results cover one of ratings, top and resampled rows, not several")
    if not model.cuts:
        return vertices(model.curve.segments) if isinstance(model.curve, Observed) else None
    return np.vstack([(0, 0), np.column_stack(model.rates_at_cuts()), (1, 1)])


def _curve(model: ResolvedModel) -> tuple[Curve, F64s]:
    """A model's ROC curve, and values of its parameter between which it is smooth."""
    if (found := corners(model)) is not None:
        tpr, fpr = found.T
        return lambda s: (np.interp(s, tpr + fpr, tpr), np.interp(s, tpr + fpr, fpr)), tpr + fpr
    furthest = (abs(curve.normal(_TAILS[[0, -1]])).max() for _, curve in model.look_alikes)
    end = max([_FURTHEST_NEGATIVE, *furthest])

    def smooth(s: F64s) -> tuple[F64s, F64s]:
        # The parameter is minus a negative's normal score. Beyond all the negatives, the order
        # of the positives does not matter, so each end of the curve is one vertical stretch.
        inner = s.clip(-end, end)
        tpr, fpr = model.rates(-inner)
        return tpr + (s - inner) * np.where(s < 0, tpr, 1 - tpr), fpr

    curves = [curve for curve in model.curves if isinstance(curve, Smooth)]
    steps = math.ceil(8 * end / min(1, *(curve.spread for curve in curves)))
    breaks = np.r_[-end - 1, np.linspace(-end, end, steps + 1), end + 1]
    bends = -np.concatenate([curve.corners for curve in curves])
    breaks = np.union1d(breaks, bends[abs(bends) < end])
    # Where two corners share a false positive rate, the curve rises straight up.
    rises = -np.concatenate([c.corners[1:][np.diff(c.corners) == 0] for c in curves])
    rises = np.unique(rises[abs(rises) < end])
    return _with_rises(smooth, breaks, rises) if len(rises) else (smooth, breaks)


def _with_rises(curve: Curve, breaks: F64s, rises: F64s) -> tuple[Curve, F64s]:
    """A curve whose true positive rate jumps, with each jump spread over 1 of its parameter."""
    starts = rises + np.arange(len(rises))
    bottoms, tops = curve(rises - _HAIR)[0], curve(rises + _HAIR)[0]

    def continuous(s: F64s) -> tuple[F64s, F64s]:
        at = (starts.searchsorted(s, "right") - 1).clip(0)
        along = s - starts[at]
        tpr, fpr = curve(s - at - along.clip(0, 1))
        on_rise = bottoms[at] + along.clip(0, 1) * (tops - bottoms)[at]
        return np.where((along >= -_HAIR) & (along <= 1 + _HAIR), on_rise, tpr), fpr

    return continuous, np.union1d(breaks + rises.searchsorted(breaks), starts + 1)


def adaptive_nodes(
    model: ResolvedModel, positives: int, negatives: int, cuts: I64s | None
) -> Nodes:
    """A rule for the chance that a positive lies within each of some top ranks, or of all.

    Panels are halved until the mean count of observations above a positive moves little within
    each. That is needed only where the count can be near a cut, so N hardly matters.
    """
    curve, breaks = _curve(model)
    trials = np.array([positives - 1, negatives], float)
    while True:
        rates = np.stack(curve(breaks), 1)
        mean, variance = rates @ trials, (rates * (1 - rates)) @ trials
        least = np.minimum(variance[:-1], variance[1:])
        has_positives = np.diff(rates[:, 0]) > 1e-17
        coarse = has_positives & (np.diff(mean) > _PANEL * np.sqrt(least + 1))
        if cuts is not None:
            widest = np.clip(0.5, rates[:-1], rates[1:])
            tail = tail_length((widest * (1 - widest)) @ trials)
            coarse &= cuts.searchsorted(mean[:-1] - tail) < cuts.searchsorted(mean[1:] + tail)
        coarse |= np.diff(rates[:, 0]) > _MOST_POSITIVES
        finer = np.union1d(breaks, (breaks[:-1] + breaks[1:])[coarse] / 2)
        if len(finer) == len(breaks):
            break
        breaks = finer
    tpr, fpr = curve(_gauss(breaks)[0].reshape(-1, _ORDER)[has_positives])
    # A node's weight is Gauss's, times the slope of the polynomial through its panel's TPRs.
    unit, weights = legendre.leggauss(_ORDER)
    slopes = legendre.legval(
        unit, legendre.legder(np.linalg.inv(legendre.legvander(unit, _ORDER - 1)))
    )
    return Nodes(tpr.ravel(), fpr.ravel(), ((tpr - tpr[:, :1]) @ slopes * weights).ravel())


def nodes(model: ResolvedModel, positives: int, negatives: int) -> Nodes:
    """A rule fine enough for any function of binomial counts of this many of each class.

    The likelihood fuser's tables are rounded from it, so moving a node changes a seed's results.
    """
    if (found := corners(model)) is not None:
        (tpr, fpr), (curve, along) = found.T, _curve(model)
        marks = (
            np.interp(_even_rates(positives), tpr, along),
            np.interp(_even_rates(negatives), fpr, along),
        )
        places, weights = _gauss(np.concatenate([along, *marks]))
        segment = (along.searchsorted(places) - 1).clip(0, len(found) - 2)
        weights *= (np.diff(tpr) / np.diff(along))[segment]
        return Nodes(*curve(places[weights > 0]), weights[weights > 0])
    own = model.curve
    if len(model.curves) > 1 or isinstance(own, Tabulated):
        return adaptive_nodes(model, positives, negatives, None)
    assert isinstance(own, Smooth)
    # z is a positive's own normal score, and x the same score among the negatives'.
    x = np.concatenate([_TAILS, ndtri(_even_rates(negatives))])
    breaks = np.concatenate([_TAILS, ndtri(_even_rates(positives)), own.latent(x)])
    z, weights = _gauss(breaks.clip(_TAILS[0], _TAILS[-1]))
    density = weights * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return Nodes(ndtr(-z), own.fpr(z), density)
