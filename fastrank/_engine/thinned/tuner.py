"""Choose how to draw each of a fuser's banks, and check that choice.

A fuser is computed in a few *steps*, and each has a bank of weighted rows for the negatives
that a replicate does not hold one by one. There are two ways to draw one, with different faults.

- Along *directions* it is quick, but blind to a region of high values that lies near none of them.
- By *splitting* it follows any shape, but is blind to a region that no likelier one leads to.

Neither can see its own fault, so each is judged on rows that were found in another way. *Scouts*
search for regions whatever their mass, and a trial bank along their directions weighs them. A
mixture of directions must be precise on those rows and on rows from splitting. Splitting must find
as many negatives near each direction as that bank does. If neither passes, the fuser is refused.

A plan depends on the scenario and the step alone: not on the seed, other fusers or the machine.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._base.errors import InputError
from ..._model.scenario import Scenario
from ..._rules.programs import steps_of
from ...kernels._arrays import F32s, F64s
from ...kernels._random import TILE
from ...kernels._thinned.gates import follows_model
from ...kernels._thinned.replicates import Job
from ...kernels._thinned.splitting import KEPT_ONE_IN, RESOLUTION, SPLIT
from ..methods import FEWEST_POSITIVES, effective_positives, head_size
from ..options import Options
from .checkpoints import Checkpoints, checkpoints
from .job import BankPlan, StepPlan, make_job
from .mixture import (
    Mixture,
    distances_along,
    evenly,
    fit_mixture,
    learned_axes,
    rows_needed,
    widened,
)
from .scouting import scouted_axes
from .trials import Sample, Trial

#: The first directions are learned from a bank with so many particles a level.
_LEARNING_PARTICLES = 2048
#: Directions serve at once if they need so many rows for each positive, which is about what
#: splitting costs. They never serve if they need more than the second number.
_CHEAP_ROWS, _MOST_ROWS = 1200, 40_000
#: Rows along directions are cheap, so up to this many, a bank has four times what it needs.
_AMPLE_ROWS = 16_384
#: A bank that checks has at least so many rows, and up to the second number if there are many
#: directions. It also has this share of the rows that a mixture needs for the fewest positives.
_CHECKING_ROWS, _MOST_CHECKING_ROWS, _CHECKED_SHARE = 8192, 65_536, 1 / 4
#: Splitting is judged by so many trial banks. Each attempt has these particles a level.
_TRIAL_BANKS, PARTICLES_BY_ATTEMPT = 16, (2**10, 2**10, 2**13, 2**16, 2**19)
#: Below this relative variance, theirs can be trusted to fall as one over the particles.
_TRUSTED_VARIANCE = 0.3
#: Splitting fails if it lacks regions that hold this share of the observations above a value.
_MOST_MISSED = 0.03
#: Up to so many negatives nothing is refused, since a bank can have a plain row for each.
_MOST_PLAIN_ROWS = 10**7
#: A kind of negative needs no tuner if it is at most so many times as large as the heads. It has
#: the second number of plain rows for each of its members.
_SMALL_KIND, _ROWS_FOR_EACH = 3, 8


class _Offer(NamedTuple):
    """A plan that has passed its check, and about how many rows it evaluates."""

    cost: float
    plan: BankPlan


def _levels(negatives: float, rows_a_level: int) -> float:
    return max(math.log(negatives / (rows_a_level * RESOLUTION), SPLIT), 1)


def splitting_plan(negatives: float, particles: float) -> BankPlan:
    """More chains find more of a fuser's modes, and longer ones mix better, so both grow."""
    chains = TILE * math.ceil(math.sqrt(particles) / 32)
    kept_sweeps = math.ceil(particles / chains / KEPT_ONE_IN)
    rows = chains * kept_sweeps
    # A usual level leaves three quarters of its kept rows, so 1.5 is room for twice the levels. The
    # first two keep every sweep, and the kernel wants room for one such level to spare.
    room = rows * (3 * KEPT_ONE_IN + math.ceil(1.5 * _levels(negatives, rows)))
    return BankPlan(chains, KEPT_ONE_IN * kept_sweeps, room)


