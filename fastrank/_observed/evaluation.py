"""Every model and fuser measured on the same rows, and tested against the best model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.errors import InputError
from .._base.table import Row, Table
from .._rules.fuser import Fuser
from ..kernels._arrays import U32s
from .containers import Mask
from .delong import compare, estimate, placements
from .fuse import fused_ranks
from .inputs import Labelled
from .measures import measure_ranks
from .ranking import as_midranks, doubled_ranks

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
    scores = data.scores
    models = doubled_ranks(scores)
    ranks = [as_midranks(row, scores) for row in models]
    ranks += list(fused_ranks(models, fusers)) if fusers else []
    names = [*(scores.names or map(str, range(scores.models))), *(f.label for f in fusers)]
    return Rankings(data.labels, ranks, names, scores.models)


def evaluate(
    ranked: Rankings, metrics: Sequence[str], confidence: float
) -> tuple[Table, str | None]:
    """A row for each model and fuser, and the reason if DeLong's columns had to stay empty.

    `metrics` are checked, so `auc` comes first.
    """
    labels, rankers, names, models = ranked
    values = np.hstack([measure_ranks(ranks[None], labels, metrics) for ranks in rankers])
    table = Table(
        Row(
            ranker=name,
            kind="model" if index < models else "fuser",
            auc=column[0],
            **dict.fromkeys(_ESTIMATE + _TEST),
            **dict(zip(metrics[1:], column[1:], strict=True)),
        )
        for index, (name, column) in enumerate(zip(names, values.T.tolist(), strict=True))
    )
    best = int(values[0, :models].argmax())
    try:
        leader = placements(rankers[best], labels)
    except InputError as error:
        return table, str(error)
    for index, (row, ranks) in enumerate(zip(table, rankers, strict=True)):
        placed = leader if index == best else placements(ranks, labels)
        found = estimate(placed, labels, confidence, "normal")
        row.update(zip(_ESTIMATE, (*found.interval, found.variance), strict=True))
        if index != best:
            test = compare(placed, leader, labels, confidence)
            fields = names[best], test.difference, *test.interval, test.statistic, test.pvalue
            row.update(zip(_TEST, fields, strict=True))
    return table, None
