"""A CSV file as labels and score columns, with an account of what was taken and left."""

import argparse
from dataclasses import dataclass

import numpy as np

from .._cli.messages import say
from .._errors import InputError
from .._observed.containers import Column, Mask
from .._observed.inputs import Labelled, Scores, stacked_gaps
from .cells import folded
from .columns import content_of, labels_of, numbers_of
from .flags import sheet_from
from .sheet import Sheet, listing

_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}


@dataclass(frozen=True, eq=False)
class ScoreFile:
    """The scores in a sheet."""

    sheet: Sheet
    places: list[int]  # the sheet's columns that hold scores
    scores: Scores  # as typed, with their names
    lower: list[int]  # the scores in which lower means positive
    labels: Mask | None


def _looks_like_labels(values: Column) -> bool:
    ones = values == 1
    return bool(ones.any() and any((ones | (values == other)).all() for other in (0, -1)))


def _choose(
    sheet: Sheet, arguments: argparse.Namespace, labelled: bool
) -> tuple[dict[int, tuple[Column, Mask | None]], dict[int, str]]:
    """The score columns' numbers, and why each other column is left out."""
    named = [sheet.find(name, "--columns") for name in arguments.columns]
    if len(set(named)) < len(named):
        raise InputError("--columns names a column twice")
    left = {sheet.find(name, "--exclude"): "excluded" for name in arguments.exclude}
    if arguments.label:
        label = sheet.find(arguments.label, "--label")
        if label in named:
            raise InputError(f"column {sheet.names[label]!r} cannot be both the label and a score")
        left[label] = "the label"
    taken = {}
    for column in named or range(len(sheet.columns)):
        if column in left:
            continue
        if not named and (content := content_of(sheet, column)) != "numbers":
            left[column] = content
            continue
        sheet.find(sheet.names[column], "")  # Results go by name, so it must be the only one.
        taken[column] = numbers_of(sheet, column)
        if not (named or labelled or arguments.label) and _looks_like_labels(taken[column][0]):
            del taken[column]
            left[column] = "looks like labels"
    others = (column for column in range(len(sheet.columns)) if column not in taken)
    return taken, {column: left.get(column, "not asked for") for column in others}


def _account(sheet: Sheet, left: dict[int, str]) -> str:
    by_reason: dict[str, list[str]] = {}
    for column, reason in left.items():
        by_reason.setdefault(reason, []).append(sheet.names[column])
    return "; ".join(f"{listing(names)} ({reason})" for reason, names in by_reason.items())


def _check_no_totals(sheet: Sheet, left: dict[int, str]) -> None:
    for column in left:
        cells = sheet.columns[column]
        if folded(cells[-1]).rstrip(":") in _TOTALS and cells[-1] not in cells[:-1]:
            raise InputError(f"{sheet.cell(-1, column)}, so it sums up the others; delete the row")


def _report_missing(file: ScoreFile) -> None:
    scores, labels = file.scores, file.labels
    if scores.absent is None:
        return

    def counted(gaps: Mask) -> str:
        if labels is None:
            return f"{gaps.sum():,} of {len(gaps):,} rows"
        return (
            f"{gaps[labels].sum():,} of {labels.sum():,} positives and "
            f"{gaps[~labels].sum():,} of {(~labels).sum():,} negatives"
        )

    lacking = np.asarray(scores.absent.any(axis=0))
    if scores.missing == "error":
        row = int(lacking.argmax())
        raise InputError(
            f"{file.sheet.cell(row, file.places[scores.absent[:, row].argmax()])}, a missing "
            f"score, and {counted(lacking)} lack one; use --missing drop, last or neutral"
        )
    for model in np.flatnonzero(scores.absent.any(axis=1)).tolist():
        say(f"Missing in {scores.called(model)}: {counted(scores.absent[model])}.")
    if scores.missing == "drop":
        say(f"Dropped for a missing score: {counted(lacking)}.")


def read_scores(arguments: argparse.Namespace, *, labelled: bool = False) -> ScoreFile:
    """Read what `add_score_flags` declared, and say on standard error what was found."""
    sheet, labels = sheet_from(arguments), None
    found = f"Read {len(sheet.rows):,} rows"
    if sheet.layout.header_row > 1:
        found += f" below the header in row {sheet.layout.header_row}"
    if labelled:
        label = sheet.find(arguments.label, "--label")
        labels, positive = labels_of(sheet, label, arguments.positive, arguments.one_vs_rest)
        found += f": {labels.sum():,} positive ({positive!r}) and {(~labels).sum():,} negative"
    taken, left = _choose(sheet, arguments, labelled)
    if not taken:
        raise InputError(
            f"no column holds scores: {_account(sheet, left)}; name them with --columns"
        )
    _check_no_totals(sheet, left)
    places, names = list(taken), tuple(sheet.names[column] for column in taken)
    lower = sorted({sheet.find(name, "--lower") for name in arguments.lower})
    if strays := [sheet.names[column] for column in lower if column not in taken]:
        raise InputError(f"--lower names {listing(strays)}, but the scores are {listing(names)}")
    gaps = stacked_gaps([gaps for _, gaps in taken.values()])
    scores = Scores([v for v, _ in taken.values()], gaps, arguments.missing or "error", names)
    file = ScoreFile(sheet, places, scores, list(map(places.index, lower)), labels)
    if scores.missing == "error":
        _report_missing(file)

    say(f"{found}.\nScores: {listing(names)}.")
    if lower:
        say(f"Lower means positive in: {listing([sheet.names[column] for column in lower])}.")
    if left:
        say(f"Left out: {_account(sheet, left)}.")
    _report_missing(file)
    return file


def read_labelled(arguments: argparse.Namespace) -> Labelled:
    """Labels and named scores in which higher means positive, without any dropped rows."""
    file = read_scores(arguments, labelled=True)
    assert file.labels is not None
    return Labelled(file.labels, file.scores.turned(file.lower)).complete()
