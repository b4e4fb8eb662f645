"""A scenario as the score kernel takes it."""

import math

import numpy as np

from .._base.seeds import stream_key
from .._model.correlation import cholesky, matrices
from .._model.empirical import key_cells
from .._model.families import hazard_ratio, shift
from .._model.scenario import Scenario, identity, spreads
from ..kernels._arrays import F64s
from ..kernels._pass.draw import KNOTS, MIDDLE_KEY, REACH, Draw

#: Keys leave room for normals this large. The generator's own stay within 6.67.
_ROOM = 9
_INDEPENDENT = np.empty((0, 0, 0), np.float32)
_NO_WARP = np.empty((0, 0), np.float32)
_NO_CELLS = np.empty((0, 0, 2))


def score_constant_count(scenario: Scenario) -> int:
    """The length of `score_constants`."""
    if scenario.family == "binormal":
        return scenario.models
    return KNOTS * (scenario.models if scenario.family == "exponential" else 1)


def score_constants(scenario: Scenario) -> F64s:
    """The numbers that come from a maths library, and so may differ between machines."""
    if scenario.family == "binormal":
        return np.array(list(map(shift, scenario.auc, spreads(scenario))))
    from scipy.special import log_ndtr, ndtr, ndtri_exp

    knots = np.linspace(-REACH, REACH, KNOTS)
    if scenario.family == "empirical":
        return np.asarray(ndtr(knots))
    return np.concatenate([-ndtri_exp(log_ndtr(-knots) / hazard_ratio(a)) for a in scenario.auc])


def _gain(reach: float) -> float:
    """The power of two that fits scores within ±`reach` into 32-bit keys."""
    return 2.0 ** (31 - math.frexp(max(reach, _ROOM))[1])


def make_draw(scenario: Scenario, seed: int, constants: F64s) -> Draw:
    """Prepare a scenario, given its `score_constants`."""
    warp, cells, observed = _NO_WARP, _NO_CELLS, 0
    affine: list[float] = []
    if scenario.family == "binormal":
        for mean, spread in zip(constants.tolist(), spreads(scenario), strict=True):
            gain = _gain(abs(mean) + _ROOM * spread)
            affine += gain * spread, MIDDLE_KEY - round(mean * gain), gain, MIDDLE_KEY
    else:
        warp = constants.reshape(-1, KNOTS).astype(np.float32)
        for table in np.broadcast_to(warp, (scenario.models, KNOTS)):
            affine += (_gain(float(np.abs(table).max())), MIDDLE_KEY) * 2
    if scenario.segments:
        cells = np.stack([key_cells(curve) for curve in scenario.segments])
        observed = sum(positives for positives, _ in scenario.segments[0])
    mixing = _INDEPENDENT
    if scenario.correlation:
        factors = map(cholesky, matrices(scenario.correlation, scenario.models))
        mixing = np.array(list(factors), np.float32)
    return Draw(
        stream_key(identity(scenario), seed),
        scenario.positives,
        scenario.negatives,
        np.array(affine, np.float64).reshape(-1, 2, 2),
        mixing,
        warp,
        cells,
        observed,
    )
