"""Results in pandas, in xarray and in a notebook."""

import numpy as np
import pytest
from scipy import stats

import fastrank as fr

DESIGN = {"observations": 40, "positives": [5, 20], "auc": 0.8, "models": [2, 3]}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    study = fr.Study(design=DESIGN, replicates=20, metrics=["ap"], seed=1)
    return fr.run(study, tmp_path_factory.mktemp("grid") / "grid.h5")


def test_the_frame_of_replicates_groups_to_the_frame_of_means(grid):
    keys = ["positives", "models", "metric", "ranker"]
    rows = grid.to_frame(per_replicate=True).astype({"metric": str, "ranker": str})
    ours = grid.to_frame().query("versus.isna()").set_index(keys).sort_index()
    theirs = rows.groupby(keys)["value"].agg(["mean", "sem"])
    assert ours.index.equals(theirs.index)
    np.testing.assert_allclose(ours[["mean", "se"]], theirs, atol=1e-12)
    chosen = rows.query("point == 2 and metric == 'auc' and ranker == 'avg'")
    np.testing.assert_array_equal(chosen["value"], grid[2].fused_auc[:, 1])


def test_the_dataset_has_the_factors_as_dimensions(grid):
    dataset = grid.to_xarray(per_replicate=True)
    assert dataset["mean"].dims == ("positives", "models", "metric", "ranker")
    for result in grid:
        cell = dataset.sel(result.factors).sel(metric="auc")
        np.testing.assert_array_equal(cell.value.sel(ranker=list(grid.fusers)), result.fused_auc)
        gap = result.fused_auc[:, 2] - result.fused_auc[:, 1]
        pair = cell.sel(fuser="minavg", versus="avg")
        found = pair.difference.item(), pair.difference_se.item()
        assert found == pytest.approx((gap.mean(), stats.sem(gap)))
        assert cell["mean"].sel(ranker="model 3").isnull().item() == (result.scenario.models == 2)


def test_one_result_converts_with_its_rank_counts():
    result = fr.simulate(fr.Scenario(3, 7, [0.9, 0.6]), 5, seed=1)
    counts = result.to_xarray().negative_counts
    np.testing.assert_array_equal(counts.sel(ranker="model 2"), result.negative_counts[1])
    assert counts["rank"].values.tolist() == list(range(1, 11))
    assert len(result.to_frame(per_replicate=True)) == 5 * 5


def test_points_without_factors_and_levels_that_are_lists(tmp_path):
    scenarios = [fr.Scenario(3, 7, 0.9), fr.Scenario(3, 7, 0.6)]
    results = fr.run(fr.Study(scenarios, replicates=3), tmp_path / "a.h5")
    assert results.to_xarray().point.values.ravel().tolist() == [0, 1]
    design = {"positives": 3, "negatives": 7, "auc": [[0.9, 0.6], [0.8, 0.8]]}
    results = fr.run(fr.Study(design=design, replicates=3), tmp_path / "b.h5")
    assert results.to_xarray().auc.values.tolist() == ["[0.9, 0.6]", "[0.8, 0.8]"]
    assert results.to_frame().auc.nunique() == 2


def test_replicates_that_were_not_kept_name_the_option():
    result = fr.simulate(fr.Scenario(3, 7, 0.9), 5, keep="summary")
    for convert in (result.to_frame, result.to_xarray):
        with pytest.raises(fr.InputError, match='keep="all"'):
            convert(per_replicate=True)


def test_a_notebook_shows_tables_with_users_text_escaped(tmp_path):
    point = {"positives": 3, "negatives": 7, "auc": [0.9, 0.6], "levels": {"site": "<b>"}}
    results = fr.run(fr.Study([point], replicates=3), tmp_path / "out.h5")
    for shown in (results, results[0], results.summary()):
        html = shown._repr_html_()
        assert ("<table" in html, "&lt;b&gt;" in html, "<b>" in html) == (True, True, False)


@pytest.mark.parametrize(("bins", "along"), [("ranks", "rank"), ("log:4", "bin")])
def test_a_studys_dataset_can_hold_the_rank_counts(tmp_path, bins, along):
    design = {"positives": 5, "negatives": [20, 95], "auc": 0.9, "models": [1, 2]}
    results = fr.run(fr.Study(design=design, replicates=9, bins=bins, seed=1), tmp_path / "a.h5")
    assert "positive_counts" not in results.to_xarray()
    found = results.to_xarray(counts=True)
    for result in results:
        own = found.sel(result.factors).sel(ranker=list(result.rankers[: result.scenario.models]))
        own = own.isel({along: slice(len(result.rank_edges) - 1)})
        np.testing.assert_array_equal(own["positive_counts"], result.positive_counts)
        np.testing.assert_array_equal(own["negative_counts"], result.negative_counts)
        np.testing.assert_array_equal(own["rank"], result.rank_edges[:-1])
    assert found["positive_counts"].sum() == 9 * 5 * 6
