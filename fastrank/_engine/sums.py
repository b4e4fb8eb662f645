"""Sums over replicates."""

from typing import NamedTuple

import numpy as np

from ..kernels._arrays import I64s, U64s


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
