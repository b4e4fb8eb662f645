"""The ROC curves of observed scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import checked_integer, listed
from .._base.errors import InputError
from ..kernels._arrays import U32s
from ..kernels._pass.models import FIRST_KEY, FIRST_MEMBER, GUIDE, KEYS_A_MEMBER

#: A model's ROC curve from the highest score down, as the (positives, negatives) on each
#: straight stretch. A stretch with both is a tie.
Segments = tuple[tuple[int, int], ...]
#: A point's key is this times the sum of its two rates.
KEYS_PER_RATE = 2.0**31 - 1


def segments_of(keys: U32s, positives: int) -> Segments:
    """The curve of scores that are numbered from the highest, of which the positives come first."""
    parts = np.split(keys, [positives])
    counts = np.stack([np.bincount(part, minlength=int(keys.max()) + 1) for part in parts], 1)
    # Neighbours that hold one and the same class lie on one stretch.
    pure = counts == 0
    starts = np.flatnonzero(np.r_[True, ~(pure[1:] & pure[:-1]).any(1)])
    return tuple(map(tuple, np.add.reduceat(counts, starts).tolist()))


def checked_segments(curves: Any) -> tuple[Segments, ...]:
    """Accept curves as `segments_of` gives them."""
    checked = [
        [
            tuple(checked_integer("a count in segments", n, 0, 10**9) for n in listed(pair))
            for pair in listed(c)
        ]
        for c in listed(curves)
    ]
    if all(curve and all(len(pair) == 2 and any(pair) for pair in curve) for curve in checked):
        totals = {tuple(map(sum, zip(*curve, strict=True))) for curve in checked}
        if len(totals) == 1 and all(totals.pop()):
            return tuple(tuple((pair[0], pair[1]) for pair in curve) for curve in checked)
    raise InputError(
        "segments must list (positives, negatives) pairs for each model, with the same totals"
    )


def vertices(curve: Segments) -> NDArray[np.float64]:
    """The curve's (true, false) positive rates, from (0, 0) to (1, 1)."""
    counts = np.cumsum([(0, 0), *curve], axis=0)
    rates: NDArray[np.float64] = counts / counts[-1]
    return rates


def segments_auc(curve: Segments) -> float:
    """The AUC of the scores that the curve came from."""
    from ..kernels._pass.measure import auc_of_rank_sum

    positives, negatives = np.array(curve).T
    sizes = positives + negatives
    doubled_sum = int(positives @ (2 * sizes.cumsum() - sizes + 1))
    return auc_of_rank_sum(doubled_sum, int(positives.sum()), int(negatives.sum()))


def tpr_at(curve: Segments, rates: NDArray[np.float64]) -> NDArray[np.float64]:
    """The true positive rates at some false positive rates below 1, after any rise there."""
    tpr, fpr = vertices(curve).T
    at = fpr.searchsorted(rates, "right") - 1
    return np.asarray(tpr[at] + np.diff(tpr)[at] * (rates - fpr[at]) / np.diff(fpr)[at])


def key_stretches(curves: Sequence[Segments]) -> NDArray[np.float64]:
    """The kernels' `Models.stretches`: for each class, the stretches that hold any of it."""
    rows = 1 + max(np.count_nonzero(curve, axis=0).max() for curve in curves)
    table = np.empty((len(curves), 2, rows, 4))
    for of_classes, curve in zip(table, curves, strict=True):
        edges = vertices(curve).sum(1) * KEYS_PER_RATE
        for out, members in zip(of_classes, np.transpose(curve), strict=True):
            held, total = np.flatnonzero(members), members.sum()
            firsts = (members.cumsum() - members)[held]
            out[:, FIRST_MEMBER], out[:, FIRST_KEY], out[:, KEYS_A_MEMBER] = total, np.inf, 1
            out[: len(held), FIRST_MEMBER], out[: len(held), FIRST_KEY] = firsts, edges[held]
            out[: len(held), KEYS_A_MEMBER] = np.diff(edges)[held] / members[held]
            out[:, GUIDE] = firsts.searchsorted(np.arange(rows) * total // rows, "right") - 1
    return table
