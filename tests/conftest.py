import os
import subprocess
import sys
from pathlib import Path

import pytest

from fastrank._cli import main

ROOT = Path(__file__).parent.parent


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
