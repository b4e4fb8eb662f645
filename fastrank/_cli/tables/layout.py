"""Where a file's table starts and how it is written, judged from its first rows."""

import collections
import csv
import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from ..._base.errors import InputError, shown
from .cells import MARKS, folded, is_missing, is_number, number, tidy

_SEPARATORS = (",", ";", "\t", "|")
SAMPLE_ROWS = 200
_LEADING_ZERO = re.compile(r",0\d")

Record = list[str]


class ReadOptions(NamedTuple):
    """What the user has said about a file. None leaves a setting to be found."""

    separator: str | None  # a space stands for any run of spaces and tabs
    decimal: str | None
    header_row: int | None
    encoding: str
    sheet: str | None  # of a workbook
    quotes: bool  # whether a quote at the start of a cell encloses it
    ragged: bool  # whether rows may have more or fewer cells than the header
    expected: Collection[str]  # names that the header should hold


class Layout(NamedTuple):
    """How to read a file."""

    separator: str
    header_row: int  # counted from 1; 0 if there is none
    header: Record
    usual: int  # the cells in most rows
    shortest: int  # the cells that a row needs for none of its numbers to have slipped
    mark: str | None  # the decimal mark, if the first rows settle it


def records_of(
    lines: Iterable[str], separator: str, quotes: bool = True, strict: bool = False
) -> Any:
    """A `csv.reader` of some lines."""
    if runs := separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return csv.reader(
        lines, delimiter=separator, skipinitialspace=runs, quoting=quoting, strict=strict
    )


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
    """How much like a table some records are. A wrong separator leaves few cells numbers.

    The measures are the share of numbers, the rows of the usual width, and that width.
    """
    body = _body(records)
    cells = [cell for record in body[:20] for cell in record if not is_missing(cell)]
    width = len(body[0]) if body else 0
    regular = sum(len(record) == width for record in records) if width > 1 else 0
    return sum(map(is_number, cells)) / max(len(cells), 1), regular, width


def _numeric_columns(body: list[Record]) -> list[int]:
    found = []
    for index, column in enumerate(zip(*body[:20], strict=False)):
        present = [cell for cell in column if not is_missing(cell)]
        if present and 2 * sum(map(is_number, present)) >= len(present):
            found.append(index)
    return found


def _aligned(record: Record, body: list[Record]) -> Record:
    """A header with the cell for row names that R leaves out, and without NumPy's leading `#`."""
    if body and record[0] == "#" and len(record) == len(body[0]) + 1:
        return record[1:]
    names = [row[0] for row in body]
    short = all(len(row) == len(record) + 1 for row in body) and any(
        row[-1].strip() for row in body
    )
    are_names = len(set(names)) == len(names) and not any((number(n, ".") or 0) % 1 for n in names)
    return ["", *record] if short and are_names else record


def _may_hold_row_names(line: str, data: list[Record]) -> bool:
    """Whether a cell too many in each row is R's, and not half of an unquoted 0,9 or Smith, J."""
    decimals = any("." in cell and is_number(cell) for record in data for cell in record)
    return line.startswith('"') or (decimals and len(data[0]) - 1 in _numeric_columns(data))


def find_header_row(records: list[Record], expected: Collection[str]) -> int:
    """The row, above the first full row of numbers, that is most like a header.

    A row's merits are, in order of weight: being wider than a title, holding a name that a flag
    expects, and having names and not numbers above the columns of numbers.
    """
    body, expected = _body(records), set(map(folded, expected))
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


def decimal_mark(records: list[Record]) -> str | None:
    """The decimal mark, if some cells can be read with it alone and none with the other alone."""
    needed = set()
    for cell in itertools.chain.from_iterable(records):
        marks = [mark for mark in MARKS if number(cell, mark) is not None]
        if len(marks) == 1 and marks[0] in cell:
            needed.add(marks[0])
    return needed.pop() if len(needed) == 1 else None


def _one_column(lines: Sequence[str], header_row: int | None, decimal: str | None) -> bool:
    """Whether the lines are single numbers with decimal commas, which would pass for two cells."""
    kept = [line for line in lines[: SAMPLE_ROWS + (header_row or 0)] if not is_missing(line)]
    data = list(itertools.takewhile(lambda line: number(line, ",") is not None, kept[::-1]))
    if not any("," in line for line in data) or any('"' in line for line in data):
        return False
    if header_row == 0 or len(data) == len(kept):
        hint = any("," not in line or _LEADING_ZERO.search(line) for line in data)
        hint = hint or decimal == "," or all(line.startswith(("0,", "-0,")) for line in data)
        if header_row == 0 and len(data) == len(kept) and not (hint or decimal):
            raise InputError(
                f"a line such as {shown(data[-1].strip())} may be one number or two; "
                "use --decimal , if it is one, or --separator , if it is two"
            )
        return len(data) == len(kept) and decimal != "." and hint
    return all(len(next(records_of([kept[-len(data) - 1]], s))) == 1 for s in _SEPARATORS)


def _separated(lines: Sequence[str], options: ReadOptions) -> tuple[str, list[Record]]:
    """The separator that makes the best table of the first lines, and their records."""
    skip = options.header_row or 0
    given = options.separator
    if not given and _one_column(lines, options.header_row, options.decimal):
        given = ";"
    tried = {
        separator: list(
            itertools.islice(records_of(lines, separator, options.quotes), skip + SAMPLE_ROWS)
        )
        for separator in given or (*_SEPARATORS, " ")
    }
    fits = {separator: _fit(records[skip:]) for separator, records in tried.items()}
    best = max(given or _SEPARATORS, key=fits.__getitem__)
    # Spaces also stand within cells, so they part them only where nothing else makes a table.
    numbers, _, width = fits[best]
    if not given and (width == 1 or not numbers) and fits[" "] > fits[best]:
        best = " "
    return best, tried[best]


def find_layout(lines: Sequence[str], options: ReadOptions) -> Layout:
    """Settle what the user has not, from a file's first lines."""
    separator, records = _separated(lines, options)
    header_row = options.header_row
    if not any(map(_filled, records[header_row or 0 :])):
        raise InputError(
            f"there are no rows below row {header_row}" if header_row else "there are no rows"
        )
    if header_row is None:
        header_row = find_header_row(records, options.expected)
    data = list(filter(_filled, records[header_row:]))
    body = _body(data)
    if not header_row:
        header = [str(index + 1) for index in range(len(body[0]))]
    elif data and (separator != "," or _may_hold_row_names(lines[header_row], data)):
        header = _aligned(records[header_row - 1] or [""], data)
    else:
        header = records[header_row - 1] or [""]
    mark = decimal_mark(data)
    if separator == " ":  # Runs of spaces cannot show where a cell is empty.
        return Layout(separator, header_row, header, len(header), len(header), mark)
    # Short rows that are the usual ones must not hide the columns which only the others reach.
    full = [record for record in data if len(record) == len(header)]
    shortest = min(max(_numeric_columns(full or body), default=-1) + 1, len(header))
    return Layout(separator, header_row, header, len((body or [header])[0]), shortest, mark)
