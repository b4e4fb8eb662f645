"""A results file as a lazy sequence."""

import contextlib
import copy
import html
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from ._analysis.bands import scattered_factors
from ._analysis.estimates import Estimate, Estimates
from ._analysis.pooling import FuserMeans, size_levels
from ._analysis.result import MetricLike, Result, known_ranker, replicate_values, result_of
from ._analysis.stopping import is_capped, next_count, standing
from ._base.checks import listed
from ._base.errors import InputError, printable
from ._base.files import checked_path
from ._base.limits import check_memory
from ._base.table import Row, Table, counted
from ._engine.compute import Computed
from ._rules.metrics import checked_metric, direction, measured, ranker_labels
from ._simulation.study import length_text, skipped_text
from ._store.format import ROWS
from ._store.header import read_header
from ._store.reader import Reader, ReplacedError, Stored
from .kernels._arrays import I64s

if TYPE_CHECKING:
    import pandas
    import xarray

_SHOWN_ROWS = 20


class Results(Sequence[Result]):
    """The `Result` of each design point, in study order, read from the file when asked for.

    `run` and `load` return it. The file may be unfinished or still being written: each point then
    has the replicates committed so far, which may be none.

    Examples
    --------
    >>> import tempfile
    >>> import fastrank as fr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     results = fr.run("figure5", f"{folder}/figure5.h5")
    ...     print(len(results), results[0].factors)
    6 {'auc': 0.5}
    """

    def __init__(self, stored: Stored) -> None:
        self._stored = stored

    @contextlib.contextmanager
    def _open(self) -> Iterator[Reader]:
        """Open the file, and follow it if its run has only moved it to one with more room."""
        with contextlib.ExitStack() as stack:
            while True:
                try:
                    reader = stack.enter_context(self._stored.open())
                    break
                except ReplacedError:
                    successor = read_header(self.path)
                    if successor.file_id[:8] != self._stored.file_id[:8]:
                        raise
                    self._stored = successor
            yield reader

    @property
    def _levels(self) -> list[dict[str, Any]]:
        return self._stored.catalogue.factors

    def __len__(self) -> int:
        return len(self._levels)

    @overload
    def __getitem__(self, point: int) -> Result: ...
    @overload
    def __getitem__(self, point: slice) -> list[Result]: ...
    def __getitem__(self, point: int | slice) -> Result | list[Result]:
        if isinstance(point, slice):
            return [self[i] for i in range(len(self))[point]]
        return self.point(point)

    def point(self, point: int, *, most: int | None = None) -> Result:
        """One design point's result, as `results[point]`.

        Parameters
        ----------
        point : int
            Its position in the study.
        most : int, optional
            If it has more replicates than this, its per-replicate rows are not read.

        Returns
        -------
        Result
        """
        catalogue = self._stored.catalogue
        index = int(catalogue.of_point[range(len(self))[point]])
        with self._open() as reader:
            seal, tally = reader.tally(index)
            done = seal["replicates"]
            wanted = most is None or done <= most
            values, ranks = (
                next(reader.rows(name, index, seal), None) if wanted else None for name in ROWS
            )
        scenario, factors = catalogue.scenario(index), copy.deepcopy(self._levels[point])
        computed = Computed(values, tally, ranks)
        return result_of(scenario, self._stored.settled[index], range(done), computed, factors)

    @property
    def path(self) -> Path:
        """The file."""
        return self._stored.path

    @property
    def fusers(self) -> tuple[str, ...]:
        """The fusers' labels."""
        return self._stored.options.fusers

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics' labels."""
        return self._stored.options.metrics

    @property
    def seed(self) -> int:
        """The seed of the run."""
        return int(self._stored.recorded["seed"])

    @property
    def replicates(self) -> int:
        """The replicates that each point has once the run is complete; with `until`, the most."""
        return self._stored.options.replicates

    @property
    def study_text(self) -> str:
        """The study file. `seed` and `replicates` here say what was really run."""
        return self._stored.text

    @property
    def options(self) -> dict[str, Any]:
        """The options that were run with, as a study file would give them."""
        return self._stored.options.stored()

    @property
    def versions(self) -> dict[str, Any]:
        """The versions of the random stream and of the libraries that made the file."""
        return {"random stream": self._stored.stream_version, **self._stored.library_versions}

    @property
    def models(self) -> I64s:
        """Each point's number of models."""
        catalogue = self._stored.catalogue
        return np.array([sizes.models for sizes in catalogue.sizes])[catalogue.of_point]

    @property
    def _rankers(self) -> list[tuple[str, ...]]:
        """Each point's."""
        catalogue = self._stored.catalogue
        labels = [ranker_labels(each.models, self.fusers, each.names) for each in catalogue.sizes]
        return [labels[index] for index in catalogue.of_point]

    @cached_property
    def methods(self) -> list[str]:
        """The method that draws each point's replicates."""
        return [str(self._stored.settled[i].method) for i in self._stored.catalogue.of_point]

    @property
    def skipped(self) -> int:
        """How many cells of the design were impossible, and so are not among the points."""
        return self._stored.catalogue.skipped

    @property
    def done(self) -> I64s:
        """The replicates that each point has now."""
        with self._open() as reader:
            return reader.done()[self._stored.catalogue.of_point]

    @cached_property
    def factors(self) -> dict[str, list[Any]]:
        """Each factor's levels, in order of first use."""
        levels: dict[str, dict[str, Any]] = {}
        for point in self._levels:
            for name, level in point.items():
                levels.setdefault(name, {}).setdefault(repr(level), level)
        return {name: list(found.values()) for name, found in levels.items()}

    @cached_property
    def scattered(self) -> list[str]:
        """The factors that form no grid: ranges, and those of a list of unrelated scenarios."""
        catalogue = self._stored.catalogue
        return scattered_factors(self._levels, catalogue.ranges, catalogue.inferred)

    @property
    def progress(self) -> float:
        """The share of all replicates that the file holds now.

        With `until` it is the share of those that are known to be needed so far.
        """
        if not self._stored.options.until:
            with self._open() as reader:
                return int(reader.done().sum()) / (len(self._stored.catalogue) * self.replicates)
        found = list(self._estimates())
        wanted = sum(next_count(e.options, e.sizes, e.moments, e.replicates) for e in found)
        return sum(e.replicates for e in found) / wanted

    @property
    def complete(self) -> bool:
        """Whether the run has nothing left to do."""
        return self.progress == 1

    def _estimates(self, indices: Iterable[int] | None = None) -> Iterator[Estimates]:
        """Those of some scenarios, by default all, without reading their rows."""
        settled, sizes = self._stored.settled, self._stored.catalogue.sizes
        with self._open() as reader:
            for index in range(len(sizes)) if indices is None else indices:
                seal, (moments,) = reader.sums(index, ("moments",))
                yield Estimates(settled[index], sizes[index], moments, seal["replicates"])

    def precision(self) -> Table:
        """How far each point of a study with `until` has come.

        Returns
        -------
        Table
            A row has the `goal` that the point is furthest from, the error `reached` and `wanted`,
            and whether the point is `capped`: stopped by `replicates`, short of that goal.
        """
        if not self._stored.options.until:
            raise InputError("this study has no until; summary() gives its standard errors")
        table = Table()
        for point, own in enumerate(self._estimates(self._stored.catalogue.of_point.tolist())):
            state = standing(own)._asdict() | self._state(own)
            table.append(Row(self._levels[point], point=point, replicates=own.replicates, **state))
        return table

    @cached_property
    def _shows_methods(self) -> bool:
        """Whether rows name their method, as they do if some scenario has an unusual one."""
        return len(set(self.methods)) > 1 or "thinned" in self.methods

    def _state(self, estimates: Estimates) -> dict[str, Any]:
        """The last entries of a point's rows, which not every study needs."""
        state: dict[str, Any] = {}
        if estimates.options.until:
            state["capped"] = is_capped(estimates)
        if self._shows_methods:
            state["method"] = estimates.options.method
        return state

    @property
    def columns(self) -> list[str]:
        """The keys of `summary`'s rows."""
        (first,) = self._estimates([0])
        names = "point", *Estimate._fields, "replicates", *self._state(first)
        return list(Row(self.factors, **dict.fromkeys(names)))

    def rows(self) -> Iterator[Row]:
        """The rows of `summary` one at a time, for a study too large to hold as a table.

        Returns
        -------
        iterator of Row
        """
        for point, own in enumerate(self._estimates(self._stored.catalogue.of_point.tolist())):
            last = {"replicates": own.replicates} | self._state(own)
            for estimate in own:
                yield Row(self._levels[point], point=point, **estimate._asdict(), **last)

    def summary(self) -> Table:
        """Every point's `Result.summary`.

        Returns
        -------
        Table
            Each row also has the point's position as `point`. With `until` it says whether the
            point is `capped`, and it names the `method` if the study mixes methods or thins.
        """
        return Table(self.rows())

    def fuser_means(self, metric: MetricLike = "auc") -> FuserMeans:
        """Read a growing file once, so that several tables agree.

        Parameters
        ----------
        metric : str or function
            A metric that was measured.

        Returns
        -------
        object
            It has the methods `pooled(by)`, `winners(by)` and `correlations()`.
        """
        label, stored = measured(metric, self.metrics), self._stored
        return FuserMeans(
            metric=label,
            direction=min(direction(label), direction(checked_metric(metric))),
            options=stored.options,
            estimates=list(self._estimates()),
            of_point=stored.catalogue.of_point,
            factors=self._levels,
            sizes=list(map(size_levels, stored.catalogue.sizes)),
            published=stored.published if label == "auc" else {},
            scattered=self.scattered,
        )

    def _with_ranges_in_bands(self, metric: MetricLike, by: str | Sequence[str]) -> FuserMeans:
        ranges = scattered_factors([], self._stored.catalogue.ranges, ())
        return replace(self.fuser_means(metric), scattered=ranges).banded(by)

    def pooled(self, by: str | Sequence[str] = (), *, metric: MetricLike = "auc") -> Table:
        """The fusers' means and differences, averaged over the points that share some levels.

        Points that are the same scenario each count in the mean, but not as independent in its
        standard error. A range is pooled in up to six bands.

        Parameters
        ----------
        by : str or list of str
            Factors. `observations`, `prevalence`, `positives` and `negatives` always serve.
        metric : str or function
            A metric that was measured.

        Returns
        -------
        Table
            A row has the levels, `ranker`, `versus`, `mean`, `se` and its number of `points`.
        """
        return self._with_ranges_in_bands(metric, by).pooled(by)

    def winners(
        self, by: str | Sequence[str] = "prevalence", *, metric: MetricLike = "auc"
    ) -> Table:
        """The best fuser among the points that share some levels, and its lead over the next.

        A winner is `clear` if it beats every other fuser by more than chance explains. The test
        allows for the number of rows, so that the table holds any false `clear` with a chance of
        at most 5%.

        Parameters
        ----------
        by : str or list of str
            Factors, as for `pooled`.
        metric : str or function
            A metric that was measured.

        Returns
        -------
        Table
            A row has the levels, the `winner` with its `mean` and `se`, the `runner_up`, the `lead`
            with its `lead_se`, whether it is `clear`, and its number of `points`.
        """
        return self._with_ranges_in_bands(metric, by).winners(by)

    def correlations(self, *, metric: MetricLike = "auc") -> Table:
        """Each factor's correlation, over the points, with each mean difference between fusers.

        With one fuser it is with that fuser's mean.

        Parameters
        ----------
        metric : str or function
            A metric that was measured.

        Returns
        -------
        Table
            A factor that is not a number has a row for each of its levels.
        """
        return self.fuser_means(metric).correlations()

    def _of_each_point(self, rows: Callable[[Result], Iterable[dict[str, Any]]]) -> Table:
        return Table(
            Row(result.factors, point=point, **row)
            for point, result in enumerate(self)
            if result.replicates
            for row in rows(replace(result, factors={}))
        )

    def probability(
        self,
        metric: MetricLike,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        confidence: float = 0.95,
    ) -> Table:
        """Every point's `Result.probability`.

        Parameters
        ----------
        metric : str or function
            A metric that was measured.
        at_least, at_most : float, optional
            The bounds, which are included. Give one or both.
        confidence : float
            The level of the intervals.

        Returns
        -------
        Table
        """
        asked = {"at_least": at_least, "at_most": at_most, "confidence": confidence}
        return self._of_each_point(lambda result: result.probability(metric, **asked))  # type: ignore[arg-type]

    def quantiles(self, metric: MetricLike, levels: ArrayLike) -> Table:
        """Every point's `Result.quantiles`.

        Parameters
        ----------
        metric : str or function
            A metric that was measured.
        levels : float or array_like
            Probabilities, from 0 to 1.

        Returns
        -------
        Table
            It has a row for each point, `ranker` and `level`, with the `quantile`.
        """
        label, shares = measured(metric, self.metrics), listed(levels)
        return self._of_each_point(
            lambda result: (
                {"metric": label, "ranker": ranker, "level": level, "quantile": value}
                for ranker, own in zip(
                    result.rankers, result.quantiles(label, shares).T, strict=True
                )
                for level, value in zip(shares, own.tolist(), strict=True)
            )
        )

    def rank_quantiles(self, levels: ArrayLike = (0.5, 0.9)) -> Table:
        """Every point's `Result.rank_quantiles`.

        Parameters
        ----------
        levels : float or array_like
            Shares of the positives, such as 0.5 for the median rank.

        Returns
        -------
        Table
            It has a row for each point, `ranker` and `level`, with the `rank`.
        """
        shares = listed(levels)
        return self._of_each_point(
            lambda result: (
                {"ranker": ranker, "level": level, "rank": int(rank) if rank % 1 == 0 else rank}
                for ranker, own in zip(
                    result.rankers, result.rank_quantiles(shares).T, strict=False
                )
                for level, rank in zip(shares, own.tolist(), strict=True)
            )
        )

    def crossover(
        self, fuser: str, versus: str, *, along: str = "prevalence", metric: MetricLike = "auc"
    ) -> Table:
        """Where the lead between two fusers changes hands, at each level of the other factors.

        There is a row wherever a clear lead is followed by a clear opposite one. Other scattered
        factors are averaged over.

        Parameters
        ----------
        fuser, versus : str or Fuser
            Two of the study's fusers.
        along : str
            A factor whose levels are numbers.
        metric : str or function
            A metric that was measured.

        Returns
        -------
        Table
            A row has the `crossover`, its 95% interval from `low` to `high`, and the fusers that
            lead `below` and `above` it.
        """
        from ._analysis.crossover import crossover

        return crossover(self.fuser_means(metric), fuser_pair(fuser, versus, self.fusers), along)

    def to_frame(self, *, per_replicate: bool = False) -> "pandas.DataFrame":
        """The rows of `summary` as a tidy pandas frame.

        Parameters
        ----------
        per_replicate : bool
            Whether to give every replicate's values in place of their means. The columns are
            then the factors, point, replicate, metric, ranker and value.

        Returns
        -------
        pandas.DataFrame
        """
        from ._analysis.to_pandas import replicate_frame
        from ._analysis.to_xarray import every_ranker

        if not per_replicate:
            return self.summary().to_frame().reindex(columns=self.columns)
        if self._stored.options.kept.rows:
            rows = int(self.done @ (self.models + len(self.fusers))) * len(self.metrics)
            advice = "convert one design point at a time, or leave out per_replicate"
            check_memory(8 * (len(self.factors) + 10) * rows, advice)
        values = ((result.factors, result.rankers, replicate_values(result)) for result in self)
        return replicate_frame(values, self.metrics, every_ranker(self._rankers, self.fusers), True)

    def to_xarray(self, *, per_replicate: bool = False, counts: bool = False) -> "xarray.Dataset":
        """A labelled Dataset with a dimension for each factor.

        What the study lacks, or has not run yet, is NaN. Points that share all their levels lie
        along `repeat`. Points that form no grid lie along `point`, with their levels as
        coordinates.

        Parameters
        ----------
        per_replicate : bool
            Whether to add every replicate's `value`.
        counts : bool
            Whether to add `positive_counts` and `negative_counts`, by ranker and by the `rank` at
            which each bin starts. If the points' bins differ, they lie along `bin`.

        Returns
        -------
        xarray.Dataset
            It has `mean` and `se` by metric and ranker, `difference` and `difference_se` by
            metric, fuser and versus, and each point's `replicates` and position, `point`.
        """
        from ._analysis.to_xarray import add_counts, dataset

        options, catalogue = self._stored.options, self._stored.catalogue
        crossed = [] if catalogue.ranges else self.factors.keys() - set(catalogue.inferred)
        longest = int(self.done.max()) if options.until else self.replicates
        values = map(replicate_values, self) if per_replicate else None
        found = dataset(options, self._levels, self._rankers, self.rows(), values, longest, crossed)
        if counts:
            add_counts(found, self)
        return found.assign_attrs(
            study=self.study_text, method=", ".join(dict.fromkeys(self.methods))
        )

    def _repr_html_(self) -> str:
        if len(self) > 1 and len(self.fusers) > 1:
            title, table = "The best fuser at each class balance, by mean AUC", self.winners()
        else:
            title = f"The summary, up to its first {_SHOWN_ROWS} rows"
            table = Table(itertools.islice(self.rows(), _SHOWN_ROWS))
        return f"<p>{html.escape(repr(self))}</p><p>{title}:</p>{table._repr_html_()}"

    def __repr__(self) -> str:
        progress = self.progress
        state = "complete" if progress == 1 else f"incomplete, {int(progress * 1000) / 10}% done"
        if self._stored.options.until and (capped := sum(row.capped for row in self.precision())):
            state += f"; {counted(capped, 'point')} stopped short at the cap"
        return (
            f"{printable(self.path.name)}: {counted(len(self), 'design point')} "
            f"({counted(len(self._stored.catalogue), 'scenario')}){skipped_text(self.skipped)}, "
            f"{length_text(self._stored.options, ' each')}, seed {self.seed}, "
            f"{methods_text(self.methods)}; {state}"
        )


def methods_text(methods: Sequence[str]) -> str:
    """Which methods some points have."""
    if len(set(methods)) == 1:
        return f"method {methods[0]}"
    each = (
        f"{name} for {counted(methods.count(name), 'point')}" for name in dict.fromkeys(methods)
    )
    return f"method {' and '.join(each)}"


def fuser_pair(fuser: object, versus: object, labels: Sequence[str]) -> tuple[str, str]:
    """The labels of two different fusers of a study, however they are spelt."""
    first, second = (known_ranker(each, labels, "fuser") for each in (fuser, versus))
    if first == second:
        raise InputError(f"fuser and versus are both {first}; choose two different fusers")
    return first, second


def load(path: str | os.PathLike[str]) -> Results:
    """Open a results file, finished or not. Only its description is read now.

    Parameters
    ----------
    path : str or path
        A file that `run` wrote, with this or an earlier version of fastrank.

    Returns
    -------
    Results

    Examples
    --------
    >>> import tempfile
    >>> import fastrank as fr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = fr.run("figure5", f"{folder}/figure5.h5").path
    ...     print(load(path).complete)
    True
    """
    return Results(read_header(checked_path(path)))
