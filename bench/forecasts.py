"""Judge forecasts on real tables with many negatives, of which `advise` is shown a few.

python -m bench.forecasts DATA_FOLDER
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets, decomposition, metrics
from threadpoolctl import threadpool_limits

import fastrank as fr
from fastrank._advice.advise import FIXED_FUSERS

from .timing import table

POSITIVES, KNOWN_POSITIVES, LABELLED_NEGATIVES, SPLITS, DRAWS = 100, 250, 2000, 10, 3
METRICS = "recall@200", "ap"
LABELLED, LIST = "2,000 labelled negatives", "the whole list, without labels"

Table = tuple[str, np.ndarray, np.ndarray]  # its name, its positives' scores and its negatives'


def digit_pairs() -> Table:
    """Pairs of scikit-learn's digits under four distances. A pair of one digit is a positive."""
    images, digits = datasets.load_digits(return_X_y=True)
    squares, reduced = images.reshape(-1, 8, 8), decomposition.PCA(8, svd_solver="full")
    views = images, squares.sum(1), squares.sum(2), reduced.fit_transform(images)
    first, second = np.array(np.triu_indices(len(digits), 1))[:, ::3]
    scores = -np.transpose([metrics.pairwise_distances(view)[first, second] for view in views])
    same = digits[first] == digits[second]
    return "digits", scores[same], scores[~same]


def tables(folder: Path) -> Iterator[Table]:
    """Those in the folder `large`, and the pairs of digits."""
    for path in sorted((folder / "large").glob("*.npz")):
        with np.load(path) as stored:
            labels, scores = stored["labels"].astype(bool), stored["scores"].astype(float)
        yield path.stem, scores[labels], scores[~labels]
    yield digit_pairs()


def _untied(rng: np.random.Generator, *classes: np.ndarray) -> list[np.ndarray]:
    gaps = [np.diff(np.unique(column)).min() for column in np.vstack(classes).T]
    return [rows + rng.random(rows.shape) * gaps / 2 for rows in classes]


def one_split(data: Table, seed: int) -> list[dict[str, Any]]:
    """A row for each forecast. Every other split has its ties broken at random."""
    threadpool_limits(1)
    (name, positives, negatives), rng = data, np.random.default_rng(seed)
    if seed % 2:
        positives, negatives = _untied(rng, positives, negatives)
    known, unseen = np.array_split(rng.permutation(positives), 2)
    known, draws = known[:KNOWN_POSITIVES], np.resize(unseen, (DRAWS, POSITIVES, known.shape[1]))
    days = [np.vstack([hidden, negatives]) for hidden in draws]
    is_hidden, truths = np.arange(len(days[0])) < POSITIVES, dict[str, dict[str, float]]()

    def truth(fuser: str, metric: str) -> float:
        if fuser not in truths:
            fused = np.transpose([fr.fuse(day, fuser, threads=1) for day in days])
            truths[fuser] = {m: float(np.mean(fr.metric(is_hidden, fused, m))) for m in METRICS}
        return truths[fuser][metric]

    labelled, found = rng.choice(negatives, LABELLED_NEGATIVES, replace=False), []
    cases = [(LABELLED, labelled, 0, metric) for metric in METRICS]
    for given, others, label, metric in [*cases, (LIST, days[0], np.nan, METRICS[0])]:
        labels = np.r_[np.ones(len(known)), np.full(len(others), label)]
        sizes: dict[str, Any] = {"positives": POSITIVES, "negatives": len(negatives)}
        advice = fr.advise(labels, np.r_[known, others], metric, seed=seed, threads=1, **sizes)
        best = max(truth(fuser, metric) for fuser in FIXED_FUSERS)
        for row in advice.table:
            real = truth(row.fuser, metric)
            found.append(
                {"table": name, "given": given, "metric": metric, "advised": row is advice.table[0]}
                | {"weighting": abs(row.observed - real), "error": abs(row.expected - real)}
                | {"bias": row.expected - real, "covers": row.low <= real <= row.high}
                | {"width": row.high - row.low, "loss": best - real}
                | {"rrf": best - truth("rrf", metric)}
            )
    return found


def _cells(rows: pd.DataFrame, labelled: bool) -> list[str]:
    """Each figure for the advice, and in brackets for the fixed fusers."""
    advice, fixed = (rows[rows.advised == flag].mean(numeric_only=True) for flag in (True, False))
    formats = {"weighting": ".3f"} if labelled else {}
    formats |= {"error": ".3f", "bias": "+.3f", "covers": ".0%", "width": ".2f"}
    cells = [f"{advice[key]:{form}} ({fixed[key]:{form}})" for key, form in formats.items()]
    return [*cells, f"{advice['loss']:.3f}", f"{advice['rrf']:.3f}"]


def report(folder: Path) -> Iterator[str]:
    """The tables of docs/real-scores/forecasts.md."""
    with ProcessPoolExecutor() as pool:
        runs = [pool.submit(one_split, t, seed) for t in tables(folder) for seed in range(SPLITS)]
        found = pd.DataFrame([row for run in runs for row in run.result()])
    for (given, metric), rows in found.groupby(["given", "metric"], sort=False):
        labelled = given == LABELLED
        header = ["Weighting's error"] if labelled else []
        header += ["Error", "Bias", "Covers", "Width", "Loss", "Loss of `rrf`"]
        parts = [*rows.groupby("table"), ("All", rows)]
        lines = [[name, *_cells(part, labelled)] for name, part in parts]
        yield f"`{metric}`, from {given}:\n\n{table(['Table', *header], lines)}"


if __name__ == "__main__":
    print(*report(Path(sys.argv[1])), sep="\n\n")
