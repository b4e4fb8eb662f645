"""Ways to make one ranking of some models, judged by nested cross-validation."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from .._base.containers import Mask
from .._base.scores import Scores
from .._observed.bootstrap import resampled
from .._observed.delong import compare, estimate, placed
from .._observed.fuse import fused_ranks
from .._observed.measures import curve_measurer, curve_of, measure_ranks, rescaled
from .._observed.ranking import doubled_ranks, midranks
from .._observed.stacking import learn_stack, usual_penalty
from .._rules.fuser import Fuser
from .._rules.metrics import direction, greatest
from .._rules.stack import normal_scores
from ..kernels._arrays import F64s, U32s

STACK, FEW, FIXED, SINGLE = "stack", "best few", "best fixed fuser", "best single model"
#: With fewer rows of a class than this, a stack is no better than picking.
LEAST_FOR_STACK = 5
#: How sure it must be that a rival is ahead of the favourite, to take its place.
_SURE = 0.85
_RESAMPLES = 400

#: A way to pick or fit a fuser on the labelled rows that a mask selects.
Strategy = Callable[[Mask], Fuser]


class Forecast(NamedTuple):
    """What to expect of one ranking, and how far it trails the recommended one."""

    expected: float
    low: float
    high: float
    behind: float
    behind_low: float
    behind_high: float


class LabelledRows:
    """Scores of which some are labelled, judged by a metric among (positives, negatives) `counts`.

    Any weights of the scores give the rows that class balance.
    """

    def __init__(
        self, scores: Scores, positive: Mask, known: Mask, metric: str, counts: tuple[int, int]
    ) -> None:
        self.scores, self.metric, self.counts = scores, metric, counts
        self.direction = direction(metric)
        self._ranks = doubled_ranks(scores)
        # The labelled rows are put in an order of their own, so that the folds ignore the file's.
        rows = np.flatnonzero(known)
        self._rows = rows[np.lexsort((*self._ranks[:, rows], positive[rows]))]
        self.labels = positive[self._rows]
        self.rarer = int(min(self.labels.sum(), (~self.labels).sum()))

        absent = scores.missing == "absent"
        stack_ranks = doubled_ranks(replace(scores, missing="last")) if absent else self._ranks
        self._stack_ranks = stack_ranks[:, self._rows]
        self._normal_scores = normal_scores(self._stack_ranks, scores.size)
        self._merge_of_few = "rrf" if absent else "product"
        numbers = range(1, scores.models + 1)
        self.singles = [Fuser("rrf" if absent else "avg", models=[number]) for number in numbers]
        self._measure = curve_measurer([metric], counts[1])
        self._rankings: dict[Fuser, U32s] = {}

    def ranking(self, fuser: Fuser) -> U32s:
        """The labelled rows' doubled ranks under a fuser. Unlabelled rows count in the ranks."""
        if fuser._rule.learns and not fuser.parameters["models"] and fuser.parameters["weights"]:
            return midranks(np.array(fuser.parameters["weights"]) @ self._normal_scores)
        if fuser not in self._rankings:
            self._rankings[fuser] = fused_ranks(self._ranks, [fuser], self.scores)[0, self._rows]
        return self._rankings[fuser]

    def value(self, ranking: U32s, rows: Mask | slice = slice(None)) -> tuple[float, float]:
        """The metric on some labelled rows, and the AUC, which settles ties."""
        ranks, labels = midranks(~ranking[rows]), self.labels[rows]
        auc = measure_ranks(ranks[None], labels, ["auc"]).item()
        if self.metric == "auc":  # The class balance changes no given ranking's AUC.
            return auc, auc
        return self._measure(rescaled(curve_of(ranks, labels), self.counts))[0], auc

    def cost_of_unseen_negatives(self, count: float, curve: F64s | None = None) -> float:
        """What the metric would lose to more labelled negatives above every row.

        `curve` is a ranking's ROC curve. By default it is a perfect ranking's.
        """
        positives, negatives = float(self.labels.sum()), float((~self.labels).sum())
        if curve is None:
            curve = np.array([(0, 0), (0, positives), (negatives, positives)])
        pushed = np.vstack([(0, 0), np.minimum(curve + np.array([count, 0]), curve[-1])])
        before, after = (self._measure(rescaled(each, self.counts))[0] for each in (curve, pushed))
        return self.direction * (before - after)

    def _best_first(self, fusers: Sequence[Fuser], rows: Mask) -> list[Fuser]:
        def merit(fuser: Fuser) -> tuple[float, float]:
            value, auc = self.value(self.ranking(fuser), rows)
            return self.direction * value, auc

        return sorted(fusers, key=merit, reverse=True)

    def strategies(self, fixed: Sequence[Fuser]) -> dict[str, Strategy]:
        """The strategies that this many labels allow. The first is the favourite."""
        parameters = {"nonnegative": False, "penalty": usual_penalty(self.labels)}

        def stack(rows: Mask) -> Fuser:
            ranks, labels = self._stack_ranks[:, rows], self.labels[rows]
            learned = learn_stack(parameters, ranks, labels, self.scores.size)
            return Fuser("stack", weights=learned.weights)

        def few(rows: Mask) -> Fuser:
            best = self._best_first(self.singles, rows)[: min(3, self.scores.models - 1)]
            return Fuser(self._merge_of_few, models=sorted(self.singles.index(f) + 1 for f in best))

        found: dict[str, Strategy] = {}
        if self.rarer >= LEAST_FOR_STACK:
            found[STACK] = stack
        if self.scores.models > 2 and self.rarer > 1:
            found[FEW] = few
        found[FIXED] = lambda rows: self._best_first(fixed, rows)[0]
        found[SINGLE] = lambda rows: self._best_first(self.singles, rows)[0]
        return found

    def variances(self, ranking: U32s, other: U32s, seed: int) -> tuple[float, float]:
        """The sampling variance of a ranking's metric, and of its difference from another's."""
        pair = [midranks(~ranking), midranks(~other)]
        if self.metric == "auc" and self.rarer > 1:  # DeLong's formula is much the quicker.
            own, rival = (placed(ranks, self.labels) for ranks in pair)
            return estimate(own, 0.95, "normal").variance, compare(own, rival, 0.95).variance
        counts = None if self.metric == "auc" else self.counts
        values = resampled(pair, self.labels, [self.metric], seed, _RESAMPLES, counts)[..., 0]
        unbiased = self.rarer / max(self.rarer - 1, 1)
        return unbiased * values[:, 0].var(), unbiased * np.diff(values).var()

    def margin(self, variances: Sequence[float], confidence: float) -> F64s:
        """Half the width of an interval, by Student's t for the rows of the rarer class."""
        critical = stdtrit(max(self.rarer - 1, 1), (1 + confidence) / 2)
        return np.asarray(critical * np.sqrt(variances))


