"""The arguments of the thinned pass: a scenario's tables, and one thread's memory."""

import math
from typing import NamedTuple

import numpy as np

from .._base.limits import check_memory
from .._model.correlation import matrices
from .._model.scenario import Scenario, models_of
from .._rules.fuser import check_succeeded, make_program
from .._rules.programs import MAX_RESULT_ROWS, steps_of, table_rows
from ..kernels._arrays import F32s, F64s, I64s
from ..kernels._pass.knots import KNOTS, normal_knots
from ..kernels._pass.outputs import NEXT, STOP, TURN
from ..kernels._pass.steps import RANKS, UNIT_SCORES, Program, Step
from ..kernels._random import TILE
from ..kernels._sort.ranking import long_rankings
from ..kernels._sort.scratch import carve, padded, scratch_bytes
from ..kernels._thinned import particles, placing, replicates, rows
from ..kernels._thinned.replicates import MAX_GROWTH, MOST_GROWN, Effort, Job, Workspace
from ..kernels._thinned.splitting import SPLIT
from ..kernels._thinned.state import Chains, Pools, Population, Rows
from .draws import chi_scales, class_dfs, make_draws
from .methods import THINNED_RUN, head_size
from .options import Options
from .outputs import make_outputs, make_recording

#: So many negatives are expected beyond the distance to which rows are drawn along a direction.
_BEYOND_MAX_DISTANCE = 1e-3


def _population(scenario: Scenario, options: Options, constants: F64s) -> Population:
    from scipy.special import ndtr

    draws, df = make_draws(scenario, options, constants), class_dfs(scenario).negative
    # Rounding hides the last bits, in which one platform's library differs from another's.
    mantissas, exponents = np.frexp(ndtr(normal_knots()))
    cdf = np.ldexp(np.rint(mantissas * 2**30) / 2**30, exponents)
    rates = [head_size(scenario) / scenario.negatives]
    rates += [cut for model in models_of(scenario) for cut in model.cuts]
    threshold, *cut_normals = -np.interp(rates, cdf, normal_knots())
    return Population(
        draw=draws.draw._replace(negatives=0),
        sampler=draws.sampler,
        reporting=draws.reporting,
        negatives=scenario.negatives,
        head=head_size(scenario),
        threshold=float(threshold),
        cdf=cdf,
        correlation=matrices(scenario.correlation, scenario.models)[1],
        df=df or 0.0,
        head_scales=chi_scales(df + 1) if df else np.empty(0, np.float32),
        cut_normals=np.array(cut_normals, np.float64),
        tied=bool(scenario.ratings or scenario.top),
    )


def thinned_program(scenario: Scenario, options: Options) -> Program:
    size = scenario.observations
    tables = {
        f: t.knots(f.parameters, size, scenario) for f in options.fusers if (t := f._rule.tables)
    }
    random_ties = options.ties == "random"
    return make_program(
        options.fusers,
        scenario.models,
        size,
        2,
        random_ties,
        tables,
        weighted=True,
        quick=not scenario._tied,
    )


