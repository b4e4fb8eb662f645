"""How near a scenario that is fitted to 20,000 negatives comes to the truth among a million.

python -m bench.projection
"""

import dataclasses

import numpy as np

import fastrank as fr

from .timing import table

FUSERS, SAMPLES = ["min", "avg", "minavg", "rrf", "product"], 40
AUCS = [0.99, 0.995, 0.999, 0.998, 0.98, 0.9995]
TRUTH = fr.Scenario(200, 20_000, AUCS, correlation=0.4, copula_df={"negative": 4})


def recalls(scenario: fr.Scenario, replicates: int) -> np.ndarray:
    """Each fuser's mean `recall@200` of 50 positives among a million negatives."""
    large = dataclasses.replace(scenario, positives=50, negatives=10**6)
    options = {"fusers": FUSERS, "metrics": ["recall@200"], "method": "thinned", "seed": 1}
    return fr.simulate(large, replicates, **options).metric("recall@200").mean(0)[len(AUCS) :]


def report() -> str:
    """The table in docs/fitting.md."""
    truth = recalls(TRUTH, 4096)
    fits = [fr.Scenario.fit(*fr.sample(TRUTH, seed=seed)) for seed in range(SAMPLES)]
    errors = np.array([recalls(fit, 512) for fit in fits]) - truth
    gaussian = [recalls(dataclasses.replace(fit, copula_df=None), 512) for fit in fits[:10]]
    rows = [
        ["The true scenario", *map("{:.2f}".format, truth)],
        ["Mean of the fits", *map("{:.2f}".format, truth + errors.mean(0))],
        ["Their standard deviation", *map("{:.3f}".format, errors.std(0))],
        ["Fits within 0.06 of the truth", *map("{:.0%}".format, (abs(errors) < 0.06).mean(0))],
        ["Mean with a Gaussian copula forced", *map("{:.2f}".format, np.mean(gaussian, 0))],
    ]
    return table(["`recall@200`", *(f"`{fuser}`" for fuser in FUSERS)], rows)


if __name__ == "__main__":
    print(report())
