"""A step's value for negatives outside the heads, from the independent normals that define them."""

import numpy as np

from .._arrays import F64s, I64s
from .._jit.decorators import inner
from .._jit.deferred import Deferred
from .._pass.copula import draw_scales, join
from .._pass.knots import KNOTS, KNOTS_PER_UNIT, LIMIT, interpolate
from .._pass.steps import RANKS, Program, operands, step_at
from .._pass.values import step_values
from .._vector.primitives import copy, fill
from .rows import correlate, reported_tie
from .scores import score_particles
from .state import Chains, Pools, Population, Rows

f32, u64 = np.float32, np.uint64

scored_particles = Deferred(score_particles)


@inner
def tabulate_ranks(population: Population, rows: Rows, out: F64s) -> None:
    """Write each model's expected rank at the knots, among all negatives and these positives."""
    for model in range(len(out)):
        ranks = out[model]
        for knot in range(KNOTS):
            ranks[knot] = 0.0
        for normal in rows.normals[model, : population.draw.positives]:
            ranks[int((min(max(normal, -LIMIT), LIMIT) + LIMIT) * KNOTS_PER_UNIT)] += 1
        positives_above = 0.0
        for knot in range(KNOTS - 1, -1, -1):
            positives_above += ranks[knot]
            negatives_above = population.negatives * population.cdf[KNOTS - 1 - knot]
            ranks[knot] = 1 + negatives_above + positives_above


@inner
def count_below(table: I64s, values: I64s, out: I64s) -> None:
    """Write how many entries of a rising table lie below each value.

    The searches advance side by side, so that none waits for its own last comparison.
    """
    fill(out, 0)
    size = table.size + 1
    while size > 1:
        half = size // 2
        for i in range(out.size):
            out[i] += half * (table[u64(out[i] + half - 1)] < values[i])
        size -= half


@inner
def _report_particles(
    population: Population, model: int, rows: Rows, chains: Chains, count: int
) -> None:
    normals, ranks = chains.normals[model].view(f32), chains.table[model]
    for i in range(count):
        normal = float(np.float64(normals[i]))
        above, through = reported_tie(population, rows, model, normal, int(ranks[i]) // 2)
        ranks[i] = above + through + 1


reported_particles = Deferred(_report_particles)


@inner
def _rank_by_models(population: Population, rows: Rows, chains: Chains, count: int) -> None:
    """Write the proposals' normals, doubled ranks, greatest normals and guides."""
    draw, models = population.draw, len(rows.normals)
    correlate(draw, chains.proposals, count, chains.normals)
    scales, guides, highest = chains.normals[models, :count], chains.guides[1], chains.highest
    if population.df:
        copy(chains.proposals[models], scales)
        draw_scales(draw.negative_copula, scales)
    fill(guides.view(np.uint32), 0)
    fill(highest.view(np.uint32), 0)
    for model in range(models):
        join(draw.negative_copula, scales, chains.normals[model, :count])
        normals, ranks = chains.normals[model].view(f32), chains.table[model]
        for i in range(count):
            alarm = normals[i] if normals[i] > 0 else f32(0)
            guides[i] -= alarm * alarm
            highest[i] = alarm if alarm > highest[i] else highest[i]
        expected = chains.expected_ranks[model]
        for i in range(count):
            ranks[i] = 2 * np.floor(interpolate(expected, normals[i]))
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
    ranks, luck = chains.table[step_at(program, index).row], chains.proposals.view(f32)
    for i in range(count):
        at = found[i]
        above = weight_below[at]
        tied = weight_below[at + 1] - above if at < size and table[at] == values[i] else 0.0
        share = interpolate(cdf, luck[tie_dimension, i]) if program.random_ties else 0.5
        ranks[i] = np.floor(2 * (above + share * tied) + 2.5)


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
            normals, scale = chains.normals[row].view(f32), pools.scales[index, row]
            scored_particles(population, row, normals, scale, rows, chains.table[row, :count])
        elif row >= program.models:
            earlier = index - 1
            while step_at(program, earlier).row != row:
                earlier -= 1
            tie_dimension = program.models + (population.df > 0) + at
            ranked_by_step(population.cdf, program, earlier, tie_dimension, pools, chains, count)
    step_values(chains.table, program, index, chains.values[1, :count], chains.spare)
