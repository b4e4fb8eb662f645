"""Results as tidy pandas frames."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.errors import require
from .._base.table import factor_columns
from ..kernels._arrays import F64s

if TYPE_CHECKING:
    import pandas


def replicate_frame(
    values: Iterable[tuple[Mapping[str, Any], Sequence[str], F64s]],
    metrics: Sequence[str],
    rankers: Sequence[str],
    numbered: bool,
) -> "pandas.DataFrame":
    """A row for each number, from each point's levels, rankers and `replicate_values`."""
    pd = require("pandas", "analysis")
    points, labels, blocks = zip(*values, strict=True)
    places = {label: place for place, label in enumerate(rankers)}

    point = np.repeat(np.arange(len(blocks)), [block.size for block in blocks])
    replicate, metric, ranker = np.hstack([np.indices(b.shape).reshape(3, -1) for b in blocks])
    codes = np.array([places[label] for own in labels for label in own])
    ranker = codes[ranker + np.cumsum([0, *map(len, labels)])[point]]

    columns = {}
    for name, levels in factor_columns(points, taken=["value"]).items():
        columns[name] = pd.Series(levels).array.take(point)
    if numbered:
        columns["point"] = point
    columns["replicate"] = replicate
    columns["metric"] = pd.Categorical.from_codes(metric, metrics)
    columns["ranker"] = pd.Categorical.from_codes(ranker, rankers)
    columns["value"] = np.concatenate(blocks, axis=None)
    return pd.DataFrame(columns, copy=False)
