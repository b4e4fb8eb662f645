import io
import json
import pickle
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastrank as fr
from fastrank._rules.fusers import RULES
from tests import naive
from tests.observed.test_auc import tied

PLAIN = ["min", "max", "avg", "median", "minavg", "maxavg", "minavg_raw", "product", "rrf"]
EXACT = [*PLAIN, "blend(0.3)", "order(2)", "weighted([0.1, 0.2, 0.3])", "vote([2, 1, 1], 0.25)"]
TABLED = ["stack([2, -0.5, 1])", "likelihood(auc=0.9, good_fraction=0.6, prevalence=0.1)"]
FUSERS = [fr.Fuser(f) for f in EXACT + TABLED]
REFERENCE = [[0.9, 10], [0.5, 40], [0.7, 30], [0.1, 20]]


def test_every_fuser_gives_the_simulations_auc():
    assert {fuser.name for fuser in FUSERS} == set(RULES)
    scenario = fr.Scenario(15, 186, [0.9, 0.8, 0.5])
    for replicate, expected in enumerate(fr.simulate(scenario, 8, fusers=FUSERS, seed=1).fused_auc):
        labels, scores = fr.sample(scenario, seed=1, replicate=replicate)
        assert [fr.auc(labels, fr.fuse(scores, f)) for f in FUSERS] == expected.tolist()


@pytest.mark.parametrize("fuser", FUSERS[: len(EXACT)])
def test_fusers_match_exact_arithmetic_under_heavy_ties(fuser):
    for size, levels in ((1, 2), (7, 2), (130, 6)):
        scores = np.random.default_rng(size).integers(0, levels, (size, 3))
        expected = naive.fuse(naive.ranks(scores), fuser.name, **fuser.parameters)
        np.testing.assert_array_equal(fr.fuse(scores, fuser), size + 1 - expected)


@pytest.mark.parametrize("fuser", FUSERS)
def test_the_order_of_rows_and_columns_changes_nothing(fuser):
    scores, turned = tied(2)[1], dict(fuser.parameters)
    if "weights" in turned:
        turned["weights"] = turned["weights"][::-1]
    turned = fr.Fuser(fuser.name, **turned)
    np.testing.assert_array_equal(fr.fuse(scores[::-1, ::-1], turned)[::-1], fr.fuse(scores, fuser))
    random = {"ties": "random", "seed": 1}
    np.testing.assert_array_equal(
        fr.fuse(scores[:, ::-1], turned, **random), fr.fuse(scores, fuser, **random)
    )


def test_a_constant_model_does_no_harm():
    assert fr.auc([0, 0, 1, 1], fr.fuse([[4, 1], [4, 2], [4, 3], [4, 4]], "avg")) == 1


@pytest.mark.parametrize("fuser", PLAIN)
def test_many_models_overflow_nothing(fuser):
    scores = np.broadcast_to(np.arange(1, 71)[:, None], (70, 20_000))
    np.testing.assert_array_equal(fr.fuse(scores, fuser), scores[:, 0])


def test_random_ties_follow_the_seed_and_not_the_rows():
    scores = np.repeat([2, 1], 1000)
    first, again, other = (fr.fuse(scores, "min", ties="random", seed=s) for s in (1, 1, 2))
    assert sorted(first[:1000]) == list(range(1001, 2001))
    assert first.tolist() == again.tolist() != other.tolist()
    assert fr.delong(np.arange(1000) < 500, first[:1000], confidence=0.9999).interval[0] < 0.5
    assert fr.delong(np.arange(1000) < 500, first[:1000], confidence=0.9999).interval[1] > 0.5


def test_dropped_rows_keep_their_place():
    found = fr.fuse([[1, 1], [np.nan, 9], [2, 2]], "avg", missing="drop")
    np.testing.assert_array_equal(found, [1, np.nan, 2])


@pytest.mark.parametrize("missing", ["drop", "last", "neutral"])
@pytest.mark.parametrize("fuser", FUSERS)
def test_a_fusion_scores_its_reference_as_fuse_does_and_new_rows_one_by_one(fuser, missing):
    rng = np.random.default_rng(1)
    reference, new = rng.integers(0, 9, (80, 3)) / 1, rng.integers(-3, 21, (12, 3)) / 2
    reference[rng.random((80, 3)) < 0.1] = new[0, 1] = np.nan
    fusion = fr.Fusion.fit(reference, fuser, missing=missing)
    expected = fr.fuse(reference, fuser, missing=missing)
    np.testing.assert_array_equal(fusion.score(reference), expected)
    np.testing.assert_array_equal(fusion.score(new), [fusion.score([row])[0] for row in new])


