import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats
from sklearn import metrics

import fastrank as fr
from fastrank._observed.inputs import checked_labelled
from fastrank._observed.measures import measure
from tests import naive

NAN, INF = np.nan, np.inf


def tied(seed, models=3):
    """Labels and scores with from 2 to 1,000 distinct values."""
    rng = np.random.default_rng(seed)
    size = int(rng.choice([8, 50, 400, 3000]))
    labels = rng.permutation(size) < rng.integers(2, size - 1)
    levels = rng.choice([2, 5, 30, 1000])
    return labels, (rng.integers(0, levels, (size, models)) + labels[:, None]) / 7 - 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_agreement_with_scikit_learn_and_scipy(seed):
    labels, scores = tied(seed)
    np.testing.assert_array_equal(fr.ranks(scores), naive.ranks(scores))
    assert fr.auc(labels, scores).tolist() == [naive.auc(labels, -c) for c in scores.T]
    for weights in (None, np.random.default_rng(seed).exponential(size=len(labels))):
        for rate in (None, 0.03, 0.5):
            options = {"sample_weight": weights, "max_fpr": rate}
            expected = [metrics.roc_auc_score(labels, c, **options) for c in scores.T]
            np.testing.assert_allclose(fr.auc(labels, scores, **options), expected, rtol=1e-12)
        curve = fr.roc(labels, scores[:, 0], sample_weight=weights)
        theirs = metrics.roc_curve(
            labels, scores[:, 0], sample_weight=weights, drop_intermediate=False
        )
        np.testing.assert_allclose([curve.fpr, curve.tpr, curve.thresholds], theirs, atol=1e-12)
        assert curve.auc == pytest.approx(metrics.auc(*theirs[:2]), rel=1e-12)
    asked = ["auc", "ap", "tpr@0.1", "pauc@0.2", "precision@5"]
    expected = [[naive.metric(labels, r, m) for r in naive.ranks(scores).T] for m in asked]
    np.testing.assert_allclose(
        measure(checked_labelled(labels, scores), asked), expected, atol=1e-9
    )


def test_ties_apart_in_the_input():
    labels, scores = np.array([1, 0, 0, 1, 0, 1]), np.array([2, 5, 2, 7, 1, 5])
    orders = map(list, itertools.permutations(range(6)))
    assert {fr.auc(labels[order], scores[order]) for order in orders} == {7 / 9}


@pytest.mark.parametrize(
    ("labels", "scores", "options", "expected"),
    [
        ([-1, 1, -1, 1, -1], [0.1, 0.9, 0.5, 0.4, 0.2], {}, 5 / 6),
        ([0.0, 1.0, 0.0, 1.0, 0.0], [0.1, 0.9, 0.5, 0.4, 0.2], {}, 5 / 6),
        ([2, 1, 2, 1, 2], [0.1, 0.9, 0.5, 0.4, 0.2], {"positive": 1}, 5 / 6),
        (pd.Series(list("babab"), dtype="category"), [1, 9, 5, 4, 2], {"positive": "a"}, 5 / 6),
        (pl.Series(list("babab")), [1, 9, 5, 4, 2], {"positive": "a"}, 5 / 6),
        ([True, False, True, False, True], [1, 9, 5, 4, 2], {"positive": False}, 5 / 6),
        ([1, 1, 0, 0, 0], [-0.7, -0.2, -0.4, 0.1, 0.3], {}, 1 / 6),
        ([0, 1, 0, 1], [-INF, INF, INF, 0], {}, 5 / 8),
        ([0, 1], [-0.0, 0.0], {}, 1 / 2),
        ([1, 0, 1, 0, 0], [0.9, 0.7, 0.4, 0.4, 0.95], {"sample_weight": [2, 1, 1, 3, 0]}, 19 / 24),
        ([1, 0, 1, 0], [9, 7, 4, 4], {"sample_weight": [2e-300, 1e-300, 1e-300, 3e-300]}, 19 / 24),
        ([1, 0, 1, 0, 0, 1, 0], range(7, 0, -1), {"max_fpr": 0.375}, 77 / 117),
    ],
)
def test_inputs_that_other_tools_have_got_wrong(labels, scores, options, expected):
    assert fr.auc(labels, scores, **options) == pytest.approx(expected, rel=1e-15)


