import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastrank as fr
from fastrank.learn import RankFusion

MODELS = fr.Scenario(60, 540, [0.9, 0.8, 0.6])
Y, X = fr.sample(MODELS, seed=1)


@pytest.mark.parametrize("fuser", ["min", "rrf(k=10)", fr.Fuser("stack")], ids=str)
def test_cross_validation_is_a_loop_over_fusions(fuser):
    expected = []
    for train, test in StratifiedKFold(3).split(X, Y):
        fusion = fr.Fusion.fit(X[train], fuser, labels=Y[train] if fuser == "stack" else None)
        expected.append(fr.auc(Y[test], fusion.score(X[test])))
    pipeline = clone(make_pipeline(StandardScaler(), RankFusion(fuser=fuser)))
    assert cross_val_score(pipeline, X, Y, cv=3, scoring="roc_auc") == pytest.approx(expected)


def test_predict_flags_as_many_as_are_positive_or_holds_a_rate():
    names = np.where(Y, "fraud", "clean")
    assert (RankFusion("product").fit(X, names).predict(X) == "fraud").sum() == 60
    later = fr.sample(MODELS, seed=2)[1]
    alarm = fr.Fusion.fit(X, "avg").calibrate(X[~Y], 0.05)
    flagged = RankFusion("avg", fpr=0.05).fit(X, Y).predict(later)
    np.testing.assert_array_equal(flagged, alarm.flag(later))


def test_names_reach_lower_and_missing_scores_follow_their_rule():
    frame = pd.DataFrame(X * [1, -1, 1], columns=list("abc"))
    found = RankFusion(lower=["b"]).fit(frame, Y).decision_function(frame)
    np.testing.assert_array_equal(found, RankFusion().fit(X, Y).decision_function(X))
    frame.loc[0, "c"] = np.nan
    assert not RankFusion(missing="drop").fit(frame, Y).predict(frame)[0]
