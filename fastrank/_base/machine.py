"""The memory and cores that this process may use, also in a container or a Slurm job.

psutil, Dask and joblib read no control group but the root or the process's own, and a batch
system sets its limits on one in between.
"""

import contextlib
import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def _settings(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in some files, for each control group above this process that sets them."""
    with contextlib.suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            own = PurePosixPath(group.lstrip("/"))
            for folder in (own, *own.parents):
                # Version 2 names no controllers, and writes "max" for no limit.
                with contextlib.suppress(OSError, ValueError):
                    texts = [(_GROUPS / controllers / folder / name).read_text() for name in names]
                    yield [int(word) for text in texts for word in text.split()]


@functools.cache
def memory_bytes() -> int:
    """The machine's memory, or the least that a control group allows."""
    if sys.platform == "win32":
        import psutil

        return int(psutil.virtual_memory().total)
    limits = *_settings("memory", "memory.max"), *_settings("memory", "memory.limit_in_bytes")
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *map(min, limits)])


@functools.cache
def cpu_quota() -> float:
    """The cores' worth of time that control groups allow, rounded up. It may be infinite."""
    quotas = (
        *_settings("cpu", "cpu.max"),
        *_settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    )
    return min((math.ceil(time / period) for time, period in quotas if time > 0), default=math.inf)
