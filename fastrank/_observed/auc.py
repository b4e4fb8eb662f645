"""The area under the ROC curve, and any other metric."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import checked_fraction
from .._base.scores import Columns, MissingRule, ScoresLike
from .._rules.metrics import checked_metric
from ..kernels._arrays import F64s
from .inputs import checked_labelled, rows_of_groups
from .measures import check_rows_show, is_list_metric, mean_over_lists, measure
from .ranking import within_groups
from .units import Units, checked_units


def auc(
    labels: ArrayLike,
    scores: ScoresLike,
    positive: object = None,
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    *,
    missing: MissingRule = "error",
    lower: Columns = (),
    threads: int | None = None,
) -> float | F64s:
    """Find the chance that a positive outranks a negative, a tie counting a half.

    Parameters
    ----------
    labels : array_like of shape (N,)
        Each row's class, of which there must be two.
    scores : array_like of shape (N,) or (N, models), or a data frame
        Higher means more likely positive. A model that is worse than chance is not turned round.
    positive : object, optional
        The positive label. It is known for 0 and 1, for -1 and 1, and for booleans.
    sample_weight : array_like of shape (N,), optional
        The number of observations that each row stands for.
    max_fpr : float, optional
        Take the area only up to this false positive rate, in McClish's standardisation.
    missing : {"error", "drop", "last", "neutral", "absent"}
        A missing score is refused, or drops out of its column, or ranks last ("absent" too), or
        takes the middle rank ("neutral").
    lower : bool, or list of str or int
        The columns in which lower means positive, by name or by position from 0. True means all.
    threads : int, optional
        At most this many threads share the columns. By default all cores do.

    Returns
    -------
    float or ndarray of shape (models,)
        One number for scores of shape (N,), and otherwise each column's own AUC.

    Examples
    --------
    >>> auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    >>> auc(["ill", "well", "well"], [[9, 1], [2, 1], [3, 1]], positive="ill")
    array([1. , 0.5])
    """
    rate = 1 if max_fpr is None else checked_fraction("max_fpr", max_fpr, one=True)
    data = checked_labelled(labels, scores, positive, missing, sample_weight, lower=lower)
    weights, label = data.scores.weights, "auc" if rate == 1 else f"pauc@{rate}"
    if rate < 1:
        are_counts = weights is not None and not (weights % 1).any()
        check_rows_show(label, data.labels, Units(weights, are_counts))
    if weights is not None and data.scores.missing != "neutral":
        # No area depends on a class's total weight, and near 1 the totals' product is in range.
        tops = [weights[data.labels == side].max() for side in (False, True)]
        exponents = np.frexp(tops)[1][data.labels.view(np.uint8)]
        data.scores = replace(data.scores, weights=np.ldexp(weights, -exponents))
    areas = measure(data, [label], threads)[0]
    return float(areas[0]) if data.scores.flat else areas


def metric(
    labels: ArrayLike,
    scores: ScoresLike,
    metric: str | Callable[..., float],
    positive: object = None,
    *,
    missing: MissingRule = "error",
    lower: Columns = (),
    sample_weight: ArrayLike | None = None,
    counts: bool = False,
    groups: ArrayLike | None = None,
    threads: int | None = None,
) -> float | F64s:
    """Measure real scores by any metric.

    Parameters
    ----------
    labels : array_like of shape (N,)
        Each row's class, of which there must be two.
    scores : array_like of shape (N,) or (N, models), or a data frame
        Higher means more likely positive.
    metric : str or function
        A label such as ``"ap"``, ``"recall@50"`` or ``"tpr@0.01"``, or your own `@njit` function
        of the positives' ranks and N.
    positive, lower, threads
        As in `auc`.
    missing : {"error", "drop", "last", "neutral", "absent"}
        As in `auc`, but an "absent" positive earns nothing in a top-of-list metric.
    sample_weight : array_like of shape (N,), optional
        The number of observations that each row stands for. The K of ``recall@K`` counts those.
    counts : bool
        Whether all of those observations were seen. If the rows are only a sample of them, a rate
        far under one row's share of its class is refused.
    groups : array_like of shape (N,), optional
        Each row's group, such as its query or fold. A top-of-list metric is then the mean over the
        groups. A metric of rates, such as ``auc``, ``tpr`` or ``eer``, pools the groups, each row
        at the share of its own group that it outranks.

    Returns
    -------
    float or ndarray of shape (models,)
        One number for scores of shape (N,), and otherwise one for each column.

    Examples
    --------
    >>> metric([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], "recall@2")
    0.5
    >>> metric([1, 0, 0, 1], [9, 8, 2, 1], "mrr", groups=["q1", "q1", "q2", "q2"])
    0.75
    """
    label = checked_metric(metric)
    data = checked_labelled(
        labels, scores, positive, missing, sample_weight, lower=lower, groups=groups
    )
    check_rows_show(label, data.labels, checked_units(data.scores.weights, counts))
    if is_list_metric(label) and (groups is not None or data.scores.missing == "absent"):
        values = mean_over_lists(data, label, threads)
    else:
        if groups is not None:
            data.scores = within_groups(data.scores, rows_of_groups(data.groups, data.scores.size))
        values = measure(data, [label], threads)[0]
    return float(values[0]) if data.scores.flat else values
