"""The headline job's rivals, each in its own process: other code, releases or instructions."""

import contextlib
import io
import os
import pickle
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import fastrank as fr

ROOT = Path(__file__).parent.parent
#: The environment that holds NumPy and Numba to AVX2.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
Outcome = tuple[NDArray[np.int64], NDArray[np.float64]]  # Past releases do not have this.
Job = Callable[[int, int, Sequence[float], int], Outcome]


class Timed(NamedTuple):
    """One run of a job."""

    nanoseconds: float  # of CPU time, a score
    top: NDArray[np.float64]  # each model's mean count of positives in the first `positives` ranks
    aucs: NDArray[np.float64]  # (replicates, models + 3)


class Rival(NamedTuple):
    """A job and where to run it."""

    job: Job
    scores: int  # in one timed run
    folder: Path = ROOT  # whose fastrank is imported
    environment: Mapping[str, str] = {}


def simulate(positives: int, negatives: int, auc: Sequence[float], replicates: int) -> Outcome:
    """Fastrank, called as the baselines are."""
    result = fr.simulate(fr.Scenario(positives, negatives, auc), replicates, seed=1, threads=1)
    return result.positive_counts, result.metric("auc")


def release(revision: str) -> Path:
    """A folder with a git revision's code. It is kept, so that its kernels compile only once."""

    def git(*words: str) -> bytes:
        return subprocess.check_output(["git", *words], cwd=ROOT)

    commit = (
        git("rev-parse", "--verify", "--end-of-options", revision + "^{commit}").decode().strip()
    )
    folder = ROOT / "build" / "releases" / commit
    if not folder.exists():
        with tarfile.open(fileobj=io.BytesIO(git("archive", commit, ":!bench"))) as archive:
            archive.extractall(folder.with_suffix(".part"), filter="data")
        folder.with_suffix(".part").rename(folder)
    return folder


def serve() -> None:
    """Make the calls that come through standard input."""
    while sys.stdin.buffer.peek():
        function, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(function(*arguments), sys.stdout.buffer)
        sys.stdout.flush()


@contextlib.contextmanager
def worker(folder: Path, environment: Mapping[str, str] = {}) -> Iterator[Callable[..., Any]]:
    """A function that calls another in a process which imports some folder's fastrank."""
    with subprocess.Popen(
        [sys.executable, "-c", "from bench.rivals import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=folder,
        env={**os.environ, **environment, "PYTHONPATH": f"{folder}{os.pathsep}{ROOT}"},
    ) as process:

        def call(function: Callable[..., Any], *arguments: Any) -> Any:
            assert process.stdin
            assert process.stdout
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)

        yield call


def _timed(
    job: Job, positives: int, negatives: int, auc: Sequence[float], replicates: int
) -> Timed:
    began = time.process_time()
    counts, aucs = job(positives, negatives, auc, replicates)
    cost = 1e9 * (time.process_time() - began) / (replicates * counts.size)
    return Timed(cost, counts[:, :positives].sum(1) / replicates, aucs)


@contextlib.contextmanager
def started(rival: Rival) -> Iterator[Callable[[fr.Scenario], Timed]]:
    """A function that runs a rival once, after a first run that compiles it."""
    with worker(rival.folder, rival.environment) as call:

        def run(scenario: fr.Scenario, scores: int = rival.scores) -> Timed:
            replicates = max(1, scores // (scenario.observations * scenario.models))
            counts = scenario.positives, scenario.negatives
            timed: Timed = call(_timed, rival.job, *counts, scenario.auc, replicates)
            return timed

        run(fr.Scenario(100, 4900, [0.9, 0.5]), 1)
        yield run
