"""Run a study into a file: start it, resume it or extend it."""

import contextlib
import dataclasses
import itertools
import os
from pathlib import Path

import numpy as np

from ._analysis.estimates import Estimates
from ._base import files
from ._base.checks import Progress, check_progress, truth
from ._base.errors import InputError
from ._base.preparing import heard_by
from ._engine.constants import make_constants
from ._engine.options import Options, Relation
from ._results import Results
from ._simulation.executors import Executor, check_executor, workers_of
from ._simulation.rounds import Rounds
from ._simulation.study import Study, checked_study
from ._simulation.tasks import Dispatcher, affordable_threads, own_functions
from ._store import disk, layout
from ._store.additions import has_additions
from ._store.format import FORMAT_VERSION
from ._store.header import read_header
from ._store.lock import exclusive
from ._store.own_code import fingerprint
from ._store.reader import Stored
from ._store.resume import begun_in, copy_results, is_outdated, relation, settled_options
from ._store.writer import Writer
from .kernels._arrays import F64s, I64s


@dataclasses.dataclass(frozen=True)
class _Job:
    """One call of `run`."""

    path: Path
    study: Study
    options: Options
    settled: list[Options]  # each scenario's, with its method and its bins
    dispatcher: Dispatcher
    progress: Progress | None

    def create(
        self,
        path: Path,
        results_of: Stored | None = None,
        additions_of: Stored | None = None,
        room: I64s | None = None,
    ) -> Stored:
        """Put a new file at `path` in one step, with some file's results and users' additions.

        Given `room` for each scenario's rows, its readers take it for the same file as before.
        """
        catalogue, draft = self.study._catalogue, files.beside(path, "draft")
        run_id = results_of.file_id[:8] if results_of and room is not None else os.urandom(8)
        if room is None:
            room = Rounds(catalogue, self.settled).first
            for index, (_, done) in begun_in(results_of, catalogue).items() if results_of else ():
                room[index] = max(room[index], done)
        if path.exists():
            disk.check_replaceable(path)
        try:
            with disk.new_draft(draft, self.path) as file:
                new = layout.create(
                    file, self.study, self.options, self.settled, room, run_id, additions_of
                )
            if results_of:
                with results_of.open() as source, new.open("r+b") as target:
                    copy_results(source, target, bool(own_functions(self.options)))
            files.publish(draft, path)
        finally:
            draft.unlink(missing_ok=True)
        return dataclasses.replace(new, path=path)

    def target(self, old: Stored | None) -> Stored:
        """The file to fill: the one asked for, or an extension that will replace it when done."""
        extension = disk.extension_of(self.path)
        if old is None:
            fresh = self.create(self.path)
            extension.unlink(missing_ok=True)  # It was to follow the file that is now gone.
            return fresh
        advice = "Choose another file, or replace its results with --overwrite (overwrite=True)"
        if stored := self.continued(old, advice):
            return stored
        disk.check_replaceable(self.path)
        if extension.exists():
            disk.restrict_like(extension, self.path)
            advice = (
                f"It is an unfinished extension of {self.path.name}; resume that run, or delete "
                "this file"
            )
            if stored := self.continued(read_header(extension), advice):
                return stored
        # Additions that cannot be carried over are refused now, before any work.
        return self.create(extension, additions_of=old)

    def continued(self, stored: Stored, advice: str) -> Stored | None:
        """A file that describes this job, or None if its draws have to be measured again."""
        found = relation(stored, self.study, self.options, self.settled, advice)
        if found is Relation.MORE_COLUMNS:
            return None
        if is_outdated(stored) and not (found is Relation.SAME and Results(stored).complete):
            return None
        return stored if found is Relation.SAME else self.create(stored.path, stored, stored)

    def fill(self, target: Stored, old: Stored | None) -> Stored:
        """Compute what `target` lacks, on the same draws as any results in `old`."""
        catalogue = self.study._catalogue
        rounds = Rounds(catalogue, self.settled)
        rankers = np.array([sizes.models for sizes in catalogue.sizes]) + len(self.options.fusers)
        row = rankers * len(self.options.metrics) if self.options.kept.rows else 0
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
                target = self.create(target.path, target, target, wanted)
            self.advance(target, done, wanted, old)
        return target

    def advance(self, target: Stored, done: I64s, wanted: I64s, old: Stored | None) -> None:
        """Bring each scenario to the replicates that are wanted of it."""
        catalogue, count, total = self.study._catalogue, int(done.sum()), int(wanted.sum())
        earlier, own_code = begun_in(old, catalogue) if old else {}, own_functions(self.options)
        with target.open("r+b") as reader:

            def constants(index: int) -> F64s:
                if done[index]:
                    return reader.constants(index)
                scores = None
                if old and index in earlier:
                    with old.open() as source:
                        scores = source.constants(earlier[index][0])
                with heard_by(self.progress, count, total):
                    return make_constants(catalogue.scenario(index), self.settled[index], scores)

            writer = Writer(reader)
            try:
                with contextlib.closing(self.dispatcher.pieces(done, wanted, constants)) as pieces:
                    for index, (scenario, numbers, start, stop), computed in pieces:
                        if not start:
                            first = Estimates(
                                self.settled[index], scenario, computed.tally.moments, stop
                            )
                            writer.begin(index, numbers, fingerprint(first) if own_code else (0, 0))
                        writer.add(index, start, stop, computed)
                        count += stop - start
                        if self.progress:
                            self.progress(count, total)
            finally:
                writer.commit()

    def put_in_place(self, extension: Stored) -> Stored:
        """Replace the file by its finished extension, keeping what users have added meanwhile."""
        old = read_header(self.path)
        if has_additions(old):
            new = self.create(self.path, extension, old)
            extension.path.unlink()
            return new
        disk.check_replaceable(self.path)
        files.publish(extension.path, self.path)
        return dataclasses.replace(extension, path=self.path)


