import itertools

import numpy as np
import pytest

import fastrank as fr
from tests.conftest import python


def decisions(weights):
    advice = np.array(list(itertools.product((-1, 1), repeat=weights.shape[1])), np.int8)
    return np.sign(weights.astype(np.int8) @ advice.T)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("advisors", "count", "unordered"),
    [(1, 1, 1), (2, 2, 1), (3, 4, 2), (4, 12, 3), (5, 81, 7), (6, 1684, 21), (7, 122_921, 135)],
)
def test_counts_match_oeis_a002080_and_each_decides_differently(advisors, count, unordered):
    weights = fr.advisor_weights(advisors)
    assert weights.shape == (count, advisors)
    assert weights.tolist() == sorted(weights.tolist())
    assert len(set(map(bytes, np.sort(weights)))) == unordered
    decided = decisions(weights)
    assert decided.all()
    assert len(set(map(bytes, decided))) == count


def test_four_advisors_are_elders_twelve():
    his = {order for row in ("2111", "1110", "1000") for order in itertools.permutations(row)}
    assert {tuple(map(str, row)) for row in fr.advisor_weights(4)} == his


def test_no_lighter_weights_decide_alike():
    every = np.array(list(itertools.product(range(6), repeat=5)))
    every = every[np.argsort(-every.sum(axis=1))]
    lightest = dict(zip(map(bytes, decisions(every)), every.tolist(), strict=True))
    ours = fr.advisor_weights(5)
    assert [lightest[bytes(row)] for row in decisions(ours)] == ours.tolist()


@pytest.mark.parametrize(
    ("advisors", "message"), [(8, "limit of 7"), (0, "at least 1"), (2.5, "whole"), ("4", "number")]
)
def test_refusals(advisors, message):
    with pytest.raises(fr.InputError, match=message):
        fr.advisor_weights(advisors)


@pytest.mark.slow
def test_only_learn_needs_scikit_learn():
    code = """
import sys
sys.modules["sklearn"] = None
import fastrank as fr
print(len(fr.advisor_weights(4)), fr.Study.read("vote").fusers[0])
try:
    fr.learn
except ImportError as error:
    print(error)
"""
    first, second = python(code).splitlines()
    assert first == "12 avg"
    assert 'pip install ".[learn]"' in second
