"""Search for the regions in which a step has high values, without regard to how likely they are.

Splitting climbs from the likely to the unlikely, and so finds only what a likelier region leads
to. A scout comes from the other side. It starts far out, at a point that is already within its
bound, and sinks to the likeliest point nearby that is still within it. A region is then found as
easily if it holds one negative in 10¹² as if it holds most of them.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import F32s, I64s
from .._jit.decorators import kernel
from .._jit.views import viewed
from .._random import fill_normals
from .._vector.primitives import copy
from .directions import combine_rows
from .particles import evaluate
from .splitting import move_where
from .state import Target, Workspace

f32 = np.float32


class Moves(NamedTuple):
    """Each sweep's move, which takes the distance d along an axis to keep * d + noise * normal."""

    axes: F32s  # (sweeps, dimensions): unit vectors
    keeps: F32s
    noises: F32s


@kernel
def evaluate_points(target: Target, points: F32s, out: I64s, space: Workspace) -> None:
    """Write a step's values at some (dimensions, count) points, which are whole tiles."""
    batch = space.batch
    for start in range(0, out.size, batch.values.size):
        if space.interrupted[0]:
            return
        count = min(batch.values.size, out.size - start)
        for dimension in range(len(points)):
            copy(points[dimension, start:], viewed(batch.points[dimension, :count], f32))
        evaluate(target, space.rows, space.banks, batch, count)
        copy(batch.values, out[start : start + count])


@kernel
def descend(
    target: Target, points: F32s, bounds: I64s, moves: Moves, key: np.uint64, space: Workspace
) -> None:
    """Move whole tiles of (dimensions, scouts) points, but none to a value past its bound."""
    batch, count = space.batch, bounds.size
    shifts, normals = space.lines.distances[:count], space.lines.densities
    moving = space.chains.moving[:count]
    for sweep in range(len(moves.axes)):
        if space.interrupted[0]:
            return
        axis, pull, noise = moves.axes[sweep], f32(1) - moves.keeps[sweep], moves.noises[sweep]
        combine_rows(points, axis, shifts)
        fill_normals(viewed(normals, np.uint32), count, key, 0, sweep)
        for i in range(count):
            shifts[i] = noise * normals[i] - pull * shifts[i]
        for dimension in range(len(points)):
            states, proposals = points[dimension], viewed(batch.points[dimension], f32)
            part = axis[dimension]
            for i in range(count):
                proposals[i] = states[i] + part * shifts[i]
        evaluate(target, space.rows, space.banks, batch, count)
        for i in range(count):
            moving[i] = batch.values[i] <= bounds[i]
        for dimension in range(len(points)):
            move_where(moving, viewed(batch.points[dimension], f32), points[dimension])
