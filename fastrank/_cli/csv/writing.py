"""A sheet written back with columns added, in its own separator, decimal mark and encoding."""

import codecs
import re
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from ..._base.table import spreadsheet_safe
from ...kernels._arrays import F64s
from .sheet import Sheet

_BLOCK_CELLS = 1 << 18


def _quoted(cells: list[str], separator: str) -> list[str]:
    """Quote the cells that hold a separator, also one that only a spreadsheet would split at."""
    special, text = separator + '"\r\n;\t', "".join(cells)
    if not any(character in text for character in special):
        return cells
    needs = re.compile(f"[{re.escape(special)}]").search
    return ['"' + cell.replace('"', '""') + '"' if needs(cell) else cell for cell in cells]


def _halves(values: F64s, mark: str) -> list[str]:
    """Whole numbers and halves as text. NaN is an empty cell."""
    text = "\0".join(map(repr, values.tolist())) + "\0"
    return text.replace(".0\0", "\0").replace("nan", "").replace(".", mark).split("\0")[:-1]


def encoded_blocks(
    sheet: Sheet, numeric: Collection[int], added: Mapping[str, F64s]
) -> Iterator[bytes]:
    """The new file, in blocks. Cells outside the `numeric` columns are made safe as text."""
    separator = sheet.layout.separator
    mark = "." if separator == "," else sheet.decimal or sheet.layout.mark or "."
    encode = codecs.getincrementalencoder(sheet.encoding)().encode
    header = list(map(spreadsheet_safe, [*sheet.layout.header, *added]))
    yield encode(separator.join(_quoted(header, separator)) + "\n")
    step = _BLOCK_CELLS // len(header) + 1
    checked = np.isin(np.arange(len(sheet.columns)), list(numeric))
    for start in range(0, len(sheet.rows), step):
        block = slice(start, start + step)
        columns = [
            cells[block].tolist() if safe else list(map(spreadsheet_safe, cells[block]))
            for cells, safe in zip(sheet.columns, checked, strict=True)
        ]
        columns += [_halves(values[block], mark) for values in added.values()]
        rows = zip(*(_quoted(cells, separator) for cells in columns), strict=True)
        yield encode("\n".join(map(separator.join, rows)) + "\n")
