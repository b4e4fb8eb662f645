"""Resolved models as the arrays that the kernels take, by way of their constants.

The constants are each curve's, model by model, and then the probits of any rating cuts.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..kernels._arrays import F32s, F64s, U32s
from ..kernels._pass import models as kinds
from ..kernels._pass.knots import KNOTS, LIMIT, normal_knots
from ..kernels._pass.models import MIDDLE_KEY, Models
from .curves import SCORE_KNOTS, Observed, Smooth, probit
from .empirical import KEYS_PER_RATE, key_stretches
from .resolved import ResolvedModel
from .rows import Rows

#: Keys leave room for normals this large. The generator's own stay within 6.67.
_ROOM = 9
_NO_TABLES = np.empty((0, 0, 0), np.float32), np.empty((0, 0, 0))
_NO_STRETCHES, _NO_SCORES = np.empty((0, 0, 0, 4)), np.empty((0, 0))


def _needs_cdf(models: Sequence[ResolvedModel]) -> bool:
    """Whether the models share one table, of the normal distribution function."""
    return models[0].curve.keys == kinds.OBSERVED


def constant_count(models: Sequence[ResolvedModel]) -> int:
    """The length of `model_constants`."""
    counts = (len(m.cuts) + sum(curve.constant_count for curve in m.curves) for m in models)
    return KNOTS * _needs_cdf(models) + sum(counts)


def model_constants(models: Sequence[ResolvedModel]) -> F64s:
    """What may differ between machines, and so is computed once and stored."""
    parts = [curve.constants() for model in models for curve in model.curves]
    if _needs_cdf(models):
        from scipy.special import ndtr

        parts.append(ndtr(normal_knots()))
    parts += [np.array(list(map(probit, model.cuts))) for model in models if model.cuts]
    return np.concatenate(parts)


def _by_curve(models: Sequence[ResolvedModel], constants: F64s) -> list[list[tuple[Smooth, F64s]]]:
    """Each smooth model's curves, each with its own constants."""
    found: list[list[tuple[Smooth, F64s]]] = []
    start = 0
    for model in models:
        found.append(own := [])
        for curve in model.curves:
            assert isinstance(curve, Smooth)
            own.append((curve, constants[start : start + curve.constant_count]))
            start += curve.constant_count
    return found


def _gain(extent: float) -> float:
    """The power of two that fits normals within ±`extent` into 32-bit keys."""
    return 2.0 ** (31 - math.frexp(max(extent, _ROOM))[1])


def _smooth(models: Sequence[ResolvedModel], constants: F64s, skews: F64s) -> Models:
    by_curve = _by_curve(models, constants)
    of_keys = [max([curve.keys for curve, _ in curves]) for curves in by_curve]
    of_scores = [curves[0][0].scores for curves in by_curve]
    shape, (warps, unwarps), scores = (len(models), len(by_curve[0]), KNOTS), _NO_TABLES, _NO_SCORES
    if max(of_keys) != kinds.LINEAR:
        warps = np.zeros(shape, np.float32)
        unwarps = np.zeros(shape) if max(of_keys) == kinds.STEEP else unwarps
    if kinds.TABLED_SCORES in of_scores:
        scores = np.zeros((len(models), SCORE_KNOTS))
    affine: list[float] = []
    for model, curves in enumerate(by_curve):
        if of_keys[model] == kinds.LINEAR:
            lines = [(own.item(), curve.spread) for curve, own in curves]
            gain = _gain(max([abs(shift) + _ROOM * slope for shift, slope in lines]))
        else:
            for group, (curve, own) in enumerate(curves):
                warps[model, group], unwarp = curve.warps(own)
                if of_keys[model] == kinds.STEEP:
                    unwarps[model, group] = unwarp
            lines, gain = [(0.0, 1.0)] * len(curves), _gain(float(abs(warps[model]).max()))
        if of_scores[model] == kinds.TABLED_SCORES:
            scores[model] = curves[0][0].score_table(curves[0][1])
        for shift, slope in *lines, (0.0, 1.0):
            affine += gain * slope, float(MIDDLE_KEY - round(shift * gain))
    both = np.array(list(zip(of_keys, of_scores, strict=True)), np.int64)
    lines_by_model = np.array(affine).reshape(len(models), -1, 2)
    return Models(both, lines_by_model, warps, unwarps, _NO_STRETCHES, scores, skews)


