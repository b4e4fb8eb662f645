"""Read a file's results and check them, also while a run writes it."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from .._base.errors import InputError
from .._engine.options import Options
from .._engine.sums import Tally
from .._simulation.catalogue import Catalogue
from ..kernels._arrays import F64s, I64s, U64s
from .format import DTYPES, MARKERS, SEAL, SEALS, SLOTTED, part_shapes

#: See `SEAL`. Format 1 has only the replicates.
Seal = dict[str, int]


class ReplacedError(InputError):
    """Another file stands at the path now."""


@dataclass(frozen=True, repr=False)
class Stored:
    """All that never changes in a file, and where to find the rest.

    A scenario's marker is twice its committed replicates, plus its valid slot.
    """

    path: Path
    version: int
    file_id: bytes
    stream_version: int
    recorded: dict[str, Any]  # see `Options.stored`
    options: Options  # its fusers and metrics are only labels
    settled: list[Options]  # each scenario's, with the method and the bins that it was given
    text: str
    published: dict[str, dict[str, float]]
    library_versions: dict[str, str]
    catalogue: Catalogue
    starts: dict[str, I64s]
    offsets: dict[str, int]

    def shapes(self, index: int) -> dict[str, tuple[int, ...]]:
        """One scenario's `part_shapes`."""
        return part_shapes(self.settled[index], self.catalogue.sizes[index])

    def dtype(self, name: str) -> np.dtype[Any]:
        """The type of a dataset's elements."""
        return np.dtype("<u4") if (self.version, name) == (2, "positive_ranks") else DTYPES[name]

    def place(self, name: str, index: int, slot: int = 0) -> int:
        """The byte at which one scenario's part of a dataset starts."""
        if name in (MARKERS, SEALS):
            width = 8 * len(SEAL) if name == SEALS else 8
            return self.offsets[name] + width * (slot * len(self.catalogue) + index)
        starts = self.starts[name]
        first = slot * starts.item(-1) + starts.item(index)
        return self.offsets[name] + self.dtype(name).itemsize * first

    def length(self, name: str, index: int) -> int:
        """The elements that one scenario owns of a dataset."""
        return self.starts[name].item(index + 1) - self.starts[name].item(index)

    def damage(self, what: str) -> InputError:
        """The error to raise."""
        return InputError(f"{self.path} is damaged: {what}")

    @contextlib.contextmanager
    def open(self, mode: str = "rb") -> Iterator["Reader"]:
        """Open the file for plain reads, which unlike h5py's are never cached or locked."""
        with FileIO(self.path, mode) as file:
            file.seek(self.offsets["file_id"])
            if file.read(len(self.file_id)) != self.file_id:
                raise ReplacedError(
                    f"{self.path} has been replaced since it was loaded; load it again"
                )
            yield Reader(self, file)


