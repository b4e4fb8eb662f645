"""What is drawn is read back from the artists, and compared with another source."""

import itertools

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats
from sklearn import metrics

import fastrank as fr
from fastrank import plot


def scored(size, seed=1):
    rng = np.random.default_rng(seed)
    labels = rng.random(size) < 0.3
    return labels, rng.normal(size=size) + labels


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_roc_with_confusion_matrices(ax):
    labels, scores = scored(60)
    assert plot.roc(fr.roc(labels, scores), thresholds=[1.0, 0.0], ax=ax) is ax
    expected = metrics.roc_curve(labels, scores, drop_intermediate=False)[:2]
    np.testing.assert_allclose(ax.lines[0].get_data(), expected)
    assert key(ax) == [f"AUC {metrics.roc_auc_score(labels, scores):.3f}"]
    for cut, box in zip([1, 0], ax.texts, strict=True):
        tn, fp, fn, tp = metrics.confusion_matrix(labels, scores >= cut).ravel()
        assert box.get_text().split() == f"score ≥ {cut} TP {tp} FP {fp} FN {fn} TN {tn}".split()


def test_a_long_curve_is_thinned_without_moving(ax):
    curve = fr.roc(*scored(200_000))
    x, y = plot.roc(curve, ax=ax).lines[0].get_data()
    assert len(x) < 15_000
    # Along x + y, a ROC curve is a function.
    assert abs(np.interp(curve.fpr + curve.tpr, x + y, y) - curve.tpr).max() < 1e-3


def test_decision_values_stand_at_their_false_positive_rates(ax):
    labels, scores = scored(60)
    assert plot.decision_roc(fr.roc(labels, scores), threshold=0.5, ax=ax) is ax
    panel = ax.figure.axes[-1]
    assert panel.get_shared_x_axes().joined(ax, panel)
    for marks, held in zip(panel.lines, (labels, ~labels), strict=False):
        values = np.sort(scores[held])[::-1]
        rates = (scores[~labels] >= values[:, None]).mean(1)
        np.testing.assert_allclose(marks.get_data(), [rates, values])
    (link,) = panel.patches
    flagged = scores >= 0.5
    assert link.xy1 == (flagged[~labels].mean(), 0.5)
    assert link.xy2 == (flagged[~labels].mean(), flagged[labels].mean())


def test_names_are_shown_and_not_typeset(ax):
    curve = fr.roc([0, 1], [0, 1])
    plot.roc({r"$\broken{$": curve, "_hidden": curve}, ax=ax)
    assert key(ax) == [r"\$\broken{\$, AUC 1.000", "_hidden, AUC 1.000"]


def test_the_mean_pseudo_roc_curve_is_the_binormal_one(ax):
    plot.pseudo_roc(fr.Scenario(500, 2000, 0.8), replicates=400, curves=3, seed=1, ax=ax)
    fpr, tpr = ax.lines[0].get_data()
    theory = stats.norm.cdf(stats.norm.ppf(fpr) + 2**0.5 * stats.norm.ppf(0.8))
    np.testing.assert_allclose(tpr[fpr > 0.02], theory[fpr > 0.02], atol=0.01)
    assert len(ax.collections[0].get_segments()) == 3


def test_the_band_holds_the_central_replicates(ax):
    rates = ["tpr@0.1", "tpr@0.5"]
    result = fr.simulate(fr.Scenario(50, 50, 0.8), 200, fusers=[], metrics=rates, seed=1)
    outline = plot.pseudo_roc(result, band=0.5, ax=ax).collections[1].get_paths()[0].vertices
    heights = np.unique(outline[outline[:, 0] == 0.1, 1])
    np.testing.assert_allclose(heights, np.quantile(result.metric(rates[0]), [0.25, 0.75]))


