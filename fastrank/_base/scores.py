"""The one way in which real scores are taken in, with their names, gaps and row weights."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .checks import checked_integer, choice, listed
from .containers import Column, Mask, as_array, check_same_order, named_columns, negated, numeric
from .errors import InputError, shown
from .limits import MAX_ROWS

MissingRule = Literal["error", "drop", "last", "neutral", "absent"]
MISSING_RULES = get_args(MissingRule)
#: Some columns, by name or by position from 0. True means all of them.
Columns = bool | int | str | Sequence[int | str]


class _HasNames(Protocol):
    """A dict of columns, a row with names, or anything else whose items have names."""

    def __getitem__(self, name: Any, /) -> Any: ...


@dataclass(eq=False)
class Scores:
    """Checked scores. Every function that takes scores also takes these."""

    columns: Column | list[Column]  # (models, N); a list where their types differ
    absent: Mask | None  # (models, N), or None if no score is missing
    missing: str  # the rule for those that are
    names: tuple[str, ...] | None = None
    flat: bool = False  # whether they came as (N,)
    weights: NDArray[np.float64] | None = None  # the observations that each row stands for

    def __post_init__(self) -> None:
        if self.absent is not None and not self.absent.any():
            self.absent = None

    @property
    def models(self) -> int:
        """The number of columns."""
        return len(self.columns)

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.columns[0])

    @property
    def observations(self) -> float:
        """The number of observations that the rows stand for."""
        return self.size if self.weights is None else float(self.weights.sum())

    def called(self, model: int) -> str:
        """A column as a message names it."""
        return f"column {shown(self.names[model]) if self.names else model}"

    def gaps(self, model: int) -> Mask | None:
        """The rows that one model has no score for, if there are any."""
        return None if self.absent is None or not self.absent[model].any() else self.absent[model]

    def present(self, model: int) -> Mask | slice:
        """The rows that one model has a score for."""
        return slice(None) if (gaps := self.gaps(model)) is None else ~gaps

    def rows(self, kept: Any) -> "Scores":
        """The rows that a mask or an array of positions selects."""
        columns = self.columns
        return replace(
            self,
            columns=[c[kept] for c in columns] if isinstance(columns, list) else columns[:, kept],
            absent=None if self.absent is None else self.absent[:, kept],
            weights=None if self.weights is None else self.weights[kept],
        )

    def select(self, models: Sequence[int]) -> "Scores":
        """Some columns, in the order given."""
        if list(models) == list(range(self.models)):
            return self
        return replace(
            self,
            columns=[self.columns[model] for model in models],
            absent=None if self.absent is None else self.absent[list(models)],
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

    def gaps_checked(self, name: str = "scores") -> "Scores":
        """These scores, unless one is missing and the rule makes that an error."""
        if self.absent is None or self.missing != "error":
            return self
        row = int(self.absent.any(axis=0).argmax())
        column = "" if self.flat else f" of {self.called(int(self.absent[:, row].argmax()))}"
        raise InputError(
            f"{name} has a missing value in row {row}{column}, counting from 0, and "
            f'{self.absent.sum():,} in all; set missing="drop", "last", "neutral" or "absent"'
        )


#: Scores as users may hold them: an array, a list, a data frame, a dict of columns or of a row.
ScoresLike = ArrayLike | _HasNames | Scores


def stacked_gaps(gaps: list[Mask | None]) -> Mask | None:
    """Each column's missing rows as `Scores.absent` holds them."""
    size = next((len(mask) for mask in gaps if mask is not None), None)
    if size is None:
        return None
    return np.stack([np.zeros(size, bool) if mask is None else mask for mask in gaps])


