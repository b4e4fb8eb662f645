"""The arguments of the thinned pass: a scenario's tables, its fusers, and their banks' plans."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np

from ..._base.threads import interruptibly
from ..._model.correlation import matrices
from ..._model.curves import Binormal
from ..._model.keying import mixture_normals
from ..._model.scenario import Scenario, models_of
from ..._rules.fuser import check_succeeded, make_program
from ..._rules.programs import needs_of, steps_of, table_rows
from ...kernels._arrays import F32s, F64s, I64s
from ...kernels._jit import needs
from ...kernels._jit.deferred import need
from ...kernels._pass.knots import KNOTS, normal_knots
from ...kernels._pass.outputs import NEXT, STOP, TURN
from ...kernels._pass.steps import RANKS, UNIT_SCORES, Program, Step
from ...kernels._thinned import replicates
from ...kernels._thinned.replicates import Effort, Job, most_growth
from ...kernels._thinned.splitting import KEPT_ONE_IN
from ...kernels._thinned.state import Kinds, Population, Workspace
from ..draws import chi_scales, class_dfs, make_draws
from ..methods import head_size
from ..options import Options
from ..outputs import make_outputs, make_recording
from .memory import Extent

#: So many negatives are expected beyond the distance to which rows are drawn along a direction.
_BEYOND_MAX_DISTANCE = 1e-3
#: A replicate that has at most so many scores, with those of its banks, takes about 20 ms.
_BRIEF_SCORES = 2**21


class BankPlan(NamedTuple):
    """How one kind of negative is drawn for a step. `Effort` and `Directions` have the terms."""

    sweep_size: int = 0
    sweeps: int = 0
    room: int = 0
    axes: F32s = np.empty((0, 1), np.float32)
    row_counts: I64s = np.empty(0, np.int64)

    @property
    def particles(self) -> int:
        """The rows that are drawn, in all or, by splitting, at each level."""
        return self.sweep_size * self.sweeps


#: A step's plan for each kind of negative.
StepPlan = Sequence[BankPlan]


def _normal_cdf() -> F64s:
    """The distribution function at its knots, as exact in one tail as in the other."""
    from scipy.special import ndtr

    # Rounding hides the last bits, in which one platform's library differs from another's.
    mantissas, exponents = np.frexp(ndtr(normal_knots()[: KNOTS // 2]))
    lower = np.ldexp(np.rint(mantissas * 2**30) / 2**30, exponents)
    return np.concatenate([lower, [0.5], 1 - lower[::-1]])


def _kinds(scenario: Scenario, constants: F64s, cdf: F64s, threshold: float) -> Kinds:
    models, knots = models_of(scenario), normal_knots()
    counts = scenario.negatives * np.array([share for share, _ in models[0].negatives])
    if len(counts) == 1:
        in_heads = np.full((1, len(models)), float(head_size(scenario)))
        no_warps = np.empty((0, 0, 0), np.float32)
        return Kinds(counts, in_heads, no_warps, np.empty((0, 0, 0)), np.empty((0, 0)))
    by_model = mixture_normals(models, constants)
    warps = np.stack([each.of_kinds for each in by_model], axis=1)
    latents = np.array([[np.interp(threshold, warp, knots) for warp in own] for own in warps])
    in_heads = counts[:, None] * np.interp(-latents, knots, cdf)
    steps = np.array([each.steps for each in by_model])
    unwarps = np.array([np.interp(knots, among_all, ordinary) for ordinary, among_all in steps])
    return Kinds(counts, in_heads, warps, steps, unwarps)


def _population(scenario: Scenario, options: Options, constants: F64s) -> Population:
    draws, df = make_draws(scenario, options, constants), class_dfs(scenario).negative
    models, cdf = models_of(scenario), _normal_cdf()

    def normals_with(shares_above: Sequence[float]) -> F64s:
        return np.asarray(-np.interp(shares_above, cdf, normal_knots()))

    tops = [model.top if model.top and model.top < 0.5 else 0.0 for model in models]
    threshold = normals_with([head_size(scenario) / scenario.negatives]).item()
    cuts = [rate for model in models if model.cuts for rate in model.rates_at_cuts()[1]]
    return Population(
        draw=draws.draw._replace(negatives=0),
        sampler=draws.sampler,
        reporting=draws.reporting,
        negatives=scenario.negatives,
        kinds=_kinds(scenario, constants, cdf, threshold),
        head=head_size(scenario),
        threshold=threshold,
        cdf=cdf,
        correlation=matrices(scenario.correlation, scenario.models)[1],
        df=df or 0.0,
        head_scales=chi_scales(df + 1) if df else np.empty(0, np.float32),
        cut_normals=normals_with(cuts),
        guide_caps=normals_with(tops).astype(np.float32),
        tied=bool(scenario.ratings or scenario.top),
    )


def _program(scenario: Scenario, options: Options) -> Program:
    size, fusers = scenario.observations, options.fusers
    tables = {f: t.knots(f.parameters, size, scenario) for f in fusers if (t := f._rule.tables)}
    random_ties, quick = options.ties == "random", not scenario._tied
    return make_program(
        fusers,
        scenario.models,
        size,
        2,
        random_ties,
        tables,
        names=scenario.names,
        weighted=True,
        quick=quick,
    )


def _dimensions(scenario: Scenario, options: Options) -> int:
    """A negative's independent normals: for the models, a copula's scale, and a blend's ties."""
    for_ties = 2 if options.ties == "random" else 0
    return scenario.models + bool(class_dfs(scenario).negative) + for_ties


