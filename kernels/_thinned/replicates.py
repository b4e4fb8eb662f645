"""The thinned pass: each replicate's rows are drawn, ranked, fused and recorded."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from .._arrays import F32s, F64s, I64s
from .._jit import needs
from .._jit.decorators import inline, inner, kernel
from .._jit.deferred import Deferred
from .._pass.measure import auc_of_rank_sum, measure_vertices
from .._pass.outputs import STOP, Outputs, Recording, record_replicate, rows_of, take_turn
from .._pass.record import count_ranks
from .._pass.scores import scale_of
from .._pass.steps import NO_TIE_STREAM, RANKS, RAW_SCORES, Program, operands, step_at
from .._pass.values import step_values
from .._vector.primitives import bit_length
from . import gates
from .banks import tabulate_bank
from .directions import Directions, draw_along
from .gates import follows_model
from .model_ranks import tabulate_ranks
from .placing import Remainder, place_rows, show_arrivals, spread_over_tie
from .resampled import draw_counts, rank_resampled
from .rows import draw_bundle, draw_rows, rank_model
from .scores import measure_scale, score_rows
from .splitting import draw_by_splitting
from .state import ARRIVALS, BINS, LOWEST, PARTICLES, SCATTER, TIES, Population, Target, Workspace
from .tails import address_of, draw_arrivals, draw_scatter

#: After so many replicates the banks have twice the particles, and so on at each fourfold. What
#: bias they have then falls as fast as the standard error does. Large banks have too little.
FIRST_GROWTH, MAX_GROWTH, MOST_GROWN = 4096, 16, 1 << 18

drawn_counts = Deferred(draw_counts, needs.RESAMPLING)
resampled_ranks = Deferred(rank_resampled, needs.RESAMPLING)
scored_rows = Deferred(score_rows, needs.SCORES)
survivors_scale = Deferred(gates.scale_among_survivors, needs.SCORES | needs.STAGES)
placed_by_model = Deferred(gates.place_by_model, needs.STAGES)
closed_gate = Deferred(gates.close_gate, needs.STAGES)
stage_values = Deferred(gates.gated_values, needs.STAGES)
drawn_survivors = Deferred(gates.draw_survivors, needs.STAGES)
weighed_survivors = Deferred(gates.weigh_survivors, needs.STAGES)


class Effort(NamedTuple):
    """How one kind of negative is drawn for a step's bank. The pass has a row of these."""

    sweep_size: int  # the particles of a sweep, a multiple of TILE; 0 if none are drawn
    sweeps: int
    room: int  # for the rows of a bank drawn by splitting; 0 for one drawn along directions


class Job(NamedTuple):
    """A scenario and its fusers, made ready for this pass."""

    population: Population
    program: Program
    recording: Recording
    unshared: I64s  # (steps,): whether each replicate has a bank of its own
    efforts: I64s  # (steps, kinds, fields of Effort)
    axes: F32s  # (steps, kinds, directions, dimensions), and the rest of their `Directions`
    row_counts: I64s
    max_distances: F64s  # (kinds,)


@inline
def _effort_at(job: Job, index: int, kind: int) -> Effort:
    at = job.efforts[index, kind]
    return Effort(at[0], at[1], at[2])


