"""Every mean and standard error, from a scenario's integer moments.

The arithmetic is exact until the last division, so that nothing cancels.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from .._engine.options import Options
from .._engine.sums import fixed_bits, moment_rows
from .._model.scenario import Scenario
from .._rules.metrics import greatest, largest_step, ranker_labels
from ..kernels._arrays import U64s
from ..kernels._pass.lattice import STREAMS
from ..kernels._pass.record import EXACT_BITS, MomentColumns, moment_columns, pair_offset

#: A run of fewer replicates is short. No run with `until` is, unless it is capped.
_SHORT_RUN = 128
#: What the replicates of a stream share, such as a bank, has at most this part of their variance.
_SHARED_VARIANCE = 0.1
#: An error that is below this share of a mean comes from rounding the replicates' values.
_ROUNDING = 2.0**-42

#: A ranker's position, and that of any other ranker that is subtracted from it.
Contrast = tuple[int, int | None]


class Sizes(NamedTuple):
    """All that statistics need of a scenario. A file gives these without building the scenario."""

    positives: int
    negatives: int
    models: int
    names: tuple[str, ...] | None = None


class Estimate(NamedTuple):
    """A mean over replicates, or a mean paired difference if `versus` is a ranker."""

    metric: str
    ranker: str
    versus: str | None
    mean: float
    se: float


def critical_t(freedom: float, risk: float = 0.05) -> float:
    """The number of standard errors that chance exceeds, either way, with probability `risk`."""
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, risk / 2))


def fuser_pairs(models: int, fusers: Sequence[str]) -> list[Contrast]:
    """Each two fusers. The average is the usual benchmark, so others are set against it."""
    return [
        (models + b, models + a) if fuser == "avg" else (models + a, models + b)
        for a, fuser in enumerate(fusers)
        for b in range(a)
    ]


def allow_for_rare_events(error: float, event: float) -> float:
    """Widen a standard error that rests on few events, each of which moves the mean by `event`.

    A run that has seen no such event, or fewer than its share, understates its own error. With
    this floor, two standard errors cover any Poisson mean at least 93% of the time. The floor
    has no effect once the error is that of about 23 events.
    """
    return max(error, math.hypot(0.95 * error, 1.5 * event))


def _ratio(above: int, below: int) -> float:
    try:
        return above / below
    except OverflowError:  # Only the difference of two enormous values overflows.
        return math.inf if above > 0 else -math.inf


def _root(above: int, below: int) -> float:
    """sqrt(above / below), also where that ratio is out of a float's range."""
    half = (above.bit_length() - below.bit_length()) // 2
    ratio = (max(above, 0) << max(-2 * half, 0)) / (below << max(2 * half, 0))
    return math.ldexp(math.sqrt(ratio), min(half, 1023))


def stream_deviations(totals: Sequence[int], counts: Sequence[int], bits: int = 0) -> list[float]:
    """Each stream's part in a mean's error, which is the length of this vector.

    `totals` are in fixed point, and `counts` are the streams' replicates, which may be unequal.
    If some streams are still empty, `unseen_error` stands for those.
    """
    total, count, used = sum(totals), sum(counts), sum(map(bool, counts))
    scale = math.sqrt(used / (STREAMS - 1))
    pairs = zip(totals, counts, strict=True)
    return [scale * _ratio(own * count - n * total, count * count << bits) for own, n in pairs]


def unseen_error(sd: float, shared_sd: float, counts: Sequence[int]) -> float:
    """The part of a mean's error that is too early to read from the streams.

    A few streams say little of their own scatter, and one says nothing. So each degree of freedom
    that they lack is filled by a cautious estimate: that of independent replicates with this `sd`,
    and of what each stream's replicates share, which is a small part of `shared_sd`.
    """
    used = sum(map(bool, counts))
    cautious = math.hypot(
        sd / math.sqrt(sum(counts)), shared_sd * math.sqrt(_SHARED_VARIANCE / used)
    )
    return cautious * math.sqrt((STREAMS - used) / (STREAMS - 1))


