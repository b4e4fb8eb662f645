"""When a run with `until` has done enough.

It is looked at only after 128, 256, 512... replicates. So where it stops depends on nothing but
its draws, and each of a lattice's streams is then whole.
"""

import math
from typing import NamedTuple

from .._engine.options import WINNER, Options, Until
from .._model.scenario import Scenario
from .._rules.metrics import greatest
from ..kernels._arrays import U64s
from .estimates import Moments, Sums, pairs_of, reach

FIRST_LOOK = 128
#: At most this is the chance that a winner which is called clear at any look is not the best.
WRONG_WINNERS = 0.05


class Standing(NamedTuple):
    """How far a scenario has come with the goal that it is furthest from."""

    goal: str  # a metric, or WINNER
    reached: float  # the largest standard error, or the most that an unsettled lead may be
    wanted: float

    @property
    def met(self) -> bool:
        """Whether it has met them all."""
        return self.reached <= self.wanted


def winner_chance(replicates: int, fusers: int) -> float:
    """The part of `WRONG_WINNERS` that one pair of fusers may use at one look."""
    look = max(replicates // FIRST_LOOK, 1).bit_length()
    return WRONG_WINNERS / (look * (look + 1)) / math.comb(fusers, 2)


def _unsettled(sums: Sums) -> float:
    moments, fusers = Moments(sums, "auc"), range(sums.models, sums.models + len(sums.fusers))
    best = max(fusers, key=lambda fuser: moments.estimate(fuser)[0])
    errors = reach(sums.freedom, winner_chance(sums.replicates, len(fusers)))
    leads = [moments.estimate(best, other) for other in fusers if other != best]
    return max(0.0 if lead > errors * se else lead + errors * se for lead, se in leads)


def _largest_error(sums: Sums, metric: str) -> float:
    """Among the fusers and their differences, or among the models if there are no fusers."""
    moments, models = Moments(sums, metric), sums.models
    rankers = range(models, models + len(sums.fusers)) or range(models)
    errors, most = (
        [moments.estimate(*pair)[1] for pair in pairs_of(models, sums.fusers)],
        greatest(metric),
    )
    for mean, se in map(moments.estimate, rankers):
        # A metric that has never left an end of its range may yet do so, as if once in these.
        stuck = not se and mean in (0, most) and math.isfinite(most)
        errors.append(most / sums.replicates if stuck else se)
    return max(errors)


def standing(until: Until, sums: Sums) -> Standing:
    """How far some sums are from `until`."""
    if sums.freedom < 1:
        return Standing(until[0][0], math.inf, until[0][1])
    found = [
        Standing(goal, _unsettled(sums) if goal == WINNER else _largest_error(sums, goal), wanted)
        for goal, wanted in until
    ]
    return max(found, key=lambda each: each.reached / each.wanted)


def next_count(options: Options, sizes: Scenario | int, moments: U64s, done: int) -> int:
    """The replicates to run to before asking again. It is `done` if the scenario is finished."""
    if not options.until or done >= options.replicates:
        return options.replicates
    models = sizes if isinstance(sizes, int) else sizes.models
    looked_at = done >= FIRST_LOOK and done.bit_count() == 1
    if looked_at and standing(options.until, Sums.of(options, models, moments, done)).met:
        return done
    return min(max(1 << done.bit_length(), FIRST_LOOK), options.replicates)
