"""`fastrank ensemble`."""

import argparse
import secrets
import sys
from typing import Any

from ..._base.checks import checked_fraction, checked_integer
from ..._base.errors import InputError
from ..._base.limits import MAX_THREADS
from ..._base.table import FORMATS, Table, write_rows
from ..flags import add_class_flags, add_column_flags, add_sheet_flags, classes_from, sheet_from
from ..messages import compile_notice, progress_bar, say

#: The flags that are options of `compare_fusers`: each one's name there, type, metavar and help.
_SUBSPACE_FLAGS: dict[str, tuple[str, Any, str, str]] = {
    "--detector": (
        "detector",
        str,
        "KERNEL",
        "the one-class SVM's: rbf (the default), or linear as in the paper",
    ),
    "--members": ("n_members", int, "N", "detectors in an ensemble (default: 5)"),
    "--leave-out": ("leave_out", int, "N", "features that each goes without (default: 15%%)"),
    "--fusers": ("fusers", str, "A,B", "default: product,min,minavg,avg"),
    "--splits": ("splits", int, "N", "default: 30"),
    "--train-fraction": ("train_fraction", float, "SHARE", "default: 0.5"),
}
_SUBSPACE_NOTE = """
auc is the mean over the splits, and gain is that less the baseline's, which sees every feature.
pvalue is from a one-sided paired t-test. The splits share rows, so it speaks of this file alone.
Test rows are ranked among each other, as in the paper, or among the training rows, as in use."""
_LADDER_NOTE = """
Each individual was tested by learners fitted on the others. case_accuracy is on accepted cases.
The last two columns are shares of the individuals, judged by a plurality of their accepted cases
or by the mean of those cases' distributions. A tie counts half right."""


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "ensemble",
        help="train ensembles on your features, and test whether fusing them helps",
        description="Test subspace ensembles of one-class SVMs against one SVM with every feature. "
        "With --group, test Elder's diverse classifiers and their fusions instead.",
    )
    add_sheet_flags(parser, "DATA.csv")
    parser.add_argument("--label", required=True, metavar="COLUMN", help="the column of classes")
    add_column_flags(parser, "features")
    parser.add_argument("--seed", type=int, metavar="S", help="default: a fresh one, printed")
    parser.add_argument("--threads", type=int, metavar="T", help="default: all cores")
    parser.add_argument("--format", choices=FORMATS, default="table")

    subspaces = parser.add_argument_group("subspace ensembles, for two classes")
    add_class_flags(subspaces)
    subspaces.add_argument(
        "--split-by", metavar="COLUMN", help="rows that agree here stay on one side of a split"
    )
    for flag, (option, kind, metavar, meaning) in _SUBSPACE_FLAGS.items():
        subspaces.add_argument(flag, dest=option, type=kind, metavar=metavar, help=meaning)
    parser.add_argument_group("Elder's ladder, for any number of classes").add_argument(
        "--group", metavar="COLUMN", help="each case's individual; one is left out at a time"
    )
    parser.set_defaults(execute=_execute)


def _subspace_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, none of which suits --group."""
    options = {flag: option for flag, (option, *_) in _SUBSPACE_FLAGS.items()}
    given = {flag: name for flag, name in options.items() if getattr(arguments, name) is not None}
    others = ("--positive", "--one-vs-rest", "--negative", "--split-by")
    strays = [*given, *(flag for flag in others if getattr(arguments, flag[2:].replace("-", "_")))]
    if arguments.group and strays:
        raise InputError(
            f"{strays[0]} is for subspace ensembles, but --group runs Elder's ladder; "
            "to keep groups whole in subspace ensembles, use --split-by"
        )
    return {name: getattr(arguments, name) for name in given.values()}


def _execute(arguments: argparse.Namespace) -> None:
    options = _subspace_options(arguments)
    seed = secrets.randbits(32) if arguments.seed is None else arguments.seed
    options["random_state"] = checked_integer("--seed", seed, 0, 2**32 - 1)
    if arguments.threads is not None:
        options["n_jobs"] = checked_integer("--threads", arguments.threads, 1, MAX_THREADS)

    if "train_fraction" in options:
        checked_fraction("--train-fraction", options["train_fraction"])

    from ... import learn
    from ...learn._subspace import MAX_MEMBERS, checked_leave_out
    from ..feature_file import features_of, texts_of
    from ..tables.columns import labels_of

    if "n_members" in options:
        checked_integer("--members", options["n_members"], 1, MAX_MEMBERS)
    sheet, roles = sheet_from(arguments)
    label, group = sheet.find(arguments.label, "--label"), None
    if grouping := arguments.group or arguments.split_by:
        group = sheet.find(grouping, "--group" if arguments.group else "--split-by")
        if group == label:
            raise InputError(f"column {label.name!r} cannot be both label and group")
        roles[group] = "the group"
    groups: Any = None if group is None else texts_of(group, groups=True)
    kept: Any
    if arguments.group:
        y, kept = texts_of(label), Ellipsis
        found = f"{len(set(y)):,} classes and {len(set(groups)):,} individuals"
    else:
        many = "; for any number of classes, name the individuals with --group"
        labels = labels_of(label, classes_from(arguments), many)
        y, found, kept = labels.positive, str(labels), labels.known
    X = features_of(sheet, arguments, roles | {label: "the label"})
    checked_leave_out(arguments.leave_out, X.shape[1], "--leave-out")
    say(f"Read {len(X):,} rows: {found}. The seed is {seed}.")

    groups = None if groups is None else groups[kept]
    experiment: Any = learn.compare_merges if arguments.group else learn.compare_fusers
    with compile_notice(), progress_bar("individuals" if arguments.group else "splits") as progress:
        table: Table = experiment(X[kept], y[kept], groups, progress=progress, **options)
    if not arguments.group and table[0].auc < 0.5 and arguments.detector == "linear":
        say("The baseline is below chance. A linear SVM flags only low values; try --detector rbf.")
    write_rows(table, table.columns, arguments.format, sys.stdout)
    if arguments.format == "table":
        print(_LADDER_NOTE if arguments.group else _SUBSPACE_NOTE)
