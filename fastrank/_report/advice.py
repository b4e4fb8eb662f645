"""Advice as one page, for whoever must decide. Its words and its layout are in advice.html."""

import math
from typing import Any

import numpy as np

from .. import __version__
from .._advice.advise import Advice
from .._base.errors import InputError
from .._base.table import Row, Table
from .._observed.measures import rows_needed
from ..plot._forecast import forecast
from ..plot._style import new_axes
from .figures import Captioned, as_images
from .page import template

#: Unless its rate is given, an alarm's cutoff has about so many of the rows above it, or more.
_ROWS_ABOVE = 10


def _figure(advice: Advice) -> Captioned:
    caption = "The share of the positives that is found, by the number of alerts that are read."
    yield forecast(advice, ax=new_axes(6.0, 4.0)), caption


def _usual_rate(advice: Advice) -> float:
    """The false positive rate of the metric's own number of alerts, if the rows can hold it."""
    basis = advice._basis
    weights = np.ones(basis.scores.size) if basis.scores.weights is None else basis.scores.weights
    negatives = basis.classes.negative_weights(weights).sum()
    rate = max(rows_needed(advice.metric) / basis.counts[1] or 0.01, _ROWS_ABOVE / negatives)
    return min(float(f"{rate:.0e}"), 0.5)


def _alarm(advice: Advice, fpr: float) -> dict[str, Any]:
    """The cutoff, and what to expect of it in the list. Or else why there is none."""
    try:
        cutoff = advice.alarm(fpr).cutoff
    except InputError as error:
        return {"refusal": str(error)}
    positives, negatives = advice._basis.counts
    false_alarms = [max(row.alerts - positives * row.expected, 0) for row in advice.recall]
    found = {
        key: np.interp(fpr * negatives, np.maximum.accumulate(false_alarms), values)
        for key in ("expected", "low", "high")
        for values in [[row[key] for row in advice.recall]]
    }
    return found | {"refusal": None, "cutoff": cutoff, "false_alarms": math.ceil(fpr * negatives)}


def advice_page(advice: Advice, fpr: float | None) -> str:
    """One HTML page with everything in it but the scores."""
    fpr, shown = fpr or _usual_rate(advice), ("candidate", "uses", "expected", "low", "high")
    rivals = (*advice.candidates, *advice.table[1:])
    return template("advice.html").render(
        advice=advice,
        opening=advice.verdict[0].split("\n"),
        figures=as_images(_figure(advice)),
        rows_end=next(row.alerts for row in advice.recall if not row.beyond_rows),
        fpr=fpr,
        alarm=_alarm(advice, fpr),
        rivals=Table(Row(**{key: row[key] for key in shown}) for row in rivals),
        version=__version__,
    )