@dataclass(frozen=True)
class Estimates:
    """Reads means and errors from one scenario's moments.

    Each is decoded when it is asked for, since the pairs of fusers can be very many. `a` and `b`
    are positions among the rankers, as in a `Contrast`.
    """

    options: Options
    sizes: Sizes | Scenario
    moments: U64s
    replicates: int

    @property
    def fusers(self) -> range:
        """The fusers' positions among the rankers."""
        return range(self.sizes.models, self.sizes.models + len(self.options.fusers))

    @property
    def _columns(self) -> MomentColumns:
        columns: MomentColumns = moment_columns(self.sizes.models, len(self.options.fusers))
        return columns

    @property
    def stream_counts(self) -> list[int]:
        """Each stream's replicates, if the moments are kept by stream."""
        return list(self.moments[0, self._columns.stream_counts :, 0].tolist())

    @property
    def freedom(self) -> int:
        """The degrees of freedom of a standard error."""
        if self.options.drawn.evenly_spread:
            return min(self.replicates, STREAMS) - 1
        return self.replicates - 1

    def _sum(self, metric: str, column: int, signed: bool = True) -> int:
        """One of a metric's sums, in fixed point."""
        metrics = self.options.metrics
        words = self.moments[moment_rows(metrics)[metrics.index(metric)], column].tolist()
        rows = [low + (high << 64) for low, high in words]
        if len(rows) == 1:
            return int(rows[0])
        if signed:  # A metric without bounds keeps its negative terms in the upper rows.
            rows = [plus - minus for plus, minus in zip(rows, rows[len(rows) // 2 :], strict=False)]
        return sum(row << 32 * index for index, row in enumerate(rows))

    def _total(self, metric: str, first: int, a: int, b: int | None) -> int:
        subtracted = 0 if b is None else self._sum(metric, first + b)
        return self._sum(metric, first + a) - subtracted

    def mean(self, metric: str, a: int, b: int | None = None) -> float:
        """The mean of a ranker, or of its difference from another."""
        return _ratio(self._total(metric, 0, a, b), self.replicates << _bits(metric))

    def deviations(self, metric: str, a: int, b: int | None = None) -> list[float]:
        """The `stream_deviations` of that mean."""
        rankers, first = self.fusers.stop, self._columns.stream_totals
        totals = [self._total(metric, first + stream * rankers, a, b) for stream in range(STREAMS)]
        deviations = stream_deviations(totals, self.stream_counts, _bits(metric))
        # Mirrored replicates can cancel exactly, as for a model of chance.
        is_rounding = math.hypot(*deviations) < _ROUNDING * abs(self.mean(metric, a))
        return [0.0] * STREAMS if is_rounding and fixed_bits(metric) is not None else deviations

    def unseen_error(self, metric: str, a: int, b: int | None = None) -> float:
        """The `unseen_error` of that mean."""
        if all(counts := self.stream_counts):
            return 0.0
        sd = shared_sd = self._sd(metric, a, b)
        if self.options.drawn.thins and b is not None:  # Each fuser has a bank of its own.
            shared_sd = math.hypot(self._sd(metric, a, None), self._sd(metric, b, None))
        return unseen_error(sd, shared_sd, counts)

    def _sd(self, metric: str, a: int, b: int | None) -> float:
        return self._independent_error(metric, a, b) * math.sqrt(self.replicates)

    def _independent_error(self, metric: str, a: int, b: int | None) -> float:
        """The replicates' standard deviation over the root of their number."""
        count, models, columns = self.replicates, self.sizes.models, self._columns
        if count == 1:
            return math.nan
        column = columns.squares + a
        if b is not None:
            column = columns.pairs + pair_offset(a - models, b - models)
        total = self._total(metric, 0, a, b)
        scatter = count * self._sum(metric, column, signed=False) - total * total
        return _root(scatter, count * count * (count - 1) << 2 * _bits(metric))

    def sampling_error(self, metric: str, a: int, b: int | None = None) -> float:
        """The standard error that the scatter of the replicates, or of the streams, shows."""
        if self.options.drawn.evenly_spread:
            return math.hypot(*self.deviations(metric, a, b), self.unseen_error(metric, a, b))
        return self._independent_error(metric, a, b)

    def bias(self, metric: str, a: int, b: int | None = None) -> float:
        """A bound on the bias that the method may give a mean. Only thinning has any."""
        share = self.options.drawn.bias(metric, self.replicates)
        return share * self._sd(metric, a, b) if share else 0.0

    def rare_event(self, metric: str, a: int, b: int | None = None) -> float:
        """How far one misplaced observation in one replicate can move a mean, if such are rare.

        They are rare for a ranker that is so near an end of the metric's range that most of its
        replicates misplace nothing, and in a long run whose replicates have hardly varied.
        """
        step = largest_step(metric, self.sizes.positives, self.sizes.negatives)
        event, most = step / self.replicates, greatest(metric, self.sizes.positives)
        means = [self.mean(metric, ranker) for ranker in (a, b) if ranker is not None]
        if not all(step / 4 < mean < most - step / 4 for mean in means):
            return event
        is_long = self.replicates >= _SHORT_RUN
        return event if is_long and self._independent_error(metric, a, b) < 5 * event else 0.0

    def error(self, metric: str, a: int, b: int | None = None) -> float:
        """The standard error that is reported."""
        error = math.hypot(self.sampling_error(metric, a, b), self.bias(metric, a, b))
        return allow_for_rare_events(error, self.rare_event(metric, a, b))

    def __iter__(self) -> Iterator[Estimate]:
        """Each ranker's mean, then each difference between fusers, for each metric in turn."""
        models, fusers = self.sizes.models, self.options.fusers
        labels = list(map(str.__str__, ranker_labels(models, fusers, self.sizes.names)))
        contrasts = [(a, None) for a in range(len(labels))] + fuser_pairs(models, fusers)
        for metric in self.options.metrics if self.replicates else ():
            for a, b in contrasts:
                versus = None if b is None else labels[b]
                mean, error = self.mean(metric, a, b), self.error(metric, a, b)
                yield Estimate(metric, labels[a], versus, mean, error)


def _bits(metric: str) -> int:
    bits = fixed_bits(metric)
    return EXACT_BITS if bits is None else bits


def probability_estimate(
    hits: Sequence[int], counts: Sequence[int], fallback: float, confidence: float
) -> tuple[float, float, float, float]:
    """A probability, its standard error and Wilson's interval, from one count or each stream's.

    Streams are worth as many independent replicates as would give their error, less an allowance
    for Student's t. Where they show no error at all, they are worth `fallback`.
    """
    rate, z = sum(hits) / sum(counts), -NormalDist().inv_cdf((1 - confidence) / 2)
    worth, error = fallback, math.sqrt(rate * (1 - rate) / fallback)
    if len(counts) > 1:
        sd = math.sqrt(rate * (1 - rate))
        if found := math.hypot(*stream_deviations(hits, counts), unseen_error(sd, sd, counts)):
            widened = found * critical_t(min(sum(counts), STREAMS) - 1, 1 - confidence) / z
            worth, error = rate * (1 - rate) / widened**2, found
    centre = (rate * worth + z * z / 2) / (worth + z * z)
    half = z * math.sqrt(worth * rate * (1 - rate) + z * z / 4) / (worth + z * z)
    low, high = min(max(centre - half, 0.0), rate), max(min(centre + half, 1.0), rate)
    return rate, allow_for_rare_events(error, 1 / sum(counts)), low, high
