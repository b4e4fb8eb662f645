"""One population of positives and negatives, and the models that score it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._base.checks import choice, listed, real, share, whole
from .._base.errors import InputError
from .._base.limits import MAX_MODELS, MAX_OBSERVATIONS
from .correlation import Correlation, PerClass, checked_correlation, per_class
from .empirical import Segments, checked_segments, segments_auc, segments_of
from .families import Model

FAMILIES = ("binormal", "exponential", "empirical")
_DEFAULTS = {"correlation": 0.0, "family": "binormal", "spread": 1.0, "segments": None}
SPREAD_RANGE = 0.05, 20.0


@dataclass(frozen=True, init=False, repr=False, slots=True)
class Scenario:
    """Class sizes, and the AUC of each model that scores them.

    Args:
        positives: The number of positive observations.
        negatives: The number of negative observations.
        auc: Each model's expected AUC, or one number for one model.
        correlation: Between the models' latent normal scores within a class: one number, a
            matrix, or `{"positive": ..., "negative": ...}` with either for each class.
        family: `"binormal"`, `"exponential"` (proportional hazards) or `"empirical"`.
        spread: For binormal scores, the positives' standard deviation over the negatives':
            one number, or one for each model.
        scores: For the empirical family, in place of `auc`: observed scores as
            `{"positive": (rows, models), "negative": (rows, models)}`.
        segments: What is kept of `scores`: each model's ROC curve, as the counts of
            (positives, negatives) on each straight stretch.

    >>> Scenario(positives=20, negatives=980, auc=[0.9, 0.5]).observations
    1000
    """

    positives: int
    negatives: int
    auc: tuple[float, ...]
    correlation: Correlation
    family: str
    spread: float | tuple[float, ...]
    segments: tuple[Segments, ...] | None

    def __init__(
        self,
        positives: int,
        negatives: int,
        auc: Any = None,
        *,
        correlation: Any = 0.0,
        family: str | None = None,
        spread: Any = 1.0,
        scores: Any = None,
        segments: Any = None,
    ) -> None:
        positives = whole("positives", positives, 1, MAX_OBSERVATIONS)
        negatives = whole("negatives", negatives, 1, MAX_OBSERVATIONS)
        whole("positives + negatives", positives + negatives, 2, MAX_OBSERVATIONS)
        observed = scores is not None or segments is not None
        family = choice("family", family or ("empirical" if observed else "binormal"), FAMILIES)
        if observed != (family == "empirical"):
            raise InputError("scores are needed for the empirical family, and for no other")
        if observed:
            segments = checked_segments(segments) if scores is None else segments_of(scores)
            aucs = tuple(round(segments_auc(curve), 12) for curve in segments)
            if auc is not None and tuple(listed(auc)) != aucs:
                raise InputError(
                    "the empirical family takes its AUC from the scores; leave auc out"
                )
        elif auc is None:
            raise InputError("auc is missing; give one number for each model")
        else:
            aucs = tuple([share("auc", value) for value in listed(auc)])
        models = whole("the number of models (entries in auc)", len(aucs), 1, MAX_MODELS)
        spread = _checked_spread(spread, models)
        if spread != 1.0 and family != "binormal":
            raise InputError(f"spread applies to the binormal family, not to {family!r}")
        correlation = checked_correlation(correlation, models)
        values = positives, negatives, aucs, correlation, family, spread, segments
        for name, value in zip(self.__dataclass_fields__, values, strict=True):
            object.__setattr__(self, name, value)

    @classmethod
    def fit(
        cls,
        labels: Any,
        scores: Any,
        *,
        family: str = "empirical",
        prevalence: float | None = None,
        observations: int | None = None,
        positive: Any = None,
        missing: str = "error",
    ) -> "Scenario":
        """Calibrate each model's curve, and each class's correlations, on labelled scores.

        The class sizes are the data's, unless `prevalence` or `observations` is given. See `auc`
        for `positive` and `missing`. Simulated scores have no ties, so for coarse detectors use
        `advise`, which corrects for that.
        """
        from .._advice import calibration as _calibration

        data = _calibration.ranked(labels, scores, positive, missing)
        counts = _calibration.target_counts(data, prevalence, observations)
        return _calibration.fitted_scenario(
            data, family, counts, _calibration.fitted_correlation(data)
        )

    @property
    def observations(self) -> int:
        """Positives and negatives together."""
        return self.positives + self.negatives

    @property
    def models(self) -> int:
        """The number of models."""
        return len(self.auc)

    @property
    def prevalence(self) -> float:
        """The share of positives."""
        return self.positives / self.observations

    def __repr__(self) -> str:
        fields = definition(self)
        if fields.pop("segments", None):
            fields["segments"] = ...
        listing = ", ".join(f"{name}={value!r}" for name, value in fields.items())
        return f"Scenario({listing.replace('Ellipsis', '...')})"


def _checked_spread(spread: Any, models: int) -> float | tuple[float, ...]:
    if isinstance(spread, Mapping):
        positive, negative = (real("spread", value) for value in per_class("spread", spread))
        if min(positive, negative) <= 0:
            raise InputError("each class's spread must be above 0")
        spread = positive / negative
    ratios = [round(real("spread", value), 12) for value in listed(spread)]
    if len(ratios) not in (1, models):
        raise InputError(f"spread must be one number or {models}, one for each model")
    least, most = SPREAD_RANGE
    if not least <= min(ratios) <= max(ratios) <= most:
        raise InputError(f"spread must lie between {least} and {most}, not {spread}")
    return ratios[0] if len(set(ratios)) == 1 else tuple(ratios)


def spreads(scenario: Scenario) -> tuple[float, ...]:
    """Each model's spread."""
    spread = scenario.spread
    return spread if isinstance(spread, tuple) else (spread,) * scenario.models


def definition(scenario: Scenario) -> dict[str, Any]:
    """The arguments that rebuild a scenario, without those that have their default."""
    fields: dict[str, Any] = {
        "positives": scenario.positives,
        "negatives": scenario.negatives,
        "auc": list(scenario.auc),
    }
    for name, default in _DEFAULTS.items():
        value = getattr(scenario, name)
        if value != default:
            fields[name] = value._asdict() if isinstance(value, PerClass) else value
    return fields


def identity(scenario: Scenario) -> str:
    """The text that names a scenario's random stream. Changing it changes the stream."""
    return json.dumps(definition(scenario))


def checked_scenario(value: Any) -> Scenario:
    """Accept a Scenario."""
    if not isinstance(value, Scenario):
        raise InputError(f"scenario must be a fastrank.Scenario, not {type(value).__name__}")
    return value


def models_of(scenario: Scenario) -> list[Model]:
    """A scenario's models."""
    curves = scenario.segments or (None,) * scenario.models
    return [
        Model(scenario.family, *m)
        for m in zip(scenario.auc, spreads(scenario), curves, strict=True)
    ]
