"""Prepare the dense pass, which ranks every observation or, for `sparse`, the positives alone."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._base.limits import MAX_GRADES
from .._base.threads import on_plain_threads, pool_is_safe
from .._model.scenario import Scenario, models_of
from .._rules import cascade
from .._rules.fuser import make_program
from .._rules.metrics import kind_of
from .._rules.programs import MAX_RESULT_ROWS, steps_of
from ..kernels._arrays import F64s
from ..kernels._pass import fuse, replicates, steps
from ..kernels._pass.counting import OBSERVATIONS_PER_POSITIVE, exact_products
from ..kernels._pass.outputs import Outputs
from ..kernels._pass.replicates import EVERY_THREAD, PLAIN, SAMPLED, SHARED, SPARSE, Buffers, Job
from ..kernels._pass.steps import Program
from ..kernels._pass.ties import tie_room
from ..kernels._sort.network import CAPACITY
from ..kernels._sort.ranking import long_rankings
from ..kernels._sort.scratch import padded, scratch_bytes
from .constants import split_constants
from .draws import make_draws
from .options import Options
from .outputs import make_recording


class _Layout(NamedTuple):
    """The sizes of one thread's buffers. The kernel's `Buffers` says what they are for."""

    size: int  # the observations that the kernel holds for each model
    width: int
    table_rows: int
    placement_rows: int
    joint_width: int
    words: int
    vertices: int
    score_rows: int


def _layout(scenario: Scenario, options: Options) -> _Layout:
    models, fusers, positives = scenario.models, len(options.fusers), scenario.positives
    size = scenario.observations if options.drawn.ranks_negatives else positives
    run, kinds = options.drawn.run_length(scenario), [kind_of(m)[0] for m in options.metrics[1:]]
    placement_rows = models + fusers + 1 if any(kind.placed for kind in kinds) else 0
    width = padded(size + (run - 1) * positives + bool(placement_rows))

    table_rows = models if fusers or scenario._dependent else 1
    some_models = any(fuser.parameters["models"] for fuser in options.fusers)
    result_rows = min(3 * fusers, MAX_RESULT_ROWS if some_models else MAX_RESULT_ROWS - 2)
    cascades = [fuser.parameters for fuser in options.fusers if fuser._rule.staged]
    result_rows += max((cascade.result_rows(c["keep"], c["combine"]) for c in cascades), default=0)
    if fusers and options.fused_counts:
        result_rows += 1
    # A copula's scales borrow the first result row.
    table_rows += max(result_rows, bool(scenario.copula_df))

    joint_width = 0
    if run > 1:
        joint_width = width if fusers or placement_rows else padded(run * positives)
    words = (table_rows + placement_rows) * width + models * joint_width
    if scenario._tied:
        words += positives + tie_room(size, MAX_GRADES)
    vertices = 2 * positives + 16 if any(not kind.placed for kind in kinds) else 0
    score_rows = models if any(fuser._rule.reads_scores for fuser in options.fusers) else 0
    return _Layout(
        size, width, table_rows, placement_rows, joint_width, words, vertices, score_rows
    )


def buffer_bytes(scenario: Scenario, options: Options) -> int:
    """The memory that one thread works in, with the fusers' tables."""
    layout, rules = _layout(scenario, options), [fuser._rule for fuser in options.fusers]
    per_rank = sum(rule.bytes_a_rank + rule.bytes_a_score * scenario.models for rule in rules)
    tables = layout.size * per_rank * (2 if scenario._tied else 1)
    arrays = 4 * layout.words + 16 * layout.vertices + 8 * layout.score_rows * layout.size
    return int(scratch_bytes(layout.width, scenario.models)) + arrays + tables


def replicate_seconds(scenario: Scenario, options: Options) -> float:
    """A rough guess of a replicate's time."""
    method, fusers = options.drawn, options.fusers
    size = scenario.observations if method.ranks_negatives else scenario.positives
    per_score = (
        method.nanoseconds or models_of(scenario)[0].curve.nanoseconds
    ) + 2 * scenario._tied
    per_score += sum(fuser._rule.nanoseconds for fuser in fusers)
    per_fuser = 2 + 15 * (options.ties == "random") + 15 * options.fused_counts
    per_ranker = sum(
        2 * size if kind.placed else 20 + kind.nanoseconds * scenario.positives
        for kind, _ in map(kind_of, options.metrics[1:])
    )
    cache_penalty = 1 if size < 10**4 else 2 if size < 10**6 else 4
    work = size * (scenario.models * per_score + len(fusers) * per_fuser) * cache_penalty
    return (work + per_ranker * (scenario.models + len(fusers)) + 500) * 1e-9


