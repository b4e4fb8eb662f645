"""Described models and look-alikes in studies, their files and their reports."""

import numpy as np
import pytest
from scipy import stats

import fastrank as fr
from fastrank._model import distributions
from tests.model.test_model import MIXED
from tests.simulation.test_simulate import assert_same
from tests.store.checks import committed

STUDY = """
replicates = 4
seed = 1
fusers = ["min", "avg(models=['ids', 'docking'])"]

[design]
positives = 5
negatives = 300
negative_subtypes = [{ share = [0, 1e-2], fools = ["ids"] }]

[design.models]
ids = { tpr = 0.8, fpr = [1e-13, 1e-2] }
vendor = { tpr = [0.5, 0.8], fpr = [1e-3, 1e-1] }
docking = { positive = { distribution = "t", df = 3, loc = [2, 6] }, negative = "gumbel_r" }
"""


@pytest.mark.slow
def test_any_parameter_of_a_study_file_can_be_a_factor(tmp_path, cli):
    (path := tmp_path / "study.toml").write_text(STUDY)
    study = fr.Study.read(path)
    levels = {"negative_subtypes.share": 0.01, "ids.fpr": 1e-13, "docking.positive.loc": 6}
    (point,) = (point for point in study.points if point.factors == levels)
    models = {
        "ids": fr.Model(tpr=0.8, fpr=1e-13),
        "vendor": fr.Model(tpr=[0.5, 0.8], fpr=[1e-3, 1e-1]),
        "docking": MIXED["docking"],
    }
    kinds = [{"share": 0.01, "fools": 1}]
    assert point.scenario == fr.Scenario(5, 300, models=models, negative_subtypes=kinds)

    out, page = tmp_path / "out.h5", tmp_path / "report.html"
    assert cli("run", path, "-o", out)[0] == 0
    assert committed(out) == [4] * 8
    assert cli("report", out, "-o", page)[0] == 0
    for text in cli("summary", out)[1], page.read_text(), str(fr.load(out).to_xarray()):
        assert "ids.fpr" in text
    assert "vendor" in cli("summary", out)[1]
    assert "model 2" not in cli("summary", out)[1] + page.read_text()


def test_any_parameter_can_be_a_range():
    design = {"positives": 5, "negatives": 50, "points": 16}
    design["models"] = [{"tpr": 0.8, "fpr": {"low": 1e-14, "high": 1e-10, "log": True}}]
    design["negative_subtypes"] = [{"share": {"low": 0.1, "high": 0.2}, "fools": [1]}]
    points = fr.Study(design=design).points
    rates = np.log10([point.factors["model 1.fpr"] for point in points])
    assert np.histogram(rates, 4, (-14, -10))[0].tolist() == [4] * 4
    for scenario, levels in points:
        assert scenario.described == (fr.Model(tpr=0.8, fpr=levels["model 1.fpr"]),)
        assert scenario.negative_subtypes[0].share == levels["negative_subtypes.share"]


@pytest.mark.parametrize("as_design", [False, True])
def test_a_study_built_in_python_is_written_whole(tmp_path, as_design):
    custom = fr.Model(positive=stats.rv_histogram(([1, 3], [0, 1, 2])).freeze(), negative="norm")
    arguments = {"positives": 5, "negatives": 50, "models": MIXED | {"own one": custom}}
    arguments["negative_subtypes"] = [{"share": 1.5e-12, "fools": ["ids"]}]
    study = fr.Study(design=arguments) if as_design else fr.Study([fr.Scenario(**arguments)])
    (path := tmp_path / "study.toml").write_text(study.text)
    assert fr.Study.read(path).points[0].scenario == fr.Scenario(**arguments)


@pytest.mark.parametrize("negatives", [300, 10**9])
def test_a_file_resumes_with_its_own_tables_under_another_scipy(tmp_path, monkeypatch, negatives):
    def study(replicates):
        model = fr.Model(positive=stats.t(3, 6), negative=stats.gumbel_r())
        scenario = fr.Scenario(5, negatives, models=[model, fr.Model(eer=0.1)])
        return fr.Study([scenario], replicates=replicates, fusers=["zmean"], seed=1)

    whole = fr.run(study(64), tmp_path / "whole.h5")
    fr.run(study(32), tmp_path / "parts.h5")
    before = distributions._named_quantiles
    monkeypatch.setattr(
        distributions, "_named_quantiles", lambda *a: before(*a) * (1 + 1e-7) + 1e-5
    )
    assert_same(fr.run(study(64), tmp_path / "parts.h5")[0], whole[0])
