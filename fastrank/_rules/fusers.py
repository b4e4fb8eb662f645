"""Every fuser, as one record. No other module knows a fuser by its name."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from .._base.checks import checked_fraction, checked_integer, is_list, listed, real, truth
from .._base.errors import InputError
from .._base.limits import MAX_FUSED_COLUMNS
from .._model.scenario import Scenario
from ..kernels._arrays import F64s, I64s, U32s
from ..kernels._pass import steps
from ..kernels._pass.steps import MAX, MIN, UNIT_SCORES, WEIGHTED, Z_SCORES
from . import cascade, likelihood, stack
from .custom import fuser_address
from .programs import Builder

#: The default of a parameter that must be given.
REQUIRED = object()


class Parameter(NamedTuple):
    """One of a fuser's parameters. A default of None means "take it from the models"."""

    default: Any
    check: Callable[[str, Any], Any]  # of what to call it and its value; returns its one spelling
    #: Why a value does not suit a number of models, if it does not.
    objection: Callable[[Any, int], str | None] = lambda value, models: None
    #: What is left of a value for the first so many models, as a cascade's early stages have them.
    of_first: Callable[[Any, int], Any] = lambda value, models: value
    is_fuser: bool = False  # whether its value is another fuser, which `check` gets as a `Fuser`


class Tables(NamedTuple):
    """How a fuser makes tables that rest on a maths library. Each takes its parameters first."""

    check: Callable[[Mapping[str, Any], Scenario], None]
    simulated: Callable[[Mapping[str, Any], Scenario], F64s]  # N + 1 whole numbers, by rank
    observed: Callable[[Mapping[str, Any], U32s], I64s]  # by model and doubled rank
    #: For rows that have weights: the entries at `octave_knots` of the doubled rank, counted from
    #: the top and then from the bottom. It takes N, and the scenario if there is one.
    knots: Callable[[Mapping[str, Any], float, Scenario | None], F64s]


class Rule(NamedTuple):
    """All that fastrank knows of a kind of fuser."""

    #: Adds its steps to a `Builder`. It gets the parameters by name, and `table` if it has tables.
    recipe: Callable[..., int]
    parameters: Mapping[str, Parameter] = {}
    tables: Tables | None = None
    nanoseconds: float = 0  # a score, beyond what any fuser costs
    bytes_a_rank: int = 0
    bytes_a_score: int = 0
    reads_scores: bool = False  # and not ranks
    reads_moments: bool = False  # whether it standardises them by their mean and variance
    #: Whether a model adds nothing at the doubled rank 2 N + 2, which `missing="absent"` gives.
    skips_absent: bool = False
    #: Whether `Fusion.fit` learns its `weights` from labels.
    learns: bool = False
    #: Whether it is a cascade, whose later models need scores only for the rows that reach them.
    staged: bool = False