def _directed_cost(mixture: Mixture, rows: float) -> float:
    """A row's weight takes time for each direction, and every row is sorted."""
    return rows * (1 + len(mixture.axes) / 32)


def _counts_by_direction(axes: F32s, sample: Sample, terms: F64s, marks: Checkpoints) -> F64s:
    """As `sample.sums_through`, as (checkpoints, directions), for the rows nearest to each."""
    nearest = distances_along(axes, sample.points).argmax(0)[: len(terms)]
    cells = marks.values.searchsorted(sample.values) * len(axes) + nearest
    sums = np.bincount(cells, terms, (len(marks.values) + 1) * len(axes))
    return np.asarray(sums.reshape(-1, len(axes))[:-1].cumsum(0))


def _missed_shares(banks: Sequence[Sample], check: Sample, axes: F32s, marks: Checkpoints) -> F64s:
    """As (checkpoints, directions), the share of a rank that a check finds and some banks lack.

    Totals would hide a small region in the noise of the large ones, so each direction's rows are
    compared apart. A standard error is taken off the check, and two are added to the banks.
    """
    found = np.array([_counts_by_direction(axes, bank, bank.weights, marks) for bank in banks])
    at_most = found.mean(0) + 2 * found.std(0) / math.sqrt(len(banks))
    at_least = _counts_by_direction(axes, check, check.weights, marks)
    at_least -= np.sqrt(_counts_by_direction(axes, check, check.weights**2, marks))
    return np.asarray(np.maximum(at_least - 2 * at_most, 0) / marks.ranks[:, None])


def _misses_a_region(
    trial: Trial, banks: Sequence[Sample], check: Sample, axes: F32s, marks: Checkpoints
) -> bool:
    """Whether some banks lack what a check finds, and what a second one finds in the same places.

    Among many directions, a few heavy rows raise a false alarm somewhere by chance.
    """
    missed = _missed_shares(banks, check, axes, marks)
    if missed.sum(1).max(initial=0) <= _MOST_MISSED:
        return False
    is_suspect = missed.max(0) > _MOST_MISSED / len(axes)
    second = trial.sample(evenly(axes[is_suspect]).plan(_MOST_CHECKING_ROWS))
    missed = _missed_shares(banks, second, axes, marks)[:, is_suspect]
    return bool(missed.sum(1).max() > _MOST_MISSED)


