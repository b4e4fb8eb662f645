"""Studies that run to a precision, and the options and scenarios that need format 2."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor

import h5py
import numba
import numpy as np
import pytest

import fastrank as fr
from tests.report.test_report import Page
from tests.simulation.test_simulate import assert_same
from tests.store.checks import committed
from tests.store.test_resume import interrupt, reported

DESIGN = {"positives": [2, 20], "negatives": 30, "auc": [0.7, 0.95], "models": 2}
STUDY = fr.Study(design=DESIGN, until=1e-3, seed=1)


def alone(study, **options):
    return [fr.simulate(point.scenario, seed=1, **options) for point in study.points]


@pytest.mark.parametrize("options", [{"until": 1e-3}, {"until": "winner", "keep": "summary"}])
def test_a_file_blocks_and_an_executor_stop_where_simulate_does(tmp_path, options):
    study = STUDY.replace(**options)
    expected, counts = alone(study, **options), [0] * len(study)
    with ThreadPoolExecutor(2) as executor:
        results = fr.run(study, tmp_path / "out.h5", executor=executor)
    for block in fr.blocks(study):
        assert block.start == counts[block.points[0]]
        counts[block.points[0]] = block.stop
    assert counts == results.done.tolist() == [result.replicates for result in expected]
    assert len(set(counts)) > 1
    for stored, direct in zip(results, expected, strict=True):
        assert_same(stored, direct)
    assert results.complete
    assert not any(row.capped for row in results.precision())


def test_only_rows_that_were_run_take_room(tmp_path):
    results = fr.run(STUDY, tmp_path / "out.h5")
    with h5py.File(results.path) as file:
        assert file["values"].size == 5 * results.done.sum()
    assert results.to_xarray(per_replicate=True).sizes["replicate"] == results.done.max()


def test_a_broken_off_run_and_a_tighter_goal_give_a_fresh_runs_bits(tmp_path):
    path = tmp_path / "out.h5"
    interrupt(STUDY.replace(until=3e-3), path)
    early = fr.load(path)
    assert not early.complete
    held = fr.run(STUDY.replace(until=3e-3), path).done.sum()
    assert early.complete  # It has followed the file through its rounds.
    assert reported(STUDY, path)[0][0] == held
    assert committed(path) == [result.replicates for result in alone(STUDY, until=1e-3)]
    before = path.read_bytes()
    with pytest.raises(fr.InputError, match="asks for more"):
        fr.run(STUDY.replace(until=2e-3), path)
    assert len(reported(STUDY, path)) == 1
    assert path.read_bytes() == before


def test_a_first_until_drops_the_count_and_the_default_method(tmp_path):
    fixed = fr.Study(design=DESIGN, replicates=30)
    (tmp_path / "study.toml").write_text(fixed.text)
    for study in (fixed, fr.Study.read(tmp_path / "study.toml")):
        options = study.replace(seed=1).replace(until=1e-3)._options
        assert options.replicates == 2**22
        assert options.for_scenario(study.points[0].scenario).method == "lattice"
    capped = fixed.replace(method="dense").replace(until=1e-3, replicates=500).replace(until=1e-4)
    assert (capped.replicates, capped._options.method) == (500, "dense")


@pytest.mark.slow
def test_the_command_shows_the_error_and_names_points_at_the_cap(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text(fr.Study(design=DESIGN, replicates=30, seed=1).text)
    command = "run", "study.toml", "-o", "out.h5", "--until", "ap=2e-3,auc=1e-3", "--common"
    status, out, err = cli(*command, "--replicates", 300)
    results = fr.load("out.h5")
    worst = [
        max(
            row.se / (1e-3 if row.metric == "auc" else 2e-3)
            for row in r.summary()
            if row.ranker in r.fusers
        )
        for r in results
    ]
    capped = [error > 1 for error in worst]
    assert (status, len(set(capped))) == (0, 2)
    assert "se of " in err
    assert f"{sum(capped)} points stopped short at the cap" in out
    rows = csv.DictReader(io.StringIO(cli("summary", "out.h5", "--format", "csv")[1]))
    assert list({row["point"]: row["capped"] == "true" for row in rows}.values()) == capped

    cli("report", "out.h5", "-o", "report.html")
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert f"{sum(capped)} design points reached the cap" in page.text
    assert cli(*page.code[-1][1:])[1] == out
    assert "stopped short" not in cli(*command)[1]
    assert "give a standard error" in cli(*command[:4], "--until", "soon")[2]


@numba.njit
def spread_of_ranks(ranks, size):
    return ranks.std() - size


@pytest.mark.slow
def test_ranks_and_own_metrics_are_stored_reordered_and_extended(tmp_path):
    options = {"keep": "ranks", "method": "lattice", "metrics": [spread_of_ranks, "hits@5"]}
    study = fr.Study(design=DESIGN, replicates=40, seed=1, **options)
    path = fr.run(study, tmp_path / "out.h5").path
    options |= {"metrics": options["metrics"][::-1], "fusers": ["minavg", "min", "avg"]}
    fr.run(study.replace(replicates=50, **options), path)
    assert reported(study.replace(replicates=70, **options), path)[0] == (200, 280)
    results = fr.load(path)
    for stored, direct in zip(results, alone(study, replicates=70, **options), strict=True):
        assert_same(stored, direct)
        np.testing.assert_array_equal(stored.positive_ranks, direct.positive_ranks)

    @numba.njit
    def changed(ranks, size):
        return ranks.std()

    changed.__name__ = "spread_of_ranks"
    with pytest.raises(fr.InputError, match=r"other code for custom\(spread_of_ranks\)"):
        fr.run(study.replace(replicates=80, metrics=[changed, "hits@5"]), path)


def test_probabilities_and_quantiles_of_every_point(tmp_path, cli):
    study = fr.Study(design=DESIGN, replicates=40, seed=1, metrics=["hits@5"])
    results = fr.run(study, tmp_path / "out.h5")
    hits = np.array([result.metric("hits@5") for result in results])
    for flags, column, expected in [
        (["probability", "--at-least=2"], "probability", (hits >= 2).mean(1)),
        (["quantiles", "--levels=0.25"], "quantile", np.sort(hits, 1)[:, 9]),
    ]:
        out = cli("summary", results.path, "--metric=hits@5", "--format=csv", "--show", *flags)[1]
        found = [float(row[column]) for row in csv.DictReader(io.StringIO(out))]
        assert found == pytest.approx(expected.ravel())


REALISTIC = """seed = 1
replicates = 20

