"""What a results file holds, and how much of it each scenario owns. See docs/file-format.md."""

import math
from collections.abc import Sequence
from typing import Any
from zlib import crc32

import numpy as np

from .._engine.options import Options
from .._engine.plan import rank_shape, shapes
from .._simulation.catalogue import Catalogue
from ..kernels._arrays import I64s

FORMAT_VERSION = 2
#: The datasets that hold results, flat, and their types. Each has a `starts/` dataset.
DTYPES: dict[str, np.dtype[Any]] = {
    "constants": np.dtype("<f8"),
    "values": np.dtype("<f8"),
    "positive_ranks": np.dtype("<u4"),
    "counts": np.dtype("<i8"),
    "moments": np.dtype("<u8"),
    "histogram": np.dtype("<i8"),
}
#: These have a row for each replicate.
ROWS = ("values", "positive_ranks")
#: These have two slots, of which a scenario's marker names the valid one.
SLOTTED = ("counts", "moments", "histogram")
#: A slot's seal: its replicates, a CRC-32 of the scenario's part of each dataset, and a witness
#: of what the user's own functions gave on the first so many replicates.
SEAL = ("replicates", *DTYPES, "witnessed", "witness")
SEALS, MARKERS, DESCRIPTION = "scenarios/seal", "scenarios/marker", "checked_description"
#: No replicates, in slot 1. It is not 0, so that a stretch of zeros is never a valid marker.
NOT_BEGUN = 1
#: The catalogue's columns, by dataset.
COLUMNS = {
    "points/scenario": "of_point",
    "scenarios/positives": "positives",
    "scenarios/negatives": "negatives",
    "scenarios/models": "models",
    "scenarios/kind": "kinds",
}


def part_shapes(options: Options, positives: int, negatives: int, models: int) -> dict[str, Any]:
    """The shape of a scenario's part of each dataset, or of one replicate's row of it."""
    shape = shapes(options, positives + negatives, models)
    rows = {"values": shape.row if options.kept.rows else (0,)}
    rows["positive_ranks"] = rank_shape(options, positives, models)
    return rows | {name: getattr(shape, name) for name in SLOTTED}


def part_lengths(catalogue: Catalogue, options: Options) -> dict[str, I64s]:
    """The lengths of `part_shapes`, for every scenario."""
    sizes = catalogue.positives, catalogue.negatives, catalogue.models
    code = catalogue.observations << 11 | catalogue.models
    if options.kept.ranks:
        code = np.unique(code, return_inverse=True)[1] << 32 | catalogue.positives
    _, first, inverse = np.unique(code, return_index=True, return_inverse=True)
    distinct = zip(*(column[first].tolist() for column in sizes), strict=True)
    lengths = [list(map(math.prod, part_shapes(options, *size).values())) for size in distinct]
    return dict(zip((*ROWS, *SLOTTED), np.array(lengths, np.int64)[inverse].T, strict=True))


def description_checksum(description: bytes, arrays: Sequence[I64s]) -> int:
    """The CRC-32 of all that never changes in a file."""
    checksum = crc32(description)
    for array in arrays:
        checksum = crc32(np.ascontiguousarray(array, "<i8").data, checksum)
    return checksum
