"""A step's value for negatives outside the heads, from the independent normals that define them."""

import numpy as np

from .._arrays import F64s
from .._jit.decorators import inner
from .._jit.deferred import Deferred
from .._jit.views import viewed
from .._pass.copula import draw_scales, join
from .._pass.knots import KNOTS, KNOTS_PER_UNIT, interpolate
from .._pass.steps import RANKS, Program, operands, step_at
from .._pass.values import step_values
from .._vector.primitives import clear, copy
from .._vector.simd import F32, F64, LANES, U32, Memory, emit, loop
from .pools import expected_rank
from .rows import correlate, reported_tie
from .scores import score_particles
from .state import Chains, Pools, Population, Rows
from .tails import count_below

f32 = np.float32

scored_particles = Deferred(score_particles)


@inner
def _report_particles(
    population: Population, model: int, rows: Rows, chains: Chains, count: int
) -> None:
    normals, ranks = viewed(chains.normals[model], f32), chains.table[model]
    for i in range(count):
        normal = float(np.float64(normals[i]))
        above, through = reported_tie(population, rows, model, normal, int(ranks[i]) // 2)
        ranks[i] = above + through + 1


reported_particles = Deferred(_report_particles)


@emit
def _look_up_ranks(
    normals: Memory, expected: Memory, ranks: Memory, guides: Memory, highest: Memory
) -> None:
    """Write whole tiles of one model's doubled ranks, and add its part to the guides."""
    for at in loop(normals.size, LANES):
        normal = normals.load(at)
        # As signed integers, floats from 0 upwards are in order, and negative ones lie below them.
        alarm = normal.view(U32).call("smax", 0)
        highest.store(at, alarm.call("umax", highest.load(at).view(U32)).view(F32))
        guides.store(at, guides.load(at) - alarm.view(F32) * alarm.view(F32))
        place = normal * float(KNOTS_PER_UNIT)
        floor = place.call("floor")
        knot = (floor.to(U32) + KNOTS // 2).call("smax", 0).call("smin", KNOTS - 2)
        low, high = expected.pairs(knot)
        rank = (place - floor).call("fma", high - low, low).call("floor")
        ranks.store(at, (rank + rank).to(F64))


@inner
def _rank_by_models(population: Population, rows: Rows, chains: Chains, count: int) -> None:
    """Write the proposals' normals, doubled ranks, greatest normals and guides."""
    draw, models = population.draw, len(rows.normals)
    correlate(draw, chains.proposals, count, chains.normals)
    scales, guides, highest = chains.normals[models, :count], chains.guides[1], chains.highest
    if population.df:
        copy(chains.proposals[models], scales)
        draw_scales(draw.negative_copula, scales)
    clear(guides)
    clear(highest)
    for model in range(models):
        join(draw.negative_copula, scales, chains.normals[model, :count])
        normals = viewed(chains.normals[model, :count], f32)
        _look_up_ranks(normals, rows.expected_ranks[model], chains.table[model], guides, highest)
        if population.tied:
            reported_particles(population, model, rows, chains, count)


@inner
def _rank_by_step(
    cdf: F64s,
    program: Program,
    index: int,
    tie_dimension: int,
    pools: Pools,
    chains: Chains,
    count: int,
) -> None:
    """Write the proposals' doubled ranks under an earlier step, from that step's pool."""
    values, found, size = chains.values[2, :count], chains.found[:count], pools.sizes[index]
    table, weight_below = pools.values[index, :size], pools.with_held[index]
    step_values(chains.table, program, index, values, chains.spare)
    count_below(table, values, found)
    ranks, luck = chains.table[step_at(program, index).row], viewed(chains.proposals, f32)
    for i in range(count):
        share = interpolate(cdf, luck[tie_dimension, i]) if program.random_ties else 0.5
        ranks[i] = expected_rank(table, weight_below, found[i], values[i], share)


ranked_by_step = Deferred(_rank_by_step)


@inner
def evaluate(
    population: Population,
    program: Program,
    index: int,
    rows: Rows,
    pools: Pools,
    chains: Chains,
    count: int,
) -> None:
    """Write a step's value for the first `count` proposals, and what `_rank_by_models` writes."""
    step = step_at(program, index)
    inputs, _, _ = operands(program, step)
    _rank_by_models(population, rows, chains, count)
    for at in range(inputs.size):
        row = inputs[at]
        if step.reads != RANKS:
            normals, scale = viewed(chains.normals[row], f32), pools.scales[index, row]
            scored_particles(population, row, normals, scale, rows, chains.table[row, :count])
        elif row >= program.models:
            earlier = index - 1
            while step_at(program, earlier).row != row:
                earlier -= 1
            tie_dimension = program.models + (population.df > 0) + at
            ranked_by_step(population.cdf, program, earlier, tie_dimension, pools, chains, count)
    step_values(chains.table, program, index, chains.values[1, :count], chains.spare)
