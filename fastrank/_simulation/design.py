"""Design points, from a factorial design or from single scenarios."""

import itertools
import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import checked_fraction, checked_integer, choice, is_list, keyed, listed, real
from .._base.errors import InputError, shown
from .._base.limits import MAX_OBSERVATIONS, MAX_POINTS, MAX_ROWS, MAX_THINNED_POSITIVES
from .._base.table import short_level
from .._engine.options import Options, check_suits
from .._model.distributions import checked_distribution
from .._model.model import Model
from .._model.rows import Rows
from .._model.scenario import SCENARIO_KEYS, Scenario, definition
from .._model.sizes import COUNTS, class_sizes, model_aucs
from .catalogue import Catalogue, Point, catalogue_of
from .inferred import inferred_levels, named
from .nested import SUBTYPE_KEYS, is_one_set_of_models, nested_factors, value_at, with_levels
from .ranges import is_range, sobol_levels

_KEYS = *SCENARIO_KEYS, "auc_range"
#: Keys whose one level may be a table. For others, a table is a range or names its levels.
_PER_CLASS = "correlation", "copula_df", "spread", "scores"
#: Keys whose levels may be too long to show.
_LONG = "scores", "segments", "models"
_EXACT = "models", "negative_subtypes"
_SOBOL_KEYS = "points", "points_seed"
#: The columns of summaries, which a user's own factors must not hide.
_RESERVED = (
    *("point", "points", "metric", "ranker", "versus", "mean", "se", "replicates", "replicate"),
    *("winner", "runner_up", "lead", "lead_se", "clear"),
)


class _Level(NamedTuple):
    """One level of a factor of a design."""

    factor: str
    place: int  # among the factor's levels
    value: Any  # as `Scenario` takes it
    label: Any  # as tables show it


def plain(value: Any, exact: bool = False) -> Any:
    """A value in the types that TOML and JSON share.

    Observed scores keep all their digits, as do models and look-alikes, whose rates may be tiny.
    """
    if isinstance(value, str | bool):
        return value
    if isinstance(value, Rows):
        return value.table()
    if isinstance(value, Model):
        return plain(value._table(), exact=True)
    if hasattr(value, "support"):
        return plain(checked_distribution("a distribution", value).argument(), exact=True)
    if isinstance(value, Mapping) or hasattr(value, "_asdict"):
        table = value if isinstance(value, Mapping) else value._asdict()
        return {str(k): plain(item, exact or k in _EXACT) for k, item in table.items()}
    if is_list(value):
        items = value.to_numpy() if hasattr(value, "to_numpy") else value
        return [plain(item, exact) for item in items]
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return (
            round(real("a level", value), 12)
            if math.isfinite(value) and not exact
            else float(value)
        )
    return value.item() if hasattr(value, "item") else str(value)


def describe(factors: Mapping[str, Any]) -> str:
    """Levels for a message."""
    return ", ".join(f"{name} = {short_level(level)}" for name, level in factors.items())


def _has_levels(name: str, value: Any) -> bool:
    """Whether an entry lists levels. Subtypes, a scale's cuts and a range's ends make one."""
    if name == "models" and is_one_set_of_models(value):
        return False
    if isinstance(value, Mapping):
        return name not in _PER_CLASS and not is_range(value)
    if name in SUBTYPE_KEYS and is_list(value):
        return not all(isinstance(item, Mapping) for item in value)
    if name in ("auc_range", "names") and is_list(value):
        return any(map(is_list, value))
    if name == "ratings" and is_list(value):
        return not all(isinstance(item, float) and 0 < item < 1 for item in value)
    return is_list(value)


def _with_nested(design: Mapping[str, Any]) -> dict[str, Any]:
    """A design in which each nested factor is a key of its own, after the key that holds it."""
    paths, found = nested_factors(design), {}
    for key, value in design.items():
        found[key] = value
        found |= {name: value_at(design, path) for name, path in paths.items() if path[0] == key}
    return found


def checked_design(design: Any, seed: int | None) -> dict[str, Any]:
    """A design's own copy, in plain types. Its ranges take `seed` unless it has one for them."""
    table = keyed("design", design, (*_KEYS, *_SOBOL_KEYS, "order"))
    order = [choice("key in order", name, table) for name in listed(table.pop("order", ()))]
    table = {name: table[name] for name in order} | table
    table = {
        n: list(v) if is_list(v) and not hasattr(v, "__len__") else v for n, v in table.items()
    }
    table |= {name: plain(table[name], True) for name in _EXACT if table.get(name) is not None}
    every = _with_nested(table)
    lengths = {name: len(value) for name, value in every.items() if _has_levels(name, value)}
    if any(map(is_range, every.values())):
        if "points" not in table:
            raise InputError("a design with a range needs a number of points, as in points = 128")
        table["points"] = lengths["points"] = checked_integer(
            "points", table["points"], 1, MAX_POINTS
        )
        table["points_seed"] = checked_integer(
            "points_seed", table.get("points_seed", seed or 0), 0, 2**128
        )
    elif table.keys() & set(_SOBOL_KEYS):
        raise InputError("points fills ranges, such as auc = { low = 0.6, high = 0.99 }; give one")
    for name, length in lengths.items():
        if not length:
            raise InputError(f"the design's {name} has no levels")
        value = every.get(name)
        if isinstance(value, Mapping) and not any(map(is_list, value.values())):
            raise InputError(f"{name} is a table, so it needs a low and a high, or lists to name")
    checked_integer("the number of design points", math.prod(lengths.values()), 1, MAX_POINTS)
    if (scores := table.get("scores")) is not None:
        rows = [each if isinstance(each, Rows) else Rows(each) for each in listed(scores)]
        table["scores"] = rows if is_list(scores) else rows[0]
    ready = "scores", *_EXACT
    return {name: v if name in ready else plain(v) for name, v in table.items() if v is not None}


