"""Let slow set-up, deep within a run, be heard by that run's progress callback."""

import contextlib
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from .checks import Progress

_PAUSE = 0.2
_LISTENER: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


@contextlib.contextmanager
def heard_by(progress: Progress | None, done: int, total: int) -> Iterator[None]:
    """Within this, set-up that lasts repeats `progress(done, total)` a few times a second.

    A callback with a method `preparing` is first told what is going on, and at the end "".
    """
    began = last = time.monotonic()
    note = getattr(progress, "preparing", lambda what: None)

    def hear(what: str) -> None:
        nonlocal last
        if progress and time.monotonic() - last >= _PAUSE:
            note(what)
            progress(done, total)
            last = time.monotonic()

    token = _LISTENER.set(hear)
    try:
        yield
    finally:
        _LISTENER.reset(token)
        if last != began:
            note("")


def preparing(what: str) -> None:
    """Say how far some set-up has come."""
    if hear := _LISTENER.get():
        hear(what)
