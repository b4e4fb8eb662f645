"""Any metric of real scores, by the kernels that measure simulated ones."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .._base.containers import Mask
from .._base.errors import InputError
from .._rules.metrics import check_metric_fits, failure, kind_of, metric_rows
from ..kernels._arrays import F64s, U32s
from ..kernels._columns import column_aucs, weighted_curve
from ..kernels._pass.measure import curve_metric
from .inputs import Labelled
from .ranking import as_midranks, each_batch

_UNWEIGHTED = np.empty(0)


def curve_of(ranks: U32s, labels: Mask, weights: F64s | None = None) -> F64s:
    """The ROC curve's (false, true positives) vertices: (0, 0), then one for each tie."""
    curve = np.empty((len(ranks) + 1, 2))
    weights = _UNWEIGHTED if weights is None else weights
    return curve[: weighted_curve(ranks, labels.view(np.uint8), weights, curve)]


def rows_needed(metric: str) -> float:
    """The fewest rows that a checked metric can be measured on, such as the K of `recall@K`."""
    kind, argument = kind_of(metric)
    return kind.needs(argument)


def rescaled(curve: F64s, counts: tuple[int, int]) -> F64s:
    """A curve's nearest match among other numbers of (positives, negatives)."""
    return np.asarray(np.rint(curve * (counts[::-1] / curve[-1])))


def curve_measurer(metrics: Sequence[str], negatives: float) -> Callable[[F64s], list[float]]:
    """A function that gives checked metrics of any curve that ends at this many negatives."""
    named = ["pauc@1" if metric == "auc" else metric for metric in metrics]
    rows = [(int(kind), limit) for kind, limit in metric_rows(named, negatives).tolist()]

    def measurer(curve: F64s) -> list[float]:
        values = [curve_metric(curve, kind, limit) for kind, limit in rows]
        if not math.isfinite(sum(values)):
            raise failure(metrics[int(np.isfinite(values).argmin())])
        return values

    return measurer


def measure_ranks(
    ranks: U32s, labels: Mask, metrics: Sequence[str], weights: F64s | None = None
) -> F64s:
    """Checked metrics as (metrics, rankers), of doubled midranks given as (rankers, N)."""
    if ranks.shape[1] != len(labels):
        raise ValueError("the ranks and the labels differ in length")
    ranks, labels = np.ascontiguousarray(ranks), np.ascontiguousarray(labels)
    out = np.empty((len(metrics), len(ranks)))
    on_curve = {}
    for index, metric in enumerate(metrics):
        check_metric_fits(metric, len(labels))
        if metric == "auc" and weights is None:
            column_aucs(ranks, labels.view(np.uint8), int(np.count_nonzero(labels)), out[index])
        else:
            on_curve[index] = metric
    for ranker in range(len(ranks) if on_curve else 0):
        curve = curve_of(ranks[ranker], labels, weights)
        measurer = curve_measurer(list(on_curve.values()), float(curve[-1, 0]))
        out[list(on_curve), ranker] = measurer(curve)
    return out


def measure(data: Labelled, metrics: Sequence[str], threads: int | None = None) -> F64s:
    """Checked metrics as (metrics, models). A dropped score costs only its own model the row."""
    labels, scores, weights = data.labels, data.scores, data.weights
    out = np.empty((len(metrics), scores.models))

    def whole_batch(batch: slice, ranks: U32s) -> None:
        out[:, batch] = measure_ranks(ranks, labels, metrics, weights)

    def model_by_model(batch: slice, ranks: U32s) -> None:
        for model, row in enumerate(ranks, batch.start):
            kept = row > 0
            if labels[kept].all() or not labels[kept].any():
                where = "" if scores.flat else f" in {scores.called(model)}"
                raise InputError(f"only one class is left{where} once missing scores are dropped")
            out[:, model : model + 1] = measure_ranks(
                as_midranks(row[kept], scores)[None],
                labels[kept],
                metrics,
                None if weights is None else weights[kept],
            )

    each_batch(scores, whole_batch if scores.absent is None else model_by_model, threads)
    return out
