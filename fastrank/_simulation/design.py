"""Design points, from a factorial design or from single scenarios."""

import functools
import json
import math
import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import choice, is_list, keyed, listed, real, whole
from .._base.errors import InputError, shown
from .._base.limits import MAX_POINTS
from .._base.table import level_text
from .._model.rows import Rows
from .._model.scenario import SCENARIO_KEYS, Scenario, definition
from .._model.sizes import COUNTS, class_sizes, model_aucs
from ..kernels._arrays import I64s
from .catalogue import Catalogue, catalogue_of, entries_text, entry_of
from .inferred import inferred_levels, named
from .ranges import is_range, sobol_levels

_AUC_KEYS = "auc", "good_fraction", "models"
#: Keys whose one level may be a table. For others, a table is a range or names its levels.
_PER_CLASS = "correlation", "spread", "scores"
_SOBOL_KEYS = "points", "points_seed"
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
    """A value in the types that TOML and JSON share. Observed scores keep all their digits."""
    if type(value) is int or isinstance(value, str | bool):
        return value
    if isinstance(value, float):
        return round(float(value), 12)
    if isinstance(value, Rows):
        return value.table()
    if isinstance(value, Mapping) or hasattr(value, "_asdict"):
        table = value if isinstance(value, Mapping) else value._asdict()
        return {str(k): plain(item) for k, item in table.items()}
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype == np.float64:
        return [round(item, 12) for item in value.tolist()]
    if is_list(value):
        return [plain(item) for item in (value.to_numpy() if hasattr(value, "to_numpy") else value)]
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return plain(real("a level", value)) if math.isfinite(value) else float(value)
    return value.item() if hasattr(value, "item") else str(value)


def describe(factors: Mapping[str, Any]) -> str:
    """Levels for a message."""
    return ", ".join(f"{name} = {level_text(level)[:60]}" for name, level in factors.items())


def _has_levels(name: str, value: Any) -> bool:
    """Whether an entry lists levels. Subtypes' tables and a scale's cuts make one level."""
    if isinstance(value, Mapping):
        return name not in _PER_CLASS and not is_range(value)
    if name == "subtypes" and is_list(value):
        return not all(isinstance(item, Mapping) for item in value)
    if name == "ratings" and is_list(value):
        return not all(isinstance(item, float) and 0 < item < 1 for item in value)
    return is_list(value)


def checked_design(design: Any, seed: int | None) -> dict[str, Any]:
    """A design's own copy, in plain types. Its ranges take `seed` unless it has one for them."""
    table = keyed("design", design, (*SCENARIO_KEYS, *_SOBOL_KEYS, "order"))
    order = [choice("key in order", name, table) for name in listed(table.pop("order", ()))]
    table = {name: table[name] for name in order} | table
    table = {
        n: list(v) if is_list(v) and not hasattr(v, "__len__") else v for n, v in table.items()
    }
    lengths = {name: len(value) for name, value in table.items() if _has_levels(name, value)}
    if any(map(is_range, table.values())):
        if "points" not in table:
            raise InputError("a design with a range needs a number of points, as in points = 128")
        table["points"] = lengths["points"] = whole("points", table["points"], 1, MAX_POINTS)
        table["points_seed"] = whole("points_seed", table.get("points_seed", seed or 0), 0, 2**128)
    elif table.keys() & set(_SOBOL_KEYS):
        raise InputError("points fills ranges, such as auc = { low = 0.6, high = 0.99 }; give one")
    for name, length in lengths.items():
        if not length:
            raise InputError(f"the design's {name} has no levels")
        value = table[name]
        if isinstance(value, Mapping) and not any(map(is_list, value.values())):
            raise InputError(f"{name} is a table, so it needs a low and a high, or lists to name")
    whole("the number of design points", math.prod(lengths.values()), 1, MAX_POINTS)
    if (scores := table.get("scores")) is not None:
        rows = [each if isinstance(each, Rows) else Rows(each) for each in listed(scores)]
        table["scores"] = rows if is_list(scores) else rows[0]
    return {name: v if name == "scores" else plain(v) for name, v in table.items() if v is not None}


