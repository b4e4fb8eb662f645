"""Ranges, lists of scenarios, and where the lead changes hands."""

import itertools
import json
import re

import numpy as np
import pytest
from scipy.stats import qmc

import fastrank as fr
from fastrank._model.scenario import definition
from tests.store.test_resume import reported

RANGES = {
    "observations": 200,
    "prevalence": {"low": 0.02, "high": 0.5, "log": True},
    "auc": {"low": 0.6, "high": 0.99},
    "correlation": {"low": 0, "high": 0.3},
    "good_fraction": 0.6,
    "models": 5,
    "points": 64,
}
README = {"observations": 1000, "auc": 0.9, "good_fraction": 0.6, "models": 5}


def column(study, name):
    return np.array([point.factors[name] for point in study.points])


@pytest.fixture(scope="module")
def scattered(tmp_path_factory):
    study = fr.Study(design=RANGES, replicates=100, seed=1)
    return fr.run(study, tmp_path_factory.mktemp("scattered") / "out.h5")


def test_a_design_is_the_product_of_its_levels():
    design = {"positives": [2, 3], "negatives": 9, "auc": [0.5, 0.7, 1e-7], "models": [1, 3]}
    design |= {"good_fraction": [0, 0.5], "correlation": [0, 0.2], "spread": [1, 2]}
    study = fr.Study(design=design)
    catalogue, expected = study._catalogue, []
    for p, a, m, g, c, s in itertools.product(*(v for v in design.values() if v != 9)):
        good = int(g * m + 0.5)
        aucs = [a] * good + [0.5] * (m - good)
        expected.append(fr.Scenario(p, 9, aucs, correlation=c, spread=s))
    assert [point.scenario for point in study.points] == expected
    assert catalogue.definitions == list(dict.fromkeys(json.dumps(definition(s)) for s in expected))


def test_sobol_points_fill_ranges_evenly_and_cross_the_lists():
    study = fr.Study(design=RANGES | {"models": [3, 5]}, seed=1)
    assert len(study) == 128
    np.testing.assert_array_equal(*column(study, "auc").reshape(2, 64))
    places = np.c_[
        np.log(column(study, "prevalence") / 0.02) / np.log(25),
        (column(study, "auc") - 0.6) / 0.39,
        column(study, "correlation") / 0.3,
    ][:64]
    assert np.sort((places * 64).astype(int), 0).T.tolist() == [list(range(64))] * 3
    random = [qmc.discrepancy(np.random.default_rng(s).random((64, 3))) for s in range(20)]
    assert qmc.discrepancy(places) < min(random) / 2
    other = fr.Study(design=RANGES | {"models": [3, 5]}, seed=2)
    assert not set(column(study, "auc")) & set(column(other, "auc"))


def test_a_range_of_counts_has_whole_levels_with_both_ends():
    design = {"positives": {"low": 2, "high": 5}, "negatives": 9, "auc": 0.8, "points": 16}
    assert np.bincount(column(fr.Study(design=design), "positives")).tolist() == [0, 0, 4, 4, 4, 4]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"points": None}, "needs a number of points"),
        ({"points": 10**6}, "past the limit"),
        ({"auc": {"low": 0.6}}, "both a low and a high"),
        ({"auc": {"low": 0.6, "hi": 0.9}}, "did you mean 'high'"),
        ({"auc": {"min": 0.6, "max": 0.9}}, "needs a low and a high"),
        ({"auc": {"low": 0.9, "high": 0.6}}, "low < high"),
        ({"auc": {"low": 0.6, "high": 1.5}}, r"auc must lie.*\(at prevalence"),
        ({"correlation": {"low": 0, "high": 0.5, "log": True}}, "0 < low"),
        ({"models": {"low": 1.5, "high": 4}}, "whole number"),
        ({"auc": 0.8, "prevalence": 0.1, "correlation": 0}, "points fills ranges"),
    ],
)
def test_bad_ranges(change, message):
    with pytest.raises(fr.InputError, match=message):
        fr.Study(design={k: v for k, v in (RANGES | change).items() if v is not None})


def test_named_levels_are_shown_by_name_and_written_back(tmp_path):
    aucs = {"low": [0.6, 0.6], "unequal": [0.9, 0.7]}
    study = fr.Study(design={"auc": aucs, "positives": [2, 3], "negatives": 9})
    assert study.points[2] == (fr.Scenario(2, 9, [0.9, 0.7]), {"auc": "unequal", "positives": 2})
    (tmp_path / "study.toml").write_text(study.text)
    assert fr.Study.read(tmp_path / "study.toml").points == study.points


