"""What to expect of a ranking in the list, with an interval that allows for what the rows lack."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, stdtrit

from .._base.table import Row, Table
from .._observed.bootstrap import resampled
from .._observed.delong import compare, estimate, placed
from .._observed.measures import curve_measurer, is_list_metric
from .._observed.ranking import midranks
from .._observed.units import Units
from .._rules.metrics import greatest
from ..kernels._arrays import F64s, U32s
from .evidence import Evidence

_RESAMPLES = 400
#: Look-alikes that the rows lack count as this part of a row that was seen. At 95% that allows for
#: one among as many negatives again.
_UNSEEN_ROWS = 0.1
#: A question is open if they could cost the first share of the metric, and settled at the second.
_OPEN, _SETTLED = 0.2, 0.025
#: Beyond the rows, a standard error is at least this share of the metric's range.
_LEAST_DOUBT = 0.01


class Forecast(NamedTuple):
    """What to expect of one ranking, and how far it trails the recommended one."""

    expected: float
    low: float
    high: float
    behind: float
    behind_low: float
    behind_high: float


def _resampled(data: Evidence, rankings: Sequence[U32s], metrics: Sequence[str], seed: int) -> F64s:
    ranks, units = [midranks(~ranking) for ranking in rankings], Units(data.copies)
    return resampled(
        ranks, data.labels, metrics, seed, _RESAMPLES, data.counts, 0, units, None, data.in_the_list
    )


def variances(data: Evidence, ranking: U32s, other: U32s, seed: int) -> tuple[float, float]:
    """The sampling variance of a ranking's metric, and of its difference from another's."""
    if data.metric == "auc" and data.rarer > 1 and not data.classes.uses_unlabelled:
        own, rival = (placed(midranks(~each), data.labels) for each in (ranking, other))
        return estimate(own, 0.95, "normal").variance, compare(own, rival, 0.95).variance
    values = _resampled(data, [ranking, other], [data.metric], seed)[..., 0]
    unbiased = data.rarer / max(data.rarer - 1, 1)
    return unbiased * values[:, 0].var(), unbiased * np.diff(values).var()


def margins(data: Evidence, variances: Sequence[float] | F64s, confidence: float) -> F64s:
    """Half the width of an interval, by Student's t for the rows of the rarer class."""
    critical = stdtrit(max(data.rarer - 1, 1), (1 + confidence) / 2)
    return np.asarray(critical * np.sqrt(variances))


def _unseen_look_alikes(reach: float, confidence: float) -> float:
    """How many a list may hold, if each negative that was seen stands for `reach` of its own."""
    return max(reach - 1, 0) * float(gammaincinv(_UNSEEN_ROWS, (1 + confidence) / 2))


def _cost_of_look_alikes(data: Evidence, curve: F64s, reach: float, confidence: float) -> float:
    """What they would add to the metric, which is below 0 if higher is better."""
    if data.metric == "auc":
        return 0.0
    fooled = data.measured(curve, look_alikes=_unseen_look_alikes(reach, confidence))
    return fooled - data.measured(curve)


def rows_to_settle(data: Evidence, ranking: U32s, confidence: float) -> int | None:
    """The unlabelled rows that would show any look-alikes that matter, unless these rows do."""
    curve, reach = data.curve(ranking), data.reach
    most = greatest(data.metric, data.counts[0], sum(data.counts))
    scale = max(abs(data.measured(curve)), most / 2 if most <= data.counts[0] else 0)
    if abs(_cost_of_look_alikes(data, curve, reach, confidence)) <= _OPEN * scale:
        return None
    while abs(_cost_of_look_alikes(data, curve, reach, confidence)) > _SETTLED * scale:
        reach /= 2**0.25
    return min(int(float(f"{sum(data.counts) / reach:.1e}")), sum(data.counts))


def _inflation(data: Evidence, trained: bool) -> int:
    """What the resamples' variance is multiplied by.

    Folds share their training rows, and a list's hidden positives scatter as the known ones do.
    Either can double it. Beyond the rows, the scatter of the highest negatives outweighs both.
    """
    return 2 if (trained or data.classes.uses_unlabelled) and not data.is_beyond_rows else 1


def _interval(
    data: Evidence, value: float, variance: float, cost: float, most: float, confidence: float
) -> tuple[float, float]:
    """The ends, given the resamples' variance and the cost of unseen look-alikes."""
    # Resamples cannot show a kind of positive that the rows lack, and that may rank badly.
    lacking = (most / 2 / (data.rarer + 1)) ** 2 if np.isfinite(most) else 0
    if np.isfinite(most) and data.is_beyond_rows and is_list_metric(data.metric):
        lacking += (_LEAST_DOUBT * most) ** 2
    margin = float(margins(data, [variance + lacking], confidence)[0])
    low, high = value - math.hypot(margin, min(cost, 0)), value + math.hypot(margin, max(cost, 0))
    return max(low, 0.0 if np.isfinite(most) else -np.inf), min(high, most)


def forecast(
    data: Evidence, ranking: U32s, best: U32s, confidence: float, seed: int, *, trained: bool
) -> Forecast:
    """A ranking's value in the list, and how far it trails the `best` ranking, with intervals."""
    variance, gap_variance = variances(data, ranking, best, seed)
    variance *= _inflation(data, trained)
    gap_variance *= 2 if trained else 1
    value, most = data.value(ranking), greatest(data.metric, data.counts[0])
    cost = _cost_of_look_alikes(data, data.curve(ranking), data.reach, confidence)
    low, high = _interval(data, value, variance, cost, most, confidence)
    behind = data.direction * (data.value(best) - value) + 0.0
    gap = float(margins(data, [gap_variance], confidence)[0])
    return Forecast(*map(float, (value, low, high, behind, behind - gap, behind + gap)))


def recall_by_alerts(data: Evidence, ranking: U32s, confidence: float, seed: int) -> Table:
    """The `Advice.recall` of a ranking that was made without each of its rows."""
    size, curve = sum(data.counts), data.curve(ranking)
    alerts = np.unique(np.geomspace(1, size, 60).round().astype(np.int64)).tolist()
    metrics = [f"recall@{count}" for count in alerts]
    measure, unseen = curve_measurer(metrics, 0), _unseen_look_alikes(data.reach, confidence)
    expected, fooled = (measure(data.in_the_list(curve, True, count)) for count in (0, unseen))
    scatter = _inflation(data, True) * _resampled(data, [ranking], metrics, seed)[:, 0].var(0)
    # The list has about `reach` negatives above the highest one that was seen.
    top_of_rows = np.interp(data.reach, *data.in_the_list(curve).T) + data.reach
    table = Table()
    for count, value, worst, variance in zip(alerts, expected, fooled, scatter, strict=True):
        most = min(count / data.counts[0], 1)
        low, high = _interval(data, value, variance, worst - value, most, confidence)
        is_beyond = bool(data.is_beyond_rows and count < top_of_rows)
        table.append(Row(alerts=count, expected=value, low=low, high=high, beyond_rows=is_beyond))
    return table
