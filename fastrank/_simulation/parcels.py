"""Large inputs that many tasks share, sent to each worker once."""

import collections
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

#: Each one is known by a digest of its content. A task is a function of its parcels.
Parcels = Mapping[str, Any]
#: How many a worker keeps.
KEPT_PARCELS = 16

_kept: dict[str, Any] = {}


def _unpack(task: Callable[..., Any], keys: list[str], sent: Parcels) -> Any:
    """In a worker, run a task with parcels sent now or before. None says that one is lacking."""
    global _kept
    held = _kept | dict(sent)
    if not held.keys() >= set(keys):
        return None
    parcels = {key: held.pop(key) for key in keys}
    _kept = dict(list(held.items())[-KEPT_PARCELS:]) | parcels
    return task(parcels)


class Courier:
    """Sends parcels through an executor whose workers cannot be addressed.

    The first tasks carry them, one for each worker. Later ones only name them, and go out again
    if their worker turns out to lack one.
    """

    def __init__(self, executor: Any, size: int) -> None:
        self.executor, self.size = executor, size
        self.uses: collections.Counter[str] = collections.Counter()

    def __call__(self, task: Callable[..., Any], parcels: Parcels) -> Any:
        if not parcels:
            return self.executor.submit(task, {})
        self.uses.update(list(parcels))
        send = functools.partial(self.executor.submit, _unpack, task, list(parcels))
        future = send({key: value for key, value in parcels.items() if self.uses[key] <= self.size})
        return Pending(lambda: future.result() or send(parcels).result(), future.cancel)


class Pending(NamedTuple):
    """All that is asked of a future."""

    result: Callable[[], Any]
    cancel: Callable[[], Any]
