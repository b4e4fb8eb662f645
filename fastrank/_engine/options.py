"""Every option that shapes results, as one field with its check and its rule for resuming."""

import enum
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from .._base.bins import AUTO_BINS, Bins, checked_bins, default_bins
from .._base.checks import checked_integer, choice, is_list, real, truth
from .._base.errors import InputError, shown
from .._base.limits import MAX_REPLICATES
from .._base.seeds import settled_seed
from .._model.scenario import Outline, Scenario, models_of
from .._rules.fuser import (
    DEFAULT_FUSERS,
    TIE_RULES,
    Fuser,
    check_fits,
    checked_fusers,
    fused_models,
    turned_models,
)
from .._rules.metrics import (
    check_metric_fits,
    checked_metric,
    checked_metrics,
    kind_of,
    ranker_labels,
)
from .methods import METHODS, Method, settled_method
from .reuse import per_outline

DEFAULT_REPLICATES = 1000
#: With `until`, the most replicates unless others are given.
DEFAULT_CAP = 2**22
#: The key in `until` for the margin within which the best fusers count as equal, and its default.
#: It is about the AUC, unless a metric follows, as in `winner@eer`.
WINNER, DEFAULT_MARGIN = "winner", 1e-3

#: Metrics, or WINNER, with the standard error or the margin that each must reach.
Until = tuple[tuple[str, float], ...]


class Keep(NamedTuple):
    """What is kept of each replicate. Without rows, there is a histogram of each metric."""

    rows: bool
    ranks: bool


_KEEPS = {"all": Keep(True, False), "summary": Keep(False, False), "ranks": Keep(True, True)}


class Relation(enum.IntEnum):
    """What a study is to a file whose results it would keep. Of several, the highest holds."""

    SAME = enum.auto()
    LARGER = enum.auto()  # More replicates or points, or new labels: the results can be copied.
    MORE_COLUMNS = enum.auto()  # More or reordered fusers or metrics: the draws are measured again.


# A rule for resuming takes what to call the option, the file's value and the study's. It returns
# their relation, or in words what the file has that would be lost.


def _must_match(name: str, old: Any, new: Any) -> Relation | str:
    return f"{name} {old!r}, not {new!r}"


def _compared_by_scenario(name: str, old: Any, new: Any) -> Relation | str:
    return Relation.SAME  # A file holds each scenario's own, and the store compares those.


def _may_grow(name: str, old: int, new: int) -> Relation | str:
    return Relation.LARGER if old < new else f"{old:,} {name}, more than {new:,}"


def _may_gain(name: str, old: tuple[str, ...], new: tuple[str, ...]) -> Relation | str:
    if dropped := [label for label in old if label not in new]:
        return f"{name} that this study lacks ({', '.join(dropped)})"
    return Relation.MORE_COLUMNS


def _may_switch_on(name: str, old: bool, new: bool) -> Relation | str:
    return Relation.MORE_COLUMNS if new else f"{name}, which this study lacks"


def _may_tighten(name: str, old: Until | None, new: Until | None) -> Relation | str:
    if old and (not new or all(dict(new).get(key, 2 * goal) <= goal for key, goal in old)):
        return Relation.LARGER
    return f"{name} {dict(old)}, which asks for more" if old else "a fixed number of replicates"


def winner_metric(goal: str) -> str | None:
    """The metric by which a key of `until` asks for a winner, if it asks for one."""
    word, _, metric = goal.partition("@")
    return (metric or "auc") if word.strip().lower() == WINNER else None


def _checked_goal(key: Any) -> str:
    if not (metric := winner_metric(str(key))):
        return checked_metric(key)
    return f"{WINNER}@{checked_metric(metric)}".removesuffix("@auc")


def _checked_until(value: Any) -> Until | None:
    if isinstance(value, str) and winner_metric(value):
        value = {value: DEFAULT_MARGIN}
    elif isinstance(value, tuple) and all(isinstance(pair, tuple) for pair in value):
        value = dict(value)
    elif isinstance(value, str) or is_list(value):
        raise InputError(
            'until must be a standard error, "winner", or a table such as {"ap": 1e-3} or '
            f'{{"winner": 1e-4}}, not {shown(value)}'
        )
    goals = {}
    for key, goal in (value if isinstance(value, Mapping) else {"auc": value}).items():
        if not real("until", goal) > 0:
            raise InputError(f"until must be above 0, not {shown(goal)}")
        goals[_checked_goal(key)] = real("until", goal)
    if not goals:
        raise InputError("until is empty; name a metric, or leave it out")
    return tuple(sorted(goals.items()))


