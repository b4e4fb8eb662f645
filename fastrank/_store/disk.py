"""Every operation by which a results file changes on disk."""

import contextlib
import errno
import os
import stat
import sys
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


def restrict_like(path: Path, model: Path) -> None:
    """Let nobody read a file who may not read `model`. Its owner can always write it."""
    wanted = model.stat()
    mode = stat.S_IMODE(wanted.st_mode) | stat.S_IRUSR | stat.S_IWUSR
    if sys.platform != "win32" and path.stat().st_gid != wanted.st_gid:
        try:
            os.chown(path, -1, wanted.st_gid)
        except PermissionError:  # The group's rights would go to another group.
            mode &= ~stat.S_IRWXG
    with contextlib.suppress(PermissionError):  # Some mounts have no modes.
        path.chmod(mode)


def new_draft(path: Path, model: Path) -> FileIO:
    """Open a new file, which from its first moment is as private as `model`, if that exists."""
    path.unlink(missing_ok=True)
    private = model.exists()
    path.touch(0o600 if private else 0o666, exist_ok=False)
    if private:
        restrict_like(path, model)
    return FileIO(path, "r+")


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
