"""A cascade on real scores. Each stage fuses the rows that reached it, and reads no others."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._base.containers import Column
from .._base.errors import InputError
from .._base.scores import Scores
from .._rules.cascade import stages
from .._rules.fuser import Fuser
from ..kernels._arrays import F64s, I64s
from .reference import Apart, ReferenceFuser

#: The `min` of one model keeps its order.
_ONE_MODEL = Fuser("min")
#: Sums of weights that differ by less than this share are equal but for the order of adding.
_ROUNDING = 1e-13

#: It takes a stage's number, its fuser and its rows, and returns their doubled ranks.
StageRanker = Callable[[int, Fuser, Scores], Column]


class MissingScoreError(InputError):
    """A row reached a stage that has no score for it."""

    def __init__(self, message: str, row: int = 0, column: str | None = None) -> None:
        super().__init__(message)
        self.row, self.column = row, column


def _cutoff(ranks: Column, weights: F64s | None, keep: float) -> float:
    """The doubled rank just below the rows that pass. A tie passes only if all of it fits."""
    near = ranks <= 2 * keep + 1
    tie = np.unique(ranks[near], return_inverse=True)[1]
    through = np.bincount(tie, None if weights is None else weights[near]).cumsum()
    return 2 * float(through[through <= keep * (1 + _ROUNDING)].max(initial=0)) + 1


def _check_scored(part: Scores, number: int, rows: I64s) -> None:
    if part.absent is not None and part.missing == "error":
        at = int(part.absent.any(axis=0).argmax())
        model, row = int(part.absent[:, at].argmax()), int(rows[at])
        column = f"in {part.called(model)}" if part.names else "for it"
        raise MissingScoreError(
            f"row {row}, counting from 0, reached stage {number + 1} of the cascade, but has no "
            f'score {column}; keep fewer rows, or set missing="last"',
            row,
            part.names[model] if part.names else None,
        )


def through_stages(
    fuser: Fuser,
    scores: Scores,
    rank: StageRanker,
    row_numbers: I64s | None = None,
    cutoffs: Sequence[float] | None = None,
) -> tuple[F64s, list[float]]:
    """The doubled ranks that a cascade of all these columns gives, and each stage's cutoff.

    New rows pass by the `cutoffs` of a reference. An error names a row by its `row_numbers`.
    """
    ranks, rows, found = np.empty(scores.size), np.arange(scores.size), list[float]()
    every = stages(fuser.parameters["keep"], fuser.parameters["combine"], scores.observations)
    for number, stage in enumerate(every[: None if cutoffs is None else len(cutoffs)]):
        own, part = stage.fuser or _ONE_MODEL, scores.select(stage.models)
        part = part.rows(rows) if number else part
        if number and not (part.observations if cutoffs is None else part.size):
            break
        _check_scored(part, number, rows if row_numbers is None else row_numbers[rows])
        keep = float(stage.keep) if number + 1 < len(every) else 0
        if part.missing == "absent" and not number:  # Only what the first model lists can go on.
            keep = min(keep, part.rows(part.present(0)).observations)
        if part.missing == "absent" and not own._rule.skips_absent:
            part = replace(part, missing="last")
        ranks[rows] = among_stage = rank(number, own, part)
        if cutoffs is not None:
            found.append(cutoffs[number])
        else:
            found.append(_cutoff(among_stage, part.weights, keep))
        rows = rows[among_stage <= found[-1]]
    return ranks, found


class ReferenceCascade:
    """A cascade with each stage fitted on the reference rows that reach it. See `ReferenceFuser`.

    A new row passes a cut if it ranks above every reference row that does not.
    """

    def __init__(self, fuser: Fuser, reference: Scores) -> None:
        self.size, self._fuser, self._stages = reference.observations, fuser, list[ReferenceFuser]()

        def fit(number: int, own: Fuser, rows: Scores) -> F64s:
            self._stages.append(ReferenceFuser(own, rows))
            return self._stages[number].reference_ranks

        self.reference_ranks, self._cutoffs = through_stages(fuser, reference, fit)

    def place(self, rows: Scores, apart: Apart = None) -> F64s:
        """The doubled fused ranks of some rows."""

        def rank(number: int, own: Fuser, part: Scores) -> F64s:
            return self._stages[number].place(part, apart)

        return through_stages(self._fuser, rows, rank, None, self._cutoffs)[0]

    def best_rank(self) -> float:
        """The doubled fused rank of a row that is as alarming as any can be."""
        return self._stages[-1].best_rank()
