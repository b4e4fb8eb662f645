"""`fastrank.auc` beside scikit-learn and scors, on one thread. Run as `python -m bench.auc`."""

import numpy as np
import scors
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

import fastrank as fr
from bench.timing import best_seconds, hardware, table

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


def main() -> None:
    """Print the table."""
    lines = []
    for name, *case in CASES:
        ours, *others = measure(*case).values()
        rivals = (f"{1e3 * theirs:,.1f} ms ({theirs / ours:.1f}×)" for theirs in others)
        lines.append([name, f"{1e3 * ours:,.1f} ms", *rivals])
    print(table(["Scores", "fastrank", "scikit-learn", "scors"], lines))
    print(f"\n{hardware('numpy', 'numba', 'scikit-learn', 'scors')}")


if __name__ == "__main__":
    main()
