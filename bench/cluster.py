"""Two one-thread Dask workers beside two local threads, what one writer can take, and start-up.

python -m bench.cluster
"""

import contextlib
import pickle
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from distributed import Client, LocalCluster

import fastrank as fr
from fastrank._benchmark.comparison import headline
from fastrank._simulation import tasks
from fastrank._simulation.dask import Cluster

from .timing import best_seconds, table

WORKERS = 1000


class _Boasting:
    """A client that claims `WORKERS` threads, so that as many tasks are in flight as with them."""

    def __init__(self, client: Client) -> None:
        self.client, self.tasks = client, 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self.client, name)

    def nthreads(self) -> dict[str, int]:
        real = self.client.nthreads()
        return dict.fromkeys(real, WORKERS // len(real))

    def submit(self, *arguments: Any, **options: Any) -> Any:
        self.tasks += 1
        return self.client.submit(*arguments, **options)


def _writer_rows(client: Client, path: Path) -> list[tuple[str, str]]:
    """A task's sums do not grow with its length, so short tasks cost the writer as long ones do."""
    study = fr.Study([headline()], replicates=750_000, seed=1, keep="summary")
    boasting, began = _Boasting(client), time.process_time()
    with mock.patch.object(tasks, "LONGEST_TASK_SECONDS", 0):
        results = fr.run(study, path, executor=boasting, overwrite=True)
    cost = (time.process_time() - began) / boasting.tasks
    seconds = tasks.task_seconds(1e9, WORKERS, Cluster.OVERHEAD)
    size = len(pickle.dumps(results[0]))
    return [
        (
            f'CPU time of the writer and the scheduler for a task with `keep="summary"`, over '
            f"{boasting.tasks:,} tasks",
            f"{1e3 * cost:.1f} ms",
        ),
        ("Result of a task", f"{size / 1e6:.2f} MB"),
        (
            f"Extrapolated to {WORKERS:,} workers and their tasks of {seconds:.0f} s",
            f"{WORKERS * cost / seconds:.0%} of a core, {WORKERS * size / seconds / 1e6:.0f} MB/s",
        ),
    ]


def _start(path: Path) -> None:
    """Build a design of 100,000 points, lay its file out, and stop at the first result."""
    design = {"observations": 100, "positives": range(1, 11), "auc": np.linspace(0.6, 0.9, 100)}
    design |= {"models": range(1, 11), "correlation": np.linspace(0, 0.9, 10)}

    def stop(done: int, _: int) -> None:
        if done:
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        study = fr.Study(design=design, replicates=30, bins=None, seed=1)
        fr.run(study, path, overwrite=True, progress=stop)


def report() -> str:
    """A table. The scheduler runs in the writer's process, so the cost of a task includes its."""
    study = fr.Study([headline()], replicates=500_000, seed=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "out.h5")
        (start,) = best_seconds({"start": partial(_start, path)}, 3).values()
        with (
            LocalCluster(
                n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as cluster,
            Client(cluster) as client,
        ):
            run = partial(fr.run, study, path, overwrite=True)
            calls = {"local": partial(run, threads=2), "dask": partial(run, executor=client)}
            local, remote = best_seconds(calls, 3).values()
            writer = _writer_rows(client, path)
    return table(
        ["What", "Measured"],
        [
            ("Two Dask workers, as a share of two local threads' speed", f"{local / remote:.0%}"),
            *writer,
            ("From a design of 100,000 points to its first results, locally", f"{start:.2f} s"),
        ],
    )


if __name__ == "__main__":
    print(report())
