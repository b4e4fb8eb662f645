"""Forecasts from an unlabelled list, and from too few labelled negatives."""

import re

import numpy as np
import pytest
from scipy import stats

import fastrank as fr

FUSERS = ["min", "avg", "minavg", "zmean"]
MODELS = {"auc": [0.999, 0.99, 0.995], "correlation": 0.4}
DAY = fr.Scenario(100, 100_000, **MODELS, negative_subtypes=[{"share": 1e-3, "fools": [1, 3]}])


def known_and_a_day(seed, day=DAY):
    """250 known positives above a day's list, and that list's own labels."""
    known = fr.sample(fr.Scenario(250, 1, **MODELS), seed=seed + 1000)[1][:250]
    hidden, scores = fr.sample(day, seed=seed)
    return np.r_[np.ones(250), np.full(len(hidden), np.nan)], np.r_[known, scores], hidden


def means(scenario, metric, fusers=FUSERS):
    result = fr.simulate(scenario, 512, fusers=fusers, metrics=[metric], bins=None, seed=1)
    return dict(zip(result.rankers, result.metric(metric).mean(0), strict=True))


@pytest.mark.slow
def test_a_known_positive_is_in_the_top_if_it_beats_that_row_of_the_list():
    labels, scores, _ = known_and_a_day(1)
    advice = fr.advise(labels, scores, "recall@200", positives=100, fusers=FUSERS, seed=1)
    counted = (scores[:250] > np.sort(scores[250:], axis=0)[-200]).mean(0)
    found = {row.uses: row.expected for row in advice.candidates if row.candidate == "model"}
    assert [found[f"model {n}"] for n in (1, 2, 3)] == pytest.approx(counted, abs=0.01)
    assert "100,100 unlabelled rows" in advice.verdict[0]
    assert not any(row.beyond_rows for row in advice.recall)

    order = np.random.default_rng(0).permutation(len(labels))
    again = fr.advise(
        labels[order], scores[order], "recall@200", positives=100, fusers=FUSERS, seed=1
    )
    assert again.table == advice.table


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["auc", "ap", "tpr@0.01"])
def test_every_figure_allows_for_hidden_positives(metric):
    """A tenth of this list is positive, so taking its rows as negatives would be far off."""
    day = fr.Scenario(500, 4500, **MODELS)
    truth, rows = means(day, metric), []
    for seed in range(4):
        labels, scores, _ = known_and_a_day(seed, day)
        advice = fr.advise(labels, scores, metric, prevalence=0.1, fusers=FUSERS, seed=1)
        rows += [row for row in advice.table if row.fuser in truth]
    assert np.mean([row.low <= truth[row.fuser] <= row.high for row in rows]) >= 0.9
    assert abs(np.mean([row.expected - truth[row.fuser] for row in rows])) < 0.025
    unaware = fr.advise(labels, scores, metric, fusers=FUSERS, seed=1)
    assert unaware.recommended.expected < truth["avg"] - 0.04
    assert "state the prevalence" in unaware.notes[-1]


def test_a_prevalence_that_the_list_cannot_have_is_noted():
    labels, scores, _ = known_and_a_day(1, fr.Scenario(10, 5000, **MODELS))
    assert "too few high scores" in fr.advise(labels, scores, prevalence=0.1, seed=1).notes[-1]


def test_a_stack_learns_the_same_from_a_list_as_from_its_labels():
    weak = {"auc": [0.9, 0.8, 0.6], "correlation": 0.5}
    labels, scores = fr.sample(fr.Scenario(8000, 14_000, **weak), seed=1)
    partial = np.where(np.arange(len(labels)) < 2000, 1, np.nan)
    full = fr.Fusion.fit(scores, "stack", labels=labels).weights
    aware = fr.Fusion.fit(scores, "stack", labels=partial, prevalence=0.3).weights
    assert aware == pytest.approx(full, abs=0.3)
    assert fr.Fusion.fit(scores, "stack", labels=partial).weights[0] < full[0] / 2


