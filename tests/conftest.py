import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fastrank as fr
from fastrank._cli import main

ROOT = Path(__file__).parent.parent

# A shell starts a background job with Ctrl-C ignored, and the tests of Ctrl-C need it heard.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def data_folder():
    """The public data sets, which are not part of the project."""
    if "FASTRANK_DATA" not in os.environ:
        pytest.skip("set FASTRANK_DATA to the folder of public data sets")
    return Path(os.environ["FASTRANK_DATA"])


@pytest.fixture
def cli(capsys):
    """Run a command in this process, and return (status, standard output, standard error)."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def grid(tmp_path_factory):
    """With one model every fuser is the same, so no lead there is clear."""
    design = {"observations": 200, "prevalence": [0.5, 0.05], "auc": [0.8, 0.9]}
    design |= {"good_fraction": 0.6, "models": [1, 5]}
    study = fr.Study(design=design, replicates=300, seed=1)
    return fr.run(study, tmp_path_factory.mktemp("grid") / "grid.h5")


def python(code, *arguments, timeout=240, **environment):
    """Run code in a new process, and return what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
