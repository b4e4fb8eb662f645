"""The command line."""

import argparse
import importlib
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from .._base.errors import InputError
from . import commands
from .messages import say


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


class _Terminated(KeyboardInterrupt):
    """SIGTERM, handled like Ctrl-C."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    parser = _Parser(
        prog="fastrank",
        description="Rank distributions and classifier fusion, simulated or on your own scores.",
    )
    parser.add_argument("--version", action="version", version=f"fastrank {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name).add_parser(subparsers)
    try:
        arguments = parser.parse_args(argv)
        arguments.execute(arguments)
        sys.stdout.flush()
    except InputError as error:
        say(f"fastrank: {error}")
        return 2
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (OSError, MemoryError) as error:
        say(f"fastrank: {error or 'out of memory'}", *getattr(error, "__notes__", ()))
        return 1
    except KeyboardInterrupt as error:
        say("fastrank: stopped.", *getattr(error, "__notes__", ()))
        return 128 + (signal.SIGTERM if isinstance(error, _Terminated) else signal.SIGINT)
    return 0


def entry() -> NoReturn:
    """The `fastrank` program."""

    def terminate(*_: object) -> NoReturn:
        raise _Terminated

    signal.signal(signal.SIGTERM, terminate)
    status = main()
    if status > 128:
        os._exit(status)  # The work is saved, so do not wait for a thread that is compiling.
    sys.exit(status)
