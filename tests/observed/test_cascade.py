import json
import pickle

import numpy as np
import pandas as pd
import pytest

import fastrank as fr
from tests import naive

BY_RANK = ["product", "min", "max", "avg", "median", "minavg", "rrf", "vote(top=0.3)"]
BY_SCORE = ["zmean", "zmax", "minmax"]
FUNNEL = fr.Fuser("cascade(keep=[40, 10])")


def drawn(seed, levels=None, size=200, models=3):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(size, models)) + rng.normal(size=(size, 1))
    return scores if levels is None else np.round(scores * levels)


def twin(scores, keep, combine=None):
    if combine is None:
        return naive.cascade(scores, keep)
    rule = fr.Fuser(combine)
    if combine in BY_SCORE:
        return naive.cascade(scores, keep, lambda seen: naive.fuse_scores(seen, combine))
    return naive.cascade(
        scores, keep, lambda seen: naive.fuse(naive.ranks(seen), rule.name, **rule.parameters)
    )


def as_run(scores, keep=(40, 10)):
    """The file that a real funnel leaves, in which a row has no score past its last stage."""
    ranks, gapped = naive.cascade(scores, keep), scores.copy()
    for stage, most in enumerate(keep, 1):
        gapped[ranks > most, stage] = np.nan
    return gapped


@pytest.mark.parametrize("combine", [None, *BY_RANK, *BY_SCORE])
@pytest.mark.parametrize("keep", [[60, 12], [0.5, 0.1], [0.02, 50], [500, 200], [1, 1]])
def test_it_matches_its_twin(keep, combine):
    fuser = fr.Fuser("cascade", keep=keep, combine=combine)
    for levels in (None,) if combine in BY_SCORE else (None, 4):
        scores = drawn(len(fuser), levels)
        expected = 201 - twin(scores, keep, combine)
        np.testing.assert_array_equal(fr.fuse(scores, fuser), expected)
        np.testing.assert_array_equal(fr.Fusion.fit(scores, fuser).score(scores), expected)
        np.testing.assert_array_equal(fr.fuse(scores[::-1], fuser), expected[::-1])


def test_a_tie_goes_on_only_if_all_of_it_fits():
    scores = np.c_[[9, 5, 5, 5, 1], [1, 2, 3, 4, 5]]
    assert fr.fuse(scores, "cascade(keep=3)").tolist() == [5, 3, 3, 3, 1]
    assert fr.fuse(scores, "cascade(keep=4)").tolist() == [2, 3, 4, 5, 1]
    first = {fr.fuse(scores, "cascade(keep=2)", ties="random", seed=s).argmax() for s in range(30)}
    assert first == {1, 2, 3}


def test_models_weights_and_lower_pick_and_turn_columns():
    scores = drawn(1)
    frame = pd.DataFrame({"dear": scores[:, 2], "cheap": -scores[:, 0], "middle": scores[:, 1]})
    label = (
        "cascade(models=['cheap', 'middle', 'dear'], keep=[40, 10], combine=rrf(weights=[1, 2, 4]))"
    )

    def rank_stage(seen):
        return naive.fuse(naive.ranks(seen), "rrf", weights=[1, 2, 4][: seen.shape[1]])

    expected = 201 - naive.cascade(scores, [40, 10], rank_stage)
    np.testing.assert_array_equal(fr.fuse(frame, label, lower="cheap"), expected)


@pytest.mark.parametrize("combine", [None, "product", "zmean"])
def test_whole_weights_equal_repeated_rows(combine):
    scores, fuser = drawn(2), fr.Fuser("cascade", keep=[0.3, 31], combine=combine)
    weights = np.random.default_rng(2).integers(1, 4, 200)
    repeated = fr.fuse(scores.repeat(weights, axis=0), fuser)
    found = fr.fuse(scores, fuser, sample_weight=weights)
    np.testing.assert_array_equal(found.repeat(weights), repeated)


