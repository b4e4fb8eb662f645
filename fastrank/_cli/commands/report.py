"""`fastrank report`."""

import argparse
from typing import Any

from ..._base.errors import require
from ..messages import say


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "report",
        help="write a results file's answer, figures and tables as one HTML page",
        description="Write one self-contained HTML page about a results file, finished or not.",
    )
    parser.add_argument("results", metavar="OUT.h5")
    parser.add_argument("-o", "--output", required=True, metavar="REPORT.html")
    parser.add_argument("--metric", default="auc", metavar="LABEL", help="to compare fusers by")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing file")
    parser.set_defaults(execute=_execute)


def _execute(arguments: argparse.Namespace) -> None:
    require("matplotlib", "analysis")
    require("jinja2", "analysis")
    from ..._base.files import check_apart, new_file
    from ..._report.page import page
    from ..._results import load

    results = load(arguments.results)
    check_apart({"the report": arguments.output}, {"the results file": results.path})
    with new_file(arguments.output, arguments.overwrite) as file:
        file.write(page(results, arguments.metric).encode(errors="replace"))
    say(f"Wrote {arguments.output}.")
    if not results.complete:
        say("The run is unfinished.")
