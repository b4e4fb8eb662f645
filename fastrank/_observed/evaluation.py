"""Every model and fuser measured on the same rows, and tested against the best model."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.containers import Mask
from .._base.errors import InputError
from .._base.scores import Scores
from .._base.table import Row, Table
from .._rules.fuser import Fuser, fused_models
from .._rules.metrics import beyond_the_rows, greatest
from ..kernels._arrays import F64s, U32s
from .bootstrap import metric_intervals
from .delong import compare, estimate, placed
from .fuse import check_fusable, fused_ranks
from .inputs import Labelled
from .measures import is_list_metric, measure_list, measure_ranks
from .ranking import as_midranks, doubled_ranks, midranks, standings
from .units import Units

_ESTIMATE = ("auc_low", "auc_high", "variance")
_TEST = ("versus", "difference", "difference_low", "difference_high", "statistic", "pvalue")


class Rankings(NamedTuple):
    """The doubled midranks of the same rows under some models, and then some fusers."""

    labels: Mask  # in which a row without a label is negative
    ranks: list[U32s]
    names: list[str]
    models: int
    units: Units
    known: Mask  # the rows that have a label
    unlisted: list[Mask | None]  # the rows that each ranker lacks under missing="absent", if any

    @property
    def has_both_classes(self) -> bool:
        """Whether some rows are labelled positive and some negative."""
        return bool(self.labels.any() and (self.known & ~self.labels).any())

    def add(self, name: str, fused: F64s, scores: Scores) -> None:
        """Add a ranker that has fused all these `scores` in some other way."""
        self.ranks.append(midranks(fused))
        self.names.append(name)
        lacks_some = scores.missing == "absent" and scores.absent is not None
        unlisted = np.all(scores.absent, axis=0) if lacks_some else None
        self.unlisted.append(unlisted if np.any(unlisted) else None)

    def judged(self) -> "Rankings":
        """The rows that have a label."""
        if (known := self.known).all():
            return self
        ranks = [midranks(~ranks[known]) for ranks in self.ranks]
        units = self.units.rows(known)
        return self._replace(
            labels=self.labels[known], ranks=ranks, units=units, known=known[known]
        )


class Settings(NamedTuple):
    """What to measure, and how to find the intervals."""

    metrics: Sequence[str]  # checked, so that `auc` comes first
    confidence: float
    seed: int
    resamples: int = 2000
    tables: int = 1  # which share the chance of a false difference


def _fused_among(rows: Mask, fusers: Sequence[Fuser], scores: Scores) -> U32s:
    """As `fused_ranks`, of only some rows. The others tie below them."""
    out = np.full((len(fusers), len(rows)), rows.sum() + 1 + len(rows), np.uint32)
    if (part := scores.rows(rows)).observations:
        out[:, rows] = fused_ranks(doubled_ranks(part), fusers, part)
    return out


def rankings(
    data: Labelled,
    fusers: Sequence[Fuser],
    known: Mask | None = None,
    units: Units | None = None,
    fused_rows: Mask | None = None,
) -> Rankings:
    """Rank rows of which none is to be dropped. Those that are not `known` keep their places.

    The fusers see only the `fused_rows`, if those are given.
    """
    labels, scores = data.labels, data.scores
    check_fusable(fusers, scores.models, scores.missing, scores.names)
    models = doubled_ranks(scores)
    if fused_rows is None:
        fused = fused_ranks(models, fusers, scores)
    else:
        fused = _fused_among(fused_rows, fusers, scores)
    ranks = [*(as_midranks(row, scores) for row in models), *fused]
    names = [*(scores.names or map(str, range(scores.models))), *(f.label for f in fusers)]
    unlisted: list[Mask | None] = [None] * len(ranks)
    if scores.missing == "absent" and scores.absent is not None:
        inputs = (fused_models(fuser, scores.models, scores.names) for fuser in fusers)
        lacking: list[Any] = [*scores.absent, *(scores.absent[used].all(axis=0) for used in inputs)]
        unlisted = [rows if rows.any() else None for rows in lacking]
    known = np.ones(len(labels), bool) if known is None else known
    return Rankings(
        labels, ranks, names, len(models), units or Units(scores.weights), known, unlisted
    )


def pooled(parts: Sequence[Rankings]) -> Rankings:
    """Groups that were ranked apart as one list, in which each row has its standing in its own."""
    first = parts[0]
    ranks = [
        midranks(np.concatenate([standings(p.ranks[ranker], p.units.weights) for p in parts]))
        for ranker in range(len(first.ranks))
    ]

    def joined(arrays: list[Any]) -> Any:
        return None if arrays[0] is None else np.concatenate(arrays)

    weights = joined([part.units.weights for part in parts])
    clusters = joined([part.units.clusters for part in parts])
    return first._replace(
        labels=joined([part.labels for part in parts]),
        ranks=ranks,
        units=Units(weights, first.units.counts, clusters),
        known=joined([part.known for part in parts]),
    )


def _add_intervals(
    row: Row, ranked: Rankings, ranker: int, metrics: Sequence[str], settings: Settings
) -> None:
    """Add the bootstrap's intervals, of list metrics or else of others."""
    labels, ranks, units = ranked.labels, ranked.ranks[ranker], ranked.units
    if min(units.sizes(labels)) < 1.001:
        return
    unlisted = ranked.unlisted[ranker] if is_list_metric(metrics[0]) else None
    if unlisted is not None:  # Under `vote`, listed rows may tie with these.
        ranks = midranks(np.where(unlisted, 0, ~ranks))
    confidence, seed, resamples = settings.confidence, settings.seed, settings.resamples
    ends = metric_intervals(ranks, labels, metrics, confidence, seed, resamples, units, unlisted)
    for metric, low, high in zip(metrics, *ends.tolist(), strict=True):
        row[f"{metric}_low"], row[f"{metric}_high"] = min(low, row[metric]), max(high, row[metric])


