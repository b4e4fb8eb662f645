"""Where tasks run: this thread, a pool or a cluster."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, NamedTuple

from .._base.errors import InputError
from .parcels import Courier, Parcels


class Workers(NamedTuple):
    """How to hand out a task, and how many can run at once."""

    submit: Callable[[Callable[..., Any], Parcels], Any] | None  # None is the calling thread.
    size: Callable[[], int]
    overhead: float = 0.0  # seconds to allow this process for handing out and taking in a task
    remote: bool = False


@contextlib.contextmanager
def workers_of(executor: Any, threads: int) -> Iterator[Workers]:
    """An executor, or else threads of our own, behind one interface."""
    if executor is None and threads == 1:
        yield Workers(None, lambda: 1)
    elif executor is None:
        # Unlike `prange`, a pool also spreads many tiny scenarios, and overlaps with writing.
        stopped = threading.Event()

        def check(_: int) -> None:
            if stopped.is_set():
                raise CancelledError

        pool = ThreadPoolExecutor(threads, "fastrank")
        try:
            yield Workers(functools.partial(pool.submit, report=check), lambda: threads)
        finally:
            stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)
    elif hasattr(executor, "run_on_scheduler"):  # A Dask client, whose cluster may grow or shrink.
        from .dask import Cluster

        cluster = Cluster(executor)
        yield Workers(cluster.submit, cluster.size, cluster.OVERHEAD, True)
    else:
        count = getattr(executor, "_max_workers", threads)
        count = sum(executor.nthreads().values()) if hasattr(executor, "nthreads") else count
        remote = not isinstance(executor, ThreadPoolExecutor)
        yield Workers(Courier(executor, count), lambda: count, 0.002 * remote, remote)


def check_executor(executor: Any) -> None:
    """Refuse what is not an executor."""
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise InputError("executor must be a concurrent.futures executor or a Dask client")
