"""Fusions that learn, flag, and take rows by name."""

import collections
import pickle
import sqlite3
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import fastrank as fr

FILES = Path(__file__).parents[1] / "files"
LABELS, SCORES = fr.sample(fr.Scenario(40, 360, [0.9, 0.5, 0.75], correlation=0.6), seed=1)
FRAME = pd.DataFrame(SCORES, columns=list("abc"))
NORMAL = stats.norm.ppf(stats.rankdata(SCORES, axis=0) / 401)


@pytest.mark.parametrize(("fuser", "penalty"), [("stack", 0.25), ("stack(penalty=10)", 10)])
def test_the_stack_is_ridge_logistic_regression_on_normal_scores(fuser, penalty):
    known = np.arange(400) % 3 > 0
    fusion = fr.Fusion.fit(FRAME, fuser, labels=np.where(known, LABELS, np.nan))
    twin = LogisticRegression(C=1 / penalty, tol=1e-10).fit(NORMAL[known], LABELS[known])
    np.testing.assert_allclose(fusion.weights, twin.coef_[0], atol=1e-4)
    assert fusion.observations == 400
    np.testing.assert_array_equal(fusion.score(FRAME), stats.rankdata(NORMAL @ fusion.weights))


def test_a_nonnegative_stack_leaves_out_the_model_that_would_be_subtracted():
    assert fr.Fusion.fit(FRAME, "stack", labels=LABELS).weights[1] < 0
    weights = fr.Fusion.fit(FRAME, "stack(nonnegative=True)", labels=LABELS).weights
    twin = LogisticRegression(C=4, tol=1e-10).fit(NORMAL[:, weights > 0], LABELS)
    assert weights[1] == 0
    np.testing.assert_allclose(weights[weights > 0], twin.coef_[0], atol=1e-4)


def test_a_stack_takes_text_labels_reversed_columns_and_dropped_rows():
    labels = [None if i == 7 else "ill" if y else "well" for i, y in enumerate(LABELS)]
    gappy = FRAME.assign(a=-FRAME.a, b=FRAME.b.where(FRAME.index != 7))
    found = fr.Fusion.fit(gappy, "stack", labels=labels, positive="ill", lower="a", missing="drop")
    plain = fr.Fusion.fit(FRAME.drop(7), "stack", labels=np.delete(LABELS, 7))
    np.testing.assert_array_equal(found.weights, plain.weights)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fr.Fusion.fit(FRAME, "stack"), "labels="),
        (lambda: fr.fuse(FRAME, "stack"), "labels="),
        (lambda: fr.simulate(fr.Scenario(2, 8, 0.8), fusers=["stack"]), "needs weights"),
        (lambda: fr.Fusion.fit(FRAME, "avg", labels=LABELS), "learns nothing"),
        (lambda: fr.Fusion.fit(FRAME, "stack", labels=[None] * 400), "no row has a label"),
        (lambda: fr.Fusion.fit(FRAME).flag(FRAME), "calibrate"),
        (lambda: fr.Fusion.fit(FRAME).calibrate(FRAME[:98]), "at least 99 normal rows"),
        (lambda: fr.Fusion.fit(FRAME[-5:], "min").calibrate(FRAME), "nothing could be flagged"),
        (lambda: fr.Fusion.fit(FRAME).score({"a": 1, "b": 2}), "lacks.*'c'"),
        (lambda: fr.Fusion.fit(FRAME).score(FRAME[list("abca")]), "two columns called 'a'"),
        (lambda: fr.Fusion.fit(FRAME).score([{"a": 1}, [1, 2, 3]]), "row 1 .* no names"),
        (lambda: fr.Fusion.fit(SCORES).score({"a": 1, "b": 2, "c": 3}), "had no names"),
        (lambda: fr.fuse({"a": [1, 2], "b": [1]}), "differ in length"),
        (lambda: fr.fuse(FRAME, "avg", missing="absent"), "only rrf, ecr and vote"),
        (lambda: fr.fuse(FRAME, groups=[1, 2]), "groups has 2 rows"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fr.InputError, match=message):
        call()


