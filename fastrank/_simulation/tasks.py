"""Cut a study's replicates into tasks, and run them in order on some workers."""

import collections
import functools
import hashlib
import math
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np

from .._base.errors import InputError
from .._base.limits import check_memory, memory_bytes
from .._base.threads import checked_threads
from .._engine.compute import Computed, Piece, compute
from .._engine.options import Options
from .._engine.plan import MEMORY_MEND, replicate_seconds, row_bytes, tally_bytes, thread_bytes
from .._rules.metrics import is_own_code
from ..kernels._arrays import F64s, I64s
from ..kernels._random import STREAM_VERSION
from .catalogue import Catalogue, references, scenario_of
from .executors import Workers
from .parcels import Parcels

_TASK_SECONDS = 0.25
_SHORTEST_TASK_SECONDS = 0.01
#: However many workers there are. A crash loses at most two tasks of each.
LONGEST_TASK_SECONDS = 30.0
_TASK_BYTES = 4 << 20
#: Large sums take time to make and to merge, so their tasks are this much longer for each byte.
_SECONDS_PER_TALLY_BYTE = 2e-8
_MOST_SECONDS_FOR_SUMS = 3.0
_PARCEL_BYTES = 32 << 10
#: With a user's own function, a scenario starts with so many replicates, which are quick to redo.
FIRST_REPLICATES = 64

Task = list[tuple[int, Piece]]
Constants = Callable[[int, Any], F64s]  # of a scenario's index and the scenario


def own_functions(options: Options) -> list[str]:
    """The labels of the fusers and metrics that are a user's own code."""
    columns = *options.fusers, *options.metrics
    return [str(label) for label in columns if is_own_code(label)]


