"""Carry what users have added to a results file with h5py over to the file that replaces it."""

from collections.abc import Collection, Iterator
from typing import Any

import h5py
import numpy as np

from .hdf5 import shielded
from .header import RefusalError, opened, our_names
from .reader import Stored


def _members(item: Any, ours: Collection[str]) -> Iterator[tuple[Any, list[str], list[str]]]:
    """Each of fastrank's own objects, with the attributes and the links that users gave it."""
    path = item.name.lstrip("/")
    names = list(item) if isinstance(item, h5py.Group) else []
    links = [name for name in names if f"{path}/{name}".lstrip("/") not in ours]
    yield item, [name for name in item.attrs if f"{path}@{name}" not in ours], links
    for name in set(names) - set(links):
        yield from _members(item[name], ours)


@shielded
def has_additions(stored: Stored) -> bool:
    """Whether a user has put anything of their own in a file."""
    with opened(stored.path) as file:
        return any(names or links for _, names, links in _members(file, our_names(stored)))


def _free_name(name: str, taken: Any) -> str:
    while name in taken:  # A newer format has taken the name.
        name += "_"
    return name


def _holds_references(holder: Any) -> bool:
    """Whether the type of a dataset's or an attribute's id has references anywhere in it."""
    return bool(holder.get_type().detect_class(h5py.h5t.REFERENCE))


class _Copier:
    """Copies objects one by one. References are addresses, so each must be made anew."""

    def __init__(self, source: h5py.File, target: h5py.File, ours: Collection[str]) -> None:
        self._source, self._target = source, target
        self._members = list(_members(source, ours))
        #: The path in the target of each object of the source that is there so far.
        self._paths = {item: item.name for item, _, _ in self._members}
        self._added: list[Any] = []

    def _link(self, group: h5py.Group, name: str) -> None:
        home = self._target[self._paths[group]]
        link, free = group.get(name, getlink=True), _free_name(name, home)
        if not isinstance(link, h5py.HardLink):
            home[free] = link
            return
        item = group[name]
        if item in self._paths:  # It is a second name for one object.
            home[free] = self._target[self._paths[item]]
            return
        if isinstance(item, h5py.Group):  # netCDF needs a group to remember the order of its links.
            ordered = item.id.get_create_plist().get_link_creation_order()
            home.create_group(free, track_order=bool(ordered))
        else:
            group.copy(name, home, free, without_attrs=True)
        self._paths[item] = home[free].name
        self._added.append(item)
        for member in item if isinstance(item, h5py.Group) else ():
            self._link(item, member)

    def _renewed(self, value: Any) -> Any:
        """A value whose references point to the same objects in the target."""
        if isinstance(value, h5py.Reference) and value:
            item = self._source[value]
            path = self._paths[item].encode()
            if not isinstance(value, h5py.RegionReference):
                return self._target[path].ref
            if item not in self._added:
                raise ValueError(f"a region reference points into {item.name}, whose parts move")
            region = h5py.h5r.get_region(value, item.id)
            return h5py.h5r.create(self._target.id, path, h5py.h5r.DATASET_REGION, region)
        if hasattr(value, "dtype") and value.dtype.hasobject:  # It is an array or a record.
            for key in value.dtype.names or np.ndindex(value.shape):
                value[key] = self._renewed(value[key])
        return value

    def _attributes(self, item: Any, names: list[str]) -> None:
        for name in names:
            attributes = self._target[self._paths[item]].attrs
            value, dtype = self._renewed(item.attrs[name]), item.attrs.get_id(name).dtype
            attributes.create(_free_name(name, attributes), value, dtype=dtype)

    def copy(self) -> None:
        """Copy the objects first, so that every reference has something to point to."""
        for group, _, links in self._members:
            for name in links:
                self._link(group, name)
        for item, names, _ in self._members:
            self._attributes(item, names)
        for item in self._added:
            self._attributes(item, list(item.attrs))
            if isinstance(item, h5py.Dataset) and item.size and _holds_references(item.id):
                self._target[self._paths[item]][()] = self._renewed(item[()])


def copy_additions(stored: Stored, target: h5py.File) -> None:
    """Copy a user's own attributes, datasets, groups and links whole, or refuse."""
    with opened(stored.path) as source:
        try:
            _Copier(source, target, our_names(stored)).copy()
        except Exception as error:  # h5py raises many kinds.
            raise RefusalError(
                f"{stored.path} holds something added with h5py that cannot be carried over to a "
                f"larger file ({error}); move it to another file, and run again"
            ) from None
