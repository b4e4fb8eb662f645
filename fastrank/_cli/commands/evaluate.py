"""`fastrank evaluate`."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from ..._base.checks import share, whole
from ..._base.errors import InputError
from ..._base.table import FORMATS, Row, Table, write_rows
from ..flags import add_figure_flags, add_group_flag, add_score_flags, check_outputs, number
from ..messages import compile_notice, say

if TYPE_CHECKING:
    from ..._observed.evaluation import Rankings

_MOST_DRAWN_MODELS = 12
_WHOLE = "(all)"


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "evaluate",
        help="compare your models and their fusions by AUC, with intervals and tests",
        description="Print each model's and each fuser's AUC with its interval, and a paired "
        "test against the best single model. Other metrics get intervals from a bootstrap.",
    )
    add_score_flags(parser)
    add_group_flag(parser)
    parser.add_argument(
        "--fusers", metavar="A,B", help="default: min,avg,minavg if there are several models"
    )
    parser.add_argument(
        "--metrics", default=(), metavar="A,B", help="such as tpr@0.001,pauc@0.1,ap,precision@50"
    )
    parser.add_argument(
        "--confidence", type=float, default=0.95, metavar="LEVEL", help="default: 0.95"
    )
    parser.add_argument("--seed", type=number, default=0, metavar="S", help="of the bootstrap")
    parser.add_argument("--format", choices=FORMATS, default="table")
    add_figure_flags(parser, "the ROC curves")
    parser.set_defaults(execute=_execute)


def _ranked(arguments: argparse.Namespace) -> tuple["Rankings", dict[str, "Rankings"]]:
    """All the rows, and each group's."""
    from ..._observed.evaluation import pooled, rankings
    from ..._observed.fuse import SKIP_ABSENT
    from ..._observed.inputs import Labelled, checked_groups
    from ..._rules.fuser import DEFAULT_FUSERS, checked_fusers
    from ..score_file import read_scores

    usual = SKIP_ABSENT if arguments.missing == "absent" else DEFAULT_FUSERS
    fusers = checked_fusers(usual if arguments.fusers is None else arguments.fusers)
    file = read_scores(arguments, labelled=True)
    if arguments.fusers is None and file.scores.models == 1:
        fusers = ()
    (data, kept), groups = file.labelled(), file.groups
    if groups is None:
        held = [data]
        del file, data  # So that the scores are freed once they are ranked.
        return rankings(held.pop(), fusers), {}
    codes = groups[0][kept]
    members = checked_groups(codes, len(codes))
    parts = [rankings(Labelled(data.labels[m], data.scores.rows(m)), fusers) for m in members]
    names = (groups[1][codes[rows[0]]] for rows in members)
    return pooled(parts, members), dict(zip(names, parts, strict=True))


def _execute(arguments: argparse.Namespace) -> None:
    from ..._observed.evaluation import evaluate
    from ..._observed.measures import rows_needed
    from ..._rules.metrics import checked_metrics
    from ..csv.sheet import listing

    check_outputs(arguments)
    asked = (
        checked_metrics(arguments.metrics),
        share("--confidence", arguments.confidence),
        whole("--seed", arguments.seed, 0, 2**128 - 1),
    )
    with compile_notice():
        ranked, groups = _ranked(arguments)
        mixed = {name: g for name, g in groups.items() if g.labels.any() and not g.labels.all()}
        # Half of the chance of a false difference goes to the whole, and half to the groups.
        overall, caveat = evaluate(ranked, *asked, tables=2 if mixed else 1)
        tables, short, resamples = [], [], min(2000, 20_000 // max(len(mixed), 1))
        for name, group in mixed.items():
            fitting = [m for m in asked[0] if rows_needed(m) <= len(group.labels)]
            short += [name] * (len(fitting) < len(asked[0]))
            try:
                table, _ = evaluate(group, fitting, *asked[1:], resamples, tables=2 * len(mixed))
            except InputError as error:
                raise InputError(f"in the group {name!r}, {error}") from None
            tables.append((name, table))
    if caveat:
        say(f"There are no intervals or tests. {caveat}.")
    if lone := [name for name in groups if name not in mixed]:
        say(f"These groups hold one class, so they count only in the whole: {listing(lone)}.")
    if short:
        say(f"These groups have too few rows for a metric, which stays empty: {listing(short)}.")
    for row in overall:
        if row.kind == "model" and row.auc_high is not None and row.auc_high < 0.5:
            say(f"{row.ranker!r} is worse than chance; if lower means positive there, use --lower.")
    table = overall
    if groups:
        tables.append((_WHOLE, overall))
        empty = dict.fromkeys(overall[0])
        table = Table(Row({"group": name}, **empty | row) for name, rows in tables for row in rows)
    if arguments.format == "table":
        _print(table, *asked[:2])
    else:
        write_rows(table, table.columns, arguments.format, sys.stdout)
    if arguments.figure:
        _draw(ranked, overall, arguments)


def _draw(ranked: "Rankings", table: Table, arguments: argparse.Namespace) -> None:
    from ..._observed.roc import roc
    from ...plot._files import write_roc_figure

    best = sorted(range(ranked.models), key=lambda model: -table[model].auc)[:_MOST_DRAWN_MODELS]
    names = {model: ranked.names[model] for model in sorted(best)}
    names |= {i: f"fused by {ranked.names[i]}" for i in range(ranked.models, len(table))}
    curves = {name: roc(ranked.labels, ~ranked.ranks[i]) for i, name in names.items()}
    write_roc_figure(curves, arguments.figure, overwrite=arguments.overwrite)
    some = f", with the {len(best)} best models" * (len(best) < ranked.models)
    say(f"Wrote {arguments.figure}{some}.")


def _print(table: Table, metrics: tuple[str, ...], confidence: float) -> None:
    def shown(row: Row) -> Row:
        cells = {key: row[key] for key in ("ranker", "kind", "auc", "auc_low", "auc_high")}
        cells |= {"difference": row.difference, "low": row.difference_low}
        cells |= {"high": row.difference_high, "pvalue": row.pvalue}
        cells |= {m + end: row[m + end] for m in metrics[1:] for end in ("", "_low", "_high")}
        return Row(row.factors, **cells)

    print(Table(map(shown, table)))
    last = table[-1]
    if last.variance is None:
        return
    print(f"\nIntervals are at {100 * confidence:g}%. The AUC's rest on DeLong's variance.")
    if metrics[1:]:
        print(f"Those of {', '.join(metrics[1:])} come from a bootstrap within each class.")
    if best := next((row.versus for row in table if row.versus), None):
        best = (
            "the best single model in the group"
            if last.factors
            else (f"{best!r}, the best single model on these rows")
        )
        print(
            f"difference is the AUC minus that of {best}.\n"
            "low, high and the two-sided pvalue allow for picking the best and for the number of "
            "tests."
        )
    if last.factors:
        print(f"{_WHOLE} pools the groups, each row at its standing within its own.")
