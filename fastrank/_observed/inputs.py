"""Labels, scores and weights, checked once at the edge."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.checks import choice, is_list, whole
from .._base.containers import Column, Mask, as_array, named_columns, negated, numeric
from .._base.containers import check_same_order as check_same_order
from .._base.errors import InputError, shown
from .._base.limits import MAX_ROWS
from ..kernels._arrays import F64s, Integers

MISSING_RULES = ("error", "drop", "last", "neutral", "absent")


@dataclass(eq=False)
class Scores:
    """Checked scores. Every function that takes scores also takes these."""

    columns: Column | list[Column]  # (models, N); a list where their types differ
    absent: Mask | None  # (models, N), or None if no score is missing
    missing: str  # the rule for those that are
    names: tuple[str, ...] | None = None
    flat: bool = False  # whether they came as (N,)

    @property
    def models(self) -> int:
        """The number of columns."""
        return len(self.columns)

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.columns[0]) if isinstance(self.columns, list) else self.columns.shape[1]

    def called(self, model: int) -> str:
        """A column as a message names it."""
        return f"column {shown(self.names[model]) if self.names else model}"

    def gaps(self, model: int) -> Mask | None:
        """The rows that one model has no score for, if there are any."""
        return None if self.absent is None or not self.absent[model].any() else self.absent[model]

    def rows(self, kept: Any) -> "Scores":
        """The rows that a mask or an array of positions selects."""
        absent = None if self.absent is None else self.absent[:, kept]
        columns = self.columns
        return replace(
            self,
            columns=[c[kept] for c in columns] if isinstance(columns, list) else columns[:, kept],
            absent=absent if absent is not None and absent.any() else None,
        )

    def select(self, models: Sequence[int]) -> "Scores":
        """Some columns, in the order given."""
        absent = None if self.absent is None else self.absent[list(models)]
        return replace(
            self,
            columns=[self.columns[model] for model in models],
            absent=absent if absent is not None and absent.any() else None,
            names=self.names and tuple(self.names[model] for model in models),
        )

    def complete(self) -> tuple["Scores", Mask | slice]:
        """These scores without the rows that `missing="drop"` leaves out, and the rows kept."""
        if self.missing != "drop" or self.absent is None:
            return self, slice(None)
        kept = np.asarray(~self.absent.any(axis=0))
        return self.rows(kept), kept

    def turned(self, lower: Collection[int]) -> "Scores":
        """These scores with some columns negated, because in them lower means positive."""
        if not lower:
            return self
        columns = [negated(c) if model in lower else c for model, c in enumerate(self.columns)]
        return replace(self, columns=columns)


def of_columns(name: str, parts: list[tuple[str, Any]], missing: str) -> Scores:
    """Unchecked scores from `named_columns`."""
    names = tuple(title for title, _ in parts)
    pairs = [as_array(name, part) for _, part in parts]
    if any(values.ndim != 1 for values, _ in pairs):
        raise InputError(f"each column of {name} must hold one number for each row")
    if len({len(values) for values, _ in pairs}) > 1:
        raise InputError(f"the columns of {name} differ in length")
    columns = [numeric(f"column {n!r}", *pair) for n, pair in zip(names, pairs, strict=True)]
    return Scores(columns, stacked_gaps([gaps for _, gaps in pairs]), missing, names)


def stacked_gaps(gaps: list[Mask | None]) -> Mask | None:
    """Each column's missing rows as `Scores.absent` holds them."""
    size = next((len(mask) for mask in gaps if mask is not None), None)
    if size is None:
        return None
    return np.stack([np.zeros(size, bool) if mask is None else mask for mask in gaps])


def _of_array(name: str, data: Any, missing: str) -> Scores:
    values, absent = as_array(name, data)
    if values.ndim not in (1, 2):
        found = f"shape {values.shape}" if values.ndim else shown(data)
        raise InputError(f"{name} must have shape (rows,) or (rows, models), not {found}")
    columns: Any = values.T if values.ndim == 2 else values[None]
    absent = None if absent is None else np.atleast_2d(absent.T)
    if values.dtype.kind not in "biuf":
        columns = [
            numeric(name, column, None if absent is None else absent[model])
            for model, column in enumerate(columns)
        ]
    return Scores(columns, absent, missing, flat=values.ndim == 1)


def checked_scores(
    data: Any, missing: str = "error", *, name: str = "scores", least_rows: int = 1
) -> Scores:
    """Accept (N,) or (N, models) scores. Ones already checked keep their own `missing` rule."""
    missing = choice("rule for missing scores", missing, MISSING_RULES)
    if isinstance(data, Scores):
        scores = data
    elif (parts := named_columns(data)) is not None:
        scores = of_columns(name, parts, missing)
    else:
        scores = _of_array(name, data, missing)
    if not len(scores.columns) or (size := scores.size) < least_rows:
        raise InputError(f"{name} is empty")
    if size > MAX_ROWS:
        whole(f"the number of rows of {name}", size, 0, MAX_ROWS)
    if scores.absent is not None and scores.missing == "error":
        row = int(scores.absent.any(axis=0).argmax())
        column = "" if scores.flat else f" of {scores.called(int(scores.absent[:, row].argmax()))}"
        raise InputError(
            f"{name} has a missing value in row {row}{column}, counting from 0, and "
            f'{scores.absent.sum():,} in all; set missing="drop", "last", "neutral" or "absent"'
        )
    return scores


