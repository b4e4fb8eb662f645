"""The built package, away from the source tree."""

import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT, python


def pip(*arguments):
    flags = "--quiet", "--no-deps", "--no-build-isolation", "--no-index"
    subprocess.run(
        [sys.executable, "-m", "pip", *arguments, *flags], check=True, capture_output=True
    )


def files(folder):
    paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in paths if path.is_file()}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_wheel_and_a_git_url_install_every_file_and_run_the_study(tmp_path):
    source = tmp_path / "source"
    ignore = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "*.h5", "build", "tests")
    shutil.copytree(ROOT, source, symlinks=True, ignore=ignore)
    for command in ("init", "add .", "-c user.name=test -c user.email=test commit -m test"):
        subprocess.run(["git", *command.split()], cwd=source, check=True, capture_output=True)
    pip("install", f"git+{source.as_uri()}", "--target", tmp_path / "git")
    pip("wheel", source, "--wheel-dir", tmp_path)
    pip("install", *tmp_path.glob("*.whl"), "--target", tmp_path / "wheel")

    installed = tmp_path / "wheel" / "fastrank"
    assert files(installed) == files(tmp_path / "git" / "fastrank") == files_of(source)
    assert {p.name for p in installed.parent.iterdir() if "dist-info" not in p.name} == {
        "bin",
        "fastrank",
    }
    code = """
import os, sys
sys.path.insert(0, sys.argv[1])
os.chdir(sys.argv[2])
from fastrank import _cli, kernels
assert kernels.__file__.startswith(sys.argv[1])
sys.exit(_cli.main(["run", "paper", "-o", "paper.h5"]))
"""
    assert "Best fuser at each class balance" in python(code, installed.parent, tmp_path)


def files_of(source):
    return files(shutil.copytree(source / "fastrank", source.parent / "followed"))
