"""Cut a study's replicates into tasks, and run them in order on some workers."""

import collections
import functools
import math
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base.errors import InputError
from .._base.limits import memory_bytes
from .._base.threads import checked_threads
from .._engine.compute import Computed, Piece, compute
from .._engine.options import Options
from .._engine.plan import check_memory_for, replicate_seconds, row_bytes, tally_bytes, thread_bytes
from .._model.scenario import Scenario
from .._rules.metrics import is_own_code
from ..kernels._arrays import F64s, I64s
from ..kernels._random import STREAM_VERSION
from .catalogue import Catalogue
from .executors import Workers

_TASK_SECONDS = 0.25
_SHORTEST_TASK_SECONDS = 0.01
#: However many workers there are. A crash loses about two tasks of each.
LONGEST_TASK_SECONDS = 30.0
_TASK_BYTES = 4 << 20
#: The time that this process needs to send, receive or merge a byte.
_SECONDS_PER_BYTE = 1e-8
#: The fewest and the most tasks in flight for each worker.
_FEWEST_WAITING, _MOST_WAITING = 2, 64
#: With a user's own function, a scenario starts with so many replicates, which are quick to redo.
FIRST_REPLICATES = 64


@dataclass
class _Task:
    """Pieces of one or more scenarios, which one worker computes in turn."""

    seconds: float  # how long it should last
    indices: list[int] = field(default_factory=list)  # each piece's scenario
    pieces: list[tuple[Piece, Options]] = field(default_factory=list)
    guess: float = 0.0  # its seconds by `replicate_seconds`
    filled: float = 0.0  # It is full at 1, whether by its seconds or by the bytes of its results.


def own_functions(options: Options) -> list[str]:
    """The labels of the fusers and metrics that are a user's own code."""
    columns = *options.fusers, *options.metrics
    return [str(label) for label in columns if is_own_code(label)]


def _worker_bytes(scenario: Scenario, options: Options) -> int:
    return thread_bytes(scenario, options) + 2 * tally_bytes(scenario, options)


