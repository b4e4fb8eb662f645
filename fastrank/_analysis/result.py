"""What a simulation of one scenario gives."""

import dataclasses
import html
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.bins import rank_edges
from .._base.checks import checked_fraction, listed, real
from .._base.errors import InputError
from .._base.table import Row, Table
from .._engine.compute import Computed
from .._engine.options import Options
from .._engine.sums import Tally, counts_exactly, histogram_density
from .._model.scenario import Scenario
from .._rules.metrics import measured, ranker_labels, ranker_place
from ..kernels._arrays import F64s, I64s
from ..kernels._pass.lattice import STREAMS
from .estimates import Estimates, probability_estimate
from .stopping import is_capped, standing

if TYPE_CHECKING:
    import pandas
    import xarray

#: A metric's label, or the user's own function that was measured.
MetricLike = str | Callable[..., float]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The replicates of one scenario, as `simulate` returns them. Its arrays are read-only.

    Attributes
    ----------
    scenario : Scenario
        What was simulated.
    factors : dict
        Its design point's levels, if it comes from a study.

    Examples
    --------
    >>> import fastrank as fr
    >>> result = fr.simulate(fr.Scenario(20, 980, auc=[0.9, 0.8]), 100, seed=1)
    >>> result.rankers
    ('model 1', 'model 2', 'min', 'avg', 'minavg')
    >>> result.metric("auc").shape
    (100, 5)
    """

    scenario: Scenario
    factors: Mapping[str, Any]
    _options: Options  # Its fusers and metrics are only labels.
    _numbers: range  # of its replicates
    _values: F64s | None
    _tally: Tally
    _ranks: NDArray[np.integer[Any]] | None  # doubled
    _timed_out: bool = False

    def __post_init__(self) -> None:
        for array in (self._values, self._ranks, *self._tally):
            if array is not None:
                array.setflags(write=False)

    def __reduce__(self) -> tuple[object, ...]:
        # An array forgets that it is read-only when it is pickled, so the result is made anew.
        return Result, tuple(getattr(self, each.name) for each in dataclasses.fields(self))

    @property
    def fusers(self) -> tuple[str, ...]:
        """The fusers' labels, in the order of their columns."""
        return self._options.fusers

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics' labels, of which `auc` is the first."""
        return self._options.metrics

    @property
    def rankers(self) -> tuple[str, ...]:
        """The names or labels of the models, and then those of the fusers."""
        return ranker_labels(self.scenario.models, self.fusers, self.scenario.names)

    @property
    def seed(self) -> int:
        """The integer that reproduces this result."""
        assert self._options.seed is not None
        return self._options.seed

    @property
    def method(self) -> str:
        """The method that drew the replicates, such as `"dense"` or `"lattice"`."""
        return str(self._options.method)

    @property
    def replicates(self) -> int:
        """How many replicates it holds."""
        return len(self._numbers)

    @property
    def _estimates(self) -> Estimates:
        return Estimates(self._options, self.scenario, self._tally.moments, self.replicates)

    @property
    def stream(self) -> I64s:
        """Each replicate's stream, as (replicates,). Only streams are independent of each other.

        A method that spreads its replicates evenly has 16. Otherwise each replicate is its own.
        """
        numbers, method = np.arange(self._numbers.start, self._numbers.stop), self._options.drawn
        return (
            numbers // method.bundle_size(self.scenario._outline) % STREAMS
            if method.evenly_spread
            else numbers
        )

    @property
    def freedom(self) -> int:
        """The degrees of freedom of each `se`, for Student's t: at most 15 on a lattice."""
        return self._estimates.freedom

    @property
    def capped(self) -> bool:
        """Whether it was cut short, by its `timeout` or by a cap on `until`'s replicates."""
        return self._timed_out or is_capped(self._estimates)

    @property
    def positive_ranks(self) -> F64s:
        """Each positive's midrank, as (replicates, rankers, positives). It needs `keep="ranks"`."""
        if self._ranks is None:
            raise InputError('the positives\' ranks were not kept; run with keep="ranks"')
        ranks = self._ranks / 2
        ranks.setflags(write=False)
        return ranks

    def metric(self, label: MetricLike) -> F64s:
        """One metric for each replicate.

        Parameters
        ----------
        label : str or function
            A metric that was measured.

        Returns
        -------
        ndarray of shape (replicates, rankers)
        """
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

    @property
    def _has_counts(self) -> bool:
        return self._options.bins != "none"

    def _counts(self) -> I64s:
        if not self._has_counts:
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
        return rank_edges(self._options.bins, self.scenario.observations)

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

    def _check_begun(self) -> None:
        if not self.replicates:
            raise InputError("this design point has no replicates yet")

    def rank_quantiles(self, levels: ArrayLike = (0.5, 0.9)) -> F64s:
        """The ranks within which given shares of the positives lie, over all replicates.

        With `keep="ranks"` they come from the kept ranks. Otherwise they come from the rank
        histograms, and are interpolated within a bin that holds several ranks.

        Parameters
        ----------
        levels : float or array_like
            Shares of the positives, such as 0.5 for the median rank.

        Returns
        -------
        ndarray of shape (levels, rankers)
            The models come first. The fusers follow if their ranks were counted or kept.

        Examples
        --------
        >>> import fastrank as fr
        >>> result = fr.simulate(fr.Scenario(20, 980, auc=[0.9, 0.5]), 5000, seed=1)
        >>> result.rank_quantiles(0.5).round(-1)
        array([[ 40., 500.]])
        """
        shares = _checked_levels(levels)
        self._check_begun()
        if self._ranks is not None:
            return np.asarray(np.quantile(self._ranks, shares, (0, 2), method="inverted_cdf") / 2)
        edges, columns = self.rank_edges, []
        wanted = np.maximum(shares * self.replicates * self.scenario.positives, 1)
        for counts in self._counts():
            totals = counts.cumsum()
            bins = totals.searchsorted(wanted)
            into_bin = 1 - (totals[bins] - wanted) / counts[bins]
            columns.append(edges[bins] - 1 + np.ceil(into_bin * np.diff(edges)[bins]))
        return np.column_stack(columns)

    def _histogram(self, label: str) -> tuple[I64s, float]:
        """A metric's (rankers, bins) counts, and the bins for each of its units."""
        count, density = len(self.rankers), histogram_density(label, self.scenario.positives)
        counts = self._tally.histogram[count * self.metrics.index(label) :][:count]
        if not density or counts.sum() != count * self.replicates:
            raise InputError(f'these results hold no histogram of {label}; run with keep="all"')
        return counts, density

    def quantiles(self, metric: MetricLike, levels: ArrayLike) -> F64s:
        """Quantiles of each ranker's metric over the replicates.

        With `keep="summary"` they come from a histogram, and are good to 1/2000 of the metric's
        range. Your own metric has no range, and so no histogram.

        Parameters
        ----------
        metric : str or function
            A metric that was measured.
        levels : float or array_like
            Probabilities, from 0 to 1.

        Returns
        -------
        ndarray of shape (levels, rankers)
        """
        shares, label = _checked_levels(levels), measured(metric, self.metrics)
        self._check_begun()
        if self._values is not None:
            return np.quantile(self.metric(label), shares, axis=0, method="inverted_cdf")
        counts, density = self._histogram(label)
        places = np.maximum(np.ceil(shares * self.replicates), 1)
        bins = np.array([row.cumsum().searchsorted(places) for row in counts], np.float64).T
        return (bins + (0 if counts_exactly(label, self.scenario.positives) else 0.5)) / density

    def auc_quantiles(self, levels: ArrayLike) -> F64s:
        """The `quantiles` of the AUC.

        Parameters
        ----------
        levels : float or array_like
            Probabilities, from 0 to 1.

        Returns
        -------
        ndarray of shape (levels, rankers)
        """
        return self.quantiles("auc", levels)

    def _shares(
        self, hits: NDArray[np.bool_], confidence: float
    ) -> list[tuple[float, float, float, float]]:
        """Each column's `probability_estimate`, given whether each replicate counts."""
        method = self._options.drawn
        streams = self.stream if method.evenly_spread else np.zeros(self.replicates, np.int64)
        totals, independent = (
            np.bincount(streams, minlength=STREAMS if method.evenly_spread else 1).tolist(),
            self.replicates / method.bundle_size(self.scenario._outline),
        )
        counts = (np.bincount(streams[column], minlength=len(totals)).tolist() for column in hits.T)
        return [probability_estimate(own, totals, independent, confidence) for own in counts]

    def probability(
        self,
        metric: MetricLike,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        confidence: float = 0.95,
    ) -> Table:
        """Each ranker's chance that one sample's metric lies within some bounds.

        With `keep="summary"` only counts such as `hits@50` can be asked about.

        Parameters
        ----------
        metric : str or function
            A metric that was measured.
        at_least, at_most : float, optional
            The bounds, which are included. Give one or both.
        confidence : float
            The level of the interval.

        Returns
        -------
        Table
            A row has the `ranker`, its `probability`, that estimate's `se`, and an interval from
            `low` to `high`.
        """
        label = measured(metric, self.metrics)
        confidence = checked_fraction("confidence", confidence)
        self._check_begun()
        if at_least is None and at_most is None:
            raise InputError("give at_least, at_most or both")
        low = -math.inf if at_least is None else real("at_least", at_least)
        high = math.inf if at_most is None else real("at_most", at_most)
        if low > high:
            raise InputError(f"at_least is {low}, which is above at_most, {high}")
        about_counts = counts_exactly(label, self.scenario.positives) and all(
            bound is None or bound % 1 == 0 for bound in (at_least, at_most)
        )
        low, high = low - 1e-14 * abs(low), high + 1e-14 * abs(high)  # A value may be rounded.
        if self._values is None and about_counts and not self._options.drawn.evenly_spread:
            histogram, density = self._histogram(label)
            values, total = np.arange(histogram.shape[1]) / density, self.replicates
            hits = histogram[:, (low <= values) & (values <= high)].sum(1).tolist()
            found = [probability_estimate([each], [total], total, confidence) for each in hits]
        else:
            values = self.metric(label)
            found = self._shares((low <= values) & (values <= high), confidence)
        return Table(
            Row(self.factors, metric=label, ranker=ranker, probability=p, se=se, low=a, high=b)
            for ranker, (p, se, a, b) in zip(self.rankers, found, strict=True)
        )

    def summary(self) -> Table:
        """Every mean, and every paired difference between fusers, with its standard error.

        Returns
        -------
        Table
            A row has the `metric`, `ranker`, `mean`, `se` and `replicates`. If it has a `versus`,
            its mean is the ranker's less that fuser's.
        """
        count = self.replicates
        return Table(Row(self.factors, **e._asdict(), replicates=count) for e in self._estimates)

    def to_frame(self, *, per_replicate: bool = False) -> "pandas.DataFrame":
        """The rows of `summary` as a tidy pandas frame.

        Parameters
        ----------
        per_replicate : bool
            Whether to give every replicate's values in place of their means. The columns are
            then the factors, replicate, metric, ranker and value.

        Returns
        -------
        pandas.DataFrame
        """
        from .to_pandas import replicate_frame

        if not per_replicate:
            return self.summary().to_frame()
        values = [(self.factors, self.rankers, replicate_values(self))]
        return replicate_frame(values, self.metrics, self.rankers, False)

    def to_xarray(self, *, per_replicate: bool = False) -> "xarray.Dataset":
        """As `Results.to_xarray`, with one level of each factor, and with any rank counts.

        Parameters
        ----------
        per_replicate : bool
            Whether to add every replicate's `value`.

        Returns
        -------
        xarray.Dataset
        """
        from .to_xarray import add_counts, dataset

        values = [replicate_values(self)] if per_replicate else None
        found = dataset(self._options, [self.factors], [self.rankers], self.summary(), values)
        if self._has_counts:
            add_counts(found, [self])
            for name in "positive_counts", "negative_counts":
                found[name] = found[name].squeeze(found["replicates"].dims, drop=True)
        return found.assign_attrs(method=self.method)

    def _heading(self) -> str:
        heading = (
            f"{self.replicates:,} {self.method} replicates of {self.scenario}, seed {self.seed}"
        )
        if self._timed_out:
            heading += "; stopped at its timeout"
        elif self.capped:
            goal, reached, wanted = standing(self._estimates)
            heading += f"; stopped short of until: {goal} has reached {reached:.2g}, not {wanted:g}"
        return heading

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self._heading())}</p>{self.summary()._repr_html_()}"

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.summary()!r}"


