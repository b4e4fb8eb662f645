"""The flags that several commands share. This module imports nothing heavy."""

import argparse
import csv
import os
import re
from typing import TYPE_CHECKING, Any

from .._base.errors import InputError

if TYPE_CHECKING:
    from .tables.columns import Classes
    from .tables.sheet import Field, Sheet


def number(text: str) -> float:
    """Read 100000, 100_000 or 1e5. The library checks that it is whole."""
    return int(text) if text.replace("_", "").isdecimal() else float(text)


def numbers(text: str) -> list[float]:
    """Read comma-separated numbers."""
    if re.search(r"\d,0\d", text):
        raise argparse.ArgumentTypeError(
            f"a comma separates numbers, so write each one without any, unlike {text}"
        )
    return [number(part) for part in text.split(",")]


def _names(text: str) -> list[str]:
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


def _decimal_mark(text: str) -> str:
    if text not in (".", ","):
        raise argparse.ArgumentTypeError("give a point or a comma")
    return text


#: The flags that may differ between joined files, each with its type, metavar and help.
_FILE_FLAGS = {
    "--separator": (_separator, "CHAR", "default: whichever of , ; | tab and space fits"),
    "--decimal": (_decimal_mark, "MARK", "a point or a comma"),
    "--header": (_row, "ROW", "the row of column names; with 0, columns are called 1, 2, ..."),
    "--encoding": (str, "NAME", "default: utf-8"),
    "--sheet": (str, "NAME", "of a workbook that has several"),
}


def add_sheet_flags(parser: Any, metavar: str = "SCORES.csv", optional: bool = False) -> None:
    """Declare the file, and the flags that `sheet_from` reads."""
    parser.add_argument(
        "file",
        nargs="?" if optional else None,
        metavar=metavar,
        help="a .csv, .gz, .zip, .xlsx, .jsonl, .parquet or TREC file, a folder, or - for stdin",
    )
    parser.add_argument("others", nargs="*", metavar="MORE", help="more files, to join with --on")
    group = parser.add_argument_group(
        "reading the files", "Give a flag that takes a value once for all files, or once for each."
    )
    _add_columns(group, "--on", "the columns that identify a row in every file")
    for flag, (kind, metavar, meaning) in _FILE_FLAGS.items():
        group.add_argument(flag, type=kind, action="append", metavar=metavar, help=meaning)
    group.add_argument("--no-quotes", action="store_true", help="read quotes as plain characters")
    group.add_argument(
        "--ragged", action="store_true", help="let rows have more or fewer cells than the header"
    )


def add_class_flags(parser: Any) -> None:
    """Declare the flags that make two classes of the labels."""
    parser.add_argument(
        "--positive", metavar="VALUE", help="the positive label, unless it is 1 or true"
    )
    negatives = parser.add_mutually_exclusive_group()
    negatives.add_argument(
        "--one-vs-rest", action="store_true", help="count all other labels as negative"
    )
    _add_columns(negatives, "--negative", "the negative labels; other classes are left out")


def classes_from(arguments: argparse.Namespace) -> "Classes":
    """What `add_class_flags` declared."""
    from .tables.columns import Classes

    return Classes(arguments.positive, arguments.negative, arguments.one_vs_rest)


def _add_columns(parser: Any, flag: str, meaning: str) -> None:
    parser.add_argument(flag, type=_names, action="extend", default=[], metavar="A,B", help=meaning)


def add_column_flags(parser: Any, what: str) -> None:
    """Declare the flags that `choose` reads. `what` is what the chosen columns hold."""
    usual = "all columns of numbers but identifiers"
    _add_columns(parser, "--columns", f"the {what} (default: {usual})")
    _add_columns(parser, "--include", f"columns that are {what}, though they look like keys")
    _add_columns(parser, "--exclude", f"columns that are not {what}")


def add_score_flags(
    parser: Any, *, labelled: bool = True, optional: bool = False, metavar: str = "SCORES.csv"
) -> None:
    """Declare the file, and the flags that `read_scores` reads."""
    add_sheet_flags(parser, metavar, optional)
    parser.add_argument(
        "--label",
        metavar="COLUMN",
        help="the column of true classes"
        if labelled
        else "a column of classes; only stack and --fpr read it",
    )
    add_class_flags(parser)
    add_column_flags(parser, "scores")
    _add_columns(parser, "--lower", "score columns in which lower means positive")
    parser.add_argument(
        "--missing",
        type=str.lower,
        choices=("error", "drop", "last", "neutral", "absent"),
        help="refuse missing scores (the default), drop their rows, rank them last or midway, "
        "or let them add nothing to rrf, ecr and vote",
    )


