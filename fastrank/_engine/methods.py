"""Every way to draw replicates, as one record. No other module knows a method by its name."""

from collections.abc import Callable
from typing import NamedTuple

from .._model.scenario import Scenario

#: Replicates share their negatives in runs of this many, from this many negatives a positive.
_RUN, _RARE = 8, 1000


class Method(NamedTuple):
    """All that fastrank knows of a method."""

    evenly_spread: bool = False  # if so, only its streams are independent, and not its replicates
    ranks_negatives: bool = True
    nanoseconds: float | None = None  # a score, if the family does not decide that
    #: What it cannot draw of a scenario, if anything.
    misfit: Callable[[Scenario], str | None] = lambda scenario: None

    def run(self, scenario: Scenario) -> int:
        """How many replicates share their negatives. Changing it changes the stream."""
        rare = self.evenly_spread and scenario.negatives >= _RARE * scenario.positives
        return _RUN if rare and scenario._family.smooth and not scenario._tied else 1


def _not_sparse(scenario: Scenario) -> str | None:
    if scenario.correlation or not scenario._family.smooth:
        return "needs independent binormal or exponential models"
    return "cannot draw ratings or top" if scenario._tied else None


METHODS = {
    "dense": Method(),
    "sparse": Method(ranks_negatives=False, nanoseconds=60, misfit=_not_sparse),
    "lattice": Method(evenly_spread=True),
}
#: The method of a run of fixed length, and of one that goes on `until` it is precise enough.
DEFAULT_METHOD, DEFAULT_UNTIL_METHOD = "dense", "lattice"
