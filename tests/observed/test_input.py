"""Bad input gets one message that names its cause."""

import pickle

import numpy as np
import pytest

import fastrank as fr

GOOD = {"positives": 5, "negatives": 45, "auc": [0.9, 0.6, 0.7]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"auc": 1}, r"auc must lie in \(0, 1\)"),
        ({"auc": [0.9, 0]}, "auc must lie"),
        ({"auc": 1 - 1e-14}, "auc must lie"),
        ({"auc": np.nan}, "auc must be a finite number"),
        ({"auc": "0.9"}, "auc must be a number"),
        ({"auc": [[0.9, 0.8]]}, "auc must be a number"),
        ({"auc": None}, "auc is missing"),
        ({"auc": []}, "number of models"),
        ({"auc": [0.9] * 1025}, "limit of 1,024"),
        ({"positives": 0}, "positives must be at least 1"),
        ({"positives": 2.5}, "positives must be a whole number"),
        ({"positives": True}, "positives must be a number"),
        ({"negatives": 10**400}, "past the limit"),
        ({"positives": 10**12, "negatives": 10**12}, "positives \\+ negatives"),
        ({"family": "binormel"}, "did you mean 'binormal'"),
        ({"family": "empirical"}, "scores are needed"),
        ({"family": "exponential", "spread": 2}, "spread applies to the binormal"),
        ({"spread": [1, 2]}, "spread must be one number or 3"),
        ({"spread": 0}, "spread must lie between"),
        ({"scores": {"positive": [1], "negative": [0]}}, "leave out auc"),
        ({"scores": {"positive": [np.nan], "negative": [0]}, "auc": None}, "NaN"),
        ({"segments": [[(1, 0)]]}, "segments must list"),
        ({"correlation": -0.6}, "between -0.5 and 1 for 3 models"),
        ({"correlation": {"positive": 0.5}}, "both 'positive' and 'negative'"),
        ({"correlation": np.eye(2)}, "3 by 3 matrix"),
        ({"correlation": 2 * np.eye(3)}, "ones on its diagonal"),
        ({"correlation": np.tril(np.ones((3, 3)))}, "not symmetric"),
        ({"correlation": [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]}, "semidefinite"),
    ],
)
def test_bad_scenarios(change, message):
    with pytest.raises(fr.InputError, match=message):
        fr.Scenario(**GOOD | change)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicates": 0}, "replicates must be at least 1"),
        ({"replicates": 10**13}, "past the limit"),
        ({"replicates": 10**12}, "memory"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"seed": "one"}, "seed must be a number"),
        ({"threads": 0}, "threads"),
        ({"ties": "first"}, "midrank, random"),
        ({"fusers": ["minavq"]}, "did you mean 'minavg'"),
        ({"fusers": ["min", "MIN"]}, "min twice"),
        ({"fusers": [min]}, "numba.njit"),
        ({"fusers": ["min(k=1)"]}, "takes no parameters"),
        ({"fusers": ["blend"]}, "needs its weight"),
        ({"fusers": ["blend(wieght=0.3)"]}, "did you mean 'weight'"),
        ({"fusers": ["blend(weight=0,3)"]}, "cannot read the fuser"),
        ({"fusers": ["blend(weight=print(1))"]}, "cannot read the fuser"),
        ({"fusers": ["blend(weight=1.5)"]}, r"\[0, 1\]"),
        ({"fusers": ["order(k=4)"]}, "needs 4 models"),
        ({"fusers": ["weighted(weights=[1, 2])"]}, "2 weights, but there are 3 models"),
        ({"fusers": ["weighted(weights=[1, -1, 1])"]}, "none below 0"),
        ({"fusers": ["rrf(k=-1)"]}, "rrf's k"),
        ({"metrics": ["tpr"]}, "like tpr@0.001"),
        ({"metrics": ["pauc@0"]}, "false positive rate"),
        ({"metrics": ["precision@51"]}, "50 observations"),
        ({"bins": [5, 2]}, "rising"),
        ({"bins": "few"}, "bins must be"),
        ({"method": "sparse"}, r"fusers=\[\]"),
        ({"fused_counts": "yes"}, "true or false"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(fr.InputError, match=message):
        fr.simulate(fr.Scenario(**GOOD), **options)


def test_a_scenario_too_large_for_memory_is_refused():
    with pytest.raises(fr.InputError, match="TiB of memory"):
        fr.simulate(fr.Scenario(10, 10**9 - 10, [0.9] * 1000), 1, method="dense")


@pytest.mark.parametrize(
    ("label", "spellings"),
    [
        ("blend(weight=0.3)", [fr.Fuser("blend", weight=0.1 + 0.2), " Blend( 0.30 ) "]),
        ("rrf", ["rrf(k=60.0)", "rrf()"]),
        ("weighted(weights=[2, 0.5])", [fr.Fuser("weighted", weights=np.array([2, 0.5]))]),
    ],
)
def test_a_fuser_has_one_label(label, spellings):
    for spelling in spellings:
        fuser = pickle.loads(pickle.dumps(fr.Fuser(spelling)))
        assert (fuser, str(fuser), fuser.label, hash(fuser)) == (label, label, label, hash(label))


@pytest.mark.parametrize("value", [1, 2, "no"])
def test_only_true_or_false_sets_a_switch(value):
    with pytest.raises(fr.InputError, match="fused_counts must be true or false"):
        fr.simulate(fr.Scenario(2, 8, 0.8), 1, fused_counts=value)
