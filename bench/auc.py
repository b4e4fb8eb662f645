"""Real scores: `fastrank.auc` beside scikit-learn and scors, and large files and figures.

python -m bench.auc
"""

import io
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

import fastrank as fr
from fastrank._benchmark.hardware import hardware

from .timing import best_seconds, table

#: Each case's name, rows, columns, and the decimals that its scores are rounded to.
CASES = (
    ("1 column of 1,000,000", 10**6, 1, None),
    ("the same with heavy ties", 10**6, 1, 2),
    ("10,000 columns of 1,000", 1000, 10_000, None),
)
#: scikit-learn takes a column a call, so it is timed on this many and scaled up.
SKLEARN_COLUMNS = 500


def measure(rows: int, models: int, decimals: int | None) -> dict[str, float]:
    """Seconds for each library, which all get the same contiguous float64 columns."""
    import scors

    rng = np.random.default_rng(1)
    labels = rng.random(rows) < 0.3
    columns: NDArray[np.float64] = rng.normal(size=(models, rows)) + labels
    if decimals is not None:
        columns = columns.round(decimals)
    flags, some = labels.astype(np.uint8), columns[:SKLEARN_COLUMNS]
    rivals = {
        "fastrank": lambda: fr.auc(labels, columns.T, threads=1),
        "scikit-learn": lambda: [roc_auc_score(labels, column) for column in some],
        "scors": lambda: [scors.roc_auc(flags, column) for column in columns],
    }
    ours, *others = (rival() for rival in rivals.values())
    for theirs in others:
        np.testing.assert_allclose(ours[: len(theirs)], theirs, rtol=1e-9)
    seconds = best_seconds(rivals)
    seconds["scikit-learn"] *= models / len(some)
    return seconds


def small_calls() -> dict[str, float]:
    """Seconds for one replicate of the headline simulation, and for calls that loops make."""
    scenario = fr.Scenario(20, 980, [0.9, 0.9, 0.9, 0.5, 0.5])
    samples = [fr.sample(scenario, seed=1, replicate=r) for r in range(100)]
    frame = pd.DataFrame(samples[0][1], columns=list("abcde"))
    alarm = fr.Fusion.fit(frame, "stack", labels=samples[0][0]).calibrate(frame)
    series, frames = (
        [row for _, row in frame[:100].iterrows()],
        [frame[i : i + 1] for i in range(100)],
    )
    dicts = [row.to_dict() for row in series]
    seconds = best_seconds(
        {
            "A replicate of the headline job": lambda: fr.simulate(
                scenario, 2000, seed=1, threads=1
            ),
            "`fuse`": lambda: [fr.fuse(scores) for _, scores in samples],
            "`delong_test`": lambda: [fr.delong_test(y, s[:, 0], s[:, 1]) for y, s in samples],
            "`Fusion.flag` of a dict": lambda: list(map(alarm.flag, dicts)),
            "`Fusion.flag` of a Series": lambda: list(map(alarm.flag, series)),
            "`Fusion.flag` of a one-row frame": lambda: list(map(alarm.flag, frames)),
        },
        30,
    )
    return {name: taken / (100 if name[0] == "`" else 2000) for name, taken in seconds.items()}


def large_jobs() -> dict[str, float]:
    """Seconds for the commands, each in a new process, and for the figures."""
    labels, scores = fr.sample(fr.Scenario(40_000, 1_960_000, [0.9, 0.8, 0.5] * 2), seed=1)

    def draw(plot: str) -> None:
        curve, figure = fr.roc(labels[: 10**6], scores[: 10**6, 0]), Figure()
        getattr(fr.plot, plot)(curve, ax=figure.subplots())
        figure.savefig(io.BytesIO())

    with tempfile.TemporaryDirectory() as folder:
        frame = pd.DataFrame(scores, columns=list("abcdef")).assign(y=labels.astype(int))
        frame.to_csv(f"{folder}/scores.csv", index=False, float_format="%.6f")

        def command(name: str, *rest: str) -> None:
            words = [sys.executable, "-m", "fastrank", name, "scores.csv", "--label", "y", *rest]
            subprocess.run(words, cwd=folder, check=True, capture_output=True)

        jobs = {
            "`fastrank evaluate`, 2,000,000 rows of 6 models": partial(command, "evaluate"),
            "`fastrank fuse`, the same": partial(
                command, "fuse", "--fuser", "minavg", "-o", "fused.csv", "--overwrite"
            ),
            "`plot.roc`, from 1,000,000 scores to a PNG": partial(draw, "roc"),
            "`plot.decision_roc`, the same": partial(draw, "decision_roc"),
        }
        return best_seconds(jobs, 2)


def report() -> str:
    """Three tables."""
    lines = []
    for name, *case in CASES:
        ours, *others = measure(*case).values()
        rivals = (f"{1e3 * theirs:,.1f} ms ({theirs / ours:.1f}×)" for theirs in others)
        lines.append([name, f"{1e3 * ours:,.1f} ms", *rivals])
    areas = table(["AUC of", "fastrank", "scikit-learn", "scors"], lines)
    jobs = [(name, f"{seconds:.1f}") for name, seconds in large_jobs().items()]
    calls = small_calls()
    replicate = next(iter(calls.values()))
    small = [(name, f"{1e6 * s:.0f}", f"{s / replicate:.1f}") for name, s in calls.items()]
    loops = table(["N = 1,000, five models", "Microseconds", "Replicates"], small)
    return f"{areas}\n\n{loops}\n\n{table(['Job', 'Seconds'], jobs)}"


if __name__ == "__main__":
    print(f"{report()}\n\n{hardware('numpy', 'numba', 'scikit-learn', 'scors')}")
