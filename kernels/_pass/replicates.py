"""The one pass: scores, ranks, histograms and every AUC, a replicate at a time."""

from typing import NamedTuple

import numpy as np
from numba import prange

from .._arrays import Bytes, F64s, I64s, U32s, U64s
from .._jit.decorators import allocating, driver, inline, inner
from .._random import FUSED_TIES, tie_salt
from .._sort.midranks import break_ties
from .._sort.ranking import rank_distinct
from .._sort.scratch import Scratch, aligned, carve, padded
from .._vector.primitives import copy
from .._vector.simd import Memory, Value, emit
from .draw import Draw, draw_keys
from .fuse import Program, run_fuser, step_at
from .measure import auc_of_rank_sum, curve_metric, rank_sum, trace_curve
from .record import add_moments, count_aucs, count_ranks
from .sparse import draw_positive_ranks


class Measures(NamedTuple):
    """What to measure, and how."""

    metrics: F64s  # (metrics, 2): kind and limit; AUC comes first
    edges: I64s  # of the rank bins; empty for one bin a rank
    sparse: bool
    rows: int  # of the rank table


class Outputs(NamedTuple):
    """Where results go. All but `values` have a leading axis of threads."""

    values: F64s  # (replicates, metrics, rankers) from replicate `first`; empty if not kept
    first: int
    counts: I64s  # (threads, counted rankers, bins)
    moments: U64s  # (threads, words)
    histogram: I64s  # (threads, rankers, AUC_BINS); empty if not kept


class Buffers(NamedTuple):
    """Each thread's memory, and the counter from which threads take replicates."""

    scratch: Bytes
    tables: Bytes
    curves: F64s  # (threads, vertices, 2)
    latest: F64s  # (threads, metrics, rankers), used if values are not kept
    cursor: I64s  # next replicate, stop, replicates taken at a time


@emit
def _take(cursor: Memory, count: Value) -> Value:
    return cursor.fetch_add(count.like(0), count)


@inline
def _measure(
    ranks: U32s, unit: int, draw: Draw, metrics: F64s, out: F64s, curve: F64s, work: Scratch
) -> None:
    """Fill `out` with one ranker's metrics."""
    doubled_sum = rank_sum(ranks[: draw.positives]) * (3 - unit)
    out[0] = auc_of_rank_sum(doubled_sum, draw.positives, draw.negatives)
    if out.size > 1:
        last = trace_curve(ranks, draw.positives, unit, curve, work)
        curve[last, 0], curve[last, 1] = draw.negatives, draw.positives
        for i in range(1, out.size):
            out[i] = curve_metric(curve[: last + 1], int(metrics[i, 0]), metrics[i, 1])


@inner
def _replicates(
    draw: Draw,
    program: Program,
    measures: Measures,
    outputs: Outputs,
    buffers: Buffers,
    thread: int,
    table: U32s,
    work: Scratch,
) -> None:
    """Compute replicates from the shared cursor until none are left."""
    positives, models, cursor = draw.positives, program.models, buffers.cursor
    size = positives if measures.sparse else positives + draw.negatives
    counts, curve = outputs.counts[thread], buffers.curves[thread]
    metrics, edges = measures.metrics, measures.edges
    count_fused = counts.shape[0] > models
    wanted = size if count_fused or metrics.shape[0] > 1 else positives
    latest = buffers.latest[thread][: metrics.shape[0]]
    replicate = stop = 0
    while True:
        if replicate == stop:
            replicate = _take(cursor, cursor[2])
            stop = replicate + cursor[2]
        if replicate >= cursor[1]:
            return
        kept = outputs.values.size
        values = outputs.values[replicate - outputs.first] if kept else latest

        for model in range(models - 1, -1, -1):
            row = min(model, measures.rows - 1)
            ranks = table[row, :size]
            if measures.sparse:
                draw_positive_ranks(draw, replicate, model, table[row], work)
            else:
                draw_keys(draw, replicate, model, table, row)
                rank_distinct(ranks, tie_salt(draw.key, model, replicate), work)
            _measure(ranks, 1, draw, metrics, values[:, model], curve, work)
            if counts.size:
                count_ranks(ranks[:positives], 0, edges, counts[model])

        index = -1
        for _ in range(models, values.shape[1]):
            tie_source = draw.key, replicate
            index = run_fuser(table, size, wanted, program, index + 1, tie_source, work, None)
            step = step_at(program, index)
            ranker, ranks = models + step.column, table[step.row, :size]
            _measure(ranks, 2, draw, metrics, values[:, ranker], curve, work)
            if count_fused:
                # Each rank must hold one observation, and later steps may need the ties.
                distinct = table[-1, :size]
                copy(ranks, distinct)
                break_ties(distinct, tie_salt(draw.key, FUSED_TIES - 1, replicate), work)
                count_ranks(distinct[:positives], 1, edges, counts[ranker])

        add_moments(values, models, outputs.moments[thread])
        if outputs.histogram.size:
            count_aucs(values[0], outputs.histogram[thread])
        replicate += 1


@allocating
def simulate_serial(
    draw: Draw,
    program: Program,
    measures: Measures,
    outputs: Outputs,
    buffers: Buffers,
    thread: int,
) -> None:
    """Lay one thread's arrays over its buffers, and run the pass on them."""
    size = draw.positives if measures.sparse else draw.positives + draw.negatives
    table = aligned(buffers.tables[thread]).view(np.uint32).reshape(measures.rows, padded(size))
    work = carve(buffers.scratch[thread], size)
    _replicates(draw, program, measures, outputs, buffers, thread, table, work)


@driver
def simulate_parallel(
    draw: Draw, program: Program, measures: Measures, outputs: Outputs, buffers: Buffers
) -> None:
    """Run the serial worker once for each set of buffers."""
    for thread in prange(buffers.scratch.shape[0]):
        simulate_serial(draw, program, measures, outputs, buffers, int(np.int64(thread)))


@allocating
def sample_keys(draw: Draw, replicate: int, keys: U32s, ranks: U32s, buffer: Bytes) -> None:
    """Write one replicate's keys and ranks, each (models, padded observations)."""
    size = draw.positives + draw.negatives
    work = carve(buffer, size)
    for model in range(keys.shape[0] - 1, -1, -1):
        draw_keys(draw, replicate, model, keys, model)
        copy(keys[model], ranks[model])
        rank_distinct(ranks[model, :size], tie_salt(draw.key, model, replicate), work)
