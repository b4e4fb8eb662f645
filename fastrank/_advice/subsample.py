"""A few weighted rows that stand for a long unlabelled list, with each ranking's top whole."""

from collections.abc import Sequence

import numpy as np

from .._base.containers import Mask
from .._base.scores import Scores
from .._observed.fuse import fused_ranks
from .._observed.ranking import doubled_ranks
from .._rules.fuser import Fuser
from ..kernels._arrays import F64s, I64s

#: A row is surely kept if some ranking has it among so many. Ranks below are good to about 2%.
_WHOLE_TOP = 2000
#: A list is kept whole unless it is this many times as long.
_WORTH_IT = 10
#: Between them, these have near their top what any usual fuser has, of scores or of ranks.
_USUAL = tuple(map(Fuser, ("avg", "max", "median", "product")))


def subsample(
    scores: Scores, optional: Mask, fusers: Sequence[Fuser], threads: int | None
) -> tuple[I64s, F64s | None]:
    """The rows to keep, and how many each stands for. Only `optional` rows may be left out.

    The order of the rows does not change which are kept.
    """
    if optional.sum() < _WORTH_IT * _WHOLE_TOP:
        return np.arange(scores.size), None
    ranks = doubled_ranks(scores, threads)
    best = ranks.min(0)
    own = [fuser for fuser in fusers if not fuser._rule.reads_scores]
    for fuser in dict.fromkeys([*own, *(() if scores.missing == "absent" else _USUAL)]):
        np.minimum(best, fused_ranks(ranks, [fuser], scores)[0], out=best)

    # Each doubling of that best rank halves the chance. Within it, every so many rows are kept.
    octaves = (np.frexp(best // np.uint32(2 * _WHOLE_TOP))[1] * optional).astype(np.uint64)
    keys = np.zeros(scores.size, np.uint64)
    for row in ranks:  # This is a hash, which shuffles the rows but keeps equal ones together.
        keys = (keys + row) * np.uint64(0x9E3779B97F4A7C15)
    order = ((octaves << np.uint64(58)) | (keys >> np.uint64(6))).argsort()
    kept, weights = [], []
    for octave, rows in enumerate(np.split(order, np.bincount(octaves.astype(int)).cumsum()[:-1])):
        kept.append(rows[:: 2**octave])
        weights.append(np.diff(np.arange(0, len(rows), 2**octave), append=len(rows)))
    return np.concatenate(kept), np.concatenate(weights).astype(np.float64)
