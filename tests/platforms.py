"""Checks that are too slow for CI: the version floors, and the bits on other platforms.

python -m tests.platforms floors [PYTEST ARGUMENTS]  the oldest allowed libraries, and the tests
python -m tests.platforms fresh PYTHON               a new environment of another Python
python -m tests.platforms with COMMAND...            a Python that has the libraries already, such
                                                     as `wine python.exe` or `qemu-aarch64 python`

Each compares what that Python computes with what this one does, and runs a study there.
"""

import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SIZES = {"positives": 20, "negatives": 980}
CASES = {
    "headline": (SIZES | {"auc": [0.9, 0.9, 0.9, 0.5, 0.5]}, {}),
    "correlated": (SIZES | {"auc": [0.9, 0.8, 0.7], "correlation": 0.5}, {"ties": "random"}),
    "exponential": (SIZES | {"auc": [0.9, 0.7], "family": "exponential"}, {"metrics": ["ap"]}),
    "long": ({"positives": 50, "negatives": 20_000, "auc": [0.9, 0.7]}, {"fusers": ["rrf"]}),
    "sparse": (SIZES | {"auc": 0.9}, {"method": "sparse", "fusers": []}),
    "lattice": (SIZES | {"auc": [0.9, 0.8, 0.7], "correlation": 0.5}, {"method": "lattice"}),
    "student": (SIZES | {"auc": [0.9, 0.8], "copula_df": 4}, {"fusers": ["cascade(keep=50)"]}),
    "thinned": ({"positives": 20, "negatives": 10**9, "auc": [0.999, 0.99]}, {}),
}


def observe():
    """Print this Python's versions and digests, after it has run and extended a study."""
    import h5py
    import numba
    import numpy as np

    import fastrank as fr
    from fastrank._base.limits import memory_bytes

    digests = {}
    for name, (scenario, options) in CASES.items():
        result = fr.simulate(fr.Scenario(**scenario), 64, seed=1, **options)
        arrays = *map(result.metric, result.metrics), result.positive_counts
        digests[name] = hashlib.sha256(b"".join(a.tobytes() for a in arrays)).hexdigest()
    with tempfile.TemporaryDirectory() as folder:
        study, path = fr.Study.read("paper"), Path(folder, "paper.h5")
        fr.run(study, path)
        with h5py.File(path):
            try:
                fr.run(study.replace(replicates=35), path)
                beside_h5py = "extends"
            except fr.InputError:
                beside_h5py = "is refused"
        results = fr.run(study.replace(replicates=40, metrics=["ap"]), path)
        digests["paper"] = hashlib.sha256(repr(list(results.rows())).encode()).hexdigest()
        assert os.listdir(folder) == ["paper.h5"]
    about = (
        f"{platform.system()} {platform.machine()}, Python {platform.python_version()}, Numba "
        f"{numba.__version__}, NumPy {np.__version__}, {memory_bytes() / 2**30:.0f} GiB. "
        f"A file that is open in h5py {beside_h5py}."
    )
    print(json.dumps([about, digests]))


def observed(command, source):
    code = "import sys; sys.path.insert(0, ''); from tests.platforms import observe; observe()"
    out = subprocess.run([*command, "-c", code], cwd=source, stdout=subprocess.PIPE, check=True)
    return json.loads(out.stdout.splitlines()[-1])


def floors():
    """Each requirement, held to the release series of its floor."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = sum(project["optional-dependencies"].values(), project["dependencies"])
    found = (re.match(r"([\w-]+)>=([\d.]+)[^;]*(;.*)?", line) for line in wanted)
    return [f"{match[1]}=={match[2]}.*{match[3] or ''}" for match in found if match]


def environment(python, name, pins=()):
    """A Python under build/ with the project's requirements."""
    folder = ROOT / "build" / name
    subprocess.run([python, "-m", "venv", folder], check=True)
    (folder / "pins.txt").write_text("\n".join(pins))
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    wanted = [".[all]", "pytest", "pytest-xdist", "polars", "setuptools"] if pins else ["."]
    pip = python, "-m", "pip", "install", "--quiet", "--constraint", folder / "pins.txt"
    subprocess.run([*pip, "--editable", *wanted], cwd=ROOT, check=True)
    return [python]


def main(kind="", *rest):
    if kind == "floors":
        command = environment(sys.executable, "floors", floors())
    elif kind == "fresh" and len(rest) == 1:
        command = environment(rest[0], f"fresh-{Path(rest[0]).name}")
    elif kind == "with" and rest:
        command = list(rest)
    else:
        sys.exit(__doc__)
    ours = observed([sys.executable], ROOT)[1]
    with tempfile.TemporaryDirectory() as copy:  # Without links, and without our compiled kernels.
        for name in ("fastrank", "tests"):
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, Path(copy, name), ignore=ignore)
        about, theirs = observed(command, ROOT if kind == "floors" else copy)
    differing = [name for name in ours if ours[name] != theirs[name]]
    print(about, f"Other bits in: {', '.join(differing)}." if differing else "The same bits.")
    # The old libraries use what their own, newer dependencies have deprecated.
    tests = *command, "-m", "pytest", "-q", "-W", "ignore::DeprecationWarning", *rest
    failed = kind == "floors" and subprocess.call(tests, cwd=ROOT)
    sys.exit(bool(differing or failed))


if __name__ == "__main__":
    main(*sys.argv[1:])
