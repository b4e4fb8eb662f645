"""`fastrank fuse`."""

import argparse
import contextlib
import gzip
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..._base.errors import InputError
from ..flags import add_score_flags, number
from ..messages import compile_notice, say

if TYPE_CHECKING:
    from ..._observed.fusion import Fusion


def add_parser(commands: Any) -> None:
    """Declare the command."""
    parser = commands.add_parser(
        "fuse",
        help="add a fused score and rank to a CSV file of scores",
        description="Write the file's table with two more columns, fused_score (higher means "
        "more likely positive) and fused_rank (1 is the highest). It needs no labels.",
    )
    add_score_flags(parser, labelled=False)
    parser.add_argument("--fuser", metavar="LABEL", help="default: minavg")
    parser.add_argument(
        "-o", "--output", default="-", metavar="FUSED.csv", help="default: standard output"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing files")
    parser.add_argument("--prefix", default="fused", metavar="NAME", help="of the new columns")
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--save", metavar="FUSION", help="keep these rows as a fusion's reference")
    group.add_argument("--using", metavar="FUSION", help="rank rows within a saved reference")
    parser.add_argument(
        "--ties", choices=("midrank", "random"), default="midrank", help="among fused scores"
    )
    parser.add_argument("--seed", type=number, metavar="S", help="for random ties")
    parser.set_defaults(execute=_execute)


def _check(arguments: argparse.Namespace) -> None:
    """Refuse what can be refused before the file is read."""
    from ..._base.files import checked_new_file

    if arguments.ties == "random" and (arguments.save or arguments.using):
        raise InputError("a saved fusion gives equal rows equal scores; leave out --ties random")
    paths = [path for path in (arguments.output, arguments.save) if path not in (None, "-")]
    if len({checked_new_file(path, arguments.overwrite) for path in paths}) < len(paths):
        raise InputError("--output and --save name the same file")
    if arguments.save and Path(arguments.save).resolve() == Path(arguments.file).resolve():
        raise InputError(f"--save names the input, {arguments.file}; give the fusion another name")
    if arguments.seed is not None and arguments.ties != "random":
        raise InputError("--seed is only for --ties random")


def _adopt(fusion: "Fusion", arguments: argparse.Namespace) -> None:
    """Take the flags that a saved fusion settles from it."""
    from ..._rules.fuser import Fuser
    from ..csv.cells import folded

    clashes = {
        "fuser": arguments.fuser and Fuser(arguments.fuser) != fusion.fuser,
        "missing": arguments.missing not in (None, fusion.missing),
        "lower": arguments.lower,
    }
    for flag, clash in clashes.items():
        if clash:
            raise InputError(f"{arguments.using} settles --{flag}; leave the flag out")
    arguments.missing = fusion.missing
    # Other names stand for the reference's columns in turn. Its own may come in any order.
    own = list(fusion.columns or ())
    if not arguments.columns or sorted(map(folded, arguments.columns)) == sorted(map(folded, own)):
        arguments.columns, arguments.columns_from = own, arguments.using


def _write(blocks: Iterable[bytes], path: str, overwrite: bool) -> None:
    from ..._base.files import new_file

    with contextlib.ExitStack() as stack:
        out: Any = sys.stdout.buffer if path == "-" else None
        out = out or stack.enter_context(new_file(path, overwrite))
        if path.lower().endswith(".gz"):
            out = stack.enter_context(gzip.GzipFile("", "wb", 1, out, mtime=0))
        out.writelines(blocks)


def _execute(arguments: argparse.Namespace) -> None:
    import numpy as np

    from ..._base.seeds import settled_seed
    from ..._observed.fuse import fuse
    from ..._observed.fusion import Fusion
    from ..._rules.fuser import Fuser
    from ..csv.writing import encoded_blocks
    from ..score_file import read_scores

    _check(arguments)
    fuser, seed = Fuser(arguments.fuser or "minavg"), settled_seed(arguments.seed)
    names = f"{arguments.prefix}_score", f"{arguments.prefix}_rank"
    with compile_notice():
        fusion = Fusion.load(arguments.using) if arguments.using else None
        if fusion:
            _adopt(fusion, arguments)
        file = read_scores(arguments)
        if taken := set(names) & set(file.sheet.names):
            raise InputError(f"there is a column {min(taken)!r} already; choose another --prefix")
        if fusion:
            fuser, size, fused = fusion.fuser, fusion.observations, fusion.score(file.scores)
        else:
            fused = fuse(file.scores.turned(file.lower), fuser, ties=arguments.ties, seed=seed)
            size = int(np.count_nonzero(~np.isnan(fused)))
        if arguments.save:
            fitted = Fusion.fit(file.scores, fuser, lower=file.lower)
            fitted.save(arguments.save, overwrite=arguments.overwrite)
    added = dict(zip(names, (fused, size + 1 - fused), strict=True))
    _write(encoded_blocks(file.sheet, file.places, added), arguments.output, arguments.overwrite)
    within = f", within the {size:,} rows of {arguments.using}" if fusion else ""
    broken = f", with ties broken by --seed {seed}" if arguments.ties == "random" else ""
    say(f"Fused by {fuser}{within}{broken}.")
