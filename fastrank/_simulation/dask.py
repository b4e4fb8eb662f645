"""What a Dask client needs beyond `submit`, `result` and `cancel`."""

import contextlib
import itertools
import math
import pkgutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

from dask import config
from dask.utils import parse_timedelta
from distributed import KilledWorker

from .._base.errors import InputError

_RECOUNT_SECONDS = 2.0
#: The standard library looks this up, so the question itself needs no fastrank.
_PROBE = pkgutil.resolve_name, "fastrank._simulation.tasks:compute_task"


class _Future(NamedTuple):
    """All that is asked of a future."""

    result: Callable[[], Any]
    cancel: Callable[[], None]


def _lacking(who: str, error: BaseException) -> InputError:
    return InputError(
        f"{who} cannot import this version of fastrank ({error}); on the scheduler and on every "
        'worker, run pip install ".[dask]" in the fastrank folder'
    )


class Cluster:
    """A client whose scheduler and workers are known to have fastrank."""

    #: About three times what bench/cluster.py measures for a task, scheduler included.
    OVERHEAD = 0.03

    def __init__(self, client: Any) -> None:
        self._client, self._counted = client, -math.inf
        self._threads: dict[str, int] = {}
        self._numbers = itertools.count()
        #: An adaptive cluster asks for enough workers to finish the tasks that it can see within
        #: its target duration. With a few times that waiting for each, it grows while work remains.
        adaptive = getattr(client.cluster, "_adaptive", None)
        usual = config.get("distributed.adaptive.target-duration")
        self.backlog = 3 * parse_timedelta(getattr(adaptive, "target_duration", usual))
        with self._connected():
            try:
                client.run_on_scheduler(*_PROBE)
            except (ImportError, AttributeError) as error:
                raise _lacking("the Dask scheduler", error) from None
        self.threads()

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise ChildProcessError(f"a task's workers keep dying: {error}") from error
        except Exception as error:  # Its class depends on the call and on the release.
            cut = isinstance(error, CancelledError | OSError) and not isinstance(
                error, TimeoutError
            )
            if self._client.status == "running" and not cut:
                raise
            raise ConnectionError("the Dask scheduler was lost, or cancelled the run.") from error

    def threads(self) -> int:
        """The cluster's threads. Now and then it asks again, and checks the new workers."""
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            with self._connected():
                threads = self._client.nthreads()
                if new := [address for address in threads if address not in self._threads]:
                    for address, answer in self._client.run(
                        *_PROBE, workers=new, on_error="return"
                    ).items():
                        if isinstance(answer, ImportError | AttributeError):
                            raise _lacking(f"the Dask worker at {address}", answer)
            self._threads, self._counted = threads, time.monotonic()
        return max(1, sum(self._threads.values()))

    def submit(self, task: Callable[[], Any]) -> _Future:
        """Hand out a task. Earlier ones run first, since their results are taken in order."""
        with self._connected():
            future = self._client.submit(task, pure=False, priority=-next(self._numbers))

        def result() -> Any:
            while True:
                with contextlib.suppress(TimeoutError), self._connected():
                    return future.result(_RECOUNT_SECONDS)
                if future.status == "error":  # The task's own TimeoutError.
                    raise future.exception()
                self.threads()

        def cancel() -> None:
            if self._client.status == "running":
                future.release()  # Unlike `cancel`, this does not wait for the scheduler.

        return _Future(result, cancel)
