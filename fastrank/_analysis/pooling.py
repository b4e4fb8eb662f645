"""Statistics over a study's design points: pooled means, winners and factor correlations."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import listed
from .._base.errors import InputError
from .._base.table import Band, Row, Table, level_text
from .._engine.options import Options, winner_metric
from ..kernels._arrays import F64s, I64s
from ..kernels._pass.lattice import STREAMS
from .bands import SIZES, in_bands
from .estimates import Contrast, Estimates, Sizes, allow_for_rare_events, fuser_pairs
from .stopping import RISK, part_of_risk

#: A factor of words with more levels than this is a name, not something to correlate.
_MOST_WORD_LEVELS = 24


class Pooled(NamedTuple):
    """A weighted sum of some design points' means."""

    mean: float
    se: float
    freedom: float


def size_levels(sizes: Sizes) -> dict[str, Any]:
    """The four ways to give class sizes, each of which can serve as a factor of any study."""
    observations = sizes.positives + sizes.negatives
    prevalence = round(sizes.positives / observations, 12)
    return dict(zip(SIZES, (prevalence, observations, *sizes[:2]), strict=True))


def holm(p_values: Sequence[float], risk: float) -> list[bool]:
    """Which tests reject by Holm's rule. The chance that any does so wrongly is at most `risk`."""
    rejected = [False] * len(p_values)
    for done, test in enumerate(np.argsort(p_values).tolist()):
        if not p_values[test] * (len(p_values) - done) <= risk:
            break
        rejected[test] = True
    return rejected


