"""A study's points and its distinct scenarios, in the form that a results file stores."""

import functools
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._analysis.estimates import Sizes
from .._model.rows import Rows
from .._model.scenario import Scenario, definition
from ..kernels._arrays import I64s

#: A longer value, such as observed rows, is held once for all the scenarios that have it.
_LONGEST_VALUE = 1024
_REFERENCE = re.compile(r'"@([0-9a-f]{32})"')


class Point(NamedTuple):
    """A design point: a scenario, and the factors' levels that led to it."""

    scenario: Scenario
    factors: dict[str, Any]


@functools.lru_cache(4)
def _shared_value(name: str, text: str) -> Any:
    return Rows(json.loads(text)) if name == "scores" else json.loads(text)


@dataclass(frozen=True, eq=False, repr=False)
class Catalogue:
    """Each distinct scenario in order of first use, and each design point's place among them."""

    definitions: list[str]  # each scenario's arguments as JSON, with "@KEY" for a long value
    shared: dict[str, str]  # those long values as JSON, by key
    sizes: list[Sizes]  # each scenario's
    of_point: I64s  # each point's scenario
    factors: list[dict[str, Any]]  # each point's levels
    ranges: Sequence[str] = ()  # the factors that Sobol points fill
    inferred: Sequence[str] = ()  # the factors that were found by comparing scenarios
    skipped: int = 0  # the cells of the design that no scenario can fill
    built: Sequence[Scenario] = ()  # A file's scenarios are built only when they are asked for.

    def __len__(self) -> int:
        return len(self.definitions)

    def scenario(self, index: int) -> Scenario:
        """One of the distinct scenarios."""
        if self.built:
            return self.built[index]
        arguments = json.loads(self.definitions[index])
        for name, value in arguments.items():
            if isinstance(value, str) and value.startswith("@"):
                arguments[name] = _shared_value(name, self.shared[value[1:]])
        return Scenario(**arguments)

    def shared_bytes(self, index: int) -> int:
        """The size of a scenario's long values."""
        return sum(len(self.shared[key]) for key in _REFERENCE.findall(self.definitions[index]))


def stored_names(definition: str, shared: dict[str, str]) -> tuple[str, ...] | None:
    """The models' names in a scenario's definition, if it has any."""
    names = json.loads(definition).get("names") if '"names"' in definition else None
    return names and tuple(json.loads(shared[names[1:]]) if isinstance(names, str) else names)


def numbered(items: Iterable[Any]) -> I64s:
    """Each item's place among the distinct ones, in order of first use."""
    places: dict[Any, int] = {}
    return np.array([places.setdefault(item, len(places)) for item in items], np.int64)


def catalogue_of(points: Sequence[Point], **description: Any) -> Catalogue:
    """Find the distinct scenarios among some points."""
    shared: dict[str, str] = {}
    references: dict[int, str] = {}  # by the id of a long value, which many scenarios may hold

    def stored(scenario: Scenario, name: str, value: Any) -> Any:
        """An argument itself, or a reference to it if it is long."""
        if name == "auc" or isinstance(value, int | float | str):
            return value
        holder = id(getattr(scenario, "described" if name == "models" else name))
        if holder not in references:
            plain = value.table() if isinstance(value, Rows) else value
            if len(text := json.dumps(plain)) <= _LONGEST_VALUE:
                return plain
            key = hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
            shared[key], references[holder] = text, f"@{key}"
        return references[holder]

    texts = [
        json.dumps({n: stored(scenario, n, v) for n, v in definition(scenario, rows=False).items()})
        for scenario, _ in points
    ]
    distinct = dict(zip(texts, (point.scenario for point in points), strict=True))
    return Catalogue(
        definitions=list(distinct),
        shared=shared,
        sizes=[Sizes(s.positives, s.negatives, s.models, s.names) for s in distinct.values()],
        of_point=numbered(texts),
        factors=[point.factors for point in points],
        built=list(distinct.values()),
        **description,
    )
