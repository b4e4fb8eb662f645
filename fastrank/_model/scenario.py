"""One population of positives and negatives, and the models that score it."""

import functools
import itertools
import json
import math
import warnings
from dataclasses import dataclass
from typing import Any

from .._base.checks import choice, listed, whole
from .._base.errors import InputError
from .._base.limits import MAX_MODELS, MAX_OBSERVATIONS, MAX_RESAMPLED_SCORES
from . import traits
from .correlation import Correlation, PerClass, checked_correlation
from .empirical import Segments, checked_segments, segments_auc
from .families import DEFAULT_FAMILY, DEFAULT_OBSERVED_FAMILY, FAMILIES, Family, Model
from .rows import Rows
from .sizes import COUNTS, class_sizes, model_aucs

#: The fields after `auc`, in order. A definition leaves out those that have these values.
_DEFAULTS: dict[str, Any] = {"correlation": 0.0, "family": DEFAULT_FAMILY, "spread": 1.0}
_DEFAULTS |= dict.fromkeys(["segments", "subtypes", "ratings", "top", "scores"])
_with_digests = json.JSONEncoder(default=lambda rows: rows.digest).encode
_plain_model = functools.lru_cache(1024)(Model)
#: Every argument of `Scenario`.
SCENARIO_KEYS = (*COUNTS, "auc", "good_fraction", "models", *_DEFAULTS)


