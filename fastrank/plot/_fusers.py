"""Fusers set against each other, over a study's design points."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from .._analysis.bands import are_numbers, spans_decades
from .._analysis.estimates import critical_t
from .._analysis.pooling import FuserMeans
from .._analysis.result import known_ranker
from .._base.table import Band
from .._results import Results, fuser_pair
from ._factors import (
    factor_name,
    fuser_means,
    label_levels,
    level_formatter,
    level_name,
    numeric_axis,
    ordered,
)
from ._style import (
    COLOURS,
    GUIDE,
    MANY_MARKS,
    colour,
    dashes,
    legend,
    literal,
    literals,
    marker,
    metric_name,
    prepared,
    ramp,
)

_MOST_ERROR_BARS = 30


def compare(
    results: Results,
    fuser: str,
    versus: str,
    *,
    by: str = "prevalence",
    metric: str = "auc",
    where: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One fuser's mean against another's, a mark for each design point (the paper's Figure 6).

    Parameters
    ----------
    results : Results
        A study's results, finished or not.
    fuser : str or Fuser
        The fuser on the vertical axis.
    versus : str or Fuser
        The fuser on the horizontal axis.
    by : str
        The factor that colours the marks; by default the class balance.
    metric : str
        The metric to compare.
    where : dict, optional
        Levels that the points must have, such as `{"models": 4}`.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import tempfile
    >>> import fastrank as fr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ax = compare(fr.run("paper", f"{folder}/paper.h5"), "minavg", "avg")
    >>> ax.get_ylabel()
    'Mean AUC of minavg'
    """
    return draw_comparison(fuser_means(results, metric, where), fuser, versus, by, ax)


def draw_comparison(means: FuserMeans, fuser: Any, versus: Any, by: str, ax: Axes | None) -> Axes:
    """See `compare`."""
    pair = fuser_pair(versus, fuser, means.fusers)
    of_point = {point: levels[by] for point, levels in means.levels([by]).items()}
    x, y = (means.means(list(of_point), (means.fusers.index(label), None)) for label in pair)
    levels = ordered(of_point.values())
    numeric = are_numbers(levels.values())

    ax = prepared(ax, (5.2, 4.8))
    many = len(x) > MANY_MARKS
    style: dict[str, Any] = {
        "s": 5 if many else 20 if len(x) > 30 else 45,
        "linewidths": 0,
        "rasterized": many,
    }
    if len(levels) <= len(COLOURS):
        keys, entries = np.array(list(map(repr, of_point.values()))), []
        colours = ramp(len(levels)) if numeric else COLOURS
        names = literals([level_name(by, level) for level in levels.values()], 24)
        for index, (key, name) in enumerate(zip(levels, names, strict=True)):
            held = keys == key
            style |= {"color": colours[index], "marker": marker(index), "label": name}
            entries.append((ax.scatter(x[held], y[held], alpha=0.8, **style), name))
        legend(ax, entries, "lower right", title=factor_name(by), markerscale=2.5 if many else 1)
    elif numeric:
        norm = LogNorm() if spans_decades(list(levels.values())) else Normalize()
        # In study order the last level would cover the others.
        mixed = np.random.default_rng(0).permutation(len(x))
        shades = np.array(list(of_point.values()))[mixed]
        marks = ax.scatter(x[mixed], y[mixed], c=shades, cmap="viridis", norm=norm, **style)
        ax.figure.colorbar(marks, ax=ax, label=factor_name(by), format=level_formatter(by))
    else:  # Too many names for colours to tell apart.
        ax.scatter(x, y, color=colour(0), **style)
    low, high = min(x.min(), y.min()), max(x.max(), y.max())
    margin = 0.05 * (high - low) or 0.002
    limits = low - margin, high + margin
    ax.axline((low, low), slope=1, color=GUIDE, linewidth=1, zorder=0)
    ax.set(xlim=limits, ylim=limits)
    xlabel, ylabel = (f"Mean {metric_name(means.metric)} of {literal(n, 28)}" for n in pair)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    better = pair[1] if means.direction > 0 else pair[0]
    note = f"{literal(better, 24)} is better\nabove the line"
    ax.text(0.03, 0.97, note, transform=ax.transAxes, va="top", fontsize="small")
    return ax


