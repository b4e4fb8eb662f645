"""Output files that appear whole or not at all, and replace nothing unasked."""

import contextlib
import functools
import os
import sys
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from .checks import truth
from .errors import InputError


def checked_new_file(path: Any, overwrite: bool) -> Path:
    """Accept the path of a file that can be made, and that is not there unless it may go."""
    resolved = checked_output(path)
    if not truth("overwrite", overwrite) and resolved.exists():
        raise InputError(
            f"{path} exists; choose another name, or replace it with --overwrite (overwrite=True)"
        )
    return resolved


@contextlib.contextmanager
def new_file(path: Any, overwrite: bool) -> Iterator[BinaryIO]:
    """A draft to write, which takes the place of `path` if the block succeeds."""
    target = checked_new_file(path, overwrite)
    draft = beside(target, uuid.uuid4().hex[:8])
    # The draft of a file that is replaced stays private until it takes that file's permissions.
    opener = functools.partial(os.open, mode=0o600 if target.exists() else 0o666)
    try:
        with open(draft, "xb", opener=opener) as file:
            yield file
            file.flush()
            sync(file.fileno())
        publish(draft, checked_new_file(path, overwrite))
    finally:
        draft.unlink(missing_ok=True)


def check_apart(outputs: Mapping[str, Any], inputs: Mapping[str, Any]) -> None:
    """Refuse an output that is an input or another output, under any name.

    Each path's key says what it is, such as `--save` or `the study file`. None is no file.
    """
    seen = {role: path for role, path in inputs.items() if path not in (None, "-")}
    for role, path in outputs.items():
        if path in (None, "-"):
            continue
        for other, earlier in seen.items():
            a, b = checked_path(path), checked_path(earlier)
            if a == b or (a.exists() and b.exists() and a.samefile(b)):
                raise InputError(f"{path} is {other}; give {role} another name")
        seen[role] = path


def sync(descriptor: int) -> None:
    """Wait until what was written to a file is on the disk."""
    if sys.platform == "darwin":  # Its fsync lets the drive reorder writes.
        import fcntl

        with contextlib.suppress(OSError):  # Network mounts lack this.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def publish(draft: Path, path: Path) -> None:
    """Put a finished draft in the place of `path`, in one step."""
    if path.exists():
        draft.chmod(path.stat().st_mode)
    draft.replace(path)
    with contextlib.suppress(OSError):  # Windows cannot open a folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            sync(folder)
        finally:
            os.close(folder)


def beside(path: Path, role: str) -> Path:
    """The name of a hidden helper file."""
    return path.with_name(f".{path.name}.fastrank-{role}")


def checked_output(path: Any) -> Path:
    """Accept the path of a file that can be made."""
    resolved = checked_path(path)
    if resolved.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise InputError(f"{path} is a folder; name a file in it")
    if not resolved.parent.is_dir():
        raise InputError(f"the folder {Path(path).parent} does not exist; create it first")
    if resolved.exists() and not resolved.is_file():
        raise InputError(f"{path} is not a regular file")
    if not os.access(resolved.parent, os.W_OK):
        raise InputError(f"the folder {resolved.parent} is not writable")
    return resolved


def checked_path(path: Any) -> Path:
    """Accept a path, and make it absolute."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a file's path, not {type(path).__name__}")
    return Path(path).expanduser().resolve()
