"""Add results to a laid-out file so that a crash at any moment loses only the latest."""

import struct
import time
from typing import Any
from zlib import crc32

from .._engine.compute import Computed
from .._engine.sums import Tally
from ..kernels._arrays import F64s
from . import disk
from .format import DTYPES, MARKERS, ROWS, SEAL, SEALS, SLOTTED
from .reader import Reader, Seal

COMMIT_SECONDS = 1.0
_LONGEST_COMMIT_SECONDS = 5.0
_pack_seal = struct.Struct(f"<{len(SEAL)}q").pack


class Writer:
    """Takes each scenario's replicates in order, one scenario after another.

    Nothing that a marker covers is ever written over: rows go past the committed ones, and
    sums and their seal to the other slot. A commit is data, sync, markers, sync.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader, self._stored, self._file = reader, reader.stored, reader.file
        self._markers: dict[int, int] = {}  # Written to their slots, but not yet committed.
        self._index, self._slot = -1, 0
        self._seal: Seal = {}
        self._tally: Tally | None = None
        self._unwritten = False  # whether the current scenario's sums have yet to go to their slot
        self._consistent = True  # It is false while a step is half done, in case of Ctrl-C.
        self._due = time.monotonic() + COMMIT_SECONDS

    def _write(self, name: str, index: int, data: Any, slot: int = 0, skip: int = 0) -> None:
        disk.write(self._file, self._stored.place(name, index, slot) + skip, data)

    def _put(self, name: str, array: Any, slot: int = 0, skip: int = 0) -> None:
        """Write an array, `skip` bytes into its part, and carry the part's checksum on over it."""
        if array is not None and array.size:
            data = array.ravel().data.cast("B")
            self._seal[name] = crc32(data, self._seal[name] if skip else 0)
            self._write(name, self._index, data, slot, skip)

    def _write_sums(self) -> None:
        if self._unwritten and self._tally is not None:
            for name, array in zip(SLOTTED, self._tally, strict=True):
                self._put(name, array, self._slot)
            self._write(SEALS, self._index, _pack_seal(*self._seal.values()), self._slot)
            self._markers[self._index] = 2 * self._seal["replicates"] + self._slot
            self._unwritten = False

    def begin(self, index: int, constants: F64s, fingerprint: tuple[int, int]) -> None:
        """Turn to a scenario that has no replicates yet."""
        self._consistent = False
        self._write_sums()
        self._index, self._slot, self._tally = index, 0, None
        self._seal = dict.fromkeys(SEAL, 0)
        self._seal["fingerprinted"], self._seal["fingerprint"] = fingerprint
        self._put("constants", constants)

    def add_rows(self, name: str, start: int, rows: Any) -> None:
        """Take the next rows of the current scenario. `add` must follow, with their sums."""
        if rows is not None:
            rows = rows.astype(DTYPES[name], copy=False)
            self._put(name, rows, skip=start * rows.nbytes // len(rows))

    def add(self, index: int, start: int, stop: int, computed: Computed) -> None:
        """Take the next replicates of a scenario, and commit if it is time."""
        self._consistent = False
        if index != self._index:
            self._write_sums()
            self._index, self._slot = index, 1 - self._reader.marker(index) % 2
            self._seal, self._tally = self._reader.tally(index)
        for name, rows in zip(ROWS, (computed.values, computed.ranks), strict=True):
            self.add_rows(name, start, rows)
        if self._tally is None:
            self._tally = computed.tally.copy()  # Arrays from another process may be read-only.
        else:
            self._tally.absorb(computed.tally)
        self._seal["replicates"], self._unwritten, self._consistent = stop, True, True
        if time.monotonic() >= self._due:
            self.commit()

    def commit(self) -> None:
        """Make all that was added durable, unless an interrupt left it half done."""
        if not self._consistent:
            return
        self._consistent, began = False, time.monotonic()
        self._write_sums()
        if self._markers:
            disk.sync(self._file)
            for index, marker in self._markers.items():
                self._write(MARKERS, index, marker.to_bytes(8, "little"))
            disk.sync(self._file)
            if self._index in self._markers:
                self._slot = 1 - self._slot
            self._markers.clear()
        # Slow commits come less often, so that they stay a small share of the run.
        now = time.monotonic()
        self._due = now + min(max(COMMIT_SECONDS, 20 * (now - began)), _LONGEST_COMMIT_SECONDS)
        self._consistent = True
