"""Scores as people keep them, and what the commands make of them."""

import io
import json
import re
import subprocess
import sys
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats
from sklearn import metrics

import fastrank as fr
from fastrank._cli.tables import delimited

LABELS, SCORES = fr.sample(fr.Scenario(30, 170, [0.9, 0.7, 0.6]), seed=1)
FRAME = pd.DataFrame(SCORES.astype(float), columns=list("abc")).assign(y=LABELS.astype(int))
AUCS = dict(zip("abc", fr.auc(LABELS, SCORES), strict=True))


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Write some files, given as frames or text, and run a command."""
    monkeypatch.chdir(tmp_path)

    def run(command, **files):
        for name, content in files.items():
            text = content if isinstance(content, str) else content.to_csv(index=False)
            (tmp_path / f"{name}.csv").write_text(text, newline="")
        return cli(*command.split())

    return run


def rows(outcome):
    assert outcome[0] == 0, outcome[2]
    return json.loads(outcome[1])


def aucs(outcome):
    return {row["ranker"]: row["auc"] for row in rows(outcome) if row["kind"] == "model"}


def written(outcome, **options):
    assert outcome[0] == 0, outcome[2]
    return pd.read_csv(io.StringIO(outcome[1]), **options)


EVALUATE = "evaluate s.csv --label y --format json"


def test_a_counter_is_left_out_and_keys_and_groupings_are_refused(run):
    rng, count = np.random.default_rng(1), np.arange(200)
    outcome = run(EVALUATE, s=FRAME.assign(rownames=count + 1, n=count + 1000, turn=count % 5))
    assert aucs(outcome) == AUCS
    assert "'rownames', 'n', 'turn' (counts the rows)" in outcome[2]
    assert list(aucs(run(EVALUATE + " --columns n"))) == ["n"]
    for values, kind in [
        (rng.integers(0, 5, 200), "grouping"),
        (2001 + count // 90 * 7, "grouping"),
        (rng.permutation(200), "key"),
        (count**3, "key"),
        (np.sort(rng.integers(10**5, 10**5 + 400, 200)), "key"),
        (rng.integers(10**8, 10**9, 200), "key"),
        (np.where(count == 7, np.nan, rng.permutation(200)), "key"),
        (rng.choice([2019, 2020, 2021], 200, p=[0.7, 0.2, 0.1]), "key"),
        (rng.permutation(90_000)[:200] + 10_000, "key"),
        (1.7e9 + np.sort(rng.random(200)) * 9e4, "key"),
        (rng.integers(300, 851, 200), None),
        (rng.poisson(2, 200), None),
    ]:
        status, _, said = run(EVALUATE + " --missing last", s=FRAME.assign(k=values))
        assert status == (2 if kind else 0)
        assert not kind or re.search(rf"'k' looks like a (rank or a )?{kind}", said)
        assert list(aucs(run(EVALUATE + " --missing last --include k"))) == list("abck")
    for name in "userid", "patient_no", "time", "created_at":
        named = FRAME.assign(**{name: rng.geometric(0.1, 200)})
        assert f"'{name}' looks like a key or a time" in run(EVALUATE, s=named)[2]
    assert len(aucs(run(EVALUATE, s=FRAME.assign(hybrid=FRAME.a, centroid=FRAME.b)))) == 5
    uneven = FRAME.assign(site=rng.poisson(2, 200))
    assert "'site' looks like a grouping" in run(EVALUATE, s=uneven)[2]


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("score\n0,9\n0,15\n1,05\n", ""),
        ("Export, March\nscore\n0,9\n\n0,15\n2\n", "--header 2"),
        ("0,9\n0,15\n1,05\n", "--header 0"),
        ("0,9\n0,15\n1,5\n", "--header 0 --decimal ,"),
    ],
)
def test_one_column_with_decimal_commas(run, content, flags):
    assert written(run(f"fuse s.csv {flags}", s=content), sep=";").fused_rank.tolist() == [2, 3, 1]


@pytest.mark.slow
def test_a_line_may_be_long(run):
    wide = pd.DataFrame(np.random.default_rng(1).random((3, 7000))).add_prefix("model_number_")
    assert written(run("fuse s.csv", s=wide)).fused_score.tolist() == fr.fuse(wide).tolist()


def test_cells_may_hold_line_ends_and_quotes(run, monkeypatch):
    monkeypatch.setattr(delimited, "_HEAD", 300)
    monkeypatch.setattr(delimited, "_BATCH_CELLS", 1)
    notes = ['two\r\nlines, "quoted"' + "\n" * 300 * (i % 7 == 6) for i in range(200)]
    found = written(run("fuse s.csv", s=FRAME.assign(note=notes)))
    assert (found.note.tolist(), found.fused_score.tolist()) == (notes, fr.fuse(SCORES).tolist())
    assert "row 202 opens a quote" in run(EVALUATE, s=FRAME.to_csv(index=False) + '1,2,3,"0')[2]


def test_a_name_may_stand_twice(run):
    assert aucs(run(EVALUATE, s=FRAME[list("yabcay")])) == AUCS
    twice = FRAME.set_axis(list("aacy"), axis=1)
    assert list(aucs(run(EVALUATE, s=twice))) == ["a#1", "a#2", "c"]
    assert aucs(run(EVALUATE + " --columns a#2,#3")) == {"a#2": AUCS["b"], "c": AUCS["c"]}


def test_notes_past_the_header_need_the_ragged_flag(run):
    content = "y,a,b\n1,0.9,0.1\n0,0.2,0.3,check this,7\n1,0.4,0.5\n0,0.6,0.7\n"
    assert re.search("row 3 has 5 cells.*--ragged", run(EVALUATE + " --columns a", s=content)[2])
    assert aucs(run(EVALUATE + " --ragged")) == {"a": 0.75, "b": 0.25}
    assert "check this,7," in run("fuse s.csv --ragged")[1]


@pytest.mark.parametrize(
    "command",
    [
        "fuse s.csv --using k.svg -o k.svg",
        "fuse s.csv --using k.svg --fpr 0.1 --save ./k.svg",
        "fuse s.csv -o s.csv",
        "fuse s.csv -o link.svg",
        "fuse s.csv -o new --save new",
        "fuse k.svg s.csv --on id -o s.csv",
        "evaluate s.csv --label y --figure link.svg",
        "advise s.csv --label y --save s.csv",
    ],
)
def test_no_output_may_be_an_input(run, tmp_path, command):
    run("fuse s.csv --save k.svg", s=FRAME)
    (tmp_path / "link.svg").hardlink_to(tmp_path / "s.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "another name" in run(command + " --overwrite")[2]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_parquet_is_read_and_written_by_its_ending(run, tmp_path):
    typed = FRAME.assign(when=pd.Timestamp(2024, 1, 1), tags=[[1]] * 200, y=LABELS)
    typed = typed.assign(b=typed.b.astype("float32"), c=2**62 + typed.c.rank().astype(int))
    typed.to_parquet("s.parquet")
    assert aucs(run("evaluate s.parquet --label y --include c --format json")) == AUCS
    assert (
        written(run("fuse s.parquet --include c")).fused_score.tolist() == fr.fuse(SCORES).tolist()
    )
    assert run("fuse s.parquet --include c -o out.parquet")[0] == 0
    assert pd.read_parquet("out.parquet").dtypes[:-2].equals(pd.read_parquet("s.parquet").dtypes)
    run("fuse s.csv --missing drop -o new.parquet", s="id;y;a\n007;1;0,5\n8;0;NA\n9;0;2\n")
    expected = {
        "id": ["007", "8", "9"],
        "y": [1, 0, 0],
        "a": [0.5, -1, 2],
        "fused_score": [1, -1, 2],
    }
    assert pd.read_parquet("new.parquet").iloc[:, :4].fillna(-1).to_dict("list") == expected
    (tmp_path / "bad.parquet").write_text("y,a\n1,2\n")
    assert "cannot read bad.parquet" in run("fuse bad.parquet")[2]


def test_files_join_by_identifier(run):
    frame = FRAME.assign(key=np.arange(200) * 7)
    files = {m: frame[["key", m]].set_axis(["key", "score"], axis=1).sample(frac=1) for m in "abc"}
    files["b"] = files["b"].assign(n=range(200)).to_csv(index=False, sep=";", decimal=",")
    frame[["y", "key"]].to_parquet("y.parquet")
    command = "evaluate a.csv b.csv c.csv y.parquet --label y --format json"
    assert "--on id" in run(command, **files)[2]
    assert aucs(run(command + " --on key")) == {f"{m}.score": auc for m, auc in AUCS.items()}

    frame[["y", "key"]][2:].to_parquet("y.parquet")
    assert run(command + " --on key", c=files["c"].drop(199))[0] == 2
    outcome = run(command + " --on key --missing drop")
    assert aucs(outcome)["a.score"] == fr.auc(LABELS[2:-1], SCORES[2:-1, 0])
    assert "c.csv lacks 1 of the 200 identifiers: '1393'" in outcome[2]
    assert "y.parquet lacks 2 of" in outcome[2]
    repeated = run(command + " --on key", c="key,score\n7,1\n14,2\n7.0,3\n")[2]
    assert "row 4 of column 'key' in c.csv holds '7.0', as row 2 does" in repeated


def test_short_lists_join_and_their_labels_must_agree(run):
    lists = {
        "p": "doc,s,y\nu,30,1\nv,20,0\nw,10,1\n",
        "q": "doc,s,y\nx,0.8,0\nz,0.5,0\nw,0.2,TRUE\n",
    }
    found = written(run("fuse p.csv q.csv --on doc --label y --missing absent", **lists))
    assert list(found.columns[:4]) == ["doc", "p.s", "y", "q.s"]
    assert (found.doc.tolist(), found.y.tolist()) == (list("uvwxz"), [1, 0, 1, 0, 0])
    assert found.fused_score.tolist() == [3.5, 1.5, 5, 3.5, 1.5]
    clash = run("evaluate p.csv q.csv --on doc --label y", q=lists["q"].replace("TRUE", "0"))
    assert "row 4 of column 'y' in q.csv" in clash[2]


def test_groups_are_ranked_apart_and_pooled_by_standing(run):
    fold = np.where(np.arange(200) % 4, "big", "small")
    shifted = FRAME.assign(a=FRAME.a + 50 * (fold == "big"), fold=fold)
    found = {
        (r["group"], r["ranker"]): r["auc"] for r in rows(run(EVALUATE + " --by fold", s=shifted))
    }
    for name in "big", "small":
        part = fold == name
        assert found[name, "minavg"] == fr.auc(LABELS[part], fr.fuse(SCORES[part]))
    groups = shifted.groupby("fold").a
    standing = (groups.rank() - 0.5) / groups.transform("size")
    assert found["(all)", "a"] == pytest.approx(metrics.roc_auc_score(LABELS, standing))
    fused = written(run("fuse s.csv --by fold"))
    assert fused.fused_score.tolist() == fr.fuse(SCORES, groups=fold).tolist()
    assert fused.fused_rank.tolist() == fr.ranks(fused.fused_score, groups=fold).tolist()
    assert "(all) pools" in run("evaluate s.csv --label y --by fold")[1]


@pytest.mark.slow
def test_every_metric_has_a_bootstrap_interval(run):
    frame = FRAME.assign(a=FRAME.a.round(1))
    row = rows(run(EVALUATE + " --columns a --metrics ap --confidence 0.8", s=frame))[0]
    rng = np.random.default_rng(1)

    def precision(extra):
        positive = rng.choice([*frame.a[LABELS], extra], 30)
        negative = rng.choice([*frame.a[~LABELS], -extra], 170)
        above = np.r_[positive, negative] >= positive[:, None]
        return np.mean(above[:, :30].sum(1) / above.sum(1))

    for end, extra, level in ("ap_low", -99, 0.1), ("ap_high", 99, 0.9):
        twin = [precision(extra) for _ in range(2000)]
        error = 4 * np.sqrt(2 * 0.1 * 0.9 / 2000) / stats.norm.pdf(1.28) * np.std(twin)
        assert row[end] == pytest.approx(np.quantile(twin, level), abs=error)


def test_every_format_has_the_default_interval(run):
    low, high = fr.delong(LABELS, FRAME.a).interval
    row = rows(run(EVALUATE, s=FRAME))[0]
    assert (row["auc_low"], row["auc_high"]) == (low, high)
    assert re.search(rf"{low:.5f} +{high:.5f}", run("evaluate s.csv --label y")[1])
    assert f"{low},{high}" in run("evaluate s.csv --label y --format csv")[1]


def test_a_stack_and_its_alarm_from_the_command_line(run):
    partly = FRAME.assign(y=FRAME.y.where(FRAME.index % 5 > 0))
    alarm = fr.Fusion.fit(FRAME[list("abc")], "stack", labels=partly.y)
    alarm = alarm.calibrate(FRAME[partly.y == 0], fpr=0.05)
    first = written(run("fuse s.csv --label y --fuser stack --fpr 0.05 --save k", s=partly))
    later = written(run("fuse s.csv --using k", s=FRAME[list("cba")]))
    assert first.fused_flag.tolist() == later.fused_flag.tolist() == alarm.flag(FRAME).tolist()
    assert written(run("fuse s.csv --fpr 0.1 --fuser rrf")).fused_flag.sum() == 19
    assert "needs --label" in run("fuse s.csv --fuser stack")[2]


def test_saved_advice_scores_rows_as_they_are_typed(run):
    turned = FRAME.assign(a=-FRAME.a, y=FRAME.y.where(FRAME.index >= 27))
    advice = fr.advise(turned.y, turned[list("abc")], lower="a", seed=0)
    outcome = run("advise s.csv --label y --lower a --save k --format json --candidates", s=turned)
    assert rows(outcome) == advice.candidates
    assert len(advice.fusion.used) < 3
    assert (
        written(run("fuse s.csv --using k")).fused_score.tolist()
        == advice.fusion.score(turned).tolist()
    )


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(10**11, 10**11 + 400, 2), np.arange(200.0) * 2 + 1e11]
)
def test_a_pandas_index_in_parquet_joins(run, index):
    FRAME[["b", "c"]].set_index(index).rename_axis("id")[::-1].to_parquet("t.parquet")
    first = FRAME[["a", "y"]].assign(id=10**11 + 2 * np.arange(200))
    assert aucs(run("evaluate s.csv t.parquet --on id --label y --format json", s=first)) == AUCS


def test_parquet_cells_that_python_cannot_hold_and_null_lists_are_written(run):
    far = pa.array([0, 3_000_000], pa.date32())
    pq.write_table(pa.table({"a": [0.5, 0.7], "due": far, "tags": [[1], None]}), "t.parquet")
    assert run("fuse t.parquet")[1].splitlines()[2] == "0.7,10183-09-21,,2,1"


def test_decimal_commas_without_a_header_are_read_or_refused(run):
    assert run("fuse s.csv --header 0", s="0,5\n0,25\n")[1].endswith("0,5;2;1\n0,25;1;2\n")
    assert "use --decimal ," in run("fuse s.csv --header 0", s="0,5\n3,25\n")[2]


@pytest.mark.slow
def test_a_group_may_be_shorter_than_a_metric(run):
    grouped = FRAME.assign(g=np.where(np.arange(200) % 10, "long", "short"))
    found = rows(run(EVALUATE + " --by g --metrics recall@50,ap", s=grouped))
    assert {row["recall@50"] for row in found if row["group"] == "short"} == {1}
    assert run("evaluate s.csv --label y --by g --metrics recall@50")[0] == 0


def test_unjudged_rows_keep_their_places(run):
    files = {"s": "doc,s\nd1,0.9\nd2,0.8\nd3,0.7\nd4,0.6\n", "j": "doc,y\nd3,1\nd4,0\n"}
    command = "evaluate s.csv j.csv --on doc --label y --metrics mrr --format json"
    (row,) = rows(run(command, **files))
    assert (row["mrr"], row["auc"]) == (1 / 3, 1)
    assert rows(run(command + " --unjudged drop"))[0]["mrr"] == 1


@pytest.mark.slow
def test_trec_files_give_what_trec_eval_gives(run, tmp_path):
    pytrec_eval = pytest.importorskip("pytrec_eval")
    rng, queries = np.random.default_rng(1), [f"q{query}" for query in range(12)]

    def some(count, values):
        return {
            f"d{d}": value for d, value in zip(rng.permutation(30)[:count], values, strict=False)
        }

    runs = {
        m: {q: some(rng.integers(3, 15), np.sort(rng.random(15))[::-1].tolist()) for q in queries}
        for m in "ab"
    }
    judged = {q: some(8, (rng.random(8) < 0.25).astype(int).tolist()) for q in queries[1:]}
    for name, lists in runs.items():
        lines = (
            f"{q} Q0  {d} {rank} {score} {name}\n"
            for q in lists
            for rank, (d, score) in enumerate(lists[q].items(), 1)
        )
        (tmp_path / f"{name}.run").write_text("".join(lines))
    lines = (f"{q}\t0\t{d}\t{grade}\n" for q in judged for d, grade in judged[q].items())
    (tmp_path / "qrels").write_text("".join(lines))
    assert not all(any(grades.values()) for grades in judged.values())

    fuser = "rrf(weights=[1,1.0123])"  # trec_eval would order any ties by name.
    runs["fused"] = {q: dict.fromkeys(runs["a"][q] | runs["b"][q], 0.0) for q in queries}
    for name, weight in ("a", 1), ("b", 1.0123):
        for q in queries:
            for rank, doc in enumerate(runs[name][q], 1):
                runs["fused"][q][doc] += weight / (60 + rank)
    names = {"mrr": "recip_rank", "ap": "map", "precision@20": "P_20", "recall@5": "recall_5"}
    names["ndcg@10"] = "ndcg_cut_10"
    flags = f"--label relevance --missing absent --fusers {fuser} --metrics {','.join(names)}"
    found = rows(run(f"evaluate a.run b.run qrels --on query,doc --by query {flags} --format json"))
    twin = pytrec_eval.RelevanceEvaluator(judged, set(names.values()))
    for ranker, lists in enumerate(runs.values()):
        expected = pd.DataFrame(twin.evaluate(lists)).T
        expected.loc["(all)"] = expected.mean()
        ours = pd.DataFrame(found[ranker::3]).set_index("group").loc[expected.index]
        np.testing.assert_allclose(ours[list(names)], expected[list(names.values())], atol=1e-12)
        assert ours.ap_low["(all)"] < ours.ap["(all)"] < ours.ap_high["(all)"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", "--by g"])
def test_whole_weights_equal_repeated_rows(run, flags):
    frame = FRAME.assign(w=np.random.default_rng(1).integers(0, 5, 200), g=list("uv") * 100)
    repeated = frame.loc[frame.index.repeat(frame.w)].drop(columns="w")
    command = f"{EVALUATE} {flags} --metrics ap,tpr@0.1 --fusers minavg,zmean"
    found, expected = (
        rows(run(command + " --weight w --counts", s=frame)),
        rows(run(command, s=repeated)),
    )
    pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), rtol=1e-9)
    command = f"fuse s.csv --label y {flags or '--fuser stack --fpr 0.05'}"
    found = (
        written(run(command + " --weight w --counts", s=frame))
        .loc[repeated.index]
        .drop(columns="w")
    )
    assert found.values.tolist() == written(run(command, s=repeated)).values.tolist()


def test_sampled_rows_get_the_intervals_of_their_own_number(run):
    plain = rows(run(EVALUATE + " --fusers=", s=FRAME))
    found = rows(run(EVALUATE + " --fusers= --weight w", s=FRAME.assign(w=1000 - 999 * FRAME.y)))
    pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(plain), rtol=1e-9)


def test_fusers_pick_columns_by_name(run):
    fuser = "zmean(models=['c','a'],weights=[1,3])"
    expected = fr.fuse(SCORES[:, [2, 0]], "zmean([1, 3])")
    assert rows(run(f"{EVALUATE} --fusers {fuser}", s=FRAME))[-1]["auc"] == fr.auc(LABELS, expected)
    assert written(run(f"fuse s.csv --fuser {fuser} --save k")).fused_score.tolist() == list(
        expected
    )
    later = written(run("fuse s.csv --using k", s=FRAME[["a", "c"]]))
    assert later.fused_score.tolist() == list(expected)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/stdin to lead to the file")
@pytest.mark.parametrize(
    ("flags", "stream", "mode"),
    [("- -o s.csv --overwrite", "stdin", "r"), ("s.csv", "stdout", "a")],
)
def test_a_redirected_stream_may_not_make_an_input_the_output(tmp_path, flags, stream, mode):
    (path := tmp_path / "s.csv").write_text("a\n0.5\n0.7\n")
    with path.open(mode) as file:
        command = [sys.executable, "-m", "fastrank", "fuse", *flags.split()]
        assert subprocess.run(command, cwd=tmp_path, check=False, **{stream: file}).returncode == 2
    assert path.read_text() == "a\n0.5\n0.7\n"


def test_groups_compare_as_identifiers_do(run):
    outcome = run("fuse s.csv --by q", s="q,s\naB,0.1\nAb,0.2\n7,0.3\n7.0,0.4\nNA,0.5\nNA,0.6\n")
    assert written(outcome).fused_rank.tolist() == [1, 1, 2, 1, 2, 1]


@pytest.mark.parametrize(
    "copy", [LABELS, ~LABELS, LABELS + 1, LABELS * 0.8 + 0.1, np.where(LABELS, 4, 2)]
)
def test_a_recoding_of_the_label_is_left_out(run, copy):
    frame = FRAME.assign(copy=pd.Series(copy).where(FRAME.index != 9))
    outcome = run(EVALUATE, s=frame.assign(y=np.where(LABELS, "TRUE", "FALSE")))
    assert aucs(outcome) == AUCS
    assert "'copy' (a recoding of the label)" in outcome[2]


def test_labels_are_not_fused_when_no_flag_names_them(run):
    found = written(run("fuse s.csv", s=FRAME.assign(y=FRAME.y + 1)))
    assert found.fused_score.tolist() == fr.fuse(SCORES).tolist()
    assert "'y' looks like labels" in run("fuse s.csv", s=FRAME.assign(y=2 * FRAME.y + 2))[2]
    grades = FRAME.assign(grade=FRAME.y * (1 + FRAME.index % 3))
    assert "a finer coding of the label" in run(EVALUATE, s=grades)[2]


@pytest.mark.parametrize("name", ["rank", "r"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_lists_own_rank_is_left_out(run, name, shuffled):
    listed = FRAME[["a"]].assign(q=np.repeat(list("uvw"), [120, 50, 30]))
    listed = listed.sort_values(["q", "a"], ascending=False)
    listed[name] = listed.groupby("q").cumcount() + 1
    listed = listed.sample(frac=1, random_state=1) if shuffled else listed
    found = written(run("fuse s.csv --by q", s=listed))
    assert found.fused_rank.tolist() == listed[name].tolist()
    assert run("fuse s.csv --by q", s=listed[["q", name]])[0] == 2
    assert written(run(f"fuse s.csv --by q --lower {name}")).fused_rank.equals(found.fused_rank)


def test_workbooks_json_lines_and_parquet_folders_are_read(run):
    dated = FRAME.assign(day="2024-01-02")
    with pd.ExcelWriter("s.xlsx") as book:
        pd.DataFrame(["Read me"], ["1"], ["Notes"]).to_excel(book, sheet_name="notes")
        dated.to_excel(book, sheet_name="March", index=False, startrow=2, startcol=1)
    dated.to_json("s.jsonl", orient="records", lines=True, double_precision=15)
    dated.assign(year=2020 + FRAME.index % 3).to_parquet("folder", partition_cols=["year"])
    for name in "s.xlsx", "s.jsonl", "folder":
        assert aucs(run(f"evaluate {name} --label y --format json")) == AUCS
        assert set(written(run(f"fuse {name}")).day) == {"2024-01-02"}
    assert "3 groups" in run("fuse folder --by year")[2]
    FRAME.assign(zip=["007", "7"] * 100).to_parquet("codes", partition_cols=["zip"])
    assert set(written(run("fuse codes"), dtype=str).zip) == {"007", "7"}
    with pd.ExcelWriter("s.xlsx", mode="a") as book:
        FRAME[["y", "b"]].to_excel(book, sheet_name="April", index=False)
    assert "'March', 'April'; choose one with --sheet" in run("fuse s.xlsx")[2]
    assert aucs(run("evaluate s.xlsx --sheet April --label y --format json")) == {"b": AUCS["b"]}


def test_each_joined_file_has_its_own_separator(run):
    files = {"p": "doc:a\nu:0.1\nv:0.2\n", "q": "doc!b\nv!0.4\nu!0.3\n"}
    found = written(run("fuse p.csv q.csv --on doc --separator : --separator !", **files), sep=":")
    assert found.b.tolist() == [0.3, 0.4]


TIMES = pd.to_datetime(["2024-01-01 00:00:00", "2024-01-01 12:00:01"])
UUIDS = [uuid.UUID(int=7), uuid.UUID(int=2**127)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pa.array(TIMES, pa.timestamp("ms")), pa.array(TIMES, pa.timestamp("ns"))),
        (pa.array(TIMES, pa.timestamp("us")), ["2024-01-01", "2024-01-01T12:00:01.0"]),
        (pa.array(TIMES.tz_localize("UTC")), ["2024-01-01 01:00+01:00", "2024-01-01T12:00:01Z"]),
        (pa.array([Decimal("100.00"), Decimal("0.00")], pa.decimal128(20, 9)), pa.array([100, 0])),
        (pa.array([Decimal("100.00"), Decimal("7.50")]), ["100", "7.5"]),
        (pa.array(["u", "v"], pa.string_view()), ["u", "v"]),
        (pa.array([u.bytes for u in UUIDS], pa.uuid()), list(map(str, UUIDS))),
    ],
)
def test_keys_match_by_value_and_keep_their_type(run, first, second):
    pq.write_table(pa.table({"key": first, "a": [0.1, 0.2]}), "p.parquet")
    other = pa.table({"key": second[::-1], "b": [0.4, 0.3]})
    pq.write_table(other, "q.parquet")
    name = "q.csv" if isinstance(second, list) else "q.parquet"
    assert run(f"fuse p.parquet {name} --on key -o out.parquet", q=other.to_pandas())[0] == 0
    found = pq.read_table("out.parquet")
    assert (found["key"].to_pylist(), found["b"].to_pylist()) == (first.to_pylist(), [0.3, 0.4])


def test_keys_that_cannot_be_matched_are_refused(run):
    files = {"p": "t,a\n2024-01-01 00:00,0.5\n", "q": "t,b\n2024-01-01 00:00Z,0.5\n"}
    assert "time zone" in run("fuse p.csv q.csv --on t --missing last", **files)[2]
    files = {"p": FRAME.assign(k=FRAME.index), "q": FRAME.assign(k=FRAME.index.map("0{}".format))}
    assert "matches no rows" in run("fuse p.csv q.csv --on k --missing last", **files)[2]


@pytest.mark.parametrize("others", ["", "q.csv --on key --missing last"])
def test_parquet_columns_pass_through_unchanged(run, others):
    ids = pd.array([None, *range(2**60, 2**60 + 39)], "Int64")
    frame = FRAME[["a"]][:40].assign(key=[f"k{i}" for i in range(40)], zip="10001", user_id=ids)
    frame = frame.assign(kind=pd.Categorical(list("uv") * 20, list("vu"), ordered=True))
    frame.to_parquet("p.parquet")
    outcome = run(f"fuse p.parquet {others} --columns a -o out.parquet", q=frame[["key"]][::-1])
    assert outcome[0] == 0
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[frame.columns], frame)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_wide_file_is_read_under_a_limit_on_address_space(tmp_path):
    wide = pd.DataFrame(np.random.default_rng(1).random((200, 3000))).add_prefix("m")
    wide.to_csv(tmp_path / "s.csv", index=False, float_format="%.5f")
    limited = ["bash", "-c", 'ulimit -v 6000000 && exec "$@"', "bash", sys.executable]
    command = [*limited, "-m", "fastrank", "fuse", "s.csv", "-o", "out.csv"]
    assert subprocess.run(command, cwd=tmp_path, check=False).returncode == 0
