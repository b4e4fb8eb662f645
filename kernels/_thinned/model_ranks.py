"""A model's rank as a function of its normal, for rows beyond its head.

The table is float32, so that vector code can read it quickly. To be as exact at the bottom of 10¹²
rows as at the top, it counts from the nearer end: the knots from 0 upwards hold the rank, and
those from 0 downwards hold the rank less one past the last. The knot at 0 is there both ways.
"""

from .._jit.decorators import inline, inner
from .._pass.knots import KNOTS, KNOTS_PER_UNIT, LIMIT
from .._vector.primitives import clear
from .._vector.simd import F64, LANES, U32, Memory, Value, emit, loop
from .state import Population, Rows

_MIDDLE = KNOTS // 2


@inline
def _cell(normal: float) -> tuple[int, float]:
    """The table's entry at or below a normal, and how far the normal is on to the next."""
    place = (min(max(normal, -LIMIT), LIMIT - 2.0**-20) + LIMIT) * KNOTS_PER_UNIT
    knot = int(place)
    return knot + (knot >= _MIDDLE), place - knot


@inner
def tabulate_ranks(population: Population, rows: Rows) -> None:
    """Write each model's expected rank at the knots, among all negatives and these positives."""
    negatives, cdf = population.negatives, population.cdf
    for model in range(len(rows.normals)):
        table = rows.expected_ranks[model]
        clear(table)
        for normal in rows.normals[model, : population.draw.positives]:
            table[_cell(normal)[0]] += 1
        above = below = 0.0  # These count the positives.
        for from_end in range(_MIDDLE + 1):
            above += table[KNOTS - from_end]
            table[KNOTS - from_end] = 1 + negatives * cdf[from_end] + above
            in_cell = table[from_end]
            table[from_end] = -(negatives * cdf[from_end] + below)
            below += in_cell


@emit
def held_ranks(table: Memory, normals: Memory, observations: Value, out: Memory) -> None:
    """Write twice the whole rank that a model's table gives whole tiles of float64 normals."""
    past_last = (observations + 1).to(F64).splat(LANES)
    for at in loop(normals.size, LANES):
        within = normals.load(at).call("maxnum", -float(LIMIT)).call("minnum", LIMIT - 2.0**-20)
        place = (within + float(LIMIT)) * float(KNOTS_PER_UNIT)
        knot = place.to(U32)
        is_upper = knot.compare(">=", _MIDDLE)
        low, high = (end.to(F64) for end in table.pairs(knot + is_upper.to(U32)))
        rank = (low + (place - knot.to(F64, signed=True)) * (high - low)).call("floor")
        rank = is_upper.select(rank, rank + past_last)
        out.store(at, rank + rank)


@emit
def doubled_ranks(table: Memory, normals: Memory, observations: Value, out: Memory) -> None:
    """As `held_ranks`, in float32."""
    past_last = (observations + 1).to(F64).splat(LANES)
    for at in loop(normals.size, LANES):
        place = normals.load(at) * float(KNOTS_PER_UNIT)
        floor = place.call("floor")
        knot = (floor.to(U32) + _MIDDLE).call("smax", 0).call("smin", KNOTS - 2)
        is_upper = knot.compare(">=", _MIDDLE)
        low, high = table.pairs(knot + is_upper.to(U32))
        rank = (place - floor).call("fma", high - low, low).call("floor").to(F64)
        rank = is_upper.select(rank, rank + past_last)
        out.store(at, rank + rank)
