import itertools
import pickle
import time

import numpy as np
import pytest

import fastrank as fr
from tests.simulation.test_simulate import assert_same

SMALL = fr.Scenario(20, 980, [0.9, 0.8])


@pytest.fixture
def ticking(monkeypatch):
    """A clock that goes on by 10 ms whenever it is read, so that no test depends on speed."""
    ticks = itertools.count()
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks) / 100)


@pytest.mark.parametrize(
    ("scenario", "options"),
    [
        (SMALL, {"keep": "ranks", "threads": 2}),
        (SMALL, {"method": "lattice", "keep": "summary"}),
        (fr.Scenario(5, 10**9, [0.99, 0.999]), {"fusers": ["min"]}),
    ],
)
@pytest.mark.parametrize("timeout", [1e-9, 0.1])
def test_a_timeout_gives_the_first_replicates_of_the_full_run(ticking, scenario, options, timeout):
    cut = fr.simulate(scenario, 10**9, seed=1, timeout=timeout, **options)
    assert cut.capped
    assert pickle.loads(pickle.dumps(cut)).capped
    assert "timeout" in repr(cut)
    assert_same(cut, fr.simulate(scenario, cut.replicates, seed=1, **options))


def test_a_timeout_that_is_not_reached_changes_nothing():
    for options in {"replicates": 5000}, {"until": 3e-4}:
        result = fr.simulate(SMALL, seed=1, timeout=1e6, **options)
        assert not result.capped
        assert_same(result, fr.simulate(SMALL, seed=1, **options))


def test_a_timeout_cuts_until_short(ticking):
    result = fr.simulate(SMALL, until=1e-9, seed=1, timeout=0.3)
    assert result.capped
    assert np.isfinite(result.summary()[-1].se)


@pytest.mark.parametrize("timeout", [0, -1, "soon", float("nan")])
def test_refusals(timeout):
    with pytest.raises(fr.InputError, match="timeout"):
        fr.simulate(SMALL, timeout=timeout)
