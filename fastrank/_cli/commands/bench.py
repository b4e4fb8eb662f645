"""`fastrank bench`."""

import argparse
import sys
from typing import Any

from ..._base.checks import checked_integer
from ..._base.table import FORMATS, Row, Table, write_rows
from ..flags import number
from ..messages import compile_notice, say

_FEWEST, _MOST = 100, 10**8


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "bench",
        help="time fastrank against NumPy on this machine",
        description="Draw five models' scores, rank them and fuse them by min, avg and minavg, in "
        "fastrank and in the fastest NumPy that we can write. Check that the two agree.",
    )
    parser.add_argument(
        "observations",
        nargs="*",
        type=number,
        default=[100, 1000, 10**5, 10**6],
        metavar="N",
        help="the lengths of the lists; default: 100 1000 1e5 1e6",
    )
    parser.add_argument("--format", choices=FORMATS, default="table")
    parser.set_defaults(execute=_execute)


def _execute(arguments: argparse.Namespace) -> None:
    from ..._benchmark.comparison import compare
    from ..._benchmark.hardware import hardware

    sizes = [checked_integer("N", size, _FEWEST, _MOST) for size in arguments.observations]
    say(f"Timing one thread of {hardware('numba', 'numpy')}.")
    with compile_notice():
        rows = Table(map(compare, sizes))
    if arguments.format == "table":
        rows = Table(
            Row(
                observations=f"{row.observations:,}",
                fastrank_ns=f"{row.fastrank_ns:.1f}",
                numpy_ns=f"{row.numpy_ns:.1f}",
                ratio=f"{row.ratio:.1f}",
            )
            for row in rows
        )
    write_rows(rows, rows.columns, arguments.format, sys.stdout)
    say("Times are nanoseconds a score, without compiling. The AUCs and rank counts agree.")
