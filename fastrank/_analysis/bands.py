"""Scattered factors, whose levels are pooled in bands because no two points share one."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._base.table import Band, Table
from .pooling import FuserMeans

SIZES = "observations", "positives", "negatives", "prevalence"
#: A factor with no more levels than this is read level by level.
FEW_LEVELS = 12
_BANDS = 6
_LEAST_IN_A_BAND = 4


def are_numbers(levels: Iterable[Any]) -> bool:
    """Whether some levels can stand on a numeric axis."""
    return all(type(level) in (int, float) for level in levels)


def spans_decades(levels: Sequence[Any]) -> bool:
    """Whether rising levels would crowd at the low end of a linear axis."""
    low, middle, high = levels[0], levels[(len(levels) - 1) // 2], levels[-1]
    return bool(low > 0 and high >= 20 * low and high >= 4 * middle)


def is_grid(points: Sequence[Mapping[str, Any]], names: Iterable[str]) -> bool:
    """Whether the points fill a fair part of the cross of some factors' levels."""
    cells = 1
    for name in names:
        cells *= len({repr(levels.get(name)) for levels in points})
    return cells <= 2 * len(points)


def scattered_factors(
    points: Sequence[Mapping[str, Any]], ranges: Sequence[str], inferred: Sequence[str]
) -> list[str]:
    """The ranges, and what differs between listed scenarios that form no grid."""
    names = list(ranges)
    sizes = [name for name in inferred if name in SIZES][:1]  # The others may only restate it.
    if not is_grid(points, [n for n in inferred if n not in (*SIZES, "mean_auc")] + sizes):
        columns = {name: [levels[name] for levels in points if name in levels] for name in inferred}
        names += [n for n, c in columns.items() if are_numbers(c) and len(set(c)) > FEW_LEVELS]
    return list(dict.fromkeys(names + ["prevalence"] * any(name in SIZES for name in names)))


def column(means: FuserMeans, name: str) -> list[Any]:
    """A factor's level at every point, begun or not."""
    usual = means.prevalence[means.of_point].round(12).tolist()
    pairs = zip(means.factors, usual, strict=True)
    return [levels.get(name, share if name == "prevalence" else None) for levels, share in pairs]


def banded(means: FuserMeans, names: Collection[str]) -> FuserMeans:
    """The same means, with some factors' levels in bands that hold equally many points."""
    factors = [dict(levels) for levels in means.factors] if names else means.factors
    for name in names:
        levels = column(means, name)
        numbers = np.sort([level for level in levels if are_numbers([level])])
        if len(set(numbers)) <= FEW_LEVELS:
            continue
        count = min(_BANDS, len(numbers) // _LEAST_IN_A_BAND)
        lows = np.unique(numbers[np.arange(count) * len(numbers) // count])
        bands = [Band(part.tolist()) for part in np.split(numbers, numbers.searchsorted(lows[1:]))]
        for own, level in zip(factors, levels, strict=True):
            if are_numbers([level]):
                own[name] = bands[int(lows.searchsorted(level, "right")) - 1]
    return dataclasses.replace(means, factors=factors)


def in_order(table: Table) -> Table:
    """Pooled rows with their bands rising, since scattered points meet them in no order."""
    places: dict[str, int] = {}

    def key(row: Any) -> list[float]:
        return [
            level.middle if isinstance(level, Band) else places.setdefault(repr(level), len(places))
            for level in row.factors.values()
        ]

    if not any(isinstance(level, Band) for row in table for level in row.factors.values()):
        return table
    return Table(sorted(table, key=key))
