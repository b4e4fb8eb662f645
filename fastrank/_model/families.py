"""The score families."""

import math
from statistics import NormalDist
from typing import NamedTuple

from .empirical import Segments

_probit = NormalDist().inv_cdf


def shift(auc: float, spread: float) -> float:
    """The binormal positives' mean, in the negatives' standard deviations."""
    return _probit(auc) * math.sqrt(1 + spread * spread)


def hazard_ratio(auc: float) -> float:
    """The power that takes the negatives' survival function to the exponential positives'."""
    return (1 - auc) / auc


class Model(NamedTuple):
    """All that decides one model's ROC curve."""

    family: str
    auc: float
    spread: float = 1.0
    segments: Segments | None = None
