"""How far each scenario of a study is to be run next."""

from collections.abc import Callable

import numpy as np

from .._analysis.estimates import Sums
from .._analysis.stopping import Standing, next_count, standing
from .._engine.options import Options
from ..kernels._arrays import I64s, U64s
from .catalogue import Catalogue


class Rounds:
    """With `until`, a round takes each unfinished scenario to its next look. Else there is one."""

    def __init__(self, catalogue: Catalogue, options: Options) -> None:
        self.catalogue, self.options = catalogue, options
        self._finished = np.zeros(len(catalogue), bool)

    def first(self) -> I64s:
        """Each scenario's replicates after the first round."""
        return np.full(len(self.catalogue), next_count(self.options, 1, np.empty(0, np.uint64), 0))

    def next(self, done: I64s, moments: Callable[[int], U64s]) -> I64s:
        """Each scenario's replicates after the next round, given a way to its moments so far."""
        if not self.options.until:
            return self.first()
        wanted = np.where(done > 0, done, self.first())
        for index in np.flatnonzero((done > 0) & ~self._finished).tolist():
            models = self.catalogue.models.item(index)
            wanted[index] = next_count(self.options, models, moments(index), done.item(index))
        self._finished = wanted == done
        return wanted

    def furthest(self, done: I64s, moments: Callable[[int], U64s]) -> Standing | None:
        """Of the scenarios that `next` left unfinished, the one that is furthest from its goal."""
        options, models = self.options, self.catalogue.models
        found = [
            standing(options.until, Sums.of(options, models.item(i), moments(i), done.item(i)))
            for i in np.flatnonzero((done > 0) & ~self._finished).tolist()
            if options.until
        ]
        return max(found, key=lambda each: each.reached / each.wanted, default=None)
