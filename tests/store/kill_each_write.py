"""Kill a run at each of its disk operations in turn. It forks, so it runs as its own process."""

import itertools
import os
import shutil
import signal
from pathlib import Path

import fastrank as fr
from fastrank._base import files
from fastrank._simulation import tasks
from fastrank._store import disk, writer
from tests.store.checks import committed

SCENARIOS = [fr.Scenario(2, 8, [0.9, 0.6]), fr.Scenario(3, 4, 0.7)]
FIRST = fr.Study(SCENARIOS, replicates=6, fusers=["min"], seed=1)
#: What the file holds before the run, and the study that is then killed.
CASES = {
    "new": (None, FIRST),
    "summary": (None, FIRST.replace(keep="summary")),
    "larger": (FIRST, fr.Study(SCENARIOS[::-1] + SCENARIOS[:1], replicates=9, fusers=["min"])),
    "columns": (FIRST, FIRST.replace(fusers=["avg", "min"])),
}


def die_at(position):
    """Die before the operation at `position`, or half way through it if it writes data."""
    count = itertools.count()

    def guard(module, name):
        operation = getattr(module, name)

        def guarded(*arguments):
            if next(count) == position:
                if name == "write" and len(data := bytes(arguments[2])) > 8:
                    operation(*arguments[:2], data[: len(data) // 2])
                os.kill(os.getpid(), signal.SIGKILL)
            operation(*arguments)

        setattr(module, name, guarded)

    for name in ("write", "sync", "reserve"):
        guard(disk, name)
    guard(files, "publish")


def main(case, folder):
    before, study = CASES[case]
    path, original = Path(folder, "out.h5"), Path(folder, "original.h5")
    tasks._TASK_BYTES, writer.COMMIT_SECONDS, writer._LONGEST_COMMIT_SECONDS = 50, 0, 0
    fr.run(before or FIRST, original, threads=1)
    states = set()
    for position in itertools.count():
        for leftover in set(Path(folder).iterdir()) - {original}:
            leftover.unlink()
        if before:
            shutil.copy(original, path)
        child = os.fork()
        if not child:
            die_at(position)
            fr.run(study, path, threads=1)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        if before or path.exists():
            done = committed(path)
            assert min(done) >= (before.replicates if before else 0)
            states.add((*done, *fr.load(path).fusers))
        assert fr.run(study, path, threads=1).fusers == study.fusers
        assert committed(path) == [study.replicates] * len(study)
        assert set(Path(folder).iterdir()) == {path, original}
        if status == 0:
            print(position, len(states))
            return
