"""Rank distributions, simulated and exact."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from .._analysis.result import Result, place_of
from .._base.bins import rank_edges
from .._base.checks import checked_fraction, checked_integer, listed
from .._base.errors import InputError
from .._base.limits import MAX_BINS
from .._model.scenario import models_of
from .._results import Results
from .._simulation.design import describe
from ..exact._rank_law import binned_positive_ranks, negative_ranks
from ..kernels._arrays import F64s, I64s
from ._factors import points_where
from ._style import COLOURS, colour, dashes, legend, literal, prepared, ramp

_MOST_SERIES = 12
_LONGEST_NAME = 48
#: The points of an exact curve, or of a cumulative one.
_CURVE_POINTS = 120


class _Shares(NamedTuple):
    """The share of one class in each bin of ranks."""

    shares: F64s
    edges: I64s


class _View(NamedTuple):
    """The checked arguments of `rank_distribution` that say how to draw."""

    negatives: bool
    exact: bool
    bins: int
    log: bool
    cumulative: bool
    relative: bool
    band: float | None
    shade: float  # the opacity of filled areas

    def unit(self, result: Result) -> int:
        return result.scenario.observations if self.relative else 1


def _merged(counts: I64s, edges: I64s, most: int, log: bool) -> _Shares:
    """A histogram in at most so many bins, which are about equally wide on the axis."""
    if len(counts) > most:
        wanted = rank_edges(f"log:{most}" if log else most, int(edges[-1]) - 1)
        places = np.unique(edges.searchsorted(wanted))
        counts, edges = np.add.reduceat(counts, places[:-1]), edges[places]
    return _Shares(counts / counts.sum(), edges)


def _simulated(result: Result, index: int, view: _View, most: int) -> _Shares:
    models = result.scenario.models
    if index < models:
        counts = result.positive_counts[index]
    else:
        counts = result.fused_positive_counts[index - models]
    counts = result._negatives(counts) if view.negatives else counts
    return _merged(counts, result.rank_edges, most, view.log)


def _exact(result: Result, index: int, view: _View) -> _Shares | None:
    """A model's exact distribution, if it is wanted and known."""
    scenario = result.scenario
    if not view.exact or index >= scenario.models or not models_of(scenario)[index].solvable:
        return None
    sizes = scenario.positives, scenario.negatives
    edges = rank_edges(f"log:{_CURVE_POINTS}" if view.log else _CURVE_POINTS, sum(sizes))
    shares = binned_positive_ranks(models_of(scenario)[index], *sizes, edges)
    if view.negatives:
        shares = negative_ranks(shares, *sizes, np.diff(edges))
    return _Shares(shares, edges)


def _band(result: Result, index: int, found: _Shares, negatives: bool, level: float) -> F64s:
    """The central range of one sample's share within each bin's end, as (2, bins)."""
    from scipy.stats import binom

    tails, cuts = np.array([1 - level, 1 + level]) / 2, found.edges[1:] - 1
    own, other = result.scenario.positives, result.scenario.negatives
    if result._ranks is not None:
        hits = np.array(
            [row.searchsorted(2 * cuts, "right") for row in np.sort(result._ranks[:, index])]
        )
        return np.quantile((cuts - hits) / other if negatives else hits / own, tails, axis=0)
    # Above a fixed threshold the class's count is binomial. Above a fixed rank, a surplus moves the
    # threshold, and a share of it is undone: the share that the class has of the ranks there.
    own, other = (other, own) if negatives else (own, other)
    rate, purity = found.shares.cumsum().clip(0, 1), own * found.shares / np.diff(found.edges)
    other_rate = ((cuts - own * rate) / other).clip(0, 1)
    surplus = binom.ppf(tails[:, None], own, rate) - own * rate
    shortfall = other * other_rate - binom.ppf(tails[::-1, None], other, other_rate)
    counts = own * rate + np.sign(surplus + shortfall) * np.hypot(
        (1 - purity) * surplus, purity * shortfall
    )
    return np.asarray(counts.clip((cuts - other).clip(0), np.minimum(cuts, own)) / own)


def _chosen(results: Sequence[Any], where: Any) -> list[int]:
    """The places of the results that have some levels."""
    if isinstance(results, Results):
        return points_where(results.fuser_means().levels, where)
    every = [getattr(result, "factors", {}) for result in results]

    def levels_of(names: list[str]) -> dict[int, dict[str, Any]]:
        return {at: {name: own.get(name) for name in names} for at, own in enumerate(every)}

    return points_where(levels_of, where)


