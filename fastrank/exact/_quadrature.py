"""Integrals along a model's ROC curve, over the distribution of a positive's score."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from .._model.empirical import Segments, vertices
from .._model.families import Model, hazard_ratio, shift
from ..kernels._arrays import F64s

_ORDER = 16
#: A panel spans this many standard deviations of a binomial share.
_PANEL = 5.0
_TAILS = np.arange(-8.5, 8.6, 0.25)


class Nodes(NamedTuple):
    """Points of a ROC curve, and the probability that a positive's score lies at each."""

    tpr: F64s
    fpr: F64s
    weight: F64s


def _shares(count: int) -> F64s:
    """Shares that are evenly spaced in the standard deviation of a binomial's."""
    panels = math.ceil(math.pi * math.sqrt(count) / _PANEL)
    return np.sin(np.linspace(0, math.pi / 2, panels + 1)[1:-1]) ** 2


def _gauss(breaks: F64s) -> tuple[F64s, F64s]:
    """Gauss-Legendre nodes and weights on the panels between some points."""
    edges = np.unique(breaks)
    unit, weights = np.polynomial.legendre.leggauss(_ORDER)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (unit + 1)).ravel(), (half * weights).ravel()


def _empirical(curve: Segments, positives: int, negatives: int) -> Nodes:
    tpr, fpr = vertices(curve).T
    along = tpr + fpr
    marks = np.interp(_shares(positives), tpr, along), np.interp(_shares(negatives), fpr, along)
    places, weights = _gauss(np.concatenate([along, *marks]))
    segment = (along.searchsorted(places) - 1).clip(0, len(curve) - 1)
    weights *= (np.diff(tpr) / np.diff(along))[segment]
    used = weights > 0
    return Nodes(
        np.interp(places[used], along, tpr), np.interp(places[used], along, fpr), weights[used]
    )


def nodes(model: Model, positives: int, negatives: int) -> Nodes:
    """A rule fine enough for functions of binomial counts of this many of each class."""
    if model.segments:
        return _empirical(model.segments, positives, negatives)
    # z is a positive's own normal score, and x the same score among the negatives'.
    fpr_at: Callable[[F64s], F64s]
    x = np.concatenate([_TAILS, ndtri(_shares(negatives))])
    if model.family == "binormal":
        mean = shift(model.auc, model.spread)
        marks, fpr_at = (x - mean) / model.spread, lambda z: ndtr(-mean - model.spread * z)
    else:
        ratio = hazard_ratio(model.auc)
        marks, fpr_at = -ndtri_exp(log_ndtr(-x) * ratio), lambda z: np.exp(log_ndtr(-z) / ratio)
    breaks = np.concatenate([_TAILS, ndtri(_shares(positives)), marks])
    z, weights = _gauss(breaks.clip(_TAILS[0], _TAILS[-1]))
    return Nodes(ndtr(-z), fpr_at(z), weights * np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
