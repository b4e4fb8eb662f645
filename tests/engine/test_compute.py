import numpy as np
import pytest

import fastrank as fr
from fastrank._engine.compute import Piece, compute
from fastrank._engine.constants import make_constants
from fastrank._engine.options import Options, checked_options


def piece(scenario, options, start, stop):
    return Piece(scenario, make_constants(scenario, options), start, stop)


def assert_equal(a, b):
    for first, second in zip(
        (a.values, a.ranks, *a.tally), (b.values, b.ranks, *b.tally), strict=True
    ):
        np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("sizes", [(9, 9), (3, 40), (1, 1000)])
def test_a_lattice_depends_on_neither_threads_nor_pieces(sizes):
    scenario = fr.Scenario(*sizes, [0.9, 0.7], correlation=0.3)
    options = checked_options(seed=1, method="lattice", keep="ranks", metrics=["ap"])
    options = options.for_scenario(scenario)
    whole = compute(piece(scenario, options, 0, 3001), options)
    first, *parts = (
        compute(piece(scenario, options, *ends), options, threads=2)
        for ends in ((0, 3), (3, 5), (5, 3001))
    )
    for part in parts:
        first.tally.absorb(part.tally)
    values, _, ranks = zip(first, *parts, strict=True)
    assert_equal(first._replace(values=np.vstack(values), ranks=np.vstack(ranks)), whole)


def test_an_option_that_a_file_lacks_takes_its_default_and_is_compared():
    old = Options.from_stored({"replicates": 1000, "seed": 1})
    assert old == checked_options(seed=1)
    assert checked_options(seed=1, common=True).relation_to(old)[1] == ["common False, not True"]
    with pytest.raises(fr.InputError, match="upgrade fastrank"):
        Options.from_stored({"antithetic": True})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["lift@0.5"]}, "unknown metric"),
        ({"metrics": ["hits@26"]}, "25 observations"),
        ({"metrics": ["ef@5"]}, "must lie in"),
        ({"metrics": ["mrr@3"]}, "write it like mrr"),
        ({"metrics": ["power@rrf"]}, "names no ranker"),
        ({"metrics": [len]}, "numba.njit"),
        ({"until": 0}, "above 0"),
        ({"until": "done"}, "until must be"),
        ({"until": {"lift": 0.1}}, "unknown metric"),
        ({"until": "winner", "fusers": ["avg"]}, "two fusers"),
        ({"common": "yes"}, "true or false"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fr.InputError, match=message):
        fr.simulate(fr.Scenario(5, 20, [0.9, 0.8]), **options)
