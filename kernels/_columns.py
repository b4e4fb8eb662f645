"""Columns of real scores to ranks, and ranks in any row order to AUCs, curves and fusions."""

from typing import Any

import numpy as np

from ._arrays import Bytes, F64s, I64s, U32s
from ._jit.decorators import allocating, inline, kernel
from ._pass.fuse import Program, Reference, run_fuser, step_at
from ._pass.measure import auc_of_rank_sum
from ._sort.midranks import rank_wide
from ._sort.scratch import carve, scratch_bytes
from ._vector.primitives import copy


@inline
def float_key(score: float) -> np.int64:
    """An integer that is the lowest for the highest score. The two zeros tie."""
    bits = np.float64(score).view(np.int64)
    size = bits & 0x7FFFFFFFFFFFFFFF
    return size if bits < 0 else -size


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


@kernel
def place_rows(ranks: U32s, labels: Bytes, tally: U32s, out: U32s) -> None:
    """Write, for each row, twice its pairs with the other class that are in the right order.

    `tally` is (N + 1, 2) zeros.
    """
    negatives = np.uint32(0)
    for i in range(ranks.size):
        tally[ranks[i] >> 1, labels[i]] += 1
        negatives += labels[i] == 0
    below, above = 2 * negatives, 0
    for place in range(tally.shape[0]):
        false, true = tally[place, 0], tally[place, 1]
        tally[place, 0], tally[place, 1] = above + true, below - false
        below, above = below - 2 * false, above + 2 * true
    for i in range(ranks.size):
        out[i] = tally[ranks[i] >> 1, labels[i]]


@kernel
def delong_moments(first: U32s, second: U32s, labels: Bytes) -> tuple[float, float]:
    """An AUC and its variance from `place_rows`, or the difference from a `second` if not empty.

    Differences are taken row by row in integers, so nothing cancels.
    """
    total = positives = 0
    for i in range(labels.size):
        total += (np.int64(first[i]) - (second[i] if second.size else 0)) * labels[i]
        positives += labels[i]
    p, n = float(positives), float(labels.size - positives)
    among_p = among_n = 0.0
    for i in range(labels.size):
        placed = np.int64(first[i]) - (second[i] if second.size else 0)
        if labels[i]:
            among_p += (placed - total / p) ** 2
        else:
            among_n += (placed - total / n) ** 2
    variance = among_p / (4 * n * n * p * (p - 1)) + among_n / (4 * p * p * n * (n - 1))
    return total / (2 * p * n), variance


@allocating
def fuse_all(
    table: U32s, fusers: Any, key: np.uint64, fitted: Any, out: U32s, buffer: Bytes
) -> None:
    """Write every fuser's doubled ranks to its row of `out`. `key` breaks random ties.

    The `Program` and the `Reference` come as plain tuples, which Numba types ten times faster.
    """
    program, reference = Program(*fusers), Reference(*fitted)
    size, index = table.shape[1], -1
    work = carve(buffer, size)
    for _ in range(out.shape[0]):
        index = run_fuser(table, size, size, program, index + 1, (key, 0), work, reference)
        step = step_at(program, index)
        copy(table[step.row], out[step.column])


# At a thousand rows, the steps between the kernels above cost as much as the kernels. These run
# them in one call for float64 scores, and give up on meeting a NaN.


@allocating
def _rank_floats(scores: F64s, out: U32s, buffer: Bytes) -> bool:
    """`rank_columns` of (N, models) scores."""
    keys, whole = np.empty((1, len(scores)), np.int64), True
    for model in range(scores.shape[1]):
        for i in range(len(scores)):
            keys[0, i] = float_key(scores[i, model])
            whole &= scores[i, model] == scores[i, model]
        rank_columns(keys, out[model : model + 1], buffer)
    return whole


@allocating
def fuse_floats(scores: F64s, fuser: Any, rows: int, fitted: Any, out: F64s) -> bool:
    """Write N + 1 minus each row's fused rank, in a table of `rows`. Say whether it could."""
    size, models = scores.shape
    table, buffer = np.empty((rows + 1, size), np.uint32), _buffer(size, models)
    if not _rank_floats(scores, table, buffer):
        return False
    fuse_all(table, fuser, np.uint64(0), fitted, table[rows:], buffer)
    for i in range(size):
        out[i] = size + 1 - table[rows, i] / 2
    return True


@allocating
def compare_floats(pairs: F64s, labels: Bytes) -> tuple[float, float]:
    """`delong_moments` of two models' (N, 2) scores, or NaN."""
    ranks, placed = np.empty((2, len(pairs)), np.uint32), np.empty((2, len(pairs)), np.uint32)
    if not _rank_floats(pairs, ranks, _buffer(len(pairs), 1)):
        return np.nan, np.nan
    for model in range(2):
        place_rows(ranks[model], labels, np.zeros((len(pairs) + 1, 2), np.uint32), placed[model])
    return delong_moments(placed[0], placed[1], labels)


@allocating
def _buffer(size: int, models: int) -> Bytes:
    return np.empty(scratch_bytes(size, models), np.uint8)
