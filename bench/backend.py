"""Time the cost of one more scenario, and compare it with a past release.

python -m bench.backend [REVISION]
"""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import fastrank as fr

from . import large
from .rivals import ROOT, release
from .timing import table

#: No two scenarios that are timed have the same first AUC, so that none has been seen before.
_FRESH = (1e-10 * step for step in itertools.count(1))


def _small(calls: int = 500) -> tuple[float, Any]:
    began = time.perf_counter()
    for _ in range(calls):
        fr.simulate(fr.Scenario(10, 90, [0.9 + next(_FRESH), 0.8, 0.7]), 1, seed=1, threads=1)
    seconds = time.perf_counter() - began
    return seconds / calls, fr.simulate(fr.Scenario(10, 90, [0.9, 0.8]), 9, seed=1).metric("auc")


def _many_points(points: int = 20_000) -> tuple[float, Any]:
    aucs = [[0.6 + 0.3 * point / points, 0.8, 0.7] for point in range(points)]
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        design = {"positives": 10, "negatives": 90, "auc": aucs}
        study = fr.Study(design=design, replicates=30, seed=1)
        results = fr.run(study, f"{folder}/points.h5", threads=1)
        return time.perf_counter() - began, results[points - 1].metric("auc")


def _large(seed: int = 1, **options: Any) -> tuple[float, None]:
    """Thinning's bits are new in 0.3, so they are not compared. The tuner's time is counted."""
    auc = [large.AUC[0] + next(_FRESH), *large.AUC[1:]]
    scenario = fr.Scenario(large.POSITIVES, 10**9, auc, correlation=large.CORRELATION)
    began = time.perf_counter()
    fr.simulate(scenario, metrics=[large.METRIC], seed=seed, threads=1, **options)
    return time.perf_counter() - began, None


def _large_to_a_goal(seeds: int = 9) -> tuple[float, None]:
    """A mean over seeds, since each stops after its own number of replicates."""
    options = {"fusers": large.FUSERS, "until": {large.METRIC: 0.003}}
    return sum(_large(seed, **options)[0] for seed in range(seeds)) / seeds, None


#: Each job, and how many rounds it gets.
JOBS: dict[str, tuple[Callable[[], tuple[float, Any]], int]] = {
    "A new scenario of 100 rows and one replicate": (_small, 15),
    "20,000 such points of 30 replicates, through `run`": (_many_points, 2),
    "A new scenario of the large job among 10⁹, to an error of 0.003": (_large_to_a_goal, 4),
    "The same with `minmax` alone, 512 replicates": (
        lambda: _large(replicates=512, fusers=["minmax"]),
        3,
    ),
}


def serve() -> None:
    """Time the jobs whose numbers come through standard input."""
    for line in sys.stdin:
        seconds, values = list(JOBS.values())[int(line)][0]()
        print(seconds, 0 if values is None else zlib.crc32(values.tobytes()), flush=True)


@contextlib.contextmanager
def _started(folder: Path) -> Iterator[Callable[[int], tuple[float, int]]]:
    """A function that runs a job with the fastrank in some folder."""
    with subprocess.Popen(
        [sys.executable, "-c", "from bench.backend import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=folder,
        env=os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{ROOT}"},
        text=True,
    ) as process:

        def run(number: int) -> tuple[float, int]:
            assert process.stdin
            assert process.stdout
            print(number, file=process.stdin, flush=True)
            seconds, checksum = process.stdout.readline().split()
            return float(seconds), int(checksum)

        yield run


def report(revision: str | None = None) -> str:
    """A table of each job's best time, here and in any release. The first round compiles."""
    folders, rows = [ROOT, *([release(revision)] if revision else [])], []
    with contextlib.ExitStack() as stack:
        sides = [stack.enter_context(_started(folder)) for folder in folders]
        for number, (name, (_, rounds)) in enumerate(JOBS.items()):
            found = [[side(number) for side in sides] for _ in range(rounds)]
            if len({checksum for each in found for _, checksum in each}) > 1:
                sys.exit(f"{revision} gives other bits in: {name}")
            now, *past = (min(seconds for seconds, _ in own) for own in zip(*found, strict=True))
            leads = (f"{1e3 * then:,.5g} (**{then / now:.1f}×**)" for then in past)
            rows.append([name, f"{1e3 * now:,.2f}" if now < 0.01 else f"{1e3 * now:,.0f}", *leads])
    return table(["Job", "Milliseconds", *([f"At {revision}"] if revision else [])], rows)


if __name__ == "__main__":
    from fastrank._benchmark.hardware import hardware  # A past release lacks it.

    print(report(*sys.argv[1:2]), hardware("numba"), sep="\n\n")
