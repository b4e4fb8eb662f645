"""A continuous distribution, held as data: SciPy's name and parameters for it, or its quantiles."""

import functools
import numbers
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import listed, real
from .._base.errors import InputError, shown
from ..kernels._arrays import F64s
from ..kernels._pass.knots import KNOTS, LIMIT, normal_knots

#: The density is integrated in cells that span at most this much of a normal score.
_FINEST = 1 / 256
#: No score is larger, so that its square is finite.
_LARGEST = 1e150
_SEEDS = 0.001, 0.1, 0.25, 0.5, 0.75, 0.9, 0.999


@dataclass(frozen=True, repr=False)
class Distribution:
    """One class's scores."""

    name: str | None
    parameters: tuple[tuple[str, float], ...] = ()
    given_quantiles: tuple[float, ...] = ()  # if it has no name

    @property
    def quantiles(self) -> F64s:
        """The score at each of the normal knots."""
        if self.name is None:
            return np.array(self.given_quantiles)
        return _named_quantiles(self.name, self.parameters)

    def argument(self) -> dict[str, Any]:
        """The table that makes it again."""
        if self.name is None:
            return {"quantiles": list(self.given_quantiles)}
        return {"distribution": self.name, **dict(self.parameters)}

    def __repr__(self) -> str:
        listing = ", ".join(f"{key}={value:g}" for key, value in self.parameters)
        return f"{self.name}({listing})" if self.name else "<a table of quantiles>"

    @property
    def has_variance(self) -> bool:
        """Whether both far tails fall faster than the square of the score."""
        from scipy.special import log_ndtr

        quantiles, steps = self.quantiles, KNOTS // 16
        distances = abs(quantiles[[0, steps, -1, -1 - steps]] - quantiles[KNOTS // 2])
        fall = log_ndtr(1 - LIMIT) - log_ndtr(-LIMIT)
        return bool((distances[::2] <= distances[1::2] * np.exp(fall / 2.02)).all())


def _masses(density: Any, starts: F64s, ends: F64s) -> F64s:
    """The probability within each of some cells, by Gauss's rule."""
    nodes, weights = np.polynomial.legendre.leggauss(3)
    halves = (ends - starts) / 2
    heights = density((starts + halves)[:, None] + halves[:, None] * nodes)
    return np.asarray(np.nan_to_num(heights, posinf=0) @ weights * halves)


def _first_edges(frozen: Any) -> F64s:
    """Scores that span the distribution: doubling into a tail, and halving towards a bound."""
    seeds = np.asarray((frozen.ppf if hasattr(frozen, "ppf") else frozen.icdf)(np.array(_SEEDS)))
    width, edges = seeds[-2] - seeds[1], [seeds]
    if not (np.isfinite(seeds).all() and width > 0):
        raise InputError("its parameters are outside their range")
    for bound, seed, sign in zip(frozen.support(), seeds[[0, -1]], (-1, 1), strict=True):
        for octave in range(-2, 480, 8):
            steps = seed + sign * width * 2.0 ** np.arange(octave, octave + 9)
            edges.append(steps[sign * steps < min(sign * bound, _LARGEST)])
            if len(edges[-1]) < len(steps):
                if np.isfinite(bound):
                    edges.append(bound - (bound - seed) * np.append(0.5 ** np.arange(1, 999, 4), 0))
                break
            if _masses(frozen.pdf, *np.sort(steps[-2:, None], axis=0)) < 1e-19:
                break
    return np.unique(np.concatenate(edges))


def _tabulated(frozen: Any) -> F64s:
    """A SciPy distribution's scores at the normal knots.

    They come from its density. Nearly every distribution has that in closed form, whereas many
    lose their far tails in `sf` and `isf`, or take seconds to invert them.
    """
    from scipy.special import ndtri

    edges = _first_edges(frozen)
    masses = _masses(frozen.pdf, edges[:-1], edges[1:])
    for _ in range(40):
        below, above = np.append(0, masses.cumsum()), np.append(masses[::-1].cumsum()[::-1], 0)
        normals = np.where(below < above, ndtri(below / below[-1]), -ndtri(above / below[-1]))
        normals = normals.clip(-LIMIT - 0.1, LIMIT + 0.1)
        pieces = np.ceil(np.diff(normals) / _FINEST - 0.25).clip(1, 32).astype(int)
        pieces[np.diff(edges) < 64 * np.spacing(abs(edges[1:]))] = 1
        if pieces.max() == 1:
            break
        cell = np.repeat(np.arange(len(pieces)), pieces)
        part = (np.arange(len(cell)) - (pieces.cumsum() - pieces)[cell]) / pieces[cell]
        edges = np.append(edges[cell] + part * np.diff(edges)[cell], edges[-1])
        masses, is_new = masses[cell], pieces[cell] > 1
        masses[is_new] = _masses(frozen.pdf, edges[:-1][is_new], edges[1:][is_new])
    if not abs(below[-1] - 1) < 0.01:
        raise InputError(f"its density adds up to {below[-1]:.3g} and not to 1")
    return np.asarray(np.interp(normal_knots(), np.maximum.accumulate(normals), edges))


def _quantiles(frozen: Any, called: str) -> F64s:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return _tabulated(frozen)
    except (ValueError, ArithmeticError, RuntimeError) as error:
        raise InputError(f"cannot use the distribution {called}: {error}") from None


@functools.lru_cache(256)
def _named_quantiles(name: str, parameters: tuple[tuple[str, float], ...]) -> F64s:
    from scipy import stats

    return _quantiles(getattr(stats, name)(**dict(parameters)), str(Distribution(name, parameters)))


def _parameter_names(family: Any) -> list[str]:
    return [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]


def _named(what: str, name: Any, given: Mapping[str, Any]) -> Distribution:
    """Look a name up among SciPy's distributions. Nothing is evaluated."""
    from scipy import stats

    family = vars(stats).get(name) if isinstance(name, str) else None
    if isinstance(family, stats.rv_discrete):
        raise InputError(f"{what} is {name}, which is discrete; for grades, use ratings")
    if not isinstance(family, stats.rv_continuous):
        raise InputError(f"{what} names {shown(name)}, which is no distribution of scipy.stats")
    names = _parameter_names(family)
    values = {"loc": 0.0, "scale": 1.0} | dict(given)
    if set(values) != set(names):
        raise InputError(f"{what} is {name}, which takes {', '.join(names)}, not {list(given)}")
    return Distribution(name, tuple((n, real(f"{what}'s {n}", values[n])) for n in names))


def _of_table(what: str, table: dict[str, Any]) -> Distribution:
    if "quantiles" not in table:
        if "distribution" not in table:
            raise InputError(f'{what} needs a name, as in {{distribution = "t", df = 3, loc = 6}}')
        return _named(what, table.pop("distribution"), table)
    quantiles = [real(f"each of {what}'s quantiles", q) for q in listed(table["quantiles"])]
    is_rising = len(quantiles) == KNOTS and (np.diff(quantiles) >= 0).all()
    if len(table) > 1 or not is_rising or not 0 < quantiles[-1] - quantiles[0] <= 2 * _LARGEST:
        raise InputError(f"{what}'s quantiles must be {KNOTS:,} rising scores, as fastrank writes")
    return Distribution(None, (), tuple(quantiles))


def _of_scipy(what: str, value: Any) -> Distribution:
    from scipy import stats

    family, ancestors = getattr(value, "dist", value), [c.__name__ for c in type(value).__mro__]
    if isinstance(family, stats.rv_discrete) or "DiscreteDistribution" in ancestors:
        raise InputError(f"{what} is a discrete distribution; for grades, use ratings")
    if not hasattr(value, "pdf") or not hasattr(value, "support") or isinstance(value, type):
        raise InputError(f"{what} must be a SciPy distribution of one variable, not {shown(value)}")
    is_scipys = isinstance(family, stats.rv_continuous)
    if is_scipys and type(family) is type(vars(stats).get(family.name)):
        given = dict(zip(_parameter_names(family), getattr(value, "args", ()), strict=False))
        return _named(what, family.name, given | getattr(value, "kwds", {}))
    if not all(isinstance(end, numbers.Real) or not np.ndim(end) for end in value.support()):
        raise InputError(f"{what} must have one number for each parameter, not an array")
    if "Normal" in ancestors:
        return _named(what, "norm", {"loc": float(value.mu), "scale": float(value.sigma)})
    return Distribution(None, (), tuple(_quantiles(value, what).tolist()))


def checked_distribution(what: str, value: Any) -> Distribution:
    """Accept a SciPy distribution in either style, its name, or a table as a study file has it."""
    if isinstance(value, Distribution):
        return value
    if isinstance(value, str):
        return _named(what, value, {})
    return _of_table(what, dict(value)) if isinstance(value, Mapping) else _of_scipy(what, value)
