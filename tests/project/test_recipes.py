"""The architecture page's recipes, each followed to the letter."""

import dataclasses
import inspect

import numpy as np
import pytest

import fastrank as fr
from fastrank._engine.methods import METHODS, Method
from fastrank._engine.options import Options
from fastrank._model.curves import Tabulated
from fastrank._rules.fusers import RULES, Rule
from fastrank._rules.metrics import KINDS
from tests.conftest import ROOT, python

SCENARIO = fr.Scenario(10, 90, [0.9, 0.8, 0.7])


def stored(tmp_path, scenario=SCENARIO, **options):
    return fr.run(fr.Study([scenario], replicates=8, seed=1, **options), tmp_path / "out.h5")[0]


def test_a_fuser_is_one_record(monkeypatch, tmp_path):
    monkeypatch.setitem(RULES, "midrange", Rule(lambda b: b.order(0, len(b.inputs) - 1)))
    labels, scores = fr.sample(SCENARIO, seed=1)
    ranks = fr.ranks(scores)
    expected = fr.auc(labels, -ranks.min(1) - ranks.max(1))
    assert stored(tmp_path, fusers=["midrange"]).fused_auc[0, 0] == expected
    assert fr.auc(labels, fr.fuse(scores, "midrange")) == expected
    large = fr.Scenario(10, 10**9, [0.99, 0.98])
    both = fr.simulate(large, 64, fusers=["midrange", "avg"], seed=1).fused_auc.mean(0)
    assert both[0] == pytest.approx(both[1], abs=1e-3)


def test_a_metric_is_one_record(monkeypatch, tmp_path):
    kind = KINDS["fpr"]._replace(spelling=None, example="fpr90", limit=lambda *_: 0.9)
    monkeypatch.setitem(KINDS, "fpr90", kind._replace(rests_on=lambda _: (0.1, 1)))
    result = stored(tmp_path, metrics=["fpr90", "fpr@0.9"])
    np.testing.assert_array_equal(result.metric("fpr90"), result.metric("fpr@0.9"))
    labels, scores = fr.sample(SCENARIO, seed=1)
    np.testing.assert_allclose(fr.metric(labels, scores, "fpr90"), result.metric("fpr90")[0, :3])


def test_every_code_of_a_metric_is_computed():
    labels = [kind.example for kind in KINDS.values()]
    result = fr.simulate(fr.Scenario(30, 300, [0.8, 0.7, 0.7]), 100, metrics=labels, seed=1)
    assert all(result.metric(label)[:, -1].std() > 0 for label in labels)


def test_a_kind_of_model_is_one_class():
    @dataclasses.dataclass(frozen=True)
    class Bent(Tabulated):
        def _normal(self, z):
            return np.sinh(z / 2) + 1

        def _latent(self, x):
            return 2 * np.arcsinh(x - 1)

    model = fr.Model(eer=0.1)
    vars(model)["_curve"] = Bent()  # In place of the arguments of Model that would make it.
    scenario = fr.Scenario(10, 90, models=[model])
    row = fr.simulate(scenario, 2000, fusers=[], seed=1).summary()[0]
    assert abs(row.mean - Bent().auc) < 4 * row.se
    ranks = fr.exact.rank_distribution(scenario).positive[0] @ np.arange(1, 101)
    assert 1 - (ranks - 5.5) / 90 == pytest.approx(Bent().auc, abs=1e-7)


def test_a_method_is_one_record(monkeypatch):
    monkeypatch.setitem(METHODS, "patient", Method(evenly_spread=True, first_look=1024))
    result = fr.simulate(SCENARIO, until=0.1, method="patient", seed=1)
    lattice = fr.simulate(SCENARIO, 1024, method="lattice", seed=1)
    np.testing.assert_array_equal(result.fused_auc, lattice.fused_auc)


def test_an_option_is_a_field_and_a_keyword():
    fields = {field.name for field in dataclasses.fields(Options)}
    others = {"scenario", "threads", "timeout", "progress"}  # These shape no result.
    assert set(inspect.signature(fr.simulate).parameters) == fields | others


@pytest.mark.slow
def test_a_study_runs_into_a_file_without_any_tool(tmp_path):
    code = (
        "import sys, fastrank as fr; fr.run('figure5', sys.argv[1]).summary(); print(*sys.modules)"
    )
    loaded = {
        name.split(".")[1]
        for name in python(code, tmp_path / "a.h5").split()
        if "fastrank." in name
    }
    assert "_store" in loaded
    assert not loaded & {"_advice", "_cli", "_observed", "_planning", "_report", "learn", "plot"}


def test_every_package_has_a_folder_of_tests():
    packages = {path.parent.name for path in (ROOT / "fastrank").glob("*/__init__.py")} - {"_data"}
    folders = {path.parent.name for path in (ROOT / "tests").glob("*/test_*.py")}
    assert folders == {name.removeprefix("_") for name in packages} | {"project"}
