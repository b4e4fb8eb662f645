"""What --using means for the other flags, and for a file's columns."""

import argparse
from dataclasses import replace

from .._base.errors import InputError
from .._base.scores import Scores
from .._observed.fusion import Fusion
from .._rules.fuser import Fuser, with_lower
from .tables.cells import folded


def adopted(arguments: argparse.Namespace) -> Fusion:
    """Load the fusion in --using, and take the flags that it settles from it."""
    fusion, asked = Fusion.load(arguments.using), getattr(arguments, "fuser", None)
    learned = fusion.fuser.name if fusion.fuser._rule.learns else None
    clashes = {
        "fuser": asked
        and Fuser(asked) not in (fusion.fuser, with_lower(fusion.fuser, ()), learned),
        "missing": arguments.missing not in (None, fusion.missing),
        "lower": arguments.lower,
    }
    for flag, clash in clashes.items():
        if clash:
            raise InputError(f"{arguments.using} settles --{flag}; leave the flag out")
    arguments.missing = fusion.missing
    # Other names stand for the reference's columns in turn. Its own may come in any order.
    own = [fusion.columns[model] for model in fusion.used] if fusion.columns else []
    if not arguments.columns or sorted(map(folded, arguments.columns)) == sorted(map(folded, own)):
        arguments.columns, arguments.columns_from = own, arguments.using
    return fusion


def under_saved_names(fusion: Fusion, scores: Scores) -> Scores:
    """The columns that `adopted` asked for, under the fusion's names."""
    names = fusion.columns or ()
    if names and scores.models == len(fusion.used):
        return replace(scores, names=tuple(names[model] for model in fusion.used))
    return scores if set(names) == set(scores.names or ()) else replace(scores, names=None)
