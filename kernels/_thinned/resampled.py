"""Resampled rows, which need no bank: each observed negative's weight is a multinomial count."""

import numpy as np

from .._jit.decorators import inner
from .._pass.scores import keys_to_scores, unlisted_score
from .._pass.ties import cuts_of
from .._pass.variates import binomial
from .._sort.scratch import Scratch
from .placing import Remainder, place_rows
from .state import COUNTS, Population, Rows
from .tails import address_of


@inner
def draw_counts(population: Population, replicate: int, rows: Rows) -> None:
    """Add the keys and weights of the negatives that are drawn at all."""
    observed = population.sampler.rows[:, population.sampler.positive_rows :]
    address, position = address_of(population, COUNTS, 0, replicate), 0
    left, count = population.negatives, population.draw.positives
    for row in range(observed.shape[1]):
        weight, position = binomial(left, 1 / (observed.shape[1] - row), address, position)
        if weight:
            for model in range(len(observed)):
                rows.keys[model, count] = observed[model, row]
            rows.weights[count] = weight
            left, count = left - weight, count + 1
    rows.held[0] = count


@inner
def rank_resampled(population: Population, model: int, rows: Rows, work: Scratch) -> None:
    """Write one model's doubled midranks and any scores, and its positives' `places`."""
    draw, reporting, held = population.draw, population.reporting, rows.held[0]
    keys, ranks, values = rows.keys[model], rows.table[model], rows.values
    cuts, last_listed = reporting.cuts[cuts_of(reporting, model)], 2 * reporting.listed[model]
    nothing = Remainder(values[:0], ranks[:0], ranks[:0], 1.0, ranks[:0], 0, 0, values[:0], False)
    no_ties = np.uint64(0), 0, 0
    for i in range(held):
        values[i] = keys[i]
    place_rows(rows, draw.positives, nothing, ranks, no_ties, work)

    if rows.scores.size:
        scores, lowest = rows.scores[model, :held], np.inf
        keys_to_scores(draw, reporting, model, keys, scores)
        for score in scores:
            lowest = min(lowest, score)
        for i in range(held):
            if ranks[i] > last_listed:
                scores[i] = unlisted_score(lowest, cuts.size > 0)
    if population.tied:
        for i in range(held):
            if ranks[i] > last_listed:
                values[i] = 2**32
            elif cuts.size:
                values[i] = 0
                for cut in cuts:
                    values[i] += keys[i] >= cut
        place_rows(rows, draw.positives, nothing, ranks, no_ties, work)
