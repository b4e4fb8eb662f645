"""Tables for papers, and factors whose names a table also uses."""

import pytest

import fastrank as fr
from fastrank._base.table import Row, Table

TABLE = Table(
    [
        Row(
            {"site": "[a]|b_1 & 5% <i>$x$\\"}, mean=0.99999912, se=2.5e-7, lead=-0.25, lead_se=0.013
        ),
        Row({"site": "plain"}, mean=0.5, se=float("nan"), lead=None, lead_se=None),
    ]
)


def test_markdown_escapes_text_and_joins_each_estimate_to_its_error():
    assert TABLE.to_markdown().splitlines() == [
        "| site | mean | lead |",
        "| :-- | --: | --: |",
        r"| \[a\]\|b\_1 \& 5% \<i\>\$x\$\\ | 0.99999912 ± 0.00000025 | -0.250 ± 0.013 |",
        "| plain | 0.50000 |  |",
    ]


def test_latex_does_too():
    lines = TABLE.to_latex().splitlines()
    assert (lines[0], lines[-1]) == (r"\begin{tabular}{lrr}", r"\end{tabular}")
    assert lines[4] == (
        r"{[}a]\textbar{}b\_1 \& 5\% \textless{}i\textgreater{}\$x\$\textbackslash{} & "
        r"0.99999912 $\pm$ 0.00000025 & $-$0.250 $\pm$ 0.013 \\"
    )


def test_a_mean_near_one_or_zero_does_not_print_as_such():
    assert "6.0e-08 ± 0.0013" in Table([Row(lead=6e-8, lead_se=0.0013)]).to_markdown()
    assert "0.99999912" in str(TABLE)


@pytest.mark.parametrize("form", ["markdown", "latex"])
def test_the_command_writes_them(tmp_path, cli, form):
    results = fr.run(fr.Study([fr.Scenario(5, 20, [0.9, 0.6])], replicates=9), tmp_path / "a.h5")
    out = cli("summary", results.path, "--show", "winners", "--format", form)[1]
    assert out == getattr(results.winners(), f"to_{form}")() + "\n"


@pytest.mark.parametrize(
    "name", ["level", "quantile", "probability", "low", "goal", "capped", "rank"]
)
def test_no_column_overwrites_a_factor(tmp_path, name):
    point = {"positives": 5, "negatives": 20, "auc": [0.9, 0.6], "levels": {name: "mine"}}
    results = fr.run(fr.Study([point], until=0.1, seed=1), tmp_path / "a.h5")
    assert results.columns == results.summary().columns
    for table in (
        results.quantiles("auc", 0.25),
        results.rank_quantiles(0.25),
        results.probability("auc", at_least=0.5),
        results.precision(),
        results.summary(),
    ):
        assert table[0].factors == {name: "mine"}
        assert table.to_frame().iloc[0, 0] == "mine"
    assert 0.25 in results.quantiles("auc", 0.25)[0].values()
