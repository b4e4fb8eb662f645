"""Metrics of labelled rows whose units are drawn again, with replacement."""

from collections.abc import Callable, Sequence

import numpy as np

from .._base.containers import Mask
from .._rules.metrics import kind_of
from ..kernels._arrays import F64s, Integers, U32s
from ..kernels._columns import weighted_curve
from .measures import curve_measurer, rescaled
from .units import ROWS, Resampler, Units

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
    units: Units = ROWS,
    unlisted: Mask | None = None,
    read: Callable[[F64s], F64s] | None = None,
) -> F64s:
    """Checked metrics as (resamples, rankers, metrics). All rankers get the same resamples.

    Rows that no ranker tells apart are drawn as one count, so the time goes with the positives.
    Each curve is read at the class sizes in `counts`, if they are given, and `read` may do that
    in its own way. A resample holds `spare` units fewer of each class than there are. The
    `unlisted` rows, which must tie for last, earn nothing.
    """
    stretches = [_stretches(ranks, labels) for ranks in rankers]
    kind = (~labels).astype(np.int64)
    for stretch in stretches:
        kind = kind * (int(stretch.max()) + 1) + stretch
        if stretch is not stretches[-1]:
            kind = np.unique(kind, return_inverse=True)[1]
    _, first, kind = np.unique(kind, return_index=True, return_inverse=True)
    sides = labels[first].view(np.uint8)
    places = [2 * stretch[first].astype(np.uint32) for stretch in stretches]
    rng, draw = np.random.default_rng(seed), Resampler(units, labels, kind, spare)
    measurer = curve_measurer(metrics, counts[1] if counts else units.totals(labels)[1] - spare)
    whole = any(kind_of(metric)[0].needs_whole_positives for metric in metrics)
    out = np.empty((max(min(_DRAWS // len(draw), most), _FEWEST), len(rankers), len(metrics)))
    room = np.empty((2 * np.count_nonzero(labels) + 2, 2))
    for values in out:
        drawn = draw(rng)
        for ranker, ranks in enumerate(places):
            curve = room[: weighted_curve(ranks, sides, drawn, room)]
            if counts:
                curve = read(curve) if read else rescaled(curve, counts, whole)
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
    units: Units = ROWS,
    unlisted: Mask | None = None,
) -> F64s:
    """The (low, high) ends of one ranker's checked metrics, as (2, metrics).

    A plain bootstrap cannot draw what its rows lack, so ten positives that all rank well would
    give no width. Here the low end is a percentile of resamples that may also draw a negative
    above every row and a positive below every row, and the high end has those two exchanged.
    For a proportion this is close to the interval of Clopper and Pearson.
    """
    padded = np.concatenate([np.array([2, 2 * len(ranks) + 4], np.uint32), ranks + np.uint32(2)])
    counts = None if units.are_observations else units.totals(labels)
    if unlisted is not None:  # The row below every other is unlisted too, and ties with those.
        unlisted, padded[1] = np.r_[False, True, unlisted], ranks.max() + 2
    ends = []
    for top_is_positive, level in (False, (1 - confidence) / 2), (True, (1 + confidence) / 2):
        classes = np.concatenate([[top_is_positive, not top_is_positive], labels])
        more = units.with_two_more(labels, top_is_positive)
        values = resampled([padded], classes, metrics, seed, most, counts, 1, more, unlisted)
        ends.append(np.quantile(values[:, 0], level, axis=0))
    return np.sort(ends, axis=0)  # A metric may fall as the ranking improves.
