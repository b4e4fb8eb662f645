"""Checked scores to doubled midranks, a cache-sized batch of columns at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from .._base.containers import Column
from .._base.scores import Scores
from .._base.threads import checked_threads
from ..kernels._arrays import Bytes, F64s, Integers, U32s
from ..kernels._columns import float_keys, rank_columns
from ..kernels._jit import needs
from ..kernels._jit.deferred import need
from ..kernels._sort.network import CAPACITY
from ..kernels._sort.scratch import scratch_bytes
from .reference import ReferenceColumns, ReferenceRanks, among_all

_FEW_CELLS, _BATCH_CELLS = 128, 1 << 16
#: Less work than this does not pay for starting a thread.
_THREAD_CELLS = 1 << 18


def scratch(size: int, models: int = 1) -> Bytes:
    """Working memory for ranking or fusing `size` rows, whose sort is compiled if need be."""
    need(needs.LONG_LISTS if size > CAPACITY else 0)
    return np.empty(scratch_bytes(size, models), np.uint8)


def _rank_into(out: U32s, columns: Column, work: Bytes | None = None) -> None:
    """Write the doubled midranks of (models, N) scores, of which none is missing."""
    # The kernel sorts 64-bit keys, and compiling it takes seconds that a few scores never repay.
    if columns.dtype.kind == "O" or columns.dtype.itemsize > 8 or columns.size <= _FEW_CELLS:
        for ranks, column in zip(out, columns, strict=True):
            ranks[:] = ReferenceRanks(column).place(column)
        return
    if columns.dtype.kind == "f":
        keys = columns.astype(np.float64, order="C").view(np.int64)
        float_keys(keys.ravel())
    else:
        keys = columns.astype(np.int64, order="C")
        # The highest score gets the lowest key. Unsigned scores may have wrapped round.
        keys ^= 2**63 - 1 if columns.dtype.kind == "u" else -1
    rank_columns(keys, out, scratch(out.shape[1]) if work is None else work)


def midranks(column: Column, work: Bytes | None = None) -> U32s:
    """The doubled midranks of one column that has no missing scores."""
    out = np.empty((1, len(column)), np.uint32)
    _rank_into(out, column[None], work)
    return out.reshape(-1)


def _rank_batch(scores: Scores, batch: slice, out: U32s, work: Bytes) -> None:
    if scores.absent is None and isinstance(scores.columns, np.ndarray):
        _rank_into(out, scores.columns[batch], work)
    elif scores.absent is not None and scores.missing == "neutral" and scores.weights is not None:
        # Where the middle lies among the other scores depends on their weights.
        some = scores.select(range(scores.models)[batch])
        _rank_into(out, -ReferenceColumns(some).ranks(some), work)
    else:
        for model, ranks in enumerate(out, batch.start):
            present = scores.present(model)
            found = midranks(scores.columns[model][present], work)
            found, ranks[:] = among_all(found, len(found), len(ranks), scores.missing)
            ranks[present] = found


def each_batch(scores: Scores, use: Callable[[slice, U32s], object], threads: int | None) -> None:
    """Call `use(some models, their doubled ranks)` until all are ranked, from several threads."""
    models, size = scores.models, scores.size
    width = min(models, max(1, _BATCH_CELLS // size))
    starts = range(0, models, width)
    count = max(1, min(checked_threads(threads), len(starts), models * size // _THREAD_CELLS))

    def run(thread: int) -> None:
        work, ranks = scratch(size), np.empty((width, size), np.uint32)
        for start in starts[thread::count]:
            batch, out = slice(start, start + width), ranks[: models - start]
            _rank_batch(scores, batch, out, work)
            use(batch, out)

    if count == 1:
        run(0)
    else:
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(run, range(count)))


def doubled_ranks(scores: Scores, threads: int | None = None) -> U32s:
    """Every model's doubled ranks as (models, N), missing scores following their rule."""
    out = np.empty((scores.models, scores.size), np.uint32)
    each_batch(scores, out.__setitem__, threads)
    return out


def as_midranks(ranks: U32s, scores: Scores) -> U32s:
    """One model's row of `doubled_ranks`, as plain midranks. Absent scores tie for last."""
    moved = scores.absent is not None and scores.missing in ("neutral", "absent")
    return midranks(~ranks) if moved else ranks


def standings(ranks: U32s, weights: F64s | None = None) -> Column:
    """The share of the ranked rows that each outranks, which means the same in any group."""
    doubled, size = ranks, np.count_nonzero(ranks)
    if weights is not None:
        reference = ReferenceRanks(~ranks, weights * (ranks > 0))
        doubled, size = reference.place(~ranks), reference.size
    return np.asarray(1 - (doubled - 1.0) / (2 * (size or 1)))


def within_groups(scores: Scores, groups: list[Integers]) -> Scores:
    """Each score's standing in its own group. Only dropped scores stay missing."""
    columns = np.empty((scores.models, scores.size))
    for rows in groups:
        part = scores.rows(rows)
        columns[:, rows] = [
            standings(as_midranks(r, part), part.weights) for r in doubled_ranks(part)
        ]
    return replace(
        scores, columns=columns, absent=scores.absent if scores.missing == "drop" else None
    )
