"""What the parts of a report share, read once because the file may still be growing."""

import functools
from dataclasses import dataclass

import numpy as np

from .._analysis.bands import banded
from .._analysis.pooling import FuserMeans
from .._analysis.result import Result
from .._base.table import Table
from .._simulation.design import describe
from .._store.results_file import Results
from ..plot._factors import ordered

#: So many design points can be looked at one by one.
FEW_POINTS = 6
_MOST_FACTORS = 6
#: A point with more replicates than this is read without its rows.
_MOST_REPLICATES = 100_000


@dataclass(frozen=True)
class Findings:
    """A study's means, the factors worth showing, and a few of its points."""

    results: Results
    means: FuserMeans
    scattered: list[str]
    banded: FuserMeans  # with the scattered factors in bands
    progress: float
    begun: int  # how many points have replicates
    factors: list[str]
    examples: dict[int, Result]  # by position in the study

    @functools.cached_property
    def precision(self) -> Table:
        """`Results.precision`, those at the cap first, or no rows if the study has no `until`."""
        rows = self.results.precision() if self.means.options.until else []
        return Table(sorted(rows, key=lambda row: not row["capped"]))

    @property
    def contested(self) -> bool:
        """Whether there are fusers to compare."""
        return len(self.means.fusers) > 1


def point_name(point: int, result: Result) -> str:
    """A design point in words."""
    scenario = result.scenario
    sizes = {"positives": scenario.positives, "negatives": scenario.negatives}
    return f"Point {point} ({describe(result.factors or sizes | {'auc': list(scenario.auc)})})"


def factor_words(factor: str) -> str:
    """A factor, as a sentence names it."""
    return "class balance" if factor == "prevalence" else factor


def sorted_by(rows: Table, factor: str) -> Table:
    """Rows in the order that the figures give to a factor's levels."""
    places = {key: i for i, key in enumerate(ordered(row.factors[factor] for row in rows))}
    return Table(sorted(rows, key=lambda row: places[repr(row.factors[factor])]))


def _varying(means: FuserMeans, names: list[str]) -> list[str]:
    """The factors that vary, less a class size that only restates the class balance."""
    if not means.fusers:
        return []
    points = means.levels(names).values()

    def count(*some: str) -> int:
        return len({repr([levels[name] for name in some]) for levels in points})

    sizes = "observations", "positives", "negatives"
    return [
        name
        for name in names
        if count(name) > 1
        and not (name in sizes and count(name) == count("prevalence") == count(name, "prevalence"))
    ]


def findings(results: Results, metric: str) -> Findings:
    """Read what a report needs."""
    progress, means = results.progress, results.fuser_means(metric)
    begun = np.flatnonzero(results.done)
    spread = np.linspace(0, len(begun) - 1, min(len(begun), FEW_POINTS)).round().astype(int)
    examples = {
        point: results.point(point, most=_MOST_REPLICATES) for point in begun[spread].tolist()
    }
    factors = _varying(
        means, list(dict.fromkeys(["prevalence", *results.factors]))[: 2 * _MOST_FACTORS]
    )
    if "mean_auc" in factors and "mean_auc" in results.scattered:  # No two have the same AUCs.
        factors.remove("auc")
    bands = banded(means, results.scattered)
    return Findings(
        results,
        means,
        results.scattered,
        bands,
        progress,
        len(begun),
        factors[:_MOST_FACTORS],
        examples,
    )
