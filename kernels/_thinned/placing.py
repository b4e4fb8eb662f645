"""Ranks as sums of weights: of the held rows above, and of the bank's."""

from typing import NamedTuple

import numpy as np

from .._arrays import F64s, I64s
from .._jit import needs
from .._jit.decorators import inline, inner
from .._jit.deferred import Deferred
from .._jit.views import viewed
from .._pass.logarithms import decay, quick_log
from .._pass.variates import Address, binomial, uniform
from .._sort.midranks import sort_order
from .._sort.scratch import Scratch
from .banks import expected_rank
from .state import DROPPED, Rows
from .tails import Walk, count_below, count_in, count_to, walk_from

#: A later step reads a held row's own rank up to here. Further down it reads the rank that the bank
#: expects, as it does for its own bank's rows, so that chance does not move the two apart.
_OWN_RANKS = 128


class Remainder(NamedTuple):
    """The negatives outside the heads, in one replicate and under one step.

    A bank says how many of them to expect above each value. The first few are drawn, as the
    arrivals of a Poisson process, since their number matters to the very top of the list.
    """

    values: I64s  # the bank's, which are empty if the held rows stand for every observation
    expected: F64s
    with_held: F64s
    factor: float  # by which `expected` is multiplied in this replicate
    arrivals: F64s
    head: int  # the expected number up to which they are drawn
    total: int
    counts: I64s  # as `Drawn.counts`
    is_staged: bool  # whether the step is a cascade's


@inline
def _negatives_before(
    remainder: Remainder, entry: int, walk: Walk, normal: float
) -> tuple[int, Walk]:
    """How many of these negatives have a lower value than an entry, and the walk that far."""
    expected = remainder.factor * remainder.expected[entry]
    if expected <= remainder.head:
        return count_in(remainder.arrivals, expected), walk
    walk = count_to(walk, expected, normal)
    return walk.above, walk


@inner
def show_arrivals(remainder: Remainder) -> None:
    """Write the `counts` that the arrivals and the total settle. `place_rows` adds some more."""
    for entry in range(remainder.values.size):
        expected = remainder.expected[entry]
        is_drawn = expected <= remainder.head
        remainder.counts[entry] = count_in(remainder.arrivals, expected) if is_drawn else -1
    remainder.counts[remainder.values.size] = remainder.total


@inner
def spread_over_tie(above: int, through: int, address: Address, out: I64s) -> None:
    """Write distinct ranks within a tie, in rising order. Every set of ranks is as likely."""
    others, position = max(through - above - out.size, 0), 0
    address = address[0], 0, above
    for i in range(out.size):
        # The others that come before the first of k rows are a beta-binomial number.
        chance = 1 - decay(-quick_log(uniform(address, position, 0)) / (out.size - i))
        passed, position = binomial(others, chance, address, position + 1)
        others, above = others - passed, above + passed + 1
        out[i] = above


@inner
def _break_tie(start: int, stop: int, tie: tuple[int, int], address: Address, rows: Rows) -> None:
    """Shuffle the rows of one tie within `rows.order`, and write their ranks to `rows.distinct`."""
    members, shuffling = rows.order[start:stop], (address[0], 1, tie[0])
    for i in range(1, members.size):
        other = int(uniform(shuffling, i, 0) * (i + 1))
        members[i], members[other] = members[other], members[i]
    spread_over_tie(tie[0], tie[1], address, rows.distinct[: members.size])


broken_tie = Deferred(_break_tie, needs.RANDOM_TIES)


@inner
def sort_survivors(rows: Rows, banked: I64s, out: I64s, work: Scratch) -> None:
    """Write `rows.order` and `rows.entries` for a cascade's survivors, and their number."""
    count, members, values = 0, rows.members, rows.distinct
    for row in range(rows.held[0]):
        members[count], values[count] = row, rows.values[row]
        count += rows.values[row] < DROPPED
    out[0] = count
    if count:
        sort_order(values[:count], rows.order[:count], work)
        count_below(banked, values, rows.entries[:count])
    for at in range(count - 1, -1, -1):
        rows.order[at], rows.entries[members[at]] = members[rows.order[at]], rows.entries[at]


