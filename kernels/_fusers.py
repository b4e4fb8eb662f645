"""The fusers, as a short program over a table of ranks.

The table has a row for each model and then rows for results. Each step computes an integer
for every observation from rows above it, and ranks those integers into its own row. So
`minavg` is three steps, two of which it shares with `min` and `avg`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from ._arrays import I64s, Integers, U32s
from ._compile import inner, kernel
from ._midranks import break_ties, rank_narrow, rank_wide
from ._primitives import copy, fill
from ._random import FUSED_TIES, TILE, tie_salt
from ._scratch import Scratch
from ._simd import LANES, U32, U64, Memory, Strip, Value, Variable, emit, loop, strips

MIN, MAX, WEIGHTED, MIN_PLUS_SUM, VOTE, ORDER, TABLE, CUSTOM = range(8)
#: The fields of a step. COLUMN is the fuser that it completes, or -1. SHARED says that later
#: steps read its row, and WIDE that it needs 64 bits, as all kinds after VOTE do. POOL is where
#: its numbers start. A and B depend on the kind. The kernel sets FAILED if a user's fuser fails.
KIND, ROW, COLUMN, SHARED, WIDE, POOL, A, B, FAILED = range(9)


class Program(NamedTuple):
    """Fusers made ready for a number of models and observations."""

    steps: I64s  # (steps, fields)
    pool: I64s  # weights and tables
    models: int
    random_ties: bool
    size: int  # the observations that the tables and cuts are for


def _fold(
    ranks: Memory,
    strip: Strip,
    count: Value,
    first: Value,
    step: Callable[[Value, Value, Value], Value],
) -> Value:
    """Run `step(total, one model's ranks, model)` down the first `count` rows."""
    total = Variable(first.splat(LANES))
    for model in loop(count):
        total.value = step(total.value, ranks.read(strip, model * ranks.shape[1]), model)
    return total.value


def _lowest(ranks: Memory, strip: Strip, models: Value) -> Value:
    return _fold(ranks, strip, models, models.like(-1).to(U32), lambda a, b, _: a.call("umin", b))


@emit
def _minimum(ranks: Memory, models: Value, out: Memory) -> None:
    for strip in strips(out.size):
        out.write(strip, _lowest(ranks, strip, models))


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
    for strip in strips(out.size):
        total = Variable(terms.size.like(0).to(out.element).splat(LANES))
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
def _table(ranks: U32s, models: int, tables: I64s, stride: int, out: I64s) -> None:
    fill(out, 0)
    for model in range(models):
        row, table = ranks[model], tables[model * stride :]
        for i in range(out.size):
            out[i] += table[row[i]]


@emit
def _call(address: Value, *args: Value) -> Value:
    """Call a C function of 64-bit integers."""
    kind = ir.FunctionType(U32, [U64] * len(args))
    function = address.builder.inttoptr(address.raw, kind.as_pointer())
    return Value(address.builder, address.builder.call(function, [arg.raw for arg in args]))


@inner
def _arithmetic(ranks: U32s, models: int, step: I64s, pool: I64s, out: Integers) -> None:
    """The steps that are faster in 32 bits, where their values fit."""
    if step[KIND] == MIN:
        _minimum(ranks, models, out)
    elif step[KIND] == MAX:
        _maximum(ranks, models, out)
    elif step[KIND] == WEIGHTED:
        _weighted(ranks, pool[: 2 * step[A]], out)
    elif step[KIND] == MIN_PLUS_SUM:
        _min_plus_sum(ranks, models, out)
    else:
        _vote(ranks, pool[:models], step[A], out)


@kernel
def step_values(ranks: U32s, program: Program, step: I64s, out: I64s, work: Scratch) -> None:
    """Compute one step's value for each observation, lower ranking first."""
    models, pool = program.models, program.pool[step[POOL] :]
    if step[KIND] == ORDER:
        _order(ranks, models, step[A], step[B], out, work.tally)
    elif step[KIND] == TABLE:
        _table(ranks, models, pool, step[A], out)
    elif step[KIND] == CUSTOM:
        source, target = ranks.ctypes.data, out.ctypes.data
        if not _call(step[A], source, ranks.shape[1], models, step[B], target, out.size):
            step[FAILED] = 1  # An exception could not leave a parallel loop.
            fill(out, 0)
    else:
        _arithmetic(ranks, models, step, pool, out)


@inner
def run_step(
    ranks: U32s,
    size: int,
    wanted: int,
    program: Program,
    step: I64s,
    draw: tuple[np.uint64, int],
    work: Scratch,
) -> None:
    """Write a step's doubled ranks to its row: all if they are needed, else the first `wanted`.

    `draw` is the key and replicate that random tie-breaks come from.
    """
    row = ranks[step[ROW], :size]
    if step[WIDE]:
        step_values(ranks, program, step, work.values[:size], work)
        rank_wide(work.values[:size], row, work)
    else:
        _arithmetic(ranks, program.models, step, program.pool[step[POOL] :], row)
        rank_narrow(row, size if step[SHARED] or program.random_ties else wanted, work)
    if program.random_ties:
        # A step that reads other steps must not reuse their tie-breaks.
        stream = FUSED_TIES + (256 if step[KIND] == WEIGHTED and step[B] else step[KIND])
        break_ties(row, tie_salt(draw[0], stream, draw[1]), work)
