"""When a run with `until` has done enough.

It is looked at only after 128, 256, 512... replicates, from its method's first look on. So where
it stops depends on nothing but its draws, and each of its streams is then whole.
"""

import math
from typing import NamedTuple

from .._engine.options import Options, winner_metric
from .._model.scenario import Scenario
from .._rules.metrics import direction, greatest, measured
from ..kernels._arrays import U64s
from .estimates import Estimates, Sizes, critical_t, fuser_pairs

#: The greatest chance that a run, table, map or report calls any lead clear wrongly.
RISK = 0.05


class Standing(NamedTuple):
    """How far a scenario has come with the goal that it is furthest from."""

    goal: str  # a key of `until`
    reached: float  # the largest standard error, or the most that an unsettled lead may be
    wanted: float

    @property
    def met(self) -> bool:
        """Whether it has met all its goals."""
        return self.reached <= self.wanted


def part_of_risk(estimates: Estimates) -> float:
    """The part of the risk that the look at these replicates may use. The parts add up to 1."""
    look = max(estimates.replicates // estimates.options.drawn.first_look, 1).bit_length()
    return 1 / (look * (look + 1))


def _unsettled_lead(estimates: Estimates, metric: str) -> float:
    """The most that the best fuser may lead by, among the fusers that it does not clearly beat."""
    fusers, sign = estimates.fusers, direction(metric)
    best = max(fusers, key=lambda fuser: sign * estimates.mean(metric, fuser))
    risk = RISK * part_of_risk(estimates) / math.comb(len(fusers), 2)
    t = critical_t(estimates.freedom, risk)
    leads = [
        (sign * estimates.mean(metric, best, other), t * estimates.error(metric, best, other))
        for other in fusers
        if other != best
    ]
    return max(0.0 if lead > margin else lead + margin for lead, margin in leads)


def _largest_error(estimates: Estimates, metric: str) -> float:
    """Among the fusers and their differences, or among the models if there are no fusers."""
    models, most = estimates.sizes.models, greatest(metric)
    rankers = estimates.fusers or range(models)
    contrasts = [(a, None) for a in rankers] + fuser_pairs(models, estimates.options.fusers)
    errors = [estimates.error(metric, *contrast) for contrast in contrasts]
    # A metric that has never left an end of its range may yet jump to the other end.
    if math.isfinite(most) and any(estimates.mean(metric, a) in (0, most) for a in rankers):
        errors.append(most / estimates.replicates)
    return max(errors)


def standing(estimates: Estimates) -> Standing:
    """How far a scenario is from its `until`."""
    found = []
    for goal, wanted in estimates.options.until or ():
        if estimates.freedom < 1:
            reached = math.inf
        elif metric := winner_metric(goal):
            reached = _unsettled_lead(estimates, measured(metric, estimates.options.metrics))
        else:
            reached = _largest_error(estimates, goal)
        found.append(Standing(goal, reached, wanted))
    return max(found, key=lambda each: each.reached / each.wanted)


def is_capped(estimates: Estimates) -> bool:
    """Whether a scenario has used all its replicates without reaching its `until`."""
    options = estimates.options
    if not options.until or estimates.replicates < options.replicates:
        return False
    return not standing(estimates).met


def next_count(options: Options, sizes: Sizes | Scenario, moments: U64s, done: int) -> int:
    """The replicates to run to before asking again. It is `done` if the scenario is finished."""
    if not options.until or done >= options.replicates:
        return options.replicates
    first = options.drawn.first_look
    is_a_look = done >= first and done.bit_count() == 1
    if is_a_look and standing(Estimates(options, sizes, moments, done)).met:
        return done
    return min(max(1 << done.bit_length(), first), options.replicates)
