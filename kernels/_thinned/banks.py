"""A bank's rows as a table, in which any value's rank can be looked up."""

import numpy as np

from .._arrays import F32s, F64s, I64s
from .._jit.decorators import inline, inner
from .._sort.midranks import sort_order
from .._sort.scratch import Scratch
from .._vector.primitives import copy
from .state import DROPPED, Banks, Drawn, Rows


@inline
def show_row(drawn: Drawn, row: int, points: F32s, table: F64s, inputs: I64s, column: int) -> None:
    """Copy what Python is going to look at of a row, from one column of a batch."""
    for dimension in range(len(drawn.points)):
        drawn.points[dimension, row] = points[dimension, column]
    if drawn.inputs.size:
        for at in range(inputs.size):
            drawn.inputs[at, row] = table[inputs[at], column]


@inner
def tabulate_bank(index: int, drawn: Drawn, rows: Rows, banks: Banks, work: Scratch) -> None:
    """Sort a bank's rows, with the held ones, into its table of distinct values."""
    banked = drawn.size[0]
    values, order = drawn.values[: banked + rows.held[0]], drawn.order[: banked + rows.held[0]]
    copy(rows.values, values[banked:])
    sort_order(values, order, work)
    table, expected, with_held = banks.values[index], banks.expected[index], banks.with_held[index]
    size, weight, held_above = 0, 0.0, 0
    expected[0] = with_held[0] = 0.0
    for row in order:
        if values[row] >= DROPPED:
            break
        if not size or values[row] != table[size - 1]:
            table[size], size = values[row], size + 1
            if drawn.sources.size:
                drawn.sources[size - 1] = row if row < banked else -1
        if row < banked:
            weight += drawn.weights[row]
        else:
            held_above += 1
        expected[size], with_held[size] = weight, weight + held_above
    banks.sizes[index] = size


@inline
def expected_rank(values: I64s, with_held: F64s, entry: int, value: int, share: float) -> float:
    """A value's doubled rank in a bank's table, given its `entry` and how far down a tie it is."""
    at = np.uint64(entry)
    above = with_held[at]
    tied = (
        with_held[at + np.uint64(1)] - above if entry < values.size and values[at] == value else 0.0
    )
    return float(np.floor(2 * (above + share * tied) + 2.5))
