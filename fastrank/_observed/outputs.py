"""Output files that appear whole or not at all, and replace nothing unasked."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from .._errors import InputError, truth
from .._run import checked_output
from .._store.disk import beside, publish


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
    draft = beside(checked_new_file(path, overwrite), uuid.uuid4().hex[:8])
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        publish(draft, checked_new_file(path, overwrite))
    finally:
        draft.unlink(missing_ok=True)