def prepare_source(scenario: Scenario, options: Options) -> int:
    """How the kernel comes by the models' ranks. This compiles or loads what that takes."""
    method, source = options.drawn, PLAIN
    if not method.ranks_negatives:
        source = SPARSE
    elif method.evenly_spread or scenario.subtypes or scenario.negative_subtypes or scenario.scores:
        source = SHARED if method.run_length(scenario) > 1 else SAMPLED
    replicates.plain_keys.need_if(source == PLAIN)
    replicates.sampled_keys.need_if(source in (SAMPLED, SHARED))
    replicates.joint_ranks.need_if(source == SHARED)
    replicates.shared_ranks.need_if(source == SHARED)
    replicates.sparse_ranks.need_if(source == SPARSE)
    negatives = 0 if source == SPARSE else scenario.negatives
    long_rankings.need_if(method.run_length(scenario) * scenario.positives + negatives > CAPACITY)
    return source


def _program(scenario: Scenario, options: Options, constants: F64s, layout: _Layout) -> Program:
    unit, random_ties = 2 if scenario._tied else 1, options.ties == "random"
    # A doubled midrank looks up the rank that it rounds down to, which lies within its tie.
    tables = {
        fuser: table.astype(np.int64).repeat(unit)
        for fuser, table in split_constants(constants, scenario, options)[1].items()
    }
    every_rank = scenario._tied or random_ties or options.fused_counts or layout.placement_rows
    counting = not every_rank and OBSERVATIONS_PER_POSITIVE * scenario.positives <= layout.size
    program = make_program(
        options.fusers,
        scenario.models,
        layout.size,
        unit,
        random_ties,
        tables,
        names=scenario.names,
        quick=counting,
    )
    for step in steps_of(program):
        sorts_ranks = step.wide and not step.margin and step.reads == steps.RANKS and step.gate < 0
        replicates.gated_steps.need_if(step.gate >= 0)
        fuse.counted_steps.need_if(step.margin)
        exact_products.need_if(step.margin and step.kind == steps.LOGARITHM)
        fuse.wide_steps.need_if(sorts_ranks)
        fuse.formulas.need_if(sorts_ranks and step.kind > steps.TABLE)
    return program


def prepare(
    scenario: Scenario, options: Options, constants: F64s, threads: int
) -> tuple[Program, Callable[[Outputs], None]]:
    """The fusers' program, and a function that computes the replicates at the outputs' cursor."""
    layout, draws = _layout(scenario, options), make_draws(scenario, options, constants)
    only_rank_sums = len(options.metrics) == 1 and not options.fused_counts
    job = Job(
        draws.draw,
        draws.sampler,
        draws.reporting,
        _program(scenario, options, constants, layout),
        make_recording(scenario, options),
        prepare_source(scenario, options),
        layout.size,
        wanted=scenario.positives if only_rank_sums else layout.size,
    )
    buffers = Buffers(
        np.empty((threads, scratch_bytes(layout.width, scenario.models)), np.uint8),
        np.empty((threads, 4 * layout.words + 64), np.uint8),  # `aligned` skips up to 64 bytes.
        layout.width,
        layout.table_rows,
        layout.placement_rows,
        layout.joint_width,
        np.empty((threads, layout.vertices, 2)),
        np.empty((threads, layout.score_rows, layout.size)),
    )
    replicates.tied_ranks.need_if(scenario._tied)
    replicates.curves.need_if(layout.vertices)
    replicates.placements.need_if(layout.placement_rows)
    replicates.tests.need_if(layout.placement_rows)
    replicates.drawn_scores.need_if(layout.score_rows)
    replicates.score_steps.need_if(layout.score_rows)
    replicates.hidden_scores.need_if(layout.score_rows and scenario._tied)
    fuse.broken_ties.need_if(options.fusers and (options.fused_counts or job.program.random_ties))

    def run(outputs: Outputs) -> None:
        if threads > 1 and pool_is_safe():
            replicates.thread_pool.need()
            replicates.simulate(job, buffers, outputs, EVERY_THREAD)
        else:
            on_plain_threads(partial(replicates.simulate, job, buffers, outputs), threads)

    return job.program, run