def differences(
    results: Results,
    *,
    versus: str | None = None,
    by: str = "prevalence",
    metric: str = "auc",
    where: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each fuser's mean less that of one of them, along a factor.

    The numbers are those of `results.pooled(by)`. The bars are 95% intervals. Scattered points
    are drawn faintly, under the means of their bands.

    Parameters
    ----------
    results : Results
        A study's results, finished or not.
    versus : str or Fuser
        The fuser at zero; by default `avg`, or else the first.
    by : str
        The factor on the horizontal axis; by default the class balance.
    metric : str
        The metric to compare.
    where : dict, optional
        Levels that the points must have, such as `{"models": 4}`.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import tempfile
    >>> import fastrank as fr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ax = differences(fr.run("paper", f"{folder}/paper.h5"), by="models")
    >>> ax.get_ylabel()
    'Mean AUC minus that of avg'
    """
    return draw_differences(fuser_means(results, metric, where), versus, by, ax)


def baseline(means: FuserMeans) -> str:
    """The fuser that the others are measured from, unless one is named."""
    return "avg" if "avg" in means.fusers else means.fusers[0]


def draw_differences(
    means: FuserMeans,
    versus: Any,
    by: str,
    ax: Axes | None,
    key: str = "beside",
) -> Axes:
    """See `differences`. `key` is the legend's place."""
    base = baseline(means) if versus is None else known_ranker(versus, means.fusers, "fuser")
    groups = means.banded(by).groups(by)
    points = {repr(own[by]): members for own, members in groups}
    levels = ordered(own[by] for own, _ in groups)
    point_levels = {point: own[by] for point, own in means.levels(by).items()}
    in_bands = all(isinstance(level, Band) for level in levels.values())
    values = [level.middle if in_bands else level for level in levels.values()]
    numeric = are_numbers(values) and len(values) > 1

    ax = prepared(ax)
    entries: list[tuple[Any, str]] = []
    for index, fuser in enumerate(means.fusers):
        name = literal(fuser, 24)
        style: dict[str, Any] = {"color": colour(index), "label": name}
        if fuser == base:
            entries.append((ax.axhline(0, linewidth=1.5, zorder=1.5, **style), name))
            continue
        contrast = index, means.fusers.index(base)
        pooled = [means.pool(points[level], contrast) for level in levels]
        gain, error = np.array([(mean, critical_t(freedom) * se) for mean, se, freedom in pooled]).T
        dodge = 0.5 * ((index + 0.5) / len(means.fusers) - 0.5)
        x = np.array(values) if numeric else np.arange(len(values)) + dodge
        style["linestyle"] = dashes(index) if numeric else "none"
        many = len(x) > MANY_MARKS
        if in_bands:
            own = means.means(list(point_levels), contrast)
            dots = {"s": 8, "alpha": 0.3, "linewidths": 0, "rasterized": len(own) > MANY_MARKS}
            ax.scatter(list(point_levels.values()), own, color=colour(index), **dots)  # type: ignore[arg-type]
        if len(x) <= _MOST_ERROR_BARS or not numeric:
            style |= {"ms": 5 if len(x) <= _MOST_ERROR_BARS else 2, "rasterized": many}
            drawn: Any = ax.errorbar(x, gain, error, marker=marker(index), **style)
        else:
            (drawn,) = ax.plot(x, gain, linewidth=1.2, rasterized=many, **style)
            band = {"color": colour(index), "alpha": 0.2, "linewidth": 0, "rasterized": many}
            ax.fill_between(x, gain - error, gain + error, **band)  # type: ignore[arg-type]
        entries.append((drawn, name))
    if numeric:
        numeric_axis(ax.xaxis, by, sorted(set(point_levels.values())) if in_bands else values)
    else:
        label_levels(ax.xaxis, by, values)
        ax.set_xlim(-0.5, len(values) - 0.5)
    words = f"Mean {metric_name(means.metric)} minus that of {literal(base, 20)}"
    ax.set_ylabel(words if means.direction > 0 else f"{words}\n(lower is better)")
    legend(ax, entries, key)
    return ax
