"""The factors of a list of scenarios: whatever differs between them."""

import json
from collections.abc import Sequence
from typing import Any

from .._model.rows import Rows
from .._model.scenario import Scenario, definition
from .catalogue import numbered

#: A longer level is named by a number.
_LONGEST_LEVEL = 200


def named(levels: Sequence[Any]) -> list[Any]:
    """Levels that a table can show: a long one, such as observed rows, gets a number."""
    texts = [level.digest if isinstance(level, Rows) else json.dumps(level) for level in levels]
    names = []
    for level, text, place in zip(levels, texts, numbered(texts).tolist(), strict=True):
        if len(text) > _LONGEST_LEVEL or isinstance(level, Rows):
            names.append(f"set {place + 1}")
        else:
            names.append("none" if level is None else level)
    return names


def _auc_columns(aucs: list[list[float]]) -> dict[str, list[Any]]:
    """The AUCs as a design would give them, if it could; else as lists, and by their mean."""
    good = [len(auc) - auc.count(0.5) or len(auc) for auc in aucs]
    columns: dict[str, list[Any]] = {"auc": aucs, "models": list(map(len, aucs))}
    if all(auc[:k] == auc[:1] * k for auc, k in zip(aucs, good, strict=True)):
        shares = [round(k / len(auc), 12) for auc, k in zip(aucs, good, strict=True)]
        return columns | {"auc": [auc[0] for auc in aucs], "good_fraction": shares}
    return columns | {"mean_auc": [round(sum(auc) / len(auc), 12) for auc in aucs]}


def _by_model(fields: dict[str, Any]) -> dict[str, Any]:
    """A scenario's arguments, with a key such as `ids.tpr` for each of any described models'."""
    found, tables = (
        {key: v for key, v in fields.items() if key != "models"},
        fields.get("models", ()),
    )
    for number, table in enumerate(tables, 1):
        name = fields["names"][number - 1] if "names" in fields else f"model {number}"
        found |= {f"{name}.{key}": value for key, value in table.items()}
    return found


def inferred_levels(definitions: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    """The level of each scenario, given by its arguments, for each factor that varies."""
    plainest, definitions = Scenario(1, 1, 0.5), list(map(_by_model, definitions))
    columns: dict[str, list[Any]] = {}
    for name in dict.fromkeys(name for fields in definitions for name in fields):
        default = None if name in definition(plainest) else getattr(plainest, name, None)
        column: list[Any] = [fields.get(name, default) for fields in definitions]
        columns |= _auc_columns(column) if name == "auc" and all(column) else {name: column}
    return {n: named(c) for n, c in columns.items() if any(level != c[0] for level in c)}
