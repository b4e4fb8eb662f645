"""`fastrank advise`."""

import argparse
import sys
from typing import Any

from ..._base.table import FORMATS, write_rows
from ..flags import add_figure_flags, add_score_flags, check_figure, number
from ..messages import compile_notice, say


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "advise",
        help="rank the fusers for your own labelled scores",
        description="Rank the fusers by what to expect of them, from labelled scores and "
        "simulations calibrated on them.",
    )
    add_score_flags(parser)
    parser.add_argument("--metric", default="auc", metavar="LABEL", help="such as ap or tpr@0.01")
    parser.add_argument("--fusers", metavar="A,B", help="default: all that need no parameter")
    parser.add_argument(
        "--prevalence", type=float, metavar="SHARE", help="the share of positives in real use"
    )
    parser.add_argument(
        "--observations", type=number, metavar="N", help="the rows fused at a time in real use"
    )
    parser.add_argument("--seed", type=number, default=0, metavar="S", help="default: 0")
    parser.add_argument("--format", choices=FORMATS, default="table")
    add_figure_flags(parser, "the fusers' expected values")
    parser.set_defaults(execute=_execute)


def _execute(arguments: argparse.Namespace) -> None:
    from ..._advice.advise import CANDIDATES, advise
    from ..score_file import read_labelled

    check_figure(arguments)
    data = read_labelled(arguments)
    with compile_notice():
        advice = advise(
            data.labels,
            data.scores,
            arguments.metric,
            fusers=CANDIDATES if arguments.fusers is None else arguments.fusers,
            prevalence=arguments.prevalence,
            observations=arguments.observations,
            seed=arguments.seed,
        )
    if arguments.format == "table":
        print(advice)
        print("\nThe 95% intervals allow for how few rows are labelled. observed is on those rows.")
    else:
        say(*advice.notes)
        write_rows(advice.table, advice.table.columns, arguments.format, sys.stdout)
    if arguments.figure:
        from ...plot._files import write_advice_figure

        write_advice_figure(advice, arguments.figure, overwrite=arguments.overwrite)
        say(f"Wrote {arguments.figure}.")
