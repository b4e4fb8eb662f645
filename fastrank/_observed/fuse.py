"""Ranks of real scores, and their fusion."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.checks import choice, whole
from .._base.errors import InputError
from .._base.limits import MAX_FUSED_COLUMNS
from .._base.seeds import Seed, settled_seed, stream_key
from .._rules.fuser import (
    TIE_RULES,
    Fuser,
    check_fits,
    check_succeeded,
    checked_fuser,
    make_program,
)
from .._rules.fusers import RULES
from .._rules.programs import table_rows
from ..kernels._arrays import F64s, U32s
from ..kernels._columns import fuse_all, fuse_floats
from ..kernels._pass.fuse import Program, Reference
from .inputs import Scores, checked_groups, checked_scores
from .ranking import are_few_floats, doubled_ranks, scratch

_NO_REFERENCE = Reference(np.empty((0, 0), np.int64), False)
_NO_KEY = np.uint64(0)
#: The fusers that take `missing="absent"`.
SKIP_ABSENT = tuple(name for name, rule in RULES.items() if rule.skips_absent)


def check_fusable(fusers: Sequence[Fuser], models: int, missing: str = "error") -> None:
    """Refuse fusers that do not suit this many columns, or the rule for missing scores."""
    for fuser in fusers:
        whole("the number of columns to fuse", models, 1, MAX_FUSED_COLUMNS)
        check_fits(fuser, models)
        if missing == "absent" and not fuser._rule.skips_absent:
            raise InputError(
                f"only {' and '.join(SKIP_ABSENT)} can leave out an absent score; "
                f"for {fuser}, rank missing scores 'last' or 'neutral'"
            )


def _is_plain(fusers: Sequence[Fuser], size: int) -> bool:
    """Whether their program is small, and rests on nothing but its shape."""
    return size <= 10_000 and not any(f.function or f._rule.tables for f in fusers)


@functools.lru_cache(32)
def _call_for(fuser: Fuser, size: int, models: int) -> tuple[Any, int, Any]:
    program = _reusable((fuser,), models, size, False)
    return tuple(program), table_rows(program), tuple(_NO_REFERENCE)


@functools.lru_cache(32)
def _reusable(fusers: tuple[Fuser, ...], models: int, size: int, random_ties: bool) -> Program:
    return make_program(fusers, models, size, 2, random_ties, {})


def program_for(fusers: Sequence[Fuser], ranks: U32s, random_ties: bool = False) -> Program:
    """Make fusers ready for these (models, N) doubled ranks."""
    models, size = ranks.shape
    if _is_plain(fusers, size):
        return _reusable(tuple(fusers), models, size, random_ties)
    tables = {f: f._rule.tables.observed(f.parameters, ranks) for f in fusers if f._rule.tables}
    return make_program(fusers, models, size, 2, random_ties, tables)


def run_program(
    program: Program,
    fusers: Sequence[Fuser],
    ranks: U32s,
    tie_seed: int = 0,
    reference: Reference = _NO_REFERENCE,
) -> U32s:
    """The fusers' doubled ranks as (fusers, N), given the models' as (models, N)."""
    if own_code := any(fuser.function for fuser in fusers):
        program = program._replace(steps=program.steps.copy())  # Steps note failures.
    models, size = ranks.shape
    table = np.empty((table_rows(program), size), np.uint32)
    table[:models] = ranks
    out = np.empty((len(fusers), size), np.uint32)
    key = stream_key("fused ties", tie_seed) if program.random_ties else _NO_KEY
    fuse_all(table, tuple(program), key, tuple(reference), out, scratch(size, models))
    if own_code:
        check_succeeded(program, fusers)
    return out


def fused_ranks(ranks: U32s, fusers: Sequence[Fuser], tie_seed: int | None = None) -> U32s:
    """Each fuser's doubled ranks as (fusers, N), given the models' `doubled_ranks`.

    Ties share their midrank, unless there is a seed to break them.
    """
    check_fusable(fusers, len(ranks))
    program = program_for(fusers, ranks, tie_seed is not None)
    return run_program(program, fusers, ranks, tie_seed or 0)


def complete_rows(scores: Scores) -> tuple[Scores, Any]:
    """As `Scores.complete`, but some row must be left."""
    complete, kept = scores.complete()
    if not complete.size:
        raise InputError("every row has a missing score, so dropping them leaves none")
    return complete, kept


def ranks(
    scores: Any, *, missing: str = "error", groups: Any = None, threads: int | None = None
) -> F64s:
    """Each column's ranks, in the shape of `scores`. 1 is the highest, and ties share a midrank.

    A missing score is an `"error"`; or it is NaN (`"drop"`, `"absent"`), ties for `"last"`, or
    is `"neutral"`: it takes the middle rank, and the rest are spread over all N ranks, to the
    nearest half. Given each row's group in `groups`, every group is ranked on its own.

    >>> ranks([0.9, 0.2, 0.9, 0.5])
    array([1.5, 4. , 1.5, 3. ])
    """
    checked = checked_scores(scores, missing)
    if groups is None:
        found = doubled_ranks(checked, threads) / 2
    else:
        found = np.empty((checked.models, checked.size))
        for rows in checked_groups(groups, checked.size):
            found[:, rows] = doubled_ranks(checked.rows(rows), threads) / 2
    if checked.absent is not None and checked.missing in ("drop", "absent"):
        found[checked.absent] = np.nan
    return np.asarray(found[0] if checked.flat else found.T)


def fuse(
    scores: Any,
    fuser: Any = "minavg",
    *,
    ties: str = "midrank",
    seed: Seed = None,
    missing: str = "error",
    groups: Any = None,
    threads: int | None = None,
) -> F64s:
    """Merge (N, models) scores into (N,) scores: N + 1 minus the fused rank.

    A row's result depends on the rows beside it. `Fusion` scores each row on its own.

    Args:
        scores: A column for each model, in which higher means more likely positive.
        fuser: A label, a `Fuser`, or your own `@njit` function.
        ties: Fused ties share their `"midrank"`, or are ordered at `"random"` from the seed.
        seed: An integer, `SeedSequence` or `Generator`; None for a fresh one.
        missing: As in `ranks`. With `"drop"`, a row that lacks any score gives NaN and does
            not count towards N. With `"absent"`, a model adds nothing to `rrf` or `vote` for
            a row that it lacks.
        groups: Each row's group, such as its fold. Every group is then fused on its own, with
            its own N.
        threads: At most this many rank the columns. By default all cores.

    >>> fuse([[0.9, 10], [0.5, 40], [0.7, 30], [0.1, 20]], "min")
    array([3.5, 3.5, 2. , 1. ])
    """
    fusers = [checked_fuser(fuser)]
    usual = (ties, missing, threads) in (("midrank", "error", None), ("midrank", "error", 1))
    if usual and groups is None and are_few_floats(scores, 2) and _is_plain(fusers, len(scores)):
        out = np.empty(len(scores))
        if fuse_floats(scores.copy(), *_call_for(fusers[0], *scores.shape), out):
            return out
    tie_seed = settled_seed(seed) if choice("tie rule", ties, TIE_RULES) == "random" else None
    checked = checked_scores(scores, missing)
    check_fusable(fusers, checked.models, checked.missing)
    complete, kept = complete_rows(checked)

    def fused(part: Scores, offset: int = 0) -> F64s:
        broken = None if tie_seed is None else tie_seed + (offset << 128)
        doubled = fused_ranks(doubled_ranks(part, threads), fusers, broken)[0]
        return np.asarray(part.size + 1 - doubled / 2)

    out = np.full(checked.size, np.nan)
    if groups is None:
        out[kept] = fused(complete)
        return out
    for number, rows in enumerate(checked_groups(groups, checked.size)):
        part, kept = checked.rows(rows).complete()
        if part.size:
            out[rows[kept]] = fused(part, number)
    return out
