"""The area under the ROC curve."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base.checks import share
from .inputs import checked_labelled
from .measures import measure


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
            `"last"`, or take the `"neutral"` middle rank.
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
