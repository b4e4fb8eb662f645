"""Rank distributions, simulated and exact."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .. import exact as exact_
from .._analysis.result import Result
from .._base.checks import whole
from .._base.errors import InputError
from .._base.limits import MAX_BINS
from .._engine.bins import rank_edges
from .._model.scenario import Scenario, models_of, one_model
from .._simulation.design import describe
from ..kernels._arrays import F64s, I64s
from ._pseudo import ranker_label
from ._style import legend, literal, prepared, ramp

_MOST_RESULTS = 12
_LONGEST_NAME = 48
_EXACT_POINTS = 1000


def _per_rank(shares: Any, edges: I64s, most: int, log: bool) -> tuple[F64s, I64s]:
    """Shares by bin as the mean share of one rank, in at most so many bins, with their edges."""
    if len(shares) > most:
        wanted = rank_edges(f"log:{most}" if log else most, int(edges[-1]) - 1)
        places = np.unique(edges.searchsorted(wanted))
        shares, edges = np.add.reduceat(shares, places[:-1]), edges[places]
    return shares / np.diff(edges), edges


def _exact_shares(scenario: Scenario, model: int, negatives: bool) -> F64s:
    """One model's exact distribution, without paying for the others'."""
    found = exact_.rank_distribution(one_model(scenario, model))
    return np.asarray((found.negative if negatives else found.positive)[0])


def _checked_results(source: Any) -> list[Result]:
    results = [source] if isinstance(source, Result) else source
    if isinstance(results, Sequence) and len(results) > _MOST_RESULTS:
        raise InputError(
            f"there is room for {_MOST_RESULTS} distributions, not {len(results):,}; "
            "choose some, as in results[:6]"
        )
    results = list(results) if isinstance(results, Sequence) else [results]
    if not all(isinstance(result, Result) for result in results):
        raise InputError("results must be a Result or a list of them, from simulate or load")
    if not (begun := [result for result in results if result.replicates]):
        raise InputError("there are no replicates to draw yet")
    return begun


def _names(results: list[Result], ranker: str) -> list[str]:
    """What tells the results apart: their levels, or else their scenarios."""
    described = []
    for result in results:
        scenario, index = result.scenario, result.rankers.index(ranker)
        auc = scenario.auc[index] if index < scenario.models else list(scenario.auc)
        described.append({"auc": auc, "positives": scenario.positives, "N": scenario.observations})
    for tables in [result.factors for result in results], described:
        differing = [
            {name: v for name, v in table.items() if any(t.get(name) != v for t in tables)}
            for table in tables
        ]
        names = list(map(describe, differing))
        if len(results) > 1 and all(0 < len(name) <= _LONGEST_NAME for name in names):
            return names
    return list(map(describe, described))


def rank_distribution(
    results: Result | Sequence[Result],
    *,
    ranker: Any = "model 1",
    negatives: bool = False,
    exact: bool = True,
    bins: int = 50,
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Where the positives land in a ranking, with the exact curve (the paper's Figure 5).

    Args:
        results: One result or up to twelve, such as those of a study over `auc`.
        ranker: A model, or a fuser if the results have `fused_counts=True`.
        negatives: Whether to draw the negatives' ranks in place of the positives'.
        exact: Whether to lay the exact distribution over a model's histogram, where it is known.
        bins: The most bars. A result's own bins are merged down to this many.
        log: Whether the ranks have a logarithmic axis, which spreads out the top ones.
        ax: The axes to draw on; by default those of a new figure.
    """
    found, bins = _checked_results(results), whole("bins", bins, 1, MAX_BINS)
    (label,) = {ranker_label(result, ranker) for result in found}
    histograms, curves = [], []
    solvable = all(model.solvable for result in found for model in models_of(result.scenario))
    for result in found:
        scenario, index = result.scenario, result.rankers.index(label)
        is_model = index < scenario.models
        counts = (
            result.positive_counts[index]
            if is_model
            else result.fused_positive_counts[index - scenario.models]
        )
        counts = result._negatives(counts) if negatives else counts
        histograms.append(_per_rank(counts / counts.sum(), result.rank_edges, bins, log))
        if exact and is_model and solvable:
            every = np.arange(1, scenario.observations + 2)
            shares = _exact_shares(scenario, index, negatives)
            curves.append(_per_rank(shares, every, _EXACT_POINTS, log))

    ax = prepared(ax)
    entries: list[tuple[Any, str]] = []
    colours = ramp(len(found))
    for (heights, edges), name, hue in zip(histograms, _names(found, label), colours, strict=True):
        fill = (hue, 0.35 if len(found) == 1 else 0.12)
        bars = ax.stairs(heights, edges - 0.5, fill=True, fc=fill, ec=(hue, 0.8), linewidth=0.8)
        bars.set_label(literal(name, _LONGEST_NAME))
        entries.append(
            ((bars, Line2D([], [], color=hue)) if curves else bars, literal(name, _LONGEST_NAME))
        )
    for (heights, edges), hue in zip(curves, colours, strict=False):
        ax.plot((edges[:-1] + edges[1:] - 1) / 2, heights, color=hue, linewidth=1.5)
    ax.set_xscale("log" if log else "linear")
    ax.xaxis.set_major_formatter("{x:,.10g}")
    ax.set_xlim(0.5, max(edges[-1] for _, edges in histograms) - 0.5)
    ax.set_ylim(0, ax.get_ylim()[1] * (1 + (0.12 + 0.06 * len(found)) * (negatives or log)))
    ax.set_xlabel(f"Rank under {literal(label)} (1 is the highest score)")
    ax.set_ylabel(f"Share of the {'negatives' if negatives else 'positives'} at each rank")
    legend(ax, entries, "upper right", title="Bars: simulated. Lines: exact." * bool(curves))
    return ax
