"""Factors that lie within a design's models or subtypes, such as `ids.tpr`."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from .._base.checks import is_list
from .._model.model import MODEL_KEYS
from .ranges import is_range

#: The keys and positions that lead from a design to one of its parameters.
Path = tuple[Any, ...]
SUBTYPE_KEYS = "subtypes", "negative_subtypes"


def is_one_set_of_models(value: Any) -> bool:
    """Whether a design's `models` describes each model, and does not list levels."""
    if isinstance(value, Mapping):
        return bool(value) and all(isinstance(entry, Mapping) for entry in value.values())
    tables = is_list(value) and len(value) and all(isinstance(each, Mapping) for each in value)
    return bool(tables) and all(set(MODEL_KEYS) & set(map(str.lower, each)) for each in value)


def _holds_lists(value: Any) -> bool:
    return is_list(value) and any(map(is_list, value))


def _of_model(table: Mapping[str, Any]) -> Iterator[Path]:
    for key, value in table.items():
        other = table.get({"tpr": "fpr", "fpr": "tpr"}.get(key.lower(), ""))
        is_curve = is_list(other) and not _holds_lists(value)  # Two lists are a curve's points.
        if is_range(value) or (is_list(value) and not is_curve and key != "quantiles"):
            yield (key,)
        elif isinstance(value, Mapping):
            yield from ((key, *path) for path in _of_model(value))


def _of_subtype(table: Mapping[str, Any]) -> Iterator[Path]:
    for key, value in table.items():
        if is_range(value) or _holds_lists(value) or (is_list(value) and key.lower() == "share"):
            yield (key,)


def nested_factors(design: Mapping[str, Any]) -> dict[str, Path]:
    """The path of each such factor, by its name."""
    found: dict[str, Path] = {}
    if is_one_set_of_models(models := design.get("models", 1)):
        for at in models if isinstance(models, Mapping) else range(len(models)):
            name = at if isinstance(at, str) else f"model {at + 1}"
            found |= {".".join((name, *p)): ("models", at, *p) for p in _of_model(models[at])}
    for key in SUBTYPE_KEYS:
        entries = design.get(key) if is_list(design.get(key)) else ()
        for at, entry in enumerate(entries or ()):
            name = f"{key}.{at + 1}" if len(entries or ()) > 1 else key
            paths = _of_subtype(entry) if isinstance(entry, Mapping) else ()
            found |= {".".join((name, *path)): (key, at, *path) for path in paths}
    return found


def value_at(table: Any, path: Path) -> Any:
    """What a path leads to."""
    for step in path:
        table = table[step]
    return table


def with_levels(values: Mapping[str, Any], paths: Mapping[str, Path]) -> dict[str, Any]:
    """A scenario's keys, with each nested factor's level put in its place."""
    found = {name: value for name, value in values.items() if name not in paths}
    found |= {key: copy.deepcopy(found[key]) for key in {path[0] for path in paths.values()}}
    for name, path in paths.items():
        value_at(found, path[:-1])[path[-1]] = values[name]
    return found
