"""Limits, locks and text on systems other than this one, with their files and errors staged."""

import csv
import errno
import io
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import fastrank as fr
from fastrank._base import files, machine
from tests.conftest import python

STUDY = fr.Study([fr.Scenario(2, 8, [0.9, 0.6])], replicates=5, seed=1)
SLURM_V1 = {
    "memory/memory.limit_in_bytes": 2**63 - 4096,
    "memory/slurm/job_7/memory.limit_in_bytes": 5000,
    "memory/slurm/job_7/step_0/memory.limit_in_bytes": 9000,
    "cpu,cpuacct/cpu.cfs_quota_us": -1,
    "cpu,cpuacct/cpu.cfs_period_us": 100,
    "cpu,cpuacct/slurm/cpu.cfs_quota_us": 250,
    "cpu,cpuacct/slurm/cpu.cfs_period_us": 100,
}
SLURM_V2 = {"job/memory.max": 5000, "job/task/memory.max": "max", "job/task/cpu.max": "max 100"}


@pytest.mark.skipif(os.name != "posix", reason="has no control groups")
@pytest.mark.parametrize(
    ("membership", "settings"),
    [
        ("4:memory:/slurm/job_7/step_0\n2:cpu,cpuacct:/slurm/job_7\n1:pids:/", SLURM_V1),
        ("4:memory:/slurm/job_7/step_0\n2:cpuacct,cpu:/slurm/job_7", SLURM_V1),
        ("0::/job/task", SLURM_V2 | {"job/cpu.max": "250 100"}),
        ("0::/the/hosts/name/for/a/container", {"memory.max": 5000, "cpu.max": "300 100"}),
    ],
)
def test_the_tightest_control_group_counts(tmp_path, monkeypatch, membership, settings):
    for name, value in (settings | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    assert (machine._installed_bytes.__wrapped__(), machine.cpu_quota.__wrapped__()) == (5000, 3)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="does not enforce this limit")
def test_the_memory_check_sees_what_ulimit_leaves():
    code = """
import resource
import fastrank as fr
scenario = fr.Scenario(5, 95, [0.9, 0.8])
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**30,) * 2)
try:
    fr.simulate(scenario, 2**30 // 40, bins=None)
except fr.InputError as error:
    print(error)
"""
    message = python(code)
    assert "needs 1.0 GiB of memory" in message
    assert "bins" not in message


@pytest.mark.parametrize(
    ("sizes", "given", "advice"),
    [
        ((10**6, 10**12), {}, "use fewer positives, models or fusers"),
        ((200_000, 11_000_000), {"bins": None, "method": "thinned"}, 'use method="dense"'),
        ((50, 10**8), {"method": "dense"}, 'use method="thinned"'),
        ((50, 100), {"replicates": 10**9}, 'use keep="summary"'),
        (
            (50, 10**8),
            {"replicates": 10**9, "method": "dense"},
            'use keep="summary" with method="thinned"',
        ),
    ],
)
def test_a_refusal_for_memory_advises_only_what_would_fit(monkeypatch, sizes, given, advice):
    monkeypatch.setattr(machine, "_installed_bytes", lambda: 2**30)
    with pytest.raises(fr.InputError) as refusal:
        fr.simulate(fr.Scenario(*sizes, [0.9, 0.8]), **given)
    assert str(refusal.value).endswith(f"; {advice}")


def test_threads_follow_a_quota_and_numba():
    code = """
import numba
from fastrank._base import threads
for quota in 99, 3:
    threads.cpu_quota = lambda: quota
    print(threads.checked_threads(None))
numba.set_num_threads(2)
print(threads.checked_threads(None), threads.checked_threads(5))
"""
    assert python(code, NUMBA_NUM_THREADS="4").split() == ["4", "3", "2", "5"]


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_mount_without_locks_runs_and_still_has_one_writer(tmp_path, monkeypatch, number):
    def lockf(*_):
        raise OSError(number, "No locks here")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "lockf", lockf)
    path = tmp_path / "out.h5"
    lock = files.beside(path, "lock")
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        for holder in ("elsewhere 1", f"{socket.gethostname()} {other.pid}"):
            lock.write_text(holder)
            with pytest.raises(fr.InputError, match="another run is writing"):
                fr.run(STUDY, path)
        other.communicate(b"\n")
    assert fr.run(STUDY, path).complete
    lock.write_text("elsewhere 1")
    for silent in (lock, path):
        os.utime(silent, (0, 0))
    assert fr.run(STUDY, path).complete
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_windows_will_not_replace_is_named_before_any_work(tmp_path, monkeypatch):
    def replace(*_):
        raise PermissionError

    path = fr.run(STUDY, tmp_path / "out.h5").path
    monkeypatch.setattr(os, "replace", replace)
    for study in (STUDY.replace(replicates=9), STUDY.replace(metrics=["ap"])):
        with pytest.raises(fr.InputError, match="open in another program"):
            fr.run(study, path, progress=pytest.fail)
    assert list(tmp_path.iterdir()) == [path]


def test_macos_is_asked_for_a_full_sync(monkeypatch):
    fcntl, calls = pytest.importorskip("fcntl"), []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        patch.setattr(fcntl, "fcntl", lambda *call: calls.append(call))
        files.sync(99)
    assert calls == [(99, 51)]


def named_study(folder, names):
    points = [{"positives": 2, "negatives": 8, "auc": 0.8, "levels": {n: n}} for n in names]
    return fr.run(fr.Study(points, replicates=2), Path(folder, "out.h5")).path


def test_a_name_stays_one_csv_cell(tmp_path, cli):
    names = ["x\r=1+1", "x;=1+1", "x\t=1+1", 'x",=1+1']
    out = cli("summary", named_study(tmp_path, names), "--format", "csv")[1]
    assert next(csv.reader(io.StringIO(out, newline="")))[:4] == names
    assert all(f'"{name}"' in out for name in names[:3])


@pytest.mark.skipif(os.name != "posix", reason="has no such file names")
def test_no_terminal_escape_is_printed(tmp_path, cli):
    escape = "\x1b]0;title\x07\x9b2J"
    path = named_study(tmp_path, [escape]).rename(tmp_path / f"{escape}.h5")
    for arguments in ([path], [path, "--by", escape], [path, "--by", "x"], [f"{path}x"]):
        said = "".join(cli("summary", *arguments)[1:])
        assert "title" in said
        assert not {"\x1b", "\x07", "\x9b"} & set(said)


@pytest.mark.slow
def test_redirected_output_is_utf_8_in_any_code_page(tmp_path):
    code = "from fastrank._cli import entry; entry()"
    arguments = "summary", named_study(tmp_path, ["北"]), "--format", "csv"
    assert "北" in python(code, *arguments, PYTHONIOENCODING="cp1252")
