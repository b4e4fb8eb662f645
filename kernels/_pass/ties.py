"""Models that tie: rating scales, short lists and resampled rows."""

from typing import NamedTuple

import numpy as np

from .._arrays import I64s, U32s
from .._jit.decorators import inline, inner
from .._jit.views import viewed
from .._random import mix
from .._sort.midranks import rank_narrow
from .._sort.ranking import rank_distinct
from .._sort.scratch import Scratch
from .._vector.primitives import clear
from .._vector.simd import LANES, U32, Memory, Variable, emit, loop, strips

u32, u64 = np.uint32, np.uint64


class Reporting(NamedTuple):
    """How the models report their scores."""

    cuts: U32s  # the key at which each grade but the highest begins, one model after another
    starts: I64s  # (models + 1,): where each model's cuts begin
    listed: I64s  # (models,): the observations that each ranks; the rest tie for last
    spans: I64s  # (models,): how many keys there are, if equal ones are ties; else 0


@inline
def cuts_of(reporting: Reporting, model: int) -> slice:
    """Where `reporting.cuts` has one model's."""
    return slice(reporting.starts[model], reporting.starts[model + 1])


@emit
def _grade(keys: Memory, cuts: Memory, out: Memory) -> None:
    for strip in strips(keys.size):
        some, grades = keys.read(strip), Variable(keys.size.like(0).to(U32).splat(LANES))
        for cut in loop(cuts.size):
            grades.value += some.compare(">=", cuts.item(cut)).to(U32)
        out.write(strip, grades.value)


@inline
def _levels(keys: U32s, reporting: Reporting, model: int, salt: np.uint64, work: Scratch) -> int:
    """Replace keys by small numbers that are equal within a tie. Return how many there may be."""
    cuts = reporting.cuts[cuts_of(reporting, model)]
    size, listed, span = keys.size, reporting.listed[model], reporting.spans[model]
    if listed == size and cuts.size:
        _grade(keys, cuts, keys)
        return cuts.size + 1
    if listed == size and 0 < span <= 2 * size:
        return int(span)
    grades, last = viewed(work.values, u32)[:size], cuts.size + 1 if cuts.size else listed
    if cuts.size:
        _grade(keys, cuts, grades)
    if span:
        rank_narrow(keys, size, work)
    else:
        rank_distinct(keys, salt, work)
    # A tie's midrank, rounded down, lies within the tie and so names it.
    shift = u32(span > 0)
    most = u32(listed << shift)
    for i in range(size):
        level = grades[i] if cuts.size else u32((keys[i] >> shift) - u32(1))
        keys[i] = level if keys[i] <= most else u32(last)
    return int(last + 1)


@inline
def _scatter(levels: U32s, ends: U32s, salt: np.uint64, room: U32s, out: U32s) -> None:
    """Give each positive its own rank within its tie, all sets of ranks being as likely (Floyd)."""
    left, taken = room[: ends.size], room[ends.size :]
    for i in range(levels.size):
        left[levels[i]] += 1
    for i in range(levels.size):
        above, level = ends[levels[i]], levels[i]
        choices = ends[level + 1] - left[level] + 1 - np.int64(above)
        left[level] -= 1
        place = above + np.int64((mix(salt + u64(i)) >> u64(32)) * u64(choices) >> u64(32))
        place = above + choices - 1 if taken[place] else place
        taken[place], out[i] = 1, place + 1


@inner
def rank_tied(
    keys: U32s,
    reporting: Reporting,
    model: int,
    salt: np.uint64,
    places: U32s,
    room: U32s,
    work: Scratch,
) -> None:
    """Replace keys by the doubled midranks of what a model reports.

    `places`, if it is not empty, gets the positives' ranks with each tie in a random order.
    `room` holds `tie_room` words.
    """
    count = _levels(keys, reporting, model, salt, work)
    ends = room[: count + 1]  # The observations above each level, and then all of them.
    clear(room[: 2 * ends.size + keys.size if places.size else ends.size])
    if reporting.spans[model] or reporting.starts[model] < reporting.starts[model + 1]:
        tally = ends[1:]
        for i in range(keys.size):
            tally[keys[i]] += 1
        total = u32(0)
        for level in range(count):
            tally[level] = total = u32(total + tally[level])
    else:
        for level in range(count):
            ends[level] = level
        ends[count] = keys.size
    if places.size:
        _scatter(keys[: places.size], ends, salt, room[ends.size :], places)
    for level in range(count):
        ends[level] += ends[level + 1] + 1
    for i in range(keys.size):
        keys[i] = ends[keys[i]]


def tie_room(size: int, grades: int) -> int:
    """The words that `rank_tied` needs."""
    return 2 * (max(2 * size, grades) + 2) + size
