"""The likelihood fuser's tables: minus the log of P₊(rank) / P₋(rank), in fixed point."""

import collections
import threading
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np

from .._base.checks import checked_integer, nearest_count
from .._base.errors import InputError
from .._base.limits import MAX_EXACT_OBSERVATIONS
from .._base.preparing import preparing
from .._model.curves import Binormal
from .._model.resolved import ResolvedModel
from .._model.scenario import Scenario, models_of
from ..kernels._arrays import F64s, I64s, U32s
from ..kernels._pass.knots import octave_knots

#: Each probability is at least this share of the 1/N that chance would give.
FLOOR = 1e-6
_BITS = 32
_BINS_A_SIDE = 250
_CHANCE = ResolvedModel(((1.0, Binormal.of(0.5)),))
#: The faster way is for laws of over this many ranks each and in all. It rounds differently, so
#: changing these would change the bits that a seed gives.
_MERGED_RANKS, _MERGED_TOTAL = 50_000, 2_000_000
_KEPT_LAWS, _KEPT_BYTES = 64, 64 << 20
_LAWS: dict[Hashable, F64s] = {}
_LOCK = threading.Lock()

Assumptions = Mapping[str, Any]


def _remembered(key: Hashable, make: Callable[[], F64s]) -> F64s:
    """Keep the latest laws, since calls and design points repeat their models."""
    with _LOCK:
        law = _LAWS.pop(key, None)
    law = make() if law is None else law
    with _LOCK:
        _LAWS[key] = law
        while len(_LAWS) > _KEPT_LAWS or sum(kept.nbytes for kept in _LAWS.values()) > _KEPT_BYTES:
            del _LAWS[next(iter(_LAWS))]
    return law


def _masses(mixture: Mapping[ResolvedModel, float], positives: int, negatives: int) -> F64s:
    """(P₊, P₋) by rank, for a model drawn from a mixture."""
    from ..exact._rank_law import negative_ranks, positive_ranks  # Loads SciPy.

    size = positives + negatives
    merged = size > _MERGED_RANKS and len(mixture.keys() - {_CHANCE}) * size > _MERGED_TOTAL

    def mixed() -> F64s:
        total = np.zeros(size)
        for done, (model, weight) in enumerate(mixture.items()):
            preparing(f"likelihood table, model {done + 1:,} of {len(mixture):,}")
            law = partial(positive_ranks, model, positives, negatives, merged=merged)
            key = model, positives, negatives, merged
            total += weight * (1 / size if model == _CHANCE else _remembered(key, law))
        return total

    positive = _remembered((*mixture.items(), positives, negatives), mixed)
    return np.stack([positive, negative_ranks(positive, positives, negatives)])


def _assumed(assumed: Assumptions) -> dict[ResolvedModel, float]:
    good = ResolvedModel(((1.0, Binormal.of(assumed["auc"])),))
    fraction = assumed["good_fraction"] or 1
    return {_CHANCE: 1} if good == _CHANCE else {good: fraction, _CHANCE: 1 - fraction}


def _counts(assumed: Assumptions, size: int) -> tuple[int, int]:
    """The assumed class sizes, with at least one of each so that a small batch can be fused."""
    positives = max(min(nearest_count(assumed["prevalence"], size), size - 1), 1)
    return positives, size - positives


def _fixed_point(masses: F64s, size: int) -> F64s:
    positive, negative = masses.clip(FLOOR / size)
    return np.asarray(np.rint(np.log(negative / positive) * 2.0**_BITS))


def check_suits(assumed: Assumptions, scenario: Scenario) -> None:
    """Refuse a simulation that the fuser cannot serve."""
    if not assumed["auc"] and not all(model.solvable for model in models_of(scenario)):
        raise InputError(
            "likelihood needs exact rank distributions, which cover one of ratings, top and "
            "resampled rows; state what it is to assume, as in likelihood(auc=0.9)"
        )
    if assumed["good_fraction"] and not assumed["auc"]:
        raise InputError("likelihood with a good_fraction needs the auc of the good models too")


