"""One population of positives and negatives, and the models that score it."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike

from .._base.checks import checked_integer, choice, listed
from .._base.errors import InputError
from .._base.limits import MAX_MODELS, MAX_OBSERVATIONS, MAX_RESAMPLED_SCORES
from .._base.scores import MissingRule, ScoresLike
from ..kernels._pass.models import NORMAL_SCORES
from . import traits
from .correlation import Correlation, PerClass, checked_correlation
from .curves import Binormal, Smooth
from .empirical import Segments, checked_segments, segments_auc
from .families import DEFAULT_FAMILY, DESCRIBED, FAMILIES, SEGMENTS_FAMILY
from .model import Model, are_described, checked_models, checked_names
from .resolved import Groups, ResolvedModel, look_alike_groups, positive_groups
from .rows import Rows
from .sizes import COUNTS, class_sizes, model_aucs
from .subtypes import (
    Fooling,
    Missed,
    Subtype,
    checked_exceptions,
    checked_subtypes,
    overall_aucs,
)

#: The fields after `auc`, in order. A definition leaves out those that have these values.
_DEFAULTS: dict[str, Any] = {"correlation": 0.0, "family": DEFAULT_FAMILY, "spread": 1.0}
_DEFAULTS |= dict.fromkeys(["segments", "subtypes", "ratings", "top", "scores", "copula_df"])
_DEFAULTS |= {"skew": 0.0, "negative_subtypes": None, "names": None}
_with_digests = json.JSONEncoder(default=lambda rows: rows.digest).encode
#: Every argument of `Scenario`.
SCENARIO_KEYS = (*COUNTS, "auc", "good_fraction", "models", *_DEFAULTS)

FamilyName = Literal["binormal", "exponential", "empirical", "resampled"]


class Outline(NamedTuple):
    """A scenario without its numbers: all that decides the dense pass's program and buffers."""

    positives: int
    negatives: int
    observations: int
    models: int
    names: tuple[str, ...] | None
    tied: bool
    dependent: bool
    has_copula: bool
    symmetric: bool  # whether its negatives are normal, and so look the same when mirrored
    of_kinds: bool  # whether each observation is first given a subtype or a row
    resampled: bool
    nanoseconds: float  # to draw a score