def test_a_calibrated_alarm_has_its_rate_on_new_rows():
    """A cutoff at the 5th highest of 99 rows is passed with a chance of 5 in 100."""
    rng = np.random.default_rng(1)
    fusion = fr.Fusion.fit(rng.normal(size=(5000, 3)), "avg")
    alarms = [fusion.calibrate(rng.normal(size=(99, 3)), fpr=0.05) for _ in range(300)]
    rates = [alarm.flag(rng.normal(size=(300, 3))).mean() for alarm in alarms]
    assert abs(np.mean(rates) - 0.05) < 3 * stats.sem(rates)
    assert fusion.cutoff is None


def test_ties_never_push_an_alarm_past_its_rate():
    rows = np.random.default_rng(1).integers(0, 9, (2000, 2))
    for rate in 0.02, 0.1, 0.5:
        assert rate / 2 < fr.Fusion.fit(rows, "avg").calibrate(rows, rate).flag(rows).mean() <= rate


def test_weights_and_cutoff_are_saved_and_pickled(tmp_path):
    alarm = fr.Fusion.fit(FRAME, "stack", labels=LABELS).calibrate(FRAME[~LABELS], 0.05)
    alarm.save(tmp_path / "alarm")
    for copy in fr.Fusion.load(tmp_path / "alarm"), pickle.loads(pickle.dumps(alarm)):
        assert (copy.fuser, copy.cutoff, copy.fpr) == (alarm.fuser, alarm.cutoff, 0.05)
        np.testing.assert_array_equal(copy.flag(FRAME), alarm.score(FRAME) >= alarm.cutoff)


def test_a_version_2_file_opens():
    # Of a = 1, 2, 3, 4 and b = 0, 0, 0, 0 and c = 20, 10, 40, 30, it takes a less half of c.
    fusion = fr.Fusion.load(FILES / "version2.fusion")
    assert (fusion.columns, fusion.used, fusion.fpr) == (("a", "b", "c"), (0, 2), 0.4)
    rows = [[1, None, 20], [2, 9, 10], [3, 0, 40], [4, 0, 30]]
    assert fusion.score(rows).tolist() == [1, 3, 2, 4]
    assert fusion.flag(rows).tolist() == [False, False, False, True]
    assert fusion.score({"c": 10, "a": 4}) == 4.5


def test_a_version_3_file_opens():
    # A stack learned from a = 1 to 6, with the weights 3, 3, 3, 1, 1, 1 and positives at 4 and 6.
    fusion = fr.Fusion.load(FILES / "version3.fusion")
    assert (fusion.columns, fusion.used, fusion.observations) == (("a", "b"), (0,), 12)
    rows = {"a": [1, 2, 3, 4, 5, 6, 7]}
    assert fusion.score(rows).tolist() == [2, 5, 8, 10, 11, 12, 12.5]
    assert fusion.flag(rows).tolist() == [False] * 3 + [True] * 4
    assert (
        fusion.calibrate({"a": [1, 2, 3, 5]}, 0.8, sample_weight=[3, 3, 3, 1], counts=True).cutoff
        == fusion.cutoff
    )


@pytest.mark.slow
def test_a_stack_keeps_its_rate_when_calibrated_on_the_rows_that_it_learned_from(tmp_path):
    rng, labels, rates = np.random.default_rng(1), np.arange(1050) < 50, []
    for _ in range(10):
        rows = rng.normal(size=(1050, 100)) + 0.3 * labels[:, None]
        fr.Fusion.fit(rows, "stack", labels=labels).save(tmp_path / "stack", overwrite=True)
        stack, new = fr.Fusion.load(tmp_path / "stack"), rng.normal(size=(2000, 100))
        alarm = stack.calibrate(rng.permutation(rows[~labels]).round(4), fpr=0.01)
        threshold = stack.threshold(labels, rows, fpr=0.01).threshold
        rates.append([alarm.flag(new).mean(), (stack.score(new) >= threshold).mean()])
    assert (np.mean(rates, axis=0) < 0.01 + 3 * stats.sem(rates)).all()
    assert np.mean(rates, axis=0)[0] > 0.01 - 3 * stats.sem(rates)[0]