def kernel_models(
    models: Sequence[ResolvedModel], constants: F64s, skews: F64s, rows: Rows | None
) -> Models:
    """The models as the kernels take them."""
    first = models[0].curve
    if isinstance(first, Smooth):
        return _smooth(models, constants, skews)
    both = np.array([(first.keys, first.scores)] * len(models), np.int64)
    plain = Models(
        both, np.zeros((len(models), 2, 2)), *_NO_TABLES, _NO_STRETCHES, _NO_SCORES, skews
    )
    if rows:
        return plain._replace(scores=rows.levels)
    curves = [model.curve.segments for model in models if isinstance(model.curve, Observed)]
    cdf = constants[:KNOTS].reshape(1, 1, KNOTS).astype(np.float32)
    return plain._replace(warps=cdf, stretches=key_stretches(curves))


def cut_keys(
    models: Sequence[ResolvedModel], constants: F64s, ready: Models, rows: Rows | None
) -> U32s:
    """The key at which each grade but the highest begins, one model after another."""
    ends = list(itertools.accumulate(len(model.cuts) for model in models))
    probits, keys = constants[len(constants) - ends[-1] :], []
    for index, model in enumerate(models):
        rates = np.array(model.cuts)
        if rows:  # A tie goes whole to the grade in which its middle lies.
            own = rows.keys[index]
            negatives = np.bincount(own[len(rows.positive) :], minlength=int(own.max()) + 1)
            middles = (2 * negatives.cumsum() - negatives) / (2 * negatives.sum())
            keys.append(middles.searchsorted(rates, "right").astype(float))
        elif isinstance(model.curve, Observed):
            keys.append((model.curve.tpr(rates) + rates) * KEYS_PER_RATE)
        else:
            own_probits = probits[ends[index] - len(rates) : ends[index]]
            keys.append(MIDDLE_KEY + ready.affine[index, -1, 0] * own_probits)
    return np.concatenate(keys).round().astype(np.uint32)


class MixtureNormals(NamedTuple):
    """One model's normals among all the negatives, look-alikes and all."""

    of_kinds: F32s  # (kinds, KNOTS): such a normal for each kind's latent one, the ordinary first
    steps: F64s  # (2, points): rising normals among the ordinary negatives, and among all


def mixture_normals(models: Sequence[ResolvedModel], constants: F64s) -> list[MixtureNormals]:
    """How each smooth model ranks within the mixture of its negatives."""
    from scipy.special import ndtr, ndtri

    knots, found = normal_knots(), []
    for model, curves in zip(models, _by_curve(models, constants), strict=True):
        warps = [knots, *(curve.warps(own)[0] for curve, own in curves[len(model.positives) :])]
        x = np.sort(np.concatenate(warps))
        above, below = np.zeros((2, len(x)))
        for (share, _), warp in zip(model.negatives, warps, strict=True):
            z = np.interp(x, warp, knots, -np.inf, np.inf)
            above, below = above + share * ndtr(-z), below + share * ndtr(z)
        among_all = np.where(above < below, -ndtri(above), ndtri(below.clip(max=0.5)))
        # Rounding hides the last bits, in which one platform's library differs from another's.
        among_all = np.maximum.accumulate(among_all.clip(-LIMIT, LIMIT).astype(np.float32))
        of_kinds = np.array([np.interp(warp, x, among_all) for warp in warps], np.float32)
        found.append(MixtureNormals(of_kinds, np.array([x, among_all])))
    return found
