import numpy as np
import pytest

import fastrank as fr
from fastrank._base import preparing
from fastrank._model.curves import Binormal
from fastrank._model.resolved import ResolvedModel
from fastrank._rules import likelihood
from fastrank.exact import _rank_law

NOTHING_ASSUMED = dict.fromkeys(("auc", "good_fraction", "prevalence"))


@pytest.fixture
def laws(monkeypatch):
    """The models whose laws are computed, from an empty memory."""
    made, make = [], _rank_law.positive_ranks
    monkeypatch.setattr(likelihood, "_LAWS", {})
    monkeypatch.setattr(
        _rank_law,
        "positive_ranks",
        lambda model, *a, **k: made.append(model) or make(model, *a, **k),
    )
    return made


@pytest.mark.slow
@pytest.mark.parametrize(("positives", "negatives"), [(1, 1), (3, 40), (1200, 58_800), (9000, 50)])
@pytest.mark.parametrize("auc", [0.3, 0.9, 0.9999])
def test_merged_windows_give_the_same_law(positives, negatives, auc):
    arguments = ResolvedModel(((1.0, Binormal.of(auc)),)), positives, negatives
    merged = _rank_law.positive_ranks(*arguments, merged=True)
    np.testing.assert_allclose(merged, _rank_law.positive_ranks(*arguments), 1e-10, 1e-15)
    mean = 1 + (positives - 1) / 2 + negatives * (1 - auc)
    assert merged @ np.arange(1, len(merged) + 1) == pytest.approx(mean, rel=1e-9)


def test_laws_are_reused_between_calls_and_scenarios(laws):
    first = likelihood.scenario_table(NOTHING_ASSUMED, fr.Scenario(5, 95, [0.9, 0.7]))
    again = likelihood.scenario_table(NOTHING_ASSUMED, fr.Scenario(5, 95, [0.9, 0.7]))
    other = likelihood.scenario_table(NOTHING_ASSUMED, fr.Scenario(5, 95, [0.9, 0.7, 0.7]))
    likelihood.scenario_table(NOTHING_ASSUMED, fr.Scenario(6, 94, [0.9]))
    assert [model.curve.auc for model in laws] == pytest.approx([0.9, 0.7, 0.9])
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_memory_of_laws_is_bounded(laws, monkeypatch):
    monkeypatch.setattr(likelihood, "_KEPT_BYTES", 3 * 800)
    scenario = fr.Scenario(5, 95, [0.6, 0.7, 0.8, 0.9])
    for _ in range(2):
        likelihood.scenario_table(NOTHING_ASSUMED, scenario)
    assert len(laws) == 4
    assert len(likelihood._LAWS) == 3


def test_a_callback_hears_the_set_up_and_can_stop_it(laws, monkeypatch):
    monkeypatch.setattr(preparing, "_PAUSE", 0)
    heard = []

    def progress(done, total):
        heard.append((done, total))
        if len(laws) == 2:
            raise KeyboardInterrupt

    progress.preparing = heard.append
    with pytest.raises(KeyboardInterrupt), preparing.heard_by(progress, 0, 10):
        likelihood.scenario_table(NOTHING_ASSUMED, fr.Scenario(5, 95, [0.6, 0.7, 0.8, 0.9]))
    assert heard[-3:] == ["likelihood table, model 3 of 4", (0, 10), ""]
    assert len(laws) == 2