@dataclass(frozen=True, init=False, repr=False, slots=True)
class Scenario:
    """Class sizes, and the models that score them.

    Give any two of `positives`, `negatives`, `observations` and `prevalence`.

    Parameters
    ----------
    positives, negatives
        The size of each class.
    auc
        Each model's expected AUC, or one number for the good ones among `models`.
    observations
        The two classes together.
    prevalence
        The share of positives.
    models
        In place of `auc`, a list of `Model`, or a dict that names them. If `auc` is one number,
        it is how many models there are.
    names
        What tables, figures and fusers call the models, if `models` is not a dict.
    good_fraction
        The share of `models` that have that AUC. The rest have 0.5.
    correlation
        Between the models' latent normal scores within a class: one number, a matrix, or
        ``{"positive": ..., "negative": ...}`` with either for each class. By default it is 0, or
        that of the `scores` if there are any.
    copula_df
        Joins the models by Student's copula with so many degrees of freedom, or one class alone,
        as in ``{"negative": 4}``. The fewer they are, the more often the models' extreme scores
        coincide. No model's own ROC curve changes. By default the copula is Gaussian.
    family
        The shape of the ROC curves: ``"binormal"``, ``"exponential"`` (proportional hazards),
        ``"empirical"`` or ``"resampled"``. It reads ``"described"`` if each model has its own.
    spread
        For binormal scores, the positives' standard deviation over the negatives': one number,
        or one for each model.
    skew
        Bends scores to (exp(skew·x) − 1) / skew, where x is standard normal among the negatives:
        one number, or one for each model. Only fusers of scores, such as ``zmean``, see it.
    subtypes
        In place of `auc`, kinds of positives that models tell apart unequally well, as
        ``[{"share": 0.5, "auc": [0.99, 0.5]}, {"share": 0.5, "auc": [0.5, 0.99]}]``. With a
        list or dict of `models`, they are the kinds besides the one that those describe, and may
        name the models that they are ``"missed_by"`` in place of an AUC.
    negative_subtypes
        Look-alikes, as ``[{"share": 1e-5, "fools": ["ids", 3]}]``. Each negative is of such a kind
        with that chance. The models that it fools, named or counted from 1, score it as they score
        positives. In place of ``"fools"``, ``"auc"`` gives each model's AUC on that kind.
    ratings
        Scores are reported as this many grades, equally common among the negatives, or as grades
        cut at a list of false positive rates. A list of either gives each model's scale, with 0
        for none. `auc` stays that of the latent score.
    top
        Models rank only this share of the list, and the rest tie for last: one number, or one for
        each model.
    scores
        In place of `auc`, observed scores as ``{"positive": rows, "negative": rows}``, each of
        shape (rows, models). By default each model gets their ROC curve, with a tail that goes on
        past the highest negative, and each class their correlations. The empirical family stops
        at that negative. The resampled family draws whole rows, with ties and any dependence.
    segments
        What the empirical family keeps of `scores`: each model's ROC curve, as the counts of
        (positives, negatives) on each straight stretch.
    described
        What a list or dict of `models` becomes, unless `auc` and `spread` can say the same.

    Examples
    --------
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
    subtypes: tuple[Subtype | Missed, ...] | None
    ratings: traits.Scale | tuple[traits.Scale, ...] | None
    top: float | tuple[float, ...] | None
    scores: Rows | None
    copula_df: float | PerClass | None
    skew: float | tuple[float, ...]
    negative_subtypes: tuple[Subtype | Fooling, ...] | None
    names: tuple[str, ...] | None
    described: tuple[Model, ...] | None
    _resolved: tuple[ResolvedModel, ...] = field(init=False, compare=False)
    _outline: Outline = field(init=False, compare=False)

    def __init__(
        self,
        positives: int | None = None,
        negatives: int | None = None,
        auc: ArrayLike | None = None,
        *,
        observations: int | None = None,
        prevalence: float | None = None,
        models: int | Sequence[Model] | Mapping[str, Model] | None = None,
        names: Sequence[str] | None = None,
        good_fraction: float | None = None,
        correlation: ArrayLike | Mapping[str, ArrayLike] | None = None,
        copula_df: float | Mapping[str, float | None] | None = None,
        family: FamilyName | str | None = None,
        spread: ArrayLike | Mapping[str, float] = 1.0,
        skew: ArrayLike = 0.0,
        subtypes: Sequence[Mapping[str, Any]] | None = None,
        negative_subtypes: Sequence[Mapping[str, Any]] | None = None,
        ratings: int | Sequence[float | Sequence[float]] | None = None,
        top: ArrayLike | None = None,
        scores: Mapping[str, ArrayLike] | None = None,
        segments: Sequence[Sequence[Sequence[int]]] | None = None,
        described: Sequence[Model] | None = None,
    ) -> None:
        counts = zip(COUNTS, (observations, positives, negatives, prevalence), strict=True)
        sizes = class_sizes({name: count for name, count in counts if count is not None})
        checked_integer("positives + negatives", sum(sizes), 2, MAX_OBSERVATIONS)
        family = None if described and family == DESCRIBED else family
        if scores is not None and family is None:
            if auc is not None or subtypes is not None or are_described(models):
                raise InputError("scores describes each model; leave out auc, models and subtypes")
            rows, scores = scores if isinstance(scores, Rows) else Rows(scores), None
            described = rows.continued_models
            correlation = rows.untied_correlation if correlation is None else correlation
        observed = scores is not None or segments is not None
        usual = SEGMENTS_FAMILY if observed else DEFAULT_FAMILY
        fields: dict[str, Any] = _DEFAULTS | {"described": None}
        fields |= {"family": choice("family", family or usual, FAMILIES)}
        takes = FAMILIES[fields["family"]].takes
        if observed != ("scores" in takes):
            raise InputError(
                "scores are needed for the empirical and resampled families, and no other"
            )
        if subtypes is not None and (subtypes := listed(subtypes)):
            _check_takes(fields["family"], "subtypes")

        if are_described(models) or described:
            if observed or (auc is not None and not described) or fields["family"] != usual:
                raise InputError("models describes each model; leave out auc, family and scores")
            own, keys = checked_models(models if are_described(models) else described)
            names = keys or names
            fields |= _described(own, subtypes, names, traits.checked_spread(spread, len(own)))
            aucs, spread, models = fields.pop("auc"), fields["spread"], None
        elif observed:
            fields |= _observed(fields["family"], scores, segments, correlation is None)
            curves = fields["segments"] or fields["scores"].segments
            aucs = _derived([segments_auc(curve) for curve in curves], auc, "the scores")
        elif subtypes:
            kinds = checked_subtypes(subtypes, models)
            aucs = _derived(overall_aucs(kinds), auc, "the subtypes")
            fields["subtypes"] = kinds if len(kinds) > 1 else None
        elif auc is None:
            raise InputError("auc is missing; give one number for each model, or a list of models")
        else:
            aucs, models, good_fraction = model_aucs(auc, models, good_fraction), None, None
        if good_fraction is not None or models not in (None, len(aucs)):
            raise InputError(
                "models and good_fraction need auc to be one number for the good models"
            )
        count = checked_integer("the number of models (entries in auc)", len(aucs), 1, MAX_MODELS)

        if correlation is None:
            correlation = fields["correlation"]
        # What is left at its default needs no check.
        if correlation is not _DEFAULTS["correlation"]:
            fields["correlation"] = checked_correlation(correlation, count)
        if copula_df is not None:
            fields["copula_df"] = traits.checked_copula_df(copula_df)
        if spread is not _DEFAULTS["spread"]:
            fields["spread"] = traits.checked_spread(spread, count)
        if skew is not _DEFAULTS["skew"]:
            fields["skew"] = traits.checked_skew(skew, count)
        if names is not None:
            fields["names"] = checked_names(names, count)
        if negative_subtypes is not None:
            fields["negative_subtypes"] = checked_exceptions(
                "negative_subtypes", negative_subtypes, Fooling, count, fields["names"]
            )
        for name in "correlation", "copula_df", "spread", "skew", "negative_subtypes":
            if fields[name] != _DEFAULTS[name] and not fields["described"]:
                _check_takes(fields["family"], name)
        if ratings is not None:
            fields["ratings"] = traits.checked_ratings(ratings, count)
        if top is not None:
            fields["top"] = traits.checked_top(top, count)
        fields |= {"positives": sizes[0], "negatives": sizes[1], "auc": aucs}
        for name, value in fields.items():
            object.__setattr__(self, name, value)
        object.__setattr__(self, "_resolved", _resolve(self))
        object.__setattr__(self, "_outline", _outline(self))
        for model, bend in enumerate(_each(self.skew, count) if self.skew else ()):
            if bend and self._resolved[model].curve.scores != NORMAL_SCORES:
                raise InputError("skew bends normal scores, and not those of a distribution")

    @classmethod
    def fit(
        cls,
        labels: ArrayLike,
        scores: ScoresLike,
        *,
        family: Literal["binormal", "exponential", "empirical", "resampled"] | None = None,
        positives: int | None = None,
        negatives: int | None = None,
        prevalence: float | None = None,
        observations: int | None = None,
        positive: object = None,
        missing: MissingRule = "error",
    ) -> "Scenario":
        """Fit a scenario to labelled scores.

        Each model gets its ROC curve as seen, with a tail that continues. The scenario also has
        the rows' ties, skew, correlations and tail dependence, and any kinds of positives that
        some models miss or of negatives that fool some. You get a warning if it differs from the
        rows by more than sampling explains.

        Parameters
        ----------
        labels : array_like of shape (N,)
            Each row's class.
        scores : array_like of shape (N, models)
            Higher means more likely positive.
        family : {"binormal", "exponential", "empirical", "resampled"}, optional
            A family to fit in place of that.
        positives, negatives, prevalence, observations : optional
            Any two give the scenario's class sizes. With only one, the rows give the other.
        positive, missing
            As in `auc`.

        Returns
        -------
        Scenario

        Examples
        --------
        >>> import fastrank as fr
        >>> labels, scores = fr.sample(Scenario(100, 900, auc=[0.9, 0.7]), seed=1)
        >>> fitted = Scenario.fit(labels, scores, positives=50, negatives=10**6)
        >>> [round(auc, 1) for auc in fitted.auc]
        [0.9, 0.7]
        """
        from .._advice.fitting import fit

        sizes = dict(zip(COUNTS, (observations, positives, negatives, prevalence), strict=True))
        return fit(labels, scores, family, sizes, positive, missing)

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
    def _smooth(self) -> bool:
        """Whether the ordinary negatives' keys are normal."""
        return isinstance(self._resolved[0].curve, Smooth)

    @property
    def _tied(self) -> bool:
        return bool(self.ratings or self.top or self.scores)

    @property
    def _dependent(self) -> bool:
        return bool(self.correlation or self.copula_df)

    def __repr__(self) -> str:
        fields = definition(self, rows=False)
        if fields.pop("segments", None):
            fields["segments"] = ...
        if self.described:
            named = zip(fields.pop("names", ()), self.described, strict=False)
            fields["models"] = dict(named) or list(self.described)
        listing = ", ".join(f"{name}={value!r}" for name, value in fields.items())
        return f"Scenario({listing.replace('Ellipsis', '...')})"