@pytest.mark.parametrize("negatives", [False, True])
def test_rank_distributions_with_the_exact_curve(ax, negatives):
    results = [fr.simulate(fr.Scenario(10, 90, auc), 50, seed=1) for auc in (0.5, 0.9)]
    plot.rank_distribution(results, bins=20, negatives=negatives, ax=ax)
    assert key(ax) == ["auc = 0.5", "auc = 0.9"]
    for result, bars, line in zip(results, ax.patches, ax.lines, strict=True):
        counts = result.negative_counts if negatives else result.positive_counts
        shares = counts.reshape(20, 5).mean(1) / counts.sum()
        np.testing.assert_allclose(bars.get_data().values, shares)
        exact = fr.exact.rank_distribution(result.scenario)
        expected = (exact.negative if negatives else exact.positive)[0]
        np.testing.assert_allclose(line.get_ydata(), expected, atol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("log", [False, True])
def test_area_is_the_share_of_the_positives_on_either_axis(ax, log, relative):
    scenario = fr.Scenario(50, 10**9 - 50, 0.99)
    result = fr.simulate(scenario, 200, method="sparse", fusers=[], bins="log:45", seed=1)
    plot.rank_distribution(result, log=log, relative=relative, ax=ax)
    heights, edges, _ = ax.patches[0].get_data()
    shares = result.positive_counts[0] / 10_000
    np.testing.assert_allclose(heights * np.diff(np.log10(edges) if log else edges), shares)
    assert edges[-1] == pytest.approx(1 if relative else 1e9)
    ax.figure.draw_without_rendering()
    labels = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert not any(a.overlaps(b) for a, b in itertools.pairwise(labels))


@pytest.mark.parametrize("keep", ["ranks", "summary"])
@pytest.mark.parametrize("positives", [40, 400])
def test_recall_against_rank_with_the_band_of_single_samples(ax, keep, positives):
    scenario = fr.Scenario(positives, 1000 - positives, [0.9, 0.8])
    options = {"fusers": ["avg"], "fused_counts": True, "bins": 20, "seed": 1}
    result = fr.simulate(scenario, 1000, keep=keep, metrics=["recall@100"], **options)
    plot.rank_distribution(result, ranker=["model 2", "avg"], cumulative=True, exact=False, ax=ax)
    recall = fr.simulate(scenario, 1000, metrics=["recall@100"], **options).metric("recall@100")
    for line, band, values in zip(ax.lines, ax.collections, recall.T[1:], strict=True):
        assert np.interp(100, *line.get_data()) == pytest.approx(values.mean(), abs=1e-3)
        outline = band.get_paths()[0].vertices
        ends = np.unique(outline[outline[:, 0] == 100, 1])
        np.testing.assert_allclose(ends, np.quantile(values, [0.05, 0.95]), atol=1.5 / positives)


def test_a_pdf_has_no_type_3_fonts(tmp_path):
    pyplot.switch_backend("agg")
    figure = plot.roc(fr.roc([0, 1], [0, 1])).figure
    figure.savefig(tmp_path / "roc.pdf")
    pyplot.close(figure)
    content = (tmp_path / "roc.pdf").read_bytes()
    assert (b"/Type3" in content, b"/FontFile2" in content) == (False, True)


def test_without_axes_there_is_a_new_figure():
    pyplot.switch_backend("agg")
    ax = plot.roc(fr.roc([0, 1], [0, 1]))
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.roc([0, 1]), r"fastrank.roc\(labels, scores\)"),
        (lambda: plot.roc(fr.roc([0, 1], [0, 1]), thresholds=range(6)), "room for 5"),
        (lambda: plot.roc(fr.roc([0, 1], [0, 1]), ax="left"), "Matplotlib Axes"),
        (lambda: plot.pseudo_roc(fr.simulate(fr.Scenario(2, 2, 0.8), 2)), "two tpr@ metrics"),
        (lambda: plot.rank_distribution(fr.Scenario(2, 2, 0.8)), "must be a Result"),
    ],
)
def test_bad_input(draw, message):
    with pytest.raises(fr.InputError, match=message):
        draw()


def test_where_picks_the_rank_distributions_to_draw(grid, ax):
    where = {"models": 5, "prevalence": 0.05}
    for results in grid, list(grid):
        fr.plot.rank_distribution(results, where=where, exact=False, ax=ax)
        assert [text.get_text() for text in ax.get_legend().get_texts()] == [
            "auc = 0.8",
            "auc = 0.9",
        ]
    with pytest.raises(fr.InputError, match="no design point"):
        fr.plot.rank_distribution(grid, where={"models": 7}, ax=ax)