[design]
positives = 5
negatives = 40
subtypes = [
    [{ share = 0.5, auc = [0.99, 0.5] }, { share = 0.5, auc = [0.5, 0.99] }],
    [{ auc = [0.75, 0.75] }],
]
ratings = ["none", 5, [0.1, 0.5]]
top = [1, 0.2]
"""


@pytest.mark.slow
def test_subtypes_ratings_and_top_are_factors(tmp_path, cli):
    (tmp_path / "study.toml").write_text(REALISTIC)
    results = fr.run(tmp_path / "study.toml", tmp_path / "out.h5")
    subtypes = [{"auc": [0.99, 0.5]}, {"auc": [0.5, 0.99]}]
    scenario = fr.Scenario(5, 40, subtypes=subtypes, ratings=[0.1, 0.5], top=0.2)
    assert results[5].scenario == scenario
    assert committed(results.path) == [20] * 12
    one = fr.Study(
        design={
            "positives": 5,
            "negatives": 40,
            "subtypes": subtypes,
            "ratings": [0.1, 0.5],
            "top": 0.2,
        }
    )
    assert one.points == ((scenario, {}),)
    assert results.to_xarray()["mean"].shape[:3] == (2, 3, 2)
    assert cli("report", results.path, "-o", tmp_path / "report.html")[0] == 0


@pytest.mark.parametrize("listed", [False, True])
def test_resampled_rows_are_held_once_with_all_their_digits(tmp_path, listed):
    rng = np.random.default_rng(1)
    scores = {name: rng.random((50, 2)) * 1e-20 for name in ("positive", "negative")}
    design = {"positives": [3, 4], "negatives": 20, "scores": scores, "family": "resampled"}
    study = fr.Study(design=design, replicates=9, seed=1)
    if listed:
        study = fr.Study([point.scenario for point in study.points], replicates=9, seed=1)
    results = fr.run(study, tmp_path / "out.h5")
    assert results.study_text.count(repr(scores["positive"].item(0))) == 1
    assert_same(
        results[1], fr.simulate(fr.Scenario(4, 20, scores=scores, family="resampled"), 9, seed=1)
    )
    with h5py.File(results.path) as file:
        assert sum(name.startswith("@") for name in file["scenarios"]) == 1
    (tmp_path / "study.toml").write_text(results.study_text)
    assert reported(tmp_path / "study.toml", results.path) == [(18, 18)]
