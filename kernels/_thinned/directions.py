"""Draw a step's bank by importance sampling along some directions, which the tuner has chosen.

A row is a point of independent standard normals. Some are left plain. In the others, the distance
along one direction is replaced by a uniform number from 0 to `max_distance`. That multiplies the
density of a point at the distance d by its *boost*, sqrt(2 pi) exp(d² / 2) / max_distance.

A row's weight is the normal density over the mixture of all those densities, so any directions
give an unbiased bank. Its variance is small if every region of high values lies near one of them.
"""

import math
from typing import NamedTuple

import numpy as np

from .._arrays import F32s, I64s, U32s
from .._jit.decorators import inline, inner, kernel
from .._jit.views import viewed
from .._pass.draw import mix_normals
from .._pass.steps import operands, step_at
from .._pass.variates import uniform
from .._random import fill_normals, polynomial
from .._vector.primitives import clear, fill
from .._vector.simd import F32, LANES, U32, Memory, Value, emit, loop
from .banks import show_row
from .particles import evaluate
from .state import DROPPED, Lines, Target, Workspace

f32 = np.float32
#: The series of 2**x, for x from 0 to 1.
_POWER_OF_TWO = 1.0, 0.693151363, 0.240164153, 0.0558004474, 0.00901668777, 0.00186718286
_GOLDEN = (math.sqrt(5) - 1) / 2


class Directions(NamedTuple):
    """Where one step's rows are drawn."""

    axes: F32s  # (directions, dimensions): unit vectors
    row_counts: I64s  # (directions,): how many rows of a sweep lie along each; the rest are plain
    max_distance: float


@emit
def _add_exponentials(distances: Memory, factor_bits: Value, max_bits: Value, out: Memory) -> None:
    """Add factor * exp(distance² / 2) for the distances from 0 to a greatest one."""
    factor, max_distance = factor_bits.to(U32).view(F32), max_bits.to(U32)
    for at in loop(distances.size, LANES):
        distance = distances.load(at)
        # As unsigned integers, floats from 0 upwards are in order, and negative ones lie above.
        inside = distance.view(U32).compare("<=", max_distance)
        distance = inside.select(distance, 0.0)
        exponent = distance * distance * (0.5 / math.log(2))
        whole = exponent.call("floor")
        power = polynomial(exponent - whole, _POWER_OF_TWO).view(U32) + (whole.to(U32) << 23)
        out.store(at, out.load(at) + inside.select(power.view(F32) * factor, 0.0))


@kernel
def add_boosts(distances: F32s, max_distance: float, times: int, out: F32s) -> None:
    """Add so many times the boost of each of some whole tiles of distances."""
    factor = f32(times * math.sqrt(2 * math.pi) / max_distance)
    _add_exponentials(distances, factor.view(np.uint32), f32(max_distance).view(np.uint32), out)


@kernel
def combine_rows(table: F32s, factors: F32s, out: F32s) -> None:
    """As `out[:] = factors @ table`, with the same bits on every CPU."""
    mix_normals(viewed(table, np.uint32), 0, factors, viewed(out, np.uint32))


@inline
def _assign_axes(directions: Directions, count: int, lines: Lines) -> int:
    """Give each of a sweep's rows its direction. Return how many are left plain."""
    clear(lines.axes)
    plain = count
    for direction in range(len(directions.row_counts)):
        for _ in range(directions.row_counts[direction]):
            plain -= 1
            for dimension in range(len(lines.axes)):
                lines.axes[dimension, plain] = directions.axes[direction, dimension]
    return plain


@inner
def _move_along_axes(points: F32s, lines: Lines, count: int) -> None:
    """Put each point at its distance along its own axis."""
    shifts = lines.distances
    for dimension in range(len(points)):
        point, axis = points[dimension], lines.axes[dimension]
        for i in range(count):
            shifts[i] -= point[i] * axis[i]
    for dimension in range(len(points)):
        point, axis = points[dimension], lines.axes[dimension]
        for i in range(count):
            point[i] += shifts[i] * axis[i]


@inner
def _draw_sweep(
    words: U32s, lines: Lines, count: int, key: np.uint64, sweep: int, stretch: float
) -> None:
    """Draw a sweep's points. Each sweep has its own stretch of the distances, so long."""
    for dimension in range(len(words)):
        fill_normals(words[dimension], count, key, dimension, sweep)
    offset = uniform((key, len(words), sweep), 0, 0)
    for i in range(count):
        place = offset + i * _GOLDEN
        lines.distances[i] = (sweep + place - np.floor(place)) * stretch
    _move_along_axes(viewed(words, f32), lines, count)


@inner
def draw_along(
    target: Target,
    directions: Directions,
    count: int,
    sweeps: int,
    key: np.uint64,
    space: Workspace,
) -> None:
    """Add some sweeps of `count` rows to a bank. Those in a head or past a cut are left out."""
    population, batch, lines, drawn = target.population, space.batch, space.lines, space.drawn
    inputs, _, _ = operands(target.program, step_at(target.program, target.step))
    points, distances = viewed(batch.points, f32), lines.distances[:count]
    plain, banked = _assign_axes(directions, count, lines), drawn.size[0]
    negatives = population.kinds.counts[target.kind]
    for sweep in range(sweeps):
        if space.interrupted[0]:
            break
        _draw_sweep(batch.points, lines, count, key, sweep, directions.max_distance / sweeps)
        fill(viewed(lines.densities, np.uint32), f32(plain).view(np.uint32))
        for direction in range(len(directions.row_counts)):
            rows = directions.row_counts[direction]
            if rows:
                combine_rows(points, directions.axes[direction], distances)
                add_boosts(distances, directions.max_distance, rows, lines.densities)
        evaluate(target, space.rows, space.banks, batch, count)
        for i in range(count):
            drawn.values[banked] = batch.values[i]
            drawn.weights[banked] = negatives / sweeps / lines.densities[i]
            show_row(drawn, banked, points, batch.table, inputs, i)
            banked += (batch.highest[i] <= f32(population.threshold)) & (batch.values[i] < DROPPED)
    drawn.size[0] = banked
