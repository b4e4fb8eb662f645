"""A study's results as a stream, for callers with their own storage."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._analysis.result import Result, result_of
from .._engine.constants import make_constants
from .._engine.options import Options
from .._engine.sums import Tally
from .catalogue import Catalogue
from .executors import check_executor, workers_of
from .rounds import Rounds
from .study import checked_study
from .tasks import Dispatcher, affordable_threads


class Block(NamedTuple):
    """Replicates `start` to `stop` of one scenario.

    Attributes:
        points: The positions in the study of the design points that have this scenario.
        start: The first replicate's number.
        stop: One more than the last replicate's number.
        result: These replicates alone.
    """

    points: tuple[int, ...]
    start: int
    stop: int
    result: Result


def _blocks(catalogue: Catalogue, options: Options, executor: Any, threads: int) -> Iterator[Block]:
    points = np.argsort(catalogue.of_point, kind="stable").tolist()
    ends = [0, *np.bincount(catalogue.of_point).cumsum().tolist()]
    rounds, done = Rounds(catalogue, options), np.zeros(len(catalogue), np.int64)
    sums: dict[int, Tally] = {}  # Only the moments, and only while they decide when to stop.
    with workers_of(executor, threads) as workers:
        dispatcher = Dispatcher(catalogue, options, workers)
        while ((wanted := rounds.next(done, lambda index: sums[index].moments)) > done).any():
            for index in [index for index in sums if wanted[index] == done[index]]:
                del sums[index]
            pieces = dispatcher.pieces(done, wanted, lambda _, s: make_constants(s, options))
            with contextlib.closing(pieces):
                for index, piece, computed in pieces:
                    if options.until:
                        none, moments = np.empty(0, np.int64), computed.tally.moments
                        total = sums.setdefault(index, Tally(none, np.zeros_like(moments), none))
                        total.absorb(Tally(none, moments, none))
                    own = tuple(points[ends[index] : ends[index + 1]])
                    result = result_of(
                        piece.scenario, options, range(piece.start, piece.stop), computed
                    )
                    yield Block(own, piece.start, piece.stop, result)
            done = wanted


def blocks(study: Any, *, executor: Any = None, threads: int | None = None) -> Iterator[Block]:
    """Simulate a study in blocks of bounded size, for callers with their own storage.

    Blocks come in order of scenario and replicate. Their sizes vary; their rows do not. With
    `until` that order holds within each round, which takes the unfinished scenarios further.
    See `run` for the arguments.

    >>> from fastrank import Scenario, Study
    >>> study = Study([Scenario(5, 95, auc=0.9)], replicates=1000, seed=1)
    >>> sum(len(block.result.model_auc) for block in blocks(study))
    1000
    """
    study = checked_study(study)
    check_executor(executor)
    threads = affordable_threads(study._catalogue, study._options, threads)
    return _blocks(study._catalogue, study._options.seeded(), executor, threads)
