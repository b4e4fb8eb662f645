"""Simulate one scenario in memory."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from .._analysis.result import Result, result_of
from .._analysis.stopping import next_count
from .._base.checks import Progress, check_progress, real
from .._base.errors import InputError
from .._base.limits import memory_bytes
from .._base.preparing import heard_by
from .._base.seeds import Seed, settled_seed
from .._base.threads import checked_threads
from .._engine.compute import Computed, Piece, compute
from .._engine.constants import make_constants
from .._engine.options import Options, check_suits, checked_options
from .._engine.plan import check_memory_for, row_bytes, thread_bytes
from .._model.scenario import Scenario, checked_scenario
from .._rules.fuser import DEFAULT_FUSERS

_NO_MOMENTS = np.empty(0, np.uint64)
_FIRST_PART = 1024


def _joined(parts: Sequence[Any]) -> Any:
    return parts[0] if parts[0] is None or len(parts) == 1 else np.concatenate(parts)


def simulate(
    scenario: Scenario,
    replicates: int | None = None,
    *,
    fusers: Iterable[str | Callable[..., float]] = DEFAULT_FUSERS,
    seed: Seed = None,
    threads: int | None = None,
    ties: Literal["midrank", "random"] = "midrank",
    metrics: Iterable[str | Callable[..., float]] = (),
    bins: str | int | Sequence[int] | None = "auto",
    keep: Literal["all", "summary", "ranks"] = "all",
    method: Literal["dense", "lattice", "thinned", "sparse"] | None = None,
    fused_counts: bool = False,
    until: float | str | Mapping[str, float] | None = None,
    common: bool = False,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Result:
    """Draw replicates of a scenario, and measure each model and each fuser on them.

    A replicate depends only on the seed, the scenario and its own number.

    Parameters
    ----------
    scenario
        The class sizes and the models.
    replicates
        How many times to draw every model's scores; 1,000 by default. With `until` it is the
        most, 4,194,304 by default.
    fusers
        Labels, `Fuser` objects, or your own ``@njit`` functions.
    seed
        An integer, `SeedSequence` or `Generator`; None for a fresh one.
    threads
        At most this many. By default all cores, or one inside a pool's worker.
    ties
        Fused ties share their midrank, or are ordered at random from the seed.
    metrics
        To measure besides ``auc``, such as ``ap``, ``tpr@0.001`` or ``hits@50``, or your own
        ``@njit`` functions of the positives' ranks and N.
    bins
        For the rank histograms: ``"ranks"`` (one each), a number of equal bins, ``"log:COUNT"``,
        the ranks at which bins start, or None to leave them out. The default is ``"ranks"`` up
        to 10⁷ observations, and ``"log:100"`` beyond.
    keep
        ``"summary"`` keeps sums in place of each replicate's metrics. ``"ranks"`` keeps the
        positives' ranks as well as the metrics.
    method
        ``"dense"`` draws independent replicates. ``"lattice"`` spreads them evenly, and so needs
        far fewer. ``"thinned"`` draws only the negatives that matter, of up to 10¹².
        ``"sparse"`` draws only the positives' ranks, and cannot fuse. By default fastrank
        chooses, from the scenario and these options alone.
    fused_counts
        Whether to count the fusers' ranks as well as the models'.
    until
        Stop once each fuser's mean AUC, and each difference between fusers, has at most this
        standard error. ``{"ap": 1e-3}`` asks that of other metrics. ``"winner"`` stops once the
        best fuser is clear, or the leaders are within 0.001; ``{"winner": 1e-4}`` sets that.
    common
        Whether all scenarios draw the same random numbers, so that results change smoothly from
        one to the next.
    timeout
        Seconds after which the replicates that are done are returned, marked as `capped`. They are
        the first replicates of the full run, and there is at least one.
    progress
        Called about 20 times a second with (replicates done, replicates in all). With `until`,
        the second is the count at which the run is next looked at.

    Returns
    -------
    Result
        The metrics and rank histograms. Printing it shows every mean and its standard error.

    Examples
    --------
    >>> scenario = Scenario(positives=20, negatives=980, auc=[0.9, 0.9, 0.9, 0.5, 0.5])
    >>> simulate(scenario, replicates=10_000, seed=1).fused_auc.mean(axis=0).round(2)
    array([0.93, 0.93, 0.96])
    """
    if timeout is not None and not real("timeout", timeout) > 0:
        raise InputError(f"timeout must be above 0 seconds, not {timeout}")
    deadline = math.inf if timeout is None else time.perf_counter() + timeout
    options = checked_options(
        replicates=replicates,
        fusers=fusers,
        seed=settled_seed(seed),
        ties=ties,
        metrics=metrics,
        bins=bins,
        keep=keep,
        method=method,
        fused_counts=fused_counts,
        until=until,
        common=common,
    )
    check_progress(progress)
    options = options.for_scenario(checked_scenario(scenario))
    check_suits(options, scenario)
    threads = checked_threads(threads)
    parts: list[Computed] = []
    done, wanted, constants = 0, next_count(options, scenario, _NO_MOMENTS, 0), None
    stop = reached = 0

    def report(count: int) -> None:
        nonlocal reached
        reached = done + count
        if progress:
            progress(reached, wanted)

    def row_needs(options: Options) -> int:
        return stop * row_bytes(scenario, options) * (1 + bool(parts))

    while done < wanted and (not done or time.perf_counter() < deadline):
        # A run that may be cut short takes its memory as it goes.
        stop = wanted if timeout is None else min(wanted, max(2 * done, _FIRST_PART))
        each, spare = thread_bytes(scenario, options), memory_bytes() * 3 // 4 - row_needs(options)
        if each > spare:
            check_memory_for(scenario, options, lambda o: row_needs(o) + thread_bytes(scenario, o))
        affordable = min(threads, max(1, spare // each))
        with heard_by(progress, done, wanted):
            if constants is None:
                constants = make_constants(scenario, options)
            piece = Piece(scenario, constants, done, stop)
            part = compute(piece, options, affordable, report, deadline)
        if parts:
            parts[0].tally.absorb(part.tally)
        parts.append(part._replace(tally=parts[0].tally) if parts else part)
        done, wanted = reached, next_count(options, scenario, parts[0].tally.moments, reached)
    values, tallies, ranks = zip(*parts, strict=True)
    computed = Computed(_joined(values), tallies[0], _joined(ranks))
    return result_of(scenario, options, range(done), computed, timed_out=done < wanted)