@pytest.mark.slow
def test_a_stack_that_separates_its_rows_still_flags_at_its_rate():
    rng, labels, rates = np.random.default_rng(1), np.arange(305) < 5, []
    for _ in range(10):
        rows, new = rng.normal(size=(305, 100)), rng.normal(size=(1000, 100))
        alarm = fr.Fusion.fit(rows, "stack", labels=labels).calibrate(rows[~labels], fpr=0.05)
        np.testing.assert_array_equal(alarm.score(rows), fr.fuse(rows, alarm.fuser))
        rates.append(alarm.flag(new).mean())
    assert abs(np.mean(rates) - 0.05) < 3 * stats.sem(rates)


def test_an_older_stack_cannot_be_calibrated_on_its_reference():
    with pytest.raises(fr.InputError, match="fit it again"):
        fr.Fusion.load(FILES / "version2.fusion").calibrate({"a": [1, 2], "c": [20, 10]}, 0.4)


def test_weights_equal_repeated_rows_in_metrics_and_in_a_stack():
    counts, groups = np.random.default_rng(1).integers(0, 5, 400), np.arange(400) % 3
    rows, scores = np.arange(400).repeat(counts), np.where(SCORES > 1.5, np.nan, SCORES.round(1))
    for metric in "auc", "tpr@0.1", "ap", "recall@500", "ef@0.1", "ndcg@30", "mrr", "bedroc@20":
        for missing in "drop", "neutral", "absent":
            for by, repeated in (None, None), (groups, groups[rows]):
                found = fr.metric(
                    LABELS, scores, metric, missing=missing, groups=by, sample_weight=counts
                )
                twin = fr.metric(
                    LABELS[rows], scores[rows], metric, missing=missing, groups=repeated
                )
                np.testing.assert_allclose(found, twin, rtol=1e-12)
    stack = fr.Fusion.fit(SCORES, "stack", labels=LABELS, sample_weight=counts)
    twin = fr.Fusion.fit(SCORES[rows], "stack", labels=LABELS[rows])
    np.testing.assert_allclose(stack.weights, twin.weights, atol=2e-6)


def test_top_of_list_metrics_are_means_over_the_lists():
    labels, scores, queries = [1, 0, 0, 0, 0, 0, 0, 1], [4, 3, 2, 1] * 2, [1] * 4 + [2] * 4
    assert [fr.metric(labels, scores, m, groups=queries) for m in ("mrr", "ap")] == [0.625, 0.625]


@pytest.mark.parametrize("metric", ["mrr", "ap", "recall@3", "ndcg@3", "ef@0.9", "bedroc@20"])
def test_a_positive_that_a_list_lacks_earns_nothing(metric):
    assert fr.metric([0, 0, 1], [2, 1, None], metric, missing="absent") == 0


def test_indexes_in_another_order_are_refused():
    frame = FRAME.assign(y=LABELS, w=1, g=FRAME.index % 2)
    back, scores = frame[::-1], frame[["a", "b"]]
    array = xr.DataArray(LABELS, {"row": frame.index})
    named = xr.DataArray(SCORES[:, 0], {"id": ("row", frame.index)}, "row")
    for call in [
        lambda: fr.auc(frame.y, frame.a.sort_values(ascending=False)),
        lambda: fr.auc(LABELS, frame.a, sample_weight=back.w),
        lambda: fr.auc(array, back.a),
        lambda: fr.auc(named > 0, named[::-1]),
        lambda: fr.roc(frame.y, back.a),
        lambda: fr.delong(frame.y, back.a),
        lambda: fr.delong_test(LABELS, frame.a, back.b),
        lambda: fr.metric(LABELS, frame.a, "ap", groups=back.g),
        lambda: fr.ranks(scores, groups=back.g),
        lambda: fr.fuse({"a": frame.a, "b": back.b}),
        lambda: fr.Fusion.fit(scores, "stack", labels=back.y),
        lambda: fr.Fusion.fit(scores).threshold(back.y, scores, 0.1),
        lambda: fr.advise(back.y, scores),
        lambda: fr.Scenario.fit(back.y, scores),
    ]:
        with pytest.raises(fr.InputError, match="same index in another order"):
            call()
    assert fr.auc(frame.y, frame.a.set_axis(frame.index + 1)) == fr.auc(back.y, back.a)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["version1.fusion", "version2.fusion", "version3.fusion"])
