"""Draw a step's pool by importance sampling along a few directions.

This is many times quicker than splitting, for a fuser whose highest negatives lie near those
directions. The pilot learns them, and checks that, from pools that it draws by splitting.

A row is a point of independent standard normals. Some are left plain. In the others, the distance
along one direction is replaced by a uniform number from 0 to `max_distance`. A row's weight is the
normal density over the mixture of all those densities, so any directions give an unbiased pool.
"""

import math
from typing import NamedTuple

import numpy as np

from .._arrays import F32s, I64s
from .._jit.decorators import inner
from .._jit.views import viewed
from .._pass.draw import mix_normals
from .._pass.sparse import uniform
from .._pass.steps import Program, operands, step_at
from .._random import fill_normals, polynomial
from .._sort.scratch import Scratch
from .._vector.primitives import fill
from .._vector.simd import F32, LANES, U32, Memory, emit, loop
from .particles import evaluate
from .pools import tabulate_pool
from .state import Chains, Pools, Population, Rows

f32 = np.float32
_POWER_OF_TWO = (
    1.0,
    0.693151363,
    0.240164153,
    0.0558004474,
    0.00901668777,
    0.00186718286,
)  # 0 to 1
_GOLDEN = (math.sqrt(5) - 1) / 2


class Directions(NamedTuple):
    """Where one step's rows are drawn. A sweep draws `count` rows."""

    axes: F32s  # (directions, dimensions): unit vectors
    row_counts: I64s  # (directions,): how many rows of a sweep lie along each; the rest are plain
    max_distance: float


@emit
def _add_densities(distances: Memory, numbers: Memory, densities: Memory) -> None:
    """Add factor * exp(distance² / 2) up to a greatest distance. `numbers` has those two."""
    factor, max_distance = numbers.item(numbers.size.like(0)), numbers.item(numbers.size.like(1))
    for at in loop(distances.size, LANES):
        distance = distances.load(at)
        # As unsigned integers, floats from 0 upwards are in order, and negative ones lie above.
        inside = distance.view(U32).compare("<=", max_distance.view(U32))
        distance = inside.select(distance, 0.0)
        exponent = distance * distance * (0.5 / math.log(2))
        whole = exponent.call("floor")
        power = polynomial(exponent - whole, _POWER_OF_TWO).view(U32) + (whole.to(U32) << 23)
        densities.store(at, densities.load(at) + inside.select(power.view(F32) * factor, 0.0))


@inner
def _draw_sweep(
    directions: Directions, chains: Chains, count: int, key: np.uint64, sweep: int, sweeps: int
) -> None:
    """Write a sweep of proposals. Each sweep has its own part of the range of distances."""
    points, distances, axes = viewed(chains.proposals, f32), chains.highest, chains.states
    for dimension in range(len(points)):
        fill_normals(chains.proposals[dimension], count, key, dimension, sweep)
    offset = uniform((key, len(points), sweep), 0, 0)
    for i in range(count):
        place = offset + i * _GOLDEN
        distances[i] = (sweep + place - np.floor(place)) * (directions.max_distance / sweeps)
    for dimension in range(len(points)):
        point, axis = points[dimension], axes[dimension]
        for i in range(count):
            distances[i] -= point[i] * axis[i]
    for dimension in range(len(points)):
        point, axis = points[dimension], axes[dimension]
        for i in range(count):
            point[i] += distances[i] * axis[i]


@inner
def draw_along(
    population: Population,
    program: Program,
    index: int,
    directions: Directions,
    count: int,
    sweeps: int,
    key: np.uint64,
    rows: Rows,
    held: int,
    pools: Pools,
    chains: Chains,
    work: Scratch,
) -> None:
    """Draw one step's pool. `rows.values` must hold that step's values of the held rows."""
    inputs, _, _ = operands(program, step_at(program, index))
    fill(
        viewed(chains.states, np.uint32), 0
    )  # Here, `states` has the axis of each of a sweep's rows.
    plain = count
    for direction in range(len(directions.row_counts)):
        for _ in range(directions.row_counts[direction]):
            plain -= 1
            for dimension in range(len(chains.states)):
                chains.states[dimension, plain] = directions.axes[direction, dimension]

    distances, densities = chains.normals[0, :count], chains.guides[0]
    numbers, pooled = viewed(chains.spare, f32), 0
    for sweep in range(sweeps):
        _draw_sweep(directions, chains, count, key, sweep, sweeps)
        fill(viewed(densities, np.uint32), f32(plain).view(np.uint32))
        for direction in range(len(directions.row_counts)):
            if directions.row_counts[direction]:
                mix_normals(chains.proposals, 0, directions.axes[direction], distances)
                numbers[0] = (
                    directions.row_counts[direction]
                    * math.sqrt(2 * math.pi)
                    / directions.max_distance
                )
                numbers[1] = directions.max_distance
                _add_densities(viewed(distances, f32), numbers, densities)
        evaluate(population, program, index, rows, pools, chains, count)
        for i in range(count):
            chains.row_values[pooled] = chains.values[1, i]
            chains.row_weights[pooled] = population.negatives / sweeps / densities[i]
            for at in range(inputs.size if pools.inputs.size else 0):
                pools.inputs[at, pooled] = chains.table[inputs[at], i]
            pooled += chains.highest[i] <= f32(population.threshold)
    tabulate_pool(index, pooled, rows, held, pools, chains, work)
