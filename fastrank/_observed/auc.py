"""The area under the ROC curve, and any other metric."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base.checks import share
from .._rules.metrics import checked_metric
from .inputs import checked_groups, checked_labelled
from .measures import measure
from .ranking import within_groups


def auc(
    labels: Any,
    scores: Any,
    positive: Any = None,
    sample_weight: Any = None,
    max_fpr: float | None = None,
    *,
    missing: str = "error",
    threads: int | None = None,
) -> Any:
    """The chance that a positive outranks a negative, a tie counting a half.

    Scores of shape (N,) give a float, and (N, models) an array with each column's own AUC.

    Args:
        labels: Each row's class, of which there must be two.
        scores: Higher means more likely positive. A worse than chance model is not flipped.
        positive: The positive label. It is known for 0 and 1, -1 and 1, and booleans.
        sample_weight: How many times each row counts.
        max_fpr: Take the area up to this false positive rate, in McClish's standardisation.
        missing: Missing scores are an `"error"`, or they `"drop"` out of their column, rank
            `"last"` (`"absent"` too), or take the `"neutral"` middle rank.
        threads: At most this many share the columns. By default all cores.

    >>> auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    >>> auc(["ill", "well", "well"], [[9, 1], [2, 1], [3, 1]], positive="ill")
    array([1. , 0.5])
    """
    rate = 1 if max_fpr is None else share("max_fpr", max_fpr, one=True)
    data = checked_labelled(labels, scores, positive, missing, sample_weight)
    if data.weights is not None:
        # No area depends on a class's total weight, and near 1 the totals' product is in range.
        tops = [data.weights[data.labels == side].max() for side in (False, True)]
        exponents = np.frexp(tops)[1][data.labels.view(np.uint8)]
        data = replace(data, weights=np.ldexp(data.weights, -exponents))
    areas = measure(data, ["auc" if rate == 1 else f"pauc@{rate}"], threads)[0]
    return float(areas[0]) if data.scores.flat else areas


def metric(
    labels: Any,
    scores: Any,
    metric: Any,
    positive: Any = None,
    *,
    missing: str = "error",
    groups: Any = None,
    threads: int | None = None,
) -> Any:
    """Any metric of real scores: a float for (N,) scores, and an array for (N, models).

    Args:
        labels: Each row's class.
        scores: Higher means more likely positive.
        metric: A label such as `ap`, `recall@50` or `bedroc@20`, or your own `@njit` function of
            the positives' ranks and N.
        positive: As in `auc`.
        missing: As in `auc`.
        groups: Each row's group. Scores are then ranked within their group, and the groups are
            pooled by the share of its group that each row outranks.
        threads: As in `auc`.

    >>> metric([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], "recall@2")
    0.5
    """
    label, data = checked_metric(metric), checked_labelled(labels, scores, positive, missing)
    if groups is not None:
        members = checked_groups(groups, data.scores.size)
        data = replace(data, scores=within_groups(data.scores, members))
    values = measure(data, [label], threads)[0]
    return float(values[0]) if data.scores.flat else values
