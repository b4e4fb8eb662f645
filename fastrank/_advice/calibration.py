"""`Scenario.fit`: a scenario that behaves like some labelled scores."""

import dataclasses
import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from .._base.checks import checked_fraction, checked_integer, choice
from .._base.containers import Mask, fits_float64
from .._base.errors import InputError
from .._base.limits import MAX_MODELS, MAX_OBSERVATIONS, MAX_RESAMPLED_SCORES
from .._model.correlation import PerClass, latent_correlations
from .._model.families import FAMILIES
from .._model.scenario import Scenario
from .._model.sizes import class_sizes
from .._observed.fuse import fused_ranks
from .._observed.inputs import Labelled, checked_labelled
from .._observed.measures import curve_of, measure_ranks
from .._observed.ranking import doubled_ranks, midranks
from .._rules.fuser import checked_fusers
from .._simulation.simulate import simulate
from ..kernels._arrays import F64s, U32s
from . import estimators

#: Only the family that draws whole rows can follow a model that ties more pairs than this.
HEAVY_TIES = 0.05
_ROWS = next(name for name, family in FAMILIES.items() if family.keeps_rows)

#: A fit is checked on these metrics of the models and of these fusers. A gap from the rows counts
#: if it is at least (so many standard deviations, so much of the metric).
_TOLERANCES = {"auc": (3, 0.003), "ap": (4, 0.02), "tpr@0.01": (4, 0.02), "tpr@0.1": (4, 0.02)}
_CHECKED_FUSERS = checked_fusers("min,avg,max")
_SIMULATED_SCORES = 4_000_000


class Ranked(NamedTuple):
    """Labelled rows with their doubled midranks."""

    labels: Mask
    ranks: U32s  # (models, N)
    scores: F64s | None = None  # (models, N), if all are finite and floats hold them

    @classmethod
    def of(cls, data: Labelled) -> "Ranked":
        """Rank rows of which none is to be dropped."""
        scores, floats = data.scores, None
        checked_integer("the number of models (columns)", scores.models, 1, MAX_MODELS)
        if scores.absent is None and all(map(fits_float64, scores.columns)):
            floats = np.array(scores.columns, np.float64)
            floats = floats if np.isfinite(floats).all() else None
        return cls(data.labels, np.array([midranks(~row) for row in doubled_ranks(scores)]), floats)

    @property
    def counts(self) -> tuple[int, int]:
        """The positives and the negatives."""
        positives = int(self.labels.sum())
        return positives, len(self.labels) - positives

    @property
    def tied_share(self) -> float:
        """The chance that the coarsest model gives two rows the same score."""
        size = len(self.labels)
        ties = (np.bincount(row) for row in self.ranks)
        return float(max(tie @ tie - size for tie in ties) / (size * (size - 1)))


def target_counts(
    counts: tuple[int, int], prevalence: float | None, observations: int | None
) -> tuple[int, int]:
    """The (positives, negatives) that are asked about: the rows' own, but for what is given."""
    if prevalence is None and observations is None:
        return counts
    size = sum(counts)
    share = counts[0] / size if prevalence is None else checked_fraction("prevalence", prevalence)
    if observations is not None:
        size = checked_integer("observations", observations, 2, MAX_OBSERVATIONS)
    try:
        return class_sizes({"observations": size, "prevalence": share})
    except InputError as error:
        raise InputError(f"{error}; ask for more observations (--observations)") from None


def copula_df(inverse_df: float) -> PerClass | None:
    """`Scenario`'s argument for the negatives' copula."""
    return PerClass(None, round(1 / max(inverse_df, 1e-3), 2)) if inverse_df else None


def _dependence(data: Ranked) -> dict[str, Any]:
    """`Scenario`'s arguments that join the models. The copula is Gaussian if the rows allow it."""
    positives, negatives = data.ranks[:, data.labels], data.ranks[:, ~data.labels]
    tails = estimators.tail_dependence(negatives)
    return {
        "correlation": latent_correlations(np.hstack([positives, negatives]), data.counts[0]),
        "copula_df": copula_df(tails.estimate) if tails.low else None,
    }


def _scores_by_class(data: Ranked, most: float) -> dict[str, Any]:
    """`Scenario`'s `scores`. If there are over `most`, a random part of the rows stands in."""
    rows = (~data.ranks if data.scores is None else data.scores).T
    classes = {"positive": rows[data.labels], "negative": rows[~data.labels]}
    if rows.size <= most:
        return classes
    rng, room = np.random.default_rng(0), int(most) // rows.shape[1] // 2
    return {name: rng.permutation(own)[:room] for name, own in classes.items()}


