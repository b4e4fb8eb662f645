"""Pseudo-ROC curves: a scenario's replicates, their mean and their band."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._analysis.result import Result, place_of
from .._base.checks import checked_fraction, checked_integer, listed
from .._base.errors import InputError
from .._base.limits import MAX_METRICS, MAX_REPLICATES
from .._base.seeds import Seed
from .._engine.options import DEFAULT_REPLICATES
from .._model.scenario import Scenario
from .._rules.metrics import is_model, ranker_label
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


def _simulated(scenario: Scenario, rankers: Any, replicates: int, seed: Seed) -> Result:
    wanted = [] if rankers is None else listed(rankers)
    wanted = [ranker for ranker in wanted if ranker not in (scenario.names or ())]
    fusers = [ranker for ranker in wanted if not is_model(ranker_label(ranker))]
    metrics = [f"tpr@{rate}" for rate in _RATES.tolist()]
    return simulate(scenario, replicates, fusers=fusers, metrics=metrics, seed=seed, bins=None)


def usual_rankers(result: Result, models: int) -> list[str]:
    """The fusers, which come first to have their usual colours, and up to so many models.

    The models span the distinct AUCs, from the best to the worst.
    """
    aucs = result.scenario.auc
    distinct = sorted(set(aucs), reverse=True)
    chosen = np.linspace(0, len(distinct) - 1, min(models, len(distinct))).round().astype(int)
    return [
        *result.fusers,
        *(result.rankers[i] for i in sorted(aucs.index(distinct[c]) for c in chosen)),
    ]


def pseudo_roc(
    source: Scenario | Result,
    *,
    rankers: str | Sequence[str] | None = None,
    band: float | None = 0.9,
    curves: int = 10,
    replicates: int = DEFAULT_REPLICATES,
    seed: Seed = None,
    ax: Axes | None = None,
) -> Axes:
    """Pseudo-ROC curves, with their mean and the band that they vary in.

    Parameters
    ----------
    source : Scenario or Result
        A scenario to simulate, or a result with `tpr@` metrics, which are the points of its curves.
        With `keep="summary"` a result has only the means.
    rankers : str or list of str, optional
        Labels such as `"model 1"` and `"minavg"`. By default a result's best model and its fusers
        or, without fusers, the first model of up to four AUCs.
    band : float or None
        The central share of the replicates to shade at each false positive rate, or None.
    curves : int
        How many single replicates to draw, as thin lines.
    replicates : int
        How many to simulate, for a scenario.
    seed : int, optional
        The seed, for a scenario.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = pseudo_roc(Scenario(20, 80, auc=0.9), replicates=100, seed=1)
    >>> ax.get_ylabel()
    'True positive rate'
    """
    band = None if band is None else checked_fraction("band", band, one=True)
    curves = checked_integer("curves", curves, 0, MAX_REPLICATES)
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
    usual = usual_rankers(result, 1 if result.fusers else _DEFAULT_RANKERS)
    wanted = usual if rankers is None else listed(rankers)
    labels = [result.rankers[place_of(ranker, result)] for ranker in wanted]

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
