"""A sheet written back with columns added: as Parquet, a TREC run, or CSV in its own notation."""

import codecs
import contextlib
import gzip
import json
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..._base.errors import InputError, printable, require
from ..._base.files import new_file
from ..._base.table import quoted, spreadsheet_safe
from ...kernels._arrays import F64s
from .columns import Numbers
from .reading import format_of
from .sheet import RUN, Field, Sheet, pa
from .trec import RUN_ENDINGS, run_lines

_BLOCK_CELLS = 1 << 18


def _protected(cells: list[str], separator: str, text: bool) -> list[str]:
    """Cells that stay one cell each. Only `text` can be a formula, or needs its commas hidden."""
    joined = "".join(cells)
    if text or not joined.isprintable() or '"' in joined:
        cells = [quoted(spreadsheet_safe(cell) if text else cell) for cell in cells]
    if separator == " ":  # A reader of runs of spaces would pass over an empty cell.
        cells = [cell or '""' for cell in cells]
    if separator in joined:
        cells = [f'"{cell}"' if separator in cell and cell[0] != '"' else cell for cell in cells]
    return cells


def _number_cells(values: F64s, mark: str) -> list[str]:
    """Numbers as text. NaN is an empty cell."""
    text = "\0".join(map(repr, values.astype(float).tolist())) + "\0"
    return text.replace(".0\0", "\0").replace("nan", "").replace(".", mark).split("\0")[:-1]


def _csv_blocks(
    sheet: Sheet, taken: Numbers, added: Mapping[str, F64s], screened: bool
) -> Iterator[bytes]:
    origin, separator = sheet.origin, sheet.origin.separator
    mark = "." if separator == "," else origin.decimal or origin.mark or "."
    several = len({field.origin.encoding for field in sheet.fields}) > 1
    encode = codecs.getincrementalencoder("utf-8" if several else origin.encoding)().encode

    def lines(columns: list[tuple[list[str], bool]]) -> bytes:
        shown = (
            _protected(list(map(printable, c)) if screened else c, separator, t) for c, t in columns
        )
        return encode("\n".join(map(separator.join, zip(*shown, strict=True))) + "\n")

    yield lines(
        [([name], True) for name in (*(f.prefix + f.heading for f in sheet.fields), *added)]
    )
    step = _BLOCK_CELLS // (len(sheet.fields) + len(added)) + 1
    texts = [(field.text, field not in taken) for field in sheet.fields]
    for start in range(0, sheet.size, step):
        block = slice(start, start + step)
        columns = [(cells[block].to_pylist(), text) for cells, text in texts]
        yield lines(
            columns + [(_number_cells(values[block], mark), False) for values in added.values()]
        )


def _typed(field: Field, taken: Numbers) -> Any:
    """A column for Parquet. CSV's text becomes numbers if read as such, or if nothing is lost."""
    if field.origin.table is not None or not pa.types.is_string(field.cells.type):
        return field.cells
    if field in taken and taken[field][0].dtype.kind != "O":
        return pa.array(taken[field][0], mask=taken[field][1])
    for kind in pa.int64(), pa.float64():
        with contextlib.suppress(pa.ArrowInvalid):
            if (numbers := field.cells.cast(kind)).cast(pa.string()).equals(field.cells):
                return numbers
    return field.cells


def _pandas_note(field: Field, cells: Any) -> dict[str, Any] | None:
    """What tells pandas the type of one column of a new table, if it needs telling."""
    names = {"name": field.name, "field_name": field.name, "metadata": None}
    if pa.types.is_integer(cells.type) and cells.null_count:  # pandas would round it to floats.
        nullable = str(cells.type).replace("int", "Int").replace("u", "U")
        return names | {"pandas_type": str(cells.type), "numpy_type": nullable}
    source = field.origin.table
    notes = {} if source is None else source.schema.pandas_metadata or {}
    for note in notes.get("columns", ()):
        if note.get("field_name") == field.heading and source[field.heading].type == cells.type:
            return {**note, "name": field.name, "field_name": field.name}
    return None


def _arrow_table(sheet: Sheet, taken: Numbers) -> Any:
    """The sheet's columns with their types. One file that has types keeps its metadata too."""
    if sheet.origin.table is not None and not sheet.origin.file:
        return sheet.origin.table
    columns = {field: _typed(field, taken) for field in sheet.fields}
    notes = [note for pair in columns.items() if (note := _pandas_note(*pair))]
    metadata = {"pandas": json.dumps({"index_columns": [], "columns": notes})}
    return pa.table({field.name: cells for field, cells in columns.items()}, metadata=metadata)


def write_sheet(
    sheet: Sheet, taken: Numbers, added: Mapping[str, Any], path: str, overwrite: bool
) -> None:
    """Write a file of the kind that its name says, or CSV to standard output for `-`."""
    with contextlib.ExitStack() as stack:
        out: Any = (
            sys.stdout.buffer if path == "-" else stack.enter_context(new_file(path, overwrite))
        )
        if format_of(path) == "parquet":
            table = _arrow_table(sheet, taken)
            for name, values in added.items():
                table = table.append_column(name, pa.array(values, mask=np.isnan(values)))
            parquet = require("pyarrow.parquet", "analysis")
            try:
                parquet.write_table(table, out, write_page_checksum=True)
            except pa.ArrowNotImplementedError as error:
                raise InputError(f"Parquet cannot hold this table, so write CSV: {error}") from None
            return
        screened = out.isatty()
        if path.lower().endswith(".gz"):
            out = stack.enter_context(gzip.GzipFile("", "wb", 1, out, mtime=0))
        if sheet.has_trec(RUN) and path.lower().removesuffix(".gz").endswith(RUN_ENDINGS):
            scores, ranks, *_ = added.values()
            out.writelines(run_lines(sheet, ranks, scores))
            return
        out.writelines(_csv_blocks(sheet, taken, added, screened))
