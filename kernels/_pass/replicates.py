"""The dense pass: each replicate is drawn, ranked, fused and recorded, without leaving the cache.

The table has a row of ranks for each model, then the fusers' rows, and last a spare one if
their ranks are counted. Without fusers, independent models all take turns in one row.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from .._arrays import Bytes, F64s, I64s, U32s
from .._jit import needs
from .._jit.closures import closure
from .._jit.decorators import allocating, driver, inline, inner, inner_allocating
from .._jit.deferred import Deferred
from .._jit.views import as_rows, viewed
from .._random import FUSED_TIES, tie_salt
from .._sort.ranking import rank_distinct
from .._sort.scratch import Scratch, aligned, carve
from .._vector.primitives import call_address, copy
from .delong import place, test_rankers
from .draw import Draw, draw_keys
from .fuse import broken_ties, run_step, settle_ties
from .measure import auc_of_rank_sum, measure_curve, rank_sum
from .outputs import FAILED_THREAD, STOP, Outputs, Recording, record_replicate, rows_of, take_turn
from .record import count_ranks
from .sampling import Sampler, sample_keys
from .scores import hide_unlisted, keys_to_scores, run_score_step
from .sharing import own_keys, own_ranks, rank_jointly
from .sparse import draw_positive_ranks
from .stages import run_gated_step
from .steps import RANKS, Program, step_at
from .ties import Reporting, rank_tied

#: In place of a thread's number, this asks for all of them, from Numba's pool.
EVERY_THREAD = -1
#: How a model's ranks come about: by `draw_keys`, `sample_keys`, `own_ranks` or alone.
PLAIN, SAMPLED, SHARED, SPARSE = range(4)

plain_keys = Deferred(draw_keys, needs.PLAIN_DRAWS)
sampled_keys = Deferred(sample_keys, needs.SAMPLED_DRAWS)
tied_ranks = Deferred(rank_tied, needs.TIES)
sparse_ranks = Deferred(draw_positive_ranks, needs.SPARSE_DRAWS)
joint_ranks = Deferred(rank_jointly, needs.SHARED_DRAWS)
shared_ranks = Deferred(own_ranks, needs.SHARED_DRAWS)
curves = Deferred(measure_curve, needs.CURVES)
placements = Deferred(place, needs.PLACEMENTS)
tests = Deferred(test_rankers, needs.PLACEMENTS)
score_steps = Deferred(run_score_step, needs.SCORES)
hidden_scores = Deferred(hide_unlisted, needs.SCORES | needs.TIES)
gated_steps = Deferred(run_gated_step, needs.STAGES)


class Job(NamedTuple):
    """A scenario and its fusers, made ready for this pass."""

    draw: Draw
    sampler: Sampler
    reporting: Reporting
    program: Program
    recording: Recording
    source: int  # of the models' ranks
    size: int  # the observations that a row holds
    wanted: int  # how many observations' ranks the metrics need, the positives first


class Buffers(NamedTuple):
    """Every thread's memory."""

    scratch: Bytes  # (threads, bytes)
    words: Bytes  # (threads, bytes), which holds the 32-bit arrays of a `Workspace`
    width: int  # of a row, in words
    table_rows: int
    placement_rows: int
    joint_width: int
    curves: F64s  # (threads, vertices, 2)
    scores: F64s  # (threads, models, observations), if a fuser reads scores


class Workspace(NamedTuple):
    """One thread's arrays. None of them overlaps another."""

    table: U32s  # (rows, padded observations)
    joint: U32s  # (models, `joint_width`): what `rank_jointly` wrote for a whole bundle
    placements: U32s  # (rankers + 1, padded observations), for one replicate
    tie_room: U32s  # for one tied model: the positives' places, and then what `rank_tied` needs
    curve: F64s
    scores: F64s
    counts: I64s


@inline
def draw_model(
    draw: Draw,
    sampler: Sampler,
    source: int,
    replicate: int,
    model: int,
    table: U32s,
    row: int,
    work: Scratch,
) -> None:
    """Write a model's keys to a row, unless its ranks come about without them."""
    if source == PLAIN:
        plain_keys(draw, replicate, model, table, row)
    elif source == SAMPLED:
        sampled_keys(draw, sampler, replicate, model, table, row, work)


@inner
def _draw_scores(job: Job, replicate: int, space: Workspace, work: Scratch) -> None:
    """Write every model's scores. The keys are drawn again, since ranking them destroys them."""
    draw, table = job.draw, space.table
    source = SAMPLED if job.source == SHARED else job.source
    for model in range(job.program.models - 1, -1, -1):
        draw_model(draw, job.sampler, source, replicate, model, table, model, work)
        own_keys(draw, replicate, table[model])
        keys_to_scores(draw, job.reporting, model, table[model], space.scores[model])


drawn_scores = Deferred(_draw_scores, needs.SCORES)


@inline
def _rank_model(job: Job, replicate: int, model: int, space: Workspace, work: Scratch) -> int:
    """Draw and rank one model, count its positives' ranks, and say which row has the ranks."""
    draw, reporting, positives = job.draw, job.reporting, job.draw.positives
    at = min(model, space.table.shape[0] - 1)
    draw_model(draw, job.sampler, job.source, replicate, model, space.table, at, work)
    ranks, salt = space.table[at, : job.size], tie_salt(draw.key, model, replicate)
    distinct = ranks[:positives]
    if job.source == SPARSE:
        sparse_ranks(draw, job.sampler, replicate, model, space.table[at], work)
    elif job.source == SHARED:
        needed = job.size if space.joint.shape[1] >= job.size else positives
        shared_ranks(draw, replicate, space.joint[model], ranks[:needed], work)
    elif job.program.unit == 2:
        distinct = space.tie_room[: positives if space.counts.size else 0]
        tied_ranks(ranks, reporting, model, salt, distinct, space.tie_room[distinct.size :], work)
        if space.scores.size:
            hidden_scores(reporting, model, ranks, space.scores[model])
    else:
        rank_distinct(ranks, salt, work)
    if space.counts.size:
        count_ranks(distinct, 0, job.recording.edges, space.counts[model])
    return at


