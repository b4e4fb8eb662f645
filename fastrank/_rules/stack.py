"""The stack: a weighted sum of the ranks' normal scores, with weights learned from labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.errors import InputError
from .._model.scenario import Scenario
from ..kernels._arrays import F64s, I64s, U32s
from ..kernels._pass.knots import octave_knots

#: Normal scores are within ±8, so a table stays within 2³¹ and a weighted sum within 2⁶¹.
_SCORE_BITS = 28

Parameters = Mapping[str, Any]


def normal_scores(doubled_ranks: Any, size: float) -> F64s:
    """The normal quantile of each rank among `size` rows, highest for rank 1."""
    from scipy.special import ndtri

    return np.asarray(-ndtri(doubled_ranks / (2 * size + 2)))


def check_learned(asked: Parameters, scenario: Scenario | None = None) -> None:
    """Refuse a stack that has no weights yet."""
    if asked["weights"] is None:
        raise InputError(
            'stack needs weights: learn them with Fusion.fit(scores, "stack", labels=...), '
            "fastrank fuse --label or advise, or give them, as in stack(weights=[2, -0.5, 1])"
        )


def _fixed_point(doubled_ranks: Any, size: int) -> F64s:
    return np.asarray(np.rint(-normal_scores(doubled_ranks.clip(1), size) * 2.0**_SCORE_BITS))


def scenario_table(asked: Parameters, scenario: Scenario) -> F64s:
    """Minus the normal score of each rank."""
    return _fixed_point(2 * np.arange(scenario.observations + 1), scenario.observations)


def observed_table(asked: Parameters, doubled_ranks: U32s) -> I64s:
    """Minus the normal score of each doubled midrank."""
    check_learned(asked)
    size = doubled_ranks.shape[1]
    return _fixed_point(np.arange(2 * size + 2), size).astype(np.int64)


def knots(asked: Parameters, size: float, scenario: Scenario | None) -> F64s:
    """Minus the normal score at knots from the top, and then from the bottom."""
    from scipy.special import ndtri

    check_learned(asked)
    shares = octave_knots(size + 1) / (2 * size + 2)
    top = ndtri(shares) * 2.0**_SCORE_BITS
    return np.stack([top, -top])
