"""How each of a fuser's pools should be drawn, found by drawing some trial pools by splitting.

A fuser is computed in one to three *steps*, and each has a pool of weighted rows for the negatives
that a replicate does not hold one by one. `kernels/_thinned` explains pools. A *particle* is one
candidate row, and a *sweep* draws a batch of them at once.

A plan depends on the scenario and the step alone: not on the seed, other fusers or the machine.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from .._base.errors import InputError
from .._base.preparing import preparing
from .._model.correlation import matrices
from .._model.scenario import Scenario
from .._rules.fuser import fused_models
from .._rules.programs import steps_of
from ..kernels._arrays import F64s, I64s
from ..kernels._random import TILE
from ..kernels._thinned.replicates import Job
from ..kernels._thinned.splitting import KEPT_ONE_IN, RESOLUTION, SPLIT, draw_by_splitting
from .constants import make_constants
from .draws import class_dfs
from .options import Options
from .thinned_job import PoolPlan, make_job, make_workspace, plan_pool, run_one

#: The positives move a metric less the more there are, and the pools must move it less still. So a
#: pool may give a rank a relative variance of this over the positives, for each factor e by which
#: the rank is smaller than N. That adds 2% to 8% to the variance of a metric.
_VARIANCE_PER_POSITIVE = 0.05
#: Pools are drawn as for at least so many positives, since their bias grows with their variance.
_FEWEST_POSITIVES = 50
#: Pools are judged at the ranks N / 4, N / 16 and so on, down to this one.
_HIGHEST_RANK = 30

#: Directions are learned from a trial pool with so many particles a level, and judged on another.
_LEARNING_PARTICLES = 2048
#: They serve if they need at most so many rows for each positive. Splitting costs about as much.
_MOST_ROWS_PER_POSITIVE = 1200
#: Rows along directions are cheap, so up to this many, a pool has four times what it needs.
_AMPLE_ROWS = 16_384
#: The share of plain rows, and the shares to try for the direction that is common to all models.
_PLAIN_SHARE, _COMMON_SHARES = 1 / 8, (0, 1 / 4, 1 / 2, 3 / 4, 7 / 8)

#: Splitting is judged by the scatter of so many trial pools, at first of the fewest particles.
_TRIAL_POOLS, _FEWEST_PARTICLES = 16, 1024
#: Below this relative variance, theirs can be trusted to fall as one over the particles.
_TRUSTED_VARIANCE = 0.3
#: A fuser that needs larger trial pools is refused.
LARGEST_TRIAL = 2**19


def splitting_plan(scenario: Scenario, particles: float) -> PoolPlan:
    """More chains find more of a fuser's modes, and longer ones mix better, so both grow."""
    chains = TILE * math.ceil(math.sqrt(particles / _FEWEST_PARTICLES))
    kept_sweeps = math.ceil(particles / chains / KEPT_ONE_IN)
    levels = max(math.log(scenario.negatives / (chains * kept_sweeps * RESOLUTION), SPLIT), 1)
    # A usual level leaves three quarters of its kept rows, so 1.5 is room for twice the levels. The
    # first two keep every sweep, and the kernel wants room for one such level to spare.
    room = chains * kept_sweeps * (3 * KEPT_ONE_IN + math.ceil(1.5 * levels))
    return PoolPlan(chains, KEPT_ONE_IN * kept_sweeps, room)


def _effective_positives(scenario: Scenario) -> float:
    """The positives to plan for: more where their scores spread little, and so move together."""
    return max(scenario.positives / min(float(np.min(scenario.spread)), 1) ** 2, _FEWEST_POSITIVES)


def _judged_ranks(scenario: Scenario) -> tuple[F64s, F64s]:
    """The ranks at which pools are judged, and the relative variance that each may have."""
    depths = math.log(SPLIT) * np.arange(1, math.log(scenario.negatives / _HIGHEST_RANK, SPLIT))
    ranks = scenario.negatives * np.exp(-depths)
    return ranks, _VARIANCE_PER_POSITIVE * depths / _effective_positives(scenario)


def _fewest_particles(scenario: Scenario) -> float:
    """Enough to come upon a negative that two models list, where nothing leads the chains to it."""
    from scipy.special import ndtr, ndtri

    if not scenario.top or scenario.models == 1 or class_dfs(scenario).negative:
        return _FEWEST_PARTICLES
    top = float(np.min(scenario.top))
    pairs = matrices(scenario.correlation, scenario.models)[1][np.triu_indices(scenario.models, 1)]
    correlation = max(pairs.max(), 0)
    # This is about the chance that a negative on one model's list is on another given one's too.
    on_another = ndtr(ndtri(top) * math.sqrt((1 - correlation) / (1 + correlation)))
    on_any_other = min(on_another * (scenario.models - 1), 1)
    listed_twice = scenario.negatives * scenario.models * top * on_any_other / 2
    if listed_twice < 0.1:  # Nine replicates in ten then have none.
        return _FEWEST_PARTICLES
    return max(4 / on_any_other, _FEWEST_PARTICLES)  # A level should meet a few.