class _Cross:
    """Every combination of a design's levels. The last list changes fastest, then Sobol points."""

    def __init__(self, table: Mapping[str, Any]) -> None:
        self.ranges = {name: value for name, value in table.items() if is_range(value)}
        lists = {name: value for name, value in table.items() if _has_levels(name, value)}
        tables = {name: value for name, value in lists.items() if isinstance(value, dict)}
        lists |= {name: list(value.values()) for name, value in tables.items()}
        shape = [*map(len, lists.values()), table.get("points", 1)]
        *places, scattered = np.indices(shape).reshape(len(shape), -1)
        self.places = dict(zip(lists, places, strict=True)) | dict.fromkeys(self.ranges, scattered)
        if self.ranges:
            lists |= sobol_levels(self.ranges, table["points"], table["points_seed"])
        self.levels = {name: lists[name] for name in table if name in lists}
        self.fixed = {n: v for n, v in table.items() if n not in lists and n not in _SOBOL_KEYS}
        self.count = len(scattered)
        self.labels = self.levels | {name: list(value) for name, value in tables.items()}

    def at(self, point: int, levels: Mapping[str, list[Any]]) -> dict[str, Any]:
        return {name: found[self.places[name][point]] for name, found in levels.items()}

    def each(
        self, names: Collection[str], function: Callable[[dict[str, Any], int], Any], also: Any = 0
    ) -> tuple[list[Any], I64s]:
        """A function of some keys' values and a point that has them, once for each combination.

        Returns its results, and each point's place among them. `also` splits the points further.
        """
        varied, code = [name for name in self.levels if name in names], np.zeros(self.count, int)
        code += also
        for name in varied:
            code = np.unique(code * self.count + self.places[name], return_inverse=True)[1]
        _, first, inverse = np.unique(code, return_index=True, return_inverse=True)
        # Each level is tried once before all their combinations, so that a bad one is soon found.
        early = [np.unique(self.places[name], return_index=True)[1] for name in varied]
        trials = np.concatenate([*early, first]) if len(first) > 4 * sum(map(len, early)) else first
        columns = [[self.levels[n][i] for i in self.places[n][trials].tolist()] for n in varied]
        values, results = {n: v for n, v in self.fixed.items() if n in names}, []
        try:
            for point, *levels in zip(trials.tolist(), *columns, strict=True):
                values.update(zip(varied, levels, strict=False))
                results.append(function(values, point))
        except InputError as error:
            where = describe(self.at(point, self.labels))
            raise InputError(f"{error} (at {where})" if where else error) from None
        return results[-len(first) :], inverse

    def factor_texts(self) -> list[str]:
        """Each point's levels as JSON."""
        columns = []
        for name, levels in self.labels.items():
            write = repr if {*map(type, levels)} <= {int, float} else json.dumps
            levels = named(levels) if name in ("scores", "segments") else levels
            texts = np.array([f'"{name}": {write(level)}' for level in levels], object)
            columns.append(texts[self.places[name]].tolist())
        return [f"{{{', '.join(parts)}}}" for parts in zip(*columns, strict=True)] or ["{}"]


@functools.lru_cache(1024, typed=True)
def _auc_pattern(models: Any, good_fraction: Any) -> tuple[str, int]:
    aucs = model_aucs(0.75, models, good_fraction)
    return f', "auc": {list(aucs)}', len(aucs)


def _auc_entry(values: Mapping[str, Any], _: int) -> tuple[str, int]:
    """The AUCs as a definition has them, and how many there are."""
    auc, models, good_fraction = values["auc"], values.get("models"), values.get("good_fraction")
    if (
        type(auc) is float
        and 0 < auc < 1
        and not {type(models), type(good_fraction)} & {list, dict}
    ):
        pattern, count = _auc_pattern(models, good_fraction)
        return pattern.replace("0.75", repr(auc)), count
    aucs = model_aucs(auc, models, good_fraction)
    return f', "auc": {list(aucs)}', len(aucs)


def _design_columns(cross: _Cross, shared: dict[str, str]) -> list[Any]:
    """A column for each part of an `Entry`.

    Class sizes, AUCs and the rest are each checked and written once, and then joined.
    """
    sizes, of_sizes = cross.each(COUNTS, lambda values, _: class_sizes(values))
    apart = _AUC_KEYS if "auc" in cross.fixed | cross.levels else ()
    aucs, of_aucs = cross.each(apart, _auc_entry if apart else lambda *_: ("", 0))

    def rest(_: Any, point: int) -> tuple[str, int]:
        scenario = Scenario(**cross.fixed | cross.at(point, cross.levels))
        written = "positives", "negatives", *apart
        fields = {k: v for k, v in definition(scenario, rows=False).items() if k not in written}
        return entries_text(fields, shared), scenario.models

    others = [name for name in SCENARIO_KEYS if name not in (*COUNTS, *apart)]
    kinds, of_kinds = cross.each(others, rest, np.array([count for _, count in aucs])[of_aucs])
    heads = [f'{{"positives": {p}, "negatives": {n}' for p, n in sizes]
    places = zip(of_sizes.tolist(), of_aucs.tolist(), of_kinds.tolist(), strict=True)
    definitions = [f"{heads[s]}{aucs[a][0]}{kinds[k][0]}}}" for s, a, k in places]
    counts = *np.array(sizes)[of_sizes].T, np.array([models for _, models in kinds])[of_kinds]
    return [definitions, of_kinds.tolist(), *(c.tolist() for c in counts), cross.factor_texts()]


def design_catalogue(design: Mapping[str, Any] | None, singles: Sequence[Point]) -> Catalogue:
    """The points of a checked design, and then single ones."""
    shared: dict[str, str] = {}
    cross = None if design is None else _Cross(design)
    columns = _design_columns(cross, shared) if cross else [[] for _ in range(6)]
    whole("the number of design points", len(columns[0]) + len(singles), 1, MAX_POINTS)
    fields = [definition(scenario, rows=False) for scenario, _ in singles]
    own = {name for _, levels in singles for name in levels}
    found = {n: column for n, column in inferred_levels(fields).items() if n not in own}
    for at, (scenario, levels) in enumerate(singles):
        text = json.dumps(levels | {name: column[at] for name, column in found.items()})
        entry = entry_of(fields[at], scenario.models, text, shared)
        for column, part in zip(columns, entry, strict=True):
            column.append(part)
    inferred = [name for name in found if not cross or name not in cross.levels]
    return catalogue_of(
        columns, shared, ranges=list(cross.ranges if cross else ()), inferred=inferred
    )


def single_point(entry: Any, number: int) -> Point:
    """A Scenario, or a table like a study file's [[scenario]]."""
    if isinstance(entry, Scenario):
        return Point(entry, {})
    try:
        values = keyed("scenario", entry, (*SCENARIO_KEYS, "levels"))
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
        return Point(Scenario(**values), plain(levels))
    except InputError as error:
        raise InputError(f"{error} (in scenario {number})") from None
