"""`fastrank plan`."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from ..._base.checks import checked_integer
from ..._base.errors import InputError
from ..._base.table import FORMATS, Row, Table, write_rows
from ..flags import (
    add_figure_flags,
    add_score_flags,
    add_size_flags,
    check_outputs,
    number,
    numbers,
    sizes_from,
)
from ..messages import compile_notice, say

if TYPE_CHECKING:
    from ..._simulation.catalogue import Point

#: Each design point takes seconds to plan.
_MOST_POINTS = 100


def _costs(text: str) -> list[float] | dict[str, float]:
    if "=" not in text:
        return numbers(text)
    pairs = (part.rpartition("=") for part in text.split(","))
    return {name.strip(): number(cost) for name, _, cost in pairs}


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "plan",
        help="find the best funnel of cheap and dear models for a budget",
        description="Choose the stages and the cuts of a cascade. Give a study file, of which each "
        "design point is planned, or labelled scores and --label, to which a scenario is fitted.",
    )
    add_score_flags(parser, metavar="STUDY.toml|SCORES.csv")
    parser.add_argument(
        "--cost",
        type=_costs,
        required=True,
        metavar="A,B",
        help="for one row; also NAME=COST",
    )
    parser.add_argument(
        "--budget", type=numbers, required=True, metavar="A,B", help="several give a curve"
    )
    parser.add_argument(
        "--metric", metavar="LABEL", help="such as hits@100; default: the study's last metric"
    )
    parser.add_argument(
        "--combine", metavar="FUSER", help="rank each stage by this fuser of the models so far"
    )
    add_size_flags(parser)
    parser.add_argument("--seed", type=number, metavar="S", help="default: the study's, or 0")
    parser.add_argument("--threads", type=number, metavar="T", help="default: all cores")
    parser.add_argument("--format", choices=FORMATS, default="table")
    add_figure_flags(parser, "results against money")
    parser.set_defaults(execute=_execute)


def _points(arguments: argparse.Namespace) -> tuple[list["Point"], dict[str, Any]]:
    """The scenarios to plan for, and the options that a study file may give."""
    from ..._model.scenario import Scenario
    from ..._simulation.catalogue import Point
    from ..._simulation.study import Study, shipped_studies
    from ..score_file import read_scores

    metric, seed, sizes = arguments.metric, arguments.seed, sizes_from(arguments)
    is_study = arguments.file.lower().endswith(".toml") or arguments.file in shipped_studies()
    if is_study:
        if sizes or arguments.label or arguments.others:
            raise InputError("a study file gives its own models and sizes; leave out those flags")
        study = Study.read(arguments.file)
        checked_integer("the number of design points to plan", len(study), 1, _MOST_POINTS)
        points, metrics = list(study.points), study._options.metrics
        metric = metric or (metrics[-1] if metrics[1:] else None)
        seed = study.seed if seed is None else seed
    if metric is None:
        raise InputError("say what the funnel is to achieve, as in --metric hits@100")
    if not is_study:
        data = read_scores(arguments, labelled=True).labelled()
        points = [Point(Scenario.fit(data.labels, data.scores, **sizes), {})]
        say("The plan is for a scenario fitted to these rows. Its se leaves out the fit's error.")
    ties = study._options.ties if is_study else "midrank"
    return points, {"metric": metric, "seed": seed or 0, "ties": ties}


def _execute(arguments: argparse.Namespace) -> None:
    from ..._planning.budgets import plan_cascade
    from ..._simulation.design import describe

    check_outputs(arguments)
    options = {name: getattr(arguments, name) for name in ("cost", "budget", "combine", "threads")}
    rows = Table()
    with compile_notice():
        points, of_study = _points(arguments)
        if arguments.figure and len(points) > 1:
            raise InputError(f"--figure shows one scenario, and this study has {len(points)}")
        for place, (scenario, factors) in enumerate(points):
            plans = plan_cascade(scenario, **of_study, **options)
            rows += [Row(factors, **row) for plan in plans for row in plan.table]
            if arguments.format == "table":
                heading = f"At {describe(factors)}:\n" if len(points) > 1 else ""
                print("\n" * bool(place) + heading + repr(plans if plans[1:] else plans[0]))
    if arguments.format != "table":
        write_rows(rows, rows.columns, arguments.format, sys.stdout)
    if arguments.figure:
        from ...plot._files import write_budget_figure

        write_budget_figure(plans, arguments.figure, overwrite=arguments.overwrite)
        say(f"Wrote {arguments.figure}.")
