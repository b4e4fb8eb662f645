"""CSV and other delimited text as columns, with every row accounted for.

Arrow's parser is quick, but it forgives stray quotes and takes only rows of one length. So it
reads the files that have neither, and Python's strict parser reads the others.
"""

import contextlib
import csv
import io
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._base.checks import checked_integer
from ..._base.containers import Mask
from ..._base.errors import InputError, require, shown
from ..._base.limits import MAX_FUSED_COLUMNS, check_memory
from .cells import is_missing, is_number
from .layout import Layout, ReadOptions, Record, find_layout, records_of
from .sheet import Field, Origin, filled, pa, pc, without_nulls

#: The characters that the layout is judged from, and the cells that Python parses at a time.
_HEAD, _BATCH_CELLS = 1 << 18, 1 << 18
#: What a cell costs at the peak of a command, beyond its characters.
_CELL_BYTES = 20
_MEND_QUOTES = 'write a quote within a cell as "", or use --no-quotes if no cell is quoted'


def check_table_size(characters: int, rows: int, width: int) -> None:
    """Refuse a table that has too many columns, or that cannot fit in memory."""
    checked_integer("the number of its columns", width, 1, MAX_FUSED_COLUMNS)
    check_memory(characters + _CELL_BYTES * rows * width, "use fewer rows or columns")


def _has_odd_quotes(body: Any, separator: str) -> bool:
    """Whether a cell that opens a quote passes the end of its line, or goes on after the quote."""
    edge = rf"\x{ord(separator):02x}\r\n"
    pattern = rf'(^|[{edge}])"([^"\r\n]|"")*([\r\n]|$|" *[^" {edge}]|" +")'
    ends = pa.py_buffer(np.array([0, len(body)], np.int64))
    text = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, body])  # This copies nothing.
    return bool(pc.match_substring_regex(text, pattern)[0].as_py())


def _parsed_by_arrow(body: Any, layout: Layout, quotes: bool) -> Any:
    arrow, names = require("pyarrow.csv", "analysis"), list(map(str, range(layout.usual)))
    return arrow.read_csv(
        pa.BufferReader(body),
        arrow.ReadOptions(use_threads=False, column_names=names),
        arrow.ParseOptions(
            delimiter=layout.separator, quote_char=quotes and '"', ignore_empty_lines=False
        ),
        arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )


def _swallows_rows(record: Record, place: int, layout: Layout) -> bool:
    """Whether a quoted cell of several lines could as well be the rows between two stray quotes.

    It could if its first and last lines, read without quotes, are whole rows with like numbers.
    """
    head, *_, tail = records_of(record[place].splitlines(), layout.separator, quotes=False)
    first, last = record[:place] + (head or [""]), (tail or [""]) + record[place + 1 :]
    if not len(first) == len(last) >= max(layout.shortest, len(record)):
        return False
    present = (
        [cell for cell in pair if not is_missing(cell)] for pair in zip(first, last, strict=True)
    )
    return any(cells and all(map(is_number, cells)) for cells in present)


def _strict_records(text: Any, layout: Layout, quotes: bool) -> Iterator[Record]:
    reader = records_of(text, layout.separator, quotes, strict=True)
    row, line = layout.header_row + 1, 0
    try:
        for record in reader:
            for place, cell in enumerate(record if reader.line_num > line + 1 else ()):
                if len(cell.splitlines()) > 1 and _swallows_rows(record, place, layout):
                    raise InputError(
                        f"row {row:,} opens a quote that takes in the rows after it, as "
                        f"{shown(cell)}; {_MEND_QUOTES}"
                    )
            yield record or [""]
            row, line = row + 1, reader.line_num
    except csv.Error:
        raise InputError(
            f"row {row:,} opens a quote that is not closed at the end of a cell; {_MEND_QUOTES}"
        ) from None


def _parsed_by_python(text: Any, layout: Layout, quotes: bool) -> Any:
    """A table in which the cells past the end of a short row are null."""
    records, tables = _strict_records(text, layout, quotes), [pa.table({})]
    while rows := list(itertools.islice(records, _BATCH_CELLS // layout.usual + 64)):
        check_table_size(0, len(rows) + sum(map(len, tables)), max(map(len, rows)))
        columns = enumerate(itertools.zip_longest(*rows))
        tables.append(pa.table({str(i): pa.array(cells, pa.string()) for i, cells in columns}))
    return pa.concat_tables(tables, promote_options="default")


def _check_not_slipped(columns: list[Any], layout: Layout, rows: Any) -> None:
    """Refuse a row with too many cells or too few, since some may stand in the wrong columns."""
    width = len(layout.header)
    lengths = sum(
        cells.is_valid().to_numpy().astype(np.int32) for cells in columns if cells.null_count
    )
    lengths += np.full(len(rows), sum(not cells.null_count for cells in columns))
    slipped = lengths < layout.shortest
    for cells in columns[width:]:
        slipped |= filled(cells)
    # Where the last cell may be empty, a slip may push only an empty cell past the end.
    longest = max(width, lengths.min())
    if len(columns) > longest and not filled(columns[longest - 1]).all():
        slipped |= lengths > longest
    if slipped.any():
        raise InputError(
            f"row {rows[slipped][0]:,} has {lengths[slipped][0]:,} cells, but the header has "
            f"{width:,}; quote any cell that holds the separator, or set --separator or --header. "
            "If no cells have slipped into other columns, use --ragged"
        )


def _rows_with_cells(table: Any) -> Mask:
    kept = np.zeros(len(table), bool)
    for cells in table.columns:
        kept |= filled(cells)
        if kept.all():
            break
    return kept


def delimited_fields(data: bytes, origin: Origin, options: ReadOptions) -> list[Field]:
    """The columns of some UTF-8 text, without any title or empty rows."""
    csv.field_size_limit(2**31 - 1)
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    lines = text.readlines(_HEAD) + list(itertools.islice(text, (options.header_row or 0) + 8))
    layout = find_layout(lines, options)
    check_table_size(len(data), data.count(b"\n") or data.count(b"\r"), layout.usual)
    above = records_of(lines, layout.separator, options.quotes)
    list(itertools.islice(above, layout.header_row))

    start = len("".join(lines[: above.line_num]).encode())
    body, table = pa.py_buffer(data)[start:], None
    quoted = options.quotes and data.find(b'"', start) >= 0
    if not (quoted and _has_odd_quotes(body, layout.separator)):
        with contextlib.suppress(pa.ArrowInvalid):
            table = _parsed_by_arrow(body, layout, options.quotes)
    if table is None:
        rest = itertools.chain(lines[above.line_num :], text)
        table = _parsed_by_python(rest, layout, options.quotes)
    kept = _rows_with_cells(table)
    if not kept.any():
        return []
    rows = np.flatnonzero(kept) + layout.header_row + 1
    columns = (table if kept.all() else table.filter(kept)).columns
    if not options.ragged:
        _check_not_slipped(columns, layout, rows)

    origin = origin._replace(
        rows=rows, separator=layout.separator, mark=layout.mark, header_row=layout.header_row
    )
    fields = []
    for heading, cells in itertools.zip_longest(layout.header, columns):
        cells = pa.chunked_array([pa.repeat("", len(rows))]) if cells is None else cells
        unused = "past the header's end" if heading is None else ""
        fields.append(Field(heading or "", without_nulls(cells), origin, unused))
    while len(fields) > 1 and not fields[-1].heading.strip() and not filled(fields[-1].cells).any():
        del fields[-1]  # A separator ends each line.
    if not fields[0].heading.strip():
        fields[0].unused = "identifier"  # R and pandas leave their row names without a heading.
    return fields
