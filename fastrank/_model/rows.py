"""Labelled rows of observed scores, which a scenario may be built from."""

import hashlib
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.containers import named_columns
from .._base.errors import InputError, shown
from ..kernels._arrays import F64s, U32s
from .correlation import latent_correlations, per_class
from .empirical import Segments, segments_of


def _columns(classes: dict[str, Any]) -> dict[str, Any]:
    """Any named columns in one order, since names come before positions."""
    named = {side: named_columns(rows) for side, rows in classes.items()}
    names = [[name for name, _ in columns] for columns in named.values() if columns]
    if names and sorted(names[0]) != sorted(set(names[-1])):
        raise InputError(f"the classes' scores must have the same distinct columns: {shown(names)}")
    for side, columns in named.items():
        if columns and len({len(np.atleast_1d(column)) for _, column in columns}) > 1:
            raise InputError(f"the {side} scores' columns differ in length")
        if columns:
            by_name = dict(columns)
            classes[side] = np.column_stack([np.asarray(by_name[name]) for name in names[0]])
    return classes


def _array(name: str, rows: Any) -> NDArray[Any]:
    try:
        array = np.asarray(rows)
    except ValueError:
        array = np.empty(0)
    if array.dtype.kind not in "biuf" or not array.size or array.ndim not in (1, 2):
        raise InputError(f"the {name} scores must be numbers, as (rows,) or (rows, models)")
    if np.isnan(array).any():
        raise InputError(f"the {name} scores hold NaN; Scenario.fit takes missing=")
    return array.reshape(len(array), -1)


def _keys(scores: NDArray[Any]) -> U32s:
    """Each (rows, models) score's place among its column's distinct ones, the highest first."""
    places = [np.unique(column, return_inverse=True)[1] for column in scores.T]
    return np.array([place.max() - place for place in places], np.uint32)


class Rows:
    """Each class's scores as read-only (rows, models) arrays, `positive` and `negative`.

    The rows are put in the order of their mean rank, so that the order given changes nothing.
    """

    def __init__(self, scores: Any) -> None:
        classes = _columns(per_class("scores", scores)._asdict())
        positive, negative = (_array(name, rows) for name, rows in classes.items())
        if positive.shape[1] != negative.shape[1]:
            raise InputError(
                "the positive and the negative scores must have the same models (columns)"
            )
        given = np.concatenate([positive, negative])
        keys, values = _keys(given), given.astype(np.float64) + 0.0
        if given.dtype != np.float64 and (_keys(values) != keys).any():
            values = np.asarray(0.0 - keys.T)  # Float64 cannot tell these scores apart.
        ranks = np.sum([np.bincount(row).cumsum()[row] for row in keys], 0)
        order = np.lexsort((*keys, ranks, np.arange(len(given)) >= len(positive)))
        self.keys: U32s = np.ascontiguousarray(keys[:, order])
        self._values: F64s = values[order]
        self._values.setflags(write=False)
        self.positive, self.negative = np.split(self._values, [len(positive)])
        shape = repr((self.positive.shape, self.negative.shape)).encode()
        self.digest = hashlib.sha256(shape + self._values.astype("<f8").tobytes()).hexdigest()

    @cached_property
    def levels(self) -> F64s:
        """The score that each key stands for, as (models, keys)."""
        levels = np.zeros((len(self.keys), int(self.keys.max()) + 1))
        np.put_along_axis(levels, self.keys, self._values.T, axis=1)
        return levels

    @cached_property
    def segments(self) -> tuple[Segments, ...]:
        """Each model's ROC curve."""
        return tuple(segments_of(keys, len(self.positive)) for keys in self.keys)

    def table(self) -> dict[str, list[list[float]]]:
        """The argument that makes these rows again."""
        return {"positive": self.positive.tolist(), "negative": self.negative.tolist()}

    @cached_property
    def correlation(self) -> dict[str, F64s]:
        """Each class's matrix of correlations between the models' normal scores."""
        return latent_correlations(self.keys, len(self.positive))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for array in self._values, self.positive, self.negative:
            array.setflags(write=False)  # Pickling forgets that an array is read-only.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rows) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<{len(self.positive):,} positive and {len(self.negative):,} negative rows>"
