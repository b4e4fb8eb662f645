"""A results file as a lazy sequence."""

import contextlib
import html
import itertools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from .._analysis.bands import banded, in_order, scattered_factors
from .._analysis.estimates import Estimate, Moments, Sums
from .._analysis.pooling import FuserMeans
from .._analysis.result import Result, replicate_values, result_of
from .._analysis.stopping import next_count, standing
from .._base.checks import listed
from .._base.errors import InputError, printable
from .._base.files import checked_path
from .._base.limits import check_memory
from .._base.table import Row, Table, counted
from .._engine.compute import Computed
from .._rules.fuser import checked_fusers
from .._rules.metrics import measured
from .._simulation.study import length_text
from ..kernels._arrays import I64s
from .format import ROWS
from .header import read_header
from .reader import Reader, ReplacedError, Stored

if TYPE_CHECKING:
    import pandas
    import xarray

_SHOWN_ROWS = 20


class Results(Sequence[Result]):
    """The `Result` of each design point, in study order, read from the file when asked for.

    The file may be unfinished or still being written: each point then has the replicates
    committed so far, which may be none.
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

    @cached_property
    def _levels(self) -> list[dict[str, Any]]:
        return list(json.loads(f"[{','.join(self._stored.catalogue.factors)}]"))

    def __len__(self) -> int:
        return len(self._stored.catalogue.of_point)

    @overload
    def __getitem__(self, point: int) -> Result: ...
    @overload
    def __getitem__(self, point: slice) -> list[Result]: ...
    def __getitem__(self, point: int | slice) -> Result | list[Result]:
        if isinstance(point, slice):
            return [self[i] for i in range(len(self))[point]]
        return self.point(point)

    def point(self, point: int, *, most: int | None = None) -> Result:
        """`results[point]`, without its per-replicate rows if there are more than `most`."""
        stored, catalogue = self._stored, self._stored.catalogue
        index = int(catalogue.of_point[range(len(self))[point]])
        with self._open() as reader:
            seal, tally = reader.tally(index)
            done = seal["replicates"]
            wanted = most is None or done <= most
            values, ranks = (
                next(reader.rows(n, index, seal), None) if wanted else None for n in ROWS
            )
        scenario, factors = catalogue.scenario(index), json.loads(catalogue.factors[point])
        computed = Computed(values, tally, ranks)
        return result_of(scenario, stored.options, range(done), computed, factors)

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
        return self._stored.catalogue.models[self._stored.catalogue.of_point]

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
        options = self._stored.options
        if options.until:
            found = [
                (s.replicates, next_count(options, s.models, s.moments, s.replicates))
                for s in self._sums()
            ]
            done, wanted = map(sum, zip(*found, strict=True))
            return float(done / wanted)
        with self._open() as reader:
            return int(reader.done().sum()) / (len(self._stored.catalogue) * self.replicates)

    @property
    def complete(self) -> bool:
        """Whether the run has nothing left to do."""
        return self.progress == 1

    def _sums(self, indices: Iterable[int] | None = None) -> Iterator[Sums]:
        """The moments of some scenarios, by default all, without reading their rows."""
        options, models = self._stored.options, self._stored.catalogue.models
        with self._open() as reader:
            for index in range(len(models)) if indices is None else indices:
                seal, (moments,) = reader.sums(index, ("moments",))
                yield Sums.of(options, models.item(index), moments, seal["replicates"])

    def _standing(self, sums: Sums) -> dict[str, Any]:
        if not (until := self._stored.options.until):
            return {}
        found = standing(until, sums)
        return found._asdict() | {"capped": sums.replicates == self.replicates and not found.met}

    def precision(self) -> Table:
        """How far each point of a study with `until` has come.

        A row has the `goal` that the point is furthest from, the error `reached` and `wanted`, and
        whether the point is `capped`: stopped by `replicates`, short of that goal.
        """
        if not self._stored.options.until:
            raise InputError("this study has no until; summary() gives its standard errors")
        return Table(
            Row(
                self._levels[point], point=point, replicates=sums.replicates, **self._standing(sums)
            )
            for point, sums in enumerate(self._sums(self._stored.catalogue.of_point.tolist()))
        )

    @property
    def columns(self) -> list[str]:
        """The keys of `summary`'s rows."""
        capped = ["capped"] if self._stored.options.until else []
        return [*self.factors, "point", *Estimate._fields, "replicates", *capped]

    def rows(self) -> Iterator[Row]:
        """The rows of `summary` one at a time, for a study too large to hold as a table."""
        catalogue = self._stored.catalogue
        for point, sums in enumerate(self._sums(catalogue.of_point.tolist())):
            factors, last = json.loads(catalogue.factors[point]), {"replicates": sums.replicates}
            last |= {key: value for key, value in self._standing(sums).items() if key == "capped"}
            for estimate in sums.estimates():
                yield Row(factors, point=point, **estimate._asdict(), **last)

    def summary(self) -> Table:
        """Every point's `Result.summary`, with its position as `point`."""
        return Table(self.rows())

    def fuser_means(self, metric: str = "auc") -> FuserMeans:
        """One reading of a growing file, with `pooled`, `winners` and `correlations` that agree."""
        metric, stored = measured(metric, self.metrics), self._stored
        catalogue = stored.catalogue
        return FuserMeans(
            metric,
            stored.options,
            [Moments(sums, metric) if sums.replicates else None for sums in self._sums()],
            catalogue.of_point,
            self._levels,
            catalogue.positives / catalogue.observations,
            stored.published if metric == "auc" else {},
        )

    def _banded(self, metric: str) -> FuserMeans:
        ranges = scattered_factors([], self._stored.catalogue.ranges, ())
        return banded(self.fuser_means(metric), ranges)

    def pooled(self, by: str | Sequence[str] = (), *, metric: str = "auc") -> Table:
        """The fusers' means and differences, averaged over the points that share some levels.

        `by` names factors, or `prevalence`. Points that are the same scenario each count in the
        mean, but not as independent in its standard error. A range is pooled in up to six bands.
        """
        return in_order(self._banded(metric).pooled(by))

    def winners(self, by: str | Sequence[str] = "prevalence", *, metric: str = "auc") -> Table:
        """The best fuser among the points that share some levels, and its lead over the next.

        The lead is `clear` if it is more than twice its standard error, or with few replicates
        the equivalent from Student's t.
        """
        return in_order(self._banded(metric).winners(by))

    def correlations(self, *, metric: str = "auc") -> Table:
        """Each factor's correlation, over the points, with each mean difference between fusers.

        With one fuser it is with that fuser's mean. A factor that is not a number has a row for
        each of its levels.
        """
        return self.fuser_means(metric).correlations()

    def _each(self, rows: Callable[[Result], Iterable[Row]]) -> Table:
        """Some rows of each point that has begun, with its position."""
        return Table(
            Row(
                result.factors,
                point=point,
                **{k: v for k, v in row.items() if k not in row.factors},
            )
            for point, result in enumerate(self)
            if result.replicates
            for row in rows(result)
        )

    def probability(
        self,
        metric: Any,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        confidence: float = 0.95,
    ) -> Table:
        """Every point's `Result.probability`."""
        bounds = {"at_least": at_least, "at_most": at_most}
        return self._each(
            lambda result: result.probability(metric, confidence=confidence, **bounds)
        )

    def quantiles(self, metric: Any, levels: Any) -> Table:
        """Every point's `Result.quantiles`, with a row for each `ranker` and `level`."""
        label, levels = measured(metric, self.metrics), listed(levels)
        return self._each(
            lambda result: (
                Row(metric=label, ranker=ranker, level=level, quantile=value)
                for ranker, values in zip(
                    result.rankers, result.quantiles(label, levels).T, strict=True
                )
                for level, value in zip(levels, values.tolist(), strict=True)
            )
        )

    def crossover(
        self, fuser: Any, versus: Any, *, along: str = "prevalence", metric: str = "auc"
    ) -> Table:
        """Where the lead between two fusers changes hands, at each level of the other factors.

        A row has the `crossover`, its 95% interval from `low` to `high`, and the fusers that lead
        `below` and `above` it. There is one wherever a clear lead is followed by a clear opposite
        one. Other scattered factors are averaged over.
        """
        from .._analysis.crossover import crossover

        pair = known_fuser(fuser, self.fusers), known_fuser(versus, self.fusers)
        if pair[0] == pair[1]:
            raise InputError(f"fuser and versus are both {pair[0]}; choose two different fusers")
        return crossover(self.fuser_means(metric), pair, along, self.scattered)

    def to_frame(self, *, per_replicate: bool = False) -> "pandas.DataFrame":
        """The rows of `summary` as a tidy pandas frame.

        With `per_replicate`, the columns are the factors, point, replicate, metric, ranker and
        value.
        """
        from .._analysis.to_pandas import replicate_frame

        if not per_replicate:
            return self.summary().to_frame().reindex(columns=self.columns)
        if self._stored.options.kept.rows:
            rows = int(self.done @ (self.models + len(self.fusers))) * len(self.metrics)
            mend = "convert one design point at a time, or leave out per_replicate"
            check_memory(8 * (len(self.factors) + 10) * rows, mend)
        values = ((result.factors, replicate_values(result)) for result in self)
        return replicate_frame(values, self.metrics, int(self.models.max()), self.fusers, True)

    def to_xarray(self, *, per_replicate: bool = False) -> "xarray.Dataset":
        """A labelled Dataset with a dimension for each factor.

        It has `mean` and `se` by metric and ranker, `difference` and `difference_se` by metric,
        fuser and versus, `replicates` and `point`. `per_replicate` adds `value`. What the study
        lacks, or has not run yet, is NaN. Points that share all their levels lie along `repeat`.
        Points that form no grid lie along `point`, with their levels as coordinates.
        """
        from .._analysis.to_xarray import dataset

        catalogue = self._stored.catalogue
        crossed = (
            [] if catalogue.ranges else [f for f in self.factors if f not in catalogue.inferred]
        )
        longest = int(self.done.max()) if self._stored.options.until else self.replicates
        values = map(replicate_values, self) if per_replicate else None
        found = dataset(
            self, self._levels, int(self.models.max()), self.rows(), values, longest, crossed
        )
        return found.assign_attrs(study=self.study_text)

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
            f"({counted(len(self._stored.catalogue), 'scenario')}), "
            f"{length_text(self._stored.options, ' each')}, seed {self.seed}; {state}"
        )


def known_fuser(fuser: Any, labels: Sequence[str]) -> str:
    """The label of one of a study's fusers, however it is spelt."""
    label = fuser if fuser in labels else checked_fusers([fuser])[0].label
    if label not in labels:
        raise InputError(f"the study has no fuser {label!r}; choose from {', '.join(labels)}")
    return str(label)


def load(path: str | os.PathLike[str]) -> Results:
    """Open a results file, finished or not. Only its description is read now."""
    return Results(read_header(checked_path(path)))
