"""How a stack learns its weights: ridge logistic regression on the ranks' normal scores.

A stack pushes down the negatives that it learned from, so a cutoff set on them would flag too many
new ones. It therefore keeps, for each such row, how its log odds would differ had it been left out.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._base.containers import Column, Mask
from .._base.errors import InputError
from .._base.scores import Scores
from .._rules.fuser import Fuser
from .._rules.stack import normal_scores
from ..kernels._arrays import F64s
from .reference import ReferenceColumns
from .unlabelled import PartlyLabelled

#: A penalty too small to matter, which keeps Newton's equations solvable.
_TINY = 1e-9


class LearnedStack(NamedTuple):
    """What `learn_stack` finds."""

    weights: list[float]  # the log odds for each unit of a model's normal score, to six decimals
    held_out_shifts: F64s  # how much higher each row's log odds would be, had it been left out


def usual_penalty(labels: Mask, counts: F64s | None = None) -> float:
    """The ridge penalty, which is firmer below ten rows of the rarer class."""
    rarer = np.bincount(labels, counts).min()
    return max(0.25, (5 / max(float(rarer), 1)) ** 2)


def learn_stack(
    parameters: Mapping[str, Any],
    ranks: Column,
    labels: Mask,
    size: float,
    counts: F64s | None,
    hidden_shares: F64s,
) -> LearnedStack:
    """Fit a stack to some labelled rows' (models, rows) doubled ranks among `size` observations.

    `parameters` are the stack's own, and `counts` says how many observations each row stands for.
    A row that is not a known positive may be a hidden one, as `PartlyLabelled.hidden_shares` says.
    It then counts as a positive by the chance that it is one, as in the EM algorithm.
    """
    from scipy.special import expit

    counts = np.ones(len(labels)) if counts is None else counts
    features = np.vstack([np.ones(len(labels)), normal_scores(ranks, size)])
    penalty = parameters["penalty"]
    penalty = usual_penalty(labels, counts) if penalty is None else penalty
    # The first coefficient is the intercept, which is neither penalised nor bounded.
    ridge = np.r_[_TINY, np.full(len(ranks), penalty + _TINY)]
    floor = np.r_[-np.inf, np.full(len(ranks), 0 if parameters["nonnegative"] else -np.inf)]

    doubtful = np.flatnonzero(hidden_shares)
    log_shares = np.log(hidden_shares[doubtful])

    def loss(point: F64s) -> float:
        odds = point @ features
        losses = np.logaddexp(0, odds) - odds * labels
        losses[doubtful] -= np.logaddexp(0, odds[doubtful] + log_shares)
        return float(counts @ losses + ridge @ point**2 / 2)

    # This is Newton's method, on the coefficients that the floor does not hold.
    point = np.r_[np.log(counts[labels].sum() / counts[~labels].sum()), np.zeros(len(ranks))]
    for _ in range(200):
        odds, least, classes = point @ features, loss(point), labels.astype(np.float64)
        chances, classes[doubtful] = expit(odds), expit(odds[doubtful] + log_shares)
        variances = chances * (1 - chances)
        gradient = features @ (counts * (chances - classes)) + ridge * point
        hessian = (features * (counts * variances)) @ features.T + np.diag(ridge)
        free, step = (point > floor + _TINY) | (gradient < 0), np.full(len(point), _TINY)
        step[free] = np.linalg.solve(hessian[free][:, free], gradient[free])
        while loss(moved := np.maximum(point - step, floor)) > least and abs(step).max() > _TINY:
            step /= 2
        point, change = moved, abs(moved - point).max()
        if change < 1e-6:
            break

    # One Newton step from the optimum approximates the fit without a row. Copies of a row would
    # stand in for it, so they are left out with it. A random projection tells the rows apart.
    fingerprints = (np.random.default_rng(0).random((len(features), 1)) * features).sum(0) + labels
    copy_of = np.unique(fingerprints, return_inverse=True)[1]
    solved = np.linalg.solve(hessian[free][:, free], features[free])
    leverage = np.bincount(copy_of, counts)[copy_of] * (features[free] * solved).sum(axis=0)
    shifts = leverage * (chances - classes) / np.maximum(1 - variances * leverage, _TINY)
    return LearnedStack(list(point[1:].round(6) + 0.0), shifts)


def fitted_stack(fuser: Fuser, reference: Scores, classes: PartlyLabelled) -> tuple[Fuser, F64s]:
    """The stack that some rows give, and what leaving out each row adds to its log odds."""
    counts = np.ones(reference.size) if reference.weights is None else reference.weights
    known, shares = classes.used & (counts > 0), classes.hidden_shares(counts)
    ranks, size = ReferenceColumns(reference).ranks(reference)[:, known], reference.observations
    labels = classes.positive[known]
    learned = learn_stack(fuser.parameters, ranks, labels, size, counts[known], shares[known])
    corrections = np.zeros(reference.size)
    corrections[known] = learned.held_out_shifts
    return Fuser(
        fuser.name, weights=learned.weights, models=fuser.parameters["models"]
    ), corrections


def held_out_shifts(ranks: F64s, reference: F64s, corrections: F64s) -> F64s:
    """The `corrections` of the rows that are reference rows, and 0 for the others.

    Rows are recognised by their (models, rows) doubled ranks. Those need only be much nearer to
    one `reference` row than to any other, since scores may have been rounded in a file.
    """
    from scipy.spatial import KDTree

    distinct, first = np.unique(reference.T, axis=0, return_index=True)
    near = 3 + reference.max() / 200
    distances, rows = KDTree(distinct).query(ranks.T, 2, p=np.inf, distance_upper_bound=10 * near)
    found = 10 * distances[:, 0] <= np.minimum(distances[:, 1], 10 * near)
    shifts = np.where(found, corrections[first.take(rows[:, 0], mode="clip")], 0)
    if np.isnan(shifts).mean() > 0.5:
        raise InputError(
            "this stack was saved without a record of the rows that it learned from, so its own "
            "reference cannot set a cutoff; use other rows, or fit it again with its labels"
        )
    return np.nan_to_num(shifts)