def test_no_flipped_bit_changes_what_is_read(name, tmp_path):
    def state(path):
        fuser, scores, *rest = fr.Fusion.load(path)._recipe
        return repr(
            (fuser, np.array(scores.columns), scores.absent, scores.names, scores.weights, rest)
        )

    content, path, refused = (FILES / name).read_bytes(), tmp_path / name, 0
    expected = state(FILES / name)
    for place in range(0, len(content), 3):
        damaged = bytearray(content)
        damaged[place] ^= 1 << place % 8
        path.write_bytes(damaged)
        try:
            assert state(path) == expected
        except fr.InputError:
            refused += 1
    assert refused > len(content) / 6


Named = collections.namedtuple("Named", "c note a b")
TABLES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.table,
    "xarray": xr.DataArray,
    "columns": lambda frame: frame.to_dict("list"),
    "dicts": lambda frame: frame.to_dict("records"),
    "series": lambda frame: [row for _, row in frame.iterrows()],
    "mixed orders": lambda frame: [row[:: 1 - i % 2 * 2] for i, row in frame.iterrows()],
    "tuples": lambda frame: list(frame.itertuples(index=False)),
    "structured": lambda frame: frame.to_records(index=False),
    "records": lambda frame: list(frame.to_records(index=False)),
}


@pytest.mark.parametrize("kind", TABLES)
def test_names_are_used_wherever_they_come_with_scores(kind):
    frame, weighted = FRAME[:60], "weighted([5, 1, 2])"
    fusion, expected = fr.Fusion.fit(TABLES[kind](frame), weighted), fr.fuse(SCORES[:60], weighted)
    assert fusion.columns == ("a", "b", "c")
    shuffled = frame.assign(note="x")[list(Named._fields)]
    np.testing.assert_array_equal(fusion.score(TABLES[kind](shuffled)), expected)
    np.testing.assert_array_equal(fr.ranks(TABLES[kind](frame)), fr.ranks(SCORES[:60]))


def test_one_row_gives_one_number():
    alarm = fr.Fusion.fit(FRAME, "weighted([5, 1, 2])").calibrate(FRAME, 0.5)
    (a, b, c), expected = SCORES[3], alarm.score(SCORES)[3]
    row = Named(c, "x", a, b)
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    fetched = database.execute("select ? as c, ? as a, ? as b", (c, a, b)).fetchone()
    database.close()
    for one in row, row._asdict(), pd.Series(row._asdict()), FRAME.to_records()[3], fetched:
        assert (np.ndim(alarm.score(one)), alarm.score(one)) == (0, expected)
        assert alarm.flag(one) == (expected >= alarm.cutoff)
    numbered = pd.DataFrame(SCORES)
    assert fr.Fusion.fit(numbered, alarm.fuser).score(numbered.iloc[3][::-1]) == expected
    assert fr.Fusion.fit(FRAME[["a"]]).score(FRAME.a).shape == (400,)


def test_an_absent_score_adds_nothing():
    scores = [[30, None], [20, None], [10, 0.2], [None, 0.8], [None, 0.5]]
    assert fr.fuse(scores, "rrf", missing="absent").tolist() == [3.5, 1.5, 5, 3.5, 1.5]
    assert fr.fuse(scores, "vote(top=1)", missing="absent").tolist() == [2.5, 2.5, 5, 2.5, 2.5]
    fusion = fr.Fusion.fit(scores, "rrf", missing="absent")
    assert fusion.score([*scores[:3], [0, None], [None, None]]).tolist() == [3.5, 1.5, 5, 0.5, 0.5]
    np.testing.assert_array_equal(
        fr.ranks(scores, missing="absent")[:, 0], [1, 2, 3, *[np.nan] * 2]
    )
    labels = [1, 0, 0, 1, 0]
    assert (
        fr.auc(labels, scores, missing="absent") == fr.auc(labels, scores, missing="last")
    ).all()


