import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import hosts
from tests.conftest import ROOT, python


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and GNU OpenMP")
@pytest.mark.parametrize("layer", ["omp", "workqueue"])
@pytest.mark.parametrize("host", ["threads_then_pools", "import_after_fork"])
def test_hosts_get_the_right_bits(host, layer):
    expected = [layer, hosts.digest(1)]
    code = f"from tests import hosts; hosts.{host}()"
    assert python(code, NUMBA_THREADING_LAYER=layer).split() == expected


@pytest.mark.slow
def test_a_cpu_without_vectors_gives_the_same_bits():
    code = "from tests import hosts; print(hosts.digest(1))"
    assert python(code, NUMBA_CPU_NAME="generic").strip() == hosts.digest(1)


@pytest.mark.slow
def test_the_library_is_silent_and_changes_no_global_state(tmp_path):
    code = """
import logging, multiprocessing, os, random, signal, sys, threading, time, warnings
import h5py, numba, numpy as np, scipy.linalg, scipy.special

def state():
    return repr((
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        dict(os.environ), np.geterr(), np.random.get_state(), random.getstate(), warnings.filters,
        logging.root.handlers, numba.get_num_threads(), numba.config.THREADING_LAYER,
        multiprocessing.get_start_method(allow_none=True), sys.getswitchinterval(),
    ))

numba.njit(lambda: 0)()
before = state()
os.dup2(1, 2)
import fastrank as fr
fr.simulate(fr.Scenario(20, 980, [0.9, 0.5]), threads=2)
fr.run("paper", sys.argv[1], threads=2).summary()
assert state() == before
assert not {"sklearn", "pandas", "matplotlib", "distributed", "fastrank.learn"} & set(sys.modules)
"""
    assert python(code, tmp_path / "out.h5") == ""


def test_help_does_not_load_the_engine():
    code = """
import contextlib, sys
from fastrank._cli import main
with contextlib.suppress(SystemExit):
    main(["--help"])
assert not {"numpy", "numba", "h5py", "pandas"} & set(sys.modules)
"""
    assert "usage: fastrank" in python(code)


def test_the_kernels_refuse_their_bare_name():
    with pytest.raises(ImportError, match=r"fastrank\.kernels"):
        __import__("kernels")


def test_a_numba_that_lacks_a_private_part_is_named():
    code = """
import numba
del numba.core.codegen.CPUCodeLibrary._get_module_for_linking
try: import fastrank.kernels
except ImportError as error: print(error)
"""
    assert "lacks _get_module_for_linking" in python(code)


@pytest.mark.slow
def test_the_kernels_are_compiled_even_where_a_users_own_code_is_not():
    code = "from tests import hosts; print(hosts.digest(1))"
    assert python(code, NUMBA_DISABLE_JIT="1").strip() == hosts.digest(1)


class TestCache:
    CODE = """
import sys
sys.path.insert(0, sys.argv[1])
import numpy as np
from fastrank.kernels import ranks_auc
print(ranks_auc(np.array([2, 6, 4, 8], sys.argv[2]), 2), len(ranks_auc.stats.cache_hits))
"""

    @pytest.fixture
    def install(self, tmp_path):
        ignore = shutil.ignore_patterns("__pycache__")
        return shutil.copytree(ROOT / "fastrank", tmp_path / "fastrank", ignore=ignore)

    def call(self, install, dtype="u4", **environment):
        """The AUC, and whether it came from the cache."""
        return python(self.CODE, install.parent, dtype, NUMBA_CACHE_DIR="", **environment).split()

    @pytest.mark.slow
    def test_an_upgrade_of_a_callee(self, install):
        assert [self.call(install), self.call(install)] == [["0.75", "0"], ["0.75", "1"]]
        callee = install / "kernels" / "_pass" / "measure.py"
        callee.write_text(
            callee.read_text().replace("- doubled_sum) / pairs", "- doubled_sum) / 1")
        )
        assert self.call(install) == ["6.0", "0"]

    @pytest.mark.slow
    @pytest.mark.parametrize(
        "damage", [lambda b: b[: len(b) // 2], lambda b: b[:900] + bytes(99) + b[999:]]
    )
    def test_damaged_files(self, install, damage):
        self.call(install)
        for path in install.rglob("*.nbc"):
            path.write_bytes(damage(path.read_bytes()))
        assert [self.call(install), self.call(install)] == [["0.75", "0"], ["0.75", "1"]]

    @pytest.mark.slow
    def test_a_users_cached_caller_follows_an_upgrade_or_says_why_not(self, install):
        install.with_name("mine.py").write_text(
            "import numba\nfrom fastrank.kernels import ranks_auc\n"
            "@numba.njit(cache=True)\ndef auc(ranks): return ranks_auc(ranks, 2)\n"
        )
        code = """
import sys; sys.path.insert(0, sys.argv[1])
import mine, numpy as np
try: print(mine.auc(np.array([2, 6, 4, 8], "u4")), len(mine.auc.stats.cache_hits))
except RuntimeError as error: print(error)
"""
        callee, said = install / "kernels" / "_pass" / "measure.py", []
        for old, new in ("", ""), ("_sum) / pairs", "_sum) / 1"), ("_sum) / 1", "_sum) // 1"):
            callee.write_text(callee.read_text().replace(old, new))
            said.append(python(code, install.parent, NUMBA_CACHE_DIR="").strip())
        assert said[:2] == ["0.75 0", "6.0 1"]
        assert "compiled with another release" in said[2]

    @pytest.mark.slow
    def test_no_writable_folder(self, install):
        for package in (install / "kernels").rglob("__init__.py"):
            package.with_name("__pycache__").touch()  # Unlike permissions, this also stops root.
        nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], os.devnull)
        assert self.call(install, **nowhere) == ["0.75", "0"]

    @pytest.mark.slow
    def test_a_filled_folder_is_read_also_where_it_cannot_be_written_to(self, install, tmp_path):
        assert self.call(install) == ["0.75", "0"]
        # Root may write anywhere, so the file by which Numba tries a folder is refused.
        refusal = "import tempfile\ndef refuse(**_): raise PermissionError\n"
        refusal += "tempfile.TemporaryFile = refuse\n"
        found = python(
            refusal + self.CODE, install.parent, "u4", NUMBA_CACHE_DIR="", HOME=str(tmp_path)
        )
        assert found.split() == ["0.75", "1"]

    @pytest.mark.slow
    def test_several_first_runs_at_once(self, install):
        dtypes = ["u4", "u2"] * 2
        with ThreadPoolExecutor(4) as pool:
            assert {auc for auc, _ in pool.map(self.call, [install] * 4, dtypes)} == {"0.75"}
        assert [self.call(install, dtype) for dtype in dtypes[:2]] == [["0.75", "1"]] * 2
