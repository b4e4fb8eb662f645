"""A CSV or Parquet file as a sheet."""

import codecs
import contextlib
import csv
import gzip
import io
import itertools
import os
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._base.checks import whole
from ..._base.errors import InputError, require, shown
from ..._base.limits import MAX_FUSED_COLUMNS, check_memory, size_text
from .layout import Layout, find_layout
from .sheet import Field, Origin, Sheet, pa, pc, to_numpy

MAX_CSV_BYTES = 2 << 30
#: The characters that the layout is judged from, and that are parsed at a time.
_HEAD, _BLOCK = 1 << 18, 1 << 19
#: What a cell costs at the peak of a command, beyond its characters.
_CELL_BYTES = 20


def is_parquet(path: str) -> bool:
    """Whether a file's name says that it is Parquet."""
    return path.lower().endswith((".parquet", ".parq", ".pq"))


def _check_size(size: int, rows: int, width: int) -> None:
    if size > MAX_CSV_BYTES:
        raise InputError(f"it is past the limit of {size_text(MAX_CSV_BYTES)}; use Parquet")
    whole("the number of its columns", width, 1, MAX_FUSED_COLUMNS)
    check_memory(size + _CELL_BYTES * rows * width, "use fewer rows or columns")


def _checked(text: str) -> str:
    if "\0" in text:
        raise InputError(
            "it holds NUL characters; save it as CSV, or name its encoding, as in --encoding utf-16"
        )
    return text


