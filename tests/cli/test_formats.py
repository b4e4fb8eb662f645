"""Formats that define their own columns, and packed files."""

import gzip
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import fastrank as fr
from tests.cli.test_score_files import AUCS, FRAME, LABELS, aucs, rows, run, written  # noqa: F401

# ruff: noqa: F811

ASK = "--label y --format json"


def workbook(frame):
    book = openpyxl.Workbook()
    for row in [list(frame), *frame.itertuples(index=False)]:
        book.active.append(row)
    return book


def test_an_untitled_column_moves_no_heading(run):
    book = workbook(FRAME.reset_index(names="id"))
    for row in range(2, 202):
        book.active.cell(row, 6, row * 0.37 % 1)
    book.save("s.xlsx")
    outcome = run(f"evaluate s.xlsx {ASK}")
    assert aucs(outcome) == AUCS
    assert "'#6' (no heading)" in outcome[2]


def test_what_is_hidden_is_read_only_on_request(run):
    book = workbook(FRAME.assign(a=-FRAME.a))
    book.active.sheet_state, book.active.title = "hidden", "old"
    shown = book.create_sheet("new")
    for row in [list(FRAME), *FRAME.astype(str).itertuples(index=False)]:
        shown.append(row)
    shown.column_dimensions.group("B", "C", hidden=True)
    book.active = shown
    book.save("s.xlsx")
    outcome = run(f"evaluate s.xlsx {ASK}")
    assert aucs(outcome) == {"a": AUCS["a"]}
    assert re.search(r"(?s)of the sheet 'new'.*'b', 'c' \(hidden\)", outcome[2])
    assert aucs(run(f"evaluate s.xlsx {ASK} --include b,c")) == AUCS
    assert aucs(run(f"evaluate s.xlsx {ASK} --sheet old"))["a"] == pytest.approx(1 - AUCS["a"])


@pytest.mark.parametrize(("stored", "is_calculated"), [("", False), ("0", False), (r"0.\2", True)])
def test_formulas_must_have_been_calculated(run, stored, is_calculated):
    workbook(FRAME.assign(d=[f"=A{row}" for row in range(2, 202)])).save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as source, zipfile.ZipFile("s.xlsx", "w") as target:
        for name in source.namelist():
            text = source.read(name).decode()
            target.writestr(
                name, re.sub(r"(<f>A(\d+)</f>)<v ?(/>|></v>)", rf"\1<v>{stored}</v>", text)
            )
    outcome = run(f"evaluate s.xlsx {ASK}")
    if is_calculated:
        assert list(aucs(outcome)) == list("abcd")
    else:
        assert re.search("'d' holds formulas .*=A2 in row 2.*recalculate", outcome[2])
    assert aucs(run(f"evaluate s.xlsx {ASK} --exclude d")) == AUCS


def write_run(name, order, score, line="{q} Q0 {d} {rank} {score} x\n"):
    """Twelve documents for each of three queries."""
    lines = (
        line.format(q=f"q{q}", d=f"d{d}", rank=rank, score=score(q, rank))
        for q in range(3)
        for rank, d in enumerate(order(q), 1)
    )
    Path(name).write_text("".join(lines))


def first(query):
    return np.random.default_rng(query).permutation(20)[:12]


def second(query):
    return np.random.default_rng(query + 9).permutation(20)[:12]


@pytest.mark.parametrize(
    "line", ["{q} Q0 {d} {rank} {score} x\n", "{q}\t0 {d}\t {rank} {score}\tx \r\n\r\n"]
)
@pytest.mark.parametrize(
    "score", [lambda q, r: 21 - r, lambda q, r: -r, lambda q, r: 100 * q + 1 / r]
)
def test_runs_are_fused_query_by_query_without_any_flag(run, line, score):
    write_run("a.run", first, score, line)
    write_run("b.txt", second, lambda q, rank: 0.5**rank / (q + 1))
    found = written(run("fuse a.run b.txt"), sep=" ").set_index(["query", "doc"]).fused_rank
    assert run("fuse a.run b.txt -o out.run")[0] == 0
    lines = [line.split() for line in Path("out.run").read_text().splitlines()]
    for query in range(3):
        sums = np.zeros(20)
        for order in first, second:
            sums[order(query)] += 1 / np.arange(61, 73)
        docs = [f"d{doc}" for doc in np.flatnonzero(sums)]
        assert found[f"q{query}"][docs].tolist() == fr.ranks(sums[sums > 0]).tolist()
        own = [cells for cells in lines if cells[0] == f"q{query}"]
        assert [int(cells[3]) for cells in own] == list(range(1, len(docs) + 1))
        assert [sums[int(cells[2][1:])] for cells in own] == sorted(sums[sums > 0], reverse=True)
    assert "queries" in run("fuse a.run b.txt --save kept")[2]


