"""The command line."""

import _thread
import argparse
import importlib
import io
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import __version__
from .._base.errors import InputError
from . import commands
from .messages import say


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


class _Terminated(KeyboardInterrupt):
    """SIGTERM, handled like Ctrl-C."""


def make_parser() -> argparse.ArgumentParser:
    """Every command and flag."""
    parser = _Parser(
        prog="fastrank",
        description="Rank distributions and classifier fusion, simulated or on your own scores.",
    )
    parser.add_argument("--version", action="version", version=f"fastrank {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name).add_parser(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    try:
        arguments = make_parser().parse_args(argv)
        arguments.execute(arguments)
        sys.stdout.flush()
    except InputError as error:
        say(f"fastrank: {error}", *getattr(error, "__notes__", ()))
        return 2
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (OSError, MemoryError) as error:
        say(f"fastrank: {str(error) or 'out of memory'}", *getattr(error, "__notes__", ()))
        return 1
    except KeyboardInterrupt as error:
        say("fastrank: stopped.", *getattr(error, "__notes__", ()))
        return 128 + (signal.SIGTERM if isinstance(error, _Terminated) else signal.SIGINT)
    return 0


def entry() -> NoReturn:
    """The `fastrank` program."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> NoReturn:
        received.append(number)
        raise _Terminated if number == signal.SIGTERM else KeyboardInterrupt

    def insist(lost: Any) -> None:
        """An interrupt that lands in one of LLVM's callbacks is dropped, so send it again."""
        if isinstance(lost.exc_value, KeyboardInterrupt):
            threading.Timer(0.01, _thread.interrupt_main, received[-1:]).start()
        elif not received:
            sys.__unraisablehook__(lost)

    signal.signal(signal.SIGTERM, interrupt)
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = insist
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would write files in its code page.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        status = main()
    except Exception:
        if not received:
            raise
        say("fastrank: stopped.")  # The compiler, cut short, failed with an error of its own.
        status = 128 + received[0]
    if status > 128:
        os._exit(status)  # The work is saved, so do not wait for a thread that is compiling.
    sys.exit(status)
