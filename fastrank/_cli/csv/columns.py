"""A sheet's columns as numbers or as classes."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.errors import InputError, require, shown
from ..._observed.containers import EXACT_INTEGERS, Column, Mask, numeric
from .cells import MARKS, MISSING, TRUTHS, folded, is_missing, is_number, number, tidy
from .sheet import Cells, Sheet, listing

_SAMPLE = 200
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|date|timestamp)|id[\W_].*|index|idx|row|unnamed: \d+)|.*[a-z]I[Dd]"
)
_OWN_OUTPUT = ("fused_score", "fused_rank")
_AMOUNT = re.compile(r"-?([$€£¥]?) ?[-+]?\d+(?:[.,]\d+)*\s?([^\d\s.,]{0,8})")
#: The most common spellings of a missing number, as `float` reads them.
_AS_NAN = {spelt: "nan" for word in MISSING for spelt in (word, word.upper(), word.title())}


def _are_truths(cells: Cells) -> bool:
    return folded(cells[0]) in TRUTHS and all(folded(cell) in TRUTHS for cell in set(cells))


def content_of(sheet: Sheet, column: int) -> str:
    """Whether a column is `"empty"`, or mostly `"numbers"` or `"text"`, or else what it is."""
    cells = sheet.columns[column]
    present = [cell for cell in cells[:: len(cells) // _SAMPLE + 1] if not is_missing(cell)]
    if len(present) < min(len(cells), _SAMPLE) // 4 + 1:
        present = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)][:_SAMPLE]
    if not present:
        return "empty"
    name = tidy(sheet.layout.header[column])
    if _IDENTIFIER.fullmatch(name) or not (name or column):
        return "identifier"
    if name in _OWN_OUTPUT:
        return "written by fuse"
    if _are_truths(cells):
        return "numbers"
    # Amounts such as "12 kg" are not read, but must be refused and not passed over as text.
    units = {found and found.groups() for found in map(_AMOUNT.fullmatch, map(tidy, present))}
    amounts = len(units) == 1 and None not in units
    return "numbers" if amounts or 2 * sum(map(is_number, present)) >= len(present) else "text"


def _plain_numbers(cells: Cells, mark: str) -> Column | None:
    """The quick way, for a column that `float` reads once its decimal mark is a point."""
    text = "\0".join(cells)
    if "_" in text or MARKS[mark == "."] in text:
        return None
    plain = cells if mark == "." else text.replace(",", ".").split("\0")
    for words in (plain, map(_AS_NAN.get, plain, plain)):
        try:
            values = np.fromiter(map(float, words), np.float64, len(cells))
        except ValueError:
            continue
        large = np.isfinite(values) & (abs(values) >= EXACT_INTEGERS)
        return None if large.any() else values
    return None


class _Reading(NamedTuple):
    values: Column
    absent: Mask
    bad: NDArray[np.intp]  # the rows that hold no number


def _reading(cells: Cells, mark: str) -> _Reading:
    if (values := _plain_numbers(cells, mark)) is not None:
        return _Reading(values, np.isnan(values), np.empty(0, np.intp))
    codes, distinct = require("pandas", "analysis").factorize(cells)
    found = np.array([number(cell, mark) for cell in distinct], object)
    unread = np.array([value is None for value in found])
    absent = unread.copy()
    absent[unread] = [is_missing(cell) for cell in distinct[unread]]
    values = numeric("a column", found, unread)[codes]
    if values.dtype.kind == "f":
        values[unread[codes]] = np.nan
    return _Reading(values, absent[codes], np.flatnonzero((unread & ~absent)[codes]))


def _check_unambiguous(sheet: Sheet, column: int, ours: _Reading, mark: str) -> None:
    """Refuse a column such as 1,234 and 987, whose order depends on what the mark means."""
    cells = sheet.columns[column]
    if sheet.layout.separator == "," and "," not in "".join(cells):
        return
    other = MARKS[mark == "."]
    if any(number(cell, other) is None for cell in cells[~ours.absent]):
        return
    differs = (_reading(cells, other).values != ours.values) & ~ours.absent
    if differs.any() and not (differs | ours.absent).all():
        raise InputError(
            f"{sheet.cell(int(differs.argmax()), column)}, where the mark may part thousands or "
            "decimals; say which mark is decimal with --decimal . or --decimal ,"
        )


def _check_one_notation(sheet: Sheet, column: int, values: Column, mark: str) -> None:
    """Refuse a cell that its neighbours make doubtful: 1.234 among 0,9, or 20 among 90%."""
    cells, other = sheet.columns[column], MARKS[mark == "."]
    text = "".join(cells)
    if not sheet.decimal and mark in text and other in text:
        grouped = [i for i, cell in enumerate(cells) if other in cell]
        # A cell such as 1.234,5 or 1.234.567 shows that this column does part its thousands.
        if all(mark not in cells[i] and cells[i].count(other) == 1 for i in grouped):
            raise InputError(
                f"{sheet.cell(grouped[0], column)}, but the column's decimal mark is {mark!r}; "
                f"correct it, or if {other!r} parts thousands, say so with --decimal {mark}"
            )
    if "%" in text:
        for index in np.flatnonzero(abs(values) > 1).tolist():
            if "%" not in cells[index]:
                raise InputError(
                    f"{sheet.cell(index, column)}, but others there are percentages; correct it"
                )


def numbers_of(sheet: Sheet, column: int) -> tuple[Column, Mask | None]:
    """A column's numbers, and which are missing if any are. Any other cell is an error."""
    cells = sheet.columns[column]
    if _are_truths(cells):
        return np.array([TRUTHS[folded(cell)] for cell in cells], np.float64), None
    known = sheet.decimal or sheet.layout.mark
    mark = known or "."
    reading = _reading(cells, mark)
    if len(reading.bad) and not sheet.decimal:
        second = _reading(cells, MARKS[mark == "."])
        if len(second.bad) < len(reading.bad):
            reading, mark = second, MARKS[mark == "."]
    elif not known:
        _check_unambiguous(sheet, column, reading, mark)
    if len(reading.bad):
        row, more = int(reading.bad[0]), len(reading.bad) - 1
        mend = "correct it, or leave the column out with --exclude"
        raise InputError(
            f"{sheet.cell(row, column)}, which is not a number"
            + (" with the column's decimal mark" if is_number(cells[row]) else "")
            + (f", nor are {more:,} more of its cells" if more else "")
            + f"; {mend}"
        )
    _check_one_notation(sheet, column, reading.values, mark)
    return reading.values, reading.absent if reading.absent.any() else None


