"""How many threads to use, and how to start them without harming the host program.

Numba's pool is not safe everywhere: `workqueue` aborts when two threads enter it at once,
and GNU OpenMP kills a forked child that enters it. There, plain threads run the same
serial kernel.
"""

import contextlib
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numba

from ._errors import whole
from ._limits import MAX_THREADS
from .kernels._engine import simulate_parallel, simulate_serial

_FORKED_WITHOUT_EXEC = 0x40


def _was_forked() -> bool:
    """Linux knows, even if the fork came before this import."""
    with contextlib.suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _FORKED_WITHOUT_EXEC)
    return False


_OWNER = None if _was_forked() else os.getpid()


def _in_worker() -> bool:
    return (
        os.getpid() != _OWNER
        or multiprocessing.parent_process() is not None
        or threading.current_thread() is not threading.main_thread()
    )


def checked_threads(threads: Any) -> int:
    """The threads asked for. By default all cores, but one inside another pool's worker."""
    if threads is not None:
        return whole("threads", threads, 1, MAX_THREADS)
    return 1 if _in_worker() else int(numba.config.NUMBA_NUM_THREADS)


def _pool_is_safe() -> bool:
    if _in_worker():
        return False
    numba.get_num_threads()  # This settles the threading layer.
    return bool(numba.threading_layer() != "workqueue" or threading.active_count() == 1)


def run_kernel(arguments: tuple[Any, ...], threads: int) -> None:
    """Run the pass on `threads` threads."""
    if threads == 1:
        simulate_serial(*arguments, 0)  # type: ignore[call-arg]
    elif _pool_is_safe():
        simulate_parallel(*arguments)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda thread: simulate_serial(*arguments, thread), range(threads)))  # type: ignore[call-arg]
