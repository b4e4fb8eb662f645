"""Results as tidy pandas frames."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._base.errors import require
from .._base.limits import check_memory
from .._base.table import factor_columns
from ..kernels._arrays import F64s
from .estimates import Estimate, ranker_labels

if TYPE_CHECKING:
    import pandas

    from .._store.results_file import Results
    from .result import Result


def replicate_values(result: "Result") -> F64s:
    """Every kept number, as (replicates, metrics, rankers)."""
    return np.stack([result.metric(label) for label in result.metrics], axis=1)


def _long_frame(results: Sequence["Result"], models: int, numbered: bool) -> "pandas.DataFrame":
    pd = require("pandas", "analysis")
    points, blocks = [], []
    for result in results:
        points.append(result.factors)
        blocks.append(replicate_values(result))
    fusers, metrics = result.fusers, result.metrics
    rankers = ranker_labels(models, fusers)

    point = np.repeat(np.arange(len(blocks)), [block.size for block in blocks])
    replicate, metric, ranker = np.hstack([np.indices(b.shape).reshape(3, -1) for b in blocks])
    own_models = np.array([block.shape[2] - len(fusers) for block in blocks])[point]
    ranker += (ranker >= own_models) * (models - own_models)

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


def replicate_frame(result: "Result") -> "pandas.DataFrame":
    """See `Result.to_frame`."""
    return _long_frame([result], result.scenario.models, numbered=False)


def study_frame(results: "Results", per_replicate: bool) -> "pandas.DataFrame":
    """See `Results.to_frame`."""
    if not per_replicate:
        columns = [*results.factors, "point", *Estimate._fields, "replicates"]
        return results.summary().to_frame().reindex(columns=columns)
    stored = results._stored
    with stored.open() as reader:
        rows = reader.done() * (stored.models + len(results.fusers)) * len(results.metrics)
    if stored.options.keep == "all":
        size = 8 * (len(results.factors) + 10) * int(rows[stored.of_point].sum())
        check_memory(size, "convert one design point at a time, or leave out per_replicate")
    return _long_frame(results, int(stored.models.max()), numbered=True)
