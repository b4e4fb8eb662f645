"""The large job: 50 positives among very many negatives, and `recall@200` under five fusers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

import fastrank as fr

from .rivals import Outcome

POSITIVES, CORRELATION, TOP = 50, 0.4, 200
AUC = (0.99, 0.995, 0.999, 0.998, 0.98, 0.9995)
FUSERS = ("min", "avg", "minavg", "rrf", "product")
METRIC = f"recall@{TOP}"

Floats = NDArray[Any]


def scenario(negatives: float, **changes: Any) -> fr.Scenario:
    """The large job's scenario."""
    return fr.Scenario(POSITIVES, int(negatives), AUC, correlation=CORRELATION, **changes)


def dense(positives: int, negatives: int, auc: Sequence[float], replicates: int) -> Outcome:
    """Fastrank's `dense`, called as the baselines are. It gives the fusers' recalls."""
    large = fr.Scenario(positives, negatives, auc, correlation=CORRELATION)
    options: dict[str, Any] = {"fusers": FUSERS, "metrics": [METRIC], "seed": 1, "threads": 1}
    result = fr.simulate(large, replicates, method="dense", bins="ranks", **options)
    return result.positive_counts, result.metric(METRIC)[:, len(auc) :]


def _recall(values: Floats, positives: int) -> float:
    """The share of the positives, which come first, among the lowest values. Ties are shared."""
    top = np.partition(values, TOP - 1)[:TOP]
    cut, own = top[-1], values[:positives]
    room = (TOP - np.count_nonzero(top < cut)) / np.count_nonzero(values == cut)
    return float(((own < cut).sum() + room * (own == cut).sum()) / positives)


def _doubled_midranks(values: NDArray[np.int32]) -> NDArray[np.int32]:
    counts = np.bincount(values).astype(np.int32)
    return np.asarray((2 * counts.cumsum(dtype=np.int32) - counts)[values])


def numpy_dense(positives: int, negatives: int, auc: Sequence[float], replicates: int) -> Outcome:
    """The fastest that we can make NumPy at drawing and ranking everything.

    Scores are float32, and share one normal to be correlated. Each is packed with its observation,
    since `sort` is far quicker than `argsort`. A recall needs only a partition of the fused values.
    Unlike fastrank, this does not find the AUCs too.
    """
    size, generator = positives + negatives, np.random.Generator(np.random.SFC64(1))
    counts, recalls = np.zeros((len(auc), size), np.int64), np.empty((replicates, len(FUSERS)))
    places, ranks = np.arange(size, dtype=np.int32), np.empty((len(auc), size), np.int32)
    for row in recalls:
        common = generator.standard_normal(size, np.float32) * np.float32(CORRELATION**0.5)
        for own, count, shift in zip(ranks, counts, ndtri(auc) * 2**0.5, strict=True):
            scores = generator.standard_normal(size, np.float32)
            scores *= (1 - CORRELATION) ** 0.5
            scores += common
            scores[:positives] += shift
            scores *= -(2.0**27)
            packed = np.empty((size, 2), np.int32)
            packed[:, 0], packed[:, 1] = places, scores
            packed.view(np.int64).reshape(-1).sort()
            own[packed[:, 0]] = places
            count[own[:positives]] += 1
        lowest, total = ranks.min(0), ranks.sum(0, np.int32)
        both = _doubled_midranks(lowest) + _doubled_midranks(total)
        reciprocals, product = np.zeros(size, np.float32), np.ones(size)
        for own in ranks:
            reciprocals -= 1 / (own.astype(np.float32) + 61)
            product *= own + 1
        row[:] = [_recall(v, positives) for v in (lowest, total, both, reciprocals, product)]
    return counts, recalls


def _values(ranks: Floats) -> list[Floats]:
    """The values under `min`, `avg`, `rrf` and `product` of (models, ...) ranks."""
    return [ranks.min(0), ranks.sum(0), -(1 / (60 + ranks)).sum(0), ranks.prod(0)]


def _along(rng: np.random.Generator, root: Floats, slopes: Floats, distances: Floats) -> Floats:
    """Correlated (models, ...) normals, given (directions, ...) distances along directions."""
    points = rng.standard_normal((*distances.shape, len(root)), np.float32)
    axes = slopes.reshape(len(slopes), *[1] * (distances.ndim - 1), -1)
    points += (distances - (points * axes).sum(-1))[..., None] * axes
    return np.asarray(np.moveaxis(points @ root.T, -1, 0))


