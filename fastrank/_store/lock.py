"""One writer for each results file."""

import contextlib
import errno
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from io import FileIO
from pathlib import Path

from .._base.errors import InputError
from .._base.files import beside
from .disk import extension_of

#: Without locks, another machine's run is taken for dead once it has written nothing for so long.
_SILENT_SECONDS = 120


def _named_writer_lives(file: FileIO, path: Path) -> bool:
    """Whether the run that left its name in the lock file may still be writing."""
    file.seek(0)
    host, _, process = file.read().decode(errors="replace").rpartition(" ")
    if not process.isdecimal():
        return False
    if host != socket.gethostname() or sys.platform == "win32":
        written = [p for p in (path, extension_of(path), beside(path, "lock")) if p.exists()]
        return any(time.time() - p.stat().st_mtime < _SILENT_SECONDS for p in written)
    try:
        os.kill(int(process), 0)  # Signal 0 only asks whether it exists.
    except (OSError, OverflowError) as error:
        return isinstance(error, PermissionError)
    return int(process) != os.getpid()


def _try_lock(file: FileIO, path: Path) -> bool:
    # Unlike flock, lockf is not inherited, so a killed writer's forked child does not keep it.
    try:
        if sys.platform == "win32":
            import msvcrt

            file.seek(0)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError as error:  # Some Lustre and NFS mounts have no locks.
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL):
            raise
        if _named_writer_lives(file, path):
            return False
        file.truncate(0)
        file.write(f"{socket.gethostname()} {os.getpid()}".encode())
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
            with side.open("a+b", buffering=0) as file:
                if not _try_lock(file, path):
                    raise busy
                # The last writer may have removed the file between our opening and locking it.
                try:
                    if not os.path.samestat(os.fstat(file.fileno()), side.stat()):
                        continue
                except FileNotFoundError:
                    continue
                try:
                    yield
                    return
                finally:
                    if sys.platform == "win32":  # It removes no open file, ours or a successor's.
                        file.close()
                    with contextlib.suppress(OSError):
                        side.unlink()
    finally:
        del _holders[key]
