"""Every model and fuser measured on the same rows, and tested against the best model."""

from collections.abc import Sequence

import numpy as np

from .._errors import InputError
from .._fusers import Fuser
from .._table import Row, Table
from .delong import compare, estimate, placements
from .fuse import fused_ranks
from .inputs import Labelled
from .measures import measure_ranks
from .ranking import as_midranks, doubled_ranks

_ESTIMATE = ("auc_low", "auc_high", "variance")
_TEST = ("versus", "difference", "difference_low", "difference_high", "statistic", "pvalue")


def evaluate(
    data: Labelled, fusers: Sequence[Fuser], metrics: Sequence[str], confidence: float
) -> tuple[Table, str | None]:
    """A row for each model and fuser, and the reason if DeLong's columns had to stay empty.

    `metrics` are checked, so `auc` comes first.
    """
    data = data.complete()
    labels, scores = data.labels, data.scores
    models = doubled_ranks(scores)
    rankers = [as_midranks(row, scores) for row in models]
    rankers += list(fused_ranks(models, fusers)) if fusers else []
    names = [*(scores.names or map(str, range(scores.models))), *(f.label for f in fusers)]
    values = np.hstack([measure_ranks(ranks[None], labels, metrics) for ranks in rankers])
    table = Table(
        Row(
            ranker=name,
            kind="model" if index < scores.models else "fuser",
            auc=column[0],
            **dict.fromkeys(_ESTIMATE + _TEST),
            **dict(zip(metrics[1:], column[1:], strict=True)),
        )
        for index, (name, column) in enumerate(zip(names, values.T.tolist(), strict=True))
    )
    best = int(values[0, : scores.models].argmax())
    try:
        leader = placements(rankers[best], labels)
    except InputError as error:
        return table, str(error)
    for index, (row, ranks) in enumerate(zip(table, rankers, strict=True)):
        placed = leader if index == best else placements(ranks, labels)
        found = estimate(placed, confidence)
        row.update(zip(_ESTIMATE, (*found.interval, found.variance), strict=True))
        if index != best:
            test = compare(placed, leader, confidence)
            fields = names[best], test.difference, *test.interval, test.statistic, test.pvalue
            row.update(zip(_TEST, fields, strict=True))
    return table, None