def affordable_threads(catalogue: Catalogue, options: Options, threads: int | None) -> int:
    """The threads that memory allows. A study that does not fit with one is refused."""
    largest = map(catalogue.example, catalogue.extremes)
    each = max(thread_bytes(s, options) + 2 * tally_bytes(s, options) for s in largest)
    check_memory(each, MEMORY_MEND)
    return min(checked_threads(threads), max(1, memory_bytes() * 3 // 4 // each))


def run_task(
    stream_version: int,
    options: Options,
    pieces: list[Any],
    parcels: Parcels,
    report: Callable[[int], object] | None = None,
) -> tuple[list[Computed], float]:
    """What a worker runs. A piece may hold a scenario's text, and the key of its constants."""
    if stream_version != STREAM_VERSION:
        raise InputError(
            f"a worker has stream version {STREAM_VERSION} and this run needs {stream_version}; "
            "install the same fastrank on every worker"
        )
    began = time.perf_counter()
    for at, (scenario, constants, *span) in enumerate(pieces):
        if isinstance(scenario, str):
            constants = parcels[constants] if isinstance(constants, str) else constants
            pieces[at] = Piece(scenario_of(scenario, parcels), constants, *span)
    results = [compute(piece, options, 1, report) for piece in pieces]
    return results, time.perf_counter() - began


def task_seconds(left: float, workers: int, overhead: float) -> float:
    """How long the next task should be, with `left` seconds of work to hand out.

    Tasks are long enough for this process to keep up with all the workers. Near the end they
    shrink so as to finish together, but not until handling them costs more than that saves.
    """
    longest = min(max(_TASK_SECONDS, workers * overhead), LONGEST_TASK_SECONDS)
    return min(longest, max(left / (3 * workers), math.sqrt(max(left, 0) * overhead)))


class Dispatcher:
    """Computes ranges of a study's replicates."""

    def __init__(self, catalogue: Catalogue, options: Options, workers: Workers) -> None:
        self.catalogue, self.options, self.workers = catalogue, options, workers
        #: The latest tasks' (guessed, real) seconds, which correct the guesses.
        self._timings: collections.deque[tuple[float, float]] = collections.deque(maxlen=9)
        self._pace, self._ramp = 1.0, _SHORTEST_TASK_SECONDS / 2
        self._keyed: tuple[Any, str] = None, ""

    def _work(self, counts: I64s) -> float:
        """A guess at the seconds for some replicates of each scenario, from each kind's largest."""
        catalogue = self.catalogue
        largest = catalogue.largest
        costs = [replicate_seconds(catalogue.example(index), self.options) for index in largest]
        each = (costs / catalogue.observations[largest])[catalogue.kinds] * catalogue.observations
        return float(each @ counts)

    def _next_seconds(self, left: float) -> float:
        """The first tasks are short, so that all start soon and the guesses can be corrected."""
        seconds = task_seconds(left * self._pace, self.workers.size(), self.workers.overhead)
        self._ramp = min(2 * self._ramp, math.inf if self._timed else _TASK_SECONDS)
        return max(min(seconds, self._ramp), _SHORTEST_TASK_SECONDS)

    @property
    def _timed(self) -> bool:
        return len(self._timings) > 2

    def _tasks(
        self, starts: I64s, stops: I64s, constants: Constants
    ) -> Iterator[tuple[Task, float]]:
        """Split long scenarios and gather short ones. Each task comes with its guessed seconds."""
        catalogue, options = self.catalogue, self.options
        left, own_code = self._work(stops - starts), bool(own_functions(options))
        task: Task = []
        full = guess = seconds = 0.0
        measured = None
        for index in np.flatnonzero(starts < stops).tolist():
            scenario, start, stop = catalogue.trusted(index), starts.item(index), stops.item(index)
            numbers = constants(index, scenario)
            size = catalogue.kinds.item(index), scenario.positives, scenario.negatives
            if size != measured:
                cost, row = replicate_seconds(scenario, options), row_bytes(scenario, options)
                measured, sums, run = (
                    size,
                    tally_bytes(scenario, options),
                    options.drawn.run(scenario),
                )
                least = min(sums * _SECONDS_PER_TALLY_BYTE, _MOST_SECONDS_FOR_SUMS)
            while start < stop:
                if not task:
                    seconds = self._next_seconds(left)
                each = max(cost * self._pace / max(seconds, least), row / _TASK_BYTES)
                count = int((1 - full) / each) + 1
                count += -(start + count) % run  # Replicates that share negatives stay together.
                count = min(count, stop - start)
                if own_code and not start:
                    count = min(stop, FIRST_REPLICATES)
                task.append((index, Piece(scenario, numbers, start, start + count)))
                start, left, guess = start + count, left - count * cost, guess + count * cost
                full += count * each + sums / _TASK_BYTES
                if full >= 1:
                    yield task, guess
                    task, full, guess = [], 0.0, 0.0
        if task:
            yield task, guess

    def _packed(self, task: Task) -> tuple[list[Any], Parcels]:
        """A task's pieces as they travel, and the parcels that they name."""
        if not self.workers.remote:
            return [piece for _, piece in task], {}
        pieces, parcels = [], dict[str, Any]()
        for index, (_, constants, *span) in task:
            definition = self.catalogue.definitions[index]
            sent: Any = constants
            parcels |= {key: self.catalogue.shared[key] for key in references(definition)}
            if constants.nbytes > _PARCEL_BYTES:
                if self._keyed[0] is not constants:
                    self._keyed = constants, hashlib.blake2b(constants.data).hexdigest()
                parcels[self._keyed[1]], sent = constants, self._keyed[1]
            pieces.append((definition, sent, *span))
        return pieces, parcels

    def _finished(
        self, task: Task, guess: float, outcome: tuple[list[Computed], float]
    ) -> Iterator[tuple[int, Piece, Computed]]:
        self._timings.append((guess, outcome[1]))
        if self._timed:  # The least, since a worker's first task may have compiled.
            self._pace = min(real / guess for guess, real in self._timings)
        return ((*entry, computed) for entry, computed in zip(task, outcome[0], strict=True))

    def pieces(
        self, starts: I64s, stops: I64s, constants: Constants
    ) -> Generator[tuple[int, Piece, Computed], None, None]:
        """Compute each scenario from its start to its stop, and yield that with its index."""
        flying: collections.deque[tuple[Task, float, Any]] = collections.deque()

        def oldest() -> Iterator[tuple[int, Piece, Computed]]:
            outcome = flying[0][2].result()
            return self._finished(*flying.popleft()[:2], outcome)

        try:
            for task, guess in self._tasks(starts, stops, constants):
                pieces, parcels = self._packed(task)
                call = functools.partial(run_task, STREAM_VERSION, self.options, pieces)
                if self.workers.submit is None:
                    yield from self._finished(task, guess, call(parcels))
                    continue
                flying.append((task, guess, self.workers.submit(call, parcels)))
                while len(flying) > (1 + self._timed) * self.workers.size():
                    yield from oldest()
            while flying:
                yield from oldest()
        finally:
            for *_, future in flying:
                future.cancel()
