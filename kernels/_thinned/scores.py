"""Scores and their moments, for fusers that read scores, where most negatives are not drawn."""

import numpy as np

from .._arrays import F32s, F64s
from .._jit.decorators import inline, inner
from .._pass.knots import KNOTS, KNOTS_PER_UNIT, LIMIT, interpolate, normal_of, tail_of
from .._pass.logarithms import quick_log
from .._pass.models import height_of_normal, score_of_height
from .._pass.scores import keys_to_scores, scale_of, unlisted_score
from .._pass.ties import cuts_of
from .._pass.variates import uniform
from .rows import grade_of
from .state import LOWEST, Population, Rows
from .tails import address_of


@inline
def _negatives_score(population: Population, model: int, normal: float) -> float:
    """A negative's score, but for `top`."""
    draw, reporting = population.draw, population.reporting
    grades = reporting.cuts[cuts_of(reporting, model)].size + 1
    if grades > 1:
        return float(grades - grade_of(population, model, normal))
    if population.kinds.unwarps.size:
        normal = interpolate(population.kinds.unwarps[model], normal)
    height = height_of_normal(draw.models, model, population.cdf, normal)
    return score_of_height(draw.models, model, height)


@inner
def _lowest_normal(population: Population, replicate: int, model: int) -> float:
    """The lowest of a model's negatives. It is drawn apart from the rows."""
    first = -quick_log(uniform(address_of(population, LOWEST, model, replicate), 0, 0))
    return -normal_of(population.cdf, first / population.negatives)


@inner
def score_rows(population: Population, replicate: int, rows: Rows, held: int) -> None:
    """Write the held rows' scores, once the models have ranked them."""
    draw, reporting = population.draw, population.reporting
    positives, first = draw.positives, replicate % draw.bundle * draw.positives
    for model in range(len(rows.scores)):
        scores = rows.scores[model]
        keys_to_scores(draw, reporting, model, rows.keys[model, first:], scores[:positives])
        lowest = _negatives_score(population, model, _lowest_normal(population, replicate, model))
        for i in range(held):
            if i >= positives:
                scores[i] = _negatives_score(population, model, rows.normals[model, i])
            lowest = min(lowest, scores[i])
        graded = reporting.cuts[cuts_of(reporting, model)].size > 0
        rows.unlisted[model] = unlisted_score(lowest, graded)
        for i in range(held):
            if rows.table[model, i] > 2 * reporting.listed[model]:
                scores[i] = rows.unlisted[model]


@inner
def measure_scale(
    population: Population, replicate: int, model: int, reads: int, rows: Rows, held: int, out: F64s
) -> None:
    """Write the origin and factor that standardise a model's scores over all observations.

    Grades have been counted. Other scores are those of the positives and the head, which can rule
    the moments of a skewed model, and then one for each stretch between the knots of the rest.
    """
    reporting, positives = population.reporting, population.draw.positives
    scores, weights, listed = rows.nodes[0], rows.nodes[1], reporting.listed[model]
    grades, total = (
        reporting.cuts[cuts_of(reporting, model)].size + 1,
        population.negatives + positives,
    )
    count, covered = 0, 0.0
    if grades > 1:
        for grade in range(grades):
            scores[grade] = grades - grade
            weights[grade] = min(rows.ends[model, grade + 1], listed) - covered
            count, covered = count + 1, covered + weights[grade]
    else:
        for i in range(held):
            is_drawn = i < positives or rows.normals[model, i] > population.threshold
            if is_drawn and rows.table[model, i] <= 2 * listed:
                scores[count], weights[count] = rows.scores[model, i], 1.0
                count, covered = count + 1, covered + 1
        lowest, upper = _lowest_normal(population, replicate, model), population.threshold
        for knot in range(KNOTS - 1, -1, -1):
            lower = max(knot / KNOTS_PER_UNIT - LIMIT, lowest)
            if lower < upper:
                share = tail_of(population.cdf, lower) - tail_of(population.cdf, upper)
                scores[count] = _negatives_score(population, model, (lower + upper) / 2)
                weights[count] = share * population.negatives
                if listed < total:
                    weights[count] = max(min(weights[count], listed - covered), 0.0)
                count, covered, upper = count + 1, covered + weights[count], lower
        if listed == total:
            scores[count], weights[count] = _negatives_score(population, model, lowest), 1.0
            count += 1
    scores[count], weights[count] = rows.unlisted[model], total - listed
    out[0], out[1] = scale_of(scores[: count + 1], weights[: count + 1], reads)


@inner
def score_particles(
    population: Population, model: int, normals: F32s, scale: F64s, rows: Rows, out: F64s
) -> None:
    """Replace some negatives' doubled ranks under one model by their standardised scores."""
    for i in range(out.size):
        score = rows.unlisted[model]
        if out[i] <= 2 * population.reporting.listed[model]:
            score = _negatives_score(population, model, float(np.float64(normals[i])))
        out[i] = (score - scale[0]) * scale[1]