@register_jitable  # type: ignore[untyped-decorator]
def most_growth(particles: int) -> int:
    """How many times its first size a bank of so many particles may come to have."""
    return max(min(MAX_GROWTH, MOST_GROWN // max(particles, 1)), 1)


@kernel
def draw_bank(job: Job, space: Workspace, index: int, key: np.uint64, growth: int) -> None:
    """Draw and tabulate one step's bank. `rows.values` must hold that step's values."""
    space.drawn.size[0] = 0
    for kind in range(job.efforts.shape[1]):
        target, effort = (
            Target(job.population, job.program, index, kind),
            _effort_at(job, index, kind),
        )
        count, own_key = effort.sweep_size, key + np.uint64(kind << 40)
        times = min(growth, most_growth(count * effort.sweeps))
        if effort.room:
            room = effort.room * times
            draw_by_splitting(target, count, effort.sweeps * times, room, own_key, space)
        elif count:
            axes, row_counts = job.axes[index, kind], job.row_counts[index, kind]
            directions = Directions(axes, row_counts, job.max_distances[kind])
            draw_along(target, directions, count, effort.sweeps * times, own_key, space)
    if not space.interrupted[0]:
        tabulate_bank(index, space.drawn, space.rows, space.banks, space.scratch)


drawn_bank = Deferred(draw_bank, needs.BANKS)


@inner
def _measure(
    job: Job, space: Workspace, replicate: int, ranker: int, values: F64s, kept: I64s, counts: I64s
) -> None:
    """Measure the ranking whose `places` have just been written, and count its ranks."""
    rows, curve, negatives = space.rows, space.curve, job.population.negatives
    places, positives = rows.places, rows.places.rows.size
    model = ranker if ranker < job.program.models else -1
    address = address_of(job.population, BINS, model, replicate)
    curve[0, 0] = curve[0, 1] = 0.0
    vertices, doubled_sum, start = 1, 0, 0
    while start < positives:
        stop = start + 1
        while stop < positives and places.above[stop] == places.above[start]:
            stop += 1
        # A grade's size is drawn apart from the ranks within it, and must hold its positives.
        above = max(places.above[start], int(curve[vertices - 1, 0]) + start)
        through = max(places.through[start], above + stop - start)
        curve[vertices, 0], curve[vertices, 1] = above - start, start
        curve[vertices + 1, 0], curve[vertices + 1, 1] = through - stop, stop
        doubled_sum += (stop - start) * (above + through + 1)
        for at in range(start, stop if kept.size else start):
            kept[ranker, places.rows[at]] = above + through + 1
        if ranker < len(counts) and counts.size:
            ranks = rows.distinct[: stop - start]
            ranks[0] = through
            if through - above > 1:
                spread_over_tie(above, through, address, ranks)
            count_ranks(ranks, 0, job.recording.edges, counts[ranker])
        vertices, start = vertices + 2, stop
    curve[vertices, 0], curve[vertices, 1] = negatives, positives
    values[0, ranker] = auc_of_rank_sum(doubled_sum, positives, negatives)
    measure_vertices(curve[: vertices + 1], job.recording.gauges, values, ranker)


@inner
def _standardise(job: Job, space: Workspace, replicate: int, index: int, anew: bool) -> None:
    """Write the scores that a step reads. Replicates that share a bank share its scales."""
    rows, held, step = space.rows, space.rows.held[0], step_at(job.program, index)
    inputs, _, _ = operands(job.program, step)
    for at in range(inputs.size):
        model = inputs[at]
        scale, scores = space.banks.scales[index, model], rows.scores[model, :held]
        if step.reads == RAW_SCORES:
            scale[0], scale[1] = 0.0, 1.0
        elif job.population.sampler.rows.size:
            for i in range(held):
                rows.nodes[1, i] = 0 if step.gate >= 0 and rows.dropped[i] else rows.weights[i]
            scale[0], scale[1] = scale_of(scores, rows.nodes[1], step.reads)
        elif anew and step.gate >= 0:
            address = address_of(job.population, LOWEST, step.fingerprint, replicate)
            survivors_scale(job.program, index, at, address, space.banks, scale)
        elif anew:
            measure_scale(job.population, replicate, model, step.reads, rows, held, scale)
        for i in range(held):
            rows.scaled[model, i] = (scores[i] - scale[0]) * scale[1]


standardised = Deferred(_standardise, needs.SCORES)


@inline
def _draw_remainder(job: Job, space: Workspace, replicate: int, index: int) -> Remainder:
    """The negatives that a replicate does not hold, as far as they reach a step."""
    population, rows, banks = job.population, space.rows, space.banks
    step, size = step_at(job.program, index), banks.sizes[index]
    total = population.negatives - (rows.held[0] - population.draw.positives)
    arrivals, head, factor = 0, population.head, 1.0
    if _effort_at(job, index, 0).sweep_size:
        address = address_of(population, ARRIVALS, step.fingerprint, replicate)
        if step.gate < 0:
            arrivals = draw_arrivals(rows, head, address)
        else:
            total, banked = rows.survivors[1], banks.expected[index, size]
            head, factor = head + (total == head), total / banked if banked > 0 else 0.0
            drawn_survivors(rows, head, address, rows.survivors[2:])
            arrivals = rows.survivors[2]
        address = address_of(population, SCATTER, step.fingerprint, replicate)
        draw_scatter(rows, 2 * population.draw.positives, address)
    return Remainder(
        banks.values[index, :size],
        banks.expected[index],
        banks.with_held[index],
        factor,
        rows.arrivals[:arrivals],
        head,
        total,
        space.drawn.counts,
        step.gate >= 0 or step.keep >= 0,
    )


@inner
def _run_step(job: Job, space: Workspace, replicate: int, index: int, anew: bool) -> None:
    """Rank the held rows by one step. If `anew`, first draw its bank."""
    population, program, rows, banks = job.population, job.program, space.rows, space.banks
    step, held, spare = step_at(program, index), rows.held[0], space.batch.spare
    if step.reads != RANKS:
        standardised(job, space, replicate, index, anew)
    table = rows.table if step.reads == RANKS else rows.scaled
    if step.gate < 0:
        step_values(table, program, index, rows.values[:held], spare)
    else:
        stage_values(table, program, index, banks, rows.dropped, rows.values[:held], spare)

    if anew and _effort_at(job, index, 0).sweep_size:
        growth = 1 << (bit_length(replicate // FIRST_GROWTH) + 1) // 2
        key = address_of(population, PARTICLES, step.fingerprint, replicate)[0]
        drawn_bank(job, space, index, key, growth)
        if step.gate >= 0 and not space.interrupted[0]:
            weighed_survivors(index, rows, banks)
    remainder = _draw_remainder(job, space, replicate, index)
    if remainder.counts.size:
        show_arrivals(remainder)
    ties = address_of(population, TIES, step.fingerprint, replicate)
    if not program.random_ties or step.tie_stream == NO_TIE_STREAM:
        ties = np.uint64(0), 0, 0
    ranks = rows.table[step.row, : held if step.shared else 0]
    place_rows(rows, population.draw.positives, remainder, ranks, ties, space.scratch)


@inner
def _one_replicate(
    job: Job, space: Workspace, replicate: int, values: F64s, kept: I64s, counts: I64s
) -> None:
    """Write a replicate's (metrics, rankers) values. The first of a bundle draws its banks."""
    population, program, rows, work = job.population, job.program, space.rows, space.scratch
    begins_bundle = replicate % population.draw.bundle == 0
    is_resampled = population.sampler.rows.size > 0
    if begins_bundle:
        draw_bundle(population, replicate, rows.keys, work)
    if is_resampled:
        drawn_counts(population, replicate, rows)
    else:
        draw_rows(population, replicate, rows)
        if begins_bundle:
            tabulate_ranks(population, rows)
    for model in range(program.models):
        if space.interrupted[0]:
            return
        if is_resampled:
            resampled_ranks(population, model, rows, work)
        else:
            rank_model(population, replicate, model, rows, work)
        _measure(job, space, replicate, model, values, kept, counts)
    if rows.scores.size and not is_resampled:
        scored_rows(population, replicate, rows, rows.held[0])

    for index in range(len(program.steps)):
        if space.interrupted[0]:
            return
        step, anew = step_at(program, index), begins_bundle or job.unshared[index] > 0
        if follows_model(population, step):
            placed_by_model(population, replicate, program.integers[step.inputs_at], rows, work)
        else:
            _run_step(job, space, replicate, index, anew)
        if step.keep >= 0:
            closed_gate(program, index, anew, rows, space.banks)
        if step.column >= 0:
            _measure(job, space, replicate, program.models + step.column, values, kept, counts)


@kernel
def simulate(job: Job, space: Workspace, outputs: Outputs, thread: int) -> None:
    """Compute replicates from the shared cursor until none are left."""
    bundle, counts = job.population.draw.bundle, outputs.counts[thread]
    while True:
        start, stop = take_turn(outputs.cursor)
        if start >= outputs.cursor[STOP]:
            return
        if start % bundle:
            # The bundle's banks come from its first replicate, which is computed but not recorded.
            values = outputs.latest[thread, : outputs.metrics]
            _one_replicate(job, space, start - start % bundle, values, counts[:0], counts[:0])
        for replicate in range(start, stop):
            values, kept = rows_of(outputs, replicate, thread)
            _one_replicate(job, space, replicate, values, kept, counts)
            if space.interrupted[0]:
                return
            record_replicate(job.recording, replicate, values, outputs, thread)
