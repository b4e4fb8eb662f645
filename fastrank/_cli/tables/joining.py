"""Several files as one sheet, their rows matched by an identifier."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.errors import InputError
from ..messages import say
from .cells import WHOLE_NUMBER, folded
from .columns import class_key
from .sheet import Field, Sheet, filled, listing, pa, pc, to_numpy

#: It finds the zeros that end a decimal fraction, as in 100.50 or 12:00:00.500.
_TRAILING_ZEROS = r"^([-\d :]+\.\d*[1-9])0+$"
#: Files of this many rows do not lack all of each other's identifiers by chance.
_ENOUGH_ROWS = 10


def _key_text(field: Field) -> Any:
    """A column of identifiers as text, in which 7.0 is 7. None may be empty."""
    kind, text = field.cells.type, field.text
    if not (present := filled(text)).all():
        raise InputError(f"{field.cell(int(present.argmin()))}, but --on needs it in every row")
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):  # Arrow may write 1e+11.
        text = pa.chunked_array([[f"{Decimal(cell):f}" for cell in text.to_pylist()]])
    if pa.types.is_duration(kind):
        text = field.cells.cast(pa.duration("ns")).cast(pa.string())
    return pc.replace_substring_regex(pc.utf8_trim(text, ' \t"'), WHOLE_NUMBER, r"\1")


def _as_times(text: Any) -> Any:
    """Text as times, with or without a zone, or None if it holds anything else."""
    for unit, zone in ("ns", None), ("ns", "UTC"):
        with contextlib.suppress(pa.ArrowInvalid):
            return text.cast(pa.timestamp(unit, zone))
    return None


def _comparable_keys(fields: list[Field]) -> list[Any]:
    """Each file's column of identifiers as text that is equal wherever their values are."""
    texts = list(map(_key_text, fields))
    times = list(map(_as_times, texts))
    if all(column is not None for column in times):
        if len({column.type for column in times}) > 1:
            raise InputError(
                f"column {fields[0].name!r} has a time zone in only some of the files, so --on "
                "cannot tell which times are the same; give it one in all of them, or in none"
            )
        return [column.cast(pa.string()) for column in times]
    # 100.50 is 100.5, unless a file tells such identifiers apart, as sections 1.1 and 1.10 are.
    short = [pc.replace_substring_regex(text, _TRAILING_ZEROS, r"\1") for text in texts]
    pairs = zip(texts, short, strict=True)
    same = all(a.equals(b) or pc.count_distinct(a) == pc.count_distinct(b) for a, b in pairs)
    return short if same else texts


def _identifiers(sheets: list[Sheet], on: Sequence[str]) -> list[Any]:
    """Each file's identifiers, one for each row. None may stand twice in a file."""
    columns = [[s.find(name, f"in {s.origin.file}, --on") for s in sheets] for name in on]
    parts = zip(*map(_comparable_keys, columns), strict=True)
    keys = [pc.binary_join_element_wise(*texts, "\x1f") for texts in parts]
    for field, key in zip(columns[-1], keys, strict=True):
        first = to_numpy(pc.index_in(key, key))
        if (again := np.flatnonzero(first != np.arange(len(first)))).size:
            raise InputError(
                f"{field.cell(again[0])}, as row {field.origin.rows[first[again[0]]]} does, and "
                f"{len(again):,} in all are repeated; --on takes one row for each identifier"
            )
    return keys


def _taken(cells: Any, places: Any) -> Any:
    """The cells at some places, and a null for each null place."""
    # Arrow cannot pick from a column of views.
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return cells.cast(plain.get(cells.type, cells.type)).take(places)


def _merged(fields: list[Field]) -> Any:
    """The first of the columns that several files have, with its gaps filled from the others."""
    cells = fields[0].cells
    if not cells.null_count:
        return cells
    if any(field.cells.type != cells.type for field in fields):
        columns = [pc.if_else(f.cells.is_valid(), f.text, None) for f in fields]
    else:
        columns = [field.cells for field in fields]
    first = np.argmax([column.is_valid().to_numpy() for column in columns], axis=0)
    stacked = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    return stacked.take(first * len(cells) + np.arange(len(cells)))


def _check_agree(fields: list[Field]) -> None:
    seen = np.full(len(fields[0].cells), -1)
    classes: dict[Any, int] = {"": -1}
    for field in fields:
        codes, cells = field.distinct()
        found = [classes.setdefault(class_key(cell), len(classes)) for cell in cells]
        here = np.array(found)[codes]
        if (clash := (seen >= 0) & (here >= 0) & (seen != here)).any():
            raise InputError(f"{field.cell(clash.argmax())}, but an earlier file differs there")
        seen = np.where(seen < 0, here, seen)


def joined(sheets: list[Sheet], on: Sequence[str], shared: Sequence[str]) -> Sheet:
    """Every identifier's row, in the order first met. What a file lacks is null.

    The columns called `on` or `shared` become one each. Any other name that stands in several
    files gets its file's name in front.
    """
    keys = _identifiers(sheets, on)
    every = pa.chunked_array([chunk for key in keys for chunk in key.chunks]).unique()
    if len(keys) > 1 and len(every) == sum(map(len, keys)) and min(map(len, keys)) >= _ENOUGH_ROWS:
        examples = listing([str(key[0]).replace("\x1f", ", ") for key in keys])
        raise InputError(f"--on matches no rows; the files' first identifiers are {examples}")
    stems = [Path(sheet.origin.file).name.partition(".")[0] for sheet in sheets]
    stems = stems if len(set(stems)) == len(stems) else [sheet.origin.file for sheet in sheets]
    files = Counter(name for s in sheets for name in {folded(field.name) for field in s.fields})
    common: dict[str, list[Field]] = {folded(name): [] for name in (*on, *shared)}
    fields = []
    for sheet, key, stem in zip(sheets, keys, stems, strict=True):
        places = pc.index_in(every, key)
        if places.null_count and not sheet.origin.trec:  # Those list only a few documents each.
            lacking = pc.replace_substring(every.filter(places.is_null()), "\x1f", ", ")
            say(
                f"Unmatched: {sheet.origin.file} lacks {len(lacking):,} of the {len(every):,} "
                f"identifiers: {listing(lacking.to_pylist(), 5)}."
            )
        rows = np.append(sheet.origin.rows, 0)[places.fill_null(-1).to_numpy()]
        origin = sheet.origin._replace(rows=rows)
        for old in sheet.fields:
            name, field = (
                folded(old.name),
                replace(old, cells=_taken(old.cells, places), origin=origin, unmatched=rows == 0),
            )
            if name in common:
                common[name].append(field)
            elif files[name] > 1 and old.heading.strip():
                field.prefix = f"{stem}."
            if name not in common or len(common[name]) == 1:
                fields.append(field)
    for name, parts in common.items():
        if len(parts) > 1:
            if name not in map(folded, on):
                _check_agree(parts)
            parts[0].cells = _merged(parts)
            parts[0].unmatched = np.all([part.origin.rows == 0 for part in parts], axis=0)
    return Sheet(fields)
