"""The best funnel for a budget, and what else the money could buy."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import NormalDist
from typing import Any, Literal, overload

from .._analysis.result import Result
from .._base.checks import checked_integer, choice, decimal, is_list, listed, real
from .._base.errors import InputError, shown
from .._base.limits import MAX_BUDGETS, MAX_STAGES
from .._base.seeds import Seed, settled_seed, stream_key
from .._base.table import Row, Table, counted, estimate_text
from .._model.scenario import Scenario, checked_scenario
from .._rules.cascade import checked_combine
from .._rules.fuser import Fuser
from .._rules.metrics import checked_metric, direction, kind_of
from .._simulation.simulate import simulate
from .funnels import Funnel, Prices, Search

#: The search has the replicates for about this standard error, as a share of the mean.
_PRECISION = 0.006
_FEWEST_REPLICATES, _MOST_REPLICATES = 128, 4096
#: So many funnels share one simulation. Each of their stages may hold a large bank of rows.
_AT_ONCE = 4
#: A further stage pays if it leads by so many standard errors. The test ends early once it is
#: clear, or once the lead cannot be more than this share of the mean.
_SURE, _NEGLIGIBLE = 2.0, 0.005
#: Thinning is quicker than the lattice from so many negatives for each positive.
_THINNED_FROM = 200
_METHODS = "dense", "lattice", "thinned"
PLAN, EVERYTHING = "the plan", "every model on every row"


def _amount(number: Fraction | float) -> int | float:
    """An amount of money as it prints best."""
    return int(number) if number == int(number) else float(number)


@dataclass(frozen=True, repr=False)
class CascadePlan:
    """The best funnel for one budget, as `plan_cascade` returns it.

    Attributes
    ----------
    fuser : Fuser
        The cascade, which `simulate` and `fuse` take.
    cost : float
        What it costs with every cut full, which is at most `budget`.
    mean, se : float
        Its mean `metric` on replicates that the search did not see, and the standard error.
    budget : float
        The most that it was allowed to cost.
    metric : str
        What it was chosen by.
    fewer_stages : Table
        The `fuser`, `cost`, `mean` and `se` of the best funnel for each smaller number of stages.
    everything : dict
        The same for the best ranking that was found with every model's score for every row.
    seed : int
        The integer that reproduces this plan.

    Examples
    --------
    >>> scenario = Scenario(20, 2000, auc=[0.8, 0.99])
    >>> plan = plan_cascade(scenario, "hits@10", cost=[0, 1], budget=100, seed=1)
    >>> plan.fuser, plan.cost
    (Fuser('cascade(models=[1, 2], keep=[100])'), 100)
    """

    fuser: Fuser
    cost: float
    mean: float
    se: float
    budget: float
    metric: str
    fewer_stages: Table
    everything: Row
    seed: int

    @property
    def table(self) -> Table:
        """A row for the plan, for each of `fewer_stages`, and for `everything`."""
        own = Row(option=PLAN, fuser=self.fuser.label, cost=self.cost, mean=self.mean, se=self.se)
        rows = own, *self.fewer_stages, self.everything
        return Table(Row(budget=self.budget, metric=self.metric, **row) for row in rows)

    def __repr__(self) -> str:
        rows = Table(Row(**{key: row[key] for key in list(row)[2:]}) for row in self.table)
        return (
            f"For a budget of {self.budget:,}, {self.fuser} gives {self.metric} of "
            f"{estimate_text(self.mean, self.se)}; seed {self.seed}.\n{rows}"
        )


class CascadePlans(tuple[CascadePlan, ...]):
    """A `CascadePlan` for each of some budgets, as `plan_cascade` returns them.

    Examples
    --------
    >>> scenario = Scenario(20, 2000, auc=[0.8, 0.99])
    >>> plans = plan_cascade(scenario, "hits@10", cost=[0, 1], budget=[30, 100], seed=1)
    >>> [row.cost for row in plans.curve]
    [30, 100]
    """

    @property
    def curve(self) -> Table:
        """Each plan's `budget`, `fuser`, `cost`, `mean` and `se`."""
        return Table(
            Row(budget=p.budget, fuser=p.fuser.label, cost=p.cost, mean=p.mean, se=p.se)
            for p in self
        )

    def __repr__(self) -> str:
        first, best = self[0], self[0].everything
        return (
            f"The best funnels by {first.metric}; seed {first.seed}.\n{self.curve}\n"
            f"Running {EVERYTHING} would cost {best.cost:,}, and give "
            f"{estimate_text(best.mean, best.se)} by {best.fuser}."
        )


