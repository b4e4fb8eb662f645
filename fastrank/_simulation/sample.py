"""One replicate's scores."""

import math

import numpy as np
from numpy.typing import NDArray

from .._base.checks import checked_integer
from .._base.errors import InputError
from .._base.limits import MAX_REPLICATES, MAX_ROWS, check_memory
from .._base.seeds import Seed, settled_seed
from .._engine.constants import make_constants
from .._engine.dense import prepare_source
from .._engine.draws import make_draws
from .._engine.options import checked_options
from .._model.scenario import Scenario, checked_scenario
from ..kernels._arrays import F64s, U32s
from ..kernels._pass.inspection import replicate_heights
from ..kernels._pass.scores import LARGEST_EXPONENT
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
    method: str = "dense",
    common: bool = False,
) -> tuple[NDArray[np.bool_], F64s]:
    """The labels (N,) and scores (N, models) of one replicate of `simulate`, counted from 0.

    The positives come first. `method` and `common` must be those of the simulation.

    Binormal and exponential scores are on the scale where the negatives are N(0, 1/2), empirical
    ones lie between 0 and 1, and resampled ones are the rows' own. Ratings count from 1, the
    lowest grade. What lies below a model's `top` shares one score, below all others.

    >>> labels, scores = sample(Scenario(2, 3, auc=[0.9, 0.6]), seed=1, replicate=17)
    >>> labels, scores.shape
    (array([ True,  True, False, False, False]), (5, 2))
    """
    size, models = checked_scenario(scenario).observations, scenario.models
    replicate = checked_integer("replicate", replicate, 0, MAX_REPLICATES - 1)
    options = checked_options(
        seed=settled_seed(seed), method=method, common=common, fusers=()
    ).for_scenario(scenario)
    if not options.drawn.ranks_negatives:
        raise InputError(f'method="{options.method}" draws no scores to look at')
    checked_integer("the number of observations to sample", size, 2, MAX_ROWS)
    check_memory((16 * models + 64) * size, "use fewer observations or models")

    draw, sampler, reporting, keying = make_draws(
        scenario, options, make_constants(scenario, options)
    )
    source = prepare_source(scenario, options)
    width = padded(size + (draw.run - 1) * draw.positives)
    keys = np.empty(((2 if draw.run > 1 else 1) * models + 3, width), np.uint32)
    heights, scratch = np.empty((models, size)), np.empty(scratch_bytes(width, 1), np.uint8)
    replicate_heights(draw, sampler, source, replicate, keys, scratch, heights)

    scores = scenario._family.scores(heights, keying, scenario.scores)
    for model in np.flatnonzero(reporting.skews).tolist():
        skew = reporting.skews[model]
        exponents = np.minimum(skew * math.sqrt(2) * scores[model], LARGEST_EXPONENT)
        scores[model] = np.expm1(exponents) / skew
    for model in range(models if scenario.ratings or scenario.top else 0):
        scores[model] = _reported(scores[model], keys[model, :size], reporting, model)
    return np.arange(size) < scenario.positives, np.ascontiguousarray(scores.T)