def _check_takes(family: str, name: str) -> None:
    if name not in FAMILIES[family].takes:
        takers = " and ".join(key for key, kind in FAMILIES.items() if name in kind.takes)
        raise InputError(f"{name} applies to the {takers} family, not to {family!r}")


def _observed(family: str, scores: Any, segments: Any, correlate: bool) -> dict[str, Any]:
    """The fields that come from observed scores: the rows, or else what the family keeps."""
    if scores is None:
        _check_takes(family, "segments")
        return {"segments": checked_segments(segments)}
    rows = scores if isinstance(scores, Rows) else Rows(scores)
    checked_integer("the number of models (columns)", len(rows.keys), 1, MAX_MODELS)
    if FAMILIES[family].keeps_rows:
        checked_integer("the number of scores to resample", rows.keys.size, 1, MAX_RESAMPLED_SCORES)
        return {"scores": rows}
    return {"segments": rows.segments, "correlation": rows.correlation if correlate else 0.0}


def _described(models: tuple[Model, ...], subtypes: Any, names: Any, spread: Any) -> dict[str, Any]:
    """The fields that come from described models. Those that AUCs can state are stated so."""
    if spread != 1:
        raise InputError("with a list or dict of models, give each its own spread")
    kinds = checked_exceptions("subtypes", subtypes or (), Missed, len(models), names)
    curves = [model._curve for model in models]
    if not kinds and all("auc" in m._arguments and isinstance(m._curve, Binormal) for m in models):
        return {"auc": tuple(m.auc for m in models), "spread": [c.spread for c in curves]}
    groups = (positive_groups(curve, at, kinds or ()) for at, curve in enumerate(curves))
    aucs = [math.fsum(share * curve.auc for share, curve in own) for own in groups]
    fields = {"subtypes": kinds, "described": models, "family": DESCRIBED}
    return fields | {"auc": tuple(round(auc, 15) for auc in aucs)}


