"""The scores behind the keys, for the fusers that read scores and not ranks."""

import math

import numpy as np

from .._arrays import F64s, U32s
from .._jit.decorators import inline, inner
from .._jit.views import as_rows, viewed
from .._random import TILE
from .._sort.midranks import rank_wide
from .._sort.scratch import Scratch
from .draw import Draw
from .models import MIDDLE_KEY, score_of_height
from .steps import Z_SCORES, Program, operands, step_at
from .ties import Reporting, cuts_of
from .values import step_values


@inline
def unlisted_score(lowest: float, graded: bool) -> float:
    """The one score of all that lies below a model's `top`, given the lowest that it hides."""
    return 0.0 if graded else lowest - max(1.0, abs(lowest) / 2**40)


@inner
def keys_to_scores(draw: Draw, reporting: Reporting, model: int, keys: U32s, out: F64s) -> None:
    """Write the scores that `fastrank.sample` gives for one model's keys, but for `top`."""
    cuts = reporting.cuts[cuts_of(reporting, model)]
    for i in range(out.size):
        if cuts.size:
            out[i] = 1
            for cut in cuts:
                out[i] += keys[i] < cut
        else:
            out[i] = score_of_height(draw.models, model, float(MIDDLE_KEY - np.int64(keys[i])))


@inner
def hide_unlisted(reporting: Reporting, model: int, ranks: U32s, scores: F64s) -> None:
    """Give one score to the observations that a model's doubled ranks put below its `top`."""
    lowest = scores[0]
    for score in scores:
        lowest = min(lowest, score)
    last = unlisted_score(lowest, reporting.cuts[cuts_of(reporting, model)].size > 0)
    for i in range(scores.size):
        if ranks[i] > 2 * reporting.listed[model]:
            scores[i] = last


@inner
def scale_of(scores: F64s, weights: F64s, reads: int) -> tuple[float, float]:
    """What to subtract from a model's scores, and what then to multiply them by.

    `weights` are the observations that each row stands for, or empty for one each. A model whose
    scores are all equal gets the factor 0.
    """
    low, high, total, count = np.inf, -np.inf, 0.0, 0.0
    for i in range(scores.size):
        weight = weights[i] if weights.size else 1.0
        if weight:
            low, high = min(low, scores[i]), max(high, scores[i])
            total, count = total + weight * scores[i], count + weight
    if low == high:
        return low, 0.0
    if reads != Z_SCORES:
        return low, 1 / (high - low)
    mean, squares = total / count, 0.0
    for i in range(scores.size):
        squares += (weights[i] if weights.size else 1.0) * (scores[i] - mean) ** 2
    return mean, math.sqrt(count / squares)


@inner
def run_score_step(scores: F64s, program: Program, index: int, row: U32s, work: Scratch) -> None:
    """Write every observation's doubled midrank under a step that reads (models, N) scores."""
    step, models = step_at(program, index), program.models
    inputs, _, _ = operands(program, step)
    floats, values = viewed(work.entries, np.float64), work.values[: row.size]
    tile, scales = as_rows(floats, models, TILE), floats[TILE * models :]
    for model in inputs:
        scales[2 * model], scales[2 * model + 1] = scale_of(scores[model], floats[:0], step.reads)
    for start in range(0, row.size, TILE):
        out = values[start : start + TILE]
        for model in inputs:
            source, target = scores[model, start:], tile[model]
            origin, factor = scales[2 * model], scales[2 * model + 1]
            for i in range(out.size):
                target[i] = (source[i] - origin) * factor
        step_values(tile, program, index, out, floats[:0])
    rank_wide(values, row, work)
