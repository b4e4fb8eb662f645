"""Every kind of step, on a table of floats.

Floats serve rows that have weights, whose ranks may be fractions or lie past 32 bits. They also
serve scores. Where the ranks are whole, the values are in the order of those of `fuse.py`, and
tie where those do.
"""

import numpy as np

from .._arrays import F64s, I64s, Integers
from .._jit.decorators import inline, inner, kernel
from .._jit.views import viewed
from .._random import TILE
from .._vector.primitives import call_address, clear, copy
from .._vector.simd import F64, LANES, U64, Memory, Value, Variable, emit, loop, when
from . import steps as kinds
from .knots import interpolate_octaves
from .logarithms import LOG_BITS, decay, quick_log
from .steps import Program, operands, step_at

#: The terms of DECAY are rounded to this many binary places, so that their order does not matter.
_DECAY_BITS = 45


@inline
def float_key(score: float) -> np.int64:
    """An integer that is the lowest for the highest score. The two zeros tie."""
    bits = np.float64(score).view(np.int64)
    size = bits & 0x7FFFFFFFFFFFFFFF
    return size if bits < 0 else -size


@inline
def reciprocal_term(rank: float, k: float, unit: int, factor: float) -> int:
    """What one model adds to RECIPROCAL, in fixed point. The rank and k are in the same unit."""
    return int(-np.int64(np.rint((k + unit) / (k + rank) * factor)))


@emit
def _exchange_tiles(columns: Memory, first: Value, second: Value) -> None:
    a, b = columns.load(first, TILE), columns.load(second, TILE)
    lower, higher = ("minnum", "maxnum") if a.is_float else ("umin", "umax")
    columns.store(first, a.call(lower, b))
    columns.store(second, a.call(higher, b))


@inner
def order_statistics(
    table: Integers, inputs: I64s, places: I64s, out: Integers, columns: Integers
) -> None:
    """The sum of two order statistics, which for the median are the middle ones.

    A tile of observations is sorted at once, by Batcher's merge exchange. The letters are those
    of Knuth's Algorithm 5.2.2M.
    """
    top = 1
    while 2 * top < inputs.size:
        top *= 2
    for start in range(0, out.size, TILE):
        tile = out[start : start + TILE]
        for at in range(inputs.size):
            row, column = table[inputs[at], start:], columns[at * TILE :]
            for i in range(tile.size):
                column[i] = row[i]
        p = top
        while p:
            q, r, d = top, 0, p
            while d:
                for at in range(inputs.size - d):
                    if at & p == r:
                        _exchange_tiles(columns, at * TILE, (at + d) * TILE)
                d, q, r = q - p, q // 2, p
            p //= 2
        low, high = columns[places[0] * TILE :], columns[places[1] * TILE :]
        for i in range(tile.size):
            tile[i] = low[i] + high[i]


@inner
def sum_tables(table: Integers, inputs: I64s, integers: I64s, out: I64s) -> None:
    """The sum of look-ups by rank."""
    clear(out)
    for at in range(inputs.size):
        row, terms = table[inputs[at]], integers[1 + at * integers[0] :]
        for i in range(out.size):
            out[i] += terms[np.uint32(row[i])]


@inner
def _extreme(table: F64s, inputs: I64s, sign: float, out: F64s) -> None:
    """The least of the inputs times `sign`, times `sign` again."""
    for at in range(inputs.size):
        row = table[inputs[at]]
        for i in range(out.size):
            out[i] = row[i] if at == 0 or sign * row[i] < sign * out[i] else out[i]


@inline
def _add_row(row: F64s, weight: float, out: F64s) -> None:
    for i in range(out.size):
        out[i] += weight * row[i]


