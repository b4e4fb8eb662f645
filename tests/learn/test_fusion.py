import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, load_wine
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastrank as fr
from fastrank.learn import FusionClassifier, PolynomialNetworkClassifier
from fastrank.learn._merging import chosen_weights, merged

MEMBERS = [
    ("tree", DecisionTreeClassifier(max_depth=2, random_state=0)),
    ("bayes", GaussianNB()),
    ("nearest", KNeighborsClassifier(1)),
]


@pytest.mark.slow
@pytest.mark.parametrize("merge", ["average", "weighted"])
def test_matches_soft_voting_with_out_of_fold_accuracies(merge):
    X, y = load_wine(return_X_y=True)
    fusion = FusionClassifier(MEMBERS, merge=merge, share_features=False, cv=45)
    fusion.fit(X[::4], y[::4])  # 45 rows, so every deal of the folds leaves out one at a time.
    hits = [
        (cross_val_predict(member, X[::4], y[::4], cv=LeaveOneOut()) == y[::4]).sum()
        for _, member in MEMBERS
    ]
    voting = VotingClassifier(MEMBERS, voting="soft", weights=hits if merge == "weighted" else None)
    np.testing.assert_allclose(fusion.predict_proba(X), voting.fit(X[::4], y[::4]).predict_proba(X))


def test_inner_folds_keep_a_group_whole():
    rng = np.random.default_rng(0)
    groups = np.arange(60).repeat(5)
    X, y = rng.normal(size=(60, 3))[groups], rng.integers(0, 3, 60)[groups]
    fusion = FusionClassifier(MEMBERS[2:], merge="weighted", random_state=0)
    leaky = fusion.fit(X, y).out_of_fold_[0].argmax(axis=1)
    honest = fusion.fit(X, y, groups).out_of_fold_[0].argmax(axis=1)
    assert (honest == y).mean() < 0.6 < 0.95 < (leaky == y).mean()


def test_a_perceptron_is_the_weighted_vote_and_distributions_only_settle_ties():
    sure, unsure = [0.0, 1.0, 0.0], [0.4, 0.3, 0.3]
    assert merged("perceptron", np.ones(3), np.array([[sure], [unsure], [unsure]])).argmax() == 0
    assert merged("average", np.ones(3), np.array([[sure], [unsure], [unsure]])).argmax() == 1
    three_ways = np.array([[unsure], [sure], [unsure[::-1]]])
    assert merged("perceptron", np.ones(3), three_ways).argmax() == 1


@pytest.mark.parametrize("weights", [(2, 1, 1, 1), (1, 0, 1, 1), (0, 0, 1, 0), (1, 3, 2, 1, 2)])
def test_finds_the_perceptron_that_made_the_labels(weights):
    yes = np.random.default_rng(0).random((len(weights), 400))
    truth = (weights @ (yes > 0.5) > sum(weights) / 2).astype(int)
    found = chosen_weights("perceptron", np.stack([1 - yes, yes], axis=2), truth)
    assert tuple(found) == weights


def test_shared_variables_rescue_the_neighbours_from_noise():
    X, y = load_iris(return_X_y=True)
    X = np.column_stack([X, np.random.default_rng(0).normal(size=(150, 30))])
    shared, alone = (
        FusionClassifier(share_features=share, random_state=0).fit(X[::2], y[::2])
        for share in (True, False)
    )
    assert {2, 3} & set(shared.shared_features_)
    assert shared.members_["neural"].n_features_in_ == len(shared.shared_features_) < 8
    assert shared.members_["tree"].n_features_in_ == alone.members_["neural"].n_features_in_ == 34
    better, worse = (
        (each.member_distributions(X[1::2])[2].argmax(axis=1) == y[1::2]).mean()
        for each in (shared, alone)
    )
    assert better > worse + 0.1


def test_a_member_in_a_pipeline_can_say_it_does_not_know():
    X, y = load_wine(return_X_y=True)
    doubter = ("doubter", make_pipeline(StandardScaler(), PolynomialNetworkClassifier()))
    rows = np.array([X[0], X[0] * 1e6])
    fusion = FusionClassifier([*MEMBERS, doubter], share_features=False)
    assert fusion.fit(X, y).accepts(rows).tolist() == [True, False]
    assert FusionClassifier(MEMBERS).fit(X, y).accepts(rows).all()


def test_a_class_with_one_row_keeps_its_column():
    X, y = load_iris(return_X_y=True)
    labels = np.array(["b", "c", "d"])[y]
    labels[0] = "a"
    fusion = FusionClassifier(MEMBERS, merge="perceptron", random_state=0).fit(X, labels)
    assert fusion.out_of_fold_[:, 0].argmax(axis=1).tolist() == [1, 1, 1]
    assert fusion.predict([X[y == kind].mean(axis=0) for kind in range(3)]).tolist() == [
        "b",
        "c",
        "d",
    ]


def test_is_searched_over_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), FusionClassifier(MEMBERS, random_state=0))
    grid = {"fusionclassifier__merge": ["average", "weighted", "perceptron"]}
    assert GridSearchCV(pipeline, grid, cv=3).fit(*load_iris(return_X_y=True)).best_score_ > 0.9


def test_one_group_cannot_choose_weights():
    X, y = load_iris(return_X_y=True)
    with pytest.raises(fr.InputError, match="two or more"):
        FusionClassifier(merge="weighted").fit(X, y, np.zeros(150))


@pytest.mark.parametrize("names", [[1, 2, 3], ["a", "b", "c"]])
def test_members_see_the_labels_that_their_parameters_name(names):
    X, y = load_iris(return_X_y=True)
    y = np.array(names)[y]
    member = LogisticRegression(max_iter=2000)
    fusion = FusionClassifier([("linear", member)], merge="weighted")
    fusion.set_params(linear__class_weight={names[1]: 1000})
    assert fusion.get_params()["linear__class_weight"] == member.class_weight == {names[1]: 1000}
    np.testing.assert_array_equal(fusion.fit(X, y).predict(X), member.fit(X, y).predict(X))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_members_get_a_frame_with_its_names_and_can_be_replaced(make):
    rng = np.random.default_rng(1)
    y = rng.random(80) < 0.5
    frame = make({"size": rng.normal(size=80), "kind": np.where(y, "p", "q").tolist()})
    picks = make_column_transformer((OneHotEncoder(), ["kind"]))
    members = [
        ("kinds", make_pipeline(picks, LogisticRegression())),
        ("other", LogisticRegression()),
    ]
    fusion = FusionClassifier(members, merge="weighted", random_state=1)
    fusion.set_params(other=DummyClassifier(), other__strategy="uniform")
    assert fusion.get_params()["other"].strategy == "uniform"
    assert isinstance(members[1][1], LogisticRegression)
    assert fusion.fit(frame, y).predict(frame).tolist() == y.tolist()
    with pytest.raises(ValueError, match="names no member"):
        fusion.set_params(third=DummyClassifier())


def test_a_member_that_names_its_columns_is_given_them_all():
    X, y = load_iris(return_X_y=True, as_frame=True)
    sepals = make_column_transformer(("passthrough", ["sepal width (cm)"]))
    members = {
        "tree": DecisionTreeClassifier(),
        "named": make_pipeline(sepals, LogisticRegression()),
    }
    fusion = FusionClassifier(list(members.items()), random_state=1).fit(X, y)
    assert 1 not in fusion.shared_features_
    np.testing.assert_allclose(
        fusion.member_distributions(X)[1], members["named"].fit(X, y).predict_proba(X)
    )
