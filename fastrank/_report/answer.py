"""The top of a report: which fuser wins, where, and by how much."""

import itertools
import math
from collections import Counter

from .._analysis.pooling import FuserMeans
from .._base.table import Row, Table, counted
from .._engine.options import WINNER
from ..plot._factors import level_name
from ..plot._style import metric_name
from .crossings import crossings
from .findings import Findings, factor_words, point_name, sorted_by
from .markup import Markup, joined, note, table, tag

_MOST_STRETCHES = 8


def _estimate(mean: float, se: float) -> str:
    """A number to the digits that its error supports, with that error if it is known."""
    if not se > 0:
        return f"{mean:.4f}"
    digits = min(max(1 - math.floor(math.log10(se)), 2), 9)
    return f"{mean:.{digits}f}\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}{se:.{digits}f}"


def _verdict(row: Row) -> Markup:
    """Who leads whom, and whether to believe it."""
    winner, second = tag("strong", row["winner"]), tag("strong", row["runner_up"])
    lead = _estimate(row["lead"], row["lead_se"])
    if row["clear"]:
        return joined(winner, " is best, ahead of ", second, f" by {lead}.")
    doubt = "has no error estimate yet" if math.isnan(row["lead_se"]) else "is within its error"
    return joined(winner, " and ", second, f" are too close to call: the lead of {lead} {doubt}.")


def _stretches(rows: Table, factor: str) -> list[Markup]:
    """The outcome along a factor. Of many levels, neighbours with one outcome share a line."""

    def where(*ends: Row) -> str:
        levels = " to ".join(level_name(factor, row.factors[factor]) for row in ends)
        return f"At {levels} positives, " if factor == "prevalence" else f"At {factor} = {levels}, "

    if len(rows) <= _MOST_STRETCHES:
        return [tag("li", where(row), _verdict(row)) for row in rows]
    lines = []
    for winner, group in itertools.groupby((r for r in rows if r["clear"]), lambda r: r["winner"]):
        run = list(group)
        if len(run) == 1:
            lines.append(tag("li", where(*run), _verdict(*run)))
            continue
        leads = [row["lead"] for row in run]
        size = (
            f" has every clear lead: {len(run):,} levels, by {min(leads):.2g} to {max(leads):.2g}."
        )
        lines.append(tag("li", where(run[0], run[-1]), tag("strong", winner), size))
    if len(lines) > _MOST_STRETCHES:
        lines = [tag("li", f"The best fuser changes {len(lines) - 1:,} times along {factor}.")]
    if close := sum(not row["clear"] for row in rows):
        lines.append(tag("li", f"At {close:,} of {len(rows):,} levels it is too close to call."))
    return lines


def _scoreboard(means: FuserMeans) -> Table:
    """Each fuser's mean over the study, and the points that it wins."""
    wins = Counter((row["winner"], row["clear"]) for row in means.numbered().winners(["point"]))
    rows = sorted((row for row in means.pooled([]) if not row["versus"]), key=lambda r: -r["mean"])
    return Table(
        Row(
            {},
            fuser=row["ranker"],
            mean=row["mean"],
            se=row["se"],
            **{"clear wins": wins[row["ranker"], True], "close wins": wins[row["ranker"], False]},
        )
        for row in rows
    )


def _contest(found: Findings) -> Markup:
    means, metric = found.means, metric_name(found.means.metric)
    (overall,) = means.winners([])
    scope = f"Averaged over {found.begun:,} design points"
    if found.begun == 1:
        scope = f"At p{point_name(*next(iter(found.examples.items())))[1:]}"
    verdict = f"{scope}, by mean {metric}, ", _verdict(overall)
    parts = [tag("p", *verdict, class_="lead")]
    along = {factor: sorted_by(found.banded.winners([factor]), factor) for factor in found.factors}
    deciding = [f for f, rows in along.items() if len({r.winner for r in rows if r.clear}) > 1]
    if along:
        factor = (deciding or found.factors)[0]
        parts.append(joined(tag("ul", *_stretches(along[factor], factor)), crossings(found, along)))
    if deciding:  # One winner overall would hide the finding.
        first, *others = map(factor_words, deciding)
        also = f" It also changes with {', '.join(others)}." * bool(others)
        split = f"The best fuser by mean {metric} depends on {first}.{also}"
        parts = [tag("p", split, class_="lead"), parts[1], tag("p", *verdict)]
    if found.begun > 1:
        parts.append(table(_scoreboard(means)))
    wins = " Wins count design points." * (found.begun > 1)
    rule = (
        "± and se are one Monte Carlo standard error. A lead is clear if it is more than two of "
        "them, or the equivalent from Student's t where they rest on few replicates or streams."
    )
    if found.scattered:
        rule += " A band's error does not cover which of the scattered points fell in it."
    if WINNER in dict(means.options.until or ()):
        rule += (
            " This run stopped at clear leads, so the bar is higher to allow for its many looks."
        )
    return joined(*parts, note(rule + wins))


def _no_contest(found: Findings) -> Markup:
    """With fewer than two fusers, how the best model and any fuser do."""
    metric, lines = found.means.metric, []
    for point, result in found.examples.items():
        rows = [row for row in result.summary() if row["metric"] == metric]
        models = result.scenario.models
        shown = max(rows[:models], key=lambda row: row["mean"]), *rows[models:]
        values = " and ".join(
            f"{r['ranker']} has mean {metric_name(metric)} {_estimate(r['mean'], r['se'])}"
            for r in shown
        )
        text = f"{point_name(point, result)}: {values}."
        if result._bins != "none":
            counts = result.positive_counts[result.rankers.index(shown[0]["ranker"])].cumsum()
            first, stop = result.rank_edges[counts.searchsorted(counts[-1] / 2) :][:2]
            rank = f"{first:,}" if stop == first + 1 else f"between {first:,} and {stop - 1:,}"
            size = result.scenario.observations
            text += f" The positives' median rank under that model is {rank} of {size:,}."
        lines.append(tag("li", text))
    fusers = "one fuser" if found.results.fusers else "no fusers"
    some = f", at {len(lines)} of its {counted(found.begun, 'point')}" * (len(lines) < found.begun)
    what = "its best model and that fuser do" if found.results.fusers else "its best model does"
    return joined(
        tag(
            "p", f"This study has {fusers}, so none wins. Here is how {what}{some}.", class_="lead"
        ),
        tag("ul", *lines),
        note("± is one Monte Carlo standard error."),
    )


def answer(found: Findings) -> Markup:
    """What the study found, in words."""
    if not found.examples:
        return tag("p", "No replicates have been saved yet, so there is no answer.", class_="lead")
    return _contest(found) if found.contested else _no_contest(found)
