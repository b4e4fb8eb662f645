"""A file's table: columns of cells as they were typed, found by name."""

import difflib
import itertools
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._base.errors import InputError, require, shown
from ...kernels._arrays import Integers
from .cells import folded, tidy

pa, pc = require("pyarrow", "analysis"), require("pyarrow.compute", "analysis")


class Origin(NamedTuple):
    """Where some cells stand, and how their file is written."""

    rows: Integers  # each one's row, as a spreadsheet shows it; 0 if its file lacks the row
    file: str = ""  # named only where there are several
    separator: str = ","
    mark: str | None = None  # the decimal mark, if the first rows settle it
    decimal: str | None = None  # the one that the user gave
    encoding: str = "utf-8"  # which writes the file back as it was
    header_row: int = 1


def to_numpy(cells: Any) -> Any:
    """Numbers without nulls. Arrow's own method would import pandas, which takes longer."""
    return np.concatenate([np.from_dlpack(chunk) for chunk in cells.chunks if len(chunk)])


def _as_text(cell: Any) -> str:
    if cell.is_valid and pa.types.is_temporal(cell.type):  # Python's dates end in the year 9999.
        cell = cell.cast(pa.string())
    return str(cell.as_py()) if cell.is_valid else ""


@dataclass(eq=False)
class Field:
    """One column."""

    heading: str  # as typed
    cells: Any  # Arrow's chunked array: of text, unless it comes from Parquet
    origin: Origin
    name: str = ""  # which the sheet gives it
    twin: bool = False  # whether it repeats an earlier column, name and all
    prefix: str = ""  # which a join has put before its heading
    leading: bool = False  # whether it is its file's first
    extra: bool = False  # whether it lies past the header's end

    @property
    def text(self) -> Any:
        """The cells as text, a null being empty."""
        try:
            text = self.cells.cast(pa.string())
        except pa.ArrowException:  # Such as lists.
            text = pa.chunked_array([[_as_text(cell) for cell in self.cells]])
        return text.fill_null("") if text.null_count else text

    def distinct(self) -> tuple[Integers, list[str]]:
        """Each row's place among the distinct cells, and those as they first appear."""
        coded = self.text.dictionary_encode().combine_chunks()
        return np.from_dlpack(coded.indices), coded.dictionary.to_pylist()

    def typed(self, index: int) -> str:
        """One cell's text."""
        return _as_text(self.cells[index])

    def cell(self, index: int) -> str:
        """A cell as a message names it."""
        row, file = self.origin.rows[index], self.origin.file
        if not row:
            return f"{file} lacks a row that another file has, so column {self.name!r} holds ''"
        where = f"row {row} of column {self.name!r}" + f" in {file}" * bool(file)
        return f"{where} holds {shown(self.typed(index))}"


class Sheet:
    """A table, without its empty rows.

    A column can always be named by its place, as in `#3`. That is the name of one without a
    heading, and it follows a heading that different columns share, as in `a#3`.
    """

    def __init__(self, fields: list[Field]) -> None:
        self.fields, self.origin, self.size = fields, fields[0].origin, len(fields[0].cells)
        alike: dict[str, list[tuple[int, Field]]] = {}
        for place, field in enumerate(fields, 1):
            alike.setdefault(tidy(field.heading) or f"#{place}", []).append((place, field))
        for name, ((_, first), *others) in alike.items():
            equal = all(field.cells.equals(first.cells) for _, field in others)
            for place, field in alike[name]:
                field.name = name if equal else f"{name}#{place}"
                field.twin = equal and field is not first

    @cached_property
    def _named(self) -> dict[str, list[Field]]:
        named: dict[str, list[Field]] = {}
        for place, field in enumerate(self.fields, 1):
            for key in {f"#{place}"} | (set() if field.twin else {field.name, field.heading}):
                if field not in (found := named.setdefault(folded(key), [])):
                    found.append(field)
        return named

    def find(self, name: str, flag: str) -> Field:
        """The column that a flag names, in any letter case."""
        alike = self._named.get(folded(name), [])
        found = [field for field in alike if field.name == tidy(name)] or alike
        if len(found) > 1:
            raise InputError(
                f"{len(found)} different columns are called {shown(name)}; "
                f"in {flag}, choose from {listing([field.name for field in found])}"
            )
        if not found:
            names = [field.name for field in self.fields]
            close = difflib.get_close_matches(name, names[:1000], 1)
            raise InputError(
                f"{flag} names {shown(name)}, but the columns are {listing(names)}"
                + (f"; did you mean {close[0]!r}?" if close else "; see --header and --separator")
            )
        return found[0]


def listing(names: Collection[str], most: int = 30) -> str:
    """Names for a message, cut short if there are many."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, itertools.islice(names, most))) + rest