@inner
def _add_terms(row: F64s, at: int, program: Program, index: int, out: I64s) -> None:
    """Add one input's part to a step whose value is a sum of integers."""
    step = step_at(program, index)
    unit = program.unit if step.gate < 0 else 2  # Ranks among survivors are always doubled.
    inputs, integers, reals = operands(program, step)
    if step.kind == kinds.VOTE:
        cut, weight = reals[0], integers[at]
        for i in range(out.size):
            out[i] += weight if row[i] > cut else 0
    elif step.kind == kinds.RECIPROCAL:
        absent, k, factor = reals[0], reals[1], reals[2 + at]
        for i in range(out.size):
            out[i] += reciprocal_term(row[i], k, unit, factor) if row[i] < absent else 0
    elif step.kind == kinds.LOGARITHM:
        weight, logarithms = integers[at], integers[inputs.size :]
        for i in range(out.size):
            whole = np.int64(row[i])
            if whole < logarithms.size and whole == row[i]:
                out[i] += weight * logarithms[np.uint64(whole)]
            else:
                out[i] += weight * np.int64(quick_log(row[i]) * 2.0**LOG_BITS)
    else:
        end, weight, knots = reals[0], reals[1 + at], reals[1 + inputs.size :]
        top, bottom = knots[: knots.size // 2], knots[knots.size // 2 :]
        for i in range(out.size):
            if 2 * row[i] <= end:
                out[i] += np.int64(weight * interpolate_octaves(top, row[i]))
            else:
                out[i] += np.int64(weight * interpolate_octaves(bottom, end - row[i]))


@emit
def _quick_keys(table: Memory, start: Value, inputs: Memory, reals: Memory, out: Memory) -> None:
    """Write a tile's values under `product` or `rrf` in floating point, as bits that are in order.

    Without `reals`, a value is the product of the ranks. With them it is 1 over the sum of
    factor / (k + rank), which is kept as a fraction so that one division serves all models.
    """
    width = 2 * LANES
    one = start.like(1).to(F64).splat(width)

    def rank(at: Value, model: Value) -> Value:
        row = inputs.item(model) * table.shape[1]
        return table.load(row + start + at, width).to(F64, signed=True)

    for at in loop(start.like(TILE), width):
        product = Variable(one)
        with when(reals.size.compare("==", 0)):
            for model in loop(inputs.size):
                product.value *= rank(at, model)
        with when(reals.size.compare("!=", 0)):
            numerator = Variable(one * 0.0)
            for model in loop(inputs.size):
                divisor = rank(at, model) + reals.item(at.like(1))
                term = product.value * reals.item(model + 2)
                numerator.value = numerator.value.call("fma", divisor, term)
                product.value *= divisor
            product.value /= numerator.value
        out.store(at, product.value.view(U64))


@inner
def quick_keys(table: Integers, start: int, inputs: I64s, reals: F64s, out: I64s) -> None:
    """`_quick_keys`, compiled once for each type of table."""
    _quick_keys(table, start, inputs, reals, out)


@inner
def _decayed(table: F64s, inputs: I64s, absent: float, rate: float, out: F64s) -> None:
    """Minus the logarithm of the sum of exp(-rate * rank), which unlike the sum cannot vanish."""
    _extreme(table, inputs, 1.0, out)
    for i in range(out.size):
        total = 0
        for row in inputs:
            if table[row, i] < absent:
                total += int(decay(rate * (table[row, i] - out[i])) * 2.0**_DECAY_BITS)
        out[i] = rate * out[i] - quick_log(total * 2.0**-_DECAY_BITS) if total else np.inf


@kernel
def integer_values(table: F64s, program: Program, index: int, out: I64s, spare: F64s) -> None:
    """`step_values` for the INTEGER_KINDS, whose values are sums in fixed point."""
    step = step_at(program, index)
    inputs, integers, _ = operands(program, step)
    if step.kind == kinds.TABLE:
        sum_tables(table, inputs, integers, out)
        return
    clear(out)
    for at in range(inputs.size):
        _add_terms(table[inputs[at]], at, program, index, out)


@kernel
def float_values(table: F64s, program: Program, index: int, out: I64s, spare: F64s) -> None:
    """`step_values` for the other kinds, whose values are the keys of floats."""
    step = step_at(program, index)
    kind, floats = step.kind, viewed(out, np.float64)
    inputs, integers, reals = operands(program, step)
    clear(out)
    sign = -1.0  # Low ranks are best, but high scores.
    if kind in (kinds.MIN, kinds.MAX):
        _extreme(table, inputs, 1.0 if kind == kinds.MIN else -1.0, floats)
    elif kind == kinds.WEIGHTED:
        for at in range(inputs.size):
            _add_row(table[inputs[at]], float(integers[at]), floats)
    elif kind == kinds.MIN_PLUS_SUM:
        _extreme(table, inputs, 1.0, floats)
        _add_row(floats, inputs.size - 1.0, floats)
        for row in inputs:
            _add_row(table[row], 1.0, floats)
    elif kind == kinds.ORDER:
        order_statistics(table, inputs, integers, floats, spare)
    elif kind == kinds.DECAY:
        _decayed(table, inputs, reals[0], reals[1], floats)
    elif kind == kinds.SCORE_SUM:
        sign = 1.0
        for at in range(inputs.size):
            _add_row(table[inputs[at]], reals[at], floats)
    elif kind == kinds.SCORE_MAX:
        sign = 1.0
        _extreme(table, inputs, -1.0, floats)
    elif not call_address(
        integers[0], table.ctypes.data, table.shape[1], inputs.ctypes.data, inputs.size,
        program.unit, reals.ctypes.data, floats.ctypes.data, floats.size,
    ):  # fmt: skip
        program.steps[index, kinds.FAILED] = 1  # An exception could not leave a parallel loop.
    for i in range(out.size):
        out[i] = float_key(sign * floats[i])


@inner
def step_values(table: F64s, program: Program, index: int, out: I64s, spare: F64s) -> None:
    """Write one step's value for the table's first `out.size` observations. The lowest is best.

    The table holds ranks or standardised scores, whichever the step reads. `spare` has room for
    TILE numbers for each model. A step with a `margin` gets its `quick_keys`, for which the table's
    rows must be whole tiles.
    """
    step = step_at(program, index)
    if step.margin:
        (inputs, _, reals), keys = operands(program, step), viewed(spare, np.int64)
        for start in range(0, out.size, TILE):
            quick_keys(table, start, inputs, reals, keys)
            copy(keys, out[start : start + TILE])
    elif step.kind in kinds.INTEGER_KINDS:
        integer_values(table, program, index, out, spare)
    else:
        float_values(table, program, index, out, spare)