def _plain(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _fraction(what: str, value: Any, **ends: bool) -> float:
    return _plain(checked_fraction(what, value, **ends))


def _weights(what: str, value: Any) -> tuple[float, ...]:
    weights = [real(f"each of {what}", weight) for weight in listed(value)]
    if not is_list(value) or not any(weights) or min(weights) < 0:
        raise InputError(f"{what} must be a list with none below 0 and not all 0")
    return tuple(map(_plain, weights))


def _signed_weights(what: str, value: Any) -> tuple[float, ...]:
    if not is_list(value):
        raise InputError(f"{what} must be a list")
    return tuple([_plain(real(f"each of {what}", weight)) for weight in value])


def _one_each(weights: Any, models: int) -> str | None:
    return f"has {len(weights)} weights" if len(weights) != models else None


def _first_weights(weights: Any, models: int) -> Any:
    return weights and weights[:models]


def _offset(what: str, value: Any) -> float:
    if not 0 <= real(what, value) <= 1e9:
        raise InputError(f"{what} must lie between 0 and 1e9, not {value}")
    return _plain(real(what, value))


def _width(what: str, value: Any) -> float:
    if not 1e-15 <= real(what, value) <= 1000:
        raise InputError(f"{what} must lie between 1e-15 and 1000, not {value}")
    return _plain(real(what, value))


def _models(what: str, value: Any) -> tuple[int | str, ...]:
    models = tuple(
        str(model)
        if isinstance(model, str)
        else checked_integer(f"each of {what}, counted from 1,", model, 1, MAX_FUSED_COLUMNS)
        for model in listed(value)
    )
    if not models or len(set(models)) < len(models):
        raise InputError(f"{what} must list at least one model, and none twice")
    return models


#: Every fuser takes these parameters, besides those of its rule.
COMMON = {"models": Parameter(None, _models), "lower": Parameter(None, _models)}
_WEIGHTS = Parameter(None, _weights, _one_each, _first_weights)
_PLACE = Parameter(
    REQUIRED,
    partial(checked_integer, least=1, most=MAX_FUSED_COLUMNS),
    lambda k, models: f"needs {k} models" if k > models else None,
    min,
)
#: A table of eight bytes a rank is built with up to three temporaries.
_TABLE_BYTES = 32

RULES: dict[str, Rule] = {
    "min": Rule(lambda b: b.base(MIN)),
    "max": Rule(lambda b: b.base(MAX)),
    "avg": Rule(lambda b: b.base(WEIGHTED)),
    "median": Rule(lambda b: b.order((len(b.inputs) - 1) // 2, len(b.inputs) // 2)),
    "minavg": Rule(lambda b: b.blend(MIN, 0.5)),
    "maxavg": Rule(lambda b: b.blend(MAX, 0.5)),
    "minavg_raw": Rule(lambda b: b.add(steps.MIN_PLUS_SUM, scale=2 * len(b.inputs))),
    "product": Rule(Builder.product, {"weights": _WEIGHTS}, bytes_a_rank=16),
    "rrf": Rule(Builder.rrf, {"k": Parameter(60, _offset), "weights": _WEIGHTS}, skips_absent=True),
    "ecr": Rule(Builder.ecr, {"sigma": Parameter(0.05, _width)}, nanoseconds=20, skips_absent=True),
    "zmean": Rule(
        lambda b, weights: b.mean_score(Z_SCORES, weights),
        {"weights": _WEIGHTS},
        reads_scores=True,
        reads_moments=True,
    ),
    "zmax": Rule(
        lambda b: b.add(steps.SCORE_MAX, reads=Z_SCORES), reads_scores=True, reads_moments=True
    ),
    "minmax": Rule(
        lambda b, weights: b.mean_score(UNIT_SCORES, weights),
        {"weights": _WEIGHTS},
        reads_scores=True,
    ),
    "blend": Rule(
        lambda b, weight: b.blend(MIN, weight),
        {"weight": Parameter(REQUIRED, partial(_fraction, zero=True, one=True))},
    ),
    "order": Rule(lambda b, k: b.order(k - 1, k - 1), {"k": _PLACE}),
    "weighted": Rule(
        Builder.weighted, {"weights": Parameter(REQUIRED, _weights, _one_each, _first_weights)}
    ),
    "vote": Rule(
        Builder.vote,
        {"weights": _WEIGHTS, "top": Parameter(0.1, partial(_fraction, one=True))},
        skips_absent=True,
    ),
    "stack": Rule(
        lambda b, weights, table, **_: b.table(table, weights),
        {
            "weights": Parameter(None, _signed_weights, _one_each, _first_weights),
            "nonnegative": Parameter(False, truth),
            "penalty": Parameter(None, _offset),
        },
        Tables(stack.check_learned, stack.scenario_table, stack.observed_table, stack.knots),
        bytes_a_rank=_TABLE_BYTES,
        bytes_a_score=16,
        learns=True,
    ),
    "likelihood": Rule(
        lambda b, table, **_: b.table(table),
        {
            "auc": Parameter(None, _fraction),
            "good_fraction": Parameter(None, partial(_fraction, one=True)),
            "prevalence": Parameter(None, _fraction),
        },
        Tables(
            likelihood.check_suits,
            likelihood.scenario_table,
            likelihood.observed_tables,
            likelihood.knots,
        ),
        bytes_a_rank=_TABLE_BYTES,
    ),
    "cascade": Rule(
        cascade.add_steps,
        {
            "models": COMMON["models"],  # Its label begins with these.
            "keep": Parameter((), cascade.checked_keep, cascade.cuts_objection),
            "combine": Parameter(None, cascade.checked_combine, is_fuser=True),
        },
        nanoseconds=2,
        skips_absent=True,
        staged=True,
    ),
}


def _own_steps(builder: Builder, function: Any, **parameters: float) -> int:
    address = fuser_address(function, len(parameters))
    return builder.add(steps.CUSTOM, [address], list(parameters.values()))


#: A user's own function. Its recipe gets it as `function`, and its parameters in order.
OWN_CODE = Rule(_own_steps, nanoseconds=20)
