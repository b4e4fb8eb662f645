"""A study's means and levels, as the figures that compare fusers take them."""

from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib.axis import Axis, XAxis

from .._analysis.pooling import FuserMeans
from .._base.errors import InputError, shown
from .._base.table import level_text
from .._rules.fuser import checked_fusers
from .._simulation.design import describe, plain
from .._store.results_file import Results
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
    if not means.fusers:
        raise InputError(f"{results.path.name} has no replicates yet")
    if where is None:
        return means
    if not isinstance(where, Mapping):
        raise InputError(f"where must be like {{'models': 4}}, not {shown(where)}")
    wanted = plain(where)
    points = [point for point, levels in means.levels(list(wanted)).items() if levels == wanted]
    if not points:
        raise InputError(f"no design point with replicates has {describe(wanted)}")
    return means.only(points)


def fuser_label(means: FuserMeans, fuser: Any) -> str:
    """The label of one of the study's fusers, however it is spelt."""
    label = fuser if fuser in means.fusers else checked_fusers([fuser])[0].label
    if label not in means.fusers:
        raise InputError(f"the study has no fuser {label!r}; choose from {', '.join(means.fusers)}")
    return str(label)


def are_numbers(levels: Iterable[Any]) -> bool:
    """Whether some levels can stand on a numeric axis."""
    return all(type(level) in (int, float) for level in levels)


def ordered(levels: Iterable[Any]) -> dict[str, Any]:
    """The distinct levels by their `repr`: numbers rising, others in order of first use."""
    found = {repr(level): level for level in levels}
    numbers = sorted(level for level in found.values() if are_numbers([level]))
    return {repr(level): level for level in numbers} | found


def level_name(factor: str, level: Any) -> str:
    """A level as readers see it."""
    if level is None:
        return "(none)"
    if factor == "prevalence" and isinstance(level, float):
        return f"{100 * level:.3g}%"
    return f"{level:.6g}" if isinstance(level, float) else level_text(level)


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
