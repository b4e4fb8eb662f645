"""A study's points and its distinct scenarios, as columns. Scenarios are built on demand."""

import functools
import hashlib
import json
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._model.rows import Rows
from .._model.scenario import Scenario
from ..kernels._arrays import I64s

#: A longer value, such as observed rows, is held once for all the scenarios that have it.
_LONGEST_VALUE = 1024
_REFERENCE = re.compile(r'"@([0-9a-f]{32})"')
#: The keys that start a definition. Scenarios that agree in the rest are of one kind.
HEAD = "positives", "negatives", "auc"
_tail_of = operator.attrgetter(*list(Scenario.__dataclass_fields__)[len(HEAD) :])


@functools.lru_cache(2)
def _rows_text(rows: Rows) -> str:
    return json.dumps(rows.table())


@functools.lru_cache(2)
def _key(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


@functools.lru_cache(4)
def _value(name: str, text: str) -> Any:
    return Rows(json.loads(text)) if name == "scores" else json.loads(text)


def entries_text(fields: Mapping[str, Any], shared: dict[str, str]) -> str:
    """A JSON object's entries, each after a comma. Long values move to `shared`."""
    text = ""
    for name, value in fields.items():
        written = _rows_text(value) if isinstance(value, Rows) else json.dumps(value)
        if len(written) > _LONGEST_VALUE and name not in HEAD:
            key = _key(written)
            shared[key], written = written, f'"@{key}"'
        text += f', "{name}": {written}'
    return text


def references(definition: str) -> list[str]:
    """The keys of the shared values that a definition needs."""
    return _REFERENCE.findall(definition)


def scenario_of(definition: str, shared: Mapping[str, str]) -> Scenario:
    """Build a scenario from its text."""
    fields = json.loads(definition)
    for name, value in fields.items() if "@" in definition else ():
        if isinstance(value, str) and value.startswith("@"):
            fields[name] = _value(name, shared[value[1:]])
    return Scenario(**fields)


@dataclass(frozen=True, eq=False, repr=False)
class Catalogue:
    """Each distinct scenario in order of first use, and each design point's place among them."""

    definitions: list[str]  # JSON
    shared: dict[str, str]  # JSON, by key
    positives: I64s
    negatives: I64s
    models: I64s
    kinds: I64s  # numbered from 0; the scenarios of a kind also have the same number of models
    of_point: I64s
    factors: list[str]  # JSON, for each point
    ranges: Sequence[str] = ()  # the factors that Sobol points fill
    inferred: Sequence[str] = ()  # the factors that were found by comparing scenarios
    _built: dict[int, Scenario] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.definitions)

    @functools.cached_property
    def observations(self) -> I64s:
        """Each scenario's size."""
        return self.positives + self.negatives

    def scenario(self, index: int) -> Scenario:
        """One of the distinct scenarios."""
        return self._built.get(index) or scenario_of(self.definitions[index], self.shared)

    def example(self, index: int) -> Scenario:
        """A scenario that stands for others, and so is kept."""
        scenario = self._built[index] = self.scenario(index)
        return scenario

    @functools.cached_property
    def largest(self) -> list[int]:
        """The largest scenario of each kind."""
        return list(self.ends(self.observations)[1].tolist())

    def trusted(self, index: int) -> Scenario:
        """`scenario` for a study, whose parts are checked already. So it is far quicker."""
        text, example = self.definitions[index], self.example(self.largest[self.kinds.item(index)])
        aucs = tuple(map(float, text[text.index("[") + 1 : text.index("]")].split(",")))
        head = self.positives.item(index), self.negatives.item(index), aucs
        scenario = object.__new__(Scenario)
        scenario.__setstate__([*head, *_tail_of(example)])  # type: ignore[attr-defined]
        return scenario

    def ends(self, size: I64s) -> tuple[I64s, I64s]:
        """The scenario of each kind with the least of some size, and that with the most."""
        order = np.lexsort((size, self.kinds))
        stops = np.bincount(self.kinds).cumsum()
        return order[np.r_[0, stops[:-1]]], order[stops - 1]

    @functools.cached_property
    def extremes(self) -> list[int]:
        """The scenarios at which a limit on the sizes would be passed first."""
        return list(np.unique([*self.ends(self.observations), *self.ends(self.positives)]).tolist())


#: A design point: its definition, its kind, its class sizes, its models and its levels as JSON.
Entry = tuple[str, Any, int, int, int, str]


def entry_of(fields: Mapping[str, Any], models: int, levels: str, shared: dict[str, str]) -> Entry:
    """A point, from the arguments of its scenario."""
    head = entries_text({k: v for k, v in fields.items() if k in HEAD}, shared)
    tail = entries_text({k: v for k, v in fields.items() if k not in HEAD}, shared)
    sizes = fields["positives"], fields["negatives"]
    return f"{{{head[2:]}{tail}}}", (tail, models), *sizes, models, levels


def numbered(items: Iterable[Any]) -> I64s:
    """Each item's place among the distinct ones, in order of first use."""
    places: dict[Any, int] = {}
    return np.array([places.setdefault(item, len(places)) for item in items], np.int64)


def catalogue_of(
    columns: Sequence[Sequence[Any]], shared: dict[str, str], **names: Any
) -> Catalogue:
    """Find the distinct scenarios, given a column for each part of an `Entry`."""
    definitions, kinds, *counts, factors = columns
    of_point = numbered(definitions)
    first = np.unique(of_point, return_index=True)[1]
    positives, negatives, models = (np.asarray(column, np.int64)[first] for column in counts)
    return Catalogue(
        [definitions[point] for point in first.tolist()],
        shared,
        positives,
        negatives,
        models,
        numbered([kinds[point] for point in first.tolist()]),
        of_point,
        list(factors),
        **names,
    )
