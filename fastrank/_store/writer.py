"""Add results to a laid-out file so that a crash at any moment loses only the latest."""

import math
import time

from .._engine.compute import Computed
from .._engine.sums import Tally
from ..kernels._arrays import F64s
from . import disk
from .layout import SLOTTED
from .reader import Reader

COMMIT_SECONDS = 1.0
_LONGEST_COMMIT_SECONDS = 5.0
_COPY_BYTES = 16 << 20


class Writer:
    """Takes each scenario's replicates in order, one scenario after another.

    Nothing that a marker covers is ever written over: rows go past the committed ones, and
    sums to the other slot. A commit is data, sync, markers, sync.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader, self._stored, self._file = reader, reader.stored, reader.file
        self._markers: dict[int, int] = {}  # Written to their slots, but not yet committed.
        self._index, self._done, self._slot = -1, 0, 0
        self._tally: Tally | None = None
        self._unwritten = False
        self._consistent = True
        self._due = time.monotonic() + COMMIT_SECONDS

    def _write(self, name: str, index: int, array: F64s, slot: int = 0, skip: int = 0) -> None:
        if array.size:
            disk.write(self._file, self._stored.place(name, index, slot) + skip, array.ravel())

    def _write_sums(self) -> None:
        if self._unwritten and self._tally is not None:
            for name, array in zip(SLOTTED, self._tally, strict=True):
                self._write(name, self._index, array, self._slot)  # type: ignore[arg-type]
            self._markers[self._index] = 2 * self._done + self._slot
            self._unwritten = False

    def _write_rows(self, index: int, start: int, values: F64s | None) -> None:
        if values is not None:
            self._write("values", index, values, skip=8 * start * math.prod(values.shape[1:]))

    def add(self, index: int, constants: F64s, start: int, stop: int, computed: Computed) -> None:
        """Take the next replicates of a scenario, and commit if it is time."""
        self._consistent = False
        if index != self._index:
            self._write_sums()
            self._index, self._slot, self._tally = index, 0, None
            if start:
                self._slot = 1 - self._reader.marker(index) % 2
                self._tally = self._reader.tally(index)[1]
            else:
                self._write("constants", index, constants)
        self._write_rows(index, start, computed.values)
        if self._tally is not None:
            self._tally.absorb(computed.tally)
        elif stop == self._stored.options.replicates:
            self._tally = computed.tally
        else:  # Arrays from another process may be read-only.
            self._tally = computed.tally.copy()
        self._done, self._unwritten, self._consistent = stop, True, True
        if time.monotonic() >= self._due:
            self.commit()

    def copy(self, index: int, source: Reader, source_index: int) -> None:
        """Take over what another file holds of a scenario."""
        done, tally = source.tally(source_index)
        if not done:
            return
        step = max(1, _COPY_BYTES // (8 * math.prod(self._stored.shapes(index).row)))
        for start in range(0, done if self._stored.options.keep == "all" else 0, step):
            self._write_rows(
                index, start, source.values(source_index, start, min(start + step, done))
            )
        self.add(index, source.constants(source_index), 0, done, Computed(None, tally))

    def commit(self) -> None:
        """Make all that was added durable, unless an interrupt left it half done."""
        if not self._consistent:
            return
        self._consistent, began = False, time.monotonic()
        self._write_sums()
        if self._markers:
            disk.sync(self._file)
            for index, marker in self._markers.items():
                disk.write(
                    self._file, self._stored.marker_place(index), marker.to_bytes(8, "little")
                )
            disk.sync(self._file)
            self._slot ^= self._index in self._markers
            self._markers.clear()
        # Slow commits come less often, so that they stay a small share of the run.
        now = time.monotonic()
        self._due = now + min(max(COMMIT_SECONDS, 20 * (now - began)), _LONGEST_COMMIT_SECONDS)
        self._consistent = True
