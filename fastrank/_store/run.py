"""Run a study into a file: start it, resume it or extend it."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._base import files
from .._base.checks import Progress, check_progress, truth
from .._base.errors import InputError
from .._base.files import check_apart, checked_output
from .._engine.compute import make_constants
from .._engine.options import Options
from .._model.scenario import Scenario, identity
from .._simulation.blocks import affordable_threads, computed_pieces, distinct_scenarios
from .._simulation.executors import check_executor
from .._simulation.study import Study, checked_study
from ..kernels._arrays import F64s
from . import disk, layout
from .reader import Stored, read_header
from .results_file import Results
from .resume import Relation, relation
from .writer import Writer


@dataclass(frozen=True)
class _Job:
    study: Study
    options: Options
    scenarios: list[Scenario]
    of_point: list[int]

    def relation_to(self, stored: Stored, mend: str) -> Relation:
        return relation(stored, self.study, self.options, self.scenarios, self.of_point, mend)

    def places_in(self, stored: Stored | None) -> dict[int, int]:
        """Where a file has those of this job's scenarios that it has begun."""
        if stored is None:
            return {}
        with stored.open() as reader:
            begun = {stored.definitions[i]: i for i in reader.done().nonzero()[0].tolist()}
        keys = (identity(scenario).encode() for scenario in self.scenarios)
        return {index: begun[key] for index, key in enumerate(keys) if key in begun}

    def create(self, path: Path, carried: Stored | None = None) -> Stored:
        """Put a new file at `path` in one step, with the results of `carried` in it."""
        draft = files.beside(path, "draft")
        try:
            layout.create(draft, self.study, self.options, self.scenarios, self.of_point)
            if carried:
                with carried.open() as source, read_header(draft).open("r+b") as target:
                    writer = Writer(target)
                    for index, place in self.places_in(carried).items():
                        writer.copy(index, source, place)
                    writer.commit()
            files.publish(draft, path)
        finally:
            draft.unlink(missing_ok=True)
        return read_header(path)

    def target(self, path: Path, old: Stored | None) -> Stored:
        """The file to fill: `path`, or one that will replace it once it holds as much."""
        extension = disk.extension_of(path)
        if old is None:
            fresh = self.create(path)
            extension.unlink(missing_ok=True)  # It was to follow the file that is now gone.
            return fresh
        mend = "Choose another file, or replace its results with --overwrite (overwrite=True)"
        if stored := self.continued(old, mend):
            return stored
        if not extension.exists():
            return self.create(extension)
        mend = f"It is an unfinished extension of {path.name}; resume that run, or delete this file"
        return self.continued(read_header(extension), mend) or self.create(extension)

    def continued(self, stored: Stored, mend: str) -> Stored | None:
        """A file made large enough for this job, or None if it lacks some fusers or metrics."""
        found = self.relation_to(stored, mend)
        if found is Relation.MORE_COLUMNS:
            return None
        return stored if found is Relation.SAME else self.create(stored.path, stored)

    def fill(
        self,
        target: Stored,
        old: Stored | None,
        executor: Any,
        threads: int,
        progress: Progress | None,
    ) -> None:
        """Compute what `target` lacks, on the same draws as any results in `old`."""
        with target.open() as reader:
            done = reader.done().tolist()
        count, total = sum(done), len(done) * self.options.replicates
        if progress:
            progress(count, total)
        if count == total:
            return
        earlier = self.places_in(old)
        with target.open("r+b") as reader:

            def constants(index: int) -> F64s:
                if done[index]:
                    return reader.constants(index)
                if old and index in earlier:
                    with old.open() as source:
                        numbers = source.constants(earlier[index])
                    return make_constants(self.scenarios[index], self.options, numbers)
                return make_constants(self.scenarios[index], self.options)

            writer = Writer(reader)
            pieces = computed_pieces(
                self.scenarios, done, self.options, constants, executor, threads
            )
            try:
                with contextlib.closing(pieces):
                    for index, piece, computed in pieces:
                        writer.add(index, piece.constants, piece.start, piece.stop, computed)
                        count += piece.stop - piece.start
                        if progress:
                            progress(count, total)
            finally:
                writer.commit()


def run(
    study: Study | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    executor: Any = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Results:
    """Simulate a study into an HDF5 file, in bounded memory, and load it.

    If the file holds part of the study, the run resumes it, with the file's seed if the study
    has none. More replicates, points, fusers or metrics extend it. Any other difference is
    refused. However a run ends, the file holds all but the last seconds of its work.

    Args:
        study: A `Study`, a study file or a shipped study's name.
        path: The results file.
        executor: A `concurrent.futures` executor or a Dask client. It is left running.
        overwrite: Whether to start again in place of an existing file.
        threads: How many to use without an executor; by default all cores.
        progress: Called with (replicates done, replicates in all), over distinct scenarios.
    """
    study, path = checked_study(study), checked_output(path)
    check_executor(executor)
    check_progress(progress)
    overwrite = truth("overwrite", overwrite)
    check_apart({"the results": path}, {"the study file": study._source})
    scenarios, of_point = distinct_scenarios(study)
    threads = affordable_threads(scenarios, study._options, threads)
    with disk.exclusive(path):
        old = None
        if path.exists() and not overwrite:
            try:
                old = read_header(path)
            except InputError as error:
                raise InputError(
                    f"{error}. To replace it, use --overwrite (overwrite=True)"
                ) from None
        job = _Job(
            study, study._options.seeded(old.options.seed if old else None), scenarios, of_point
        )
        target = job.target(path, old)
        replacing = target.path != path
        try:
            job.fill(target, old if replacing else None, executor, threads, progress)
        except (KeyboardInterrupt, OSError) as error:
            error.add_note(f"The work so far is saved in {target.path}.")
            raise
        if not replacing:
            return Results(target)
        files.publish(target.path, path)
        return Results(read_header(path))