def _option(
    default: Any, check: Callable[[Any], Any], resume: Any = _must_match, called: str = ""
) -> Any:
    return field(default=default, metadata={"check": check, "resume": resume, "called": called})


@dataclass(frozen=True)
class Options:
    """See `simulate` for their meanings. One that an older file lacks has its default here."""

    replicates: int = _option(
        DEFAULT_REPLICATES,
        partial(checked_integer, "replicates", least=1, most=MAX_REPLICATES),
        _may_grow,
    )
    fusers: tuple[Fuser, ...] = _option(DEFAULT_FUSERS, checked_fusers, _may_gain)
    seed: int | None = _option(None, settled_seed)
    ties: str = _option(
        "midrank", partial(choice, "tie rule", choices=TIE_RULES), called="tie rule"
    )
    metrics: tuple[str, ...] = _option(("auc",), checked_metrics, _may_gain)
    bins: Bins = _option(AUTO_BINS, checked_bins, _compared_by_scenario)
    keep: str = _option("all", partial(choice, "keep", choices=_KEEPS))
    method: str | None = _option(
        None, partial(choice, "method", choices=METHODS), _compared_by_scenario
    )
    fused_counts: bool = _option(False, partial(truth, "fused_counts"), _may_switch_on)
    until: Until | None = _option(None, _checked_until, _may_tighten)
    common: bool = _option(False, partial(truth, "common"))

    if TYPE_CHECKING:  # These are not options, but follow from them.
        #: Those that decide what each replicate computes and records, with any functions.
        shaping: ClassVar[tuple[Any, ...]]
        has_own_code: ClassVar[bool]  # whether any fuser or metric is a user's function
        _settled: ClassVar[dict[tuple[str, Bins], "Options"]]  # what `for_scenario` has returned

    def for_scenario(self, scenario: Scenario) -> "Options":
        """These options with their method and bins settled, as the engine needs them."""
        fuses, until = bool(self.fusers), bool(self.until)
        method = settled_method(self.method, scenario, self.metrics, fuses, until)
        bins = default_bins(scenario.observations) if self.bins == AUTO_BINS else self.bins
        if (method, bins) not in self._settled:
            self._settled[method, bins] = self.changed(method=method, bins=bins)
        return self._settled[method, bins]

    def changed(self, **options: Any) -> "Options":
        """As `dataclasses.replace`, which would take a tenth of a small simulation's time."""
        other = object.__new__(Options)
        vars(other).update(vars(self), **options)
        other.__post_init__()
        return other

    def __post_init__(self) -> None:
        labels = self.fusers + self.metrics
        functions = [function for each in labels if (function := getattr(each, "function", None))]
        vars(self).update(_settled={}, has_own_code=bool(functions))
        vars(self)["shaping"] = *_SHAPING(self), *functions

    @property
    def drawn(self) -> Method:
        """The method's record."""
        assert self.method is not None, "these options have not been settled by for_scenario"
        return METHODS[self.method]

    @property
    def kept(self) -> Keep:
        """What `keep` stands for."""
        return _KEEPS[self.keep]

    @property
    def by_stream(self) -> bool:
        """Whether errors need each stream's own totals."""
        return self.common or self.drawn.evenly_spread

    def seeded(self, fallback: int | None = None) -> "Options":
        """These options with a seed: their own, else `fallback`, else a fresh one."""
        return self if self.seed is not None else self.changed(seed=settled_seed(fallback))

    def stored(self) -> dict[str, Any]:
        """These options in JSON's types, as `checked_options` and `from_stored` take them."""
        table = {name: getattr(self, name) for name in _CHECKS}
        table |= {name: list(map(str.__str__, table[name])) for name in ("fusers", "metrics")}
        table["bins"] = list(self.bins) if isinstance(self.bins, tuple) else self.bins
        return table | {"until": self.until and {str.__str__(k): v for k, v in self.until}}

    @classmethod
    def from_stored(cls, table: Mapping[str, Any]) -> "Options":
        """Options as a file has them. Fusers and metrics are only labels."""
        if unknown := sorted(table.keys() - _CHECKS.keys()):
            raise InputError(f"the option {shown(unknown[0])} is unknown here; upgrade fastrank")
        found: dict[str, Any] = {}
        for name, value in table.items():
            if name in ("fusers", "metrics"):
                found[name] = tuple(map(str, value))
            elif value is not None:
                found[name] = _CHECKS[name](value)
        for metric in found.get("metrics", ()):
            kind_of(metric)
        return cls(**found)

    def relation_to(self, old: "Options") -> tuple[Relation, list[str]]:
        """What these are to a file's options, and every difference that forbids resuming."""
        verdicts = [
            f.metadata["resume"](f.metadata["called"] or f.name, was, now)
            for f in fields(self)
            if (was := getattr(old, f.name)) != (now := getattr(self, f.name))
        ]
        relation = max((v for v in verdicts if isinstance(v, Relation)), default=Relation.SAME)
        return relation, [verdict for verdict in verdicts if isinstance(verdict, str)]


