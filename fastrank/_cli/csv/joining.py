"""Several files as one sheet, their rows matched by an identifier."""

import contextlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.errors import InputError
from ..messages import say
from .cells import WHOLE, folded
from .columns import class_key
from .reading import filled
from .sheet import Field, Sheet, listing, pa, pc, to_numpy


def _identifiers(sheet: Sheet, on: Sequence[str]) -> Any:
    """Each row's identifier as text, in which 7.0 is 7. None may be empty or stand twice."""
    try:
        fields = [sheet.find(name, "--on") for name in on]
    except InputError as error:
        raise InputError(f"in {sheet.origin.file}, {error}") from None
    for field in fields:
        if pa.types.is_floating(field.cells.type):  # Arrow would write a long one as 1e+11.
            with contextlib.suppress(pa.ArrowInvalid):
                field.cells = field.cells.cast(pa.int64())
        if not (present := filled(field.text)).all():
            raise InputError(f"{field.cell(present.argmin())}, but --on needs it in every row")
    texts = (pc.utf8_trim(field.text, ' \t"') for field in fields)
    parts = [pc.replace_substring_regex(text, WHOLE, r"\1") for text in texts]
    keys = pc.binary_join_element_wise(*parts, "\x1f")
    first = to_numpy(pc.index_in(keys, keys))
    if (again := np.flatnonzero(first != np.arange(len(first)))).size:
        raise InputError(
            f"{fields[-1].cell(again[0])}, as row {sheet.origin.rows[first[again[0]]]} does, and "
            f"{len(again):,} in all are repeated; --on takes one row for each identifier"
        )
    return keys


def _merge(fields: list[Field]) -> None:
    """Fill the gaps in the first of the columns that several files have."""
    first, *others = fields
    for field in others:
        if not first.cells.type.equals(field.cells.type):
            first.cells, field.cells = (f.cells.cast(pa.string()) for f in (first, field))
        first.cells = pc.coalesce(first.cells, field.cells)


def _check_agree(fields: list[Field]) -> None:
    seen = np.full(len(fields[0].cells), -1)
    classes: dict[Any, int] = {"": -1}
    for field in fields:
        codes, cells = field.distinct()
        here = np.array([classes.setdefault(class_key(cell), len(classes)) for cell in cells])[
            codes
        ]
        if (clash := (seen >= 0) & (here >= 0) & (seen != here)).any():
            raise InputError(f"{field.cell(clash.argmax())}, but an earlier file differs there")
        seen = np.where(seen < 0, here, seen)


def joined(sheets: list[Sheet], on: Sequence[str], shared: Collection[str]) -> Sheet:
    """Every identifier's row, in the order first met. What a file lacks is null.

    The columns called `on` or `shared` become one each. Any other name that stands in several
    files gets its file's name in front.
    """
    keys = [_identifiers(sheet, on) for sheet in sheets]
    every = pa.chunked_array([chunk for key in keys for chunk in key.chunks]).unique()
    stems = [Path(sheet.origin.file).name.partition(".")[0] for sheet in sheets]
    stems = stems if len(set(stems)) == len(stems) else [sheet.origin.file for sheet in sheets]
    files = Counter(name for s in sheets for name in {folded(field.name) for field in s.fields})
    common: dict[str, list[Field]] = {folded(name): [] for name in (*on, *shared)}
    fields = []
    for sheet, key, stem in zip(sheets, keys, stems, strict=True):
        places = pc.index_in(every, key)
        if places.null_count:
            lacking = [
                text.replace("\x1f", ", ") for text in every.filter(places.is_null()).to_pylist()
            ]
            say(
                f"Unmatched: {sheet.origin.file} lacks {len(lacking):,} of the {len(every):,} "
                f"identifiers: {listing(lacking, 5)}."
            )
        rows = np.append(sheet.origin.rows, 0)[places.fill_null(-1).to_numpy()]
        origin = sheet.origin._replace(rows=rows)
        for old in sheet.fields:
            name = folded(old.name)
            field = replace(old, cells=old.cells.take(places), origin=origin)
            if name not in common and files[name] > 1 and old.heading.strip():
                field.prefix, field.heading = f"{stem}.", f"{stem}.{old.heading.strip()}"
            fields += [field] * (not common.get(name))
            common.get(name, []).append(field)
    for name in set(map(folded, shared)) - set(map(folded, on)):
        if common[name]:
            _check_agree(common[name])
    for parts in filter(None, common.values()):
        _merge(parts)
    return Sheet(fields)
