"""Metrics' labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import choice, decimal, listed, share, whole
from .._base.errors import InputError, shown
from .._base.limits import MAX_METRICS, MAX_OBSERVATIONS

#: Each metric with an example, in the order of the kernel's kinds.
_EXAMPLES = {
    "auc": "auc",
    "tpr": "tpr@0.001",
    "pauc": "pauc@0.1",
    "ap": "ap",
    "precision": "precision@50",
}


def checked_metric(label: Any) -> str:
    """A metric's label in its one spelling."""
    word, at, argument = str(label).partition("@")
    name = choice("metric", word, _EXAMPLES)
    if not at and name == _EXAMPLES[name]:
        return name
    try:
        number = float(argument)
    except ValueError:
        number = None
    if number is None or name == _EXAMPLES[name]:
        raise InputError(f"cannot read the metric {shown(label)}; write it like {_EXAMPLES[name]}")
    if name == "precision":
        return f"precision@{whole('the k of precision@k', number, 1, MAX_OBSERVATIONS)}"
    rate = share(f"the false positive rate in {label}", number, zero=name == "tpr", one=True)
    return f"{name}@{np.format_float_positional(rate, trim='-')}"


def checked_metrics(labels: Any) -> tuple[str, ...]:
    """Accept a list of labels, or one comma-separated string. `auc` always comes first."""
    labels = () if labels is None else labels
    items = labels.split(",") if isinstance(labels, str) else listed(labels)
    whole("the number of metrics", len(items), 0, MAX_METRICS)
    return tuple(dict.fromkeys(["auc", *map(checked_metric, items)]))


def check_metric_fits(label: str, observations: int) -> None:
    """Refuse precision at more observations than there are."""
    if label.startswith("precision@") and int(label.partition("@")[2]) > observations:
        raise InputError(f"{label} needs more than the {observations:,} observations there are")


def metric_rows(labels: Sequence[str], negatives: float) -> NDArray[np.float64]:
    """Each metric's (kind, limit), as `curve_metric` takes them."""
    rows = []
    for label in labels:
        name, _, argument = label.partition("@")
        limit = float(argument or 0)
        if name in ("tpr", "pauc"):
            limit = float(decimal(limit) * decimal(negatives))
        rows.append((list(_EXAMPLES).index(name), limit))
    return np.array(rows, np.float64)
