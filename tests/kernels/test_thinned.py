"""The thinned pass, against NumPy on its own rows, and against drawing everything."""

import _thread
import threading
from unittest import mock

import numba
import numpy as np
import pytest
from scipy import stats

import fastrank as fr
from fastrank._engine.compute import Piece, compute
from fastrank._engine.constants import make_constants
from fastrank._engine.options import checked_options
from fastrank._engine.thinned import job
from fastrank.kernels._pass.measure import RECIPROCAL_RANK, curve_metric

AUC = [0.99, 0.995, 0.999]
ROWS = {
    side: np.random.default_rng(size).normal(mean, 1, (size, 3)).round(1)
    for side, size, mean in (("positive", 40, 2), ("negative", 300, 0))
}
TRAITS = {
    "plain": {"auc": AUC, "correlation": 0.4},
    "student": {"auc": AUC, "copula_df": 4, "family": "exponential", "skew": 0.5},
    "ratings": {"auc": AUC, "ratings": [[1e-4, 0.01, 0.3], 0, 5], "top": [1, 0.01, 0.5]},
    "subtypes": {"subtypes": [{"auc": [0.999, 0.6, 0.9]}, {"auc": [0.6, 0.999, 0.9]}], "top": 0.1},
    "empirical": {"scores": ROWS, "family": "empirical"},
    "resampled": {"scores": ROWS, "family": "resampled", "top": [1, 1, 0.2]},
}


@numba.njit
def gap(ranks):
    return 2 * np.log(ranks[0]) - np.log(ranks[1])


#: Each fuser's value of what `thinned_sample` says that it reads, given the observations.
VALUES = {
    "min": lambda x, size: x.min(1),
    "avg": lambda x, size: x.sum(1),
    "minavg": lambda x, size: x.sum(1),
    "median": lambda x, size: np.median(x, 1),
    "max(models=[1, 3])": lambda x, size: x.max(1),
    "rrf(k=60.01)": lambda x, size: -np.sort(1 / (60.01 + x.astype(np.longdouble))).sum(1),
    "vote(top=0.001)": lambda x, size: (x > size / 1000).sum(1),
    "zmean": lambda x, size: -x.sum(1),
    "minmax": lambda x, size: -x.sum(1),
    gap: lambda x, size: 2 * np.log(x[:, 0]) - np.log(x[:, 1]),
}


def weighted_midranks(values, weights):
    tie = np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(tie, weights)
    return (sizes.cumsum() - (sizes - 1) / 2)[tie]


