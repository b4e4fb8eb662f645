"""Draw a replicate's held rows, and rank them as each model does."""

import math

import numpy as np

from .._arrays import F32s, F64s, I64s, U32s
from .._jit import needs
from .._jit.decorators import inline, inner
from .._jit.deferred import Deferred
from .._jit.views import viewed
from .._pass.copula import student_to_normal
from .._pass.draw import Draw, mix_normals
from .._pass.knots import (
    KNOTS_PER_UNIT,
    LIMIT,
    interpolate,
    octave_number,
    position_after,
    position_in,
    tail_of,
)
from .._pass.models import normal_of_key
from .._pass.sampling import sample_keys
from .._pass.ties import cuts_of
from .._pass.values import float_key
from .._pass.variates import binomial
from .._random import fill_normals
from .._sort.midranks import sort_order
from .._sort.scratch import Scratch, padded
from .._vector.primitives import copy
from .model_ranks import held_ranks
from .state import CUTS, HEAD_NORMALS, HEADS, SCATTER, Population, Rows
from .tails import address_of, count_in, count_to, draw_arrivals, draw_scatter, walk_from

f32 = np.float32


@inner
def draw_bundle(population: Population, replicate: int, keys: U32s, work: Scratch) -> None:
    """Write the keys of the positives of a whole bundle of replicates, as the lattice has them."""
    draw = population.draw
    for model in range(len(draw.models.kinds) - 1, -1, -1):
        sample_keys(draw, population.sampler, replicate, model, keys, model, work)


@inner
def correlate(draw: Draw, latents: U32s, count: int, out: U32s) -> None:
    """Turn the first columns of independent normals into the negatives' correlated ones."""
    for model in range(len(draw.models.kinds)):
        if draw.mixing.size:
            mix_normals(latents, 0, draw.mixing[1, model, : model + 1], out[model, :count])
        else:
            copy(latents[model], out[model, :count])


@inner
def _among_all(steps: F64s, normal: float) -> float:
    """A normal among the ordinary negatives, as one among all. A nudge keeps the order."""
    place = position_in(steps[0], normal)
    at = min(int(place), steps.shape[1] - 2)
    return float(steps[1, at] + (place - at) * (steps[1, at + 1] - steps[1, at]) + 1e-9 * normal)


@inner
def _warp_row(warps: F32s, own: int, normals: F64s, row: int) -> bool:
    """Replace a row's latent normals by its kind's. Say whether model `own` ranks it highest."""
    highest = 0
    for model in range(len(normals)):
        normals[model, row] = interpolate(warps[model], normals[model, row])
        if normals[model, row] > normals[highest, row]:
            highest = model
    return highest == own


@inner
def _draw_head(
    population: Population, replicate: int, kind: int, own: int, rows: Rows, held: int
) -> int:
    """Add one kind's negatives in a model's head that no other ranks higher, and count the rows.

    That model's score comes from a Poisson process. The others' are then drawn given it. Under
    Student's copula they have one more degree of freedom, and a scale that grows with that score.
    """
    draw, df, models = population.draw, population.df, len(rows.normals)
    copula, slopes = draw.negative_copula, population.correlation[own]
    kinds, number = population.kinds, kind * models + own
    address = address_of(population, HEADS, number, replicate)
    count = draw_arrivals(rows, kinds.in_heads[kind, own], address)
    key = address_of(population, HEAD_NORMALS, number, replicate)[0]
    for dimension in range(models + 1 if df else models):
        fill_normals(rows.latents[dimension], count, key, dimension, 0)
    correlate(draw, rows.latents, count, rows.mixed)
    mixed, copula_normals = viewed(rows.mixed, f32), viewed(rows.latents[models], f32)

    cdf, knot = population.cdf, 0
    for i in range(count):
        if held == rows.weights.size:
            break
        # The arrivals rise, so each search for `normal_of` goes on from the last.
        tail = rows.arrivals[i] / kinds.counts[kind]
        if i == 0:
            knot = max(count_in(cdf[:-1], tail) - 1, 0)
        while knot < cdf.size - 2 and cdf[np.uint64(knot + 1)] <= tail:
            knot += 1
        normal = LIMIT - position_after(cdf, knot, tail) / KNOTS_PER_UNIT
        score, scale = normal, 1.0
        if df:
            score = octave_number(position_in(copula.normals, normal)) - 1
            scale = math.sqrt((df + score * score) / (df + 1))
            scale *= interpolate(population.head_scales, copula_normals[i])
        owned = True
        for model in range(models):
            residual = mixed[model, i] - slopes[model] * mixed[own, i]
            other = slopes[model] * score + scale * residual
            owned &= other < score or (other == score and model >= own)
            if df:
                other = normal if other == score else student_to_normal(copula, other)
            rows.normals[model, held] = other
        if kinds.warps.size:
            owned = _warp_row(kinds.warps[kind], own, rows.normals, held)
        held += owned
    return held