sorted_survivors = Deferred(sort_survivors, needs.STAGES)


@inner
def place_rows(
    rows: Rows, positives: int, remainder: Remainder, ranks: F64s, ties: Address, work: Scratch
) -> None:
    """Rank the held rows by `rows.values`, and write the positives' `places`.

    `ranks`, unless it is empty, gets every row's doubled midrank. If `ties` has a key that is not
    0, ties are ordered at random. With a bank, `rows.scatter` must have been drawn. In a cascade,
    `rows.spans` are written too, and rows that have dropped out keep what an earlier stage wrote.
    """
    held, places, scatter = rows.held[0], rows.places, viewed(rows.scatter, np.float32)
    values, order, banked = rows.values, rows.order[:held], remainder.values
    entries = rows.entries[: held if ranks.size else positives]
    if remainder.is_staged:
        sorted_survivors(rows, banked, rows.survivors[2:], work)
        held = rows.survivors[2]
    else:
        sort_order(values[:held], order, work)
        count_below(banked, values, entries)
    all_expected = remainder.factor * remainder.expected[banked.size] if banked.size else 0.0
    walk = walk_from(remainder.head, remainder.arrivals.size, all_expected, remainder.total)
    # Most rows are negatives far down the list, whose own place nothing asks for.
    can_skip = banked.size > 0 and not remainder.is_staged and ties[0] == 0
    start = held_above = placed = 0
    while start < held:
        first = order[np.uint64(start)]
        if can_skip and first >= positives and (held_above >= _OWN_RANKS or not ranks.size):
            if ranks.size:
                entry = entries[first]
                ranks[first] = expected_rank(banked, remainder.with_held, entry, values[first], 0.5)
            start, held_above = start + 1, held_above + 1
            continue
        value, stop, weight = values[first], start + 1, rows.weights[first]
        while stop < held and values[order[stop]] == value:
            weight += rows.weights[order[stop]]
            stop += 1
        # Equal values keep their order, so a tie that has a positive begins with one.
        if first < entries.size:
            entry, top, bottom = entries[first], held_above, held_above + weight
            if banked.size:
                # Only a positive takes the walk on, so it is the same whatever else is ranked.
                is_positive = first < positives
                to_top = scatter[2 * placed] if is_positive else 0.0
                to_bottom = scatter[2 * placed + 1] if is_positive else 0.0
                after = entry + (entry < banked.size and banked[entry] == value)
                before, further = _negatives_before(remainder, entry, walk, to_top)
                through = before
                if remainder.expected[after] > remainder.expected[entry]:
                    through, further = _negatives_before(remainder, after, further, to_bottom)
                top, bottom = top + before, bottom + through
                if is_positive:
                    walk = further
                    if remainder.counts.size:
                        remainder.counts[entry], remainder.counts[after] = before, through
            breaking = ties[0] != 0 and bottom - top > 1
            if breaking:
                broken_tie(start, stop, (top, bottom), ties, rows)
            for at in range(start, stop):
                row, above, through = order[at], top, bottom
                if breaking:
                    above, through = rows.distinct[at - start] - 1, rows.distinct[at - start]
                if ranks.size:
                    ranks[row] = above + through + 1
                    rows.spans[row, 0], rows.spans[row, 1] = above, through
                if ranks.size and banked.size and bottom > _OWN_RANKS:
                    share = ((above + through) / 2 - top) / (bottom - top)
                    ranks[row] = expected_rank(banked, remainder.with_held, entry, value, share)
                if row < positives:
                    places.rows[placed] = row
                    places.above[placed], places.through[placed] = above, through
                    placed += 1
        start, held_above = stop, held_above + weight