def _ranks_among(values: Floats, weights: Floats, bank: Floats, bank_weights: Floats) -> Floats:
    """The ranks of (replicates, rows) values among those of their replicate and a bank's."""
    order, bank_order = values.argsort(), bank.argsort()
    ordered = np.take_along_axis(values, order, 1)
    banked = np.append(0, bank_weights[bank_order].cumsum())[bank[bank_order].searchsorted(ordered)]
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, np.take_along_axis(weights, order, 1).cumsum(1) + banked, 1)
    return ranks


def numpy_thinned(negatives: int, runs: int, seed: int = 1) -> Floats:
    """The fastest that we can make NumPy at thinning. It gives (runs, 32, fusers) recalls.

    As in fastrank, each replicate has its own positives and heads, and a run of 32 shares one bank
    and spreads its positives on a lattice. This knows the directions that suit the large job, so it
    needs no tuner, and one bank serves all five fusers. It ignores ties, and finds no AUC.
    """
    rng, models, head, run = np.random.default_rng(seed), len(AUC), 150, 32
    root = np.linalg.cholesky(CORRELATION + (1 - CORRELATION) * np.eye(models)).astype(np.float32)
    axes = np.vstack([root, root.sum(0) / np.linalg.norm(root.sum(0))])
    threshold, reach = -ndtri(head / negatives), -ndtri(1e-3 / negatives)
    lattice = np.arange(run)[:, None, None] * np.array([1, 23, 13, 25, 5, 29]) / run
    recalls = np.empty((runs, run, len(FUSERS)))
    for out in recalls:
        uniforms = 1 - abs(2 * ((lattice + rng.random((POSITIVES, models))) % 1) - 1)
        positive = np.moveaxis(ndtri(uniforms) @ root.T + ndtri(AUC) * 2**0.5, -1, 0)
        arrivals = rng.standard_exponential((models, run, head + 50)).cumsum(-1)
        heads = _along(rng, root, axes[:-1], -ndtri(arrivals / negatives))
        kept = (heads.argmax(0) == np.arange(models)[:, None, None]) & (arrivals < head)
        held = np.concatenate([positive, *heads.swapaxes(0, 1)], -1)
        weights = np.concatenate([np.ones((run, POSITIVES)), *kept], -1)

        bank = _along(rng, root, axes, rng.uniform(-1, reach, (models + 1, 2000))).reshape(
            models, -1
        )
        distances = np.vstack([bank, bank.sum(0) / np.linalg.norm(root.sum(0))])
        inside = (distances > -1) & (distances < reach)
        density = (np.exp(distances**2 / 2) * inside).sum(0) * (2 * np.pi) ** 0.5 / (reach + 1)
        bank_weights = negatives / 2000 / density * (bank.max(0) < threshold)

        counted = weights * ((held > threshold) | (np.arange(held.shape[-1]) < POSITIVES))
        order, ranks = (-held).argsort(), np.empty(held.shape)
        np.put_along_axis(ranks, order, np.take_along_axis(counted, order, -1).cumsum(-1), -1)
        ranks += np.maximum(negatives * ndtr(-held) - head, 0)
        banked = _values(negatives * ndtr(-bank.astype(float)) + POSITIVES / 2)
        fused = [
            _ranks_among(values, weights, of_bank, bank_weights)
            for values, of_bank in zip(_values(ranks), banked, strict=True)
        ]
        # The bank's ranks by `min` and by `avg` are those among the first replicate's rows.
        first = np.append(weights[0], bank_weights)[None]
        sides = [
            _ranks_among(np.append(values[0], of_bank)[None], first, first[0, :0], first[0, :0])
            for values, of_bank in zip(_values(ranks[:, :1])[:2], banked, strict=False)
        ]
        blended = (sides[0] + sides[1])[0, weights.shape[1] :]
        fused.insert(2, _ranks_among(fused[0] + fused[1], weights, blended, bank_weights))
        out[:] = np.mean([each[:, :POSITIVES] <= TOP for each in fused], -1).T
    return recalls
