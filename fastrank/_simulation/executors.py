"""Where tasks run: on threads of our own, in a user's executor or on a Dask cluster."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

from .._base.errors import InputError


class Executor(Protocol):
    """A `concurrent.futures` executor, or a Dask client."""

    @property
    def submit(self) -> Callable[..., Any]:
        """Starts a call, and returns its future."""


class Workers(NamedTuple):
    """How to hand out tasks."""

    #: Takes a function and returns its future. With None, tasks run on the calling thread.
    submit: Callable[[Callable[..., Any]], Any] | None
    size: Callable[[], int]  # how many tasks can run at once
    overhead: float = 0.0  # the seconds that this process needs to hand out and take in a task
    backlog: float = 0.0  # the seconds of work that should wait for each worker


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
        yield Workers(cluster.submit, cluster.threads, cluster.OVERHEAD, cluster.backlog)
    else:
        count = getattr(executor, "_max_workers", threads)
        yield Workers(executor.submit, lambda: count, 0.002)


def check_executor(executor: object) -> None:
    """Refuse what is not an executor."""
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise InputError("executor must be a concurrent.futures executor or a Dask client")
