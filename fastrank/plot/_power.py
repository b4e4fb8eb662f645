"""The power curve."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

from .._base.errors import InputError
from .._planning.power import Power, SampleSize
from ._style import COLOURS, GUIDE, legend, literal, prepared


def power_curve(source: SampleSize | Iterable[Power], *, ax: Axes | None = None) -> Axes:
    """The power of a comparison by the number of positives, with its 95% band.

    Parameters
    ----------
    source : SampleSize or iterable of Power
        What `positives_for_power` returns, or the results of `power` at several counts.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> import fastrank as fr
    >>> points = [fr.power(fr.Scenario(p, 100, [0.9, 0.7]), seed=1) for p in (10, 20, 40)]
    >>> power_curve(points).get_xlabel()
    'Positives'
    """
    given = source.points if isinstance(source, SampleSize) else source
    points = list(given) if isinstance(given, Iterable) else [given]
    if not points or not all(isinstance(point, Power) for point in points):
        raise InputError("source must come from positives_for_power, or be a list from power")
    if len({(point.ranker, point.versus, point.alpha) for point in points}) > 1:
        raise InputError("the points are of different comparisons; draw each one's curve in turn")
    points.sort(key=lambda point: point.scenario.positives)
    counts, first = [point.scenario.positives for point in points], points[0]

    ax = prepared(ax)
    (line,) = ax.plot(counts, [point.power for point in points], "o-", ms=3, color=COLOURS[0])
    low, high = np.array([point.interval for point in points]).T
    ax.fill_between(counts, low, high, color=COLOURS[0], alpha=0.2, linewidth=0)
    entries = [(line, f"{literal(first.ranker, 24)} against {literal(first.versus, 24)}")]
    if isinstance(source, SampleSize) and source.positives:
        ax.axhline(source.wanted, color=GUIDE, linewidth=1, linestyle=":")
        fewest, most = source.interval
        ax.axvspan(fewest or 0, most or counts[-1], color=COLOURS[5], alpha=0.15, linewidth=0)
        needed = ax.axvline(source.positives, color=COLOURS[5], linewidth=1.5)
        entries.append((needed, f"{source.positives:,} positives for power {source.wanted:g}"))
    ax.set_xlim(left=0)
    ax.set(ylim=(0, 1.02), xlabel="Positives", ylabel=f"Power of DeLong's test at {first.alpha:g}")
    legend(ax, entries, "above")
    return ax
