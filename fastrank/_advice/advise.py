"""Which fuser to use on the user's own scores, and how sure that is."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import share
from .._base.errors import InputError
from .._base.seeds import Seed, settled_seed
from .._base.table import Row, Table
from .._model.scenario import Scenario
from .._rules.fuser import Fuser, checked_fusers
from .._rules.metrics import check_metric_fits, checked_metric
from . import calibration as _calibration
from .evidence import Question
from .forecast import Evidence, forecast, noise

CANDIDATES = ("min", "max", "avg", "median", "minavg", "maxavg", "minavg_raw", "product", "rrf")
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


def _verdict(metric: str, contenders: tuple[Fuser, ...], data: _calibration.Ranked) -> str:
    positives, negatives = data.counts
    basis = f"with {positives:,} labelled positives and {negatives:,} negatives"
    best, *rest = contenders
    lead = f"it cannot be told apart from {', '.join(rest)}" if rest else "its lead is clear"
    return f"{best} has the best expected {metric}, {'but' if rest else 'and'} {basis} {lead}."


def _warnings(
    question: Question, data: _calibration.Ranked, evidence: Evidence, scenario: Scenario
) -> Iterator[str]:
    if evidence.tied > _HEAVY_TIES:
        yield (
            f"The scores are heavily tied ({evidence.tied:.0%} of pairs), and simulated scores "
            "never are. So the expected values lean on the labelled rows, and the intervals and "
            "any change of class balance are rough."
        )
    if question.extrapolates(data):
        yield (
            f"{question.metric} among {question.counts[1]:,} negatives depends on scores higher "
            f"than the {data.counts[1]:,} labelled ones may show. The expected values assume "
            "binormal tails there; more labelled negatives would settle it."
        )
    chance_se = np.sqrt(noise(data.counts) / 12)
    if poor := [str(i) for i, auc in enumerate(scenario.auc, 1) if auc < 0.5 - 2 * chance_se]:
        yield (
            f"Worse than chance: model {', '.join(poor)}, counting from 1. If lower means positive "
            "there, negate the scores or use --lower."
        )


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
    question = Question(metric, candidates, counts, seed, threads)
    evidence, scenario = question.evidence(data)
    errors = question.rehearsal(data) if question.extrapolates(data) else None
    columns = forecast(evidence, errors, confidence)
    order = np.argsort(columns["behind"], kind="stable").tolist()
    table = Table(
        Row(fuser=candidates[i].label, **{name: c.item(i) for name, c in columns.items()})
        for i in order
    )
    contenders = tuple(candidates[i] for i in order if columns["behind_low"][i] < _NO_GAP)
    notes = _verdict(metric, contenders, data), *_warnings(question, data, evidence, scenario)
    return Advice(metric, table, contenders, scenario, notes, seed)