def _derived(aucs: list[float], given: Any, source: str) -> tuple[float, ...]:
    rounded = tuple([round(auc, 12) for auc in aucs])
    if given is not None and tuple(listed(given)) != rounded:
        raise InputError(f"this scenario takes its AUC from {source}; leave auc out")
    return rounded


def definition(scenario: Scenario, rows: bool = True) -> dict[str, Any]:
    """The arguments that rebuild a scenario, without those that have their default.

    Without `rows`, scores to resample stay an object, which is cheap.
    """
    fields: dict[str, Any] = {"positives": scenario.positives, "negatives": scenario.negatives}
    if scenario.described:  # Their AUCs rest on a maths library, and so cannot identify them.
        fields["models"] = [model._table() for model in scenario.described]
    else:
        fields["auc"] = list(scenario.auc)
    for name, default in _DEFAULTS.items():
        value = getattr(scenario, name)
        if value is default or value in (default, DESCRIBED):
            continue
        if isinstance(value, PerClass):
            value = {key: each for key, each in value._asdict().items() if each is not None}
        elif name in ("subtypes", "negative_subtypes"):
            value = [{"share": k.share, k._fields[1]: list(k[1])} for k in value]
        fields[name] = value
    if scenario.scores and rows:
        fields["scores"] = scenario.scores.table()
    return fields


