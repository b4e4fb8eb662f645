"""What advice is expected to find, by the number of alerts."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._advice.advise import Advice
from .._base.errors import InputError
from ._style import COLOURS, GUIDE, legend, prepared


def forecast(advice: Advice, *, ax: Axes | None = None) -> Axes:
    """The advice's recall by the number of alerts, with its band, and where the rows end.

    Parameters
    ----------
    advice : Advice
        What `advise` returns.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> import fastrank as fr
    >>> rows = fr.sample(fr.Scenario(50, 450, auc=[0.99, 0.95]), seed=1)
    >>> forecast(fr.advise(*rows, "recall@20", negatives=10_000, seed=1)).get_xlabel()
    'Alerts'
    """
    if not isinstance(advice, Advice):
        raise InputError(f"advice must come from advise, and not be {type(advice).__name__}")
    alerts, expected, low, high, beyond = (
        np.array([row[key] for row in advice.recall])
        for key in ("alerts", "expected", "low", "high", "beyond_rows")
    )
    ax, first_seen = prepared(ax), int(beyond.argmin())
    (line,) = ax.plot(alerts[first_seen:], expected[first_seen:], color=COLOURS[0])
    band = ax.fill_between(alerts, low, high, color=COLOURS[0], alpha=0.2, linewidth=0)
    entries: list[tuple[Any, str]] = [(line, "shown by the rows"), (band, "interval")]
    if first_seen:
        past = slice(first_seen + 1)
        (dashed,) = ax.plot(alerts[past], expected[past], "--", color=COLOURS[0])
        entries.insert(0, (dashed, "forecast"))
        ax.axvline(alerts[first_seen], color=GUIDE, linewidth=1, linestyle=":")
    ax.set(xscale="log", xlim=alerts[[0, -1]], ylim=(0, 1.02))
    ax.set(xlabel="Alerts", ylabel="Share of the positives found")
    legend(ax, entries, "above")
    return ax
