"""A file's table: columns of cells as they were typed, found by name."""

import difflib
import itertools
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._base.containers import Column, Mask
from ..._base.errors import InputError, require, shown
from ...kernels._arrays import Integers
from .cells import folded, tidy

pa, pc = require("pyarrow", "analysis"), require("pyarrow.compute", "analysis")


#: TREC's two kinds of file.
RUN, QRELS = "run", "qrels"


class Origin(NamedTuple):
    """Where some cells stand, and how their file is written."""

    rows: Integers  # each one's row, as a spreadsheet shows it; 0 if its file lacks the row
    file: str  # named only where files are joined
    decimal: str | None  # the decimal mark that the user gave
    encoding: str  # which writes the file back as it was
    separator: str = ","
    mark: str | None = None  # the decimal mark, if the first rows settle it
    header_row: int = 1
    table: Any = None  # the file as Arrow read it, if its format gives each column a type
    sheet: str = ""  # of a workbook
    trec: str | None = None  # RUN or QRELS


def to_numpy(cells: Any) -> Column:
    """Numbers without nulls. Arrow's own method would import pandas, which takes longer."""
    return np.concatenate([np.from_dlpack(chunk) for chunk in cells.chunks if len(chunk)])


def without_nulls(text: Any) -> Any:
    """Cells of text, in which a null has become empty."""
    return text.fill_null("") if text.null_count else text


def filled(text: Any) -> Mask:
    """Which cells of text hold more than spaces."""
    return to_numpy(pc.binary_length(pc.utf8_trim_whitespace(without_nulls(text)))) > 0


def _as_text(cells: Any) -> Any:
    if not isinstance(cells.type, pa.BaseExtensionType):  # A UUID's bytes are not its text.
        try:
            return without_nulls(cells.cast(pa.string()))
        except pa.ArrowException:  # Arrow has no text for lists or raw bytes.
            pass
    return pa.chunked_array([["" if cell is None else str(cell) for cell in cells.to_pylist()]])


@dataclass(eq=False)
class Field:
    """One column."""

    heading: str  # as typed, but for the prefix
    cells: Any  # Arrow's chunked array, which holds text unless the file has types
    origin: Origin
    unused: str = ""  # the reason why it is taken only on request, if the reader knows one
    prefix: str = ""  # which a join puts before a heading that several files have
    name: str = ""  # which the sheet gives it
    is_score: bool = False  # whether its file's format says so
    fault: str = ""  # why its cells cannot be used, to follow its name
    unmatched: Mask | None = None  # the rows that no file with this column has, after a join

    def check_sound(self) -> None:
        """Refuse a column that has a fault."""
        if self.fault:
            raise InputError(f"column {self.name!r} {self.fault}")

    @property
    def text(self) -> Any:
        """The cells as text, a null being empty."""
        return _as_text(self.cells)

    def distinct(self) -> tuple[Integers, list[str]]:
        """Each row's place among the distinct cells, and those as they first appear."""
        coded = self.text.dictionary_encode().combine_chunks()
        return np.from_dlpack(coded.indices), coded.dictionary.to_pylist()

    def typed(self, index: int) -> str:
        """One cell's text."""
        return str(_as_text(self.cells[index : index + 1])[0])

    def cell(self, index: int) -> str:
        """A cell as a message names it."""
        row, file = self.origin.rows[index], self.origin.file
        if not row:
            return f"{file} lacks a row that another file has, so column {self.name!r} holds ''"
        where = f" in {file}" if file else ""
        return f"row {row} of column {self.name!r}{where} holds {shown(self.typed(index))}"


class Sheet:
    """A table, without its empty rows.

    A column can always be named by its place, as in `#3`. That is the name of one without a
    heading, and it follows a heading that different columns share, as in `a#3`.
    """

    def __init__(self, fields: list[Field]) -> None:
        self.fields, self.origin, self.size = fields, fields[0].origin, len(fields[0].cells)
        alike: dict[str, list[tuple[int, Field]]] = {}
        for place, field in enumerate(fields, 1):
            # NumPy's `savetxt` starts its header with "# ".
            heading = tidy(field.heading.removeprefix("# ") if place == 1 else field.heading)
            name = field.prefix + heading if heading else f"#{place}"
            alike.setdefault(name, []).append((place, field))
        for name, ((_, first), *others) in alike.items():
            equal = all(field.cells.equals(first.cells) for _, field in others)
            for place, field in alike[name]:
                field.name = name if equal else f"{name}#{place}"
                if equal and field is not first:
                    field.unused = "a copy"

    def has_trec(self, kind: str) -> bool:
        """Whether one of its files is a TREC file of this kind."""
        return any(field.origin.trec == kind for field in self.fields)

    @cached_property
    def _named(self) -> dict[str, list[Field]]:
        named: dict[str, list[Field]] = {}
        for place, field in enumerate(self.fields, 1):
            names = () if field.unused == "a copy" else (field.name, field.prefix + field.heading)
            for key in set(map(folded, (f"#{place}", *names))):
                named.setdefault(key, []).append(field)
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
