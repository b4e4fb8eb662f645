"""Set fastrank up in .venv, with nothing but Python 3.11 or later, and run something.

python3 start.py          run the paper's study into paper.h5; flags go to fastrank run
python3 start.py test     run the tests; further arguments go to pytest
                          with --quick, leave out the slow ones, for use between edits
python3 start.py lint     run ruff, mypy and import-linter, and build the manual
python3 start.py docs     build the manual, with its reference, into build/manual
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
MANUAL = "sphinx", "--quiet", "--fresh-env", "--fail-on-warning", "docs", "build/manual"


def call(*command: str | Path, cwd: Path = ROOT, **environment: str) -> None:
    """Run a program, and stop if it fails."""
    if status := subprocess.call(command, cwd=cwd, env=os.environ | environment):
        sys.exit(status)


def python(*arguments: str, cwd: Path = ROOT, **environment: str) -> None:
    """Run a module in the environment."""
    call(PYTHON, "-m", *arguments, cwd=cwd, **environment)


def install(target: str) -> None:
    """Install the project, unless that was done for this pyproject.toml."""
    stamp, wanted = VENV / f"installed{target}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing fastrank in {VENV}", file=sys.stderr)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    python("pip", "install", "--quiet", "--disable-pip-version-check", "--editable", target)
    stamp.write_bytes(wanted)


def main(command: str = "paper", *rest: str) -> None:
    """Run one of the commands above."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("fastrank needs Python 3.11 or later.")
    if command.startswith("--"):
        command, rest = "paper", (command, *rest)
    if command not in ("paper", "test", "lint", "docs"):
        sys.exit(__doc__)
    install("." if command == "paper" else ".[dev]")
    if command == "paper":
        python("fastrank", "run", "paper", "-o", "paper.h5", *rest, cwd=Path.cwd())
    elif command == "lint":
        python("ruff", "check", ".")
        python("ruff", "format", "--check", ".")
        python("mypy")
        call(PYTHON.with_name("lint-imports"), "--no-cache")
        python(*MANUAL)
    elif command == "docs":
        python(*MANUAL)
        print(f"Open {ROOT / 'build/manual/index.html'}")
    elif rest[:1] == ("--quick",):
        python("pytest", "-q", "-n", "2", "-m", "not slow", *rest[1:])
    elif rest:
        python("pytest", *rest)
    else:
        python("pytest", "-q", "-n", "2", "tests/kernels", NUMBA_BOUNDSCHECK="1")
        python("pytest", "-q", "-n", "2")


if __name__ == "__main__":
    main(*sys.argv[1:])
