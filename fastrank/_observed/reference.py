"""Ranks and fusers among reference rows, each of which may stand for many observations.

A `Fusion` places new rows among its reference. Weighted rows, and rows under a fuser that reads
scores, are their own reference. Ranks are doubled throughout, so that midranks are whole numbers.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from .._base.containers import Column, comparable, fits_float64
from .._base.errors import InputError
from .._base.limits import MAX_OBSERVATIONS
from .._base.scores import Scores
from .._rules.fuser import Fuser, check_succeeded, make_program
from .._rules.programs import steps_of, table_rows
from ..kernels._arrays import F64s, I64s
from ..kernels._pass.steps import INTEGER_KINDS, Z_SCORES, Program
from ..kernels._pass.values import float_values, integer_values
from ..kernels._random import TILE

#: An infinite score is standardised to this, which outweighs any other but leaves sums finite.
_HUGE = 1e150
#: Whole-number weights get the very tables of repeated rows, if those rows have this many scores.
_MOST_REPEATED = 10**7


#: What of a reference row is left out to rank it as a new one: all of it, or one of its copies.
Apart = Literal["row", "copy"] | None


class ReferenceRanks:
    """Reference values, among which others find their rank. The highest ranks first."""

    def __init__(self, values: Column, weights: F64s | None = None) -> None:
        if weights is None:
            self.levels, self.counts = np.unique(values, return_counts=True)
            self._rows = self.counts
        else:
            self.levels, level = np.unique(values[weights > 0], return_inverse=True)
            self.counts, self._rows = np.bincount(level, weights[weights > 0]), np.bincount(level)
        # Adding from the top keeps the best ranks precise, however large the other weights are.
        self._above = np.append(self.counts[::-1].cumsum()[::-1], 0)
        self.size = self._above[0].item()

    def place(self, values: Column, apart: Apart = None) -> Column:
        """Doubled ranks: an equal reference value's own, or else halfway between two.

        If `apart`, a value that the reference holds once is ranked among the others alone.
        """
        if not self.size:
            return np.ones(len(values), np.int64)
        levels, values = comparable(self.levels, values)
        order = values.argsort()  # A search for sorted values stays in the cache.
        start = levels.searchsorted(values[order])
        stop = start + (levels.take(start, mode="clip") == values[order])
        through, above = self._above[start], self._above[stop]
        ranks = np.empty(len(values), self._above.dtype)
        if apart:
            held = self._rows if apart == "row" else self.counts
            through = np.where(held.take(start, mode="clip") == 1, above, through)
        ranks[order] = above + through + 1
        return ranks


def among_all(ranks: Column, present: float, size: float, missing: str) -> tuple[Column, float]:
    """Doubled ranks among `present` scores as ranks among `size` rows, and a missing score's.

    A dropped score has the rank 0, and an absent one lies past every rank.
    """
    if missing != "neutral":
        return ranks, {"last": present + size + 1, "absent": 2 * size + 2}.get(missing, 0)
    if present < size:
        # r (size + 1) / (present + 1) is the rank to expect if scores go missing at random.
        # Rounding it to a half, alike on both sides of the middle, keeps distinct ranks distinct.
        offsets = ranks.astype(np.result_type(ranks, np.int64)) - (present + 1)
        stretched = (2 * (size + 1) * abs(offsets) + present + 1) // (2 * (present + 1))
        ranks = np.maximum(size + 1 + np.sign(offsets) * stretched, 1)
    return ranks, size + 1


class ReferenceColumns:
    """Every model's reference scores, among which rows are ranked or standardised."""

    def __init__(self, reference: Scores) -> None:
        self.size, weights = reference.observations, reference.weights
        if self.size > MAX_OBSERVATIONS:
            raise InputError(f"the weights add up to more than {MAX_OBSERVATIONS:,}, the limit")
        self._models = []
        for model, column in enumerate(reference.columns):
            present = reference.present(model)
            own = None if weights is None else weights[present]
            self._models.append(ReferenceRanks(column[present], own))

    def ranks(self, rows: Scores, apart: Apart = None) -> F64s:
        """Some rows' (models, rows) doubled ranks, missing scores following their rule."""
        out = np.empty((rows.models, rows.size))
        for model, reference in enumerate(self._models):
            present = rows.present(model)
            places = reference.place(rows.columns[model][present], apart)
            places, out[model] = among_all(places, reference.size, self.size, rows.missing)
            out[model, present] = places
        return out

    def scales(self, reads: int) -> list["_Scale"]:
        """How each model's scores are standardised for a step that `reads` them."""
        return [_Scale(reference, reads) for reference in self._models]


def _floats(column: Column) -> Column:
    """Scores as floats, which are long ones if that can keep large integers apart."""
    return column.astype(np.float64 if fits_float64(column) else np.longdouble)


