"""A fuser fitted on reference scores, so that each new row is scored on its own."""

import copy
import math
import os
from typing import Any

import numpy as np

from .._base.checks import decimal, listed, share, whole
from .._base.containers import Column, comparable
from .._base.errors import InputError, shown
from .._rules.fuser import Fuser
from ..kernels._arrays import F64s, I64s, U32s
from ..kernels._pass.fuse import Reference
from .fuse import check_fusable, complete_rows, program_for, run_program
from .inputs import Scores, checked_scores, partial_labels
from .matching import matched
from .ranking import among_all, doubled_ranks
from .roc import OperatingPoint, roc
from .saving import Recipe, read_recipe, write_recipe
from .stacking import learn_stack


class _Ladder:
    """Reference values, among which others find their rank. The highest ranks first."""

    def __init__(self, values: Column) -> None:
        self.size = len(values)
        self._values, counts = np.unique(values, return_counts=True)
        self._below = np.concatenate([[0], counts.cumsum()])

    def place(self, values: Column, apart: bool = False) -> I64s:
        """Doubled ranks: an equal reference value's own, or else halfway between two.

        If `apart`, a value that the reference holds once is ranked among the others alone.
        """
        if not self.size:
            return np.ones(len(values), np.int64)
        rungs, values = comparable(self._values, values)
        # A search for sorted values stays in the cache.
        order = values.argsort() if len(values) > 100 else slice(None)
        values = values[order]
        start = rungs.searchsorted(values)
        stop = start + (rungs.take(start, mode="clip") == values)
        ranks = np.empty(len(values), np.int64)
        lower, upper = self._below[start], self._below[stop]
        ranks[order] = 2 * self.size + 1 - lower - upper - (apart and upper - lower == 1)
        return ranks


def positions(scores: Scores, lower: Any) -> tuple[int, ...]:
    """The columns that `lower` names or numbers."""
    names, found = scores.names or (), set()
    for column in listed(lower):
        if not isinstance(column, str):
            found.add(whole("a position in lower", column, 0, scores.models - 1))
        elif column in names:
            found.add(names.index(column))
        else:
            raise InputError(f"lower names {shown(column)}, which is no column of the reference")
    return tuple(sorted(found))


def _learned(fuser: Fuser, scores: Scores, positives: Any, known: Any) -> Fuser:
    """A fuser with the weights that the labelled rows give."""
    if positives[known].all() or not positives.any():
        raise InputError("only one class is left once missing scores are dropped")
    ranks = doubled_ranks(scores)[:, known]
    weights = learn_stack(fuser.parameters, ranks, positives[known], scores.size).weights
    return Fuser(fuser.name, weights=weights)