def _checked_results(source: Any, rankers: int, where: Any) -> list[Result]:
    results = source if isinstance(source, Sequence) else [source]
    points = range(len(results)) if where is None else _chosen(results, where)
    if not 0 < len(points) * rankers <= _MOST_SERIES:
        raise InputError(
            f"there is room for 1 to {_MOST_SERIES} distributions, not {len(points) * rankers:,}; "
            "choose some, as with where={'models': 4}"
        )
    results = [results[point] for point in points]
    if not all(isinstance(result, Result) for result in results):
        raise InputError("results must be a Result or a list of them, from simulate or load")
    if not (begun := [result for result in results if result.replicates]):
        raise InputError("there are no replicates to draw yet")
    return begun


def _result_names(results: list[Result], places: list[int]) -> list[str]:
    """What tells the results apart: their levels, or else their scenarios."""
    described = []
    for result, index in zip(results, places, strict=True):
        scenario = result.scenario
        auc = scenario.auc[index] if index < scenario.models else list(scenario.auc)
        described.append({"auc": auc, "positives": scenario.positives, "N": scenario.observations})
    for tables in [result.factors for result in results], described:
        differing = [
            {name: v for name, v in table.items() if any(t.get(name) != v for t in tables)}
            for table in tables
        ]
        names = list(map(describe, differing))
        if len(results) > 1 and all(0 < len(name) <= _LONGEST_NAME for name in names):
            return names
    return list(map(describe, described))


def _ranker_name(result: Result, label: str) -> str:
    aucs, index = result.scenario.auc, result.rankers.index(label)
    return f"{label} (AUC {aucs[index]:.4g})" if index < len(aucs) else label


def _density(found: _Shares, unit: int, log: bool) -> tuple[F64s, F64s]:
    """The heights and the edges of bars whose areas, as they are drawn, are the shares."""
    edges = (found.edges - 0.5) / unit
    return found.shares / np.diff(np.log10(edges) if log else edges), edges


def _draw_cumulative(
    ax: Axes, result: Result, index: int, view: _View, style: dict[str, Any]
) -> Iterator[str]:
    """Draw one ranker's share within each rank, and yield what the key has to explain."""
    theory = found = _exact(result, index, view)
    if result._has_counts or found is None:
        found = _simulated(result, index, view, _CURVE_POINTS)
    cuts = (found.edges[1:] - 1) / view.unit(result)
    ax.plot(cuts, found.shares.cumsum(), **style)
    if view.band:
        low, high = _band(result, index, found, view.negatives, view.band)
        ax.fill_between(cuts, low, high, color=style["color"], alpha=view.shade, linewidth=0)
        yield f"Shaded: {100 * view.band:g}% of samples."
    if theory and result._has_counts:
        cuts = (theory.edges[1:] - 1) / view.unit(result)
        ax.plot(cuts, theory.shares.cumsum(), ":", color="black", linewidth=0.8)
        yield "Dotted: exact."


def _draw_density(
    ax: Axes, result: Result, index: int, view: _View, style: dict[str, Any]
) -> Iterator[str]:
    """Draw one ranker's histogram and exact curve, and yield what the key has to explain."""
    theory = _exact(result, index, view)
    if result._has_counts or theory is None:
        bars = _density(_simulated(result, index, view, view.bins), view.unit(result), view.log)
        patch = ax.stairs(*bars, fill=True, **style)
        patch.set(facecolor=(style["color"], view.shade), edgecolor=style["color"], linewidth=1)
        yield "Bars: simulated."
    if theory:
        heights, edges = _density(theory, view.unit(result), view.log)
        middles = np.sqrt(edges[:-1] * edges[1:]) if view.log else (edges[:-1] + edges[1:]) / 2
        ax.plot(middles, heights, **style)
        yield "Lines: exact."


