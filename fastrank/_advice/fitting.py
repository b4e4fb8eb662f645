"""`Scenario.fit`: a scenario that behaves like some labelled scores."""

import contextlib
import dataclasses
import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from .._base.checks import checked_integer, choice
from .._base.containers import Mask, fits_float64
from .._base.errors import InputError
from .._base.limits import MAX_MODELS, MAX_RESAMPLED_SCORES
from .._model.correlation import latent_correlations, rounded_matrix
from .._model.families import FAMILIES
from .._model.model import checked_names
from .._model.scenario import Scenario
from .._model.sizes import asked_sizes
from .._model.tails import Tail, continued_model
from .._observed.fuse import fused_ranks
from .._observed.inputs import Labelled, checked_labelled
from .._observed.measures import curve_of, measure_ranks
from .._observed.ranking import doubled_ranks, midranks
from .._rules.fuser import checked_fusers
from .._simulation.simulate import simulate
from ..kernels._arrays import F64s, U32s
from . import estimators
from .subtypes import MOST_MODELS, Mixture, negative_kinds, one_kind, positive_kinds

#: Ties are kept if a model gives this share of the pairs of rows the same score.
HEAVY_TIES = 0.05
#: Such a model has grades if it has at most so many scores. Otherwise only its last tie is kept.
_MOST_GRADES = 32

#: A fit is checked on these metrics of the models and of these fusers. A gap from the rows counts
#: if it is at least (so many standard deviations, so much of the metric).
_TOLERANCES = {"auc": (3, 0.003), "ap": (4, 0.02), "tpr@0.01": (4, 0.02), "tpr@0.1": (4, 0.02)}
_CHECKED_FUSERS = checked_fusers("min,avg,max,product")
_SIMULATED_SCORES = 4_000_000


class Ranked(NamedTuple):
    """Labelled rows with their doubled midranks."""

    labels: Mask
    ranks: U32s  # (models, N)
    scores: F64s | None  # (models, N), if all are finite and floats hold them
    names: tuple[str, ...] | None  # if they can serve a scenario

    @classmethod
    def of(cls, data: Labelled) -> "Ranked":
        """Rank rows of which none is to be dropped."""
        scores, floats = data.scores, None
        checked_integer("the number of models (columns)", scores.models, 1, MAX_MODELS)
        if scores.absent is None and all(map(fits_float64, scores.columns)):
            floats = np.array(scores.columns, np.float64)
            floats = floats if np.isfinite(floats).all() else None
        ranks = np.array([midranks(~row) for row in doubled_ranks(scores)])
        names = None
        with contextlib.suppress(InputError):
            names = checked_names(scores.names, scores.models)
        # The rows are put in an order of their own, so that the order given changes nothing.
        order = np.lexsort((*ranks, ~data.labels))
        floats = None if floats is None else floats[:, order]
        return cls(data.labels[order], np.ascontiguousarray(ranks[:, order]), floats, names)

    @property
    def counts(self) -> tuple[int, int]:
        """The positives and the negatives."""
        positives = int(self.labels.sum())
        return positives, len(self.labels) - positives


def _copula_df(negatives: U32s | F64s) -> float | None:
    """Student's, given (models, rows) values that are lowest for the highest. None is Gaussian."""
    tails = estimators.tail_dependence(negatives)
    return round(1 / max(tails.estimate, 1e-3), 2) if tails.low else None


def _skews(data: Ranked) -> list[float]:
    if data.scores is None:
        return [0.0]
    return [estimators.skew(own) for own in data.scores[:, ~data.labels]]


def _scores_by_class(data: Ranked, most: float) -> dict[str, Any]:
    """`Scenario`'s `scores`. If there are over `most`, a random part of the rows stands in."""
    rows = (~data.ranks if data.scores is None else data.scores).T
    classes = {"positive": rows[data.labels], "negative": rows[~data.labels]}
    if rows.size <= most:
        return classes
    rng, room = np.random.default_rng(0), int(most) // rows.shape[1] // 2
    return {name: rng.permutation(own)[:room] for name, own in classes.items()}


