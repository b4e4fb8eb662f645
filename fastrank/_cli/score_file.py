"""A sheet as labels and score columns, with an account of what was taken and left."""

import argparse
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.containers import Mask
from .._base.errors import InputError
from .._base.limits import MAX_OBSERVATIONS
from .._base.scores import Scores, stacked_gaps
from .._base.table import counted
from .._observed.cascade import MissingScoreError
from .._observed.fuse import fuse
from .._observed.inputs import Labelled
from .._observed.units import Units, checked_units
from .._rules.fuser import Fuser, fused_models
from ..kernels._arrays import F64s, Integers
from .choosing import choose
from .flags import classes_from, sheet_from
from .messages import say
from .tables.cells import identifier
from .tables.columns import Labels, Numbers, classes_of, labels_of, numbers_of
from .tables.sheet import QRELS, RUN, Field, Sheet, listing


@dataclass(frozen=True, eq=False)
class ScoreFile:
    """The scores in a sheet."""

    sheet: Sheet
    taken: Numbers
    scores: Scores  # as typed, with their names and any weights
    lower: list[int]  # the scores in which lower means positive
    labels: Labels | None
    groups: tuple[Integers, list[str]] | None  # each row's, and their names
    units: Units
    is_funnel: bool = False  # whether a cascade is to say which rows need which scores

    @property
    def are_lists(self) -> bool:
        """Whether each model lists only some rows, so that only some fusers suit them."""
        missing = self.scores.missing
        return missing == "absent" or (missing == "error" and self.sheet.has_trec(RUN))

    def fused_rows(self) -> Mask | None:
        """The rows to fuse, unless all are. Judgments may add documents that no TREC run lists."""
        if self.scores.absent is None or not self.sheet.has_trec(RUN):
            return None
        listed = np.asarray(~self.scores.absent.all(axis=0))
        return None if listed.all() else listed

    @contextlib.contextmanager
    def naming_cells(self, rows: Mask | None = None) -> Iterator[None]:
        """Within this, a score that a cascade lacks among some rows is named by its cell."""
        try:
            yield
        except MissingScoreError as error:
            fields = {field.name: field for field in self.taken}
            if error.column not in fields:
                raise
            row = error.row if rows is None else int(np.flatnonzero(rows)[error.row])
            lacking, rule = fields[error.column], "absent" if self.are_lists else "last"
            cell = f"{lacking.cell(row)}, a missing score"
            others = (field.origin for field in self.taken if field.origin.rows[row])
            if not lacking.origin.rows[row] and (other := next(others, None)):
                cell = f"{lacking.origin.file} lacks row {other.rows[row]} of {other.file}"
            raise InputError(
                f"{cell}, but that row reached this stage of the cascade; keep fewer rows, or use "
                f"--missing {rule}"
            ) from None

    def fused(self, fuser: Fuser, kept: Mask | None, **ties: Any) -> F64s:
        """The fused scores of some rows or all, by group. The other rows get NaN."""
        rows, out = slice(None) if kept is None else kept, np.full(self.scores.size, np.nan)
        groups = self.groups[0][rows] if self.groups else None
        with self.naming_cells(kept):
            out[rows] = fuse(self.scores.rows(rows), fuser, lower=self.lower, groups=groups, **ties)
        return out

    def check_stages(self, fusers: Sequence[Fuser], kept: Mask, **ties: Any) -> None:
        """Refuse a missing score for any of some rows that reaches its stage of a cascade."""
        scores = replace(self.scores, missing="error")
        if scores.absent is None:
            return
        for fuser in filter(lambda each: each._rule.staged, fusers):
            first = fused_models(fuser, scores.models, scores.names)[0]
            rows = kept & ~scores.absent[first] if self.are_lists else kept
            replace(self, scores=scores).fused(fuser, rows, **ties)

    def partial_labels(self) -> Integers:
        """1, 0, or NaN for a row without a label."""
        assert self.labels is not None
        return np.where(self.labels.known, self.labels.positive, np.nan)

    def counted(self, unjudged: bool = False) -> Mask:
        """The rows that count.

        Those that are dropped, have the weight 0 or are of another class do not, nor, unless
        `unjudged`, do those without a label.
        """
        assert self.labels is not None
        scores, kept = self.scores, ~self.labels.other if unjudged else self.labels.known
        if scores.missing == "drop" and scores.absent is not None:
            kept = kept & ~scores.absent.any(axis=0)
        return kept if scores.weights is None else kept & (scores.weights > 0)

    def labelled(self, unjudged: bool = False) -> Labelled:
        """The rows that count, with higher meaning positive."""
        assert self.labels is not None
        scores, kept = self.scores.turned(self.lower), self.counted(unjudged)
        data = Labelled(self.labels.positive, scores, self.groups[0] if self.groups else None)
        if kept.all() and self.labels.known.all():
            return data
        why = "once missing scores and weights of 0 are dropped"
        judged = data.rows(self.counted(), why)
        return data.rows(kept, why) if unjudged else judged


