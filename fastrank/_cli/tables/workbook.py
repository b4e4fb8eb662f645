"""The columns of one sheet of an Excel workbook, as its user sees them."""

import itertools
import warnings
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ..._base.errors import InputError, require
from .delimited import check_table_size
from .layout import SAMPLE_ROWS, ReadOptions, Record, decimal_mark, find_header_row
from .sheet import Field, Origin, filled, listing, pa

#: A cell that is held as a Python string takes about this many bytes more than it will in Arrow.
_CELL_BYTES = 70


def _chosen_sheet(book: Any, wanted: str | None) -> Any:
    """The `wanted` sheet, or else the one visible sheet that holds numbers or formulas."""
    named = {sheet.title: sheet for sheet in book.worksheets}
    for sheet in named.values():
        sheet.reset_dimensions()  # Some programs record too few rows.
    visible = [name for name, sheet in named.items() if sheet.sheet_state == "visible"]
    if wanted or len(visible) == 1:
        found = [wanted] if wanted else visible
    else:
        found = [name for name in visible if _holds_numbers(named[name])] or visible
    if len(found) != 1 or found[0] not in named:
        raise InputError(f"its sheets are {listing(named)}; choose one with --sheet")
    return named[found[0]]


def _holds_numbers(sheet: Any) -> bool:
    cells = itertools.chain.from_iterable(sheet.rows)
    return any(cell.value is not None and cell.data_type in "nbf" for cell in cells)


def _hidden_columns(sheet: Any) -> Iterator[int]:
    """Counted from 0. openpyxl tells them only if it holds the whole workbook in memory."""
    with sheet._get_source() as source:
        for _, element in ElementTree.iterparse(source, ["start"]):
            tag, settings = element.tag.rpartition("}")[2], element.attrib
            if tag == "sheetData":
                return
            if tag == "col" and settings.get("hidden") in ("1", "true"):
                yield from range(int(settings["min"]) - 1, min(int(settings["max"]), 2**14))


def _records(written: Any, results: Any) -> tuple[list[Record], dict[int, tuple[int, str]]]:
    """Each row's text, and by column the first (row, formula) that has no result.

    `written` is the sheet with its formulas, and `results` the same with their stored values.
    """
    records, formulas, width = [], dict[int, list[int]](), 1
    for row, cells in enumerate(written.rows):
        records.append(["" if cell.value is None else str(cell.value) for cell in cells])
        for column in (at for at, cell in enumerate(cells) if cell.data_type == "f"):
            formulas.setdefault(column, []).append(row)
        width = max(width, len(cells))
        if row % 1000 == 0:
            check_table_size(_CELL_BYTES * row * width, row, width)
    lacking: dict[int, tuple[int, str]] = {}
    if formulas:
        results.reset_dimensions()
        stored = [[(cell.value, cell.data_type) for cell in cells] for cells in results.rows]
    for column, rows in formulas.items():
        # A program that cannot calculate stores no result, or 0 for every one.
        all_zero = len(rows) > 1 and all(stored[row][column] == (0, "n") for row in rows)
        for row in rows:
            value, kind = stored[row][column]
            if all_zero or (value is None and kind == "n"):
                lacking.setdefault(column, (row + 1, records[row][column]))
            records[row][column] = "" if value is None else str(value)
    return [record + [""] * (width - len(record)) for record in records], lacking


def _fields(books: list[Any], origin: Origin, options: ReadOptions) -> list[Field]:
    sheet = _chosen_sheet(books[0], options.sheet)
    records, lacking = _records(sheet, books[1][sheet.title])
    header_row = options.header_row
    if header_row is None and any(map(any, records)):
        header_row = find_header_row(records[:SAMPLE_ROWS], options.expected)
    header_row = header_row or 0
    rows = [row for row in range(header_row, len(records)) if "".join(records[row]).strip()]
    if not rows and not lacking:
        return []
    rows = rows or list(range(header_row, len(records)))
    body, hidden = [records[row] for row in rows], set(_hidden_columns(sheet))
    origin = origin._replace(
        rows=np.array(rows) + 1,
        encoding="utf-8",
        mark=decimal_mark(body[:SAMPLE_ROWS]),
        header_row=header_row,
        sheet=sheet.title,
    )
    fields = []
    for column, cells in enumerate(zip(*body, strict=True)):
        heading = records[header_row - 1][column] if header_row else str(column + 1)
        field = Field(heading, pa.chunked_array([cells], pa.string()), origin)
        if column in hidden or not heading.strip():
            field.unused = "hidden" if column in hidden else "no heading"
        if column in lacking:
            row, formula = lacking[column]
            field.fault = (
                f"holds formulas that were never calculated, such as {formula} in row {row}; "
                "open the workbook in a spreadsheet program, recalculate it and save it"
            )
        fields.append(field)
    while len(fields) > 1 and not fields[-1].heading.strip() and not filled(fields[-1].cells).any():
        del fields[-1]
    return fields


def workbook_fields(source: str, origin: Origin, options: ReadOptions) -> list[Field]:
    """The columns of a sheet. Its cells cannot slip, so only its header's row is to be found."""
    openpyxl = require("openpyxl", "analysis")
    with open(source, "rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            books = [
                openpyxl.load_workbook(file, read_only=True, data_only=results)
                for results in (False, True)
            ]
            return _fields(books, origin, options)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Damage makes zipfile and the XML parser raise all kinds.
            raise InputError(f"it is not an .xlsx workbook, or is damaged: {error}") from None