def fitted_scenario(data: Ranked, family: str) -> Scenario:
    """The scenario of one family that is nearest to these rows, in their class sizes."""
    kind = FAMILIES[family]
    given: dict[str, Any] = {"names": data.names}
    if "correlation" in kind.takes:
        given["correlation"] = latent_correlations(data.ranks, data.counts[0])
        given["copula_df"] = {"negative": _copula_df(data.ranks[:, ~data.labels])}
    if "scores" in kind.takes:
        scores = _scores_by_class(data, MAX_RESAMPLED_SCORES if kind.keeps_rows else np.inf)
        return Scenario(*data.counts, scores=scores, family=family, **given)
    # Perfect separation is read as half a pair out of order, since no normal shift gives it.
    margin = max(0.5 / (data.counts[0] * data.counts[1]), 1e-12)
    aucs = measure_ranks(data.ranks, data.labels, ["auc"])[0].clip(margin, 1 - margin)
    if "spread" in kind.takes:
        curves = (curve_of(ranks, data.labels) for ranks in data.ranks)
        given["spread"] = list(map(estimators.binormal_spread, curves, aucs))
    return Scenario(*data.counts, aucs, family=family, skew=_skews(data), **given)


def _among_negatives(ranks: U32s, labels: Mask) -> F64s:
    """One model's scores on the scale where its negatives, continued, are standard normal."""
    curve, ties = curve_of(ranks, labels), np.unique(ranks, return_inverse=True)[1]
    false, negatives = Tail(curve).false_positives(*curve.T), curve[-1, 0]
    above = ((false[ties] + false[ties + 1]) / 2).clip(1e-30, negatives - 0.5)
    return np.asarray(-ndtri(above / negatives))


def _reporting(ranks: U32s, labels: Mask) -> tuple[Any, float]:
    """One model's `ratings` and `top`, which keep its heavy ties."""
    curve = curve_of(ranks, labels)
    shares, rates = np.diff(curve.sum(1)) / len(ranks), curve[1:-1, 0] / curve[-1, 0]
    if len(shares) == 1 or shares @ shares - 1 / len(ranks) <= HEAVY_TIES:
        return 0, 1.0
    # A grade that holds no negative is one that only a few of them would reach.
    cuts = np.unique(rates.clip(0.5 / curve[-1, 0], 1 - 0.5 / curve[-1, 0]).round(9))
    if len(shares) <= _MOST_GRADES:
        return cuts.tolist(), 1.0
    return 0, round(1 - shares[-1], 6) if shares[-1] ** 2 > HEAVY_TIES / 2 else 1.0


def _kinds(mixture: Mixture, key: str) -> list[dict[str, Any]]:
    """The subtypes of either class, each with the models that score it as the other class."""
    pairs = zip(mixture.shares[1:], mixture.patterns[1:] != mixture.patterns[0], strict=True)
    return [{"share": float(f"{s:.4g}"), key: (np.flatnonzero(p) + 1).tolist()} for s, p in pairs]


def _latent_normals(mixture: Mixture, x: F64s) -> F64s:
    """(models, rows) residuals, each row's being those of its likeliest kind."""
    return np.asarray(mixture.residuals(x)[mixture.chances(x).argmax(0), range(len(x))].T)


def _continued(data: Ranked, with_subtypes: bool) -> Scenario:
    x = np.column_stack([_among_negatives(ranks, data.labels) for ranks in data.ranks])
    classes = np.split(x, [data.counts[0]])
    positives = positive_kinds(classes[0]) if with_subtypes else one_kind(classes[0])
    ordinary = -classes[1].T
    for _ in range(2):  # Look-alikes make the first estimate of the copula too heavy.
        df = _copula_df(ordinary)
        joint, nothing = estimators.tail_correlation(ordinary, df), ~positives.patterns[:1]
        negatives = Mixture(nothing, np.ones(1), positives.means, positives.spreads, joint, df)
        if with_subtypes:
            negatives = negative_kinds(classes[1], negatives, classes[0])
        ordinary = -_latent_normals(negatives, classes[1])
        if len(negatives.shares) == 1:
            break

    # Each model's curve is that of the rows which it scores as their own class.
    kinds = list(zip((positives, negatives), classes, strict=True))
    weights = np.hstack([(m.patterns == m.patterns[0]).T @ m.chances(rows) for m, rows in kinds])
    curves = (curve_of(r, data.labels, w) for r, w in zip(data.ranks, weights, strict=True))
    latent = np.hstack([_latent_normals(*each) for each in kinds])
    correlation = latent_correlations(latent, data.counts[0], untied=True) | {"negative": joint}
    ratings, tops = zip(*(_reporting(ranks, data.labels) for ranks in data.ranks), strict=True)
    return Scenario(
        *data.counts,
        models=list(map(continued_model, curves)),
        names=data.names,
        subtypes=_kinds(positives, "missed_by"),
        negative_subtypes=_kinds(negatives, "fools"),
        correlation={name: rounded_matrix(matrix) for name, matrix in correlation.items()},
        copula_df={"positive": _copula_df(latent[:, : data.counts[0]]), "negative": df},
        skew=_skews(data),
        ratings=ratings,
        top=tops,
    )


