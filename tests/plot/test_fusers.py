import numpy as np
import pytest

import fastrank as fr
from fastrank import plot


def means(grid, **levels):
    """The mean AUC of min, avg and minavg at each point that has these levels."""
    return np.array([r.fused_auc.mean(0) for r in grid if levels.items() <= r.factors.items()])


def test_compare_has_a_mark_for_each_point_by_class_balance(grid, ax):
    assert plot.compare(grid, "minavg", "avg", ax=ax) is ax
    assert [marks.get_label() for marks in ax.collections] == ["5%", "50%"]
    for marks, prevalence in zip(ax.collections, (0.05, 0.5), strict=True):
        np.testing.assert_allclose(marks.get_offsets(), means(grid, prevalence=prevalence)[:, 1:])


def test_differences_are_paired_gains(grid, ax):
    plot.differences(grid, by="auc", where={"models": 5}, ax=ax)
    for bars, column in zip(ax.containers, (0, 2), strict=True):
        groups = [means(grid, auc=auc, models=5).mean(0) for auc in (0.8, 0.9)]
        np.testing.assert_allclose(bars[0].get_ydata(), [g[column] - g[1] for g in groups])


def test_the_map_names_winners_and_hatches_close_leads(grid, ax):
    plot.winner_map(grid, "prevalence", "models", ax=ax)
    words = {text.get_position(): text.get_text().split() for text in ax.texts}
    for place, prevalence in enumerate((0.05, 0.5)):
        found = means(grid, prevalence=prevalence, models=5).mean(0)
        lead = np.diff(np.sort(found))[-1]
        assert words[place, 1] == [grid.fusers[found.argmax()], f"{lead:+.4f}"]
        assert words[place, 0][1] == "tie"
    hatched = [path for cells in ax.collections if cells.get_hatch() for path in cells.get_paths()]
    assert sorted(path.vertices[:4].mean(0).tolist() for path in hatched) == [[0, 0], [1, 0]]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda grid: plot.compare(grid, "rrf", "avg"), "no fuser 'rrf'"),
        (lambda grid: plot.compare(grid[0], "min", "avg"), "fastrank.load"),
        (lambda grid: plot.differences(grid, by="size"), "no factor 'size'"),
        (lambda grid: plot.differences(grid, where={"models": 2}), "no design point"),
        (lambda grid: plot.winner_map(grid, "auc", "auc"), "two different factors"),
        (lambda grid: plot.winner_map(grid, "auc", "models", metric="ap"), "not measured"),
    ],
)
def test_bad_input(grid, draw, message):
    with pytest.raises(fr.InputError, match=message):
        draw(grid)


def test_long_levels_keep_what_tells_them_apart(tmp_path, ax):
    aucs = [[0.9, 0.9, 0.9, middle, 0.5, 0.5, 0.5] for middle in (0.85, 0.75, 0.65)]
    study = fr.Study(design={"positives": [5, 9], "negatives": 20, "auc": aucs}, replicates=5)
    plot.winner_map(fr.run(study, tmp_path / "a.h5"), "positives", "auc", ax=ax)
    for label, auc in zip(ax.get_yticklabels(), aucs, strict=True):
        assert str(auc[3]) in label.get_text()
