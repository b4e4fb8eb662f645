"""The power of the paired test of two AUCs, and the positives that it needs."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._analysis.result import place_of
from .._base.checks import checked_fraction, checked_integer, choice
from .._base.errors import InputError
from .._base.limits import MAX_OBSERVATIONS
from .._base.seeds import Seed, settled_seed
from .._base.table import Row, Table
from .._model.scenario import Scenario, checked_scenario
from .._observed.delong import ScoreInterval
from .._rules.fuser import Fuser
from .._rules.metrics import BEST, checked_metric, is_model, ranker_label, ranker_labels
from .._simulation.simulate import simulate
from .pilot import CHANCE, Pilot, is_fuser

_REPLICATES, _SCOUTING_REPLICATES = 4096, 256
#: By default the search stops at this many positives, or where it has added this many rows.
_MOST_POSITIVES, _MOST_ROWS = 50_000, 1_000_000

Ranker = str | Callable[..., float]


@dataclass(frozen=True, repr=False)
class Power:
    """How often the two-sided test tells two rankers apart, as `power` returns it.

    Attributes
    ----------
    scenario : Scenario
        What was simulated.
    ranker, versus : str
        The labels of the two rankers. The second may be `"best"` or `"chance"`.
    alpha : float
        The level of the test.
    power : float
        The share of samples in which it rejects.
    se : float
        The Monte Carlo standard error of `power`.
    interval : (float, float)
        The 95% interval of `power`. It also spans the powers that any pilot allows.
    coverage : float
        The share of samples whose interval from `delong`, at 1 - `alpha`, holds the first ranker's
        mean AUC.
    difference : float
        The mean AUC of the first ranker less that of the second.
    replicates : int
        How many samples were drawn.
    seed : int
        The integer that reproduces this result.
    pilot : object or None
        Any pilot's `difference` and its 95% `interval`. It prints as a sentence.

    Examples
    --------
    >>> found = power(Scenario(20, 200, auc=0.8), replicates=100, seed=1)
    >>> found.ranker, found.versus
    ('model 1', 'chance')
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
    pilot: Pilot | None

    def row(self) -> Row:
        """Put these numbers in a row of a table.

        Returns
        -------
        dict
            The class sizes, the two rankers, their difference, and the power with its error.
        """
        sizes = {"positives": self.scenario.positives, "negatives": self.scenario.negatives}
        row = Row(sizes, ranker=self.ranker, versus=self.versus, difference=self.difference)
        row.update(power=self.power, se=self.se, low=self.interval[0], high=self.interval[1])
        row["coverage"] = self.coverage
        return row

    def __repr__(self) -> str:
        heading = f"DeLong's test at alpha {self.alpha:g}, in {self.replicates:,} replicates"
        return f"{heading}, seed {self.seed}\n{Table([self.row()])}"


def _label(ranker: Ranker, names: Sequence[str]) -> str:
    """A ranker's one spelling, in which a model goes by its number."""
    if ranker in names:
        return f"model {names.index(ranker) + 1}"
    if callable(ranker) or isinstance(ranker, Fuser):
        return Fuser(ranker)
    word = str(ranker).strip().lower()
    return word if word in (BEST, CHANCE) else ranker_label(ranker)


def _comparison(scenario: Scenario, ranker: Ranker | None, versus: Ranker) -> tuple[str, str]:
    """The labels of two different rankers."""
    aucs = dict(zip(ranker_labels(scenario.models, ()), scenario.auc, strict=True))
    if ranker is None:
        ranker = "minavg" if len(aucs) > 1 else "model 1"
    first, second = (_label(each, scenario.names or ()) for each in (ranker, versus))
    if first in (BEST, CHANCE):
        raise InputError(f"ranker must be a fuser or a model; {first} can only be versus")
    for label in first, second:
        if is_model(label) and label not in aucs:
            raise InputError(f"{label} names no ranker; there is no {label} among {len(aucs)}")
    if len(aucs) == 1:  # Every fuser of one model is that model.
        return first, CHANCE
    if first == second:
        raise InputError(f"ranker and versus are both {first}; choose two different ones")
    if second == BEST and is_model(first):  # The best of all could be the ranker itself.
        second = max((label for label in aucs if label != first), key=aucs.__getitem__)
    return first, second


