import pytest
from matplotlib.figure import Figure

import fastrank as fr


@pytest.fixture
def ax():
    """Axes that must still draw once the test is done."""
    figure = Figure(layout="constrained")
    yield figure.add_subplot()
    figure.draw_without_rendering()


@pytest.fixture(scope="package")
def grid(tmp_path_factory):
    """With one model every fuser is the same, so no lead there is clear."""
    design = {"observations": 200, "prevalence": [0.5, 0.05], "auc": [0.8, 0.9]}
    design |= {"good_fraction": 0.6, "models": [1, 5]}
    study = fr.Study(design=design, replicates=300, seed=1)
    return fr.run(study, tmp_path_factory.mktemp("grid") / "grid.h5")
