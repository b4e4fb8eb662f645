"""The three ways to merge members' class distributions, shaped (members, rows, classes)."""

import numpy as np

from .._rules.perceptrons import advisor_weights
from ..kernels._arrays import F64s
from ._base import Indices

MERGES = ("average", "weighted", "perceptron")
#: Under one over any perceptron's total weight, so it can only settle a tied vote.
_TIE_BREAK = 0.01
_CELLS_AT_ONCE = 2**22


def _ballots(distributions: F64s) -> F64s:
    """Each member's vote for its likeliest class, with a trace of its distribution."""
    votes = np.eye(distributions.shape[2])[distributions.argmax(axis=2)]
    return np.asarray((votes + _TIE_BREAK * distributions) / (1 + _TIE_BREAK))


def merged(merge: str, weights: F64s, distributions: F64s) -> F64s:
    """One distribution for each row."""
    parts = _ballots(distributions) if merge == "perceptron" else distributions
    return np.asarray(np.average(parts, axis=0, weights=weights))


def chosen_weights(merge: str, distributions: F64s, codes: Indices) -> F64s:
    """The members' weights, from their distributions for rows that they were not fitted on."""
    right = distributions.argmax(axis=2) == codes
    if merge != "perceptron":
        shares = right.sum(axis=1) if merge == "weighted" and right.any() else np.ones(len(right))
        return np.asarray(shares / shares.sum())

    candidates = advisor_weights(len(distributions)).astype(np.float64)
    disputed = right.any(axis=0) & ~right.all(axis=0)  # No weights change the other rows.
    ballots, truth = _ballots(distributions[:, disputed]), codes[disputed]
    batches = min(len(candidates), 1 + len(candidates) * ballots[0].size // _CELLS_AT_ONCE)
    hits = np.concatenate(
        [
            (np.tensordot(batch, ballots, axes=1).argmax(axis=2) == truth).sum(axis=1)
            for batch in np.array_split(candidates, batches)
        ]
    )
    # Among equals, heed the most members, and then lean on the more accurate ones.
    leaning = candidates @ right.sum(axis=1) / candidates.sum(axis=1)
    best = np.lexsort((leaning, np.count_nonzero(candidates, axis=1), hits))[-1]
    return np.asarray(candidates[best])
