"""Scattered factors, whose levels are pooled in bands because no two points share one."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._base.table import Band

SIZES = "prevalence", "observations", "positives", "negatives"
#: A factor with no more levels than this is read level by level.
_FEW_LEVELS = 12
_BANDS = 6
_LEAST_IN_A_BAND = 4


def are_numbers(levels: Iterable[Any]) -> bool:
    """Whether some levels can stand on a numeric axis."""
    return all(type(level) in (int, float) and math.isfinite(level) for level in levels)


def spans_decades(levels: Sequence[Any]) -> bool:
    """Whether rising levels would crowd at the low end of a linear axis."""
    low, middle, high = levels[0], levels[(len(levels) - 1) // 2], levels[-1]
    return bool(low > 0 and high >= 20 * low and high >= 4 * middle)


def _is_grid(points: Sequence[Mapping[str, Any]], names: Iterable[str]) -> bool:
    """Whether the points fill a fair part of the cross of some factors' levels."""
    cells = math.prod(len({repr(levels.get(name)) for levels in points}) for name in names)
    return cells <= 2 * len(points)


def scattered_factors(
    points: Sequence[Mapping[str, Any]], ranges: Sequence[str], inferred: Sequence[str]
) -> list[str]:
    """The ranges, and what differs between listed scenarios that form no grid."""
    names = list(ranges)
    sizes = [name for name in inferred if name in SIZES][:1]  # The others may only restate it.
    if not _is_grid(points, [n for n in inferred if n not in (*SIZES, "mean_auc")] + sizes):
        columns = {name: [levels[name] for levels in points if name in levels] for name in inferred}
        names += [n for n, c in columns.items() if are_numbers(c) and len(set(c)) > _FEW_LEVELS]
    if any(name in SIZES for name in names):
        names.append("prevalence")
    return list(dict.fromkeys(names))


def in_bands(levels: list[Any]) -> list[Any]:
    """Each point's band, if the levels are many. The bands hold equally many points."""
    numbers = np.sort([level for level in levels if are_numbers([level])])
    if len(set(numbers)) <= _FEW_LEVELS:
        return levels
    count = min(_BANDS, len(numbers) // _LEAST_IN_A_BAND)
    lows = np.unique(numbers[np.arange(count) * len(numbers) // count])
    bands = [Band(part.tolist()) for part in np.split(numbers, numbers.searchsorted(lows[1:]))]
    return [
        bands[int(lows.searchsorted(level, "right")) - 1] if are_numbers([level]) else level
        for level in levels
    ]
