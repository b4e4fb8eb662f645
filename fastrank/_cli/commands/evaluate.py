"""`fastrank evaluate`."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..._base.checks import checked_fraction, checked_integer
from ..._base.table import FORMATS, Row, Table, write_rows
from ..flags import (
    add_counts_flag,
    add_figure_flags,
    add_group_flag,
    add_score_flags,
    add_weight_flag,
    check_outputs,
    number,
)
from ..messages import compile_notice, say

if TYPE_CHECKING:
    from ..._observed.evaluation import Rankings
    from ..._rules.fuser import Fuser
    from ..score_file import ScoreFile

_MOST_DRAWN_MODELS = 12
_WHOLE = "(all)"
_FOR_LISTS = ("rrf", "vote")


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
    add_weight_flag(parser)
    add_counts_flag(parser)
    parser.add_argument(
        "--cluster", metavar="COLUMN", help="what rows were sampled together by, such as a patient"
    )
    parser.add_argument("--using", metavar="FUSION", help="evaluate a saved fusion too")
    parser.add_argument(
        "--unjudged",
        choices=("negative", "drop"),
        help="in top-of-list metrics, rows without a label count as negative or are dropped; "
        "default: negative for those that the file of labels lacks",
    )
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


def _rankers(arguments: argparse.Namespace) -> tuple["ScoreFile", tuple["Fuser", ...], Any]:
    """The file, the fusers, and each row's score under any saved fusion."""
    from ..._observed.fuse import lower_columns
    from ..._rules.fuser import DEFAULT_FUSERS, checked_fusers
    from ..saved_fusion import adopted, under_saved_names
    from ..score_file import read_scores

    fusers = checked_fusers(arguments.fusers or ())
    fusion = adopted(arguments) if arguments.using else None
    is_funnel = any(fuser._rule.staged for fuser in (*fusers, *([fusion.fuser] if fusion else [])))
    file = read_scores(
        arguments, labelled=True, partial=bool(arguments.unjudged), is_funnel=is_funnel
    )
    if arguments.fusers is None and file.scores.models > 1 and not fusion:
        fusers = checked_fusers(_FOR_LISTS if file.are_lists else DEFAULT_FUSERS)
    lower, saved = file.lower, None
    if fusion:
        # Rows that a stack learned from are scored as if it had not, so they do not flatter it.
        with file.naming_cells():
            saved = fusion._scored(under_saved_names(fusion, file.scores), held_out=True).scores
        read = fusion.used if file.scores.models == len(fusion.used) else range(fusion.models)
        lower = [at for at, model in enumerate(read) if model in fusion._recipe.lower]
    return replace(file, lower=list(lower_columns(file.scores, lower, fusers))), fusers, saved


def _ranked(arguments: argparse.Namespace, metrics: Sequence[str]) -> dict[str, "Rankings"]:
    """The rankings of each group that has any label. Without groups, all rows are `_WHOLE`."""
    from ..._observed.evaluation import rankings
    from ..._observed.inputs import Labelled, rows_of_groups
    from ..._observed.measures import check_rows_show
    from ..tables.sheet import pa

    file, fusers, saved = _rankers(arguments)
    assert file.labels is not None
    unjudged = arguments.unjudged != "drop"
    data, kept = file.labelled(unjudged), file.counted(unjudged)
    if arguments.missing in (None, "error"):
        file.check_stages(fusers, kept)
    if data.scores.missing == "error" and data.scores.absent is not None:
        data.scores = replace(data.scores, missing="last")
        say("No stage needs the missing scores. Single models and other fusers rank them last.")
    known, units = file.labels.known[kept], file.units.rows(kept)
    names, fused_rows = file.groups[1] if file.groups else [], file.fused_rows()
    fused_rows = None if fused_rows is None else fused_rows[kept]
    del file  # Its text takes more memory than all that follows.
    pa.default_memory_pool().release_unused()
    for metric in metrics:
        check_rows_show(metric, data.labels[known], units.rows(known))
    if not known.all():
        say(
            "Rows without a label keep their places, and count as negative in top-of-list metrics. "
            "Metrics of rates, such as auc and tpr, leave them out."
        )
    groups, saved = {}, None if saved is None else saved[kept]
    for rows in rows_of_groups(data.groups, len(known)):
        if known[rows].any():
            name = _WHOLE if data.groups is None else names[data.groups[rows[0]]]
            part = Labelled(data.labels[rows], data.scores.rows(rows))
            own = None if fused_rows is None else fused_rows[rows]
            groups[name] = rankings(part, fusers, known[rows], units.rows(rows), own)
            if saved is not None:
                groups[name].add(arguments.using, saved[rows], part.scores)
    return groups