def affordable_threads(
    catalogue: Catalogue, settled: Sequence[Options], threads: int | None
) -> int:
    """The threads that memory allows. A study that does not fit with one is refused."""
    needs = list(map(_worker_bytes, catalogue.built, settled))
    largest = needs.index(max(needs))
    scenario = catalogue.built[largest]
    check_memory_for(scenario, settled[largest], functools.partial(_worker_bytes, scenario))
    return min(checked_threads(threads), max(1, memory_bytes() * 3 // 4 // max(needs)))


def compute_task(
    stream_version: int,
    pieces: list[tuple[Piece, Options]],
    report: Callable[[int], object] | None = None,
) -> tuple[list[Computed], float]:
    """What a worker runs. It returns each piece's results, and the seconds that they took."""
    if stream_version != STREAM_VERSION:
        raise InputError(
            f"a worker has stream version {STREAM_VERSION} and this run needs {stream_version}; "
            "install the same fastrank on every worker"
        )
    began = time.perf_counter()
    results = [compute(piece, options, 1, report) for piece, options in pieces]
    return results, time.perf_counter() - began


def task_seconds(left: float, workers: int, overhead: float) -> float:
    """How long the next task should be, with `left` seconds of work to hand out.

    Tasks are long enough for this process to keep up with all the workers. Near the end they
    shrink so as to finish together, but not until handling them costs more than that saves.
    """
    longest = min(max(_TASK_SECONDS, workers * overhead), LONGEST_TASK_SECONDS)
    return min(longest, max(left / (3 * workers), math.sqrt(max(left, 0) * overhead)))


class Dispatcher:
    """Computes ranges of a study's replicates. `settled` has each scenario's options."""

    def __init__(self, catalogue: Catalogue, settled: Sequence[Options], workers: Workers) -> None:
        self._catalogue, self._settled, self._workers = catalogue, settled, workers
        self._costs = list(map(replicate_seconds, catalogue.built, settled))
        #: The latest tasks' real seconds over their guessed ones.
        self._slowdowns: collections.deque[float] = collections.deque(maxlen=9)
        self._longest = _SHORTEST_TASK_SECONDS / 2

    @property
    def _calibrated(self) -> bool:
        return len(self._slowdowns) > 2

    @property
    def _slowdown(self) -> float:
        # The least is the truest, since a worker's first task may have compiled.
        return min(self._slowdowns) if self._calibrated else 1.0

    def _new_task(self, left: float, moved_bytes: int) -> _Task:
        """The first tasks are short, so that all start soon and the guesses can be corrected."""
        self._longest = min(2 * self._longest, math.inf if self._calibrated else _TASK_SECONDS)
        handling = moved_bytes * _SECONDS_PER_BYTE
        overhead = self._workers.overhead + handling
        seconds = task_seconds(left * self._slowdown, self._workers.size(), overhead)
        return _Task(max(min(seconds, self._longest), handling, _SHORTEST_TASK_SECONDS))

    def _tasks(
        self, starts: I64s, stops: I64s, constants: Callable[[int], F64s]
    ) -> Iterator[_Task]:
        """Split long scenarios and gather short ones."""
        left = float((stops - starts) @ np.array(self._costs))
        own_code, task = own_functions(self._settled[0]), None
        for index in np.flatnonzero(starts < stops).tolist():
            scenario, options = self._catalogue.scenario(index), self._settled[index]
            start, stop, cost = starts.item(index), stops.item(index), self._costs[index]
            numbers, sums = constants(index), tally_bytes(scenario, options)
            while start < stop:
                if task is None:
                    inputs = numbers.nbytes + self._catalogue.shared_bytes(index)
                    task = self._new_task(left, inputs + sums)
                by_time = cost * self._slowdown / task.seconds
                each_fills = max(by_time, row_bytes(scenario, options) / _TASK_BYTES)
                end = start + int((1 - task.filled) / each_fills) + 1
                # Replicates that share draws stay together.
                end += -end % options.drawn.bundle_size(scenario._outline)
                end = min(FIRST_REPLICATES if own_code and not start else end, stop)
                task.indices.append(index)
                task.pieces.append((Piece(scenario, numbers, start, end), options))
                task.guess += (end - start) * cost
                task.filled += (end - start) * each_fills + sums / _TASK_BYTES
                start, left = end, left - (end - start) * cost
                if task.filled >= 1:
                    yield task
                    task = None
        if task is not None:
            yield task

    def _window(self, task: _Task) -> int:
        """How many tasks like this one may be in flight."""
        if not self._calibrated:
            return self._workers.size()
        waiting = math.ceil(self._workers.backlog / task.seconds)
        return self._workers.size() * min(max(waiting, _FEWEST_WAITING), _MOST_WAITING)

    def _finished(
        self, task: _Task, results: list[Computed], seconds: float
    ) -> Iterator[tuple[int, Piece, Computed]]:
        self._slowdowns.append(seconds / task.guess)
        return zip(task.indices, (piece for piece, _ in task.pieces), results, strict=True)

    def pieces(
        self, starts: I64s, stops: I64s, constants: Callable[[int], F64s]
    ) -> Generator[tuple[int, Piece, Computed], None, None]:
        """Compute each scenario from its start to its stop, and yield that with its index."""
        in_flight: collections.deque[tuple[_Task, Any]] = collections.deque()

        def oldest() -> Iterator[tuple[int, Piece, Computed]]:
            outcome = in_flight[0][1].result()
            return self._finished(in_flight.popleft()[0], *outcome)

        try:
            for task in self._tasks(starts, stops, constants):
                call = functools.partial(compute_task, STREAM_VERSION, task.pieces)
                if self._workers.submit is None:
                    yield from self._finished(task, *call())
                    continue
                in_flight.append((task, self._workers.submit(call)))
                while len(in_flight) > self._window(task):
                    yield from oldest()
            while in_flight:
                yield from oldest()
        finally:
            for _, future in in_flight:
                future.cancel()
