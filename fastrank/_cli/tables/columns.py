"""A sheet's columns as numbers or as classes."""

import contextlib
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base.containers import EXACT_INTEGERS, Column, Mask, numeric
from ..._base.errors import InputError, shown
from ...kernels._arrays import Integers
from .cells import MARKS, MISSING, TRUTHS, folded, is_missing, is_number, number, tidy
from .sheet import QRELS, Field, listing, pa, pc, to_numpy

_SAMPLE = 200
_OTHER_MARK = {".": ",", ",": "."}
_AMOUNT = re.compile(r"-?([$€£¥]?) ?[-+]?\d+(?:[.,]\d{3})*(?:[.,]\d+)?\s?([^\d\s.,]{0,8})")

#: Some columns' numbers, and their gaps.
Numbers = dict[Field, tuple[Column, Mask | None]]


def _truths(field: Field) -> Column | None:
    """A column of TRUE and FALSE as 1 and 0, with NaN for a missing cell."""
    if is_number(field.typed(0)):
        return None
    codes, cells = field.distinct()
    if len(cells) > 100 or not all(folded(cell) in TRUTHS or is_missing(cell) for cell in cells):
        return None
    return np.array([TRUTHS.get(folded(cell), np.nan) for cell in cells], np.float64)[codes]


def content_of(field: Field) -> str:
    """Whether a column is `"empty"`, or mostly `"numbers"` or `"text"`."""
    size = len(field.cells)
    if field.fault:
        return "numbers"  # It may be, so it must be refused and not passed over.
    if size <= 50 * _SAMPLE:  # Then it is quicker to try them all than to sample.
        values = _plain_numbers(field, ".")
        if values is not None and not np.isnan(values).all():
            return "numbers"
    sample = map(field.typed, range(0, size, size // _SAMPLE + 1))
    present = [cell for cell in sample if not is_missing(cell)]
    if len(present) < min(size, _SAMPLE) // 4 + 1:
        present = [cell for cell in field.distinct()[1] if not is_missing(cell)][:_SAMPLE]
    if not present:
        return "empty"
    if _truths(field) is not None:
        return "numbers"
    # Amounts such as "12 kg" are not read, but must be refused and not passed over as text.
    units = {found and found.groups() for found in map(_AMOUNT.fullmatch, map(tidy, present))}
    amounts = len(units) == 1 and None not in units
    # So must an accountant's negative numbers, such as (12) and 12-.
    numbers = sum(is_number(tidy(cell).strip("()-")) for cell in present)
    return "numbers" if amounts or 2 * numbers >= len(present) else "text"


def _has_point(field: Field) -> bool:
    return bool(pc.any(pc.match_substring(field.text, ".")).as_py())


def _plain_numbers(field: Field, mark: str) -> Column | None:
    """The quick way, for a column that Arrow reads once its decimal mark is a point."""
    typed = pa.types.is_floating(field.cells.type) or pa.types.is_integer(field.cells.type)
    cells = field.cells if typed else field.text
    if mark == "," and not typed:
        if _has_point(field):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    with contextlib.suppress(pa.ArrowInvalid):
        try:
            cells = cells.cast(pa.float64(), safe=False)
        except pa.ArrowInvalid:
            cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
            cells = pc.if_else(pc.is_in(cells, pa.array(list(MISSING))), "nan", cells)
            cells = cells.cast(pa.float64())
        values: Column = to_numpy(cells.fill_null(np.nan) if cells.null_count else cells)
        large = values[(values >= EXACT_INTEGERS) | (values <= -EXACT_INTEGERS)]
        return None if np.isfinite(large).any() else values
    return None


class _Reading(NamedTuple):
    """Some distinct cells under one decimal mark."""

    values: Column
    absent: Mask
    bad: Mask  # those that hold no number


def _reading(cells: list[str], mark: str) -> _Reading:
    found = np.array([number(cell, mark) for cell in cells], object)
    unread = np.array([value is None for value in found])
    absent = np.array([gap and is_missing(cell) for cell, gap in zip(cells, unread, strict=True)])
    values = numeric("a column", found, unread)
    if values.dtype.kind == "f":
        values[unread] = np.nan
    return _Reading(values, absent, unread & ~absent)


def _doubt(field: Field, cells: list[str], ours: _Reading, mark: str) -> tuple[int, str] | None:
    """The first of the distinct cells that may not mean what it was read as, and why."""
    other, text, origin = _OTHER_MARK[mark], "".join(cells), field.origin
    # The order of 1,234 and 987 depends on what the mark means.
    if not (origin.decimal or origin.mark) and (origin.separator != "," or "," in text):
        theirs = _reading(cells, other)
        differs = (theirs.values != ours.values) & ~ours.absent
        if not theirs.bad.any() and differs.any() and not (differs | ours.absent).all():
            return int(differs.argmax()), (
                "where the mark may part thousands or decimals; "
                "say which mark is decimal with --decimal . or --decimal ,"
            )
    if not origin.decimal and mark in text and other in text:
        grouped = [i for i, cell in enumerate(cells) if other in cell]
        # A cell such as 1.234,5 or 1.234.567 shows that this column does part its thousands.
        if all(mark not in cells[i] and cells[i].count(other) == 1 for i in grouped):
            return grouped[0], (
                f"but the column's decimal mark is {mark!r}; "
                f"correct it, or if {other!r} parts thousands, say so with --decimal {mark}"
            )
    for index in np.flatnonzero(abs(ours.values) > 1).tolist() if "%" in text else ():
        if "%" not in cells[index]:
            return index, "but others there are percentages; correct it"
    return None


def numbers_of(field: Field) -> tuple[Column, Mask | None]:
    """A column's numbers, and which are missing if any are. Any other cell is an error."""
    field.check_sound()
    known = field.origin.decimal or field.origin.mark
    mark, values = known or ".", _truths(field)
    if values is None and (known or field.origin.separator == "," or not _has_point(field)):
        values = _plain_numbers(field, mark)
    if values is not None:
        return values, gaps if (gaps := np.isnan(values)).any() else None
    codes, cells = field.distinct()
    reading = _reading(cells, mark)
    if reading.bad.any() and not field.origin.decimal:
        second = _reading(cells, _OTHER_MARK[mark])
        if second.bad[codes].sum() < reading.bad[codes].sum():
            reading, mark = second, _OTHER_MARK[mark]
    if (bad := np.flatnonzero(reading.bad[codes])).size:
        how = " with the column's decimal mark" if is_number(field.typed(bad[0])) else ""
        more = f", nor are {len(bad) - 1:,} more of its cells" if len(bad) > 1 else ""
        raise InputError(
            f"{field.cell(bad[0])}, which is not a number{how}{more}; "
            "correct it, or leave the column out with --exclude"
        )
    if doubt := _doubt(field, cells, reading, mark):
        raise InputError(f"{field.cell((codes == doubt[0]).argmax())}, {doubt[1]}")
    return reading.values[codes], reading.absent[codes] if reading.absent.any() else None


def class_key(cell: str) -> Any:
    """What a label means: TRUE, 1 and 1.0 are one class, but 1.1 and 1.10 are two."""
    values = (TRUTHS.get(folded(cell)), *(number(cell, mark) for mark in MARKS))
    return next((v for v in values if v is not None and v % 1 == 0), folded(cell))


def classes_of(
    field: Field,
    key: Callable[[str], Any] = folded,
    partial: bool = False,
    missing: Collection[str] = MISSING - {"none"},
) -> tuple[Integers, list[str]]:
    """Each row's class as an index, and the classes as first typed.

    Cells with the same `key` are one class. If `partial`, a `missing` one is -1 and no error.
    """
    field.check_sound()
    codes, distinct = field.distinct()
    classes: dict[Any, tuple[int, str]] = {}
    merged = np.full(len(distinct), -1, np.int32)
    for code, cell in enumerate(distinct):
        if folded(cell) not in missing:
            merged[code] = classes.setdefault(key(cell), (len(classes), tidy(cell)))[0]
        elif not partial:
            row = int((codes == code).argmax())
            raise InputError(f"{field.cell(row)}, but every row needs a label")
    return merged[codes], [name for _, name in classes.values()]


class Labels(NamedTuple):
    """A column of two classes."""

    positive: Mask
    known: Mask
    name: str  # of the positive class
    other: Mask  # the rows of classes that are left out

    def __str__(self) -> str:
        negatives, rest = (self.known & ~self.positive).sum(), (~self.known & ~self.other).sum()
        found = f"{self.positive.sum():,} positive ({self.name!r}) and {negatives:,} negative"
        if self.other.any():
            found += f", {self.other.sum():,} of other classes"
        return f"{found}, and {rest:,} without a label" if rest else found


class Classes(NamedTuple):
    """What the user has said of a column's labels."""

    positive: str | None
    negative: Sequence[str]  # If there are any, rows of other classes are left out.
    rest: bool  # whether any other label is negative


def _check_labelled(field: Field, codes: Integers, hint: str) -> None:
    """Refuse a blank label. A row that the file of labels lacks is not one."""
    blank = codes < 0 if field.unmatched is None else (codes < 0) & ~field.unmatched
    if blank.any():
        raise InputError(f"{field.cell(int(blank.argmax()))}, but every row needs a label{hint}")


def labels_of(
    field: Field, said: Classes, hint: str = "", partial: bool = False, blank_hint: str = ""
) -> Labels:
    """Which rows are positive. Unless `partial`, none may be blank, and some must be negative.

    `hint` ends the refusal of a third class, and `blank_hint` that of a blank.
    """
    codes, names = classes_of(field, class_key, partial=True)
    keys, called, known = list(map(class_key, names)), f"column {field.name!r}", codes >= 0
    if not partial:
        _check_labelled(field, codes, blank_hint)
    if not names:
        raise InputError(f"{called} holds no label")
    if field.origin.trec == QRELS and said.positive is None and not said.negative:
        return Labels(known & (numbers_of(field)[0] >= 1), known, "1 or more", np.zeros_like(known))

    def rows_of(flag: str, name: str) -> Mask:
        if class_key(name) not in keys:
            raise InputError(
                f"{flag} is {shown(name)}, but the labels in {called} are {listing(names, 6)}"
            )
        return np.asarray(codes == keys.index(class_key(name)))

    wanted = "1" if said.positive is None else said.positive
    if partial and not known.all() and keys == [class_key(wanted)] and not said.negative:
        return Labels(known, known, names[0], np.zeros_like(known))
    if len(names) == 1:
        raise InputError(
            f"every label in {called} is {shown(names[0])}; both positives and negatives are needed"
        )
    if len(names) > 2 and not (said.rest or said.negative):
        rarest = int((codes == np.bincount(codes[known]).argmin()).argmax())
        raise InputError(
            f"there are {len(names):,} labels, not two: {listing(names, 6)}. For one, "
            f"{field.cell(rarest)}; correct it, or use --positive with --one-vs-rest or with "
            f"--negative{hint}"
        )
    if said.positive is None and set(keys) not in ({0, 1}, {-1, 1}):
        raise InputError(
            f"the labels in {called} are {listing(names, 6)}; name the positive one with --positive"
        )
    positive, other = rows_of("--positive", wanted), np.zeros_like(known)
    if said.negative:
        negative = np.any([rows_of("--negative", name) for name in said.negative], axis=0)
        if (positive & negative).any():
            raise InputError(f"{shown(wanted)} cannot be both positive and negative")
        other = known & ~positive & ~negative
    return Labels(positive, known & ~other, names[keys.index(class_key(wanted))], other)