@dataclass(frozen=True)
class FuserMeans:
    """One metric of a study's fusers. A `Contrast` here counts the fusers from 0."""

    metric: str
    direction: int  # 1 if higher is better, and -1 if lower is
    options: Options
    estimates: Sequence[Estimates]  # each scenario's
    of_point: I64s  # each point's scenario
    factors: list[dict[str, Any]]  # each point's levels
    sizes: list[dict[str, Any]]  # each scenario's `size_levels`
    published: Mapping[str, Mapping[str, float]]  # correlations, by difference and factor
    scattered: Sequence[str]  # the factors that form no grid
    risk: float = RISK  # of any wrong verdict in one table
    _known: dict[tuple[int, Contrast], tuple[float, ...]] = field(default_factory=dict)

    @property
    def fusers(self) -> list[str]:
        """The fusers' labels."""
        return list(self.options.fusers)

    def begun(self) -> list[int]:
        """The points that have replicates of some fuser."""
        scenarios = self.of_point.tolist() if self.fusers else []
        return [point for point, index in enumerate(scenarios) if self.estimates[index].replicates]

    def won_by_a_model(self) -> int:
        """The number of points at which one model alone has a better mean than every fuser."""
        count = 0
        for scenario in self.of_point[self.begun()].tolist():
            each = self.estimates[scenario]
            merits = [self.direction * each.mean(self.metric, a) for a in range(each.fusers.stop)]
            count += max(merits[: each.sizes.models]) > max(merits[each.sizes.models :])
        return count

    def _positions(self, scenario: int, contrast: Contrast) -> Contrast:
        fusers, (a, b) = self.estimates[scenario].fusers, contrast
        return fusers[a], None if b is None else fusers[b]

    def _estimate(self, scenario: int, contrast: Contrast) -> tuple[float, ...]:
        """One scenario's mean, its sampling error, its bias, and the effect of a rare event."""
        if (scenario, contrast) not in self._known:
            own, positions = self.estimates[scenario], self._positions(scenario, contrast)
            parts = own.mean, own.sampling_error, own.bias, own.rare_event
            self._known[scenario, contrast] = tuple(part(self.metric, *positions) for part in parts)
        return self._known[scenario, contrast]

    def means(self, points: Sequence[int], contrast: Contrast) -> F64s:
        """The mean at each of some points that have begun."""
        scenarios = self.of_point[points].tolist()
        return np.array([self._estimate(scenario, contrast)[0] for scenario in scenarios])

    def pool(
        self, points: Sequence[int], contrast: Contrast, weights: ArrayLike | None = None
    ) -> Pooled:
        """A weighted sum over points, by default their average.

        Repeats of a scenario move together, and with `common` all scenarios do, stream by stream.
        """
        merged: dict[int, float] = {}
        each = [1 / len(points)] * len(points) if weights is None else np.asarray(weights).tolist()
        for point, weight in zip(points, each, strict=True):
            scenario = self.of_point.item(point)
            merged[scenario] = merged.get(scenario, 0) + weight
        mean, bias, event, parts = 0.0, 0.0, 0.0, []
        for scenario, weight in merged.items():
            own_mean, own_error, own_bias, own_event = self._estimate(scenario, contrast)
            mean += weight * own_mean
            bias += abs(weight) * own_bias  # Biases do not average out.
            event = max(event, abs(weight) * own_event)
            parts.append((weight * own_error, self.estimates[scenario].freedom))
        error, freedom = math.hypot(*(part for part, _ in parts)), float(parts[0][1])
        if self.options.common and len(merged) > 1:
            error = self._paired_error(merged, contrast)
            freedom = min(STREAMS, *(self.estimates[s].replicates for s in merged)) - 1
        elif error > 0:  # This is Satterthwaite's count, since one point may outweigh the rest.
            freedom = 1 / sum((part / error) ** 4 / own for part, own in parts)
        return Pooled(mean, allow_for_rare_events(math.hypot(error, bias), event), freedom)

    def _paired_error(self, weights: Mapping[int, float], contrast: Contrast) -> float:
        """The sampling error of a weighted sum of scenarios that draw the same random numbers."""
        deviations, unseen = np.zeros(STREAMS), 0.0
        for scenario, weight in weights.items():
            own, positions = self.estimates[scenario], self._positions(scenario, contrast)
            deviations += weight * np.array(own.deviations(self.metric, *positions))
            unseen += abs(weight) * own.unseen_error(self.metric, *positions)
        return math.hypot(*deviations, unseen)

    def column(self, name: str) -> list[Any]:
        """A factor's level at every point, begun or not. A level that a point lacks is None."""
        pairs = zip(self.factors, self.of_point.tolist(), strict=True)
        return [own.get(name, self.sizes[scenario].get(name)) for own, scenario in pairs]

    def levels(self, by: str | Sequence[str]) -> dict[int, dict[str, Any]]:
        """Some factors' levels at each point that has begun."""
        known = {name for factors in self.factors for name in factors} | set(SIZES)
        for name in listed(by):
            if name not in known:
                choices = ", ".join(sorted(known))
                raise InputError(f"the study has no factor {name!r}; choose from {choices}")
        columns = {name: self.column(name) for name in listed(by)}
        return {
            point: {n: column[point] for n, column in columns.items()} for point in self.begun()
        }

    def only(self, points: list[int]) -> "FuserMeans":
        """The same means over some of the points."""
        factors = [self.factors[point] for point in points]
        return replace(self, of_point=self.of_point[points], factors=factors)

    def numbered(self) -> "FuserMeans":
        """The same means, with each point's position as its one factor, `point`."""
        return replace(self, factors=[{"point": point} for point in range(len(self.factors))])

    def is_scattered(self, name: str) -> bool:
        """Whether a factor forms no grid. One scattered class size scatters the others."""
        return name in self.scattered or (name in SIZES and "prevalence" in self.scattered)

    def banded(self, by: str | Sequence[str]) -> "FuserMeans":
        """The same means, with the levels of the scattered factors among `by` in bands."""
        factors = self.factors
        for name in filter(self.is_scattered, listed(by)):
            bands = in_bands(self.column(name))
            factors = [own | {name: band} for own, band in zip(factors, bands, strict=True)]
        return replace(self, factors=factors)

    def groups(self, by: str | Sequence[str]) -> list[tuple[dict[str, Any], list[int]]]:
        """Each combination of levels with its points, in order of first use, but bands rising."""
        groups: dict[str, tuple[dict[str, Any], list[int]]] = {}
        for point, levels in self.levels(by).items():
            groups.setdefault(repr(levels), (levels, []))[1].append(point)
        found, first_use = list(groups.values()), dict[str, int]()
        if any(isinstance(level, Band) for levels, _ in found for level in levels.values()):
            found.sort(
                key=lambda group: [
                    level.middle
                    if isinstance(level, Band)
                    else first_use.setdefault(repr(level), len(first_use))
                    for level in group[0].values()
                ]
            )
        return found

    def _labels(self, contrast: Contrast) -> dict[str, Any]:
        a, b = contrast
        return {"ranker": self.fusers[a], "versus": None if b is None else self.fusers[b]}

    def pooled(self, by: str | Sequence[str]) -> Table:
        """See `Results.pooled`."""
        contrasts = [(a, None) for a in range(len(self.fusers))] + fuser_pairs(0, self.fusers)
        table = Table()
        for levels, points in self.groups(by):
            for contrast in contrasts:
                mean, se, _ = self.pool(points, contrast)
                labels = {"metric": self.metric} | self._labels(contrast)
                table.append(Row(levels, **labels, mean=mean, se=se, points=len(points)))
        return table

    def _p_value(self, points: list[int], leads: list[Pooled]) -> float:
        """How easily chance alone would put some fuser so far ahead of each of the others."""
        from scipy.special import stdtr

        with np.errstate(invalid="ignore", divide="ignore"):
            means, errors, freedom = np.array(leads).T
            p_value = len(self.fusers) * float(
                stdtr(freedom, -self.direction * means / errors).max()
            )
        # A run that stops at a winner has had many tries at a lead.
        if any(winner_metric(goal) for goal, _ in self.options.until or ()):
            p_value /= min(part_of_risk(self.estimates[s]) for s in self.of_point[points])
        return p_value

    def winners(self, by: str | Sequence[str]) -> Table:
        """See `Results.winners`."""
        fusers, table, p_values = self.fusers, Table(), []
        for levels, points in self.groups(by):
            found = [self.pool(points, (a, None)) for a in range(len(fusers))]
            best, *rest = sorted(range(len(fusers)), key=lambda a: -self.direction * found[a].mean)
            verdict: dict[str, Any] = dict.fromkeys(["runner_up", "lead", "lead_se", "clear"])
            if rest:
                leads = [self.pool(points, (best, other)) for other in rest]
                lead, lead_se, _ = leads[0]
                verdict.update(runner_up=fusers[rest[0]], lead=abs(lead), lead_se=lead_se)
                p_values.append(self._p_value(points, leads))
            winner = {"winner": fusers[best], "mean": found[best].mean, "se": found[best].se}
            table.append(Row(levels, **winner, **verdict, points=len(points)))
        for row, clear in zip(table, holm(p_values, self.risk), strict=False):
            row["clear"] = clear
        return table

    def _predictors(self) -> Iterator[tuple[str, list[int], F64s]]:
        """Each factor as numbers, over the points that have it."""
        begun = self.begun()
        for name in dict.fromkeys(name for factors in self.factors for name in factors):
            points = [point for point in begun if name in self.factors[point]]
            levels = [self.factors[point][name] for point in points]
            if all(isinstance(level, int | float) and math.isfinite(level) for level in levels):
                yield name, points, np.array(levels, np.float64)
                continue
            words = list(map(level_text, levels))
            if len(set(words)) <= _MOST_WORD_LEVELS:
                for word in dict.fromkeys(words):
                    yield f"{name}={word}", points, np.array([w == word for w in words], np.float64)

    def _published(self, factor: str, ranker: str, versus: str | None) -> float | None:
        """A published correlation, whichever way round its difference was written."""
        for pair, sign in (f"{ranker} - {versus}", 1), (f"{versus} - {ranker}", -1):
            if factor in self.published.get(pair, {}):
                return sign * self.published[pair][factor]
        return None

    def correlations(self) -> Table:
        """See `Results.correlations`."""
        predictors = [each for each in self._predictors() if len(set(each[2])) > 1]
        table = Table()
        for contrast in fuser_pairs(0, self.fusers) or [(0, None)]:
            for name, points, levels in predictors:
                means, labels = self.means(points, contrast), self._labels(contrast)
                with np.errstate(invalid="ignore", divide="ignore"):
                    x, y = levels - levels.mean(), means - means.mean()
                    x, y, length = x / np.linalg.norm(x), y / np.linalg.norm(y), np.linalg.norm(y)
                    # By the delta method, a point's weight is the correlation's slope in its mean.
                    # It is rounded, since that of a perfect correlation is exactly 0.
                    slopes = (x - (x @ y) * y).round(14) / length
                    error = self.pool(points, contrast, slopes).se
                row = Row(**labels, factor=name, correlation=float(x @ y), se=error)
                if self.published:
                    row["published"] = self._published(name, **labels)
                table.append(row)
        return table
