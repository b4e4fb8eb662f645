"""The flags of the commands that can also write a figure."""

import argparse
from typing import Any


def add_figure_flags(parser: Any, what: str) -> None:
    """Declare --figure, which writes `what`."""
    parser.add_argument("--figure", metavar="FILE", help=f"write {what} as .png, .svg or .pdf")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing figure")


def check_figure(arguments: argparse.Namespace) -> None:
    """Refuse a figure that could not be written, before any long work."""
    if arguments.figure is not None:
        from ..plot._files import checked_figure_path

        checked_figure_path(arguments.figure, arguments.overwrite)
