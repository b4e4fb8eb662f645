"""Fusers as the fusion kernel takes them: integer steps, weights and tables."""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ._custom import callback_address
from ._errors import InputError, decimal
from ._fusers import Fuser, check_fits
from .kernels import _fusers as kinds
from .kernels._arrays import I64s
from .kernels._fusers import COLUMN, FAILED, ROW, SHARED, Program
from .kernels._logarithms import fill_logarithms

#: Besides the models' rows, a rank table needs one each for the steps that fusers can share
#: (min, max and avg) and one for all other steps.
MAX_RESULT_ROWS = 4


class _Builder:
    """Collects steps. `unit` is 1 for plain ranks and 2 for doubled midranks."""

    def __init__(self, models: int, size: int, unit: int, tables: Mapping[Fuser, I64s]) -> None:
        self.models, self.size, self.unit, self.tables = models, size, unit, tables
        self.steps: list[list[int]] = []
        self.pool: list[I64s] = [np.empty(0, np.int64)]
        self.rows: dict[str, int] = {}
        self.shared: dict[str, list[int]] = {}

    def add(
        self, kind: int, scale: int | None, pool: Any = (), a: int = 0, b: int = 0, row: str = ""
    ) -> list[int]:
        """Add a step whose values reach `scale` times a doubled rank; None for 64 bits."""
        wide = scale is None or scale * (2 * self.size + 1) >= 2**32
        place = self.rows.setdefault(row, self.models + len(self.rows))
        self.steps.append([kind, place, -1, 0, wide, sum(map(len, self.pool)), a, b, 0])
        self.pool.append(np.asarray(pool, np.int64).ravel())
        return self.steps[-1]

    def base(self, name: str) -> list[int]:
        """The one step for `min`, `max` or `avg`."""
        if name not in self.shared:
            if name == "avg":
                step = self.weighted([1] * self.models, row=name)
            else:
                step = self.add(kinds.MIN if name == "min" else kinds.MAX, 1, row=name)
            self.shared[name] = step
        return self.shared[name]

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
    ) -> list[int]:
        """A weighted sum of the models' rows, or of the given result rows."""
        whole = self.integers(weights)
        terms = list(zip(rows or range(self.models), whole, strict=True))
        return self.add(kinds.WEIGHTED, sum(whole), terms, len(terms), bool(rows), row)

    def blend(self, extreme: str, weight: float) -> list[int]:
        sources = self.base(extreme), self.base("avg")
        for step in sources:
            step[SHARED] = 1
        return self.weighted([decimal(weight), 1 - decimal(weight)], [s[ROW] for s in sources])

    def order(self, first: int, second: int) -> list[int]:
        return self.add(kinds.ORDER, None, a=first, b=second)

    def vote(self, weights: Sequence[float] | None, top: float) -> list[int]:
        whole = self.integers(weights or [1] * self.models)
        cut = math.floor(decimal(top) * self.size * self.unit)
        return self.add(kinds.VOTE, sum(whole) // self.size + 1, whole, cut)

    def table(self, table: I64s) -> list[int]:
        """A sum of look-ups by rank, in one table or in one for each model."""
        return self.add(kinds.TABLE, None, table, table.shape[1] if table.ndim == 2 else 0)

    def product(self) -> list[int]:
        table = np.empty(self.unit * (self.size + 1), np.int64)
        fill_logarithms(table)
        return self.table(table)

    def rrf(self, k: float) -> list[int]:
        ranks = np.arange(self.unit * (self.size + 1)).clip(1) / self.unit
        scale = 2.0 ** (61 - self.models.bit_length())
        return self.table(-np.rint((k + 1) / (k + ranks) * scale).astype(np.int64))


_RECIPES: dict[str, Callable[[_Builder, Fuser], list[int]]] = {
    "min": lambda b, f: b.base("min"),
    "max": lambda b, f: b.base("max"),
    "avg": lambda b, f: b.base("avg"),
    "median": lambda b, f: b.order((b.models - 1) // 2, b.models // 2),
    "minavg": lambda b, f: b.blend("min", 0.5),
    "maxavg": lambda b, f: b.blend("max", 0.5),
    "minavg_raw": lambda b, f: b.add(kinds.MIN_PLUS_SUM, 2 * b.models),
    "product": lambda b, f: b.product(),
    "rrf": lambda b, f: b.rrf(f.parameters["k"]),
    "blend": lambda b, f: b.blend("min", f.parameters["weight"]),
    "order": lambda b, f: b.order(f.parameters["k"] - 1, f.parameters["k"] - 1),
    "weighted": lambda b, f: b.weighted(f.parameters["weights"]),
    "vote": lambda b, f: b.vote(**f.parameters),
    "likelihood": lambda b, f: b.table(b.tables[f]),
    "custom": lambda b, f: b.add(kinds.CUSTOM, None, a=callback_address(f), b=b.unit),
}


def make_program(
    fusers: Sequence[Fuser],
    models: int,
    size: int,
    unit: int,
    random_ties: bool,
    tables: Mapping[Fuser, I64s],
) -> Program:
    """Translate fusers for `size` observations. `tables` serves the likelihood fusers."""
    builder = _Builder(models, size, unit, tables)
    for column, fuser in enumerate(fusers):
        check_fits(fuser, models)
        _RECIPES[fuser.name](builder, fuser)[COLUMN] = column
    steps = np.array(builder.steps, np.int64).reshape(-1, FAILED + 1)
    return Program(steps, np.concatenate(builder.pool), models, random_ties, size)


def table_rows(program: Program) -> int:
    """The rows of the rank table that a program reads or writes."""
    return max(program.steps[:, ROW].tolist(), default=program.models - 1) + 1


def check_succeeded(program: Program, fusers: Sequence[Fuser]) -> None:
    """Raise if a user's own fuser failed in the kernel."""
    for step in program.steps.tolist():
        if step[FAILED]:
            raise InputError(f"the fuser {fusers[step[COLUMN]]} raised an error or returned NaN")