def _class_key(cell: str) -> Any:
    """What a label means: TRUE, 1 and 1.0 are one class, but 1.1 and 1.10 are two."""
    values = (TRUTHS.get(folded(cell)), *(number(cell, mark) for mark in MARKS))
    return next((v for v in values if v is not None and v % 1 == 0), folded(cell))


def classes_of(
    sheet: Sheet, column: int, key: Callable[[str], Any] = folded
) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's class as an index, and the classes as first typed. None may be missing.

    Cells with the same `key` are one class.
    """
    codes, distinct = require("pandas", "analysis").factorize(sheet.columns[column])
    places: dict[Any, int] = {}
    names: list[str] = []
    merged = []
    for code, cell in enumerate(distinct):
        if is_missing(cell) and folded(cell) != "none":
            row = int((codes == code).argmax())
            raise InputError(f"{sheet.cell(row, column)}, but every row needs a label")
        merged.append(places.setdefault(key(cell), len(places)))
        if len(places) > len(names):
            names.append(tidy(cell))
    return np.array(merged, np.intp)[codes], names


def labels_of(
    sheet: Sheet, column: int, positive: str | None, rest: bool = False, hint: str = ""
) -> tuple[Mask, str]:
    """Which rows are positive, and their label.

    With `rest`, any other label is negative. Without it, `hint` ends the refusal of a third.
    """
    codes, names = classes_of(sheet, column, _class_key)
    keys, called = list(map(_class_key, names)), f"column {sheet.names[column]!r}"
    if len(names) == 1:
        raise InputError(
            f"every label in {called} is {shown(names[0])}; both positives and negatives are needed"
        )
    if len(names) > 2 and not rest:
        rarest = int((codes == np.bincount(codes).argmin()).argmax())
        raise InputError(
            f"there are {len(names):,} labels, not two: {listing(names, 6)}. For one, "
            f"{sheet.cell(rarest, column)}; correct it, or use --positive with --one-vs-rest{hint}"
        )
    if positive is None and set(keys) not in ({0, 1}, {-1, 1}):
        raise InputError(
            f"the labels in {called} are {listing(names, 6)}; name the positive one with --positive"
        )
    wanted = 1 if positive is None else _class_key(positive)
    if wanted not in keys:
        raise InputError(
            f"--positive is {shown(positive)}, but the labels in {called} are {listing(names, 6)}"
        )
    return codes == keys.index(wanted), names[keys.index(wanted)]
