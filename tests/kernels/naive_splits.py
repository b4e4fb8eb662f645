"""The slow, obvious twin of the split searches, in exact fractions."""

from collections import Counter
from fractions import Fraction

import numpy as np


def purity(y):
    return Fraction(sum(count**2 for count in Counter(y.tolist()).values()), len(y))


def sides(column, least):
    """The rows that go left, for every allowed threshold."""
    masks = [column <= value for value in np.unique(column)]
    return [left for left in masks if least <= left.sum() <= len(column) - least]


def after_split(y, left):
    return purity(y[left]) + purity(y[~left])


def after_best_split(X, y, least):
    splits = [after_split(y, left) for column in X.T for left in sides(column, least)]
    return max([purity(y), *splits])


def after_two_steps(X, y, left, least):
    return sum(after_best_split(X[side], y[side], least) for side in (left, ~left))


def awkward_problem(seed):
    """A few rows with many ties, and the least size of a leaf."""
    rng = np.random.default_rng(seed)
    rows, features = rng.integers(2, 26), rng.integers(1, 4)
    X = rng.integers(0, rng.choice([1, 2, 4, 100], features), (rows, features)).astype(float)
    return X, rng.integers(0, rng.integers(2, 5), rows), int(rng.integers(1, 4))
