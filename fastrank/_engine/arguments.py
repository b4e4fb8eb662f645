"""The pass's arguments, and the optional kernels that they call for."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._model.scenario import Scenario
from .._rules.fuser import Fuser, make_program
from .._rules.metrics import BEST, is_own_code, kind_of, metric_rows, ranker_labels
from .._rules.programs import steps_of
from ..kernels._arrays import F64s
from ..kernels._pass import draw as drawing
from ..kernels._pass import fuse, record, replicates, sampling
from ..kernels._pass.draw import Draw
from ..kernels._pass.fuse import Program
from ..kernels._pass.measure import Gauge
from ..kernels._pass.replicates import Buffers, Job, Outputs
from ..kernels._pass.sampling import Sampler
from ..kernels._pass.ties import Reporting
from ..kernels._sort.network import CAPACITY
from ..kernels._sort.ranking import long_rankings
from .bins import rank_edges
from .constants import split_constants
from .draws import keying_of, make_draw
from .options import Options
from .plan import plan_of, rank_shape, shapes, source_of
from .reuse import kept_for_the_last
from .sums import fixed_bits, histogram_density

_NO_EDGES = np.empty(0, np.int64)
#: Rows left between threads' arrays, so that they share no cache line.
_SPACING = 16


class Arguments(NamedTuple):
    """What `simulate_serial` takes, but for the thread."""

    draw: Draw
    sampler: Sampler
    reporting: Reporting
    program: Program
    job: Job
    outputs: Outputs
    buffers: Buffers


@kept_for_the_last
def has_own_code(options: Options) -> bool:
    """Whether any fuser or metric is a user's function, which its label does not pin down."""
    return any(map(is_own_code, (*options.fusers, *options.metrics)))


def _program(
    fusers: tuple[Fuser, ...],
    models: int,
    size: int,
    unit: int,
    random: bool,
    tables: Mapping[Fuser, F64s] | None = None,
) -> Program:
    # A midrank, rounded down, lies within its tie.
    by_rank = {
        fuser: table.astype(np.int64).repeat(unit) for fuser, table in (tables or {}).items()
    }
    program = make_program(fusers, models, size, unit, random, by_rank)
    if any(step.wide for step in steps_of(program)):
        fuse.wide_steps.need()
    return program


def _gauges(
    metrics: tuple[str, ...], fusers: tuple[Fuser, ...], models: int, positives: int, negatives: int
) -> F64s:
    gauges = []
    for metric, (code, limit) in zip(metrics, metric_rows(metrics, negatives), strict=True):
        (kind, argument), bits = kind_of(metric), fixed_bits(metric)
        versus = kind.versus(argument) if kind.versus else BEST
        place = -1 if versus == BEST else ranker_labels(models, fusers).index(versus)
        if bits is None:
            record.exact_sums.need()
        scale = 0 if bits is None else 2.0**bits
        gauges.append(Gauge(code, limit, place, scale, histogram_density(metric, positives)))
    return np.array(gauges, np.float64)


_reusable_program = functools.lru_cache(256)(_program)
_reusable_gauges = functools.lru_cache(256)(_gauges)


def prepare_draw(draw: Draw, sampler: Sampler, source: int) -> None:
    """Compile or load the optional kernels that these draws reach."""
    ranked = draw.run * draw.positives + draw.negatives * (source != replicates.SPARSE)
    for needed, kernel in (
        (source in (replicates.SAMPLED, replicates.SHARED), replicates.sampled_keys),
        (source == replicates.SHARED, replicates.joint_ranks),
        (source == replicates.SHARED, replicates.shared_ranks),
        (source == replicates.SPARSE, replicates.sparse_ranks),
        (ranked > CAPACITY, long_rankings),
        (draw.mixing.size, drawing.correlated),
        (draw.warp.size, drawing.remapped),
        (sampler.shares.size, sampling.subtyped),
        (sampler.rows.size, sampling.resampled),
    ):
        if needed:
            kernel.need()


def _prepare(arguments: Arguments) -> None:
    draw, sampler, _, program, job, outputs, buffers = arguments
    prepare_draw(draw, sampler, job.source)
    for needed, kernel in (
        (job.unit == 2, replicates.tied_ranks),
        (job.curves, replicates.curves),
        (buffers.placed, replicates.placements),
        (buffers.placed, replicates.tests),
        (outputs.histogram.size, replicates.histograms),
        (outputs.counts.shape[1] > program.models, fuse.broken_ties),
    ):
        if needed:
            kernel.need()


def make_arguments(
    scenario: Scenario,
    options: Options,
    constants: F64s,
    replicates: range,
    threads: int = 1,
    scenarios: int = 1,
) -> Arguments:
    """Prepare some replicates, for several threads or else for several scenarios like this one."""
    scores, tables = split_constants(constants, scenario, options)
    size, models, plan = scenario.observations, scenario.models, plan_of(scenario, options)
    unit, shape = 1 + scenario._tied, shapes(options, size, models)
    fusing = options.fusers, models, size, unit, options.ties == "random"
    measuring = options.metrics, options.fusers, models, scenario.positives, scenario.negatives
    own = has_own_code(options)
    program = (
        _program(*fusing, tables) if own or tables or size > 10_000 else _reusable_program(*fusing)
    )
    job = Job(
        source_of(scenario, options),
        plan.size,
        unit,
        plan.size if options.fused_counts or len(options.metrics) > 1 else scenario.positives,
        _gauges(*measuring) if own else _reusable_gauges(*measuring),
        plan.vertices > 0,
        _NO_EDGES if options.bins == "ranks" else rank_edges(options.bins, size),
        options.by_stream,
    )
    rows, sets, spacing = len(replicates) * scenarios, threads * scenarios, _SPACING * (threads > 1)
    ranks = rank_shape(options, scenario.positives, models)
    outputs = Outputs(
        replicates.start,
        np.empty((rows * options.kept.rows, *shape.row)),
        np.empty((rows if options.kept.ranks else 1, *ranks), np.uint32),
        np.zeros((sets, *shape.counts), np.int64),
        np.zeros((sets, shape.moments[0] + spacing // 8, *shape.moments[1:]), np.uint64),
        np.zeros((sets, *shape.histogram), np.int64),
    )
    buffers = Buffers(
        np.empty((threads, plan.scratch), np.uint8),
        np.empty((threads, plan.words), np.uint8),
        *plan.layout,
        np.empty((threads, plan.vertices, 2)),
        np.empty((threads, shape.row[0] + spacing, shape.row[1])),
        np.zeros(4, np.int64),
    )
    drawn = make_draw(scenario, options, scores, keying_of(scenario, scores))
    arguments = Arguments(*drawn, program, job, outputs, buffers)
    _prepare(arguments)
    return arguments
