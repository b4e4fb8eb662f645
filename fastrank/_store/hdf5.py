"""h5py, kept away from Ctrl-C and from the real disk."""

import functools
import io
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

import h5py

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


class Recorder(io.RawIOBase):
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


def texts(file: h5py.File, name: str) -> Any:
    """A dataset of strings, or an attribute `@name`. HDF5 may crash on a damaged type."""
    holder = file.attrs.get_id(name[1:]) if name.startswith("@") else file[name].id
    if not h5py.check_string_dtype(holder.dtype):
        raise ValueError(f"{name} is not text")
    return file.attrs[name[1:]] if name.startswith("@") else file[name].asstr()[()]
