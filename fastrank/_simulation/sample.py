"""One replicate's scores."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .._base.checks import checked_integer
from .._base.errors import InputError
from .._base.limits import MAX_REPLICATES, MAX_ROWS, check_memory
from .._base.seeds import Seed, settled_seed
from .._engine.constants import make_constants
from .._engine.dense import source_of
from .._engine.draws import make_draws
from .._engine.options import check_suits, checked_options
from .._engine.thinned import weighted_rows
from .._model.scenario import Scenario, checked_scenario
from ..kernels._arrays import F64s, I64s, U32s
from ..kernels._jit.deferred import need
from ..kernels._pass.inspection import replicate_scores
from ..kernels._pass.ties import Reporting
from ..kernels._sort.scratch import padded, scratch_bytes


def _reported(scores: F64s, keys: U32s, reporting: Reporting, model: int) -> F64s:
    """What a model tells of its latent scores."""
    cuts = reporting.cuts[reporting.starts[model] : reporting.starts[model + 1]]
    told = len(cuts) + 1.0 - cuts.searchsorted(keys, "right") if len(cuts) else scores
    ordered = np.sort(-scores)
    doubled = ordered.searchsorted(-scores) + ordered.searchsorted(-scores, "right") + 1
    lowest = told.min()
    last = 0.0 if len(cuts) else lowest - max(1.0, abs(lowest) / 2**40)
    return np.where(doubled <= 2 * reporting.listed[model], told, last)


def sample(
    scenario: Scenario,
    *,
    seed: Seed = None,
    replicate: int = 0,
    method: Literal["dense", "lattice", "thinned"] = "dense",
    common: bool = False,
) -> tuple[NDArray[np.bool_], F64s]:
    """Draw the scores of one replicate of `simulate`.

    A model that is described by distributions gives their own scores, and a resampled one the
    rows' own. Empirical scores lie between 0 and 1. All others are on the scale where ordinary
    negatives are N(0, 1/2), unless they have a skew. Any look-alikes are the first negatives.
    Ratings count from 1, the lowest grade. What lies below a model's `top` shares one score,
    below all others.

    Parameters
    ----------
    scenario
        The class sizes and the models.
    seed, method, common
        Those of the simulation. For one that was thinned, use `thinned_sample`.
    replicate
        Which replicate, counted from 0.

    Returns
    -------
    labels : ndarray of bool, shape (N,)
        True for the positives, which come first.
    scores : ndarray, shape (N, models)
        Each model's scores, in which higher means more likely positive.

    Examples
    --------
    >>> labels, scores = sample(Scenario(2, 3, auc=[0.9, 0.6]), seed=1, replicate=17)
    >>> labels, scores.shape
    (array([ True,  True, False, False, False]), (5, 2))
    """
    size, models = checked_scenario(scenario).observations, scenario.models
    replicate = checked_integer("replicate", replicate, 0, MAX_REPLICATES - 1)
    options = checked_options(
        seed=settled_seed(seed), method=method, common=common, fusers=()
    ).for_scenario(scenario)
    if options.drawn.thins:
        raise InputError("a thinned replicate has rows with weights; use thinned_sample")
    if not options.drawn.ranks_negatives:
        raise InputError(f'method="{options.method}" draws no scores to look at')
    checked_integer("the number of observations to sample", size, 2, MAX_ROWS)
    check_memory((16 * models + 64) * size, "use fewer observations or models")

    draw, sampler, reporting = make_draws(scenario, options, make_constants(scenario, options))
    source, of_source = source_of(scenario._outline, options)
    need(of_source)
    width = padded(size + (draw.bundle - 1) * draw.positives)
    keys = np.empty(((2 if draw.bundle > 1 else 1) * models + 3, width), np.uint32)
    scores, scratch = np.empty((models, size)), np.empty(scratch_bytes(width, 1), np.uint8)
    replicate_scores(draw, sampler, source, replicate, keys, scratch, scores)
    for model in range(models if scenario.ratings or scenario.top else 0):
        scores[model] = _reported(scores[model], keys[model, :size], reporting, model)
    return np.arange(size) < scenario.positives, np.ascontiguousarray(scores.T)


def thinned_sample(
    scenario: Scenario,
    fuser: str | Callable[..., float],
    *,
    seed: Seed = None,
    replicate: int = 0,
    common: bool = False,
) -> tuple[NDArray[np.bool_], F64s, I64s]:
    """Draw the rows and weights by which ``method="thinned"`` ranks one replicate under a fuser.

    The negatives that are drawn follow the fuser, so each fuser has its own. The positives, and
    the negatives in the models' heads, come first and are the same for all.

    Parameters
    ----------
    scenario
        The class sizes and the models.
    fuser
        A label, a `Fuser` or your own ``@njit`` function.
    seed, common
        Those of the simulation, whose ties must be midranks.
    replicate
        Which replicate, counted from 0.

    Returns
    -------
    labels : ndarray of bool, shape (rows,)
        True for the positives.
    inputs : ndarray, shape (rows, columns)
        What the fuser reads: its models' ranks among all observations, or their standardised
        scores. For a blend such as ``minavg``, it is the ranks by its two sides.
    weights : ndarray of int, shape (rows,)
        How many observations each row stands for.

    Examples
    --------
    >>> scenario = Scenario(50, 10**9, auc=[0.99, 0.999])
    >>> labels, ranks, weights = thinned_sample(scenario, "avg", seed=1)
    >>> int(weights[~labels].sum()), len(weights) < 50_000
    (1000000000, True)
    """
    replicate = checked_integer("replicate", replicate, 0, MAX_REPLICATES - 1)
    options = checked_options(
        seed=settled_seed(seed), method="thinned", common=common, fusers=[fuser], bins=None
    ).for_scenario(checked_scenario(scenario))
    check_suits(options, scenario)
    if options.fusers[0]._rule.staged:
        raise InputError('each stage of a cascade has other rows; keep="ranks" shows its result')
    if not options.drawn.thins:
        raise InputError('this scenario is too small to thin; use sample(..., method="thinned")')
    inputs, weights = weighted_rows(scenario, options, replicate)
    return np.arange(len(weights)) < scenario.positives, inputs, weights
