"""Whether a calibrated scenario behaves like the rows that it was made from."""

import warnings
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._model.families import DEFAULT_OBSERVED_FAMILY, FAMILIES
from .._model.scenario import Scenario
from .._observed.fuse import fused_ranks
from .._observed.measures import measure_ranks
from .._rules.fuser import checked_fusers
from .._simulation.simulate import simulate
from .calibration import ROWS, Ranked, fitted_scenario, ranked, target_counts

_PROBES = checked_fusers("min,avg,max")
_SIMULATED_SCORES = 4_000_000
#: A gap counts from this many standard deviations, and from this much AUC.
_DEVIATIONS, _LEAST_GAP = 4, 0.003


def _misfit(data: Ranked, family: str) -> str | None:
    """The fuser that a family gets most wrong, if sampling does not explain it."""
    models, size = data.ranks.shape
    if models < 2 or FAMILIES[family].keeps_rows:
        return None
    replicates = min(max(_SIMULATED_SCORES // (models * size), 20), 400)
    scenario = fitted_scenario(data, family, data.counts)
    aucs = simulate(scenario, replicates, fusers=_PROBES, bins=None, seed=0).metric("auc")
    seen = measure_ranks(fused_ranks(data.ranks, _PROBES), data.labels, ["auc"])[0]
    expected = aucs[:, models:].mean(0)
    # On the probit scale an AUC scatters alike at any level, short of the last few pairs.
    edge = min(1 / np.sqrt(np.prod(data.counts) * min(data.counts)), 0.25)
    simulated, observed = (ndtri(values.clip(edge, 1 - edge)) for values in (aucs, seen))
    # The models' own AUCs were fitted, so the scatter that follows theirs explains nothing.
    own, fused = np.hsplit(simulated - simulated.mean(0), [models])
    own = own if 10 * models <= replicates else own.mean(1, keepdims=True)
    scatter = (fused - own @ np.linalg.lstsq(own, fused)[0]).std(0, ddof=own.shape[1] + 1)
    room = _DEVIATIONS * np.sqrt(scatter**2 + fused.var(0) / replicates)
    gaps = abs(seen - expected) * (abs(observed - simulated[:, models:].mean(0)) > room)
    worst = int(gaps.argmax())
    if gaps[worst] < _LEAST_GAP:
        return None
    return (
        f"{_PROBES[worst]} has an AUC of {expected[worst]:.3f} in it and {seen[worst]:.3f} on them"
    )


def checked_fit(
    labels: Any, scores: Any, family: str, prevalence: Any, observations: Any, **reading: Any
) -> Scenario:
    """See `Scenario.fit`."""
    data = ranked(labels, scores, **reading)
    scenario = fitted_scenario(data, family, target_counts(data, prevalence, observations))
    if gap := _misfit(data, scenario.family):
        better = DEFAULT_OBSERVED_FAMILY
        better = ROWS if better == scenario.family or _misfit(data, better) else better
        warnings.warn(
            f"this {scenario.family} scenario differs from its rows by more than sampling "
            f'explains: {gap}; family="{better}" follows them better',
            stacklevel=3,
        )
    return scenario
