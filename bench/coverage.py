"""How often each 95% interval for an AUC holds the truth, in simulated samples.

python -m bench.coverage
"""

import itertools

import numpy as np
from scipy.special import expit, logit, ndtri

import fastrank as fr
from fastrank._observed.delong import inverted, score_interval

from .timing import table

REPLICATES = 2000
POSITIVES, NEGATIVES, AUCS = (10, 20, 50), (20, 500), (0.6, 0.8, 0.95)
SHAPES = [{"spread": 0.5}, {}, {"spread": 3}, {"family": "exponential"}]
RIVALS = ('`"normal"`', "The same on the logit scale", "Newcombe's", '`"small-sample"`')


def intervals(labels: np.ndarray, scores: np.ndarray) -> list[tuple[float, float]]:
    """Each rival's interval."""
    found = fr.delong(labels, scores)
    auc, variance, counts = found.auc, found.variance, (int(labels.sum()), int((~labels).sum()))
    stretched = found.interval
    if variance:
        reach = ndtri(0.975) * np.sqrt(variance) / (auc * (1 - auc))
        stretched = expit(logit(auc) - reach), expit(logit(auc) + reach)
    ours = score_interval(auc, variance, counts, 0.95)
    return [found.interval, stretched, inverted(auc, counts, float(ndtri(0.975))), ours]


def trial(scenario: fr.Scenario) -> np.ndarray:
    """Each rival's coverage and mean width, as (2, rivals)."""
    samples = (fr.sample(scenario, seed=1, replicate=r) for r in range(REPLICATES))
    low, high = np.array([intervals(*rows) for rows in samples]).T
    return np.array(
        [((low <= scenario.auc) & (high >= scenario.auc)).mean(1), (high - low).mean(1)]
    )


def report() -> str:
    """The table in docs/own-scores.md."""
    cells = [[name] for name in RIVALS]
    for positives in POSITIVES:
        design = itertools.product(NEGATIVES, AUCS, SHAPES)
        found = np.array([trial(fr.Scenario(positives, n, auc, **s)) for n, auc, s in design])
        for row, (covered, widths) in zip(cells, found.T, strict=True):
            row.append(f"{covered.min():.1%}, {covered.mean():.1%}, {widths.mean():.2f}")
    header = ["Least coverage, mean coverage, mean width", *(f"{p} positives" for p in POSITIVES)]
    return table(header, cells)


if __name__ == "__main__":
    print(report())
