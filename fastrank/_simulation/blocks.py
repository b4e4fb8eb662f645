"""A study's results as a stream, for callers with their own storage."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._analysis.result import Result, result_of
from .._engine.constants import make_constants
from .._engine.options import Options
from .._engine.sums import Tally
from ..kernels._arrays import F64s
from .catalogue import Catalogue
from .executors import Executor, check_executor, workers_of
from .rounds import Rounds
from .study import Study, checked_study
from .tasks import Dispatcher, affordable_threads

_NO_COUNTS = np.empty(0, np.int64)


class Block(NamedTuple):
    """Replicates `start` to `stop` of one scenario, as `blocks` yields them.

    Attributes
    ----------
    points : tuple of int
        The positions in the study of the design points that have this scenario.
    start : int
        The first replicate's number.
    stop : int
        One more than the last replicate's number.
    result : Result
        These replicates alone.

    Examples
    --------
    >>> from fastrank import Scenario, Study
    >>> block = next(blocks(Study([Scenario(5, 95, auc=0.9)], replicates=10, seed=1)))
    >>> block.points, block.start
    ((0,), 0)
    """

    points: tuple[int, ...]
    start: int
    stop: int
    result: Result


def _blocks(
    catalogue: Catalogue, settled: list[Options], executor: Executor | None, threads: int
) -> Iterator[Block]:
    points: dict[int, list[int]] = {}
    for point, index in enumerate(catalogue.of_point.tolist()):
        points.setdefault(index, []).append(point)
    rounds, done = Rounds(catalogue, settled), np.zeros(len(catalogue), np.int64)
    totals: dict[int, Tally] = {}  # These hold only the moments, which decide when to stop.

    def constants(index: int) -> F64s:
        return make_constants(catalogue.scenario(index), settled[index])

    with workers_of(executor, threads) as workers:
        dispatcher = Dispatcher(catalogue, settled, workers)
        while ((wanted := rounds.next(done, lambda index: totals[index].moments)) > done).any():
            with contextlib.closing(dispatcher.pieces(done, wanted, constants)) as pieces:
                for index, (scenario, _, start, stop), computed in pieces:
                    if settled[index].until:
                        total = Tally(_NO_COUNTS, computed.tally.moments, _NO_COUNTS).copy()
                        if start:
                            total.absorb(totals[index])
                        totals[index] = total
                    result = result_of(scenario, settled[index], range(start, stop), computed)
                    yield Block(tuple(points[index]), start, stop, result)
            done = wanted


def blocks(
    study: Study | str | os.PathLike[str],
    *,
    executor: Executor | None = None,
    threads: int | None = None,
) -> Iterator[Block]:
    """Simulate a study in blocks of bounded size, for callers with their own storage.

    Blocks come in order of scenario and replicate. Their sizes vary; their rows do not. With
    `until` that order holds within each round, which takes the unfinished scenarios further.

    Parameters
    ----------
    study : Study, path or str
        A study, a study file or a shipped study's name.
    executor : optional
        A `concurrent.futures` executor or a Dask client. It is left running.
    threads : int, optional
        How many to use without an executor; by default all cores.

    Returns
    -------
    iterator of Block

    Examples
    --------
    >>> from fastrank import Scenario, Study
    >>> study = Study([Scenario(5, 95, auc=0.9)], replicates=1000, seed=1)
    >>> sum(len(block.result.model_auc) for block in blocks(study))
    1000
    """
    study = checked_study(study)
    check_executor(executor)
    catalogue, options = study._catalogue, study._options.seeded()
    settled = list(map(options.for_scenario, catalogue.built))
    return _blocks(catalogue, settled, executor, affordable_threads(catalogue, settled, threads))
