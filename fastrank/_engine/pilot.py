"""How many particles each of a fuser's pools needs, found by drawing some trial pools."""

import functools
import math

import numpy as np

from .._base.errors import InputError
from .._base.preparing import preparing
from .._model.correlation import matrices
from .._model.scenario import Scenario
from .._rules.programs import steps_of
from ..kernels._arrays import F64s, I64s
from ..kernels._random import TILE
from ..kernels._thinned.splitting import KEPT_ONE_IN, RESOLUTION, SPLIT, Effort, draw_pool
from .constants import make_constants
from .draws import class_dfs
from .options import Options
from .thinned_job import (
    make_job,
    make_workspace,
    run_one,
    thinned_program,
)

#: A pool may give a rank a relative variance of at most this. Its bias is about as large.
_MOST_VARIANCE = 0.01
#: The positives move a metric less the more there are, and the pools must move it less still. This
#: allows them 8% of the positives' variance, for each factor e by which a rank is smaller than N.
_VARIANCE_PER_POSITIVE = 0.12
#: A pilot draws this many pools, at first of the fewest particles.
_PILOT_POOLS, _FEWEST_PARTICLES = 16, 1024
#: Below this relative variance, a pilot's can be trusted to fall as one over the particles.
_TRUSTED_VARIANCE = 0.3
#: A fuser that needs a larger pilot is refused.
LARGEST_PILOT = 2**19


def pool_rows(scenario: Scenario, particles: int) -> int:
    """Room for a pool's rows, also if the levels are twice as many as usual."""
    kept = particles // KEPT_ONE_IN
    levels = max(math.log(scenario.negatives / (kept * RESOLUTION), SPLIT), 1)
    return 3 * particles + math.ceil(1.5 * levels) * kept


def _effort(scenario: Scenario, particles: float) -> Effort:
    """More chains find more of a fuser's modes, and longer ones mix better, so both grow."""
    chains = TILE * math.ceil(math.sqrt(particles / _FEWEST_PARTICLES))
    sweeps = KEPT_ONE_IN * math.ceil(particles / chains / KEPT_ONE_IN)
    return Effort(chains, sweeps, 1, pool_rows(scenario, chains * sweeps))


def _pilot_variances(
    scenario: Scenario, options: Options, efforts: list[Effort]
) -> tuple[F64s, F64s]:
    """Some ranks, and the relative variance that the last step's pool gives each."""
    job = make_job(scenario, options, make_constants(scenario, options), efforts)
    space, index = make_workspace(scenario, job), len(efforts) - 1
    run_one(scenario, options, job, space, 0)
    pools = space.pools
    arrays = space.rows, int(space.held[0]), pools, space.chains, space.scratch

    def table() -> tuple[I64s, F64s]:
        size = pools.sizes[index]
        return pools.values[index, :size], pools.with_held[index, : size + 1]

    # The values that the first pool puts at ranks N / 4, N / 16 and so on are looked up in others.
    ranks = scenario.negatives / SPLIT ** np.arange(1, math.log(scenario.negatives / 30, SPLIT))
    values, through = table()
    probes, found = values[through[1:].searchsorted(ranks)], []
    for key in range(1, _PILOT_POOLS + 1):
        draw_pool(job.population, job.program, index, efforts[-1], np.uint64(key), *arrays)
        values, through = table()
        found.append(np.log(1 + through[values.searchsorted(probes, "right")]))
    return ranks, np.var(found, axis=0, ddof=1)


def _fewest_particles(scenario: Scenario) -> float:
    """Enough to come upon a negative that two models list, where nothing leads the chains to it."""
    from scipy.special import ndtr, ndtri

    if not scenario.top or scenario.models == 1 or class_dfs(scenario).negative:
        return _FEWEST_PARTICLES
    top = float(np.min(scenario.top))
    pairs = matrices(scenario.correlation, scenario.models)[1][np.triu_indices(scenario.models, 1)]
    correlation = max(pairs.max(), 0)
    second = ndtr(ndtri(top) * math.sqrt((1 - correlation) / (1 + correlation)))
    second = min(second * (scenario.models - 1), 1)
    expected = scenario.negatives * scenario.models * top * second / 2
    return max(4 / second if expected > 0.1 else 0, _FEWEST_PARTICLES)


def _piloted_effort(scenario: Scenario, options: Options, earlier: list[Effort]) -> Effort:
    """The effort that the next step of a lone fuser needs, from the scatter of some trial pools."""
    size = fewest = _fewest_particles(scenario)
    while size <= LARGEST_PILOT:
        preparing(f"thinning for {options.fusers[0]}")
        effort = _effort(scenario, size)
        ranks, variances = _pilot_variances(scenario, options, [*earlier, effort])
        if variances.max() <= _TRUSTED_VARIANCE:
            # Where the positives' scores spread little, a rank's error moves more of them.
            steepness = scenario.positives / min(np.min(scenario.spread), 1) ** 2
            allowed = _VARIANCE_PER_POSITIVE * np.log(scenario.negatives / ranks) / steepness
            excess = (variances / allowed.clip(max=_MOST_VARIANCE)).max()
            return _effort(scenario, max(effort.chains * effort.sweeps * excess, 2 * fewest))
        size *= 8
    raise InputError(
        f"the fuser {options.fusers[0]} cannot be thinned here, because the negatives that it "
        'ranks highest cannot be found reliably; use method="dense" and at most 10⁹ observations'
    )


@functools.lru_cache(1024)
def _known_efforts(scenario: Scenario, ties: str) -> dict[object, Effort]:
    """What pilots have found for a scenario, by each step's fingerprint and any function."""
    return {}


def step_efforts(scenario: Scenario, options: Options) -> list[Effort]:
    """Each step's effort. It depends on neither the seed nor the other fusers."""
    known, by_fingerprint = _known_efforts(scenario, options.ties), {}
    for fuser in options.fusers:
        alone = Options(
            fusers=(fuser,),
            seed=0,
            ties=options.ties,
            bins="none",
            method=options.method,
            common=True,
        )
        earlier: list[Effort] = []
        for step in steps_of(thinned_program(scenario, alone)):
            key = step.fingerprint, fuser.function
            if scenario.scores:
                known[key] = Effort(0, 0, 1, 0)
            elif key not in known:
                known[key] = _piloted_effort(scenario, alone, earlier)
            earlier.append(known[key])
            by_fingerprint[step.fingerprint] = known[key]
    return [
        by_fingerprint[step.fingerprint] for step in steps_of(thinned_program(scenario, options))
    ]
