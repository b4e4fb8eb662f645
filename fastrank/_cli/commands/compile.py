"""`fastrank compile`."""

import argparse
import time
from typing import Any

from ..messages import say


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "compile",
        help="compile every kernel now, so that no later run has to",
        description="Fill the cache with every kernel, as when building a container image. "
        "NUMBA_CACHE_DIR says where the cache is.",
    )
    parser.add_argument("--threads", type=int, metavar="N", help="by default all cores")
    parser.set_defaults(execute=_execute)


def _execute(arguments: argparse.Namespace) -> None:
    from ..._base.threads import checked_threads
    from ..warm_up import compile_everything

    began, processes = time.monotonic(), checked_threads(arguments.threads)
    say("Compiling. From an empty cache this takes a few minutes of CPU time.")
    folder = compile_everything(processes)
    say(f"Every kernel is cached under {folder}, after {time.monotonic() - began:.0f} s.")
