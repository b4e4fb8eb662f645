"""Every way to draw replicates, as one record. No other module knows a method by its name."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import NamedTuple

from .._base.limits import MAX_ROWS, MAX_THINNED_POSITIVES
from .._model.scenario import Outline, Scenario, models_of, stable_aucs
from .._rules.metrics import kind_of
from ..kernels._pass.lattice import STREAMS
from ..kernels._thinned.replicates import FIRST_GROWTH, MAX_GROWTH

#: From so many negatives a positive, so many replicates share their negatives. Two lose nothing,
#: since they would mirror each other anyway. More would cost the metrics of the very top.
_BUNDLES = {1000: 4, 4: 2}
#: So many thinned replicates share their banks.
THINNED_BUNDLE = 32
#: Thinning works from so many negatives, if there are also so many for each row that it holds.
_FEWEST_TO_THIN, _NEGATIVES_PER_ROW = 10**5, 16
#: From so many observations thinning is the default, if there are so many negatives for each
#: positive. With `until` there must be more, since the lattice is then its rival and looks sooner.
_THINNED_FROM, _NEGATIVES_PER_POSITIVE, _NEGATIVES_PER_POSITIVE_UNTIL = 10**6, 50, 200
#: What thinning lacks of the negatives' scatter may be this share of a replicate's variance.
_MOST_LACKING = 0.08
#: Banks are drawn as for at least so many positives, since their bias grows with their variance.
FEWEST_POSITIVES = 50
#: The bias of thinning, at first, is at most this share of a replicate's standard deviation.
_AUC_BIAS, _TOP_BIAS = 0.003, 0.01


def _spreads(scenario: Scenario) -> list[float]:
    return [model.curve.spread for model in models_of(scenario)]


def head_size(scenario: Scenario) -> int:
    """The negatives that thinning draws one by one at the top of each model, on average.

    Past them, fusers read each model's expected rank r, which lacks a relative variance of 1 / r.
    With M models that can cost the fused rank (M - 1) / r. The positives' own variance must hide
    that, so a head is longer where they are many, or where their scores spread little.
    """
    head = 128.0 + scenario.positives // 2
    for auc, spread in zip(stable_aucs(scenario), _spreads(scenario), strict=True):
        if spread < 1 and 0 < auc < 1:
            normal, mean_rank = NormalDist(), (1 - auc) * scenario.negatives
            sd_of_log_rank = spread * normal.pdf(normal.inv_cdf(auc)) / (1 - auc)
            variance = math.expm1(sd_of_log_rank**2) / scenario.positives
            # Positives that lie far apart share only some of the scatter.
            lacking = (scenario.models - 1) / mean_rank * math.erfc(sd_of_log_rank / 2)
            if lacking > _MOST_LACKING * variance:
                head = max(head, mean_rank * math.exp(2 * min(sd_of_log_rank, 1)))
    return int(head)


def effective_positives(scenario: Scenario) -> float:
    """The positives to plan banks for: more where their scores spread little, and so agree."""
    return max(scenario.positives / min(*_spreads(scenario), 1) ** 2, FEWEST_POSITIVES)


def usual_bank_rows(scenario: Scenario) -> int:
    """The rows of most fusers' banks."""
    kinds = 0 if scenario.scores else len(models_of(scenario)[0].negatives)
    return kinds * int(6000 + 200 * effective_positives(scenario))


def _can_thin(scenario: Scenario) -> bool:
    rows = (
        len(scenario.scores.negative) if scenario.scores else scenario.models * head_size(scenario)
    )
    enough = scenario.negatives >= max(_FEWEST_TO_THIN, _NEGATIVES_PER_ROW * rows)
    return enough and scenario.positives <= MAX_THINNED_POSITIVES


def _thinning_pays(scenario: Scenario, fuses: bool, until: bool) -> bool:
    """Whether it is quicker than drawing everything. With many positives, banks take its time."""
    work = float(scenario.positives)
    if fuses and not scenario.scores:
        work = effective_positives(scenario) * (THINNED_BUNDLE if scenario.ratings else 1)
    ratio = _NEGATIVES_PER_POSITIVE_UNTIL if until else _NEGATIVES_PER_POSITIVE
    return scenario.negatives >= ratio * work


class Method(NamedTuple):
    """All that fastrank knows of a method. Changing a rule here changes what a seed gives."""

    evenly_spread: bool = False  # if so, only its streams are independent, and not its replicates
    ranks_negatives: bool = True
    thins: bool = False  # whether it draws only some of the negatives
    first_look: int = 128  # the replicates after which `until` is first looked at
    nanoseconds: float | None = None  # a score, if the models do not decide that
    #: What it cannot draw of a scenario, if anything.
    objection: Callable[[Scenario], str | None] = lambda scenario: None

    def bundle_size(self, outline: Outline) -> int:
        """How many replicates share their negatives, or their banks."""
        if self.thins:
            return 1 if outline.resampled else THINNED_BUNDLE
        # Replicates that share their negatives see them mirrored, so those must be symmetric.
        if not (self.evenly_spread and outline.symmetric) or outline.tied:
            return 1
        ratio = outline.negatives / outline.positives
        return next((bundle for least, bundle in _BUNDLES.items() if ratio >= least), 1)

    def bias(self, metric: str, replicates: int) -> float:
        """A bound on the bias of a mean, as a share of the replicates' standard deviation."""
        if not self.thins:
            return 0.0
        # This is the mean, over the replicates, of one over the growth of their chains.
        growth = math.sqrt(max(replicates / FIRST_GROWTH, 1))
        shrinkage = max(1.5 / growth - 0.5 / growth**2, 1 / MAX_GROWTH)
        return (_AUC_BIAS if metric == "auc" else _TOP_BIAS) * shrinkage


def _too_large(scenario: Scenario) -> str | None:
    if scenario.observations > MAX_ROWS:
        return (
            f'holds at most {MAX_ROWS:,} observations; method="thinned" takes more, if at most '
            f"{MAX_THINNED_POSITIVES:,} are positive"
        )
    return None


def _not_sparse(scenario: Scenario) -> str | None:
    if scenario._dependent or not scenario._smooth:
        return "needs independent models that are not made from observed scores"
    if scenario.negative_subtypes:
        return "cannot draw negative_subtypes"
    return "cannot draw ratings or top" if scenario._tied else _too_large(scenario)


METHODS = {
    "dense": Method(objection=_too_large),
    "sparse": Method(ranks_negatives=False, nanoseconds=60, objection=_not_sparse),
    "lattice": Method(evenly_spread=True, objection=_too_large),
    "thinned": Method(evenly_spread=True, thins=True, first_look=STREAMS * THINNED_BUNDLE),
}


def settled_method(
    asked: str | None,
    scenario: Scenario,
    metrics: Sequence[str],
    fuses: bool,
    until: bool,
) -> str:
    """The method that runs. Where thinning cannot work, the lattice draws everything."""
    size = scenario.observations
    if asked == "thinned" or (asked is None and size > MAX_ROWS):
        return "thinned" if _can_thin(scenario) else "lattice"
    if asked is not None:
        return asked
    is_large = size >= _THINNED_FROM and not any(kind_of(metric)[0].placed for metric in metrics)
    if is_large and _can_thin(scenario) and _thinning_pays(scenario, fuses, until):
        return "thinned"
    return "lattice" if until else "dense"
