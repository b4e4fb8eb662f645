"""Build the programs that the fusion kernels run: their steps, weights and tables."""

import contextlib
import math
import zlib
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from .._base.checks import decimal
from ..kernels._arrays import F64s, I64s
from ..kernels._jit import needs
from ..kernels._pass import steps as kinds
from ..kernels._pass.counting import MAX_KEY_BITS
from ..kernels._pass.logarithms import LOG_BITS, fill_logarithms
from ..kernels._pass.steps import Program, Step

#: Besides the models' rows, a table needs one each for the steps that fusers can share (min, max
#: and avg), two for a blend of some of the models, and one for all other steps. A cascade has more.
MAX_RESULT_ROWS = 6
#: A step that reads other steps must not reuse their tie-breaks.
_SECOND_TIE_STREAM = 256
#: Where not every rank is looked up, the table of logarithms ends here.
_SHORT_TABLE = 1 << 14
#: A weighted sum of table entries has weights of this many binary places.
_WEIGHT_BITS = 30

Weights = Sequence[float | Fraction]


class Builder:
    """Collects steps. Each method adds some, and returns the index of the last.

    Parameters
    ----------
    models
        The rows of the table that hold the models.
    size
        The observations. Where rows have weights it is their sum, which may be a fraction.
    unit
        1 if the models have plain ranks, and 2 if they have doubled midranks.
    weighted
        Whether the program is for `step_values` on rows that have weights. Its tables are then
        knots, since there may be too many ranks to give each an entry.
    quick
        Whether `product` and `rrf` may use `quick_keys`: no model ties, and either the dense pass
        needs only the positives' ranks, or thinning makes the last place meaningless.
    """

    def __init__(self, models: int, size: float, unit: int, weighted: bool, quick: bool) -> None:
        self.models, self.size, self.unit = models, size, unit
        self.weighted_rows, self._quick, self._gate = weighted, quick, -1
        self._steps: list[Step] = []
        self._integers: list[I64s] = [np.empty(0, np.int64)]
        self._reals: list[F64s] = [np.empty(0)]
        self._rows: dict[str, int] = {}
        self._shared: dict[int, int] = {}
        self.begin("", range(models))

    def begin(self, label: str, inputs: Sequence[int]) -> None:
        """Start on a fuser, which reads these models' rows."""
        self._label, self.inputs = label, list(inputs)

    @property
    def _past_last_rank(self) -> float:
        """The rank of an absent score."""
        return self.unit * (self.size + 1)

    def _row(self, name: str) -> int:
        return self._rows.setdefault(name, self.models + len(self._rows))

    def add(
        self,
        kind: int,
        integers: Sequence[Any] = (),
        reals: Sequence[Any] = (),
        *,
        scale: int | None = None,
        inputs: Sequence[int] = (),
        row: str = "",
        reads: int = kinds.RANKS,
    ) -> int:
        """Add one step. If its values are at most `scale` times a rank, they may fit 32 bits."""
        inputs_at, reals_at = sum(map(len, self._integers)), sum(map(len, self._reals))
        inputs = inputs or self.inputs
        self._integers += [np.asarray(part, np.int64).ravel() for part in (inputs, *integers)]
        self._reals += [np.asarray(part, np.float64).ravel() for part in reals]
        step = Step(
            kind=kind,
            reads=reads,
            row=self._row(row),
            column=-1,
            shared=False,
            wide=scale is None or scale * (2 * self.size + 1) >= 2**32,
            margin=0,
            # The sums of look-ups and of formulas all break their ties alike.
            tie_stream=kind if kind <= kinds.CUSTOM else kinds.TABLE,
            fingerprint=zlib.crc32(f"{kind} {row or self._label} {self.inputs}".encode()),
            failed=False,
            inputs_at=inputs_at,
            integers_at=inputs_at + len(inputs),
            integers_end=sum(map(len, self._integers)),
            reals_at=reals_at,
            reals_end=sum(map(len, self._reals)),
            gate=self._gate,
            keep=-1,
        )
        self._steps.append(step)
        return len(self._steps) - 1

    def mark(self, index: int, **fields: int) -> int:
        """Change a step's fields."""
        self._steps[index] = self._steps[index]._replace(**fields)
        return index

    @contextlib.contextmanager
    def stage(self, gate: int, description: str) -> Iterator[None]:
        """Add steps that rank only what passes an earlier one, or all if `gate` is -1."""
        first, before = len(self._steps), (self.size, self.unit, self._quick, self.inputs)
        if gate >= 0:
            self._gate, self.size, self.unit = gate, max(self._steps[gate].keep, 1), 2
            self._quick &= self.weighted_rows
        yield
        self._gate, (self.size, self.unit, self._quick, self.inputs) = -1, before
        for place, index in enumerate(range(first, len(self._steps))):
            fingerprint = zlib.crc32(f"step {place} of{description}".encode())
            self.mark(index, fingerprint=fingerprint, tie_stream=kinds.NO_TIE_STREAM)

    def end_stage(self, index: int, number: int, row: str) -> None:
        """Make a step the last of a stage. Only those break their ties at random."""
        self.mark(index, row=self._row(row), tie_stream=kinds.FIRST_STAGE_STREAM + number)

    def ranked(self, model: int, row: str) -> int:
        """Rank by one model, and return the row that then has those ranks."""
        self.mark(self.add(kinds.MIN, scale=1, inputs=[model], row=row), shared=True)
        return self._row(row)

    def base(self, kind: int) -> int:
        """The least rank, the greatest or the plain sum. Fusers of all models share these steps."""
        every_model = self.inputs == list(range(self.models))
        if every_model and kind in self._shared:
            return self._shared[kind]
        if kind == kinds.WEIGHTED:
            index = self.weighted([1] * len(self.inputs), row="sum" if every_model else "some sum")
        else:
            index = self.add(
                kind, scale=1, row=f"extreme {kind}" if every_model else "some extreme"
            )
        if every_model:
            self._shared[kind] = index
        return index

    def _whole_weights(self, weights: Weights | None, largest_term: float) -> list[int]:
        """Decimal weights as integers in the same ratio, rounded only if sums could overflow."""
        given = weights or [1] * len(self.inputs)
        exact = [w if isinstance(w, Fraction | int) else decimal(w) for w in given]
        scale = math.lcm(*(weight.denominator for weight in exact))
        whole = [int(weight * scale) for weight in exact]
        common, total = math.gcd(*whole), sum(whole)
        room = max(2**61 // math.ceil(largest_term), len(whole))
        if total // common <= room:
            return [weight // common for weight in whole]
        return [weight * room // total for weight in whole]

    def weighted(self, weights: Weights, inputs: Sequence[int] = (), row: str = "") -> int:
        """A weighted sum of the models' rows, or of the given result rows."""
        whole = self._whole_weights(weights, self.size + 1)
        return self.add(kinds.WEIGHTED, [whole], scale=sum(whole), inputs=inputs, row=row)

    def blend(self, extreme: int, weight: float) -> int:
        """A weighted sum of the ranks by an extreme and by the mean."""
        sources = [self.mark(self.base(kind), shared=True) for kind in (extreme, kinds.WEIGHTED)]
        rows = [self._steps[index].row for index in sources]
        step = self.weighted([decimal(weight), 1 - decimal(weight)], rows)
        return self.mark(step, tie_stream=_SECOND_TIE_STREAM)

    def order(self, first: int, second: int) -> int:
        """The sum of two order statistics, quick from 0."""
        return self.add(kinds.ORDER, [first, second])

    def vote(self, weights: Weights | None, top: float) -> int:
        """The weight of the models that put an observation below their top."""
        whole = self._whole_weights(weights, self.size + 1)
        last = decimal(top) * Fraction(self.size) * self.unit
        cut = float(last) if self.weighted_rows else math.floor(last)
        if self._gate >= 0:  # `stretch_ranks` may round a rank that lies just at the cut.
            cut = float(last) * (1 + 2**-48)
        return self.add(kinds.VOTE, [whole], [cut], scale=int(sum(whole) // self.size) + 1)

    def table(self, table: Any, weights: Sequence[float] | None = None) -> int:
        """A sum of look-ups by rank, each times its weight if there are any.

        `table` has an entry for each rank, or a row of them for each model. For rows that have
        weights, and in a cascade, it is the knots that `Tables.knots` gives.
        """
        factors = np.ones(len(self.inputs))
        if weights is not None:
            factors = np.array(weights, np.float64) / (max(map(abs, weights)) or 1)
            factors = np.rint(factors / (math.fsum(abs(factors)) or 1) * 2.0**_WEIGHT_BITS)
        if self.weighted_rows or self._gate >= 0:
            return self.add(kinds.CURVE, reals=[self._past_last_rank, factors, table])
        if table.ndim == 2:
            table = table[self.inputs]
        if weights is not None:
            table = factors.astype(np.int64)[:, None] * table
        return self.add(kinds.TABLE, [table.shape[1] if table.ndim == 2 else 0, table])

    def _can_be_quick(self, largest_factor: float) -> bool:
        return (
            self._quick
            and len(self.inputs) * math.log2(self.unit * largest_factor) < MAX_KEY_BITS - 64
        )

    def _quickened(self, index: int, error: float) -> int:
        """Let a step use quick keys, which differ from its exact values by this share."""
        return self.mark(index, margin=math.ceil(4 * error * 2**53))

    def product(self, weights: Weights | None) -> int:
        """The weighted sum of the ranks' logarithms."""
        whole = self._whole_weights(weights, math.log(2 * self.size + 2) * 2.0 ** (LOG_BITS - 1))
        quick = set(whole) == {1} and self._can_be_quick(self.size)
        length = math.ceil(self._past_last_rank)
        if quick or self.weighted_rows:
            length = min(length, _SHORT_TABLE)
        table = np.empty(length, np.int64)
        fill_logarithms(table)
        index = self.add(kinds.LOGARITHM, [whole, table])
        if not quick:
            return index
        # A rank has at most log2(N) prime factors, each with a rounded logarithm.
        return self._quickened(index, len(whole) * math.log2(self.size) * 2.0**-LOG_BITS)

    def rrf(self, k: float, weights: Sequence[float] | None) -> int:
        """Minus the sum of weight / (k + rank), in fixed point."""
        count = len(self.inputs)
        shares = np.array(weights or [1] * count, np.float64)
        factors = shares / shares.max() * 2.0 ** (61 - count.bit_length())
        index = self.add(kinds.RECIPROCAL, reals=[self._past_last_rank, k * self.unit, factors])
        if not self._can_be_quick(self.size + k):
            return index
        least_sum = factors.sum() * (k + 1) / (k + self.size)
        return self._quickened(index, count * (1 / least_sum + 2.0**-50))

    def ecr(self, sigma: float) -> int:
        """Minus the sum of exp(-rank / (sigma * N))."""
        rate = 1 / (sigma * self.size * self.unit)
        return self.add(kinds.DECAY, reals=[self._past_last_rank, rate])

    def mean_score(self, reads: int, weights: Sequence[float] | None) -> int:
        """Minus the weighted sum of standardised scores."""
        shares = np.array(weights or [1] * len(self.inputs), np.float64)
        return self.add(kinds.SCORE_SUM, reals=[shares / shares.max()], reads=reads)

    def program(self, random_ties: bool) -> Program:
        """All the steps so far."""
        steps = np.array(self._steps, np.int64).reshape(-1, len(Step._fields))
        numbers = np.concatenate(self._integers), np.concatenate(self._reals)
        return Program(steps, *numbers, self.models, random_ties, math.ceil(self.size), self.unit)


def steps_of(program: Program) -> list[Step]:
    """A program's steps, by name."""
    return list(map(Step._make, program.steps.tolist()))


def needs_of(program: Program) -> int:
    """What a program needs of the kernels."""
    found = needs.RANDOM_TIES if program.random_ties and len(program.steps) else 0
    for step in steps_of(program):
        sorts_ranks = step.wide and not step.margin and step.reads == kinds.RANKS and step.gate < 0
        found |= needs.those(
            (needs.SCORES, step.reads != kinds.RANKS),
            (needs.WIDE_STEPS, sorts_ranks),
            (needs.FORMULAS, sorts_ranks and step.kind > kinds.TABLE),
            (needs.QUICK_KEYS, step.margin),
            (needs.BLENDS, step.shared),
            (needs.STAGES, step.keep >= 0),
        )
    return found


def table_rows(program: Program) -> int:
    """The rows of the table that a program reads or writes."""
    return max((step.row + 1 for step in steps_of(program)), default=program.models)
