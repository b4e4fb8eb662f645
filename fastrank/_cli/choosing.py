"""Which of a sheet's columns are taken as numbers, and why the others are left out."""

import argparse
import re
from collections.abc import Mapping

from .._base.errors import InputError
from ..kernels._arrays import Integers
from .bookkeeping import screen
from .tables.cells import folded, tidy
from .tables.columns import Numbers, class_key, classes_of, content_of, numbers_of
from .tables.sheet import Field, Sheet, listing, pa

_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|date|timestamp)|id[\W_].*|index|idx|row|qid|docid|docno|accession"
    r"|unnamed: \d+)|.*[a-z]I[Dd]|__index_level_\d+__"
)
_OWN_OUTPUT = ("fused_score", "fused_rank", "fused_flag")


def _reason_to_skip(field: Field) -> str:
    """Why a column's name or kind of content rules it out, or "" if it holds numbers."""
    name = tidy(field.heading).removeprefix("# ")
    if field.unused:
        return field.unused
    if pa.types.is_temporal(field.cells.type):
        return "times"
    if _IDENTIFIER.fullmatch(name):
        return "identifier"
    content = "written by fuse" if name in _OWN_OUTPUT else content_of(field)
    return "" if content == "numbers" else content


def _check_no_totals(field: Field) -> None:
    last = field.typed(len(field.cells) - 1)
    if folded(last).rstrip(":") in _TOTALS and field.text.to_pylist().count(last) == 1:
        raise InputError(
            f"{field.cell(len(field.cells) - 1)}, so it sums up the others; delete the row"
        )


def choose(
    sheet: Sheet,
    arguments: argparse.Namespace,
    what: str,
    roles: Mapping[Field, str],
    groups: Integers | None = None,
) -> tuple[Numbers, str]:
    """Follow --columns, --include and --exclude, and give an account of the columns left out.

    `what` is the columns' name in a message, `roles` are those with another use, and `groups`
    holds each row's group under --by.
    """
    source = getattr(arguments, "columns_from", "--columns")
    named = [sheet.find(name, source) for name in arguments.columns]
    if len(set(named)) < len(named):
        raise InputError("--columns names a column twice")
    meant = {*named, *(sheet.find(name, "--include") for name in arguments.include)}
    for field in meant & set(roles):
        raise InputError(f"column {field.name!r} is {roles[field]}, so it cannot hold {what}")
    lower = {sheet.find(name, "--lower") for name in getattr(arguments, "lower", ())}
    left = {sheet.find(name, "--exclude"): "excluded" for name in arguments.exclude} | dict(roles)
    for field in sheet.fields:
        if field not in left and field not in meant:
            left[field] = "not asked for" if named else _reason_to_skip(field)
    taken = {f: numbers_of(f) for f in dict.fromkeys(named + sheet.fields) if not left.get(f)}

    label = next((field for field, role in roles.items() if role == "the label"), None)
    classes = classes_of(label, class_key, partial=True)[0] if label else None
    meant |= lower | {field for field in taken if field.is_score}
    reasons, doubts = screen(taken, meant, classes, groups)
    left |= reasons
    if doubts:
        raise InputError(
            "; ".join(f"column {field.name!r} looks like {kind}" for field, kind in doubts.items())
            + f". Leave such columns out with --exclude, or count them among the {what} with "
            "--include"
            + (" or, where lower means positive, --lower" if "lower" in arguments else "")
            + (". To rank within groups, use --by" if "by" in arguments else "")
        )
    taken = {field: numbers for field, numbers in taken.items() if field not in reasons}

    by_reason: dict[str, list[str]] = {}
    for field in sheet.fields:
        if field not in taken:
            _check_no_totals(field)
            by_reason.setdefault(left[field], []).append(field.name)
    account = "; ".join(f"{listing(names)} ({reason})" for reason, names in by_reason.items())
    if not taken:
        raise InputError(f"no column holds {what}: {account}; name them with --columns")
    return taken, account
