"""Which of a sheet's columns are taken as numbers, and why the others are left out."""

import argparse
import re
from collections.abc import Mapping

import numpy as np

from .._base.containers import Column
from .._base.errors import InputError
from .csv.cells import folded, is_number, tidy
from .csv.columns import Numbers, content_of, numbers_of
from .csv.reading import filled
from .csv.sheet import Field, Sheet, listing, pa
from .messages import say

_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|date|timestamp)|id[\W_].*|index|idx|row|unnamed: \d+)|.*[a-z]I[Dd]"
    r"|__index_level_\d+__"
)
#: Groups of unequal sizes in no order look just like ratings, but for their name.
_GROUPING = re.compile(
    r"(?i)(?<![a-z])(fold|split|batch|site|group|cohort|cent(er|re)|month)(?![a-z])"
)
_OWN_OUTPUT = ("fused_score", "fused_rank", "fused_flag")
#: Fewer rows than this may count up, or fall into equal groups, by chance.
_ENOUGH_ROWS = 10


def _content(field: Field) -> str:
    """`"numbers"`, or the reason to leave a column out that was not asked for."""
    name = tidy(field.heading.removeprefix(field.prefix))
    if field.twin or field.extra:
        return "a copy" if field.twin else "past the header's end"
    if pa.types.is_temporal(field.cells.type):
        return "times"
    if (content := content_of(field)) == "empty":
        return content
    if _IDENTIFIER.fullmatch(name) or (field.leading and not name):
        return "identifier"
    return "written by fuse" if name in _OWN_OUTPUT else content


def _looks_like_labels(values: Column) -> bool:
    ones = values == 1
    return bool(ones.any() and any((ones | (values == other)).all() for other in (0, -1)))


def _bookkeeping(field: Field, values: Column) -> str | None:
    """Whether a column of whole numbers looks like a `"count"`, a `"key"` or a `"grouping"`."""
    rows = field.origin.rows
    if values.dtype.kind == "O" or (values[:99] > np.floor(values[:99].clip(-1e18, 1e18))).any():
        return None
    values = values[rows.argsort(kind="stable")[np.count_nonzero(rows == 0) :]]  # As in its file.
    values = values[values == values]
    if len(values) < 5 or not np.isfinite(values).all() or (values % 1).any():
        return None
    steps, (levels, sizes) = np.diff(values), np.unique(values, return_counts=True)
    if (steps == 1).all():
        return "count" if len(values) >= _ENOUGH_ROWS else "key"
    if len(values) < _ENOUGH_ROWS:
        return None
    if len(levels) == len(values):
        low, high = float(levels[0]), float(levels[-1])
        dense, codes = high - low < 10 * len(values), low >= 1e5 and high < 10 * low
        return "key" if dense or codes or (steps > 0).all() or (steps < 0).all() else None
    in_runs = np.count_nonzero(steps) == len(levels) - 1
    even = (np.diff(levels) == 1).all() and np.ptp(sizes) <= 5 * np.sqrt(sizes.mean() - 1)
    hinted = in_runs or even or levels[0] > 1000 or _GROUPING.search(field.name)
    return "grouping" if 1 < len(levels) <= len(values) / 2 and hinted else None


def _check_no_totals(field: Field) -> None:
    last = field.typed(-1)
    if folded(last).rstrip(":") in _TOTALS and field.text.to_pylist().count(last) == 1:
        raise InputError(f"{field.cell(-1)}, so it sums up the others; delete the row")


def _check_extra_cells(sheet: Sheet, named: list[Field]) -> None:
    """Cells past the header's end may show that others have slipped, so only names go past them."""
    for origin in {id(f.origin): f.origin for f in sheet.fields if f.extra}.values():
        fields = [field for field in sheet.fields if field.origin is origin]
        width = sum(not field.extra for field in fields)
        rows = np.flatnonzero(np.any([filled(field.text) for field in fields[width:]], axis=0))
        places = [place for place, field in enumerate(fields[:width]) if field in named]
        for row in rows.tolist():
            cells = [tidy(field.typed(row)) for field in fields]
            while not cells[-1] and len(cells) > width + 1:
                del cells[-1]
            # An unquoted 0,6 makes two cells of a number, and pushes the last one out.
            split = any(re.fullmatch(r"[-+]?\d+,\d+", ",".join(cells[i : i + 2])) for i in places)
            if not named or (split and origin.separator == "," and is_number(cells[-1])):
                raise InputError(
                    f"row {origin.rows[row]:,}{f' of {origin.file}' * bool(origin.file)} has "
                    f"{len(cells):,} cells, but the header has {width:,}; quote any cell that "
                    "holds the separator, or set --separator or --header"
                    + ". If the last cells are only notes, name the columns with --columns"
                    * (not named)
                )
        say(
            f"Warning: cells past the header's end are not read, in {len(rows):,} of the rows. "
            f"Check that row {origin.rows[rows[0]]:,}, the first, has not slipped."
        )


def choose(
    sheet: Sheet,
    arguments: argparse.Namespace,
    what: str,
    roles: Mapping[Field, str],
    lean: bool = False,
) -> tuple[Numbers, str]:
    """Follow --columns and --exclude, and give an account of the columns left out.

    `what` is the columns' name in a message, and `roles` are those with another use. If `lean`,
    a column that is taken whole loses its text, to save memory.
    """
    source = getattr(arguments, "columns_from", "--columns")
    named = [sheet.find(name, source) for name in arguments.columns]
    if len(set(named)) < len(named):
        raise InputError("--columns names a column twice")
    for field in set(named) & set(roles):
        raise InputError(f"column {field.name!r} is {roles[field]}, so it cannot hold {what}")
    left = {sheet.find(name, "--exclude"): "excluded" for name in arguments.exclude} | dict(roles)
    meant = {sheet.find(name, "--lower") for name in getattr(arguments, "lower", ())}
    _check_extra_cells(sheet, named)

    taken: Numbers = {}
    suspects = {}
    for field in named or sheet.fields:
        if field in left:
            continue
        if not named and (content := _content(field)) != "numbers":
            left[field] = content
            continue
        values, gaps = numbers_of(field)
        if not named and not arguments.label and _looks_like_labels(values):
            left[field] = "looks like labels"
            continue
        taken[field] = values, gaps
        if not named and field not in meant and (kind := _bookkeeping(field, values)):
            suspects[field] = kind
        elif lean and gaps is None and not field.origin.file and sheet.size > 10_000:
            field.cells = pa.nulls(sheet.size)
            pa.default_memory_pool().release_unused()
    for field, kind in suspects.items():
        if kind == "count" and len(taken) > 1:
            del taken[field]
            left[field] = "counts the rows"
        else:
            by = ", or rank within it with --by" * (kind == "grouping" and "by" in arguments)
            say(
                f"Warning: column {field.name!r} looks like a {kind.replace('count', 'key')}, "
                f"but is taken among the {what}. If it is one, leave it out with --exclude{by}."
            )

    by_reason: dict[str, list[str]] = {}
    for field in sheet.fields:
        if field not in taken:
            _check_no_totals(field)
            by_reason.setdefault(left.get(field, "not asked for"), []).append(field.name)
    account = "; ".join(f"{listing(names)} ({reason})" for reason, names in by_reason.items())
    if not taken:
        raise InputError(f"no column holds {what}: {account}; name them with --columns")
    return taken, account
