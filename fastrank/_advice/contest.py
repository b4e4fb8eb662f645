"""The ways to make one ranking of some models, each judged on rows that it was not fitted on."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._base.containers import Mask
from .._base.scores import Scores
from .._observed.bootstrap import resampled
from .._observed.fuse import fused_ranks
from .._observed.fusion import Fusion
from .._observed.measures import curve_measurer, curve_of, measure_ranks, rescaled
from .._observed.ranking import doubled_ranks, midranks
from .._observed.saving import Recipe
from .._observed.stacking import learn_stack, usual_penalty
from .._rules.fuser import Fuser
from ..kernels._arrays import F64s, U32s
from .forecast import reach

STACK, FEW, FIXED, SINGLE = "stack", "best few", "best fixed fuser", "best single model"
#: With fewer rows of a class than this, a stack is no better than picking.
LEAST_FOR_STACK = 5
#: How sure it must be that another candidate is ahead of the favourite, to take its place.
_SURE = 0.85
_STACK, _PRODUCT, _RRF, _ALONE = map(Fuser, ("stack", "product", "rrf", "avg"))


class Pick(NamedTuple):
    """A fuser, and the columns that it merges."""

    fuser: Fuser
    used: tuple[int, ...]


#: How a candidate is made from some of the labelled rows.
Method = Callable[[Mask], Pick]


class Contest:
    """Scores of which some rows are labelled, and a metric at some (positives, negatives)."""

    def __init__(
        self, scores: Scores, positive: Mask, known: Mask, metric: str, counts: tuple[int, int]
    ) -> None:
        self.scores, self.metric, self.counts = scores, metric, counts
        self._ranks = doubled_ranks(scores)
        self._last = self._ranks
        if scores.missing == "absent":
            self._last = doubled_ranks(replace(scores, missing="last"))
        # In an order that their own cannot change, with the classes apart.
        rows = np.flatnonzero(known)
        self._rows = rows[np.lexsort((*self._ranks[:, rows], positive[rows]))]
        self.labels = positive[self._rows]
        self.rare = int(min(self.labels.sum(), (~self.labels).sum()))
        self._measurer = curve_measurer([metric], counts[1])
        self._fused: dict[Pick, U32s] = {}
        self.every = tuple(range(scores.models))
        self.singles = [Pick(_ALONE, (model,)) for model in self.every]

    def ranking(self, pick: Pick) -> U32s:
        """The labelled rows' doubled ranks among all the rows."""
        if pick in self._fused:
            return self._fused[pick]
        ranks = self._ranks if pick.fuser._rule.skips_absent else self._last
        found = fused_ranks(ranks[list(pick.used)], [pick.fuser])[0, self._rows]
        return found if pick.fuser._rule.learns else self._fused.setdefault(pick, found)

    def value(self, ranking: U32s, rows: Mask | slice = slice(None)) -> list[float]:
        """The metric on some labelled rows, and then the AUC, which settles ties."""
        ranks, labels = midranks(~ranking[rows]), self.labels[rows]
        auc = [measure_ranks(ranks[None], labels, ["auc"]).item()]
        if self.metric == "auc":  # Which no class balance changes.
            return auc
        return self._measurer(rescaled(curve_of(ranks, labels), self.counts)) + auc

    def _in_order(self, picks: Sequence[Pick], rows: Mask) -> list[Pick]:
        return sorted(picks, key=lambda pick: self.value(self.ranking(pick), rows), reverse=True)

    def methods(self, fusers: Sequence[Fuser]) -> dict[str, Method]:
        """Each candidate's method. The favourite comes first."""
        fixed, size = [Pick(fuser, self.every) for fuser in fusers], self.scores.size
        asked = {**_STACK.parameters, "penalty": usual_penalty(self.labels)}

        def stack(rows: Mask) -> Pick:
            ranks = self._last[:, self._rows[rows]]
            weights = learn_stack(asked, ranks, self.labels[rows], size).weights
            return Pick(Fuser(_STACK.name, weights=weights), self.every)

        def few(rows: Mask) -> Pick:
            best = self._in_order(self.singles, rows)[: min(3, len(self.every) - 1)]
            fuser = _RRF if self.scores.missing == "absent" else _PRODUCT
            return Pick(fuser, tuple(sorted(pick.used[0] for pick in best)))

        return (
            ({STACK: stack} if self.rare >= LEAST_FOR_STACK else {})
            | ({FEW: few} if len(self.every) > 2 and self.rare > 1 else {})
            | {FIXED: lambda rows: self._in_order(fixed, rows)[0]}
            | {SINGLE: lambda rows: self._in_order(self.singles, rows)[0]}
        )

    def judged(self, methods: Sequence[Method], seed: int) -> tuple[int, list[U32s]]:
        """The method to recommend, and each one's ranking of rows that it was made without.

        The favourite yields only to one that is probably ahead. That choice is a pick too, so the
        winner's ranking comes from making it anew without each fold.
        """
        count = min(self.rare, 10 if self.rare < 30 else 5)
        luck = np.random.default_rng(seed).random(len(self.labels))
        folds = np.lexsort((luck, self.labels)).argsort() % count

        @functools.cache
        def made_without(*left: int) -> U32s:
            out = np.isin(folds, left)
            return np.array([self.ranking(method(~out))[out] for method in methods])

        def held_out(unseen: set[int]) -> U32s:
            ranks = np.zeros((len(methods), len(folds)), np.uint32)
            for fold in set(range(count)) - unseen:
                left = sorted({fold, *unseen})
                ranks[:, folds == fold] = made_without(*left)[
                    :, folds[np.isin(folds, left)] == fold
                ]
            return ranks

        outer = held_out(set())
        if count < 3:
            return 0, list(outer)
        again = self.resampled(list(outer), seed)
        margins = reach((again - again[:, :1]).var(0), self.rare, 2 * _SURE - 1)

        def winner(ranks: U32s, rows: Mask | slice) -> int:
            values = np.array([self.value(ranking, rows)[0] for ranking in ranks])
            return int(np.where(values - values[0] > margins, values, -np.inf).argmax())

        index, rankings = winner(outer, slice(None)), list(outer)
        anew = np.array([winner(held_out({fold}), folds != fold) for fold in range(count)])
        rankings[index] = outer[anew[folds], np.arange(len(folds))]
        return index, rankings

    def resampled(self, rankings: Sequence[U32s], seed: int) -> F64s:
        """The metric as (resamples, rankings), with the same resamples for all."""
        ranks = [midranks(~ranking) for ranking in rankings]
        counts = None if self.metric == "auc" else self.counts
        return resampled(ranks, self.labels, [self.metric], seed, 400, counts)[..., 0]

    def fusion(self, pick: Pick, typed: Scores, lower: tuple[int, ...]) -> Fusion:
        """A pick, ready to score rows like the `typed` ones."""
        own = typed.rows(np.arange(typed.size))
        if own.missing == "absent" and not pick.fuser._rule.skips_absent:
            own = replace(own, missing="last")
        if own.names and len(set(own.names)) < own.models:
            own = replace(own, names=None)
        models = None if pick.used == self.every else [model + 1 for model in pick.used]
        return Fusion(Recipe(Fuser(pick.fuser, models=models), own, lower))