def test_only_rows_that_reach_a_stage_need_its_score():
    scores = drawn(3)
    gapped = as_run(scores)
    np.testing.assert_array_equal(fr.fuse(gapped, FUNNEL), fr.fuse(scores, FUNNEL))
    row = int(np.flatnonzero(~np.isnan(gapped[:, 2]))[3])
    gapped[row, 2] = np.nan
    with pytest.raises(fr.InputError, match=f"row {row}, counting from 0, reached stage 3"):
        fr.fuse(gapped, FUNNEL)
    assert fr.fuse(gapped, FUNNEL, missing="last")[row] == 201 - 10
    assert fr.fuse(gapped, FUNNEL, missing="absent")[row] == 201 - 10

    both, queries = np.r_[as_run(drawn(4)), gapped], np.repeat(["a", "b"], 200)
    with pytest.raises(fr.InputError, match=f"row {200 + row}, "):
        fr.fuse(both, FUNNEL, groups=queries)
    both[200:] = as_run(scores)
    np.testing.assert_array_equal(
        fr.fuse(both, FUNNEL, groups=queries)[200:], fr.fuse(scores, FUNNEL)
    )


def test_a_fusion_sends_new_rows_through_the_references_cuts(tmp_path):
    reference = np.c_[np.arange(200.0), drawn(5)[:, 1:]]
    fusion = fr.Fusion.fit(as_run(reference), FUNNEL)
    fusion.save(tmp_path / "funnel.fusion")
    rows = [[10.5, np.nan, np.nan], [500, -99, np.nan], [500, 99, 99]]
    for same in (
        fusion,
        fr.Fusion.load(tmp_path / "funnel.fusion"),
        pickle.loads(pickle.dumps(fusion)),
    ):
        assert same.score(rows).tolist() == [11.5, 160.5, 200.5]
    with pytest.raises(fr.InputError, match=r"row 1, .* stage 2"):
        fusion.score([[0, np.nan, np.nan], [500, np.nan, 1]])
    normal, new = drawn(6, size=4000), drawn(7, size=40_000)
    alarm = fr.Fusion.fit(normal, "cascade(keep=[0.3, 0.1])").calibrate(normal, 0.05)
    assert alarm.flag(new).mean() == pytest.approx(0.05, abs=0.011)


def test_the_commands_take_a_real_funnels_file(cli, tmp_path):
    scores, path = drawn(8), tmp_path / "funnel.csv"
    labels = scores.sum(1) + drawn(9)[:, 0] > 3
    frame = pd.DataFrame(as_run(scores), columns=["a", "b", "c"]).assign(y=labels * 1, q="x")
    frame.to_csv(path, index=False)
    evaluate = "evaluate", path, "--label", "y", "--fusers", FUNNEL, "--format", "csv"
    for by in (), ("--by", "q"):
        status, out, _ = cli(*evaluate, *by, "--metrics", "hits@5")
        assert status == 0
        assert repr(float(fr.auc(labels, fr.fuse(scores, FUNNEL)))) in out.splitlines()[-1]
    fuse = "fuse", path, "--exclude", "y", "--fuser", FUNNEL
    assert cli(*fuse, "-o", tmp_path / "out.csv")[0] == 0
    assert pd.read_csv(tmp_path / "out.csv").fused_rank.tolist() == twin(scores, [40, 10]).tolist()
    assert "--missing" in cli(*fuse[:-1], "min")[2]

    row = frame.b.first_valid_index()
    frame.loc[row, "b"] = np.nan
    frame.to_csv(path, index=False)
    for command in evaluate, fuse:
        status, _, error = cli(*command)
        assert status == 2
        assert f"row {row + 2}" in error
        assert "reached this stage" in error


def test_what_the_first_model_did_not_list_goes_no_further():
    scores = [[3, 1], [2, 2], [np.nan, 9]]
    assert fr.fuse(scores, "cascade(keep=100)", missing="absent").tolist() == [2, 3, 1]


def run_file(path, scores):
    path.write_text("".join(f"q Q0 d{at} 1 {score} x\n" for at, score in enumerate(scores)))
    return path


def test_a_trec_run_must_have_what_reaches_it(cli, tmp_path):
    runs = run_file(tmp_path / "a.run", [9, 8, 7, 6]), run_file(tmp_path / "b.run", [1, 2])
    (tmp_path / "qrels").write_text("q 0 d1 1\nq 0 d0 0\nq 0 unlisted 1\n")
    for command in ("fuse", *runs, "--fuser"), ("evaluate", *runs, tmp_path / "qrels", "--fusers"):
        assert cli(*command, "cascade(keep=2)")[0] == 0
        assert "b.run lacks row 3 of" in cli(*command, "cascade(keep=3)")[2]
        assert cli(*command, "cascade(keep=3)", "--missing", "absent")[0] == 0


