import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import fastrank as fr
from fastrank._model.scenario import definition

SUBTYPES = [{"share": 0.5, "auc": [0.99, 0.5]}, {"share": 0.5, "auc": [0.5, 0.99]}]
ROWS = {"positive": [[3, 1], [2, np.inf]], "negative": [[1, 0], [2, 0], [0, 1]]}
RESAMPLED = {"scores": ROWS, "family": "resampled"}


@pytest.mark.parametrize(
    "spelt",
    [
        {"observations": 1000, "prevalence": 0.02, "models": 5, "good_fraction": 0.6, "auc": 0.9},
        {"positives": 20, "prevalence": 0.02, "ratings": 0, "top": 1},
        {"negatives": 980, "observations": 1e3, "ratings": [None] * 5},
        {
            "positives": 20,
            "negatives": 980,
            "auc": None,
            "subtypes": [{"auc": [0.9] * 3 + [0.5] * 2}],
        },
    ],
)
def test_every_spelling_is_the_same_scenario(spelt):
    aucs = [0.9, 0.9, 0.9, 0.5, 0.5]
    assert fr.Scenario(**{"auc": aucs} | spelt) == fr.Scenario(20, 980, aucs)


@pytest.mark.parametrize(
    "traits",
    [
        {"subtypes": SUBTYPES, "ratings": [5, [0.1, 0.5]], "top": [0.5, 1], "correlation": 0.2},
        {"auc": [0.9, 0.8], "ratings": [0.1, 0.5]},
        {"auc": [0.9, 0.8], "ratings": [0, 3]},
        RESAMPLED,
        RESAMPLED | {"scores": {"positive": [2**60 + 1], "negative": [2**60, 2**60 + 2]}},
    ],
)
def test_a_scenario_survives_files_pickles_and_replace(traits):
    scenario = fr.Scenario(5, 20, **traits)
    copies = (
        fr.Scenario(**json.loads(json.dumps(definition(scenario)))),
        pickle.loads(pickle.dumps(scenario)),
    )
    assert {*copies, dataclasses.replace(scenario)} == {scenario}
    assert len({fr.sample(each, seed=1)[1].tobytes() for each in (scenario, *copies)}) == 1


def test_observed_scores_are_matched_by_name():
    labels, scores = fr.sample(fr.Scenario(200, 200, [0.9, 0.6], correlation=0.8), seed=1)
    frame = pd.DataFrame(scores, columns=["a", "b"])
    rows = {"positive": frame[labels], "negative": frame[~labels][["b", "a"]]}
    scenario = fr.Scenario(5, 20, scores=rows)
    assert scenario.correlation.negative == pytest.approx(0.8, abs=0.1)
    as_seen = fr.Scenario(5, 20, scores=rows, family="empirical")
    np.testing.assert_allclose(as_seen.auc, fr.auc(labels, scores))
    turned = rows["negative"]
    for same in [row for _, row in turned.iterrows()], turned.to_dict("list"), pl.LazyFrame(turned):
        assert fr.Scenario(5, 20, scores=rows | {"negative": same}) == scenario


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"auc": 0.9, "prevalence": 0.1}, "exactly two"),
        ({"auc": [0.9, 0.8], "models": 3}, "one number"),
        ({"auc": 0.9, "family": "gamma"}, "unknown family"),
        ({"auc": 0.9, "subtypes": SUBTYPES}, "leave auc out"),
        ({"subtypes": SUBTYPES[:1]}, "add up to 0.5"),
        ({"subtypes": [{"auc": [0.9, 0.8]}, {"auc": [0.9] * 3}]}, "one for each model"),
        ({"subtypes": [{"shares": 1, "auc": 0.9}]}, "did you mean 'share'"),
        ({"subtypes": [{"auc": 0.9}] * 65}, "limit of 64"),
        ({"auc": 0.9, "ratings": 1}, "at least 2"),
        ({"auc": 0.9, "ratings": 257}, "limit of 256"),
        ({"auc": 0.9, "ratings": [0.5, 0.1]}, "must rise"),
        ({"auc": 0.9, "ratings": [5, 3]}, "one for each model"),
        ({"auc": 0.9, "top": 5}, "top must lie"),
        ({"auc": 0.9, "family": "resampled"}, "scores are needed"),
        (RESAMPLED | {"correlation": 0.3}, "correlation applies.*not to 'resampled'"),
        (RESAMPLED | {"spread": 2}, "spread applies"),
        ({"scores": ROWS, "family": "empirical", "subtypes": SUBTYPES}, "subtypes applies"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(fr.InputError, match=message):
        fr.Scenario(5, 20, **arguments)


def test_what_has_no_method_is_refused_by_name():
    tied = fr.Scenario(5, 20, [0.9, 0.8], ratings=3, top=0.5)
    with pytest.raises(fr.InputError, match="ratings or top"):
        fr.simulate(tied, fusers=[], method="sparse")
    with pytest.raises(fr.InputError, match="one of ratings, top"):
        fr.exact.rank_distribution(tied)
    with pytest.raises(fr.InputError, match="likelihood needs exact"):
        fr.Study([tied], fusers=["likelihood"])
    assert not fr.plot.rank_distribution(fr.simulate(tied, 5), ax=Figure().add_subplot()).lines
    with pytest.raises(fr.InputError, match="subtypes"):
        fr.exact.auc_ceiling(fr.Scenario(5, 20, subtypes=SUBTYPES))
