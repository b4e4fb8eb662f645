"""Lay a results file out, whole and empty, before any result exists."""

import functools
import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .._base.limits import check_disk
from .._engine.constants import constant_count, score_constant_count
from .._engine.options import Options
from .._simulation.catalogue import Catalogue
from .._simulation.study import Study
from ..kernels._arrays import I64s
from ..kernels._random import STREAM_VERSION
from . import disk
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
    description_checksum,
    part_lengths,
)
from .hdf5 import Recorder, copy_additions, shielded
from .header import opened, our_names, places
from .reader import Stored

_LIBRARIES = ("fastrank-sim", "numba", "llvmlite", "numpy", "scipy", "h5py")


@functools.cache
def _library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def _constant_lengths(catalogue: Catalogue, options: Options) -> I64s:
    """The scores' constants depend on the kind alone, and each table has N + 1 numbers."""
    examples = list(map(catalogue.example, catalogue.largest))
    scores, first = np.array(list(map(score_constant_count, examples))), examples[0]
    tables = (constant_count(first, options) - scores[0]) // (first.observations + 1)
    return np.asarray(scores[catalogue.kinds] + tables * (catalogue.observations + 1))


def _starts(catalogue: Catalogue, options: Options, room: I64s, folder: Path) -> dict[str, I64s]:
    """Where each scenario's part of each dataset starts. Refuses what the disk cannot hold."""
    lengths = {"constants": _constant_lengths(catalogue, options)} | part_lengths(
        catalogue, options
    )
    copies = dict.fromkeys(SLOTTED, 2) | dict.fromkeys(ROWS, room)
    size = sum((lengths[n] * float(DTYPES[n].itemsize) * copies.get(n, 1)).sum() for n in DTYPES)
    texts = sum(map(len, (*catalogue.definitions, *catalogue.factors)))
    check_disk(int(size) + 2 * texts + 400 * len(catalogue), folder)
    return {n: np.r_[0, (lengths[n] * (room if n in ROWS else 1)).cumsum()] for n in DTYPES}


def _reserve(file: h5py.File, name: str, shape: tuple[int, ...], dtype: Any) -> None:
    """Give a dataset one contiguous stretch of the file, without writing to it."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    file.create_dataset(name, shape, dtype, dcpl=properties, fill_time="never")


def _describe(file: h5py.File, stored: Stored) -> None:
    """Write all that never changes: for people as plain strings, and for us with a checksum."""
    catalogue, text = stored.catalogue, h5py.string_dtype()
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
    file["points/factors"] = np.array(catalogue.factors, text)
    file["scenarios/definition"] = np.array(catalogue.definitions, text)
    for key, value in catalogue.shared.items():
        file[f"scenarios/@{key}"] = value
    arrays = {name: getattr(catalogue, column) for name, column in COLUMNS.items()}
    arrays |= {f"starts/{name}": starts for name, starts in stored.starts.items()}
    for name, array in arrays.items():
        file[name] = array.astype("<i8")
    facts = {n: getattr(stored, n) for n in ("recorded", "text", "published", "library_versions")}
    facts |= {name: getattr(catalogue, name) for name in ("shared", "ranges", "inferred")}
    lines = "\n".join([json.dumps(facts), *catalogue.definitions, *catalogue.factors]).encode()
    file[DESCRIPTION] = np.frombuffer(lines, np.uint8)
    file[DESCRIPTION].attrs["checksum"] = description_checksum(lines, list(arrays.values()))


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
            with opened(predecessor.path) as source:
                copy_additions(source, our_names(predecessor), file)
    return recorder


def create(
    path: Path, study: Study, options: Options, room: I64s, run: bytes, predecessor: Stored | None
) -> Stored:
    """Write a valid file with no replicates done, and all of its space reserved.

    Each scenario gets `room` for so many rows. `run` is the half of its id that it keeps when it
    only gets more room. What users added to its `predecessor` is copied.
    """
    recorded = options.stored()
    stored = Stored(
        path=path,
        version=FORMAT_VERSION,
        file_id=run + os.urandom(8),
        stream_version=STREAM_VERSION,
        recorded=recorded,
        options=Options.from_stored(recorded),
        text=study.text,
        published=study._published,
        library_versions=_library_versions(),
        catalogue=study._catalogue,
        starts=_starts(study._catalogue, options, room, path.parent),
        offsets={},
    )
    recorder = _record(stored, predecessor)
    with path.open("wb", buffering=0) as file:
        disk.reserve(file, recorder.length)
        for offset, data in recorder.writes:
            disk.write(file, offset, data)
        disk.sync(file)
    return stored
