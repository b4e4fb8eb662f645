"""Prepare the thinned pass, which `kernels/_thinned` explains.

`job` has the kernel's arguments and `memory` its arrays. `tuner` chooses how to draw each bank,
and the other modules serve it.
"""

from collections.abc import Callable

import numpy as np

from ..._model.scenario import Scenario
from ..._rules.programs import steps_of
from ...kernels._arrays import F64s, I64s
from ...kernels._pass.outputs import Outputs
from ...kernels._pass.steps import RANKS, Program
from ...kernels._thinned import replicates
from ..constants import make_constants
from ..methods import usual_bank_rows
from ..options import Options
from .job import is_brief, make_job, run_kernel, run_one, with_plans
from .memory import Extent, held_rows, make_workspace, workspace_bytes
from .tuner import plan_banks


def buffer_bytes(scenario: Scenario, options: Options) -> int:
    """The memory that one thread is likely to work in. `prepare` checks what it really needs."""
    fusers = options.fusers
    extent = Extent(
        steps=len(fusers),
        reads_scores=any(fuser._rule.reads_scores for fuser in fusers),
        bank_rows=usual_bank_rows(scenario) if fusers else 0,
    )
    return workspace_bytes(scenario, extent)


def replicate_seconds(scenario: Scenario, options: Options) -> float:
    """A rough guess of a replicate's time."""
    shared = usual_bank_rows(scenario) / options.drawn.bundle_size(scenario._outline)
    rankings = 4 * held_rows(scenario) + 2 * shared * len(options.fusers)
    return 1e-8 * scenario.models * rankings


def prepare(
    scenario: Scenario, options: Options, constants: F64s, threads: int
) -> tuple[Program, Callable[[Outputs], None]]:
    """The fusers' program, and a function that computes the replicates at the outputs' cursor."""
    job = make_job(scenario, options, constants)
    job, extent = with_plans(job, plan_banks(scenario, options, job, constants))
    spaces = [make_workspace(scenario, extent) for _ in range(threads)]
    brief = is_brief(job, spaces[0], options)

    def run(outputs: Outputs) -> None:
        calls = [(job, space, outputs, thread) for thread, space in enumerate(spaces)]
        run_kernel(replicates.simulate, calls, spaces, brief)

    return job.program, run


def weighted_rows(scenario: Scenario, options: Options, replicate: int) -> tuple[F64s, I64s]:
    """What a lone fuser's last step read of one replicate, as (rows, inputs), and their weights."""
    constants = make_constants(scenario, options)
    job = make_job(scenario, options, constants)
    job, extent = with_plans(job, plan_banks(scenario, options, job, constants))
    space = make_workspace(scenario, extent._replace(shows_inputs=True))
    run_one(scenario, options, job, space, replicate)

    # The replicate counted the negatives above some of the bank's values. Between those, they are
    # spread as the bank expects.
    size = space.banks.sizes[-1]
    counts, expected = space.drawn.counts[: size + 1], space.banks.expected[-1, : size + 1]
    known = counts >= 0
    spread = np.interp(expected, expected[known], counts[known])
    bank_weights = np.diff(np.where(known, counts, spread.round())).astype(np.int64)
    used = np.flatnonzero(bank_weights)

    step, held = steps_of(job.program)[-1], space.rows.held[0]
    inputs = job.program.integers[step.inputs_at : step.integers_at]
    table = space.rows.table if step.reads == RANKS else space.rows.scaled
    banked = space.drawn.inputs[: len(inputs), space.drawn.sources[used]]
    read = np.hstack([table[inputs, :held], banked]).T
    weights = np.concatenate([space.rows.weights[:held], bank_weights[used]])
    return read / 2 if step.reads == RANKS else read, weights
