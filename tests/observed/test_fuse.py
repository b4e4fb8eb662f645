import functools
import io
import json
import pickle
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import fastrank as fr
from fastrank._rules.fusers import RULES
from tests import naive
from tests.observed.test_auc import tied

PLAIN = ["min", "max", "avg", "median", "minavg", "maxavg", "minavg_raw", "product", "rrf"]
EXACT = [*PLAIN, "blend(0.3)", "order(2)", "weighted([0.1, 0.2, 0.3])", "vote([2, 1, 1], 0.25)"]
BY_SCORE = ["zmean", "zmax", "minmax"]
TABLED = ["stack([2, -0.5, 1])", "likelihood(auc=0.9, good_fraction=0.6, prevalence=0.1)"]
FUSERS = [fr.Fuser(f) for f in [*EXACT, *TABLED, "ecr", *BY_SCORE]]
REFERENCE = [[0.9, 10], [0.5, 40], [0.7, 30], [0.1, 20]]


def test_every_fuser_gives_the_simulations_auc():
    assert {fuser.name for fuser in FUSERS} == set(RULES) - {"cascade"}  # It has tests of its own.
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
    if turned.get("weights"):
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
    assert (fusion.fuser, fusion.columns, fusion.missing) == (
        "minavg(lower=[2])",
        ("a", "b"),
        "last",
    )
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
        (changed(header=json.dumps({"format": "fastrank fusion", "version": 4})), "upgrade"),
    ]:
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(fr.InputError, match=named):
            fr.Fusion.load(tmp_path / "other")


@pytest.mark.slow
@pytest.mark.parametrize("missing", ["drop", "last", "neutral"])
@pytest.mark.parametrize("fuser", [*FUSERS, "rrf(5, [3, 1, 2])", "minavg(models=[3, 1])"])
def test_whole_weights_equal_repeated_rows(fuser, missing):
    rng = np.random.default_rng(1)
    scores, new = rng.integers(0, 15, (60, 3)) / 1, rng.integers(-2, 32, (20, 3)) / 2
    scores[rng.random((60, 3)) < 0.1] = np.nan
    counts, groups = rng.choice([0, 1, 2, 300], 60), np.arange(60) % 2
    rows = np.arange(60).repeat(counts)
    for call in fr.ranks, functools.partial(fr.fuse, fuser=fuser):
        for by, repeated in (None, None), (groups, groups[rows]):
            found = call(scores, sample_weight=counts, missing=missing, groups=by)
            expected = call(scores[rows], missing=missing, groups=repeated)
            np.testing.assert_array_equal(found[rows], expected)
    weighted = fr.Fusion.fit(scores, fuser, missing=missing, sample_weight=counts)
    plain = fr.Fusion.fit(scores[rows], fuser, missing=missing)
    np.testing.assert_array_equal(weighted.score(new), plain.score(new))
    assert weighted.observations == plain.observations
    cutoff = plain.calibrate(scores[rows], 0.4).cutoff
    assert weighted.calibrate(scores, 0.4, sample_weight=counts, counts=True).cutoff == cutoff


def test_downsampled_rows_promise_no_rate_that_their_number_cannot_hold():
    rows, weights = np.random.default_rng(1).normal(size=(2999, 2)), np.full(2999, 100)
    fusion = fr.Fusion.fit(rows, "avg")
    weighted = fusion.calibrate(rows, 0.05, sample_weight=weights)
    assert weighted.cutoff == fusion.calibrate(rows, 0.05).cutoff
    with pytest.raises(fr.InputError, match=r"at least 9,999 normal rows, not 2,999.*; a weight"):
        fusion.calibrate(rows, 1e-4, sample_weight=weights)


