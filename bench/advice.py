"""Judge `advise` on real detectors: it sees half the rows, and is scored on the other half.

python -m bench.advice DATA_FOLDER
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

import fastrank as fr
from fastrank._advice.advise import FIXED_FUSERS

from .detectors import Ensemble, ensembles, unlike_detectors
from .timing import table

EACH, SPLITS, SEED = 16, 12, 2007
POLICIES = {
    "fusion": "`advice.fusion`",
    "best": "`fr.fuse(scores, advice.best)`",
    "stack": "Always the stack",
    "single": "The best single detector on the labelled rows",
    "hindsight": "The best fixed fuser on the labelled rows",
    "rrf": "Always `rrf`",
}

Rows = tuple[np.ndarray, np.ndarray]


def halves(
    ensemble: Ensemble, positives: int | None, rng: np.random.Generator
) -> tuple[Rows, Rows]:
    """One half's negatives with some of its positives, and the other half."""
    seen, later = np.array_split(rng.permutation(len(ensemble.labels)), 2)
    labels, scores = ensemble.labels, ensemble.scores
    kept = np.r_[seen[labels[seen]][:positives], seen[~labels[seen]]]
    return (labels[kept], scores[kept]), (labels[later], scores[later])


def trial(rows: Rows, later: Rows, metric: str = "auc") -> dict[str, float]:
    """Each policy's value on the later rows, and how honest the advice was."""
    (labels, scores), prevalence = rows, None if metric == "auc" else later[0].mean()
    advice = fr.advise(labels, scores, metric, prevalence=prevalence, seed=1)
    rankers = {
        "fusion": advice.fusion.score(later[1]),
        "stack": fr.Fusion.fit(scores, "stack", labels=labels).score(later[1]),
        "single": later[1][:, fr.metric(labels, scores, metric).argmax()],
        "best": fr.fuse(later[1], advice.best),
        "hindsight": fr.fuse(later[1], max(FIXED_FUSERS, key=advice.observed.__getitem__)),
        "rrf": fr.fuse(later[1], "rrf"),
    }
    found = {name: fr.metric(later[0], ranker, metric) for name, ranker in rankers.items()}
    row, truth = advice.recommended, found["fusion"]
    return found | {"bias": row.expected - truth, "covered": row.low <= truth <= row.high}


def judged(columns: dict[str, pd.DataFrame]) -> str:
    """A column for each set of trials. ± is a standard error."""
    frames = columns.values()
    rows = [[name, *(f"{f[key].mean():.3f}" for f in frames)] for key, name in POLICIES.items()]
    for name, differences in {
        "Lead over the best single detector": [f["fusion"] - f["single"] for f in frames],
        "Lead over the best fixed fuser": [f["fusion"] - f["hindsight"] for f in frames],
        "`expected` less the other half's value": [f["bias"] for f in frames],
    }.items():
        rows.append([name, *(f"{d.mean():+.3f} ± {d.sem():.3f}" for d in differences)])
    rows.append(["Intervals that hold that value", *(f"{f['covered'].mean():.0%}" for f in frames)])
    return table(["", *columns], rows)


def unlabelled_table(sets: list[Ensemble]) -> str:
    """What each fixed fuser gives with no labels to choose by, and a detector taken at random."""
    rankers = {f"`{f}`": [fr.fuse(s.scores, f) for s in sets] for f in FIXED_FUSERS}
    rankers["Any one detector"] = [s.scores for s in sets]

    def mean(metric: str, scores: list[np.ndarray]) -> str:
        pairs = zip(sets, scores, strict=True)
        return f"{np.mean([np.mean(fr.metric(s.labels, x, metric)) for s, x in pairs]):.3f}"

    rows = [
        [name, *(mean(name.lower(), each) for each in rankers.values())] for name in ("AUC", "AP")
    ]
    return table(["", *rankers], rows)


def tables(folder: Path) -> Iterator[str]:
    """The tables of docs/real-scores/advice.md."""
    rng, unlike = np.random.default_rng(SEED), list(unlike_detectors(folder))
    yield unlabelled_table(unlike)
    splits = [halves(each, 10, rng) for each in unlike for _ in range(SPLITS)]
    yield judged(
        {
            name: pd.DataFrame([trial(*split, metric) for split in tqdm(splits, name)])
            for name, metric in (("AUC", "auc"), ("Average precision", "ap"))
        }
    )
    rng = np.random.default_rng(SEED)
    built = list(ensembles(folder, EACH, rng))
    yield unlabelled_table(built)
    yield judged(
        {
            name: pd.DataFrame([trial(*halves(each, count, rng)) for each in tqdm(built, name)])
            for name, count in (("5 positives", 5), ("20 positives", 20), ("All positives", None))
        }
    )


if __name__ == "__main__":
    for text in tables(Path(sys.argv[1])):
        print(text, end="\n\n", flush=True)
