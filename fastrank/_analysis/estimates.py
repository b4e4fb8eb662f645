"""Every mean and standard error, from a scenario's integer sums.

The arithmetic is exact until the last division, so that nothing cancels.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

from .._engine.options import Options
from .._engine.sums import fixed_bits, moment_rows, pair_place
from .._rules.metrics import ranker_labels
from ..kernels._arrays import U64s
from ..kernels._pass.lattice import STREAMS
from ..kernels._pass.record import EXACT_BITS

#: A lead counts as clear beyond this many standard errors, or Student's equivalent of them.
CLEAR_LEAD = 2.0
_BEYOND_CLEAR = 2 * NormalDist().cdf(-CLEAR_LEAD)

#: Places among the rankers: of one, and of any other that is subtracted from it.
Column = tuple[int, int | None]


class Estimate(NamedTuple):
    """A mean over replicates, or a mean paired difference if `versus` is a ranker."""

    metric: str
    ranker: str
    versus: str | None
    mean: float
    se: float


def reach(freedom: float, beyond: float = _BEYOND_CLEAR) -> float:
    """The standard errors that chance passes, either way, this often; by default, for `clear`."""
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, beyond / 2))


@functools.lru_cache(16)
def pairs_of(models: int, fusers: tuple[str, ...]) -> list[Column]:
    """Each two fusers. The average is the usual benchmark, so others are set against it."""
    return [
        (models + b, models + a) if fuser == "avg" else (models + a, models + b)
        for a, fuser in enumerate(fusers)
        for b in range(a)
    ]


def _ratio(above: int, below: int) -> float:
    try:
        return above / below
    except OverflowError:  # Only the difference of two enormous values.
        return math.inf if above > 0 else -math.inf


def _root(above: int, below: int) -> float:
    """sqrt(above / below), also where that ratio is out of a float's range."""
    half = (above.bit_length() - below.bit_length()) // 2
    ratio = (max(above, 0) << max(-2 * half, 0)) / (below << max(2 * half, 0))
    return math.ldexp(math.sqrt(ratio), min(half, 1023))


def stream_deviations(totals: Sequence[int], counts: Sequence[int], bits: int = 0) -> list[float]:
    """Each stream's part in a mean's error, which is the length of this vector.

    `totals` are in fixed point, and `counts` are the streams' replicates, which may be unequal.
    """
    total, count, used = sum(totals), sum(counts), sum(map(bool, counts))
    scale = math.sqrt(used / (used - 1)) if used > 1 else math.nan
    pairs = zip(totals, counts, strict=True)
    return [scale * _ratio(own * count - n * total, count * count << bits) for own, n in pairs]


class Sums(NamedTuple):
    """A scenario's moments, with what it takes to read them."""

    moments: U64s
    replicates: int
    metrics: tuple[str, ...]
    models: int
    fusers: tuple[str, ...]
    evenly_spread: bool

    @classmethod
    def of(cls, options: Options, models: int, moments: U64s, replicates: int) -> "Sums":
        """The sums of a run with these options."""
        spread = options.drawn.evenly_spread
        return cls(moments, replicates, options.metrics, models, options.fusers, spread)

    @property
    def stream_counts(self) -> list[int]:
        """Each stream's replicates, if the sums are kept by stream."""
        return self.moments[0, -STREAMS:, 0].tolist()  # type: ignore[no-any-return]

    @property
    def freedom(self) -> int:
        """The degrees of freedom of a standard error."""
        return (sum(map(bool, self.stream_counts)) if self.evenly_spread else self.replicates) - 1

    def estimates(self) -> Iterator[Estimate]:
        """Each ranker's mean, then each difference between fusers, for each metric in turn."""
        labels = ranker_labels(self.models, tuple(map(str.__str__, self.fusers)))
        columns = [(a, None) for a in range(len(labels))] + pairs_of(self.models, self.fusers)
        for metric in self.metrics if self.replicates else ():
            moments = Moments(self, metric)
            for a, b in columns:
                versus = None if b is None else labels[b]
                yield Estimate(metric, labels[a], versus, *moments.estimate(a, b))


class Moments:
    """One metric's sums. Each is decoded when it is asked for, since pairs can be very many."""

    __slots__ = ("_bits", "_exact", "_rankers", "_words", "sums")

    def __init__(self, sums: Sums, metric: str) -> None:
        bits = fixed_bits(metric)
        self.sums, self._rankers = sums, sums.models + len(sums.fusers)
        self._exact, self._bits = bits is None, EXACT_BITS if bits is None else bits
        self._words = sums.moments[moment_rows(sums.metrics)[sums.metrics.index(metric)]]

    def _sum(self, place: int, signed: bool = True) -> int:
        if not self._exact:
            return self._words.item(0, place, 0) + (self._words.item(0, place, 1) << 64)
        rows = [low + (high << 64) for low, high in self._words[:, place].tolist()]
        if signed:
            rows = [plus - minus for plus, minus in zip(rows, rows[len(rows) // 2 :], strict=False)]
        return sum(row << 32 * index for index, row in enumerate(rows))

    def _total(self, start: int, a: int, b: int | None) -> int:
        return self._sum(start + a) - (0 if b is None else self._sum(start + b))

    def deviations(self, a: int, b: int | None = None) -> list[float]:
        """The `stream_deviations` of a ranker, or of its difference from another."""
        first = self._words.shape[1] - STREAMS * (self._rankers + 1)
        totals = [self._total(first + s * self._rankers, a, b) for s in range(STREAMS)]
        return stream_deviations(totals, self.sums.stream_counts, self._bits)

    def estimate(self, a: int, b: int | None = None) -> tuple[float, float]:
        """The mean and standard error of a ranker, or of a fuser's difference from another."""
        count, total, rankers = self.sums.replicates, self._total(0, a, b), self._rankers
        mean = _ratio(total, count << self._bits)
        if self.sums.evenly_spread:
            return mean, math.hypot(*self.deviations(a, b))
        if count == 1:
            return mean, math.nan
        place = rankers + a if b is None else pair_place(rankers, self.sums.models, a, b)
        scatter = count * self._sum(place, signed=False) - total * total
        return mean, _root(scatter, count * count * (count - 1) << 2 * self._bits)


def share_estimate(
    hits: Sequence[int], counts: Sequence[int], fallback: float, confidence: float
) -> tuple[float, float, float, float]:
    """A probability, its standard error and Wilson's interval, from one count or each stream's.

    Streams are worth as many independent replicates as would give their error, less an allowance
    for Student's t. Where they show no error at all, they are worth `fallback`.
    """
    share, z = sum(hits) / sum(counts), -NormalDist().inv_cdf((1 - confidence) / 2)
    worth, error = fallback, math.sqrt(share * (1 - share) / fallback)
    if len(counts) > 1 and (found := math.hypot(*stream_deviations(hits, counts))):
        widened = found * reach(sum(map(bool, counts)) - 1, 1 - confidence) / z
        worth, error = share * (1 - share) / widened**2, found
    centre = (share * worth + z * z / 2) / (worth + z * z)
    half = z * math.sqrt(worth * share * (1 - share) + z * z / 4) / (worth + z * z)
    return share, error, min(max(centre - half, 0.0), share), max(min(centre + half, 1.0), share)
