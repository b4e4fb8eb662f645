"""A CSV file as columns of text, exactly as typed."""

import codecs
import contextlib
import csv
import difflib
import gzip
import io
import itertools
import os
import re
import sys
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.errors import InputError, require, shown
from ..._base.limits import MAX_FUSED_COLUMNS, check_memory, size_text
from .cells import folded, tidy
from .layout import Layout, find_layout, too_long

MAX_CSV_BYTES = 2 << 30
#: The layout is judged from about this many characters.
_HEAD = 1 << 18
#: What a cell costs while it is read, beyond its characters.
_CELL_BYTES = 80

Cells = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table of text, without its empty rows."""

    layout: Layout
    columns: list[Cells]
    rows: NDArray[np.intp]  # each row's number in the file, as a spreadsheet shows it
    encoding: str  # which writes the file back as it was
    decimal: str | None  # the decimal mark, if the user gave one

    @cached_property
    def names(self) -> list[str]:
        """The columns' names. One without a name is called by its place, as in `#1`."""
        return [tidy(name) or f"#{i + 1}" for i, name in enumerate(self.layout.header)]

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            places.setdefault(folded(name), []).append(column)
        return places

    def find(self, name: str, flag: str) -> int:
        """The column that a flag names, in any letter case."""
        alike = self._places.get(folded(name), [])
        found = [column for column in alike if self.names[column] == tidy(name)] or alike
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are called {shown(name)}; rename all but one")
        if not found:
            close = difflib.get_close_matches(name, self.names[:1000], 1)
            raise InputError(
                f"{flag} names {shown(name)}, but the columns are {listing(self.names)}"
                + (f"; did you mean {close[0]!r}?" if close else "; see --header and --separator")
            )
        return found[0]

    def cell(self, index: int, column: int) -> str:
        """A cell as a message names it."""
        typed = shown(self.columns[column][index])
        return f"row {self.rows[index]} of column {self.names[column]!r} holds {typed}"


def listing(names: Collection[str], most: int = 30) -> str:
    """Names for a message, cut short if there are many."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, itertools.islice(names, most))) + rest


def _content(source: str) -> bytes:
    """The bytes of a file, or of standard input for `-`, unpacked."""
    with contextlib.ExitStack() as stack:
        file: Any = sys.stdin.buffer if source == "-" else stack.enter_context(open(source, "rb"))
        if source.lower().endswith(".gz"):
            file = stack.enter_context(gzip.open(file))
        content, size = io.BytesIO(), 0 if source == "-" else os.path.getsize(source)
        while size <= MAX_CSV_BYTES and (block := file.read(1 << 24)):
            content.write(block)
            size = max(size, content.tell())
    if size > MAX_CSV_BYTES:
        raise InputError(
            f"it is past the limit of {size_text(MAX_CSV_BYTES)}; use fastrank's arrays"
        )
    return content.getvalue()


def _parse(
    content: bytes, encoding: str, separator: str | None, header: int | None, expected: Any
) -> tuple[Layout, list[Cells]]:
    pandas = require("pandas", "analysis")
    text = io.TextIOWrapper(io.BytesIO(content), encoding, newline="")
    lines = text.readlines(_HEAD) + list(itertools.islice(text, (header or 0) + 8))
    if "\0" in "".join(lines) or (encoding == "utf-8-sig" and b"\0" in content):
        raise InputError(  # pandas would cut a cell short there.
            "it holds NUL characters; save it as CSV, or name its encoding, as in --encoding utf-16"
        )
    layout = find_layout(lines, separator, header, expected)
    width = len(layout.header)
    if width > MAX_FUSED_COLUMNS:
        raise InputError(f"it has {width:,} columns, past the limit of {MAX_FUSED_COLUMNS:,}")
    cells = width * max(content.count(b"\n"), content.count(b"\r"))
    check_memory(3 * len(content) + _CELL_BYTES * cells, "use fewer rows or columns")
    text.seek(0)
    list(itertools.islice(csv.reader(text, delimiter=layout.separator), layout.header_row))
    try:
        frame = pandas.read_csv(
            text,
            sep=layout.separator,
            names=range(width),
            # dtype=object would look each cell up among its column's others, at twice the time.
            converters=dict.fromkeys(range(width), str),
            na_filter=False,
            skip_blank_lines=False,  # So that rows keep their numbers.
            low_memory=False,  # Else a long row that starts a block is cut short in silence.
        )
    except pandas.errors.ParserError as error:
        if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
            row = int(found[1]) + layout.header_row
            raise InputError(too_long(row, int(found[2]), width)) from None
        if found := re.search(r"inside string starting at row (\d+)", str(error)):
            row = int(found[1]) + layout.header_row + 1
            raise InputError(f"row {row:,} opens a quote that is never closed") from None
        raise InputError(str(error).strip()) from None
    return layout, [column.to_numpy(object) for _, column in frame.items()]


def _filled_rows(columns: list[Cells]) -> NDArray[np.intp]:
    empty = np.arange(len(columns[0]))
    for column in columns:
        empty = empty[~np.fromiter(map(bool, map(str.strip, column[empty])), bool)]
    return np.delete(np.arange(len(columns[0])), empty)


def read_sheet(
    source: str,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    encoding: str = "utf-8",
    expected: Collection[str] = (),
) -> Sheet:
    """Read a file, or standard input for `-`. `expected` names help to find the header."""
    called = "standard input" if source == "-" else source
    try:
        utf8 = codecs.lookup(encoding).name == "utf-8"
        content = _content(source)
        reading = "utf-8-sig" if utf8 else encoding
        layout, columns = _parse(content, reading, separator, header, expected)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"cannot read {called}: {getattr(error, 'strerror', 0) or error}"
        ) from None
    except UnicodeError:
        raise InputError(
            f"{called} is not {encoding} text; save it as CSV in UTF-8, or name its encoding, as "
            "in --encoding cp1252 or --encoding utf-16. A gzipped file's name must end in .gz"
        ) from None
    except (InputError, csv.Error) as error:
        raise InputError(f"cannot read {called}: {error}") from None
    except LookupError:
        raise InputError(f"--encoding names {shown(encoding)}, which is no text encoding") from None
    kept = _filled_rows(columns)
    if not len(kept):
        raise InputError(f"{called} has no rows below its header")
    if len(kept) < len(columns[0]):
        columns = [column[kept] for column in columns]
    while len(columns) > 1 and not layout.header[-1].strip() and not "".join(columns[-1]).strip():
        del columns[-1], layout.header[-1]  # A separator ends each line.
    marked = utf8 and content.startswith(codecs.BOM_UTF8)
    rows = kept + layout.header_row + 1
    return Sheet(layout, columns, rows, "utf-8-sig" if marked else encoding, decimal)
