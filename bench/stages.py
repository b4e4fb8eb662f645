"""The time of each stage of the pass, found by running the stage alone."""

from functools import partial
from typing import Any

import numba
import numpy as np

from fastrank._engine import compute as _compute
from fastrank._engine import options as _options
from fastrank.kernels import _random
from fastrank.kernels._pass import draw as _scores
from fastrank.kernels._pass import fuse as _fusers
from fastrank.kernels._pass import record as _tallies
from fastrank.kernels._pass import replicates as _engine
from fastrank.kernels._sort import ranking as _ranking
from fastrank.kernels._sort import scratch as _scratch

from .speed import headline, nanoseconds, replicates_for
from .timing import best_seconds

BITS, SCORES, RANKS, COUNTS, FUSERS = range(5)


@numba.njit(_nrt=False)
def _repeat(
    stage: int, count: int, draw: Any, program: Any, table: Any, counts: Any, work: Any
) -> None:
    size = draw.positives + draw.negatives
    for replicate in range(count):
        for model in range(program.models):
            if stage == BITS:
                _random.fill_words(table[model], 0, draw.key, model, replicate)
            elif stage <= RANKS:
                _scores.draw_keys(draw, replicate, model, table, model)
                if stage == RANKS:
                    _ranking.rank_distinct(table[model, :size], np.uint64(1), work)
            elif stage == COUNTS:
                _tallies.count_ranks(
                    table[model, : draw.positives], 0, counts[0, :0], counts[model]
                )
        for step in range(len(program.steps) if stage == FUSERS else 0):
            _fusers.run_step(
                table, size, draw.positives, program, program.steps[step], (draw.key, 0), work
            )


def stage_nanoseconds(size: int) -> dict[str, float]:
    """Nanoseconds a score."""
    scenario, options = headline(size), _options.checked_options(seed=1)
    piece = _compute.Piece(scenario, _compute.make_constants(scenario, options), 0, 1)
    draw, program, measures, outputs, buffers = _compute._arguments(piece, options, 1)
    table = _scratch.aligned(buffers.tables[0]).view(np.uint32).reshape(measures.rows, -1)
    work, count = _engine.carve(buffers.scratch[0], size), replicates_for(scenario, 3 * 10**7)
    # In this order, the last two stages find ranks in the table.
    stages = {
        str(stage): partial(_repeat, stage, count, draw, program, table, outputs.counts[0], work)
        for stage in range(5)
    }
    scale = 1e9 / (count * size * scenario.models)
    bits, scores, ranks, counts, fusers = (scale * s for s in best_seconds(stages).values())
    return {
        "Random bits": bits,
        "Normal scores from the bits": scores - bits,
        "Ranks": ranks - scores,
        "Histograms": counts,
        "Three fusers": fusers,
        **nanoseconds({"The whole of `simulate`": (scenario, {})}),
    }
