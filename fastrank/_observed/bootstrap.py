"""Metrics of labelled rows drawn again, with replacement within each class."""

from collections.abc import Sequence

import numpy as np

from .._base.containers import Mask
from ..kernels._arrays import F64s, Integers, U32s
from ..kernels._columns import weighted_curve
from .measures import curve_measurer, rescaled

_FEWEST = 200
#: The counts that one bootstrap draws, unless that gives too few resamples or too many.
_DRAWS = 4_000_000


def _stretches(ranks: U32s, labels: Mask) -> Integers:
    """Each row's stretch of the ROC curve, from 1. No metric tells apart the negatives of a run."""
    held = np.zeros(len(ranks) + 1, np.int32)
    held[ranks[labels] >> 1] = 1
    return np.asarray((2 * held.cumsum(dtype=np.int32) + 1 - held)[ranks >> 1])


def resampled(
    rankers: Sequence[U32s],
    labels: Mask,
    metrics: Sequence[str],
    seed: int,
    most: int,
    counts: tuple[float, float] | None = None,
    spare: int = 0,
    weights: F64s | None = None,
    unlisted: Mask | None = None,
) -> F64s:
    """Checked metrics as (resamples, rankers, metrics). All rankers get the same resamples.

    Rows that no ranker tells apart are drawn as one count, so the time goes with the positives.
    Each curve is read at the class sizes in `counts`, if they are given. A resample holds
    `spare` rows fewer of each class than there are. A row counts `weights` times, and the
    `unlisted` ones, which must tie for last, earn nothing.
    """
    stretches = [_stretches(ranks, labels) for ranks in rankers]
    kind = (~labels).astype(np.int64)
    for stretch in stretches:
        kind = kind * (int(stretch.max()) + 1) + stretch
        if stretch is not stretches[-1]:
            kind = np.unique(kind, return_inverse=True)[1]
    _, first, kind = np.unique(kind, return_index=True, return_inverse=True)
    sizes = np.bincount(kind, weights)
    sides, places = (
        labels[first].view(np.uint8),
        [2 * s[first].astype(np.uint32) for s in stretches],
    )
    classes = np.split(sizes, [np.count_nonzero(sides)])
    totals = [round(each.sum()) - spare for each in classes]
    shares = [each / each.sum() for each in classes]

    rng, measurer = np.random.default_rng(seed), curve_measurer(metrics, (counts or totals)[1])
    out = np.empty((max(min(_DRAWS // len(sizes), most), _FEWEST), len(rankers), len(metrics)))
    room = np.empty((2 * np.count_nonzero(labels) + 2, 2))
    for values in out:
        drawn = np.concatenate(list(map(rng.multinomial, totals, shares)), dtype=np.float64)
        for ranker, ranks in enumerate(places):
            curve = room[: weighted_curve(ranks, sides, drawn, room)]
            curve = rescaled(curve, counts) if counts else curve
            if unlisted is None:
                values[ranker] = measurer(curve)
            else:  # The curve's last edge holds the unlisted positives, if any were drawn.
                end = len(curve) - bool(drawn @ (unlisted[first] * sides))
                values[ranker] = measurer(curve[:end], curve[-1] - curve[end - 1])
    return out


def metric_intervals(
    ranks: U32s,
    labels: Mask,
    metrics: Sequence[str],
    confidence: float,
    seed: int,
    most: int,
    counts: tuple[float, float] | None = None,
    weights: F64s | None = None,
    unlisted: Mask | None = None,
) -> F64s:
    """The (low, high) ends of one ranker's checked metrics, as (2, metrics).

    A plain bootstrap cannot draw what its rows lack, so ten positives that all rank well would
    give no width. Here the low end is a percentile of resamples that may also draw a negative
    above every row and a positive below every row, and the high end has those two exchanged.
    For a proportion this is close to the interval of Clopper and Pearson.
    """
    padded = np.concatenate([np.array([2, 2 * len(ranks) + 4], np.uint32), ranks + np.uint32(2)])
    if weights is not None:
        weights = np.r_[1, 1, weights]
    if unlisted is not None:  # The row below every other is unlisted too, and ties with those.
        unlisted, padded[1] = np.r_[False, True, unlisted], ranks.max() + 2
    ends = []
    for top_is_positive, level in (False, (1 - confidence) / 2), (True, (1 + confidence) / 2):
        classes = np.concatenate([[top_is_positive, not top_is_positive], labels])
        values = resampled([padded], classes, metrics, seed, most, counts, 1, weights, unlisted)
        ends.append(np.quantile(values[:, 0], level, axis=0))
    return np.sort(ends, axis=0)  # A user's metric may fall as the ranking improves.