class Fusion:
    """A fuser that ranks new rows within fixed reference scores. Make one with `Fusion.fit`.

    A row's score never depends on its batch, so a threshold carries over from one to the next.

    >>> fusion = Fusion.fit([[0.9, 10], [0.5, 40], [0.7, 30], [0.1, 20]], "min")
    >>> fusion.score([[0.7, 30], [0.95, 0], [0.0, 0]])
    array([2. , 4.5, 0.5])
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        reference = complete_rows(recipe.reference.turned(recipe.lower).select(self.used))[0]
        check_fusable([self.fuser], reference.models, self.missing)
        self._size = reference.size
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
        cls,
        reference: Any,
        fuser: Any = "minavg",
        *,
        labels: Any = None,
        positive: Any = None,
        missing: str = "error",
        lower: Any = (),
    ) -> "Fusion":
        """Fit a fuser on (N, models) scores. Only `"stack"` needs labels.

        Args:
            reference: Scores like those to come. Their names are kept, if they have any, and
                later rows are matched by them.
            fuser: A label, a `Fuser`, or your own `@njit` function. `"stack"` learns a weight for
                each model, and `"stack(nonnegative=True)"` keeps them at 0 or above.
            labels: Each reference row's class. A row whose label is None or NaN still serves as
                reference.
            positive: The positive label, as in `auc`.
            missing: As in `fuse`, for the reference and for all later rows.
            lower: The names or positions of the columns in which lower means positive.
        """
        fuser = Fuser(fuser)
        given = checked_scores(reference, missing, name="reference")
        scores, kept = complete_rows(given)
        if scores.names and len(set(scores.names)) < scores.models:
            raise InputError("reference has two columns of the same name; rename one")
        check_fusable([fuser], scores.models, scores.missing)
        turned = positions(scores, lower)
        if labels is not None:
            if not fuser._learns:
                raise InputError(
                    f'{fuser} learns nothing from labels; leave them out, or use "stack"'
                )
            positives, known = partial_labels(labels, positive, given.size)
            fuser = _learned(fuser, scores.turned(turned), positives[kept], known[kept])
        own = scores.rows(np.arange(scores.size))  # A copy, which the caller cannot change.
        return cls(Recipe(fuser, own, turned))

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
        return self._size

    @property
    def used(self) -> tuple[int, ...]:
        """The positions of the columns that are fused: all, unless `advise` picked some."""
        return self._recipe.used or tuple(range(self.models))

    @property
    def weights(self) -> F64s | None:
        """Each column's weight, if the fuser has weights.

        A stack's are log odds for each unit of normal score. A negative one corrects the other
        models on positives like those labelled, and may not carry over to a new kind.
        """
        weights = self.fuser.parameters.get("weights")
        return None if weights is None else np.array(weights, np.float64)

    @property
    def fpr(self) -> float | None:
        """The false positive rate that `calibrate` was asked for, if it made this fusion."""
        return self._recipe.alarm[0] if self._recipe.alarm else None

    @property
    def cutoff(self) -> float | None:
        """The lowest score that `flag` flags, if `calibrate` made this fusion."""
        return self._recipe.alarm[1] if self._recipe.alarm else None

    @property
    def missing(self) -> str:
        """The rule for missing scores."""
        return self._recipe.reference.missing

    def _model_ranks(self, scores: Scores, apart: bool = False) -> U32s:
        ranks = np.empty((scores.models, scores.size), np.uint32)
        for model, ladder in enumerate(self._models):
            gaps = scores.gaps(model)
            present = slice(None) if gaps is None else ~gaps
            places = ladder.place(scores.columns[model][present], apart)
            places, lost = among_all(places, ladder.size, self.observations, self.missing)
            ranks[model], ranks[model, present] = lost, places
        return ranks

    def _fused(self, ranks: U32s, recording: bool = False) -> U32s:
        reference = Reference(self._steps, recording)
        return np.asarray(run_program(self._program, [self.fuser], ranks, 0, reference)[0])

    def score(self, scores: Any) -> Any:
        """Score (rows, models) new rows: N + 1 minus each one's fused rank in the reference.

        A reference row scores what `fuse` gives it. Others may fall halfway between two
        reference rows, or half a rank beyond them all. Scores that have names are matched by
        them. One row may be a dict or a Series, and gives one number.
        """
        return self._score(scores)

    def _score(self, scores: Any, apart: bool = False) -> Any:
        rows, alone = matched(scores, self._recipe.reference, self.used)
        lower = set(self._recipe.lower)
        rows = rows.turned({at for at, model in enumerate(self.used) if model in lower})
        complete, kept = rows.complete()
        out = np.full(rows.size, np.nan)
        if complete.size:
            ranks = self._model_ranks(complete, apart)
            out[kept] = self.observations + 1 - self._fused(ranks) / 2
        return out[0] if alone else out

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
        curve = roc(labels, np.atleast_1d(self.score(scores)), positive, missing="drop")
        return curve.threshold(fpr, confidence=confidence)

    def calibrate(self, rows: Any, fpr: float = 0.01) -> "Fusion":
        """A copy with a `cutoff`, which `flag` applies and `save` keeps. It needs no positives.

        `rows` are normal ones, at least 1 / `fpr` − 1 of them. A new row like them is then flagged
        with a chance of at most `fpr`, whatever the ties. They may be the reference's own.
        """
        # A reference row counts itself among those above it, which a new row does not.
        fpr, scores = share("fpr", fpr), np.atleast_1d(self._score(rows, apart=True))
        scores = np.sort(scores[~np.isnan(scores)])
        # A new row is as likely to take any of the len + 1 places among these.
        places = math.floor(decimal(fpr) * (len(scores) + 1))
        if not places:
            raise InputError(
                f"a false positive rate of {fpr:g} takes at least "
                f"{math.ceil(1 / decimal(fpr)) - 1:,} normal rows, not {len(scores):,}"
            )
        cutoff = float(scores[-places]) + 0.5
        weights = np.ones(len(self.used)) if self.weights is None else self.weights
        extreme = np.where(weights < 0, 2 * self.observations + 1, 1).astype(np.uint32)[:, None]
        highest = self.observations + 1 - self._fused(extreme)[0] / 2
        if cutoff > max(highest, scores[-1]):
            raise InputError(
                f"more than {fpr:g} of these rows share the highest score, so nothing could be "
                f"flagged; raise fpr, or fit on more than {self.observations:,} reference rows"
            )
        calibrated = copy.copy(self)
        calibrated._recipe = self._recipe._replace(alarm=(fpr, cutoff))
        return calibrated

    def flag(self, scores: Any) -> Any:
        """Whether each row reaches the `cutoff`. It takes what `score` takes.

        A row that `missing="drop"` leaves without a score is not flagged.
        """
        if self.cutoff is None:
            raise InputError("this fusion has no cutoff; use the one that calibrate(rows) returns")
        return self.score(scores) >= self.cutoff

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a file that every later release can load. It holds the reference scores."""
        write_recipe(self._recipe, path, overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Fusion":
        """Read a file that `save` wrote. Nothing in it is run as code."""
        return cls(read_recipe(path))

    def __copy__(self) -> "Fusion":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return Fusion, (self._recipe,)

    def __repr__(self) -> str:
        names = [self.columns[model] for model in self.used] if self.columns else None
        some = f"columns {list(self.used)} of " if self._recipe.used else ""
        models = ", ".join(names) if names else f"{some}{self.models:,} models"
        alarm = f", flagging from {self.cutoff:g} for fpr {self.fpr:g}" if self.fpr else ""
        return (
            f"<Fusion by {self.fuser} of {models}, on {self.observations:,} reference rows{alarm}>"
        )
