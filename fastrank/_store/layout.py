"""Lay a results file out, whole and empty, before any result exists."""

import functools
import itertools
import json
import math
import os
from dataclasses import replace
from importlib.metadata import version
from io import FileIO
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .. import __version__
from .._analysis.estimates import Sizes
from .._base.limits import check_disk
from .._engine.constants import constant_count
from .._engine.options import Options
from .._engine.reuse import per_outline
from .._model.scenario import Outline
from .._simulation.catalogue import Catalogue
from .._simulation.study import Study
from ..kernels._arrays import I64s
from ..kernels._random import STREAM_VERSION
from . import disk
from .additions import copy_additions
from .format import (
    COLUMNS,
    DESCRIPTION,
    DTYPES,
    FORMAT_VERSION,
    MARKERS,
    NOT_BEGUN,
    ROWS,
    SEAL,
    SEALS,
    SLOTTED,
    columns_of,
    description_checksum,
    part_shapes,
)
from .hdf5 import Recorder, shielded
from .header import places
from .reader import Stored

_LIBRARIES = ("numba", "llvmlite", "numpy", "scipy", "h5py")
#: About the room that a point's levels, seals and offsets take.
_BYTES_PER_POINT = 300


@functools.cache
def _library_versions() -> dict[str, str]:
    return {"fastrank-sim": __version__} | {name: version(name) for name in _LIBRARIES}


@per_outline
def _lengths(outline: Outline, options: Options) -> dict[str, int]:
    """The elements in each of a scenario's `part_shapes`."""
    sizes = Sizes(outline.positives, outline.negatives, outline.models)
    return {name: math.prod(shape) for name, shape in part_shapes(options, sizes).items()}


def _starts(
    catalogue: Catalogue, settled: list[Options], room: I64s, folder: Path
) -> dict[str, I64s]:
    """Where each scenario's part of each dataset starts. Refuses what the disk cannot hold."""
    each = [_lengths(s._outline, own) for s, own in zip(catalogue.built, settled, strict=True)]
    lengths = {name: np.array([own[name] for own in each]) for name in each[0]}
    lengths["constants"] = np.array(list(map(constant_count, catalogue.built, settled)))
    copies = dict.fromkeys(SLOTTED, 2) | dict.fromkeys(ROWS, room)
    size = sum((lengths[n] * float(DTYPES[n].itemsize) * copies.get(n, 1)).sum() for n in DTYPES)
    texts = sum(map(len, catalogue.definitions)) + _BYTES_PER_POINT * len(catalogue.factors)
    check_disk(int(size) + 2 * texts, folder)
    return {n: np.r_[0, (lengths[n] * (room if n in ROWS else 1)).cumsum()] for n in DTYPES}


def _reserve(file: h5py.File, name: str, shape: tuple[int, ...], dtype: Any) -> None:
    """Give a dataset one contiguous stretch of the file, without writing to it."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    file.create_dataset(name, shape, dtype, dcpl=properties, fill_time="never")


def _describe(file: h5py.File, stored: Stored) -> None:
    """Write all that never changes: for people as plain strings, and for us with a checksum."""
    catalogue = stored.catalogue
    file.attrs.update(
        format="fastrank",
        format_version=FORMAT_VERSION,
        stream_version=stored.stream_version,
        seed=str(stored.options.seed),
        replicates=stored.options.replicates,
        options=json.dumps(stored.recorded),
        published=json.dumps(stored.published),
        library_versions=json.dumps(stored.library_versions),
    )
    file["file_id"] = np.frombuffer(stored.file_id, "<u8")
    file["study"] = stored.text
    texts = {
        "scenarios/definition": catalogue.definitions,
        "points/factors": list(map(json.dumps, catalogue.factors)),
        "scenarios/options": [
            json.dumps({"method": o.method, "bins": o.bins}) for o in stored.settled
        ],
    }
    for name, lines in texts.items():
        file[name] = np.array(lines, h5py.string_dtype())
    for key, value in catalogue.shared.items():
        file[f"scenarios/@{key}"] = value
    arrays = dict(zip(COLUMNS, columns_of(catalogue), strict=True))
    arrays |= {f"starts/{name}": starts for name, starts in stored.starts.items()}
    for name, array in arrays.items():
        file[name] = array.astype("<i8")
    facts = {n: getattr(stored, n) for n in ("recorded", "text", "published", "library_versions")}
    facts |= {
        name: getattr(catalogue, name) for name in ("shared", "ranges", "inferred", "skipped")
    }
    description = "\n".join(itertools.chain([json.dumps(facts)], *texts.values())).encode()
    file[DESCRIPTION] = np.frombuffer(description, np.uint8)
    file[DESCRIPTION].attrs["checksum"] = description_checksum(description, list(arrays.values()))


@shielded
def _record(stored: Stored, predecessor: Stored | None) -> Recorder:
    recorder, count = Recorder(), len(stored.catalogue)
    # Aligned markers never straddle a disk sector, so each is written whole or not at all.
    # From its version 1.8, HDF5 has checksums in its own headers.
    settings = {"alignment_threshold": 1, "alignment_interval": 8, "libver": ("v108", "latest")}
    with h5py.File(recorder, "w", **settings) as file:
        _describe(file, stored)
        file[MARKERS] = np.full(count, NOT_BEGUN, "<i8")
        _reserve(file, SEALS, (2, count, len(SEAL)), "<i8")
        for name, dtype in DTYPES.items():
            length = int(stored.starts[name][-1])
            _reserve(file, name, (2, length) if name in SLOTTED else (length,), dtype)
        stored.offsets.update(places(file, FORMAT_VERSION))
        if predecessor:
            copy_additions(predecessor, file)
    return recorder


def create(
    file: FileIO,
    study: Study,
    options: Options,
    settled: list[Options],
    room: I64s,
    run_id: bytes,
    predecessor: Stored | None,
) -> Stored:
    """Make an empty file a valid one with no replicates done, and all of its space reserved.

    Each scenario has its `settled` options, and gets `room` for so many rows. `run_id` is the half
    of its id that a file keeps when it only gets more room. What users added to its `predecessor`
    is copied.
    """
    path, recorded = Path(file.name), options.stored()
    for name in "method", "bins":  # What all the scenarios were given is the study's too.
        if len({getattr(own, name) for own in settled}) == 1:
            recorded[name] = settled[0].stored()[name]
    labels = Options.from_stored(recorded)
    with_choices = functools.cache(lambda method, bins: replace(labels, method=method, bins=bins))
    stored = Stored(
        path=path,
        version=FORMAT_VERSION,
        file_id=run_id + os.urandom(8),
        stream_version=STREAM_VERSION,
        recorded=recorded,
        options=labels,
        settled=[with_choices(own.method, own.bins) for own in settled],
        text=study.text,
        published=study._published,
        library_versions=_library_versions(),
        catalogue=study._catalogue,
        starts=_starts(study._catalogue, settled, room, path.parent),
        offsets={},
    )
    recorder = _record(stored, predecessor)
    disk.reserve(file, recorder.length)
    for offset, data in recorder.writes:
        disk.write(file, offset, data)
    disk.sync(file)
    return stored
