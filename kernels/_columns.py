"""Columns of real scores to ranks, and ranks in any row order to AUCs, curves and fusions."""

import numpy as np

from ._arrays import Bytes, F64s, I64s, U32s
from ._jit.decorators import allocating, inline, kernel
from ._pass.fuse import run_steps
from ._pass.measure import auc_of_rank_sum
from ._pass.steps import Program, step_at
from ._pass.values import float_key
from ._sort.midranks import rank_wide
from ._sort.scratch import carve
from ._vector.primitives import copy


@kernel
def float_keys(bits: I64s) -> None:
    """Replace the bits of float64 scores by their keys."""
    for i in range(bits.size):
        bits[i] = float_key(np.int64(bits[i]).view(np.float64))


@allocating
def rank_columns(keys: I64s, out: U32s, buffer: Bytes) -> None:
    """Write the doubled midranks of (models, N) keys, the lowest first. N must not be 0."""
    work = carve(buffer, keys.shape[1])
    for model in range(keys.shape[0]):
        rank_wide(keys[model], out[model], work)


@kernel
def column_aucs(ranks: U32s, labels: Bytes, positives: int, out: F64s) -> None:
    """Write each model's AUC, given its doubled midranks and labels of 0 and 1."""
    for model in range(ranks.shape[0]):
        row, total = ranks[model], 0
        for i in range(labels.size):
            total += row[i] * np.int64(labels[i])
        out[model] = auc_of_rank_sum(total, positives, labels.size - positives)


@inline
def _added(total: tuple[float, float], term: float) -> tuple[float, float]:
    """Add to a sum that is held with its rounding error (Knuth's two-sum)."""
    rounded = total[0] + term
    taken = rounded - total[0]
    return rounded, total[1] + ((total[0] - (rounded - taken)) + (term - taken))


@kernel
def weighted_curve(ranks: U32s, labels: Bytes, weights: F64s, curve: F64s) -> int:
    """Write (0, 0) and a (false, true positives) vertex for each tie, and count the vertices.

    `curve` has a row for each rank and one more. `weights` are at least 0, or empty for one each.
    """
    for place in range(curve.shape[0]):
        curve[place, 0] = curve[place, 1] = 0.0
    for i in range(ranks.size):
        # A tie's midrank, rounded down, lies within the tie and so names it.
        curve[ranks[i] >> 1, labels[i]] += weights[i] if weights.size else 1.0
    count, false, true = 1, (0.0, 0.0), (0.0, 0.0)
    for place in range(1, curve.shape[0]):
        held = curve[place, 0] + curve[place, 1] > 0
        false, true = _added(false, curve[place, 0]), _added(true, curve[place, 1])
        curve[count, 0], curve[count, 1] = false[0] + false[1], true[0] + true[1]
        count += held
    return count


@allocating
def fuse_all(table: U32s, program: Program, key: np.uint64, out: U32s, buffer: Bytes) -> None:
    """Write every fuser's doubled ranks to its row of `out`. `key` breaks random ties."""
    work, index = carve(buffer, table.shape[1]), -1
    for _ in range(out.shape[0]):
        index = run_steps(table, program, index + 1, (key, 0), work)
        step = step_at(program, index)
        copy(table[step.row], out[step.column])
