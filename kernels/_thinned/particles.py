"""A step's value for negatives outside the heads, from the independent normals that define them."""

import numpy as np

from .._arrays import F32s, F64s
from .._jit import needs
from .._jit.decorators import inline, inner
from .._jit.deferred import Deferred
from .._jit.views import viewed
from .._pass.copula import draw_scales, join
from .._pass.knots import interpolate, interpolate_lanes
from .._pass.steps import FIRST_STAGE_STREAM, RANKS, Program, operands, step_at
from .._pass.values import step_values
from .._vector.primitives import clear, copy
from .._vector.simd import F32, LANES, U32, Memory, Value, emit, loop
from .banks import expected_rank
from .gates import follows_model, gated_values
from .model_ranks import doubled_ranks
from .rows import correlate, report_rows
from .scores import score_particles
from .state import DROPPED, Banks, Batch, Population, Rows, Target
from .tails import count_below

f32 = np.float32

scored_particles = Deferred(score_particles, needs.SCORES)
reported_particles = Deferred(report_rows, needs.TIES)


@emit
def _add_to_guides(normals: Memory, cap_bits: Value, guides: Memory, highest: Memory) -> None:
    """Allow for one model's normals in whole tiles of the guides, and of the greatest normals.

    A guide leads Markov chains across a plateau of equal values. It is minus the sum of squares
    of the positive normals. Once a model lists a row, raising that score further would not end the
    plateau, so the square stops at a cap. A small part goes on, so that guides never tie.
    """
    cap = cap_bits.to(U32).splat(LANES)
    for at in loop(normals.size, LANES):
        # As signed integers, floats from 0 upwards are in order, and negative ones lie below them.
        alarm = normals.load(at).view(U32).call("smax", 0)
        highest.store(at, alarm.call("umax", highest.load(at).view(U32)).view(F32))
        capped = alarm.call("umin", cap).view(F32)
        guides.store(at, guides.load(at) - (capped * capped + alarm.view(F32) * 2.0**-8))


@emit
def _warp(table: Memory, normals: Memory) -> None:
    """As `interpolate`, in place, for whole tiles of float32 normals."""
    for at in loop(normals.size, LANES):
        normals.store(at, interpolate_lanes(table, normals.load(at))[0])


@inner
def _rank_by_models(
    population: Population, kind: int, rows: Rows, batch: Batch, count: int
) -> None:
    """Write a batch's normals, doubled ranks, greatest normals and guides."""
    draw, models = population.draw, len(rows.normals)
    correlate(draw, batch.points, count, batch.normals)
    scales, observations = batch.normals[models, :count], population.negatives + draw.positives
    if population.df:
        copy(batch.points[models], scales)
        draw_scales(draw.negative_copula, scales)
    clear(batch.guides)
    clear(batch.highest)
    for model in range(models):
        join(draw.negative_copula, scales, batch.normals[model, :count])
        normals, ranks = viewed(batch.normals[model, :count], f32), batch.table[model]
        if population.kinds.warps.size:
            _warp(population.kinds.warps[kind, model], normals)
        cap = f32(population.guide_caps[model]).view(np.uint32)
        _add_to_guides(normals, cap, batch.guides, batch.highest)
        doubled_ranks(rows.expected_ranks[model], normals, observations, ranks)
        if population.tied:
            reported_particles(population, rows.ends[model], model, normals, ranks)


@inner
def _rank_by_step(
    cdf: F64s,
    program: Program,
    index: int,
    tie_dimension: int,
    banks: Banks,
    batch: Batch,
    count: int,
) -> None:
    """Write a batch's doubled ranks under an earlier step, from that step's bank."""
    values, entries = batch.earlier_values[:count], batch.entries[:count]
    table, weight_below = banks.values[index, : banks.sizes[index]], banks.with_held[index]
    step_values(batch.table, program, index, values, batch.spare)
    count_below(table, values, entries)
    ranks, luck = batch.table[step_at(program, index).row], viewed(batch.points, f32)
    for i in range(count):
        share = interpolate(cdf, luck[tie_dimension, i]) if program.random_ties else 0.5
        ranks[i] = expected_rank(table, weight_below, entries[i], values[i], share)


