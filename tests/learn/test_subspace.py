import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import OneClassSVM

import fastrank as fr
from bench import masquerades
from fastrank.learn import SubspaceEnsemble, compare_fusers
from fastrank.learn._reshuffling import _paired, _split_aucs, _training_side

X, BENIGN = load_breast_cancer(return_X_y=True)


def test_members_are_svms_on_their_own_features_of_the_negatives():
    ensemble = SubspaceEnsemble("linear", leave_out=7, negative=1, random_state=0).fit(X, BENIGN)
    assert ensemble.features_.shape == (5, 23)
    assert len({frozenset(row) for row in ensemble.features_}) == 5
    for columns, scores in zip(ensemble.features_, ensemble.member_scores(X).T, strict=True):
        svm = make_pipeline(MinMaxScaler(), OneClassSVM(kernel="linear"))
        expected = -svm.fit(X[BENIGN == 1][:, columns]).score_samples(X[:, columns])
        np.testing.assert_allclose(scores, expected)


@pytest.mark.parametrize(("fuser", "statistic"), [("min", np.min), ("avg", np.mean)])
def test_training_rows_rank_as_the_fuser_says(fuser, statistic):
    ensemble = SubspaceEnsemble("rbf", fuser=fuser, random_state=0).fit(X)
    fused = statistic(stats.rankdata(-ensemble.member_scores(X), axis=0), axis=1)
    np.testing.assert_array_equal(stats.rankdata(ensemble.score_samples(X)), stats.rankdata(fused))


@pytest.mark.parametrize("shift", [6, -6])
def test_the_default_sees_outliers_on_both_sides(shift):
    rows, outlier = np.random.default_rng(0).normal(size=(400, 6)), np.arange(400) < 20
    rows[outlier] += shift
    ensemble = SubspaceEnsemble(random_state=0).fit(rows[200:])
    assert fr.auc(outlier[:200], -ensemble.score_samples(rows[:200])) > 0.98
    table = compare_fusers(rows, outlier, splits=2, n_jobs=1, random_state=0)
    assert min(row.auc for row in table) > 0.98


def test_a_score_does_not_depend_on_the_batch():
    ensemble = SubspaceEnsemble(random_state=0).fit(X[100:])
    singly = [ensemble.score_samples([row])[0] for row in X[:20]]
    assert ensemble.score_samples(X)[:20].tolist() == singly


def test_any_detector_works_in_a_pipeline_and_is_seeded():
    ensemble = SubspaceEnsemble(IsolationForest(n_estimators=10), negative=1, random_state=0)
    pipeline = make_pipeline(StandardScaler(), ensemble)
    first, again = (pipeline.fit(X[::2], BENIGN[::2]).score_samples(X[1::2]) for _ in range(2))
    np.testing.assert_array_equal(first, again)
    assert roc_auc_score(BENIGN[1::2], first) > 0.9


def test_the_t_test_is_scipys():
    baseline, fused = np.random.default_rng(0).random((2, 30))
    expected = stats.ttest_rel(fused, baseline, alternative="greater").pvalue
    assert _paired(fused, baseline)["pvalue"] == pytest.approx(expected)


def test_splits_keep_the_balance_and_the_groups():
    positive = np.arange(100) < 20
    training = _training_side(positive, np.arange(100), 0.25, 0)
    assert (training[:20].sum(), training[20:].sum()) == (5, 20)
    by_group = _training_side(positive, np.arange(100) // 5, 0.5, 0).reshape(20, 5).sum(axis=1)
    assert sorted(by_group) == [0] * 10 + [5] * 10


def test_a_split_fits_on_training_negatives_and_scores_the_rest():
    positive, training = BENIGN == 0, np.arange(len(X)) % 2 == 0
    detector = make_pipeline(StandardScaler(), KernelDensity())
    ensemble = SubspaceEnsemble(detector, fuser="min", leave_out=20, random_state=0)
    found = _split_aucs(ensemble, X, positive, training, ["min"])
    rankers = [
        detector.fit(X[training & ~positive]).score_samples(X[~training]),
        stats.rankdata(-ensemble.member_scores(X[~training]), axis=0).min(axis=1),
        ensemble.fit(X[training & ~positive]).score_samples(X[~training]),
    ]
    assert found == pytest.approx([roc_auc_score(BENIGN[~training], each) for each in rankers])


def test_with_nothing_left_out_every_fuser_is_the_baseline():
    baseline, *rows = compare_fusers(
        X, BENIGN, positive=0, detector="rbf", leave_out=0, splits=3, n_jobs=1, random_state=0
    )
    assert baseline.auc > 0.9
    assert [row.ranker for row in rows] == ["product", "min", "minavg", "avg"] * 2
    assert all(row.gain == 0 and np.isnan(row.pvalue) for row in rows[:4])


def test_too_few_negatives():
    with pytest.raises(fr.InputError, match="two negatives to train on"):
        compare_fusers(np.eye(4), [0, 1, 1, 1])


def test_ionosphere_escapes_the_degenerate_svm(data_folder):
    radar = pd.read_csv(data_folder / "ionosphere.csv")
    data = radar.drop(columns="Class"), radar["Class"]
    table = compare_fusers(
        *data, positive="bad", detector="linear", splits=10, n_jobs=1, random_state=0
    )
    assert table[0].auc == pytest.approx(0.796, abs=0.03)


def test_schonlau_features(data_folder):
    blocks = pd.read_csv(data_folder / "schonlau.csv.gz")
    features = masquerades.features(blocks)
    assert features.shape == (5000, 26)
    unseen = roc_auc_score(blocks["masquerade"][features.index], -features["seen_1"])
    assert unseen == pytest.approx(0.889, abs=5e-4)
