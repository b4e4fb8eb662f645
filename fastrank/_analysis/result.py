"""What a simulation of one scenario gives."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import listed, share
from .._base.errors import InputError
from .._base.table import Row, Table
from .._engine.bins import Bins, rank_edges
from .._engine.sums import Tally
from .._model.scenario import Scenario
from .._rules.metrics import checked_metric
from ..kernels._arrays import F64s, I64s
from ..kernels._pass.record import AUC_BINS
from .estimates import estimates, ranker_labels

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

    def __post_init__(self) -> None:
        for array in (self._values, *self._tally):
            if array is not None:
                array.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def rankers(self) -> tuple[str, ...]:
        """The labels of the models and then of the fusers."""
        return ranker_labels(self.scenario.models, self.fusers)

    def metric(self, label: str) -> F64s:
        """One metric for each replicate, as (replicates, rankers)."""
        label = checked_metric(label)
        if label not in self.metrics:
            raise InputError(f"{label} was not measured; ask for it with metrics=[{label!r}]")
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

    def auc_quantiles(self, levels: ArrayLike) -> F64s:
        """Quantiles of each ranker's AUC over the replicates, as (levels, rankers).

        With `keep="summary"` they come from a histogram, and are good to 0.0005.
        """
        wanted = [share("each level", level, zero=True, one=True) for level in listed(levels)]
        if not self.replicates:
            raise InputError("this design point has no replicates yet")
        if self._values is not None:
            return np.quantile(self.metric("auc"), wanted, axis=0, method="inverted_cdf")
        places = np.maximum(np.ceil(np.array(wanted) * self.replicates), 1)
        bins = [row.cumsum().searchsorted(places) for row in self._tally.histogram]
        return (np.array(bins, np.float64).T + 0.5) / AUC_BINS

    def summary(self) -> Table:
        """Every mean, and every paired difference between fusers, with its standard error."""
        rows = estimates(
            self._tally.moments, self.replicates, self.metrics, self.scenario.models, self.fusers
        )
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
        return f"{self.replicates:,} replicates of {self.scenario}, seed {self.seed}"

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.summary()!r}"


def replicate_values(result: Result) -> F64s:
    """Every kept number, as (replicates, metrics, rankers)."""
    return np.stack([result.metric(label) for label in result.metrics], axis=1)