@pytest.mark.parametrize("scale", [0.37, 1e9])
def test_weights_may_be_fractions_or_stand_for_billions(scale):
    rng = np.random.default_rng(1)
    scores, weights = rng.normal(size=(50, 3)), scale * rng.uniform(1, 9, 50)

    def ranked(values):
        return (values > values[:, None]) @ weights + (weights + 1) / 2

    ranks, size = np.transpose([ranked(column) for column in scores.T]), weights.sum()
    np.testing.assert_allclose(fr.ranks(scores, sample_weight=weights), ranks)
    for fuser, values in {
        "avg": -ranks.sum(1),
        "product": -np.log(ranks).sum(1),
        "rrf": (1 / (60 + ranks)).sum(1),
        "stack([2, -0.5, 1])": stats.norm.isf(ranks / (size + 1)) @ [2, -0.5, 1],
    }.items():
        found = fr.fuse(scores, fuser, sample_weight=weights)
        np.testing.assert_allclose(found, size + 1 - ranked(values))


def test_score_fusers_and_ecr_follow_their_definitions():
    scores = np.random.default_rng(1).lognormal(size=(200, 3)) * [1, 1e200, 1e-200]
    plain = scores / scores.max(0)
    z, unit = stats.zscore(plain), (plain - plain.min(0)) / np.ptp(plain, axis=0)
    for fuser, values in {
        "zmean": z.mean(1),
        "zmax": z.max(1),
        "minmax": unit.mean(1),
        "zmean(weights=[3, 0, 1])": z @ [3, 0, 1],
        "minmax(models=[3, 1], weights=[1, 2])": unit @ [2, 0, 1],
        "ecr(0.1)": np.exp(-naive.ranks(scores) / 20).sum(1),
    }.items():
        np.testing.assert_array_equal(fr.fuse(scores, fuser), stats.rankdata(values))


@pytest.mark.parametrize("fuser", BY_SCORE)
def test_constant_infinite_and_missing_scores_under_score_fusers(fuser):
    assert fr.fuse([[4, 7], [4, 8], [4, 9]], fuser).argmax() == 2
    assert fr.fuse([[np.inf, 1], [1, 9], [2, 2]], fuser).argmax() == 0
    assert fr.fuse([[-np.inf], [1], [2]], fuser).tolist() == [1, 2, 3]
    assert fr.fuse([None, 1, 2, 9], fuser, missing="last").tolist() == [1.5, 1.5, 3, 4]
    assert fr.fuse([None, 1, 2, 9], fuser, missing="neutral").tolist() == [3, 1, 2, 4]
    assert fr.Fusion.fit(REFERENCE, fuser).score([[np.inf, 0], [1e9, 0]]).tolist() == [4.5, 4.5]


def test_a_fuser_picks_models_by_name_or_number_and_only_those_must_be_whole(tmp_path):
    frame = pd.DataFrame(tied(2)[1], columns=["a", "b, c", "d"]).assign(a=np.nan)
    expected = fr.fuse(frame[["d", "b, c"]] * [-1, 1], "rrf(weights=[3, 1])")
    for models in ["d", "b, c"], [3, 2]:
        fuser = fr.Fuser("rrf", weights=[3, 1], models=models)
        np.testing.assert_array_equal(fr.fuse(frame, fuser, lower="d"), expected)
        fr.Fusion.fit(frame, fuser, lower=2).save(tmp_path / "kept", overwrite=True)
        fusion = fr.Fusion.load(tmp_path / "kept")
        np.testing.assert_array_equal(fusion.score(frame[["d", "b, c"]]), expected)
        np.testing.assert_array_equal(fusion.score(frame.to_numpy()), expected)


def test_lower_turns_columns_round():
    labels, scores = tied(2)
    turned = scores * [1, -1, 1]
    np.testing.assert_array_equal(fr.ranks(scores, lower=[1]), fr.ranks(turned))
    np.testing.assert_array_equal(fr.auc(labels, scores, lower=1), fr.auc(labels, turned))
    assert fr.metric(labels, scores[:, 1], "ap", lower=True) == fr.metric(labels, turned, "ap")[1]
