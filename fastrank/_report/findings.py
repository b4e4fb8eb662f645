"""What a report says about a study, read once because the file may still be growing."""

import itertools
from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._analysis.bands import are_numbers
from .._analysis.crossover import crossover
from .._analysis.result import Result
from .._analysis.stopping import RISK
from .._base.table import Row, Table
from .._results import Results
from .._simulation.design import describe
from ..plot._factors import ordered
from .factors import main_factors

#: So many design points can be looked at one by one.
FEW_POINTS = 6
_MOST_FACTORS = 6
_MOST_MAPS = 4
_MOST_PAIRS = 3
#: A point with more replicates than this is read without its rows.
_MOST_REPLICATES = 100_000


def point_name(point: int, result: Result) -> str:
    """A design point in words, to follow the word "point"."""
    scenario = result.scenario
    sizes = {"positives": scenario.positives, "negatives": scenario.negatives}
    return f"{point} ({describe(result.factors or sizes | {'auc': list(scenario.auc)})})"


def factor_words(factor: str) -> str:
    """A factor, as a sentence names it."""
    return "class balance" if factor == "prevalence" else factor


def _sorted_by(rows: Table, factor: str) -> Table:
    """Rows in the order that the figures give to a factor's levels."""
    places = {key: i for i, key in enumerate(ordered(row.factors[factor] for row in rows))}
    return Table(sorted(rows, key=lambda row: places[repr(row.factors[factor])]))


class Findings:
    """A study's means and verdicts, the factors worth showing, and a few of its points."""

    def __init__(self, results: Results, metric: str) -> None:
        self.results, self.progress = results, results.progress
        means = results.fuser_means(metric)
        begun = [p for p, index in enumerate(means.of_point) if means.estimates[index].replicates]
        #: How many points have replicates.
        self.begun = len(begun)
        spread = np.linspace(0, len(begun) - 1, min(len(begun), FEW_POINTS)).round().astype(int)
        #: A few results, by their position in the study.
        self.examples = {begun[i]: results.point(begun[i], most=_MOST_REPLICATES) for i in spread}
        #: The factors that follow each main one.
        self.followers = main_factors(means, results.factors, results._stored.catalogue.inferred)
        self.factors = list(self.followers)[:_MOST_FACTORS]
        self.maps = list(itertools.combinations(self.factors, 2))[:_MOST_MAPS]
        self.has_rivals = len(means.fusers) > 1
        # Every set of verdicts gets an equal part of the report's risk: the overall one and, with
        # several points, those by point, by factor, in each map, and the crossovers.
        verdicts = 3 + len(self.factors) + len(self.maps) if self.begun > 1 else 1
        self.means = replace(means, risk=RISK / verdicts)

    @cached_property
    def precision(self) -> Table:
        """`Results.precision`, those at the cap first, or no rows if the study has no `until`."""
        rows = self.results.precision() if self.means.options.until else []
        return Table(sorted(rows, key=lambda row: not row["capped"]))

    @cached_property
    def overall(self) -> Row:
        """The winner over all the points."""
        return self.means.winners([])[0]

    @cached_property
    def winners(self) -> dict[str, Table]:
        """The winners along each factor."""
        return {f: _sorted_by(self.means.banded(f).winners(f), f) for f in self.factors}

    @cached_property
    def deciding(self) -> list[str]:
        """The factors along which different fusers win clearly, the most telling first."""
        upsets = {
            factor: max(row.lead for row in rows if row.clear and row.winner != self.overall.winner)
            for factor, rows in self.winners.items()
            if len({row.winner for row in rows if row.clear}) > 1
        }
        return sorted(upsets, key=upsets.__getitem__, reverse=True)

    def pooled(self, factor: str) -> Table:
        """The means and differences along a factor."""
        return _sorted_by(self.means.banded(factor).pooled(factor), factor)

    def stretches(self, factor: str) -> list[list[Row]]:
        """The clear rows along a factor, with neighbours that have one winner together."""
        clear = (row for row in self.winners[factor] if row.clear)
        return [list(rows) for _, rows in itertools.groupby(clear, lambda row: row.winner)]

    @cached_property
    def point_winners(self) -> Table:
        """The winner at each point."""
        return Table(
            Row(self.means.factors[row.point], **{k: v for k, v in row.items() if k != "points"})
            for row in self.means.numbered().winners("point")
        )

    def scoreboard(self) -> Table:
        """Each fuser's mean over the study, and the points that it wins."""
        wins, rows = Counter((row.winner, row.clear) for row in self.point_winners), []
        for index, fuser in enumerate(self.means.fusers):
            mean, se, _ = self.means.pool(self.means.begun(), (index, None))
            counts = {"clear wins": wins[fuser, True], "close wins": wins[fuser, False]}
            rows.append(Row(fuser=fuser, mean=mean, se=se, **counts))
        return Table(sorted(rows, key=lambda row: -self.means.direction * row.mean))

    def crossovers(self) -> tuple[str, Table]:
        """The first factor along which the lead changes hands, and where it does."""
        # The data choose the pairs, so the risk is shared by all that might have been chosen.
        pairs = len(self.means.fusers) * (len(self.means.fusers) - 1) // 2
        means = replace(self.means, risk=self.means.risk / max(pairs * len(self.factors), 1))
        for factor in dict.fromkeys(self.deciding + self.factors):
            leaders = [rows[0].winner for rows in self.stretches(factor)]
            rivals = list({frozenset(pair): pair for pair in itertools.pairwise(leaders)}.values())
            rivals = rivals[:_MOST_PAIRS] or [(self.overall.winner, self.overall.runner_up)]
            if not any(are_numbers(own.values()) for own in means.levels(factor).values()):
                continue
            if rows := Table(row for pair in rivals for row in crossover(means, pair, factor)):
                return factor, rows
        return "", Table()

    def means_of(self, result: Result) -> list[Row]:
        """Each ranker's mean at one point."""
        rows = replace(result, factors={}).summary()
        return [row for row in rows if row.metric == self.means.metric and not row.versus]

    def ranks(self) -> Table:
        """The positives' median and 90% ranks at the example points that have counted them."""
        return Table(
            Row(
                result.factors,
                point=point,
                ranker=ranker,
                **{"median rank": round(median), "90% rank": round(most)},
            )
            for point, result in self.examples.items()
            if result._has_counts
            for ranker, (median, most) in zip(
                result.rankers, result.rank_quantiles().T.tolist(), strict=False
            )
        )
