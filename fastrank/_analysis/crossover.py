"""Where, along one factor, the lead between two fusers changes hands."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import stdtrit
from scipy.stats import spearmanr

from .._base.errors import InputError
from .._base.table import Row, Table
from ..kernels._arrays import F64s
from .bands import SIZES, are_numbers, spans_decades
from .estimates import Contrast
from .pooling import FuserMeans

_COLUMNS = "crossover", "low", "high", "below", "above", "points"
_COVERAGE = 0.95
_STEPS = 400
#: A class size with this rank correlation to another says the same again.
_RESTATING = 0.95


class _Curve(NamedTuple):
    """A difference along a factor, and the half-width of its interval."""

    x: F64s
    gap: F64s
    half_width: F64s
    joint_half_width: F64s  # which holds at all levels of all the table's curves at once


def _scaled(levels: F64s) -> F64s:
    """Levels from -1 to 1, on a logarithmic scale if they are spread like that."""
    levels = np.log(levels) if spans_decades(np.sort(levels).tolist()) else levels
    return np.asarray(2 * (levels - levels.min()) / (np.ptp(levels) or 1) - 1)


def _curve(x: F64s, gap: F64s, error: F64s, freedom: Any, risk_of_each: float) -> _Curve:
    half_width = -error * stdtrit(freedom, (1 - _COVERAGE) / 2)
    return _Curve(x, gap, half_width, -error * stdtrit(freedom, risk_of_each / 2))


def _fitted(x: F64s, gap: F64s, others: list[F64s], risk: float) -> _Curve | None:
    """The difference along `x`, averaged over other scattered factors, by least squares.

    The others' terms are centred, so they only take noise out. What they leave sets the errors.
    """
    legendre = np.polynomial.legendre.legvander
    grid = np.unique(np.quantile(x, np.linspace(0, 1, _STEPS)))
    places, degree = _scaled(np.r_[x, grid]), min(5, len(x) // 12 + 1, len(set(x)) - 1)
    # The polynomial's terms are needed at the points, to fit it, and on the grid, to draw it.
    own, wanted = np.split(legendre(places, degree), [len(x)])
    rest = [legendre(_scaled(levels), min(degree, 2))[:, 1:] for levels in others]
    rest = [terms - terms.mean(0) for terms in rest]
    if len(x) > 30 * len(others):  # There are points enough for interactions.
        rest += [terms[:, :1] * own[:, 1:3] for terms in rest]
    terms = np.hstack([own, *rest])
    freedom = len(x) - np.linalg.matrix_rank(terms)
    if freedom < 3:
        return None
    solve = np.linalg.pinv(terms)
    # The spread changes along x, so the errors rest on each point's own residual, as it would be
    # had the point been left out (the HC3 estimator).
    residuals = (gap - terms @ (solve @ gap)) / (1 - (terms * solve.T).sum(1)).clip(0.01)
    weights = solve[: degree + 1]
    variance = ((wanted @ ((weights * residuals**2) @ weights.T)) * wanted).sum(1)
    return _curve(grid, wanted @ (weights @ gap), np.sqrt(variance), freedom, risk / (degree + 1))


def _crossings(curve: _Curve) -> Iterator[tuple[float, float, float, bool]]:
    """Each (place, low, high, whether the difference rises) between two clear, opposite leads."""
    x, gap, half_width, joint_half_width = curve
    clear = np.flatnonzero(np.abs(gap) > joint_half_width).tolist()
    for a, b in itertools.pairwise(clear):
        if gap[a] * gap[b] > 0:
            continue
        # Levels that are decades apart are interpolated on a logarithmic scale.
        is_wide = x[0] > 0 and x[b] >= 10 * x[a]
        scale: Any = np.log if is_wide else np.asarray
        fine = (np.geomspace if is_wide else np.linspace)(x[a], x[b], _STEPS * 10)
        smooth = PchipInterpolator(scale(x), gap)(scale(fine))
        # Between levels the curve is a guess, so the interval allows for straight lines too.
        straight = np.array([np.interp(fine, x, gap), np.interp(scale(fine), scale(x), gap)])
        width = np.interp(fine, x, half_width) + np.abs(smooth - straight).max(0)
        place = np.median(((fine[1:] + fine[:-1]) / 2)[np.diff(smooth > 0)])
        low, *_, high = np.sort(np.r_[fine[np.abs(smooth) <= width], place, place]).tolist()
        yield float(place), low, high, bool(gap[b] > 0)


def _measured(means: FuserMeans, along: str, contrast: Contrast, risk: float) -> _Curve:
    """The difference at each level, pooled over the points that have it."""
    rows = [
        (levels[along], *means.pool(points, contrast)) for levels, points in means.groups(along)
    ]
    x, gap, error, freedom = np.array(sorted(rows), float).T
    return _curve(x, gap, error, freedom, risk / len(x))


def _held_fixed(means: FuserMeans, along: str) -> list[str]:
    """The factors at whose levels separate curves are drawn: those that do not follow `along`."""
    names = list(dict.fromkeys(name for levels in means.factors for name in levels))
    moving = {along, *means.scattered}
    if along in ("auc", "mean_auc") or "mean_auc" in means.scattered:
        moving |= {"auc", "mean_auc"}
    sizes = [name for name in names if name in SIZES and name != along]
    if along in SIZES and sizes:
        # Any two sizes give the rest, so only the one with the fewest levels can be held fixed.
        fewest = min(sizes, key=lambda name: len(set(means.column(name))))
        leaves_along_free = len(means.groups([along, fewest])) > len(means.groups(fewest))
        moving |= set(sizes) - {fewest} if leaves_along_free else set(sizes)
    return [name for name in names if name not in moving]


def _covariates(means: FuserMeans, x: F64s, along: str) -> list[F64s]:
    """The levels of the other scattered factors, whose effects a fit takes out."""
    columns = {n: means.column(n) for n in means.scattered if n != along and n in means.factors[0]}
    found = {n: np.array(c, float) for n, c in columns.items() if are_numbers(c) and np.ptp(c)}
    # Along a class size, at most one other size varies freely: the least correlated, if any is.
    sizes = [found.pop(name) for name in SIZES if name in found and along in SIZES]
    correlations = [abs(spearmanr(x, levels).statistic) for levels in sizes]
    if min(correlations, default=1) < _RESTATING:
        return [*found.values(), sizes[np.argmin(correlations)]]
    return list(found.values())


def crossover(means: FuserMeans, pair: tuple[str, str], along: str) -> Table:
    """See `Results.crossover`."""
    numeric = [point for point, found in means.levels(along).items() if are_numbers(found.values())]
    if not numeric:
        raise InputError(f"a crossover lies along numbers, and the levels of {along} are not")
    held_fixed, means = _held_fixed(means, along), means.only(numeric)
    contrast = means.fusers.index(pair[0]), means.fusers.index(pair[1])
    groups, table = means.groups(held_fixed), Table()
    for levels, points in groups:
        some, risk = means.only(points), means.risk / len(groups)
        places = np.array(some.column(along), float)
        if len(set(places)) < 2:
            continue
        others = _covariates(some, places, along)
        if means.is_scattered(along) and others:
            curve = _fitted(places, means.means(points, contrast), others, risk)
        else:
            curve = _measured(some, along, contrast, risk)
        for place, low, high, rises in _crossings(curve) if curve else ():
            below, above = pair[::-1] if rises == (means.direction > 0) else pair
            found = place, low, high, below, above, len(points)
            table.append(Row(levels, **dict(zip(_COLUMNS, found, strict=True))))
    return table
