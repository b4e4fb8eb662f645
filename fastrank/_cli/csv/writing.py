"""A sheet written back with columns added: as Parquet, or as CSV in its own notation."""

import codecs
import contextlib
import gzip
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..._base.errors import printable, require
from ..._base.files import new_file
from ..._base.table import quoted, spreadsheet_safe
from ...kernels._arrays import F64s
from .columns import Numbers
from .reading import is_parquet
from .sheet import Field, Sheet, pa

_BLOCK_CELLS = 1 << 18


def _whole(cells: list[str], separator: str, text: bool) -> list[str]:
    """Cells that stay one cell each. Only `text` can be a formula, or needs its commas hidden."""
    joined = "".join(cells)
    if text or not joined.isprintable() or '"' in joined:
        cells = [quoted(spreadsheet_safe(cell) if text else cell) for cell in cells]
    if separator in joined:
        cells = [f'"{cell}"' if separator in cell and cell[0] != '"' else cell for cell in cells]
    return cells


def _halves(values: F64s, mark: str) -> list[str]:
    """Whole numbers and halves as text. NaN is an empty cell."""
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
            _whole(list(map(printable, c)) if screened else c, separator, t) for c, t in columns
        )
        return encode("\n".join(map(separator.join, zip(*shown, strict=True))) + "\n")

    yield lines([([name], True) for name in (*(f.heading for f in sheet.fields), *added)])
    step = _BLOCK_CELLS // (len(sheet.fields) + len(added)) + 1
    texts = [(field.text, field not in taken) for field in sheet.fields]
    for start in range(0, sheet.size, step):
        block = slice(start, start + step)
        columns = [(cells[block].to_pylist(), text) for cells, text in texts]
        yield lines(columns + [(_halves(values[block], mark), False) for values in added.values()])


def _typed(field: Field, taken: Numbers) -> Any:
    """A column for Parquet. Text becomes numbers if it was read as such, or loses nothing by it."""
    if not pa.types.is_string(field.cells.type):
        return field.cells
    if field in taken and taken[field][0].dtype.kind != "O":
        return pa.array(taken[field][0], mask=taken[field][1])
    for kind in pa.int64(), pa.float64():
        with contextlib.suppress(pa.ArrowInvalid):
            if (numbers := field.cells.cast(kind)).cast(pa.string()).equals(field.cells):
                return numbers
    return field.cells


def write_sheet(
    sheet: Sheet, taken: Numbers, added: Mapping[str, Any], path: str, overwrite: bool
) -> None:
    """Write a file of the kind that its name says, or CSV to standard output for `-`."""
    with contextlib.ExitStack() as stack:
        out: Any = (
            sys.stdout.buffer if path == "-" else stack.enter_context(new_file(path, overwrite))
        )
        if is_parquet(path):
            columns = {field.name: _typed(field, taken) for field in sheet.fields}
            columns |= {name: pa.array(v, mask=np.isnan(v)) for name, v in added.items()}
            parquet = require("pyarrow.parquet", "analysis")
            parquet.write_table(pa.table(columns), out, write_page_checksum=True)
            return
        screened = out.isatty()
        if path.lower().endswith(".gz"):
            out = stack.enter_context(gzip.GzipFile("", "wb", 1, out, mtime=0))
        out.writelines(_csv_blocks(sheet, taken, added, screened))
