"""Every kind of step against its definition: on ranks, on weighted rows and on scores."""

import pickle

import numba
import numpy as np
import pytest
from scipy import stats

import fastrank as fr
from fastrank._rules.fuser import checked_fusers, make_program
from fastrank._rules.programs import steps_of, table_rows
from fastrank.kernels._pass.logarithms import factored_logarithm, fill_logarithms
from fastrank.kernels._pass.steps import INTEGER_KINDS
from fastrank.kernels._pass.values import float_values, integer_values
from tests import naive

RANK_FUSERS = checked_fusers(
    "min,max,avg,median,minavg,maxavg,minavg_raw,product,rrf,ecr,ecr(sigma=0.001),order(k=2),"
    "vote(top=0.3),weighted(weights=[2,1,0,0.5]),blend(weight=0.3),product(weights=[2,1,1,0.5]),"
    "rrf(k=3.01,weights=[1,4,2,0]),min(models=[2,4]),minavg(models=[4,1,3]),median(models=[1,2,3]),"
    "rrf(models=[3,1],weights=[1,2]),product(models=[2]),vote(models=[1,2],weights=[3,1])"
)
SCORE_FUSERS = checked_fusers("zmean,zmax,minmax,zmean(weights=[3,1,0,2]),minmax(models=[4,2])")


def twin(fuser, scores):
    parameters = dict(fuser.parameters)
    if models := parameters.pop("models"):
        scores = scores[:, np.array(models) - 1]
    if fuser in SCORE_FUSERS:
        return naive.fuse_scores(scores, fuser.name, parameters.get("weights"))
    return naive.fuse(naive.ranks(scores), fuser.name, **parameters)


ROWS = {
    side: np.random.default_rng(size).normal(mean, 1, (size, 4)).round(1)
    for side, size, mean in (("positive", 9, 1), ("negative", 40, 0))
}


@pytest.mark.slow
@pytest.mark.parametrize("method", ["dense", "lattice"])
@pytest.mark.parametrize(
    "traits",
    [
        {"auc": [0.9, 0.8, 0.7, 0.5], "skew": [0, 1, -0.5, 2]},
        {"auc": [0.9, 0.8, 0.7, 0.5], "copula_df": 3, "correlation": 0.3, "top": 0.4},
        {"auc": [0.9] * 4, "family": "exponential", "ratings": [5, 0, 7, 0]},
        {"scores": ROWS, "copula_df": {"negative": 5}},
        {"scores": ROWS, "family": "resampled"},
    ],
    ids=["skew", "top", "ratings", "empirical", "resampled"],
)
def test_a_replicate_is_what_the_definitions_give_on_its_sample(traits, method):
    scenario, fusers = fr.Scenario(7, 90, **traits), RANK_FUSERS + SCORE_FUSERS
    options = {"seed": 5, "method": method}
    result = fr.simulate(scenario, 4, fusers=fusers, keep="ranks", metrics=["ap"], **options)
    for replicate in (0, 3):
        labels, scores = fr.sample(scenario, replicate=replicate, **options)
        for column, fuser in enumerate(fusers, 4):
            ranks = twin(fuser, scores)
            found = result.positive_ranks[replicate, column]
            np.testing.assert_array_equal(found, ranks[labels], err_msg=fuser)
            expected = naive.metric(labels, ranks, "ap")
            assert result.metric("ap")[replicate, column] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("positives", "negatives", "models", "correlation"),
    [(1, 3, 2, 0), (5, 59, 2, -1), (30, 700, 3, 1), (200, 900, 2, 0), (300, 40_000, 7, 0.4)],
)
def test_counting_gives_the_ranks_that_sorting_gives(positives, negatives, models, correlation):
    scenario = fr.Scenario(positives, negatives, 0.8, models=models, correlation=correlation)
    fusers = ["product", "rrf", "rrf(k=0)", "rrf(k=1e9)", "rrf(models=[2, 1], weights=[1, 3])"]
    options = {"fusers": fusers, "seed": 1, "keep": "ranks", "metrics": ["ap"]}
    counted = fr.simulate(scenario, 20, **options)
    by_sorting = fr.simulate(scenario, 20, fused_counts=True, **options)
    np.testing.assert_array_equal(counted.positive_ranks, by_sorting.positive_ranks)
    np.testing.assert_array_equal(counted.metric("ap"), by_sorting.metric("ap"))


def test_factoring_continues_the_table_of_logarithms():
    long, short = np.empty(3000, np.int64), np.empty(16, np.int64)
    fill_logarithms(long)
    fill_logarithms(short)
    factored = numba.njit(lambda number, table: factored_logarithm(number, table))
    assert [factored(number, short) for number in range(1, 3000)] == long[1:].tolist()


@pytest.mark.parametrize("fuser", RANK_FUSERS)
def test_rows_with_weights_fuse_as_repeated_rows(fuser):
    rng = np.random.default_rng(2)
    scores, weights = rng.normal(size=(70, 4)).round(1), rng.integers(1, 4, 70)
    repeated, first = scores.repeat(weights, 0), weights.cumsum() - weights
    program = make_program([fuser], 4, len(repeated), 2, False, {}, weighted=True)
    table, values = np.empty((table_rows(program), 70)), np.empty(70, np.int64)
    table[:4] = 2 * naive.ranks(repeated)[first].T
    for index, step in enumerate(steps_of(program)):
        step_values = integer_values if step.kind in INTEGER_KINDS else float_values
        step_values(table, program, index, values, np.empty(4 * 64))
        table[step.row] = 2 * stats.rankdata(values.repeat(weights))[first]
    np.testing.assert_array_equal(table[step.row] / 2, twin(fuser, repeated)[first])


@numba.njit
def power_mean(ranks, p, offset=0.0):
    return ((ranks + offset) ** p).sum()


@pytest.mark.slow
def test_a_function_takes_a_name_models_and_parameters_without_compiling_again():
    scenario = fr.Scenario(5, 60, [0.9, 0.7, 0.6])
    own = [
        fr.Fuser(power_mean, p=1),
        fr.Fuser(power_mean, name="some", p=1, models=[3, 1]),
        fr.Fuser(power_mean, p=1, offset=7),
    ]
    assert own[1] == "custom(some, p=1.0, offset=0.0, models=[3, 1])"
    assert pickle.loads(pickle.dumps(own[1])) == own[1]
    found = fr.simulate(scenario, 9, fusers=[*own, "avg", "avg(models=[1, 3])"], seed=1).fused_auc
    np.testing.assert_array_equal(found[:, :3], found[:, [3, 4, 3]])
    assert len(power_mean.signatures) == 1


@pytest.mark.parametrize(
    ("fuser", "message"),
    [
        ("min(models=[0])", "counted from 1"),
        ("min(models=[4])", "needs model 4, but there are 3"),
        ("min(models=[1, 1])", "none twice"),
        ("min(models=['a'])", "count them from 1"),
        ("rrf(models=[1, 2], weights=[1, 2, 3])", "it fuses 2 models"),
        ("order(k=3, models=[1, 2])", "needs 3 models"),
        ("zmax(weights=[1, 1, 1])", "no parameters but models"),
        ("ecr(sigma=0)", "sigma must lie"),
    ],
)
def test_fusers_that_do_not_suit_are_refused(fuser, message):
    with pytest.raises(fr.InputError, match=message):
        fr.simulate(fr.Scenario(2, 5, 0.8, models=3), 1, fusers=[fuser])
