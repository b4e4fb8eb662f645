import numpy as np
import pytest

import fastrank as fr
from tests.simulation.test_simulate import assert_same

TEXT = """seed = 7
replicates = 40
fusers = ["min", "avg", "blend(weight=0.3)"]

[design]
observations = 50
prevalence = [0.05, 0.5]
auc = [[0.8, 0.8], [0.8, 0.85]]
correlation = [0, { positive = 0.6, negative = 0.2 }]

[[scenario]]
positives = 20
negatives = 80
auc = [0.9, 0.8, 0.5]
levels = { site = "nörth" }
"""


def read(tmp_path, text):
    path = tmp_path / "study.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return fr.Study.read(path)


def test_the_last_factor_is_fastest_and_single_scenarios_follow(tmp_path):
    points = read(tmp_path, TEXT).points
    correlation = {"positive": 0.6, "negative": 0.2}
    assert len(points) == 9
    assert points[1].scenario == fr.Scenario(3, 47, [0.8, 0.8], correlation=correlation)
    assert points[1].factors == {"prevalence": 0.05, "auc": [0.8, 0.8], "correlation": correlation}
    assert points[8] == (fr.Scenario(20, 80, [0.9, 0.8, 0.5]), {"site": "nörth"})


@pytest.mark.parametrize(
    "counts",
    [
        {"observations": 1000, "positives": 20},
        {"observations": 1e3, "negatives": 980},
        {"observations": 1000, "prevalence": 0.0195},
        {"positives": 20, "prevalence": 0.02},
        {"negatives": 980, "prevalence": 0.02},
    ],
)
def test_any_two_counts_and_good_models_rounded_to_nearest(counts):
    study = fr.Study(design=counts | {"auc": 0.9, "models": 5, "good_fraction": 0.7})
    assert study.points[0].scenario == fr.Scenario(20, 980, [0.9] * 4 + [0.5])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: (
            text.replace("[design]", "[Design]").replace("auc", "AUC").replace("min", "Min")
        ),
        lambda text: text.replace("= 40", "= 4e1"),
    ],
)
def test_files_as_people_save_them(tmp_path, save):
    clean, saved = read(tmp_path, TEXT), read(tmp_path, save(TEXT))
    assert (saved.points, saved._options) == (clean.points, clean._options)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replicates", "replicate", "did you mean 'replicates'"),
        ("observations", "observatoins", "did you mean 'observations'"),
        ("seed = 7", "seed = ", "not valid TOML.*line 1"),
        ("seed = 7", "seed = 7\nSeed = 8", "same key twice"),
        ("[0.05, 0.5]", "[0.001]", "leave no positives"),
        ("[0.05, 0.5]", "[0,5]", "prevalence must lie"),
        ("[0.05, 0.5]", "[]", "no levels"),
        ("[0.05, 0.5]", "[nan]", "finite"),
        ("observations = 50", "", "exactly two of"),
        ("observations = 50", "observations = 50\nmodels = 2", "auc to be one number"),
        ('"avg"', '"order(k=3)"', r"needs 3 models.*\(at prevalence = 0.05"),
        ("positives = 20", "positives = 2.5", r"whole number.*\(in scenario 1\)"),
        ("site", "mean", "which summaries use"),
    ],
)
def test_bad_files(tmp_path, old, new, message):
    with pytest.raises(fr.InputError, match=message):
        read(tmp_path, TEXT.replace(old, new))


def test_unreadable_sources(tmp_path):
    with pytest.raises(fr.InputError, match="save the study file as UTF-8"):
        read(tmp_path, TEXT.encode("utf-16"))
    with pytest.raises(fr.InputError, match="no design and no scenario"):
        read(tmp_path, "")
    with pytest.raises(fr.InputError, match=r"shipped studies are .*paper"):
        fr.Study.read("papr")


def test_a_bare_table_is_not_taken_for_one_scenario():
    with pytest.raises(fr.InputError, match="design="):
        fr.Study({"positives": 5, "negatives": 5, "auc": [0.8, 0.9]})


def test_a_huge_design_is_refused_before_it_is_built():
    with pytest.raises(fr.InputError, match="design points is 1000000000000, past the limit"):
        fr.Study(
            design={"positives": range(1, 10**6 + 1), "negatives": range(1, 10**6 + 1), "auc": 0.9}
        )


def test_a_python_study_writes_a_file_that_reads_back(tmp_path):
    observed = {"positive": [[3, 1], [2, 1]], "negative": [[1, 0], [2, 0], [0, 1]]}
    entries = [
        fr.Scenario(3, 4, scores=observed, correlation={"positive": 0.3, "negative": 0}),
        {"positives": 2, "negatives": 3, "auc": 0.7, "levels": {'a "b"': "\\\n😀"}},
    ]
    spreads = [{"positive": 1 + k / 7, "negative": 1 / 3} for k in range(2)]
    design = {"spread": spreads, "positives": np.arange(1, 3), "negatives": 9}
    design["auc"] = (a for a in (0.6, 0.7))
    study = fr.Study(entries, design=design, bins=[1, 3], metrics=["ap"], fusers=["rrf(k=1)"])
    again = read(tmp_path, study.text)
    assert (again.points, again._options) == (study.points, study._options)


@pytest.mark.parametrize("threads", [1, 3])
def test_file_memory_and_blocks_agree_for_any_block_size(tmp_path, monkeypatch, threads):
    study = read(tmp_path, TEXT)
    monkeypatch.setattr("fastrank._simulation.tasks._TASK_BYTES", 3000)
    results = fr.run(study, tmp_path / "out.h5", threads=threads)
    blocks = list(fr.blocks(study, threads=threads))
    assert len(blocks) > len(study) == len(results)
    for index, (point, stored) in enumerate(zip(study.points, results, strict=True)):
        direct = fr.simulate(point.scenario, 40, fusers=study.fusers, seed=7)
        assert_same(stored, direct)
        assert stored.factors == point.factors
        mine = [block.result for block in blocks if index in block.points]
        np.testing.assert_array_equal(np.concatenate([r.fused_auc for r in mine]), direct.fused_auc)
        np.testing.assert_array_equal(sum(r.negative_counts for r in mine), direct.negative_counts)
