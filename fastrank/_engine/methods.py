"""Every way to draw replicates, as one record. No other module knows a method by its name."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._base.limits import MAX_ROWS, MAX_THINNED_POSITIVES
from .._model.scenario import Scenario
from .._rules.metrics import is_own_code, kind_of
from ..kernels._pass.lattice import STREAMS
from ..kernels._thinned.replicates import FIRST_GROWTH, MAX_GROWTH

#: From so many negatives a positive, so many replicates share their negatives. Two lose nothing,
#: since they would mirror each other anyway. More would cost the metrics of the very top.
_RUNS = {1000: 4, 4: 2}
#: So many thinned replicates share their pools.
THINNED_RUN = 32
#: Thinning pays from so many negatives, if there are also so many for each row that it holds.
_FEWEST_TO_THIN, _NEGATIVES_PER_ROW = 10**5, 16
#: Past so many observations thinning is the default. With `until` it is so from the second number,
#: if there are so many negatives for each positive: with fewer, the lattice is as quick.
_THINNED_PAST, _THINNED_UNTIL_FROM, _NEGATIVES_PER_POSITIVE = 10**7, 10**6, 2000
#: The bias of thinning, at first, is at most this share of a replicate's standard deviation.
_AUC_BIAS, _TOP_BIAS = 0.003, 0.01


def head_size(scenario: Scenario) -> int:
    """The negatives that thinning draws one by one at the top of each model, on average.

    Past them, a model's ranks lack the negatives' own scatter. The more positives there are, the
    less they hide that.
    """
    return 128 + scenario.positives // 2


def _thinning_pays(scenario: Scenario) -> bool:
    rows = (
        len(scenario.scores.negative) if scenario.scores else scenario.models * head_size(scenario)
    )
    enough = scenario.negatives >= max(_FEWEST_TO_THIN, _NEGATIVES_PER_ROW * rows)
    return enough and scenario.positives <= MAX_THINNED_POSITIVES


class Method(NamedTuple):
    """All that fastrank knows of a method. Changing a rule here changes what a seed gives."""

    evenly_spread: bool = False  # if so, only its streams are independent, and not its replicates
    ranks_negatives: bool = True
    thins: bool = False  # whether it draws only some of the negatives
    first_look: int = 128  # the replicates after which `until` is first looked at
    nanoseconds: float | None = None  # a score, if the family does not decide that
    #: What it cannot draw of a scenario, if anything.
    objection: Callable[[Scenario], str | None] = lambda scenario: None

    def run_length(self, scenario: Scenario) -> int:
        """How many replicates share their negatives, or their pools."""
        if self.thins:
            return 1 if scenario.scores else THINNED_RUN
        if not (self.evenly_spread and scenario._family.smooth) or scenario._tied:
            return 1
        ratio = scenario.negatives / scenario.positives
        return next((run for least, run in _RUNS.items() if ratio >= least), 1)

    def bias(self, metric: str, replicates: int) -> float:
        """A bound on the bias of a mean, as a share of the replicates' standard deviation."""
        if not self.thins:
            return 0.0
        # This is the mean, over the replicates, of one over the growth of their chains.
        growth = math.sqrt(max(replicates / FIRST_GROWTH, 1))
        shrinkage = max(1.5 / growth - 0.5 / growth**2, 1 / MAX_GROWTH)
        return (_AUC_BIAS if metric == "auc" else _TOP_BIAS) * shrinkage


def _too_large(scenario: Scenario) -> str | None:
    if scenario.observations > MAX_ROWS:
        return (
            f'holds at most {MAX_ROWS:,} observations; method="thinned" takes more, if at most '
            f"{MAX_THINNED_POSITIVES:,} are positive"
        )
    return None


def _not_sparse(scenario: Scenario) -> str | None:
    if scenario._dependent or not scenario._family.smooth:
        return "needs independent binormal or exponential models"
    return "cannot draw ratings or top" if scenario._tied else _too_large(scenario)


METHODS = {
    "dense": Method(objection=_too_large),
    "sparse": Method(ranks_negatives=False, nanoseconds=60, objection=_not_sparse),
    "lattice": Method(evenly_spread=True, objection=_too_large),
    "thinned": Method(evenly_spread=True, thins=True, first_look=STREAMS * THINNED_RUN),
}


def settled_method(
    asked: str | None,
    scenario: Scenario,
    fusers: Sequence[str],
    metrics: Sequence[str],
    until: bool,
) -> str:
    """The method that runs. Where thinning would not pay, the lattice draws everything."""
    size, pays = scenario.observations, _thinning_pays(scenario)
    if asked == "thinned" or (asked is None and size > MAX_ROWS):
        return "thinned" if pays else "lattice"
    if asked is not None:
        return asked
    if pays and not any(kind_of(metric)[0].placed for metric in metrics):
        rare = scenario.negatives >= _NEGATIVES_PER_POSITIVE * scenario.positives
        # Thinning may refuse a user's fuser, so it takes one only where there is no quick way.
        quicker = until and rare and not any(map(is_own_code, fusers))
        if size > _THINNED_PAST or (size >= _THINNED_UNTIL_FROM and quicker):
            return "thinned"
    return "lattice" if until else "dense"
