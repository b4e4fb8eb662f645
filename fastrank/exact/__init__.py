"""What can be calculated without simulation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import limits as _limits
from .._base.checks import choice, is_list, listed, share, whole
from .._base.errors import InputError
from .._model import correlation as _correlation
from .._model.families import Smooth
from .._model.scenario import Scenario, checked_scenario, models_of
from ..kernels._arrays import F64s
from . import _ceiling, _quadrature, _rank_law

__all__ = [
    "RankDistribution",
    "auc_ceiling",
    "auc_variance",
    "expected_auc",
    "positives_needed",
    "rank_distribution",
]


@dataclass(frozen=True, eq=False, repr=False)
class RankDistribution:
    """Each model's exact rank distributions.

    Attributes:
        scenario: What they are of.
        positive: P(a given positive has rank k + 1) in column k, as (models, N).
        negative: The same for a negative.
    """

    scenario: Scenario
    positive: F64s
    negative: F64s

    @property
    def posterior(self) -> F64s:
        """P(the observation at rank k + 1 is a positive) in column k, as (models, N)."""
        return self.scenario.positives * self.positive

    def _cuts(self, k: Any) -> Any:
        cuts = [whole("k", value, 1, self.scenario.observations) for value in listed(k)]
        return np.array(cuts, np.int64) if is_list(k) else cuts[0]

    def recall_at(self, k: Any) -> F64s:
        """The expected share of the positives that are in the top k: (models,), or (models, ks)."""
        return np.asarray(self.positive.cumsum(1)[:, self._cuts(k) - 1])

    def precision_at(self, k: Any) -> F64s:
        """The expected share of the top k that are positives: (models,), or (models, ks)."""
        return np.asarray(self.recall_at(k) * self.scenario.positives / self._cuts(k))

    def __repr__(self) -> str:
        return f"<Exact rank distributions of {self.scenario}>"


def rank_distribution(scenario: Scenario) -> RankDistribution:
    """The distribution of a positive's and a negative's rank under each model, good to 1e-10.

    A tie's ranks count as if it were in a random order, as they do in `simulate`.
    The time grows with N and with the number of different models. N is limited to 5,000,000.

    >>> rank_distribution(Scenario(positives=1, negatives=3, auc=0.8)).positive.round(4)
    array([[0.6114, 0.2273, 0.1112, 0.0501]])
    """
    size = checked_scenario(scenario).observations
    whole("observations, for an exact distribution,", size, 2, _limits.MAX_EXACT_OBSERVATIONS)
    _limits.check_memory(32 * size * scenario.models, "use fewer models at a time")
    counts, models = (scenario.positives, scenario.negatives), models_of(scenario)
    found = {model: _rank_law.positive_ranks(model, *counts) for model in set(models)}
    positive = np.stack([found[model] for model in models])
    negative = _rank_law.negative_ranks(positive, *counts)
    positive.setflags(write=False)
    negative.setflags(write=False)
    return RankDistribution(scenario, positive, negative)


def expected_auc(scenario: Scenario) -> F64s:
    """Each model's mean AUC, as (models,): what `ratings` or `top` leave of `scenario.auc`.

    >>> expected_auc(Scenario(20, 980, auc=[0.9, 0.9], ratings=[5, 0])).round(3)
    array([0.85, 0.9 ])
    """
    found: list[Any] = []
    for model in models_of(checked_scenario(scenario)):
        corners, p, n = _quadrature.corners(model), scenario.positives, scenario.negatives
        if model.top:
            whole(
                "observations, for an exact AUC under top,",
                p + n,
                2,
                _limits.MAX_EXACT_OBSERVATIONS,
            )
            rank = _rank_law.positive_ranks(model, p, n) @ np.arange(1, p + n + 1)
            found.append(1 - (rank - (p + 1) / 2) / n)
        else:
            graded = model.cuts and corners is not None
            found.append(np.trapezoid(*corners.T) if graded else model.auc)  # type: ignore[union-attr]
    return np.array(found)


def _variance_terms(scenario: Scenario) -> F64s:
    """The variance of one pair's outcome, and its covariance with a pair that shares its
    negative and with one that shares its positive, as (3, models).
    """
    terms = []
    for model in models_of(checked_scenario(scenario)):
        if model.top:
            raise InputError("the variance of an AUC is not known exactly under top; simulate it")
        if (model.cuts or scenario.scores) and (corners := _quadrature.corners(model)) is not None:
            steps, (tpr, fpr) = np.diff(corners, axis=0).T, (corners[1:] + corners[:-1]).T / 2
            miss, tied = steps[0] @ fpr, steps[0] @ steps[1]
            squares = miss - tied / 4, steps[1] @ (1 - tpr) ** 2, steps[0] @ fpr**2
            terms.append(tuple(square - miss**2 for square in squares))
            continue
        tpr, fpr, weight = _quadrature.nodes(model, 2, 2)
        miss = weight @ fpr  # 1 - AUC, in which the terms do not cancel for a good model.
        shared_negative = 2 * weight @ ((1 - tpr) * fpr)
        terms.append((miss - miss**2, shared_negative - miss**2, weight @ fpr**2 - miss**2))
    return np.array(terms).T.clip(0)


def _variance(terms: F64s, positives: float, negatives: float) -> F64s:
    pairs = np.array([1, positives - 1, negatives - 1]) / (positives * negatives)
    return np.asarray(pairs @ terms)


def auc_variance(scenario: Scenario) -> F64s:
    """The variance of each model's AUC from one replicate to the next, as (models,).

    >>> auc_variance(Scenario(positives=3, negatives=3, auc=0.5)) * 108
    array([7.])
    """
    return _variance(_variance_terms(scenario), scenario.positives, scenario.negatives)


def positives_needed(scenario: Scenario, se: float, *, fixed: str = "prevalence") -> int:
    """The fewest positives with which every model's AUC has at most this standard error.

    For a 95% interval of ± h, ask for `se = h / 1.96`. What stays `fixed` as the positives
    change is the scenario's `"prevalence"` or its `"negatives"`.

    >>> positives_needed(Scenario(positives=20, negatives=980, auc=0.9), se=0.01)
    229
    """
    terms, se = _variance_terms(scenario), share("se", se)
    growing = choice("fixed", fixed, ("prevalence", "negatives")) == "prevalence"

    def error(positives: int) -> float:
        negatives = max(1, scenario.negatives * (positives / scenario.positives if growing else 1))
        return float(np.sqrt(_variance(terms, positives, negatives).max()))

    too_few, enough = 0, 10**15
    if error(enough) > se:
        raise InputError(
            f"no number of positives gives an se of {se} with {fixed} held fixed; "
            f"the least is {error(enough):.2g}"
        )
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (middle, enough) if error(middle) > se else (too_few, middle)
    return enough


def auc_ceiling(scenario: Scenario) -> float:
    """The expected AUC that no fuser can pass, for binormal scores.

    It is that of the scores' likelihood ratio: a weighted sum where the classes have the same
    spread and correlation, and a quadratic where they do not.

    >>> round(auc_ceiling(Scenario(positives=20, negatives=980, auc=[0.9, 0.9, 0.9, 0.5, 0.5])), 4)
    0.9868
    """
    family, models = checked_scenario(scenario)._family, models_of(scenario)
    mean = family.means(models) if isinstance(family, Smooth) else None
    if mean is None:
        raise InputError(f"the ceiling is known for binormal scores, not {scenario.family} ones")
    if scenario.subtypes:
        raise InputError("the ceiling is not known for subtypes")
    spread = [model.spread for model in models]
    positive, negative = _correlation.matrices(scenario.correlation, scenario.models)
    return _ceiling.likelihood_ratio_auc(mean, positive * np.outer(spread, spread), negative)
