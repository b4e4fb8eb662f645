"""A step's value for negatives outside the heads, from the independent normals that define them."""

import numpy as np

from .._arrays import F64s
from .._jit.decorators import inner
from .._jit.deferred import Deferred
from .._jit.views import viewed
from .._pass.copula import draw_scales, join
from .._pass.knots import interpolate, interpolate_lanes
from .._pass.steps import RANKS, Program, operands, step_at
from .._pass.values import step_values
from .._vector.primitives import clear, copy
from .._vector.simd import F32, LANES, U32, Memory, Value, emit, loop
from .model_ranks import doubled_ranks
from .pools import expected_rank
from .rows import correlate, report_rows
from .scores import score_particles
from .state import Batch, Pools, Population, Rows, Target
from .tails import count_below

f32 = np.float32

scored_particles, reported_particles = Deferred(score_particles), Deferred(report_rows)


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
    pools: Pools,
    batch: Batch,
    count: int,
) -> None:
    """Write a batch's doubled ranks under an earlier step, from that step's pool."""
    values, entries = batch.earlier_values[:count], batch.entries[:count]
    table, weight_below = pools.values[index, : pools.sizes[index]], pools.with_held[index]
    step_values(batch.table, program, index, values, batch.spare)
    count_below(table, values, entries)
    ranks, luck = batch.table[step_at(program, index).row], viewed(batch.points, f32)
    for i in range(count):
        share = interpolate(cdf, luck[tie_dimension, i]) if program.random_ties else 0.5
        ranks[i] = expected_rank(table, weight_below, entries[i], values[i], share)


ranked_by_step = Deferred(_rank_by_step)


@inner
def evaluate(target: Target, rows: Rows, pools: Pools, batch: Batch, count: int) -> None:
    """Write all that follows from the first `count` of a batch's points, which are whole tiles."""
    population, program, index, kind = target
    step = step_at(program, index)
    inputs, _, _ = operands(program, step)
    _rank_by_models(population, kind, rows, batch, count)
    for at in range(inputs.size):
        row = inputs[at]
        if step.reads != RANKS:
            normals, scale = viewed(batch.normals[row], f32), pools.scales[index, row]
            scored_particles(population, row, normals, scale, rows, batch.table[row, :count])
        elif row >= program.models:
            earlier = index - 1
            while step_at(program, earlier).row != row:
                earlier -= 1
            tie_dimension = program.models + (population.df > 0) + at
            ranked_by_step(population.cdf, program, earlier, tie_dimension, pools, batch, count)
    step_values(batch.table, program, index, batch.values[:count], batch.spare)
