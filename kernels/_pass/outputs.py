"""What the dense pass and the thinned one share: whose turn it is, and where results go."""

import math
from typing import NamedTuple

from .._arrays import F64s, I64s, U64s
from .._jit import needs
from .._jit.decorators import inline
from .._jit.deferred import Deferred
from .._vector.simd import Memory, Value, emit
from .lattice import stream_of
from .record import add_moments, count_values

#: The entries of the cursor that threads share: the next replicate, the one to stop before, how
#: many a thread takes at a time, a metric that gave no number (or else 0), and whether a thread
#: raised an error.
NEXT, STOP, TURN, FAILED_METRIC, FAILED_THREAD = CURSOR = range(5)

histograms = Deferred(count_values, needs.HISTOGRAMS)


class Recording(NamedTuple):
    """What to record of each replicate."""

    gauges: F64s  # (metrics, fields of Gauge); AUC comes first
    edges: I64s  # of the rank bins; empty for one bin a rank
    models: int
    bundle: int  # the replicates that go to a stream at a time; 0 if streams have no totals


class Outputs(NamedTuple):
    """Where results go. What is not kept is empty."""

    cursor: I64s
    first: int  # the replicate that the next two begin with
    values: F64s  # (replicates, metrics, rankers)
    ranks: I64s  # (replicates, rankers, positives), doubled
    latest: F64s  # (threads, at least the metrics, rankers), used if values are not kept
    counts: I64s  # (threads, counted rankers, bins)
    moments: U64s  # (threads, rows, sums, 2)
    histogram: I64s  # (threads, metrics * rankers, bins)
    metrics: int


@emit
def _advance(cursor: Memory, count: Value) -> Value:
    return cursor.fetch_add(count.like(NEXT), count)


@inline
def take_turn(cursor: I64s) -> tuple[int, int]:
    """The start and the stop of this thread's next replicates. There may be none."""
    start = _advance(cursor, cursor[TURN])
    return start, min(start + cursor[TURN], cursor[STOP])


@inline
def rows_of(outputs: Outputs, replicate: int, thread: int) -> tuple[F64s, I64s]:
    """Where a replicate's (metrics, rankers) values and (rankers, positives) ranks go."""
    at = replicate - outputs.first
    values = outputs.values[at] if outputs.values.size else outputs.latest[thread]
    return values[: outputs.metrics], outputs.ranks[at if outputs.ranks.size else 0]


@inline
def record_replicate(
    recording: Recording, replicate: int, values: F64s, outputs: Outputs, thread: int
) -> None:
    """Add a replicate to a thread's sums."""
    for metric in range(1, values.shape[0]):
        for ranker in range(values.shape[1]):
            if not math.isfinite(values[metric, ranker]):
                # An exception could not leave a parallel loop.
                outputs.cursor[FAILED_METRIC] = metric
                return
    stream = stream_of(replicate, recording.bundle) if recording.bundle else -1
    add_moments(values, recording.gauges, recording.models, stream, outputs.moments[thread])
    if outputs.histogram.size:
        histograms(values, recording.gauges, outputs.histogram[thread])