def _checked_levels(levels: ArrayLike) -> F64s:
    return np.array(
        [checked_fraction("each level", x, zero=True, one=True) for x in listed(levels)]
    )


def known_ranker(ranker: object, labels: Sequence[str], kind: str = "ranker") -> str:
    """The one among some labels that a model or a fuser has, however it is spelt."""
    return str(labels[ranker_place(ranker, labels, kind=kind)])


def place_of(ranker: object, result: Result) -> int:
    """Where a model or a fuser stands among a result's rankers."""
    return ranker_place(ranker, result.rankers, result.scenario.models)


def replicate_values(result: Result) -> F64s:
    """Every kept number, as (replicates, metrics, rankers)."""
    return np.stack([result.metric(label) for label in result.metrics], axis=1)


def result_of(
    scenario: Scenario,
    options: Options,
    replicates: range,
    computed: Computed,
    factors: Mapping[str, Any] | None = None,
    timed_out: bool = False,
) -> Result:
    """Some replicates as users get them, holding labels in place of any functions."""
    labels: dict[str, Any] = {
        "fusers": tuple(map(str.__str__, options.fusers)),
        "metrics": tuple(map(str.__str__, options.metrics)),
        "until": options.until and tuple((str.__str__(goal), x) for goal, x in options.until),
    }
    return Result(
        scenario, factors or {}, options.changed(**labels), replicates, *computed, timed_out
    )
