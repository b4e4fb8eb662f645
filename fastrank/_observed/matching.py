"""New rows, matched to a reference's columns: by name wherever both have names."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._base.containers import is_one_row, named_columns, named_row
from .._base.errors import InputError, shown
from .inputs import Scores, checked_scores, of_columns


def _is_row(data: Any, reference: Scores) -> bool:
    if not (hasattr(data, "iloc") and data.ndim == 1):
        return is_one_row(data, reference.names)
    # For one model a Series is a column, unless its index names that model.
    names = reference.names or ()
    return reference.models > 1 or any(name in data.index for name in names)


def _by_name(parts: list[tuple[str, Any]], names: list[str]) -> list[tuple[str, Any]]:
    columns, counts = dict(parts), Counter(name for name, _ in parts)
    if lacking := [name for name in names if not counts[name]]:
        raise InputError(f"scores lacks the reference's columns {shown(lacking)}")
    if twice := [name for name in names if counts[name] > 1]:
        raise InputError(f"scores has two columns called {shown(twice[0])}; rename one")
    return [(name, columns[name]) for name in names]


def matched(data: Any, reference: Scores, used: Sequence[int]) -> tuple[Scores, bool]:
    """The `used` columns of some rows, and whether one row was given alone."""
    missing, alone = reference.missing, _is_row(data, reference)
    data = [data] if alone else data
    if isinstance(data, Scores):
        parts = data.names and list(zip(data.names, range(data.models), strict=True))
    else:
        parts = named_columns(data)
    first = data[0] if isinstance(data, list | tuple) and data else data
    if reference.names and not parts and hasattr(first, "iloc") and first is not data:
        rows = [named_row(row) or {} for row in data]  # An index of numbers may hold names too.
        parts = named_columns(rows) if set(reference.names) <= set(rows[0]) else None
    if reference.names and parts:
        picked = _by_name(list(parts), [reference.names[model] for model in used])
        if isinstance(data, Scores):
            scores = data.select([place for _, place in picked])
        else:
            scores = of_columns("scores", picked, missing)
        return checked_scores(replace(scores, missing=missing), least_rows=0), alone
    if isinstance(first, Mapping) and reference.models > 1 and not reference.names:
        raise InputError("the reference had no names to match a dict by; fit it on named columns")
    scores = checked_scores(data, "last", least_rows=0)  # Only the used columns must be whole.
    if scores.models != reference.models:
        flat = "; give every model's scores, and write one row as [row], or as a dict"
        raise InputError(
            f"scores must have shape (rows, {reference.models}), like the reference"
            + (flat if scores.flat else f", not (rows, {scores.models})")
        )
    return checked_scores(replace(scores.select(used), missing=missing), least_rows=0), alone
