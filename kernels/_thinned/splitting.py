"""Draw a step's bank by multilevel splitting, which is also known as subset simulation.

Level 0 is a plain sample of the negatives outside the heads. Its best quarter seeds Markov chains,
whose states are a sample of the best quarter of all those negatives: level 1. The best quarter of
that seeds level 2, and so on, until a row stands for much less than one negative. The other three
quarters of each level go into the bank, and share the weight of the negatives that they stand for.

Only the step's values steer the chains, so they follow any fuser. A move is the preconditioned
Crank-Nicolson one, x -> sqrt(1 - s²) x + s * noise, which leaves standard normals as they are. It
is accepted if it stays within the level.

Chains cannot cross from one region of high values to another, so a region that holds almost none
of one level is lost to all later ones. The tuner checks for that; see `scouts.py`.
"""

import math
from typing import NamedTuple

import numpy as np

from .._arrays import F64s, I64s
from .._jit.decorators import inline, inner
from .._jit.views import viewed
from .._pass.steps import operands, step_at
from .._random import TILE, fill_normals
from .._vector.primitives import clear, copy, fill
from .._vector.simd import LANES, Memory, emit, loop
from .banks import show_row
from .particles import evaluate
from .state import Batch, Chains, Drawn, Target, Workspace

f32 = np.float32

#: One in so many of a level's particles lies within the next level.
SPLIT = 4
#: From level 2 on, the bank keeps one in so many of the sweeps. The first levels decide the AUC.
KEPT_ONE_IN = 4
#: A level is the last once its rows weigh this share of the rank at which they stand.
RESOLUTION = 1 / 128
#: The size of the moves is tuned, from level to level, towards this share of accepted ones.
_ACCEPTANCE = 0.35
#: Chains start at the origin, and forget it in so many independent proposals.
_WARM_UP = 4
_HIGHEST_VALUE, _LOWEST_VALUE = 2**63 - 1, -(2**63)


class _Bound(NamedTuple):
    """A level holds the particles with a lower value, or the same and a guide that is no higher."""

    value: int
    guide: np.float32


class _Level(NamedTuple):
    """One level, and how its chains move. A sweep moves each of them once."""

    number: int
    bound: _Bound
    mass: float  # the negatives within it
    move_size: float
    chains: int
    sweeps: int
    key: np.uint64


class _Counts(NamedTuple):
    """What came of a level's particles."""

    accepted: int
    survivors: int  # those within the next level
    seeds: int  # the survivors that were saved


@inline
def _within(value: int, guide: np.float32, bound: _Bound) -> bool:
    return bool((value < bound.value) | ((value == bound.value) & (guide <= bound.guide)))


@inline
def _kept_one_in(level: _Level) -> int:
    return KEPT_ONE_IN if level.number > 1 else 1


@emit
def move_where(moving: Memory, proposals: Memory, states: Memory) -> None:
    """Copy the proposals that `moving` marks, in whole tiles."""
    for at in loop(moving.size, LANES):
        accepted = moving.load(at).compare("!=", 0)
        states.store(at, accepted.select(proposals.load(at), states.load(at)))


@inner
def _propose(level: _Level, sweep: int, chains: Chains, batch: Batch) -> None:
    keep, move = f32(math.sqrt(1 - level.move_size * level.move_size)), f32(level.move_size)
    number = level.number * (level.sweeps + _WARM_UP) + sweep
    for dimension in range(len(chains.points)):
        fill_normals(batch.points[dimension], level.chains, level.key, dimension, number)
        states, proposals = chains.points[dimension], viewed(batch.points[dimension], f32)
        for i in range(level.chains):
            proposals[i] = keep * states[i] + move * proposals[i]


@inner
def _accept(level: _Level, threshold: float, chains: Chains, batch: Batch) -> int:
    """Move to the proposals that are within the level and in no head, and count them."""
    moving, limit, total = chains.moving[: level.chains], f32(threshold), np.uint32(0)
    for i in range(moving.size):
        is_within = _within(batch.values[i], batch.guides[i], level.bound)
        moving[i] = is_within & (batch.highest[i] <= limit)
        total += moving[i]
    move_where(moving, batch.values, chains.values)
    move_where(moving, batch.guides, chains.guides)
    for dimension in range(len(chains.points)):
        move_where(moving, viewed(batch.points[dimension], f32), chains.points[dimension])
    return int(np.int64(total))


@inline
def _sweep(target: Target, level: _Level, sweep: int, space: Workspace) -> int:
    """Try one move of each chain, and count those that are accepted."""
    _propose(level, sweep, space.chains, space.batch)
    evaluate(target, space.rows, space.banks, space.batch, level.chains)
    return _accept(level, target.population.threshold, space.chains, space.batch)


@inner
def _best_quarter(chains: Chains, count: int) -> _Bound:
    """The bound of the best quarter of the chains' states, judged by one tile of them."""
    values, guides = chains.values, chains.guides
    stride, bound = count // TILE, _Bound(_HIGHEST_VALUE, f32(np.inf))
    for i in range(0, count, stride):
        candidate, inside = _Bound(values[i], guides[i]), 0
        for j in range(0, count, stride):
            inside += _within(values[j], guides[j], candidate)
        if inside >= TILE // SPLIT and _within(values[i], guides[i], bound):
            bound = candidate
    return bound


@inner
def _is_fine(weight: float, chain_values: I64s, held_values: I64s) -> bool:
    """Whether rows of this weight are fine enough, given the held negatives above the chains."""
    best, above = _HIGHEST_VALUE, 0
    for value in chain_values:
        best = min(best, value)
    for value in held_values:
        above += value < best
    return weight <= RESOLUTION * (1 + above)


