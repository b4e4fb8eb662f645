"""Build the programs that the fusion kernel runs: integer steps, weights and tables."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from .._base.checks import decimal
from ..kernels._arrays import I64s
from ..kernels._pass import fuse as kinds
from ..kernels._pass.fuse import Program, Step
from ..kernels._pass.logarithms import fill_logarithms

#: Besides the models' rows, a rank table needs one each for the steps that fusers can share
#: (min, max and avg) and one for all other steps.
MAX_RESULT_ROWS = 4
#: A step that reads other steps must not reuse their tie-breaks.
_SECOND_TIE_STREAM = 256
_ROW = Step._fields.index("row")


class Builder:
    """Collects steps, and returns each one's index.

    `unit` is 1 if the models have plain ranks, and 2 if they have doubled midranks.
    """

    def __init__(self, models: int, size: int, unit: int) -> None:
        self.models, self.size, self.unit = models, size, unit
        self._steps: list[Step] = []
        self._pool: list[I64s] = [np.empty(0, np.int64)]
        self._rows: dict[str, int] = {}
        self._shared: dict[int, int] = {}

    def add(self, kind: int, scale: int | None, *numbers: Any, row: str = "") -> int:
        """A step whose values reach `scale` times a doubled rank; None for 64 bits."""
        wide = scale is None or scale * (2 * self.size + 1) >= 2**32
        place = self._rows.setdefault(row, self.models + len(self._rows))
        start = sum(map(len, self._pool))
        self._pool += [np.asarray(part, np.int64).ravel() for part in numbers]
        length = sum(map(len, self._pool)) - start
        self._steps.append(Step(kind, place, -1, 0, wide, start, length, kind, 0))
        return len(self._steps) - 1

    def mark(self, index: int, **fields: int) -> int:
        """Change a step's fields."""
        self._steps[index] = self._steps[index]._replace(**fields)
        return index

    def base(self, kind: int) -> int:
        """The one step for the least rank, the greatest or the plain sum, which others share."""
        if kind not in self._shared:
            self._shared[kind] = (
                self.weighted([1] * self.models, row=str(kind))
                if kind == kinds.WEIGHTED
                else self.add(kind, 1, row=str(kind))
            )
        return self._shared[kind]

    def integers(self, weights: Sequence[float | Fraction]) -> list[int]:
        """Decimal weights as integers in the same ratio, rounded only if sums could overflow."""
        exact = [w if isinstance(w, Fraction | int) else decimal(w) for w in weights]
        scale = math.lcm(*(weight.denominator for weight in exact))
        whole = [int(weight * scale) for weight in exact]
        common, total, room = math.gcd(*whole), sum(whole), 2**61 // (self.size + 1)
        if total // common <= room:
            return [weight // common for weight in whole]
        return [weight * room // total for weight in whole]

    def weighted(
        self, weights: Sequence[float | Fraction], rows: Sequence[int] = (), row: str = ""
    ) -> int:
        """A weighted sum of the models' rows, or of the given result rows."""
        whole = self.integers(weights)
        terms = list(zip(rows or range(self.models), whole, strict=True))
        return self.add(kinds.WEIGHTED, sum(whole), terms, row=row)

    def blend(self, extreme: int, weight: float) -> int:
        """A weighted sum of the ranks by an extreme and by the mean."""
        sources = [self.mark(self.base(kind), shared=1) for kind in (extreme, kinds.WEIGHTED)]
        rows = [self._steps[index].row for index in sources]
        step = self.weighted([decimal(weight), 1 - decimal(weight)], rows)
        return self.mark(step, tie_stream=_SECOND_TIE_STREAM)

    def order(self, first: int, second: int) -> int:
        """The sum of two order statistics, counted from 0."""
        return self.add(kinds.ORDER, None, first, second)

    def vote(self, weights: Sequence[float] | None, top: float) -> int:
        """The weight of the models that put an observation below their top."""
        whole = self.integers(weights or [1] * self.models)
        cut = math.floor(decimal(top) * self.size * self.unit)
        return self.add(kinds.VOTE, sum(whole) // self.size + 1, cut, whole)

    def table(self, table: I64s) -> int:
        """A sum of look-ups by rank, in one table or in one for each model."""
        return self.add(kinds.TABLE, None, table.shape[1] if table.ndim == 2 else 0, table)

    def product(self) -> int:
        """The sum of the ranks' logarithms."""
        table = np.empty(self.unit * (self.size + 1), np.int64)
        fill_logarithms(table)
        return self.table(table)

    def rrf(self, k: float) -> int:
        """Minus the sum of 1 / (k + rank)."""
        ranks = np.arange(self.unit * (self.size + 1)).clip(1) / self.unit
        scale = 2.0 ** (61 - self.models.bit_length())
        terms = -np.rint((k + 1) / (k + ranks) * scale).astype(np.int64)
        return self.table(np.append(terms, 0))  # An absent model adds nothing.

    def program(self, random_ties: bool) -> Program:
        """All the steps so far."""
        if random_ties:
            kinds.broken_ties.need()
        steps = np.array(self._steps, np.int64).reshape(-1, len(Step._fields))
        pool = np.concatenate(self._pool)
        return Program(steps, pool, self.models, random_ties, self.size, self.unit)


def steps_of(program: Program) -> list[Step]:
    """A program's steps, by name."""
    return list(map(Step._make, program.steps.tolist()))


def table_rows(program: Program) -> int:
    """The rows of the rank table that a program reads or writes."""
    return int(max(program.steps[:, _ROW].tolist(), default=program.models - 1)) + 1
