"""How many threads to use."""

import contextlib
import multiprocessing
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import numba

from .checks import checked_integer
from .limits import MAX_THREADS
from .machine import cpu_quota

_FORKED_WITHOUT_EXEC = 0x40


def _was_forked() -> bool:
    """Linux knows, even if the fork came before this import."""
    with contextlib.suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _FORKED_WITHOUT_EXEC)
    return False


_OWNER = None if _was_forked() else os.getpid()


def in_worker() -> bool:
    """Whether this is a thread or process of somebody else's pool."""
    return (
        os.getpid() != _OWNER
        or multiprocessing.parent_process() is not None
        or threading.current_thread() is not threading.main_thread()
    )


def checked_threads(threads: Any) -> int:
    """The threads asked for. By default all that are allowed, but one in another pool's worker."""
    if threads is not None:
        return checked_integer("threads", threads, 1, MAX_THREADS)
    if in_worker():
        return 1
    try:
        numba.threading_layer()
    except ValueError:  # So nobody has set a count, and asking for it would start Numba's pool.
        return int(min(numba.config.NUMBA_NUM_THREADS, cpu_quota()))
    return int(min(numba.get_num_threads(), cpu_quota()))


def pool_is_safe() -> bool:
    """Whether Numba's thread pool can be entered without harm to the host program."""
    if in_worker():
        return False
    numba.get_num_threads()  # This settles the threading layer.
    return bool(numba.threading_layer() != "workqueue" or threading.active_count() == 1)


def on_plain_threads(work: Callable[[int], object], threads: int) -> None:
    """Call `work` with each thread's number, all at once. One thread is the caller's own."""
    if threads == 1:
        work(0)
        return
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads)))


def interruptibly(
    function: Callable[..., object], calls: Sequence[tuple[Any, ...]], interrupt: Callable[[], None]
) -> None:
    """Make some calls at once on helper threads, which leaves the caller free to hear Ctrl-C.

    `interrupt` must make the calls return soon.
    """
    with ThreadPoolExecutor(len(calls)) as pool:
        try:
            futures = [pool.submit(function, *arguments) for arguments in calls]
            while wait(futures, 0.1).not_done:  # On Windows, a wait without a limit is deaf.
                pass
        except BaseException:
            interrupt()
            raise
    for future in futures:
        future.result()
