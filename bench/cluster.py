"""Two one-thread Dask workers beside two local threads, and what one writer can take.

python -m bench.cluster
"""

import pickle
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from distributed import Client, LocalCluster

import fastrank as fr
from fastrank._simulation.tasks import _TASK_SECONDS

from .speed import headline
from .timing import best_seconds, table


class _Counting:
    """A client that notes each task's future."""

    def __init__(self, client: Client) -> None:
        self.client, self.nthreads, self.futures = client, client.nthreads, []

    def submit(self, *arguments: Any, **options: Any) -> Any:
        self.futures.append(self.client.submit(*arguments, **options))
        return self.futures[-1]


def report() -> str:
    """A table. The scheduler runs in the writer's process, so the cost of a task includes its."""
    study = fr.Study([headline()], replicates=1_000_000, seed=1)
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        run = partial(fr.run, study, Path(folder, "out.h5"), overwrite=True)
        calls = {"local": partial(run, threads=2), "dask": partial(run, executor=client)}
        local, remote = best_seconds(calls, 3).values()
        counting, began = _Counting(client), time.process_time()
        run(executor=counting)
        cost = (time.process_time() - began) / len(counting.futures)
        size = len(pickle.dumps(counting.futures[0].result()))
    return table(
        ["What", "Measured"],
        [
            ("Two Dask workers, as a share of two local threads' speed", f"{local / remote:.0%}"),
            ("CPU time of the writer and the scheduler, a task", f"{1e3 * cost:.1f} ms"),
            ("Result of a task", f"{size / 1e6:.2f} MB"),
            (
                f"Workers that one writer can feed: {_TASK_SECONDS} s over that time",
                f"{_TASK_SECONDS / cost:.0f}",
            ),
        ],
    )


if __name__ == "__main__":
    print(report())