def add_size_flags(parser: Any) -> None:
    """Declare the flags that `sizes_from` reads."""
    sizes = parser.add_argument_group(
        "the list in real use", "Give any two, if it is not like the labelled rows."
    )
    for name in "positives", "negatives", "observations":
        sizes.add_argument(f"--{name}", type=number, metavar="N")
    sizes.add_argument("--prevalence", type=float, metavar="SHARE", help="the share of positives")


def sizes_from(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those of the list's sizes that were given."""
    from .._model.sizes import COUNTS

    return {name: value for name in COUNTS if (value := getattr(arguments, name)) is not None}


def add_group_flag(parser: Any) -> None:
    """Declare --by, which `read_scores` reads."""
    parser.add_argument(
        "--by", metavar="COLUMN", help="rank within each group, such as a fold or a query"
    )


def add_weight_flag(parser: Any) -> None:
    """Declare --weight, which `read_scores` reads."""
    parser.add_argument(
        "--weight", metavar="COLUMN", help="the number of observations that each row stands for"
    )


def add_counts_flag(parser: Any) -> None:
    """Declare what the weights are, which `read_scores` reads."""
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--sampled", action="store_true", help="the weighted rows are a sample (the default)"
    )
    either.add_argument(
        "--counts", action="store_true", help="the weights count observations that were all seen"
    )


def _for_each_file(arguments: argparse.Namespace, flag: str, files: int) -> list[Any]:
    values = getattr(arguments, flag.removeprefix("--")) or [None]
    if len(values) not in (1, files):
        raise InputError(f"give {flag} once for all files, or once for each in turn")
    return values if len(values) == files else values * files


def sheet_from(arguments: argparse.Namespace) -> tuple["Sheet", dict["Field", str]]:
    """Read the files that `add_sheet_flags` declared, and name the role of the --on columns."""
    from .tables.joining import joined
    from .tables.layout import ReadOptions
    from .tables.reading import read_sheet
    from .tables.sheet import QRELS, RUN
    from .tables.trec import KEYS

    sources = [arguments.file, *arguments.others]
    expected = arguments.on or ([arguments.label] if arguments.label else arguments.columns)
    common = not arguments.no_quotes, arguments.ragged, expected
    settings = zip(
        *(_for_each_file(arguments, flag, len(sources)) for flag in _FILE_FLAGS), strict=True
    )
    sheets = []
    for source, (separator, decimal, header, encoding, name) in zip(sources, settings, strict=True):
        options = ReadOptions(separator, decimal, header, encoding or "utf-8", name, *common)
        sheets.append(read_sheet(source, options, joined=bool(arguments.on or arguments.others)))
    if any(sheet.has_trec(QRELS) for sheet in sheets):
        arguments.label = arguments.label or "relevance"
    if arguments.others and not arguments.on:
        if not any(sheet.has_trec(RUN) for sheet in sheets):
            raise InputError("name the column that matches the rows of these files, as in --on id")
        arguments.on = KEYS
    merged = ("label", "by", "weight", "cluster", "group", "split_by")
    shared = [name for flag in merged if (name := getattr(arguments, flag, None))]
    sheet = joined(sheets, arguments.on, shared) if arguments.on else sheets[0]
    return sheet, {sheet.find(name, "--on"): "the identifier" for name in arguments.on}


def add_figure_flags(parser: Any, what: str) -> None:
    """Declare --figure, which writes `what`."""
    parser.add_argument("--figure", metavar="FILE", help=f"write {what} as .png, .svg or .pdf")
    parser.add_argument("--overwrite", action="store_true", help="replace existing files")


def check_outputs(arguments: argparse.Namespace) -> None:
    """Refuse an output that could not be written, or that is an input, before any long work."""
    from .._base.files import check_apart, checked_new_file

    given = vars(arguments)
    outputs = {f"--{flag}": given.get(flag) for flag in ("output", "save", "figure", "report")}
    inputs = {"the input": given.get("file"), "the fusion in --using": given.get("using")}
    inputs |= {f"input {place}": path for place, path in enumerate(given.get("others", ()), 2)}
    # The shell may have tied a file to either stream.
    inputs["standard input"] = "/dev/stdin" if "-" in inputs.values() else None
    printed = "/dev/stdout" if os.path.isfile("/dev/stdout") else None
    check_apart({"standard output": printed} | outputs, inputs)
    for flag, path in outputs.items():
        if path is not None and (flag, path) != ("--output", "-"):
            checked_new_file(path, arguments.overwrite)
    if given.get("figure") is not None:
        from ..plot._files import checked_figure_path

        checked_figure_path(arguments.figure, arguments.overwrite)
