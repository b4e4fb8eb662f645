"""Labelled rows of observed scores, which a scenario may be built from."""

import hashlib
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.errors import InputError
from .._base.scores import as_scores
from ..kernels._arrays import F64s, U32s
from .correlation import latent_correlations, per_class, rounded_matrix
from .empirical import Segments, segments_of
from .model import Model
from .tails import continued_model


def _class_arrays(scores: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each class's (rows, models) scores. Columns that have names are matched by them."""
    given = per_class("scores", scores)
    positive = as_scores(given.positive, name="the positive class")
    negative = as_scores(given.negative, name="the negative class")
    if positive.models != negative.models:
        raise InputError("the positive and the negative scores must have the same models (columns)")
    if positive.absent is not None or negative.absent is not None:
        raise InputError("the scores hold NaN or missing values; Scenario.fit takes missing=")
    negative = as_scores(negative, name="the negative class", wanted=positive.names)
    return np.transpose(positive.columns), np.transpose(negative.columns)


def _keys(scores: NDArray[Any]) -> U32s:
    """Each (rows, models) score's place among its column's distinct ones, the highest first."""
    places = [np.unique(column, return_inverse=True)[1] for column in scores.T]
    return np.array([place.max() - place for place in places], np.uint32)


class Rows:
    """Each class's scores as read-only (rows, models) arrays, `positive` and `negative`.

    The rows are put in the order of their mean rank, so that the order given changes nothing.
    """

    def __init__(self, scores: Any) -> None:
        positive, negative = _class_arrays(scores)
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

    @cached_property
    def untied_correlation(self) -> dict[str, F64s]:
        """The same for the latent scores behind any ties, without a library's last digits."""
        found = latent_correlations(self.keys, len(self.positive), untied=True)
        return {name: rounded_matrix(matrix) for name, matrix in found.items()}

    @cached_property
    def continued_models(self) -> list[Model]:
        """Each model's ROC curve, with a tail that goes on past these rows."""
        curves = (np.cumsum([(0, 0), *segments], 0, float)[:, ::-1] for segments in self.segments)
        return list(map(continued_model, curves))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rows) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<{len(self.positive):,} positive and {len(self.negative):,} negative rows>"
