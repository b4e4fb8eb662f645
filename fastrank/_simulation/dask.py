"""What a Dask client needs beyond `submit`, `result` and `cancel`."""

import contextlib
import functools
import math
import pkgutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from distributed import KilledWorker

from .._base.errors import InputError
from .parcels import KEPT_PARCELS, Parcels, Pending

_RECOUNT_SECONDS = 2.0
#: The standard library looks this up, so the question itself needs no fastrank.
_PROBE = pkgutil.resolve_name, "fastrank._simulation.parcels:KEPT_PARCELS"


def _with_parcels(task: Callable[..., Any], keys: list[str], *values: Any) -> Any:
    return task(dict(zip(keys, values, strict=True)))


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
        self._parcels: dict[str, Any] = {}
        with self._connected():
            try:
                client.run_on_scheduler(*_PROBE)
            except (ImportError, AttributeError) as error:
                raise _lacking("the Dask scheduler", error) from None
        self.size()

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

    def size(self) -> int:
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

    def _send(self, call: Callable[..., Any], *futures: Any) -> Any:
        # Inside a partial, Dask neither hashes nor searches the arguments.
        with self._connected():
            return self._client.submit(call, *futures, pure=False)

    def submit(self, task: Callable[..., Any], parcels: Parcels) -> Pending:
        """Hand out a task. A parcel is a task's result, which Dask copies and can make again."""
        for key, value in parcels.items():
            known = self._parcels.pop(key, None)
            self._parcels[key] = known or self._send(functools.partial({key: value}.get, key))
        call = functools.partial(_with_parcels, task, list(parcels))
        future = self._send(call, *map(self._parcels.get, parcels))
        self._parcels = dict(list(self._parcels.items())[-KEPT_PARCELS:])

        def result() -> Any:
            while True:
                with contextlib.suppress(TimeoutError), self._connected():
                    return future.result(_RECOUNT_SECONDS)
                if future.status == "error":  # The task's own TimeoutError.
                    raise future.exception()
                self.size()

        def cancel() -> None:
            if self._client.status == "running":
                future.release()  # Unlike `cancel`, this does not wait for the scheduler.

        return Pending(result, cancel)