def _places(name: str, names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where the wanted columns stand among those of these names."""
    counts, places = Counter(names), {column: place for place, column in enumerate(names)}
    if lacking := [column for column in wanted if not counts[column]]:
        raise InputError(f"{name} lacks the columns {shown(lacking)}")
    if twice := [column for column in wanted if counts[column] > 1]:
        raise InputError(f"{name} has two columns called {shown(twice[0])}; rename one")
    return [places[column] for column in wanted]


def _of_columns(name: str, parts: list[tuple[str, Any]], missing: str) -> Scores:
    names = tuple(title for title, _ in parts)
    check_same_order(**{name: dict(parts)})
    pairs = [as_array(name, part) for _, part in parts]
    if any(values.ndim != 1 for values, _ in pairs):
        raise InputError(f"each column of {name} must hold one number for each row")
    if len({len(values) for values, _ in pairs}) > 1:
        raise InputError(f"the columns of {name} differ in length")
    columns = [numeric(f"column {n!r}", *pair) for n, pair in zip(names, pairs, strict=True)]
    return Scores(columns, stacked_gaps([gaps for _, gaps in pairs]), missing, names)


def _of_array(name: str, data: Any, missing: str) -> Scores:
    values, absent = as_array(name, data)
    if values.ndim not in (1, 2):
        found = f"shape {values.shape}" if values.ndim else shown(data)
        raise InputError(f"{name} must have shape (rows,) or (rows, models), not {found}")
    columns: Any = np.atleast_2d(values.T)
    absent = None if absent is None else np.atleast_2d(absent.T)
    if values.dtype.kind not in "biuf":
        columns = [
            numeric(name, column, None if absent is None else absent[model])
            for model, column in enumerate(columns)
        ]
    return Scores(columns, absent, missing, flat=values.ndim == 1)


def as_scores(
    data: Any,
    missing: str = "error",
    *,
    name: str = "scores",
    sample_weight: Any = None,
    wanted: Sequence[str] | None = None,
    least_rows: int = 1,
) -> Scores:
    """Accept (N,) or (N, models) scores, whatever their gaps. `Scores` keep their own rule.

    If the columns have names and some are `wanted`, only those are taken, in that order.
    """
    missing = choice("rule for missing scores", missing, MISSING_RULES)
    if isinstance(data, Scores):
        scores = data.select(_places(name, data.names, wanted)) if wanted and data.names else data
    elif (parts := named_columns(data)) is None:
        scores = _of_array(name, data, missing)
    else:
        if wanted:
            parts = [parts[at] for at in _places(name, [title for title, _ in parts], wanted)]
        scores = _of_columns(name, parts, missing)
    if not scores.models or scores.size < least_rows:
        raise InputError(f"{name} is empty")
    checked_integer(f"the number of rows of {name}", scores.size, 0, MAX_ROWS)
    if sample_weight is None:
        return scores
    return replace(scores, weights=_checked_weights(sample_weight, scores.size))


def checked_scores(
    data: Any,
    missing: str = "error",
    *,
    name: str = "scores",
    lower: Columns = (),
    sample_weight: Any = None,
) -> Scores:
    """Accept scores of which every column is used, and turn those that `lower` names."""
    scores = as_scores(data, missing, name=name, sample_weight=sample_weight)
    return scores.turned(positions(scores, lower)).gaps_checked(name)


def positions(scores: Scores, lower: Columns) -> tuple[int, ...]:
    """The columns that `lower` names or numbers."""
    if isinstance(lower, bool | np.bool_):
        return tuple(range(scores.models)) if lower else ()
    found = {
        _places("lower names a column, but scores", scores.names or (), [column])[0]
        if isinstance(column, str)
        else checked_integer("a position in lower", column, 0, scores.models - 1)
        for column in listed(lower)
    }
    return tuple(sorted(found))


def row_values(name: str, data: Any, size: int | None) -> tuple[Column, Mask | None]:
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


def full_row_values(name: str, data: Any, size: int | None) -> Column:
    """One value for each row, none of them missing."""
    values, absent = row_values(name, data, size)
    if absent is not None:
        raise InputError(f"{name} has a missing value in row {absent.argmax()}, counting from 0")
    return values


def _checked_weights(sample_weight: Any, size: int) -> NDArray[np.float64]:
    weights = numeric("sample_weight", full_row_values("sample_weight", sample_weight, size), None)
    usable = (weights >= 0) & (weights <= np.float64(1e100))
    if not usable.all():
        row = int(usable.argmin())
        raise InputError(
            f"sample_weight must lie between 0 and 1e100, but row {row} holds {shown(weights[row])}"
        )
    if not weights.any():
        raise InputError("every sample_weight is 0")
    return np.array(weights, np.float64)
