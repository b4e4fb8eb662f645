"""What the kernels record of a scenario's replicates, and the arrays that they record it in."""

from typing import NamedTuple

import numpy as np

from .._base.bins import bin_count, rank_edges
from .._model.scenario import Outline
from .._rules.metrics import BEST, kind_of, metric_rows, ranker_labels, ranker_place
from ..kernels._jit import needs
from ..kernels._pass.measure import OTHER_METRICS, TPR, Gauge
from ..kernels._pass.outputs import CURSOR, Outputs, Recording
from ..kernels._pass.record import HISTOGRAM_BINS, moment_columns
from .options import Options
from .reuse import per_outline
from .sums import fixed_bits, histogram_density, moment_rows

#: So many numbers are left between threads' arrays, so that they share no cache line.
_SPACING = 16


class Shapes(NamedTuple):
    """The shapes of one scenario's results."""

    row: tuple[int, int]  # one replicate's (metrics, rankers)
    counts: tuple[int, int]  # (counted rankers, bins)
    moments: tuple[int, int, int]  # (rows, sums, 2); see `MomentColumns`
    histogram: tuple[int, int]  # (metrics * rankers, bins), or no rows


def shapes(options: Options, observations: int, models: int) -> Shapes:
    """What these options keep of a scenario of this size."""
    fusers, metrics = len(options.fusers), len(options.metrics)
    rankers = models + fusers
    columns = moment_columns(models, fusers)
    sums = columns.end if options.by_stream else columns.stream_totals
    return Shapes(
        (metrics, rankers),
        (rankers if options.fused_counts else models, bin_count(options.bins, observations)),
        (moment_rows(options.metrics)[-1].stop, sums, 2),
        (0 if options.kept.rows else metrics * rankers, HISTOGRAM_BINS),
    )


def rank_shape(options: Options, positives: int, models: int) -> tuple[int, int]:
    """The shape (rankers, positives) of the doubled ranks that are kept of one replicate."""
    return models + len(options.fusers), positives if options.kept.ranks else 0


def make_recording(outline: Outline, options: Options) -> tuple[Recording, int]:
    """What the kernel is to record, and what that needs of it."""
    metrics, rankers = options.metrics, ranker_labels(outline.models, options.fusers, outline.names)
    gauges = []
    found = needs.those(
        (needs.HISTOGRAMS, not options.kept.rows),
        (needs.RANDOM_TIES, options.fusers and options.fused_counts),
    )
    for metric, (code, limit) in zip(metrics, metric_rows(metrics, outline.negatives), strict=True):
        (kind, argument), bits = kind_of(metric), fixed_bits(metric)
        versus = kind.versus(argument) if kind.versus else BEST
        place = -1 if versus == BEST else ranker_place(versus, rankers, outline.models)
        scale = 0 if bits is None else 2.0**bits
        density = histogram_density(metric, outline.positives)
        gauges.append(Gauge(code, limit, place, scale, density))
        found |= needs.those(
            (needs.PLACEMENTS, kind.placed),
            (needs.CURVES, code >= TPR),
            (needs.RARER_METRICS, code >= OTHER_METRICS),
            (needs.EXACT_SUMS, bits is None),
        )
    size = outline.observations
    one_bin_a_rank = bin_count(options.bins, size) == size
    edges = np.empty(0, np.int64) if one_bin_a_rank else rank_edges(options.bins, size)
    bundle = options.drawn.bundle_size(outline) if options.by_stream else 0
    return Recording(np.array(gauges, np.float64), edges, outline.models, bundle), found


@per_outline
def shapes_of(outline: Outline, options: Options) -> tuple[Shapes, tuple[int, int]]:
    """A scenario's `shapes`, and its `rank_shape`."""
    ranks = rank_shape(options, outline.positives, outline.models)
    return shapes(options, outline.observations, outline.models), ranks


def make_outputs(outline: Outline, options: Options, replicates: range, threads: int) -> Outputs:
    """Empty arrays for some replicates' results."""
    count, kept, (shape, ranks) = len(replicates), options.kept, shapes_of(outline, options)
    (metrics, rankers), (rows, *sums) = shape.row, shape.moments
    return Outputs(
        cursor=np.zeros(len(CURSOR), np.int64),
        first=replicates.start,
        values=np.empty((count if kept.rows else 0, metrics, rankers)),
        ranks=np.empty((count if kept.ranks else 1, *ranks), np.int64),
        latest=np.empty((threads, metrics + _SPACING, rankers)),
        counts=np.zeros((threads, *shape.counts), np.int64),
        moments=np.zeros((threads, rows + (2 if threads > 1 else 0), *sums), np.uint64),
        histogram=np.zeros((threads, *shape.histogram), np.int64),
        metrics=metrics,
    )
