"""Rows without a label, which can stand for the negatives once their hidden positives are counted.

The known positives show where the hidden ones rank. Above any score, the negatives are therefore
the other rows less the hidden positives times the share of the known ones that lie above it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import checked_fraction
from .._base.containers import Mask
from .._base.errors import InputError
from ..kernels._arrays import F64s


class PartlyLabelled(NamedTuple):
    """What is known of some rows' classes."""

    positive: Mask
    known: Mask  # the rows that have a label
    used: Mask  # those, and the others too if they stand for negatives
    hidden: float = 0.0  # the positives to expect among those others

    @property
    def uses_unlabelled(self) -> bool:
        """Whether any row without a label stands for negatives."""
        return bool((self.used & ~self.known).any())

    def rows(self, kept: Any) -> "PartlyLabelled":
        """That of some rows, which stand for all."""
        return PartlyLabelled(self.positive[kept], self.known[kept], self.used[kept], self.hidden)

    def hidden_shares(self, weights: F64s) -> F64s:
        """For each row, the chance that a positive just like it would have no label."""
        share = self.hidden / (self.hidden + weights[self.positive].sum())
        return np.where(self.known, 0.0, share)

    def negative_weights(self, weights: F64s) -> F64s:
        """Each row's part in a count of negatives. A known positive's is below 0."""
        each = self.hidden / (weights[self.positive].sum() or 1)
        return np.asarray(weights * np.where(self.positive, -each, self.used))


def partly_labelled(
    positive: Mask, known: Mask, prevalence: float | None, weights: F64s | None = None
) -> PartlyLabelled:
    """Decide whether the rows without a label stand for negatives, given any stated prevalence.

    They do if nothing else can, or if they are so many that the chance scatter of their hidden
    positives is finer than one labelled negative.
    """
    unlabelled, negatives, positives = np.bincount(known + positive.astype(int), weights, 3)
    if not positives or not unlabelled + negatives:
        lacking = "negatives" if positives else "positives"
        raise InputError(f"no {lacking} are left once missing scores and weights of 0 are dropped")
    share = 0 if prevalence is None else checked_fraction("prevalence", prevalence, tiny=True)
    hidden = float(share * unlabelled)
    if negatives and not (share and unlabelled > negatives * math.sqrt(1 + hidden) / 2):
        return PartlyLabelled(positive, known, known)
    return PartlyLabelled(positive, known, np.ones_like(known), hidden)


def without_hidden(curve: F64s, hidden: float) -> F64s:
    """A curve of (other rows, known positives) as one of (negatives, known positives).

    Chance makes the difference fall in places. The least rising curve above it and the greatest
    below it err in opposite ways, so this is their mean.
    """
    if not hidden:
        return curve
    net = curve[:, 0] - hidden * curve[:, 1] / curve[-1, 1]
    rising = (np.maximum.accumulate(net) + np.minimum.accumulate(net[::-1])[::-1]) / 2
    return np.column_stack([rising.clip(0, max(net[-1], 1)), curve[:, 1]])