def test_more_points_extend_a_file_and_its_text_gives_the_same_points(tmp_path):
    first, more = (fr.Study(design=RANGES | {"points": n}, replicates=3, seed=4) for n in (5, 12))
    path = fr.run(first.replace(seed=9), tmp_path / "out.h5").path
    assert reported(more.replace(seed=9), path)[0] == (15, 36)
    (tmp_path / "study.toml").write_text(fr.load(path).study_text)
    assert fr.Study.read(tmp_path / "study.toml").points == more.points


def test_scattered_points_are_pooled_in_bands_and_indexed_by_point(scattered, cli):
    rows = [row for row in scattered.pooled("auc") if (row.ranker, row.versus) == ("avg", None)]
    assert [row.points for row in rows] == [10, 11, 11, 10, 11, 11]
    for row in rows:
        held = [r for r in scattered if row.auc.low <= r.factors["auc"] <= row.auc.high]
        assert row.mean == pytest.approx(np.mean([r.fused_auc[:, 1] for r in held]))
    dataset = scattered.to_xarray()
    assert dataset["mean"].dims == ("point", "metric", "ranker")
    assert dataset["auc"].values.tolist() == [r.factors["auc"] for r in scattered]
    assert (
        len(json.loads(cli("summary", scattered.path, "--show=winners", "--format=json")[1])) == 6
    )


@pytest.mark.slow
def test_scattered_points_in_figures_and_the_report(scattered, cli, tmp_path):
    from matplotlib.figure import Figure

    ax = fr.plot.winner_map(scattered, "prevalence", "auc", ax=Figure().add_subplot())
    marks = sorted(tuple(xy) for layer in ax.collections for xy in layer.get_offsets().tolist())
    assert marks == sorted((r.factors["prevalence"], r.factors["auc"]) for r in scattered)
    assert cli("report", scattered.path, "-o", tmp_path / "report.html")[0] == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert len(re.findall(r"<li>At [^<]* to ", page)) == 6


def test_whatever_differs_between_listed_scenarios_is_a_factor(tmp_path):
    rng = np.random.default_rng(1)
    scenarios = [
        fr.Scenario(p, 100 - p, [a, a, 0.5], correlation=c)
        for p, a, c in zip(range(5, 35), rng.uniform(0.6, 0.9, 30), [0, 0.3] * 15, strict=True)
    ]
    results = fr.run(fr.Study(scenarios, replicates=5), tmp_path / "out.h5")
    first = {"positives": 5, "negatives": 95, "auc": scenarios[0].auc[0], "correlation": 0}
    assert results[0].factors == first
    assert {"auc", "prevalence"} <= set(results.scattered)
    assert results.to_xarray()["correlation"].sel(point=1) == 0.3


@pytest.mark.slow
def test_the_crossover_of_five_models_is_at_a_fifth(tmp_path, cli):
    design = README | {"prevalence": [0.02, 0.1, 0.18, 0.26, 0.5], "correlation": [0, 0.9]}
    results = fr.run(fr.Study(design=design, replicates=2000, seed=1), tmp_path / "out.h5")
    row = results.crossover("minavg", "avg", along="prevalence")[0]
    assert (row.correlation, row.below, row.above) == (0, "minavg", "avg")
    # Two levels beside it, with 60,000 replicates each, put it at 0.2064 ± 0.0003.
    assert 0.2 < row.low < 0.2064 < row.high < 0.215
    assert results.crossover("avg", "minavg")[0] == pytest.approx(row)
    out = cli("summary", results.path, "--show=crossover", "--between=avg,minavg", "--format=json")
    assert json.loads(out[1])[0] == pytest.approx(row)
    cli("report", results.path, "-o", tmp_path / "report.html")
    assert f"at {100 * row.crossover:.3g}% positives" in (tmp_path / "report.html").read_text(
        "utf-8"
    )


def test_scattered_points_find_the_same_crossover(tmp_path):
    rng = np.random.default_rng(1)
    draws = zip(np.geomspace(0.03, 0.5, 64), rng.uniform(0.89, 0.91, 64), strict=True)
    scenarios = [fr.Scenario(**README | {"prevalence": p, "auc": auc}) for p, auc in draws]
    results = fr.run(fr.Study(scenarios, replicates=30, seed=1), tmp_path / "out.h5")
    (row,) = results.crossover("minavg", "avg")
    assert 0.19 < row.low < 0.2064 < row.high < 0.225


