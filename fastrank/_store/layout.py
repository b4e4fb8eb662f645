"""Lay a results file out, whole and empty, before any result exists."""

import dataclasses
import functools
import io
import json
import math
import os
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import h5py
import numpy as np

from .._base.limits import check_disk
from .._engine.compute import constant_count
from .._engine.options import Options
from .._engine.plan import shapes
from .._model.scenario import Scenario, identity
from .._rules.custom import code_digest
from .._simulation.study import Study
from ..kernels._arrays import I64s
from ..kernels._random import STREAM_VERSION
from . import disk

FORMAT_VERSION = 1
#: The datasets that hold results, flat, and their types. Each has a `starts/` dataset.
DTYPES = {
    "values": "<f8",
    "constants": "<f8",
    "counts": "<i8",
    "moments": "<u8",
    "histogram": "<i8",
}
#: These have two slots, of which a scenario's marker names the valid one.
SLOTTED = ("counts", "moments", "histogram")
_LIBRARIES = ("fastrank-sim", "numba", "llvmlite", "numpy", "scipy", "h5py")

P = ParamSpec("P")
T = TypeVar("T")


def shielded(function: Callable[P, T]) -> Callable[P, T]:
    """Run on another thread, where Ctrl-C cannot land: h5py would sometimes swallow it."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        pool = ThreadPoolExecutor(1)
        try:
            return pool.submit(function, *args, **kwargs).result()
        finally:
            pool.shutdown(wait=False)

    return call


def stored_options(options: Options) -> dict[str, Any]:
    """Options as a file records them."""
    table = {field.name: getattr(options, field.name) for field in dataclasses.fields(options)}
    table["custom_code"] = {f.label: code_digest(f.function) for f in options.fusers if f.function}
    return dict(json.loads(json.dumps(table)))


@functools.cache
def _library_versions() -> str:
    return json.dumps({name: version(name) for name in _LIBRARIES})


def _starts(scenarios: list[Scenario], options: Options, folder: Path) -> dict[str, I64s]:
    """Where each scenario's part of each dataset starts. Refuses what the disk cannot hold."""

    @functools.lru_cache(1024)
    def lengths(observations: int, models: int) -> tuple[int, ...]:
        row, *sums = map(math.prod, shapes(options, observations, models))
        return row * options.replicates * (options.keep == "all"), *sums

    rows = [(constant_count(s, options), *lengths(s.observations, s.models)) for s in scenarios]
    columns = dict(zip(("constants", "values", *SLOTTED), zip(*rows, strict=True), strict=True))
    words = sum(sum(column) * (1 + (name in SLOTTED)) for name, column in columns.items())
    check_disk(8 * words + 512 * len(scenarios), folder)
    return {name: np.cumsum((0, *column)) for name, column in columns.items()}


class _Recorder(io.RawIOBase):
    """A sparse file in memory. h5py crashes on a full disk, so it never sees the real one."""

    def __init__(self) -> None:
        self.writes: list[tuple[int, bytes]] = []
        self.position = self.length = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = offset + (0, self.position, self.length)[whence]
        return self.position

    def truncate(self, size: int | None = None) -> int:
        self.length = self.position if size is None else size
        return self.length

    def write(self, data: Any) -> int:
        self.writes.append((self.position, bytes(data)))
        self.position += len(data)
        self.length = max(self.length, self.position)
        return len(data)

    def readinto(self, buffer: Any) -> int:
        start, found = self.position, bytearray(len(buffer))
        for at, data in self.writes:
            low, high = max(at, start), min(at + len(data), start + len(found))
            if low < high:
                found[low - start : high - start] = data[low - at : high - at]
        buffer[:] = found
        self.position += len(found)
        return len(found)


def _reserve(file: h5py.File, name: str, shape: tuple[int, ...], dtype: str) -> None:
    """Give a dataset one contiguous stretch of the file, without writing to it."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    file.create_dataset(name, shape, dtype, dcpl=properties, fill_time="never")


@shielded
def _record(
    study: Study,
    options: Options,
    scenarios: list[Scenario],
    of_point: list[int],
    starts: dict[str, I64s],
) -> _Recorder:
    recorder, text = _Recorder(), h5py.string_dtype()
    # Aligned markers never straddle a disk sector, so each is written whole or not at all.
    with h5py.File(recorder, "w", alignment_threshold=1, alignment_interval=8) as file:
        file.attrs.update(
            format="fastrank",
            format_version=FORMAT_VERSION,
            stream_version=STREAM_VERSION,
            seed=str(options.seed),
            replicates=options.replicates,
            options=json.dumps(stored_options(options)),
            published=json.dumps(study._published),
            library_versions=_library_versions(),
        )
        file["file_id"] = np.frombuffer(uuid.uuid4().bytes, "<u8")
        file["study"] = study.text
        file["points/scenario"] = np.array(of_point, "<i8")
        file["points/factors"] = np.array([json.dumps(p.factors) for p in study.points], text)
        file["scenarios/definition"] = np.array([identity(s) for s in scenarios], text)
        for name in ("positives", "negatives", "models"):
            file[f"scenarios/{name}"] = np.array([getattr(s, name) for s in scenarios], "<i8")
        file["scenarios/marker"] = np.zeros(len(scenarios), "<i8")
        for name, dtype in DTYPES.items():
            file[f"starts/{name}"] = starts[name].astype("<i8")
            length = int(starts[name][-1])
            _reserve(file, name, (2, length) if name in SLOTTED else (length,), dtype)
    return recorder


def create(
    path: Path, study: Study, options: Options, scenarios: list[Scenario], of_point: list[int]
) -> None:
    """Write a valid file with no replicates done, and all of its space reserved."""
    starts = _starts(scenarios, options, path.parent)
    recorder = _record(study, options, scenarios, of_point, starts)
    with path.open("wb", buffering=0) as file:
        disk.reserve(file, recorder.length)
        for offset, data in recorder.writes:
            disk.write(file, offset, data)
        disk.sync(file)
