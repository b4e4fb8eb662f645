"""Read the description of a results file of any format, or say why it is not one."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from .._analysis.estimates import Sizes
from .._base.errors import InputError
from .._engine.options import Options
from .._simulation.catalogue import Catalogue, stored_names
from . import format1
from .format import (
    COLUMNS,
    DESCRIPTION,
    DTYPES,
    FORMAT_VERSION,
    KINDS,
    MARKERS,
    SEALS,
    description_checksum,
)
from .hdf5 import shielded, texts
from .reader import Stored

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_ATTRIBUTES = "format format_version stream_version seed replicates options published"


class RefusalError(InputError):
    """A reason that is not damage."""


@contextlib.contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """A file in h5py. Whatever goes wrong while it is read is damage."""
    try:
        raw = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    with raw:
        head = raw.read(48)
        if not head.startswith(_SIGNATURE):
            raise InputError(f"{path} is not a fastrank results file (it is not HDF5)")
        length = head[28:36] if head[8:9] >= b"\2" else head[40:48]  # By the superblock's version.
        if os.fstat(raw.fileno()).st_size < max(int.from_bytes(length, "little"), 48):
            raise InputError(f"{path} is truncated")
        try:
            # Through a Python file, h5py takes no lock that could block the writer.
            with h5py.File(raw, "r") as file:
                yield file
        except RefusalError as error:
            raise InputError(error) from None
        except Exception as error:
            raise InputError(f"{path} is damaged: {error}") from None


def _placed(version: int) -> list[str]:
    names = [*DTYPES, "file_id", MARKERS, SEALS]
    return [name for name in names if version > 1 or name not in format1.LACKING]


def places(file: h5py.File, version: int) -> dict[str, int]:
    """The byte at which each dataset starts that is read without h5py."""
    return {name: file[name].id.get_offset() or 0 for name in _placed(version)}


def our_names(stored: Stored) -> set[str]:
    """All that fastrank put in a file, with its attributes as `path@name`."""
    names = {f"@{name}" for name in (*_ATTRIBUTES.split(), "library_versions")}
    names |= {"study", "points", "points/factors", "scenarios", "scenarios/definition", "starts"}
    names |= {*COLUMNS, *_placed(stored.version), *(f"starts/{name}" for name in DTYPES)}
    if stored.version > 1:
        names |= {f"scenarios/@{key}" for key in stored.catalogue.shared}
        names |= {DESCRIPTION, f"{DESCRIPTION}@checksum"}
        names.add(KINDS if stored.version == 2 else "scenarios/options")
    return names


def _says_fastrank(file: h5py.File) -> bool:
    with contextlib.suppress(KeyError, ValueError):
        return str(texts(file, "@format")) == "fastrank"
    return False


def _described(file: h5py.File, version: int) -> dict[str, Any]:
    """It reads no HDF5 string: their heap has no checksum, and damage there can hang HDF5."""
    description = file[DESCRIPTION][:].tobytes()
    columns = [file[name][:] for name in ((*COLUMNS, KINDS) if version == 2 else COLUMNS)]
    starts = {name: file[f"starts/{name}"][:] for name in DTYPES}
    checksum = description_checksum(description, [*columns, *starts.values()])
    if checksum != file[DESCRIPTION].attrs["checksum"]:
        raise ValueError("its description fails its checksum")
    of_point, *sizes = columns[: len(COLUMNS)]
    first, *lines = description.decode().split("\n")
    facts, scenarios, points = json.loads(first), len(sizes[0]), len(of_point)
    names = [stored_names(line, facts["shared"]) for line in lines[:scenarios]]
    catalogue = Catalogue(
        definitions=lines[:scenarios],
        sizes=list(map(Sizes, *(column.tolist() for column in sizes), names)),
        of_point=of_point,
        factors=list(map(json.loads, lines[scenarios : scenarios + points])),
        skipped=facts.pop("skipped", 0),
        **{name: facts.pop(name) for name in ("shared", "ranges", "inferred")},
    )
    return dict(facts, catalogue=catalogue, starts=starts, chosen=lines[scenarios + points :])


@shielded
def read_header(path: Path) -> Stored:
    """Read all that never changes in a file."""
    with opened(path) as file:
        checked = DESCRIPTION in file
        if not checked:
            format1.check_heaps(path, file)
        if not checked and not _says_fastrank(file):
            raise RefusalError(f"{path} is an HDF5 file, but not a fastrank results file")
        version = int(file.attrs["format_version"])
        if version > FORMAT_VERSION:
            raise RefusalError(
                f"{path} has the newer format version {version}, and this fastrank "
                f"reads up to {FORMAT_VERSION}; upgrade fastrank"
            )
        if checked != (version > 1):
            raise ValueError(f"it is not laid out as format {version}")
        # Only a dataset that is one plain stretch of the file has an offset.
        if any(file[name].size and not offset for name, offset in places(file, version).items()):
            raise RefusalError(
                f"{path} has been compressed or repacked; undo that with h5repack -l CONTI"
            )
        if max(places(file, version).values()) > path.stat().st_size:
            raise ValueError("a dataset lies past its end")
        found = _described(file, version) if checked else format1.described(file)
        options = Options.from_stored(found["recorded"])
        chosen = found.pop("chosen", None) or ["{}"] * len(found["catalogue"])
        distinct = {t: Options.from_stored(found["recorded"] | json.loads(t)) for t in set(chosen)}
        return Stored(
            path=path,
            version=version,
            file_id=file["file_id"][:].tobytes(),
            stream_version=int(file.attrs["stream_version"]),
            options=options,
            settled=[distinct[text] for text in chosen],
            offsets=places(file, version),
            **found,
        )
