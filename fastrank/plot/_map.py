"""The map of the winning fuser over two factors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from .._analysis.bands import are_numbers
from .._analysis.pooling import FuserMeans
from .._base.errors import InputError
from .._results import Results
from ._factors import fuser_means, label_levels, numeric_axis, ordered
from ._style import (
    COLOURS,
    GUIDE,
    MANY_MARKS,
    colour,
    legend,
    literal,
    marker,
    metric_name,
    prepared,
)

_SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
#: Cells have room for words up to this many columns and rows.
_WORDY = 6, 10
#: About this many characters of names fit across a small map.
_NAME_ROOM = 40
_HATCH = "///"


def winner_map(
    results: Results,
    x: str,
    y: str,
    *,
    metric: str = "auc",
    where: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The best fuser at each pair of two factors' levels, as `results.winners([x, y])` has it.

    A cell is pale and hatched where the lead is not `clear`, and blank where the design has
    no point or it has not been run. Large cells also give the winner's name and its lead. Over two
    scattered factors each point is a mark, which is hollow where its lead is not clear.

    Parameters
    ----------
    results : Results
        A study's results, finished or not.
    x : str
        The factor across: one of the study's, or any of the four class sizes.
    y : str
        The factor upwards. The points that differ only in other factors are averaged.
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
    ...     ax = winner_map(fr.run("paper", f"{folder}/paper.h5"), "negatives", "models")
    >>> ax.get_ylabel()
    'models'
    """
    return draw_map(fuser_means(results, metric, where), x, y, ax)


def _lead_text(lead: float) -> str:
    if not lead:
        return "tie"
    return f"{lead:+.4f}" if lead >= 1e-4 else f"{lead:+.1e}".replace("e-0", "e-")


def _tint(hue: str, strength: float) -> tuple[float, ...]:
    return tuple(1 - strength * (1 - part) for part in to_rgb(hue))


def _draw_points(means: FuserMeans, x: str, y: str, ax: Axes | None, key: str) -> Axes:
    rows, entries = means.winners([x, y]), list[tuple[Any, str]]()
    ax, size = prepared(ax), min(40, max(4, 4000 / len(rows)))
    for index, fuser in enumerate(means.fusers):
        style: dict[str, Any] = {"s": size, "marker": marker(index), "edgecolor": colour(index)}
        style |= {"linewidths": 0.7, "rasterized": len(rows) > MANY_MARKS}
        for clear in False, True:
            held = [row for row in rows if (row["winner"], row["clear"]) == (fuser, clear)]
            places = ([row.factors[name] for row in held] for name in (x, y))
            marks = ax.scatter(*places, facecolor=colour(index) if clear else "none", **style)
        if any(row["winner"] == fuser for row in rows):
            entries.append((marks, literal(fuser, 24)))
    if not all(row["clear"] for row in rows):
        entries.append((ax.scatter([], [], fc="none", ec=GUIDE, s=size), "too close to call"))
    for axis, name in (ax.xaxis, x), (ax.yaxis, y):
        numeric_axis(axis, name, sorted({row.factors[name] for row in rows}))
    legend(ax, entries, key, title=f"Best by {metric_name(means.metric)}")
    return ax


def draw_map(
    means: FuserMeans,
    x: str,
    y: str,
    ax: Axes | None,
    key: str = "beside",
) -> Axes:
    """See `winner_map`. `key` is the legend's place."""
    if x == y:
        raise InputError(f"x and y are both {x!r}; choose two different factors")
    places_of = means.levels([x, y]).values()
    if all(map(means.is_scattered, (x, y))) and all(
        are_numbers(found.values()) for found in places_of
    ):
        return _draw_points(means, x, y, ax, key)
    rows = means.banded([x, y]).winners([x, y])
    levels = {name: ordered(row.factors[name] for row in rows) for name in (x, y)}
    places = {name: {k: i for i, k in enumerate(found)} for name, found in levels.items()}
    centres = np.array([[places[n][repr(row.factors[n])] for n in (x, y)] for row in rows])
    winner, clear = (np.array([row[name] for row in rows]) for name in ("winner", "clear"))
    winners = [fuser for fuser in means.fusers if fuser in winner]
    # A fuser has the same colour in every figure, for as long as there are colours enough.
    order = means.fusers if len(means.fusers) <= len(COLOURS) else winners
    across, up = len(levels[x]), len(levels[y])

    ax = prepared(ax)
    entries: list[tuple[Any, str]] = []
    fine = max(across, up) > 30
    for fuser in winners:
        hue, name = colour(order.index(fuser)), literal(fuser, 24)
        sure = {"facecolor": hue, "edgecolor": "white", "label": name}
        unsure = {"facecolor": _tint(hue, 0.3), "edgecolor": _tint(hue, 0.6), "hatch": _HATCH}
        for held, style in (clear, sure), (~clear, unsure):
            cells = PolyCollection(
                list(centres[(winner == fuser) & held, None] + _SQUARE),
                linewidth=0 if fine or style is unsure else 1,
                antialiased=not fine,
                rasterized=len(rows) > MANY_MARKS,
            )
            ax.add_collection(cells)
            cells.set(**style)
        entries.append((Patch(facecolor=hue), name))
    if not clear.all():
        entries.append((Patch(fc="white", ec=GUIDE, hatch=_HATCH), "too close to call"))
    if across <= _WORDY[0] and up <= _WORDY[1]:
        named = across * max(map(len, winners)) <= _NAME_ROOM
        for (left, bottom), row in zip(centres.tolist(), rows, strict=True):
            dark = row["clear"] and colour(order.index(row["winner"])) in (COLOURS[0], COLOURS[-1])
            lead = _lead_text(row["lead"])
            words = f"{literal(row['winner'])}\n{lead}" if named else lead
            ink = "white" if dark else "black"
            ax.text(left, bottom, words, ha="center", va="center", fontsize="small", color=ink)
    label_levels(ax.xaxis, x, list(levels[x].values()))
    label_levels(ax.yaxis, y, list(levels[y].values()))
    ax.set(xlim=(-0.5, across - 0.5), ylim=(-0.5, up - 0.5))
    ax.spines[:].set_visible(False)
    legend(ax, entries, key, title=f"Best by {metric_name(means.metric)}")
    return ax
