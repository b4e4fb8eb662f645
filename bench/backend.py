"""Time the cost of one more scenario, and compare it with a past release.

python -m bench.backend [REVISION]
"""

import contextlib
import itertools
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from typing import Any

import fastrank as fr

from . import large
from .rivals import ROOT, release, worker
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


def _timed(name: str) -> tuple[float, int]:
    """A job's seconds, and a checksum of any values that it gives."""
    seconds, values = JOBS[name][0]()
    return seconds, 0 if values is None else zlib.crc32(values.tobytes())


def report(revision: str | None = None) -> str:
    """A table of each job's best time, here and in any release. The first round compiles."""
    folders, rows = [ROOT, *([release(revision)] if revision else [])], []
    with contextlib.ExitStack() as stack:
        sides = [stack.enter_context(worker(folder)) for folder in folders]
        for name, (_, rounds) in JOBS.items():
            found = [[side(_timed, name) for side in sides] for _ in range(rounds)]
            if len({checksum for each in found for _, checksum in each}) > 1:
                sys.exit(f"{revision} gives other bits in: {name}")
            now, *past = (min(seconds for seconds, _ in own) for own in zip(*found, strict=True))
            leads = (f"{1e3 * then:,.5g} (**{then / now:.1f}×**)" for then in past)
            rows.append([name, f"{1e3 * now:,.2f}" if now < 0.01 else f"{1e3 * now:,.0f}", *leads])
    return table(["Job", "Milliseconds", *([f"At {revision}"] if revision else [])], rows)


if __name__ == "__main__":
    from fastrank._benchmark.hardware import hardware  # A past release lacks it.

    from . import backend  # A worker can find its functions, but not those of `__main__`.

    print(backend.report(*sys.argv[1:2]), hardware("numba"), sep="\n\n")