@inline
def _measure(
    job: Job,
    ranks: U32s,
    unit: int,
    ranker: int,
    values: F64s,
    kept: I64s,
    space: Workspace,
    work: Scratch,
) -> None:
    """Measure one ranking, before its row is used again."""
    positives, negatives, gauges = job.draw.positives, job.draw.negatives, job.recording.gauges
    to_doubled = 2 if unit == 1 else 1
    doubled_sum = rank_sum(ranks[:positives]) * to_doubled
    values[0, ranker] = auc_of_rank_sum(doubled_sum, positives, negatives)
    if space.curve.size:
        curves(ranks, unit, positives, negatives, gauges, space.curve, values, ranker, work)
    if space.placements.size:
        placements(ranks, unit, positives, space.placements, ranker)
    for i in range(kept.shape[1]):
        kept[ranker, i] = ranks[i] * to_doubled


@inline
def _one_replicate(
    job: Job, replicate: int, values: F64s, kept: I64s, space: Workspace, work: Scratch
) -> None:
    """Write a replicate's (metrics, rankers) values, and count its ranks."""
    draw, program, table = job.draw, job.program, space.table
    models, positives = program.models, draw.positives
    if space.scores.size:
        drawn_scores(job, replicate, space, work)
    for model in range(models - 1, -1, -1):
        ranks = table[_rank_model(job, replicate, model, space, work), : job.size]
        _measure(job, ranks, program.unit, model, values, kept, space, work)

    for index in range(len(program.steps)):
        step = step_at(program, index)
        ranker, ranks = models + step.column, table[step.row, : job.size]
        if step.gate >= 0:
            gated_steps(table, space.scores, program, index, work)
        elif step.reads == RANKS:
            run_step(table, program, index, positives, job.wanted, work)
        else:
            score_steps(space.scores, program, index, ranks, work)
        settle_ties(ranks, program, index, (draw.key, replicate), work)
        if step.column < 0:
            continue
        _measure(job, ranks, 2, ranker, values, kept, space, work)
        if space.counts.shape[0] > models:
            # Each rank must hold one observation, and later steps may need the ties.
            distinct = table[-1, : job.size]
            copy(ranks, distinct)
            broken_ties(distinct, tie_salt(draw.key, FUSED_TIES - 1, replicate), work)
            count_ranks(distinct[:positives], 1, job.recording.edges, space.counts[ranker])

    if space.placements.size:
        tests(space.placements, positives, draw.negatives, models, job.recording.gauges, values)


@inline
def _take_replicates(
    job: Job, outputs: Outputs, thread: int, space: Workspace, work: Scratch
) -> None:
    """Compute replicates from the shared cursor until none are left."""
    bundle = job.draw.bundle
    while True:
        start, stop = take_turn(outputs.cursor)
        if start >= outputs.cursor[STOP]:
            return
        for replicate in range(start, stop):
            if job.source == SHARED and (replicate == start or replicate % bundle == 0):
                joint_ranks(job.draw, job.sampler, replicate, space.table, space.joint, work)
            values, kept = rows_of(outputs, replicate, thread)
            _one_replicate(job, replicate, values, kept, space, work)
            record_replicate(job.recording, replicate, values, outputs, thread)


@inner_allocating
def _work(job: Job, buffers: Buffers, outputs: Outputs, thread: int) -> None:
    """Lay one thread's arrays over its buffers, and run the pass on them."""
    width, rows, models = buffers.width, buffers.table_rows, job.program.models
    words = viewed(aligned(buffers.words[thread]), np.uint32)
    joint_start = (rows + buffers.placement_rows) * width
    joint_end = joint_start + models * buffers.joint_width
    full_rows = as_rows(words, rows + buffers.placement_rows, width)
    space = Workspace(
        full_rows[:rows],
        as_rows(words[joint_start:], models, buffers.joint_width),
        full_rows[rows:],
        words[joint_end:],
        buffers.curves[thread],
        buffers.scores[thread],
        outputs.counts[thread],
    )
    _take_replicates(job, outputs, thread, space, carve(buffers.scratch[thread], width))


@driver
def _on_threads(function: int, arguments: int, threads: int, cursor: I64s) -> None:
    for thread in prange(threads):
        if call_address(function, arguments, thread):
            cursor[FAILED_THREAD] = 1


thread_pool = Deferred(_on_threads, needs.THREADS)


@allocating
def simulate(job: Job, buffers: Buffers, outputs: Outputs, thread: int) -> None:
    """Compute the cursor's replicates, in one thread's buffers or on EVERY_THREAD."""
    if thread == EVERY_THREAD:
        function, arguments = closure(_work, (job, buffers, outputs))
        thread_pool(function, arguments, len(outputs.counts), outputs.cursor)
        if outputs.cursor[FAILED_THREAD]:
            raise RuntimeError("a thread of the pass failed; run with threads=1 to see why")
    else:
        _work(job, buffers, outputs, thread)
