"""Compile every kernel, by running a tiny job through each of the ways into them."""

import contextlib
import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numba
import numpy as np

import fastrank as fr

from .._base.errors import InputError
from ..kernels._jit.deferred import every_deferred

_LABELS = np.arange(40) % 2 == 0
_SCORES = np.arange(80.0).reshape(40, 2) * 7 % 23 + 9 * _LABELS[:, None]


def _thinned() -> None:
    fr.simulate(fr.Scenario(2, 10**9, [0.9, 0.8]), 1, fusers=["min"], threads=1)


def _dense() -> None:
    scenario = fr.Scenario(2, 8, [0.9, 0.8])
    fr.simulate(scenario, 1, fusers=["product"], threads=1)
    fr.sample(scenario)


def _real_scores() -> None:
    for weights in None, np.ones(len(_LABELS)):
        for metric in "auc", "ap", "mrr":
            fr.metric(_LABELS, _SCORES, metric, sample_weight=weights)
    fr.auc(np.tile(_LABELS, 10_000), np.tile(_SCORES, (10_000, 1)))
    fr.delong(_LABELS, _SCORES[:, 0])
    fr.delong_test(_LABELS, *_SCORES.T)
    fr.fuse(_SCORES)
    for fuser in "minavg", "rrf":
        fr.Fusion.fit(_SCORES, fuser)


def _public_kernels() -> None:
    kernels, size = fr.kernels, len(_LABELS)
    scratch, scores = kernels.make_scratch(size, 1), np.empty(size)
    table, fused = np.empty((4, size), np.uint32), np.empty(size, np.uint32)
    kernels.draw_scores(scores, 2, 1.0, 1, 0, 0, scratch)
    kernels.rank_scores(scores, table[0], scratch)
    kernels.fuse_ranks(table, fr.Fuser("min").prepare(1, size), fused, scratch)
    kernels.ranks_auc(fused, 2)


def _tree() -> None:
    with contextlib.suppress(ImportError, InputError):  # The learners are optional.
        fr.learn.LookaheadTreeClassifier().fit(_SCORES, _LABELS)


#: The slowest to compile come first.
_JOBS = _thinned, _dense, _real_scores, _public_kernels, _tree


def _warm_up(jobs: Sequence[Callable[[], None]], optional: slice) -> None:
    """Run some jobs, and then compile some of the optional kernels that they could have reached."""
    for job in jobs:
        job()
    for kernel in every_deferred()[optional]:
        kernel.fill()


def compile_everything(processes: int) -> Path:
    """Fill the cache from several processes, and return its folder."""
    folder = Path(numba.config.CACHE_DIR or Path(fr.kernels.__file__).parent)
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write to {folder}; set NUMBA_CACHE_DIR to a folder for the cache")
    # The last round finds the optional kernels that only other optional ones call.
    rounds = (
        [([job], slice(0)) for job in _JOBS],
        [(_JOBS, slice(first, None, processes)) for first in range(processes)],
        [(_JOBS, slice(None))],
    )
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        for tasks in rounds:
            for future in [pool.submit(_warm_up, *task) for task in tasks]:
                future.result()
    return folder
