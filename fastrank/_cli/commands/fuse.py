"""`fastrank fuse`."""

import argparse
import contextlib
from typing import TYPE_CHECKING, Any

from ..._base.checks import checked_fraction
from ..._base.errors import InputError
from ..flags import (
    add_counts_flag,
    add_group_flag,
    add_score_flags,
    add_weight_flag,
    check_outputs,
    number,
)
from ..messages import compile_notice, say

if TYPE_CHECKING:
    from ..._observed.fusion import Fusion
    from ..score_file import ScoreFile


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "fuse",
        help="add a fused score and rank to a file of scores",
        description="Write the file's table with two more columns, fused_score (higher means "
        "more likely positive) and fused_rank (1 is the highest). Only stack needs labels.",
    )
    add_score_flags(parser, labelled=False)
    add_group_flag(parser)
    add_weight_flag(parser)
    add_counts_flag(parser)
    parser.add_argument(
        "--fuser", metavar="LABEL", help="default: minavg; rrf for TREC runs and --missing absent"
    )
    parser.add_argument(
        "--fpr",
        type=float,
        metavar="RATE",
        help="add fused_flag, set for at most this share of normal rows: the negatives in --label, "
        "or else all rows",
    )
    parser.add_argument(
        "--prevalence",
        type=float,
        metavar="SHARE",
        help="of positives hidden among the rows with a blank label, for stack and --fpr",
    )
    parser.add_argument(
        "-o",
        "--output",
        default="-",
        metavar="FUSED.csv",
        help="also .csv.gz, .parquet or, from TREC runs, .run; default: standard output",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing files")
    parser.add_argument("--prefix", default="fused", metavar="NAME", help="of the new columns")
    parser.add_argument("--save", metavar="FUSION", help="keep these rows as a fusion's reference")
    parser.add_argument("--using", metavar="FUSION", help="rank rows within a saved reference")
    parser.add_argument(
        "--ties", choices=("midrank", "random"), default="midrank", help="among fused scores"
    )
    parser.add_argument("--seed", type=number, metavar="S", help="for random ties")
    parser.set_defaults(execute=_execute)


def _check(arguments: argparse.Namespace) -> None:
    """Refuse what can be refused before the file is read."""
    check_outputs(arguments)
    if arguments.output.lower().endswith((".xlsx", ".xls", ".json", ".jsonl", ".ndjson")):
        raise InputError("fuse writes CSV or Parquet; end --output in .csv, .csv.gz or .parquet")
    fitted = arguments.save or arguments.using or arguments.fpr is not None
    if arguments.ties == "random" and fitted:
        raise InputError("a fitted fusion gives equal rows equal scores; leave out --ties random")
    if arguments.fpr is not None:
        checked_fraction("--fpr", arguments.fpr)
    elif arguments.save and arguments.using:
        raise InputError("--save is not allowed with --using, unless --fpr sets a new cutoff")
    if arguments.weight and arguments.ties == "random":
        raise InputError("a weighted row's copies all tie; leave out --ties random")
    if arguments.seed is not None and arguments.ties != "random":
        raise InputError("--seed is only for --ties random")


def _calibrated(
    fusion: "Fusion", scores: Any, file: "ScoreFile", fpr: float, prevalence: float | None
) -> "Fusion":
    counts, labels = file.units.counts, file.labels
    negatives = labels.known & ~labels.positive if labels else None
    if labels and negatives is not None and (prevalence is not None or not negatives.any()):
        rows, classes = scores.rows(~labels.other), file.partial_labels()[~labels.other]
        fusion = fusion.calibrate(rows, fpr, labels=classes, prevalence=prevalence, counts=counts)
        which = f"rows, of which {prevalence or 0:g} of the unlabelled are taken as positive"
    else:
        rows = scores if negatives is None else scores.rows(negatives)
        with file.naming_cells(negatives):
            fusion = fusion.calibrate(rows, fpr, counts=counts)
        which = "negatives" if labels else "rows, all taken as normal"
    say(f"The cutoff is {fusion.cutoff:.12g}, set on {rows.size:,} {which}.")
    return fusion


def _execute(arguments: argparse.Namespace) -> None:
    import numpy as np

    from ..._base.seeds import settled_seed
    from ..._observed.fusion import Fusion
    from ..._rules.fuser import Fuser
    from ..saved_fusion import adopted, under_saved_names
    from ..score_file import read_scores
    from ..tables.writing import write_sheet

    _check(arguments)
    asked = Fuser(arguments.fuser) if arguments.fuser else None
    seed, alarmed = settled_seed(arguments.seed), arguments.fpr is not None
    learns = bool(asked and asked._learns and not arguments.using)
    if learns and (not arguments.label or arguments.ties == "random"):
        raise InputError(f"{asked} needs --label to learn from, and takes no --ties")
    if arguments.prevalence is not None and not (arguments.label and (learns or alarmed)):
        raise InputError("--prevalence is for a stack or --fpr, with known positives in --label")
    with compile_notice(), contextlib.ExitStack() as stack:
        fusion = adopted(arguments) if arguments.using else None
        rule = fusion.fuser if fusion else asked
        file = read_scores(
            arguments,
            labelled=learns or (alarmed and arguments.label),
            partial=True,
            is_funnel=bool(rule and rule._rule.staged),
        )
        stack.enter_context(file.naming_cells())
        if file.groups and (fusion or learns or alarmed or arguments.save):
            raise InputError(
                "a stack, --save, --using and --fpr rank all rows within one reference, so they "
                "take neither --by nor the queries of TREC runs"
            )
        fuser = asked or Fuser("rrf" if file.are_lists else "minavg")
        scores = under_saved_names(fusion, file.scores) if fusion else file.scores
        if not fusion and (learns or alarmed or arguments.save):
            labels = file.partial_labels() if learns else None
            hidden = arguments.prevalence if learns else None
            fusion = Fusion.fit(scores, fuser, labels=labels, prevalence=hidden, lower=file.lower)
        if fusion and alarmed:
            fusion = _calibrated(fusion, scores, file, arguments.fpr, arguments.prevalence)
        size: Any
        if fusion:
            fuser, fused, size = fusion.fuser, fusion.score(scores), fusion.observations
        else:
            groups = file.groups[0] if file.groups else None
            ties = {"ties": arguments.ties, "seed": seed}
            if file.are_lists and not arguments.missing:
                file.check_stages([fuser], np.ones(scores.size, bool), **ties)
            fused = file.fused(fuser, file.fused_rows(), **ties)
            scored: Any = ~np.isnan(fused) * (1 if scores.weights is None else scores.weights)
            size = scored.sum() if groups is None else np.bincount(groups, scored)[groups]
    added = {f"{arguments.prefix}_score": fused, f"{arguments.prefix}_rank": size + 1 - fused}
    if fusion and fusion.cutoff is not None:
        added[f"{arguments.prefix}_flag"] = flags = fused >= fusion.cutoff
        say(f"Flagged {flags.sum():,} of {len(flags):,} rows, for an fpr of {fusion.fpr:g}.")
    if taken := set(added) & {field.name for field in file.sheet.fields}:
        raise InputError(f"there is a column {min(taken)!r} already; choose another --prefix")
    if fusion and arguments.save:
        fusion.save(arguments.save, overwrite=arguments.overwrite)
    write_sheet(file.sheet, file.taken, added, arguments.output, arguments.overwrite)
    within = f", within the {size:,.12g} rows of {arguments.using}" if arguments.using else ""
    broken = f", with ties broken by --seed {seed}" if arguments.ties == "random" else ""
    say(f"Fused by {fuser}{within}{broken}.")
