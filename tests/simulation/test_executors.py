import contextlib
import itertools
import json
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster

import fastrank as fr
from fastrank._simulation import tasks
from fastrank._simulation.dask import Cluster
from tests.conftest import ROOT
from tests.store.checks import committed

DESIGN = {"positives": [2, 5, 9], "negatives": 50, "auc": 0.8, "models": 3, "correlation": [0, 0.3]}
STUDY = fr.Study(design=DESIGN, replicates=2000, seed=1, fusers=["min", "product", "likelihood"])


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr("fastrank._simulation.tasks._TASK_BYTES", 10_000)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, multiprocessing.get_context("spawn"))],
)
def test_standard_executors_give_the_local_bits_and_stay_open(tmp_path, make):
    with make(2) as executor:
        fr.run(STUDY, tmp_path / "out.h5", executor=executor)
        assert executor.submit(abs, -1).result() == 1
    assert committed(tmp_path / "out.h5") == [2000] * 6


class Lazy:
    """An executor that works only when a result is asked for, and counts what is in flight."""

    def __init__(self, fail_after=None):
        self.flying, self.most, self.finished, self.fail_after = set(), 0, 0, fail_after

    def submit(self, function, *arguments):
        def result():
            if self.finished == self.fail_after:
                raise ConnectionError
            self.flying.remove(future)
            self.finished += 1
            return function(*arguments)

        future = Future()
        future.result = result
        self.flying.add(future)
        self.most = max(self.most, len(self.flying))
        return future


def heavy_study():
    """Three scenarios that share their observed scores."""
    rng = np.random.default_rng(1)
    scores = {"positive": rng.normal(1, 1, (3000, 4)), "negative": rng.normal(0, 1, (3000, 4))}
    design = {"positives": [5, 6, 7], "negatives": 50, "scores": scores}
    return fr.Study(design=design, replicates=4000, seed=1)


@pytest.mark.slow
def test_observed_scores_reach_the_workers_of_a_process_pool(tmp_path):
    study = heavy_study().replace(replicates=300)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        results = fr.run(study, tmp_path / "out.h5", executor=executor)
    direct = fr.simulate(study.points[2].scenario, 300, seed=1)
    np.testing.assert_array_equal(results[2].fused_auc, direct.fused_auc)


@pytest.mark.slow
def test_a_broken_pool_says_that_the_work_is_saved(tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:

        def die(done, total):
            if done:
                executor.submit(os._exit, 1)

        with pytest.raises(BrokenExecutor, match="The work so far is saved"):
            fr.run(STUDY, tmp_path / "out.h5", executor=executor, progress=die)
    assert sum(committed(tmp_path / "out.h5")) > 0


@pytest.mark.parametrize("workers", [2, 15, 1000, 10**5])
def test_tasks_are_long_enough_for_the_writer_and_short_enough_to_lose(workers):
    seconds = tasks.task_seconds(1e9, workers, Cluster.OVERHEAD)
    assert seconds <= 30
    assert workers * Cluster.OVERHEAD <= seconds or workers > 1000
    assert tasks.task_seconds(0.3, workers, Cluster.OVERHEAD) < 0.1


def test_the_futures_in_flight_are_bounded(tmp_path):
    executor = Lazy()
    fr.run(STUDY, tmp_path / "out.h5", executor=executor, threads=2)
    assert executor.most <= 6 < 50 < executor.finished


def test_a_failing_executor_loses_nothing_and_its_futures_are_cancelled(tmp_path):
    executor = Lazy(fail_after=15)
    with pytest.raises(ConnectionError):
        fr.run(STUDY, tmp_path / "out.h5", executor=executor)
    assert executor.flying
    assert all(future.cancelled() for future in executor.flying)
    assert sum(committed(tmp_path / "out.h5")) > 2000


@contextlib.contextmanager
def dask(folder, *arguments):
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", folder / "scheduler.json"]
    process = subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.mark.slow
def test_an_adaptive_cluster_grows_with_the_work_that_remains(tmp_path, monkeypatch):
    monkeypatch.setattr("fastrank._simulation.tasks._TASK_BYTES", 4 << 20)
    study = fr.Study([fr.Scenario(5, 50, [0.8, 0.7])], replicates=10**10, keep="summary")
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp", "processes": False}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=1, maximum=2, interval="100ms")
        calls = itertools.count()

        def stop_once_grown(done, total):
            if len(client.nthreads()) > 1:
                raise KeyboardInterrupt
            assert next(calls) < 100

        with pytest.raises(KeyboardInterrupt):
            fr.run(study, tmp_path / "out.h5", executor=client, progress=stop_once_grown)


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker(tmp_path, cli):
    with contextlib.ExitStack() as stack:
        scheduler = stack.enter_context(dask(tmp_path, "scheduler", "--port", "0"))
        flags = "worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path
        workers = [stack.enter_context(dask(tmp_path, *flags)) for _ in range(2)]
        file = tmp_path / "scheduler.json"
        while not file.exists() or not file.read_text().rstrip().endswith("}"):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        client = stack.enter_context(Client(address, timeout=3, set_as_default=False))
        client.wait_for_workers(2, timeout=120)

        def kill_one(done, total):
            if done > total // 3:
                workers[0].kill()

        fr.run(STUDY, tmp_path / "out.h5", executor=client, progress=kill_one)
        assert len(client.nthreads()) == 1
        assert committed(tmp_path / "out.h5") == [2000] * 6

        command = "run", "figure5", "-o", tmp_path / "cli.h5", "--scheduler", address
        assert cli(*command, "--replicates", 20)[0] == 0
        heavy = fr.run(
            heavy_study().replace(replicates=300), tmp_path / "heavy.h5", executor=client
        )
        direct = fr.simulate(heavy[2].scenario, 300, seed=1)
        np.testing.assert_array_equal(heavy[2].fused_auc, direct.fused_auc)

        hide = "import sys; sys.modules['fastrank._simulation.tasks'] = None"
        for run, who in (client.run, "worker at"), (client.run_on_scheduler, "scheduler"):
            run(exec, hide, {})
            status, _, message = cli(*command, "--replicates", 40)
            assert status == 2
            assert f"the Dask {who}" in message
            assert "pip install" in message
            run(exec, hide.replace("; ", "; del ").removesuffix(" = None"), {})
        client.run(
            exec, "import fastrank._simulation.tasks as blocks; blocks.STREAM_VERSION = 2", {}
        )
        status, _, message = cli(*command, "--replicates", 40)
        assert status == 2
        assert "a worker has stream version 2 and this run needs 1" in message
        assert committed(tmp_path / "cli.h5") == [20] * 6

        client.run(exec, "import fastrank._simulation.tasks as tasks; tasks.STREAM_VERSION = 1", {})
        with pytest.raises(ConnectionError, match=r"(?s)scheduler was lost.*work so far is saved"):
            fr.run(
                STUDY,
                tmp_path / "lost.h5",
                executor=client,
                progress=lambda done, _: done and scheduler.kill(),
            )
        assert sum(committed(tmp_path / "lost.h5")) > 0
