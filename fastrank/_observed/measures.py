"""Any metric of real scores, by the kernels that measure simulated ones."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .._base.containers import Mask
from .._base.errors import InputError
from .._base.limits import MAX_OBSERVATIONS
from .._rules.metrics import Kind, beyond_the_rows, check_metric_fits, failure, kind_of, metric_rows
from ..kernels._arrays import F64s, U32s
from ..kernels._columns import column_aucs, weighted_curve
from ..kernels._pass.measure import curve_metric
from .inputs import Labelled, rows_of_groups
from .ranking import as_midranks, doubled_ranks, each_batch
from .units import Units

_UNWEIGHTED = np.empty(0)
#: A rank so low that no metric gives it any weight, but which a float still holds exactly.
_OUT_OF_REACH = 2.0**52


def curve_of(ranks: U32s, labels: Mask, weights: F64s | None = None) -> F64s:
    """The ROC curve's (false, true positives) vertices: (0, 0), then one for each tie."""
    curve = np.empty((len(ranks) + 1, 2))
    weights = _UNWEIGHTED if weights is None else weights
    return curve[: weighted_curve(ranks, labels.view(np.uint8), weights, curve)]


def rows_needed(metric: str) -> float:
    """The fewest rows that a checked metric can be measured on, such as the K of `recall@K`."""
    kind, argument = kind_of(metric)
    return kind.needs(argument)


def rescaled(curve: F64s, counts: tuple[float, float], whole: bool = True) -> F64s:
    """A curve among other numbers of (positives, negatives), with `whole` numbers if need be."""
    curve = curve / curve[-1] * counts[::-1]
    return np.asarray(np.rint(curve) if whole else curve)


def is_list_metric(metric: str) -> bool:
    """Whether a checked metric is about places in a list, and not about each class's rates."""
    kind = kind_of(metric)[0]
    return not kind.placed and not kind.of_rates


def _list_metric(curve: F64s, kind: Kind, limit: float, unlisted: F64s) -> float:
    """A list's metric, given the curve of the rows in it and the (negatives, positives) it lacks.

    A list with nothing to find scores 0, as in trec_eval, or NaN where that would mean nothing.
    """
    negatives, positives = curve[-1] + unlisted
    if not positives or (not negatives and kind.needs_negatives):
        return kind.without_positives
    if not curve[-1, 1] and not kind.needs_every_rank:
        return 0.0
    # Positives that the list lacks come last, and where that would earn credit, out of reach.
    gap = _OUT_OF_REACH if unlisted[1] and not kind.needs_every_rank else 0
    curve = np.vstack([curve, (negatives + gap, curve[-1, 1]), (negatives + gap, positives)])
    # An enrichment's share of the list must not count the gap.
    size = negatives + positives
    shrink = size / (size + gap) if kind.takes_share else 1
    value = float(shrink * curve_metric(curve, kind.code, limit * shrink))
    return value if math.isfinite(value) else math.inf


def curve_measurer(metrics: Sequence[str], negatives: float) -> Callable[..., list[float]]:
    """A function that gives checked metrics of any curve that ends at this many negatives.

    For list metrics, it may also be given the (negatives, positives) that the list lacks.
    """
    named = ["pauc@1" if metric == "auc" else metric for metric in metrics]
    limits = metric_rows(named, negatives)[:, 1].tolist()
    rows = [(kind_of(metric)[0], limit) for metric, limit in zip(named, limits, strict=True)]

    def measurer(curve: F64s, unlisted: F64s | None = None) -> list[float]:
        if unlisted is None:
            values = [curve_metric(curve, kind.code, limit) for kind, limit in rows]
        else:
            values = [_list_metric(curve, kind, limit, unlisted) for kind, limit in rows]
        for metric, value in zip(metrics, values, strict=True):
            if math.isinf(value) or (unlisted is None and math.isnan(value)):
                raise failure(metric)
        return values

    return measurer


def _check_weights(metric: str, labels: Mask, weights: F64s | None) -> None:
    counts_places = kind_of(metric)[0].needs_whole_positives
    if weights is not None and counts_places and (weights[labels] % 1).any():
        raise InputError(f"{metric} gives each positive a place, so their weights must be whole")
    if weights is not None and counts_places and weights.sum() > MAX_OBSERVATIONS:
        raise InputError(f"the weights add up to more than {MAX_OBSERVATIONS:,}, the limit")


def check_rows_show(metric: str, labels: Mask, units: Units) -> None:
    """Refuse a checked metric that has no meaning, or of which these rows show nothing."""
    check_metric_fits(metric, math.inf)
    if why := beyond_the_rows(metric, *units.resolution(labels)):
        raise InputError(why)


def measure_list(
    ranks: U32s, labels: Mask, metrics: Sequence[str], weights: F64s | None, unlisted: Mask | None
) -> list[float]:
    """Checked list metrics of one ranker's doubled midranks, in which a dropped row has 0.

    The list may be of any length and hold one class. Its `unlisted` rows earn nothing.
    """
    for metric in metrics:
        _check_weights(metric, labels, weights)
    counts = (ranks > 0) * (1.0 if weights is None else weights)
    lacking = np.zeros(len(ranks)) if unlisted is None else counts * unlisted
    curve = curve_of(ranks, labels, counts - lacking)
    return curve_measurer(metrics, 0)(curve, np.bincount(labels, lacking, minlength=2))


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
        check_metric_fits(metric, len(labels) if weights is None else round(weights.sum()))
        _check_weights(metric, labels, weights)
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
    labels, scores, weights = data.labels, data.scores, data.scores.weights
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


def mean_over_lists(data: Labelled, metric: str, threads: int | None = None) -> F64s:
    """Each model's mean of a checked list metric, every group being one list."""
    values = []
    for rows in rows_of_groups(data.groups, data.scores.size):
        part = data.scores.rows(rows)
        for model, ranks in enumerate(doubled_ranks(part, threads)):
            unlisted = part.gaps(model) if part.missing == "absent" else None
            own = as_midranks(ranks, part)
            values += measure_list(own, data.labels[rows], [metric], part.weights, unlisted)
    by_list = np.reshape(values, (-1, data.scores.models))
    if np.isnan(by_list).all(axis=0).any():
        raise InputError(f"{metric} needs a group that holds both classes")
    return np.asarray(np.nanmean(by_list, axis=0))
