"""The time of each stage of the pass, found by running the stage alone."""

from functools import partial
from typing import Any

import numba
import numpy as np

from fastrank._engine.constants import make_constants
from fastrank._engine.draws import make_draws
from fastrank._engine.options import checked_options
from fastrank._rules.fuser import make_program
from fastrank._rules.programs import table_rows
from fastrank.kernels import make_scratch
from fastrank.kernels._jit import needs
from fastrank.kernels._jit.deferred import need
from fastrank.kernels._pass.draw import draw_keys
from fastrank.kernels._pass.fuse import run_step
from fastrank.kernels._pass.record import count_ranks
from fastrank.kernels._random import fill_words
from fastrank.kernels._sort.ranking import rank_distinct
from fastrank.kernels._sort.scratch import padded

from .speed import headline, nanoseconds, replicates_for
from .timing import best_seconds

BITS, SCORES, RANKS, COUNTS, FUSERS = STAGES = range(5)


@numba.njit(_nrt=False)
def _repeat(
    stage: int, count: int, draw: Any, program: Any, table: Any, counts: Any, work: Any
) -> None:
    size, positives = draw.positives + draw.negatives, draw.positives
    for replicate in range(count):
        for model in range(program.models):
            if stage == BITS:
                fill_words(table[model], 0, draw.key, model, replicate)
            elif stage <= RANKS:
                draw_keys(draw, replicate, model, table, model)
                if stage == RANKS:
                    rank_distinct(table[model, :size], np.uint64(1), work)
            elif stage == COUNTS:
                count_ranks(table[model, :positives], 0, counts[0, :0], counts[model])
        for index in range(len(program.steps) if stage == FUSERS else 0):
            run_step(table, program, index, positives, positives, work)


def stage_nanoseconds(size: int) -> dict[str, float]:
    """Nanoseconds a score."""
    scenario = headline(size)
    options = checked_options(seed=1).for_scenario(scenario)
    draw = make_draws(scenario, options, make_constants(scenario, options)).draw
    program = make_program(options.fusers, scenario.models, size, 1, False, {})
    table = np.empty((table_rows(program), padded(size)), np.uint32)
    count, work = replicates_for(scenario, 10**7), make_scratch(size, scenario.models)
    arguments = count, draw, program, table, np.zeros((scenario.models, size), np.int64), work
    need(needs.LONG_LISTS)
    # In this order, the last two stages find ranks in the table.
    seconds = best_seconds({str(stage): partial(_repeat, stage, *arguments) for stage in STAGES}, 9)
    scale = 1e9 / (count * size * scenario.models)
    bits, scores, ranks, counts, fusers = (scale * s for s in seconds.values())
    return {
        "Random bits": bits,
        "Normal scores from the bits": scores - bits,
        "Ranks": ranks - scores,
        "Histograms": counts,
        "Three fusers": fusers,
        **nanoseconds({"The whole of `simulate`": (scenario, {})}),
    }
