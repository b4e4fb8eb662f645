"""Every operation by which a results file changes on disk, and the lock around them."""

import contextlib
import errno
import os
import sys
import threading
from collections.abc import Iterator
from io import FileIO
from pathlib import Path
from typing import Any

from .._base.errors import InputError
from .._base.files import beside


def write(file: FileIO, offset: int, data: Any) -> None:
    """Write all of a flat buffer."""
    rest = memoryview(data).cast("B")
    file.seek(offset)
    while rest:
        rest = rest[file.write(rest) :]


def sync(file: FileIO) -> None:
    """Wait until what was written is on the disk."""
    os.fsync(file.fileno())


def reserve(file: FileIO, length: int) -> None:
    """Set a file's length and, where the system can, claim its blocks now."""
    file.truncate(length)
    if hasattr(os, "posix_fallocate"):
        try:
            os.posix_fallocate(file.fileno(), 0, length)
        except OSError as error:
            if error.errno not in (errno.EOPNOTSUPP, errno.EINVAL):
                raise


def extension_of(path: Path) -> Path:
    """Where a study with more fusers or metrics is stored until it can replace `path`."""
    return path.with_name(f"{path.name}.extending")


def _try_lock(file: FileIO) -> bool:
    # Unlike flock, lockf is not inherited, so a killed writer's forked child does not keep it.
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


#: Who holds each path in this process, because lockf does not exclude its other threads.
_holders: dict[tuple[int, Path], int] = {}


@contextlib.contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Be the only writer of `path`, or refuse at once."""
    busy = InputError(f"another run is writing {path}; wait for it or choose another file")
    key, side = (os.getpid(), path), beside(path, "lock")
    if key in _holders or _holders.setdefault(key, threading.get_ident()) != threading.get_ident():
        raise busy
    try:
        while True:
            file = side.open("ab", buffering=0)
            if not _try_lock(file):
                file.close()
                raise busy
            # The last writer may have removed the file between our opening and locking it.
            with contextlib.suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(file.fileno()), side.stat()):
                    break
            file.close()
        with file:
            try:
                yield
            finally:
                with contextlib.suppress(OSError):  # Windows keeps an open file.
                    side.unlink()
    finally:
        del _holders[key]