@pytest.mark.slow
def test_an_alarm_from_a_list_holds_its_rate_and_does_not_count_the_hidden():
    day, rates = fr.Scenario(200, 20_000, **MODELS), []
    later = fr.sample(fr.Scenario(1, 200_000, **MODELS), seed=99)[1][1:]
    for seed in range(8):
        labels, scores, _ = known_and_a_day(seed, day)
        advice = fr.advise(labels, scores, prevalence=day.prevalence, fusers=FUSERS, seed=1)
        fusion = fr.Fusion.fit(scores[250:], "product")
        alarms = (
            advice.alarm(0.005),
            fusion.calibrate(scores, 0.005, labels=labels, prevalence=day.prevalence),
            fusion.calibrate(scores[250:], 0.005),
        )
        rates.append([alarm.flag(later).mean() for alarm in alarms])
    *aware, unaware = np.transpose(rates)
    for found in aware:
        assert abs(found.mean() - 0.005) < 3 * stats.sem(found)
    assert unaware.mean() < 0.0005


@pytest.mark.slow
def test_beyond_the_rows_a_forecast_beats_weighting_and_its_interval_holds():
    truth, rows = means(fr.Scenario(100, 10**6, **MODELS), "ap"), []
    for seed in range(8):
        sample = fr.sample(fr.Scenario(250, 2000, **MODELS), seed=seed)
        advice = fr.advise(*sample, "ap", positives=100, negatives=10**6, fusers=FUSERS, seed=1)
        rows += [row for row in advice.table if row.fuser in truth]
    errors = {key: [abs(r[key] - truth[r.fuser]) for r in rows] for key in ("expected", "observed")}
    assert np.mean(errors["expected"]) < 0.9 * np.mean(errors["observed"])
    assert np.mean([row.low <= truth[row.fuser] <= row.high for row in rows]) >= 0.9


@pytest.mark.slow
def test_among_a_billion_the_interval_allows_for_unseen_look_alikes_and_says_so():
    sample = fr.sample(fr.Scenario(200, 5000, **MODELS), seed=1)
    advice = fr.advise(*sample, "recall@200", positives=50, negatives=10**9, seed=1)
    fooling = [{"share": 1e-4, "fools": [1, 2, 3]}]
    fooled = means(fr.Scenario(50, 10**9, **MODELS, negative_subtypes=fooling), "recall@200", "min")
    assert advice.recommended.low < fooled["min"]
    needed = re.search(r"cannot settle.*About ([\d,]+) rows", repr(advice).splitlines()[2])
    assert 10**6 < int(needed[1].replace(",", "")) < 10**9
    assert advice.recall[0].beyond_rows
    assert not advice.recall[-1].beyond_rows


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_the_verdict_agrees_with_its_table(seed):
    sample = fr.sample(fr.Scenario(40, 400, [0.97, 0.95, 0.6]), seed=seed)
    advice = fr.advise(*sample, "recall@50", positives=20, negatives=20_000, seed=1)
    leader = max(advice.table[1:], key=lambda row: row.expected)
    if leader.expected > advice.recommended.expected + 0.001:
        assert re.search("leads by no more than chance|is ahead on these rows", advice.notes[0])
    for name, value in re.findall(r"model is (model \d). Expect ([\d.]+),", advice.verdict[1]):
        (own,) = (row for row in advice.candidates if (row.candidate, row.uses) == ("model", name))
        assert f"{own.expected:.3f}" == value


@pytest.mark.slow
def test_the_commands_take_known_positives_and_a_list(cli, tmp_path):
    labels, scores, hidden = known_and_a_day(1, fr.Scenario(50, 5000, **MODELS))
    path, page, saved = (tmp_path / name for name in ("s.csv", "advice.html", "a.fusion"))
    table = np.c_[labels, scores + 1234]
    np.savetxt(path, table, "%.9g", ",", header="y,<b>a,b,c", comments="")
    path.write_text(path.read_text().replace("nan", ""))
    flags = "--label", "y", "--metric", "recall@100", "--positives", 50, "--fpr", 0.01
    status, printed, _ = cli("advise", path, *flags, "--report", page, "--save", saved)
    assert status == 0
    text = page.read_text()
    assert printed.splitlines()[1] in text
    assert f"{fr.Fusion.load(saved).cutoff:.12g} or more" in text
    assert "<b>" not in text
    assert not re.search(r"123\d\.\d{3}", text)

    flags = "--label", "y", "--fuser", "stack", "--prevalence", 0.01, "--fpr", 0.01
    assert cli("fuse", path, *flags, "-o", tmp_path / "out.csv")[0] == 0
    flagged = np.loadtxt(tmp_path / "out.csv", str, delimiter=",", usecols=-1) == "1"
    assert flagged[251:][~hidden].mean() == pytest.approx(0.01, abs=0.004)
