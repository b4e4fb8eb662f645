"""Prepare the thinned pass, which `kernels/_thinned` explains."""

from collections.abc import Callable

import numpy as np

from .._base.threads import on_plain_threads
from .._model.scenario import Scenario
from .._rules.programs import steps_of
from ..kernels._arrays import F64s, I64s
from ..kernels._pass.outputs import Outputs
from ..kernels._pass.steps import RANKS, Program
from ..kernels._thinned import replicates
from .constants import make_constants
from .options import Options
from .pilot import plan_pools
from .thinned_job import (
    held_rows,
    make_job,
    make_workspace,
    run_one,
    workspace_bytes,
)


def _usual_rows(scenario: Scenario) -> int:
    """The rows of most fusers' pools."""
    return 0 if scenario.scores else 16_000 + 200 * scenario.positives


def buffer_bytes(scenario: Scenario, options: Options) -> int:
    """The memory that one thread is likely to work in. `prepare` checks what it really needs."""
    pooled = _usual_rows(scenario)
    reads_scores = any(fuser._rule.reads_scores for fuser in options.fusers)
    return workspace_bytes(scenario, len(options.fusers), pooled, reads_scores)


def replicate_seconds(scenario: Scenario, options: Options) -> float:
    """A rough guess of a replicate's time."""
    shared = _usual_rows(scenario) / options.drawn.run_length(scenario)
    rankings = 4 * held_rows(scenario) + 2 * shared * len(options.fusers)
    return 1e-8 * scenario.models * rankings


def prepare(
    scenario: Scenario, options: Options, constants: F64s, threads: int
) -> tuple[Program, Callable[[Outputs], None]]:
    """The fusers' program, and a function that computes the replicates at the outputs' cursor."""
    job = make_job(scenario, options, constants)
    pool_rows = plan_pools(scenario, options, job)
    spaces = [make_workspace(scenario, job, pool_rows) for _ in range(threads)]

    def run(outputs: Outputs) -> None:
        on_plain_threads(
            lambda thread: replicates.simulate(job, spaces[thread], outputs, thread), threads
        )

    return job.program, run


def weighted_rows(scenario: Scenario, options: Options, replicate: int) -> tuple[F64s, I64s]:
    """What a lone fuser's last step read of one replicate, as (rows, inputs), and their weights."""
    job = make_job(scenario, options, make_constants(scenario, options))
    pool_rows = plan_pools(scenario, options, job)
    space = make_workspace(scenario, job, pool_rows, inputs=True)
    step = steps_of(job.program)[-1]
    inputs = job.program.integers[step.inputs_at : step.integers_at]
    run_one(scenario, options, job, space, replicate)

    held, size = space.held[0], space.pools.sizes[-1]
    table = space.rows.table if step.reads == RANKS else space.rows.scaled
    used = np.flatnonzero(space.pool_weights[:size])
    pooled = space.pools.inputs[: len(inputs), space.pools.sources[used]]
    read = np.hstack([table[inputs, :held], pooled]).T
    weights = np.concatenate([space.rows.weights[:held], space.pool_weights[used]])
    return read / 2 if step.reads == RANKS else read, weights