class PoolPlan(NamedTuple):
    """How a pilot found that a step's pool should be drawn. The kernel's `Effort` has the terms."""

    sweep_size: int = 0
    sweeps: int = 0
    room: int = 0
    axes: F32s | None = None
    row_counts: I64s | None = None

    def most_rows(self, grown: bool) -> int:
        """The rows that it may have, at first or once it has grown."""
        growth = (
            min(MAX_GROWTH, MOST_GROWN // max(self.sweep_size * self.sweeps, 1)) if grown else 1
        )
        return (self.room or self.sweep_size * self.sweeps) * max(growth, 1)


def dimensions(scenario: Scenario, options: Options) -> int:
    """A negative's independent normals: for the models, a copula's scale, and a blend's ties."""
    return (
        scenario.models
        + bool(class_dfs(scenario).negative)
        + (2 if options.ties == "random" else 0)
    )


def _is_unshared(step: Step, scenario: Scenario) -> bool:
    """Whether a step's values rest on a replicate's own chances, so that it needs its own pool."""
    if step.reads == RANKS:
        return bool(scenario.ratings)
    # Where the positives and a head are over a hundredth of all, they move a model's moments.
    moves_moments = 100 * (scenario.positives + head_size(scenario)) > scenario.negatives
    return bool(step.reads == UNIT_SCORES or scenario.skew or scenario._tied or moves_moments)


def _head_room(scenario: Scenario) -> int:
    """More than a head will hold: a Poisson count passes it with a chance below 1e-15."""
    return head_size(scenario) + 8 * math.isqrt(head_size(scenario)) + 24


def held_rows(scenario: Scenario) -> int:
    if scenario.scores:
        return scenario.positives + len(scenario.scores.negative)
    expected = scenario.models * head_size(scenario)
    return scenario.positives + expected + 8 * math.isqrt(expected) + 24


def workspace_bytes(scenario: Scenario, steps: int, pooled: int, reads_scores: bool) -> int:
    models, held = scenario.models, held_rows(scenario)
    floats_a_row = (4 if reads_scores else 2) * models + MAX_RESULT_ROWS + 9
    keys = 4 * (models + 1) * max(THINNED_RUN * scenario.positives, held)
    scratch = int(scratch_bytes(max(pooled, held, THINNED_RUN * scenario.positives), models))
    return 8 * floats_a_row * held + keys + (24 * steps + 20) * pooled + scratch


def make_workspace(
    scenario: Scenario, job: Job, pool_rows: int, *, inputs: bool = False, points: bool = False
) -> Workspace:
    """One thread's memory. It can also keep the `inputs` or the `points` of the latest pool."""
    program, population = job.program, job.population
    models, positives, steps = scenario.models, scenario.positives, len(program.steps)
    held, head, table = held_rows(scenario), int(padded(_head_room(scenario))), table_rows(program)
    chains = int(job.efforts[:, 0].max(initial=0))
    pooled = pool_rows + held
    scored = models if any(step.reads != RANKS for step in steps_of(program)) else 0
    check_memory(
        workspace_bytes(scenario, steps, pooled, bool(scored)), "use fewer positives or fusers"
    )
    keys = int(padded(held if scenario.scores else population.draw.run * positives))
    inspected, dimensions = max(models, 2) if inputs else 0, job.axes.shape[2]
    sorted_rows = max(pooled, held, keys)
    return Workspace(
        Rows(
            keys=np.empty((models + 1, keys), np.uint32),
            latents=np.empty((models + 1, head), np.uint32),
            mixed=np.empty((models, head), np.uint32),
            normals=np.empty((models, held)),
            weights=np.ones(held, np.int64),
            table=np.ones((table, padded(held))),
            expected_ranks=np.empty((models, KNOTS), np.float32),
            scores=np.empty((scored, held)),
            scaled=np.empty((scored, held)),
            ends=np.empty((models, np.diff(population.reporting.starts).max() + 2), np.int64),
            unlisted=np.zeros(models),
            nodes=np.empty((2, held + KNOTS + 2)),
            arrivals=np.empty(_head_room(scenario)),
            values=np.empty(held, np.int64),
            order=np.empty(held, np.uint32),
            entries=np.empty(held, np.int64),
            places=np.empty((3, positives), np.int64),
            distinct=np.empty(held, np.int64),
        ),
        Pools(
            sizes=np.zeros(steps, np.int64),
            latest_rows=np.zeros(1, np.int64),
            values=np.empty((steps, pooled), np.int64),
            expected=np.empty((steps, pooled + 1)),
            with_held=np.empty((steps, pooled + 1)),
            scales=np.empty((steps, scored, 2)),
            inputs=np.empty((inspected, pooled)),
            points=np.zeros((dimensions if points else 0, pooled), np.float32),
            sources=np.empty(pooled if inspected else 0, np.int64),
        ),
        Chains(
            states=np.zeros((dimensions, chains), np.float32),
            proposals=np.zeros((dimensions, chains), np.uint32),
            normals=np.empty((models + 1, chains), np.uint32),
            table=np.empty((table, chains)),
            values=np.empty((3, chains), np.int64),
            guides=np.zeros((2, chains), np.float32),
            highest=np.empty(chains, np.float32),
            found=np.empty(chains, np.int64),
            seeds=np.empty((2 * SPLIT * chains + 1, dimensions + 1), np.float32),
            seed_values=np.empty(2 * SPLIT * chains + 1, np.int64),
            row_values=np.empty(pooled, np.int64),
            row_weights=np.empty(pooled),
            row_order=np.empty(pooled, np.uint32),
            spare=np.zeros(TILE * models),
        ),
        held=np.zeros(1, np.int64),
        curve=np.empty((2 * positives + 2, 2)),
        pool_weights=np.zeros(pooled if inspected else 0, np.int64),
        scratch=carve(np.empty(scratch_bytes(sorted_rows, models), np.uint8), sorted_rows),
    )


def make_job(scenario: Scenario, options: Options, constants: F64s) -> Job:
    """A job whose pools are yet to be planned. This compiles or loads its kernels."""
    population, program = (
        _population(scenario, options, constants),
        thinned_program(scenario, options),
    )
    steps = steps_of(program)
    reads_scores, pooled = any(step.reads != RANKS for step in steps), steps and not scenario.scores
    long_rankings.need()
    rows.empirical_normals.need_if(scenario.segments)
    rows.reported.need_if(population.tied)
    placing.broken_tie.need_if(program.random_ties)
    particles.scored_particles.need_if(pooled and reads_scores)
    particles.reported_particles.need_if(pooled and population.tied)
    particles.ranked_by_step.need_if(pooled and any(step.shared for step in steps))
    replicates.split_pools.need_if(pooled)
    replicates.directed_pools.need_if(pooled)
    replicates.drawn_counts.need_if(scenario.scores)
    replicates.resampled_ranks.need_if(scenario.scores)
    replicates.scored_rows.need_if(reads_scores)
    replicates.standardised.need_if(reads_scores)
    efforts = [Effort(0, 0, 0, _is_unshared(step, scenario)) for step in steps]
    directions = len(steps), scenario.models + 1
    return Job(
        population,
        program,
        make_recording(scenario, options),
        efforts=np.array(efforts, np.int64).reshape(-1, len(Effort._fields)),
        axes=np.zeros((*directions, dimensions(scenario, options)), np.float32),
        row_counts=np.zeros(directions, np.int64),
        max_distance=float(
            -np.interp(_BEYOND_MAX_DISTANCE / scenario.negatives, population.cdf, normal_knots())
        ),
    )


def plan_pool(job: Job, index: int, plan: PoolPlan) -> None:
    """Tell a job how to draw one step's pool."""
    job.efforts[index, :3] = plan.sweep_size, plan.sweeps, plan.room
    if plan.axes is not None and plan.row_counts is not None:
        job.axes[index], job.row_counts[index] = plan.axes, plan.row_counts


def run_one(
    scenario: Scenario, options: Options, job: Job, space: Workspace, replicate: int
) -> None:
    """Compute one replicate, for what it leaves in the workspace."""
    outputs = make_outputs(scenario, options, range(replicate, replicate + 1), 1)
    outputs.values.fill(0)  # A pilot may measure only some of the rankers.
    outputs.cursor[[NEXT, STOP, TURN]] = replicate, replicate + 1, 1
    replicates.simulate(job, space, outputs, 0)
    check_succeeded(job.program, options.fusers)