def _report_missing(file: ScoreFile) -> None:
    scores, labels = file.scores, file.labels
    if scores.absent is None:
        return

    def by_class(gaps: Mask) -> str:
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
    if scores.missing == "error" and not file.is_funnel:
        row = int(lacking.argmax())
        raise InputError(
            f"{list(file.taken)[scores.absent[:, row].argmax()].cell(row)}, a missing "
            f"score, and {by_class(lacking)} lack one; use --missing drop, last, neutral or absent"
        )
    for model in np.flatnonzero(scores.absent.any(axis=1)).tolist():
        say(f"Missing in {scores.called(model)}: {by_class(scores.absent[model])}.")
    if scores.missing == "drop":
        say(f"Dropped for a missing score: {by_class(lacking)}.")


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


def _column_for(
    sheet: Sheet, roles: dict[Field, str], name: str | None, flag: str, role: str
) -> Field | None:
    """The column that a flag names, if it is given, which then has this role."""
    if not name:
        return None
    field = sheet.find(name, flag)
    if roles.get(field) in ("the label", "the weight"):
        raise InputError(f"column {field.name!r} is {roles[field]}, so it cannot be {role} too")
    roles[field] = role
    return field


def _labels(label: Field | None, arguments: argparse.Namespace, partial: bool) -> Labels:
    if label is None:
        raise InputError("name the column of true classes with --label")
    hint = "; --unjudged says what a blank means" if "unjudged" in arguments else ""
    return labels_of(label, classes_from(arguments), partial=partial, blank_hint=hint)


def _completed(labels: Labels, queries: Integers) -> Labels:
    """Judgments that list only relevant documents, with the rest of their queries' as negative."""
    say("The judgments list only relevant documents, so their queries' others count as negative.")
    return labels._replace(known=np.isin(queries, queries[labels.known]))


def read_scores(
    arguments: argparse.Namespace,
    *,
    labelled: bool = False,
    partial: bool = False,
    is_funnel: bool = False,
) -> ScoreFile:
    """Read what `add_score_flags` declared, and say on standard error what was found.

    Labels are read if `labelled`, and may be blank if `partial`.
    """
    sheet, roles = sheet_from(arguments)
    flags, are_lists = vars(arguments), sheet.has_trec(RUN)
    label = _column_for(sheet, roles, arguments.label, "--label", "the label")
    weight = _column_for(sheet, roles, flags.get("weight"), "--weight", "the weight")
    cluster = _column_for(sheet, roles, flags.get("cluster"), "--cluster", "the cluster")
    grouping = flags.get("by") or ("query" if are_lists else None)
    by = _column_for(sheet, roles, grouping, "--by", "the group")
    groups = classes_of(by, identifier, missing={""}) if by else None
    if groups and "by" not in flags and len(groups[1]) > 1:
        raise InputError(f"this command takes one list, but the run has {len(groups[1]):,} queries")
    labels = _labels(label, arguments, partial) if labelled else None
    only_relevant = labels and sheet.has_trec(QRELS) and labels.positive[labels.known].all()
    if labels and groups and only_relevant:
        labels = _completed(labels, groups[0])
    weights = _weights_of(weight) if weight else None
    clusters = classes_of(cluster, identifier, missing={""}) if cluster else None
    units = checked_units(weights, flags.get("counts", False), clusters and clusters[0])

    found = f"Read {sheet.size:,} rows"
    if sheets := dict.fromkeys(filter(None, (field.origin.sheet for field in sheet.fields))):
        found += f" of the sheet {listing(sheets)}"
    if sheet.origin.header_row > 1:
        found += f" below the header in row {sheet.origin.header_row}"
    if labels:
        found += f": {labels}"
    for sets, word in (groups, "group"), (clusters, "cluster"):
        found += f", in {counted(len(sets[1]), word)}" if sets else ""
    if weights is not None:
        found += f", standing for {weights.sum():,.12g} observations"

    taken, left_out = choose(sheet, arguments, "scores", roles, groups and groups[0])
    fields, names = list(taken), tuple(field.name for field in taken)
    lower = list(dict.fromkeys(sheet.find(name, "--lower") for name in arguments.lower))
    if strays := [field.name for field in lower if field not in taken]:
        raise InputError(f"--lower names {listing(strays)}, but the scores are {listing(names)}")
    gaps = stacked_gaps([gaps for _, gaps in taken.values()])
    columns = [values for values, _ in taken.values()]
    missing = arguments.missing or ("absent" if are_lists and gaps is not None else "error")
    scores = Scores(columns, gaps, missing, names, weights=weights)
    file = ScoreFile(
        sheet, taken, scores, sorted(map(fields.index, lower)), labels, groups, units, is_funnel
    )
    if scores.missing == "error" and not is_funnel:
        _report_missing(file)

    say(f"{found}.\nScores: {listing(names)}.")
    if lower:
        say(f"Lower means positive in: {listing([names[model] for model in file.lower])}.")
    if left_out:
        say(f"Left out: {left_out}.")
    _report_missing(file)
    return file
