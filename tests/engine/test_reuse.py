import itertools

import numba
import numpy as np

import fastrank as fr
from tests.store.test_agreement import random_study

UNUSED = itertools.count()


def fresh(scenario, **options):
    """A result for which nothing has been kept, since no other has had these names."""
    names = [f"name {next(UNUSED)}" for _ in range(scenario.models)]
    arguments = fr._model.scenario.definition(scenario) | {"names": names}
    return fr.simulate(fr.Scenario(**arguments), **options)


def test_what_is_kept_from_other_scenarios_and_options_changes_nothing():
    rng = np.random.default_rng(1)
    for _ in range(40):
        scenarios, options = random_study(rng)
        options = options | {"until": None, "replicates": 3, "seed": 1, "keep": "all"}
        for scenario in scenarios[:2]:
            kept, made = fr.simulate(scenario, **options), fresh(scenario, **options)
            np.testing.assert_array_equal(kept.metric("auc"), made.metric("auc"))
            np.testing.assert_array_equal(kept.positive_counts, made.positive_counts)


def test_two_metrics_of_one_name_are_kept_apart():
    def constant(value):
        return numba.njit(lambda ranks, size: value)

    for value in 1.0, 2.0:
        metric = constant(value)
        result = fr.simulate(fr.Scenario(5, 20, 0.9), 2, metrics=[metric], seed=1)
        assert (result.metric(metric) == value).all()
