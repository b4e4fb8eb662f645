"""Draw a step's pool by multilevel splitting, which is also known as subset simulation.

Level 0 is a plain sample of the negatives outside the heads. Its best quarter seeds Markov chains,
whose states are a sample of the best quarter of all those negatives: level 1. The best quarter of
that seeds level 2, and so on, until a row stands for much less than one negative. The other three
quarters of each level go into the pool, and share the weight of the negatives that they stand for.

Only the step's values steer the chains, so they follow any fuser. A move is the preconditioned
Crank-Nicolson one, x -> sqrt(1 - s²) x + s * noise, which leaves standard normals as they are. It
is accepted if it stays within the level.
"""

import math
from typing import NamedTuple

import numpy as np

from .._arrays import F32s, I64s
from .._jit.decorators import inline, inner, kernel
from .._jit.views import viewed
from .._pass.steps import Program, operands, step_at
from .._random import TILE, fill_normals
from .._sort.scratch import Scratch
from .._vector.primitives import clear, copy, fill
from .._vector.simd import LANES, Memory, emit, loop
from .particles import evaluate
from .pools import tabulate_pool
from .state import Chains, Pools, Population, Rows

f32 = np.float32

#: One in so many of a level's particles lies within the next level.
SPLIT = 4
#: From level 2 on, the pool keeps one in so many of the sweeps. The first levels decide the AUC.
KEPT_ONE_IN = 4
#: A level is the last once its rows weigh this share of the rank at which they stand.
RESOLUTION = 1 / 128
#: The size of the moves is tuned, from level to level, towards this share of accepted ones.
_ACCEPTANCE = 0.35
#: Chains start at the origin, and forget it in so many independent proposals.
_WARM_UP = 4
_NO_BOUND = 2**63 - 1


class _Bound(NamedTuple):
    """A level holds the particles with a lower value, or the same and a guide that is no higher.

    The guide is minus the sum of squares of the positive normals. It leads the chains across a
    plateau of equal values, such as that of the negatives that get no vote.
    """

    value: int
    guide: np.float32


@inline
def _within(value: int, guide: np.float32, bound: _Bound) -> bool:
    return bool((value < bound.value) | ((value == bound.value) & (guide <= bound.guide)))


@inner
def _best_quarter(values: I64s, guides: F32s, count: int) -> _Bound:
    """The bound of the best quarter of the chains' states, judged by one tile of them."""
    stride, bound = count // TILE, _Bound(_NO_BOUND, f32(np.inf))
    for i in range(0, count, stride):
        candidate, inside = _Bound(values[i], guides[i]), 0
        for j in range(0, count, stride):
            inside += _within(values[j], guides[j], candidate)
        if inside >= TILE // SPLIT and _within(values[i], guides[i], bound):
            bound = candidate
    return bound


@inner
def _propose(chains: Chains, count: int, size: float, key: np.uint64, sweep: int) -> None:
    keep, move = f32(math.sqrt(1 - size * size)), f32(size)
    for dimension in range(len(chains.states)):
        fill_normals(chains.proposals[dimension], count, key, dimension, sweep)
        states, proposals = chains.states[dimension], viewed(chains.proposals[dimension], f32)
        for i in range(count):
            proposals[i] = keep * states[i] + move * proposals[i]


@emit
def _move_where(moves: Memory, proposals: Memory, states: Memory) -> None:
    for at in loop(moves.size, LANES):
        moving = moves.load(at).compare("!=", 0)
        states.store(at, moving.select(proposals.load(at), states.load(at)))


@inner
def _accept(chains: Chains, count: int, bound: _Bound, threshold: float) -> int:
    """Move to the proposals that are within the level and in no head, and count them."""
    values, guides, highest = chains.values[1], chains.guides[1], chains.highest
    moves, limit, total = viewed(chains.found, np.uint32)[:count], f32(threshold), np.uint32(0)
    for i in range(count):
        moves[i] = _within(values[i], guides[i], bound) & (highest[i] <= limit)
        total += moves[i]
    _move_where(moves, values, chains.values[0])
    _move_where(moves, guides, chains.guides[0])
    for dimension in range(len(chains.states)):
        _move_where(moves, viewed(chains.proposals[dimension], f32), chains.states[dimension])
    return int(np.int64(total))


@inline
def _save_seed(chains: Chains, chain: int, slot: int) -> None:
    dimensions, seed = len(chains.states), chains.seeds[slot]
    for dimension in range(dimensions):
        seed[dimension] = chains.states[dimension, chain]
    seed[dimensions], chains.seed_values[slot] = chains.guides[0, chain], chains.values[0, chain]


