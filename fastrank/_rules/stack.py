"""The stack: a weighted sum of the ranks' normal scores, with weights learned from labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._base.errors import InputError
from .._model.scenario import Scenario
from ..kernels._arrays import F64s, I64s, U32s

#: Normal scores are within ±8, so a table stays within 2³¹ and a weighted sum within 2⁶¹.
_SCORE_BITS, _WEIGHT_BITS = 28, 30

Parameters = Mapping[str, Any]


def normal_scores(doubled_ranks: Any, size: int) -> F64s:
    """The normal quantile of each rank among `size` rows, highest for rank 1."""
    from scipy.special import ndtri

    return np.asarray(-ndtri(doubled_ranks / (2 * size + 2)))


def usual_penalty(labels: Any) -> float:
    """The ridge penalty, which is firmer below ten rows of the rarer class."""
    return max(0.25, (5 / int(min(labels.sum(), (~labels).sum()))) ** 2)


def learned_weights(asked: Parameters, ranks: U32s, labels: Any, size: int) -> list[float]:
    """Ridge logistic regression on some labelled rows' (models, rows) doubled ranks among `size`.

    The weights are log odds for each unit of normal score, to six decimals.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    scores = normal_scores(ranks, size)
    scores -= scores.mean(1, keepdims=True)  # Which frees the intercept of the weights.
    penalty = usual_penalty(labels) if asked["penalty"] is None else asked["penalty"]

    def loss(point: F64s) -> tuple[float, F64s]:
        weights = point[1:]
        odds = point[0] + weights @ scores
        excess = expit(odds) - labels
        value = np.logaddexp(0, odds).sum() - odds[labels].sum() + penalty * weights @ weights / 2
        return value, np.append(excess.sum(), scores @ excess + penalty * weights)

    start = np.append(np.log(labels.sum() / (~labels).sum()), np.zeros(len(scores)))
    bounds = [(None, None)] + [(0 if asked["nonnegative"] else None, None)] * len(scores)
    found = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-12, "maxcor": 20})
    return list(found.x[1:].round(6) + 0.0)


def check_learned(asked: Parameters, scenario: Scenario | None = None) -> None:
    """Refuse a stack that has no weights yet."""
    if asked["weights"] is None:
        raise InputError(
            'stack needs weights: learn them with Fusion.fit(scores, "stack", labels=...), '
            "fastrank fuse --label or advise, or give them, as in stack(weights=[2, -0.5, 1])"
        )


def _fixed_point(doubled_ranks: Any, size: int) -> F64s:
    return np.asarray(np.rint(-normal_scores(doubled_ranks.clip(1), size) * 2.0**_SCORE_BITS))


def scenario_table(asked: Parameters, scenario: Scenario) -> F64s:
    """Minus the normal score of each rank."""
    return _fixed_point(2 * np.arange(scenario.observations + 1), scenario.observations)


def observed_table(asked: Parameters, doubled_ranks: U32s) -> I64s:
    """Minus the normal score of each doubled midrank."""
    check_learned(asked)
    size = doubled_ranks.shape[1]
    return _fixed_point(np.arange(2 * size + 2), size).astype(np.int64)


def weighted_tables(weights: Sequence[float], table: I64s) -> I64s:
    """A table for each model: the normal scores times its weight, in fixed point."""
    shares = np.array(weights, np.float64) / (sum(sorted(map(abs, weights))) or 1)
    return np.asarray(np.rint(shares * 2.0**_WEIGHT_BITS).astype(np.int64)[:, None] * table)
