"""The search for the cascade that does best within a budget.

Every funnel that is tried draws the same positives, so that its neighbours differ from it by little
but their cuts. Cuts are searched on a logarithmic scale, along one direction at a time.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from .._rules.fuser import Fuser

#: Each round of a search multiplies and divides the cuts by one of these.
_FACTORS = 4.0, 2.0, 1.4
#: Funnels whose values are within this share of each other may differ by chance alone.
_NOISE = 0.01
#: After the first round so many orders of models stay in the search, if they are within this share.
_KEPT_ORDERS, _HOPELESS = 3, 0.08
#: A model is also tried after one that costs up to so many times as much.
_ALIKE_COSTS = 2


class Funnel(NamedTuple):
    """The models of some stages, counted from 0, and the cuts between them."""

    models: tuple[int, ...]
    keeps: tuple[int, ...] = ()

    def fuser(self, combine: Fuser | None, names: Sequence[str] | None) -> Fuser:
        """The cascade that it stands for."""
        models = [names[model] if names else model + 1 for model in self.models]
        combine = combine._of_first(len(models)) if combine and self.keeps else None
        return Fuser("cascade", models=models, keep=self.keeps, combine=combine)


def _rounded(count: float, size: int) -> int:
    """A cut from 1 to `size`, rounded down to three digits unless it keeps everything."""
    whole = max(int(count), 1)
    return whole if whole == size else whole - whole % 10 ** max(len(str(whole)) - 3, 0)


class Prices(NamedTuple):
    """Each model's cost for one row, and the length of the list. The sums are exact."""

    costs: tuple[Fraction, ...]
    size: int

    def of(self, funnel: Funnel) -> Fraction:
        """What a funnel costs."""
        rows = zip(funnel.models, (self.size, *funnel.keeps), strict=True)
        return sum((self.costs[model] * count for model, count in rows), Fraction())

    def in_order(self, models: Iterable[int]) -> tuple[int, ...]:
        """Some models from the cheapest to the dearest."""
        return tuple(sorted(models, key=self.costs.__getitem__))

    def swaps(self, models: tuple[int, ...]) -> list[tuple[int, ...]]:
        """The orders in which two neighbours of about the same cost have changed places."""
        return [
            (*models[:at], later, earlier, *models[at + 2 :])
            for at, (earlier, later) in enumerate(itertools.pairwise(models))
            if self.costs[later] <= _ALIKE_COSTS * self.costs[earlier]
        ]

    def fitted(self, models: tuple[int, ...], keeps: Sequence[float], most: Fraction) -> Funnel:
        """The funnel whose cuts are in these proportions, and that costs as near `most` as it can.

        Cuts before free stages stay as they are. The smallest funnel of these models must fit.
        """

        def scaled(factor: float) -> Funnel:
            pairs = zip(models[1:], keeps, strict=True)
            wanted = [keep * factor if self.costs[model] else keep for model, keep in pairs]
            counts = itertools.accumulate(wanted, min, initial=float(self.size))
            return Funnel(models, tuple(_rounded(count, self.size) for count in counts)[1:])

        low, high = -100.0, 100.0
        for _ in range(50):
            middle = (low + high) / 2
            is_within = self.of(scaled(2**middle)) <= most
            low, high = (middle, high) if is_within else (low, middle)
        return scaled(2**low)


