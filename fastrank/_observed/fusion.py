"""A fuser fitted on reference scores, so that each new row is scored on its own."""

import os
from typing import Any

import numpy as np

from .._base.checks import listed, whole
from .._base.errors import InputError, shown
from .._rules.fuser import Fuser
from ..kernels._arrays import F64s, I64s, U32s
from ..kernels._pass.fuse import Reference
from .containers import Column, comparable
from .fuse import check_fusable, complete_rows, program_for, run_program
from .inputs import Scores, checked_scores
from .ranking import among_all
from .roc import OperatingPoint, roc
from .saving import Recipe, read_recipe, write_recipe


class _Ladder:
    """Reference values, among which others find their rank. The highest ranks first."""

    def __init__(self, values: Column) -> None:
        self.size = len(values)
        self._values, counts = np.unique(values, return_counts=True)
        self._below = np.concatenate([[0], counts.cumsum()])

    def place(self, values: Column) -> I64s:
        """Doubled ranks: an equal reference value's own, or else halfway between two."""
        if not self.size:
            return np.ones(len(values), np.int64)
        rungs, values = comparable(self._values, values)
        order = values.argsort()  # A search for sorted values stays in the cache.
        values = values[order]
        start = rungs.searchsorted(values)
        stop = start + (rungs.take(start, mode="clip") == values)
        ranks = np.empty(len(values), np.int64)
        ranks[order] = 2 * self.size + 1 - self._below[start] - self._below[stop]
        return ranks


def _positions(scores: Scores, lower: Any) -> tuple[int, ...]:
    names, found = scores.names or (), set()
    for column in listed(lower):
        if not isinstance(column, str):
            found.add(whole("a position in lower", column, 0, scores.models - 1))
        elif column in names:
            found.add(names.index(column))
        else:
            raise InputError(f"lower names {shown(column)}, which is no column of the reference")
    return tuple(sorted(found))


class Fusion:
    """A fuser that ranks new rows within fixed reference scores. Make one with `Fusion.fit`.

    A row's score never depends on its batch, so a threshold carries over from one to the next.

    >>> fusion = Fusion.fit([[0.9, 10], [0.5, 40], [0.7, 30], [0.1, 20]], "min")
    >>> fusion.score([[0.7, 30], [0.95, 0], [0.0, 0]])
    array([2. , 4.5, 0.5])
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        reference = recipe.reference.turned(recipe.lower)
        check_fusable([self.fuser], reference.models)
        self._models = [
            _Ladder(column if (gaps := reference.gaps(model)) is None else column[~gaps])
            for model, column in enumerate(reference.columns)
        ]
        ranks = self._model_ranks(reference)
        self._program = program_for([self.fuser], ranks)
        self._steps = np.empty((len(self._program.steps), reference.size), np.int64)
        self._fused(ranks, recording=True)
        self._steps.sort()

    @classmethod
    def fit(
        cls, reference: Any, fuser: Any = "minavg", *, missing: str = "error", lower: Any = ()
    ) -> "Fusion":
        """Fit a fuser on (N, models) scores. It needs no labels.

        Args:
            reference: Scores like those to come. A data frame's column names are kept, and
                later frames are matched by them.
            fuser: A label, a `Fuser`, or your own `@njit` function.
            missing: As in `fuse`, for the reference and for all later rows.
            lower: The names or positions of the columns in which lower means positive.
        """
        fuser = Fuser(fuser)
        scores = complete_rows(checked_scores(reference, missing, name="reference"))[0]
        if scores.names and len(set(scores.names)) < scores.models:
            raise InputError("reference has two columns of the same name; rename one")
        own = scores.rows(np.arange(scores.size))  # A copy, which the caller cannot change.
        return cls(Recipe(fuser, own, _positions(scores, lower)))

    @property
    def fuser(self) -> Fuser:
        """The rule that merges the ranks."""
        return self._recipe.fuser

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The models' names, if the reference had any."""
        return self._recipe.reference.names

    @property
    def models(self) -> int:
        """The number of columns."""
        return self._recipe.reference.models

    @property
    def observations(self) -> int:
        """The number of reference rows, N."""
        return self._recipe.reference.size

    @property
    def missing(self) -> str:
        """The rule for missing scores."""
        return self._recipe.reference.missing

    def _model_ranks(self, scores: Scores) -> U32s:
        ranks = np.empty((scores.models, scores.size), np.uint32)
        for model, ladder in enumerate(self._models):
            gaps = scores.gaps(model)
            present = slice(None) if gaps is None else ~gaps
            places = ladder.place(scores.columns[model][present])
            places, lost = among_all(places, ladder.size, self.observations, self.missing)
            ranks[model], ranks[model, present] = lost, places
        return ranks

    def _fused(self, ranks: U32s, recording: bool = False) -> U32s:
        reference = Reference(self._steps, recording)
        return np.asarray(run_program(self._program, [self.fuser], ranks, 0, reference)[0])

    def _matched(self, rows: Any) -> Scores:
        """New rows, with the reference's columns in its order."""
        if self.columns and hasattr(rows, "columns") and not isinstance(rows, Scores):
            given = {str(name): name for name in rows.columns}
            if lacking := [name for name in self.columns if name not in given]:
                raise InputError(f"scores lacks the reference's columns {shown(lacking)}")
            rows = rows[[given[name] for name in self.columns]]
        scores = checked_scores(rows, self.missing, least_rows=0)
        if scores.models != self.models:
            flat = "; give every model's scores, and write one row as [row]"
            raise InputError(
                f"scores must have shape (rows, {self.models}), like the reference"
                + (flat if scores.flat else f", not (rows, {scores.models})")
            )
        return scores.turned(self._recipe.lower)

    def score(self, scores: Any) -> F64s:
        """Score (rows, models) new rows: N + 1 minus each one's fused rank in the reference.

        A reference row scores what `fuse` gives it. Others may fall halfway between two
        reference rows, or half a rank beyond them all.
        """
        matched = self._matched(scores)
        complete, kept = matched.complete()
        out = np.full(matched.size, np.nan)
        if complete.size:
            out[kept] = self.observations + 1 - self._fused(self._model_ranks(complete)) / 2
        return out

    def threshold(
        self,
        labels: Any,
        scores: Any,
        fpr: float,
        *,
        positive: Any = None,
        confidence: float = 0.95,
    ) -> OperatingPoint:
        """The lowest fused score that flags at most `fpr` of these rows' negatives.

        `scores` are (rows, models), as `score` takes them. Flag later rows where
        `score(rows) >= point.threshold`. The point also holds the rates achieved, and their
        intervals.
        """
        curve = roc(labels, self.score(scores), positive, missing="drop")
        return curve.threshold(fpr, confidence=confidence)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a file that every later release can load. It holds the reference scores."""
        write_recipe(self._recipe, path, overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Fusion":
        """Read a file that `save` wrote. Nothing in it is run as code."""
        return cls(read_recipe(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return Fusion, (self._recipe,)

    def __repr__(self) -> str:
        models = ", ".join(self.columns) if self.columns else f"{self.models:,} models"
        return f"<Fusion by {self.fuser} of {models}, on {self.observations:,} reference rows>"
