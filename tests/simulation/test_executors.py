import contextlib
import json
import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from distributed import Client

import fastrank as fr
from tests.conftest import ROOT
from tests.store.checks import committed

DESIGN = {"positives": [2, 5, 9], "negatives": 50, "auc": 0.8, "models": 3, "correlation": [0, 0.3]}
STUDY = fr.Study(design=DESIGN, replicates=2000, seed=1, fusers=["min", "product", "likelihood"])


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr("fastrank._simulation.tasks._TASK_BYTES", 10_000)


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
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)

        def kill_one(done, total):
            if done > total // 3:
                workers[0].kill()

        fr.run(STUDY, tmp_path / "out.h5", executor=client, progress=kill_one)
        assert len(client.nthreads()) == 1
        assert committed(tmp_path / "out.h5") == [2000] * 6

        command = "run", "figure5", "-o", tmp_path / "cli.h5", "--scheduler", address
        assert cli(*command, "--replicates", 20)[0] == 0
        client.run(
            exec, "import fastrank._simulation.tasks as blocks; blocks.STREAM_VERSION = 2", {}
        )
        status, _, message = cli(*command, "--replicates", 40)
        assert status == 2
        assert "a worker has stream version 2 and this run needs 1" in message
        assert committed(tmp_path / "cli.h5") == [20] * 6
