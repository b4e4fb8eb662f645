"""A scenario as the kernels that draw take it."""

import functools
import math
from statistics import NormalDist

import numpy as np

from .._base.seeds import stream_key
from .._model.correlation import cholesky, matrices
from .._model.families import Keying
from .._model.scenario import Scenario, models_of, stream_name
from .._model.traits import cuts_by_model
from ..kernels._arrays import F32s, F64s, U32s
from ..kernels._pass.draw import Draw
from ..kernels._pass.lattice import generating_vector
from ..kernels._pass.sampling import Sampler
from ..kernels._pass.ties import Reporting
from .options import Options
from .reuse import kept_for_the_last

_INDEPENDENT = np.empty((0, 0, 0), np.float32)
_NO_WORDS, _NO_COUNTS = np.empty(0, np.uint32), np.empty(0, np.int64)
_NO_AXES = np.empty((0, 0), np.float32)
_UNTIED = Reporting(_NO_WORDS, _NO_COUNTS, _NO_COUNTS, _NO_COUNTS)


_stream_name = kept_for_the_last(stream_name)


def _cuts(scenario: Scenario) -> list[float]:
    if not scenario.ratings:
        return []
    return [rate for cuts in cuts_by_model(scenario.ratings, scenario.models) for rate in cuts]


def score_constant_count(scenario: Scenario) -> int:
    """The length of `score_constants`."""
    curves = scenario.models * (len(scenario.subtypes) if scenario.subtypes else 1)
    return scenario._family.constant_count(curves) + len(_cuts(scenario))


@kept_for_the_last
def score_constants(scenario: Scenario) -> F64s:
    """The numbers that come from a maths library: the family's, then the probits of any cuts."""
    constants = scenario._family.constants(models_of(scenario))
    if not scenario.ratings:
        return constants
    return np.concatenate([constants, list(map(NormalDist().inv_cdf, _cuts(scenario)))])


def seeded_key(scenario: Scenario, seed: int, common: bool) -> np.uint64:
    """The key of a scenario's random stream, which with `common` is that of every scenario."""
    return stream_key("common" if common else _stream_name(scenario), seed)


def key_of(scenario: Scenario, options: Options) -> np.uint64:
    """The same for options that have their seed."""
    assert options.seed is not None
    return seeded_key(scenario, options.seed, options.common)


@kept_for_the_last
def keying_of(scenario: Scenario, constants: F64s) -> Keying:
    """How a scenario's draws become keys, given its `score_constants`."""
    own = constants[: len(constants) - len(_cuts(scenario))]
    return scenario._family.keying(models_of(scenario), own, scenario.scores)


@functools.lru_cache(64)
def _lattice(models: int, choosing: bool) -> U32s:
    """A choice of subtype or row matters most, so it takes the best dimension."""
    return np.roll(generating_vector(models + 1), -choosing)


def _axes(mixing: F32s, aucs: tuple[float, ...]) -> F32s:
    """Each class's reflection of the first normal onto the models' sum, weighted by their skill."""
    axes, skill = [], np.array(aucs) - 0.5
    for factor in mixing:
        # `fsum` gives the same bits on every CPU, which a matrix product does not.
        axis = np.array([math.fsum(column * skill) for column in factor.T])
        axis[0] += math.copysign(math.sqrt(math.fsum(axis * axis)), axis[0])
        axes.append(axis / (math.sqrt(math.fsum(axis * axis) / 2) or 1))
    return np.array(axes, np.float32)


def _reporting(scenario: Scenario, keying: Keying, constants: F64s) -> Reporting:
    models, size = models_of(scenario), scenario.observations
    starts = np.cumsum([0, *(len(model.cuts) for model in models)])
    probits = constants[len(constants) - starts[-1] :]
    cuts = [
        scenario._family.cut_keys(model, index, keying, probits[starts[index] : starts[index + 1]])
        for index, model in enumerate(models)
        if model.cuts
    ]
    listed = [model.listed(size) for model in models]
    spans = keying.rows.max(1) + 1 if keying.rows.size else [0] * len(models)
    keys = np.concatenate([[], *cuts]).round().astype(np.uint32)
    return Reporting(keys, starts, np.array(listed, np.int64), np.array(spans, np.int64))


def make_draw(
    scenario: Scenario, options: Options, constants: F64s, keying: Keying
) -> tuple[Draw, Sampler, Reporting]:
    """Prepare a scenario, given its `score_constants`."""
    mixing, lattice, shares = _INDEPENDENT, _NO_WORDS, _NO_WORDS
    if scenario.correlation:
        factors = map(cholesky, matrices(scenario.correlation, scenario.models))
        mixing = np.array(list(factors), np.float32)
    if options.drawn.evenly_spread:
        lattice = _lattice(scenario.models, bool(scenario.subtypes or scenario.scores))
    axes = _axes(mixing, scenario.auc) if lattice.size and mixing.size else _NO_AXES
    if scenario.subtypes:
        starts = np.cumsum([subtype.share for subtype in scenario.subtypes[:-1]])
        shares = (starts * 2**32).clip(max=2**32 - 1).astype(np.uint32)
    draw = Draw(
        key_of(scenario, options),
        scenario.positives,
        scenario.negatives,
        keying.affine,
        mixing,
        keying.warp,
        keying.quantiles,
        keying.observed_positives,
        options.drawn.run(scenario),
    )
    reporting = _reporting(scenario, keying, constants) if scenario._tied else _UNTIED
    return draw, Sampler(lattice, axes, shares, keying.rows), reporting
