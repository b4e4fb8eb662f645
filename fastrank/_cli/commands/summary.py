"""`fastrank summary`."""

import argparse
import re
import sys
from typing import TYPE_CHECKING, Any

from ..._base.errors import InputError, printable
from ..._base.table import FORMATS, Row, Table, write_rows
from ..messages import say

if TYPE_CHECKING:
    from ..._store.results_file import Results

_POINT_COLUMNS = ("point", "metric", "ranker", "versus", "mean", "se", "replicates")
_FEW_POINTS = 12
#: Seeds move the paper's correlations by about 0.01.
_DISAGREEMENT = 0.05


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "summary",
        help="print a results file's means, winners and correlations",
        description="Summarise a results file, finished or not.",
    )
    parser.add_argument("results", metavar="OUT.h5")
    parser.add_argument("--format", choices=FORMATS, default="table")
    parser.add_argument(
        "--show",
        choices=("points", "pooled", "winners", "correlations", "crossover"),
        help="one table alone (default: an overview; points, for csv and json)",
    )
    parser.add_argument(
        "--by",
        default="prevalence",
        metavar="A,B",
        help="the factors to pool by (default: prevalence)",
    )
    parser.add_argument(
        "--between", metavar="A,B", help="the two fusers of --show crossover, which lies along --by"
    )
    parser.add_argument("--metric", default="auc", metavar="LABEL", help="to compare fusers by")
    parser.set_defaults(execute=_execute)


def _execute(arguments: argparse.Namespace) -> None:
    from ..._store.disk import extension_of
    from ..._store.results_file import load

    results = load(arguments.results)
    if (extension := extension_of(results.path)).exists():
        say(f"A run with more fusers or metrics is unfinished. Its results are in {extension}.")
    by = [name.strip() for name in arguments.by.split(",") if name.strip()]
    if arguments.between and arguments.show != "crossover":
        raise InputError("--between needs --show crossover")
    if arguments.format == "table" and not arguments.show:
        print_overview(results, by, arguments.metric)
        return
    if not results.complete:
        say(repr(results))
    if arguments.show in (None, "points"):
        if by != ["prevalence"] or arguments.metric != "auc":
            raise InputError("--by and --metric need --show pooled, winners or correlations")
        write_rows(
            results.rows(), [*results.factors, *_POINT_COLUMNS], arguments.format, sys.stdout
        )
        return
    if arguments.show == "correlations":
        table = results.correlations(metric=arguments.metric)
    elif arguments.show == "crossover":
        table = _crossover(results, by, arguments)
    else:
        table = getattr(results, arguments.show)(by, metric=arguments.metric)
    write_rows(table, table.columns, arguments.format, sys.stdout)


def _crossover(results: "Results", by: list[str], arguments: argparse.Namespace) -> Table:
    between = re.split(r",(?![^()]*\))", arguments.between) if arguments.between else results.fusers
    if len(between) != 2 or len(by) != 1:
        raise InputError(
            "--show crossover needs two fusers and one factor, as in --between min,avg --by auc"
        )
    first, second = (label.strip() for label in between)
    return results.crossover(first, second, along=by[0], metric=arguments.metric)


def _section(title: str, table: Table) -> None:
    if table:
        print(f"\n{printable(title)}\n{table!r}")


def _beside_published(correlations: Table) -> Table:
    table = Table()
    for row in correlations:
        ours, theirs = row["correlation"], row.get("published")
        shown = Row(row | {"correlation": f"{ours:.2f}", "se": f"{row['se']:.3f}"})
        shown.factors = {}
        if theirs is not None:
            shown["published"] = f"{theirs:.2f}"
            shown["note"] = "differs" if abs(ours - theirs) > _DISAGREEMENT else None
        table.append(shown)
    return table


def print_overview(results: "Results", by: Any = ("prevalence",), metric: str = "auc") -> None:
    """Print what a study found, the answer first."""
    from ..._analysis.bands import banded, in_order

    means = results.fuser_means(metric)
    bands = banded(means, {*by} & {*results.scattered})
    winners, pooled = in_order(bands.winners(by)), in_order(bands.pooled(by))
    group = (
        "each class balance" if list(by) == ["prevalence"] else f"each {', '.join(by) or 'study'}"
    )
    print(repr(results))
    _section(f"Best fuser at {group}, by mean {means.metric}", winners)
    if len(results.fusers) > 1 and results.models.max() == 1:
        print("With one model there is nothing to fuse. Set `models`, or list several AUCs.")
    if len(results) <= _FEW_POINTS or not results.fusers:
        _section("Means and paired differences at each design point", results.summary())
    else:
        _section(f"Means and paired differences at {group}", pooled)
    correlations = means.correlations()
    _section(
        "Correlations with the factors, over the design points", _beside_published(correlations)
    )
    print(
        "\nse is the Monte Carlo standard error. For every row, use fastrank summary --format csv."
    )
