"""Design points, from a factorial design or from single scenarios."""

import itertools
import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._base.checks import is_list, keyed, listed, nearest_count, real, share, whole
from .._base.errors import InputError, shown
from .._base.limits import MAX_MODELS, MAX_POINTS
from .._base.table import level_text
from .._model.scenario import Scenario
from .._model.sizes import COUNTS, class_sizes

_MODEL_OPTIONS = ("correlation", "family", "spread", "scores", "segments")
_DESIGN_KEYS = (*COUNTS, "auc", "good_fraction", "models", *_MODEL_OPTIONS)
#: The columns of summaries, which a user's own factors must not hide.
_RESERVED = (
    *("point", "points", "metric", "ranker", "versus", "mean", "se", "replicates", "replicate"),
    *("winner", "runner_up", "lead", "lead_se", "clear"),
)


class Point(NamedTuple):
    """A design point: a scenario, and the factors' levels that led to it."""

    scenario: Scenario
    factors: dict[str, Any]


def plain(value: Any) -> Any:
    """A value in the types that TOML and JSON share."""
    if isinstance(value, str | bool):
        return value
    if isinstance(value, Mapping) or hasattr(value, "_asdict"):
        table = value if isinstance(value, Mapping) else value._asdict()
        return {str(key): plain(item) for key, item in table.items()}
    if is_list(value):
        return [plain(item) for item in (value.to_numpy() if hasattr(value, "to_numpy") else value)]
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return round(real("a level", value), 12) if math.isfinite(value) else float(value)
    return value.item() if hasattr(value, "item") else str(value)


def _aucs(values: Mapping[str, Any]) -> Any:
    auc = values.get("auc")
    if auc is None or is_list(auc):
        if "good_fraction" in values or "models" in values:
            raise InputError(
                "models and good_fraction need auc to be one number for the good models"
            )
        return auc
    models = whole("models", values.get("models", 1), 1, MAX_MODELS)
    fraction = share("good_fraction", values.get("good_fraction", 1), zero=True, one=True)
    good = nearest_count(fraction, models)
    return [share("auc", auc)] * good + [0.5] * (models - good)


def _scenario(values: Mapping[str, Any]) -> Scenario:
    options = {name: values[name] for name in _MODEL_OPTIONS if name in values}
    return Scenario(*class_sizes(values), _aucs(values), **options)


def describe(factors: Mapping[str, Any]) -> str:
    """Levels for a message."""
    return ", ".join(f"{name} = {level_text(level)[:60]}" for name, level in factors.items())


def design_points(design: Any) -> Iterator[Point]:
    """The full cross of a design's levels, the last factor changing fastest."""
    table = keyed("design", design, _DESIGN_KEYS)
    fixed = {name: value for name, value in table.items() if not is_list(value)}
    lists = {n: v if hasattr(v, "__len__") else list(v) for n, v in table.items() if n not in fixed}
    for name, levels in lists.items():
        if not len(levels):
            raise InputError(f"the design's {name} has no levels")
    whole("the number of design points", math.prod(map(len, lists.values())), 1, MAX_POINTS)
    for combination in itertools.product(*map(plain, lists.values())):
        factors = dict(zip(lists, combination, strict=True))
        try:
            yield Point(_scenario(fixed | factors), factors)
        except InputError as error:
            raise InputError(f"{error} (at {describe(factors)})" if factors else error) from None


def single_point(entry: Any, number: int) -> Point:
    """A Scenario, or a table like a study file's [[scenario]]."""
    if isinstance(entry, Scenario):
        return Point(entry, {})
    try:
        values = keyed("scenario", entry, (*_DESIGN_KEYS, "levels"))
        levels = values.pop("levels", {})
        if not isinstance(levels, Mapping):
            raise InputError(
                f'levels must be a table like {{ site = "north" }}, not {shown(levels)}'
            )
        for name, level in levels.items():
            if name in _RESERVED:
                raise InputError(f"levels cannot have the name {name!r}, which summaries use")
            for item in listed(level):
                if isinstance(item, float):
                    real(f"the level of {name}", item)
        return Point(_scenario(values), plain(levels))
    except InputError as error:
        raise InputError(f"{error} (in scenario {number})") from None
