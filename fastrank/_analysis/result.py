"""What a simulation of one scenario gives."""

import html
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.checks import listed, real, share
from .._base.errors import InputError
from .._base.table import Row, Table
from .._engine.bins import Bins, rank_edges
from .._engine.compute import Computed
from .._engine.methods import DEFAULT_METHOD, METHODS
from .._engine.options import Options, Until
from .._engine.sums import Tally, counts_exactly, histogram_density
from .._model.scenario import Scenario
from .._rules.metrics import measured, ranker_labels
from ..kernels._arrays import F64s, I64s, U32s
from ..kernels._pass.lattice import STREAMS
from .estimates import Sums, share_estimate
from .stopping import standing

if TYPE_CHECKING:
    import pandas
    import xarray


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The replicates of one scenario. Its arrays are read-only.

    Attributes:
        scenario: What was simulated.
        fusers: The fusers' labels, in the order of their columns.
        metrics: The metrics' labels; `auc` is the first.
        seed: The integer that reproduces this result.
        replicates: How many replicates it holds.
        factors: Its design point's levels, if it comes from a study.
    """

    scenario: Scenario
    fusers: tuple[str, ...]
    metrics: tuple[str, ...]
    seed: int
    replicates: int
    _bins: Bins
    _values: F64s | None
    _tally: Tally
    factors: Mapping[str, Any] = field(default_factory=dict)
    _method: str = DEFAULT_METHOD
    _until: Until | None = None
    _ranks: U32s | None = None
    _first: int = 0  # the number of its first replicate

    def __post_init__(self) -> None:
        for array in (self._values, self._ranks, *self._tally):
            if array is not None:
                array.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def rankers(self) -> tuple[str, ...]:
        """The labels of the models and then of the fusers."""
        return ranker_labels(self.scenario.models, self.fusers)

    @property
    def _sums(self) -> Sums:
        shape = self.replicates, self.metrics, self.scenario.models, self.fusers
        return Sums(self._tally.moments, *shape, METHODS[self._method].evenly_spread)

    @property
    def stream(self) -> I64s:
        """Each replicate's stream, as (replicates,). Only streams are independent of each other.

        With `method="lattice"` there are 16. Otherwise each replicate is its own.
        """
        numbers, method = np.arange(self.replicates) + self._first, METHODS[self._method]
        return numbers // method.run(self.scenario) % STREAMS if method.evenly_spread else numbers

    @property
    def freedom(self) -> int:
        """The degrees of freedom of each `se`, for Student's t: one less than the streams."""
        return self._sums.freedom

    @property
    def capped(self) -> bool:
        """Whether the run has stopped short of its `until`."""
        return self._until is not None and not standing(self._until, self._sums).met

    @property
    def positive_ranks(self) -> F64s:
        """Each positive's midrank, as (replicates, rankers, positives). It needs `keep="ranks"`."""
        if self._ranks is None:
            raise InputError('the positives\' ranks were not kept; run with keep="ranks"')
        ranks = self._ranks / 2
        ranks.setflags(write=False)
        return ranks

    def metric(self, label: Any) -> F64s:
        """One metric for each replicate, as (replicates, rankers)."""
        label = measured(label, self.metrics)
        if self._values is None:
            raise InputError('keep="summary" holds no per-replicate rows; run with keep="all"')
        return self._values[:, self.metrics.index(label)]

    @property
    def model_auc(self) -> F64s:
        """Each model's AUC, as (replicates, models)."""
        return self.metric("auc")[:, : self.scenario.models]

    @property
    def fused_auc(self) -> F64s:
        """Each fuser's AUC, as (replicates, fusers)."""
        return self.metric("auc")[:, self.scenario.models :]

    def _counts(self) -> I64s:
        if self._bins == "none":
            raise InputError('rank histograms were left out; run with bins="ranks" or some bins')
        return self._tally.counts

    def _negatives(self, positives: I64s) -> I64s:
        # Every rank holds one observation in each replicate.
        counts: I64s = self.replicates * np.diff(self.rank_edges) - positives
        counts.setflags(write=False)
        return counts

    @property
    def rank_edges(self) -> I64s:
        """The bins' edges, from 1 to N + 1. Bin k holds ranks `edges[k]` to `edges[k + 1] - 1`."""
        self._counts()
        return rank_edges(self._bins, self.scenario.observations)

    @property
    def positive_counts(self) -> I64s:
        """How often each bin of ranks held a positive, as (models, bins)."""
        return self._counts()[: self.scenario.models]

    @property
    def negative_counts(self) -> I64s:
        """How often each bin of ranks held a negative, as (models, bins)."""
        return self._negatives(self.positive_counts)

    @property
    def fused_positive_counts(self) -> I64s:
        """As `positive_counts`, for (fusers, bins). Fused ties are counted in a random order."""
        if len(self._counts()) < len(self.rankers):
            raise InputError("the fusers' ranks were not counted; run with fused_counts=True")
        return self._counts()[self.scenario.models :]

    @property
    def fused_negative_counts(self) -> I64s:
        """As `negative_counts`, for (fusers, bins)."""
        return self._negatives(self.fused_positive_counts)

    def _histogram(self, label: str) -> tuple[I64s, float]:
        """A metric's (rankers, bins) counts, and the bins for each of its units."""
        count, density = len(self.rankers), histogram_density(label, self.scenario.positives)
        counts = self._tally.histogram[count * self.metrics.index(label) :][:count]
        if not density or counts.sum() != count * self.replicates:
            raise InputError(f'these results hold no histogram of {label}; run with keep="all"')
        return counts, density

    def _begun(self, label: Any) -> str:
        if not self.replicates:
            raise InputError("this design point has no replicates yet")
        return measured(label, self.metrics)

    def quantiles(self, metric: Any, levels: ArrayLike) -> F64s:
        """Quantiles of each ranker's metric over the replicates, as (levels, rankers).

        With `keep="summary"` they come from a histogram, and are good to 1/2000 of the metric's
        range. Your own metric has no range, and so no histogram.
        """
        wanted = [share("each level", level, zero=True, one=True) for level in listed(levels)]
        label = self._begun(metric)
        if self._values is not None:
            return np.quantile(self.metric(label), wanted, axis=0, method="inverted_cdf")
        counts, density = self._histogram(label)
        places = np.maximum(np.ceil(np.array(wanted) * self.replicates), 1)
        bins = np.array([row.cumsum().searchsorted(places) for row in counts], np.float64).T
        return (bins + (0 if counts_exactly(label, self.scenario.positives) else 0.5)) / density

    def auc_quantiles(self, levels: ArrayLike) -> F64s:
        """The `quantiles` of the AUC."""
        return self.quantiles("auc", levels)

    def _shares(self, hits: NDArray[np.bool_], confidence: float) -> list[tuple[float, ...]]:
        """Each column's `share_estimate`, given whether each replicate counts."""
        method = METHODS[self._method]
        streams = self.stream * method.evenly_spread
        counts, worth = np.bincount(streams).tolist(), self.replicates / method.run(self.scenario)
        found = (np.bincount(streams[column], minlength=len(counts)).tolist() for column in hits.T)
        return [share_estimate(each, counts, worth, confidence) for each in found]

    def probability(
        self,
        metric: Any,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        confidence: float = 0.95,
    ) -> Table:
        """Each ranker's chance that one sample's metric lies within some bounds.

        A row has the `ranker`, its `probability`, that estimate's `se`, and an interval from
        `low` to `high`. With `keep="summary"` only counts such as `hits@50` can be asked about.
        """
        label, confidence = self._begun(metric), share("confidence", confidence)
        if at_least is None and at_most is None:
            raise InputError("give at_least, at_most or both")
        low = -math.inf if at_least is None else real("at_least", at_least)
        high = math.inf if at_most is None else real("at_most", at_most)
        if low > high:
            raise InputError(f"at_least is {low}, which is above at_most, {high}")
        whole = counts_exactly(label, self.scenario.positives)
        whole &= all(bound is None or bound % 1 == 0 for bound in (at_least, at_most))
        low, high = low - 1e-14 * abs(low), high + 1e-14 * abs(high)  # A value may be rounded.
        if self._values is None and whole and not self._sums.evenly_spread:
            counts, density = self._histogram(label)
            edges, total = np.arange(counts.shape[1]) / density, self.replicates
            hits = counts[:, (low <= edges) & (edges <= high)].sum(1).tolist()
            found: Any = [share_estimate([each], [total], total, confidence) for each in hits]
        else:
            values = self.metric(label)
            found = self._shares((low <= values) & (values <= high), confidence)
        return Table(
            Row(self.factors, metric=label, ranker=ranker, probability=p, se=se, low=a, high=b)
            for ranker, (p, se, a, b) in zip(self.rankers, found, strict=True)
        )

    def summary(self) -> Table:
        """Every mean, and every paired difference between fusers, with its standard error."""
        rows = self._sums.estimates()
        return Table(Row(self.factors, **row._asdict(), replicates=self.replicates) for row in rows)

    def to_frame(self, *, per_replicate: bool = False) -> "pandas.DataFrame":
        """The rows of `summary` as a tidy pandas frame.

        With `per_replicate`, the columns are the factors, replicate, metric, ranker and value.
        """
        from .to_pandas import replicate_frame

        if not per_replicate:
            return self.summary().to_frame()
        values = [(self.factors, replicate_values(self))]
        return replicate_frame(values, self.metrics, self.scenario.models, self.fusers, False)

    def to_xarray(self, *, per_replicate: bool = False) -> "xarray.Dataset":
        """As `Results.to_xarray`, with one level of each factor, and with any rank counts."""
        from .to_xarray import add_counts, dataset

        values = [replicate_values(self)] if per_replicate else None
        found = dataset(self, [self.factors], self.scenario.models, self.summary(), values)
        if self._bins != "none":
            add_counts(found, self.rank_edges, self._counts(), self._negatives(self._counts()))
        return found

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self._heading())}</p>{self.summary()._repr_html_()}"

    def _heading(self) -> str:
        heading = f"{self.replicates:,} replicates of {self.scenario}, seed {self.seed}"
        if self._until and self.capped:
            goal, reached, wanted = standing(self._until, self._sums)
            heading += f"; stopped short of until: {goal} has reached {reached:.2g}, not {wanted:g}"
        return heading

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.summary()!r}"


def replicate_values(result: Result) -> F64s:
    """Every kept number, as (replicates, metrics, rankers)."""
    return np.stack([result.metric(label) for label in result.metrics], axis=1)


def result_of(
    scenario: Scenario,
    options: Options,
    replicates: range,
    computed: Computed,
    factors: Mapping[str, Any] | None = None,
) -> Result:
    """Some replicates as users get them, holding labels in place of any functions."""
    assert options.seed is not None
    until = options.until and tuple((str.__str__(goal), error) for goal, error in options.until)
    return Result(
        scenario,
        tuple(map(str.__str__, options.fusers)),
        tuple(map(str.__str__, options.metrics)),
        options.seed,
        len(replicates),
        options.bins,
        computed.values,
        computed.tally,
        factors or {},
        options.method,
        None if replicates.start else until,
        computed.ranks,
        replicates.start,
    )