def test_equal_fusers_seldom_cross(tmp_path):
    fusers = ["weighted(weights=[2, 1])", "weighted(weights=[1, 2])"]
    design = {"positives": range(5, 105), "negatives": 50, "auc": 0.8, "models": 2}
    results = fr.run(fr.Study(design=design, fusers=fusers, replicates=30, seed=1), tmp_path / "a")
    assert not results.crossover(*fusers)


def test_auc_range_spreads_the_good_models_between_its_ends(tmp_path):
    text = "[design]\npositives = 5\nnegatives = 20\nauc_range = [0.6, 0.9]\nmodels = [1, 2, 4]\n"
    text += "[[scenario]]\npositives = 5\nnegatives = 20\nauc_range = [0.9, 0.7]\n"
    (tmp_path / "study.toml").write_text(text + "models = 4\ngood_fraction = 0.75")
    points = fr.Study.read(tmp_path / "study.toml").points
    aucs = [(0.75,), (0.6, 0.9), (0.6, 0.7, 0.8, 0.9), (0.9, 0.8, 0.7, 0.5)]
    assert [point.scenario.auc for point in points] == aucs
    design = {"positives": 5, "negatives": 20, "models": 3, "auc_range": [[0.6, 0.8], [0.7, 0.9]]}
    assert fr.Study(design=design).points[1].factors == {"auc_range": [0.7, 0.9]}
    for change, message in ({"auc": 0.8}, "leave out auc"), ({"auc_range": 0.8}, "two AUCs"):
        with pytest.raises(fr.InputError, match=message):
            fr.Study(design=design | change)


def test_tail_dependence_and_skew_are_factors(tmp_path):
    design = {"positives": 5, "negatives": 20, "auc": 0.8, "models": 2, "skew": [0, [0.5, 1]]}
    study = fr.Study(design=design | {"copula_df": ["none", 4, {"negative": 6}]}, replicates=9)
    last = fr.Scenario(5, 20, [0.8, 0.8], skew=[0.5, 1], copula_df={"negative": 6})
    results = fr.run(study, tmp_path / "out.h5")
    assert results[5].scenario == last
    assert [row.points for row in results.winners("copula_df")] == [2, 2, 2]
    (tmp_path / "study.toml").write_text(results.study_text)
    assert fr.Study.read(tmp_path / "study.toml").points == study.points
    listed = fr.Study([point.scenario for point in study.points[:3]])
    assert [point.factors["copula_df"] for point in listed.points] == ["none", 4, {"negative": 6}]


def test_impossible_cells_are_skipped_counted_and_left_blank(tmp_path, cli):
    from matplotlib.figure import Figure

    design = {"observations": [20, 1000], "prevalence": [0.001, 0.1], "auc": 0.8, "models": 2}
    results = fr.run(fr.Study(design=design, replicates=5), tmp_path / "out.h5")
    assert (len(results), results.skipped) == (3, 1)
    assert "1 impossible cell skipped" in cli("summary", results.path)[1]
    ax = fr.plot.winner_map(results, "observations", "prevalence", ax=Figure().add_subplot())
    assert {text.get_position() for text in ax.texts} == {(0, 1), (1, 0), (1, 1)}
    huge = design | {"observations": [1e3, 1e12], "prevalence": [1e-9, 0.01]}
    assert [p.scenario.positives for p in fr.Study(design=huge).points] == [10, 1000]
    clash = {"positives": 5, "negatives": 9, "auc": 0.8, "models": [2, 8], "correlation": [0, -0.5]}
    assert fr.Study(design=clash).skipped == 1
    for wrong in {"correlation": [0, -1.5]}, {"positives": [5, 0]}, {"auc": [0.8, 80]}:
        with pytest.raises(fr.InputError, match=r"\(at "):
            fr.Study(design=clash | wrong)


def test_a_crossover_between_levels_that_are_decades_apart_has_a_wide_interval(tmp_path):
    design = README | {"prevalence": [0.002, 0.5]}
    results = fr.run(fr.Study(design=design, replicates=2000, seed=1), tmp_path / "out.h5")
    (row,) = results.crossover("minavg", "avg")
    assert row.low < 0.02 < 0.2064 < row.high


def test_the_scale_study_spans_its_sizes_with_and_without_tail_dependence_and_skew():
    scenarios = [point.scenario for point in fr.Study.read("scale").points]
    assert {s.observations for s in scenarios} == {10**3, 10**6, 10**9, 10**12}
    assert len({(s.copula_df, s.skew) for s in scenarios}) == 4
