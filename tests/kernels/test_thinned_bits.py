"""A seed's thinned ranks, pinned. A change to them outdates stored studies; see `is_outdated`."""

import zlib

import pytest

import fastrank as fr
from fastrank._engine.thinned import tuner
from tests.kernels.test_thinned import AUC, TRAITS
from tests.model.test_model import MIXED

PINNED = {
    "binormal": (TRAITS["plain"], "minavg", 683476664),
    "exponential": ({"auc": AUC, "family": "exponential"}, "product", 4285938444),
    "empirical": (TRAITS["empirical"], "avg", 2097046842),
    "resampled": (TRAITS["resampled"], "min", 3348034504),
    "copula": ({"auc": AUC, "copula_df": 4, "correlation": 0.3}, "max", 12964045),
    "ratings": (TRAITS["ratings"], "zmean", 3922062079),
    "splitting": ({"auc": 0.9, "models": 14}, "median", 87989590),
    "points": ({"models": [MIXED["vendor"], MIXED["ids"]]}, "rrf", 2032551932),
    "look-alikes": (
        {"auc": AUC, "negative_subtypes": [{"share": 1e-5, "fools": 1}]},
        "avg",
        2648766865,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PINNED)
def test_a_seed_gives_the_same_ranks_as_ever(name):
    traits, fuser, checksum = PINNED[name]
    scenario = fr.Scenario(10, 10**9, **traits)
    ranks = fr.simulate(scenario, 40, fusers=[fuser], keep="ranks", seed=1).positive_ranks
    plans = tuner._known_plans(scenario, "midrank").values()
    assert name != "splitting" or all(plan.room for (plan,) in plans)
    assert zlib.crc32(ranks.astype("<f8").tobytes()) == checksum
