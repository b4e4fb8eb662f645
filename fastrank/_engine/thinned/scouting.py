"""Find the directions of a step's regions of high values. `kernels/_thinned/scouts.py` says how."""

import functools

import numpy as np
from numpy.typing import NDArray

from ..._model.correlation import cholesky
from ...kernels._arrays import F32s, F64s
from ...kernels._pass.knots import LIMIT
from ...kernels._thinned.scouts import Moves
from .checkpoints import Checkpoints
from .mixture import distances_along, unit_axes
from .trials import SCOUTS, Trial

#: The scouts' starts are picked from so many points.
_CANDIDATES = 4096
#: Each axis is moved along so many times, within a limit on the sweeps in all.
_CYCLES, _MOST_SWEEPS = 30, 1500
#: The sizes of the moves, in turn. One of size 1 forgets where it was.
_MOVE_SIZES = np.array([1, 0.5, 0.25, 0.7, 0.35, 0.15])
#: Singular correlations get this much independent noise, so that they can be inverted.
_RIDGE = 1e-3
#: A direction serves the points that are within this distance of its line.
_REACH = 1.0


def _inverse_factor(trial: Trial) -> F64s:
    """A (dimensions, models) matrix whose column m raises model m's score by 1, and no other's."""
    own, models = trial.own_axes, len(trial.own_axes)
    correlation = np.array([(own * axis).sum(1) for axis in own])
    factor, inverse = cholesky(correlation + _RIDGE * np.eye(models)), np.eye(*own.T.shape)
    for row in range(models):  # This is forward substitution, with the same bits on every CPU.
        inverse[row] -= (factor[row, :row, None] * inverse[:row]).sum(0)
        inverse[row] /= factor[row, row]
    return inverse


@functools.lru_cache(16)
def _extreme_scores(models: int, attempt: int) -> F32s:
    """(models, candidates) normal scores, in which some models are extreme and the rest middling.

    Most candidates have few extreme models, since a region that needs few is the kind that
    splitting loses. A quarter have some very low scores, for a fuser that prefers those.
    """
    # The legacy generator is the one whose numbers NumPy promises never to change.
    uniform = np.random.RandomState(attempt).random_sample
    shares = np.minimum(1.2 * uniform(_CANDIDATES) ** 2 + 0.5 / models, 1)
    is_extreme = uniform((models, _CANDIDATES)) < shares
    heights = LIMIT * np.minimum(0.1 + 1.8 * uniform(is_extreme.shape), 1)
    is_low = (uniform(_CANDIDATES) < 1 / 4) & (uniform(is_extreme.shape) < 1 / 2)
    return (np.where(is_low, -heights, heights) * is_extreme).astype(np.float32)


def _moves(trial: Trial, inverse: F64s) -> Moves:
    """Metropolis moves of each model's score, of all together, and of any further normals.

    Their temperature falls to 0, so that scouts in one region end near the same point.
    """
    models, dimensions = trial.own_axes.shape
    together = trial.own_axes.sum(0)
    axes = unit_axes(np.vstack([inverse.T, together, np.eye(dimensions)[models:]]))
    sweeps = np.arange(max(min(_CYCLES * len(axes), _MOST_SWEEPS), 2 * len(axes)))
    cycles, turns = np.divmod(sweeps, len(axes))
    sizes = _MOVE_SIZES[cycles % len(_MOVE_SIZES)]
    noises = sizes * np.minimum(1.5 * (1 - sweeps / len(sweeps)), 1)
    return Moves(axes[turns], np.sqrt(1 - sizes**2).astype(np.float32), noises.astype(np.float32))


def _unserved(points: F32s, known: F32s) -> F32s:
    """Directions for those of some (dimensions, count) points that no other direction serves."""
    squares = (points * points).sum(0)

    def are_served(axes: F32s) -> NDArray[np.bool_]:
        along = distances_along(axes, points).max(0, initial=0)
        return np.asarray(squares - along * along < _REACH**2)

    found, is_served = [known[:0]], are_served(known)
    for at in squares.argsort(kind="stable").tolist():
        if not is_served[at]:
            found.append(unit_axes(points[None, :, at]))
            is_served |= are_served(found[-1])
    return np.vstack(found)


def scouted_axes(trial: Trial, marks: Checkpoints, known: F32s, attempt: int) -> F32s:
    """Directions that the known ones lack: where scouts end, and along each model's axis.

    The scouts take the checkpoints in turn as their bounds.
    """
    inverse, scores = _inverse_factor(trial), np.zeros((len(trial.own_axes), _CANDIDATES), "f4")
    scores[trial.models] = _extreme_scores(len(trial.models), attempt)
    candidates = distances_along(inverse.astype(np.float32), scores)
    values = trial.values_at(candidates)

    picked, levels = [], []
    each = -(-SCOUTS // max(len(marks.values), 1))
    for level, bound in enumerate(marks.values):
        within = np.flatnonzero(values <= bound)
        if len(within):
            picked += np.take(within, range(level * each, (level + 1) * each), mode="wrap").tolist()
            levels += [level] * each
    ends = candidates[:, :0]
    if picked:
        picked, levels = np.resize(picked, SCOUTS).tolist(), np.resize(levels, SCOUTS).tolist()
        ends = np.ascontiguousarray(candidates[:, picked])
        trial.descend(ends, marks.values[levels], _moves(trial, inverse), attempt)
        # Beyond a point lies at most the tail of a normal, so a far one cannot matter to its rank.
        nearest = 2 * np.log(100 * trial.negatives / marks.ranks[levels])
        ends = ends[:, (ends * ends).sum(0) < nearest]
    own = trial.own_axes[trial.models].T * trial.max_distance
    return _unserved(np.ascontiguousarray(np.hstack([ends, own, -own]), np.float32), known)