def _simulated_power(
    scenario: Scenario, first: str, second: str, alpha: float, pilot: Pilot | None, **options: Any
) -> Power:
    """`power` of checked arguments. `options` are those of `simulate`."""
    tests = [] if second == CHANCE else [checked_metric(f"power@{second}:{alpha}")]
    fusers = list(filter(is_fuser, (first, second)))
    result = simulate(
        scenario, fusers=fusers, metrics=[*tests, "auc_variance"], bins=None, **options
    )
    column, counts = place_of(first, result), (scenario.positives, scenario.negatives)
    aucs, variances = result.metric("auc")[:, column], result.metric("auc_variance")[:, column]
    intervals = [
        ScoreInterval(auc, variance, counts, 1 - alpha)
        for auc, variance in zip(aucs.tolist(), variances.tolist(), strict=True)
    ]
    rival: Any = 0.5
    if second == CHANCE:
        (found,) = result._shares(np.array([[0.5 not in each] for each in intervals]), 0.95)
        rate, se, low, high = found
    else:
        row = result.probability(tests[0], at_least=1)[column]
        rate, se, low, high = row.probability, row.se, row.low, row.high
        if second == BEST:
            rival = result.model_auc.max(1)
        else:
            rival = result.metric("auc")[:, place_of(second, result)]
            second = result.rankers[place_of(second, result)]
    if pilot:
        least, most = pilot.power_range(counts, alpha)
        low, high = min(low, max(least, alpha)), max(high, most)
    truth = float(aucs.mean())
    return Power(
        scenario,
        result.rankers[column],
        str.__str__(second),
        alpha,
        rate,
        se,
        (low, high),
        float(np.mean([truth in interval for interval in intervals])),
        float(np.mean(aucs - rival)),
        result.replicates,
        result.seed,
        pilot,
    )


def power(
    scenario: Scenario,
    ranker: Ranker | None = None,
    *,
    versus: Ranker = BEST,
    alpha: float = 0.05,
    pilot: tuple[ArrayLike, ArrayLike] | None = None,
    replicates: int = _REPLICATES,
    seed: Seed = None,
    method: str | None = None,
    common: bool = False,
    threads: int | None = None,
) -> Power:
    """Simulate how often the default `delong_test` tells two rankers apart.

    Parameters
    ----------
    scenario : Scenario
        The class sizes and the models.
    ranker : str, Fuser or callable, optional
        A fuser, or a model such as `"model 1"`. By default `minavg`, or the only model.
    versus : str, Fuser or callable
        Another ranker. `"best"` is the model with the highest AUC in each sample or, if `ranker`
        is a model, the scenario's best other model. `"chance"` asks how often the interval from
        `delong` leaves out 0.5, and is what a scenario's only model is tested against.
    alpha : float
        The level of the two-sided test.
    pilot : (labels, scores), optional
        The rows that the scenario was fitted to. The interval then allows for how few they are.
    replicates : int
        How many samples to draw.
    seed, method, common, threads
        As in `simulate`.

    Returns
    -------
    Power
        The `power` with its `se` and `interval`, and the mean `difference` in AUC.

    Examples
    --------
    >>> scenario = Scenario(100, 1000, auc=[0.85, 0.8, 0.8], correlation=0.3)
    >>> round(power(scenario, "minavg", versus="model 1", seed=1).power, 1)
    0.7
    """
    pair = _comparison(checked_scenario(scenario), ranker, versus)
    seen = None if pilot is None else Pilot(pilot, scenario.models, *pair)
    return _simulated_power(
        scenario,
        *pair,
        checked_fraction("alpha", alpha),
        seen,
        replicates=replicates,
        seed=seed,
        method=method,
        common=common,
        threads=threads,
    )


@dataclass(frozen=True, repr=False)
class SampleSize:
    """The positives that a comparison needs, as `positives_for_power` returns them.

    Attributes
    ----------
    positives : int or None
        The fewest with which the test has the power asked for. None if a pilot cannot settle it.
    interval : (int or None, int or None)
        The 95% interval of that count: from the pilot if there is one, and else from the Monte
        Carlo error. An end is None if no count within the search's limit is enough.
    wanted : float
        The power asked for.
    points : tuple of Power
        The power at each count that was tried, rising.

    Examples
    --------
    >>> size = positives_for_power(Scenario(20, 200, auc=0.7), replicates=500, seed=1)
    >>> size.interval[0] <= size.positives <= size.interval[1]
    True
    """

    positives: int | None
    interval: tuple[int | None, int | None]
    wanted: float
    points: tuple[Power, ...]

    @property
    def curve(self) -> Table:
        """A row for each of `points`."""
        return Table(point.row() for point in self.points)

    def __index__(self) -> int:
        if self.positives is None:
            raise InputError(repr(self))
        return self.positives

    def __repr__(self) -> str:
        (low, high), last = self.interval, self.points[-1]
        goal = (
            f"power {self.wanted:g} to tell {last.ranker} from {last.versus} "
            f"at alpha {last.alpha:g}"
        )
        if self.positives is None:
            need = f"At least {low:,} are needed, and perhaps no" if low else "No"
            return (
                f"The pilot cannot settle how many positives give {goal}.\n"
                f"{last.pilot}.\n{need} number is enough"
            )
        span = f"{low:,} to {high:,}" if high else f"{low:,} or more, without limit"
        if last.pilot:
            source, lead = "95% interval from the pilot", repr(last.pilot)
        else:
            source = "95% Monte Carlo interval"
            leader = last.ranker if last.difference > 0 else last.versus
            lead = f"The leader is {leader}, by {abs(last.difference):.3f} in AUC"
        count = f"{self.positives:,} positives ({source} {span})"
        return f"{count} give {goal}; seed {last.seed}.\n{lead}"


