"""Statistics over a study's design points: pooled means, winners and factor correlations."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, stdtrit

from .._base.checks import listed
from .._base.errors import InputError
from .._base.table import Row, Table, level_text
from ..kernels._arrays import F64s, I64s

#: A lead counts as clear beyond this many standard errors, or Student's equivalent of them.
CLEAR_LEAD = 2.0
#: A factor of words with more levels than this is a name, not something to correlate.
_MOST_WORD_LEVELS = 24


@dataclass(frozen=True)
class FuserMeans:
    """One metric's means and standard errors, as (scenarios, columns). NaN marks none done."""

    metric: str
    columns: list[tuple[str, str | None]]  # (ranker, versus)
    means: F64s
    errors: F64s
    replicates: I64s  # (scenarios,)
    of_point: I64s
    factors: list[dict[str, Any]]
    prevalence: F64s
    published: Mapping[str, Mapping[str, float]]  # correlations, by difference and factor

    def begun(self) -> list[int]:
        """The points that have replicates."""
        if not self.columns:
            return []
        return list(np.flatnonzero(~np.isnan(self.means[self.of_point, 0])).tolist())

    def _weighted(self, points: Sequence[int], weights: Any) -> tuple[F64s, F64s]:
        """A weighted sum over points and its error. Repeats of a scenario move together."""
        scenarios, inverse = np.unique(self.of_point[points], return_inverse=True)
        merged = np.zeros((len(scenarios), len(self.columns)))
        np.add.at(merged, inverse, weights)
        variance = ((merged * self.errors[scenarios]) ** 2).sum(0)
        return (merged * self.means[scenarios]).sum(0), np.sqrt(variance)

    @property
    def fusers(self) -> list[str]:
        """The fusers' labels, or none if no point has begun."""
        return [ranker for ranker, versus in self.columns if versus is None]

    def levels(self, by: str | Sequence[str]) -> dict[int, dict[str, Any]]:
        """Some factors' levels at each point that has begun. A level it lacks is None."""
        names, known = listed(by), {name for factors in self.factors for name in factors}
        for name in names:
            if name not in known | {"prevalence"}:
                choices = ", ".join(sorted(known | {"prevalence"}))
                raise InputError(f"the study has no factor {name!r}; choose from {choices}")
        found = {}
        for point in self.begun():
            every = {"prevalence": round(self.prevalence.item(self.of_point[point]), 12)}
            found[point] = {name: (every | self.factors[point]).get(name) for name in names}
        return found

    def only(self, points: list[int]) -> "FuserMeans":
        """The same means over some of the points."""
        factors = [self.factors[point] for point in points]
        return replace(self, of_point=self.of_point[points], factors=factors)

    def numbered(self) -> "FuserMeans":
        """The same means, with each point's position as its one factor, `point`."""
        return replace(self, factors=[{"point": point} for point in range(len(self.factors))])

    def _groups(
        self, by: str | Sequence[str]
    ) -> Iterator[tuple[dict[str, Any], list[int], F64s, F64s]]:
        groups: dict[str, tuple[dict[str, Any], list[int]]] = {}
        for point, levels in self.levels(by).items():
            groups.setdefault(repr(levels), (levels, []))[1].append(point)
        for levels, points in groups.values():
            yield levels, points, *self._weighted(points, 1 / len(points))

    def pooled(self, by: str | Sequence[str]) -> Table:
        """See `Results.pooled`."""
        return Table(
            Row(
                levels,
                metric=self.metric,
                ranker=ranker,
                versus=versus,
                mean=mean,
                se=se,
                points=len(points),
            )
            for levels, points, means, errors in self._groups(by)
            for (ranker, versus), mean, se in zip(
                self.columns, means.tolist(), errors.tolist(), strict=True
            )
        )

    def winners(self, by: str | Sequence[str]) -> Table:
        """See `Results.winners`."""
        fusers = self.fusers
        place = {frozenset(column): index for index, column in enumerate(self.columns)}
        table = Table()
        for levels, points, means, errors in self._groups(by):
            best, *rest = np.argsort(-means[: len(fusers)], kind="stable")
            row = Row(levels, winner=fusers[best], mean=means.item(best), se=errors.item(best))
            row.update(runner_up=None, lead=None, lead_se=None, clear=None, points=len(points))
            if rest:
                pair = place[frozenset((fusers[best], fusers[rest[0]]))]
                lead, error = abs(means.item(pair)), errors.item(pair)
                row.update(runner_up=fusers[rest[0]], lead=lead, lead_se=error)
                freedom = (self.replicates[np.unique(self.of_point[points])] - 1).sum()
                row["clear"] = lead > float(stdtrit(freedom, ndtr(CLEAR_LEAD))) * error
            table.append(row)
        return table

    def _predictors(self) -> Iterator[tuple[str, list[int], F64s]]:
        """Each factor as numbers, over the points that have it."""
        begun = self.begun()
        for name in dict.fromkeys(name for factors in self.factors for name in factors):
            points = [point for point in begun if name in self.factors[point]]
            levels = [self.factors[point][name] for point in points]
            if all(isinstance(level, int | float) for level in levels):
                yield name, points, np.array(levels, np.float64)
                continue
            words = list(map(level_text, levels))
            if len(set(words)) <= _MOST_WORD_LEVELS:
                for word in dict.fromkeys(words):
                    yield f"{name}={word}", points, np.array([w == word for w in words], np.float64)

    def _published(self, ranker: str, versus: str | None, factor: str) -> float | None:
        """A published correlation, whichever way round its difference was written."""
        for pair, sign in (f"{ranker} - {versus}", 1), (f"{versus} - {ranker}", -1):
            if factor in self.published.get(pair, {}):
                return sign * self.published[pair][factor]
        return None

    def correlations(self) -> Table:
        """See `Results.correlations`."""
        found = []
        for name, points, levels in self._predictors():
            if len(points) < 2 or np.ptp(levels) == 0:
                continue
            x = (levels - levels.mean())[:, None]
            x /= math.sqrt((x * x).sum())
            y = self.means[self.of_point[points]]
            y = y - y.mean(0)
            with np.errstate(invalid="ignore", divide="ignore"):
                norm = np.sqrt((y * y).sum(0))
                r = (x * y).sum(0) / norm
                # The delta method: each point's error times the correlation's slope in its mean.
                found.append((name, r, self._weighted(points, (x - r * y / norm) / norm)[1]))
        table = Table()
        for index, (ranker, versus) in enumerate(self.columns):
            if versus is not None or len(self.columns) == 1:
                for name, r, errors in found:
                    row = Row(ranker=ranker, versus=versus, factor=name)
                    row.update(correlation=r.item(index), se=errors.item(index))
                    if self.published:
                        row["published"] = self._published(ranker, versus, name)
                    table.append(row)
        return table
