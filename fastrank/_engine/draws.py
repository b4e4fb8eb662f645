"""A scenario, resolved once into the arrays from which the kernels draw its models."""

import functools
import math
from typing import NamedTuple

import numpy as np

from .._base.seeds import stream_key
from .._model.correlation import Correlation, PerClass, cholesky, matrices
from .._model.keying import cut_keys, kernel_models
from .._model.scenario import Scenario, models_of, stable_aucs, stream_name
from ..kernels._arrays import F32s, F64s, U32s
from ..kernels._jit import needs
from ..kernels._jit.deferred import need
from ..kernels._pass import models as kinds
from ..kernels._pass.copula import Copula
from ..kernels._pass.draw import Draw
from ..kernels._pass.knots import normal_knots, octave_knots
from ..kernels._pass.lattice import generating_vector
from ..kernels._pass.sampling import Sampler
from ..kernels._pass.ties import Reporting
from .constants import score_constants
from .options import Options

#: Student's t is tabulated until its tail probability falls below this.
_RAREST = 1e-16
_NO_KEYS, _NO_ROWS = np.empty(0, np.uint32), np.empty((0, 0), np.uint32)
_NO_AXES = np.empty((0, 0), np.float32)


class Draws(NamedTuple):
    """A scenario as the kernels take it."""

    draw: Draw
    sampler: Sampler
    reporting: Reporting


def chi_scales(df: float) -> F32s:
    """sqrt(df / chi-square) at the knots of a standard normal, which rises with it."""
    from scipy.special import gammainccinv, gammaincinv, ndtr

    z = normal_knots()
    halves = np.where(z > 0, gammaincinv(df / 2, ndtr(-z)), gammainccinv(df / 2, ndtr(z)))
    return np.asarray(np.sqrt(df / (2 * halves)), np.float32)


@functools.lru_cache(16)
def _copula(df: float | None) -> Copula:
    if df is None:
        return Copula(np.empty(0, np.float32), np.empty(0, np.float32))
    from scipy.special import ndtri, stdtr, stdtrit

    t = octave_knots(1 - stdtrit(df, _RAREST)) - 1
    return Copula(chi_scales(df), -ndtri(stdtr(df, -t)).astype(np.float32))


def class_dfs(scenario: Scenario) -> PerClass:
    """Each class's degrees of freedom, or None for the Gaussian copula."""
    df = scenario.copula_df
    return df if isinstance(df, PerClass) else PerClass(df, df)


def _axes(mixing: F32s, aucs: tuple[float, ...]) -> F32s:
    """Each class's reflection of the first normal onto the models' sum, weighted by their skill."""
    axes, skill = [], np.array(aucs) - 0.5
    for factor in mixing:
        # `fsum` gives the same bits on every CPU, which a matrix product does not.
        axis = np.array([math.fsum(column * skill) for column in factor.T])
        axis[0] += math.copysign(math.sqrt(math.fsum(axis * axis)), axis[0])
        axes.append(axis / (math.sqrt(math.fsum(axis * axis) / 2) or 1))
    return np.array(axes, np.float32)


@functools.lru_cache(64)
def _shares(positives: tuple[float, ...], look_alikes: tuple[float, ...]) -> tuple[U32s, F64s]:
    """The word at which each subtype but the first begins, and the look-alikes' shares."""
    starts = (np.cumsum(positives[:-1]) * 2**32).clip(max=2**32 - 1)
    return starts.astype(np.uint32), np.array(look_alikes, np.float64)


def _sampler(scenario: Scenario, options: Options, mixing: F32s) -> Sampler:
    lattice, axes = _NO_KEYS, _NO_AXES
    if options.drawn.evenly_spread:
        lattice = generating_vector(scenario.models + bool(scenario.copula_df) + 1)
        if scenario.subtypes or scenario.scores:
            # The choice of a subtype or row matters most, so it takes the best number.
            lattice = np.roll(lattice, -1)
        # Independent models are not reflected, so with common numbers a mean would jump at 0.
        if mixing.size and not options.common:
            axes = _axes(mixing, stable_aucs(scenario))
    first, rows = models_of(scenario)[0], scenario.scores
    shares = _shares(
        tuple([share for share, _ in first.positives]),
        tuple([share for share, _ in first.look_alikes]),
    )
    keys, positive_rows = (rows.keys, len(rows.positive)) if rows else (_NO_ROWS, 0)
    return Sampler(lattice, axes, *shares, keys, positive_rows)


@functools.lru_cache(64)
def _untied(models: int, observations: int) -> Reporting:
    """How models report that have no grades and list everything."""
    zeros = np.zeros(models + 1, np.int64)
    return Reporting(_NO_KEYS, zeros, np.full(models, observations, np.int64), zeros[1:])


def _reporting(scenario: Scenario, constants: F64s, ready: kinds.Models) -> Reporting:
    models, rows = models_of(scenario), scenario.scores
    if not scenario._outline.tied:
        return _untied(len(models), scenario.observations)
    return Reporting(
        cuts=cut_keys(models, constants, ready, rows),
        starts=np.cumsum([0, *(len(model.cuts) for model in models)]),
        listed=np.array([model.listed(scenario.observations) for model in models], np.int64),
        spans=rows.keys.max(1).astype(np.int64) + 1 if rows else np.zeros(len(models), np.int64),
    )


@functools.lru_cache(64)
def _skews(skew: float | tuple[float, ...], models: int) -> F64s:
    return np.full(models, skew, np.float64)


@functools.lru_cache(16)
def _mixing(correlation: Correlation, models: int) -> F32s:
    if not correlation:
        return np.empty((0, 0, 0), np.float32)
    return np.array(list(map(cholesky, matrices(correlation, models))), np.float32)


def _needs_of(scenario: Scenario, ready: kinds.Models) -> int:
    """What a scenario's models need of the kernels."""
    return needs.those(
        (needs.TIES, scenario._outline.tied),
        (needs.CORRELATION, scenario.correlation),
        (needs.COPULA, scenario.copula_df),
        (needs.WARPS, ready.warps.size),
        (needs.SUBTYPES, scenario.subtypes),
        (needs.LOOK_ALIKES, scenario.negative_subtypes),
        (needs.RESAMPLING, scenario.scores),
    )


def make_draws(scenario: Scenario, options: Options, constants: F64s) -> Draws:
    """Prepare a scenario, and compile or load the optional kernels that its draws reach."""
    assert options.seed is not None
    constants, models = score_constants(constants, scenario, options), models_of(scenario)
    ready = kernel_models(models, constants, _skews(scenario.skew, len(models)), scenario.scores)
    mixing = _mixing(scenario.correlation, len(models))
    positive_df, negative_df = class_dfs(scenario)
    draw = Draw(
        stream_key("common" if options.common else stream_name(scenario), options.seed),
        scenario.positives,
        scenario.negatives,
        ready,
        mixing,
        options.drawn.bundle_size(scenario._outline),
        _copula(positive_df),
        _copula(negative_df),
    )
    need(_needs_of(scenario, ready))
    return Draws(draw, _sampler(scenario, options, mixing), _reporting(scenario, constants, ready))
