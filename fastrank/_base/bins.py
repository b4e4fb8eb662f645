"""How rank histograms are binned."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .checks import checked_integer, is_list, keyed
from .errors import InputError, shown
from .limits import MAX_BINS, MAX_OBSERVATIONS

#: "ranks", "none", "log:COUNT", a count of equal bins, or the ranks at which bins start.
Bins = str | int | tuple[int, ...]
#: It stands for `default_bins` until the scenario is known.
AUTO_BINS = "auto"
_DEFAULT_LOG_BINS = 100


def default_bins(observations: int) -> Bins:
    """A bin for each rank, or logarithmic bins where those would be too many."""
    return "ranks" if observations <= MAX_BINS else f"log:{_DEFAULT_LOG_BINS}"


def checked_bins(bins: Any) -> Bins:
    """The one spelling of a choice of bins."""
    if isinstance(bins, Mapping) and keyed("bins", bins, ["log"]):
        bins = f"log:{next(iter(bins.values()))}"
    if is_list(bins):
        edges = [
            checked_integer("each edge in bins", edge, 1, MAX_OBSERVATIONS + 1) for edge in bins
        ]
        if not edges or any(a >= b for a, b in itertools.pairwise(edges)):
            raise InputError("the edges in bins must be rising ranks, such as [1, 11, 101]")
        return tuple(sorted({1, *edges}))
    if bins is None or bins is False or bins == 0:
        return "none"
    if not isinstance(bins, str):
        return checked_integer("bins", bins, 1, MAX_BINS)
    word, _, count = bins.strip().lower().partition(":")
    if word in (AUTO_BINS, "ranks", "none") and not count:
        return word
    if word == "log" and (not count or count.isdecimal()):
        return f"log:{checked_integer('bins', int(count or _DEFAULT_LOG_BINS), 1, MAX_BINS)}"
    raise InputError(
        'bins must be "auto", "ranks", "none", a count, "log:COUNT" or a list of edges, '
        f"not {shown(bins)}"
    )


def bin_count(bins: Bins, observations: int) -> int:
    """The number of bins, which is never more than one a rank."""
    if isinstance(bins, tuple):
        return sum(edge <= observations for edge in bins)
    if bins in ("ranks", "none"):
        return observations if bins == "ranks" else 0
    return min(int(str(bins).removeprefix("log:")), observations)


def rank_edges(bins: Bins, observations: int) -> NDArray[np.int64]:
    """Edges from 1 to N + 1. Bin k holds the ranks from `edges[k]` up to `edges[k + 1] - 1`."""
    count = bin_count(bins, observations)
    if isinstance(bins, tuple):
        return np.array([*bins[:count], observations + 1], np.int64)
    steps = np.arange(count + 1)
    if not str(bins).startswith("log"):
        width, rest = divmod(observations, max(count, 1))  # Steps times N could overflow.
        return 1 + steps * width + steps * rest // max(count, 1)
    # The margin keeps exact powers on the same side of an integer with any `pow`.
    edges = ((observations + 1.0) ** (steps / count) * (1 + 1e-12)).astype(np.int64)
    # The top bins would be narrower than one rank, and from 10**12 the margin is a whole rank.
    return edges.clip(steps + 1, observations + 1)
