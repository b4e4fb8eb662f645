import codecs
import csv
import gzip
import io
import json
import re
import sys

import numpy as np
import pytest
from sklearn import metrics

import fastrank as fr
from fastrank._cli.tables import unpacking

CLEAN = "y,a,b\n1,0.9,-1.5\n0,0.25,2.5\n1,0.4,30\n0,0.6,-4\n0,0.1,0.5\n1,0.8,1200.5\n"
LABELS, *COLUMNS = np.loadtxt(CLEAN.splitlines()[1:], delimiter=",").T
SCORES = np.transpose(COLUMNS)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def relabelled(yes, no):
    return CLEAN.replace("\n1,", f"\n{yes},").replace("\n0,", f"\n{no},")


def row_names(corner):
    head, *rows = CLEAN.splitlines(keepends=True)
    return corner + head + "".join(f'"{i}",{row}' for i, row in enumerate(rows, 1))


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Run a command on a file with this content."""
    monkeypatch.chdir(tmp_path)

    def run(command, content, *flags):
        (tmp_path / "in.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return cli(command, "in.csv", *flags)

    return run


def aucs(outcome):
    status, out, err = outcome
    assert status == 0, err
    return [row["auc"] for row in json.loads(out) if row["kind"] == "model"]


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "thousands": SEMICOLONS.replace("1200,5", "1.200,5"),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "byte-order mark": "\ufeff" + CLEAN,
    "CR": CLEAN.replace("\n", "\r"),
    "CRLF and empty rows": CLEAN.replace("\n", "\r\n\r\n,,\r\n"),
    "write.csv": row_names('"",'),
    "write.table": row_names(""),
    "title": "Scores, March, 2024\n\n" + SEMICOLONS,
    "padded title": "Scores,,\nExported,2024,\n,,\n" + CLEAN,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("b,", "b"),
    "truth": relabelled("TRUE", "False"),
    "signs": relabelled("1.0", "-1"),
    "letter case": CLEAN.upper(),
    "runs of spaces": "  " + CLEAN.replace(",", "   ").replace("\n", " \n "),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "savetxt with commas": "# " + CLEAN,
    "a note in some rows": CLEAN.replace("b", "b,note").replace("30", "30,odd"),
    "percent": CLEAN.replace("0.9", "90%"),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them_give_the_clean_result(run, form):
    found = aucs(run("evaluate", FORMS[form], "--label", "y", "--format", "json"))
    assert found == pytest.approx([metrics.roc_auc_score(LABELS, c) for c in COLUMNS])
    status, out, _ = run("fuse", FORMS[form])
    assert status == 0
    separator = re.search(r"(.)fused_rank", out)[1]
    rows = list(csv.reader(out.splitlines()[1:], delimiter=separator))
    assert [float(row[-2].replace(",", ".")) for row in rows] == fr.fuse(SCORES).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "named", "flags"),
    [
        (CLEAN.replace("0.6", "0.6x"), "row 5 of column 'a' holds '0.6x'", "--exclude a"),
        ("T\n\n" + CLEAN.replace("0.9", "#DIV/0!"), "row 4 of column 'a'", "--columns b"),
        ("y,a,b\n1,(2.5),1\n0,3.5-,2\n", "row 2 of column 'a'", "--exclude a"),
        (CLEAN.replace("0.6", "1_0"), "row 5 of column 'a'", "--exclude A"),
        ("y,a,b\n1,2 kg,1\n0,3 kg,2\n", "row 2 of column 'a'", "--exclude a"),
        (CLEAN.replace("0.6", "NA"), "row 5.*0 of 3 positives and 1 of 3 neg", "--missing last"),
        (relabelled("ill", "well"), "--positive", "--positive ILL"),
        (CLEAN.replace("0,0.6", "2,0.6"), "row 5.*--one-vs-rest", "--positive 1 --one-vs-rest"),
        ("y;a\n1;1.234\n0;987\n", "row 2.*--decimal", "--decimal ,"),
        ('y,a\n1,"1,234"\n0,987\n', "row 2.*--decimal", "--decimal ."),
        (SEMICOLONS.replace("0,6", "1.234"), "row 5.*--decimal ,", "--decimal ,"),
        (CLEAN.replace("0.6", '"1,500"'), "row 5.*--decimal .", "--decimal ."),
        ("y,a\n1,90%\n0,20\n0,10%\n", "row 3.*percentages", None),
        ("id,y,a\nu,1,0,9\nv,0,0,15\nw,0,0,85\n", "row 2 has 4 cells", None),
        (CLEAN.encode("utf-16"), "--encoding", "--encoding utf-16"),
        (CLEAN.replace("a", "é").encode("cp1252"), "--encoding", "--encoding cp1252"),
        (CLEAN.partition("\n")[2], "--header 0", "--header 0 --label 1"),
        (CLEAN.replace(",", ":"), "--separator", "--separator :"),
        (CLEAN.replace("0,0.6,-4", "0,0.6"), "row 5 has 2 cells", "--ragged --missing last"),
        (CLEAN.replace("0.6", "").replace(",", " ") + "0  1  2\n", "row 5 has 2 cells", None),
        (CLEAN.replace("0.6", "0,6"), "row 5 has 4 cells", None),
        (CLEAN + CLEAN[6:] * 9000 + "1,2,3,4\n", "row 54,008 has 4 cells", None),
        (CLEAN.replace("0.6", '"0.6'), "row 5 opens a quote", None),
        (CLEAN.replace("0.6", "0.\x006"), "NUL", None),
        (CLEAN.replace("0,0.6", ",0.6"), "row 5.*needs a label", None),
        (CLEAN.replace("b", "y"), "2 different columns are called 'y'.*'y#1'", "--label y#1"),
        (relabelled(0, 0), "every label", None),
        ("y,a\n", "no rows", None),
        ("", "no rows", None),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_refusal_names_the_cause_and_its_flag_settles_it(run, content, named, flags):
    status, out, err = run("evaluate", content, "--label", "y")
    assert (status, out) == (2, "")
    assert re.search(named, err), err
    if flags:
        assert run("evaluate", content, "--label", "y", *flags.split())[0] == 0


def test_gzip_standard_input_and_the_size_limit(cli, tmp_path, monkeypatch):
    path, flags = tmp_path / "in.csv.gz", ("--label", "y", "--format", "json")
    path.write_bytes(gzip.compress(CLEAN.encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    expected = fr.auc(LABELS, SCORES).tolist()
    assert aucs(cli("evaluate", path, *flags)) == aucs(cli("evaluate", "-", *flags)) == expected
    path.write_bytes(gzip.compress(CLEAN.encode() * 100))
    monkeypatch.setattr(unpacking, "MAX_TEXT_BYTES", 1000)
    assert "past the limit" in cli("evaluate", path, *flags)[2]


def test_a_gzipped_file_is_refused_by_the_size_that_it_states(cli, tmp_path):
    packed = gzip.compress(np.random.default_rng(1).bytes(2_200_000))
    (tmp_path / "in.csv.gz").write_bytes(packed[:-4] + (2**31 + 1).to_bytes(4, "little"))
    assert "past the limit" in cli("fuse", tmp_path / "in.csv.gz")[2]


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("third", ['12" single', 'single 12"', '"x" y', "plain"])
def test_a_stray_quote_swallows_no_rows(run, third, separator):
    titles = ['"Heroes', "b", third, "d", "e", "f", "g"]
    rows = [
        ("title", "a"),
        *zip(titles, ["0.1", "0.7", "0.3", "0.2", "0.6", "0.5", "0.4"], strict=True),
    ]
    content = "".join(separator.join(row) + "\n" for row in rows)
    status, _, err = run("fuse", content)
    assert status == 2
    assert re.search("row 2 opens a quote.*--no-quotes", err)
    out = run("fuse", content, "--no-quotes")[1]
    assert [row[0] for row in csv.reader(out.splitlines()[1:], delimiter=separator)] == titles


def test_stray_quotes_in_different_columns_swallow_no_rows(run):
    content = 'a,title,note\n0.9,"Heroes,x\n0.5,b,single 12"\n0.1,d,y\n0.7,e,z\n'
    assert "row 2 opens a quote" in run("fuse", content)[2]


def test_spaces_may_follow_a_closing_quote(run):
    assert "Read 2 rows" in run("fuse", 'title , a\n"x, y" , 0.9\n"b" , 0.5\n')[2]


def test_an_address_of_two_lines_is_one_cell(run):
    content = 'name,address,a\np,"1 Main St, Apt 2\nSpringfield, IL",0.5\nq,x,0.7\n'
    assert "Read 2 rows" in run("fuse", content)[2]


@pytest.mark.parametrize(
    "content",
    [
        "name,age,a,b\nLee,30,0.2,0.3\nSmith, J,45,0.1,0.1\nWu,50,0.4,0.5\n",
        "name,age,a,b,note\nLee,30,0.2,0.3,\nSmith, J,45,0.1,0.1,\nWu,50,0.4,0.5,x\n",
        "name,age,a,b,\nLee,30,0.2,0.3,\nSmith, J,45,0.1,0.1,\nWu,50,0.4,0.5,\n",
        "name,a,b,age\nLee,0.2,0.3,30\n0.1,0.1,45\nWu,0.4,0.5,50\n",
    ],
)
@pytest.mark.parametrize("flags", ["", "--using kept", "--columns a,b"])
def test_a_row_whose_cells_have_slipped_is_never_scored(run, content, flags):
    run("fuse", CLEAN, "--save", "kept")
    status, _, err = run("fuse", content, *flags.split())
    assert status == 2
    assert re.search(r"row 3 has \d cells", err)


def test_no_precision_is_lost(run):
    rows = (f"{i % 2},{2**62 + s},{1 + s * 2**-52!r}\n" for i, s in enumerate([0, 3, 2, 1]))
    content = "y,a,b\n" + "".join(rows)
    assert aucs(run("evaluate", content, "--label", "y", "--format", "json")) == [0.75, 0.75]


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("scores.csv", "--label true", [0.7192, 0.7087, 0.6352, 0.6919]),
        ("lasso_RF_preds.csv", "--label LRTI_adjudication --positive Definite", [0.9595]),
        ("roc-example-2.csv", "--label class --positive buyer", [0.8402]),
    ],
)
def test_files_from_the_wild(cli, data_folder, name, flags, expected):
    found = aucs(cli("evaluate", data_folder / "wild" / name, *flags.split(), "--format", "json"))
    assert found == pytest.approx(expected, abs=5e-5)


def test_evaluate_tests_each_ranker_against_the_best_model(run):
    flags = "--label y --lower b --fusers max,blend(weight=0.3) --metrics ap --format json"
    a, *others = json.loads(run("evaluate", CLEAN, *flags.split())[1])
    assert (a["auc_low"], a["auc_high"]) == fr.delong(LABELS, COLUMNS[0]).interval
    turned = SCORES * [1, -1]
    rankers = turned[:, 1], fr.fuse(turned, "max"), fr.fuse(turned, "blend(0.3)")
    for row, scores in zip(others, rankers, strict=True):
        test = fr.delong_test(LABELS, scores, COLUMNS[0])
        assert (row["versus"], row["difference"]) == ("a", test.difference)
        # Two models and two fusers make five pairs that hold a model.
        assert row["pvalue"] == pytest.approx(min(5 * test.pvalue, 1))
        assert row["ap"] == pytest.approx(metrics.average_precision_score(LABELS, scores))


def test_evaluate_accounts_for_columns_missing_scores_and_absent_intervals(run):
    content = "user_id,name,y,a\n7,p,1,3\n8,q,1,\n9,r,0,1\n5,s,0,4\n"
    status, out, err = run("evaluate", content, "--label", "y", "--missing", "drop")
    assert (status, out.split()[-3:]) == (0, ["a", "model", "0.50000"])
    assert "Left out: 'user_id' (identifier); 'name' (text); 'y' (the label)" in err
    assert "column 'a': 1 of 2 positives and 0 of 2 negatives" in err
    assert "only one positive" in err


def test_truth_values_are_scores_but_dates_and_fused_columns_are_not(run):
    content = "y,date,flag,fused_score,fused_rank\n1,45366,TRUE,2,1\n0,45367,FALSE,1,2\n"
    assert aucs(run("evaluate", content, "--label", "y", "--format", "json")) == [1]


def test_labels_that_are_equal_only_as_fractions_stay_apart(run):
    flags = ["--label", "y", "--positive", "1.1", "--one-vs-rest", "--format", "json"]
    assert aucs(run("evaluate", "y,a\n1.1,3\n1.10,1\n2,2\n", *flags)) == [1]


def test_fuse_keeps_cells_as_typed_but_escapes_formulas(run, tmp_path):
    content = '\ufeffid;=note;a\n007;=1+1;-0,50\n1e3;"x;""y""\r\nz";+2,0\nNA; -3;2\n'
    assert run("fuse", content, "-o", "out.csv.gz")[0] == 0
    assert gzip.decompress((tmp_path / "out.csv.gz").read_bytes()) == codecs.BOM_UTF8 + (
        b"id;'=note;a;fused_score;fused_rank\n007;'=1+1;-0,50;1;3\n"
        b'1e3;"x;""y""\r\nz";+2,0;2,5;1,5\nNA; -3;2;2,5;1,5\n'
    )


def test_a_saved_fusion_keeps_its_columns_their_direction_and_its_missing_rule(run):
    flags = ["--fuser", "avg", "--lower", "b", "--missing", "drop", "--save", "kept"]
    first = run("fuse", CLEAN, *flags)[1]
    assert run("fuse", CLEAN, "--using", "kept")[1] == first
    assert run("fuse", CLEAN, "--using", "kept", "--columns", "b,a")[1] == first
    assert "kept names 'b'" in run("fuse", "a,c\n1,2\n", "--using", "kept")[2]
    out = run("fuse", "b,other,a\n-9,5,1\n,5,1\n", "--using", "kept")[1]
    assert out.splitlines()[1:] == ["-9,5,1,6.5,0.5", ",5,1,,"]
    assert "settles --fuser" in run("fuse", CLEAN, "--using", "kept", "--fuser", "min")[2]


def test_fuse_loses_nothing(run, tmp_path):
    out = tmp_path / "out.csv"
    out.write_text("precious")
    assert "--overwrite" in run("fuse", CLEAN, "-o", out)[2]
    assert run("fuse", CLEAN.replace("0.6", "x"), "-o", out, "--overwrite")[0] == 2
    assert out.read_text() == "precious"
    assert run("fuse", CLEAN, "-o", out, "--overwrite")[0] == 0
    assert "--prefix" in run("fuse", out.read_text())[2]
    assert "is the input" in run("fuse", CLEAN, "--save", "in.csv", "--overwrite")[2]
    assert "sums up" in run("fuse", "name,a\np,1\nq,2\nTotal,3\n")[2]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]
