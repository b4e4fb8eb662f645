import errno
import itertools
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import fastrank as fr
from fastrank._store import disk
from tests.conftest import ROOT, python
from tests.store.checks import committed
from tests.store.kill_each_write import CASES, FIRST

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses fork and signals")

ENDLESS = """replicates = 1e9
keep = "summary"
[[scenario]]
positives = 2
negatives = 8
auc = [0.9, 0.6]
"""
EAGER = """
from fastrank import _cli
from fastrank._simulation import tasks
from fastrank._store import writer
tasks._TASK_SECONDS = writer.COMMIT_SECONDS = writer._LONGEST_COMMIT_SECONDS = 0
_cli.entry()
"""


def start(tmp_path, code="from fastrank._cli import entry; entry()"):
    """Start an endless run, and return once it has committed something new."""
    study, path = tmp_path / "study.toml", tmp_path / "out.h5"
    study.write_text(ENDLESS)
    before = fr.load(path).progress if path.exists() else 0
    command = [sys.executable, "-c", code, "run", study, "-o", path]
    process = subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True)
    while not path.exists() or fr.load(path).progress == before:
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)
    return process, path


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_kill_at_every_write(tmp_path, case):
    code = "import sys; from tests.store.kill_each_write import main; main(*sys.argv[1:])"
    positions, states = map(int, python(code, case, tmp_path).split())
    assert positions > 30
    assert states > (1 if case == "columns" else 2)


@pytest.mark.slow
def test_kills_at_random_moments_keep_the_seed_and_every_commit(tmp_path):
    counts, seeds = [0], set()
    for pause in np.random.default_rng(1).uniform(0, 0.05, 5):
        process, path = start(tmp_path, EAGER)
        time.sleep(pause)
        process.kill()
        process.communicate()
        counts += committed(path)
        seeds.add(fr.load(path).seed)
    assert np.all(np.diff(counts) > 0)
    assert len(seeds) == 1


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_says_how_to_go_on(tmp_path, number):
    process, path = start(tmp_path)
    process.send_signal(number)
    message = process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number
    assert "To resume, run the same command again" in message
    assert "Traceback" not in message
    assert committed(path)[0] > 0
    assert {entry.name for entry in tmp_path.iterdir()} == {"study.toml", "out.h5"}


@pytest.mark.slow
def test_a_running_file_can_be_read_but_not_written(tmp_path, cli):
    process, path = start(tmp_path, EAGER)
    try:
        for flags in ([], ["--overwrite"]):
            status, _, message = cli("run", tmp_path / "study.toml", "-o", path, *flags)
            assert status == 2
            assert "another run is writing" in message
        assert "incomplete" in cli("summary", path)[1]
        assert "incomplete" in cli("summary", path, "--format", "csv")[2]
        results, seen = fr.load(path), set()
        while len(seen) < 20:
            result = results[0]
            assert np.all(result.positive_counts.sum(1) == 2 * result.replicates)
            seen.add(result.replicates)
    finally:
        process.kill()
        process.communicate()


@pytest.mark.slow
def test_a_disk_that_fills_at_any_write(tmp_path, monkeypatch):
    write = disk.write
    monkeypatch.setattr("fastrank._simulation.tasks._TASK_BYTES", 50)
    monkeypatch.setattr("fastrank._store.writer.COMMIT_SECONDS", 0)
    for room in itertools.count():
        path, left = tmp_path / f"{room}.h5", iter(range(room))

        def full(*arguments, left=left):
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            write(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(disk, "write", full)
            try:
                fr.run(FIRST, path, threads=1)
                break
            except OSError:
                assert not list(tmp_path.glob(".*"))
        if path.exists():
            committed(path)
        fr.run(FIRST, path, threads=1)
        assert committed(path) == [6, 6]
    assert room > 30


@pytest.mark.slow
def test_no_room_for_an_extension_leaves_the_old_file(tmp_path):
    path = fr.run("figure5", tmp_path / "out.h5").path
    before = path.read_bytes()
    code = f"""
import contextlib, resource, sys
from fastrank._cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, ({len(before)},) * 2)
with contextlib.redirect_stderr(sys.stdout):
    print(main(["run", "figure5", "-o", sys.argv[1], "--replicates", "1e5"]))
"""
    message, status = python(code, path).splitlines()
    assert status == "1"
    assert "File too large" in message
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "compiling",
    [
        "ctypes.CFUNCTYPE(None)(interrupt)()",  # Such a callback drops its exception.
        "fail_after(interrupt)",
    ],
)
def test_an_interrupt_that_the_compiler_mishandles_still_ends_the_command(compiling):
    code = f"""
import ctypes, signal, time
from fastrank import _cli
from fastrank._cli.commands import summary

def interrupt():
    signal.raise_signal(signal.SIGTERM)

def fail_after(call):
    try:
        call()
    finally:
        raise RuntimeError("no compiled object yet")

def execute(_):
    {compiling}
    for _ in range(3000):
        time.sleep(0.01)

summary._execute = execute
_cli.entry()
"""
    command = [sys.executable, "-c", code, "summary", "out.h5"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (128 + signal.SIGTERM, "fastrank: stopped.\n")