@dataclass(frozen=True, init=False, repr=False, slots=True)
class Scenario:
    """Class sizes, and the models that score them.

    Give any two of `positives`, `negatives`, `observations` and `prevalence`.

    Args:
        positives: The number of positive observations.
        negatives: The number of negative observations.
        auc: Each model's expected AUC, or one number for the good ones among `models`.
        observations: The two classes together.
        prevalence: The share of positives.
        models: How many there are, if `auc` is one number.
        good_fraction: The share of `models` that have that AUC. The rest have 0.5.
        correlation: Between the models' latent normal scores within a class: one number, a
            matrix, or `{"positive": ..., "negative": ...}` with either for each class.
        family: `"binormal"`, `"exponential"` (proportional hazards), `"empirical"` or
            `"resampled"`.
        spread: For binormal scores, the positives' standard deviation over the negatives':
            one number, or one for each model.
        subtypes: In place of `auc`, kinds of positives that models tell apart unequally well, as
            `[{"share": 0.5, "auc": [0.99, 0.5]}, {"share": 0.5, "auc": [0.5, 0.99]}]`.
        ratings: Scores are reported as this many grades, equally common among the negatives, or
            as grades cut at a list of false positive rates. A list of either gives each model's
            scale, with 0 for none. `auc` stays that of the latent score.
        top: Models rank only this share of the list, and the rest tie for last: one number, or
            one for each model.
        scores: In place of `auc`, observed scores as
            `{"positive": (rows, models), "negative": (rows, models)}`. The empirical family
            keeps each model's ROC curve and ignores their correlation. The resampled family
            draws whole rows, so it keeps ties and any dependence.
        segments: What the empirical family keeps of `scores`: each model's ROC curve, as the
            counts of (positives, negatives) on each straight stretch.

    >>> Scenario(positives=20, negatives=980, auc=[0.9, 0.5]).observations
    1000
    >>> Scenario(observations=1000, prevalence=0.02, auc=0.9, models=3, good_fraction=0.6)
    Scenario(positives=20, negatives=980, auc=[0.9, 0.9, 0.5])
    """

    positives: int
    negatives: int
    auc: tuple[float, ...]
    correlation: Correlation
    family: str
    spread: float | tuple[float, ...]
    segments: tuple[Segments, ...] | None
    subtypes: tuple[traits.Subtype, ...] | None
    ratings: traits.Scale | tuple[traits.Scale, ...] | None
    top: float | tuple[float, ...] | None
    scores: Rows | None

    def __init__(
        self,
        positives: int | None = None,
        negatives: int | None = None,
        auc: Any = None,
        *,
        observations: int | None = None,
        prevalence: float | None = None,
        models: int | None = None,
        good_fraction: float | None = None,
        correlation: Any = None,
        family: str | None = None,
        spread: Any = 1.0,
        subtypes: Any = None,
        ratings: Any = None,
        top: Any = None,
        scores: Any = None,
        segments: Any = None,
    ) -> None:
        counts = zip(COUNTS, (observations, positives, negatives, prevalence), strict=True)
        sizes = class_sizes({name: count for name, count in counts if count is not None})
        whole("positives + negatives", sum(sizes), 2, MAX_OBSERVATIONS)
        observed = scores is not None or segments is not None
        usual = DEFAULT_OBSERVED_FAMILY if observed else DEFAULT_FAMILY
        family = choice("family", family or usual, FAMILIES)
        kind, rows = FAMILIES[family], None
        if observed != ("scores" in kind.takes):
            raise InputError(
                "scores are needed for the empirical and resampled families, and no other"
            )
        if subtypes is not None and len(subtypes := listed(subtypes)) == 0:
            subtypes = None
        if subtypes is not None:
            _check_takes(family, "subtypes")
        if observed:
            rows, segments = _observed(family, scores, segments, correlation)
            curves = rows.segments if rows else segments
            aucs = _derived([segments_auc(curve) for curve in curves], auc, "the scores")
        elif subtypes is not None:
            count = None if models is None else whole("models", models, 1, MAX_MODELS)
            subtypes = traits.checked_subtypes(subtypes, count)
            terms = zip(*([s.share * auc for auc in s.auc] for s in subtypes), strict=True)
            total = math.fsum(s.share for s in subtypes)
            aucs = _derived([math.fsum(each) / total for each in terms], auc, "the subtypes")
            subtypes = subtypes if len(subtypes) > 1 else None
        elif auc is None:
            raise InputError("auc is missing; give one number for each model")
        else:
            aucs, models, good_fraction = model_aucs(auc, models, good_fraction), None, None
        if good_fraction is not None or models not in (None, len(aucs)):
            raise InputError(
                "models and good_fraction need auc to be one number for the good models"
            )
        count = whole("the number of models (entries in auc)", len(aucs), 1, MAX_MODELS)
        if type(spread) is not float or spread != 1:
            spread = traits.checked_spread(spread, count)
        correlation = 0.0 if correlation is None else checked_correlation(correlation, count)
        for name, value in ("spread", spread), ("correlation", correlation):
            if value != _DEFAULTS[name]:
                _check_takes(family, name)
        ratings = None if ratings is None else traits.checked_ratings(ratings, count)
        top = None if top is None else traits.checked_top(top, count)
        fields = correlation, family, spread, segments, subtypes, ratings, top, rows
        _restore(self, [*sizes, aucs, *fields])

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
        for `positive` and `missing`. It warns if the scenario's fusers differ from the rows' by
        more than sampling explains, as ties and specialists can make them. `family="resampled"`
        keeps both, but cannot see past the rows that it has.
        """
        from .._advice.misfit import checked_fit

        reading = {"positive": positive, "missing": missing}
        return checked_fit(labels, scores, family, prevalence, observations, **reading)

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

    @property
    def _family(self) -> Family:
        return FAMILIES[self.family]

    @property
    def _tied(self) -> bool:
        return bool(self.ratings or self.top or self.scores)

    def __repr__(self) -> str:
        fields = definition(self, rows=False)
        if fields.pop("segments", None):
            fields["segments"] = ...
        listing = ", ".join(f"{name}={value!r}" for name, value in fields.items())
        return f"Scenario({listing.replace('Ellipsis', '...')})"


def _restore(scenario: Scenario, values: list[Any]) -> None:
    """Set the fields in order. Those that an earlier release's pickle lacks are None."""
    for name, value in itertools.zip_longest(scenario.__dataclass_fields__, values):
        object.__setattr__(scenario, name, value)


Scenario.__setstate__ = _restore  # type: ignore[attr-defined]  # `dataclass` would replace a method.


def _check_takes(family: str, name: str) -> None:
    if name not in FAMILIES[family].takes:
        takers = " and ".join(key for key, kind in FAMILIES.items() if name in kind.takes)
        raise InputError(f"{name} applies to the {takers} family, not to {family!r}")