def _scenario(values: Mapping[str, Any]) -> Scenario:
    """The scenario for some keys. `auc_range` spreads the good models' AUCs between two ends."""
    arguments = dict(values)
    if (ends := arguments.pop("auc_range", None)) is not None:
        if arguments.keys() & {"auc", "subtypes", "scores"}:
            raise InputError("auc_range gives the AUCs; leave out auc, subtypes and scores")
        if len(listed(ends)) != 2 or "models" not in arguments:
            raise InputError(
                "auc_range needs two AUCs, such as [0.6, 0.95], and a number of models"
            )
        first, last = (checked_fraction("each end of auc_range", end) for end in ends)
        alike = model_aucs(0.75, arguments.pop("models"), arguments.pop("good_fraction", None))
        poor = alike.count(0.5)
        good = len(alike) - poor
        spread = [(first + last) / 2] if good == 1 else np.linspace(first, last, good).tolist()
        arguments["auc"] = [*spread, *[0.5] * poor]
    return Scenario(**arguments)


def _cells(design: Mapping[str, Any]) -> Iterator[list[_Level]]:
    """Every combination of a design's levels. The last list changes fastest, then Sobol points."""
    ranges = {name: value for name, value in design.items() if is_range(value)}
    filled = sobol_levels(ranges, design["points"], design["points_seed"]) if ranges else {}
    levels: dict[str, list[_Level]] = {}
    for name, value in (design | filled).items():  # type: ignore[operator]
        if name in ranges or _has_levels(name, value):
            values = list(value.values()) if isinstance(value, dict) else value
            labels = named(value) if name in _LONG and not isinstance(value, dict) else list(value)
            if name in COUNTS:  # A count may be written as 1e9, and is shown as a whole number.
                labels = [int(x) if isinstance(x, float) and x.is_integer() else x for x in labels]
            pairs = enumerate(zip(values, labels, strict=True))
            levels[name] = [_Level(name, place, *pair) for place, pair in pairs]
    crossed = [own for name, own in levels.items() if name not in ranges]
    sobol_points = list(zip(*(levels[name] for name in ranges), strict=True)) or [()]
    order = list(levels)
    for *listed_levels, sobol_point in itertools.product(*crossed, sobol_points):
        yield sorted([*listed_levels, *sobol_point], key=lambda level: order.index(level.factor))


def _sizes_clash(values: Mapping[str, Any]) -> bool:
    """Whether two counts, each valid alone, leave a class empty or too large to draw."""
    counts = {name: values[name] for name in COUNTS if name in values}
    try:
        for name, count in counts.items():
            if name == "prevalence":
                checked_fraction(name, count)
            else:
                checked_integer(name, count, 1, MAX_OBSERVATIONS)
    except InputError:
        return False
    try:
        positives, negatives = class_sizes(counts)
    except InputError:
        return True
    size = positives + negatives
    return size > MAX_OBSERVATIONS or (size > MAX_ROWS and positives > MAX_THINNED_POSITIVES)


def _design_points(design: Mapping[str, Any]) -> tuple[list[Point], int]:
    """A design's points, and how many impossible cells were skipped.

    A cell is skipped if its class sizes do not go together, or if its levels are valid only in
    other combinations. A level that is valid nowhere is a mistake, and is refused.
    """
    fixed = {name: value for name, value in design.items() if name not in _SOBOL_KEYS}
    points: list[Point] = []
    valid: set[tuple[str, int]] = set()
    failures: list[tuple[list[_Level], str]] = []  # with the levels that may be to blame
    paths = nested_factors(design)
    for cell in _cells(_with_nested(design)):
        values = fixed | {level.factor: level.value for level in cell}
        factors = {level.factor: level.label for level in cell}
        try:
            scenario = _scenario(with_levels(values, paths))
            if scenario.observations > MAX_ROWS:  # Some method must be able to draw it.
                check_suits(Options().for_scenario(scenario), scenario)
            points.append(Point(scenario, factors))
            valid.update(level[:2] for level in cell)
        except InputError as error:
            message = f"{error} (at {describe(factors)})" if cell else str(error)
            failures.append(([] if _sizes_clash(values) else cell, message))
    for suspects, message in failures:
        if not points or any(level[:2] not in valid for level in suspects):
            raise InputError(message)
    return points, len(failures)


def design_catalogue(design: Mapping[str, Any] | None, singles: Sequence[Point]) -> Catalogue:
    """The points of a checked design, and then single ones."""
    points, skipped = ([], 0) if design is None else _design_points(design)
    checked_integer("the number of design points", len(points) + len(singles), 1, MAX_POINTS)
    own = {name for _, levels in singles for name in levels}
    found = inferred_levels([definition(scenario, rows=False) for scenario, _ in singles])
    found = {
        name: plain(column, "." in name or name in _EXACT)
        for name, column in found.items()
        if name not in own
    }
    inferred = [name for name in found if not points or name not in points[0].factors]
    for at, (scenario, levels) in enumerate(singles):
        points.append(
            Point(scenario, levels | {name: column[at] for name, column in found.items()})
        )
    ranges = [name for name, value in _with_nested(design or {}).items() if is_range(value)]
    return catalogue_of(points, ranges=ranges, inferred=inferred, skipped=skipped)


def single_point(entry: Any, number: int) -> Point:
    """A Scenario, or a table like a study file's [[scenario]]."""
    if isinstance(entry, Scenario):
        return Point(entry, {})
    try:
        values = keyed("scenario", entry, (*_KEYS, "levels"))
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
