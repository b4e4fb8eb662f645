"""What advice rests on: the labelled rows, simulations calibrated on them, and a rehearsal."""

import dataclasses
from typing import NamedTuple

import numpy as np

from .._base.limits import MAX_RESAMPLED_SCORES
from .._model.families import DEFAULT_OBSERVED_FAMILY
from .._model.scenario import Scenario
from .._observed.fuse import fused_ranks
from .._observed.measures import measure_ranks, rows_needed
from .._rules.fuser import Fuser
from .._rules.metrics import greatest
from .._simulation.sample import sample
from .._simulation.simulate import simulate
from ..kernels._arrays import F64s, U32s
from .calibration import PRIOR_POSITIVES, ROWS, Ranked, fitted_scenario, ranked
from .forecast import Evidence, expectation, unseen

_SIMULATED_SCORES = 12_000_000
_FEWEST_REPLICATES, _MOST_REPLICATES = 20, 4000
#: Each rehearsal simulates this many times less than the advice itself.
_REHEARSALS, _THRIFT = 24, 8
#: Its curve has one parameter, which few positives can settle.
_SMOOTH = "exponential"
#: A copula is refuted by a gap of this many standard errors, or by this share of tied pairs.
_REFUTED, HEAVY_TIES = 5, 0.05
_ENOUGH_TO_REFUTE = 10


def tied_share(ranks: U32s) -> float:
    """The chance that a model gives two rows the same score."""
    size = ranks.shape[1]
    sizes = (np.bincount(row) for row in ranks)
    return float(np.mean([(count @ count - size) / (size * (size - 1)) for count in sizes]))


def _trust(data: Ranked) -> float:
    """The weight of the rows beside a copula. It grows with their number, and with their ties."""
    rare = min(data.counts)
    return max(rare / (rare + PRIOR_POSITIVES), min(1, 2 * tied_share(data.ranks)))


def resampling(data: Ranked) -> Scenario:
    """The scenario that draws these rows, or a random share of each class if they are too many."""
    counts = data.counts
    if data.ranks.size > MAX_RESAMPLED_SCORES:
        order, room = (
            np.random.default_rng(0).permutation(len(data.labels)),
            MAX_RESAMPLED_SCORES // len(data.ranks) // 2,
        )
        kept = np.concatenate([order[data.labels[order] == side][:room] for side in (True, False)])
        data = Ranked(data.labels[kept], data.ranks[:, kept])
    return fitted_scenario(data, ROWS, counts)


class Question(NamedTuple):
    """How some fusers would do by one metric, with these (positives, negatives)."""

    metric: str
    fusers: tuple[Fuser, ...]
    counts: tuple[int, int]
    seed: int
    threads: int | None

    def metric_among(self, size: int) -> str:
        """The metric, or the same share of the list if these rows are fewer than its K."""
        if (top := rows_needed(self.metric)) <= size:
            return self.metric
        return f"{self.metric.partition('@')[0]}@{max(1, round(top * size / sum(self.counts)))}"

    def _simulated(self, scenario: Scenario, thrift: int = 1) -> F64s:
        metric = self.metric_among(scenario.observations)
        affordable = _SIMULATED_SCORES // (scenario.observations * scenario.models)
        result = simulate(
            scenario,
            min(max(affordable, _FEWEST_REPLICATES), _MOST_REPLICATES) // thrift,
            fusers=self.fusers,
            metrics=[metric],
            bins=None,
            seed=self.seed,
            threads=self.threads,
        )
        return result.metric(metric)[:, scenario.models :]

    def evidence(self, data: Ranked) -> tuple[Evidence, Scenario]:
        """What these rows say, and the scenario that follows them, in the class sizes asked for.

        A copula is the steadier with few rows, but has no ties and no specialists. Where the rows
        tell against it, they are resampled.
        """
        rare, tied = min(data.counts), tied_share(data.ranks)
        if rare < _ENOUGH_TO_REFUTE and _trust(data) < 1:
            return self._by_copula(data)
        here = self._simulated(rows := resampling(data))
        if tied <= HEAVY_TIES:
            found, scenario = self._by_copula(data)
            errors = here.var(0) + unseen(rare, found.most) / 100
            if ((found.observed - found.here.mean(0)) ** 2 <= _REFUTED**2 * errors).all():
                return found, scenario
        scenario = _resized(rows, self.counts)
        there = here if self.counts == data.counts else self._simulated(scenario)
        return self._found(data, here, there, there, 1.0), scenario

    def _found(self, data: Ranked, here: F64s, there: F64s, smooth: F64s, trust: float) -> Evidence:
        fused, most = fused_ranks(data.ranks, self.fusers), greatest(self.metric, self.counts[0])
        observed = measure_ranks(fused, data.labels, [self.metric_among(len(data.labels))])[0]
        return Evidence(observed, here, there, smooth, data.counts, self.counts, trust, most)

    def _by_copula(self, data: Ranked, thrift: int = 1) -> tuple[Evidence, Scenario]:
        scenario = fitted_scenario(data, DEFAULT_OBSERVED_FAMILY, self.counts)
        smooth = self._simulated(fitted_scenario(data, _SMOOTH, self.counts), thrift)
        there = here = self._simulated(scenario, thrift)
        if self.counts != data.counts:
            here = self._simulated(_resized(scenario, data.counts), thrift)
        return self._found(data, here, there, smooth, _trust(data)), scenario

    def extrapolates(self, data: Ranked) -> bool:
        """Whether the answer hangs on higher negatives than the labelled ones may show."""
        return self.metric != "auc" and self.counts[1] > data.counts[1]

    def rehearsal(self, data: Ranked) -> F64s:
        """The (rehearsals, fusers) errors of the same method where the truth is known.

        This is a parametric bootstrap, in a binormal world fitted to the rows. It finds what the
        rows cannot: positives above every labelled negative would not stay above many more.
        """
        world = fitted_scenario(data, "binormal", data.counts)
        truth = self._simulated(_resized(world, self.counts)).mean(0)
        samples = (sample(world, seed=self.seed, replicate=r) for r in range(_REHEARSALS))
        found = (self._by_copula(ranked(*rows, None, "error"), _THRIFT)[0] for rows in samples)
        return np.asarray([expectation(evidence) - truth for evidence in found])


def _resized(scenario: Scenario, counts: tuple[int, int]) -> Scenario:
    return dataclasses.replace(scenario, positives=counts[0], negatives=counts[1])
