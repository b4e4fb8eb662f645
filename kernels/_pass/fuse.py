"""The fusers, as a short program over a table of ranks.

The table has a row for each model and then rows for results. Each step computes an integer
for every observation from rows above it, and ranks those integers into its own row. So
`minavg` is three steps, two of which it shares with `min` and `avg`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._arrays import I64s, Integers, U32s
from .._jit.decorators import inline, inner
from .._jit.deferred import Deferred
from .._random import FUSED_TIES, TILE, tie_salt
from .._sort.midranks import break_ties, rank_narrow, rank_wide
from .._sort.scratch import Scratch
from .._vector.primitives import call_address, copy, fill
from .._vector.simd import U32, Memory, Strip, Value, Variable, emit, loop, strips

MIN, MAX, WEIGHTED, MIN_PLUS_SUM, VOTE, ORDER, TABLE, CUSTOM = range(8)


class Step(NamedTuple):
    """One step of a program, which holds it as a row of integers."""

    kind: int
    row: int  # of the rank table, for its result
    column: int  # the fuser that it completes, or -1
    shared: int  # whether later steps read its row
    wide: int  # whether its values need 64 bits, as those of all kinds after VOTE do
    start: int  # of its numbers in the pool
    length: int  # how many they are
    tie_stream: int  # from which its random tie-breaks come
    failed: int  # set by the kernel if a user's fuser fails


_FAILED = Step._fields.index("failed")


class Program(NamedTuple):
    """Fusers made ready for a number of models and observations."""

    steps: I64s  # (steps, fields of Step)
    pool: I64s  # each step's numbers, which `_arithmetic` and `_wide_values` unpack
    models: int
    random_ties: bool
    size: int  # the observations that the tables and cuts are for
    unit: int  # 1 if the models have plain ranks, and 2 if they have doubled midranks


def _fold(
    ranks: Memory,
    strip: Strip,
    count: Value,
    first: Value,
    step: Callable[[Value, Value, Value], Value],
) -> Value:
    """Run `step(total, one model's ranks, model)` down the first `count` rows."""
    total = Variable(first.splat(strip.lanes))
    for model in loop(count):
        total.value = step(total.value, ranks.read(strip, model * ranks.shape[1]), model)
    return total.value


def _lowest(ranks: Memory, strip: Strip, models: Value) -> Value:
    return _fold(ranks, strip, models, models.like(-1).to(U32), lambda a, b, _: a.call("umin", b))


@emit
def _minimum(ranks: Memory, models: Value, out: Memory) -> None:
    for strip in strips(out.size, 4):
        out.write(strip, _lowest(ranks, strip, models))


@emit
def _doubled(ranks: Memory, out: Memory) -> None:
    for strip in strips(out.size, 4):
        out.write(strip, ranks.read(strip) << 1)


@emit
def _maximum(ranks: Memory, models: Value, out: Memory) -> None:
    zero = models.like(0).to(U32)
    for strip in strips(out.size):
        out.write(strip, _fold(ranks, strip, models, zero, lambda a, b, _: a.call("umax", b)))


@emit
def _min_plus_sum(ranks: Memory, models: Value, out: Memory) -> None:
    zero = models.like(0).to(out.element)
    for strip in strips(out.size):
        total = _fold(ranks, strip, models, zero, lambda a, b, _: a + b.to(out.element))
        out.write(strip, total + _lowest(ranks, strip, models).to(out.element) * models)


@emit
def _weighted(ranks: Memory, terms: Memory, out: Memory) -> None:
    """`terms` alternates rows and their weights."""
    for strip in strips(out.size, 4):
        total = Variable(terms.size.like(0).to(out.element).splat(strip.lanes))
        for at in loop(terms.size, 2):
            row = ranks.read(strip, terms.item(at) * ranks.shape[1])
            total.value += row.to(out.element) * terms.item(at + 1)
        out.write(strip, total.value)


@emit
def _vote(ranks: Memory, weights: Memory, cut: Value, out: Memory) -> None:
    """The weight of the models that do not vote."""

    def add(total: Value, row: Value, model: Value) -> Value:
        return row.compare(">", cut).select(total + weights.item(model), total)

    for strip in strips(out.size):
        out.write(strip, _fold(ranks, strip, weights.size, cut.like(0).to(out.element), add))


@inner
def _sort_columns(columns: U32s, models: int) -> None:
    """Batcher's merge exchange (Knuth's Algorithm 5.2.2M) on a tile of observations at once."""
    top = 1
    while 2 * top < models:
        top *= 2
    p = top
    while p:
        q, r, gap = top, 0, p
        while gap:
            for model in range(models - gap):
                if model & p == r:
                    _exchange_tiles(columns, model * TILE, (model + gap) * TILE)
            gap, q, r = q - p, q // 2, p
        p //= 2


@emit
def _exchange_tiles(columns: Memory, first: Value, second: Value) -> None:
    a, b = columns.load(first, TILE), columns.load(second, TILE)
    columns.store(first, a.call("umin", b))
    columns.store(second, a.call("umax", b))


@inner
def _order(ranks: U32s, models: int, first: int, second: int, out: I64s, columns: U32s) -> None:
    """The sum of two order statistics, which for the median are the middle ones."""
    for start in range(0, out.size, TILE):
        tile = out[start : start + TILE]
        for model in range(models):
            copy(ranks[model, start:], columns[model * TILE : model * TILE + tile.size])
        _sort_columns(columns, models)
        low, high = columns[first * TILE :], columns[second * TILE :]
        for i in range(tile.size):
            tile[i] = low[i] + high[i]


@inner
def _table(ranks: U32s, models: int, stride: int, tables: I64s, out: I64s) -> None:
    fill(out, 0)
    for model in range(models):
        row, table = ranks[model], tables[model * stride :]
        for i in range(out.size):
            out[i] += table[row[i]]


@inner
def _arithmetic(ranks: U32s, models: int, kind: int, numbers: I64s, out: Integers) -> None:
    """The steps that are faster in 32 bits, where their values fit."""
    if kind == MIN:
        _minimum(ranks, models, out)
    elif kind == MAX:
        _maximum(ranks, models, out)
    elif kind == WEIGHTED:
        _weighted(ranks, numbers, out)
    elif kind == MIN_PLUS_SUM:
        _min_plus_sum(ranks, models, out)
    elif kind == VOTE:
        cut, weights = numbers[0], numbers[1:]
        _vote(ranks, weights, cut, out)


@inline
def step_at(program: Program, index: int) -> Step:
    """A program's row as a step."""
    at = program.steps[index]
    return Step(at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8])