class _Simulations:
    """One scenario's metric under any fusers. Searching, choosing and reporting draw apart."""

    def __init__(self, scenario: Scenario, metric: str, seed: int, **options: Any) -> None:
        self._scenario, self._metric, self._seed, self._options = scenario, metric, seed, options
        self._replicates = _FEWEST_REPLICATES
        self._merits: dict[Fuser, float] = {}
        self._reported: dict[Fuser, tuple[float, float]] = {}

    def _run(self, fusers: Sequence[Fuser], replicates: int, use: str) -> Result:
        seed = int(stream_key(use, self._seed))
        options = {"metrics": [self._metric], "bins": None, "seed": seed, **self._options}
        return simulate(self._scenario, replicates, fusers=fusers, **options)

    def calibrate(self, fusers: Sequence[Fuser]) -> None:
        """Choose the replicates by how much the best of some first guesses scatters."""
        estimates = self._run(fusers, _FEWEST_REPLICATES, "calibrating")._estimates
        sign, metric = direction(self._metric), self._metric
        best = max(estimates.fusers, key=lambda ranker: sign * estimates.mean(metric, ranker))
        wanted = _PRECISION * abs(estimates.mean(metric, best))
        sd = estimates._sd(metric, best, None)
        while sd > wanted * math.sqrt(self._replicates) and self._replicates < _MOST_REPLICATES:
            self._replicates *= 2

    def merits(self, fusers: Sequence[Fuser]) -> list[float]:
        """Each one's mean in the search, with its sign turned if lower is better."""
        new = list(dict.fromkeys(fuser for fuser in fusers if fuser not in self._merits))
        for start in range(0, len(new), _AT_ONCE):
            some = new[start : start + _AT_ONCE]
            estimates = self._run(some, self._replicates, "searching")._estimates
            for fuser, ranker in zip(some, estimates.fusers, strict=True):
                self._merits[fuser] = direction(self._metric) * estimates.mean(self._metric, ranker)
        return [self._merits[fuser] for fuser in fusers]

    def best(self, fusers: Iterable[Fuser] = ()) -> Fuser:
        """The best of some fusers and all that have been searched."""
        self.merits(list(fusers))
        return max(self._merits, key=self._merits.__getitem__)

    def beats(self, longer: Fuser, shorter: Fuser) -> bool:
        """Whether a funnel is surely better than one with fewer stages."""
        high, low = self.merits([longer, shorter])
        if abs(high - low) > 10 * _PRECISION * abs(high):
            return high > low
        for times in 2, 8:
            replicates = times * self._replicates
            estimates = self._run([longer, shorter], replicates, "choosing")._estimates
            lead = direction(self._metric) * estimates.mean(self._metric, *estimates.fusers)
            margin = _SURE * estimates.error(self._metric, *estimates.fusers)
            if lead > 2 * margin or lead + margin < _NEGLIGIBLE * abs(high):
                break
        return lead > margin

    def row(self, option: str, fuser: Fuser, cost: Fraction) -> Row:
        """A fuser's mean on fresh replicates."""
        if fuser not in self._reported:
            estimates = self._run([fuser], 2 * self._replicates, "reporting")._estimates
            (ranker,) = estimates.fusers
            mean, se = estimates.mean(self._metric, ranker), estimates.error(self._metric, ranker)
            self._reported[fuser] = mean, se
        mean, se = self._reported[fuser]
        return Row(option=option, fuser=fuser.label, cost=_amount(cost), mean=mean, se=se)


def _checked_amount(name: str, value: Any) -> Fraction:
    if real(name, value) < 0:
        raise InputError(f"{name} must be at least 0, not {shown(value)}")
    return decimal(real(name, value))


def _checked_prices(cost: Any, scenario: Scenario) -> Prices:
    checked_integer("the number of models to plan a cascade of", scenario.models, 1, MAX_STAGES)
    if isinstance(cost, Mapping):
        if set(cost) != set(scenario.names or ()):
            known = shown(list(scenario.names)) if scenario.names else "not named, so give a list"
            raise InputError(f"cost must name each model once; the models are {known}")
        cost = [cost[name] for name in scenario.names or ()]
    costs = tuple(_checked_amount("each cost", each) for each in listed(cost))
    if len(costs) != scenario.models:
        raise InputError(f"cost has {len(costs)} numbers, but there are {scenario.models} models")
    return Prices(costs, scenario.observations)


def _checked_budgets(budget: Any, prices: Prices) -> list[Fraction]:
    budgets = [_checked_amount("budget", each) for each in listed(budget)]
    checked_integer("the number of budgets", len(budgets), 1, MAX_BUDGETS)
    if min(budgets) < (least := min(prices.costs) * prices.size):
        raise InputError(
            f"a budget of {_amount(min(budgets)):,} cannot pay for the first stage: the cheapest "
            f"model costs {_amount(least):,} for all {prices.size:,} rows"
        )
    return budgets


def _fusers_of_all(scenario: Scenario, combine: Fuser | None) -> list[Fuser]:
    """Good ways to rank with every score at hand: each model alone, and some fusers of all."""
    alone = [Funnel((model,)).fuser(None, scenario.names) for model in range(scenario.models)]
    skills = [NormalDist().inv_cdf(min(max(auc, 0.5), 1 - 1e-12)) ** 2 for auc in scenario.auc]
    weights = [round(skill / (max(skills) or 1), 1) for skill in skills]
    weighted = [Fuser("product", weights=weights)] if len(set(weights)) > 1 else []
    return [*alone, Fuser("product"), *weighted, *([combine] if combine else [])]


