"""Correlation between the models' latent normal scores: checked, and factored."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.checks import is_list, keyed, listed, real
from .._base.errors import InputError

Matrix = tuple[tuple[float, ...], ...]
_SLACK = 1e-9
#: Where few positives are labelled, what is assumed of them counts as much as this many.
PRIOR_POSITIVES = 5
_HERMITE_TERMS = 16


class PerClass(NamedTuple):
    """One value for the positives and another for the negatives."""

    positive: Any
    negative: Any


Correlation = float | Matrix | PerClass


def per_class(name: str, value: Any) -> PerClass:
    """Accept `{"positive": ..., "negative": ...}`."""
    table = keyed(name, value, PerClass._fields)
    if len(table) < 2:
        raise InputError(f"{name} needs a value for both 'positive' and 'negative'")
    return PerClass(**table)


def checked_correlation(value: Any, models: int) -> Correlation:
    """Check a correlation, and reduce it to its simplest spelling."""
    if isinstance(value, Mapping):
        value = per_class("correlation", value)
    if not isinstance(value, PerClass):
        return _checked("correlation", value, models)
    positive = _checked("the positives' correlation", value.positive, models)
    negative = _checked("the negatives' correlation", value.negative, models)
    return positive if positive == negative else PerClass(positive, negative)


def _checked(name: str, value: Any, models: int) -> float | Matrix:
    if not is_list(value):
        number, least = round(real(name, value), 12) + 0.0, -1 / max(models - 1, 1)
        if not least - _SLACK <= number <= 1:
            raise InputError(
                f"{name} must lie between {least:.4g} and 1 for {models} models, not {number}"
            )
        return number if models > 1 else 0.0
    cells = value.to_numpy() if hasattr(value, "to_numpy") else value
    rows = [[real(f"each entry of {name}", cell) for cell in listed(row)] for row in cells]
    if len(rows) != models or any(len(row) != models for row in rows):
        raise InputError(f"{name} must be one number or a {models} by {models} matrix")
    matrix = np.array(rows)
    if np.abs(matrix - matrix.T).max() > _SLACK:
        raise InputError(f"{name} is not symmetric")
    if np.abs(matrix.diagonal() - 1).max() > _SLACK:
        raise InputError(f"{name} must have ones on its diagonal; is it a covariance matrix?")
    if np.abs(matrix).max() > 1 + _SLACK:
        raise InputError(f"{name} has an entry outside [-1, 1]")
    lowest = np.linalg.eigvalsh(matrix)[0]
    if lowest < -_SLACK:
        raise InputError(
            f"{name} is not positive semidefinite (it has the eigenvalue {lowest:.3g}), "
            "so no scores can have these correlations"
        )
    matrix = np.round((matrix + matrix.T) / 2, 12) + 0.0
    np.fill_diagonal(matrix, 1)
    distinct = set(matrix[np.triu_indices(models, 1)].tolist()) or {0.0}
    return distinct.pop() if len(distinct) == 1 else tuple(map(tuple, matrix.tolist()))


def normal_score_correlation(order: NDArray[Any]) -> NDArray[np.float64]:
    """The matrix of (models, rows) numbers. A constant model is correlated with none."""
    from scipy.special import ndtri

    normal = np.empty(order.shape)
    for row, values in zip(normal, order, strict=True):
        _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
        midranks = counts.cumsum() - (counts - 1) / 2
        row[:] = ndtri(midranks / (len(values) + 1))[level]
    normal -= normal.mean(1, keepdims=True)
    length = np.linalg.norm(normal, axis=1, keepdims=True)
    normal /= np.where(length > 1e-9, length, np.inf)
    matrix: NDArray[np.float64] = normal @ normal.T
    np.fill_diagonal(matrix, 1)
    return matrix


def _hermite_coefficients(values: NDArray[Any]) -> NDArray[np.float64]:
    """Those of some tied values' standardised normal scores, as a function of a latent normal."""
    from scipy.special import eval_hermitenorm, factorial, ndtri

    counts = np.unique(values, return_counts=True)[1]
    shares, through = counts / len(values), counts.cumsum()
    normal, cuts = ndtri((through - (counts - 1) / 2) / (len(values) + 1)), through[:-1]
    cuts, orders = ndtri(cuts / len(values)), np.arange(_HERMITE_TERMS)[:, None]
    terms = eval_hermitenorm(orders, cuts) * np.exp(-cuts * cuts / 2) @ np.diff(normal)
    variance = shares @ (normal - shares @ normal) ** 2 or 1
    return np.asarray(terms / np.sqrt(2 * math.pi * factorial(orders[:, 0] + 1) * variance))


def untied_correlation(order: NDArray[Any]) -> NDArray[np.float64]:
    """As `normal_score_correlation`, but that of the latent scores behind any ties.

    By Mehler's formula, what is seen is a power series in the latent correlation.
    """
    seen = normal_score_correlation(order)
    is_tied = [np.unique(row, return_counts=True)[1].max() > max(len(row) / 50, 1) for row in order]
    if not any(is_tied):
        return seen
    series = np.tile(np.eye(1, _HERMITE_TERMS), (len(order), 1))
    series[is_tied] = list(map(_hermite_coefficients, order[is_tied]))
    products, found = series[:, None] * series, np.zeros_like(seen)
    for step in 0.5 ** np.arange(1, 20):  # This is bisection, of all pairs at once.
        powers = found[..., None] ** np.arange(1, _HERMITE_TERMS + 1)
        found += step * np.sign(seen - (products * powers).sum(-1))
    return made_consistent(found)


def made_consistent(pairs: NDArray[np.float64]) -> NDArray[np.float64]:
    """A correlation matrix that is near to one whose entries were estimated apart."""
    values, vectors = np.linalg.eigh(np.where(np.eye(len(pairs)), 1, pairs))
    found = vectors * values.clip(1e-6) @ vectors.T
    return np.asarray(found / np.sqrt(np.outer(found.diagonal(), found.diagonal())))


def latent_correlations(
    order: NDArray[Any], positives: int, untied: bool = False
) -> dict[str, NDArray[np.float64]]:
    """Each class's matrix, given (models, rows) scores or ranks with the positives first.

    Few positives say little, so their matrix leans on the negatives'.
    """
    estimate = untied_correlation if untied else normal_score_correlation
    positive, negative = map(estimate, np.split(order, [positives], axis=1))
    trust = positives / (positives + PRIOR_POSITIVES)
    return {"positive": trust * positive + (1 - trust) * negative, "negative": negative}


def rounded_matrix(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """A correlation matrix to six places. It is first shrunk a little, so that it stays one."""
    margin = 1e-6 * len(matrix)
    return np.asarray(((1 - margin) * matrix + margin * np.eye(len(matrix))).round(6))


def matrices(correlation: Correlation, models: int) -> NDArray[np.float64]:
    """The positives' and the negatives' matrix, as (2, models, models)."""
    both = np.empty((2, models, models))
    both[0], both[1] = correlation if isinstance(correlation, PerClass) else (correlation,) * 2
    both[:, range(models), range(models)] = 1
    return both


def cholesky(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """The lower factor, also of a singular matrix.

    It uses only elementwise arithmetic, which unlike LAPACK gives the same bits on every CPU.
    """
    rest, factor = matrix.copy(), np.zeros_like(matrix)
    for k in range(len(matrix)):
        if rest[k, k] > _SLACK:
            column = factor[k:, k] = rest[k:, k] / math.sqrt(rest[k, k])
            rest[k:, k:] -= column[:, None] * column
    return factor