ranked_by_step = Deferred(_rank_by_step, needs.BLENDS)


@inline
def _read_scores(target: Target, rows: Rows, banks: Banks, batch: Batch, count: int) -> None:
    """Replace the ranks under a step's models by the scores that it reads."""
    inputs, _, _ = operands(target.program, step_at(target.program, target.step))
    for row in inputs:
        normals, scale = viewed(batch.normals[row], f32), banks.scales[target.step, row]
        scored_particles(target.population, row, normals, scale, rows, batch.table[row, :count])


@inline
def _share_of_tie(cdf: F64s, stage: int, luck: F32s, i: int) -> float:
    """How far down its tie a row is in a stage. Two stages have a normal each; more reuse them."""
    normal = np.float64(luck[stage % 2, i])
    return interpolate(cdf, normal) if stage < 2 else float(normal * 1021 * stage % 1)


@inner
def _rank_in_stage(target: Target, banks: Banks, batch: Batch, count: int) -> None:
    """Write the doubled ranks of a batch's values under a cascade's step, and apply any cut."""
    program, index, values = target.program, target.step, batch.values[:count]
    step, luck = step_at(program, index), viewed(batch.points, f32)[-2:]
    table, weight_below = banks.values[index, : banks.sizes[index]], banks.with_held[index]
    count_below(table, values, batch.entries[:count])
    is_random = program.random_ties and step.keep >= 0
    for i in range(count):
        if not batch.dropped[i]:
            stage, entry = step.tie_stream - FIRST_STAGE_STREAM, batch.entries[i]
            share = _share_of_tie(target.population.cdf, stage, luck, i) if is_random else 0.5
            rank = expected_rank(table, weight_below, entry, values[i], share)
            through = weight_below[entry + (entry < table.size and table[entry] == values[i])]
            batch.table[step.row, i] = rank
            if step.keep >= 0 and (rank / 2 - 1 if is_random else through) > banks.cuts[index]:
                batch.dropped[i] = DROPPED + int(rank)


@inner
def _through_stages(target: Target, rows: Rows, banks: Banks, batch: Batch, count: int) -> None:
    """Write a batch's values under a gated step, by running its cascade's steps from the first."""
    population, program, last, kind = target
    first = last
    while step_at(program, first).gate >= 0:
        first = step_at(program, first).gate
    clear(batch.dropped)
    for index in range(first, last + 1):
        step, own = step_at(program, index), Target(population, program, index, kind)
        if follows_model(population, step):
            ranks = batch.table[program.integers[step.inputs_at]]
            for i in range(count):
                batch.dropped[i] = DROPPED + int(ranks[i]) if ranks[i] > 2 * step.keep else 0
        elif step.shared or index == last:
            if step.reads != RANKS:
                _rank_by_models(population, kind, rows, batch, count)  # Scores overwrite the ranks.
                _read_scores(own, rows, banks, batch, count)
            values = batch.values[:count]
            gated_values(batch.table, program, index, banks, batch.dropped, values, batch.spare)
            if index < last:
                _rank_in_stage(own, banks, batch, count)


through_stages = Deferred(_through_stages, needs.STAGES)


@inner
def evaluate(target: Target, rows: Rows, banks: Banks, batch: Batch, count: int) -> None:
    """Write all that follows from the first `count` of a batch's points, which are whole tiles."""
    population, program, index, kind = target
    step = step_at(program, index)
    inputs, _, _ = operands(program, step)
    _rank_by_models(population, kind, rows, batch, count)
    if step.gate >= 0:
        through_stages(target, rows, banks, batch, count)
        return
    if step.reads != RANKS:
        _read_scores(target, rows, banks, batch, count)
    for at in range(inputs.size):
        if inputs[at] >= program.models:
            earlier = index - 1
            while step_at(program, earlier).row != inputs[at]:
                earlier -= 1
            tie_dimension = program.models + (population.df > 0) + at
            ranked_by_step(population.cdf, program, earlier, tie_dimension, banks, batch, count)
    step_values(batch.table, program, index, batch.values[:count], batch.spare)
