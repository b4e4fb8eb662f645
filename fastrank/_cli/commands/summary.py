"""`fastrank summary`."""

import argparse
import itertools
import re
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ..._base.errors import InputError, printable
from ..._base.table import FORMATS, Row, Table, write_rows
from ..flags import numbers
from ..messages import say

if TYPE_CHECKING:
    from ..._results import Results

_FEW_POINTS = 12
#: With more, an overview leaves out the pairs, which are too many to read.
_FEW_FUSERS = 16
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
        choices=("points", *_VIEWS),
        help="one table alone (default: an overview; points, in any other --format)",
    )
    parser.add_argument(
        "--by",
        metavar="A,B",
        help="the factors to pool by (default: prevalence, or observations in an overview of a "
        "study over that)",
    )
    parser.add_argument("--metric", default="auc", metavar="LABEL", help="to compare fusers by")
    parser.add_argument("--between", metavar="A,B", help="the two fusers of a crossover along --by")
    parser.add_argument(
        "--at-least", type=float, metavar="X", help="a probability's lower bound on --metric"
    )
    parser.add_argument(
        "--at-most", type=float, metavar="X", help="a probability's upper bound on --metric"
    )
    parser.add_argument(
        "--levels",
        type=numbers,
        metavar="P,Q",
        help="of quantiles (default: 0.05,0.5,0.95) or of ranks (default: 0.5,0.9)",
    )
    parser.set_defaults(execute=_execute)


def _execute(arguments: argparse.Namespace) -> None:
    from ..._results import load
    from ..._store.disk import extension_of

    for flag, views in _FLAGS.items():
        if getattr(arguments, flag) is not None and arguments.show not in views:
            raise InputError(f"--{flag.replace('_', '-')} needs --show {' or '.join(views)}")
    results = load(arguments.results)
    if (extension := extension_of(results.path)).exists():
        say(f"A run with more fusers or metrics is unfinished. Its results are in {extension}.")
    by = None if arguments.by is None else [n.strip() for n in arguments.by.split(",") if n.strip()]
    if arguments.format == "table" and not arguments.show:
        print_overview(results, by, arguments.metric)
        return
    if not results.complete:
        say(repr(results))
    by = ["prevalence"] if by is None else by
    if by != ["prevalence"] and arguments.show not in _VIEWS_BY_FACTOR:
        raise InputError("--by needs --show pooled, winners or crossover")
    if arguments.show in _VIEWS:
        table = _VIEWS[arguments.show](results, by, arguments)
        write_rows(table, table.columns, arguments.format, sys.stdout)
    elif arguments.metric != "auc":
        raise InputError("--metric needs --show pooled, winners, correlations or another view")
    else:
        write_rows(results.rows(), results.columns, arguments.format, sys.stdout)


def _crossover(results: "Results", by: list[str], arguments: argparse.Namespace) -> Table:
    between = re.split(r",(?![^()]*\))", arguments.between) if arguments.between else results.fusers
    if len(between) != 2 or len(by) != 1:
        raise InputError(
            "--show crossover needs two fusers and one factor, as in --between min,avg --by auc"
        )
    first, second = (label.strip() for label in between)
    return results.crossover(first, second, along=by[0], metric=arguments.metric)


#: Each table, from the results, the factors in --by and the other flags.
_VIEWS: dict[str, Callable[["Results", list[str], argparse.Namespace], Table]] = {
    "pooled": lambda results, by, flags: results.pooled(by, metric=flags.metric),
    "winners": lambda results, by, flags: results.winners(by, metric=flags.metric),
    "correlations": lambda results, _, flags: results.correlations(metric=flags.metric),
    "crossover": _crossover,
    "precision": lambda results, *_: results.precision(),
    "probability": lambda results, _, flags: results.probability(
        flags.metric, at_least=flags.at_least, at_most=flags.at_most
    ),
    "quantiles": lambda results, _, flags: results.quantiles(
        flags.metric, flags.levels or (0.05, 0.5, 0.95)
    ),
    "ranks": lambda results, _, flags: results.rank_quantiles(flags.levels or (0.5, 0.9)),
}
_VIEWS_BY_FACTOR = "pooled", "winners", "correlations", "crossover"
#: The flags that only some views read.
_FLAGS = {
    "between": ["crossover"],
    "at_least": ["probability"],
    "at_most": ["probability"],
    "levels": ["quantiles", "ranks"],
}


def _section(title: str, table: Table) -> None:
    if table:
        print(f"\n{printable(title)}\n{table!r}")


def _beside_published(correlations: Table) -> Table:
    table = Table()
    for row in correlations:
        ours, theirs = row["correlation"], row.get("published")
        shown = Row(**row | {"correlation": f"{ours:.2f}", "se": f"{row['se']:.3f}"})
        if theirs is not None:
            shown["published"] = f"{theirs:.2f}"
            shown["note"] = "differs" if abs(ours - theirs) > _DISAGREEMENT else None
        table.append(shown)
    return table


def print_overview(
    results: "Results", by: Sequence[str] | None = None, metric: str = "auc"
) -> None:
    """Print what a study found, the answer first."""
    if by is None:
        over_sizes = "observations" in results.factors and "prevalence" not in results.factors
        by = ["observations" if over_sizes else "prevalence"]
    means = results.fuser_means(metric)
    bands = means.banded(by)
    winners, few = bands.winners(by), len(results.fusers) <= _FEW_FUSERS
    group = f"each level of {', '.join(by)}" if by else "all points together"
    if list(by) == ["prevalence"]:
        group = "each class balance"
    print(repr(results))
    _section(f"Best fuser at {group}, by mean {means.metric}", winners)
    if unfused := means.won_by_a_model():
        print(
            f"At {unfused:,} of {len(results):,} design points, the best model alone has a better "
            "mean than every fuser."
        )
    if len(results.fusers) > 1 and results.models.max() == 1:
        print("With one model there is nothing to fuse. Set `models`, or list several AUCs.")
    if not few:
        rows = itertools.takewhile(lambda row: not row["versus"], results.rows())
        _section("Means at the first design point", Table(rows))
    elif len(results) <= _FEW_POINTS or not results.fusers:
        _section("Means and paired differences at each design point", results.summary())
    else:
        _section(f"Means and paired differences at {group}", bands.pooled(by))
    if results.options["until"]:
        capped = Table(row for row in results.precision() if row["capped"])
        _section("Points that stopped short of until; raise --replicates to go on", capped)
    correlations = means.correlations() if few else Table()
    _section(
        "Correlations with the factors, over the design points", _beside_published(correlations)
    )
    print(
        "\nse is the Monte Carlo standard error. For every row, use fastrank summary --format csv."
    )
