"""Read format 1. It has no checksums, so its parts are checked against each other."""

import json
import re
import struct
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .._model.scenario import Scenario
from .._simulation.catalogue import Catalogue, Point, catalogue_of
from .._simulation.inferred import inferred_levels
from .format import COLUMNS, DTYPES, MARKERS, SEALS, columns_of
from .hdf5 import texts

LACKING = ("positive_ranks", SEALS)
_KEYS = {"positives", "negatives", "auc", "correlation", "family", "spread", "segments"}


def _catalogue(definitions: list[Any], factors: list[Any], of_point: list[int]) -> Catalogue:
    """From its texts. Single scenarios had no factors but the user's, and get them now."""
    fields, levels = list(map(json.loads, definitions)), list(map(json.loads, factors))
    if any(entry.keys() - _KEYS for entry in fields) or set(of_point) != set(range(len(fields))):
        raise ValueError("its scenarios cannot be read")
    bare = [point for point, own in enumerate(levels) if not own]
    known = {name for own in levels for name in own}
    found = inferred_levels([fields[of_point[point]] for point in bare])
    for at, point in enumerate(bare):
        levels[point] = {name: column[at] for name, column in found.items()}
    scenarios = [Scenario(**entry) for entry in fields]
    points = [Point(scenarios[index], own) for index, own in zip(of_point, levels, strict=True)]
    return catalogue_of(points, inferred=[name for name in found if name not in known])


def check_heaps(path: Path, file: h5py.File) -> None:
    """Walk the heaps of strings, which precede the markers. HDF5 hangs on one that has a hole."""
    if MARKERS not in file:
        return
    with path.open("rb") as raw:
        head = raw.read(min(file[MARKERS].id.get_offset() or 0, path.stat().st_size))
    for heap in re.finditer(b"GCOL\1\0\0\0", head):
        at, end = heap.start() + 16, heap.start() + struct.unpack_from("<Q", head, heap.end())[0]
        while at + 16 <= min(end, len(head)):
            number, size = struct.unpack_from("<H6xQ", head, at)
            at += 16 + size + -size % 8 if number else size or end
        if at > end:
            raise ValueError("its texts cannot be read")


def described(file: h5py.File) -> dict[str, Any]:
    """The fields of `Stored` that each format keeps in its own way."""
    definitions, factors = texts(file, "scenarios/definition"), texts(file, "points/factors")
    found = _catalogue(list(definitions), list(factors), file["points/scenario"][:].tolist())
    starts = {name: file[f"starts/{name}"][:] for name in DTYPES if name not in LACKING}
    recorded = json.loads(texts(file, "@options"))
    agreements = [
        (recorded["replicates"], str(recorded["seed"]))
        == (file.attrs["replicates"], texts(file, "@seed")),
        *map(np.array_equal, (file[n] for n in COLUMNS), columns_of(found)),
        *(
            (len(s), s[0], s[-1]) == (len(found) + 1, 0, file[n].shape[-1])
            for n, s in starts.items()
        ),
        *(np.diff(s).min() >= 0 for s in starts.values()),
    ]
    if not all(agreements):
        raise ValueError("its parts disagree")
    return {
        "recorded": {name: value for name, value in recorded.items() if name != "custom_code"},
        "starts": dict.fromkeys(DTYPES, np.zeros_like(starts["values"])) | starts,
        "catalogue": found,
        "text": texts(file, "study"),
        "published": json.loads(texts(file, "@published")),
        "library_versions": json.loads(texts(file, "@library_versions")),
    }
