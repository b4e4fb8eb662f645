import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    """Axes that must still draw once the test is done."""
    figure = Figure(layout="constrained")
    yield figure.add_subplot()
    figure.draw_without_rendering()
