"""Cut a study into tasks, and run them in order on this thread, a pool or a cluster."""

import collections
import contextlib
import functools
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, NamedTuple

from ._compute import Computed, Piece, as_result, compute, make_constants
from ._costs import replicate_seconds, row_bytes, tally_bytes, thread_bytes
from ._errors import InputError
from ._limits import check_memory, memory_bytes
from ._options import Options
from ._result import Result
from ._scenario import Scenario
from ._simulate import MEMORY_MEND
from ._study import Study, checked_study
from ._threads import checked_threads
from .kernels._arrays import F64s
from .kernels._random import STREAM_VERSION

_TASK_SECONDS = 0.25
_SHORTEST_TASK_SECONDS = 0.01
_TASK_BYTES = 4 << 20
#: Large sums take time to make and to merge, so their tasks are this much longer for each byte.
_SECONDS_PER_TALLY_BYTE = 2e-8
_LONGEST_TASK_SECONDS = 3.0

Task = list[tuple[int, Piece]]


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


def distinct_scenarios(study: Study) -> tuple[list[Scenario], list[int]]:
    """A study's scenarios in order of first use, and each point's place among them."""
    places: dict[Scenario, int] = {}
    of_point = [places.setdefault(point.scenario, len(places)) for point in study.points]
    return list(places), of_point


def affordable_threads(scenarios: Iterable[Scenario], options: Options, threads: int | None) -> int:
    """The threads that memory allows. A study that does not fit with one is refused."""
    kinds = {(s.positives, s.negatives, s.models, bool(s.correlation)): s for s in scenarios}
    each = max(thread_bytes(s, options) + 2 * tally_bytes(s, options) for s in kinds.values())
    check_memory(each, MEMORY_MEND)
    return min(checked_threads(threads), max(1, memory_bytes() * 3 // 4 // each))


def _tasks(
    scenarios: Sequence[Scenario],
    done: Sequence[int],
    options: Options,
    constants: Callable[[int], F64s],
    workers: Callable[[], int],
) -> Iterator[Task]:
    """Split long scenarios and gather short ones. Tasks shrink near the end, to finish together."""
    costs = [replicate_seconds(scenario, options) for scenario in scenarios]
    left = sum(cost * (options.replicates - start) for cost, start in zip(costs, done, strict=True))
    task: Task = []
    full = 0.0
    for index, (scenario, start, cost) in enumerate(zip(scenarios, done, costs, strict=True)):
        if start == options.replicates:
            continue
        numbers, sums = constants(index), tally_bytes(scenario, options)
        least = min(
            max(_SHORTEST_TASK_SECONDS, sums * _SECONDS_PER_TALLY_BYTE), _LONGEST_TASK_SECONDS
        )
        while start < options.replicates:
            seconds = max(least, min(_TASK_SECONDS, left / (3 * workers())))
            each = max(cost / seconds, row_bytes(scenario, options) / _TASK_BYTES)
            count = min(options.replicates - start, int((1 - full) / each) + 1)
            task.append((index, Piece(scenario, numbers, start, start + count)))
            start, left = start + count, left - count * cost
            full += count * each + sums / _TASK_BYTES
            if full >= 1:
                yield task
                task, full = [], 0.0
    if task:
        yield task


def run_task(
    stream_version: int,
    options: Options,
    pieces: list[Piece],
    report: Callable[[int], object] | None = None,
) -> list[Computed]:
    """What a worker runs. Later releases must keep its name and its first argument."""
    if stream_version != STREAM_VERSION:
        raise InputError(
            f"a worker has stream version {STREAM_VERSION} and this run needs {stream_version}; "
            "install the same fastrank on every worker"
        )
    return [compute(piece, options, 1, report) for piece in pieces]


class _Workers(NamedTuple):
    submit: Callable[..., Any] | None  # None runs tasks on the calling thread.
    size: Callable[[], int]


@contextlib.contextmanager
def _workers(executor: Any, threads: int) -> Iterator[_Workers]:
    if hasattr(executor, "nthreads"):  # A Dask client, whose cluster may grow or shrink.
        from ._dask import cluster_size, submit_to

        yield _Workers(submit_to(executor), cluster_size(executor))
    elif executor is not None:
        count = getattr(executor, "_max_workers", threads)
        yield _Workers(executor.submit, lambda: count)
    elif threads == 1:
        yield _Workers(None, lambda: 1)
    else:
        # Unlike `prange`, a pool also spreads many tiny scenarios, and overlaps with writing.
        stopped = threading.Event()

        def check(_: int) -> None:
            if stopped.is_set():
                raise CancelledError

        pool = ThreadPoolExecutor(threads, "fastrank")
        try:
            yield _Workers(functools.partial(pool.submit, report=check), lambda: threads)
        finally:
            stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)


def check_executor(executor: Any) -> None:
    """Refuse what is not an executor."""
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise InputError("executor must be a concurrent.futures executor or a Dask client")


def computed_pieces(
    scenarios: Sequence[Scenario],
    done: Sequence[int],
    options: Options,
    constants: Callable[[int], F64s],
    executor: Any,
    threads: int,
) -> Generator[tuple[int, Piece, Computed], None, None]:
    """Compute what is not `done`, and yield it in order with each scenario's index."""
    flying: collections.deque[tuple[Task, Any]] = collections.deque()

    def finished(task: Task, results: list[Computed]) -> Iterator[tuple[int, Piece, Computed]]:
        return ((*entry, result) for entry, result in zip(task, results, strict=True))

    def oldest() -> Iterator[tuple[int, Piece, Computed]]:
        results = flying[0][1].result()
        return finished(flying.popleft()[0], results)

    with _workers(executor, threads) as workers:
        try:
            for task in _tasks(scenarios, done, options, constants, workers.size):
                arguments = STREAM_VERSION, options, [piece for _, piece in task]
                if workers.submit is None:
                    yield from finished(task, run_task(*arguments))
                    continue
                flying.append((task, workers.submit(run_task, *arguments)))
                while len(flying) > 2 * workers.size() + 1:
                    yield from oldest()
            while flying:
                yield from oldest()
        finally:
            for _, future in flying:
                future.cancel()


def blocks(study: Any, *, executor: Any = None, threads: int | None = None) -> Iterator[Block]:
    """Simulate a study in blocks of bounded size, for callers with their own storage.

    Blocks come in order of scenario and replicate. Their sizes vary; their rows do not.
    See `run` for the arguments.

    >>> study = Study([Scenario(5, 95, auc=0.9)], replicates=1000, seed=1)
    >>> sum(len(block.result.model_auc) for block in blocks(study))
    1000
    """
    study = checked_study(study)
    check_executor(executor)
    options = study._options.seeded()
    scenarios, of_point = distinct_scenarios(study)
    points: list[list[int]] = [[] for _ in scenarios]
    for point, index in enumerate(of_point):
        points[index].append(point)
    pieces = computed_pieces(
        scenarios,
        [0] * len(scenarios),
        options,
        lambda index: make_constants(scenarios[index], options),
        executor,
        affordable_threads(scenarios, options, threads),
    )
    return (
        Block(tuple(points[index]), piece.start, piece.stop, as_result(piece, options, computed))
        for index, piece, computed in pieces
    )