@pytest.mark.parametrize("missing", ["drop", "last", "neutral"])
def test_each_group_is_ranked_and_fused_on_its_own(missing):
    rng = np.random.default_rng(1)
    groups = rng.choice(["x", "y", 3], 400, p=[0.7, 0.2, 0.1]).astype(object)
    scores = np.where(rng.random(SCORES.shape) < 0.1, np.nan, SCORES.round(1))
    for function in fr.ranks, fr.fuse:
        found = function(scores, groups=groups, missing=missing)
        for rows in (groups == group for group in set(groups)):
            np.testing.assert_array_equal(found[rows], function(scores[rows], missing=missing))


@pytest.mark.parametrize("weight", [0.1, 0.3, 1 / 3, 1e-7, 7.7])
@pytest.mark.parametrize("copies", [1, 20_000])
def test_equal_weights_move_no_threshold(weight, copies):
    labels, scores = np.tile([[1] * 3 + [0] * 10, [9.5, 7.5, 7.2, *range(10, 0, -1)]], copies)
    plain, weighted = fr.roc(labels, scores), fr.roc(labels, scores, None, [weight] * len(labels))
    assert weighted.threshold(fpr=0.3).threshold == 7.2
    for rate in np.arange(11) / 10:
        assert weighted.threshold(rate).threshold == plain.threshold(rate).threshold


@pytest.mark.slow
def test_any_metric_of_real_scores():
    scores, ranks = SCORES[:, 0], stats.rankdata(-SCORES[:, 0])[LABELS]
    expected = {
        "ap": metrics.average_precision_score(LABELS, scores),
        "ndcg@30": metrics.ndcg_score([LABELS], [scores], k=30),
        "hits@50": (ranks <= 50).sum(),
        "ef@0.1": (ranks <= 40).sum() / 4,
        numba.njit(lambda ranks, size: size - np.median(ranks)): 400 - np.median(ranks),
    }
    for metric, value in expected.items():
        assert fr.metric(LABELS, scores, metric) == pytest.approx(value)
        assert fr.metric(LABELS, FRAME, metric)[0] == pytest.approx(value)
    with pytest.raises(fr.InputError, match="NaN"):
        fr.metric(LABELS, scores, numba.njit(lambda ranks, size: np.nan))
    groups = np.arange(400) % 4 == 0
    standing = (pd.Series(scores).groupby(groups).rank() - 0.5) / np.where(groups, 100, 300)
    found = fr.metric(LABELS, scores + 9 * groups, "auc", groups=groups)
    assert found == pytest.approx(metrics.roc_auc_score(LABELS, standing))


def test_an_alarm_keeps_its_rate_when_calibrated_on_its_own_reference():
    """Eight models' maxima are each passed once in 400, so their runners-up must not be flagged."""
    rng = np.random.default_rng(1)
    references = rng.normal(size=(40, 399, 8))
    alarms = [fr.Fusion.fit(rows, "min").calibrate(rows, fpr=0.03) for rows in references]
    rates = [alarm.flag(rng.normal(size=(1000, 8))).mean() for alarm in alarms]
    assert abs(np.mean(rates) - (1 - (399 / 400) ** 8)) < 3 * stats.sem(rates)


def test_names_are_found_in_queues_structs_and_wider_records():
    fusion, rows = fr.Fusion.fit(FRAME, "weighted([5, 1, 2])"), FRAME[list("cab")][:2]
    expected = fusion.score(SCORES[:2]).tolist()
    for held in collections.deque([rows.iloc[0], rows.iloc[1]]), pl.from_pandas(rows).to_struct():
        assert fusion.score(held).tolist() == expected
    assert fusion.score({"tags": ["x", "y"], **rows.iloc[0]}) == expected[0]


@pytest.mark.parametrize("groups", [np.array(["2020", "NaT"], "M8[Y]"), pd.Series([[1], [2]])])
def test_groups_that_name_nothing_are_refused(groups):
    with pytest.raises(fr.InputError, match="groups"):
        fr.ranks([1, 2], groups=groups)
