"""The flags of every command that reads a CSV file. This module imports nothing heavy."""

import argparse
import csv
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .sheet import Sheet


def names(text: str) -> list[str]:
    """Comma-separated column names. One that holds a comma goes in double quotes."""
    return [name for name in next(csv.reader([text], skipinitialspace=True)) if name.strip()]


def _separator(text: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text.lower(), text)
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise argparse.ArgumentTypeError("give one character, or the word tab or space")
    return character


def _row(text: str) -> int:
    if not text.isdecimal() or int(text) > 10**6:
        raise argparse.ArgumentTypeError("give a row number from 1 to a million, or 0 for none")
    return int(text)


def add_sheet_flags(parser: Any, metavar: str = "SCORES.csv") -> None:
    """Declare the file, and the flags that `sheet_from` reads."""
    parser.add_argument("file", metavar=metavar, help="a CSV file, .gz too; - for standard input")
    group = parser.add_argument_group("reading the file")
    group.add_argument("--separator", type=_separator, metavar="CHAR", help="default: , ; tab or |")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    group.add_argument(
        "--header",
        type=_row,
        metavar="ROW",
        help="the row of column names; with 0 there is none, and columns are called 1, 2, ...",
    )
    group.add_argument("--encoding", default="utf-8", metavar="NAME", help="default: utf-8")


def add_score_flags(parser: Any, *, labelled: bool = True) -> None:
    """Declare the file, and the flags that `read_scores` reads."""
    add_sheet_flags(parser)
    parser.add_argument(
        "--label",
        required=labelled,
        metavar="COLUMN",
        help="the column of true classes" if labelled else "a column of classes, to leave out",
    )
    if labelled:
        parser.add_argument(
            "--positive", metavar="VALUE", help="the positive label, unless it is 1 or true"
        )
        parser.add_argument(
            "--one-vs-rest", action="store_true", help="count all other labels as negative"
        )
    for flag, meaning in (
        ("--columns", "the score columns (default: all columns of numbers but identifiers)"),
        ("--exclude", "columns that are not scores"),
        ("--lower", "score columns in which lower means positive"),
    ):
        parser.add_argument(
            flag, type=names, action="extend", default=[], metavar="A,B", help=meaning
        )
    parser.add_argument(
        "--missing",
        type=str.lower,
        choices=("error", "drop", "last", "neutral"),
        help="refuse missing scores (the default), drop their rows, or rank them last or midway",
    )


def sheet_from(arguments: argparse.Namespace) -> "Sheet":
    """Read the file that `add_sheet_flags` declared."""
    from .sheet import read_sheet

    label = getattr(arguments, "label", None)
    return read_sheet(
        arguments.file,
        separator=arguments.separator,
        decimal=arguments.decimal,
        header=arguments.header,
        encoding=arguments.encoding,
        expected=[label] if label else getattr(arguments, "columns", None) or (),
    )
