"""Run a study into a file: start it, resume it or extend it."""

import contextlib
import dataclasses
import itertools
import os
from pathlib import Path
from typing import Any

import numpy as np

from .._base import files
from .._base.checks import Progress, check_progress, truth
from .._base.errors import InputError
from .._base.files import check_apart, checked_output
from .._base.preparing import heard_by
from .._engine.constants import make_constants
from .._engine.options import Options, Relation
from .._model.scenario import Scenario
from .._simulation.executors import check_executor, workers_of
from .._simulation.rounds import Rounds
from .._simulation.study import Study, checked_study
from .._simulation.tasks import Dispatcher, affordable_threads, own_functions
from ..kernels._arrays import F64s, I64s
from . import disk, layout
from .copying import begun_in, copy_results
from .format import FORMAT_VERSION, part_lengths
from .header import has_additions, read_header
from .lock import exclusive
from .reader import Stored
from .results_file import Results
from .resume import relation
from .witness import witness
from .writer import Writer


@dataclasses.dataclass(frozen=True)
class _Job:
    study: Study
    options: Options
    dispatcher: Dispatcher
    progress: Progress | None

    def create(
        self,
        path: Path,
        carried: Stored | None = None,
        room: I64s | None = None,
        predecessor: Stored | None = None,
    ) -> Stored:
        """Put a new file at `path` in one step, with the results of `carried` in it.

        Given `room`, it is the same file to its readers. It keeps what users added to `carried`,
        or else to `predecessor`.
        """
        catalogue, draft = self.study._catalogue, files.beside(path, "draft")
        run = carried.file_id[:8] if carried and room is not None else os.urandom(8)
        if room is None:
            room = Rounds(catalogue, self.options).first()
            for index, (_, done) in begun_in(carried, catalogue).items() if carried else ():
                room[index] = max(room[index], done)
        if path.exists():
            disk.check_replaceable(path)
        try:
            new = layout.create(draft, self.study, self.options, room, run, predecessor or carried)
            if carried:
                with carried.open() as source, new.open("r+b") as target:
                    copy_results(source, target, self.options)
            files.publish(draft, path)
        finally:
            draft.unlink(missing_ok=True)
        return dataclasses.replace(new, path=path)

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
        disk.check_replaceable(path)
        if not extension.exists():
            return self.create(extension)
        mend = f"It is an unfinished extension of {path.name}; resume that run, or delete this file"
        return self.continued(read_header(extension), mend) or self.create(extension)

    def continued(self, stored: Stored, mend: str) -> Stored | None:
        """A file that describes this job, or None if it lacks some fusers or metrics."""
        found = relation(stored, self.study, self.options, mend)
        if found is Relation.MORE_COLUMNS:
            return None
        return stored if found is Relation.SAME else self.create(stored.path, stored)

    def fill(self, target: Stored, old: Stored | None) -> Stored:
        """Compute what `target` lacks, on the same draws as any results in `old`."""
        rounds = Rounds(target.catalogue, self.options)
        row = part_lengths(target.catalogue, self.options)["values"] if self.options.until else 0
        for turn in itertools.count():
            with target.open() as reader:
                done = reader.done()
                wanted = rounds.next(done, reader.moments)
                # The command line's bar also shows the error that has been reached.
                if self.options.until and (note := getattr(self.progress, "standing", None)):
                    note(rounds.furthest(done, reader.moments), int((done < wanted).sum()))
            finished = (done == wanted).all()
            if self.progress and not (finished and turn):
                self.progress(int(done.sum()), int(wanted.sum()))
            if finished:
                break
            cramped = (np.diff(target.starts["values"]) < row * wanted).any()
            if cramped or target.version < FORMAT_VERSION:
                target = self.create(target.path, target, wanted)
            self.advance(target, done, wanted, old)
        return target

    def advance(self, target: Stored, done: I64s, wanted: I64s, old: Stored | None) -> None:
        """Bring each scenario to the replicates that are wanted of it."""
        options, count, total = self.options, int(done.sum()), int(wanted.sum())
        earlier, own_code = begun_in(old, target.catalogue) if old else {}, own_functions(options)
        tabled = any(fuser._rule.tables for fuser in options.fusers)  # Only tables take long.
        with target.open("r+b") as reader:

            def constants(index: int, scenario: Scenario) -> F64s:
                if done[index]:
                    return reader.constants(index)
                scores = None
                if old and index in earlier:
                    with old.open() as source:
                        scores = source.constants(earlier[index][0])
                if not tabled:
                    return make_constants(scenario, options, scores)
                with heard_by(self.progress, count, total):
                    return make_constants(scenario, options, scores)

            writer = Writer(reader)
            try:
                with contextlib.closing(self.dispatcher.pieces(done, wanted, constants)) as pieces:
                    for index, (scenario, numbers, start, stop), computed in pieces:
                        if not start:
                            seen = (computed.tally, stop, options, scenario.models)
                            writer.begin(index, numbers, witness(*seen) if own_code else (0, 0))
                        writer.add(index, start, stop, computed)
                        count += stop - start
                        if self.progress:
                            self.progress(count, total)
            finally:
                writer.commit()

    def replace(self, path: Path, extension: Stored) -> Stored:
        """Put a finished extension in the place of the file that it extends."""
        old = read_header(path)
        if not has_additions(old):
            disk.check_replaceable(path)
            files.publish(extension.path, path)
            return dataclasses.replace(extension, path=path)
        new = self.create(path, extension, predecessor=old)
        extension.path.unlink()
        return new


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
    has none. More replicates, points, fusers or metrics, or a tighter `until`, extend it. Any
    other difference is refused. However a run ends, the file holds all but its latest tasks.

    Args:
        study: A `Study`, a study file or a shipped study's name.
        path: The results file.
        executor: A `concurrent.futures` executor or a Dask client. It is left running.
        overwrite: Whether to start again in place of an existing file.
        threads: How many to use without an executor; by default all cores.
        progress: Called with (replicates done, replicates in all), over distinct scenarios.
            With `until`, the second is what is known to be needed so far.
    """
    study, path = checked_study(study), checked_output(path)
    check_executor(executor)
    check_progress(progress)
    overwrite = truth("overwrite", overwrite)
    check_apart({"the results": path}, {"the study file": study._source})
    threads = affordable_threads(study._catalogue, study._options, threads)
    with exclusive(path), workers_of(executor, threads) as workers:
        old = None
        if path.exists() and not overwrite:
            try:
                old = read_header(path)
            except InputError as error:
                raise InputError(
                    f"{error}. To replace it, use --overwrite (overwrite=True)"
                ) from None
        options = study._options.seeded(old.options.seed if old else None)
        job = _Job(study, options, Dispatcher(study._catalogue, options, workers), progress)
        target = job.target(path, old)
        try:
            if target.path == path:
                return Results(job.fill(target, None))
            return Results(job.replace(path, job.fill(target, old)))
        except BaseException as error:
            error.add_note(f"The work so far is saved in {target.path}.")
            raise