@inner
def draw_rows(population: Population, replicate: int, rows: Rows) -> None:
    """Write the normals of a replicate's positives and heads."""
    draw = population.draw
    held, first = draw.positives, replicate % draw.bundle * draw.positives
    for model in range(len(rows.normals)):
        keys = rows.keys[model, first : first + draw.positives]
        for i in range(keys.size):
            normal = normal_of_key(draw.models, model, population.cdf, int(np.int64(keys[i])))
            if population.kinds.steps.size:
                normal = _among_all(population.kinds.steps[model], normal)
            rows.normals[model, i] = normal
    for kind in range(len(rows.held_of_kind)):
        before = held
        for model in range(len(rows.normals)):
            held = _draw_head(population, replicate, kind, model, rows, held)
        rows.held_of_kind[kind] = held - before
    rows.held[0] = held


@inline
def grade_of(population: Population, model: int, normal: float) -> int:
    """How many of a model's cuts lie above a normal, so 0 for the highest grade."""
    grade = 0
    for cut in population.cut_normals[cuts_of(population.reporting, model)]:
        grade += normal < cut
    return grade


@inline
def _reported_tie(
    population: Population, ends: I64s, model: int, normal: float, rank: int
) -> tuple[int, int]:
    """The observations above the tie in which a model reports a score, and those through it."""
    reporting = population.reporting
    listed, above, through = int(reporting.listed[model]), rank - 1, rank
    if reporting.starts[model] < reporting.starts[model + 1]:
        grade = grade_of(population, model, normal)
        above, through = ends[grade], ends[grade + 1]
    if rank > listed or above >= listed:
        return listed, population.negatives + population.draw.positives
    return above, min(through, listed)


@inner
def report_rows(
    population: Population, ends: I64s, model: int, normals: F32s | F64s, ranks: F64s
) -> None:
    """Replace the doubled ranks of some normals by the doubled midranks that a model reports."""
    for i in range(normals.size):
        normal = float(np.float64(normals[i]))
        above, through = _reported_tie(population, ends, model, normal, int(ranks[i]) // 2)
        ranks[i] = above + through + 1


@inner
def _report(population: Population, replicate: int, model: int, rows: Rows, held: int) -> None:
    """Replace a model's distinct ranks by the midranks of its grades, and of what it leaves out.

    The grades' sizes are drawn, since their chance differences decide between near ties.
    """
    positives, negatives = population.draw.positives, population.negatives
    normals, ranks, ends = rows.normals[model], rows.table[model], rows.ends[model]
    cuts = population.cut_normals[cuts_of(population.reporting, model)]
    address, position = address_of(population, CUTS, model, replicate), 0
    drawn, tail = 0, population.head / negatives
    ends[0], ends[cuts.size + 1] = 0, positives + negatives
    for grade in range(cuts.size):
        cut, counted, in_head = cuts[grade], 0, 0
        for i in range(held):
            is_in_head = i >= positives and normals[i] > population.threshold
            counted += (i < positives or is_in_head) and normals[i] >= cut
            in_head += is_in_head
        if cut < population.threshold:
            next_tail = tail_of(population.cdf, cut)
            chance = (next_tail - tail) / (1 - tail)
            more, position = binomial(negatives - in_head - drawn, chance, address, position)
            drawn, tail = drawn + more, next_tail
        ends[grade + 1] = counted + drawn

    places = rows.places
    for at in range(positives):
        tie = _reported_tie(population, ends, model, normals[places.rows[at]], places.through[at])
        places.above[at], places.through[at] = tie
    report_rows(population, ends, model, normals[:held], ranks)


reported = Deferred(_report, needs.TIES)


@inner
def rank_model(
    population: Population, replicate: int, model: int, rows: Rows, work: Scratch
) -> None:
    """Write the positives' `places` under one model, and the doubled ranks that fusers read.

    Past the head, fusers read the bundle's `expected_ranks`, as they do for the banks' rows. A
    replicate's own chances would otherwise move its held rows and leave those rows behind.
    """
    normals, ranks, places = rows.normals[model], rows.table[model], rows.places
    positives, negatives = population.draw.positives, population.negatives
    threshold, expected_ranks, held = population.threshold, rows.expected_ranks[model], rows.held[0]
    held_ranks(expected_ranks, normals[: padded(held)], positives + negatives, ranks)
    # Only the positives and the model's own head need sorting.
    counted, counted_rows = 0, rows.distinct
    for i in range(held):
        counted_rows[np.uint64(counted)] = i
        counted += (i < positives) | (normals[i] > threshold)
    for at in range(counted):
        rows.values[at] = float_key(normals[np.uint64(counted_rows[at])])
    sort_order(rows.values[:counted], rows.order[:counted], work)

    draw_scatter(rows, positives, address_of(population, SCATTER, model, replicate))
    scatter, placed = viewed(rows.scatter, f32), 0
    walk = walk_from(population.head, counted - positives, negatives, negatives)
    for at in range(counted):
        row, above = counted_rows[rows.order[at]], at
        if normals[row] > threshold:
            ranks[row] = 2 * above + 2
        else:
            expected = negatives * tail_of(population.cdf, normals[row])
            walk = count_to(walk, expected, scatter[placed])
            above = placed + walk.above
        if row < positives:
            places.rows[placed], places.above[placed], places.through[placed] = (
                row,
                above,
                above + 1,
            )
            placed += 1
    if population.tied:
        reported(population, replicate, model, rows, held)
