"""Which fuser to use on the user's own scores, and how sure that is."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _calibration
from ._errors import InputError, share
from ._forecast import Evidence, forecast
from ._fusers import Fuser, checked_fusers
from ._metrics import check_metric_fits, checked_metric
from ._observed.fuse import fused_ranks
from ._observed.measures import measure_ranks
from ._options import Seed, settled_seed
from ._scenario import Scenario
from ._simulate import simulate
from ._table import Row, Table
from .kernels._arrays import F64s, U32s

CANDIDATES = ("min", "max", "avg", "median", "minavg", "maxavg", "minavg_raw", "product", "rrf")
_SIMULATED_SCORES = 15_000_000
_FEWEST_REPLICATES, _MOST_REPLICATES = 20, 4000
_HEAVY_TIES = 0.05
_NO_GAP = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class Advice:
    """Fusers ranked by what to expect of them.

    Attributes:
        metric: What they are ranked by.
        table: A row for each fuser, the best first. `low` and `high` bound its `expected` value,
            and `behind_low` and `behind_high` how far it is `behind` the best, given how few
            rows are labelled. `mc_se` is the Monte Carlo error alone.
        contenders: The fusers that cannot be told apart from the best, which comes first.
        scenario: The calibrated scenario, at the class balance asked for.
        notes: The verdict, and anything that weakens it, in words.
        seed: The integer that reproduces this advice.
    """

    metric: str
    table: Table
    contenders: tuple[Fuser, ...]
    scenario: Scenario
    notes: tuple[str, ...]
    seed: int

    @property
    def best(self) -> Fuser:
        """The fuser with the highest expected value."""
        return self.contenders[0]

    @property
    def clear(self) -> bool:
        """Whether the best can be told apart from every other."""
        return len(self.contenders) == 1

    @property
    def expected(self) -> dict[str, float]:
        """Each fuser's expected value, by label, the best first."""
        return {row.fuser: row.expected for row in self.table}

    @property
    def observed(self) -> dict[str, float]:
        """What each fuser scored on the labelled rows, by label."""
        return {row.fuser: row.observed for row in self.table}

    def __repr__(self) -> str:
        return "\n".join([*self.notes, "", str(self.table)])


def _tied_share(ranks: U32s) -> float:
    """The chance that a model gives two rows the same score."""
    size = ranks.shape[1]
    sizes = (np.bincount(row) for row in ranks)
    return float(np.mean([(count @ count - size) / (size * (size - 1)) for count in sizes]))


def _notes(
    metric: str, contenders: tuple[Fuser, ...], data: _calibration.Ranked, tied: float
) -> tuple[str, ...]:
    positives, negatives = data.counts
    basis = f"with {positives:,} labelled positives and {negatives:,} negatives"
    best, *rest = contenders
    lead = f"it cannot be told apart from {', '.join(rest)}" if rest else "its lead is clear"
    notes = [f"{best} has the best expected {metric}, {'but' if rest else 'and'} {basis} {lead}."]
    if tied > _HEAVY_TIES:
        notes.append(
            f"The scores are heavily tied ({tied:.0%} of pairs), and simulated scores never are. "
            "So the expected values lean on the labelled rows, and the intervals and any change "
            "of class balance are rough."
        )
    return tuple(notes)


def advise(
    labels: Any,
    scores: Any,
    metric: str = "auc",
    *,
    fusers: Iterable[Any] = CANDIDATES,
    prevalence: float | None = None,
    observations: int | None = None,
    positive: Any = None,
    missing: str = "error",
    confidence: float = 0.95,
    seed: Seed = None,
    threads: int | None = None,
) -> Advice:
    """Rank fusers for some models, from labelled rows and simulations calibrated on them.

    Args:
        labels: Each row's class.
        scores: (N, models), in which higher means more likely positive.
        metric: What to rank by, such as `auc`, `ap` or `tpr@0.01`.
        fusers: The candidates; by default all that need no parameter.
        prevalence: The share of positives where the fuser will be used, if it is not the data's.
        observations: The number of rows fused at a time there, likewise.
        positive: The positive label, as in `auc`.
        missing: The rule for missing scores, as in `fuse`.
        confidence: Of the intervals, and so of the verdict.
        seed: An integer, `SeedSequence` or `Generator`; None for a fresh one.
        threads: As in `simulate`.
    """
    metric, candidates, seed = checked_metric(metric), checked_fusers(fusers), settled_seed(seed)
    confidence = share("confidence", confidence)
    data = _calibration.ranked(labels, scores, positive, missing)
    if len(data.ranks) < 2 or len(candidates) < 2:
        raise InputError("advice needs at least two models (columns of scores) and two fusers")
    counts = _calibration.target_counts(data, prevalence, observations)
    check_metric_fits(metric, sum(counts))
    observed = measure_ranks(fused_ranks(data.ranks, candidates), data.labels, [metric])[0]

    def simulated(scenario: Scenario) -> F64s:
        affordable = _SIMULATED_SCORES // (scenario.observations * scenario.models)
        replicates = min(max(affordable, _FEWEST_REPLICATES), _MOST_REPLICATES)
        result = simulate(
            scenario,
            replicates,
            fusers=candidates,
            metrics=[metric],
            bins=None,
            seed=seed,
            threads=threads,
        )
        return result.metric(metric)[:, scenario.models :]

    correlation = _calibration.fitted_correlation(data)
    scenario = _calibration.fitted_scenario(data, "empirical", counts, correlation)
    smooth = simulated(_calibration.fitted_scenario(data, "exponential", counts, correlation))
    there = here = simulated(scenario)
    if counts != data.counts:
        here = simulated(
            dataclasses.replace(scenario, positives=data.counts[0], negatives=data.counts[1])
        )

    tied = _tied_share(data.ranks)
    evidence = Evidence(observed, here, there, smooth, data.counts, counts, tied)
    columns = forecast(evidence, confidence)
    order = np.argsort(columns["behind"], kind="stable").tolist()
    table = Table(
        Row(fuser=candidates[i].label, **{name: c.item(i) for name, c in columns.items()})
        for i in order
    )
    contenders = tuple(candidates[i] for i in order if columns["behind_low"][i] < _NO_GAP)
    return Advice(metric, table, contenders, scenario, _notes(metric, contenders, data, tied), seed)
