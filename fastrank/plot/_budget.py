"""Results against money."""

from collections.abc import Iterable

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import Container

from .._base.errors import InputError
from .._base.table import counted
from .._planning.budgets import CascadePlan
from ._style import GUIDE, colour, legend, literal, marker, metric_name, prepared


def budget_curve(plans: CascadePlan | Iterable[CascadePlan], *, ax: Axes | None = None) -> Axes:
    """What the best funnel gives for each budget, beside fewer stages and running everything.

    Parameters
    ----------
    plans : CascadePlan or iterable of CascadePlan
        What `plan_cascade` returns, as a rule for a list of budgets.
    ax : Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    Axes
        The axes drawn on. The bars span two standard errors either way.

    Examples
    --------
    >>> import fastrank as fr
    >>> scenario = fr.Scenario(20, 2000, auc=[0.8, 0.99])
    >>> plans = fr.plan_cascade(scenario, "hits@10", cost=[0, 1], budget=[30, 100], seed=1)
    >>> budget_curve(plans).get_xlabel()
    'Budget'
    """
    every = list(plans) if isinstance(plans, Iterable) else [plans]
    if not every or not all(isinstance(plan, CascadePlan) for plan in every):
        raise InputError("plans must come from plan_cascade")
    if len({plan.metric for plan in every}) > 1:
        raise InputError("the plans are by different metrics; draw each one's curve in turn")
    every.sort(key=lambda plan: plan.budget)
    series = {"The best funnel": [(plan.budget, plan.mean, plan.se) for plan in every]}
    for stages in range(max(len(plan.fewer_stages) for plan in every), 0, -1):
        # A plan's rows run from its own number of stages down to one.
        rows = [plan.table[:-1][-min(stages, len(plan.fewer_stages) + 1)] for plan in every]
        name = f"At most {counted(stages, 'stage')}" if stages > 1 else "One model alone"
        series[name] = [(row.budget, row.mean, row.se) for row in rows]

    ax, entries = prepared(ax), list[tuple[Artist | Container, str]]()
    for index, (name, points) in enumerate(series.items()):
        budgets, means, errors = np.array(points, float).T
        style = {"color": colour(index), "marker": marker(index), "ms": 4, "zorder": 9 - index}
        entries.append((ax.errorbar(budgets, means, 2 * errors, **style), name))  # type: ignore[arg-type]
    everything = every[0].everything
    line = ax.axhline(everything.mean, color=GUIDE, linewidth=1, linestyle="--")
    entries.append((line, f"Every model on every row, for {everything.cost:,.4g}"))
    least = min((plan.budget for plan in every if plan.budget), default=0)
    if least and every[-1].budget >= 10 * least:
        if every[0].budget:
            ax.set_xscale("log")
        else:
            ax.set_xscale("symlog", linthresh=least)
    ax.set(xlabel="Budget", ylabel=f"Mean {literal(metric_name(every[0].metric))}")
    legend(ax, entries, "above")
    return ax