@inner
def _keep_rows(
    count: int, following: _Bound, inputs: I64s, chains: Chains, batch: Batch, drawn: Drawn
) -> None:
    """Add to the bank the chains' states that lie outside the following level."""
    banked = drawn.size[0]
    for chain in range(count):
        drawn.values[banked] = chains.values[chain]
        show_row(drawn, banked, chains.points, batch.table, inputs, chain)
        banked += not _within(chains.values[chain], chains.guides[chain], following)
    drawn.size[0] = banked


@inner
def _save_seeds(level: _Level, following: _Bound, chains: Chains, counts: _Counts) -> _Counts:
    """Count the states within the following level, and save some at even intervals.

    That comes to about twice as many seeds as there are chains.
    """
    interval = (level.sweeps + 2 * SPLIT - 1) // (2 * SPLIT)
    accepted, survivors, seeds = counts
    for chain in range(level.chains):
        survivors += _within(chains.values[chain], chains.guides[chain], following)
        if survivors > seeds * interval:
            for dimension in range(len(chains.points)):
                chains.seeds[seeds, dimension] = chains.points[dimension, chain]
            chains.seed_values[seeds] = chains.values[chain]
            chains.seed_guides[seeds] = chains.guides[chain]
            seeds += 1
    return _Counts(accepted, survivors, seeds)


@inner
def _restart(chains: Chains, count: int, seeds: int) -> None:
    """Start the chains from seeds that are spread evenly over those saved."""
    for chain in range(count):
        seed = chain * seeds // count
        for dimension in range(len(chains.points)):
            chains.points[dimension, chain] = chains.seeds[seed, dimension]
        chains.values[chain] = chains.seed_values[seed]
        chains.guides[chain] = chains.seed_guides[seed]


@inline
def _following_bound(target: Target, level: _Level, room: int, space: Workspace) -> _Bound:
    """Let the chains part from their seeds, and choose the bound of the following level.

    If this level is to be the last, that is a bound which nothing is within.
    """
    for sweep in range(_WARM_UP if level.number == 0 else 1):
        _sweep(target, level, sweep, space)
    rows = level.chains * level.sweeps // _kept_one_in(level)
    held_negatives = space.rows.values[target.population.draw.positives : space.rows.held[0]]
    is_fine = _is_fine(level.mass / rows, space.chains.values[: level.chains], held_negatives)
    # Chains that are stuck add no rows, so the levels are limited as well as the rows.
    is_full = space.drawn.size[0] + 2 * rows > room or level.number * rows > 2 * room
    if is_fine or is_full:
        return _Bound(_LOWEST_VALUE, f32(-np.inf))
    return _best_quarter(space.chains, level.chains)


@inline
def _sample_level(target: Target, level: _Level, following: _Bound, space: Workspace) -> _Counts:
    """Run the chains, and share their states between the bank and the following level's seeds."""
    chains, batch, counts = space.chains, space.batch, _Counts(0, 0, 0)
    inputs, _, _ = operands(target.program, step_at(target.program, target.step))
    for sweep in range(level.sweeps):
        if space.interrupted[0]:
            return _Counts(0, 0, 0)
        accepted = counts.accepted + _sweep(target, level, _WARM_UP + sweep, space)
        counts = _Counts(accepted, counts.survivors, counts.seeds)
        counts = _save_seeds(level, following, chains, counts)
        if (sweep + 1) % _kept_one_in(level) == 0:
            if space.drawn.inputs.size:
                # The batch has the proposals' inputs, and the states' are wanted.
                copy(viewed(chains.points, np.uint32), batch.points)
                evaluate(target, space.rows, space.banks, batch, level.chains)
            _keep_rows(level.chains, following, inputs, chains, batch, space.drawn)
    return counts


@inner
def _weigh_rows(level: _Level, survivors: int, weights: F64s) -> float:
    """Share the mass outside the following level among a level's rows, and return the rest."""
    if not weights.size:
        return level.mass
    rest = level.mass * survivors / (level.chains * level.sweeps)
    for row in range(weights.size):
        weights[row] = (level.mass - rest) / weights.size
    return rest


@inline
def _tuned_move_size(level: _Level, accepted: int) -> float:
    factor = accepted / (level.chains * level.sweeps) / _ACCEPTANCE
    return min(level.move_size * min(max(factor, 0.4), 1.5), 0.9)


@inner
def draw_by_splitting(
    target: Target, count: int, sweeps: int, room: int, key: np.uint64, space: Workspace
) -> None:
    """Add at most `room` rows to a bank. `rows.values` must hold the held rows' values.

    There are `count` chains, and each level has some `sweeps`, a multiple of KEPT_ONE_IN.
    """
    population, chains, drawn = target.population, space.chains, space.drawn
    clear(chains.points)
    fill(chains.values, _HIGHEST_VALUE)
    room += drawn.size[0]
    outside_heads = population.kinds.counts[target.kind] - space.rows.held_of_kind[target.kind]
    everything = _Bound(_HIGHEST_VALUE, f32(np.inf))
    level = _Level(0, everything, float(outside_heads), 1.0, count, sweeps, key)
    while True:
        first_row = drawn.size[0]
        following = _following_bound(target, level, room, space)
        counts = _sample_level(target, level, following, space)
        mass = _weigh_rows(level, counts.survivors, drawn.weights[first_row : drawn.size[0]])
        if not counts.survivors:
            return
        _restart(chains, count, counts.seeds)
        move_size = _tuned_move_size(level, counts.accepted)
        level = _Level(level.number + 1, following, mass, move_size, count, sweeps, key)
