"""Subspace fusion on four data sets, beside Table 5 of Evangelista, Embrechts and Szymanski.

Usage: python -m bench.table5 DATA_FOLDER
"""

import argparse
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from fastrank._benchmark.hardware import hardware
from fastrank._cli.messages import progress_bar
from fastrank.learn import compare_fusers

from . import masquerades
from .timing import table

SEED = 2007
FLASHES_IN_A_RUN, FLASHES_BETWEEN_RUNS = 100, 10


class Experiment(NamedTuple):
    """One row of the table."""

    name: str
    in_the_paper: str
    leave_out: int
    X: pd.DataFrame
    y: pd.Series
    groups: pd.Series | None = None


def experiments(folder: Path) -> Iterator[Experiment]:
    """The paper's five rows, on its own data or on stand-ins of like size and balance."""
    radar = pd.read_csv(folder / "ionosphere.csv")
    yield Experiment("Ionosphere", "Ionosphere", 5, radar.filter(like="V"), radar["Class"] == "bad")

    blocks = pd.read_csv(folder / "schonlau.csv.gz")
    X = masquerades.features(blocks)
    yield Experiment("Schonlau", "Schonlau", 5, X, blocks["masquerade"][X.index])

    traffic = pd.read_csv(folder / "nsl_kdd_test.csv.gz")
    traffic = pd.concat(
        traffic[traffic["attack"] == label].sample(count, random_state=SEED)
        for label, count in ((0, 5143), (1, 250))
    )
    X = pd.get_dummies(traffic.drop(columns=["attack", "attack_type", "difficulty"]))
    for out in (50, 10):
        yield Experiment(f"NSL-KDD, l = {out}", f"Sick, l = {out}", out, X, traffic["attack"])

    # Neighbouring flashes overlap in time, so runs of them stay together, with a gap between.
    flashes = pd.read_csv(folder / "p300.csv.gz")
    run, place = divmod(flashes["flash"] - 1, FLASHES_IN_A_RUN)
    flashes = flashes.assign(run=flashes.groupby(["subject", run]).ngroup())
    flashes = flashes[place >= FLASHES_BETWEEN_RUNS]
    flashes = flashes.groupby("target").sample(flashes["target"].sum(), random_state=SEED)
    X = flashes.filter(regex="^ch")
    yield Experiment("P300", "P300", 10, X, flashes["target"], flashes["run"])


def main() -> None:
    """Print the sizes, and then a table for each way of ranking."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--detector", choices=("linear", "rbf"), default="linear")
    arguments = parser.parse_args()
    with resources.files("fastrank._data").joinpath("table5.csv").open() as file:
        printed = pd.read_csv(file, index_col="dataset", dtype=str)

    sizes, lines = [], {"test": [], "training": []}
    for name, in_the_paper, leave_out, X, y, groups in experiments(arguments.folder):
        with progress_bar(f"splits of {name}") as progress:
            baseline, *rows = compare_fusers(
                X,
                y,
                groups,
                detector=arguments.detector,
                leave_out=leave_out,
                fusers=printed.columns,
                random_state=SEED,
                progress=progress,
            )
        sizes.append([name, X.shape[1], len(X), y.sum(), leave_out])
        for among, found in lines.items():
            cells = [
                f"{row.auc:.4f}, p = {row.pvalue:.2f} ({printed.loc[in_the_paper, row.ranker]})"
                for row in rows
                if row.ranked_among == among
            ]
            found.append([name, f"{baseline.auc:.4f}", *cells])

    print(table(["Data", "Features", "Rows", "Positives", "Left out"], sizes))
    for among, found in lines.items():
        print(f"\nRanked among the {among} rows: mean AUC and p-value (the paper's p-value)\n")
        print(table(["Data", "Baseline", *printed.columns], found))
    print(f"\n{hardware('scikit-learn', 'numpy')}")


if __name__ == "__main__":
    main()