def test_no_32_bit_overflow():
    scores = np.arange(140_000, dtype=np.int32)
    assert fr.auc(scores % 2, scores) == 70001 / 140000
    assert fr.delong(scores % 2, scores).variance == pytest.approx(2.380986394558e-6, rel=1e-12)


STEPS = [0, 3, 2, 1]


@pytest.mark.parametrize(
    "scores",
    [
        *(np.array(STEPS, kind) for kind in ("i1", "u2", ">i4", "f2", "f4", ">f8", object)),
        1 + np.array(STEPS) * 1e-12,
        1 + np.array(STEPS, np.longdouble) * np.finfo(np.longdouble).eps,
        np.array(STEPS) + 2**62,
        np.array(STEPS) + np.iinfo(np.int64).min,
        np.array(STEPS, np.uint64) + np.uint64(2**63 - 2),
        [2**80 + step for step in STEPS],
        [0.5, 2**60 + 3, 2**60 + 2, 2**60 + 1],
        [1 + Fraction(step, 10**40) for step in STEPS],
        [Decimal(f"1.{step:040}") for step in STEPS],
        np.repeat(STEPS[::-1], 2)[::-2],
        pd.Series(np.array(STEPS) + 2**62, dtype="Int64"),
        pl.Series(np.array(STEPS) + 2**62),
    ],
)
def test_no_precision_is_lost(scores):
    assert fr.auc([0, 1, 0, 1], scores) == 3 / 4
    curve = fr.roc([0, 1, 0, 1], scores)
    assert [curve.at(t).tp + curve.at(t).fp for t in curve.thresholds] == [0, 1, 2, 3, 4]
    assert fr.Fusion.fit(scores, "avg", lower=0).score(scores).tolist() == [4, 1, 2, 3]


@pytest.mark.parametrize("make", [pl.DataFrame, lambda d: pd.DataFrame(d, dtype=object)])
def test_frames_keep_large_integers_beside_floats_and_nulls(make):
    frame = make({"a": [2**62, 2**62 + 1, None], "b": [0.5, NAN, 0.25]})
    np.testing.assert_array_equal(fr.ranks(frame, missing="last"), [[2, 1], [1, 3], [3, 2]])
    with pytest.raises(fr.InputError, match="row 1 of column 'b'"):
        fr.ranks(frame)


@pytest.mark.parametrize(
    "scores",
    [
        [8, 3, NAN, 6, 4],
        [8, 3, None, 6, 4],
        np.ma.masked_equal([8, 3, 99, 6, 4], 99),
        pd.Series([8, 3, None, 6, 4], dtype="Int64"),
        pl.Series([8, 3, None, 6, 4]),
        pl.Series([8, 3, None, 6, 4], dtype=pl.Int128),
        pa.DictionaryArray.from_arrays([0, 1, 2, 3, 4], [8, 3, None, 6, 4]),
        pd.array(
            pa.array([8, 3, None, 6, 4]).dictionary_encode(),
            pd.ArrowDtype(pa.dictionary("int32", "int64")),
        ),
        list(np.ma.masked_equal([8, 3, 99, 6, 4], 99)),
    ],
)
def test_missing_scores(scores):
    labels = [1, 0, 1, 0, 1]
    with pytest.raises(fr.InputError, match=r"row 2.*missing="):
        fr.auc(labels, scores)
    for rule, area, ranks in [
        ("drop", 3 / 4, [1, 4, NAN, 2, 3]),
        ("last", 3 / 6, [1, 4, 5, 2, 3]),
        ("neutral", 4 / 6, [1, 5, 3, 2.5, 3.5]),  # 6/5 of each rank, to the nearest half
    ]:
        for found in (fr.roc, fr.delong):
            assert found(labels, scores, missing=rule).auc == area
        assert fr.auc(labels, scores, missing=rule) == area
        np.testing.assert_array_equal(fr.ranks(scores, missing=rule), ranks)


def test_a_list_of_masked_rows_keeps_its_mask():
    rows = np.ma.masked_equal([[1, 99], [2, 5], [3, 4]], 99)
    assert fr.ranks(list(rows), missing="last").tolist() == [[3, 3], [2, 1], [1, 2]]