def _population(
    assumed: Assumptions, size: int, scenario: Scenario | None
) -> tuple[dict[ResolvedModel, float], int, int]:
    """The mixture of models and the class sizes. What is not assumed is the scenario's."""
    if assumed["auc"] and assumed["prevalence"]:
        return _assumed(assumed), *_counts(assumed, size)
    if scenario is None:
        raise InputError(
            "on real scores the likelihood fuser needs its assumptions, as in "
            "likelihood(auc=0.9, good_fraction=0.6, prevalence=0.02)"
        )
    every, names = models_of(scenario), scenario.names or ()
    wanted = assumed.get("models") or range(1, len(every) + 1)
    models = [every[names.index(m) if isinstance(m, str) else m - 1] for m in wanted]
    mixture = {model: count / len(models) for model, count in collections.Counter(models).items()}
    counts = scenario.positives, scenario.negatives
    return (
        _assumed(assumed) if assumed["auc"] else mixture,
        *(_counts(assumed, size) if assumed["prevalence"] else counts),
    )


def scenario_table(assumed: Assumptions, scenario: Scenario) -> F64s:
    """The table by rank in a simulation."""
    size = scenario.observations
    if size > MAX_EXACT_OBSERVATIONS:
        raise InputError(
            f'past {MAX_EXACT_OBSERVATIONS:,} observations, likelihood needs method="thinned"'
        )
    masses = _masses(*_population(assumed, size, scenario))
    return np.concatenate([[0], _fixed_point(masses, size)])


def knots(assumed: Assumptions, size: float, scenario: Scenario | None) -> F64s:
    """The table at knots from the top, and then from the bottom, by way of exact bins."""
    from ..exact._rank_law import binned_positive_ranks  # Loads SciPy.

    size = max(round(size), 2)
    mixture, positives, negatives = _population(assumed, size, scenario)
    depths = np.geomspace(1, size / 2 + 1, _BINS_A_SIDE).astype(np.int64)
    edges = np.unique([*depths, *(size + 2 - depths)])
    shares = sum(
        weight * binned_positive_ranks(model, positives, negatives, edges)
        for model, weight in mixture.items()
    )
    positive = shares / np.diff(edges)
    entries = _fixed_point(np.stack([positive, (1 - positives * positive) / negatives]), size)
    middles, doubled = edges[:-1] + edges[1:] - 1, octave_knots(size + 1)
    return np.interp([doubled, 2 * size + 2 - doubled], middles, entries)


def observed_tables(assumed: Assumptions, doubled_ranks: U32s) -> I64s:
    """Each model's table by doubled midrank, as (models, 2 N + 2), given its (models, N) ranks.

    A tie takes the mean probabilities of the ranks that it spans. A place between two ranks,
    where a new observation may fall, takes the mean of both.
    """
    size = checked_integer(
        "the number of rows for likelihood", doubled_ranks.shape[1], 1, MAX_EXACT_OBSERVATIONS
    )
    population = _population(assumed, size, None)
    masses = np.ones((2, 1)) if size == 1 else _masses(*population)
    places = np.arange(2 * size + 2)
    sides = [masses[:, (rank - 1).clip(0, size - 1)] for rank in (places // 2, (places + 1) // 2)]
    untied = _fixed_point((sides[0] + sides[1]) / 2, size).astype(np.int64)
    tables = np.tile(untied, (len(doubled_ranks), 1))
    for table, ranks in zip(tables, doubled_ranks, strict=True):
        spans = np.bincount(ranks)
        midranks = np.flatnonzero(spans)
        spans = spans[midranks]
        means = np.add.reduceat(masses, spans.cumsum() - spans, axis=1) / spans
        table[midranks] = _fixed_point(means, size)
    return tables
