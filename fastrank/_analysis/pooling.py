"""Statistics over a study's design points: pooled means, winners and factor correlations."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import listed
from .._base.errors import InputError
from .._base.table import Row, Table, level_text
from .._engine.options import WINNER, Options
from ..kernels._arrays import F64s, I64s
from ..kernels._pass.lattice import STREAMS
from .estimates import Column, Moments, pairs_of, reach
from .stopping import winner_chance

#: A factor of words with more levels than this is a name, not something to correlate.
_MOST_WORD_LEVELS = 24


class Pooled(NamedTuple):
    """Some columns' weighted sums over design points."""

    means: F64s
    errors: F64s
    freedom: F64s


@dataclass(frozen=True)
class FuserMeans:
    """One metric of a study's fusers. A column counts the fusers from 0."""

    metric: str
    options: Options
    moments: Sequence[Moments | None]  # each scenario's; None if it has no replicates
    of_point: I64s
    factors: list[dict[str, Any]]
    prevalence: F64s
    published: Mapping[str, Mapping[str, float]]  # correlations, by difference and factor
    _tables: dict[int, F64s] = field(default_factory=dict)

    @property
    def fusers(self) -> list[str]:
        """The fusers' labels, or none if no point has begun."""
        return list(map(str.__str__, self.options.fusers)) if any(self.moments) else []

    def _columns(self, differences: bool) -> list[Column]:
        fusers = tuple(self.fusers)
        return [(a, None) for a in range(len(fusers))] + pairs_of(0, fusers) * differences

    def _numbers(self, scenarios: Sequence[int], columns: Sequence[Column]) -> F64s:
        """(scenarios, columns, numbers): the mean, its error, and with `common` its deviations."""
        common = self.options.common
        found = np.full((len(scenarios), len(columns), 2 + STREAMS * common), np.nan)
        for row, scenario in zip(found, scenarios, strict=True):
            if (moments := self.moments[scenario]) and columns:
                skip = moments.sums.models
                rankers = [(a + skip, None if b is None else b + skip) for a, b in columns]
                row[:, :2] = [moments.estimate(*pair) for pair in rankers]
                if common:
                    row[:, 2:] = [moments.deviations(*pair) for pair in rankers]
        return found

    def _table(self, differences: bool) -> F64s:
        if differences not in self._tables:
            every = range(len(self.moments))
            self._tables[differences] = self._numbers(every, self._columns(differences))
        return self._tables[differences]

    @property
    def means(self) -> F64s:
        """Each fuser's mean, as (scenarios, fusers). NaN marks a scenario that has not begun."""
        return self._table(False)[..., 0]

    def begun(self) -> list[int]:
        """The points that have replicates."""
        scenarios = self.of_point.tolist() if self.options.fusers else []
        return [point for point, scenario in enumerate(scenarios) if self.moments[scenario]]

    def weighted(
        self, points: Sequence[int], weights: Any, columns: bool | Sequence[Column]
    ) -> Pooled:
        """A weighted sum over points, for some columns, or for all with or without differences.

        Repeats of a scenario move together, and with `common` all scenarios do, stream by stream.
        """
        scenarios, inverse = np.unique(self.of_point[points], return_inverse=True)
        if isinstance(columns, bool):
            numbers = self._table(columns)[scenarios]
        else:
            numbers = self._numbers(scenarios.tolist(), columns)
        merged = np.zeros(numbers.shape[:2])
        np.add.at(merged, inverse, weights)
        means, parts = (merged * numbers[..., 0]).sum(0), merged * numbers[..., 1]
        sums = [moments.sums for s in scenarios.tolist() if (moments := self.moments[s])]
        if self.options.common and len(sums) > 1:
            parts = (merged[..., None] * numbers[..., 2:]).sum(0).T
            freedom = np.full(len(means), min(sum(map(bool, s.stream_counts)) for s in sums) - 1.0)
        else:
            freedom = np.full(len(means), float(sum(each.freedom for each in sums)))
        scale = np.ldexp(
            1.0, np.frexp(np.abs(parts).max(0))[1] - 1
        )  # So that squares are in range.
        squares = (parts / scale) ** 2
        if self.options.drawn.evenly_spread and not self.options.common:
            # Few streams need Satterthwaite's count, since one point's error may outweigh the rest.
            each = np.array([[max(s.freedom, 1)] for s in sums])
            spread = (squares**2 / each).sum(0)
            np.divide(squares.sum(0) ** 2, spread, out=freedom, where=spread > 0)
        return Pooled(means, np.sqrt(squares.sum(0)) * scale, freedom)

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

    def _groups(self, by: str | Sequence[str]) -> list[tuple[dict[str, Any], list[int]]]:
        groups: dict[str, tuple[dict[str, Any], list[int]]] = {}
        for point, levels in self.levels(by).items():
            groups.setdefault(repr(levels), (levels, []))[1].append(point)
        return list(groups.values())

    def _labels(self) -> list[tuple[str, str | None]]:
        fusers = self.fusers
        return [(fusers[a], None if b is None else fusers[b]) for a, b in self._columns(True)]

    def pooled_rows(self, by: str | Sequence[str]) -> Iterator[Row]:
        """The rows of `pooled` one at a time. Each has its error's `freedom` as an attribute."""
        labels = self._labels()
        for levels, points in self._groups(by):
            numbers = (array.tolist() for array in self.weighted(points, 1 / len(points), True))
            for (ranker, versus), mean, se, freedom in zip(labels, *numbers, strict=True):
                row = Row(levels, metric=self.metric, ranker=ranker, versus=versus)
                row.update(mean=mean, se=se, points=len(points))
                vars(row)["freedom"] = freedom
                yield row

    def pooled(self, by: str | Sequence[str]) -> Table:
        """See `Results.pooled`."""
        return Table(self.pooled_rows(by))

    def _clear_beyond(self, points: list[int], freedom: float) -> float:
        """The standard errors of a clear lead. A run that stops at one has had many tries."""
        if WINNER not in dict(self.options.until or ()):
            return reach(freedom)
        most = max(m.sums.replicates for s in self.of_point[points] if (m := self.moments[s]))
        return reach(freedom, winner_chance(most, len(self.options.fusers)))

    def winners(self, by: str | Sequence[str]) -> Table:
        """See `Results.winners`."""
        fusers, table = self.fusers, Table()
        for levels, points in self._groups(by):
            means, errors, _ = self.weighted(points, 1 / len(points), False)
            best, *rest = np.argsort(-means, kind="stable").tolist()
            row = Row(levels, winner=fusers[best], mean=means.item(best), se=errors.item(best))
            row.update(runner_up=None, lead=None, lead_se=None, clear=None, points=len(points))
            if rest:
                pair = self.weighted(points, 1 / len(points), [(best, rest[0])])
                lead, error, freedom = (abs(array.item()) for array in pair)
                row.update(runner_up=fusers[rest[0]], lead=lead, lead_se=error)
                row["clear"] = lead > self._clear_beyond(points, freedom) * error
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
            y = self._table(True)[self.of_point[points], :, 0]
            y = y - y.mean(0)
            with np.errstate(invalid="ignore", divide="ignore"):
                norm = np.sqrt((y * y).sum(0))
                r = (x * y).sum(0) / norm
                # The delta method: each point's error times the correlation's slope in its mean.
                found.append(
                    (name, r, self.weighted(points, (x - r * y / norm) / norm, True).errors)
                )
        table, labels = Table(), self._labels()
        for index, (ranker, versus) in enumerate(labels):
            if versus is not None or len(labels) == 1:
                for name, r, errors in found:
                    row = Row(ranker=ranker, versus=versus, factor=name)
                    row.update(correlation=r.item(index), se=errors.item(index))
                    if self.published:
                        row["published"] = self._published(ranker, versus, name)
                    table.append(row)
        return table
