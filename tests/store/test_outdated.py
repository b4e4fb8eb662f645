"""Resuming a released file never mixes a corrected result with an old one.

The files were written by earlier versions, and must never be written again.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import fastrank as fr
from tests.conftest import ROOT
from tests.simulation.test_simulate import assert_same
from tests.store.checks import committed
from tests.store.test_resume import interrupt


def released(name, folder):
    """A copy of a file, and its study."""
    path = Path(shutil.copy(ROOT / "tests" / "files" / f"format{name}.h5", folder))
    (folder / "study.toml").write_text(fr.load(path).study_text)
    return path, fr.Study.read(folder / "study.toml")


@pytest.mark.parametrize("name", ["2-batched", "2-power", "3-mixed", "3-common"])
def test_outdated_results_stay_until_they_have_all_been_measured_again(tmp_path, name):
    path, study = released(name, tmp_path)
    before, old = path.read_bytes(), [result._values for result in fr.load(path)]
    assert fr.run(study, path).complete
    longer = study.replace(replicates=study.replicates + 4)
    interrupt(longer, path)
    assert path.read_bytes() == before
    new = [result._values[: study.replicates] for result in fr.run(longer, path)]
    assert set(committed(path)) == {longer.replicates}
    assert not all(map(np.array_equal, old, new))


def test_a_point_that_stopped_too_early_goes_on(tmp_path):
    path, study = released("2-until", tmp_path)
    early = fr.load(path)[0]
    assert abs(early.summary()[0].mean - 0.999) > 9e-4
    options = {"until": 1e-4, "fusers": [], "seed": 43, "bins": None, "keep": "summary"}
    (result,) = fr.run(study, path)
    assert_same(result, fr.simulate(early.scenario, **options))
    assert abs(result.summary()[0].mean - 0.999) < 3e-4


def test_scores_that_were_simulated_as_independent_resume_only_as_such(tmp_path):
    path, study = released("2-scores", tmp_path)
    with pytest.raises(fr.InputError, match="correlation = 0"):
        fr.run(study.replace(replicates=8), path)
    text = study.text.replace("[design]", "[design]\ncorrelation = 0\nfamily = 'empirical'")
    (tmp_path / "study.toml").write_text(text)
    fr.run(fr.Study.read(tmp_path / "study.toml").replace(replicates=8), path)
    assert committed(path) == [8]
