"""Results as xarray Datasets, with the factors as dimensions."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.errors import require
from .._base.limits import check_memory
from .._base.table import Row, factor_columns
from .._engine.options import Options
from ..kernels._arrays import F64s

if TYPE_CHECKING:
    import xarray

    from .result import Result

#: The dimensions that each variable has after the factors.
_DIMENSIONS = {
    "mean": ("metric", "ranker"),
    "se": ("metric", "ranker"),
    "difference": ("metric", "fuser", "versus"),
    "difference_se": ("metric", "fuser", "versus"),
    "value": ("replicate", "metric", "ranker"),
}
#: Past so many cells for each point, and so many in all, the points form no grid.
_EMPTIEST, _FEW_CELLS = 8, 256
_TAKEN = (*_DIMENSIONS, "fuser", "repeat", "rank", "bin", "positive_counts", "negative_counts")


def _labels(levels: list[Any]) -> list[Any]:
    lacking = "" if any(isinstance(level, str) for level in levels) else np.nan
    return [lacking if level is None else level for level in levels]


def _axes(factors: Mapping[str, list[Any]], count: int) -> tuple[dict[str, Any], list[Any]]:
    """Each dimension's labels, and each point's place along them."""
    axes: dict[str, Any] = {}
    columns = []
    for name, column in factors.items():
        places = {level: place for place, level in enumerate(dict.fromkeys(column))}
        axes[name] = _labels(list(places))
        columns.append([places[level] for level in column])
    cells = [tuple(column[point] for column in columns) for point in range(count)]
    if len(set(cells)) < len(cells):
        seen: Counter[tuple[int, ...]] = Counter()
        for point, cell in enumerate(cells):
            cells[point] = (*cell, seen[cell])
            seen[cell] += 1
        axes["repeat" if axes else "point"] = range(max(seen.values()))
    if math.prod(map(len, axes.values())) > max(_EMPTIEST * count, _FEW_CELLS):
        return _axes({}, count)
    return axes, cells


def every_ranker(labels: Iterable[Sequence[str]], fusers: Sequence[str]) -> list[str]:
    """The models that any point has, and then the fusers, given each point's rankers."""
    models = (label for own in labels for label in own[: len(own) - len(fusers)])
    return [*dict.fromkeys(models), *fusers]


def dataset(
    options: Options,
    points: Sequence[Mapping[str, Any]],
    labels: Sequence[Sequence[str]],
    rows: Iterable[Row],
    values: Iterable[F64s] | None,
    longest: int | None = None,
    crossed: Collection[str] | None = None,
) -> "xarray.Dataset":
    """Summary rows, and any (replicates, metrics, rankers) of each point, which has some `labels`.

    The `crossed` factors, by default all, are dimensions if they form a grid. Others are
    coordinates.
    """
    xr = require("xarray", "analysis")
    factors = factor_columns(points, _TAKEN)
    names = dict.fromkeys(name for levels in points for name in levels)
    renamed = zip(names, factors, strict=True)
    dimensions = {free: factors[free] for n, free in renamed if crossed is None or n in crossed}
    axes, cells = _axes(dimensions, len(points))
    fusers = list(options.fusers)
    inner: dict[str, Any] = {
        "metric": list(options.metrics),
        "ranker": every_ranker(labels, fusers),
    }
    if len(fusers) > 1:
        inner |= {"fuser": fusers, "versus": fusers}
    if values is not None:
        inner["replicate"] = range(longest if longest is not None else len(values[0]))  # type: ignore[index]
    grid = tuple(map(len, axes.values()))
    shapes = {
        name: (*grid, *(len(inner[dimension]) for dimension in dimensions))
        for name, dimensions in _DIMENSIONS.items()
        if inner.keys() >= set(dimensions)
    }
    check_memory(
        8 * sum(map(math.prod, shapes.values())),
        "a Dataset has room for every combination of levels, so use to_frame() instead",
    )

    arrays = {name: np.full(shape, np.nan) for name, shape in shapes.items()}
    replicates, position = np.zeros(grid, np.int64), np.full(grid, -1)
    for point, cell in enumerate(cells):
        position[cell] = point
    metrics, rankers, among = (
        {label: place for place, label in enumerate(axis)}
        for axis in (inner["metric"], inner["ranker"], fusers)
    )
    for row in rows:
        cell = cells[row.get("point", 0)]
        replicates[cell] = row["replicates"]
        at = (*cell, metrics[row["metric"]])
        if row["versus"] is None:
            at += (rankers[row["ranker"]],)
            arrays["mean"][at], arrays["se"][at] = row["mean"], row["se"]
        else:
            a, b = among[row["ranker"]], among[row["versus"]]
            pairs = [a, b, a, b], [b, a, a, b]
            arrays["difference"][at][pairs] = row["mean"], -row["mean"], 0, 0
            arrays["difference_se"][at][pairs] = row["se"], row["se"], 0, 0
    for cell, own, block in zip(cells, labels, values or (), strict=False):
        done = replicates[cell]
        arrays["value"][cell][:done, :, [rankers[label] for label in own]] = block[:done]

    variables = {name: ((*axes, *_DIMENSIONS[name]), array) for name, array in arrays.items()}
    variables["replicates"] = tuple(axes), replicates
    coordinates = axes | inner | {"point": (tuple(axes), position)}
    for name in (name for name in factors if name not in axes):
        # An empty cell has the position -1, which picks the last level.
        levels = [*factors[name], None] if (position < 0).any() else factors[name]
        coordinates[name] = (
            tuple(axes),
            np.array(_labels(levels))[position],
        )
    return xr.Dataset(variables, coordinates, {"seed": str(options.seed)})  # type: ignore[no-any-return]


def add_counts(found: "xarray.Dataset", results: Sequence["Result"]) -> None:
    """Add each point's rank counts. Points whose bins differ lie along `bin`, and not `rank`."""
    grid, position = found["replicates"].dims, found["point"].values
    rankers = {label: place for place, label in enumerate(found["ranker"].values.tolist())}
    edges = [result.rank_edges for result in results]
    longest = max(edges, key=len)
    shape = (*position.shape, len(rankers), len(longest) - 1)
    check_memory(24 * math.prod(shape), "leave the counts out, or run with fewer bins")
    positive, negative = np.full((2, *shape), np.nan)
    starts = np.full((*position.shape, shape[-1]), np.nan)
    for cell in map(tuple, np.argwhere(position >= 0).tolist()):
        result = results[position[cell]]
        counts = result._counts()
        rows = [rankers[label] for label in result.rankers[: len(counts)]]
        positive[cell][rows, : counts.shape[1]] = counts
        negative[cell][rows, : counts.shape[1]] = result._negatives(counts)
        starts[cell][: counts.shape[1]] = edges[position[cell]][:-1]
    along = "rank" if all(np.array_equal(own, longest[: len(own)]) for own in edges) else "bin"
    found.coords["rank"] = longest[:-1] if along == "rank" else ((*grid, along), starts)
    for name, array in ("positive_counts", positive), ("negative_counts", negative):
        found[name] = (*grid, "ranker", along), array
