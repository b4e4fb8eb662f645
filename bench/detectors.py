"""Ensembles of detectors on the public data sets."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors

MODELS, NEIGHBOURS, MOST_ROWS = 5, 5, 3000


class Ensemble(NamedTuple):
    """Scores on rows that the detectors were not fitted on."""

    data_set: str
    labels: NDArray[np.bool_]
    scores: NDArray[np.float64]


def _data_sets(folder: Path) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    table = pd.read_csv(folder / "ionosphere.csv")
    yield "Ionosphere", table, table.pop("Class") == "bad"
    table = pd.read_csv(folder / "cardio.csv.gz")
    yield "Cardio", table, table.pop("anomaly") == 1
    table = pd.read_csv(folder / "nsl_kdd_test.csv.gz").drop(columns="difficulty")
    table = table[(table["attack"] == 0) | (np.arange(len(table)) % 25 == 0)].copy()
    yield "NSL-KDD", table, table.pop("attack") == 1
    table = pd.read_csv(folder / "p300.csv.gz").drop(columns=["subject", "flash"])
    yield "P300", table, table.pop("target") == 1
    table = pd.read_csv(folder / "anuran_calls.csv.gz").drop(columns="RecordID")
    yield "Anuran", table, table["Species"].map(table["Species"].value_counts()) < 200


def ensembles(folder: Path, each: int, rng: np.random.Generator) -> Iterator[Ensemble]:
    """Each detector sees a random subset of the features, and is fitted on some negatives."""
    for name, table, positive in _data_sets(folder):
        features, labels = table.select_dtypes("number").to_numpy(float), positive.to_numpy()
        features = features[:, features.std(0) > 0]
        features = (features - features.mean(0)) / features.std(0)
        for _ in range(each):
            order = rng.permutation(len(labels))
            negatives = order[~labels[order]]
            train = negatives[: min(len(negatives) // 3, 1000)]
            rows = order[~np.isin(order, train)][:MOST_ROWS]
            scores = []
            for size in rng.integers(2, features.shape[1] // 2, MODELS, endpoint=True):
                seen = features[:, rng.choice(features.shape[1], size, replace=False)]
                detector = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(seen[train])
                scores.append(detector.kneighbors(seen[rows])[0].mean(1))
            yield Ensemble(name, labels[rows], np.column_stack(scores))


def unlike_detectors(folder: Path) -> Iterator[Ensemble]:
    """Eight PyOD detectors of different kinds on each of seven sets, as they were saved."""
    for path in sorted((folder / "detectors").glob("*.csv.gz")):
        table = pd.read_csv(path)
        labels = table.pop("anomaly").to_numpy() == 1
        yield Ensemble(path.name.partition(".")[0], labels, table.to_numpy())
