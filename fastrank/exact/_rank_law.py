"""The exact distribution of a positive's rank.

Given its score, the observations above a positive are the sum of two binomials. That sum's
few non-negligible Fourier terms give its probabilities on a window about its mean.
"""

from typing import Any

import numpy as np
from scipy import fft

from .._model.resolved import ResolvedModel
from ..kernels._arrays import F64s, I64s
from ._quadrature import CUT, adaptive_nodes, nodes, tail_length

_BATCH_CELLS = 1 << 19
#: On a window of twice the `tail_length`, no Fourier term beyond these is above exp(-CUT).
_MOST_TERMS = 53
_BATCH_CUTS = 128


def _fourier_terms(trials: tuple[int, int], chances: F64s, angles: F64s, first: I64s) -> Any:
    """For each row of chances, the transform at some angles of the totals counted from `first`."""
    sine, half = np.sin(angles), np.sin(angles / 2) ** 2
    log_size, phase, origin = np.zeros(()), np.zeros(()), first.astype(np.float64)
    for count, chance in zip(trials, chances.T, strict=True):
        # Count the failures where they are the fewer, so that phases stay small and precise.
        origin -= count * (chance > 0.5)
        sign, rare = np.where(chance > 0.5, 1, -1)[:, None], np.minimum(chance, 1 - chance)[:, None]
        log_size = log_size + count / 2 * np.log1p((-4 * rare * (1 - rare) * half).clip(2**-53 - 1))
        phase = phase + sign * count * np.arctan2(rare * sine, 1 - 2 * rare * half)
    return np.exp(log_size + 1j * (phase + origin[:, None] * angles))


def positive_ranks(
    model: ResolvedModel, positives: int, negatives: int, *, merged: bool = False
) -> F64s:
    """P(a positive has rank r), for r from 1 to N.

    If `merged`, neighbouring nodes share a window and so one transform. That is several times
    faster for large N and as accurate, but it rounds differently.
    """
    tpr, fpr, weight = nodes(model, positives, negatives)
    trials, chances = (positives - 1, negatives), np.stack([tpr, fpr], 1)
    variance = (chances * (1 - chances)) @ trials
    lengths = 2 ** np.ceil(np.log2(2 * tail_length(variance) + 2)).astype(np.int64)
    first = np.rint(chances @ trials).astype(np.int64) - lengths // 2
    if merged:
        first -= first % (lengths // 4)
        lengths += lengths // 4
    margin = int(lengths.max())
    total = np.zeros(positives + negatives + 2 * margin)
    for length in np.unique(lengths).tolist():
        chosen = np.flatnonzero(lengths == length)
        batches = len(chosen) * length // (_BATCH_CELLS * (16 if merged else 1)) + 1
        for batch in np.array_split(chosen, min(len(chosen), batches)):
            angles = np.arange(length // 2 + 1) * (2 * np.pi / length)
            angles = angles[2 * variance[batch].min() * np.sin(angles / 2) ** 2 < CUT]
            starts = first[batch]
            terms = _fourier_terms(trials, chances[batch], angles, starts)
            if merged:
                heads = np.flatnonzero(np.diff(starts, prepend=starts[0] - 1))
                terms, starts = np.add.reduceat(terms * weight[batch, None], heads), starts[heads]
            windows = fft.irfft(terms, length)
            if not merged:
                windows *= weight[batch, None]
            for start, window in zip((starts + margin).tolist(), windows, strict=True):
                total[start : start + length] += window
    law = total[margin:-margin].clip(0, 1 / positives)
    if len(last := law[model.listed(len(law)) :]):
        last[:] = last.mean()  # They tie, and a tie is counted in a random order.
    return law


def _within(model: ResolvedModel, positives: int, negatives: int, cuts: I64s) -> F64s:
    """P(a positive has at most rank k), for some rising k, if the model ranks everything."""
    tpr, fpr, weight = adaptive_nodes(model, positives, negatives, cuts)
    trials, chances = (positives - 1, negatives), np.stack([tpr, fpr], 1)
    variance = (chances * (1 - chances)) @ trials
    half = np.ceil(tail_length(variance)).astype(np.int64) + 1
    first, length = np.rint(chances @ trials).astype(np.int64) - half, 2 * half + 1
    # For each cut and node, this many totals of the node's window leave a positive within the cut.
    counted = cuts[:, None] - first
    cut, node = np.nonzero((counted > 0) & (counted < length))
    used, place = np.unique(node, return_inverse=True)
    angles = np.arange(1, _MOST_TERMS + 1)[:, None] * (2 * np.pi / length[used])
    needed = (angles < np.pi) & (2 * variance[used] * np.sin(angles / 2) ** 2 < CUT)
    owner, terms = used[needed.nonzero()[1]], np.zeros(angles.shape, complex)
    found = _fourier_terms(trials, chances[owner], angles[needed, None], first[owner])
    terms[needed] = found[:, 0] / np.expm1(1j * angles[needed])
    # Adding up the inverse transform over those totals gives a geometric series for each term.
    turn = np.exp(1j * angles[0, place] * counted[cut, node])
    series = turn * np.polynomial.polynomial.polyval(turn, terms[:, place], tensor=False)
    partly = (counted[cut, node] + 2 * (series - terms.sum(0)[place]).real) / length[node]
    return np.asarray(
        (counted >= length) @ weight + np.bincount(cut, partly * weight[node], len(cuts))
    )


def recall_at(model: ResolvedModel, positives: int, negatives: int, cuts: I64s) -> F64s:
    """P(a positive has at most rank k), for any k, in a time that hardly depends on N."""
    size = positives + negatives
    listed = model.listed(size)
    distinct, place = np.unique(cuts.clip(max=listed), return_inverse=True)
    batches = np.array_split(distinct, len(distinct) // _BATCH_CUTS + 1)
    found = np.concatenate([_within(model, positives, negatives, batch) for batch in batches])[
        place
    ]
    # The observations that a model does not list tie, and a tie is counted in a random order.
    found += (1 - found) * (cuts - listed).clip(0) / max(size - listed, 1)
    return np.asarray(found.clip(0, np.minimum(cuts / positives, 1)))


def binned_positive_ranks(
    model: ResolvedModel, positives: int, negatives: int, edges: I64s
) -> F64s:
    """P(a positive's rank lies in each bin), given the bins' edges from 1 to N + 1."""
    shares = np.diff(recall_at(model, positives, negatives, edges - 1))
    return np.asarray(shares.clip(0, np.diff(edges) / positives))


def negative_ranks(positive: F64s, positives: int, negatives: int, widths: Any = 1) -> F64s:
    """The negatives' distribution over bins of some widths, as each rank holds one observation."""
    return np.asarray((widths - positives * positive) / negatives).clip(0)
