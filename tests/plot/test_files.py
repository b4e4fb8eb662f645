"""The figures that `evaluate` and `advise` write."""

import numpy as np
import pytest

import fastrank as fr


@pytest.fixture
def scores(tmp_path):
    table = np.column_stack(fr.sample(fr.Scenario(20, 80, [0.9, 0.7]), seed=1))
    np.savetxt(tmp_path / "in.csv", table, delimiter=",", header="y,min,$b$", comments="")
    return tmp_path / "in.csv"


@pytest.mark.parametrize(
    ("command", "words"),
    [("evaluate", ["min, AUC", "$b$, AUC", "fused by min, AUC"]), ("advise", ["rrf", "observed"])],
)
def test_a_figure_is_written_and_replaces_nothing_unasked(cli, scores, command, words):
    path = scores.with_suffix(".svg")
    arguments = command, scores, "--label", "y", "--figure", path
    path.write_text("precious")
    assert cli(*arguments)[:2] == (2, "")
    assert path.read_text() == "precious"
    assert cli(*arguments, "--overwrite")[0] == 0
    drawn = path.read_text("utf-8").replace("\\$", "$")
    assert all(f"<!-- {word}" in drawn for word in words)


def test_the_suffix_sets_the_format(cli, scores):
    for suffix, start in (".png", b"\x89PNG"), (".PDF", b"%PDF"):
        assert cli("evaluate", scores, "--label", "y", "--figure", f"{scores}{suffix}")[0] == 0
        assert scores.with_name(scores.name + suffix).read_bytes().startswith(start)
    assert ".png, .svg, .pdf" in cli("evaluate", scores, "--label", "y", "--figure", "a.doc")[2]
