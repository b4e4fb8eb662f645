"""A sheet as labels and score columns, with an account of what was taken and left."""

import argparse
from dataclasses import dataclass

import numpy as np

from .._base.containers import Mask
from .._base.errors import InputError
from .._base.limits import MAX_OBSERVATIONS
from .._base.scores import Scores, stacked_gaps
from .._observed.inputs import Labelled
from ..kernels._arrays import F64s, Integers
from .choosing import choose
from .csv.cells import identifier
from .csv.columns import Labels, Numbers, classes_of, labels_of, numbers_of
from .csv.sheet import Field, Sheet, listing
from .flags import sheet_from
from .messages import say


@dataclass(frozen=True, eq=False)
class ScoreFile:
    """The scores in a sheet."""

    sheet: Sheet
    taken: Numbers
    scores: Scores  # as typed, with their names and any weights
    lower: list[int]  # the scores in which lower means positive
    labels: Labels | None
    groups: tuple[Integers, list[str]] | None  # each row's, and their names

    def partial_labels(self) -> Integers:
        """1, 0, or NaN for a row without a label."""
        assert self.labels is not None
        return np.where(self.labels.known, self.labels.positive, np.nan)

    def labelled(self, unjudged: bool = False) -> tuple[Labelled, Mask]:
        """The rows that count, with higher meaning positive, and which of them have a label.

        Rows that are dropped or have the weight 0 do not count, nor, unless `unjudged`, do those
        without a label.
        """
        assert self.labels is not None
        scores, known = self.scores.turned(self.lower), self.labels.known
        data = Labelled(self.labels.positive, scores, self.groups[0] if self.groups else None)
        kept = np.ones(len(known), bool)
        if scores.missing == "drop" and scores.absent is not None:
            kept = kept & ~scores.absent.any(axis=0)
        if scores.weights is not None:
            kept = kept & (scores.weights > 0)
        if kept.all() and known.all():
            return data, known
        why = "once missing scores and weights of 0 are dropped"
        judged = data.rows(kept & known, why)
        return (data.rows(kept, why), known[kept]) if unjudged else (judged, known[kept & known])


def _report_missing(file: ScoreFile) -> None:
    scores, labels = file.scores, file.labels
    if scores.absent is None:
        return

    def counted(gaps: Mask) -> str:
        if labels is None:
            return f"{gaps.sum():,} of {len(gaps):,} rows"
        positive, negative = gaps[labels.positive], gaps[labels.known & ~labels.positive]
        rest = (
            ""
            if labels.known.all()
            else f", and {gaps[~labels.known].sum():,} rows without a label"
        )
        return (
            f"{positive.sum():,} of {len(positive):,} positives and "
            f"{negative.sum():,} of {len(negative):,} negatives{rest}"
        )

    lacking = np.asarray(scores.absent.any(axis=0))
    if scores.missing == "error":
        row = int(lacking.argmax())
        raise InputError(
            f"{list(file.taken)[scores.absent[:, row].argmax()].cell(row)}, a missing "
            f"score, and {counted(lacking)} lack one; use --missing drop, last, neutral or absent"
        )
    for model in np.flatnonzero(scores.absent.any(axis=1)).tolist():
        say(f"Missing in {scores.called(model)}: {counted(scores.absent[model])}.")
    if scores.missing == "drop":
        say(f"Dropped for a missing score: {counted(lacking)}.")


def _weights_of(field: Field) -> F64s:
    values, gaps = numbers_of(field)
    weights = values.astype(np.float64)
    unusable = ~((weights >= 0) & (weights <= MAX_OBSERVATIONS)) | (False if gaps is None else gaps)
    if unusable.any() or not weights.any():
        raise InputError(
            f"{field.cell(int(unusable.argmax()))}, but every row needs a weight from 0 to "
            f"{MAX_OBSERVATIONS:,}, and not all can be 0"
        )
    return weights


def read_scores(
    arguments: argparse.Namespace, *, labelled: bool = False, partial: bool = False
) -> ScoreFile:
    """Read what `add_score_flags` declared, and say on standard error what was found.

    Labels are read if `labelled`, and may be blank if `partial`.
    """
    sheet, roles = sheet_from(arguments)
    labels = groups = weights = None
    found = f"Read {sheet.size:,} rows"
    if sheet.origin.header_row > 1:
        found += f" below the header in row {sheet.origin.header_row}"
    if arguments.label:
        roles[label := sheet.find(arguments.label, "--label")] = "the label"
    if labelled:
        partial |= label.cells.null_count > 0  # No file has a label for those rows.
        labels = labels_of(label, arguments.positive, arguments.one_vs_rest, partial=partial)
        found += f": {labels}"
    if getattr(arguments, "by", None):
        if roles.get(by := sheet.find(arguments.by, "--by")) == "the label":
            raise InputError(f"column {by.name!r} cannot be both label and group")
        roles[by], groups = "the group", classes_of(by, identifier, missing={""})
        found += f", in {len(groups[1]):,} groups"
    if getattr(arguments, "weight", None):
        if (weight := sheet.find(arguments.weight, "--weight")) in roles:
            raise InputError(
                f"column {weight.name!r} is {roles[weight]}, so it cannot hold weights"
            )
        roles[weight], weights = "the weight", _weights_of(weight)
        found += f", standing for {weights.sum():,.12g} observations"
    taken, left_out = choose(sheet, arguments, "scores", roles, groups and groups[0])
    fields, names = list(taken), tuple(field.name for field in taken)
    lower = list(dict.fromkeys(sheet.find(name, "--lower") for name in arguments.lower))
    if strays := [field.name for field in lower if field not in taken]:
        raise InputError(f"--lower names {listing(strays)}, but the scores are {listing(names)}")
    gaps = stacked_gaps([gaps for _, gaps in taken.values()])
    columns = [values for values, _ in taken.values()]
    scores = Scores(columns, gaps, arguments.missing or "error", names, weights=weights)
    file = ScoreFile(sheet, taken, scores, sorted(map(fields.index, lower)), labels, groups)
    if scores.missing == "error":
        _report_missing(file)

    say(f"{found}.\nScores: {listing(names)}.")
    if lower:
        say(f"Lower means positive in: {listing([names[model] for model in file.lower])}.")
    if left_out:
        say(f"Left out: {left_out}.")
    _report_missing(file)
    return file


def read_labelled(arguments: argparse.Namespace) -> Labelled:
    """Labels and named scores in which higher means positive, without any dropped rows."""
    return read_scores(arguments, labelled=True).labelled()[0]
