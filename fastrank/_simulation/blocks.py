"""Cut a study into tasks, and run them in order on this thread, a pool or a cluster."""

import collections
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from .._analysis.result import Result
from .._base.errors import InputError
from .._base.limits import check_memory, memory_bytes
from .._base.threads import checked_threads
from .._engine.compute import Computed, Piece, compute, make_constants
from .._engine.options import Options
from .._engine.plan import MEMORY_MEND, replicate_seconds, row_bytes, tally_bytes, thread_bytes
from .._model.scenario import Scenario
from ..kernels._arrays import F64s
from ..kernels._random import STREAM_VERSION
from .executors import check_executor, workers_of
from .simulate import as_result
from .study import Study, checked_study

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

    with workers_of(executor, threads) as workers:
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
