"""Elder's advisor perceptrons."""

import itertools

import numpy as np
from numpy.typing import NDArray

from .._base.checks import checked_integer
from .._base.errors import InputError

MAX_ADVISORS = 7
#: No perceptron of up to seven advisors needs a larger weight.
_LARGEST_WEIGHT = 9


def advisor_weights(advisors: int) -> NDArray[np.int64]:
    """List the weights of every distinct advisor perceptron.

    A perceptron says yes when the advisors who say yes hold more than half the weight. Two are
    distinct if some pattern of advice separates them, and none can end in a tie.

    Parameters
    ----------
    advisors
        How many there are, from 1 to 7.

    Returns
    -------
    ndarray of int, shape (perceptrons, advisors)
        Each one's smallest whole weights, with the rows in lexicographic order.

    Examples
    --------
    >>> advisor_weights(3).tolist()
    [[0, 0, 1], [0, 1, 0], [1, 0, 0], [1, 1, 1]]
    """
    advisors = checked_integer("advisors", advisors, 1, 10**9)
    if advisors > MAX_ADVISORS:
        raise InputError(
            f"advisors is {advisors}, past the limit of {MAX_ADVISORS}: eight advisors have "
            "tens of millions of perceptrons, and nine have billions"
        )
    ascending = np.array(
        list(itertools.combinations_with_replacement(range(_LARGEST_WEIGHT + 1), advisors))
    )
    # An odd total cannot tie, and an even one that never ties decides alike with one unit less.
    odd = ascending[ascending.sum(axis=1) % 2 == 1]
    odd = odd[np.argsort(odd.sum(axis=1), kind="stable")]
    advice = np.array(list(itertools.product((-1, 1), repeat=advisors)))
    _, lightest = np.unique(odd @ advice.T > 0, axis=0, return_index=True)

    orderings = odd[lightest][:, list(itertools.permutations(range(advisors)))]
    shape = (_LARGEST_WEIGHT + 1,) * advisors  # Rows sort far faster as single numbers.
    numbers = np.unique(np.ravel_multi_index(tuple(orderings.reshape(-1, advisors).T), shape))
    return np.column_stack(np.unravel_index(numbers, shape)).astype(np.int64)