def _observed(family: str, scores: Any, segments: Any, correlation: Any) -> tuple[Rows | None, Any]:
    """The rows or else the curves, whichever the family keeps."""
    if scores is None:
        _check_takes(family, "segments")
        return None, checked_segments(segments)
    rows = scores if isinstance(scores, Rows) else Rows(scores)
    whole("the number of models (columns)", len(rows.keys), 1, MAX_MODELS)
    if FAMILIES[family].keeps_rows:
        whole("the number of scores to resample", rows.keys.size, 1, MAX_RESAMPLED_SCORES)
        return rows, None
    if correlation is None and (found := rows.dependence()):
        warnings.warn(
            f"these models have a rank correlation of {found:.2f}, which Scenario(scores=...) "
            'ignores; use family="resampled" or Scenario.fit, or state correlation=0',
            stacklevel=3,
        )
    return None, rows.segments


def _derived(aucs: list[float], given: Any, source: str) -> tuple[float, ...]:
    rounded = tuple([round(auc, 12) for auc in aucs])
    if given is not None and tuple(listed(given)) != rounded:
        raise InputError(f"this scenario takes its AUC from {source}; leave auc out")
    return rounded


def definition(scenario: Scenario, rows: bool = True) -> dict[str, Any]:
    """The arguments that rebuild a scenario, without those that have their default.

    Without `rows`, scores to resample stay an object, which is cheap.
    """
    fields: dict[str, Any] = {
        "positives": scenario.positives,
        "negatives": scenario.negatives,
        "auc": list(scenario.auc),
    }
    for name, default in _DEFAULTS.items():
        value = getattr(scenario, name)
        if value != default:
            fields[name] = value._asdict() if isinstance(value, PerClass) else value
    if scenario.subtypes:
        fields["subtypes"] = [
            {"share": share, "auc": list(auc)} for share, auc in scenario.subtypes
        ]
    if scenario.scores and rows:
        fields["scores"] = scenario.scores.table()
    return fields


def identity(scenario: Scenario) -> str:
    """The definition as a file stores it."""
    return json.dumps(definition(scenario))


def stream_name(scenario: Scenario) -> str:
    """The text that names a scenario's random stream. Changing it changes the stream."""
    return _with_digests(definition(scenario, rows=False))


def checked_scenario(value: Any) -> Scenario:
    """Accept a Scenario."""
    if not isinstance(value, Scenario):
        raise InputError(f"scenario must be a fastrank.Scenario, not {type(value).__name__}")
    return value


def models_of(scenario: Scenario) -> list[Model]:
    """A scenario's models."""
    count, family = scenario.models, scenario.family
    if not (scenario._tied or scenario.segments or scenario.subtypes) and scenario.spread == 1:
        return [_plain_model(family, auc) for auc in scenario.auc]

    def each(value: Any) -> Any:
        return value if isinstance(value, tuple) else (value,) * count

    curves = scenario.scores.segments if scenario.scores else scenario.segments
    mixtures = [tuple((s.share, s.auc[m]) for s in scenario.subtypes or ()) for m in range(count)]
    tops = [None if top == 1 else top for top in each(scenario.top)]
    cuts = traits.cuts_by_model(scenario.ratings, count)
    fields = scenario.auc, each(scenario.spread), each(curves), mixtures, cuts, tops
    return [Model(family, *values) for values in zip(*fields, strict=True)]


def one_model(scenario: Scenario, index: int) -> Scenario:
    """The scenario that has this model alone."""
    model, rows = models_of(scenario)[index], scenario.scores
    own: dict[str, Any] = {"spread": model.spread, "ratings": model.cuts or None, "top": model.top}
    if rows:
        own["scores"] = {"positive": rows.positive[:, index], "negative": rows.negative[:, index]}
    elif model.segments:
        own["segments"] = [model.segments]
    else:
        subtypes = [{"share": share, "auc": auc} for share, auc in model.subtypes]
        own |= {"subtypes": subtypes} if subtypes else {"auc": model.auc}
    return Scenario(scenario.positives, scenario.negatives, family=model.family, **own)
