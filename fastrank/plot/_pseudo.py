"""Pseudo-ROC curves: a scenario's replicates, their mean and their band."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._analysis.result import Result
from .._base.checks import listed, share, whole
from .._base.errors import InputError, shown
from .._base.limits import MAX_METRICS, MAX_REPLICATES
from .._base.seeds import Seed
from .._engine.options import DEFAULT_REPLICATES
from .._model.scenario import Scenario
from .._rules.fuser import checked_fusers
from .._rules.metrics import ranker_labels
from .._simulation.simulate import simulate
from ._roc import roc_frame
from ._style import colour, dashes, legend, literal, prepared

#: Squares, so that the rates are closest where a curve bends most.
_RATES = (np.linspace(0, 1, min(MAX_METRICS - 1, 61)) ** 2).round(6)
_DEFAULT_RANKERS = 4


def kept_rates(metrics: tuple[str, ...]) -> dict[str, float]:
    """The false positive rate of each `tpr@` metric, rising."""
    rates = {label: float(label[4:]) for label in metrics if label.startswith("tpr@")}
    return dict(sorted(rates.items(), key=lambda item: item[1]))


def ranker_label(result: Result, ranker: Any) -> str:
    """The label by which a result knows a model or a fuser, however that is spelt."""
    if ranker in result.rankers:
        return str(ranker)
    if not str(ranker).startswith("model"):
        (fuser,) = checked_fusers([ranker])
        if fuser.label in result.rankers:
            return fuser.label
    raise InputError(f"there is no ranker {shown(ranker)}; choose from {shown(result.rankers)}")


def _simulated(scenario: Scenario, rankers: Any, replicates: int, seed: Seed) -> Result:
    wanted = [] if rankers is None else listed(rankers)
    fusers = [ranker for ranker in wanted if not str(ranker).startswith("model")]
    metrics = [f"tpr@{rate}" for rate in _RATES.tolist()]
    return simulate(scenario, replicates, fusers=fusers, metrics=metrics, seed=seed, bins=None)


def _default_rankers(result: Result) -> list[str]:
    """The fusers come first, so that they have their usual colours."""
    aucs = result.scenario.auc
    models = ranker_labels(len(aucs), ())
    distinct = [models[aucs.index(auc)] for auc in dict.fromkeys(aucs)]
    return [*result.fusers, *distinct[: 1 if result.fusers else _DEFAULT_RANKERS]]


def pseudo_roc(
    source: Scenario | Result,
    *,
    rankers: Any = None,
    band: float | None = 0.9,
    curves: int = 10,
    replicates: int = DEFAULT_REPLICATES,
    seed: Seed = None,
    ax: Axes | None = None,
) -> Axes:
    """Pseudo-ROC curves, with their mean and the band that they vary in.

    Args:
        source: A scenario to simulate, or a result with `tpr@` metrics, which are the points of
            its curves. With `keep="summary"` a result has only the means.
        rankers: Labels such as `"model 1"` and `"minavg"`. By default a result's first model
            and its fusers or, without fusers, the first model of up to four AUCs.
        band: The central share of the replicates to shade at each false positive rate, or None.
        curves: How many single replicates to draw, as thin lines.
        replicates: How many to simulate, for a scenario.
        seed: The seed, for a scenario.
        ax: The axes to draw on; by default those of a new figure.
    """
    band = None if band is None else share("band", band, one=True)
    curves = whole("curves", curves, 0, MAX_REPLICATES)
    if not isinstance(source, Scenario | Result):
        raise InputError(f"source must be a Scenario or a Result, not {type(source).__name__}")
    result = source if isinstance(source, Result) else _simulated(source, rankers, replicates, seed)
    rates = kept_rates(result.metrics)
    if len(rates) < 2:
        raise InputError(
            "a curve needs at least two tpr@ metrics, such as metrics=['tpr@0.01', 'tpr@0.1']; "
            "or pass result.scenario"
        )
    if not result.replicates:
        raise InputError("this design point has no replicates yet")
    wanted = _default_rankers(result) if rankers is None else listed(rankers)
    labels = [ranker_label(result, ranker) for ranker in wanted]

    ax = prepared(ax, (5.2, 4.8))
    means = {(r["metric"], r["ranker"]): r["mean"] for r in result.summary() if not r["versus"]}
    fpr, entries = np.array(list(rates.values())), list[tuple[Any, str]]()
    for index, label in enumerate(labels):
        name = f"{literal(label, 28)}, mean AUC {means['auc', label]:.3f}"
        style: dict[str, Any] = {"color": colour(index), "linestyle": dashes(index)}
        style["marker"] = "o" if len(fpr) < 15 else ""
        mean = [means[metric, label] for metric in rates]
        entries.append((ax.plot(fpr, mean, label=name, lw=2, ms=4, zorder=3, **style)[0], name))
        if result._values is None:
            continue
        tpr = np.column_stack([result.metric(m)[:, result.rankers.index(label)] for m in rates])
        paths = [np.column_stack([fpr, row]) for row in tpr[:curves]]
        ax.add_collection(LineCollection(paths, color=colour(index), linewidth=0.5, alpha=0.4))
        if band:
            low, high = np.quantile(tpr, [(1 - band) / 2, (1 + band) / 2], axis=0)
            ax.fill_between(fpr, low, high, color=colour(index), alpha=0.16, linewidth=0)
    roc_frame(ax)
    if fpr[-1] <= 0.5:
        ax.set_xlim(-0.02 * fpr[-1], 1.02 * fpr[-1])
    title = None
    if band and result._values is not None:
        title = f"Shaded: {100 * band:g}% of {result.replicates:,} replicates"
    legend(ax, entries, "lower right", title=title)
    return ax
