"""The AUC of the likelihood ratio between two multivariate normals."""

import numpy as np
from scipy import linalg

from ..kernels._arrays import F64s

_RIDGE = 1e-10  # Keeps perfectly correlated models invertible.
_LOG_STEP = 0.005


def likelihood_ratio_auc(mean: F64s, positive: F64s, negative: F64s) -> float:
    """For positives N(mean, positive) and negatives N(0, negative)."""
    ridge = _RIDGE * np.eye(len(mean))
    variance, basis = linalg.eigh(positive + ridge, negative + ridge)
    centre = basis.T @ mean
    # In this basis the log ratio is a sum of independent terms a x² + 2 c x. A positive's
    # less a negative's is then offset + Σ (square z² + slope z) in standard normals z.
    a, c = 1 - 1 / variance, centre / variance
    square = np.concatenate([a * variance, -a])
    slope = 2 * np.concatenate([np.sqrt(variance) * (a * centre + c), c])
    offset = np.sum(a * centre**2 + 2 * c * centre)
    deviation = np.sqrt(np.sum(2 * square**2 + slope**2))
    if deviation < 1e-9:
        return 0.5
    if offset + square.sum() > 40 * deviation:
        return 1.0
    # Gil-Pelaez's inversion of the characteristic function, by the trapezoid rule in log t.
    t = np.exp(np.arange(-30, 25, _LOG_STEP)) / deviation
    log_function = 1j * t * offset
    for quadratic, linear in zip(square, slope, strict=True):
        damping = 1 - 2j * quadratic * t
        log_function -= (np.log(damping) + (linear * t) ** 2 / damping) / 2
    return float(min(1, 0.5 + np.exp(log_function).imag.sum() * _LOG_STEP / np.pi))
