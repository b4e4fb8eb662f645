"""New rows, matched to a reference's columns: by name wherever both have names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._base.containers import is_one_row, named_row
from .._base.errors import InputError
from .._base.scores import Scores, as_scores


def _is_row(data: Any, reference: Scores) -> bool:
    if not (hasattr(data, "iloc") and data.ndim == 1):
        return is_one_row(data, reference.names)
    # For one model a Series is a column, unless its index names that model.
    names = reference.names or ()
    return reference.models > 1 or any(name in data.index for name in names)


def matched(
    data: Any, reference: Scores, used: Sequence[int], sample_weight: Any = None
) -> tuple[Scores, bool]:
    """The `used` columns of some rows, and whether one row was given alone."""
    alone = _is_row(data, reference)
    data = [data] if alone else data
    first = data[0] if isinstance(data, list | tuple) and data else data
    wanted = [reference.names[model] for model in used] if reference.names else None
    if wanted and first is not data and hasattr(first, "iloc"):
        rows = [named_row(row) or {} for row in data]  # An index of numbers may hold names too.
        data = rows if set(wanted) <= set(rows[0]) else data
    if isinstance(first, Mapping) and reference.models > 1 and not wanted:
        raise InputError("the reference had no names to match a dict by; fit it on named columns")
    scores = as_scores(data, sample_weight=sample_weight, wanted=wanted, least_rows=0)
    if not (wanted and scores.names):
        if scores.models != reference.models:
            flat = "; give every model's scores, and write one row as [row], or as a dict"
            raise InputError(
                f"scores must have shape (rows, {reference.models}), like the reference"
                + (flat if scores.flat else f", not (rows, {scores.models})")
            )
        scores = scores.select(used)
    return replace(scores, missing=reference.missing), alone
