"""Read a results file, also while a run writes it."""

import contextlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from .._base.errors import InputError
from .._engine.options import Options
from .._engine.plan import Shapes, shapes
from .._engine.sums import Tally
from ..kernels._arrays import I64s
from .layout import DTYPES, FORMAT_VERSION, SLOTTED, shielded


@dataclass(frozen=True, repr=False)
class Stored:
    """All that never changes in a file, and where to find the rest.

    A scenario's marker is twice its committed replicates, plus its valid slot.
    """

    path: Path
    file_id: bytes
    stream_version: int
    recorded: dict[str, Any]  # see `stored_options`
    options: Options  # its fusers are only labels
    text: str
    published: dict[str, dict[str, float]]
    library_versions: dict[str, str]
    of_point: I64s
    factors: list[bytes]  # JSON, for each point
    definitions: list[bytes]  # JSON, for each scenario
    positives: I64s
    negatives: I64s
    models: I64s
    starts: dict[str, I64s]
    offsets: dict[str, int]

    def shapes(self, index: int) -> Shapes:
        """The shapes of one scenario's results."""
        size = int(self.positives[index] + self.negatives[index])
        return shapes(self.options, size, int(self.models[index]))

    def place(self, name: str, index: int, slot: int = 0) -> int:
        """The byte at which one scenario's part of a dataset starts."""
        starts = self.starts[name]
        return self.offsets[name] + 8 * (slot * starts.item(-1) + starts.item(index))

    def marker_place(self, index: int) -> int:
        """The byte at which one scenario's marker starts."""
        return self.offsets["scenarios/marker"] + 8 * index

    @contextlib.contextmanager
    def open(self, mode: str = "rb") -> Iterator["Reader"]:
        """Open the file for plain reads, which unlike h5py's are never cached or locked."""
        with FileIO(self.path, mode) as file:
            file.seek(self.offsets["file_id"])
            if file.read(len(self.file_id)) != self.file_id:
                raise InputError(
                    f"{self.path} has been replaced since it was loaded; load it again"
                )
            yield Reader(self, file)


@dataclass(frozen=True)
class Reader:
    """An open results file."""

    stored: Stored
    file: FileIO

    def array(self, offset: int, shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
        """Read an array from its first byte."""
        array = np.empty(math.prod(shape), dtype)
        rest = array.data.cast("B")
        self.file.seek(offset)
        while rest:
            count = self.file.readinto(rest)
            if not count:
                raise InputError(f"{self.stored.path} is truncated")
            rest = rest[count:]
        return array.reshape(shape)

    def marker(self, index: int) -> int:
        """One scenario's marker, as it is now."""
        return int(self.array(self.stored.marker_place(index), (1,), "<i8")[0])

    def done(self) -> I64s:
        """Each scenario's committed replicates."""
        count = len(self.stored.definitions)
        markers: I64s = self.array(self.stored.marker_place(0), (count,), "<i8")
        return markers >> 1

    def constants(self, index: int) -> NDArray[np.float64]:
        """The constants of a scenario that has committed replicates."""
        first, stop = self.stored.starts["constants"][index : index + 2]
        return self.array(self.stored.place("constants", index), (stop - first,), "<f8")

    def sums(self, index: int, names: tuple[str, ...]) -> tuple[int, list[NDArray[Any]]]:
        """A scenario's committed replicates, and some of its sums over exactly those."""
        shape = self.stored.shapes(index)._asdict()
        while True:
            marker = self.marker(index)
            if not 0 <= marker >> 1 <= self.stored.options.replicates:
                raise InputError(f"{self.stored.path} is damaged: a marker is out of range")
            if not marker:
                return 0, [np.zeros(shape[name], DTYPES[name]) for name in names]
            arrays = [
                self.array(self.stored.place(name, index, marker & 1), shape[name], DTYPES[name])
                for name in names
            ]
            # A slot is written again only after the marker has left it.
            if self.marker(index) == marker:
                return marker >> 1, arrays

    def tally(self, index: int) -> tuple[int, Tally]:
        """A scenario's committed replicates, and all of its sums."""
        done, arrays = self.sums(index, SLOTTED)
        return done, Tally(*arrays)

    def values(self, index: int, start: int, stop: int) -> NDArray[np.float64] | None:
        """Committed rows, if the file keeps them."""
        if self.stored.options.keep != "all":
            return None
        row = self.stored.shapes(index).row
        first = self.stored.place("values", index) + 8 * start * math.prod(row)
        return self.array(first, (stop - start, *row), "<f8")


def _describe(path: Path, file: h5py.File) -> Stored:
    attrs = file.attrs
    if not isinstance(attrs.get("format"), str) or attrs["format"] != "fastrank":
        raise InputError(f"{path} is an HDF5 file, but not a fastrank results file")
    if attrs["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has the newer format version {attrs['format_version']}, and this fastrank "
            f"reads up to {FORMAT_VERSION}; upgrade fastrank"
        )
    recorded = json.loads(attrs["options"])
    fields: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in recorded.items() if k != "custom_code"
    }
    places = {name: file[name] for name in (*DTYPES, "file_id", "scenarios/marker")}
    if any(dataset.chunks for dataset in places.values()):
        raise InputError(f"{path} has been compressed or chunked; undo that with h5repack -l CONTI")
    return Stored(
        path=path,
        file_id=file["file_id"][:].tobytes(),
        stream_version=int(attrs["stream_version"]),
        recorded=recorded,
        options=Options(**fields),
        text=file["study"].asstr()[()],
        published=json.loads(attrs["published"]),
        library_versions=json.loads(attrs["library_versions"]),
        of_point=file["points/scenario"][:],
        factors=file["points/factors"][:].tolist(),
        definitions=file["scenarios/definition"][:].tolist(),
        positives=file["scenarios/positives"][:],
        negatives=file["scenarios/negatives"][:],
        models=file["scenarios/models"][:],
        starts={name: file[f"starts/{name}"][:] for name in DTYPES},
        offsets={name: dataset.id.get_offset() or 0 for name, dataset in places.items()},
    )


@shielded
def read_header(path: Path) -> Stored:
    """Read a file's description, or say why it is not a results file."""
    try:
        raw = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        # Through a Python file, h5py takes no lock that could block the writer.
        with raw, h5py.File(raw, "r") as file:
            return _describe(path, file)
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError) as error:
        if "signature not found" in str(error):
            raise InputError(f"{path} is not a fastrank results file (it is not HDF5)") from None
        fault = "truncated" if "truncated" in str(error) else "damaged"
        raise InputError(f"{path} is {fault}: {error}") from None
