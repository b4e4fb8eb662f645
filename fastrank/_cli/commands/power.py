"""`fastrank power`."""

import argparse
import dataclasses
import sys
from typing import TYPE_CHECKING, Any

from ..._base.errors import InputError
from ..._base.table import FORMATS, Table, write_rows
from ..flags import add_figure_flags, add_score_flags, check_outputs, number, numbers
from ..messages import compile_notice, say

if TYPE_CHECKING:
    from ..._model.scenario import Scenario
    from ..._observed.inputs import Labelled

#: The flags that describe the models, in place of a file.
_MODEL_FLAGS = ("auc", "correlation", "copula_df", "spread", "skew", "ratings", "top")


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "power",
        help="find how many positives a comparison of two rankers needs",
        description="Simulate the power of DeLong's paired test, for models that flags describe or "
        "that are calibrated on labelled scores. Without --positives, find how many are needed.",
    )
    add_score_flags(parser, optional=True)
    models = parser.add_argument_group("the models, if there is no file")
    models.add_argument("--auc", type=numbers, metavar="A,B", help="each model's AUC")
    models.add_argument("--correlation", type=float, metavar="R", help="default: 0")
    models.add_argument("--copula-df", type=float, metavar="DF", help="as in study files")
    models.add_argument("--skew", type=numbers, metavar="S", help="as in study files")
    models.add_argument("--spread", type=numbers, metavar="S", help="as in study files")
    models.add_argument("--ratings", type=numbers, metavar="N", help="as in study files")
    models.add_argument("--top", type=numbers, metavar="SHARE", help="as in study files")
    parser.add_argument("--family", metavar="NAME", help="default: binormal, or what fits the file")
    parser.add_argument("--positives", type=numbers, metavar="P,Q", help="give the power at these")
    parser.add_argument("--negatives", type=number, metavar="N", help="default: the file's")
    parser.add_argument("--prevalence", type=float, metavar="SHARE", help="in place of --negatives")
    parser.add_argument(
        "--ranker", "--fuser", metavar="LABEL", help="default: minavg, or the only model"
    )
    parser.add_argument(
        "--versus",
        default="best",
        metavar="LABEL",
        help="a fuser, a column, 'model 1', chance, or best (the default): the best model",
    )
    parser.add_argument("--power", type=float, metavar="SHARE", help="to solve for (default: 0.8)")
    parser.add_argument("--alpha", type=float, default=0.05, metavar="LEVEL", help="default: 0.05")
    parser.add_argument(
        "--replicates", type=number, default=4096, metavar="N", help="default: 4096"
    )
    parser.add_argument("--method", metavar="NAME", help="dense (the default) or lattice")
    parser.add_argument("--seed", type=number, default=0, metavar="S", help="default: 0")
    parser.add_argument("--threads", type=number, metavar="T", help="default: all cores")
    parser.add_argument("--format", choices=FORMATS, default="table")
    add_figure_flags(parser, "the power curve")
    parser.set_defaults(execute=_execute)


def _scenario(arguments: argparse.Namespace) -> tuple["Scenario", "Labelled | None"]:
    """The models, and the rows of any file."""
    from ..._model.scenario import Scenario
    from ..score_file import read_scores

    given = {
        flag: value for flag in _MODEL_FLAGS if (value := getattr(arguments, flag)) is not None
    }
    given |= {"family": arguments.family} if arguments.family else {}
    if arguments.negatives is not None and arguments.prevalence is not None:
        raise InputError("give --negatives or --prevalence, not both")
    if arguments.file is None:
        if "auc" not in given or (arguments.negatives, arguments.prevalence) == (None, None):
            raise InputError(
                "give a file of labelled scores, or --auc with --negatives or --prevalence"
            )
        return Scenario(20, 20, **given), None
    if strays := given.keys() & _MODEL_FLAGS:
        flag = min(strays).replace("_", "-")
        raise InputError(f"--{flag} is calibrated on the file; leave one of them out")
    data = read_scores(arguments, labelled=True).labelled()
    return Scenario.fit(data.labels, data.scores, **given), data


def _execute(arguments: argparse.Namespace) -> None:
    from ..._model.sizes import class_sizes
    from ..._planning.power import positives_for_power, power

    check_outputs(arguments)
    if arguments.positives and arguments.power is not None:
        raise InputError("give --positives to find the power, or --power to find the positives")
    with compile_notice():
        models, pilot = _scenario(arguments)
        columns = pilot.scores.names or () if pilot and not models.names else ()
        names = {name: f"model {place}" for place, name in enumerate(columns, 1)}
        if names:
            listing = ", ".join(f"{name!r} as {label}" for name, label in names.items())
            say(f"Calibrated on these rows, with {listing}.")
        fixed: Any = "negatives" if arguments.prevalence is None else "prevalence"
        held = models.negatives if getattr(arguments, fixed) is None else getattr(arguments, fixed)

        def sized(count: float) -> "Scenario":
            positives, negatives = class_sizes({"positives": count, fixed: held})
            return dataclasses.replace(models, positives=positives, negatives=negatives)

        ranker, versus = (names.get(text, text) for text in (arguments.ranker, arguments.versus))
        options = {name: getattr(arguments, name) for name in ("alpha", "replicates", "method")}
        options |= {"versus": versus, "seed": arguments.seed, "threads": arguments.threads}
        options["pilot"] = (pilot.labels, pilot.scores) if pilot else None
        tell = print if arguments.format == "table" else say
        found: Any
        if arguments.positives:
            found = [power(sized(p), ranker, common=True, **options) for p in arguments.positives]
            table = Table(point.row() for point in found)
            if seen := found[0].pilot:
                ending = "." if seen.shows_a_difference else ", so it cannot settle the power."
                tell(f"{seen}{ending}\n")
        else:
            options |= {"power": 0.8 if arguments.power is None else arguments.power}
            found = positives_for_power(sized(models.positives), ranker, fixed=fixed, **options)
            table = found.curve
            tell(f"{found}.\n")
    write_rows(table, table.columns, arguments.format, sys.stdout)
    if arguments.format == "table":
        doubt = "how few rows the pilot has" if pilot else "the Monte Carlo error"
        print(
            f"\ndifference is the ranker's mean AUC less that of versus. low and high allow for"
            f"\n{doubt}. coverage is that of the interval for the ranker's AUC."
        )
    if arguments.figure:
        from ...plot._files import write_power_figure

        write_power_figure(found, arguments.figure, overwrite=arguments.overwrite)
        say(f"Wrote {arguments.figure}.")
