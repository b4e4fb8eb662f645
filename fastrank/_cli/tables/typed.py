"""The columns of Parquet and of JSON Lines, which keep their types."""

import contextlib
import json
import os
import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._base.errors import InputError, require, shown
from .delimited import check_table_size
from .sheet import Field, Origin, pa

#: Python's objects take about this many times the bytes of their JSON.
_JSON_GROWTH = 8


def _typed_fields(table: Any, origin: Origin, rows: Any = None) -> list[Field]:
    rows = np.arange(1, len(table) + 1) if rows is None else rows
    origin = origin._replace(rows=rows, table=table, encoding="utf-8")
    fields = [Field(*pair, origin) for pair in zip(table.column_names, table.columns, strict=True)]
    with contextlib.suppress(ValueError, LookupError, TypeError):  # Then pandas wrote no note.
        for index in table.schema.pandas_metadata["index_columns"]:
            # pandas keeps evenly spaced identifiers only as a note.
            if isinstance(index, dict) and index["name"] is not None:
                values = range(index["start"], index["stop"], index["step"])
                if len(values) == len(table):  # Else another tool has since changed the rows.
                    fields.insert(0, Field(str(index["name"]), pa.chunked_array([values]), origin))
    return fields


def parquet_fields(source: str, origin: Origin) -> list[Field]:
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


def _json_column(values: list[Any]) -> Any:
    """A key's values in their own type, or as text if they have no one type."""
    kinds = {float if type(value) is int else type(value) for value in values} - {type(None)}
    if len(kinds) <= 1:
        with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(values)
    is_text = (value is None or isinstance(value, str) for value in values)
    return pa.array([v if text else json.dumps(v) for v, text in zip(values, is_text, strict=True)])


def jsonl_fields(data: bytes, origin: Origin) -> list[Field]:
    """The columns of JSON Lines. A key that a line lacks is null there."""
    check_table_size(_JSON_GROWTH * len(data), rows=0, width=1)
    records = {}
    for row, line in enumerate(data.splitlines(), 1):
        if not line.strip():
            continue
        try:
            records[row] = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise InputError(f"row {row:,}, {shown(line.decode())}, is not JSON: {cause}") from None
        if not isinstance(records[row], dict):
            raise InputError(f"row {row:,} is {shown(line.decode())}, and not an object")
    keys = dict.fromkeys(key for record in records.values() for key in record)
    check_table_size(0, len(records), max(len(keys), 1))
    columns = {key: _json_column([record.get(key) for record in records.values()]) for key in keys}
    return _typed_fields(pa.table(columns), origin, np.array(list(records)))
