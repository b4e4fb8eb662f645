"""`simulate`, `run` and a resumed run give the same bits, whatever features are combined."""

import numpy as np
import pytest

import fastrank as fr
from tests.simulation.test_simulate import assert_same
from tests.store.test_resume import interrupt

ROWS = {"positive": np.arange(36).reshape(12, 3) % 7, "negative": np.arange(60).reshape(20, 3) % 5}


def random_study(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    traits = pick({}, {}, {"ratings": 5}, {"top": 0.5}) | pick(
        {"correlation": pick(0, 0.4), "spread": pick(1, 2), "skew": pick(0, 0.5)},
        {"correlation": 0.4, "copula_df": pick(4, {"negative": 6})},
        {"correlation": pick(0, 0.3), "family": "exponential"},
        {"scores": ROWS, "family": pick("empirical", "resampled")},
    )
    scenarios = []
    for i in range(pick(2, 40)):
        aucs = [0.55 + i / 200, 0.95 - i / 200, 0.7]
        models = pick({"auc": aucs}, {"auc": aucs}, {"subtypes": [{"auc": aucs}, {"auc": 0.6}]})
        sizes = (5, 45 + i) if "scores" in traits else (5, 45)
        scenarios.append(fr.Scenario(*sizes, **traits, **({} if "scores" in traits else models)))
    options = pick({"replicates": 37}, {"until": 0.01}, {"until": {"winner": 0.02}}) | {
        "method": pick(None, "dense", "lattice"),
        "fusers": pick(
            ["min", "avg"],
            ["rrf", "minavg", "median"],
            ["zmean", "max(models=[1, 3])"],
            ["cascade(keep=[0.5, 9])", "cascade(keep=[20, 7], combine=minavg)"],
        ),
        "ties": pick("midrank", "random"),
        "metrics": pick([], ["ap", "hits@5"]),
        "bins": pick("ranks", "log:5"),
        "keep": pick("all", "summary", "ranks"),
        "fused_counts": pick(False, True),
        "common": pick(False, True),
    }
    return scenarios, options


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_random_combinations_of_features(tmp_path, seed):
    scenarios, options = random_study(np.random.default_rng(seed))
    study = fr.Study(scenarios, seed=seed, **options)
    unbroken = fr.run(study, tmp_path / "unbroken.h5", threads=2)
    interrupt(study, tmp_path / "resumed.h5")
    assert not fr.load(tmp_path / "resumed.h5").complete
    resumed = fr.run(study, tmp_path / "resumed.h5", threads=1)
    for scenario, first, second in zip(scenarios, unbroken, resumed, strict=True):
        direct = fr.simulate(scenario, seed=seed, **options)
        for stored in first, second:
            assert_same(stored, direct)
            np.testing.assert_array_equal(stored._ranks, direct._ranks)
            assert stored.method == direct.method


def test_a_thinned_study_agrees_too(tmp_path):
    scenarios = [fr.Scenario(5, 10**8, [0.999, auc], correlation=0.3) for auc in (0.99, 0.9999)]
    options = {"fusers": ["min", "avg"], "until": {"recall@20": 0.05}, "fused_counts": True}
    study = fr.Study(scenarios, seed=1, **options)
    interrupt(study, tmp_path / "out.h5")
    assert not fr.load(tmp_path / "out.h5").complete
    for scenario, stored in zip(scenarios, fr.run(study, tmp_path / "out.h5"), strict=True):
        assert stored.method == "thinned"
        assert_same(stored, fr.simulate(scenario, seed=1, **options))
