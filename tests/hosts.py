"""Programs that call fastrank from their own threads and processes. Each runs in a new process."""

import hashlib
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np


def digest(threads=2):
    """The bits of results that use every kernel of the dense pass."""
    import fastrank as fr

    observed = {"positive": [[3, 1], [2, 1], [0, 0]], "negative": [[1, 0], [2, 0], [0, 1]]}
    scenarios = [
        fr.Scenario(20, 980, [0.9, 0.9, 0.5]),
        fr.Scenario(7, 130, [0.9, 0.6], correlation=0.4, spread=2),
        fr.Scenario(2000, 3000, [0.9, 0.6], family="exponential"),
        fr.Scenario(9, 30, scores=observed),
    ]
    fusers = ["minavg", "max", "median", "minavg_raw", "product", "rrf", "vote", "likelihood"]
    total = hashlib.sha256()
    for scenario, ties in zip(scenarios, ["midrank", "random"] * 2, strict=True):
        options = {"fusers": fusers, "ties": ties, "metrics": ["ap", "pauc@0.1"]}
        result = fr.simulate(scenario, 20, seed=1, threads=threads, **options)
        for array in (result._values, *result._tally, fr.sample(scenario, seed=1)[1]):
            total.update(array.tobytes())
    return total.hexdigest()


@numba.njit(parallel=True)
def own_kernel(values):
    return np.sin(values).sum()


def in_pools(methods):
    found = []
    for method in methods:
        with multiprocessing.get_context(method).Pool(2) as pool:
            found += pool.map_async(digest, [2, None]).get(200)
    return found


def threads_then_pools():
    found = [digest()]
    stop = threading.Event()

    def keep_numba_busy():
        while not stop.is_set():
            own_kernel(np.ones(10_000))

    with ThreadPoolExecutor(5) as pool:
        pool.submit(keep_numba_busy)
        futures = [pool.submit(digest) for _ in range(8)]
        found += [digest(), *(future.result() for future in futures)]
        stop.set()
    print(numba.threading_layer(), *set(found + in_pools(["fork", "spawn"])))


def import_after_fork():
    own_kernel(np.ones(10_000))
    found = in_pools(["fork"])
    child = os.fork()
    if not child:
        os._exit(digest() != found[0])
    assert os.waitpid(child, 0)[1] == 0
    print(numba.threading_layer(), *set(found))
