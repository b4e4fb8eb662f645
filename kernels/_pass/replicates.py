"""The pass: each replicate is drawn, ranked, fused and recorded, without leaving the cache.

The table has a row of ranks for each model, then the fusers' rows, and last a spare one if
their ranks are counted. Without fusers, independent models all take turns in one row.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import prange

from .._arrays import Bytes, F64s, I64s, U32s, U64s
from .._jit.decorators import allocating, driver, inline, inner
from .._jit.deferred import Deferred
from .._random import FUSED_TIES, tie_salt
from .._sort.ranking import rank_distinct
from .._sort.scratch import Scratch, aligned, carve
from .._vector.primitives import copy
from .._vector.simd import Memory, Value, emit
from .delong import place, test_rankers
from .draw import Draw, draw_keys
from .fuse import Program, broken_ties, run_fuser, step_at
from .lattice import stream_of
from .measure import auc_of_rank_sum, measure_curve, rank_sum
from .record import add_moments, count_ranks, count_values
from .sampling import Sampler, sample_keys
from .sharing import own_ranks, rank_jointly
from .sparse import draw_positive_ranks
from .ties import Reporting, rank_tied

#: How a model's ranks come about: by `draw_keys`, `sample_keys`, `own_ranks` or alone.
PLAIN, SAMPLED, SHARED, SPARSE = range(4)

sampled_keys, tied_ranks, sparse_ranks = map(
    Deferred, (sample_keys, rank_tied, draw_positive_ranks)
)
joint_ranks, shared_ranks = Deferred(rank_jointly), Deferred(own_ranks)
curves, placements, tests = Deferred(measure_curve), Deferred(place), Deferred(test_rankers)
histograms = Deferred(count_values)


class Job(NamedTuple):
    """What to do with each replicate."""

    source: int  # of the models' ranks
    size: int  # the observations that a row holds
    unit: int  # 1 if models have plain ranks, and 2 if they have doubled midranks
    wanted: int  # how many observations' ranks the metrics need, the positives first
    gauges: F64s  # (metrics, fields of Gauge); AUC comes first
    curves: bool  # whether any metric needs ROC curves
    edges: I64s  # of the rank bins; empty for one bin a rank
    by_stream: bool  # whether each stream has its own totals


class Outputs(NamedTuple):
    """Where results go. What is not kept is empty."""

    first: int  # the replicate that the next two begin with
    values: F64s  # (replicates, metrics, rankers)
    ranks: U32s  # (replicates, rankers, positives), doubled
    counts: I64s  # (threads, counted rankers, bins)
    moments: U64s  # (threads, rows, sums, 2)
    histogram: I64s  # (threads, metrics * rankers, bins)


class Buffers(NamedTuple):
    """Each thread's memory, and what the threads share."""

    scratch: Bytes  # (threads, bytes)
    words: Bytes  # (threads, bytes), which holds the words of a `Bench`
    width: int  # of a row, in words
    rows: int  # of the table
    placed: int  # rows
    joint: int  # the width of its rows
    curves: F64s  # (threads, vertices, 2)
    latest: F64s  # (threads, metrics, rankers), used if values are not kept
    cursor: I64s  # next replicate, stop, replicates taken at a time, and a metric that failed


class Bench(NamedTuple):
    """One thread's arrays. None of them overlaps another."""

    table: U32s  # (rows, padded observations)
    joint: (
        U32s  # (models, the same or padded positives of a run), live for a whole run of replicates
    )
    placed: U32s  # (rankers + 1, the same), live for a replicate
    room: U32s  # for tied models: the positives' places and then `tie_room`, live for a model
    curve: F64s
    counts: I64s


@emit
def _take(cursor: Memory, count: Value) -> Value:
    return cursor.fetch_add(count.like(0), count)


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
        draw_keys(draw, replicate, model, table, row)
    elif source == SAMPLED:
        sampled_keys(draw, sampler, replicate, model, table, row, work)


@inline
def _rank(
    draw: Draw,
    sampler: Sampler,
    reporting: Reporting,
    job: Job,
    replicate: int,
    model: int,
    row: U32s,
    bench: Bench,
    work: Scratch,
) -> None:
    """Turn a row into a model's ranks."""
    salt = tie_salt(draw.key, model, replicate)
    if job.source == SPARSE:
        sparse_ranks(draw, sampler, replicate, model, row, work)
    elif job.source == SHARED:
        needed = job.size if bench.joint.shape[1] >= job.size else draw.positives
        shared_ranks(draw, replicate, bench.joint[model], row[:needed], work)
    elif job.unit == 2:
        places = bench.room[: draw.positives if bench.counts.size else 0]
        tied_ranks(row[: job.size], reporting, model, salt, places, bench.room[places.size :], work)
    else:
        rank_distinct(row[: job.size], salt, work)


@inline
def _record_ranker(
    draw: Draw,
    job: Job,
    ranks: U32s,
    unit: int,
    ranker: int,
    values: F64s,
    kept: U32s,
    bench: Bench,
    work: Scratch,
) -> None:
    """Measure one ranking, before its row is used again."""
    positives, negatives = draw.positives, draw.negatives
    doubled_sum = rank_sum(ranks[:positives]) * (3 - unit)
    values[0, ranker] = auc_of_rank_sum(doubled_sum, positives, negatives)
    if job.curves:
        curves(ranks, unit, positives, negatives, job.gauges, bench.curve, values, ranker, work)
    if bench.placed.size:
        placements(ranks, unit, positives, bench.placed, ranker)
    for i in range(kept.shape[1]):
        kept[ranker, i] = ranks[i] * (3 - unit)


