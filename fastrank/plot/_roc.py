"""ROC curves of observed scores, and the Decision ROC chart."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import ConnectionPatch
from matplotlib.transforms import ScaledTranslation

from .._base.checks import listed
from .._base.errors import InputError
from .._observed.roc import OperatingPoint, Roc
from ..kernels._arrays import F64s
from ._style import COLOURS, GUIDE, colour, dashes, legend, literal, prepared

#: A curve is drawn to within one part in this many of each axis.
_RESOLUTION = 2000
_MOST_MATRICES = 5
_LEGEND_INCHES = 0.45
_TRACE: dict[str, Any] = {"color": COLOURS[5], "linestyle": "--", "linewidth": 1}

Threshold = float | OperatingPoint


def _simplified(rate: F64s, height: F64s) -> tuple[F64s, F64s]:
    """The points of a monotone path that can be told apart, on a linear or a log axis of rates."""
    if len(rate) <= _RESOLUTION:
        return rate, height
    moved = np.zeros(len(rate) - 1, bool)
    least = rate[rate > 0].min(initial=1)
    for values in rate, height, np.log(np.maximum(rate, least / 2)):
        low, high = values.min() / 2, values.max() / 2  # Halves, so that no span overflows.
        if high > low:
            cells = np.floor((values / 2 - low) / (high - low) * _RESOLUTION)
            moved |= cells[1:] != cells[:-1]
    kept = np.r_[True, moved] | np.r_[moved, True]
    return rate[kept], height[kept]


def roc_frame(ax: Axes) -> None:
    """The labels, limits and chance line of ROC space."""
    ax.plot([0, 1], [0, 1], color=GUIDE, linestyle=":", linewidth=1, zorder=1)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.set(xlabel="False positive rate", ylabel="True positive rate")


def _checked_curve(curve: Any) -> Roc:
    if not isinstance(curve, Roc):
        raise InputError(
            f"a curve must come from fastrank.roc(labels, scores), not be a {type(curve).__name__}"
        )
    return curve


def _point(curve: Roc, threshold: Any) -> OperatingPoint:
    return curve.at(threshold.threshold if isinstance(threshold, OperatingPoint) else threshold)


def _count(value: float) -> str:
    return f"{value:,.0f}" if value == int(value) else f"{value:,.4g}"


def _matrix_text(point: OperatingPoint) -> str:
    tp, fp, fn, tn = map(_count, (point.tp, point.fp, point.fn, point.tn))
    left, right = max(len(tp), len(fn)), max(len(fp), len(tn))
    return (
        f"score ≥ {float(point.threshold):.4g}\n"
        f"TP {tp:>{left}}  FP {fp:>{right}}\nFN {fn:>{left}}  TN {tn:>{right}}"
    )


def _matrices(ax: Axes, points: list[OperatingPoint]) -> None:
    """Mark each point, and join it to its confusion matrix in a column on the right."""
    step = min(0.2, 0.8 / len(points))
    above_legend = ax.transAxes + ScaledTranslation(0, _LEGEND_INCHES, ax.figure.dpi_scale_trans)
    for index, point in enumerate(sorted(points, key=lambda point: (point.fpr, point.tpr))):
        ax.plot(point.fpr, point.tpr, "o", color=COLOURS[5], markersize=6, zorder=3)
        ax.annotate(
            _matrix_text(point),
            (point.fpr, point.tpr),
            (0.97, step * index),
            textcoords=above_legend,
            ha="right",
            va="bottom",
            multialignment="left",
            family="monospace",
            fontsize="small" if len(points) < _MOST_MATRICES else "x-small",
            bbox={"boxstyle": "round,pad=0.35", "facecolor": ax.get_facecolor(), "ec": GUIDE},
            arrowprops={"arrowstyle": "-", "color": GUIDE, "linewidth": 0.8, "relpos": (0, 0.5)},
        )


def roc(
    curves: Roc | Mapping[str, Roc],
    *,
    thresholds: Threshold | Iterable[Threshold] = (),
    ax: Axes | None = None,
) -> Axes:
    """ROC curves, with confusion matrices at chosen thresholds (the paper's Figure 1).

    Parameters
    ----------
    curves : Roc or dict of Roc
        What `fastrank.roc` returns, or several by name.
    thresholds : list, optional
        Up to five scores or operating points on a single curve.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import fastrank as fr
    >>> ax = roc(fr.roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]), thresholds=[0.4])
    >>> ax.get_legend().get_texts()[0].get_text()
    'AUC 0.750'
    """
    named = dict(curves) if isinstance(curves, Mapping) else {"": curves}
    checked = list(map(_checked_curve, named.values()))
    cuts = listed(thresholds)
    if not checked:
        raise InputError("curves is empty; give at least one")
    if cuts and len(checked) > 1:
        raise InputError("thresholds are scores of one model; give one curve with them")
    if len(cuts) > _MOST_MATRICES:
        raise InputError(f"there is room for {_MOST_MATRICES} thresholds, not {len(cuts):,}")
    points = [_point(checked[0], cut) for cut in cuts]

    ax = prepared(ax, (5.2, 4.8))
    entries = []
    for index, (name, curve) in enumerate(zip(named, checked, strict=True)):
        label = f"{literal(name, 28)}, AUC {curve.auc:.3f}".removeprefix(", ")
        style: dict[str, Any] = {"color": colour(index), "linestyle": dashes(index)}
        entries.append(
            (ax.plot(*_simplified(curve.fpr, curve.tpr), label=label, **style)[0], label)
        )
    roc_frame(ax)
    if points:
        _matrices(ax, points)
    if len(entries) > len(COLOURS):
        legend(ax, entries, ncols=-(-len(entries) // 20))
    else:
        legend(ax, entries, "lower right")
    return ax


def _panel_below(ax: Axes) -> Axes:
    """Give the lower part of the space of `ax` to new axes with the same x axis."""
    if spec := ax.get_subplotspec():
        grid = spec.subgridspec(2, 1, height_ratios=(3, 2), hspace=0.05)
        ax.set_subplotspec(grid[0])
        return prepared(ax.figure.add_subplot(grid[1], sharex=ax))
    left, bottom, width, height = ax.get_position().bounds
    ax.set_position((left, bottom + 0.42 * height, width, 0.58 * height))
    return prepared(ax.figure.add_axes((left, bottom, width, 0.39 * height), sharex=ax))


def decision_roc(curve: Roc, *, threshold: Threshold | None = None, ax: Axes | None = None) -> Axes:
    """The Decision ROC chart (the paper's Figures 2 and 3).

    The ROC curve stays in `ax`, which gives up its lower part to a panel of decision values:
    each score, by class, at the false positive rate that it has as a threshold. That panel is
    the last of `ax.figure.axes`. Missing and infinite scores have no place in it.

    Parameters
    ----------
    curve : Roc
        What `fastrank.roc` returns.
    threshold : float or OperatingPoint, optional
        A score or an operating point, to trace through both panels.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import fastrank as fr
    >>> ax = decision_roc(fr.roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]), threshold=0.4)
    >>> ax.figure.axes[-1].get_ylabel()
    'Decision value'
    """
    _checked_curve(curve)
    point = None if threshold is None else _point(curve, threshold)
    ax = roc(curve, ax=prepared(ax, (5.2, 6.4)))
    panel = _panel_below(ax)
    ax.tick_params(labelbottom=False)
    panel.set(xlabel=ax.get_xlabel(), ylabel="Decision value")
    ax.set_xlabel("")

    scores, fpr = curve.thresholds[1:].astype(np.float64), curve.fpr[1:]
    entries = []
    # Both classes lie along one path, so the negatives' small dots go over the positives' rings.
    styles: list[dict[str, Any]] = [
        {"color": COLOURS[1], "markersize": 6.5, "markerfacecolor": "none"},
        {"color": COLOURS[0], "markersize": 4 if len(fpr) < 100 else 2, "markeredgewidth": 0},
    ]
    for name, counts, style in zip(
        ("positives", "negatives"), (curve.tp, curve.fp), styles, strict=True
    ):
        held = (np.diff(counts) > 0) & np.isfinite(scores)
        label = f"{name} ({_count(counts[-1])})"
        marks = panel.plot(*_simplified(fpr[held], scores[held]), "o", label=label, **style)
        entries.append((marks[0], label))
    legend(panel, entries, "upper right")
    if point:
        _trace(ax, panel, point)
    return ax


def _trace(ax: Axes, panel: Axes, point: OperatingPoint) -> None:
    """From a score across to its false positive rate, up to the curve and back to its axis."""
    _matrices(ax, [point])
    ax.plot([ax.get_xlim()[0], point.fpr], [point.tpr] * 2, **_TRACE)
    if np.isfinite(score := float(point.threshold)):
        panel.plot([ax.get_xlim()[0], point.fpr], [score] * 2, **_TRACE)
        ends = (point.fpr, score), (point.fpr, point.tpr)
        link = ConnectionPatch(*ends, panel.transData, ax.transData, in_layout=False, **_TRACE)
        panel.add_artist(link)