@overload
def plan_cascade(
    scenario: Scenario,
    metric: str | Callable[..., float],
    *,
    cost: Sequence[float] | Mapping[str, float],
    budget: float,
    combine: str | None = None,
    seed: Seed = None,
    ties: Literal["midrank", "random"] = "midrank",
    method: str | None = None,
    threads: int | None = None,
) -> CascadePlan: ...
@overload
def plan_cascade(
    scenario: Scenario,
    metric: str | Callable[..., float],
    *,
    cost: Sequence[float] | Mapping[str, float],
    budget: Sequence[float],
    combine: str | None = None,
    seed: Seed = None,
    ties: Literal["midrank", "random"] = "midrank",
    method: str | None = None,
    threads: int | None = None,
) -> CascadePlans: ...
def plan_cascade(
    scenario: Scenario,
    metric: str | Callable[..., float],
    *,
    cost: Sequence[float] | Mapping[str, float],
    budget: float | Sequence[float],
    combine: str | None = None,
    seed: Seed = None,
    ties: Literal["midrank", "random"] = "midrank",
    method: str | None = None,
    threads: int | None = None,
) -> CascadePlan | CascadePlans:
    """Find the funnel that does best within a budget.

    Cheaper models come first. The search chooses the cuts, and leaves out a stage that does not
    surely gain anything.

    Parameters
    ----------
    scenario : Scenario
        The list, and the models that could score it.
    metric : str or callable
        What to judge by, such as `"hits@100"`.
    cost : list of float, or dict
        Each model's cost for one row, in any unit. A dict gives them by the models' names.
    budget : float or list of float
        The most to spend on the whole list, in the same unit.
    combine : str or Fuser, optional
        A fuser by which each stage ranks all the models so far, as in `cascade`.
    seed, ties, threads
        As in `simulate`.
    method : str, optional
        As in `simulate`. By default it is `"thinned"` where positives are rare, and else
        `"lattice"`.

    Returns
    -------
    CascadePlan or CascadePlans
        The `fuser` with its `cost`, `mean` and `se`, or one such plan for each budget in a list.

    Examples
    --------
    >>> scenario = Scenario(20, 2000, auc=[0.8, 0.5, 0.99])
    >>> plan_cascade(scenario, "hits@10", cost=[0, 0.1, 1], budget=100, seed=1).fuser
    Fuser('cascade(models=[1, 3], keep=[100])')
    """
    prices, label = _checked_prices(cost, checked_scenario(scenario)), checked_metric(metric)
    budgets, seed = _checked_budgets(budget, prices), settled_seed(seed)
    rule = None if combine is None else checked_combine("combine", Fuser(combine))
    if rule and rule.parameters.get("weights"):
        raise InputError(f"a plan chooses its own models, so {rule} must have no weights")
    if kind_of(label)[0].placed:
        raise InputError(f"{label} says nothing of how good a ranking is; use one such as ap")
    is_rare = scenario.negatives >= _THINNED_FROM * scenario.positives
    method = choice("method", method or ("thinned" if is_rare else "lattice"), _METHODS)
    simulations = _Simulations(scenario, label, seed, ties=ties, method=method, threads=threads)

    def fuser_of(funnel: Funnel) -> Fuser:
        return funnel.fuser(rule, scenario.names)

    def merits(funnels: Sequence[Funnel]) -> list[float]:
        return simulations.merits([fuser_of(funnel) for funnel in funnels])

    guesses = Search(prices, min(budgets), merits).first_guesses()
    simulations.calibrate([fuser_of(funnel) for funnel in guesses])
    chosen: dict[Fraction, list[Funnel]] = {}
    cheaper: list[Funnel] = []
    for each in sorted(set(budgets)):
        # What a smaller budget bought stays on offer, so that more money never buys less.
        cheaper += Search(prices, each, merits).best_by_stages()
        counts = sorted({len(funnel.models) for funnel in cheaper})
        alike = ([f for f in cheaper if len(f.models) == count] for count in counts)
        best = [max(some, key=lambda funnel: merits([funnel])[0]) for some in alike]
        last = 0
        for at in range(1, len(best)):
            last = at if simulations.beats(fuser_of(best[at]), fuser_of(best[last])) else last
        chosen[each] = best[: last + 1]

    all_costs = sum(prices.costs, Fraction()) * prices.size
    everything = simulations.row(
        EVERYTHING, simulations.best(_fusers_of_all(scenario, rule)), all_costs
    )

    def plan(budget: Fraction) -> CascadePlan:
        own, *fewer = (
            simulations.row(counted(len(f.models), "stage"), fuser_of(f), prices.of(f))
            for f in reversed(chosen[budget])
        )
        found = Fuser(own.fuser), own.cost, own.mean, own.se, _amount(budget)
        return CascadePlan(*found, str.__str__(label), Table(fewer), everything, seed)

    return CascadePlans(map(plan, budgets)) if is_list(budget) else plan(budgets[0])
