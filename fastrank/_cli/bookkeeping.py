"""Columns of numbers that are not scores: copies of the label, counters, ranks, keys and groups.

Those that are surely not scores are left out. The user must settle those that only may not be.
"""

import re
from collections.abc import Collection

import numpy as np

from .._base.containers import Column
from ..kernels._arrays import Integers
from .csv.columns import Numbers
from .csv.sheet import Field

#: Groups of unequal sizes in no order look just like ratings, but for their name.
_GROUPING = re.compile(
    r"(?i)(?<![a-z])(fold|split|batch|site|group|cohort|cent(er|re)|month|query|topic"
    r"|label|class|target)(?![a-z])"
)
_RANK = re.compile(r"(?i)(?<![a-z])(rank|ranking|position)(?![a-z])")
#: A pattern in fewer than five rows means nothing, and some arise by chance in fewer than ten.
_FEW_ROWS, _ENOUGH_ROWS = 5, 10
_USUAL_LABELS = ({1}, {0, 1}, {-1, 1})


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


def _pattern(name: str, values: Column) -> str | None:
    """What a column of whole numbers, in its file's order, looks like if not like scores."""
    steps, (levels, sizes) = np.diff(values.astype(float)), np.unique(values, return_counts=True)
    low, high, enough = float(levels[0]), float(levels[-1]), len(values) >= _ENOUGH_ROWS
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    if len(levels) > len(values) / 2:
        distinct = len(levels) == len(values)
        codes = (low >= 1000 and is_sorted) or (distinct and low >= 1e5 and high < 10 * low)
        dense = distinct and high - low < 10 * len(values)
        return "a key" if codes or (enough and (is_sorted or dense)) else None
    in_runs = np.count_nonzero(steps) == len(levels) - 1
    even = (np.diff(levels) == 1).all() and np.ptp(sizes) <= 5 * np.sqrt(sizes.mean() - 1)
    hinted = in_runs or even or low > 1000 or _GROUPING.search(name)
    return "a grouping" if enough and len(levels) > 1 and hinted else None


def _judge_as_label(values: Column, classes: Integers | None) -> tuple[str | None, str | None]:
    """The reason to leave a column out as a label, or else the reason to doubt it."""
    if len(np.unique(values[:1000])) > 100:
        return None, None
    levels = set(np.unique(values).tolist())
    if classes is None:
        if levels in _USUAL_LABELS or (levels == {1, 2} and len(values) > 2):
            return "looks like labels", None
        two_codes = len(levels) == 2 and all(level % 1 == 0 for level in levels)
        return None, "labels" if two_codes and len(values) >= _FEW_ROWS else None
    known = classes[classes >= 0]
    (seen, pairs), kinds = _label_pairs(values, classes), len(np.unique(known))
    if seen > 1 and len(levels) <= pairs == kinds < len(known):  # Each class has one value.
        return "a recoding of the label", None
    settles_class = kinds > 1 and pairs == seen <= len(known) / 5 and len(known) >= 2 * _ENOUGH_ROWS
    return None, "a finer coding of the label" if settles_class else None


def _judge_as_counter(
    field: Field, taken: Numbers, rows: Integers, groups: Integers
) -> tuple[str | None, str | None]:
    """The reason to leave a column out as a counter or rank, or else the reason to doubt it.

    `rows` are those that have a value, in the order of the column's own file.
    """
    values = taken[field][0]
    for sample in values[rows[:99]], values[rows]:  # The first few rule most columns out.
        if values.dtype.kind == "O" or not np.isfinite(sample).all() or (sample % 0.5).any():
            return None, None
    by_place = rows[groups[rows].argsort(kind="stable")]
    by_value = rows[np.lexsort((values[rows], groups[rows]))]
    order = next((o for o in (rows, by_place) if _counts_up(values[o])), by_value)
    named = bool(_RANK.search(field.heading))
    if named or (_counts_up(values[order]) and (len(rows) >= _FEW_ROWS or field.origin.file)):
        beside = [taken[f][0] for f in taken if f.origin is field.origin and f is not field]
        scores = [column[order] for column in beside if not _counts_up(column[order].astype(float))]
        if any(_follows(values[order], column) for column in scores):
            return "ranks another column", None
        is_whole_list = field.origin.file and not beside and values[order[0]] == 1
        if order is not by_value and len(rows) >= _ENOUGH_ROWS and not (named or is_whole_list):
            return "counts the rows", None
        if named or len(rows) >= (_FEW_ROWS if order is not by_value else _ENOUGH_ROWS):
            return None, "a rank or a key"
    if field.origin.file and len(rows) > 1 and not values[rows].any():
        return "all 0", None  # TREC's judgments have such a column.
    if len(rows) < _FEW_ROWS or (values[rows] % 1).any():
        return None, None
    return None, _pattern(field.name, values[rows])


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
        if reason := as_label[0] or as_counter[0]:
            reasons[field] = reason
        elif doubt := as_label[1] or as_counter[1]:
            doubts[field] = doubt
    return reasons, doubts