def _execute(arguments: argparse.Namespace) -> None:
    from ..._observed.evaluation import Settings, evaluate, evaluate_groups, pooled
    from ..._observed.measures import is_list_metric
    from ..._rules.metrics import checked_metrics
    from ..tables.sheet import listing

    check_outputs(arguments)
    settings = Settings(
        checked_metrics(arguments.metrics),
        checked_fraction("--confidence", arguments.confidence),
        checked_integer("--seed", arguments.seed, 0, 2**128 - 1),
    )
    with compile_notice():
        groups = _ranked(arguments, settings.metrics)
        parts = list(groups.values())
        if list(groups) != [_WHOLE]:
            tables, overall, caveat = evaluate_groups(parts, settings)
            any_lists = any(map(is_list_metric, settings.metrics))
            table = Table(
                Row({"group": name}, **row)
                for name, rows in zip([*groups, _WHOLE], [*tables, overall], strict=True)
                for row in rows
                if any_lists or row.auc is not None
            )
        else:
            overall, caveat = evaluate(parts[0], settings)
            table = overall
    if caveat:
        say(f"There are no intervals or tests. {caveat}.")
    if lone := [name for name, group in groups.items() if not group.has_both_classes]:
        say(f"These groups hold one class, so they have no AUC of their own: {listing(lone)}.")
    for row in overall:
        if row.kind == "model" and row.auc_high is not None and row.auc_high < 0.5:
            say(f"{row.ranker!r} is worse than chance; if lower means positive there, use --lower.")
    if arguments.format == "table":
        _print(table, settings.metrics, arguments)
    else:
        write_rows(table, table.columns, arguments.format, sys.stdout)
    if arguments.figure:
        _draw(pooled(parts).judged(), overall, arguments)


def _draw(ranked: "Rankings", table: Table, arguments: argparse.Namespace) -> None:
    from ..._observed.roc import roc
    from ...plot._files import write_roc_figure

    best = sorted(range(ranked.models), key=lambda model: -table[model].auc)[:_MOST_DRAWN_MODELS]
    names = {model: ranked.names[model] for model in sorted(best)}
    names |= {i: f"fused by {ranked.names[i]}" for i in range(ranked.models, len(table))}
    curves = {
        name: roc(ranked.labels, ~ranked.ranks[i], None, ranked.units.weights)
        for i, name in names.items()
    }
    write_roc_figure(curves, arguments.figure, overwrite=arguments.overwrite)
    some = f", with the {len(best)} best models" if len(best) < ranked.models else ""
    say(f"Wrote {arguments.figure}{some}.")


def _print(table: Table, metrics: Sequence[str], arguments: argparse.Namespace) -> None:
    from ..._rules.metrics import direction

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
    whose = "Obuchowski's variance, by cluster" if arguments.cluster else "DeLong's variance"
    print(f"\nIntervals are at {100 * arguments.confidence:g}%. AUCs use {whose}.")
    if metrics[1:]:
        how = "of the clusters" if arguments.cluster else "within each class"
        print(f"The intervals of {', '.join(metrics[1:])} come from a bootstrap {how}.")
    if lower := [metric for metric in metrics if direction(metric) < 0]:
        print(f"Lower is better in {', '.join(lower)}.")
    if arguments.weight and not arguments.counts:
        print("The rows count as a sample. If every weighted observation was seen, use --counts.")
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
        print(
            f"{_WHOLE} pools the groups, each row at its standing within its own. A top-of-list "
            "metric there is\nthe mean over the groups, and its interval is over the groups too."
        )