def fitted_scenario(data: Ranked, family: str) -> Scenario:
    """The scenario of one family that is nearest to these rows, in their class sizes."""
    kind = FAMILIES[family]
    given = _dependence(data) if "correlation" in kind.takes else {}
    if "scores" in kind.takes:
        scores = _scores_by_class(data, MAX_RESAMPLED_SCORES if kind.keeps_rows else np.inf)
        return Scenario(*data.counts, scores=scores, family=family, **given)
    # Perfect separation is read as half a pair out of order, since no normal shift gives it.
    margin = max(0.5 / (data.counts[0] * data.counts[1]), 1e-12)
    aucs = measure_ranks(data.ranks, data.labels, ["auc"])[0].clip(margin, 1 - margin)
    if "spread" in kind.takes:
        curves = (curve_of(ranks, data.labels) for ranks in data.ranks)
        given["spread"] = list(map(estimators.binormal_spread, curves, aucs))
    if data.scores is not None:
        given["skew"] = [estimators.skew(own) for own in data.scores[:, ~data.labels]]
    return Scenario(*data.counts, aucs, family=family, **given)


def lack_of_fit(data: Ranked, scenario: Scenario, leeway: float = 1.0) -> str | None:
    """In words, the largest gap between rows and their scenario that sampling does not explain."""
    if min(data.counts) < 3:
        return None
    models, size = data.ranks.shape
    metrics, fusers = list(_TOLERANCES), _CHECKED_FUSERS if models > 1 else ()
    replicates = min(max(_SIMULATED_SCORES // (models * size), 30), 400)
    result = simulate(scenario, replicates, fusers=fusers, metrics=metrics, bins=None, seed=0)
    rankers = np.vstack([data.ranks, fused_ranks(data.ranks, fusers)]) if fusers else data.ranks

    # On the probit scale a metric scatters alike at any level, short of the last few rows.
    def probit(values: F64s, metric: str) -> F64s:
        steps = math.sqrt(math.prod(data.counts) * min(data.counts))
        edge = min(1 / (steps if metric == "auc" else data.counts[0]), 0.25)
        return np.asarray(ndtri(values.clip(edge, 1 - edge)))

    # The models' own AUCs were fitted, so the scatter that follows theirs explains no gap.
    fitted = probit(result.model_auc, "auc")
    if replicates < 10 * models:
        fitted = fitted.mean(1, keepdims=True)
    fitted -= fitted.mean(0)

    gaps = []
    for metric, seen in zip(metrics, measure_ranks(rankers, data.labels, metrics), strict=True):
        expected, draws = result.metric(metric).mean(0), probit(result.metric(metric), metric)
        centred = draws - draws.mean(0)
        residuals = centred - fitted @ np.linalg.lstsq(fitted, centred)[0]
        variance = residuals.var(0, ddof=fitted.shape[1] + 1) + draws.var(0) / replicates
        deviations, least = _TOLERANCES[metric]
        allowed = leeway * deviations * np.sqrt(variance)
        unexplained = abs(probit(seen, metric) - draws.mean(0)) > allowed
        if metric == "auc":
            unexplained[:models] = False
        for at in np.flatnonzero(unexplained & (abs(seen - expected) > least)):
            words = f"{metric} is {expected[at]:.3f} in it and {seen[at]:.3f} on them"
            gaps.append((abs(seen - expected)[at] / least, f"{result.rankers[at]}'s {words}"))
    return max(gaps)[1] if gaps else None


def best_scenario(data: Ranked) -> Scenario:
    """The fit of the first family, and so the smoothest, that the rows do not tell against."""
    if data.tied_share <= HEAVY_TIES:
        for tried, family in enumerate(name for name in FAMILIES if name != _ROWS):
            scenario = fitted_scenario(data, family)
            # Once a family has failed, the next must fit well, or one would pass by luck.
            if not lack_of_fit(data, scenario, leeway=0.6 if tried else 1.0):
                return scenario
    return fitted_scenario(data, _ROWS)


def resized(scenario: Scenario, counts: tuple[int, int]) -> Scenario:
    """The same models among other numbers of (positives, negatives)."""
    return dataclasses.replace(scenario, positives=counts[0], negatives=counts[1])


def fit(
    labels: Any,
    scores: Any,
    family: str | None,
    prevalence: float | None,
    observations: int | None,
    positive: object,
    missing: str,
) -> Scenario:
    """See `Scenario.fit`."""
    data = Ranked.of(checked_labelled(labels, scores, positive, missing).complete())
    counts = target_counts(data.counts, prevalence, observations)
    if family is not None:
        scenario = fitted_scenario(data, choice("family", family, FAMILIES))
        if scenario.family != _ROWS and (gap := lack_of_fit(data, scenario)):
            warnings.warn(
                f"this {scenario.family} scenario differs from its rows by more than sampling "
                f'explains: {gap}; family="{best_scenario(data).family}" follows them better',
                stacklevel=3,
            )
        return resized(scenario, counts)
    scenario = best_scenario(data)
    if not scenario._smooth and counts[1] > 100 * data.counts[1]:
        warnings.warn(
            f"no smooth curve fits these rows, so no negative among the {counts[1]:,} will "
            f"outscore the {data.counts[1]:,} given; that flatters metrics at the top of the list",
            stacklevel=3,
        )
    return resized(scenario, counts)
