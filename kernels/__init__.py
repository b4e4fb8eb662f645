"""Numba kernels: arrays in, arrays out. Those named here may be called from your `@njit` code."""

if __name__ != "fastrank.kernels":
    # Numba's cache records module names, so a second name would poison it.
    raise ImportError("import this package as fastrank.kernels")

from ._public import draw_scores, fuse_ranks, make_scratch, rank_scores, ranks_auc

__all__ = ["draw_scores", "fuse_ranks", "make_scratch", "rank_scores", "ranks_auc"]