class Gap(NamedTuple):
    """How rows differ from their scenario by more than sampling explains."""

    size: float = 0.0  # of all such differences together
    words: str = ""  # for the largest


def _gap(data: Ranked, scenario: Scenario) -> Gap:
    if min(data.counts) < 3 or scenario.scores:
        return Gap()
    models, size = data.ranks.shape
    metrics, fusers = list(_TOLERANCES), _CHECKED_FUSERS if models > 1 else ()
    replicates = min(max(_SIMULATED_SCORES // (models * size), 30), 400)
    result = simulate(scenario, replicates, fusers=fusers, metrics=metrics, bins=None, seed=0)
    rankers = np.vstack([data.ranks, fused_ranks(data.ranks, fusers)]) if fusers else data.ranks

    # On the probit scale a metric scatters alike at any level, short of the last few rows.
    def probit(values: F64s, metric: str) -> F64s:
        steps = math.sqrt(math.prod(data.counts) * min(data.counts))
        edge = min(1 / (steps if metric == "auc" else data.counts[0]), 0.25)
        return np.asarray(ndtri(values.clip(edge, 1 - edge)))

    # The models' own AUCs were fitted, so the scatter that follows theirs explains no gap.
    fitted = probit(result.model_auc, "auc")
    if replicates < 10 * models:
        fitted = fitted.mean(1, keepdims=True)
    fitted -= fitted.mean(0)

    gaps = []
    for metric, seen in zip(metrics, measure_ranks(rankers, data.labels, metrics), strict=True):
        expected, draws = result.metric(metric).mean(0), probit(result.metric(metric), metric)
        centred = draws - draws.mean(0)
        residuals = centred - fitted @ np.linalg.lstsq(fitted, centred)[0]
        variance = residuals.var(0, ddof=fitted.shape[1] + 1) + draws.var(0) / replicates
        deviations, least = _TOLERANCES[metric]
        allowed = deviations * np.sqrt(variance)
        unexplained = abs(probit(seen, metric) - draws.mean(0)) > allowed
        if metric == "auc":
            unexplained[:models] = False
        for at in np.flatnonzero(unexplained & (abs(seen - expected) > least)):
            words = f"{metric} is {expected[at]:.3f} in it and {seen[at]:.3f} on them"
            gaps.append(Gap(abs(seen - expected)[at] / least, f"{result.rankers[at]}'s {words}"))
    return Gap(sum(gap.size for gap in gaps), max(gaps, default=Gap()).words)


def continued_scenario(data: Ranked) -> tuple[Scenario, Gap]:
    """The scenario that is like these rows and goes on past them, in their class sizes.

    The search for subtypes takes scores to be normal, which heavy ties can mislead. So its subtypes
    are kept only if they leave no larger gap than there is without them.
    """
    scenario = _continued(data, 1 < len(data.ranks) <= MOST_MODELS)
    gap = _gap(data, scenario)
    if gap.size and (scenario.subtypes or scenario.negative_subtypes):
        plain = _continued(data, False)
        if (plain_gap := _gap(data, plain)).size < gap.size:
            return plain, plain_gap
    return scenario, gap


def resized(scenario: Scenario, counts: tuple[int, int]) -> Scenario:
    """The same models among other numbers of (positives, negatives)."""
    return dataclasses.replace(scenario, positives=counts[0], negatives=counts[1])


def fit(
    labels: Any,
    scores: Any,
    family: str | None,
    sizes: dict[str, Any],
    positive: object,
    missing: str,
) -> Scenario:
    """See `Scenario.fit`."""
    data = Ranked.of(checked_labelled(labels, scores, positive, missing).complete())
    counts = asked_sizes(data.counts, sizes)
    if family is None:
        scenario, gap = continued_scenario(data)
    else:
        scenario = fitted_scenario(data, choice("family", family, FAMILIES))
        gap = _gap(data, scenario)
    if gap.size:
        warnings.warn(
            f"this {scenario.family} scenario differs from its rows by more than sampling "
            f'explains: {gap.words}; family="resampled" follows them, but cannot see past them',
            stacklevel=3,
        )
    return resized(scenario, counts)
