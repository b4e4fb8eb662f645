"""A cascade's cuts, for the held rows and for the banks.

A replicate counts the held rows that pass a cut, and so knows how many other negatives do. The next
stage's bank says only how those are spread, so that no more than `keep` go on in any replicate.
"""

import math

import numpy as np
from numba.extending import register_jitable

from .._arrays import F64s, I64s
from .._jit.decorators import inline, inner
from .._pass.logarithms import decay, quick_log
from .._pass.stages import stretch_ranks
from .._pass.steps import Z_SCORES, Program, Step, operands, step_at
from .._pass.values import step_values
from .._pass.variates import Address, uniform
from .._sort.scratch import Scratch
from .._vector.primitives import clear
from .rows import rank_model
from .state import DROPPED, Banks, Population, Rows
from .tails import count_in, draw_arrivals

#: A bank stands for at least so many negatives past a cut, since a later replicate may have one.
_LEAST_WEIGHT = 0.5
#: A bank's single rows weigh less than this share of their rank, so anything heavier is a tie.
_LARGEST_ROW = 1 / 32


@register_jitable  # type: ignore[untyped-decorator]
def follows_model(population: Population, step: Step) -> bool:
    """Whether a step is a first stage that needs no bank, since its model has no ties."""
    has_ties = population.tied or population.sampler.rows.size > 0
    return step.keep >= 0 and step.gate < 0 and not has_ties


@inner
def place_by_model(
    population: Population, replicate: int, model: int, rows: Rows, work: Scratch
) -> None:
    """Write the `places` and `spans` that one model gives."""
    rank_model(population, replicate, model, rows, work)
    for row in range(rows.held[0]):
        rank = int(rows.table[model, row]) // 2
        rows.spans[row, 0], rows.spans[row, 1] = rank - 1, rank
    places = rows.places
    for at in range(places.rows.size):
        row = places.rows[at]
        rows.spans[row, 0], rows.spans[row, 1] = places.above[at], places.through[at]


@inner
def gated_values(
    table: F64s,
    program: Program,
    index: int,
    banks: Banks,
    dropped: I64s,
    out: I64s,
    spare: F64s,
) -> None:
    """`step_values` for a step of any stage. Rows that have dropped out keep their order."""
    gate = step_at(program, index).gate
    if gate >= 0:
        stretch_ranks(table, program, index, banks.survivors[gate], out.size)
    step_values(table, program, index, out, spare)
    for i in range(out.size):
        out[i] = dropped[i] if dropped[i] else out[i]


@inline
def _cut_bank(keep: int, index: int, random_ties: bool, rows: Rows, banks: Banks) -> float:
    """The rank in a step's bank down to which rows pass. It agrees with the held rows' fates."""
    size = banks.sizes[index]
    values, with_held = banks.values[index, :size], banks.with_held[index, : size + 1]
    entry = count_in(with_held, keep + 1e-6) - 1
    for row in range(0 if random_ties else rows.held[0]):
        if rows.values[row] < DROPPED:
            own = count_in(values, rows.values[row])
            entry = min(entry, own) if rows.dropped[row] else max(entry, own + 1)
    least = min(count_in(banks.expected[index, : size + 1], _LEAST_WEIGHT), size)
    return float(max(keep if random_ties else with_held[entry], with_held[least]))


