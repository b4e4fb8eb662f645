"""`fastrank compile` leaves nothing to compile."""

import pytest

from tests.conftest import python

JOBS = """
import pathlib, pickle, sys
import numpy as np
from numba.core import event
import fastrank as fr

with event.install_recorder("numba:compile") as compiled:
    labels, scores = fr.sample(fr.Scenario(30, 3000, [0.9, 0.8], copula_df=4), seed=1)
    rows = {"positive": scores[labels], "negative": scores[~labels]}
    sheet = fr.Model(tpr=[0.5, 0.9], fpr=[1e-6, 0.1])
    scenarios = [
        fr.Scenario(5, size, **traits)
        for size in (2000, 10**9)
        for traits in (
            {"auc": [0.9, 0.8], "ratings": 5, "correlation": 0.3},
            {"scores": rows, "family": "resampled"},
            {"scores": rows},
            {"models": [sheet, sheet], "negative_subtypes": [{"share": 1e-3, "fools": 1}]},
        )
    ]
    options = {"fusers": "minavg,ecr,zmean,product", "metrics": "ap,mrr", "ties": "random"}
    for replicates in 2, 3:
        fr.run(fr.Study(scenarios, replicates=replicates, **options), pathlib.Path(sys.argv[1]))
    fr.simulate(pickle.loads(pickle.dumps(scenarios[1])), 500, method="lattice", threads=2)
    fr.Fusion.fit(scores, "stack", labels=labels).calibrate(scores[~labels]).flag(scores)
    fr.fuse(scores, "rrf", ties="random")
    fr.delong_test(labels, *scores.T)
    fr.roc(labels, scores[:, 0])
print(sorted({each.data["dispatcher"].__name__ for _, each in compiled.buffer}))
"""


@pytest.mark.slow
def test_no_job_compiles_after_it(cli, tmp_path):
    assert cli("compile")[0] == 0
    assert python(JOBS, tmp_path / "out.h5").strip() == "[]"
