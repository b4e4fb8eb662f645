"""The exact distribution of a positive's rank.

Given its score, the observations above a positive are the sum of two binomials. That sum's
few non-negligible Fourier terms give its probabilities on a window about its mean.
"""

from typing import Any

import numpy as np
from scipy import fft

from .._model.families import Model
from ..kernels._arrays import F64s, I64s
from ._quadrature import nodes

#: Windows and Fourier series are cut where what is left is below exp(-37), or 1e-16.
_CUT = 37.0
_BATCH_CELLS = 1 << 19


def _fourier_terms(trials: tuple[int, int], chances: F64s, length: int, first: I64s) -> Any:
    """For each row of chances, the transformed probabilities of `length` totals from `first`."""
    variance = (chances * (1 - chances)) @ trials
    angles = np.arange(length // 2 + 1) * (2 * np.pi / length)
    angles = angles[2 * variance.min() * np.sin(angles / 2) ** 2 < _CUT]
    sine, half = np.sin(angles), np.sin(angles / 2) ** 2
    log_size, phase, origin = np.zeros(()), np.zeros(()), first.astype(np.float64)
    for count, chance in zip(trials, chances.T, strict=True):
        # Count the failures where they are the fewer, so that phases stay small and precise.
        origin -= count * (chance > 0.5)
        sign, rare = np.where(chance > 0.5, 1, -1)[:, None], np.minimum(chance, 1 - chance)[:, None]
        log_size = log_size + count / 2 * np.log1p((-4 * rare * (1 - rare) * half).clip(2**-53 - 1))
        phase = phase + sign * count * np.arctan2(rare * sine, 1 - 2 * rare * half)
    return np.exp(log_size + 1j * (phase + origin[:, None] * angles))


def positive_ranks(model: Model, positives: int, negatives: int, *, pooled: bool = False) -> F64s:
    """P(a positive has rank r), for r from 1 to N.

    If `pooled`, neighbouring nodes share a window and so one transform. That is several times
    faster for large N and as accurate, but it rounds differently.
    """
    tpr, fpr, weight = nodes(model, positives, negatives)
    trials, chances = (positives - 1, negatives), np.stack([tpr, fpr], 1)
    deviation = np.sqrt((chances * (1 - chances)) @ trials)
    # Bernstein's inequality bounds the tails, also where they are Poisson's.
    reach = _CUT / 3 + np.sqrt(_CUT**2 / 9 + 2 * _CUT * deviation**2)
    lengths = 2 ** np.ceil(np.log2(2 * reach + 2)).astype(np.int64)
    first = np.rint(chances @ trials).astype(np.int64) - lengths // 2
    if pooled:
        first -= first % (lengths // 4)
        lengths += lengths // 4
    margin = int(lengths.max())
    total = np.zeros(positives + negatives + 2 * margin)
    for length in np.unique(lengths).tolist():
        chosen = np.flatnonzero(lengths == length)
        batches = len(chosen) * length // (_BATCH_CELLS * (16 if pooled else 1)) + 1
        for batch in np.array_split(chosen, min(len(chosen), batches)):
            terms, starts = (
                _fourier_terms(trials, chances[batch], length, first[batch]),
                first[batch],
            )
            if pooled:
                heads = np.flatnonzero(np.diff(starts, prepend=starts[0] - 1))
                terms, starts = np.add.reduceat(terms * weight[batch, None], heads), starts[heads]
            windows = fft.irfft(terms, length)
            if not pooled:
                windows *= weight[batch, None]
            for start, window in zip((starts + margin).tolist(), windows, strict=True):
                total[start : start + length] += window
    law = total[margin:-margin].clip(0, 1 / positives)
    if len(last := law[model.listed(len(law)) :]):
        last[:] = last.mean()  # They tie, and a tie is counted in a random order.
    return law


def negative_ranks(positive: F64s, positives: int, negatives: int) -> F64s:
    """The negatives' distribution, since every rank holds one observation."""
    return ((1 - positives * positive) / negatives).clip(0)
