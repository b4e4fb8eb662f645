"""Elder's ladder on the anuran calls, beside his figures for bats.

Usage: python -m bench.elder DATA_FOLDER
"""

import argparse
import csv
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd

from fastrank._benchmark.hardware import hardware
from fastrank._cli.messages import progress_bar
from fastrank.learn import compare_merges

from .timing import table

SEED = 1996
BATS = 18
FEWEST_CALLS, MOST_CALLS = 3, 8


def at_elders_scale(calls: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """From 3 to 8 random calls of each individual that has at least 3."""
    return pd.concat(
        own.sample(min(len(own), rng.integers(FEWEST_CALLS, MOST_CALLS + 1)), random_state=rng)
        for _, own in calls.groupby("RecordID")
        if len(own) >= FEWEST_CALLS
    )


def percent(shares: pd.Series) -> str:
    """The mean over the draws, and its standard error."""
    return f"{100 * shares.mean():.1f} ± {100 * shares.sem():.1f}"


def bats(count: str | None) -> str:
    """One of Elder's counts, with its percentage."""
    return f"{100 * float(count) / BATS:.0f} ({count})" if count else ""


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=4, help="samples of calls (default: 4)")
    arguments = parser.parse_args()
    calls = pd.read_csv(arguments.folder / "anuran_calls.csv.gz")
    printed = resources.files("fastrank._data").joinpath("elder.csv").read_text()
    his = {row["step"]: row for row in csv.DictReader(printed.splitlines())}

    rows = []
    for draw in range(arguments.draws):
        sample = at_elders_scale(calls, np.random.default_rng([SEED, draw]))
        with progress_bar("individuals") as progress:
            rows += compare_merges(
                sample.filter(like="MFCC"),
                sample["Species"],
                sample["RecordID"],
                random_state=SEED + draw,
                progress=progress,
            )
    ours = pd.DataFrame(rows)

    lines = [
        [
            step,
            percent(draws["case_accuracy"]),
            his.get(step, {}).get("case_percent", ""),
            percent(draws["plurality_accuracy"]),
            bats(his.get(step, {}).get("bats_by_plurality")),
            percent(draws["mean_accuracy"]),
            bats(his.get(step, {}).get("bats_by_mean")),
        ]
        for step, draws in ours.groupby("step", sort=False)
    ]
    header = ["Step", "Calls", "Elder", "Individuals, plurality", "Elder", "By the mean", "Elder"]
    print(table(header, lines))
    eliminated = (1 - ours["accepted"] / ours["cases"])[ours["step"].str.endswith("elimination")]
    print(
        f"\n{arguments.draws} draws of {ours['cases'].min()} to {ours['cases'].max()} calls from "
        f"{ours['individuals'].max()} individuals. Elimination left out {eliminated.mean():.1%}."
    )
    print(hardware("scikit-learn", "numpy"))


if __name__ == "__main__":
    main()