def _add_tests(table: Table, judged: Rankings, settings: Settings) -> None:
    """Add each AUC's interval, and its test against the best model's."""
    labels, rankers, models = judged.labels, judged.ranks, judged.models
    best = int(np.argmax([row.auc for row in table[:models]]))
    leader = placed(rankers[best], labels, judged.units)
    # The best model was picked on these rows, so any model could have been the one compared with.
    pairs = math.comb(models, 2) + models * (len(rankers) - models)
    for index, (row, ranks) in enumerate(zip(table, rankers, strict=True)):
        ranker = leader if index == best else placed(ranks, labels, judged.units)
        found = estimate(ranker, settings.confidence)
        row.update(zip(_ESTIMATE, (*found.interval, found.variance), strict=True))
        if index != best:
            test = compare(ranker, leader, settings.confidence, comparisons=pairs * settings.tables)
            fields = (
                judged.names[best],
                test.difference,
                *test.interval,
                test.statistic,
                test.pvalue,
            )
            row.update(zip(_TEST, fields, strict=True))


def evaluate(ranked: Rankings, settings: Settings) -> tuple[Table, str | None]:
    """A row for each model and fuser, and the reason if the AUCs' intervals had to stay empty.

    Rows without a label count as negatives in list metrics, and are left out of the others.
    """
    metrics, judged = settings.metrics, ranked.judged()
    of_lists = list(filter(is_list_metric, metrics))
    of_rates = [m for m in metrics if m not in of_lists] if ranked.has_both_classes else []
    # One group among several may be too small for a rate that the whole can show.
    resolution = judged.units.resolution(judged.labels)
    of_rates = [metric for metric in of_rates if not beyond_the_rows(metric, *resolution)]
    bounds = [f"{metric}_{end}" for metric in metrics[1:] for end in ("low", "high")]
    table = Table()
    for ranker, name in enumerate(ranked.names):
        row = Row(ranker=name, kind="model" if ranker < ranked.models else "fuser")
        row.update(dict.fromkeys(("auc", *_ESTIMATE, *_TEST, *metrics[1:], *bounds)))
        rates = measure_ranks(
            judged.ranks[ranker][None], judged.labels, of_rates, judged.units.weights
        )
        row.update(zip(of_rates, rates[:, 0].tolist(), strict=True))
        if of_lists:
            ranks, unlisted = ranked.ranks[ranker], ranked.unlisted[ranker]
            values = measure_list(ranks, ranked.labels, of_lists, ranked.units.weights, unlisted)
            row.update((m, v) for m, v in zip(of_lists, values, strict=True) if not math.isnan(v))
            _add_intervals(row, ranked, ranker, of_lists, settings)
        if of_rates[1:]:
            _add_intervals(row, judged, ranker, of_rates[1:], settings)
        table.append(row)
    try:
        if of_rates:
            _add_tests(table, judged, settings)
    except InputError as error:
        return table, str(error)
    return table, None


def _mean_interval(values: F64s, most: float, confidence: float) -> list[float]:
    """An interval for the mean of values from 0 to `most`, by a Bayesian bootstrap.

    Each end also allows for one more value, at the limit on its side. The bootstrap's distribution
    is taken to be the beta with its moments, so for 0s and 1s this is Clopper and Pearson's.
    """
    from scipy.special import betaincinv

    ends = []
    for limit, level in (0, (1 - confidence) / 2), (1, (1 + confidence) / 2):
        shares = np.append(values / most, limit)
        mean, variance = shares.mean(), shares.var() / (len(shares) + 1)
        size = mean * (1 - mean) / variance - 1 if variance else 0
        ends.append(
            most * float(betaincinv(mean * size, (1 - mean) * size, level) if size else limit)
        )
    return ends


def evaluate_groups(
    groups: Sequence[Rankings], settings: Settings
) -> tuple[list[Table], Table, str | None]:
    """A table for each group, one for the whole, and the reason if its AUCs have no intervals.

    In the whole, a list metric is the mean over the groups, and the other metrics pool the rows.
    """
    # Half of the chance of a false difference goes to the whole, and half to the groups.
    mixed = sum(group.has_both_classes for group in groups)
    each = settings._replace(resamples=min(2000, 20_000 // max(mixed, 1)), tables=2 * mixed)
    tables = [evaluate(group, each)[0] for group in groups]
    of_rates = [metric for metric in settings.metrics if not is_list_metric(metric)]
    everything = pooled(groups)
    pool, caveat = evaluate(
        everything, settings._replace(metrics=of_rates, tables=2 if mixed else 1)
    )
    whole = Table(Row(**dict.fromkeys(tables[0][0]) | row) for row in pool)
    totals = np.array([group.units.totals(group.labels) for group in groups])
    for metric in filter(is_list_metric, settings.metrics):
        for row, *rows in zip(whole, *tables, strict=True):
            if values := [each[metric] for each in rows if each[metric] is not None]:
                most = greatest(metric, totals[:, 0].max(), totals.sum(1).max())
                ends = _mean_interval(np.array(values), most, settings.confidence)
                row[metric] = math.fsum(values) / len(values)
                row[f"{metric}_low"], row[f"{metric}_high"] = ends
    return tables, whole, caveat
