"""A user's own function is judged by what it computes."""

import numba
import numpy as np
import pytest

import fastrank as fr
from tests.store.test_resume import reported

SCENARIOS = [fr.Scenario(5, 30, [0.9, 0.7, 0.5]), fr.Scenario(4, 20, [0.8, 0.8, 0.5])]


def picker(model):
    k = np.int64(model)

    @numba.njit
    def pick(ranks):
        return ranks[k]

    return pick


@numba.njit
def pick(ranks):
    """What `picker(0)` computes, in other words."""
    return 2 * ranks[0] + 1


FIRST, THIRD = picker(0), picker(2)


@pytest.mark.slow
@pytest.mark.parametrize("keep", ["all", "summary"])
def test_a_changed_fuser_is_refused_and_a_reworded_one_resumes(tmp_path, keep):
    study = fr.Study(SCENARIOS, fusers=[FIRST, "min"], replicates=100, seed=1, keep=keep)
    path = fr.run(study, tmp_path / "out.h5").path
    for replicates in (100, 200):
        with pytest.raises(fr.InputError, match=r"other code for custom\(pick\).*--overwrite"):
            fr.run(study.replace(fusers=[THIRD, "min"], replicates=replicates), path)
    assert reported(study.replace(fusers=[pick, "min"], replicates=200), path)[0] == (200, 400)
    with pytest.raises(fr.InputError, match="other code"):
        fr.run(study.replace(fusers=["min", THIRD], replicates=300), path)
    means = {row.ranker: row.mean for row in fr.load(path)[0].summary() if not row.versus}
    assert means["custom(pick)"] == means["model 1"]
