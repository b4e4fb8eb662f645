"""How often the intervals hold the truth, and how often the tests reject equal models.

python -m bench.coverage [auc] [width] [test] [power] [evaluate] [metrics] [clusters]

These are the tables in docs/real-scores/intervals.md. Each takes a few minutes.
"""

import itertools
import sys
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri

import fastrank as fr
from fastrank._observed.evaluation import Settings, evaluate, rankings
from fastrank._observed.inputs import checked_labelled

from .timing import table

SHAPES = [
    {"spread": 0.5},
    {},
    {"spread": 3},
    {"family": "exponential"},
    {"ratings": [0.05, 0.2, 0.5]},
    {"ratings": [0.02]},
]
INTERVALS = ("small-sample", "normal")
AUCS = 0.5, 0.8, 0.95, 0.98, 0.99


def samples(scenario: fr.Scenario, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Labelled scores."""
    return (fr.sample(scenario, seed=1, replicate=replicate) for replicate in range(count))


def auc_trial(scenario: fr.Scenario, count: int) -> np.ndarray:
    """Each interval's coverage and mean width, as (intervals, 2)."""
    truth = fr.simulate(scenario, 50_000, fusers=[], bins=None, seed=2).model_auc.mean()
    ends = [
        [fr.delong(*rows, interval=kind).interval for kind in INTERVALS]
        for rows in samples(scenario, count)
    ]
    low, high = np.transpose(ends)
    return np.c_[((low <= truth) & (truth <= high)).mean(1), (high - low).mean(1)]


def auc() -> str:
    """The coverage of `fr.delong`."""
    counts, cells = (5, 10, 20, 50), [[f'`"{kind}"`'] for kind in INTERVALS]
    for positives in counts:
        design = itertools.product((20, 500), (0.6, 0.8, 0.95, 0.99), SHAPES)
        found = [auc_trial(fr.Scenario(positives, n, a, **shape), 2000) for n, a, shape in design]
        for row, (covered, widths) in zip(cells, np.transpose(found, (1, 2, 0)), strict=True):
            row.append(f"{covered.min():.1%}, {covered.mean():.1%}, {widths.mean():.2f}")
    return table(
        ["Least coverage, mean coverage, width", *(f"{p} positives" for p in counts)], cells
    )


def width() -> str:
    """The default interval beside the normal one, with 200 positives."""
    aucs, columns = (0.6, 0.8, 0.95, 0.98, 0.99), []
    for area in aucs:
        design = itertools.product((200, 2000), SHAPES)
        found = np.array([auc_trial(fr.Scenario(200, n, area, **s), 1000) for n, s in design])
        ratios, least = found[:, 0, 1] / found[:, 1, 1], found[:, :, 0].min(0)
        columns.append(
            [f"{np.median(ratios):.2f}, {ratios.max():.2f}", *map("{:.1%}".format, least)]
        )
    names = ["Median and largest ratio of widths", *(f'Least coverage, `"{i}"`' for i in INTERVALS)]
    return table(["AUC", *map(str, aucs)], [list(row) for row in zip(names, *columns, strict=True)])


def test() -> str:
    """The largest rate at which `fr.delong_test` rejects equal AUCs, by way of `fr.power`."""
    counts = (3, 5, 10, 20, 50, 200)
    kinds = {"One shape": SHAPES, "Spreads of 1 and 3": [{"spread": [1, 3]}]}
    cells = [[name] for name in kinds]
    for row, shapes in zip(cells, kinds.values(), strict=True):
        for positives in counts:
            design = itertools.product({positives, 20, 1000}, AUCS, (0, 0.6, 0.9))
            scenarios = (
                fr.Scenario(positives, negatives, [area, area], correlation=correlation, **shape)
                for (negatives, area, correlation), shape in itertools.product(design, shapes)
            )
            sizes = (
                fr.simulate(s, 20_000, fusers=[], metrics=["power@model 2"], bins=None, seed=1)
                .metric("power@model 2")[:, 0]
                .mean()
                for s in scenarios
            )
            row.append(f"{max(sizes):.1%}")
    return table(["Positives", *map(str, counts)], cells)


def power() -> str:
    """The default test's power as a share of the t test's, where that is about a half or more."""
    counts, cells = (5, 10, 20, 50, 200), []
    for area in 0.8, 0.95, 0.99:
        cells.append([f"The better AUC is {area}"])
        for positives in counts:
            ratios = []
            for correlation, fall in itertools.product((0, 0.6, 0.9), (1, 1.5, 2.2, 3.3)):
                other = ndtr(ndtri(area) - fall * np.sqrt(2 * (1 - correlation) / positives))
                scenario = fr.Scenario(positives, 300, [area, other], correlation=correlation)
                pvalues = [
                    [fr.delong_test(y, *x.T, method=m).pvalue for m in ("small-sample", "t")]
                    for y, x in samples(scenario, 1000)
                ]
                ours, sharper = np.less(pvalues, 0.05).mean(0)
                ratios += [ours / sharper] if sharper > 0.45 else []
            cells[-1].append(f"{min(ratios):.0%}, {np.mean(ratios):.0%}" if ratios else "")
    return table(["Least and mean share, by positives", *map(str, counts)], cells)


def clusters() -> str:
    """The least coverage of an AUC's interval and of a difference's, with ten rows a cluster."""
    counts, rng = (10, 30, 60, 200), np.random.default_rng(1)
    cells = [["An AUC"], ["A difference"], ["An AUC, without `cluster`"]]
    for count in counts:
        cluster, covered = np.arange(count).repeat(10), []
        for area, alike, mixed in itertools.product((0.7, 0.95), (0.1, 0.8), (False, True)):
            holds = []
            for _ in range(2000):
                y = rng.random(len(cluster)) < 0.3 if mixed else cluster % 3 == 0
                x = alike**0.5 * rng.normal(size=(2, count, 2))[:, cluster, y.astype(int)]
                x += (1 - alike) ** 0.5 * rng.normal(size=x.shape) + 2**0.5 * ndtri(area) * y
                own, naive = (fr.delong(y, x[0], cluster=c).interval for c in (cluster, None))
                gap = fr.delong_test(y, *x, cluster=cluster).interval
                holds.append([a <= t <= b for (a, b), t in ((own, area), (gap, 0), (naive, area))])
            covered.append(np.mean(holds, axis=0))
        for row, least in zip(cells, np.min(covered, axis=0), strict=True):
            row.append(f"{least:.1%}")
    return table(["Clusters", *map(str, counts)], cells)


def evaluated(scenario: fr.Scenario, metrics: list[str], count: int) -> Iterator[list]:
    """The tables of `fastrank evaluate`, for the models alone."""
    for seed, rows in enumerate(samples(scenario, count)):
        yield evaluate(rankings(checked_labelled(*rows), []), Settings(metrics, 0.95, seed, 400))[0]


def false_differences() -> str:
    """The share of files in which `fastrank evaluate` tells equal models apart."""
    counts, cells = (5, 10, 50, 200), []
    for models in 2, 3, 10:
        cells.append([f"{models} models"])
        for positives in counts:
            rates = []
            for area, correlation in itertools.product((0.6, 0.8), (0, 0.6)):
                scenario = fr.Scenario(positives, 300, [area] * models, correlation=correlation)
                tables = evaluated(scenario, ["auc"], 2000)
                rates.append(
                    np.mean([any(r.versus and r.pvalue < 0.05 for r in t) for t in tables])
                )
            cells[-1].append(f"{max(rates):.1%}")
    return table(["Positives", *map(str, counts)], cells)


def metrics() -> str:
    """The coverage of the bootstrap's intervals, of each metric's mean in such samples."""
    labels = ["tpr@0.01", "ap", "pauc@0.1", "recall@50", "ndcg@50", "bedroc@20"]
    counts, cells = (5, 10, 50), [[f"`{label}`"] for label in labels]
    for positives in counts:
        covered = []
        for area, spread in itertools.product((0.7, 0.9, 0.99), (1, 3)):
            scenario = fr.Scenario(positives, 1000, area, spread=spread)
            result = fr.simulate(scenario, 10_000, fusers=[], metrics=labels, seed=2)
            rows = [found[0] for found in evaluated(scenario, ["auc", *labels], 300)]
            truths = {label: result.metric(label).mean() for label in labels}
            holds = [
                [r[f"{m}_low"] <= t <= r[f"{m}_high"] for m, t in truths.items()] for r in rows
            ]
            covered.append(np.mean(holds, axis=0))
        for row, column in zip(cells, np.transpose(covered), strict=True):
            row.append(f"{column.min():.1%}, {column.mean():.1%}")
    return table(["Least and mean coverage", *(f"{p} positives" for p in counts)], cells)


TABLES = {"auc": auc, "width": width, "test": test, "evaluate": false_differences}
TABLES |= {"power": power, "metrics": metrics, "clusters": clusters}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        print(TABLES[name](), end="\n\n", flush=True)
