"""Sums over replicates, and the means and standard errors that follow from them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..kernels._arrays import U64s
from ..kernels._pass.record import MOMENT_BITS


class Estimate(NamedTuple):
    """A mean over replicates, or a mean paired difference if `versus` is a ranker."""

    metric: str
    ranker: str
    versus: str | None
    mean: float
    se: float


def ranker_labels(models: int, fusers: Sequence[str]) -> tuple[str, ...]:
    """The models' labels, then the fusers'."""
    return (*(f"model {number}" for number in range(1, models + 1)), *fusers)


def _mean_and_error(total: int, squares: int, count: int) -> tuple[float, float]:
    """Exact integer arithmetic, so that nothing cancels."""
    mean = total / (count << MOMENT_BITS)
    if count == 1:
        return mean, math.nan
    variance = (count * squares - total * total) / (count * count * (count - 1) << 2 * MOMENT_BITS)
    return mean, math.sqrt(variance)


def estimates(
    moments: U64s, replicates: int, metrics: Sequence[str], models: int, fusers: Sequence[str]
) -> Iterator[Estimate]:
    """Each ranker's mean, then each difference between fusers, for each metric in turn."""
    if not replicates:
        return
    labels = ranker_labels(models, fusers)
    count = len(labels)
    pairs = [(a, b) for a in range(models, count) for b in range(models, a)]
    for metric, words in zip(metrics, moments.tolist(), strict=True):
        sums = [low + (high << 64) for low, high in words]
        for k, label in enumerate(labels):
            yield Estimate(
                metric, label, None, *_mean_and_error(sums[k], sums[count + k], replicates)
            )
        for (a, b), squares in zip(pairs, sums[2 * count :], strict=True):
            # The average is the usual benchmark, so others are set against it.
            first, second = (b, a) if labels[a] == "avg" else (a, b)
            difference = _mean_and_error(sums[first] - sums[second], squares, replicates)
            yield Estimate(metric, labels[first], labels[second], *difference)
