"""Split searches for a classification tree, one and two steps ahead.

A group's purity is the sum of its squared class counts over its size. That is its size less
its size times its Gini impurity, so the best split has the highest total purity.
A cut is the number of rows that go left, in a feature's ascending order.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import Bytes, F64s, I64s, U32s
from .._jit.decorators import inner, kernel

u64 = np.uint64


class SortedRows(NamedTuple):
    """A node's rows in each feature's ascending order, all shaped (features, rows)."""

    rows: U32s
    values: F64s
    classes: U32s


class SplitScratch(NamedTuple):
    """Working memory for one tree."""

    goes_right: Bytes  # (all rows,)
    values: F64s  # (all rows,)
    classes: U32s  # (all rows,)
    totals: I64s  # (2, classes)
    passed: I64s  # (classes,)


@inner
def _tally(classes: U32s, totals: I64s) -> float:
    """Count each class, and return the group's purity."""
    for label in range(totals.size):
        totals[label] = 0
    squares = 0
    for label in classes:
        squares += 2 * totals[label] + 1
        totals[label] += 1
    return squares / classes.size


@inner
def _sweep(
    values: F64s, classes: U32s, totals: I64s, least: int, passed: I64s
) -> tuple[int, float]:
    """The first best cut of sorted rows and its purity, or (0, 0.0) if none is allowed."""
    left, right = 0, 0
    for label in range(totals.size):
        passed[label] = 0
        right += totals[label] * totals[label]
    best_cut, best = 0, 0.0
    for cut in range(1, values.size - least + 1):
        label = classes[u64(cut - 1)]
        left += 2 * passed[label] + 1
        right -= 2 * (totals[label] - passed[label]) - 1
        passed[label] += 1
        # Over one denominator, so that only an improvement pays for a division.
        rest = float(values.size - cut)
        above, below = left * rest + right * float(cut), cut * rest
        if above > best * below and cut >= least and values[cut - 1] < values[cut]:
            best_cut, best = cut, above / below
    return best_cut, best


@kernel
def greedy_cuts(node: SortedRows, least: int, work: SplitScratch, cuts: I64s, purity: F64s) -> None:
    """Write each feature's best cut that leaves `least` rows a side (0 if none), and its purity."""
    totals = work.totals[0]
    _tally(node.classes[0], totals)
    for feature in range(cuts.size):
        cuts[feature], purity[feature] = _sweep(
            node.values[feature], node.classes[feature], totals, least, work.passed
        )


@kernel
def lookahead_purity(
    node: SortedRows, feature: int, cuts: I64s, least: int, work: SplitScratch, out: F64s
) -> None:
    """For each cut of `feature`, write the purity after the best further split of each side,
    and the purity after the cut alone. `out` is shaped (cuts, 2)."""
    features, size = node.rows.shape
    for index, cut in enumerate(cuts):
        for at in range(size):
            work.goes_right[node.rows[feature, at]] = at >= cut
        left = _tally(node.classes[feature, :cut], work.totals[0])
        right = _tally(node.classes[feature, cut:], work.totals[1])
        out[index, 1] = left + right
        for second in range(features):
            rows, values, classes = node.rows[second], node.values[second], node.classes[second]
            low, high = np.int64(0), np.int64(cut)
            for at in range(size):  # A stable partition, with no branch to mispredict.
                side = np.int64(work.goes_right[rows[at]])
                to = u64(low + side * (high - low))
                work.values[to], work.classes[to] = values[at], classes[at]
                low, high = low + 1 - side, high + side
            values, classes = work.values[:size], work.classes[:size]
            _, purity = _sweep(values[:cut], classes[:cut], work.totals[0], least, work.passed)
            left = max(left, purity)
            _, purity = _sweep(values[cut:], classes[cut:], work.totals[1], least, work.passed)
            right = max(right, purity)
        out[index, 0] = left + right
