"""A CSV file as labels and score columns, with an account of what was taken and left."""

import argparse
from dataclasses import dataclass

import numpy as np

from .._base.errors import InputError
from .._observed.containers import Mask
from .._observed.inputs import Labelled, Scores, stacked_gaps
from .choosing import choose
from .csv.columns import labels_of
from .csv.sheet import Sheet, listing
from .flags import sheet_from
from .messages import say


@dataclass(frozen=True, eq=False)
class ScoreFile:
    """The scores in a sheet."""

    sheet: Sheet
    places: list[int]  # the sheet's columns that hold scores
    scores: Scores  # as typed, with their names
    lower: list[int]  # the scores in which lower means positive
    labels: Mask | None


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
    taken, left_out = choose(sheet, arguments, "scores")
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
    if left_out:
        say(f"Left out: {left_out}.")
    _report_missing(file)
    return file


def read_labelled(arguments: argparse.Namespace) -> Labelled:
    """Labels and named scores in which higher means positive, without any dropped rows."""
    file = read_scores(arguments, labelled=True)
    assert file.labels is not None
    return Labelled(file.labels, file.scores.turned(file.lower)).complete()