def _is_unshared(step: Step, scenario: Scenario) -> bool:
    """Whether a step's values rest on a replicate's own chances, so that it needs its own bank."""
    if step.reads == RANKS:
        return bool(scenario.ratings)
    if step.gate >= 0:
        return scenario._tied
    # Where the positives and a head are over a hundredth of all, they move a model's moments.
    moves_moments = 100 * (scenario.positives + head_size(scenario)) > scenario.negatives
    sizes = scenario.positives, scenario.negatives, head_size(scenario)
    moves_moments |= any(model.curve.has_weighty_outliers(*sizes) for model in models_of(scenario))
    # The range of normal scores varies by about 2%, unless the positives' spread further.
    curves = [curve for model in models_of(scenario) for curve in model.curves]
    is_normal = all(isinstance(curve, Binormal) and curve.spread <= 1 for curve in curves)
    moves_range = step.reads == UNIT_SCORES and not is_normal
    return bool(moves_range or moves_moments or scenario.skew or scenario._tied)


def _reads_scores(program: Program) -> bool:
    return any(step.reads != RANKS for step in steps_of(program))


def make_job(scenario: Scenario, options: Options, constants: F64s) -> Job:
    """A job that draws no banks yet. This compiles or loads its optional kernels."""
    population, program = _population(scenario, options, constants), _program(scenario, options)
    steps, (recording, of_recording) = steps_of(program), make_recording(scenario._outline, options)
    banks = needs.BANKS if steps and not scenario.scores else 0
    need(needs.LONG_LISTS | banks | needs_of(program) | of_recording)
    beyond = _BEYOND_MAX_DISTANCE / np.maximum(population.kinds.counts, 1)
    shape = len(steps), len(beyond)
    return Job(
        population,
        program,
        recording,
        unshared=np.array([_is_unshared(step, scenario) for step in steps], np.int64),
        efforts=np.zeros((*shape, len(Effort._fields)), np.int64),
        axes=np.zeros((*shape, 0, _dimensions(scenario, options)), np.float32),
        row_counts=np.zeros((*shape, 0), np.int64),
        max_distances=-np.interp(beyond, population.cdf, normal_knots()),
    )


def with_plans(job: Job, plans: Sequence[StepPlan]) -> tuple[Job, Extent]:
    """A job for as many of its steps as there are plans, and the workspace that it needs."""
    steps, (_, kinds, _, dimensions) = len(plans), job.axes.shape
    every = [plan for of_step in plans for plan in of_step]
    directions = max((len(plan.axes) for plan in every), default=0)
    job = job._replace(
        program=job.program._replace(steps=job.program.steps[:steps]),
        efforts=np.zeros_like(job.efforts[:steps]),
        axes=np.zeros((steps, kinds, directions, dimensions), np.float32),
        row_counts=np.zeros((steps, kinds, directions), np.int64),
    )
    grown = [0] * steps
    for index, of_step in enumerate(plans):
        for kind, plan in enumerate(of_step):
            job.efforts[index, kind] = Effort(plan.sweep_size, plan.sweeps, plan.room)
            job.axes[index, kind, : len(plan.axes)] = plan.axes
            job.row_counts[index, kind, : len(plan.axes)] = plan.row_counts
            grown[index] += (plan.room or plan.particles) * most_growth(plan.particles)
    width = max((plan.sweep_size for plan in every), default=0)
    sizes = max(grown, default=0), width, dimensions, table_rows(job.program) - job.program.models
    return job, Extent(steps, _reads_scores(job.program), *sizes)


def is_brief(job: Job, space: Workspace, options: Options) -> bool:
    """Whether a bundle of a job takes under a second. Of a user's own code, nobody knows."""
    efforts = Effort(*job.efforts.T)
    banked = np.maximum(efforts.sweep_size * efforts.sweeps, efforts.room * KEPT_ONE_IN).sum()
    held = space.rows.values.size * (1 + len(job.program.steps))
    is_small = (banked + held) * job.program.models <= _BRIEF_SCORES
    return bool(is_small and not job.unshared.any() and not options.has_own_code)


def run_kernel(
    kernel: Any, calls: Sequence[tuple[Any, ...]], spaces: Sequence[Workspace], brief: bool
) -> None:
    """Call a kernel with some sets of arguments at once, so that Ctrl-C is soon heard."""
    if brief and len(calls) == 1:  # Waking another core can take longer than such a call.
        kernel(*calls[0])
        return
    if not kernel.overloads:  # A helper thread could not be stopped while it compiles.
        kernel.compile(tuple(map(numba.typeof, calls[0])))

    def interrupt() -> None:
        for space in spaces:
            space.interrupted[0] = 1

    interruptibly(kernel, calls, interrupt)


def run_one(
    scenario: Scenario, options: Options, job: Job, space: Workspace, replicate: int
) -> None:
    """Compute one replicate, for what it leaves in the workspace."""
    outputs = make_outputs(scenario._outline, options, range(replicate, replicate + 1), 1)
    outputs.values.fill(0)  # A tuner may measure only some of the rankers.
    outputs.cursor[[NEXT, STOP, TURN]] = replicate, replicate + 1, 1
    run_kernel(
        replicates.simulate, [(job, space, outputs, 0)], [space], is_brief(job, space, options)
    )
    check_succeeded(job.program, options.fusers)
