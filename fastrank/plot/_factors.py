"""A study's means and levels, as the figures that compare fusers take them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from .._analysis.bands import are_numbers, spans_decades
from .._analysis.pooling import FuserMeans
from .._base.errors import InputError, shown
from .._base.table import Band, short_level
from .._results import Results
from .._simulation.design import describe, plain
from ._style import literal, literals

_MOST_TICKS = 8
#: About this many characters fit side by side under a small figure.
_TICK_ROOM = 38


def fuser_means(results: Any, metric: str, where: Mapping[str, Any] | None) -> FuserMeans:
    """The means of at least two fusers, at the points that have the levels in `where`."""
    if not isinstance(results, Results):
        raise InputError(
            f"results must come from fastrank.load or run, not be a {type(results).__name__}"
        )
    if len(results.fusers) < 2:
        raise InputError(f"this figure needs two fusers, and the study has {len(results.fusers)}")
    means = results.fuser_means(metric)
    if not means.begun():
        raise InputError(f"{results.path.name} has no replicates yet")
    return means if where is None else means.only(points_where(means.levels, where))


def points_where(
    levels_of: Callable[[list[str]], Mapping[int, dict[str, Any]]], where: Any
) -> list[int]:
    """The points that have the levels in `where`, given their levels of any factors."""
    if not isinstance(where, Mapping):
        raise InputError(f"where must be like {{'models': 4}}, not {shown(where)}")
    wanted = plain(where)
    points = [point for point, levels in levels_of(list(wanted)).items() if levels == wanted]
    if not points:
        raise InputError(f"no design point with replicates has {describe(wanted)}")
    return points


def ordered(levels: Iterable[Any]) -> dict[str, Any]:
    """The distinct levels by their `repr`: numbers and bands rising, others as they come."""
    found = {repr(level): level for level in levels}
    numbers = sorted(level for level in found.values() if are_numbers([level]))
    bands = sorted((b for b in found.values() if isinstance(b, Band)), key=lambda b: b.middle)
    return {repr(level): level for level in (*numbers, *bands)} | found


def level_name(factor: str, level: Any) -> str:
    """A level as readers see it."""
    if level is None:
        return "(none)"
    if factor == "prevalence" and isinstance(level, Band):
        return f"{level_name(factor, level.low)} to {level_name(factor, level.high)}"
    if factor == "prevalence" and isinstance(level, float):
        if 0 < level < 1e-5:
            return f"1 in {short_level(float(f'{1 / level:.3g}'))}"
        return f"{100 * level:.3g}%"
    return short_level(level)


def factor_name(factor: str) -> str:
    """A factor as an axis label."""
    return "Share of positives" if factor == "prevalence" else literal(factor)


def label_levels(axis: Axis, factor: str, levels: list[Any]) -> None:
    """Name the levels that stand at 0, 1, 2..., or as many of them as can be read."""
    across = isinstance(axis, XAxis)
    most = _MOST_TICKS * (1 if are_numbers(levels) and len(levels) > 12 else 3)
    places = range(0, len(levels), -(-len(levels) // most))
    names = literals([level_name(factor, levels[place]) for place in places], 20)
    slanted = across and len(names) * (max(map(len, names)) + 1) > _TICK_ROOM
    style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    size = {"fontsize": "small"} if len(names) > _MOST_TICKS else {}
    axis.set_ticks(places, names, minor=False, **style, **size)
    axis.set_label_text(factor_name(factor))


def level_formatter(factor: str) -> FuncFormatter:
    """Writes any number on a factor's scale as a level."""
    return FuncFormatter(lambda level, _: level_name(factor, round(float(level), 12)))


def numeric_axis(axis: Axis, factor: str, levels: list[Any]) -> None:
    """Scale and name an axis for rising levels."""
    log = spans_decades(levels)
    axis.axes.set(**{"xscale" if isinstance(axis, XAxis) else "yscale": "log" if log else "linear"})
    places = np.log(levels) if log else np.array(levels)
    names = [level_name(factor, level) for level in levels]
    if len(levels) < 2 or np.diff(places).min() >= np.ptp(places) / 7.5:
        axis.set_ticks(levels)
    elif log and levels[-1] <= 200 * levels[0]:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    if (
        isinstance(axis, XAxis)
        and min(len(names), _MOST_TICKS) * max(map(len, names)) > 1.2 * _TICK_ROOM
    ):
        axis.set_tick_params(labelrotation=35)
    axis.set_major_formatter(level_formatter(factor))
    axis.set_minor_formatter(NullFormatter())
    axis.set_label_text(factor_name(factor))
