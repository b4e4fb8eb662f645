"""The serial kernels from a user's own code, and a user's own fuser inside the pass."""

import pickle

import numba
import numpy as np
import pytest
from scipy import special, stats

import fastrank as fr
from fastrank import kernels
from tests import naive
from tests.kernels.test_engine import every_fuser


@numba.njit
def own_pass(size, positives, shifts, fuser, replicate):
    scratch = kernels.make_scratch(size, len(shifts))
    scores = np.empty((len(shifts), size))
    table, fused = np.empty((len(shifts) + 3, size), np.uint32), np.empty(size, np.uint32)
    for model, shift in enumerate(shifts):
        kernels.draw_scores(scores[model], positives, shift, 1, replicate, model, scratch)
        scores[model] = np.rint(scores[model] * 20)  # Ties, and both zeros.
        kernels.rank_scores(scores[model], table[model], scratch)
    kernels.fuse_ranks(table, fuser, fused, scratch)
    return scores, table[: len(shifts)], fused, kernels.ranks_auc(fused, positives)


@pytest.mark.slow
@pytest.mark.parametrize("fuser", every_fuser(3))
def test_a_users_own_pass(fuser):
    fuser = fr.Fuser(fuser)
    for size in (2, 77):
        scores, ranks, fused, auc = own_pass(
            size, size // 2, np.array([1, 0.5, 0]), fuser.prepare(3, size), size
        )
        np.testing.assert_array_equal(ranks.T / 2, naive.ranks(scores.T))
        np.testing.assert_array_equal(
            fused / 2, naive.fuse(ranks.T / 2, fuser.name, **fuser.parameters)
        )
        assert auc == naive.auc(np.arange(size) < size // 2, fused)


def test_drawn_scores_have_their_distribution():
    scores, shift = np.empty(100_001), special.ndtri(0.9)
    kernels.draw_scores(scores, 50_000, shift, 1, 0, 0, kernels.make_scratch(scores.size, 1))
    scores[:50_000] -= shift
    assert stats.kstest(scores * np.sqrt(2), "norm").pvalue > 1e-3


def test_arguments_are_checked():
    scratch, out = kernels.make_scratch(10, 2), np.empty(10, np.uint32)
    table, fuser = np.full((5, 10), 2, np.uint32), fr.Fuser("product").prepare(2, 10)
    for message, call in [
        ("scratch holds", lambda: kernels.draw_scores(np.empty(99), 1, 0.0, 1, 0, 0, scratch)),
        ("as long as scores", lambda: kernels.rank_scores(np.zeros(9), out, scratch)),
        ("NaN", lambda: kernels.rank_scores(np.full(10, np.nan), out, scratch)),
        ("one negative", lambda: kernels.ranks_auc(out, 10)),
        ("was prepared", lambda: kernels.fuse_ranks(table[:4], fuser, out, scratch)),
        ("doubled midranks", lambda: kernels.fuse_ranks(table * 99, fuser, out, scratch)),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@numba.njit
def shifted_best(ranks):
    return ranks.min() - 10.5


@numba.njit
def failing(ranks):
    if ranks[0] == 1:
        raise ValueError
    return 0


@pytest.mark.slow
def test_a_users_own_fuser_runs_in_the_pass(tmp_path):
    scenario, fuser = (
        fr.Scenario(5, 45, [0.9, 0.6]),
        pickle.loads(pickle.dumps(fr.Fuser(shifted_best))),
    )
    result = fr.simulate(scenario, 300, fusers=["min", fuser], seed=1, threads=1)
    assert result.fusers == ("min", "custom(shifted_best)")
    np.testing.assert_array_equal(*result.fused_auc.T)

    study = fr.Study([scenario], replicates=300, fusers=["min", shifted_best], seed=1)
    np.testing.assert_array_equal(fr.run(study, tmp_path / "out.h5")[0].fused_auc, result.fused_auc)
    edited = numba.njit(lambda ranks: ranks.max())
    edited.__name__ = "shifted_best"
    with pytest.raises(fr.InputError, match="other code for custom"):
        fr.run(study.replace(fusers=["min", edited]), tmp_path / "out.h5")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (failing, "raised an error"),
        (numba.njit(lambda ranks: np.nan), "returned NaN"),
        (numba.njit(lambda ranks, other: 0), "must take a float64 array"),
    ],
)
def test_a_failing_fuser_is_reported(capfd, function, message):
    with pytest.raises(fr.InputError, match=message):
        fr.simulate(fr.Scenario(5, 45, [0.9, 0.6]), 3, fusers=[function])
    assert capfd.readouterr() == ("", "")
