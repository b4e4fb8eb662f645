"""Ways to make one ranking of some models, judged by nested cross-validation."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from .._base.containers import Mask
from .._rules.fuser import Fuser
from ..kernels._arrays import U32s
from .evidence import Evidence
from .forecast import margins, variances

STACK, FEW, FIXED, SINGLE = "stack", "best few", "best fixed fuser", "best single model"
#: With fewer rows of a class than this, a stack is no better than picking.
LEAST_FOR_STACK = 5
#: How sure it must be that a rival is ahead of the favourite, to take its place.
_SURE = 0.85

#: A way to pick or fit a fuser on the labelled rows that a mask selects.
Strategy = Callable[[Mask], Fuser]


def single_models(data: Evidence) -> list[Fuser]:
    """Each model alone, as a fuser."""
    name = "rrf" if data.scores.missing == "absent" else "avg"
    return [Fuser(name, models=[number]) for number in range(1, data.scores.models + 1)]


def strategies_for(data: Evidence, fixed: Sequence[Fuser]) -> dict[str, Strategy]:
    """The strategies that this many labels allow. The first is the favourite."""
    singles, merge = single_models(data), "rrf" if data.scores.missing == "absent" else "product"

    def best_first(fusers: Sequence[Fuser], rows: Mask) -> list[Fuser]:
        def merit(fuser: Fuser) -> tuple[float, float]:
            ranking = data.ranking(fuser)
            return data.direction * data.value(ranking, rows), data.auc(ranking, rows)

        return sorted(fusers, key=merit, reverse=True)

    def few(rows: Mask) -> Fuser:
        best = best_first(singles, rows)[: min(3, data.scores.models - 1)]
        return Fuser(merge, models=sorted(singles.index(fuser) + 1 for fuser in best))

    found: dict[str, Strategy] = {}
    if data.rarer >= LEAST_FOR_STACK:
        found[STACK] = lambda rows: Fuser("stack", weights=data.stack(rows).weights)
    if data.scores.models > 2 and data.rarer > 1:
        found[FEW] = few
    found[FIXED] = lambda rows: best_first(fixed, rows)[0]
    found[SINGLE] = lambda rows: best_first(singles, rows)[0]
    return found


def nested_cross_validation(
    data: Evidence, strategies: Sequence[Strategy], seed: int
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
    of_gaps = [variances(data, ranking, rankings[0], seed)[1] for ranking in rankings]
    needed = margins(data, of_gaps, 2 * _SURE - 1)

    def winner(ranks: U32s, rows: Mask | slice) -> int:
        values = data.direction * np.array([data.value(ranking, rows) for ranking in ranks])
        return int(np.where(values - values[0] > needed, values, -np.inf).argmax())

    best = winner(rankings, slice(None))
    inner_winners = np.array([winner(held_out_ranks(fold), folds != fold) for fold in range(count)])
    rankings[best] = rankings[inner_winners[folds], np.arange(len(folds))]
    return best, list(rankings)