class _TrialPool(NamedTuple):
    """A pool that was drawn by splitting."""

    values: I64s  # the distinct ones, in rising order
    ranks: F64s  # the weight below each, with that of the held rows, and then all the weight
    row_values: I64s
    row_weights: F64s
    points: F64s  # (rows, dimensions)


def _trial_pools(
    scenario: Scenario,
    options: Options,
    job: Job,
    index: int,
    plans: list[PoolPlan],
    count: int,
    *,
    points: bool = False,
) -> list[_TrialPool]:
    """Draw some pools of one step, by the last of the plans for the steps up to it."""
    preparing(f"thinning for {options.fusers[0]}")
    plan = plans[-1]
    for at, each in enumerate(plans):
        plan_pool(job, at, each)
    job = job._replace(program=job.program._replace(steps=job.program.steps[: index + 1]))
    most_rows = max(each.most_rows(grown=False) for each in plans)
    space = make_workspace(scenario, job, most_rows, points=points)
    run_one(scenario, options, job, space, 0)  # This draws the held rows, and the first pool.
    pools, chains, found = space.pools, space.chains, []
    memory = space.rows, int(space.held[0]), pools, chains, space.scratch
    for key in range(count):
        if key:
            chain_count, sweeps, room, _, _ = plan
            draw_by_splitting(
                job.population,
                job.program,
                index,
                chain_count,
                sweeps,
                room,
                np.uint64(key),
                *memory,
            )
        size = pools.sizes[index]
        rows = pools.latest_rows[0] if points else 0
        found.append(
            _TrialPool(
                values=pools.values[index, :size].copy(),
                ranks=pools.with_held[index, : size + 1].copy(),
                row_values=chains.row_values[:rows].copy(),
                row_weights=chains.row_weights[:rows].copy(),
                points=pools.points[:, :rows].T.astype(np.float64),
            )
        )
    return found


def _probes(pool: _TrialPool, ranks: F64s) -> I64s:
    """The values that a pool puts at some ranks."""
    return pool.values[pool.ranks[1:].searchsorted(ranks)]


def _dot(points: F64s, axes: F64s) -> F64s:
    """`points @ axes.T`, with the same bits on every CPU."""
    return np.stack([(points * axis).sum(1) for axis in axes], 1)


def _learned_axes(scenario: Scenario, job: Job, pool: _TrialPool, models: list[int]) -> F64s:
    """The mean direction of a pool's higher rows, and then one for each of a step's models.

    A model's is the mean of the rows that it ranks highest, as far as that is a common vector plus
    some of the model's own axis.
    """
    # A model's score is a point's distance along that model's own axis.
    own_axes = np.eye(scenario.models, job.axes.shape[2])
    if job.population.draw.mixing.size:
        _, negatives_factor = job.population.draw.mixing
        own_axes[:, : scenario.models] = negatives_factor
    middle = _probes(pool, np.sqrt([_HIGHEST_RANK * scenario.negatives]))[0]
    points = pool.points[pool.row_values <= middle]
    if len(points) < 2:
        points = pool.points
    # The points are regressed on the axis of the model that scores each highest.
    top_axes = own_axes[models][_dot(points, own_axes[models]).argmax(1)]
    centred = top_axes - top_axes.mean(0)
    slope = (points * centred).sum() / ((centred * centred).sum() or 1)
    common = points.mean(0)
    axes = np.vstack([common, common + slope * (own_axes - top_axes.mean(0))])
    return np.asarray(axes / np.sqrt((axes * axes).sum(1, keepdims=True)))


