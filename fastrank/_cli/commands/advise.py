"""`fastrank advise`."""

import argparse
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..._base.errors import InputError
from ..._base.table import FORMATS, write_rows
from ..flags import add_figure_flags, add_score_flags, add_weight_flag, check_outputs, number
from ..messages import compile_notice, say

if TYPE_CHECKING:
    from ..score_file import ScoreFile


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "advise",
        help="recommend how to rank by your own scores, some of them labelled",
        description="Compare the fixed fusers, each model alone, the best few and learned weights, "
        "and recommend one. Rows with a blank label serve as reference.",
    )
    add_score_flags(parser)
    add_weight_flag(parser)
    parser.add_argument("--metric", default="auc", metavar="LABEL", help="such as ap or tpr@0.01")
    parser.add_argument("--fusers", metavar="A,B", help="default: all that need no parameter")
    parser.add_argument(
        "--prevalence", type=float, metavar="SHARE", help="the share of positives in real use"
    )
    parser.add_argument(
        "--observations", type=number, metavar="N", help="the rows fused at a time in real use"
    )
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
    add_figure_flags(parser, "the expected values")
    parser.set_defaults(execute=_execute)


def _list_asked_about(arguments: argparse.Namespace, file: "ScoreFile") -> dict[str, Any]:
    """The prevalence and the observations: those of the flags, or else those of any weights."""
    flags = {"prevalence": arguments.prevalence, "observations": arguments.observations}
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
    return weighted | {name: value for name, value in flags.items() if value is not None}


def _execute(arguments: argparse.Namespace) -> None:
    from ..._advice.advise import advise
    from ..score_file import read_scores

    check_outputs(arguments)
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
    if arguments.save:
        advice.fusion.save(arguments.save, overwrite=arguments.overwrite)
        say(f"Wrote {arguments.save}; score new rows with fastrank fuse --using.")
    if arguments.format == "table":
        print(advice)
        print("\nThe intervals are at 95%. observed is on the labelled rows themselves.")
    else:
        say("\n".join([*advice.verdict, *advice.notes]))
        table = advice.candidates if arguments.candidates else advice.table
        write_rows(table, table.columns, arguments.format, sys.stdout)
    if arguments.figure:
        from ...plot._files import write_advice_figure

        write_advice_figure(advice, arguments.figure, overwrite=arguments.overwrite)
        say(f"Wrote {arguments.figure}.")
