"""Every operation by which a results file changes on disk."""

import errno
import os
from io import FileIO
from pathlib import Path
from typing import Any

from .._base import files
from .._base.errors import InputError


def write(file: FileIO, offset: int, data: Any) -> None:
    """Write all of a flat buffer."""
    rest = memoryview(data).cast("B")
    file.seek(offset)
    while rest:
        rest = rest[file.write(rest) :]


def sync(file: FileIO) -> None:
    """Wait until what was written is on the disk."""
    files.sync(file.fileno())


def reserve(file: FileIO, length: int) -> None:
    """Set a file's length and, where the system can, claim its blocks now."""
    file.truncate(length)
    if hasattr(os, "posix_fallocate"):
        try:
            os.posix_fallocate(file.fileno(), 0, length)
        except OSError as error:
            if error.errno not in (errno.EOPNOTSUPP, errno.EINVAL, errno.ENOSYS):
                raise


def check_replaceable(path: Path) -> None:
    """Find out now that Windows will not let a file go. Elsewhere this does nothing."""
    try:
        os.replace(path, path)
    except PermissionError:
        raise InputError(
            f"{path} is open in another program, such as h5py in a notebook, and this run has to "
            "replace it; close it and run again"
        ) from None


def extension_of(path: Path) -> Path:
    """Where a study with more fusers or metrics is stored until it can replace `path`."""
    return path.with_name(f"{path.name}.extending")
