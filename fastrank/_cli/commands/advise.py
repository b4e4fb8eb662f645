"""`fastrank advise`."""

import argparse
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..._base.checks import checked_fraction
from ..._base.errors import InputError, require
from ..._base.table import FORMATS, write_rows
from ..flags import (
    add_figure_flags,
    add_score_flags,
    add_size_flags,
    add_weight_flag,
    check_outputs,
    number,
    sizes_from,
)
from ..messages import compile_notice, say

if TYPE_CHECKING:
    from ..score_file import ScoreFile


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "advise",
        help="recommend how to rank by your own scores, some of them labelled",
        description="Compare the fixed fusers, each model alone, the best few and learned weights, "
        "and recommend one. Rows with a blank label are an unlabelled list, which needs no "
        "labelled negatives beside it.",
    )
    add_score_flags(parser)
    add_weight_flag(parser)
    parser.add_argument("--metric", default="auc", metavar="LABEL", help="such as ap or tpr@0.01")
    parser.add_argument("--fusers", metavar="A,B", help="default: all that need no parameter")
    add_size_flags(parser)
    parser.add_argument("--seed", type=number, default=0, metavar="S", help="default: 0")
    parser.add_argument("--threads", type=number, metavar="T", help="default: all cores")
    parser.add_argument("--format", choices=FORMATS, default="table")
    parser.add_argument(
        "--candidates",
        action="store_true",
        help="in formats but table, follow the advice with these and not with the fixed fusers",
    )
    parser.add_argument(
        "--save", metavar="FUSION", help="write the recommendation, for fuse --using"
    )
    parser.add_argument(
        "--fpr", type=float, metavar="RATE", help="give --save and --report an alarm with this rate"
    )
    parser.add_argument(
        "--report", metavar="ADVICE.html", help="write one page for whoever must decide"
    )
    add_figure_flags(parser, "the expected values")
    parser.set_defaults(execute=_execute)


def _list_asked_about(arguments: argparse.Namespace, file: "ScoreFile") -> dict[str, Any]:
    """The list's class sizes: those of the flags, or else those of any weights."""
    flags = sizes_from(arguments)
    if file.scores.weights is None:
        return flags
    data = file.labelled()
    assert data.scores.weights is not None
    positives, negatives = data.scores.weights[data.labels], data.scores.weights[~data.labels]
    uneven = positives.min() < positives.max() or negatives.min() < negatives.max()
    if uneven or not file.scores.weights.all():
        raise InputError(
            "advise takes one weight above 0 for all the rows of a class, as downsampling gives; "
            "otherwise --exclude the column, and give --prevalence and --observations"
        )
    total = float(data.scores.weights.sum())
    weighted = {"prevalence": float(positives.sum()) / total, "observations": round(total)}
    if len(flags) > 1 or flags.keys() - weighted.keys():
        return flags if len(flags) > 1 else flags | {"observations": round(total)}
    return weighted | flags


def _execute(arguments: argparse.Namespace) -> None:
    from ..._advice.advise import advise
    from ..score_file import read_scores

    check_outputs(arguments)
    if arguments.report:
        require("matplotlib", "analysis")
        require("jinja2", "analysis")
    if arguments.fpr is not None:
        checked_fraction("--fpr", arguments.fpr)
    file = read_scores(arguments, labelled=True, partial=True)
    assert file.labels is not None
    kept = ~file.labels.other
    with compile_notice():
        advice = advise(
            file.partial_labels()[kept],
            replace(file.scores, weights=None).rows(kept),
            arguments.metric,
            fusers=arguments.fusers,
            lower=file.lower,
            seed=arguments.seed,
            threads=arguments.threads,
            **_list_asked_about(arguments, file),
        )
        fusion = advice.fusion if arguments.fpr is None else advice.alarm(arguments.fpr)
    if arguments.save:
        fusion.save(arguments.save, overwrite=arguments.overwrite)
        say(f"Wrote {arguments.save}; score new rows with fastrank fuse --using.")
    if arguments.format == "table":
        print(advice)
        print("\nThe intervals are at 95%. observed is on the rows themselves.")
    else:
        say("\n".join([*advice.verdict, *advice.notes]))
        table = advice.candidates if arguments.candidates else advice.table
        write_rows(table, table.columns, arguments.format, sys.stdout)
    if arguments.report:
        from ..._base.files import new_file
        from ..._report.advice import advice_page

        with new_file(arguments.report, arguments.overwrite) as page:
            page.write(advice_page(advice, arguments.fpr).encode(errors="replace"))
        say(f"Wrote {arguments.report}.")
    if arguments.figure:
        from ...plot._files import write_advice_figure

        write_advice_figure(advice, arguments.figure, overwrite=arguments.overwrite)
        say(f"Wrote {arguments.figure}.")
