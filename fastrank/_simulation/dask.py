"""The little that a Dask client needs beyond `submit`, `result` and `cancel`."""

import functools
import time
from collections.abc import Callable
from typing import Any

_RECOUNT_SECONDS = 2.0


def submit_to(client: Any) -> Callable[..., Any]:
    """A `submit` that passes arguments whole, so that Dask neither hashes nor searches them."""

    def submit(function: Callable[..., Any], *arguments: Any) -> Any:
        return client.submit(functools.partial(function, *arguments), pure=False)

    return submit


def cluster_size(client: Any) -> Callable[[], int]:
    """A function that counts the cluster's threads, asking the scheduler now and then."""

    @functools.lru_cache(1)
    def count(_period: float) -> int:
        return max(1, int(sum(client.nthreads().values())))

    return lambda: count(time.monotonic() // _RECOUNT_SECONDS)
