"""Columns of numbers that are not scores: copies of the label, counters, ranks, keys and groups.

Those that are surely not scores are left out. The user must settle those that only may not be.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from .._base.containers import Column
from ..kernels._arrays import Integers
from .tables.columns import Numbers
from .tables.sheet import Field

#: Groups of unequal sizes in no order look just like ratings, but for their name.
_GROUPING = re.compile(
    r"(?i)(?<![a-z])(fold|split|batch|site|group|cohort|cent(er|re)|month|query|topic"
    r"|label|class|target)(?![a-z])"
)
_KEY = re.compile(r"(?i)(id|key|code|(?<![a-z])(no|nr|num|number))\W*$")
_TIME = re.compile(r"(?i)(time|date|epoch|(?<![a-z])ts|_at)\W*$|^(time|date|epoch)")
#: Counts and grades stay within the first, and keys and times may all lie above the second.
_LARGEST_COUNT, _LEAST_CODE = 1000, 10_000
_RANK = re.compile(r"(?i)(?<![a-z])(rank|ranking|position)(?![a-z])")
#: A pattern in fewer than five rows means nothing, and some arise by chance in fewer than ten.
_FEW_ROWS, _ENOUGH_ROWS = 5, 10
_USUAL_LABELS = ({1}, {0, 1}, {-1, 1})


class _Verdict(NamedTuple):
    """What one test makes of a column. If it gives neither answer, the column may hold scores."""

    reason: str | None = None  # to leave it out
    doubt: str | None = None  # what it may be instead of scores


def _label_pairs(values: Column, classes: Integers) -> tuple[int, int]:
    """The distinct values among the labelled rows, and the distinct (value, class) pairs."""
    levels, codes = np.unique(values[classes >= 0], return_inverse=True)
    return len(levels), len(np.unique(codes + len(levels) * classes[classes >= 0].astype(int)))


def _counts_up(values: Column) -> bool:
    """Whether whole numbers go up by one, but for starting again at their first value."""
    rises = np.diff(values) == 1
    return bool((rises | (values[1:] == values[0])).all() and 0 < len(rises) <= 2 * rises.sum())


def _follows(ranks: Column, scores: Column) -> bool:
    """Whether some scores only fall, or only rise, wherever the ranks rise."""
    rises = ranks[1:] > ranks[:-1]
    before, after = scores[:-1][rises], scores[1:][rises]
    return bool((before != after).any() and ((after <= before).all() or (after >= before).all()))


def _may_be_key(name: str, values: Column) -> bool:
    """Whether a column, in its file's order, may as well be a key or a time as scores.

    Whole numbers are scores only if they are like counts or grades: small, repeated and in no
    order. Nothing is a score by default whose name or size is that of a key or a time.
    """
    values = values[np.isfinite(values.astype(float))]
    if _TIME.search(name) or (len(values) >= _FEW_ROWS and values.min() > _LEAST_CODE):
        return True
    if not len(values) or (values[:99] % 1).any() or (values % 1).any():
        return False
    if _KEY.search(name) or (len(values) >= _FEW_ROWS and abs(values).max() > _LARGEST_COUNT):
        return True
    steps, levels = np.diff(values.astype(float)), len(np.unique(values))
    is_sorted = levels > len(values) / 2 and ((steps >= 0).all() or (steps <= 0).all())
    return len(values) >= _ENOUGH_ROWS and (levels == len(values) or is_sorted)


def _may_be_grouping(name: str, values: Column) -> bool:
    """Whether a few levels of whole numbers come in runs, are equally common, or are named so."""
    levels, sizes = np.unique(values, return_counts=True)
    if len(values) < _ENOUGH_ROWS or not 1 < len(levels) <= len(values) / 2:
        return False
    in_runs = np.count_nonzero(np.diff(values.astype(float))) == len(levels) - 1
    even = (np.diff(levels) == 1).all() and np.ptp(sizes) <= 5 * np.sqrt(sizes.mean() - 1)
    return bool(in_runs or even or _GROUPING.search(name))


def _judge_as_label(values: Column, classes: Integers | None) -> _Verdict:
    """Whether a column is a label, or gives away the `classes` that another column holds."""
    if len(np.unique(values[:1000])) > 100:  # No label has so many levels.
        return _Verdict()
    levels = set(np.unique(values).tolist())
    if classes is None:
        if levels in _USUAL_LABELS or (levels == {1, 2} and len(values) > 2):
            return _Verdict(reason="looks like labels")
        two_codes = len(levels) == 2 and all(level % 1 == 0 for level in levels)
        return _Verdict(doubt="labels" if two_codes and len(values) >= _FEW_ROWS else None)
    known = classes[classes >= 0]
    (labelled_levels, pairs), class_count = _label_pairs(values, classes), len(np.unique(known))
    one_value_each = pairs == class_count and 1 < labelled_levels <= len(levels) <= class_count
    if one_value_each and len(known) > class_count:
        return _Verdict(reason="a recoding of the label")
    one_class_each = pairs == labelled_levels and class_count > 1
    many_rows = len(known) >= max(_FEW_ROWS * labelled_levels, 2 * _ENOUGH_ROWS)
    return _Verdict(doubt="a finer coding of the label" if one_class_each and many_rows else None)


def _judge_as_counter(field: Field, taken: Numbers, rows: Integers, groups: Integers) -> _Verdict:
    """Whether a column is a counter, a rank or a grouping.

    `rows` are those that have a value, in the order of the column's own file.
    """
    values, is_joined = taken[field][0], bool(field.origin.file)
    # Midranks are whole numbers or halves. The first few rows rule most columns out.
    for sample in values[rows[:99]], values[rows]:
        if values.dtype.kind == "O" or not np.isfinite(sample).all() or (sample % 0.5).any():
            return _Verdict()
    # A rank counts up down the file, or within each group, or once each group has been sorted.
    by_place = rows[groups[rows].argsort(kind="stable")]
    by_value = rows[np.lexsort((values[rows], groups[rows]))]
    order = next((each for each in (rows, by_place) if _counts_up(values[each])), by_value)
    in_file_order, named_rank = order is not by_value, bool(_RANK.search(field.heading))
    if named_rank or (_counts_up(values[order]) and (len(rows) >= _FEW_ROWS or is_joined)):
        beside = [taken[f][0][order] for f in taken if f.origin is field.origin and f is not field]
        # Of two columns that both go in steps of one, only a name tells which is the rank.
        signs = (1,) if named_rank else (1, -1)
        scores = [s for s in beside if not any(_counts_up(k * s.astype(float)) for k in signs)]
        if any(_follows(values[order], s) for s in scores):
            return _Verdict(reason="ranks another column")
        # A file that lists nothing but places is a model's ranking.
        may_be_ranking = named_rank or (is_joined and not beside and values[order[0]] == 1)
        if in_file_order and len(rows) >= _ENOUGH_ROWS and not may_be_ranking:
            return _Verdict(reason="counts the rows")
        if named_rank or len(rows) >= (_FEW_ROWS if in_file_order else _ENOUGH_ROWS):
            return _Verdict(doubt="a rank or a key")
    is_grouping = not (values[rows] % 1).any() and _may_be_grouping(field.name, values[rows])
    return _Verdict(doubt="a grouping" if is_grouping else None)


def screen(
    taken: Numbers, meant: Collection[Field], classes: Integers | None, groups: Integers | None
) -> tuple[dict[Field, str], dict[Field, str]]:
    """The columns to leave out, each with its reason, and those in doubt, with what they resemble.

    The `meant` columns are scores because the user says so. `classes` holds each row's class, or
    -1 if it has none, and `groups` each row's group. Either is None if no column gives it.
    """
    reasons, doubts = {}, {}
    for field, (values, gaps) in taken.items():
        rows = np.arange(len(values)) if gaps is None else np.flatnonzero(~gaps)
        if field in meant or not len(rows):
            continue
        if field.origin.file:
            rows = rows[field.origin.rows[rows].argsort(kind="stable")]
        within = np.zeros(len(values), np.int8) if groups is None else groups
        as_label = _judge_as_label(values[rows], None if classes is None else classes[rows])
        as_counter = _judge_as_counter(field, taken, rows, within)
        if reason := as_label.reason or as_counter.reason:
            reasons[field] = reason
        elif doubt := as_label.doubt or as_counter.doubt:
            doubts[field] = doubt
        elif _may_be_key(field.heading, values[rows]):
            doubts[field] = "a key or a time"
    return reasons, doubts