class _Scale:
    """The map from one model's scores to z-scores or to [0, 1], fitted on its finite scores.

    It rests on the distinct scores and their counts, so the order of the rows changes no bit.
    """

    def __init__(self, reference: ReferenceRanks, reads: int) -> None:
        levels = _floats(reference.levels)
        levels, counts = levels[np.isfinite(levels)], reference.counts[np.isfinite(levels)]
        self._low, self._span, self._origin, self._factor, self._mean = 0.0, 1.0, 0.0, 0.0, 0.0
        if len(levels) > 1:
            # Halves cannot overflow when they are subtracted.
            self._low, self._span = levels[0] / 2, levels[-1] / 2 - levels[0] / 2
            unit = (levels / 2 - self._low) / self._span
            self._mean, self._factor = np.average(unit, weights=counts), 1.0
            if reads == Z_SCORES:
                self._origin = self._mean
                self._factor = np.average((unit - self._mean) ** 2, weights=counts) ** -0.5

    def __call__(self, rows: Scores, model: int) -> F64s:
        """A missing score counts as the mean if it is "neutral", and else as the lowest."""
        unit = np.full(rows.size, self._mean if rows.missing == "neutral" else 0, np.float64)
        with np.errstate(over="ignore", invalid="ignore"):
            present = rows.present(model)
            unit[present] = (_floats(rows.columns[model][present]) / 2 - self._low) / self._span
            scaled = np.where(np.isinf(unit), unit, (unit - self._origin) * self._factor)
        return scaled.clip(-_HUGE, _HUGE)


def program_for(
    fusers: Sequence[Fuser],
    ranks: Column,
    weights: F64s | None = None,
    random_ties: bool = False,
    names: Sequence[str] | None = None,
) -> Program:
    """Make fusers ready for some rows' (models, rows) doubled ranks."""
    size = ranks.shape[1] if weights is None else float(weights.sum())
    repeats = weights is None or (not (weights % 1).any() and size * len(ranks) <= _MOST_REPEATED)
    tables: dict[Fuser, Any] = {}
    for fuser in fusers:
        if (maker := fuser._rule.tables) and repeats:
            repeated = ranks if weights is None else ranks.repeat(weights.astype(int), axis=1)
            tables[fuser] = maker.observed(fuser.parameters, repeated.astype(np.uint32, copy=False))
        elif maker:
            tables[fuser] = maker.knots(fuser.parameters, size, None)
    size = int(size) if repeats else size
    return make_program(
        fusers, len(ranks), size, 2, random_ties, tables, names=names, weighted=not repeats
    )


class ReferenceFuser:
    """A fuser of all the columns of a reference, whose every step ranks among the reference rows.

    `reference_ranks` are the doubled fused ranks of those rows themselves, and `reference_values`
    what those rank, of which the lowest is first. `correct` may change the rows' ranks under each
    model and step, before they are read.
    """

    def __init__(
        self, fuser: Fuser, reference: Scores, correct: Callable[[F64s], F64s] | None = None
    ) -> None:
        self.columns, self._fuser = ReferenceColumns(reference), fuser
        self.size = self.columns.size
        ranks = self.columns.ranks(reference)
        self._program = program_for([fuser], ranks, reference.weights)
        self._steps, self._rows = steps_of(self._program), table_rows(self._program)
        self._scales = self.columns.scales(self._steps[0].reads) if fuser._rule.reads_scores else []
        self._step_values: list[ReferenceRanks] = []
        if self._scales:
            ranks = self.inputs(reference)
        elif correct:
            ranks = np.array(list(map(correct, ranks))).clip(max=2 * self.columns.size + 2)
        self.reference_values, self.reference_ranks = self._run(ranks, reference.weights, correct)

    def inputs(self, rows: Scores, apart: Apart = None) -> F64s:
        """What the fuser reads of some rows: their ranks, or their standardised scores."""
        if self._scales:
            return np.array([scale(rows, model) for model, scale in enumerate(self._scales)])
        return self.columns.ranks(rows, apart)

    def best_rank(self) -> float:
        """The doubled fused rank of a row that is as alarming as any can be."""
        weights = self._fuser.parameters.get("weights") or [1] * self._program.models
        best = _HUGE if self._scales else 1
        inputs = np.where(np.array(weights) < 0, 2 * self.columns.size + 1, best)
        return float(self.fused(inputs[:, None])[0])

    def place(self, rows: Scores, apart: Apart = None) -> F64s:
        """The doubled fused ranks of some rows."""
        return self.fused(self.inputs(rows, apart))

    def fused(self, inputs: F64s) -> F64s:
        """The doubled fused ranks of rows with these `inputs`."""
        return self._run(inputs)[1]

    def _run(
        self,
        inputs: F64s,
        weights: F64s | None = None,
        correct: Callable[[F64s], F64s] | None = None,
    ) -> tuple[I64s, F64s]:
        """The last step's values, and their doubled ranks. The first call fits the steps."""
        models, size = inputs.shape
        table, spare = np.empty((self._rows, size)), np.empty(TILE * models)
        table[:models] = inputs
        program = self._program._replace(steps=self._program.steps.copy())  # Steps note failures.
        for index, step in enumerate(self._steps):
            values = np.empty(size, np.int64)
            step_values = integer_values if step.kind in INTEGER_KINDS else float_values
            step_values(table, program, index, values, spare)
            # The lowest value is the best, so the values are turned round.
            if index == len(self._step_values):
                self._step_values.append(ReferenceRanks(~values, weights))
            table[step.row] = self._step_values[index].place(~values)
            if correct and step.shared:
                table[step.row] = correct(table[step.row])
        if self._fuser.function:
            check_succeeded(program, [self._fuser])
        return values, np.array(table[self._steps[-1].row])