def _fewest(enough: Callable[[int], bool], guess: int, most: int) -> int | None:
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
    ranker: Ranker | None = None,
    *,
    versus: Ranker = BEST,
    power: float = 0.8,
    alpha: float = 0.05,
    pilot: tuple[ArrayLike, ArrayLike] | None = None,
    fixed: Literal["negatives", "prevalence"] = "negatives",
    most: int | None = None,
    replicates: int = _REPLICATES,
    seed: Seed = None,
    method: str | None = None,
    threads: int | None = None,
) -> SampleSize:
    """Find how many positives give the default `delong_test` some power.

    All counts draw the same random numbers, so that the curve of power is smooth.

    Parameters
    ----------
    scenario : Scenario
        The models, and the count of positives at which the search begins.
    ranker, versus, alpha, pilot, replicates, seed, method, threads
        As in `power`.
    power : float
        The power wanted.
    fixed : {"negatives", "prevalence"}
        What the scenario keeps as its positives change.
    most : int, optional
        The search gives up at this many positives: by default 50,000, or fewer where a fixed
        prevalence would add over a million negatives.

    Returns
    -------
    SampleSize
        The `positives` with their `interval`, and the `curve` of power. It prints as sentences.

    Examples
    --------
    >>> scenario = Scenario(50, 200, auc=[0.9, 0.75])
    >>> size = positives_for_power(scenario, "model 1", versus="model 2", seed=1)
    >>> round(size.positives, -1)
    40
    """
    pair = _comparison(checked_scenario(scenario), ranker, versus)
    wanted, alpha = checked_fraction("power", power), checked_fraction("alpha", alpha)
    if wanted <= alpha:
        raise InputError(f"power must be above alpha, at which equal rankers reject: {alpha}")
    growing = choice("fixed", fixed, ("negatives", "prevalence")) == "prevalence"
    if most is None:
        added = int(_MOST_ROWS * scenario.prevalence) if growing else _MOST_ROWS
        most = max(min(_MOST_POSITIVES, scenario.positives + added), 2)
    most = checked_integer("most", most, 2, MAX_OBSERVATIONS)
    seen = None if pilot is None else Pilot(pilot, scenario.models, *pair)
    options: dict[str, Any] = {"seed": settled_seed(seed), "method": method, "threads": threads}
    tried: dict[int, Power] = {}

    def negatives_for(positives: int) -> int:
        if growing:
            return max(round(positives / scenario.prevalence) - positives, 2)
        return scenario.negatives

    def simulated(positives: int, count: int) -> Power:
        sized = dataclasses.replace(
            scenario, positives=positives, negatives=negatives_for(positives)
        )
        return _simulated_power(sized, *pair, alpha, seen, replicates=count, common=True, **options)

    def at(positives: int) -> Power:
        if positives not in tried:
            tried[positives] = simulated(positives, replicates)
        return tried[positives]

    def end_reaches(end: int, positives: int) -> bool:
        if seen:
            return seen.power_range((positives, negatives_for(positives)), alpha)[end] >= wanted
        return at(positives).interval[end] >= wanted

    found, guess = None, min(max(scenario.positives, 2), most)
    if seen is None or seen.shows_a_difference:
        # A few replicates are enough to pass over the counts that are far too small.
        while (scout := simulated(guess, _SCOUTING_REPLICATES)).power + 2 * scout.se < wanted:
            if guess == most:
                break
            guess = min(2 * guess, most)
        else:
            found = _fewest(lambda positives: at(positives).power >= wanted, guess, most)
        if found is None:
            best = tried.get(most, scout)
            hint = "" if growing else '; try fixed="prevalence"'
            raise InputError(
                f"even {most:,} positives and {best.scenario.negatives:,} negatives give only "
                f"power {best.power:.2f}, since the mean difference in AUC is "
                f"{best.difference:+.4f}{hint}"
            )
    # The higher end of the power gives the lower end of the count.
    low, high = (
        _fewest(functools.partial(end_reaches, end), found or guess, most) for end in (1, 0)
    )
    if found is None:
        for multiple in 1, 2, 4:
            at(min(multiple * guess, most))
    else:
        low, high = min(low or found, found), high and max(high, found)
        at(max(found // 4, 2))
    return SampleSize(found, (low, high), wanted, tuple(tried[count] for count in sorted(tried)))
