"""TREC's runs and judgments, which have no header because the format defines their columns."""

import re
from collections.abc import Iterator

import numpy as np

from ..._base.errors import InputError, shown
from ...kernels._arrays import F64s
from .cells import is_number
from .delimited import check_table_size
from .sheet import QRELS, RUN, Field, Origin, Sheet, pa, pc, to_numpy

#: The columns that identify a row.
KEYS = ["query", "doc"]
RUN_ENDINGS = ".run", ".trec"
_HEADERS = {
    RUN: ["query", "iteration", "doc", "rank", "score", "run"],
    QRELS: ["query", "iteration", "doc", "relevance"],
}


def trec_kind(data: bytes, name: str) -> str | None:
    """`RUN` or `QRELS`, if the first lines are of that kind."""
    lines = [
        cells for line in data[:10_000].splitlines() if (cells := line.decode("latin1").split())
    ]
    first = lines[0] if lines else []
    kind = next((kind for kind, header in _HEADERS.items() if len(header) == len(first)), None)
    if kind is None or not re.fullmatch(r"-?\d+(\.0+)?", first[3]):
        return None
    if kind == RUN and not is_number(first[4]):
        return None
    # The second cell means nothing, and is nearly always Q0 or 0.
    is_named = "qrel" in name.lower() or name.lower().endswith(RUN_ENDINGS)
    is_usual = all(cells[1].upper() in ("Q0", "0") for cells in lines[:-1] or lines if cells[1:])
    return kind if is_named or is_usual else None


def trec_fields(data: bytes, kind: str, origin: Origin) -> list[Field]:
    """The columns, which any run of spaces and tabs parts."""
    header = _HEADERS[kind]
    check_table_size(3 * len(data), data.count(b"\n"), len(header))
    lines = pc.ascii_trim_whitespace(pa.chunked_array([data.splitlines()], pa.string()))
    rows = np.flatnonzero(to_numpy(pc.binary_length(lines)))
    records = pc.ascii_split_whitespace(lines.take(rows))
    lengths = to_numpy(pc.list_value_length(records))
    if (wrong := rows[lengths != len(header)]).size:
        raise InputError(
            f"row {wrong[0] + 1:,} is {shown(str(lines[wrong[0]]))}, but each line of a TREC "
            f"{kind} file has {len(header)} cells: {', '.join(header)}"
        )
    origin = origin._replace(rows=rows + 1, separator=" ", mark=".", header_row=0, trec=kind)
    fields = []
    for place, heading in enumerate(header):
        field = Field(heading, pc.list_element(records, place), origin)
        field.is_score = heading == "score"
        field.unused = "" if field.is_score else "not a score in TREC's format"
        fields.append(field)
    return fields


def run_lines(sheet: Sheet, ranks: F64s, scores: F64s) -> Iterator[bytes]:
    """A fused run, each query's documents in order. Those that no run lists are left out."""
    query, doc = (sheet.find(name, "a TREC run") for name in KEYS)
    listed = np.any([field.origin.rows > 0 for field in sheet.fields if field.is_score], axis=0)
    (codes, queries), docs = query.distinct(), doc.text.to_pylist()
    place, last = 0, None
    for row in np.lexsort((ranks, codes)).tolist():
        if listed[row] and not np.isnan(scores[row]):
            place, last = place + 1 if codes[row] == last else 1, codes[row]
            yield f"{queries[last]} Q0 {docs[row]} {place} {scores[row]:.12g} fastrank\n".encode()
