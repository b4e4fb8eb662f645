"""Ranks of real scores, and their fusion."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import checked_integer, choice
from .._base.containers import Column, check_same_order
from .._base.errors import InputError
from .._base.limits import MAX_FUSED_COLUMNS
from .._base.scores import (
    Columns,
    MissingRule,
    Scores,
    ScoresLike,
    as_scores,
    checked_scores,
    positions,
)
from .._base.seeds import Seed, settled_seed, stream_key
from .._rules.fuser import (
    TIE_RULES,
    Fuser,
    check_fits,
    check_succeeded,
    fused_models,
    turned_models,
)
from .._rules.fusers import RULES
from .._rules.programs import needs_of, table_rows
from ..kernels._arrays import F64s, I64s, U32s
from ..kernels._columns import fuse_all
from ..kernels._jit.deferred import need
from .cascade import through_stages
from .inputs import rows_of_groups
from .ranking import doubled_ranks, midranks, scratch
from .reference import ReferenceColumns, ReferenceFuser, program_for

FuserLike = str | Callable[..., float]
#: The fusers that take `missing="absent"`.
SKIP_ABSENT = tuple(name for name, rule in RULES.items() if rule.skips_absent and not rule.staged)


def check_fusable(
    fusers: Sequence[Fuser], models: int, missing: str = "error", names: Sequence[str] | None = None
) -> None:
    """Refuse fusers that do not suit these columns, or the rule for missing scores."""
    for fuser in fusers:
        checked_integer("the number of columns to fuse", models, 1, MAX_FUSED_COLUMNS)
        check_fits(fuser, models, names)
        if missing == "absent" and not fuser._rule.skips_absent:
            raise InputError(
                f"only {', '.join(SKIP_ABSENT[:-1])} and {SKIP_ABSENT[-1]} can leave out an absent "
                f"score; for {fuser}, rank missing scores 'last' or 'neutral'"
            )


def lower_columns(scores: Scores, lower: Columns, fusers: Sequence[Fuser]) -> tuple[int, ...]:
    """The columns in which lower means positive, as `lower` or any of the fusers says."""
    said = (turned_models(fuser, scores.models, scores.names) for fuser in fusers)
    return tuple(sorted(set(positions(scores, lower)).union(*said)))


def own_columns(fuser: Fuser, scores: Scores) -> tuple[Fuser, Scores]:
    """The columns that a fuser's `models` picks, and the same fuser for all of those."""
    check_fusable([fuser], scores.models, scores.missing, scores.names)
    if not fuser.parameters["models"]:
        return fuser, scores
    return Fuser(fuser, models=None), scores.select(
        fused_models(fuser, scores.models, scores.names)
    )


def fused_ranks(
    ranks: U32s, fusers: Sequence[Fuser], scores: Scores | None = None, tie_seed: int | None = None
) -> U32s:
    """The rows' doubled midranks under each fuser as (fusers, rows), given their `doubled_ranks`.

    The rows' `scores` are needed if they have weights, or for fusers that read scores or names.
    Ties share their midrank, unless there is a seed to break them.
    """
    (models, size), names = ranks.shape, scores.names if scores else None
    check_fusable(fusers, models, names=names)
    out = np.empty((len(fusers), size), np.uint32)
    by_rank = []
    for index, fuser in enumerate(fusers):
        if fuser._rule.staged:
            assert scores is not None
            out[index] = midranks(-_ranks_by(*own_columns(fuser, scores), tie_seed))
        elif fuser._rule.reads_scores or (scores and scores.weights is not None):
            assert scores is not None
            out[index] = midranks(-ReferenceFuser(*own_columns(fuser, scores)).reference_ranks)
            if tie_seed is not None:  # The `min` of one model keeps its order.
                out[index] = fused_ranks(out[index : index + 1], [Fuser("min")], None, tie_seed)
        else:
            by_rank.append(index)
    if some := [fusers[index] for index in by_rank]:
        program = program_for(some, ranks, None, tie_seed is not None, names)
        need(needs_of(program))
        table, fused = np.empty((table_rows(program), size), np.uint32), out[by_rank]
        table[:models] = ranks
        key = stream_key("fused ties", tie_seed or 0)
        fuse_all(table, program, key, fused, scratch(size, models))
        check_succeeded(program, some)
        out[by_rank] = fused
    return out


def _ranks_by(
    fuser: Fuser,
    scores: Scores,
    tie_seed: int | None,
    threads: int | None = None,
    row_numbers: I64s | None = None,
) -> Column:
    """The doubled ranks under a fuser of all these columns."""

    def rank_stage(number: int, own: Fuser, rows: Scores) -> Column:
        own_seed = None if tie_seed is None else tie_seed + (number << 192)
        return _ranks_by(own, rows, own_seed, threads)

    if fuser._rule.staged:
        return through_stages(fuser, scores, rank_stage, row_numbers)[0]
    if scores.weights is not None:
        return ReferenceFuser(fuser, scores).reference_ranks
    return np.asarray(fused_ranks(doubled_ranks(scores, threads), [fuser], scores, tie_seed)[0])


def gaps_checked(fuser: Fuser, scores: Scores, name: str = "scores") -> Scores:
    """As `Scores.gaps_checked`, but a cascade is left to check the rows that reach each stage."""
    return scores if fuser._rule.staged else scores.gaps_checked(name)