def _directed_plan(
    scenario: Scenario, job: Job, models: list[int], learning: _TrialPool, judging: _TrialPool
) -> PoolPlan | None:
    """The best plan to draw along directions, if that is cheaper than splitting.

    A rank's variance is a sum over the negatives above it, of one over the chance that each is
    drawn. The pool from splitting stands for those negatives, also where no direction leads.
    """
    axes = _learned_axes(scenario, job, learning, models)
    nominal_ranks, allowed = _judged_ranks(scenario)
    order, probes = judging.row_values.argsort(kind="stable"), _probes(judging, nominal_ranks)
    rows_above = judging.row_values[order].searchsorted(probes, "right")
    ranks = judging.ranks[judging.values.searchsorted(probes, "right")]  # Ties make these larger.
    # How much likelier each row is to be drawn along each direction than as a plain one.
    distances, farthest = _dot(judging.points[order], axes), job.max_distance
    boosts = np.exp(distances.clip(0, farthest) ** 2 / 2) * math.sqrt(2 * math.pi) / farthest
    boosts[(distances < 0) | (distances > farthest)] = 0

    # A sweep has at least four tiles of rows, and eight rows for each model.
    sweep_size, plans = TILE * max(4, math.ceil(8 * len(models) / TILE)), []
    for common_share in _COMMON_SHARES:
        row_counts = np.zeros(len(axes), np.int64)
        row_counts[0] = common_share * sweep_size
        row_counts[1:][models] = (1 - _PLAIN_SHARE - common_share) * sweep_size // len(models)
        plain = sweep_size - row_counts.sum()
        chances = (plain + (boosts * row_counts).sum(1)) / scenario.negatives  # in one sweep
        variances = np.append(0, np.cumsum(judging.row_weights[order] / chances))[rows_above]
        plans.append((math.ceil((variances / ranks**2 / allowed).max()), row_counts))
    sweeps, row_counts = min(plans, key=lambda plan: plan[0])
    if sweeps * sweep_size > _MOST_ROWS_PER_POSITIVE * _effective_positives(scenario):
        return None
    sweeps = max(sweeps, min(4 * sweeps, _AMPLE_ROWS // sweep_size))
    return PoolPlan(sweep_size, sweeps, 0, axes.astype(np.float32), row_counts)


def _pilot(scenario: Scenario, options: Options, job: Job, earlier: list[PoolPlan]) -> PoolPlan:
    """The plan for the next step of a lone fuser, given those of the steps before it."""
    index, fewest = len(earlier), _fewest_particles(scenario)
    if fewest <= LARGEST_TRIAL:
        trial = splitting_plan(scenario, max(fewest, _LEARNING_PARTICLES))
        pools = _trial_pools(scenario, options, job, index, [*earlier, trial], 2, points=True)
        models = fused_models(options.fusers[0], scenario.models)
        if plan := _directed_plan(scenario, job, models, *pools):
            return plan

    particles, (ranks, allowed) = fewest, _judged_ranks(scenario)
    while particles <= LARGEST_TRIAL:
        trial = splitting_plan(scenario, particles)
        first, *others = _trial_pools(
            scenario, options, job, index, [*earlier, trial], _TRIAL_POOLS + 1
        )
        probes = _probes(first, ranks)
        found = [pool.ranks[pool.values.searchsorted(probes, "right")] for pool in others]
        variances = np.log1p(found).var(0, ddof=1)
        if variances.max() <= _TRUSTED_VARIANCE:
            needed = trial.sweep_size * trial.sweeps * (variances / allowed).max()
            return splitting_plan(scenario, max(needed, 2 * fewest))
        particles *= 8
    raise InputError(
        f"the fuser {options.fusers[0]} cannot be thinned here, because the negatives that it "
        'ranks highest cannot be found reliably; use method="dense" and at most 10⁹ observations'
    )


@functools.lru_cache(1024)
def _known_plans(scenario: Scenario, ties: str) -> dict[object, PoolPlan]:
    """What pilots have found for a scenario, by each step's fingerprint and any function."""
    return {}


def plan_pools(scenario: Scenario, options: Options, job: Job) -> int:
    """Tell a job how to draw each of its steps' pools, and return the most rows that one has."""
    if scenario.scores:
        return 0  # Resampled rows stand for all observations.
    known, by_fingerprint = _known_plans(scenario, options.ties), {}
    for fuser in options.fusers:
        alone = Options(
            fusers=(fuser,), seed=0, ties=options.ties, bins="none", method="thinned", common=True
        )
        lone_job = make_job(scenario, alone, make_constants(scenario, alone))
        earlier: list[PoolPlan] = []
        for step in steps_of(lone_job.program):
            key = step.fingerprint, fuser.function
            if key not in known:
                known[key] = _pilot(scenario, alone, lone_job, earlier)
            earlier.append(known[key])
            by_fingerprint[step.fingerprint] = known[key]
    plans = [by_fingerprint[step.fingerprint] for step in steps_of(job.program)]
    for index, plan in enumerate(plans):
        plan_pool(job, index, plan)
    return max((plan.most_rows(grown=True) for plan in plans), default=0)
