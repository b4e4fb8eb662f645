"""Simulate one scenario in memory, or look at one replicate's scores."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._analysis.result import Result
from .._base.checks import Progress, check_progress, whole
from .._base.limits import MAX_REPLICATES, check_memory, memory_bytes
from .._base.seeds import Seed, settled_seed
from .._base.threads import checked_threads
from .._engine.compute import (
    Computed,
    Piece,
    compute,
    make_constants,
)
from .._engine.draws import make_draw, score_constants
from .._engine.options import DEFAULT_REPLICATES, Options, check_suits, checked_options
from .._engine.plan import (
    MEMORY_MEND,
    row_bytes,
    thread_bytes,
)
from .._model.scenario import Scenario, checked_scenario
from .._rules.fuser import DEFAULT_FUSERS
from ..kernels._arrays import F64s
from ..kernels._pass.draw import MIDDLE_KEY
from ..kernels._pass.replicates import sample_keys
from ..kernels._sort.scratch import padded, scratch_bytes


def simulate(
    scenario: Scenario,
    replicates: int = DEFAULT_REPLICATES,
    *,
    fusers: Iterable[Any] = DEFAULT_FUSERS,
    seed: Seed = None,
    threads: int | None = None,
    ties: str = "midrank",
    metrics: Iterable[str] = (),
    bins: Any = "ranks",
    keep: str = "all",
    method: str = "dense",
    fused_counts: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Draw replicates of a scenario, and measure each model and each fuser on them.

    A replicate depends only on the seed, the scenario and its own number.

    Args:
        scenario: The class sizes and the models.
        replicates: How many times to draw every model's scores.
        fusers: Labels, `Fuser`s, or your own `@njit` functions.
        seed: An integer, `SeedSequence` or `Generator`; None for a fresh one.
        threads: At most this many. By default all cores, or one inside a pool's worker.
        ties: Fused ties share their `"midrank"`, or are ordered at `"random"` from the seed.
        metrics: To measure besides `auc`, such as `tpr@0.001`, `pauc@0.1`, `ap`, `precision@50`.
        bins: For the rank histograms: `"ranks"` (one each), a number of equal bins,
            `"log:COUNT"`, the ranks at which bins start, or None to leave them out.
        keep: `"all"`, or `"summary"` to keep sums in place of per-replicate rows.
        method: `"dense"`, or `"sparse"` to draw only the positives' ranks from another stream.
        fused_counts: Whether to count the fusers' ranks as well as the models'.
        progress: Called about 20 times a second with (replicates done, replicates in all).

    >>> scenario = Scenario(positives=20, negatives=980, auc=[0.9, 0.9, 0.9, 0.5, 0.5])
    >>> simulate(scenario, replicates=10_000, seed=1).fused_auc.mean(axis=0).round(2)
    array([0.93, 0.93, 0.96])
    """
    options = checked_options(
        replicates, fusers, seed, ties, metrics, bins, keep, method, fused_counts
    ).seeded()
    check_progress(progress)
    check_suits(options, checked_scenario(scenario))
    rows, each = options.replicates * row_bytes(scenario, options), thread_bytes(scenario, options)
    check_memory(rows + each, MEMORY_MEND)
    threads = min(checked_threads(threads), max(1, (memory_bytes() * 3 // 4 - rows) // each))

    piece = Piece(scenario, make_constants(scenario, options), 0, options.replicates)
    report = (lambda done: progress(done, options.replicates)) if progress else None
    return as_result(piece, options, compute(piece, options, threads, report))


def sample(
    scenario: Scenario, *, seed: Seed = None, replicate: int = 0
) -> tuple[NDArray[np.bool_], F64s]:
    """The labels (N,) and scores (N, models) of one replicate of `simulate`, counted from 0.

    The positives come first. A model's scores are distinct. Binormal and exponential scores
    are on the scale where the negatives are N(0, 1/2); empirical ones lie between 0 and 1.

    >>> labels, scores = sample(Scenario(2, 3, auc=[0.9, 0.6]), seed=1, replicate=17)
    >>> labels, scores.shape
    (array([ True,  True, False, False, False]), (5, 2))
    """
    size, models = checked_scenario(scenario).observations, scenario.models
    replicate = whole("replicate", replicate, 0, MAX_REPLICATES - 1)
    check_memory((16 * models + 64) * size, "use fewer observations or models")
    draw = make_draw(scenario, settled_seed(seed), score_constants(scenario))
    keys, ranks = np.empty((2, models, padded(size)), np.uint32)
    sample_keys(draw, replicate, keys, ranks, np.empty(scratch_bytes(size, 1), np.uint8))

    scores = np.empty((size, models))
    for model, (key, rank) in enumerate(zip(keys[:, :size], ranks[:, :size], strict=True)):
        # Equal keys are parted, far below the keys' own resolution, in the order of their ranks.
        ahead = rank - 1 - np.sort(key).searchsorted(key)
        height = MIDDLE_KEY - (key + ahead / max(1024, 2 * (ahead.max() + 1)))
        gain = draw.affine[model, 1, 0] * math.sqrt(2)
        scores[:, model] = height / 2**32 + 0.5 if scenario.segments else height / gain
    return np.arange(size) < scenario.positives, scores


def as_result(piece: Piece, options: Options, computed: Computed) -> Result:
    """A piece's results, for users."""
    assert options.seed is not None
    labels = tuple([fuser.label for fuser in options.fusers])
    count = piece.stop - piece.start
    return Result(
        piece.scenario, labels, options.metrics, options.seed, count, options.bins, *computed
    )
