"""Labels and groups, checked once at the edge together with their scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import is_list
from .._base.containers import Column, Mask, check_same_order
from .._base.errors import InputError, shown
from .._base.scores import Columns, Scores, checked_scores, full_row_values, row_values


def one_column(data: Any, missing: str, name: str = "scores") -> Scores:
    """Accept one model's scores."""
    scores = checked_scores(data, missing, name=name)
    if not scores.flat and scores.models != 1:
        raise InputError(f"{name} must be one model's scores, not {scores.models:,} columns")
    return scores


def _sortable(name: str, groups: Any, size: int) -> Column:
    values = full_row_values(name, groups, size)
    if values.dtype.kind != "O":
        return values
    codes: dict[Any, int] = {}
    try:
        return np.array([codes.setdefault(value, len(codes)) for value in values])
    except TypeError as error:
        raise InputError(f"{name} must hold a name or number for each row: {error}") from None


def checked_clusters(cluster: Any, size: int) -> Column | None:
    """Each row's cluster as a number from 0, if there are clusters."""
    if cluster is None:
        return None
    return np.unique(_sortable("cluster", cluster, size), return_inverse=True)[1]


def rows_of_groups(groups: Any, size: int) -> list[Any]:
    """The rows of each group as they first appear, given each row's group. None makes one group."""
    if groups is None:
        return [slice(None)]
    values = _sortable("groups", groups, size)
    order = values.argsort(kind="stable")
    values = values[order]
    members = np.split(order, np.flatnonzero(values[1:] != values[:-1]) + 1)
    return sorted(members, key=lambda rows: rows[0])


def partial_labels(labels: Any, positive: Any, size: int) -> tuple[Mask, Mask]:
    """Which rows are positive, and which have a label. Unless all do, none need be negative."""
    values, absent = row_values("labels", labels, size)
    known, positives = np.ones(size, bool) if absent is None else ~absent, np.zeros(size, bool)
    if not known.any():
        raise InputError("no row has a label")
    given, wanted = values[known], 1 if positive is None else positive
    only_positives = not known.all() and not is_list(wanted) and np.all(given == wanted)
    positives[known] = only_positives or checked_labels(given, positive)
    return positives, known


def checked_labels(labels: Any, positive: Any = None, size: int | None = None) -> Mask:
    """Which of `size` rows are positive. There must be exactly two classes."""
    values = full_row_values("labels", labels, size)
    is_first = values == values[0]
    at = int(is_first.argmin())
    first, second = values[[0, at]].tolist()
    if is_first[at]:
        raise InputError(f"every label is {shown(first)}; both positives and negatives are needed")
    known = is_first | (values == values[at])
    if not known.all():
        row = int(known.argmin())
        if values.dtype.kind == "f" and (values != values.round()).any():
            raise InputError(
                "labels has more than two classes, and they look like scores; "
                "the labels come first, and then the scores"
            )
        raise InputError(
            f"labels has more than two classes: {shown(first)}, {shown(second)} and, in row {row}, "
            f"{shown(values[row])}; to set one against the rest, pass labels == that class"
        )
    classes = f"{shown(first)} and {shown(second)}"
    if positive is None:
        if (first, second) not in ((0, 1), (1, 0), (-1, 1), (1, -1)):
            raise InputError(f"the labels are {classes}; name the positive one with positive=")
        positive = 1
    if is_list(positive) or positive not in (values[0], values[at]):
        raise InputError(f"positive is {shown(positive)}, but the labels are {classes}")
    return np.ascontiguousarray(is_first if positive == values[0] else ~is_first)


@dataclass(eq=False)
class Labelled:
    """Scores with their labels, and with each row's group if they have groups."""

    labels: Mask
    scores: Scores
    groups: Column | None = None

    def rows(self, kept: Any, why: str) -> "Labelled":
        """Some rows, which must hold both classes. `why` completes the message if they do not."""
        labels = self.labels[kept]
        if labels.all() or not labels.any():
            raise InputError(f"no {'negatives' if labels.any() else 'positives'} are left {why}")
        groups = None if self.groups is None else self.groups[kept]
        return Labelled(labels, self.scores.rows(kept), groups)

    def complete(self) -> "Labelled":
        """Without the rows that `missing="drop"` leaves out."""
        if self.scores.missing != "drop" or self.scores.absent is None:
            return self
        return self.rows(~self.scores.absent.any(axis=0), "once missing scores are dropped")


def checked_labelled(
    labels: Any,
    scores: Any,
    positive: Any = None,
    missing: str = "error",
    sample_weight: Any = None,
    *,
    lower: Columns = (),
    groups: Any = None,
) -> Labelled:
    """Check labels, scores, weights and groups together. Rows of weight 0 are left out."""
    check_same_order(labels=labels, scores=scores, sample_weight=sample_weight, groups=groups)
    checked = checked_scores(scores, missing, lower=lower, sample_weight=sample_weight)
    groups = None if groups is None else full_row_values("groups", groups, checked.size)
    data = Labelled(checked_labels(labels, positive, checked.size), checked, groups)
    if checked.weights is None or checked.weights.all():
        return data
    return data.rows(checked.weights > 0, "with a sample_weight above 0")