@inner
def _wide_values(ranks: U32s, program: Program, index: int, out: I64s, work: Scratch) -> None:
    """Compute one step's value for each observation in 64 bits, lower ranking first."""
    step, models = step_at(program, index), program.models
    numbers = program.pool[step.start : step.start + step.length]
    if step.kind == ORDER:
        first, second = numbers[0], numbers[1]
        _order(ranks, models, first, second, out, work.tally)
    elif step.kind == TABLE:
        stride, tables = numbers[0], numbers[1:]
        _table(ranks, models, stride, tables, out)
    elif step.kind == CUSTOM:
        address, unit = numbers[0], numbers[1]
        source, target = ranks.ctypes.data, out.ctypes.data
        if not call_address(address, source, ranks.shape[1], models, unit, target, out.size):
            program.steps[index, _FAILED] = 1  # An exception could not leave a parallel loop.
            fill(out, 0)
    else:
        _arithmetic(ranks, models, step.kind, numbers, out)


@inner
def _wide_step(ranks: U32s, program: Program, index: int, row: U32s, work: Scratch) -> None:
    _wide_values(ranks, program, index, work.values[: row.size], work)
    rank_wide(work.values[: row.size], row, work)


@inner
def _place(values: I64s, ordered: I64s, out: U32s) -> None:
    """Doubled ranks among `ordered` values: an equal one's own, or else halfway between two."""
    for i in range(values.size):
        below = through = 0
        size = ordered.size
        while size > 1:
            half = size // 2
            below += half * (ordered[np.uint64(below + half - 1)] < values[i])
            through += half * (ordered[np.uint64(through + half - 1)] <= values[i])
            size -= half
        out[i] = (
            below + through + (ordered[below] < values[i]) + (ordered[through] <= values[i]) + 1
        )


class Reference(NamedTuple):
    """Each step's values on some reference rows, for a fusion that is fitted on them."""

    values: I64s  # (steps, rows), in rising order; empty to rank the observations among themselves
    recording: bool  # whether these observations are those rows, whose values are to be written


wide_steps, broken_ties = Deferred(_wide_step), Deferred(break_ties)


@inner
def run_fuser(
    ranks: U32s,
    size: int,
    wanted: int,
    program: Program,
    index: int,
    draw: tuple[np.uint64, int],
    work: Scratch,
    reference: Reference | None,
) -> int:
    """Run the steps from `index` until one completes a fuser, and return that one's index.

    Its row then holds doubled ranks: all if they are needed, else the first `wanted`. `draw` is
    the key and replicate that random tie-breaks come from. The pass has no `reference`.
    """
    while True:
        step = step_at(program, index)
        row = ranks[step.row, :size]
        if reference is not None:
            _real_step(ranks, program, index, row, reference, work)
        elif step.wide:
            wide_steps(ranks, program, index, row, work)
        else:
            _narrow_step(ranks, program, step, row, wanted, work)
        if program.random_ties:
            broken_ties(row, tie_salt(draw[0], FUSED_TIES + step.tie_stream, draw[1]), work)
        if step.column >= 0:
            return index
        index += 1


@inline
def _narrow_step(
    ranks: U32s, program: Program, step: Step, row: U32s, wanted: int, work: Scratch
) -> None:
    if program.models == program.unit == 1 and step.kind != VOTE:
        _doubled(ranks, row)  # These steps all keep a lone model's order.
        return
    numbers = program.pool[step.start : step.start + step.length]
    _arithmetic(ranks, program.models, step.kind, numbers, row)
    rank_narrow(row, row.size if step.shared or program.random_ties else wanted, work)


@inline
def _real_step(
    ranks: U32s, program: Program, index: int, row: U32s, reference: Reference, work: Scratch
) -> None:
    step, values = step_at(program, index), work.values[: row.size]
    if reference.recording:
        _wide_values(ranks, program, index, reference.values[index], work)
    if reference.values.size and not reference.recording:
        _wide_values(ranks, program, index, values, work)
        _place(values, reference.values[index], row)
    elif step.wide:
        _wide_step(ranks, program, index, row, work)
    else:
        _narrow_step(ranks, program, step, row, row.size, work)
