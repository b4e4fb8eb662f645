"""Where the lead changes hands, in words."""

import itertools
from collections.abc import Mapping

from .._analysis.bands import are_numbers, column
from .._analysis.crossover import crossover
from .._base.table import Row, Table
from .._simulation.design import describe
from ..plot._factors import level_name
from .findings import Findings, factor_words
from .markup import Markup, folded, joined, table, tag

_MOST_PAIRS = 3
_MOST_SENTENCES = 4


def _place(factor: str, level: float) -> str:
    return level_name(factor, level) if factor == "prevalence" else f"{level:.4g}"


def _sentence(row: Row, factor: str) -> Markup:
    place, low, high = (_place(factor, row[name]) for name in ("crossover", "low", "high"))
    where = f"{place} positives" if factor == "prevalence" else f"{factor} = {place}"
    levels = {name: level for name, level in row.factors.items() if level is not None}
    start = f"At {describe(levels)}, the" if levels else "The"
    return tag(
        "p",
        f"{start} lead passes from ",
        tag("strong", row["below"]),
        " to ",
        tag("strong", row["above"]),
        f" at {where} (the crossover; 95% interval {low} to {high}).",
    )


def _rivals(winners: Table, found: Findings) -> list[tuple[str, str]]:
    """The fusers that follow each other as the best along a factor, or else the best two."""
    clear = [row["winner"] for row in winners if row["clear"]]
    pairs = {frozenset(pair): pair for pair in itertools.pairwise(clear) if pair[0] != pair[1]}
    (best,) = found.means.winners([])
    return list(pairs.values())[:_MOST_PAIRS] or [(best["winner"], best["runner_up"])]


def crossings(found: Findings, along: Mapping[str, Table]) -> Markup:
    """The crossovers along the first factor that has any, given the winners along each."""
    deciding = sorted(along, key=lambda f: len({r.winner for r in along[f] if r.clear}) < 2)
    for factor in deciding:
        if not any(are_numbers([level]) for level in column(found.means, factor)):
            continue
        pairs = _rivals(along[factor], found)
        rows = Table(r for p in pairs for r in crossover(found.means, p, factor, found.scattered))
        if len(rows) > _MOST_SENTENCES:
            places = [row["crossover"] for row in rows]
            low, high = _place(factor, min(places)), _place(factor, max(places))
            said = (
                f"The lead changes hands along {factor_words(factor)} in {len(rows):,} cases, with "
                f"the crossover from {low} to {high} as the other factors vary."
            )
            return joined(
                tag("p", said), folded("Each crossover, with its 95% interval", table(rows))
            )
        if rows:
            return joined(*(_sentence(row, factor) for row in rows))
    return Markup()
