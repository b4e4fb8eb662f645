"""What advice rests on: the labelled rows, simulations calibrated on them, and a rehearsal."""

import dataclasses
from typing import NamedTuple

import numpy as np

from .._base.limits import MAX_RESAMPLED_SCORES
from .._model.scenario import Scenario
from .._observed.fuse import fused_ranks
from .._observed.measures import measure_ranks
from .._rules.fuser import Fuser
from .._rules.metrics import greatest
from .._simulation.sample import sample
from .._simulation.simulate import simulate
from ..kernels._arrays import F64s, U32s
from .calibration import ROWS, Ranked, fitted_scenario, ranked
from .forecast import Evidence, Runs, expectation

_SIMULATED_SCORES = 10_000_000
_FEWEST_REPLICATES, _MOST_REPLICATES = 20, 4000
#: Each rehearsal simulates this many times less than the advice itself.
_REHEARSALS, _THRIFT = 24, 8
#: Its curve has one parameter, which few positives can settle.
_SMOOTH = "exponential"


def _tied_share(ranks: U32s) -> float:
    """The chance that a model gives two rows the same score."""
    size = ranks.shape[1]
    sizes = (np.bincount(row) for row in ranks)
    return float(np.mean([(count @ count - size) / (size * (size - 1)) for count in sizes]))


def resampling(data: Ranked, counts: tuple[int, int]) -> Scenario:
    """The scenario that draws these rows, or a random share of each class if they are too many."""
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

    def _simulated(self, scenario: Scenario, thrift: int = 1) -> F64s:
        affordable = _SIMULATED_SCORES // (scenario.observations * scenario.models)
        result = simulate(
            scenario,
            min(max(affordable, _FEWEST_REPLICATES), _MOST_REPLICATES) // thrift,
            fusers=self.fusers,
            metrics=[self.metric],
            bins=None,
            seed=self.seed,
            threads=self.threads,
        )
        return result.metric(self.metric)[:, scenario.models :]

    def evidence(self, data: Ranked, thrift: int = 1) -> Evidence:
        """What these rows say."""
        observed = measure_ranks(fused_ranks(data.ranks, self.fusers), data.labels, [self.metric])[
            0
        ]
        runs = []
        for scenario in resampling(data, data.counts), fitted_scenario(data, _SMOOTH, data.counts):
            here = there = self._simulated(scenario, thrift)
            if self.counts != data.counts:
                there = self._simulated(_resized(scenario, self.counts), thrift)
            runs.append(Runs(here, there))
        most = greatest(self.metric, self.counts[0])
        return Evidence(
            observed, runs[0], runs[1], data.counts, self.counts, _tied_share(data.ranks), most
        )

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
        found = (self.evidence(ranked(*rows, None, "error"), _THRIFT) for rows in samples)
        return np.asarray([expectation(evidence) - truth for evidence in found])


def _resized(scenario: Scenario, counts: tuple[int, int]) -> Scenario:
    return dataclasses.replace(scenario, positives=counts[0], negatives=counts[1])