def complete_rows(scores: Scores) -> tuple[Scores, Any]:
    """As `Scores.complete`, but some row must be left."""
    complete, kept = scores.complete()
    if not complete.observations:
        raise InputError("every row has a missing score, so dropping them leaves none")
    return complete, kept


def ranks(
    scores: ScoresLike,
    *,
    missing: MissingRule = "error",
    lower: Columns = (),
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    threads: int | None = None,
) -> F64s:
    """Rank each column of scores. The highest score has rank 1, and ties share their midrank.

    Parameters
    ----------
    scores : array_like of shape (N,) or (N, models), or a data frame
        Higher means more likely positive.
    missing : {"error", "drop", "last", "neutral", "absent"}
        A missing score is refused, or gives NaN ("drop" and "absent"), or ties for the last rank.
        A "neutral" one takes the middle rank, and the rest are spread over all N ranks, to the
        nearest half.
    lower : bool, or list of str or int
        The columns in which lower means positive, by name or by position from 0. True means all.
    sample_weight : array_like of shape (N,), optional
        The number of observations that each row stands for. A row then gets the midrank that its
        copies would share, and N is the sum of the weights.
    groups : array_like of shape (N,), optional
        Each row's group, such as its fold or query. Every group is ranked on its own.
    threads : int, optional
        At most this many threads share the columns. By default all cores do.

    Returns
    -------
    ndarray
        The ranks, in the shape of `scores`.

    Examples
    --------
    >>> ranks([0.9, 0.2, 0.9, 0.5])
    array([1.5, 4. , 1.5, 3. ])
    >>> ranks([0.9, 0.2, 0.5], sample_weight=[1, 1, 99])
    array([  1., 101.,  51.])
    """
    check_same_order(scores=scores, sample_weight=sample_weight, groups=groups)
    checked = checked_scores(scores, missing, lower=lower, sample_weight=sample_weight)
    found = np.empty((checked.models, checked.size))
    for rows in rows_of_groups(groups, checked.size):
        part = checked.rows(rows)
        if part.weights is None:
            found[:, rows] = doubled_ranks(part, threads) / 2
        else:
            found[:, rows] = ReferenceColumns(part).ranks(part) / 2
    if checked.absent is not None and checked.missing in ("drop", "absent"):
        found[checked.absent] = np.nan
    return np.asarray(found[0] if checked.flat else found.T)


def fuse(
    scores: ScoresLike,
    fuser: FuserLike = "minavg",
    *,
    ties: Literal["midrank", "random"] = "midrank",
    seed: Seed = None,
    missing: MissingRule = "error",
    lower: Columns = (),
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    threads: int | None = None,
) -> F64s:
    """Merge several models' scores into one score for each row.

    A row's result depends on the rows beside it. Use a `Fusion` to score each row on its own.

    Parameters
    ----------
    scores : array_like of shape (N, models), or a data frame
        A column for each model, in which higher means more likely positive.
    fuser : str, Fuser or function
        A label such as ``"rrf"`` or ``"zmean(models=['a', 'b'])"``, or your own `@njit` function.
    ties : {"midrank", "random"}
        Whether rows that tie after fusing share their midrank, or are ordered at random.
    seed : int, SeedSequence or Generator, optional
        The seed for random ties. By default it is a fresh one.
    missing : {"error", "drop", "last", "neutral", "absent"}
        As in `ranks`. With "drop", a row that lacks a fused model's score gives NaN and does not
        count towards N. With "absent", a model adds nothing to `rrf`, `ecr` or `vote` for a row
        that it lacks. A `cascade` needs a model's score only for the rows that reach its stage.
    lower : bool, or list of str or int
        As in `ranks`. A column that the fuser's own `lower` names too is turned only once.
    sample_weight : array_like of shape (N,), optional
        The number of observations that each row stands for, as in `ranks`.
    groups : array_like of shape (N,), optional
        Each row's group, such as its fold or query. Each is fused on its own, with its own N.
    threads : int, optional
        At most this many threads rank the columns. By default all cores do.

    Returns
    -------
    ndarray of shape (N,)
        N + 1 minus each row's fused rank, so that higher again means more likely positive.

    Examples
    --------
    >>> fuse([[0.9, 10], [0.5, 40], [0.7, 30], [0.1, 20]], "min")
    array([3.5, 3.5, 2. , 1. ])
    """
    check_same_order(scores=scores, sample_weight=sample_weight, groups=groups)
    tie_seed = settled_seed(seed) if choice("tie rule", ties, TIE_RULES) == "random" else None
    given = as_scores(scores, missing, sample_weight=sample_weight)
    if tie_seed is not None and given.weights is not None:
        raise InputError("a weighted row's copies all tie, so its ties cannot be broken at random")
    rule = Fuser(fuser)
    rule, used = own_columns(rule, given.turned(lower_columns(given, lower, [rule])))
    complete_rows(gaps_checked(rule, used))

    out = np.full(used.size, np.nan)
    for number, rows in enumerate(rows_of_groups(groups, used.size)):
        part, kept = used.rows(rows).complete()
        if not part.observations:
            continue
        own_seed = None if tie_seed is None else tie_seed + (number << 128)
        doubled = _ranks_by(rule, part, own_seed, threads, None if groups is None else rows)
        out[kept if groups is None else rows[kept]] = part.observations + 1 - doubled / 2
    return out
