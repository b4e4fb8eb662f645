"""Sums over replicates."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from .._rules.metrics import greatest, kind_of
from ..kernels._arrays import I64s, U64s
from ..kernels._pass.record import EXACT_ROWS, HISTOGRAM_BINS, MOMENT_BITS


def fixed_bits(metric: str) -> int | None:
    """The binary places to which a metric's values are added up; None if they are added exactly."""
    most = greatest(metric)
    if kind_of(metric)[0].tiny or not math.isfinite(most):
        return None
    return MOMENT_BITS - (math.ceil(most) - 1).bit_length()


@functools.lru_cache(64)
def moment_rows(metrics: tuple[str, ...]) -> list[slice]:
    """Each metric's rows among the moments."""
    heights = (EXACT_ROWS if fixed_bits(metric) is None else 1 for metric in metrics)
    return list(
        itertools.starmap(slice, itertools.pairwise(itertools.accumulate(heights, initial=0)))
    )


def counts_exactly(metric: str, positives: int) -> bool:
    """Whether each whole value of a metric begins a bin of its histogram."""
    return kind_of(metric)[0].whole and greatest(metric, positives) < HISTOGRAM_BINS


def histogram_density(metric: str, positives: int) -> float:
    """The bins for each unit of a metric; 0 if it has no bounds."""
    most = greatest(metric, positives)
    return (
        (HISTOGRAM_BINS - 1) // most if counts_exactly(metric, positives) else HISTOGRAM_BINS / most
    )


class Tally(NamedTuple):
    """Integer sums over some replicates of one scenario. See `Shapes`."""

    counts: I64s
    moments: U64s  # 128-bit integers as (low, high)
    histogram: I64s

    def copy(self) -> "Tally":
        """Sums of its own, which can be added to."""
        return Tally(self.counts.copy(), self.moments.copy(), self.histogram.copy())

    def absorb(self, other: "Tally") -> None:
        """Add another's sums to these, in place."""
        np.add(self.counts, other.counts, out=self.counts)
        np.add(self.histogram, other.histogram, out=self.histogram)
        np.add(self.moments, other.moments, out=self.moments)
        self.moments[..., 1] += self.moments[..., 0] < other.moments[..., 0]
