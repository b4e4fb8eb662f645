"""The families that a scenario can name for all its models at once."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .curves import Binormal, Curve, Exponential, Observed, Resampled


class Family(NamedTuple):
    """A kind of curve, and what a scenario of such curves takes."""

    #: Makes a model's curve from its AUC and spread, or from its observed segments.
    curve: Callable[[Any, float], Curve]
    takes: tuple[str, ...]  # the arguments of Scenario that only some families have
    keeps_rows: bool = False  # whether it draws whole rows, ties and all


_OF_SMOOTH = "subtypes", "negative_subtypes", "correlation", "copula_df", "skew"
FAMILIES = {
    "binormal": Family(Binormal.of, (*_OF_SMOOTH, "spread")),
    "exponential": Family(lambda auc, _: Exponential(auc), _OF_SMOOTH),
    "empirical": Family(
        lambda segments, _: Observed(segments), ("scores", "segments", "correlation", "copula_df")
    ),
    "resampled": Family(lambda segments, _: Resampled(segments), ("scores",), keeps_rows=True),
}
#: The family of a scenario that names none: with AUCs, with `segments`, and with each model given.
DEFAULT_FAMILY, SEGMENTS_FAMILY, DESCRIBED = "binormal", "empirical", "described"
