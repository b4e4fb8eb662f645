"""Run a program's steps on a table of 32-bit ranks, which has a column for every observation."""

from collections.abc import Callable

import numpy as np

from .._arrays import I64s, Integers, U32s
from .._jit import needs
from .._jit.decorators import inline, inner
from .._jit.deferred import Deferred
from .._jit.views import as_rows, viewed
from .._random import FUSED_TIES, TILE, tie_salt
from .._sort.midranks import break_ties, rank_narrow, rank_wide
from .._sort.scratch import Scratch
from .._vector.simd import U32, Memory, Strip, Value, Variable, emit, loop, strips
from .counting import count_step
from .steps import (
    MAX,
    MIN,
    MIN_PLUS_SUM,
    NO_TIE_STREAM,
    ORDER,
    TABLE,
    VOTE,
    WEIGHTED,
    Program,
    operands,
    step_at,
)
from .values import order_statistics, step_values, sum_tables


def _fold(
    ranks: Memory,
    strip: Strip,
    inputs: Memory,
    first: Value,
    combine: Callable[[Value, Value, Value], Value],
) -> Value:
    """Run `combine(total, one input's ranks, its place)` down the inputs' rows."""
    total = Variable(first.splat(strip.lanes))
    for at in loop(inputs.size):
        total.value = combine(total.value, ranks.read(strip, inputs.item(at) * ranks.shape[1]), at)
    return total.value


def _lowest(ranks: Memory, strip: Strip, inputs: Memory) -> Value:
    highest = inputs.size.like(-1).to(U32)
    return _fold(ranks, strip, inputs, highest, lambda a, b, _: a.call("umin", b))


@emit
def _minimum(ranks: Memory, inputs: Memory, out: Memory) -> None:
    for strip in strips(out.size, 4):
        out.write(strip, _lowest(ranks, strip, inputs))


@emit
def _doubled(ranks: Memory, out: Memory) -> None:
    for strip in strips(out.size, 4):
        out.write(strip, ranks.read(strip) << 1)


@emit
def _maximum(ranks: Memory, inputs: Memory, out: Memory) -> None:
    zero = inputs.size.like(0).to(U32)
    for strip in strips(out.size):
        out.write(strip, _fold(ranks, strip, inputs, zero, lambda a, b, _: a.call("umax", b)))


@emit
def _min_plus_sum(ranks: Memory, inputs: Memory, out: Memory) -> None:
    zero = inputs.size.like(0).to(out.element)
    for strip in strips(out.size):
        total = _fold(ranks, strip, inputs, zero, lambda a, b, _: a + b.to(out.element))
        out.write(strip, total + _lowest(ranks, strip, inputs).to(out.element) * inputs.size)


@emit
def _weighted(ranks: Memory, inputs: Memory, weights: Memory, out: Memory) -> None:
    def add(total: Value, row: Value, at: Value) -> Value:
        return total + row.to(out.element) * weights.item(at)

    for strip in strips(out.size, 4):
        out.write(strip, _fold(ranks, strip, inputs, inputs.size.like(0).to(out.element), add))


@emit
def _vote(ranks: Memory, inputs: Memory, weights: Memory, cut: Value, out: Memory) -> None:
    """The weight of the models that do not vote."""

    def add(total: Value, row: Value, at: Value) -> Value:
        return row.compare(">", cut).select(total + weights.item(at), total)

    for strip in strips(out.size):
        out.write(strip, _fold(ranks, strip, inputs, cut.like(0).to(out.element), add))


@inner
def _arithmetic(ranks: U32s, program: Program, index: int, out: Integers) -> None:
    """The kinds of step that are faster in 32 bits, where their values fit."""
    step = step_at(program, index)
    inputs, weights, reals = operands(program, step)
    if step.kind == MIN:
        _minimum(ranks, inputs, out)
    elif step.kind == MAX:
        _maximum(ranks, inputs, out)
    elif step.kind == WEIGHTED:
        _weighted(ranks, inputs, weights, out)
    elif step.kind == MIN_PLUS_SUM:
        _min_plus_sum(ranks, inputs, out)
    else:
        _vote(ranks, inputs, weights, int(reals[0]), out)


@inner
def _through_floats(ranks: U32s, program: Program, index: int, out: I64s, work: Scratch) -> None:
    """Compute a step's values by `step_values`, one tile of observations at a time."""
    inputs, _, _ = operands(program, step_at(program, index))
    floats = viewed(work.entries, np.float64)
    tile = as_rows(floats, program.models, TILE)
    for start in range(0, out.size, TILE):
        values = out[start : start + TILE]
        for model in inputs:
            source, target = ranks[model, start:], tile[model]
            for i in range(values.size):
                target[i] = source[i]
        step_values(tile, program, index, values, floats[:0])


formulas = Deferred(_through_floats, needs.FORMULAS)


@inner
def _wide_step(ranks: U32s, program: Program, index: int, row: U32s, work: Scratch) -> None:
    """Compute a step's values in 64 bits, and sort them."""
    step, values = step_at(program, index), work.values[: row.size]
    inputs, integers, _ = operands(program, step)
    if step.kind <= VOTE:
        _arithmetic(ranks, program, index, values)
    elif step.kind == ORDER:
        order_statistics(ranks, inputs, integers, values, work.tally)
    elif step.kind == TABLE:
        sum_tables(ranks, inputs, integers, values)
    else:
        formulas(ranks, program, index, values, work)
    rank_wide(values, row, work)


wide_steps = Deferred(_wide_step, needs.WIDE_STEPS)
counted_steps = Deferred(count_step, needs.QUICK_KEYS)
broken_ties = Deferred(break_ties, needs.RANDOM_TIES)


@inline
def settle_ties(
    row: U32s, program: Program, index: int, draw: tuple[np.uint64, int], work: Scratch
) -> None:
    """Order a step's ties at random, if the program asks for it. `draw` is a key and replicate."""
    stream = step_at(program, index).tie_stream
    if program.random_ties and stream != NO_TIE_STREAM:
        broken_ties(row, tie_salt(draw[0], FUSED_TIES + stream, draw[1]), work)


@inline
def run_step(
    ranks: U32s, program: Program, index: int, positives: int, wanted: int, work: Scratch
) -> None:
    """Write doubled midranks to a step's row: at least the first `wanted`, or all if it is shared.

    A step with a `margin` writes only what `count_step` does.
    """
    step = step_at(program, index)
    row, (inputs, _, _) = ranks[step.row, : program.size], operands(program, step)
    if step.margin:
        counted_steps(ranks, program, index, positives, work)
    elif step.wide:
        wide_steps(ranks, program, index, row, work)
    elif program.unit == inputs.size == 1 and step.kind != VOTE:
        _doubled(ranks[inputs[0]], row)  # These steps all keep a lone model's order.
    else:
        _arithmetic(ranks, program, index, row)
        rank_narrow(row, row.size if step.shared or program.random_ties else wanted, work)


@inner
def run_steps(
    ranks: U32s, program: Program, index: int, draw: tuple[np.uint64, int], work: Scratch
) -> int:
    """Run the steps from `index` until one completes a fuser, and return that one's index.

    Its row then holds every observation's doubled rank. The steps must all read ranks.
    """
    while True:
        step = step_at(program, index)
        run_step(ranks, program, index, 0, program.size, work)
        settle_ties(ranks[step.row, : program.size], program, index, draw, work)
        if step.column >= 0:
            return index
        index += 1
