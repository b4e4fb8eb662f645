"""The memory and cores that this process may use, also in a container or a Slurm job.

psutil, Dask and joblib read no control group but the root or the process's own, and a batch
system sets its limits on one in between.
"""

import contextlib
import functools
import itertools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
_MAPPED = Path("/proc/self/statm")


def _settings(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in some files, for each control group above this process that sets them."""
    with contextlib.suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            # A folder may list its controllers in another order than this line does.
            roots = [root for root in _GROUPS.iterdir() if controller in root.name.split(",")]
            own = PurePosixPath(group.lstrip("/"))
            for root, folder in itertools.product(
                roots if controllers else [_GROUPS], [own, *own.parents]
            ):
                # Version 2 names no controllers, and writes "max" for no limit.
                with contextlib.suppress(OSError, ValueError):
                    texts = [(root / folder / name).read_text() for name in names]
                    yield [int(word) for text in texts for word in text.split()]


@functools.cache
def _installed_bytes() -> int:
    """The machine's memory, or the least that a control group allows."""
    if sys.platform == "win32":
        import psutil

        return int(psutil.virtual_memory().total)
    limits = *_settings("memory", "memory.max"), *_settings("memory", "memory.limit_in_bytes")
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *map(min, limits)])


def _unmapped_bytes() -> Iterator[int]:
    """What is left under `ulimit -v` and `ulimit -d`, which Linux enforces."""
    if sys.platform == "linux":
        import resource

        for kind, field in (resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                pages = int(_MAPPED.read_text().split()[field])
                yield max(limit - pages * resource.getpagesize(), 0)


def memory_bytes() -> int:
    """The most memory that a job can get: the machine's, or less under some limit."""
    return min([_installed_bytes(), *_unmapped_bytes()])


@functools.cache
def cpu_quota() -> float:
    """The cores' worth of time that control groups allow, rounded up. It may be infinite."""
    quotas = (
        *_settings("cpu", "cpu.max"),
        *_settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    )
    return min((math.ceil(time / period) for time, period in quotas if time > 0), default=math.inf)