@pytest.mark.parametrize("grades", [[1], [0, 1, 2], [-1, 0, 3]])
def test_any_judgments_give_what_trec_eval_gives(run, grades):
    pytrec_eval = pytest.importorskip("pytrec_eval")
    write_run("a.run", first, lambda q, rank: -rank)
    judged = {f"q{q}": {f"d{d}": grades[d % len(grades)] for d in range(q, 9)} for q in range(2)}
    lines = (f"{q} 0 {doc} {grade}\n" for q in judged for doc, grade in judged[q].items())
    Path("judged").write_text("".join(lines))
    lists = {f"q{q}": {f"d{d}": -float(r) for r, d in enumerate(first(q))} for q in range(3)}
    expected = pytrec_eval.RelevanceEvaluator(judged, {"map"}).evaluate(lists)
    *found, whole = rows(run("evaluate a.run judged --metrics ap --format json"))
    assert {row["group"]: {"map": pytest.approx(row["ap"])} for row in found} == expected
    assert whole["ap"] == pytest.approx(np.mean([each["map"] for each in expected.values()]))


def test_a_line_that_is_cut_short_is_named(run):
    write_run("a.run", first, lambda q, rank: -rank)
    Path("a.run").write_text(Path("a.run").read_text()[:-8])
    assert re.search("row 36 is 'q2 Q0 .* has 6 cells", run("fuse a.run")[2])


def test_a_score_in_steps_of_one_is_not_dropped_beside_its_rank(run):
    listed = FRAME[["a"]].assign(rank=FRAME.index + 1, score=200 - FRAME.index)
    assert "'score' looks like a rank" in run("fuse s.csv", s=listed)[2]


@pytest.mark.parametrize("name", ["s.csv", "s.parquet", "s.jsonl", "s.parquet t.csv --on id"])
def test_a_blank_label_is_never_taken_for_a_negative(run, name):
    frame = FRAME.assign(id=FRAME.index, y=FRAME.y.where(FRAME.index % 3 > 0))
    frame.to_parquet("s.parquet")
    frame.to_json("s.jsonl", orient="records", lines=True)
    command = f"evaluate {name} {ASK} --columns a --metrics ap"
    assert re.search("needs a label; --unjudged", run(command, s=frame, t=frame[["id"]])[2])
    expected = fr.metric(frame.dropna().y, frame.dropna().a, "ap")
    assert rows(run(f"{command} --unjudged drop"))[0]["ap"] == pytest.approx(expected)


def test_json_lines_keep_each_values_type(run):
    records = FRAME.to_dict("records")
    for row, record in enumerate(records):
        record |= {"id": 2**63 + row, "extra": [None, "x", [1], {"k": 2}, True, 3][row % 6]}
    Path("s.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert aucs(run(f"evaluate s.jsonl {ASK}")) == AUCS
    assert written(run("fuse s.jsonl"), dtype=str).id[199] == str(2**63 + 199)
    records[4]["b"] = True
    Path("s.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    assert "row 9 of column 'b' holds 'true'" in run(f"evaluate s.jsonl {ASK}")[2]


def test_a_zip_of_one_table_is_read_and_other_files_are_named(run):
    FRAME.to_csv("s.csv.zip", index=False)
    assert aucs(run(f"evaluate s.csv.zip {ASK}")) == AUCS
    with zipfile.ZipFile("s.csv.zip", "a") as archive:
        archive.writestr("__MACOSX/._s.csv", "x")
    assert aucs(run(f"evaluate s.csv.zip {ASK}")) == AUCS
    with zipfile.ZipFile("s.csv.zip", "a") as archive:
        archive.writestr("t.csv", "x")
    assert "holds 's.csv', 't.csv'; unpack" in run("fuse s.csv.zip")[2]
    for name, cause in (
        ("s.xls", ".xls is not a format"),
        ("s.7z", "unpack"),
        ("t.zip", "not a zip"),
    ):
        Path(name).write_bytes(b"\xff\0")
        assert cause in run(f"fuse {name}")[2]


def test_a_gzip_of_many_members_is_refused_by_the_sizes_that_they_state(run):
    member = gzip.compress(b"0.5,0.25\n" * 10**6)
    Path("s.csv.gz").write_bytes(member * 300)
    assert "past the limit of 2 GiB of text, or is cut short" in run("fuse s.csv.gz")[2]


def test_named_negatives_leave_other_classes_out(run):
    kinds = np.where(LABELS, "ill", np.array(["well", "cold", "unsure"])[FRAME.index % 3])
    kept = kinds != "unsure"
    command = f"evaluate s.csv {ASK} --metrics ap"
    found = rows(run(f"{command} --positive ill --negative well,cold", s=FRAME.assign(y=kinds)))
    assert found == rows(run(command, s=FRAME[kept]))


def test_evaluate_takes_a_saved_fusion_and_clusters(run):
    turned = FRAME.assign(a=-FRAME.a)
    fusion = fr.Fusion.fit(turned[list("abc")][::2], "rrf", lower="a")
    fusion.save("kept")
    *models, saved = rows(run(f"evaluate s.csv {ASK} --using kept", s=turned[list("ycba")]))
    assert {row["ranker"]: row["auc"] for row in models} == AUCS
    assert (saved["ranker"], saved["auc"]) == ("kept", fr.auc(LABELS, fusion.score(turned)))
    ward = FRAME.index // 5
    row = rows(run(f"evaluate s.csv {ASK} --cluster ward", s=FRAME.assign(ward=ward)))[0]
    expected = fr.delong(LABELS, FRAME.a, cluster=ward).interval
    assert (row["auc_low"], row["auc_high"]) == pytest.approx(expected)
