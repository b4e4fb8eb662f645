"""Scenarios calibrated on labelled scores."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from .._base.checks import choice, share, whole
from .._base.containers import fits_float64
from .._base.errors import InputError
from .._base.limits import MAX_MODELS, MAX_OBSERVATIONS
from .._model.families import FAMILIES
from .._model.scenario import Scenario
from .._model.sizes import class_sizes
from .._model.traits import SPREAD_RANGE
from .._observed.inputs import checked_labelled
from .._observed.measures import measure_ranks
from .._observed.ranking import doubled_ranks, midranks
from ..kernels._arrays import F64s, U32s

#: What is assumed, where few positives are labelled, counts as much as this many of them.
PRIOR_POSITIVES = 5
#: The family that draws the rows themselves.
ROWS = next(name for name, family in FAMILIES.items() if family.keeps_rows)


class Ranked(NamedTuple):
    """Labelled rows, as doubled ranks (models, N)."""

    labels: NDArray[np.bool_]
    ranks: U32s
    scores: F64s | None = None  # (models, N), if floats hold them and none is missing

    @property
    def counts(self) -> tuple[int, int]:
        """The positives and the negatives."""
        positives = int(self.labels.sum())
        return positives, len(self.labels) - positives


def ranked(labels: Any, scores: Any, positive: Any, missing: str) -> Ranked:
    """Check and rank labelled scores."""
    data = checked_labelled(labels, scores, positive, missing).complete()
    whole("the number of models (columns)", data.scores.models, 1, MAX_MODELS)
    scores = data.scores
    plain = scores.absent is None and all(map(fits_float64, scores.columns))
    floats = np.array(scores.columns, np.float64) if plain else np.array(np.nan)
    return Ranked(data.labels, doubled_ranks(scores), floats if np.isfinite(floats).all() else None)


def target_counts(data: Ranked, prevalence: Any, observations: Any) -> tuple[int, int]:
    """The class sizes to simulate: the data's, but for what is given."""
    if prevalence is None and observations is None:
        return data.counts
    size = len(data.labels)
    prevalence = data.counts[0] / size if prevalence is None else share("prevalence", prevalence)
    if observations is not None:
        size = whole("observations", observations, 2, MAX_OBSERVATIONS)
    try:
        return class_sizes({"observations": size, "prevalence": prevalence})
    except InputError as error:
        raise InputError(f"{error}; ask for more observations (--observations)") from None


def _reranked(ranks: U32s) -> F64s:
    """Midranks among these columns alone."""
    return np.array([midranks(~row) for row in ranks]) / 2


def _latent_correlation(ranks: U32s) -> F64s:
    """The correlation of one class's normal scores. A constant model has none."""
    normal = ndtri(_reranked(ranks) / (ranks.shape[1] + 1))
    normal -= normal.mean(1, keepdims=True)
    length = np.linalg.norm(normal, axis=1, keepdims=True)
    normal /= np.where(length > 1e-9, length, np.inf)
    matrix: F64s = normal @ normal.T
    np.fill_diagonal(matrix, 1)
    return matrix


def fitted_correlation(data: Ranked) -> dict[str, F64s]:
    """Each class's matrix. Few positives say little, so theirs leans on the negatives'."""
    positive, negative = (
        _latent_correlation(data.ranks[:, s]) for s in (data.labels, ~data.labels)
    )
    trust = data.counts[0] / (data.counts[0] + PRIOR_POSITIVES)
    return {"positive": trust * positive + (1 - trust) * negative, "negative": negative}


def _fitted_spread(data: Ranked) -> F64s:
    """The positives' standard deviation on the negatives' normal scale, leaning on 1."""
    positives, negatives = data.counts
    above = _reranked(data.ranks)[:, data.labels] - _reranked(data.ranks[:, data.labels])
    squares = positives * ndtri((above + 0.5) / (negatives + 1)).var(1)
    variance = (squares + PRIOR_POSITIVES) / (positives - 1 + PRIOR_POSITIVES)
    return np.asarray(np.sqrt(variance).clip(*SPREAD_RANGE))


def fitted_scenario(data: Ranked, family: str, counts: tuple[int, int]) -> Scenario:
    """See `Scenario.fit`."""
    takes = FAMILIES[family := choice("family", family, FAMILIES)].takes
    given: dict[str, Any] = (
        {"correlation": fitted_correlation(data)} if "correlation" in takes else {}
    )
    if "scores" in takes:
        scores = (~data.ranks if data.scores is None else data.scores).T
        classes = {"positive": scores[data.labels], "negative": scores[~data.labels]}
        return Scenario(*counts, scores=classes, family=family, **given)
    # Perfect separation is read as half a pair out of order, since no normal shift gives it.
    margin = max(0.5 / (data.counts[0] * data.counts[1]), 1e-12)
    auc = measure_ranks(data.ranks, data.labels, ["auc"])[0].clip(margin, 1 - margin)
    spread = _fitted_spread(data) if "spread" in takes else 1.0
    return Scenario(*counts, auc, family=family, spread=spread, **given)
