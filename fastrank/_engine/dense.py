"""Prepare the dense pass, which ranks every observation or, for `sparse`, the positives alone."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from .._base.limits import MAX_GRADES
from .._base.threads import on_plain_threads, pool_is_safe
from .._model.scenario import Outline, Scenario
from .._rules import cascade
from .._rules.fuser import Fuser, make_program
from .._rules.metrics import kind_of
from .._rules.programs import MAX_RESULT_ROWS, needs_of
from ..kernels._arrays import F64s
from ..kernels._jit import needs
from ..kernels._jit.deferred import need
from ..kernels._pass import replicates
from ..kernels._pass.counting import OBSERVATIONS_PER_POSITIVE
from ..kernels._pass.outputs import Outputs, Recording
from ..kernels._pass.replicates import EVERY_THREAD, PLAIN, SAMPLED, SHARED, SPARSE, Buffers, Job
from ..kernels._pass.steps import Program
from ..kernels._pass.ties import tie_room
from ..kernels._sort.network import CAPACITY
from ..kernels._sort.scratch import padded, scratch_bytes
from .constants import fuser_tables
from .draws import make_draws
from .options import Options
from .outputs import make_recording
from .reuse import per_outline

#: Past so many observations a program may hold large tables, and takes no time beside a replicate.
_MOST_REUSED = 20_000
_NEEDS_BY_SOURCE = {
    PLAIN: needs.PLAIN_DRAWS,
    SAMPLED: needs.SAMPLED_DRAWS,
    SHARED: needs.SAMPLED_DRAWS | needs.SHARED_DRAWS,
    SPARSE: needs.SPARSE_DRAWS,
}


class _Layout(NamedTuple):
    """The sizes of one thread's buffers. The kernel's `Buffers` says what they are for."""

    size: int  # the observations that the kernel holds for each model
    width: int
    scratch_bytes: int
    table_rows: int
    placement_rows: int
    joint_width: int
    words: int
    vertices: int
    score_rows: int


@per_outline
def _layout(outline: Outline, options: Options) -> _Layout:
    models, fusers, positives = outline.models, len(options.fusers), outline.positives
    size = outline.observations if options.drawn.ranks_negatives else positives
    bundle, kinds = options.drawn.bundle_size(outline), [kind_of(m)[0] for m in options.metrics[1:]]
    placement_rows = models + fusers + 1 if any(kind.placed for kind in kinds) else 0
    width = padded(size + (bundle - 1) * positives + bool(placement_rows))

    table_rows = models if fusers or outline.dependent else 1
    some_models = any(fuser.parameters["models"] for fuser in options.fusers)
    result_rows = min(3 * fusers, MAX_RESULT_ROWS if some_models else MAX_RESULT_ROWS - 2)
    cascades = [fuser.parameters for fuser in options.fusers if fuser._rule.staged]
    result_rows += max((cascade.result_rows(c["keep"], c["combine"]) for c in cascades), default=0)
    if fusers and options.fused_counts:
        result_rows += 1
    # A copula's scales borrow the first result row.
    table_rows += max(result_rows, outline.has_copula)

    joint_width = 0
    if bundle > 1:
        joint_width = width if fusers or placement_rows else padded(bundle * positives)
    words = (table_rows + placement_rows) * width + models * joint_width
    if outline.tied:
        words += positives + tie_room(size, MAX_GRADES)
    vertices = 2 * positives + 16 if any(not kind.placed for kind in kinds) else 0
    score_rows = models if any(fuser._rule.reads_scores for fuser in options.fusers) else 0
    return _Layout(
        size,
        width,
        int(scratch_bytes(width, models)),
        table_rows,
        placement_rows,
        joint_width,
        words,
        vertices,
        score_rows,
    )


@per_outline
def buffer_bytes(outline: Outline, options: Options) -> int:
    """The memory that one thread works in, with the fusers' tables."""
    layout, rules = _layout(outline, options), [fuser._rule for fuser in options.fusers]
    per_rank = sum(rule.bytes_a_rank + rule.bytes_a_score * outline.models for rule in rules)
    tables = layout.size * per_rank * (2 if outline.tied else 1)
    arrays = 4 * layout.words + 16 * layout.vertices + 8 * layout.score_rows * layout.size
    return layout.scratch_bytes + arrays + tables


