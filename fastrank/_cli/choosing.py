"""Which of a sheet's columns are taken as numbers, and why the others are left out."""

import argparse
from typing import NamedTuple

from .._base.errors import InputError
from .._observed.containers import Column, Mask
from .csv.cells import folded
from .csv.columns import content_of, numbers_of
from .csv.sheet import Sheet, listing

_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}


class Chosen(NamedTuple):
    """The numbers and gaps of each column taken, by its place, and an account of the rest."""

    taken: dict[int, tuple[Column, Mask | None]]
    left_out: str


def _looks_like_labels(values: Column) -> bool:
    ones = values == 1
    return bool(ones.any() and any((ones | (values == other)).all() for other in (0, -1)))


def _check_no_totals(sheet: Sheet, column: int) -> None:
    cells = sheet.columns[column]
    if folded(cells[-1]).rstrip(":") in _TOTALS and cells[-1] not in cells[:-1]:
        raise InputError(f"{sheet.cell(-1, column)}, so it sums up the others; delete the row")


def choose(
    sheet: Sheet, arguments: argparse.Namespace, what: str, group: int | None = None
) -> Chosen:
    """Follow --columns, --exclude and --label. `what` is the columns' name in a message."""
    source = getattr(arguments, "columns_from", "--columns")
    named = [sheet.find(name, source) for name in arguments.columns]
    if len(set(named)) < len(named):
        raise InputError("--columns names a column twice")
    left = {sheet.find(name, "--exclude"): "excluded" for name in arguments.exclude}
    label = sheet.find(arguments.label, "--label") if arguments.label else None
    for column, role in (label, "the label"), (group, "the group"):
        if column in named:
            raise InputError(f"column {sheet.names[column]!r} is {role}, so it cannot hold {what}")
        if column is not None:
            left[column] = role

    taken = {}
    for column in named or range(len(sheet.columns)):
        if column in left:
            continue
        if not named and (content := content_of(sheet, column)) != "numbers":
            left[column] = content
            continue
        sheet.find(sheet.names[column], "")  # Results go by name, so it must be the only one.
        taken[column] = numbers_of(sheet, column)
        if not named and label is None and _looks_like_labels(taken[column][0]):
            del taken[column]
            left[column] = "looks like labels"

    by_reason: dict[str, list[str]] = {}
    for column, name in enumerate(sheet.names):
        if column not in taken:
            _check_no_totals(sheet, column)
            by_reason.setdefault(left.get(column, "not asked for"), []).append(name)
    account = "; ".join(f"{listing(names)} ({reason})" for reason, names in by_reason.items())
    if not taken:
        raise InputError(f"no column holds {what}: {account}; name them with --columns")
    return Chosen(taken, account)
