"""How far each scenario of a study is to be run next."""

from collections.abc import Callable

import numpy as np

from .._engine.options import Options
from ..kernels._arrays import I64s, U64s
from .catalogue import Catalogue


class Rounds:
    """A study with a fixed number of replicates has one round."""

    def __init__(self, catalogue: Catalogue, options: Options) -> None:
        self.catalogue, self.options, self.many = catalogue, options, False

    def first(self) -> I64s:
        """The replicates of each scenario after the first round."""
        return np.full(len(self.catalogue), self.options.replicates)

    def next(self, done: I64s, moments: Callable[[int], U64s]) -> I64s:
        """The replicates of each scenario after the next round."""
        return self.first()
