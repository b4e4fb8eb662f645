"""How far each scenario of a study is to be run next."""

from collections.abc import Callable, Sequence

import numpy as np

from .._analysis.estimates import Estimates
from .._analysis.stopping import Standing, next_count, standing
from .._engine.options import Options
from ..kernels._arrays import I64s, U64s
from .catalogue import Catalogue

_NO_MOMENTS = np.empty(0, np.uint64)


class Rounds:
    """With `until`, a round takes each unfinished scenario to its next look. Else there is one."""

    def __init__(self, catalogue: Catalogue, settled: Sequence[Options]) -> None:
        self._scenarios = list(zip(settled, catalogue.sizes, strict=True))
        #: Each scenario's replicates after the first round.
        self.first = np.array([next_count(*each, _NO_MOMENTS, 0) for each in self._scenarios])
        self._open = np.array([bool(options.until) for options in settled])

    def next(self, done: I64s, moments: Callable[[int], U64s]) -> I64s:
        """Each scenario's replicates after the next round, given a way to its moments so far."""
        wanted: I64s = np.maximum(done, self.first)
        for index in np.flatnonzero(self._open & (done > 0)).tolist():
            wanted[index] = next_count(*self._scenarios[index], moments(index), done.item(index))
        self._open &= wanted > done
        return wanted

    def furthest(self, done: I64s, moments: Callable[[int], U64s]) -> Standing | None:
        """Of the scenarios that `next` left unfinished, the one that is furthest from its goal."""
        found = [
            standing(Estimates(*self._scenarios[index], moments(index), done.item(index)))
            for index in np.flatnonzero(self._open & (done > 0)).tolist()
        ]
        return max(found, key=lambda each: each.reached / each.wanted, default=None)