def one_column(data: Any, missing: str, name: str = "scores") -> Scores:
    """Accept one model's scores."""
    scores = checked_scores(data, missing, name=name)
    if not scores.flat and scores.models != 1:
        raise InputError(f"{name} must be one model's scores, not {scores.models:,} columns")
    return scores


def _gappy_rows(name: str, data: Any, size: int | None) -> tuple[Column, Mask | None]:
    """One value for each row, and which are missing."""
    parts = named_columns(data)
    values, absent = as_array(name, parts[0][1] if parts and len(parts) == 1 else data)
    if not values.ndim or values.shape[1:] not in ((), (1,)):
        found = f"shape {values.shape}" if values.ndim else shown(data)
        raise InputError(f"{name} must hold one value for each row, not {found}")
    if size is not None and len(values) != size:
        raise InputError(f"{name} has {len(values):,} rows, but the scores have {size:,}")
    if not values.size:
        raise InputError(f"{name} is empty")
    return values.ravel(), None if absent is None else absent.ravel()


def _per_row(name: str, data: Any, size: int | None) -> Column:
    """One value for each row, none of them missing."""
    values, absent = _gappy_rows(name, data, size)
    if absent is not None:
        raise InputError(f"{name} has a missing value in row {absent.argmax()}, counting from 0")
    return values


def checked_groups(groups: Any, size: int) -> list[Integers]:
    """The rows of each group, given each row's group. The groups come as they first appear."""
    values = _per_row("groups", groups, size)
    if values.dtype.kind == "O":  # They may not be sortable.
        codes: dict[Any, int] = {}
        try:
            values = np.array([codes.setdefault(value, len(codes)) for value in values])
        except TypeError as error:
            raise InputError(f"groups must hold a name or number for each row: {error}") from None
    order = values.argsort(kind="stable")
    values = values[order]
    members = np.split(order, np.flatnonzero(values[1:] != values[:-1]) + 1)
    return sorted(members, key=lambda rows: rows[0])


def partial_labels(labels: Any, positive: Any, size: int) -> tuple[Mask, Mask]:
    """Which rows are positive, and which have a label at all."""
    values, absent = _gappy_rows("labels", labels, size)
    known, positives = np.ones(size, bool) if absent is None else ~absent, np.zeros(size, bool)
    if not known.any():
        raise InputError("no row has a label")
    positives[known] = checked_labels(values[known], positive)
    return positives, known


def checked_labels(labels: Any, positive: Any = None, size: int | None = None) -> Mask:
    """Which of `size` rows are positive. There must be exactly two classes."""
    values = _per_row("labels", labels, size)
    if positive is None and values.dtype.kind in "biu":
        ones: Mask = values.astype(bool)
        count = np.count_nonzero(ones)
        if 0 < count < len(ones) and (values.dtype == bool or count == (values == 1).sum()):
            return ones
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


def checked_weights(sample_weight: Any, size: int) -> F64s:
    """Accept a finite weight of at least 0 for each row."""
    weights = numeric("sample_weight", _per_row("sample_weight", sample_weight, size), None)
    usable = (weights >= 0) & (weights <= np.float64(1e100))
    if not usable.all():
        row = int(usable.argmin())
        raise InputError(
            f"sample_weight must lie between 0 and 1e100, but row {row} holds {shown(weights[row])}"
        )
    return np.array(weights, np.float64)


@dataclass(eq=False)
class Labelled:
    """Scores with their labels, of which there are both classes, and any weights above 0."""

    labels: Mask
    scores: Scores
    weights: F64s | None = None

    def rows(self, kept: Any, why: str) -> "Labelled":
        """Some rows. `why` completes the message if a class is lost."""
        labels = self.labels[kept]
        if labels.all() or not labels.any():
            raise InputError(f"no {'negatives' if labels.any() else 'positives'} are left {why}")
        weights = None if self.weights is None else self.weights[kept]
        return Labelled(labels, self.scores.rows(kept), weights)

    def column(self, model: int) -> "Labelled":
        """One model's scores."""
        return replace(self, scores=self.scores.select([model]))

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
) -> Labelled:
    """Check labels, scores and weights together. Rows of weight 0 are left out."""
    check_same_order(labels=labels, scores=scores, sample_weight=sample_weight)
    checked = checked_scores(scores, missing)
    data = Labelled(checked_labels(labels, positive, checked.size), checked)
    if sample_weight is None:
        return data
    weights = checked_weights(sample_weight, checked.size)
    data = replace(data, weights=weights)
    return data if weights.all() else data.rows(weights > 0, "with a sample_weight above 0")
