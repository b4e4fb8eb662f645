"""h5py, kept away from Ctrl-C and from the real disk, and what users have added with it."""

import functools
import io
import os
from collections.abc import Callable, Collection, Iterator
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


def additions(group: h5py.Group, ours: Collection[str]) -> Iterator[tuple[Any, str, bool]]:
    """What is not among `ours`, as (its holder, its name, whether it is an attribute).

    `ours` has paths, and attributes as `path@name`.
    """
    path = group.name.lstrip("/")
    yield from ((group, name, True) for name in group.attrs if f"{path}@{name}" not in ours)
    for name in group if isinstance(group, h5py.Group) else ():
        if f"{path}/{name}".lstrip("/") in ours:
            yield from additions(group[name], ours)
        else:
            yield group, name, False


def copy_additions(source: h5py.File, ours: Collection[str], target: h5py.File) -> None:
    """Copy a user's own attributes, datasets, groups and links to a file's successor."""
    found = sorted(additions(source, ours), key=lambda addition: addition[2])
    for holder, name, is_attribute in found:
        home = target[holder.name]
        free = name
        while free in (home.attrs if is_attribute else home):  # A newer format took the name.
            free += "_"
        if is_attribute:
            value = holder.attrs[name]
            if isinstance(value, h5py.Reference) and value:
                value = target[source[value].name].ref
            home.attrs.create(free, value, dtype=holder.attrs.get_id(name).dtype)
        elif isinstance(link := holder.get(name, getlink=True), h5py.HardLink):
            holder.copy(name, home, free, expand_refs=True)
        else:
            home[free] = link
    if found:
        _attach_scales(source, target)


def _attach_scales(source: h5py.File, target: h5py.File) -> None:
    """Dimension scales, which xarray writes, are tied by addresses that a copy makes stale."""
    names: list[str] = []
    source.visit(names.append)
    for name in (names := [name for name in names if name in target]):
        for stale in {"DIMENSION_LIST", "REFERENCE_LIST"} & set(target[name].attrs):
            del target[name].attrs[stale]
    for name in (name for name in names if "DIMENSION_LIST" in source[name].attrs):
        for old, new in zip(source[name].dims, target[name].dims, strict=True):
            for scale in old.values():
                new.attach_scale(target[scale.name])


def texts(file: h5py.File, name: str) -> Any:
    """A dataset of strings, or an attribute `@name`. HDF5 may crash on a damaged type."""
    holder = file.attrs.get_id(name[1:]) if name.startswith("@") else file[name].id
    if not h5py.check_string_dtype(holder.dtype):
        raise ValueError(f"{name} is not text")
    return file.attrs[name[1:]] if name.startswith("@") else file[name].asstr()[()]
