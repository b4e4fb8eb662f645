"""`fastrank evaluate`."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from ..._base.checks import share
from ..._base.table import FORMATS, Row, Table, write_rows
from ..flags import add_figure_flags, add_score_flags, check_figure
from ..messages import compile_notice, say

if TYPE_CHECKING:
    from ..._observed.evaluation import Rankings

_MOST_DRAWN_MODELS = 12


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "evaluate",
        help="compare your models and their fusions by AUC, with DeLong's intervals",
        description="Print each model's and each fuser's AUC with DeLong's interval, and a paired "
        "test against the best single model.",
    )
    add_score_flags(parser)
    parser.add_argument(
        "--fusers", metavar="A,B", help="default: min,avg,minavg if there are several models"
    )
    parser.add_argument(
        "--metrics", default=(), metavar="A,B", help="such as tpr@0.001,pauc@0.1,ap,precision@50"
    )
    parser.add_argument(
        "--confidence", type=float, default=0.95, metavar="LEVEL", help="default: 0.95"
    )
    parser.add_argument("--format", choices=FORMATS, default="table")
    add_figure_flags(parser, "the ROC curves")
    parser.set_defaults(execute=_execute)


def _execute(arguments: argparse.Namespace) -> None:
    from ..._observed.evaluation import evaluate, rankings
    from ..._rules.fuser import DEFAULT_FUSERS, checked_fusers
    from ..._rules.metrics import checked_metrics
    from ..score_file import read_labelled

    check_figure(arguments)
    metrics = checked_metrics(arguments.metrics)
    confidence = share("--confidence", arguments.confidence)
    fusers = checked_fusers(DEFAULT_FUSERS if arguments.fusers is None else arguments.fusers)
    data = read_labelled(arguments)
    if arguments.fusers is None and data.scores.models == 1:
        fusers = ()
    with compile_notice():
        ranked = rankings(data, fusers)
        table, caveat = evaluate(ranked, metrics, confidence)
    if caveat:
        say(f"There are no intervals or tests. {caveat}.")
    for row in table:
        if row.kind == "model" and row.auc_high is not None and row.auc_high < 0.5:
            say(f"{row.ranker!r} is worse than chance; if lower means positive there, use --lower.")
    if arguments.format == "table":
        _print(table, confidence)
    else:
        write_rows(table, table.columns, arguments.format, sys.stdout)
    if arguments.figure:
        _draw(ranked, table, arguments)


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


def _print(table: Table, confidence: float) -> None:
    hidden = ("variance", "versus", "statistic")
    short = {"difference_low": "low", "difference_high": "high"}
    print(
        Table(Row(**{short.get(k, k): v for k, v in r.items() if k not in hidden}) for r in table)
    )
    if table[0].variance is None:
        return
    print(f"\nIntervals are DeLong's, at {100 * confidence:g}%.")
    if best := next((row.versus for row in table if row.versus), None):
        print(
            f"difference is the AUC minus that of {best!r}, the best single model on these rows.\n"
            "pvalue is two-sided and paired, with no allowance for picking the best or for the "
            "number of tests."
        )