@inner
def close_gate(program: Program, index: int, anew: bool, rows: Rows, banks: Banks) -> None:
    """Drop the held rows that a step's `spans` put past its cut, and count what goes on."""
    step, held, banked = step_at(program, index), rows.held[0], banks.sizes[index] > 0
    if step.gate < 0:
        clear(rows.dropped)
    survivors = min(step.keep, rows.survivors[0]) if step.gate >= 0 else step.keep
    held_survivors = deepest = 0
    for row in range(held):
        above, through = rows.spans[row, 0], rows.spans[row, 1]
        if rows.dropped[row]:
            continue
        if through > step.keep:
            rows.dropped[row], survivors = DROPPED + above + through + 1, min(survivors, above)
        else:
            held_survivors, deepest = held_survivors + rows.weights[row], max(deepest, through)
    if banked and survivors == step.keep and not program.random_ties:
        # A tie at the cut may hold none of the held rows, and then only the bank shows it.
        with_held = banks.with_held[index, : banks.sizes[index] + 1]
        entry = count_in(with_held, step.keep + 1e-6) - 1
        is_tie = survivors - with_held[entry] > 1 + _LARGEST_ROW * survivors
        if is_tie and entry < banks.sizes[index]:
            survivors = max(int(with_held[entry] + 0.5), deepest)
    rows.survivors[0], rows.survivors[1] = survivors, max(survivors - held_survivors, 0)
    if anew:
        banks.survivors[index] = survivors
        banks.cuts[index] = step.keep
        if banked:
            banks.cuts[index] = _cut_bank(step.keep, index, program.random_ties, rows, banks)


@inner
def weigh_survivors(index: int, rows: Rows, banks: Banks) -> None:
    """Make a gated step's new bank stand for the negatives that this replicate passes."""
    expected, with_held = banks.expected[index], banks.with_held[index]
    size = banks.sizes[index]
    if expected[size] > 0:
        factor = max(rows.survivors[1], _LEAST_WEIGHT) / expected[size]
        for entry in range(size + 1):
            with_held[entry] += (factor - 1) * expected[entry]
            expected[entry] *= factor


@inner
def draw_survivors(rows: Rows, head: int, address: Address, out: I64s) -> None:
    """As `draw_arrivals`, given that the times up to `rows.survivors[1]` are just that many.

    They are then the order statistics of uniform numbers. `out` gets how many lie within `head`.
    """
    total, times = rows.survivors[1], rows.arrivals
    count = min(draw_arrivals(rows, np.inf, address), total)
    earlier = exponent = 0.0
    for at in range(count):
        exponent += (times[at] - earlier) / (total - at)
        earlier, times[at] = times[at], total * (1 - decay(exponent))
        if times[at] >= head:
            count = at
            break
    out[0] = count


@inline
def _score_of(key: int) -> float:
    """The score that has this `float_key`."""
    size = np.int64(abs(key)).view(np.float64)
    return float(size if key < 0 else -size)


@inline
def _highest_score(index: int, address: Address, banks: Banks) -> float:
    """Draw the highest survivor's score under a step: a held row's, or else the first arrival's."""
    first, last = -quick_log(uniform(address, 0, 0)), banks.sizes[index] - 1
    expected, with_held, entry = banks.expected[index], banks.with_held[index], 0
    while entry < last and expected[entry + 1] < first:
        if with_held[entry + 1] - expected[entry + 1] > 0.5:
            break
        entry += 1
    return _score_of(banks.values[index, entry])


@inner
def scale_among_survivors(
    program: Program, index: int, at: int, address: Address, banks: Banks, out: F64s
) -> None:
    """Write the origin and factor that standardise one input of a gated step that reads scores.

    The steps before it rank the survivors by each input's raw scores, and then by their negatives.
    """
    step = step_at(program, index)
    inputs, _, _ = operands(program, step)
    each = 1 if step.reads == Z_SCORES else 2
    own = index - each * (inputs.size - at)
    size, with_held = banks.sizes[own], banks.with_held[own]
    out[0] = out[1] = 0.0
    if size < 2:
        return
    if step.reads == Z_SCORES:
        squares = 0.0
        for entry in range(size):
            share = (with_held[entry + 1] - with_held[entry]) / with_held[size]
            out[0] += share * _score_of(banks.values[own, entry])
        for entry in range(size):
            share = (with_held[entry + 1] - with_held[entry]) / with_held[size]
            squares += share * (_score_of(banks.values[own, entry]) - out[0]) ** 2
        width = math.sqrt(squares)
    else:
        out[0] = -_highest_score(own + 1, (address[0], 2 * at, 0), banks)
        width = _highest_score(own, (address[0], 2 * at + 1, 0), banks) - out[0]
    out[1] = 1 / width if width > 0 else 0.0
