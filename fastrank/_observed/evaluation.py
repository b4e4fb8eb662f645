"""Every model and fuser measured on the same rows, and tested against the best model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.containers import Mask
from .._base.errors import InputError
from .._base.table import Row, Table
from .._rules.fuser import Fuser
from ..kernels._arrays import Integers, U32s
from .bootstrap import metric_intervals
from .delong import compare, estimate, placed
from .fuse import check_fusable, fused_ranks
from .inputs import Labelled
from .measures import measure_ranks
from .ranking import as_midranks, doubled_ranks, midranks, standings

_ESTIMATE = ("auc_low", "auc_high", "variance")
_TEST = ("versus", "difference", "difference_low", "difference_high", "statistic", "pvalue")


class Rankings(NamedTuple):
    """The doubled midranks of the same rows under some models, and then some fusers."""

    labels: Mask
    ranks: list[U32s]
    names: list[str]
    models: int


def rankings(data: Labelled, fusers: Sequence[Fuser]) -> Rankings:
    """Rank rows of which none is to be dropped."""
    labels, scores = data.labels, data.scores
    check_fusable(fusers, scores.models, scores.missing)
    models = doubled_ranks(scores)
    ranks = [as_midranks(row, scores) for row in models]
    names = [*(scores.names or map(str, range(scores.models))), *(f.label for f in fusers)]
    del data, scores  # A caller that keeps no hold of them saves their memory.
    ranks += list(fused_ranks(models, fusers)) if fusers else []
    return Rankings(labels, ranks, names, len(models))


def pooled(parts: Sequence[Rankings], groups: Sequence[Integers]) -> Rankings:
    """Groups that were ranked apart as one list, in which each row has its standing in its own."""
    order = np.concatenate(groups).argsort()
    ranks = [
        midranks(np.concatenate([standings(ranks) for ranks in ranker])[order])
        for ranker in zip(*(part.ranks for part in parts), strict=True)
    ]
    labels = np.concatenate([part.labels for part in parts])[order]
    return parts[0]._replace(labels=labels, ranks=ranks)


def evaluate(
    ranked: Rankings,
    metrics: Sequence[str],
    confidence: float,
    seed: int,
    resamples: int = 2000,
    tables: int = 1,
) -> tuple[Table, str | None]:
    """A row for each model and fuser, and the reason if the intervals had to stay empty.

    `metrics` are checked, so `auc` comes first. The others get intervals from a bootstrap.
    The tests together have a 1 / `tables` share of the chance of a false difference.
    """
    labels, rankers, names, models = ranked
    values = np.hstack([measure_ranks(ranks[None], labels, metrics) for ranks in rankers])
    bounds = [f"{metric}_{end}" for metric in metrics[1:] for end in ("low", "high")]
    table = Table(
        Row(
            ranker=name,
            kind="model" if index < models else "fuser",
            auc=column[0],
            **dict.fromkeys(_ESTIMATE + _TEST),
            **dict(zip(metrics[1:], column[1:], strict=True)),
            **dict.fromkeys(bounds),
        )
        for index, (name, column) in enumerate(zip(names, values.T.tolist(), strict=True))
    )
    best = int(values[0, :models].argmax())
    try:
        leader = placed(rankers[best], labels)
    except InputError as error:
        return table, str(error)
    # The best model was picked on these rows, so any model could have been the one compared with.
    pairs = math.comb(models, 2) + models * (len(rankers) - models)
    for index, (row, ranks) in enumerate(zip(table, rankers, strict=True)):
        ranker = leader if index == best else placed(ranks, labels)
        found = estimate(ranker, confidence)
        row.update(zip(_ESTIMATE, (*found.interval, found.variance), strict=True))
        if index != best:
            test = compare(ranker, leader, confidence, comparisons=pairs * tables)
            fields = names[best], test.difference, *test.interval, test.statistic, test.pvalue
            row.update(zip(_TEST, fields, strict=True))
        if bounds:
            ends = metric_intervals(ranks, labels, metrics[1:], confidence, seed, resamples)
            for metric, low, high in zip(metrics[1:], *ends.tolist(), strict=True):
                row[f"{metric}_low"] = min(low, row[metric])
                row[f"{metric}_high"] = max(high, row[metric])
    return table, None
