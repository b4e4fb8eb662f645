"""A file of any supported format as a sheet. The ending of its name says which format it is."""

import codecs
import contextlib
import csv
import gzip
import io
import json
import os
import re
import sys
import warnings
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._base.errors import InputError, require, shown
from .delimited import check_table_size, delimited_fields
from .layout import ReadOptions
from .sheet import Field, Origin, Sheet, listing, pa

#: The limit on a file of text, once it is unpacked.
MAX_CSV_BYTES = 2 << 30
_CHUNK_BYTES = 1 << 24
#: Python's objects take about this many times the bytes of their JSON.
_JSON_GROWTH = 8
_FORMATS = {
    "parquet": (".parquet", ".parq", ".pq"),
    "workbook": (".xlsx", ".xlsm"),
    "jsonl": (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz"),
}


def format_of(path: str) -> str:
    """`"parquet"`, `"workbook"`, `"jsonl"` or `"csv"`. A folder is taken to hold Parquet files."""
    named = (name for name, endings in _FORMATS.items() if path.lower().endswith(endings))
    return "parquet" if os.path.isdir(path) else next(named, "csv")


def _check_length(size: int, otherwise: str = "") -> None:
    if size > MAX_CSV_BYTES:
        raise InputError(f"it is past the limit of 2 GiB of text{otherwise}; use Parquet")
    check_table_size(size, rows=0, width=1)


def _text_chunks(source: str, encoding: str) -> Iterator[str]:
    """A file's text, or that of standard input for `-`."""
    with contextlib.ExitStack() as stack:
        file: Any = sys.stdin.buffer if source == "-" else stack.enter_context(open(source, "rb"))
        size = 0 if source == "-" else os.path.getsize(source)
        _check_length(size)
        if source.lower().endswith(".gz"):
            # The last four bytes give the unpacked size, and nothing unpacks 1,032 times larger.
            if 1032 * size > MAX_CSV_BYTES:
                file.seek(-4, os.SEEK_END)
                _check_length(int.from_bytes(file.read(), "little"), ", or is cut short")
                file.seek(0)
            file = gzip.GzipFile(fileobj=file)
        yield from codecs.iterdecode(iter(lambda: file.read(_CHUNK_BYTES), b""), encoding)


def _holds_numbers(sheet: Any) -> bool:
    return any(isinstance(cell, int | float) for row in sheet.values for cell in row)


def _workbook_lines(source: str, wanted: str | None) -> Iterator[str]:
    """A workbook's one sheet with numbers, or the `wanted` one, as lines of CSV."""
    openpyxl = require("openpyxl", "analysis")
    with open(source, "rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # Some programs record too few rows.
            named = {sheet.title: sheet for sheet in sheets}
            found = [wanted] if wanted else [s.title for s in sheets if _holds_numbers(s)]
            found = found or list(named)
            if len(found) > 1 or found[0] not in named:
                raise InputError(f"its sheets are {listing(named)}; choose one with --sheet")
            for row in named[found[0]].values:
                csv.writer(line := io.StringIO()).writerow(row)
                yield line.getvalue()
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Damage makes zipfile and the XML parser raise all kinds.
            raise InputError(f"it is not an .xlsx workbook, or is damaged: {error}") from None


def _utf8(chunks: Iterable[str]) -> bytes:
    """Some text in one piece. Reading stops as soon as it passes the limit."""
    gathered = io.BytesIO()
    for chunk in chunks:
        if "\0" in chunk:
            raise InputError("it holds NUL characters; name its encoding, as in --encoding utf-16")
        gathered.write(chunk.encode())
        if gathered.tell() % _CHUNK_BYTES <= 4 * len(chunk):  # Once for each chunk's worth.
            _check_length(gathered.tell())
    _check_length(gathered.tell())
    return gathered.getvalue()


def _typed_fields(table: Any, origin: Origin) -> list[Field]:
    """The columns of an Arrow table, which keep their types."""
    origin = origin._replace(rows=np.arange(1, len(table) + 1), table=table, encoding="utf-8")
    fields = [Field(*pair, origin) for pair in zip(table.column_names, table.columns, strict=True)]
    with contextlib.suppress(ValueError, LookupError, TypeError):  # Then pandas wrote no note.
        for index in table.schema.pandas_metadata["index_columns"]:
            # pandas keeps evenly spaced identifiers only as a note.
            if isinstance(index, dict) and index["name"] is not None:
                values = range(index["start"], index["stop"], index["step"])
                if len(values) == len(table):  # Else another tool has since changed the rows.
                    fields.insert(0, Field(str(index["name"]), pa.chunked_array([values]), origin))
    return fields


def _parquet_fields(source: str, origin: Origin) -> list[Field]:
    """The columns of a Parquet file, or of a folder of them."""
    parquet = require("pyarrow.parquet", "analysis")
    if not os.path.isdir(source):
        with pa.OSFile(source) as opened:
            file = parquet.ParquetFile(opened, page_checksum_verification=True)
            check_table_size(0, file.metadata.num_rows, file.metadata.num_columns)
            return _typed_fields(file.read(use_threads=False), origin)
    dataset = partial(
        parquet.ParquetDataset, os.path.abspath(source), page_checksum_verification=True
    )
    folder = dataset()
    if any(re.search(r"=0\d", path) for path in folder.files):  # Arrow would read zip=007 as 7.
        keys = pa.schema([(name, pa.string()) for name in folder.partitioning.schema.names])
        folder = dataset(partitioning=require("pyarrow.dataset", "analysis").HivePartitioning(keys))
    stored = {frozenset(part.physical_schema.names) for part in folder.fragments}
    if len(stored) != 1:
        raise InputError("a folder must hold Parquet files, all with the same columns")
    check_table_size(0, sum(part.count_rows() for part in folder.fragments), len(folder.schema))
    return [
        field if field.heading in min(stored) else replace(field, unused="a partition key")
        for field in _typed_fields(folder.read(use_threads=False), origin)
    ]


def _jsonl_fields(data: bytes, origin: Origin) -> list[Field]:
    """The columns of JSON Lines. A key that a line lacks is null there."""
    check_table_size(_JSON_GROWTH * len(data), rows=0, width=1)
    try:
        records = pa.array([json.loads(line) for line in data.splitlines() if line.strip()])
        return _typed_fields(pa.Table.from_struct_array(records), origin) if len(records) else []
    except json.JSONDecodeError as error:
        raise InputError(f"the line {shown(error.doc)} is not JSON: {error.msg}") from None
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(
            f"each line must be an object, and each key keep its type: {error}"
        ) from None


def _fields(source: str, origin: Origin, options: ReadOptions) -> list[Field]:
    kind = format_of(source)
    if kind == "parquet":
        return _parquet_fields(source, origin)
    if kind == "workbook":  # Its cells cannot slip, however long its rows are.
        data = _utf8(_workbook_lines(source, options.sheet))
        options = options._replace(separator=",", ragged=True, quotes=True)
        return delimited_fields(data, origin._replace(encoding="utf-8"), options)
    data = _utf8(_text_chunks(source, options.encoding))
    if data.startswith(codecs.BOM_UTF8) and origin.encoding == "utf-8":
        data, origin = data.removeprefix(codecs.BOM_UTF8), origin._replace(encoding="utf-8-sig")
    if kind == "jsonl":
        return _jsonl_fields(data, origin)
    return delimited_fields(data, origin, options)


def read_sheet(source: str, options: ReadOptions, joined: bool = False) -> Sheet:
    """Read a file, or standard input for `-`. If it is to be `joined`, messages name the file."""
    called = "standard input" if source == "-" else source
    try:
        " ".encode(options.encoding)
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding {shown(options.encoding)} is no text encoding") from None
    encoding = codecs.lookup(options.encoding).name
    origin = Origin(np.empty(0), called if joined else "", options.decimal, encoding)
    try:
        fields = _fields(source, origin, options)
    except UnicodeError:
        raise InputError(
            f"{called} is not {options.encoding} text; save it as CSV in UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16. Other formats are known by "
            "their names' endings: .gz, .parquet, .xlsx and .jsonl"
        ) from None
    except (OSError, EOFError, zlib.error, InputError, csv.Error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {called}: {cause}") from None
    if not fields or not len(fields[0].cells):
        raise InputError(f"{called} has no rows below its header")
    return Sheet(fields)