def _label_axes(ax: Axes, view: _View, longest: Result, rankers: Sequence[str]) -> None:
    size, unit = longest.scenario.observations, view.unit(longest)
    ax.set_xscale("log" if view.log else "linear")
    ax.set_xlim((1 if view.cumulative else 0.5) / unit, (size + 0.5) / unit)
    ax.xaxis.set_minor_formatter(NullFormatter())
    if not view.relative and size < 10_000:  # Longer numbers would run into each other.
        ax.xaxis.set_major_formatter("{x:,.10g}")
    elif not view.log:
        ax.ticklabel_format(axis="x", style="sci", scilimits=(-3, 3), useMathText=True)
    rank = f"Rank under {literal(rankers[0])}" if len(rankers) == 1 else "Rank"
    ax.set_xlabel(
        f"{rank} as a share of the list" if view.relative else f"{rank} (1 is the highest score)"
    )
    if view.cumulative:
        where = "within that rank"
    elif view.log:
        where = "per tenfold rank"
    else:
        where = "per unit of relative rank" if view.relative else "at each rank"
    ax.set_ylabel(f"Share of the {'negatives' if view.negatives else 'positives'} {where}")
    ax.set_ylim(0, 1.02 if view.cumulative else None)


def rank_distribution(
    results: Result | Sequence[Result],
    *,
    ranker: str | Sequence[str] = "model 1",
    where: Mapping[str, Any] | None = None,
    negatives: bool = False,
    exact: bool = True,
    bins: int = 50,
    log: bool | None = None,
    cumulative: bool = False,
    relative: bool = False,
    band: float | None = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """Where the positives land in a ranking, with the exact curve (the paper's Figure 5).

    On either kind of axis, the area under a histogram is the share of the positives.

    Parameters
    ----------
    results : Result or list of Result
        One result or several, such as those of a study over `auc`.
    ranker : str or list of str
        Models such as `"model 1"`, and fusers if the results have `fused_counts=True`. Results
        times rankers may be at most twelve.
    where : dict, optional
        Draws only the design points that have these levels, such as `{"models": 4}`.
    negatives : bool
        Whether to draw the negatives' ranks in place of the positives'.
    exact : bool
        Whether to lay a model's exact distribution over its simulated one, where it is known. For
        a result without rank histograms, it is drawn alone.
    bins : int
        The most bars. A result's own bins are merged down to this many.
    log : bool, optional
        Whether the ranks have a logarithmic axis, which spreads out the top ones. By default they
        have if a result's bins are logarithmic.
    cumulative : bool
        Whether to draw the share within each rank, which for the positives is the recall.
    relative : bool
        Whether to divide ranks by the number of observations, so that sizes can be overlaid.
    band : float or None
        The central share of single samples to shade around a cumulative curve. With
        `keep="ranks"` it is measured, and otherwise approximated from the mean curve.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import fastrank as fr
    >>> result = fr.simulate(fr.Scenario(20, 980, [0.9, 0.8]), 200, fused_counts=True, seed=1)
    >>> ax = rank_distribution(result, ranker=["model 1", "minavg"], cumulative=True, log=True)
    >>> ax.get_ylabel()
    'Share of the positives within that rank'
    """
    rankers = listed(ranker)
    found, bins = (
        _checked_results(results, len(rankers), where),
        checked_integer("bins", bins, 1, MAX_BINS),
    )
    band = None if band is None else checked_fraction("band", band)
    if log is None:
        log = any(str(result._options.bins).startswith("log") for result in found)
    places = [[place_of(each, result) for each in rankers] for result in found]
    labels = tuple(found[0].rankers[place] for place in places[0])
    names, hues = _result_names(found, [own[0] for own in places]), ramp(len(found))
    shade = 0.3 / (len(found) * len(labels)) ** 0.8
    view = _View(negatives, exact, bins, log, cumulative, relative, band, shade)
    draw = _draw_cumulative if cumulative else _draw_density

    ax, entries, notes = prepared(ax), list[tuple[Any, str]](), set[str]()
    for (at, result), (order, label) in itertools.product(enumerate(found), enumerate(labels)):
        name, hue, line = names[at], hues[at], "-"
        if len(labels) > 1:  # Colour then shows the ranker, and the line's style the result.
            hue, line = colour(order), dashes(len(COLOURS) * at + order)
            name = _ranker_name(result, label) if len(found) == 1 else f"{label}, {name}"
        name = literal(name, _LONGEST_NAME)
        style: dict[str, Any] = {"color": hue, "linestyle": line, "label": name}
        entries.append((Line2D([], [], **style), name))
        notes.update(draw(ax, result, places[at][order], view, style))
    _label_axes(ax, view, max(found, key=lambda result: result.scenario.observations), labels)
    fits_above = len(entries) <= 6 or max(len(name) for _, name in entries) <= 25
    outside = "above" if fits_above else "beside"
    legend(ax, entries, "best" if len(entries) <= 4 else outside, title=" ".join(sorted(notes)))
    return ax
