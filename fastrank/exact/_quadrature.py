"""Integrals along a model's ROC curve, over the distribution of a positive's score."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from .._base.errors import InputError
from .._model.empirical import tpr_at, vertices
from .._model.families import FAMILIES, Model, Smooth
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


def _polygon(corners: F64s, positives: int, negatives: int) -> Nodes:
    tpr, fpr = corners.T
    along = tpr + fpr
    marks = np.interp(_shares(positives), tpr, along), np.interp(_shares(negatives), fpr, along)
    places, weights = _gauss(np.concatenate([along, *marks]))
    segment = (along.searchsorted(places) - 1).clip(0, len(corners) - 2)
    weights *= (np.diff(tpr) / np.diff(along))[segment]
    used = weights > 0
    return Nodes(
        np.interp(places[used], along, tpr), np.interp(places[used], along, fpr), weights[used]
    )


def _smooth(model: Model) -> Smooth:
    family = FAMILIES[model.family]
    assert isinstance(family, Smooth)
    return family


def _tpr(model: Model, fpr: F64s) -> F64s:
    """A smooth model's true positive rates, over all its subtypes."""
    x, own_score = -ndtri(fpr), _smooth(model).own_score
    rates = [share * ndtr(-own_score(auc, model.spread, x)) for share, auc in model.mixture]
    return np.asarray(np.sum(rates, 0))


def corners(model: Model) -> F64s | None:
    """The (true, false) positive rates at the corners of a curve that is made of straight edges.

    That of a rating scale joins its cuts, as it does if each tie is put in a random order.
    """
    if not model.solvable:
        raise InputError("exact results cover one of ratings, top and resampled rows, not several")
    if not model.cuts:
        return vertices(model.segments) if model.segments else None
    fpr = np.array(model.cuts)
    tpr = tpr_at(model.segments, fpr) if model.segments else _tpr(model, fpr)
    return np.vstack([(0, 0), np.column_stack([tpr, fpr]), (1, 1)])


def nodes(model: Model, positives: int, negatives: int) -> Nodes:
    """A rule fine enough for functions of binomial counts of this many of each class."""
    if (found := corners(model)) is not None:
        return _polygon(found, positives, negatives)
    # z is a positive's own normal score, and x the same score among the negatives'.
    family, spread, parts = _smooth(model), model.spread, []
    own = np.concatenate([_TAILS, ndtri(_shares(positives))])
    x = np.concatenate([_TAILS, ndtri(_shares(negatives))])
    x = np.concatenate([x, *(-ndtri(family.fpr(auc, spread, own)) for _, auc in model.subtypes)])
    for share, auc in model.mixture:
        breaks = np.concatenate([own, family.own_score(auc, spread, x)])
        z, weights = _gauss(breaks.clip(_TAILS[0], _TAILS[-1]))
        fpr, density = family.fpr(auc, spread, z), weights * np.exp(-z * z / 2)
        tpr = _tpr(model, fpr).clip(max=1) if model.subtypes else ndtr(-z)
        parts.append((tpr, fpr, share * density / math.sqrt(2 * math.pi)))
    return Nodes(*map(np.concatenate, zip(*parts, strict=True)))
