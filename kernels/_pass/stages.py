"""The steps of a cascade's later stages, which rank only the observations that passed a cut."""

import numpy as np

from .._arrays import F64s, U32s
from .._jit.decorators import inline, inner
from .._jit.views import as_rows, viewed
from .._random import TILE
from .._sort.midranks import rank_wide
from .._sort.scratch import Scratch
from .scores import scale_of
from .steps import RANKS, SIZED_KINDS, Program, operands, step_at
from .values import step_values


@inner
def stretch_ranks(table: F64s, program: Program, index: int, survivors: int, count: int) -> None:
    """Scale the ranks that a step reads, if it was made for more rows than a tie let pass."""
    step = step_at(program, index)
    keep, (inputs, _, _) = step_at(program, step.gate).keep, operands(program, step)
    if step.kind in SIZED_KINDS and 0 < survivors < keep:
        for row in inputs:
            for i in range(count):
                table[row, i] *= keep / survivors


@inline
def _last_to_pass(ranks: U32s, keep: int) -> int:
    """The greatest doubled midrank that passes a cut. A tie passes only if all of it fits."""
    count = last = 0
    for rank in ranks:
        count += rank <= 2 * keep
        last = max(last, rank if rank <= 2 * keep else 0)
    return last if count <= keep else last - 1


@inner
def run_gated_step(ranks: U32s, scores: F64s, program: Program, index: int, work: Scratch) -> None:
    """Write the survivors' doubled midranks among themselves. The others keep the gate's."""
    step = step_at(program, index)
    gate, (inputs, _, _) = step_at(program, step.gate), operands(program, step)
    earlier, row = ranks[gate.row, : program.size], ranks[step.row, : program.size]
    last, count = _last_to_pass(earlier, gate.keep), 0
    for i in range(row.size):  # Until they are ranked, the row lists the survivors.
        row[count] = i
        count += earlier[i] <= last

    floats, values = viewed(work.entries, np.float64), work.values[:count]
    tile, scales = as_rows(floats, len(ranks), TILE), floats[TILE * len(ranks) :]
    if step.reads != RANKS:
        gathered = viewed(values, np.float64)
        for model in inputs:
            for i in range(count):
                gathered[i] = scores[model, row[i]]
            scales[2 * model], scales[2 * model + 1] = scale_of(gathered, floats[:0], step.reads)
    for start in range(0, count, TILE):
        out, members = values[start : start + TILE], row[start:]
        for at in inputs:
            for i in range(out.size):
                if step.reads == RANKS:
                    tile[at, i] = ranks[at, members[i]]
                else:
                    tile[at, i] = (scores[at, members[i]] - scales[2 * at]) * scales[2 * at + 1]
        stretch_ranks(tile, program, index, count, out.size)
        step_values(tile, program, index, out, scales[2 * program.models :])
    if count:
        rank_wide(values, row[:count], work)

    for i in range(row.size - 1, -1, -1):
        passed = earlier[i] <= last
        count -= passed
        row[i] = row[count] if passed else earlier[i]