def _splitting_offer(
    trial: Trial, particles: int, checks: Sequence[tuple[F32s, Sample]], marks: Checkpoints
) -> _Offer | None:
    """A plan to split, if trial banks agree with each other and with some checks along axes."""
    plan, held = splitting_plan(trial.negatives, particles), 1 + trial.held_through(marks.values)
    banks: list[Sample] = []
    for count, leniency in (_TRIAL_BANKS // 4, 5), (_TRIAL_BANKS, 1):  # Most failures show early.
        banks += [trial.sample(plan) for _ in range(count - len(banks))]
        variances = np.log([held + bank.counts(marks.values) for bank in banks]).var(0, ddof=1)
        if variances.max(initial=0) > leniency * _TRUSTED_VARIANCE:
            return None
    if any(_misses_a_region(trial, banks, check, axes, marks) for axes, check in checks):
        return None
    needed = plan.particles * (variances * marks.ranks**2 / marks.allowed).max(initial=0)
    plan = splitting_plan(trial.negatives, max(needed, 2 * particles))
    return _Offer(plan.particles * _levels(trial.negatives, plan.particles // KEPT_ONE_IN), plan)


def _plain_plan(rows: float) -> BankPlan:
    return evenly(np.empty((0, 1), np.float32)).plan(rows)


def _tuned_plan(trial: Trial) -> BankPlan:
    """The cheapest plan that passes its check. Each attempt builds on what the last one found."""
    negatives, positives = trial.negatives, effective_positives(trial.scenario)
    learning, judging = (
        trial.sample(splitting_plan(negatives, _LEARNING_PARTICLES)) for _ in range(2)
    )
    samples, first_axes = [learning], learned_axes(trial, learning)
    marks = checkpoints(trial, [judging, learning])
    mixture = fit_mixture(trial, first_axes, first_axes[:0], samples, marks)
    checks: list[tuple[F32s, Sample]] = []
    offers: list[_Offer] = []
    splitting, promised = None, 0.0
    for attempt, particles in enumerate(PARTICLES_BY_ATTEMPT):
        wider = widened(mixture, scouted_axes(trial, marks, mixture.axes, attempt))
        checked = min(max(512 * len(wider.axes), _CHECKING_ROWS), _MOST_CHECKING_ROWS)
        if promised <= _MOST_ROWS * positives:
            checked = max(
                checked, int(2 * _CHECKED_SHARE * promised * FEWEST_POSITIVES / positives)
            )
        check = trial.sample(wider.plan(checked))
        checks.append((wider.axes, check))
        samples.append(check)
        marks = checkpoints(trial, [judging, *samples])

        rows = rows_needed(trial, mixture, [judging, check], marks)
        is_checked = checked >= _CHECKED_SHARE * rows * FEWEST_POSITIVES / positives
        if is_checked and rows <= _MOST_ROWS * positives:
            plan = mixture.plan(max(rows, min(4 * rows, _AMPLE_ROWS)))
            if rows <= _CHEAP_ROWS * positives:
                return plan
            offers.append(_Offer(_directed_cost(mixture, rows), plan))

        mixture = fit_mixture(trial, first_axes, wider.axes[len(first_axes) :], samples, marks)
        promised = rows_needed(trial, mixture, [judging, *samples], marks)
        is_promising = promised <= _CHEAP_ROWS * positives and attempt < 2
        if not (splitting or is_promising or (offers and attempt > 2)):
            splitting = _splitting_offer(trial, particles, checks, marks)
            offers += [splitting] if splitting else []
        if offers and min(offer.cost for offer in offers) < 2 * _directed_cost(mixture, promised):
            break
    if offers:
        return min(offers, key=lambda offer: offer.cost).plan
    if negatives <= _MOST_PLAIN_ROWS:
        return _plain_plan(negatives)
    raise InputError(
        f"the fuser {trial.fuser} cannot be thinned here, because the negatives that it ranks "
        'highest cannot be found reliably; use method="dense" and at most 10⁹ observations'
    )


@functools.lru_cache(1024)
def _known_plans(scenario: Scenario, ties: str) -> dict[object, StepPlan]:
    """What tuners have found for a scenario, by each step's fingerprint and any function."""
    return {}


def _step_plan(scenario: Scenario, alone: Options, job: Job, earlier: list[StepPlan]) -> StepPlan:
    if follows_model(job.population, steps_of(job.program)[len(earlier)]):
        return ()
    small = _SMALL_KIND * scenario.models * head_size(scenario)
    return [
        _tuned_plan(Trial(scenario, alone, job, earlier, kind))
        if count > small
        else _plain_plan(_ROWS_FOR_EACH * count)
        for kind, count in enumerate(job.population.kinds.counts.tolist())
    ]


def plan_banks(scenario: Scenario, options: Options, job: Job, constants: F64s) -> list[StepPlan]:
    """How to draw the bank of each of a job's steps."""
    if scenario.scores:
        return [()] * len(job.program.steps)  # Resampled rows stand for all observations.
    known, by_fingerprint = _known_plans(scenario, options.ties), {}
    for fuser in options.fusers:
        alone = Options(
            fusers=(fuser,), seed=0, ties=options.ties, bins="none", method="thinned", common=True
        )
        lone_job, earlier = make_job(scenario, alone, constants), list[StepPlan]()
        for step in steps_of(lone_job.program):
            key = step.fingerprint, fuser.function
            if key not in known:
                known[key] = _step_plan(scenario, alone, lone_job, earlier)
            earlier.append(known[key])
            by_fingerprint[step.fingerprint] = known[key]
    return [by_fingerprint[step.fingerprint] for step in steps_of(job.program)]