def nested_cross_validation(
    data: LabelledRows, strategies: Sequence[Strategy], seed: int
) -> tuple[int, list[U32s]]:
    """The strategy to recommend, and each one's ranking of rows that it was made without.

    The favourite yields only to a rival that is probably ahead. That choice could flatter the
    winner, so inner folds make it again without each outer fold to give the winner's ranking.
    """
    if data.rarer < 2:
        return 0, [data.ranking(make(np.ones_like(data.labels))) for make in strategies]
    count = min(data.rarer, 10 if data.rarer < 30 else 5)
    # The rows are shuffled within their class, and dealt into the folds in turn.
    shuffle = np.random.default_rng(seed).random(len(data.labels))
    folds = np.lexsort((shuffle, data.labels)).argsort() % count

    @functools.cache
    def made_without(left_out: frozenset[int]) -> U32s:
        training = ~np.isin(folds, list(left_out))
        return np.array([data.ranking(make(training))[~training] for make in strategies])

    def held_out_ranks(*outer: int) -> U32s:
        """Each row's ranks by the strategies made without its fold, and without any outer fold."""
        ranks = np.zeros((len(strategies), len(folds)), np.uint32)
        for fold in set(range(count)).difference(outer):
            left_out = [fold, *outer]
            own = folds[np.isin(folds, left_out)] == fold
            ranks[:, folds == fold] = made_without(frozenset(left_out))[:, own]
        return ranks

    rankings = held_out_ranks()
    if count < 3:
        return 0, list(rankings)
    variances = [data.variances(ranking, rankings[0], seed)[1] for ranking in rankings]
    margins = data.margin(variances, 2 * _SURE - 1)

    def winner(ranks: U32s, rows: Mask | slice) -> int:
        values = data.direction * np.array([data.value(ranking, rows)[0] for ranking in ranks])
        return int(np.where(values - values[0] > margins, values, -np.inf).argmax())

    best = winner(rankings, slice(None))
    inner_winners = np.array([winner(held_out_ranks(fold), folds != fold) for fold in range(count)])
    rankings[best] = rankings[inner_winners[folds], np.arange(len(folds))]
    return best, list(rankings)


def forecast(
    data: LabelledRows, ranking: U32s, best: U32s, confidence: float, seed: int, *, trained: bool
) -> Forecast:
    """A ranking's value on the rows, and how far it trails the `best` ranking, with intervals."""
    variance, gap_variance = data.variances(ranking, best, seed)
    value, most = data.value(ranking)[0], greatest(data.metric, data.counts[0])
    if trained:  # The folds share their training rows, which can double the variance.
        variance, gap_variance = 2 * variance, 2 * gap_variance
    # That variance cannot show what the rows lack. That may be a kind of positive that ranks badly,
    # or, where each labelled negative stands for several, a negative above them all.
    if np.isfinite(most):
        variance += (most / 2 / (data.rarer + 1)) ** 2
    unlabelled = max(1 - (~data.labels).sum() / data.counts[1], 0)
    if unlabelled and data.metric != "auc":
        curve = curve_of(midranks(~ranking), data.labels)
        variance += (data.cost_of_unseen_negatives(unlabelled, curve) / 2) ** 2
    margin, gap_margin = data.margin([variance, gap_variance], confidence)
    least = 0 if np.isfinite(most) else -np.inf
    behind = data.direction * (data.value(best)[0] - value) + 0.0
    ends = max(value - margin, least), min(value + margin, most)
    return Forecast(*map(float, (value, *ends, behind, behind - gap_margin, behind + gap_margin)))