def _parsed(block: str, layout: Layout) -> Any:
    """Some lines as a table of text."""
    arrow, names = require("pyarrow.csv", "analysis"), list(map(str, range(layout.usual)))
    data = block.encode()
    try:
        return arrow.read_csv(
            pa.BufferReader(data),
            arrow.ReadOptions(
                use_threads=False, block_size=min(len(data) + 1, 2**31 - 1), column_names=names
            ),
            arrow.ParseOptions(
                delimiter=layout.separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:  # Arrow takes only rows of one length.
        rows = list(csv.reader(io.StringIO(block, newline=""), delimiter=layout.separator))
        _check_size(0, len(rows), max(map(len, rows)))
        columns = itertools.zip_longest(*rows, fillvalue="")
        return pa.table({str(i): pa.array(cells, pa.string()) for i, cells in enumerate(columns)})


def _tables(start: str, text: io.TextIOWrapper, layout: Layout) -> Iterator[Any]:
    """The rest of a file, a block at a time."""
    row, size, width, block = layout.header_row, 0, 1, start
    while True:
        more = text.read(max(_BLOCK, 2048 * layout.usual, len(block))) + text.readline()
        if not (block := block + _checked(more)):
            return
        _check_size(size + len(block), row, width)
        # The empty row that is added here stays empty unless a quote is open.
        table = _parsed(block + "\r\n" * (1 + (block[-1] not in "\r\n")), layout)
        if not any(column[-1].as_py() for column in table.columns):
            yield table[:-1]
            row, size, width = (
                row + len(table) - 1,
                size + len(block),
                max(width, table.num_columns),
            )
            block = ""
        elif not more:
            raise InputError(f"row {row + len(table):,} opens a quote that is never closed")


def filled(cells: Any) -> Any:
    """Which cells hold more than spaces."""
    return to_numpy(pc.binary_length(pc.utf8_trim_whitespace(cells))) > 0


def _read_csv(text: io.TextIOWrapper, origin: Origin, **options: Any) -> list[Field]:
    csv.field_size_limit(2**31 - 1)
    lines = text.readlines(_HEAD) + list(itertools.islice(text, (options["header_row"] or 0) + 8))
    if origin.encoding == "utf-8" and lines and lines[0].startswith("\ufeff"):
        lines[0], origin = lines[0][1:], origin._replace(encoding="utf-8-sig")
    layout = find_layout(list(map(_checked, lines)), decimal=origin.decimal, **options)
    rest = iter(lines)
    list(itertools.islice(csv.reader(rest, delimiter=layout.separator), layout.header_row))
    tables = list(_tables("".join(rest), text, layout))
    if not sum(map(len, tables)):
        raise InputError("it has no rows below its header")
    table = pa.concat_tables(tables, promote_options="default")
    columns = [cells.fill_null("") if cells.null_count else cells for cells in table.columns]
    while len(columns) < len(layout.header):
        columns.append(pa.chunked_array([pa.repeat("", len(table))]))
    headings = layout.header + [""] * (len(columns) - len(layout.header))
    while len(columns) > 1 and not headings[-1].strip() and not filled(columns[-1]).any():
        del columns[-1], headings[-1]  # A separator ends each line.

    kept = np.zeros(len(table), bool)
    for cells in columns:
        kept |= filled(cells)
        if kept.all():
            break
    else:
        columns = [cells.filter(kept) for cells in columns]
    rows = (np.flatnonzero(kept) + layout.header_row + 1).astype(np.uint32)
    origin = origin._replace(
        rows=rows, separator=layout.separator, mark=layout.mark, header_row=layout.header_row
    )
    return [
        Field(heading, cells, origin, leading=not place, extra=place >= len(layout.header))
        for place, (heading, cells) in enumerate(zip(headings, columns, strict=True))
    ]


def _read_parquet(file: Any, origin: Origin) -> list[Field]:
    parquet = require("pyarrow.parquet", "analysis").ParquetFile(
        file, page_checksum_verification=True
    )
    _check_size(0, parquet.metadata.num_rows, parquet.metadata.num_columns)
    table = parquet.read()
    with contextlib.suppress(ValueError, LookupError, TypeError):  # Then the note is not pandas'.
        for index in table.schema.pandas_metadata["index_columns"]:
            # pandas keeps evenly spaced identifiers only as a note.
            if isinstance(index, dict) and index["name"] is not None:
                values = range(index["start"], index["stop"], index["step"])
                if len(values) == len(table):  # Else another tool has since changed the rows.
                    table = table.add_column(0, str(index["name"]), [np.array(values)])
    origin = origin._replace(rows=np.arange(1, len(table) + 1, dtype=np.uint32), encoding="utf-8")
    return [Field(*pair, origin) for pair in zip(table.column_names, table.columns, strict=True)]


def read_sheet(
    source: str, *, named: bool, decimal: str | None, encoding: str, **layout: Any
) -> Sheet:
    """Read a file, or standard input for `-`. If it is `named`, messages say which file."""
    pa.set_memory_pool(pa.system_memory_pool())  # So that NumPy can reuse what Arrow frees.
    called = "standard input" if source == "-" else source
    try:
        codec = "utf-8" if codecs.lookup(encoding).name == "utf-8" else encoding
        origin = Origin(np.empty(0), called * named, decimal=decimal, encoding=codec)
        with contextlib.ExitStack() as stack:
            if is_parquet(source):
                fields = _read_parquet(stack.enter_context(pa.OSFile(source)), origin)
            else:
                _check_size(0 if source == "-" else os.path.getsize(source), 0, 1)
                opener: Any = gzip.open if source.lower().endswith(".gz") else open
                file = (
                    sys.stdin.buffer if source == "-" else stack.enter_context(opener(source, "rb"))
                )
                text = io.TextIOWrapper(file, codec, newline="")
                stack.callback(text.detach)
                fields = _read_csv(text, origin, **layout)
    except UnicodeError:
        raise InputError(
            f"{called} is not {encoding} text; save it as CSV in UTF-8, or name its encoding, as "
            "in --encoding cp1252 or --encoding utf-16. The name of a gzipped file must end in "
            ".gz, and that of a Parquet file in .parquet"
        ) from None
    except (OSError, EOFError, zlib.error, InputError, csv.Error, pa.ArrowException) as error:
        raise InputError(
            f"cannot read {called}: {getattr(error, 'strerror', 0) or error}"
        ) from None
    except LookupError:
        raise InputError(f"--encoding names {shown(encoding)}, which is no text encoding") from None
    if not len(fields[0].cells):
        raise InputError(f"{called} has no rows below its header")
    return Sheet(fields)
