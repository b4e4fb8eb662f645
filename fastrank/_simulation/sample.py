"""One replicate's scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import whole
from .._base.errors import InputError
from .._base.limits import MAX_REPLICATES, check_memory
from .._base.seeds import Seed, settled_seed
from .._engine.arguments import prepare_draw
from .._engine.draws import keying_of, make_draw, score_constants, seeded_key
from .._engine.methods import DEFAULT_METHOD
from .._engine.options import checked_options
from .._engine.plan import source_of
from .._engine.reuse import kept_for_the_last
from .._model.scenario import Scenario, checked_scenario
from ..kernels._arrays import F64s, U32s
from ..kernels._pass.draw import Draw
from ..kernels._pass.inspection import replicate_heights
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


@kept_for_the_last
def _prepared(scenario: Scenario, method: str, common: bool) -> tuple[Any, ...]:
    """All that does not depend on the seed."""
    options = checked_options(seed=0, method=method, common=common, fusers=())
    if not options.drawn.ranks_negatives:
        raise InputError(f'method="{options.method}" draws no scores to look at')
    check_memory(
        (16 * scenario.models + 64) * scenario.observations, "use fewer observations or models"
    )
    constants, source = score_constants(scenario), source_of(scenario, options)
    keying = keying_of(scenario, constants)
    draw, sampler, reporting = make_draw(scenario, options, constants, keying)
    prepare_draw(draw, sampler, source)
    width = padded(scenario.observations + (draw.run - 1) * draw.positives)
    return draw, sampler, reporting, keying, source, width, scratch_bytes(width, 1)


def sample(
    scenario: Scenario,
    *,
    seed: Seed = None,
    replicate: int = 0,
    method: str = DEFAULT_METHOD,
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
    replicate = whole("replicate", replicate, 0, MAX_REPLICATES - 1)
    seed = settled_seed(seed)
    draw, sampler, reporting, keying, source, width, room = _prepared(scenario, method, common)
    draw = Draw(seeded_key(scenario, seed, bool(common)), *draw[1:])
    keys = np.empty((models * (1 + (draw.run > 1)) + 2, width), np.uint32)
    heights = np.empty((models, size))
    replicate_heights(draw, sampler, source, replicate, keys, np.empty(room, np.uint8), heights)

    scores = scenario._family.scores(heights, keying, scenario.scores)
    for model in range(models if scenario.ratings or scenario.top else 0):
        scores[model] = _reported(scores[model], keys[model, :size], reporting, model)
    return np.arange(size) < scenario.positives, np.ascontiguousarray(scores.T)
