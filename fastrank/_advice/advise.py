"""How to rank by the user's own scores, and how sure that is."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base.checks import share, whole
from .._base.containers import check_same_order
from .._base.errors import InputError
from .._base.limits import MAX_MODELS
from .._base.scores import checked_scores, positions
from .._base.seeds import Seed, settled_seed
from .._base.table import Row, Table
from .._model.scenario import Scenario
from .._observed.fuse import SKIP_ABSENT, check_fusable, complete_rows
from .._observed.fusion import Fusion
from .._observed.inputs import Labelled, partial_labels
from .._observed.measures import rows_needed
from .._observed.ranking import doubled_ranks
from .._rules.fuser import Fuser, checked_fusers
from .._rules.metrics import check_metric_fits, checked_metric
from . import calibration as _calibration
from .contest import Contest, Pick
from .evidence import HEAVY_TIES, Question, tied_share
from .forecast import forecast, noise
from .recommendation import recommend, verdict

CANDIDATES = ("min", "max", "avg", "median", "minavg", "maxavg", "minavg_raw", "product", "rrf")
_NO_GAP = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class Advice:
    """A recommendation that is ready to score, and the fixed fusers by what to expect of them.

    Attributes:
        fusion: The recommendation: a stack, a fuser of all or some models, or one model.
        candidates: A row for each way to rank, the recommended one first, and then one for each
            model. What is fitted or picked has its `expected` value from rows left out.
        verdict: The recommendation in words, beside the best single model.
        metric: What all are ranked by.
        table: A row for each fixed fuser, the best first. `low` and `high` bound its `expected`
            value, and `behind_low` and `behind_high` how far it is `behind` the best, given how
            few rows are labelled. `mc_se` is the Monte Carlo error alone.
        contenders: The fusers that cannot be told apart from the best, which comes first.
        scenario: The calibrated scenario, at the class balance asked for. It resamples the
            rows where smooth scores would not behave like them.
        notes: How the fixed fusers compare, and then anything that weakens the advice.
        seed: The integer that reproduces this advice.
    """

    metric: str
    table: Table
    contenders: tuple[Fuser, ...]
    scenario: Scenario
    notes: tuple[str, ...]
    seed: int
    # Advice that was pickled before it had these takes the defaults.
    fusion: Fusion = field(default=None)  # type: ignore[assignment]
    candidates: Table = field(default=())  # type: ignore[assignment]
    verdict: tuple[str, ...] = ()

    @property
    def recommended(self) -> Row:
        """The row of `candidates` for `fusion`, with its `expected` value, `low` and `high`."""
        return self.candidates[0]

    @property
    def best(self) -> Fuser:
        """The fixed fuser with the highest expected value."""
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
        lead = [*self.verdict, "", str(self.candidates), ""] if self.verdict else []
        return "\n".join([*lead, *self.notes, "", str(self.table)])


def _among_fusers(metric: str, contenders: tuple[Fuser, ...], data: _calibration.Ranked) -> str:
    positives, negatives = data.counts
    basis = f"with {positives:,} labelled positives and {negatives:,} negatives"
    best, *rest = contenders
    lead = f"it cannot be told apart from {', '.join(rest)}" if rest else "its lead is clear"
    return (
        f"Among the fixed fusers, {best} has the best expected {metric}, "
        f"{'but' if rest else 'and'} {basis} {lead}."
    )


def _warnings(question: Question, data: _calibration.Ranked, scenario: Scenario) -> Iterator[str]:
    if (tied := tied_share(data.ranks)) > HEAVY_TIES:
        yield (
            f"The scores are heavily tied ({tied:.0%} of pairs), which limits what any "
            "fuser can tell apart. The expected values lean on the labelled rows, ties and all."
        )
    if question.extrapolates(data):
        yield (
            f"{question.metric} among {question.counts[1]:,} negatives depends on scores higher "
            f"than the {data.counts[1]:,} labelled ones may show. The expected values assume "
            "binormal tails there; more labelled negatives would settle it."
        )
    if (scaled := question.metric_among(len(data.labels))) != question.metric:
        yield f"Too few rows are labelled for {question.metric}, so observed is {scaled} below."
    chance_se = np.sqrt(noise(data.counts) / 12)
    if poor := [str(i) for i, auc in enumerate(scenario.auc, 1) if auc < 0.5 - 2 * chance_se]:
        yield (
            f"Worse than chance: model {', '.join(poor)}, counting from 1. If lower means positive "
            "there, name it in lower= or --lower."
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
    lower: Any = (),
    confidence: float = 0.95,
    seed: Seed = None,
    threads: int | None = None,
) -> Advice:
    """Recommend how to rank by some models: a fixed fuser, the best one or few, or a stack.

    Args:
        labels: Each row's class. A row whose label is None or NaN still serves as reference.
        scores: (N, models), in which higher means more likely positive.
        metric: What to rank by, such as `auc`, `ap` or `tpr@0.01`. Higher must be better.
        fusers: The fixed fusers to compare; by default all that need no parameter.
        prevalence: The share of positives where the fuser will be used, if it is not the data's.
        observations: The number of rows fused at a time there, likewise.
        positive: The positive label, as in `auc`.
        missing: The rule for missing scores, as in `fuse`.
        lower: The names or positions of the columns in which lower means positive.
        confidence: Of the intervals, and so of the verdict.
        seed: An integer, `SeedSequence` or `Generator`; None for a fresh one.
        threads: As in `simulate`.
    """
    check_same_order(labels=labels, scores=scores)
    metric, seed, given = (
        checked_metric(metric),
        settled_seed(seed),
        checked_scores(scores, missing),
    )
    absent = given.missing == "absent" and fusers is CANDIDATES
    candidates = checked_fusers(SKIP_ABSENT if absent else fusers)
    confidence = share("confidence", confidence)
    if (
        whole("the number of models (columns)", given.models, 1, MAX_MODELS) < 2
        or len(candidates) < 2
    ):
        raise InputError("advice needs at least two models (columns of scores) and two fusers")
    check_fusable(candidates, given.models, given.missing)
    typed, kept = complete_rows(given)
    positives, known = (mask[kept] for mask in partial_labels(labels, positive, given.size))
    turned = typed.turned(lower := positions(typed, lower))
    labelled = Labelled(positives, turned).rows(known, "once missing scores are dropped")
    data = _calibration.Ranked(labelled.labels, doubled_ranks(labelled.scores))
    counts = _calibration.target_counts(data, prevalence, observations)
    if rows_needed(metric) > sum(counts):
        raise InputError(
            f"{metric} needs more than the {sum(counts):,} observations there are; "
            "say how many are ranked in real use, with observations= or --observations"
        )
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
    notes = _among_fusers(metric, contenders, data), *_warnings(question, data, scenario)

    contest, shift, doubt = Contest(turned, positives, known, metric, counts), 0.0, 0.0
    if errors is not None:  # The candidates are taken to be flattered as the fixed fusers are.
        seen = [contest.value(contest.ranking(Pick(f, contest.every)))[0] for f in candidates]
        shift, doubt = float(np.mean(columns["expected"] - seen)), float(np.mean(errors**2))
    # A fusion ranks within its reference, whatever the balance that it is used at.
    best = contenders[0] if counts == data.counts and known.all() else None
    ways, pick = recommend(contest, candidates, best, shift, doubt, confidence, seed)
    words = tuple(verdict(contest, ways, pick, confidence))
    fusion = contest.fusion(pick, typed, lower)
    return Advice(metric, table, contenders, scenario, notes, seed, fusion, ways, words)