@per_outline
def replicate_seconds(outline: Outline, options: Options) -> float:
    """A rough guess of a replicate's time."""
    method, fusers = options.drawn, options.fusers
    size = outline.observations if method.ranks_negatives else outline.positives
    per_score = (method.nanoseconds or outline.nanoseconds) + 2 * outline.tied
    per_score += sum(fuser._rule.nanoseconds for fuser in fusers)
    per_fuser = 2 + 15 * (options.ties == "random") + 15 * options.fused_counts
    per_ranker = sum(
        2 * size if kind.placed else 20 + kind.nanoseconds * outline.positives
        for kind, _ in map(kind_of, options.metrics[1:])
    )
    cache_penalty = 1 if size < 10**4 else 2 if size < 10**6 else 4
    work = size * (outline.models * per_score + len(fusers) * per_fuser) * cache_penalty
    return (work + per_ranker * (outline.models + len(fusers)) + 500) * 1e-9


def source_of(outline: Outline, options: Options) -> tuple[int, int]:
    """How the kernel comes by the models' ranks, and what that needs of it."""
    method, source, bundle = options.drawn, PLAIN, options.drawn.bundle_size(outline)
    if not method.ranks_negatives:
        source = SPARSE
    elif method.evenly_spread or outline.of_kinds:
        source = SHARED if bundle > 1 else SAMPLED
    longest = bundle * outline.positives + (0 if source == SPARSE else outline.negatives)
    return source, _NEEDS_BY_SOURCE[source] | (needs.LONG_LISTS if longest > CAPACITY else 0)


class _Parts(NamedTuple):
    """The last five fields of the kernel's `Job`, and what they need of it."""

    program: Program
    recording: Recording
    source: int
    size: int
    wanted: int
    needs: int


def _parts(outline: Outline, options: Options, tables: Mapping[Fuser, F64s] = {}) -> _Parts:
    layout = _layout(outline, options)
    unit, random_ties = 2 if outline.tied else 1, options.ties == "random"
    every_rank = outline.tied or random_ties or options.fused_counts or layout.placement_rows
    program = make_program(
        options.fusers,
        outline.models,
        layout.size,
        unit,
        random_ties,
        # A doubled midrank looks up the rank that it rounds down to, which lies within its tie.
        {fuser: table.astype(np.int64).repeat(unit) for fuser, table in tables.items()},
        names=outline.names,
        quick=not every_rank and OBSERVATIONS_PER_POSITIVE * outline.positives <= layout.size,
    )
    recording, of_recording = make_recording(outline, options)
    source, of_source = source_of(outline, options)
    only_rank_sums = len(options.metrics) == 1 and not options.fused_counts
    wanted = outline.positives if only_rank_sums else layout.size
    found = needs_of(program) | of_recording | of_source
    return _Parts(program, recording, source, layout.size, wanted, found)


@per_outline
def _reusable_parts(outline: Outline, options: Options) -> _Parts | None:
    """None if the parts are large, rest on a scenario's numbers, or note a function's failure."""
    has_own_parts = any(fuser.function or fuser._rule.tables for fuser in options.fusers)
    return (
        None if has_own_parts or outline.observations > _MOST_REUSED else _parts(outline, options)
    )


def prepare(
    scenario: Scenario, options: Options, constants: F64s, threads: int
) -> tuple[Program, Callable[[Outputs], None]]:
    """The fusers' program, and a function that computes the replicates at the outputs' cursor."""
    outline = scenario._outline
    layout, parts = _layout(outline, options), _reusable_parts(outline, options)
    parts = parts or _parts(outline, options, fuser_tables(constants, scenario, options))
    draw, sampler, reporting = make_draws(scenario, options, constants)
    job = Job(draw, sampler, reporting, *parts[:-1])
    buffers = Buffers(
        np.empty((threads, layout.scratch_bytes), np.uint8),
        np.empty((threads, 4 * layout.words + 64), np.uint8),  # `aligned` skips up to 64 bytes.
        layout.width,
        layout.table_rows,
        layout.placement_rows,
        layout.joint_width,
        np.empty((threads, layout.vertices, 2)),
        np.empty((threads, layout.score_rows, layout.size)),
    )
    need(parts.needs)

    def run(outputs: Outputs) -> None:
        if threads > 1 and pool_is_safe():
            need(needs.THREADS)
            replicates.simulate(job, buffers, outputs, EVERY_THREAD)
        else:
            on_plain_threads(partial(replicates.simulate, job, buffers, outputs), threads)

    return job.program, run
