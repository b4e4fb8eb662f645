import csv
import io
import json

import numpy as np
import pytest
from scipy import stats

import fastrank as fr


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    return fr.run("paper", tmp_path_factory.mktemp("paper") / "paper.h5")


def test_table_3_with_the_one_value_that_differs(paper):
    found = {(r.ranker, r.factor): r for r in paper.correlations() if r.versus == "avg"}
    factors = "negatives", "auc", "good_fraction", "models"
    recomputed = {"minavg": (0.70, 0.07, -0.17, -0.28), "min": (0.58, 0.15, 0.06, -0.48)}
    for ranker, values in recomputed.items():
        for factor, value in zip(factors, values, strict=True):
            # Seeds move each by about 0.01, the reference's seed as well as ours.
            assert found[ranker, factor].correlation == pytest.approx(value, abs=0.02)
    differing = [key for key, r in found.items() if abs(r.correlation - r.published) > 0.05]
    assert differing == [("minavg", "models")]


def test_correlations_equal_scipys(paper):
    points = list(paper)
    gaps = [(r.fused_auc[:, 0] - r.fused_auc[:, 1]).mean() for r in points]
    for row in paper.correlations()[:4]:
        expected = stats.pearsonr([r.factors[row.factor] for r in points], gaps).statistic
        assert (row.ranker, row.versus, row.correlation) == ("min", "avg", pytest.approx(expected))


@pytest.mark.slow
def test_standard_errors_match_the_scatter_over_seeds(tmp_path):
    design = {"positives": [5, 10, 20], "negatives": 30, "auc": 0.8, "models": 2}
    design["good_fraction"] = [0.3, 0.4, 0.5, 1]  # Three of the four are the same scenario.
    study = fr.Study(design=design, replicates=400, fusers=["min", "avg"], bins=None)
    runs = []
    for seed in range(100):
        results = fr.run(study.replace(seed=seed), tmp_path / f"{seed}.h5", threads=1)
        runs.append([(r.mean, r.se) for r in results.pooled()])
        runs[-1] += [(r.correlation, r.se) for r in results.correlations()]
    means, errors = np.moveaxis(runs, 2, 0)
    # Counting the repeats as independent would make this ratio about 1.6.
    np.testing.assert_allclose(means.std(0, ddof=1) / errors.mean(0), 1, atol=3.5 / np.sqrt(2 * 99))


def test_repeated_scenarios_keep_their_levels_and_share_results(paper):
    assert (len(paper), len({r.scenario for r in paper})) == (256, 208)
    assert (paper[0].factors["good_fraction"], paper[4].factors["good_fraction"]) == (0.4, 0.6)
    np.testing.assert_array_equal(paper[0].fused_auc, paper[4].fused_auc)


def test_min_helps_rare_positives_and_max_helps_rare_negatives(paper, tmp_path):
    assert [r.winner for r in paper.winners()] == ["avg", "avg", "minavg", "minavg"]
    mirror = fr.run("mirror", tmp_path / "mirror.h5").winners()
    assert [r.winner for r in mirror] == ["avg", "avg", "maxavg", "maxavg"]
    assert all(r.clear for r in mirror)


@pytest.mark.slow
def test_run_prints_winners_and_table_3(cli, tmp_path):
    status, out, err = cli("run", "paper", "-o", tmp_path / "paper.h5")
    assert status == 0
    assert "100%" in err
    assert "Best fuser at each class balance" in out
    assert out.count("differs") == 1
    assert cli("summary", tmp_path / "paper.h5") == (0, out, "")


def test_a_study_without_fusers_shows_its_models(cli, tmp_path):
    status, out, _ = cli(
        "run", "figure5", "-o", tmp_path / "f.h5", "--replicates", "1e1", "--seed", 4
    )
    assert (status, out.count("model 1")) == (0, 6)
    assert "10 replicates each, seed 4" in out


def test_csv_and_json_hold_every_row_and_text_stays_text(cli, tmp_path):
    names = ["=cmd()", "\x1b[2J"]
    entries = [
        {"positives": 2, "negatives": 9 + i, "auc": 0.8, "levels": {"@site": n}}
        for i, n in enumerate(names)
    ]
    results = fr.run(fr.Study(entries, replicates=1, seed=1), tmp_path / "out.h5")
    records = json.loads(cli("summary", results.path, "--format", "json")[1])
    assert records == [dict(row, se=None) for row in results.summary()]
    rows = list(csv.DictReader(io.StringIO(cli("summary", results.path, "--format", "csv")[1])))
    assert [float(row["mean"]) for row in rows] == [record["mean"] for record in records]
    assert rows[0]["'@site"] == "'=cmd()"
    assert "\x1b" not in cli("summary", results.path)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run paper -o missing/out.h5", "the folder missing does not exist"),
        ("run paper -o .", "is a folder"),
        ("run paper -o out.h5 --replicates 2.5", "whole number"),
        ("run paper -o out.h5 --replicates 1e12", "disk space"),
        ("run paper -o out.h5 --threads 0", "threads"),
        ("run paper", "-o/--output"),
        ("run nothing.toml -o out.h5", "no study file"),
        ("summary out.h5", "cannot read"),
        ("sumary", "invalid choice"),
    ],
)
def test_bad_commands_exit_2_with_one_message_and_no_file(
    cli, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    status, out, err = cli(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("replicates", [2, 30])
def test_a_table_of_equal_fusers_seldom_holds_any_clear_winner(tmp_path, replicates):
    """Two standard errors in each row would put a false winner in most of these tables."""
    design = {"positives": 20, "negatives": range(100, 116), "auc": 0.5, "models": 3}
    study, wrong = fr.Study(design=design, replicates=replicates, bins=None), 0
    for seed in range(40):
        results = fr.run(study.replace(seed=seed), tmp_path / f"{seed}.h5", threads=1)
        wrong += any(row.clear for row in results.winners("negatives"))
    assert wrong <= stats.binom.ppf(0.99, 40, 0.05)


def test_rank_quantiles_are_those_of_the_ranks(tmp_path, cli):
    scenario, levels = fr.Scenario(10, 4990, [0.99, 0.8]), [0.1, 0.5, 0.9]
    kept = fr.simulate(scenario, 500, fusers=["avg"], keep="ranks", ties="random", seed=1)
    expected = np.quantile(kept.positive_ranks, levels, (0, 2), method="inverted_cdf")
    np.testing.assert_array_equal(kept.rank_quantiles(levels), expected)
    options = {"replicates": 500, "fusers": ["avg"], "ties": "random", "seed": 1}
    counted = fr.simulate(scenario, **options, fused_counts=True)
    np.testing.assert_array_equal(counted.rank_quantiles(levels), expected)
    path = fr.run(fr.Study([scenario], **options, bins="log:100"), tmp_path / "a.h5").path
    rows = json.loads(cli("summary", path, "--show=ranks", "--format=json")[1])
    np.testing.assert_allclose([row["rank"] for row in rows], expected[1:, :2].T.ravel(), 0.02)


def test_a_model_that_beats_every_fuser_is_not_hidden(tmp_path, cli):
    scenarios = [fr.Scenario(20, 200, auc) for auc in ([0.99, 0.5, 0.5], [0.8, 0.8, 0.8])]
    fr.run(fr.Study(scenarios, replicates=100, seed=1), tmp_path / "out.h5")
    assert "At 1 of 2 design points, the best model alone" in cli("summary", tmp_path / "out.h5")[1]
    cli("report", tmp_path / "out.h5", "-o", tmp_path / "out.html")
    assert "At 1 design point, the best model alone" in (tmp_path / "out.html").read_text("utf-8")
