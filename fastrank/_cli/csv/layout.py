"""Where a file's table starts and how it is written, judged from its first rows."""

import collections
import csv
import itertools
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..._base.errors import InputError, shown
from ..messages import say
from .cells import MARKS, folded, is_missing, is_number, number, tidy

_SEPARATORS = (",", ";", "\t", "|")
_SAMPLE_ROWS = 200
_LEADING_ZERO = re.compile(r",0\d")

Record = list[str]


class Layout(NamedTuple):
    """How to read a file."""

    separator: str
    header_row: int  # counted from 1; 0 if there is none
    header: Record  # as typed, and with a blank for each separator that ends a line
    usual: int  # the cells in most rows
    mark: str | None  # the decimal mark, if the first rows settle it


def _records(lines: Sequence[str], separator: str, skip: int) -> list[Record]:
    return list(itertools.islice(csv.reader(lines, delimiter=separator), skip + _SAMPLE_ROWS))


def _filled(record: Record) -> int:
    return sum(bool(cell.strip()) for cell in record)


def _body(records: list[Record]) -> list[Record]:
    """The later rows of the usual length, which are surely data."""
    filled = [record for record in records if _filled(record)]
    later = filled[len(filled) // 2 :]
    lengths = collections.Counter(map(len, later))
    usual = max(lengths, key=lambda length: (lengths[length], length), default=0)
    return [record for record in later if len(record) == usual]


def _fit(records: list[Record]) -> tuple[float, int, int]:
    """How much like a table some records are. A wrong separator leaves few cells numbers."""
    body = _body(records)
    cells = [cell for record in body[:20] for cell in record if not is_missing(cell)]
    width = len(body[0]) if body else 0
    regular = sum(len(record) == width for record in records) if width > 1 else 0
    return sum(map(is_number, cells)) / max(len(cells), 1), regular, width


def _numeric_columns(body: list[Record]) -> list[int]:
    found = []
    for index, column in enumerate(zip(*body[:20], strict=True)):
        present = [cell for cell in column if not is_missing(cell)]
        if present and 2 * sum(map(is_number, present)) >= len(present):
            found.append(index)
    return found


def _aligned(record: Record, body: list[Record]) -> Record:
    """A header, with the cell for the row names that R's `write.table` leaves out."""
    names = [row[0] for row in body]
    short = body and len(record) == len(body[0]) - 1 and any(row[-1].strip() for row in body)
    return ["", *record] if short and len(set(names)) == len(names) else record


def _split_rightly(lines: Sequence[str], data: list[Record]) -> bool:
    """Whether a cell too many in each row is R's, and not half of an unquoted 0,9."""
    cells = itertools.chain.from_iterable(data)
    return any('"' in line for line in lines) or any("." in c and is_number(c) for c in cells)


def _header_row(records: list[Record], expected: Collection[str]) -> int:
    """The row, above the first full row of numbers, that names the most columns of numbers."""
    body = _body(records)
    numeric, wide = _numeric_columns(body), min(2, max(map(_filled, body)))
    merits = {}
    for row, record in enumerate(records, 1):
        if not _filled(record):
            continue
        cells = _aligned(record, body)
        above = [cells[index] for index in numeric if index < len(cells)]
        numbers = sum(map(is_number, above))
        merits[row] = (
            _filled(record) + (not record[0].strip()) >= wide,
            any(folded(cell) in expected for cell in record),
            sum(not is_missing(cell) for cell in above) - numbers,
        )
        if numeric and numbers == len(numeric):
            break
    row = max(merits, key=lambda row: merits[row])
    cells = [tidy(cell) for cell in records[row - 1] if cell.strip()]
    counting = cells == [str(index) for index in range(len(cells))]  # As pandas names columns.
    if numeric and not any(merits[row][1:]) and not counting:
        raise InputError(
            f"row {row} holds {shown(cells)}, which look like data and not column names; "
            f"use --header 0 if there is no header, or --header {row} if that is it"
        )
    return row


def _mark(records: list[Record]) -> str | None:
    """The decimal mark, if some cells can be read with it alone and none with the other alone."""
    needed = set()
    for cell in itertools.chain.from_iterable(records):
        marks = [mark for mark in MARKS if number(cell, mark) is not None]
        if len(marks) == 1 and marks[0] in cell:
            needed.add(marks[0])
    return needed.pop() if len(needed) == 1 else None


def _one_column(lines: Sequence[str], header_row: int | None, decimal: str | None) -> bool:
    """Whether the lines are single numbers with decimal commas, which would pass for two cells."""
    kept = [line for line in lines[: _SAMPLE_ROWS + (header_row or 0)] if not is_missing(line)]
    data = list(itertools.takewhile(lambda line: number(line, ",") is not None, kept[::-1]))
    if not any("," in line for line in data) or any('"' in line for line in data):
        return False
    if header_row == 0 or len(data) == len(kept):
        hint = any("," not in line or _LEADING_ZERO.search(line) for line in data)
        hint = hint or decimal == "," or all(line.startswith(("0,", "-0,")) for line in data)
        if len(data) == len(kept) and not (hint or decimal):
            say("Warning: each line is read as two cells. If it is one number, use --decimal ,")
        return len(data) == len(kept) and decimal != "." and hint
    return all(len(_records([kept[-len(data) - 1]], s, 0)[0]) == 1 for s in _SEPARATORS)


def find_layout(
    lines: Sequence[str],
    separator: str | None,
    header_row: int | None,
    decimal: str | None,
    expected: Collection[str],
) -> Layout:
    """Settle what the user has not. `expected` are names that the header should hold."""
    separator = separator or (";" if _one_column(lines, header_row, decimal) else None)
    tried = {s: _records(lines, s, header_row or 0) for s in separator or _SEPARATORS}
    separator = max(tried, key=lambda s: _fit(tried[s][header_row or 0 :]))
    records = tried[separator]
    if not any(map(_filled, records[header_row or 0 :])):
        raise InputError("there are no rows" + f" below row {header_row}" * bool(header_row))
    if header_row is None:
        header_row = _header_row(records, set(map(folded, expected)))
    data = records[header_row:]
    if header_row:
        header = records[header_row - 1]
        if separator != "," or _split_rightly(lines, data):
            header = _aligned(header, _body(data))
    else:
        header = [str(index + 1) for index in range(len(_body(data)[0]))]
    if not any(_filled(record[len(header) :]) for record in data):
        header = header + [""] * (max(map(len, data), default=0) - len(header))
    return Layout(separator, header_row, header, len((_body(data) or [header])[0]), _mark(data))
