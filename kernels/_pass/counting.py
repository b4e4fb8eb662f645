"""The positives' ranks under `rrf` or `product`, by counting the negatives between them.

A fuser's last step needs no negative's rank, so it need not sort them. Each observation gets a
key: its value in floating point, which is quick to compute and nearly right. The positives' keys
are sorted, and every other key is placed among them. Only where two keys lie within the step's
`margin` of each other do the exact values, in fixed point, decide.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import I64s, U32s
from .._jit import needs
from .._jit.decorators import inner
from .._jit.deferred import Deferred
from .._jit.views import viewed
from .._random import TILE
from .._sort.midranks import sort_order
from .._sort.scratch import Scratch
from .._vector.primitives import bit_length, clear, fill, lowest_bit
from .._vector.simd import LANES, Memory, Value, Variable, emit, loop
from .logarithms import factored_logarithm
from .steps import LOGARITHM, Program, operands, step_at
from .values import quick_keys, reciprocal_term

u32, u64 = np.uint32, np.uint64
#: The scratch memory has room if there are at least so many observations for each positive.
OBSERVATIONS_PER_POSITIVE = 4
#: Keys are products of the models' ranks, which must stay below 2 to this power.
MAX_KEY_BITS = 1000


class _Positives(NamedTuple):
    """The positives in the order of their keys, and what has been counted against each."""

    keys: I64s  # followed by two that are above all keys
    order: U32s  # each one's observation
    passed: U32s  # the observations that are clearly above it, but not above the one before
    close: U32s  # twice those within the margin that are above it, plus those that tie
    cells: U32s  # for each equal stretch of keys, the first positive that is not clearly below


@emit
def _at_most(keys: Memory, limit: Value) -> Value:
    """A bit for each key of a tile, set if it is at most `limit`."""
    bits = Variable(limit.like(0))
    for at in loop(limit.like(TILE), 2 * LANES):
        margins = limit.splat(2 * LANES) - keys.load(at, 2 * LANES)
        bits.value |= (margins >> 63).compare("==", 0).mask() << at
    return bits.value


@inner
def _add_logarithms(ranks: U32s, inputs: I64s, table: I64s, observation: int, out: I64s) -> None:
    for row in inputs:
        out[0] += factored_logarithm(int(np.int64(ranks[row, observation])), table)


exact_products = Deferred(_add_logarithms, needs.QUICK_KEYS)


@inner
def _compare_exactly(
    ranks: U32s, program: Program, index: int, first: int, second: int, values: I64s
) -> int:
    """2 if the first observation ranks above the second, 1 if they tie, and else 0."""
    step = step_at(program, index)
    inputs, integers, reals = operands(program, step)
    for side in range(2):
        observation, values[side] = second if side else first, 0
        if step.kind == LOGARITHM:
            exact_products(ranks, inputs, integers[inputs.size :], observation, values[side:])
        else:
            for at in range(inputs.size):
                rank = np.float64(ranks[inputs[at], observation])
                values[side] += reciprocal_term(rank, reals[1], 1, reals[2 + at])
    return 2 if values[0] < values[1] else 1 if values[0] == values[1] else 0


@inner
def _sort_positives(keys: I64s, row: U32s, work: Scratch) -> _Positives:
    """Sort the positives' keys, and lay out the rest in the memory that the sort has left."""
    count = keys.size
    sort_order(keys, row[:count], work)
    words = work.tally[2 * count + 4 :]
    cells = min(8 * count, max(2 * count, 1 << 16), words.size - 3 * count - 2)
    ordered = _Positives(
        viewed(work.entries, np.int64)[: count + 2],
        words[:count],
        words[count : 2 * count + 1],
        words[2 * count + 1 : 3 * count + 1],
        words[3 * count + 1 : 3 * count + 1 + cells],
    )
    clear(words[count : 3 * count + 1])
    for at in range(count):
        ordered.order[at], ordered.keys[at] = row[at], keys[row[at]]
    ordered.keys[count] = ordered.keys[count + 1] = 2**63 - 1
    return ordered


@inner
def count_step(ranks: U32s, program: Program, index: int, positives: int, work: Scratch) -> None:
    """Write the positives' doubled midranks to the step's row. The rows must be whole tiles.

    A negative gets the same as a positive with which it ties, and else a rank past the last.
    """
    step, size = step_at(program, index), program.size
    inputs, _, reals = operands(program, step)
    row, margin, unranked = ranks[step.row, :size], step.margin, 2 * size + 2
    for start in range(0, positives, TILE):
        quick_keys(ranks, start, inputs, reals, work.values[start:])
    ordered = _sort_positives(work.values[:positives], row, work)
    keys, cells, tile = ordered.keys, ordered.cells, work.values[:TILE]
    spare = viewed(work.small, np.int64)

    low, limit = keys[0] - margin, keys[positives - 1] + margin
    shift = bit_length((limit - low) // cells.size)
    clear(cells)
    for at in range(positives):
        cells[u64((keys[at] + margin - low) >> shift)] += 1
    total = u32(0)
    for cell in range(cells.size):
        cells[cell], total = total, u32(total + cells[cell])

    fill(row, unranked)
    any_tie = False
    for start in range(0, size, TILE):
        quick_keys(ranks, start, inputs, reals, tile)
        chosen = u64(_at_most(tile, limit))
        if size - start < TILE:
            chosen &= (u64(1) << u64(size - start)) - u64(1)
        while chosen:
            i = lowest_bit(chosen)
            chosen &= chosen - u64(1)
            key = tile[u64(i)]
            place = u64(cells[u64(max(key - low, 0) >> shift)])
            # A cell seldom holds more than one positive, so the first step takes no branch.
            place += u64(keys[place] < key - margin)
            while keys[place] < key - margin:
                place += u64(1)
            while keys[place] <= key + margin:
                observation, positive = start + i, int(np.int64(ordered.order[place]))
                outcome = 1
                if observation != positive:
                    outcome = _compare_exactly(ranks, program, index, observation, positive, spare)
                    if outcome == 1:
                        row[observation], any_tie = place, True
                ordered.close[place] += outcome
                place += u64(1)
            ordered.passed[place] += 1

    above = 0
    for at in range(positives):
        above += ordered.passed[at]
        ordered.close[at] += 2 * above + 1
        row[ordered.order[at]] = ordered.close[at]
    for i in range(positives, size if any_tie else 0):
        if row[i] != unranked:
            row[i] = ordered.close[row[i]]
