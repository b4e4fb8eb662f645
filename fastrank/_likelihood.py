"""The likelihood fuser's tables: minus the log of P₊(rank) / P₋(rank), in fixed point."""

import collections
import functools
from collections.abc import Mapping

import numpy as np

from ._errors import InputError, nearest_count, whole
from ._fusers import Fuser
from ._limits import MAX_EXACT_OBSERVATIONS
from ._quadrature import Model, models_of
from ._rank_law import negative_ranks, positive_ranks
from ._scenario import Scenario
from .kernels._arrays import F64s, I64s, U32s

#: Each probability is at least this share of the 1/N that chance would give.
FLOOR = 1e-6
_BITS = 32
_CHANCE = Model("binormal", 0.5)
_remembered_ranks = functools.lru_cache(64)(positive_ranks)


def _masses(mixture: Mapping[Model, float], positives: int, negatives: int) -> F64s:
    """(P₊, P₋) by rank, for a model drawn from a mixture."""
    size = positives + negatives
    ranks = _remembered_ranks if size <= 20_000 else positive_ranks  # Designs repeat their models.
    positive = np.zeros(size)
    for model, weight in mixture.items():
        positive += weight * (1 / size if model == _CHANCE else ranks(model, positives, negatives))
    return np.stack([positive, negative_ranks(positive, positives, negatives)])


def _assumed(fuser: Fuser) -> dict[Model, float]:
    good, fraction = (
        Model("binormal", fuser.parameters["auc"]),
        fuser.parameters["good_fraction"] or 1,
    )
    return {_CHANCE: 1} if good == _CHANCE else {good: fraction, _CHANCE: 1 - fraction}


def _counts(fuser: Fuser, size: int) -> tuple[int, int]:
    """The assumed class sizes, with at least one of each so that a small batch can be fused."""
    positives = max(min(nearest_count(fuser.parameters["prevalence"], size), size - 1), 1)
    return positives, size - positives


def _fixed_point(masses: F64s, size: int) -> F64s:
    positive, negative = masses.clip(FLOOR / size)
    return np.asarray(np.rint(np.log(negative / positive) * 2.0**_BITS))


def scenario_table(fuser: Fuser, scenario: Scenario) -> F64s:
    """The table by rank in a simulation. What the fuser does not assume is the scenario's."""
    size = scenario.observations
    tally = collections.Counter(models_of(scenario))
    mixture = {model: count / scenario.models for model, count in tally.items()}
    counts = scenario.positives, scenario.negatives
    masses = _masses(
        _assumed(fuser) if fuser.parameters["auc"] else mixture,
        *(_counts(fuser, size) if fuser.parameters["prevalence"] else counts),
    )
    return np.concatenate([[0], _fixed_point(masses, size)])


def assumed_masses(fuser: Fuser, size: int) -> F64s:
    """(P₊, P₋) by rank for `size` real observations, from the fuser's own assumptions."""
    if fuser.parameters["auc"] is None or fuser.parameters["prevalence"] is None:
        raise InputError(
            "on real scores the likelihood fuser needs its assumptions, as in "
            "likelihood(auc=0.9, good_fraction=0.6, prevalence=0.02)"
        )
    whole(f"the number of rows for {fuser}", size, 1, MAX_EXACT_OBSERVATIONS)
    return np.ones((2, 1)) if size == 1 else _masses(_assumed(fuser), *_counts(fuser, size))


def tied_tables(masses: F64s, doubled_ranks: U32s) -> I64s:
    """Each model's table by doubled midrank, as (models, 2 N + 2), given its (models, N) ranks.

    A tie takes the mean probabilities of the ranks that it spans. A place between two ranks,
    where a new observation may fall, takes the mean of both.
    """
    size = masses.shape[1]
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