def _existing(path: Path) -> Stored | None:
    try:
        return read_header(path) if path.exists() else None
    except InputError as error:
        raise InputError(f"{error}. To replace it, use --overwrite (overwrite=True)") from None


def run(
    study: Study | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    executor: Executor | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Results:
    """Simulate a study into an HDF5 file, in bounded memory, and load it.

    If the file holds part of the study, the run resumes it, with the file's seed and methods
    unless the study gives its own. More replicates, points, fusers or metrics, or a tighter
    `until`, extend it. Any other difference is refused. However a run ends, the file holds all
    but its latest tasks.

    Parameters
    ----------
    study : Study, path or str
        A study, a study file or a shipped study's name.
    path : str or path
        The results file.
    executor : optional
        A `concurrent.futures` executor or a Dask client. It is left running.
    overwrite : bool
        Whether to start again in place of an existing file.
    threads : int, optional
        How many to use without an executor; by default all cores.
    progress : callable, optional
        Called with (replicates done, replicates in all), over distinct scenarios. With `until`,
        the second is what is known to be needed so far.

    Returns
    -------
    Results

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     results = run("paper", f"{folder}/paper.h5")
    ...     print([row.winner for row in results.winners("negatives")])
    ['avg', 'avg', 'minavg', 'minavg']
    """
    study, path = checked_study(study), files.checked_output(path)
    check_executor(executor)
    check_progress(progress)
    overwrite = truth("overwrite", overwrite)
    files.check_apart({"the results": path}, {"the study file": study._source})
    with exclusive(path):
        old = None if overwrite else _existing(path)
        catalogue, options = (
            study._catalogue,
            study._options.seeded(old.options.seed if old else None),
        )
        settled = settled_options(catalogue, options, old)
        with workers_of(executor, affordable_threads(catalogue, settled, threads)) as workers:
            dispatcher = Dispatcher(catalogue, settled, workers)
            job = _Job(path, study, options, settled, dispatcher, progress)
            target = job.target(old)
            try:
                if target.path == path:
                    return Results(job.fill(target, None))
                return Results(job.put_in_place(job.fill(target, old)))
            except BaseException as error:
                error.add_note(f"The work so far is saved in {target.path}.")
                raise
