"""What has to be measured in a new process: start-up and memory.

python -m bench.processes [REVISION]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from .rivals import ROOT, release
from .timing import table

#: Programs that print the seconds of each of their first runs, counted from the start of Python.
_SIMULATIONS = """
import time; began = time.perf_counter()
import fastrank as fr
scenario = fr.Scenario(positives=20, negatives=980, auc=[0.9, 0.9, 0.9, 0.5, 0.5])
fr.simulate(scenario, until=1e-4, fusers=["min", "avg", "minavg"], seed=1)
print(time.perf_counter() - began); began = time.perf_counter()
fr.simulate(scenario, until=1e-3, fusers=["rrf"], metrics=["ap"], seed=1)
print(time.perf_counter() - began)
"""
_ONE_CALL = "import time; began = time.perf_counter(); import fastrank as fr; {}; "
_ONE_CALL += "print(time.perf_counter() - began)"
_AUC = _ONE_CALL.format("fr.auc([0, 1, 1], [0.1, 0.5, 0.3])")
_ALARM = _ONE_CALL.format("fr.Fusion.load({!r}).flag([[0.5, 0.5]])")
_SAVE = """
import numpy as np, fastrank as fr
rows = np.random.default_rng(1).random((1000, 2))
fr.Fusion.fit(rows).calibrate(rows).save({!r})
"""
_JOBS = "The README's example", "Then `rrf` and `ap`", "`fr.auc` of three numbers", "A saved alarm"


def _python(*arguments: str, folder: Path = ROOT, **environment: str) -> str:
    command, everything = [sys.executable, *arguments], os.environ | environment
    return subprocess.check_output(command, cwd=folder, env=everything, text=True)


def first_runs(folder: Path, alarm: str) -> list[list[float]]:
    """The seconds of the jobs with an empty cache, and then with what that left in it."""
    cold: list[float] = []
    warm: list[float] = []
    for program in _SIMULATIONS, _AUC, _ALARM.format(alarm):
        with tempfile.TemporaryDirectory() as cache:
            for times in cold, warm:
                printed = _python("-c", program, folder=folder, NUMBA_CACHE_DIR=cache)
                times += map(float, printed.split())
    return [cold, warm]


def start_up(revision: str | None = None) -> str:
    """A table of the seconds to a first result, now and perhaps at a git revision."""
    folders = {"": ROOT} | ({f" at {revision}": release(revision)} if revision else {})
    with tempfile.TemporaryDirectory() as scratch:
        alarm = os.path.join(scratch, "alarm.fusion")
        _python("-c", _SAVE.format(alarm), folder=[*folders.values()][-1])
        columns = [times for folder in folders.values() for times in first_runs(folder, alarm)]
    header = [f"{state}{at}, s" for at in folders for state in ("Empty cache", "Filled cache")]
    rows = [[job, *(f"{s:.1f}" for s in row)] for job, *row in zip(_JOBS, *columns, strict=True)]
    return table(["Job", *header], rows)


def _peak(statement: str) -> float:
    """The peak resident memory of a process that runs this, in MiB. Linux only."""
    code = f"""
import re, fastrank as fr
from fastrank._benchmark.comparison import headline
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
        ("Dense, three fusers, 100 log bins", 10**8, "bins='log', method='dense'"),
        ("Dense, no fusers, 100 log bins", 10**8, "bins='log', fusers=[], method='dense'"),
        ("Sparse, 2% positives, 100 log bins", 10**8, "bins='log', fusers=[], method='sparse'"),
    ]:
        peak = _peak(f"fr.simulate(headline({size}), 1, threads=1, {options})")
        scenarios.append((name, f"{size:,}", f"{peak:,.0f}", f"{(peak - base) * 2**20 / size:.1f}"))
    thinned = "fr.simulate(large.scenario(10**12), 512, fusers=large.FUSERS, threads=1)"
    peak = _peak(f"from bench import large; {thinned}")
    scenarios.append(("Thinned, the large job", f"{10**12:,}", f"{peak:,.0f}", "0.0"))
    return "\n\n".join(
        [
            table(["Design points of N = 100", "Replicates", "Peak MiB of `run`"], studies),
            table(["One thread", "N", "Peak MiB", "Bytes an observation"], scenarios),
        ]
    )


if __name__ == "__main__":
    print(start_up(*sys.argv[1:]))
