"""What can be calculated without simulation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._base.bins import bin_count, checked_bins, rank_edges
from .._base.checks import checked_fraction, checked_integer, choice, listed
from .._base.errors import InputError
from .._base.limits import MAX_EXACT_OBSERVATIONS, check_memory
from .._model import correlation as _correlation
from .._model.curves import Binormal
from .._model.scenario import Scenario, checked_scenario, models_of
from ..kernels._arrays import F64s, I64s
from . import _ceiling, _quadrature, _rank_law

__all__ = [
    "RankDistribution",
    "auc_ceiling",
    "auc_variance",
    "expected_auc",
    "positives_needed",
    "rank_distribution",
]


#: With more bins than this, it is quicker to add up the chances of single ranks.
_MOST_DIRECT_BINS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class RankDistribution:
    """Each model's exact rank distributions, as `rank_distribution` returns them.

    Attributes
    ----------
    scenario : Scenario
        What they are of.
    positive : ndarray of shape (models, bins)
        The chance that a given positive's rank lies in each bin. By default column k is rank k + 1.
    negative : ndarray of shape (models, bins)
        The same for a negative.
    rank_edges : ndarray of shape (bins + 1,)
        Bin k holds the ranks from `rank_edges[k]` to `rank_edges[k + 1] - 1`.

    Examples
    --------
    >>> rank_distribution(Scenario(20, 980, auc=0.9)).recall_at([50, 200]).round(3)
    array([[0.526, 0.823]])
    """

    scenario: Scenario
    positive: F64s
    negative: F64s
    rank_edges: I64s

    @property
    def posterior(self) -> F64s:
        """The chance that an observation in each bin is a positive, as (models, bins)."""
        return self.scenario.positives * self.positive / np.diff(self.rank_edges)

    def recall_at(self, k: ArrayLike) -> F64s:
        """The expected share of the positives that are in the top k.

        Parameters
        ----------
        k : int or array_like
            Any ranks, whether or not a bin ends there.

        Returns
        -------
        ndarray of shape (models,), or (models, len(k)) for a list
        """
        scenario = self.scenario
        cuts = np.array(
            [checked_integer("k", x, 1, scenario.observations) for x in listed(k)], np.int64
        )
        if len(self.rank_edges) > scenario.observations:
            found = self.positive.cumsum(1)[:, cuts - 1]
        else:
            counts = scenario.positives, scenario.negatives
            found = np.array([_rank_law.recall_at(m, *counts, cuts) for m in models_of(scenario)])
        return found if np.ndim(k) else found[:, 0]

    def precision_at(self, k: ArrayLike) -> F64s:
        """The expected share of the top k that are positives.

        Parameters
        ----------
        k : int or array_like
            Any ranks, whether or not a bin ends there.

        Returns
        -------
        ndarray of shape (models,), or (models, len(k)) for a list
        """
        return np.asarray(self.recall_at(k) * self.scenario.positives / np.asarray(k, float))

    def __repr__(self) -> str:
        return f"<Exact rank distributions of {self.scenario}>"


def rank_distribution(
    scenario: Scenario, bins: str | int | Sequence[int] = "auto"
) -> RankDistribution:
    """The distribution of a positive's and a negative's rank under each model, good to 1e-10.

    A model that is described by distributions is good to 1e-4. A tie's ranks count as if it were
    in a random order, as they do in `simulate`.

    Parameters
    ----------
    scenario : Scenario
        The class sizes and the models.
    bins : str, int or list of int
        As in `simulate`: `"ranks"` for one bin a rank, a number of equal bins, `"log:COUNT"`, or
        the ranks at which bins start. The default is `"ranks"` up to 5,000,000 observations, which
        is its limit, and `"log:100"` beyond. Up to 10,000 bins serve any number of observations.

    Returns
    -------
    RankDistribution

    Examples
    --------
    >>> rank_distribution(Scenario(positives=1, negatives=3, auc=0.8)).positive.round(4)
    array([[0.6114, 0.2273, 0.1112, 0.0501]])
    >>> rare = Scenario(positives=50, negatives=10**9, auc=0.999)
    >>> rank_distribution(rare, bins=[1, 1001, 1_000_001]).positive.round(3)
    array([[0.349, 0.55 , 0.1  ]])
    """
    size, bins = checked_scenario(scenario).observations, checked_bins(bins)
    if bins == "auto":
        bins = "ranks" if size <= MAX_EXACT_OBSERVATIONS else "log:100"
    count = checked_integer("the number of bins", bin_count(bins, size), 1, size)
    by_rank = bins == "ranks" or count > _MOST_DIRECT_BINS
    if by_rank and size > MAX_EXACT_OBSERVATIONS:
        raise InputError(
            f"{size:,} observations are past the limit of {MAX_EXACT_OBSERVATIONS:,} for so many "
            f'bins; ask for at most {_MOST_DIRECT_BINS:,}, as in bins="log:60"'
        )
    check_memory(32 * count * scenario.models, "use fewer bins, or fewer models at a time")
    counts, edges = (scenario.positives, scenario.negatives), rank_edges(bins, size)
    found = {
        model: np.add.reduceat(_rank_law.positive_ranks(model, *counts), edges[:-1] - 1)
        if by_rank
        else _rank_law.binned_positive_ranks(model, *counts, edges)
        for model in set(models_of(scenario))
    }
    positive = np.stack([found[model] for model in models_of(scenario)])
    negative = _rank_law.negative_ranks(positive, *counts, np.diff(edges))
    for array in positive, negative, edges:
        array.setflags(write=False)
    return RankDistribution(scenario, positive, negative, edges)


def expected_auc(scenario: Scenario) -> F64s:
    """Each model's mean AUC, which is what look-alikes, ratings or `top` leave of `scenario.auc`.

    Parameters
    ----------
    scenario : Scenario
        The class sizes and the models. With `top`, it may have up to 5,000,000 observations.

    Returns
    -------
    ndarray of shape (models,)

    Examples
    --------
    >>> expected_auc(Scenario(20, 980, auc=[0.9, 0.9], ratings=[5, 0])).round(3)
    array([0.85, 0.9 ])
    """
    p, n, found = checked_scenario(scenario).positives, scenario.negatives, list[ArrayLike]()
    for model, auc in zip(models_of(scenario), scenario.auc, strict=True):
        corners = _quadrature.corners(model)
        if model.top:
            checked_integer(
                "observations, for an exact AUC under top,", p + n, 2, MAX_EXACT_OBSERVATIONS
            )
            mean_rank = _rank_law.positive_ranks(model, p, n) @ np.arange(1, p + n + 1)
            found.append(1 - (mean_rank - (p + 1) / 2) / n)
        elif model.cuts and corners is not None:
            found.append(np.trapezoid(*corners.T))
        elif model.look_alikes:
            _, fpr, weight = _quadrature.nodes(model, 2, 2)
            found.append(1 - weight @ fpr)
        else:
            found.append(auc)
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
    """The variance of each model's AUC from one replicate to the next.

    Parameters
    ----------
    scenario : Scenario
        The class sizes and the models, without `top`.

    Returns
    -------
    ndarray of shape (models,)

    Examples
    --------
    >>> auc_variance(Scenario(positives=3, negatives=3, auc=0.5)) * 108
    array([7.])
    """
    return _variance(_variance_terms(scenario), scenario.positives, scenario.negatives)


def positives_needed(
    scenario: Scenario, se: float, *, fixed: Literal["prevalence", "negatives"] = "prevalence"
) -> int:
    """The fewest positives with which every model's AUC has at most this standard error.

    Parameters
    ----------
    scenario : Scenario
        The class sizes and the models, without `top`.
    se : float
        The standard error. For a 95% interval of ± h, ask for `h / 1.96`.
    fixed : {"prevalence", "negatives"}
        What stays as it is in the scenario while the positives change.

    Returns
    -------
    int

    Examples
    --------
    >>> positives_needed(Scenario(positives=20, negatives=980, auc=0.9), se=0.01)
    229
    """
    terms, se = _variance_terms(scenario), checked_fraction("se", se)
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

    Parameters
    ----------
    scenario : Scenario
        Binormal models without subtypes, joined by a Gaussian copula.

    Returns
    -------
    float

    Examples
    --------
    >>> round(auc_ceiling(Scenario(positives=20, negatives=980, auc=[0.9, 0.9, 0.9, 0.5, 0.5])), 4)
    0.9868
    """
    curves = [model.curve for model in models_of(checked_scenario(scenario))]
    lines = [(curve.shift, curve.slope) for curve in curves if isinstance(curve, Binormal)]
    if len(lines) < len(curves):
        raise InputError("the ceiling is known for binormal scores, and no others")
    if scenario.subtypes or scenario.negative_subtypes or scenario.copula_df:
        raise InputError("the ceiling is not known for subtypes, or for Student's copula")
    mean, spread = np.transpose(lines)
    positive, negative = _correlation.matrices(scenario.correlation, scenario.models)
    return _ceiling.likelihood_ratio_auc(mean, positive * np.outer(spread, spread), negative)