@pytest.mark.parametrize(("fuser", "mrr"), [("cascade(keep=0.5)", 1), ("vote(top=0.25)", 7 / 24)])
def test_judgments_that_no_run_lists_move_no_share(cli, tmp_path, fuser, mrr):
    """The relevant document wins the funnel, and by votes it ties for places 3 and 4."""
    runs = run_file(tmp_path / "a.run", [9, 8, 7, 6]), run_file(tmp_path / "b.run", [1, 2, 3, 4])
    found = set()
    for unlisted in 0, 4:
        others = "".join(f"q 0 e{at} 0\n" for at in range(unlisted))
        (tmp_path / "qrels").write_text(f"q 0 d1 1\nq 0 d0 0\n{others}")
        flags = "--fusers", fuser, "--metrics", "mrr", "--format", "json"
        found.add(json.loads(cli("evaluate", *runs, tmp_path / "qrels", *flags)[1])[-1]["mrr"])
    assert list(found) == [pytest.approx(mrr)]


@pytest.mark.parametrize("fuser", ["cascade(keep=0.5)", "vote(top=0.25)"])
def test_judgments_change_no_fused_run(cli, tmp_path, fuser):
    runs = run_file(tmp_path / "a.run", [9, 8, 7, 6]), run_file(tmp_path / "b.run", [1, 2, 3, 4])
    (tmp_path / "qrels").write_text("".join(f"q 0 e{at} 0\n" for at in range(4)))
    alone, judged = tmp_path / "alone.run", tmp_path / "judged.run"
    cli("fuse", *runs, "--fuser", fuser, "-o", alone)
    cli("fuse", *runs, tmp_path / "qrels", "--fuser", fuser, "-o", judged)
    assert judged.read_text() == alone.read_text()


def test_advice_takes_it_among_the_rows_and_no_further():
    labels, scores = fr.sample(fr.Scenario(40, 400, [0.8, 0.9, 0.95]), seed=1)
    advice = fr.advise(labels, scores, fusers=["avg", FUNNEL], seed=1)
    assert advice.observed[FUNNEL] == pytest.approx(fr.auc(labels, fr.fuse(scores, FUNNEL)))
    with pytest.raises(fr.InputError, match="plan_cascade"):
        fr.advise(labels, scores, "ap", fusers=["avg", FUNNEL], negatives=10**6)


def test_labels():
    label = "cascade(models=[1, 2, 3], keep=[1000000, 1000])"
    assert fr.Fuser("cascade", keep=[1e6, 1e3], models=[1, 2, 3]) == label
    combined = fr.Fuser("cascade(keep=0.01, combine=rrf(k=10))")
    assert combined == "cascade(keep=[0.01], combine='rrf(k=10)')" == fr.Fuser(combined.label)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("cascade", "cuts in keep, which suits"),
        ("cascade(keep=[50, 20, 5])", "cuts in keep, which suits"),
        ("cascade(keep=[10, 20])", "must not rise"),
        ("cascade(keep=[10, 0])", "a count, or a share"),
        ("cascade(keep=[10.5, 2])", "whole number"),
        ("cascade(keep=[9, 2], combine='stack')", "must be fixed"),
        ("cascade(keep=[9, 2], combine='likelihood')", "must be fixed"),
        ("cascade(keep=[9, 2], combine='min(models=[1])')", "fuser of all models"),
        ("cascade(keep=[9, 2], combine='cascade')", "fuser of all models"),
        ("cascade(keep=[9, 2], combine='rrf(weights=[1, 2])')", "has 2 weights"),
        ("cascade(keep=[9, 2], combine='prodcut')", "did you mean 'product'"),
        (f"cascade(keep={[5] * 16})", "limit of 16"),
    ],
)
def test_refusals(label, message):
    with pytest.raises(fr.InputError, match=message):
        fr.fuse(drawn(1), label)