@pytest.mark.slow
@pytest.mark.parametrize("traits", TRAITS.values(), ids=TRAITS)
def test_numpy_reproduces_a_replicate_from_its_rows_and_weights(traits):
    from sklearn.metrics import average_precision_score, roc_auc_score

    scenario = fr.Scenario(12, 200_000, **traits)
    options = {"method": "thinned", "metrics": ["ap"], "keep": "ranks", "bins": None, "seed": 2}
    result = fr.simulate(scenario, 2, fusers=list(VALUES), **options)
    for column, (fuser, value_of) in enumerate(VALUES.items(), 3):
        labels, inputs, weights = fr.thinned_sample(scenario, fuser, seed=2, replicate=1)
        assert weights[~labels].sum() == scenario.negatives
        ranks = weighted_midranks(value_of(inputs, scenario.observations), weights)
        np.testing.assert_array_equal(result.positive_ranks[1, column], ranks[labels], str(fuser))
        for metric, score in ("auc", roc_auc_score), ("ap", average_precision_score):
            expected = score(labels, -ranks, sample_weight=weights)
            assert result.metric(metric)[1, column] == pytest.approx(expected, abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("traits", TRAITS.values(), ids=TRAITS)
@pytest.mark.parametrize("ties", ["midrank", "random"])
def test_it_agrees_with_drawing_everything(traits, ties):
    scenario = fr.Scenario(100, 100_000, **traits)
    fusers = ["minavg", "product", "zmax"] if ties == "midrank" else ["minavg", "vote"]
    options = {"fusers": fusers, "metrics": ["recall@300", "ap"], "ties": ties, "bins": None}
    thinned, dense = (
        fr.simulate(scenario, count, method=method, seed=1, **options)
        for method, count in (("thinned", 64), ("dense", 48))
    )
    assert thinned.method == "thinned"
    for metric in thinned.metrics:
        ours, theirs = thinned.metric(metric), dense.metric(metric)
        error = np.sqrt(theirs.var(0, ddof=1) * (1 / 64 + 1 / 48))
        assert (abs(ours.mean(0) - theirs.mean(0)) < 4.5 * error + 1e-4).all(), metric


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plain", "ratings", "resampled"])
def test_bits_depend_on_neither_threads_nor_pieces_nor_other_fusers(name):
    scenario = fr.Scenario(6, 300_000, **TRAITS[name])
    given = {"seed": 1, "method": "thinned", "keep": "ranks", "fused_counts": True, "bins": "log:9"}

    def run(fusers, start, stop, threads):
        options = checked_options(fusers=fusers, **given).for_scenario(scenario)
        piece = Piece(scenario, make_constants(scenario, options), start, stop)
        return compute(piece, options, threads)

    whole = run("minavg,zmean,min", 0, 50, 1)
    parts = [run("min,rrf,zmean", *ends, 2) for ends in ((0, 5), (5, 6), (6, 50))]
    ours, theirs = [0, 1, 2, 5, 4], [0, 1, 2, 3, 5]
    ranks, counts = np.vstack([p.ranks for p in parts]), sum(p.tally.counts for p in parts)
    np.testing.assert_array_equal(whole.ranks[:, ours], ranks[:, theirs])
    np.testing.assert_array_equal(whole.tally.counts[ours], counts[theirs])
    assert (counts.sum(1) == 50 * 6).all()


@pytest.mark.parametrize(
    ("sizes", "given", "method"),
    [
        ((50, 10**7), {}, "thinned"),
        ((50, 10**6 - 50), {}, "thinned"),
        ((50, 10**6 - 51), {}, "dense"),
        ((30_000, 10**6), {}, "dense"),
        ((50, 10**6), {"until": 0.01}, "thinned"),
        ((50, 10**5), {"until": 0.01}, "lattice"),
        ((20_000, 10**6), {"until": 0.01}, "lattice"),
        ((50, 10**8), {"metrics": ["auc_variance"]}, "dense"),
        ((10**7, 10**7), {}, "dense"),
        ((50, 1000), {"method": "thinned"}, "lattice"),
    ],
)
def test_the_rule_that_picks_the_method(sizes, given, method):
    assert checked_options(**given).for_scenario(fr.Scenario(*sizes, AUC)).method == method


@numba.njit
def scrambled(ranks):
    return np.sin(ranks.sum())


@pytest.mark.slow
def test_what_cannot_be_thinned_is_refused_by_name(monkeypatch):
    scenario = fr.Scenario(5, 10**12, AUC)
    monkeypatch.setattr("fastrank._engine.thinned.tuner.PARTICLES_BY_ATTEMPT", (2**10, 2**13))
    with pytest.raises(fr.InputError, match=r"custom\(scrambled\) cannot be thinned"):
        fr.simulate(scenario, 1, fusers=[scrambled])
    with pytest.raises(fr.InputError, match="auc_variance rests on every negative"):
        fr.simulate(scenario, 1, metrics=["auc_variance"])
    with pytest.raises(fr.InputError, match='method="thinned" takes more'):
        fr.simulate(scenario, 1, method="dense")
    with pytest.raises(fr.InputError, match="use thinned_sample"):
        fr.sample(scenario, method="thinned")


@numba.njit
def endless(ranks):
    """It takes about a millisecond for a row whose ranks are both past a model's head."""
    total = ranks[0] + ranks[1]
    for _ in range(100_000 if ranks.min() > 10**6 else 0):
        total = np.sqrt(total * total + 1e-9)
    return total


@pytest.mark.slow
def test_ctrl_c_is_heard_within_a_tuners_kernel():
    """Unheard, that kernel would run for minutes."""
    fr.simulate(fr.Scenario(5, 10**6, [0.9, 0.8]), 1, fusers=[endless], seed=1)  # This compiles.
    threading.Timer(1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        fr.simulate(fr.Scenario(5, 10**12, [0.9, 0.8]), 1, fusers=[endless], seed=1)


@pytest.mark.slow
@pytest.mark.parametrize(("positives", "helped"), [(50, False), (200_000, True)])
def test_only_long_kernels_leave_the_callers_thread_free_for_ctrl_c(monkeypatch, positives, helped):
    helper = mock.Mock(wraps=job.interruptibly)
    monkeypatch.setattr(job, "interruptibly", helper)
    scenario = fr.Scenario(positives, 10**9, [0.99] * 6)
    fr.simulate(scenario, 1, fusers=["avg"], seed=1, threads=1, method="thinned")
    assert helper.called == helped


@pytest.mark.slow
def test_the_reciprocal_rank_strides_through_a_long_tie():
    above, tied, true = 3, 2_000_000, 4
    places = np.arange(tied - true + 1)
    expected = (stats.nhypergeom.pmf(places, tied, tied - true, 1) / (above + places + 1)).sum()
    curve = np.array([[0, 0], [above, 0], [above + tied - true, true], [10**9, true]], float)
    assert curve_metric(curve, RECIPROCAL_RANK, 0.0) == pytest.approx(expected, rel=1e-6)