def stream_name(scenario: Scenario) -> str:
    """The text that names a scenario's random stream. Changing it changes the stream."""
    fields = definition(scenario, rows=False)
    fields.pop("names", None)
    return _with_digests(fields)


def stable_aucs(scenario: Scenario) -> tuple[float, ...]:
    """The AUCs for decisions that shape a seed's results. No library's last digits move them."""
    if not scenario.described:
        return scenario.auc
    return tuple(1 - float(f"{1 - auc:.2e}") for auc in scenario.auc)


def checked_scenario(value: Any) -> Scenario:
    """Accept a Scenario."""
    if not isinstance(value, Scenario):
        raise InputError(f"scenario must be a fastrank.Scenario, not {type(value).__name__}")
    return value


def _each(value: Any, count: int) -> Any:
    return value if isinstance(value, tuple) else (value,) * count


def _resolve(scenario: Scenario) -> tuple[ResolvedModel, ...]:
    count, subtypes = scenario.models, scenario.subtypes
    make = FAMILIES[DEFAULT_FAMILY if scenario.described else scenario.family].curve
    observed = scenario.scores.segments if scenario.scores else scenario.segments
    spreads, tops = _each(scenario.spread, count), _each(scenario.top, count)
    found = []
    imitated: Groups
    for at, cuts in enumerate(traits.cuts_by_model(scenario.ratings, count)):
        if scenario.described:
            positives = positive_groups(scenario.described[at]._curve, at, subtypes or ())
            imitated = ((1.0, positives[0][1]),)
        elif subtypes:
            imitated = positives = tuple((s.share, make(s[1][at], spreads[at])) for s in subtypes)
        else:
            imitated = positives = ((1.0, make((observed or scenario.auc)[at], spreads[at])),)
        kinds = scenario.negative_subtypes
        look_alikes = look_alike_groups(imitated, at, kinds) if kinds else ()
        found.append(
            ResolvedModel(positives, look_alikes, cuts, None if tops[at] == 1 else tops[at])
        )
    return tuple(found)


def _outline(scenario: Scenario) -> Outline:
    return Outline(
        scenario.positives,
        scenario.negatives,
        scenario.positives + scenario.negatives,
        len(scenario.auc),
        scenario.names,
        scenario._tied,
        scenario._dependent,
        bool(scenario.copula_df),
        scenario._smooth and not scenario.negative_subtypes,
        bool(scenario.subtypes or scenario.negative_subtypes or scenario.scores),
        bool(scenario.scores),
        scenario._resolved[0].curve.nanoseconds,
    )


def models_of(scenario: Scenario) -> tuple[ResolvedModel, ...]:
    """A scenario's models, as the engine knows them."""
    return scenario._resolved
