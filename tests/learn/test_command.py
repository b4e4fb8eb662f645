import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from fastrank.learn import compare_fusers, compare_merges

SUBSPACES = ("--label", "kind", "--positive", "setosa", "--one-vs-rest", "--splits", 3)


@pytest.fixture
def flowers():
    iris = load_iris()
    frame = pd.DataFrame(iris.data, columns=list("abcd"))
    frame = frame.assign(kind=iris.target_names[iris.target], plant=np.arange(150) // 4)
    return frame[frame["plant"].isin([0, 1, 14, 15, 26, 27])]


@pytest.fixture
def ensemble(cli, tmp_path):
    def run(frame, *flags, **spelling):
        frame.to_csv(tmp_path / "data.csv", index=False, **spelling)
        return cli("ensemble", tmp_path / "data.csv", "--seed", 5, "--threads", 1, *flags)

    return run


def test_subspaces_match_the_library(ensemble, flowers):
    flags = "--split-by", "plant", "--detector", "rbf", "--leave-out", 2, "--members", 3
    status, out, err = ensemble(
        flowers, *SUBSPACES, *flags, "--fusers", "min,rrf", "--format", "json", sep=";", decimal=","
    )
    expected = compare_fusers(
        flowers[list("abcd")],
        flowers["kind"] == "setosa",
        flowers["plant"].astype(str),
        detector="rbf",
        leave_out=2,
        n_members=3,
        fusers=["min", "rrf"],
        splits=3,
        n_jobs=1,
        random_state=5,
    )
    assert status == 0
    assert [(row["ranker"], row["auc"]) for row in json.loads(out)] == [
        (row.ranker, row.auc) for row in expected
    ]
    assert "Features: 'a', 'b', 'c', 'd'." in err
    assert "8 positive ('setosa') and 16 negative. The seed is 5." in err
    assert "3/3" in err


def test_the_table_shows_aucs_beside_p_values(ensemble, flowers):
    header, *lines = ensemble(flowers, *SUBSPACES, "--exclude", "plant")[1].splitlines()
    assert header.split() == ["ranker", "ranked_among", "auc", "gain", "se", "pvalue"]
    rankers = [line.split()[0] for line in lines[:5]]
    assert rankers == ["baseline", "product", "min", "minavg", "avg"]


@pytest.mark.slow
def test_the_ladder_matches_the_library(ensemble, flowers):
    flowers = flowers[flowers["kind"] != "setosa"]
    flags = "--label", "kind", "--group", "plant", "--columns", "a,b", "--format", "json"
    status, out, err = ensemble(flowers, *flags)
    data = flowers[["a", "b"]], flowers["kind"], flowers["plant"]
    assert (status, json.loads(out)) == (0, compare_merges(*data, n_jobs=1, random_state=5))
    assert "2 classes and 4 individuals" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--label", "kind"), "3 labels, not two"),
        ((*SUBSPACES, "--leave-out", 5), "under the 5 features"),
        ((*SUBSPACES, "--splits", 1), "at least 2"),
        ((*SUBSPACES, "--fusers", "order(k=9)"), "needs 9 models"),
        ((*SUBSPACES, "--detector", "forest"), "choose from linear, rbf"),
        ((*SUBSPACES, "--exclude", "a,b,c,d,plant"), "no column holds features"),
        ((*SUBSPACES, "--seed", -1), "--seed must be at least 0"),
        ((*SUBSPACES, "--group", "plant"), "use --split-by"),
        (("--label", "kind", "--group", "kind"), "both label and group"),
        (("--label", "kind", "--group", "b"), "a group must have one class"),
    ],
)
def test_bad_flags(ensemble, flowers, flags, message):
    status, out, err = ensemble(flowers.assign(plant=flowers.plant + 0.1), *flags)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize("cell", ["", "inf", "1e200", "tall"])
def test_a_bad_cell_is_named(ensemble, flowers, cell):
    flowers = flowers.astype(str)
    flowers.loc[2, "c"] = cell
    status, _, err = ensemble(flowers, *SUBSPACES, "--exclude", "plant")
    assert status == 2
    assert "row 4 of column 'c'" in err


@pytest.mark.slow
def test_individuals_are_told_apart_by_their_text(ensemble, flowers):
    names = dict(zip([0, 1, 14, 15, 26, 27], ["1.1", "1.10", "7", "007", "T", "1"], strict=True))
    frame = flowers.assign(plant=flowers["plant"].map(names))
    assert "6 individuals" in ensemble(frame, "--label", "kind", "--group", "plant")[2]
