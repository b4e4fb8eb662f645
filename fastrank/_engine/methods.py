"""Every way to draw replicates, as one record. No other module knows a method by its name."""

from collections.abc import Callable
from typing import NamedTuple

from .._model.scenario import Scenario

#: From so many negatives a positive, so many replicates share their negatives. Two lose nothing,
#: since they would mirror each other anyway. More would cost the metrics of the very top.
_RUNS = {1000: 4, 4: 2}


class Method(NamedTuple):
    """All that fastrank knows of a method."""

    evenly_spread: bool = False  # if so, only its streams are independent, and not its replicates
    ranks_negatives: bool = True
    thinning: bool = False
    nanoseconds: float | None = None  # a score, if the family does not decide that
    #: What it cannot draw of a scenario, if anything.
    misfit: Callable[[Scenario], str | None] = lambda scenario: None

    def thins(self, scenario: Scenario) -> bool:
        """Whether it draws only some of this scenario's negatives."""
        return False

    def run(self, scenario: Scenario) -> int:
        """How many replicates share their negatives. Changing it changes the stream."""
        if not (self.evenly_spread and scenario._family.smooth) or scenario._tied:
            return 1
        ratio = scenario.negatives / scenario.positives
        return next((run for least, run in _RUNS.items() if ratio >= least), 1)


def _not_sparse(scenario: Scenario) -> str | None:
    if scenario._dependent or not scenario._family.smooth:
        return "needs independent binormal or exponential models"
    return "cannot draw ratings or top" if scenario._tied else None


METHODS = {
    "dense": Method(),
    "sparse": Method(ranks_negatives=False, nanoseconds=60, misfit=_not_sparse),
    "lattice": Method(evenly_spread=True),
}
#: The method of a run of fixed length, and of one that goes on `until` it is precise enough.
DEFAULT_METHOD, DEFAULT_UNTIL_METHOD = "dense", "lattice"