class Search:
    """The best funnels for one budget. `merits` values some funnels, of which higher is better."""

    def __init__(
        self, prices: Prices, budget: Fraction, merits: Callable[[Sequence[Funnel]], list[float]]
    ) -> None:
        self._prices, self._budget, self._merits = prices, budget, merits

    def _can_pay_for(self, models: tuple[int, ...]) -> bool:
        return self._prices.of(Funnel(models, (1,) * (len(models) - 1))) <= self._budget

    def _spends_all(self, funnel: Funnel) -> bool:
        """Whether no more is left than the rounding of its cuts explains."""
        first, total = self._prices.of(Funnel(funnel.models[:1])), self._prices.of(funnel)
        return 100 * (self._budget - total) <= self._budget - first

    def _first_guess(self, models: tuple[int, ...]) -> Funnel:
        """Stages that cost money share it equally, and the others cut half way on a log scale."""
        costs, size = [float(self._prices.costs[model]) for model in models[1:]], self._prices.size
        paid = [1 / cost for cost in costs if cost]
        free = len(costs) - len(paid)  # These come first.
        keeps = self._prices.fitted(models, [size] * free + paid, self._budget).keeps[free:]
        middle = math.sqrt(size * max(*keeps, math.sqrt(size), 1))
        return self._prices.fitted(models, [middle] * free + paid, self._budget)

    def first_guesses(self) -> list[Funnel]:
        """A few funnels that show about how well the best will do."""
        every = self._prices.in_order(range(len(self._prices.costs)))
        orders = dict.fromkeys([every[:1], every[:2], every])
        return [self._first_guess(models) for models in orders if self._can_pay_for(models)]

    def _with_cut(self, funnel: Funnel, cut: int, factor: float) -> Funnel:
        """One cut is moved against the others, at the same cost."""
        if factor == 1:
            return funnel
        keeps = [float(keep) for keep in funnel.keeps]
        keeps[cut] *= factor
        if not self._prices.costs[funnel.models[cut + 1]]:
            keeps[:cut] = [max(keep, keeps[cut]) for keep in keeps[:cut]]
        most = self._budget if self._spends_all(funnel) else self._prices.of(funnel)
        return self._prices.fitted(funnel.models, keeps, most)

    def _with_outlay(self, funnel: Funnel, factor: float) -> Funnel:
        """More or less is spent after the first stage. A weak last model may do better on fewer."""
        if factor == 1 or (factor > 1 and self._spends_all(funnel)):
            return funnel
        first = self._prices.of(Funnel(funnel.models[:1]))
        outlay = first + (self._prices.of(funnel) - first) * Fraction(factor)
        return self._prices.fitted(funnel.models, funnel.keeps, min(outlay, self._budget))

    def _best_along(self, moved: Callable[[float], Funnel], factor: float) -> Funnel:
        """The best of the funnels that some powers of a factor give, or the peak among them."""
        tried = {power: moved(factor**power) for power in (0, -1, 1)}
        merits = dict(zip(tried, self._merits(list(tried.values())), strict=True))
        for side in -1, 1:
            # The first round crosses plateaus, in ever longer strides.
            power, slack = side, _NOISE * abs(merits[0]) if factor == _FACTORS[0] else 0
            while merits[power] >= max(merits.values()) - slack and abs(power) < 16:
                if (further := moved(factor ** (2 * power))) == tried[power]:
                    break
                power *= 2
                tried[power], (merits[power],) = further, self._merits([further])
        best = max(merits, key=merits.__getitem__)
        around = [best - 1, best, best + 1]
        if len({tried.get(power, tried[best]) for power in around}) < 3:
            return tried[best]
        before, peak, after = (merits[power] for power in around)
        bend = 2 * peak - before - after
        return moved(factor ** (best + (after - before) / (2 * bend))) if bend else tried[best]

    def _improved(self, funnel: Funnel, factor: float) -> Funnel:
        """One round of the search."""
        is_paid = [self._prices.costs[model] > 0 for model in funnel.models[1:]]
        cuts = list(range(len(is_paid)))
        if 0 < sum(is_paid) <= 2:  # Then the outlay and the other cut settle the last.
            cuts.pop()
        for cut in cuts:
            funnel = self._best_along(partial(self._with_cut, funnel, cut), factor)
        if any(is_paid):
            funnel = self._best_along(partial(self._with_outlay, funnel), factor)
        return funnel

    def _leaders(self, funnels: Sequence[Funnel]) -> list[Funnel]:
        """Those that may yet be the best, with the best first."""
        ranked = sorted(zip(self._merits(funnels), funnels, strict=True), key=lambda p: -p[0])
        least = ranked[0][0] - _HOPELESS * abs(ranked[0][0])
        return [funnel for merit, funnel in ranked[:_KEPT_ORDERS] if merit >= least]

    def _first_round(self, orders: Iterable[tuple[int, ...]]) -> list[Funnel]:
        """A fair funnel for each order of models that the budget allows."""
        guesses = (self._first_guess(own) for own in orders if self._can_pay_for(own))
        return [self._improved(funnel, _FACTORS[0]) for funnel in guesses]

    def _cheapened(self, funnel: Funnel) -> Funnel:
        """The outlay is halved while even a quarter loses nothing, since rare losses go unseen."""
        while True:
            half, quarter = (self._with_outlay(funnel, share) for share in (1 / 2, 1 / 4))
            now, then = self._merits([funnel, quarter])
            if then < now or self._prices.of(half) >= self._prices.of(funnel):
                return funnel
            funnel = half

    def best_by_stages(self) -> list[Funnel]:
        """The best funnel of one stage, of two and so on, for as long as more of them may help."""
        every = range(len(self._prices.costs))
        tried = [Funnel((model,)) for model in every if self._can_pay_for((model,))]
        found, seeds = self._leaders(tried)[:1], tried
        while True:
            orders = {
                self._prices.in_order([*funnel.models, model])
                for funnel in seeds
                for model in set(every) - set(funnel.models)
            }
            if not (tried := self._first_round(sorted(orders))):
                return found
            swaps = self._prices.swaps(self._leaders(tried)[0].models)
            seeds = self._leaders(tried + self._first_round(o for o in swaps if o not in orders))
            for factor in _FACTORS[1:]:
                seeds = [self._improved(funnel, factor) for funnel in seeds]
            found.append(self._cheapened(self._leaders(seeds)[0]))
            fewer, more = self._merits(found[-2:])
            if len(found) > 2 and more <= fewer:
                return found
