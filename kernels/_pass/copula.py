"""Student's copula, which makes the models' extreme scores coincide more often than the normal.

An observation's correlated normals are all multiplied by one random scale, which gives them
Student's distribution. Each is then replaced by the normal with the same tail probability, so
that no model's own ROC curve changes.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import F32s, U32s
from .._jit.decorators import inline, inner
from .._jit.views import viewed
from .knots import interpolate, interpolate_octaves

f32 = np.float32


class Copula(NamedTuple):
    """One class's tables. They are empty for the Gaussian copula."""

    scales: F32s  # sqrt(df / chi-square), as a function of a standard normal
    normals: F32s  # the normal that matches Student's t, as a function of 1 + |t|


@inline
def student_to_normal(copula: Copula, t: float) -> float:
    """The standard normal that has the same tail probability as a value of Student's t."""
    return float(np.copysign(interpolate_octaves(copula.normals, 1 + abs(t)), t))


@inner
def draw_scales(copula: Copula, words: U32s) -> None:
    """Replace the bits of float32 standard normals by those of the observations' scales."""
    values = viewed(words, f32)
    for i in range(values.size if copula.scales.size else 0):
        values[i] = interpolate(copula.scales, values[i])


@inner
def join(copula: Copula, scales: U32s, words: U32s) -> None:
    """Replace the bits of one model's correlated normals by those that the copula joins."""
    values, factors = viewed(words, f32), viewed(scales, f32)
    for i in range(values.size if copula.scales.size else 0):
        values[i] = student_to_normal(copula, np.float64(values[i] * factors[i]))
