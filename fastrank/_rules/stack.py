"""The stack: a weighted sum of the ranks' normal scores, with weights learned from labels."""

import math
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
    from scipy.special import expit

    scores = np.vstack([np.ones(len(labels)), normal_scores(ranks, size)])
    penalty = usual_penalty(labels) if asked["penalty"] is None else asked["penalty"]
    ridge, floor = np.full(len(scores), penalty + 1e-9), np.full(len(scores), -np.inf)
    ridge[0], floor[1:] = 1e-9, 0 if asked["nonnegative"] else -np.inf

    def loss(point: F64s) -> float:
        odds = point @ scores
        return float(np.logaddexp(0, odds).sum() - odds[labels].sum() + ridge @ point**2 / 2)

    # Newton's method, on the weights that the floor does not hold.
    point = np.zeros(len(scores))
    point[0] = np.log(labels.sum() / (~labels).sum())
    for _ in range(200):
        chances, least = expit(point @ scores), loss(point)
        slope = scores @ (chances - labels) + ridge * point
        curvature = (scores * (chances * (1 - chances))) @ scores.T + np.diag(ridge)
        free, step = (point > floor + 1e-9) | (slope < 0), np.full(len(point), 1e-9)
        step[free] = np.linalg.solve(curvature[free][:, free], slope[free])
        while loss(moved := np.maximum(point - step, floor)) > least and abs(step).max() > 1e-9:
            step /= 2
        point, change = moved, abs(moved - point).max()
        if change < 1e-6:
            break
    return list(point[1:].round(6) + 0.0)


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
    shares = np.array(weights, np.float64) / (max(map(abs, weights)) or 1)
    shares /= math.fsum(abs(shares)) or 1
    return np.asarray(np.rint(shares * 2.0**_WEIGHT_BITS).astype(np.int64)[:, None] * table)