@dataclass(frozen=True)
class Reader:
    """An open results file."""

    stored: Stored
    file: FileIO

    def _array(self, offset: int, shape: tuple[int, ...], dtype: Any = "<i8") -> NDArray[Any]:
        array = np.empty(math.prod(shape), dtype)
        rest = array.data.cast("B")
        self.file.seek(offset)
        while rest:
            count = self.file.readinto(rest)
            if not count:
                raise InputError(f"{self.stored.path} is truncated")
            rest = rest[count:]
        return array.reshape(shape)

    def _part(
        self, name: str, index: int, shape: tuple[int, ...], slot: int = 0, skip: int = 0
    ) -> NDArray[Any]:
        stored, size = self.stored, math.prod(shape)
        if skip + size > stored.length(name, index):
            raise stored.damage(f"scenario {index} has too few {name}")
        if not size:
            return np.empty(shape, stored.dtype(name))
        place = stored.place(name, index, slot) + skip * stored.dtype(name).itemsize
        return self._array(place, shape, stored.dtype(name))

    def _check(self, name: str, index: int, checksum: int, seal: Seal) -> None:
        if seal.get(name, checksum) != checksum:
            raise self.stored.damage(f"the {name} of scenario {index} fail their checksum")

    def marker(self, index: int) -> int:
        """One scenario's marker, as it is now."""
        return int(self._array(self.stored.place(MARKERS, index), (1,))[0])

    def done(self) -> I64s:
        """Each scenario's committed replicates."""
        stored, count = self.stored, len(self.stored.catalogue)
        markers: I64s = self._array(stored.place(MARKERS, 0), (count,))
        done = markers >> 1
        doubtful = (done < 0) | (done > stored.options.replicates)
        if stored.version > 1:
            seals = self._array(stored.place(SEALS, 0), (2, count, len(SEAL)))
            doubtful |= (markers == 0) | (seals[markers & 1, np.arange(count), 0] != done)
        for index in np.flatnonzero(doubtful).tolist():  # A writer may have moved on.
            done[index] = self.sums(index, ())[0]["replicates"]
        return done

    def _slot(self, name: str, index: int, slot: int) -> NDArray[Any]:
        shape = self.stored.shapes(index)[name]
        if name == "histogram" and self.stored.version == 1:  # It has only the AUC's rows.
            padded = np.zeros(shape, DTYPES[name])
            length = min(self.stored.length(name, index), padded.size)
            padded.reshape(-1)[:length] = self._part(name, index, (length,), slot)
            return padded
        return self._part(name, index, shape, slot)

    def sums(self, index: int, names: tuple[str, ...]) -> tuple[Seal, list[NDArray[Any]]]:
        """A scenario's seal, and some of its sums over exactly the replicates that it covers."""
        stored = self.stored
        while True:
            marker = self.marker(index)
            done, slot = divmod(marker, 2)
            seal = {"replicates": done}
            if stored.version > 1:
                words = self._array(stored.place(SEALS, index, slot), (len(SEAL),)).tolist()
                seal = dict(zip(SEAL, words, strict=True))
            arrays = [self._slot(name, index, slot) for name in names]
            # A slot is written again only after the marker has left it.
            if self.marker(index) == marker:
                break
        valid = seal["replicates"] == done and (marker or stored.version == 1)
        if not valid or not 0 <= done <= stored.options.replicates:
            raise stored.damage(f"the marker of scenario {index} is wrong")
        if not done:
            return seal, list(map(np.zeros_like, arrays))
        for name, array in zip(names, arrays, strict=True):
            self._check(name, index, crc32(array), seal)  # type: ignore[arg-type]
        return seal, arrays

    def tally(self, index: int) -> tuple[Seal, Tally]:
        """A scenario's seal, and all of its sums."""
        seal, arrays = self.sums(index, SLOTTED)
        return seal, Tally(*arrays)

    def moments(self, index: int) -> U64s:
        """A scenario's moments, for the one who writes them."""
        return self.sums(index, ("moments",))[1][0]

    def constants(self, index: int) -> F64s:
        """The constants of a scenario that has committed replicates."""
        numbers = self._part("constants", index, (self.stored.length("constants", index),))
        self._check("constants", index, crc32(numbers), self.sums(index, ())[0])  # type: ignore[arg-type]
        return numbers

    def rows(self, name: str, index: int, seal: Seal, most: int = 1 << 62) -> Iterator[Any]:
        """The rows that a seal covers, in blocks of about `most` bytes, if the file keeps any.

        Damage is raised before the last block.
        """
        shape, done, checksum = self.stored.shapes(index)[name], seal["replicates"], 0
        if size := math.prod(shape):
            step = max(1, most // (size * DTYPES[name].itemsize))
            for start in range(0, max(done, 1), step):
                block = self._part(name, index, (min(step, done - start), *shape), 0, start * size)
                checksum = crc32(block, checksum)  # type: ignore[arg-type]
                if start + step >= done:
                    self._check(name, index, checksum, seal)
                yield block