@inline
def _restart(chains: Chains, count: int, saved: int) -> None:
    """Start the chains from seeds that are spread evenly over those saved."""
    dimensions = len(chains.states)
    for chain in range(count):
        slot = chain * saved // count
        for dimension in range(dimensions):
            chains.states[dimension, chain] = chains.seeds[slot, dimension]
        chains.guides[0, chain] = chains.seeds[slot, dimensions]
        chains.values[0, chain] = chains.seed_values[slot]


@inner
def _is_fine(weight: float, chain_values: I64s, held_values: I64s) -> bool:
    """Whether rows of this weight are fine enough, given the held negatives above the chains."""
    best, above = _NO_BOUND, 0
    for value in chain_values:
        best = min(best, value)
    for value in held_values:
        above += value < best
    return weight <= RESOLUTION * (1 + above)


@kernel
def draw_by_splitting(
    population: Population,
    program: Program,
    index: int,
    count: int,
    sweeps: int,
    room: int,
    key: np.uint64,
    rows: Rows,
    held: int,
    pools: Pools,
    chains: Chains,
    work: Scratch,
) -> None:
    """Draw one step's pool. `rows.values` must hold that step's values of the held rows.

    A sweep moves each of `count` chains once, and a level has a multiple of KEPT_ONE_IN `sweeps`.
    The pool gets at most `room` rows.
    """
    inputs, _, _ = operands(program, step_at(program, index))
    positives = population.draw.positives
    values, guides = chains.values[0], chains.guides[0]
    clear(chains.states)
    fill(values, _NO_BOUND)
    mass = float(population.negatives - (held - positives))  # of the negatives within the level
    bound, move_size = _Bound(_NO_BOUND, f32(np.inf)), 1.0
    level = pooled = sweeps_so_far = 0
    while True:
        kept_one_in = KEPT_ONE_IN if level > 1 else 1
        rows_a_level = count * sweeps // kept_one_in
        last = out_of_room = pooled + 2 * rows_a_level > room
        # Seeds are saved at even intervals, about twice as many as there are chains.
        saved_one_in = (sweeps + 2 * SPLIT - 1) // (2 * SPLIT)
        first_row, accepted, survivors, saved, until_saving = pooled, 0, 0, 0, 1
        next_bound = bound
        for sweep in range(-_WARM_UP if level == 0 else -1, sweeps):
            _propose(chains, count, move_size, key, sweeps_so_far)
            evaluate(population, program, index, rows, pools, chains, count)
            moved = _accept(chains, count, bound, population.threshold)
            sweeps_so_far += 1
            if sweep < 0:
                next_bound = _best_quarter(values, guides, count)
                fine = _is_fine(mass / rows_a_level, values[:count], rows.values[positives:held])
                last = fine or out_of_room
                continue
            accepted += moved
            keeping = sweep % kept_one_in == kept_one_in - 1
            if keeping and pools.inputs.size:
                # The table has the proposals' inputs, and the states' are wanted.
                copy(viewed(chains.states, np.uint32), chains.proposals)
                evaluate(population, program, index, rows, pools, chains, count)
            for chain in range(count):
                survives = _within(values[chain], guides[chain], next_bound) & (not last)
                survivors += survives
                until_saving -= survives
                if not until_saving:
                    _save_seed(chains, chain, saved)
                    saved, until_saving = saved + 1, saved_one_in
                if keeping:
                    chains.row_values[pooled] = values[chain]
                    for at in range(inputs.size if pools.inputs.size else 0):
                        pools.inputs[at, pooled] = chains.table[inputs[at], chain]
                    for dimension in range(len(pools.points)):
                        pools.points[dimension, pooled] = chains.states[dimension, chain]
                    pooled += not survives

        # If no row was kept, the chains are stuck, and the next level takes all the weight.
        surviving = survivors / (count * sweeps) if pooled > first_row else 1.0
        for row in range(first_row, pooled):
            chains.row_weights[row] = mass * (1 - surviving) / (pooled - first_row)
        if not survivors:
            break
        _restart(chains, count, saved)
        if pooled == first_row:
            # Spend a level's room on nothing, so that chains that stay stuck come to an end.
            for row in range(pooled, pooled + rows_a_level):
                chains.row_values[row], chains.row_weights[row] = _NO_BOUND, 0.0
            pooled += rows_a_level
        mass, bound, level = mass * surviving, next_bound, level + 1
        tuning = accepted / (count * sweeps) / _ACCEPTANCE
        move_size = min(move_size * min(max(tuning, 0.4), 1.5), 0.9)
    tabulate_pool(index, pooled, rows, held, pools, chains, work)
