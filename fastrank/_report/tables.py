"""A report's tables."""

import itertools
from collections.abc import Iterator

from .._base.table import Row, Table
from .findings import Findings, sorted_by
from .markup import MOST_ROWS, Markup, folded, note, table
from .rerun import command, file_argument

_WINNER_COLUMNS = ("winner", "mean", "se", "runner_up", "lead", "lead_se", "clear")


def _point_winners(found: Findings) -> Table:
    rows, shown = Table(), found.means.begun()[: MOST_ROWS + 1]
    for row in found.means.numbered().only(shown).winners(["point"]):
        levels = {"point": row["point"]} | found.means.factors[row["point"]]
        rows.append(Row(levels, **{name: row[name] for name in _WINNER_COLUMNS}))
    return rows


def tables(found: Findings) -> Iterator[Markup]:
    """The numbers behind the figures, each table folded away."""
    means, results = found.means, found.results
    if not found.examples:
        return
    for factor in found.factors:
        if found.contested:
            yield folded(
                f"Best fuser by {factor}", table(sorted_by(found.banded.winners([factor]), factor))
            )
        pooled = sorted_by(found.banded.pooled([factor]), factor)
        yield folded(f"Means and paired differences by {factor}", table(pooled))
    if correlations := means.correlations():
        yield folded("Correlations with the factors, over the design points", table(correlations))
    if found.contested and found.begun > 1:
        yield folded("Best fuser at each design point", table(_point_winners(found)))
    if found.precision:
        yield folded("Replicates and precision at each design point", table(found.precision))
    rows = Table(itertools.islice(results.rows(), MOST_ROWS + 1))
    yield folded("Every model, fuser and metric at each design point", table(rows))
    yield note("Where a row has a versus, its mean is a paired difference. For every row, run:")
    yield command("summary", file_argument(results), "--format", "csv")