_CHECKS = {option.name: option.metadata["check"] for option in fields(Options)}
_DEFAULTS = {option.name: option.default for option in fields(Options)}
_SHAPING = operator.attrgetter(*(n for n in _DEFAULTS if n not in ("seed", "replicates", "until")))
_USUAL = Options()
#: For the others, None asks for the default.
_NONE_IS_GIVEN = ("bins", "fusers", "ties", "keep", "fused_counts", "common")


def checked_options(**given: Any) -> Options:
    """Check everything that does not depend on the scenario."""
    found: dict[str, Any] = {
        name: value if value is _DEFAULTS[name] else _CHECKS[name](value)
        for name, value in given.items()
        if value is not None or name in _NONE_IS_GIVEN
    }
    if until := found.get("until"):
        found = {"replicates": DEFAULT_CAP} | found
        watched = [winner_metric(key) or key for key, _ in until]
        known: Any = found.get("metrics", ("auc",))
        found["metrics"] = checked_metrics([*known[1:], *(m for m in watched if m not in known)])
    options = _USUAL.changed(**found)
    if until and any(winner_metric(key) for key, _ in until) and len(options.fusers) < 2:
        raise InputError('until="winner" needs at least two fusers')
    placed = [metric for metric in options.metrics if kind_of(metric)[0].placed]
    if options.method and not options.drawn.ranks_negatives and (options.fusers or placed):
        mend = "to fuse; set fusers=[]" if options.fusers else f"for {placed[0]}"
        raise InputError(f'method="{options.method}" draws no negatives\' ranks {mend}')
    if options.fused_counts and options.bins == "none":
        raise InputError("fused_counts asks for rank histograms, which bins leaves out")
    return options


def _check_fuser_suits(fuser: Fuser, options: Options, scenario: Scenario) -> None:
    count, names = scenario.models, scenario.names
    if any(scenario.auc[model] < 0.5 for model in turned_models(fuser, count, names)):
        raise InputError(
            f"the lower in {fuser} is about real columns, and turns no simulated model round; "
            "give that model 1 less its AUC"
        )
    if fuser._rule.tables:
        fuser._rule.tables.check(fuser.parameters, scenario)
    for at in fused_models(fuser, count, names) if fuser._rule.reads_moments else ():
        model = models_of(scenario)[at]
        if options.drawn.thins and not model.cuts and not model.curve.has_variance:
            raise InputError(
                f"the fuser {fuser} cannot be thinned, because it needs the variance of the scores "
                f"of {ranker_labels(count, (), names)[at]}, and their tail is too heavy to have "
                'one; use a fuser of ranks, or method="dense" and at most 10⁹ observations'
            )


@per_outline
def _check_outline(outline: Outline, options: Options) -> None:
    for fuser in options.fusers:
        check_fits(fuser, outline.models, outline.names)
        if outline.names and fuser in outline.names:
            raise InputError(f"a model and a fuser are both called {fuser}; rename the model")
    for metric in options.metrics[1:]:
        rankers = ranker_labels(outline.models, options.fusers, outline.names)
        check_metric_fits(metric, outline.observations, rankers, outline.models)
        if kind_of(metric)[0].placed and min(outline.positives, outline.negatives) < 2:
            raise InputError(f"{metric} rests on DeLong's variance, which needs two of each class")
        if kind_of(metric)[0].placed and options.drawn.thins:
            raise InputError(
                f'{metric} rests on every negative\'s rank, which method="thinned" does not find'
            )


def check_suits(options: Options, scenario: Scenario) -> None:
    """Refuse settled options that cannot be applied to this scenario."""
    _check_outline(scenario._outline, options)
    for fuser in options.fusers:
        if fuser.parameters["lower"] or fuser._rule.tables or fuser._rule.reads_moments:
            _check_fuser_suits(fuser, options, scenario)
    if why := options.drawn.objection(scenario):
        raise InputError(f'method="{options.method}" {why}')
    if scenario.observations * options.replicates >= 2**63:
        raise InputError("observations times replicates is past the limit of 2**63")