@inline
def _record_replicate(
    draw: Draw, job: Job, replicate: int, values: F64s, models: int, outputs: Outputs, thread: int
) -> int:
    """Add a replicate to the sums. Return a metric that is no number, or else 0."""
    for metric in range(1, values.shape[0]):
        for ranker in range(values.shape[1]):
            if not math.isfinite(values[metric, ranker]):
                return metric
    stream = stream_of(replicate, draw.run) if job.by_stream else -1
    add_moments(values, job.gauges, models, stream, outputs.moments[thread])
    if outputs.histogram.size:
        histograms(values, job.gauges, outputs.histogram[thread])
    return 0


@inner
def _replicates(
    draw: Draw,
    sampler: Sampler,
    reporting: Reporting,
    program: Program,
    job: Job,
    outputs: Outputs,
    cursor: I64s,
    thread: int,
    latest: F64s,
    bench: Bench,
    work: Scratch,
) -> None:
    """Compute replicates from the shared cursor until none are left."""
    positives, models, table, counts = draw.positives, program.models, bench.table, bench.counts
    replicate = stop = 0
    while True:
        begins = replicate == stop
        if begins:
            replicate = _take(cursor, cursor[2])
            stop = replicate + cursor[2]
        if replicate >= cursor[1]:
            return
        at = replicate - outputs.first
        values = outputs.values[at] if outputs.values.size else latest
        kept = outputs.ranks[at if outputs.ranks.size else 0]
        if job.source == SHARED and (begins or replicate % draw.run == 0):
            joint_ranks(draw, sampler, replicate, table, bench.joint, work)

        for model in range(models - 1, -1, -1):
            row = min(model, table.shape[0] - 1)
            draw_model(draw, sampler, job.source, replicate, model, table, row, work)
            _rank(draw, sampler, reporting, job, replicate, model, table[row], bench, work)
            ranks = table[row, : job.size]
            _record_ranker(draw, job, ranks, job.unit, model, values, kept, bench, work)
            if counts.size:
                places = ranks if job.unit == 1 else bench.room
                count_ranks(places[:positives], 0, job.edges, counts[model])

        index, ties = -1, (draw.key, replicate)
        for _ in range(models, values.shape[1]):
            index = run_fuser(table, job.size, job.wanted, program, index + 1, ties, work, None)
            step = step_at(program, index)
            ranker, ranks = models + step.column, table[step.row, : job.size]
            _record_ranker(draw, job, ranks, 2, ranker, values, kept, bench, work)
            if counts.shape[0] > models:
                # Each rank must hold one observation, and later steps may need the ties.
                distinct = table[-1, : job.size]
                copy(ranks, distinct)
                broken_ties(distinct, tie_salt(draw.key, FUSED_TIES - 1, replicate), work)
                count_ranks(distinct[:positives], 1, job.edges, counts[ranker])

        if bench.placed.size:
            tests(bench.placed, positives, draw.negatives, models, job.gauges, values)
        failed = _record_replicate(draw, job, replicate, values, models, outputs, thread)
        if failed:
            cursor[3] = failed  # An exception could not leave a parallel loop.
        replicate += 1


@allocating
def simulate_serial(
    draw: Draw,
    sampler: Sampler,
    reporting: Reporting,
    program: Program,
    job: Job,
    outputs: Outputs,
    buffers: Buffers,
    thread: int,
) -> None:
    """Lay one thread's arrays over its buffers, and run the pass on them."""
    width, rows, placed, joint = buffers.width, buffers.rows, buffers.placed, buffers.joint
    models = program.models
    words, used = aligned(buffers.words[thread]).view(np.uint32), (rows + placed) * width
    every = words[:used].reshape(rows + placed, width)
    bench = Bench(
        every[:rows],
        words[used : used + models * joint].reshape(models, joint),
        every[rows:],
        words[used + models * joint :],
        buffers.curves[thread],
        outputs.counts[thread],
    )
    work, latest = carve(buffers.scratch[thread], width), buffers.latest[thread][: len(job.gauges)]
    cursor = buffers.cursor
    _replicates(
        draw, sampler, reporting, program, job, outputs, cursor, thread, latest, bench, work
    )


@driver
def simulate_parallel(
    draw: Draw,
    sampler: Sampler,
    reporting: Reporting,
    program: Program,
    job: Job,
    outputs: Outputs,
    buffers: Buffers,
) -> None:
    """Run the serial worker once for each set of buffers."""
    for thread in prange(buffers.scratch.shape[0]):
        number = int(np.int64(thread))
        simulate_serial(draw, sampler, reporting, program, job, outputs, buffers, number)


@allocating
def simulate_batch(
    draw: Draw,
    sampler: Sampler,
    reporting: Reporting,
    program: Program,
    job: Job,
    outputs: Outputs,
    buffers: Buffers,
    keys: U64s,
    affines: F64s,
) -> None:
    """Run the same replicates of scenarios that differ only in their draws' keys and `affine`.

    Their rows follow one another in `outputs`, where each has the sums of one thread.
    """
    count = buffers.cursor[1] - outputs.first
    for at in range(keys.size):
        own = Draw(keys[at], draw.positives, draw.negatives, affines[at], *draw[4:])
        sums = outputs.counts[at:], outputs.moments[at:], outputs.histogram[at:]
        part = Outputs(outputs.first - at * count, outputs.values, outputs.ranks, *sums)
        buffers.cursor[0] = outputs.first
        simulate_serial(own, sampler, reporting, program, job, part, buffers, 0)