def test_the_items_of_a_tensor_are_numbers():
    items = [np.array(auc, np.float32) for auc in (0.9, 0.5)]  # As iterating over a tensor gives.
    assert fr.Scenario(2, 8, items) == fr.Scenario(2, 8, [0.9, 0.5])
    assert fr.Fuser("weighted", weights=items) == "weighted(weights=[0.9, 0.5])"


def test_a_missing_score_is_below_minus_infinity_and_costs_only_its_own_column():
    assert fr.auc([1, 0], [-INF, NAN], missing="last") == 1
    areas = fr.auc([1, 0, 0], [[2, 2], [NAN, 3], [1, 1]], missing="drop")
    assert areas.tolist() == [1, 0.5]


@pytest.mark.parametrize(
    ("labels", "scores", "options", "named"),
    [
        ([0, 0, 0], [1, 2, 3], {}, "every label is 0"),
        ([1, 2, 1], [1, 2, 3], {}, "positive="),
        ([0, 1, 2], [1, 2, 3], {"positive": 1}, "more than two classes"),
        (["a", "b"], [1, 2], {"positive": "c"}, "'a' and 'b'"),
        (["a", NAN, "b"], [1, 2, 3], {"positive": "a"}, "missing value in row 1"),
        ([0, 1], [1, 2, 3], {}, "2 rows, but the scores have 3"),
        ([], [], {}, "empty"),
        ([0, 1], [1, "2"], {}, "row 1 holds '2'"),
        ([0, 1], [1j, 2], {}, "real numbers"),
        ([0, 1], [[1, 2], [3]], {}, "different lengths"),
        ([0, 1], np.zeros((2, 2, 2)), {}, "shape"),
        ([0, 1], [1, 2], {"sample_weight": [1, -1]}, "row 1 holds -1"),
        ([0, 1], [1, 2], {"sample_weight": [1, 0]}, "no positives"),
        ([0, 1], [1, NAN], {"missing": "drop"}, "one class"),
        ([0, 1], [1, 2], {"missing": "skip"}, "neutral"),
        ([0, 1], [1, 2], {"max_fpr": 0}, "max_fpr"),
    ],
)
def test_bad_input_names_its_cause(labels, scores, options, named):
    with pytest.raises(fr.InputError, match=named):
        fr.auc(labels, scores, **options)


def test_threads_and_memory_order_change_nothing():
    rng = np.random.default_rng(1)
    labels, scores = rng.random(700) < 0.2, rng.normal(size=(700, 1201)).round(2)
    expected, before = naive.auc(labels, -scores).tolist(), scores.copy()
    calls = itertools.product([scores, np.asfortranarray(scores)], [1, 3])
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(lambda call: fr.auc(labels, call[0], threads=call[1]), calls):
            assert found.tolist() == expected
    np.testing.assert_array_equal(scores, before)


@pytest.mark.parametrize("seed", range(4))
def test_confusion_counts_and_thresholds(seed):
    labels, scores = tied(seed, 1)
    scores = scores[:, 0]
    curve = pickle.loads(pickle.dumps(fr.roc(labels, scores)))
    for cut in (-INF, scores[0], scores[1] + 1e-9, INF):
        np.testing.assert_array_equal(
            curve.at(cut).matrix, metrics.confusion_matrix(labels, scores >= cut)
        )
    for rate in (0, 0.01, 0.3, 1):
        point = curve.threshold(rate)
        allowed = [t for t in (INF, *set(scores)) if (scores[~labels] >= t).mean() <= rate]
        assert point.threshold == min(allowed)
        assert point.tpr == (scores[labels] >= point.threshold).mean()
        exact = stats.binomtest(point.fp, int((~labels).sum())).proportion_ci()
        np.testing.assert_allclose(point.fpr_interval, exact, atol=1e-9)


def test_a_threshold_can_leave_out_infinite_scores():
    scores = np.array([INF, INF, 0])
    point = fr.roc([1, 0, 0], scores).threshold(0.1)
    assert point.fp == (scores >= point.threshold).sum() == 0
