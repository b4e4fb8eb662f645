"""The power of DeLong's paired test, and the positives that it needs."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._analysis.result import Result
from .._base.checks import checked_fraction, checked_integer, choice
from .._base.errors import InputError
from .._base.limits import MAX_OBSERVATIONS
from .._base.seeds import Seed, settled_seed
from .._base.table import Row, Table
from .._model.scenario import Scenario, checked_scenario
from .._observed.delong import ScoreInterval
from .._rules.fuser import Fuser
from .._rules.metrics import BEST, checked_metric, is_model, ranker_label
from .simulate import simulate

_REPLICATES, _PILOT = 4096, 256
#: By default the search stops at this many positives, or where it has added this many rows.
_MOST_POSITIVES, _MOST_ROWS = 50_000, 1_000_000


@dataclass(frozen=True, repr=False)
class Power:
    """How often DeLong's two-sided paired test tells two rankers apart.

    Attributes:
        scenario: What was simulated.
        ranker: The label of the first ranker.
        versus: That of the second, or `"best"`.
        alpha: The level of the test.
        power: The share of samples in which it rejects.
        se: The Monte Carlo standard error of `power`.
        interval: Its 95% interval.
        coverage: The share of samples whose DeLong interval, at 1 - `alpha`, holds the first
            ranker's mean AUC.
        difference: The mean AUC of the first ranker less that of the second.
        replicates: How many samples were drawn.
        seed: The integer that reproduces this result.
    """

    scenario: Scenario
    ranker: str
    versus: str
    alpha: float
    power: float
    se: float
    interval: tuple[float, float]
    coverage: float
    difference: float
    replicates: int
    seed: int

    def row(self) -> Row:
        """These numbers as a row of a table."""
        sizes = {"positives": self.scenario.positives, "negatives": self.scenario.negatives}
        row = Row(sizes, ranker=self.ranker, versus=self.versus, difference=self.difference)
        row.update(power=self.power, se=self.se, low=self.interval[0], high=self.interval[1])
        row["coverage"] = self.coverage
        return row

    def __repr__(self) -> str:
        heading = f"DeLong's test at alpha {self.alpha:g}, in {self.replicates:,} replicates"
        return f"{heading}, seed {self.seed}\n{Table([self.row()])}"


def _ranker(value: Any) -> str:
    return Fuser(value) if callable(value) or isinstance(value, Fuser) else ranker_label(value)


def _column(result: Result, label: str) -> int:
    if label not in result.rankers:
        raise InputError(f"there is no {label}; the scenario has {result.scenario.models} models")
    return result.rankers.index(label)


def power(
    scenario: Scenario,
    ranker: Any = "minavg",
    *,
    versus: Any = BEST,
    alpha: float = 0.05,
    replicates: int = _REPLICATES,
    seed: Seed = None,
    method: str | None = None,
    common: bool = False,
    threads: int | None = None,
) -> Power:
    """Simulate the power of DeLong's paired test between two rankers.

    Args:
        scenario: The class sizes and the models.
        ranker: A fuser, or a model such as `"model 1"`.
        versus: Another, or `"best"` for the model with the highest AUC in each sample.
        alpha: The level of the two-sided test.
        replicates: How many samples to draw.
        seed: As in `simulate`, and so are `method`, `common` and `threads`.

    >>> scenario = Scenario(100, 1000, auc=[0.85, 0.8, 0.8], correlation=0.3)
    >>> round(power(scenario, "minavg", versus="model 1", seed=1).power, 1)
    0.7
    """
    first = _ranker(ranker)
    second = BEST if str(versus).strip().lower() == BEST else _ranker(versus)
    if first == second:
        raise InputError(f"ranker and versus are both {first}; choose two different ones")
    alpha = checked_fraction("alpha", alpha)
    test = checked_metric(f"power@{second}:{alpha}")
    result = simulate(
        scenario,
        replicates,
        fusers=[label for label in (first, second) if label != BEST and not is_model(label)],
        metrics=[test, "auc_variance"],
        bins=None,
        seed=seed,
        method=method,
        common=common,
        threads=threads,
    )
    column, aucs = _column(result, first), result.metric("auc")
    rival = result.model_auc.max(1) if second == BEST else aucs[:, _column(result, second)]
    found, truth = result.probability(test, at_least=1)[column], float(aucs[:, column].mean())
    samples = np.c_[aucs[:, column], result.metric("auc_variance")[:, column]].tolist()
    counts = scenario.positives, scenario.negatives
    covered = [truth in ScoreInterval(auc, var, counts, 1 - alpha) for auc, var in samples]
    return Power(
        scenario,
        result.rankers[column],
        str.__str__(second),
        alpha,
        found.probability,
        found.se,
        (found.low, found.high),
        float(np.mean(covered)),
        float(np.mean(aucs[:, column] - rival)),
        result.replicates,
        result.seed,
    )


_power = power  # `positives_for_power` has an argument of that name.


@dataclass(frozen=True, repr=False)
class SampleSize:
    """The positives that a comparison needs.

    Attributes:
        positives: The fewest with which the test has the power asked for.
        interval: The counts at which the ends of the power's 95% Monte Carlo interval reach it.
        wanted: The power asked for.
        points: The `Power` at each count that was tried, rising.
    """

    positives: int
    interval: tuple[int, int]
    wanted: float
    points: tuple[Power, ...]

    @property
    def curve(self) -> Table:
        """A row for each of `points`."""
        return Table(point.row() for point in self.points)

    def __index__(self) -> int:
        return self.positives

    def __repr__(self) -> str:
        (low, high), at = self.interval, self.points[0]
        return (
            f"{self.positives:,} positives (95% Monte Carlo interval {low:,} to {high:,}) give "
            f"power {self.wanted:g} to tell {at.ranker} from {at.versus} at alpha {at.alpha:g}; "
            f"seed {at.seed}"
        )


def _least(enough: Callable[[int], bool], guess: int, most: int) -> int | None:
    """The fewest positives that are enough, to within 0.5%, searching outwards from a guess."""
    low = high = guess
    while low > 1 and enough(low):
        low, high = low // 2, low
    while not enough(high):
        if high == most:
            return None
        low, high = high, min(2 * high, most)
    while high - low > max(1, high // 200):
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def positives_for_power(
    scenario: Scenario,
    ranker: Any = "minavg",
    *,
    versus: Any = BEST,
    power: float = 0.8,
    alpha: float = 0.05,
    fixed: str = "negatives",
    most: int | None = None,
    replicates: int = _REPLICATES,
    seed: Seed = None,
    method: str | None = None,
    threads: int | None = None,
) -> SampleSize:
    """Find how many positives give DeLong's paired test some power.

    Args:
        scenario: The models, and the count of positives at which the search begins.
        power: The power wanted.
        fixed: What stays as the positives change: the scenario's `"negatives"` or `"prevalence"`.
        most: The search gives up at this many positives: by default 50,000, or fewer where a
            fixed prevalence would add over a million negatives.

    The other arguments are those of `power`. All counts draw the same random numbers, so that
    the curve is smooth.
    """
    wanted, seed = checked_fraction("power", power), settled_seed(seed)
    growing = choice("fixed", fixed, ("negatives", "prevalence")) == "prevalence"
    ratio = checked_scenario(scenario).prevalence
    usual = min(_MOST_POSITIVES, scenario.positives + int(_MOST_ROWS * (ratio if growing else 1)))
    most = checked_integer("most", max(usual, 2) if most is None else most, 2, MAX_OBSERVATIONS)
    if wanted <= checked_fraction("alpha", alpha):
        raise InputError(f"power must be above alpha, at which equal rankers reject: {alpha}")
    options: dict[str, Any] = {"versus": versus, "alpha": alpha, "seed": seed, "common": True}
    tried: dict[int, Power] = {}

    def at(positives: int, count: int) -> Power:
        negatives = max(round(positives / ratio) - positives, 2) if growing else scenario.negatives
        resized = dataclasses.replace(scenario, positives=positives, negatives=negatives)
        return _power(resized, ranker, replicates=count, method=method, threads=threads, **options)

    def bounds(positives: int) -> tuple[float, float, float]:
        if positives not in tried:
            tried[positives] = at(positives, replicates)
        return tried[positives].power, *tried[positives].interval

    def reaches(which: int, positives: int) -> bool:
        return bounds(positives)[which] >= wanted

    guess = min(max(scenario.positives, 2), most)
    while (pilot := at(guess, _PILOT)).interval[1] < wanted and guess < most:
        guess = min(2 * guess, most)
    found = (
        None if pilot.interval[1] < wanted else _least(functools.partial(reaches, 0), guess, most)
    )
    if found is None:
        best = tried.get(most, pilot)
        raise InputError(
            f"even {best.scenario.positives:,} positives and {best.scenario.negatives:,} negatives "
            f"give only power {best.power:.2f}, since the mean difference in AUC is "
            f"{best.difference:+.4f}" + '; try fixed="prevalence"' * (not growing)
        )
    low, high = (_least(functools.partial(reaches, which), found, most) or most for which in (2, 1))
    bounds(max(found // 4, 2))
    return SampleSize(found, (low, high), wanted, tuple(tried[count] for count in sorted(tried)))
