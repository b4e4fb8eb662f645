"""Rankers' values with their intervals, one above another."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib.axes import Axes

from .._rules.metrics import direction
from ._style import COLOURS, legend, literal, metric_name, prepared


def draw_intervals(
    metric: str, rows: Iterable[Mapping[str, Any]], names: tuple[str, str], ax: Axes
) -> Axes:
    """A line for each row, the first on top. `names` say what its dot and its bar are."""
    found = list(rows)
    expected, low, high, observed = (
        [math.nan if row.get(key) is None else row[key] for row in found]
        for key in ("expected", "low", "high", "observed")
    )
    ax, places = prepared(ax), range(len(found))
    dots = ax.plot(expected, places, "o", color=COLOURS[0], zorder=3)
    entries: list[tuple[Any, str]] = [(dots[0], names[0])]
    if not all(map(math.isnan, low)):
        entries.append((ax.hlines(places, low, high, color=COLOURS[0], linewidth=2), names[1]))
    if not all(map(math.isnan, observed)):
        marks = ax.plot(observed, places, "D", color=COLOURS[5], mfc="none", ms=7, zorder=4)
        entries.append((marks[0], "observed"))
    ax.set_yticks(places, [literal(row["fuser"], 28) for row in found])
    lower = "" if direction(metric) > 0 else " (lower is better)"
    ax.set(ylim=(len(found) - 0.5, -0.5), xlabel=literal(metric_name(metric)) + lower)
    ax.grid(axis="y", linewidth=0.5, alpha=0.4)
    ax.locator_params(axis="x", nbins=7)
    legend(ax, entries, "above")
    return ax