def test_new_rows_take_their_rank_within_the_reference():
    def place(values, among):  # The lowest first.
        return ((among < values[:, None]).sum(1) + (among <= values[:, None]).sum(1) + 1) / 2

    rng = np.random.default_rng(1)
    reference, new = rng.integers(0, 20, (60, 3)), rng.integers(-4, 44, (200, 3)) / 2
    rows = np.vstack([reference, new])
    ranks = np.stack([place(-column, -column[:60]) for column in rows.T])
    total = sum(place(side, side[:60]) for side in (ranks.min(0), ranks.sum(0)))
    expected = 61 - place(total, total[:60])[60:]
    np.testing.assert_array_equal(fr.Fusion.fit(reference, "minavg").score(new), expected)


def test_a_fusion_compares_across_types_and_owns_its_reference():
    reference = np.array([2**60 + 1, 2**60 - 1])
    fusion = fr.Fusion.fit(reference, "avg")
    reference[:] = 0
    assert pickle.loads(pickle.dumps(fusion)).score([2.0**60]).tolist() == [1.5]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(make):
    fusion = fr.Fusion.fit(make({"a": [1, 2, 3], "b": [30, 20, 10]}), "avg", lower="b")
    assert fusion.score(make({"note": ["x"], "b": [10], "a": [3]})).tolist() == [3]
    with pytest.raises(fr.InputError, match=r"lacks.*'b'"):
        fusion.score(make({"a": [1], "c": [1]}))
    with pytest.raises(fr.InputError, match=r"\[row\]"):
        fusion.score([1, 2])


@pytest.mark.parametrize("seed", range(6))
def test_the_wanted_false_positive_rate_is_never_exceeded(seed):
    labels, scores = tied(seed)
    fusion = fr.Fusion.fit(scores[::2], "min")
    fused = fusion.score(scores)
    for rate in (0, 0.001, 0.1, 0.5):
        point = fusion.threshold(labels, scores, fpr=rate)
        assert point.fpr == (fused[~labels] >= point.threshold).mean() <= rate
        assert point.tpr == (fused[labels] >= point.threshold).mean()


def test_your_own_fuser(tmp_path):
    second = numba.njit(lambda ranks: ranks[1])
    fusion = fr.Fusion.fit(REFERENCE, second)
    assert fr.fuse(REFERENCE, second).tolist() == fusion.score(REFERENCE).tolist() == [1, 4, 3, 2]
    with pytest.raises(fr.InputError, match="is code"):
        fusion.save(tmp_path / "own")


def test_saving_replaces_nothing_unasked(tmp_path):
    path = tmp_path / "fusion"
    fr.Fusion.fit(REFERENCE, "max").save(path)
    with pytest.raises(fr.InputError, match="overwrite"):
        fr.Fusion.fit(REFERENCE, "min").save(path)
    assert fr.Fusion.load(path).fuser == "max"
    fr.Fusion.fit(REFERENCE, "min").save(path, overwrite=True)
    assert fr.Fusion.load(path).score(REFERENCE).tolist() == [3.5, 3.5, 2, 1]
    assert list(tmp_path.iterdir()) == [path]


VERSION_1 = Path(__file__).parents[1] / "files" / "version1.fusion"


def test_a_version_1_file_opens():
    # Its reference is a = 0.9, 0.5, missing, 0.1 and b = 10, 40, 30, 20, where lower is positive.
    fusion = fr.Fusion.load(VERSION_1)
    assert (fusion.fuser, fusion.columns, fusion.missing) == ("minavg", ("a", "b"), "last")
    assert fusion.score([[0.9, 10], [0.1, 20], [None, 30], [1, 0]]).tolist() == [4, 3, 1, 4.5]


def test_other_files_are_refused(tmp_path):
    def changed(**arrays):
        with np.load(VERSION_1) as archive:
            np.savez(out := io.BytesIO(), **dict(archive) | arrays)
        return out.getvalue()

    for content, named in [
        (b"", "not a fusion file"),
        (VERSION_1.read_bytes()[:-30], "damaged"),
        (changed(column1=np.arange(3)), "damaged"),
        (changed(column1=np.array([{}] * 4)), "damaged"),
        (changed(header=json.dumps({"format": "fastrank fusion", "version": 3})), "upgrade"),
    ]:
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(fr.InputError, match=named):
            fr.Fusion.load(tmp_path / "other")


@pytest.mark.parametrize("size", [1, 4, 65, 1000])
def test_small_float_arrays_give_what_lists_give(size):
    rng = np.random.default_rng(size)
    scores = rng.choice([*rng.normal(size=size), 0.0, -0.0, np.inf, -np.inf], (3, size)).T
    labels = np.arange(size) % 2
    for fuser in EXACT:
        np.testing.assert_array_equal(fr.fuse(scores, fuser), fr.fuse(scores.tolist(), fuser))
    if size > 1:
        assert fr.delong_test(labels, *scores.T[:2]) == fr.delong_test(
            labels, *scores.T[:2].tolist()
        )
        with pytest.raises(fr.InputError, match="only one positive"):
            fr.delong_test(np.arange(size) == 0, *scores.T[:2])
        scores[-1, 1] = np.nan
        for call in lambda: fr.fuse(scores), lambda: fr.delong_test(labels, *scores.T[:2]):
            with pytest.raises(fr.InputError, match="missing value"):
                call()
