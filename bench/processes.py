"""What has to be measured in a new process: start-up and memory."""

import os
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import fastrank as fr

from .rivals import ROOT, release
from .timing import best_seconds, table

_FIRST_CALL = "import fastrank as fr; fr.simulate(fr.Scenario(20, 980, [0.9, 0.5]), 100)"


def _python(*arguments: str, folder: Path = ROOT, **environment: str) -> str:
    command, everything = [sys.executable, *arguments], os.environ | environment
    return subprocess.check_output(command, cwd=folder, env=everything, text=True)


def start_up(revision: str) -> str:
    """A table of the times to a first result, now and at a git revision."""
    with tempfile.TemporaryDirectory() as cache:
        first = {
            name: partial(_python, "-c", _FIRST_CALL, folder=folder, NUMBA_CACHE_DIR=cache)
            for name, folder in (("", ROOT), (f", at {revision}", release(revision)))
        }
        seconds = best_seconds(
            {f"Import and a first `simulate`, compiling{name}": first[name] for name in first}, 1
        )
        seconds |= best_seconds(
            {
                **{f"The same from the cache{name}": first[name] for name in first},
                "`fastrank --help`": partial(_python, "-m", "fastrank", "--help"),
            }
        )
    call = partial(fr.simulate, fr.Scenario(2, 8, [0.9, 0.9, 0.9, 0.5, 0.5]), 1, seed=1)
    overhead = min(timeit.repeat(call, number=1000, repeat=7))
    rows = [(name, f"{value:.2f} s") for name, value in seconds.items()]
    return table(
        ["What", "Time"], [*rows, ("A later call on a tiny scenario", f"{overhead:.2f} ms")]
    )


def _peak(statement: str) -> float:
    """The peak resident memory of a process that runs this, in MiB. Linux only."""
    code = f"""
import re, fastrank as fr
from bench.speed import headline
{statement}
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    return int(_python("-c", code)) / 1024


def memory() -> str:
    """Tables of peak memory by the size of a study, and by the size of a scenario."""
    studies, scenarios = [], []
    with tempfile.TemporaryDirectory() as folder:
        for points, replicates in [
            (1, 10**5),
            (1, 2 * 10**6),
            (256, 30),
            (25_600, 30),
        ]:
            aucs = f"[0.6 + i / 1e5 for i in range({points})]"
            design = f"dict(positives=2, negatives=98, models=5, auc={aucs})"
            study = f"fr.Study(design={design}, replicates={replicates})"
            peak = _peak(f"fr.run({study}, {os.path.join(folder, 'out.h5')!r}, overwrite=True)")
            studies.append((f"{points:,}", f"{replicates:,}", f"{peak:.0f}"))
    base = _peak("fr.simulate(headline(), 1, threads=1)")
    for name, size, options in [
        ("Dense, three fusers, one bin a rank", 10**7, ""),
        ("Dense, three fusers, 100 log bins", 10**8, "bins='log'"),
        ("Dense, no fusers, 100 log bins", 10**8, "bins='log', fusers=[]"),
        ("Sparse, 2% positives, 100 log bins", 10**8, "bins='log', fusers=[], method='sparse'"),
    ]:
        peak = _peak(f"fr.simulate(headline({size}), 1, threads=1, {options})")
        scenarios.append((name, f"{size:,}", f"{peak:,.0f}", f"{(peak - base) * 2**20 / size:.1f}"))
    return "\n\n".join(
        [
            table(["Design points of N = 100", "Replicates", "Peak MiB of `run`"], studies),
            table(["Five models, one thread", "N", "Peak MiB", "Bytes an observation"], scenarios),
        ]
    )
