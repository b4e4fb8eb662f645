"""What a results file holds, and how much of it each scenario owns. See file-format.md."""

from collections.abc import Sequence
from typing import Any
from zlib import crc32

import numpy as np

from .._analysis.estimates import Sizes
from .._engine.options import Options
from .._engine.outputs import rank_shape, shapes
from .._simulation.catalogue import Catalogue
from ..kernels._arrays import I64s

FORMAT_VERSION = 4
#: The datasets that hold results, flat, and their types. Each has a `starts/` dataset.
DTYPES: dict[str, np.dtype[Any]] = {
    "constants": np.dtype("<f8"),
    "values": np.dtype("<f8"),
    "positive_ranks": np.dtype("<i8"),  # Format 2 has "<u4".
    "counts": np.dtype("<i8"),
    "moments": np.dtype("<u8"),
    "histogram": np.dtype("<i8"),
}
#: These have a row for each replicate.
ROWS = ("values", "positive_ranks")
#: These have two slots, of which a scenario's marker names the valid one.
SLOTTED = ("counts", "moments", "histogram")
#: A slot's seal: its replicates, a CRC-32 of the scenario's part of each dataset, and a
#: fingerprint of what the user's own functions gave on the first so many replicates.
SEAL = ("replicates", *DTYPES, "fingerprinted", "fingerprint")
SEALS, MARKERS, DESCRIPTION = "scenarios/seal", "scenarios/marker", "checked_description"
#: No replicates, in slot 1. It is not 0, so that a stretch of zeros is never a valid marker.
NOT_BEGUN = 1
#: The datasets of whole numbers that describe the study, in the order of their checksum.
COLUMNS = ("points/scenario", "scenarios/positives", "scenarios/negatives", "scenarios/models")
#: Only format 2 has this one, which follows them.
KINDS = "scenarios/kind"


def part_shapes(options: Options, sizes: Sizes) -> dict[str, tuple[int, ...]]:
    """The shape of a scenario's part of each dataset, or of one replicate's row of it."""
    positives, negatives, models, _ = sizes
    shape = shapes(options, positives + negatives, models)
    rows = {
        "values": shape.row if options.kept.rows else (0,),
        "positive_ranks": rank_shape(options, positives, models),
    }
    return rows | {name: getattr(shape, name) for name in SLOTTED}


def columns_of(catalogue: Catalogue) -> list[I64s]:
    """What the `COLUMNS` hold."""
    return [catalogue.of_point, *np.array([sizes[:3] for sizes in catalogue.sizes], np.int64).T]


def description_checksum(description: bytes, arrays: Sequence[I64s]) -> int:
    """The CRC-32 of all that never changes in a file."""
    checksum = crc32(description)
    for array in arrays:
        checksum = crc32(np.ascontiguousarray(array, "<i8").data, checksum)
    return checksum
