"""Measure everything about speed, and write docs/performance.md. It takes 15 to 40 minutes.

python -m bench.page
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import fastrank as fr
from fastrank._rules.fuser import DEFAULT_FUSERS

from . import auc, baselines, cluster, processes
from .speed import HEADLINE_AUC, compare, headline, nanoseconds
from .stages import stage_nanoseconds
from .timing import best_seconds, hardware, table

SIZES = [100, 1000, 10**5, 10**6, 10**7]


def _sizes() -> str:
    rivals = {
        "NumPy": baselines.tuned_numpy,
        "SciPy": baselines.scipy_script,
        "Numba": baselines.obvious_numba,
    }
    rows = []
    for size, avx2 in zip(SIZES, processes.on_avx2(SIZES), strict=True):
        ours, numpy, *others = compare(size, rivals).values()
        rows.append([f"{size:,}", f"{ours:.1f}", f"{numpy:.0f}", f"**{numpy / ours:.1f}×**"])
        rows[-1] += [f"{other:.0f}" for other in others]
        rows[-1] += [
            f"{avx2['fastrank']:.1f}",
            f"{avx2['NumPy']:.0f}",
            f"**{avx2['NumPy'] / avx2['fastrank']:.1f}×**",
        ]
    header = ["N", "fastrank", "Tuned NumPy", "Ratio", "`rankdata` script", "Obvious Numba"]
    return table([*header, "fastrank, AVX2", "NumPy, AVX2", "Ratio, AVX2"], rows)


def _stages() -> str:
    sizes = SIZES[:3]
    columns = [stage_nanoseconds(size) for size in sizes]
    rows = [[name, *(f"{column[name]:.2f}" for column in columns)] for name in columns[0]]
    distances = ([*column.values()][-1] / column["Random bits"] for column in columns)
    rows.append(["The whole over the random bits alone", *(f"{ratio:.0f}×" for ratio in distances)])
    return table(["Stage", *(f"N = {size:,}" for size in sizes)], rows)


def _variations() -> str:
    runs = {
        "The headline, N = 1,000": (headline(), {}),
        "Balanced classes": (headline(positives=500, negatives=500), {}),
        "Every AUC 0.999": (headline(auc=[0.999] * 5), {}),
        **{f"Models: {m}": (headline(auc=(HEADLINE_AUC * 13)[:m]), {}) for m in (1, 2, 16, 64)},
        **{f"N = {n:,}": (headline(n), {}) for n in (513, 1025, 2049, 4097)},
        **{
            f"Adding `{f}`": (headline(), {"fusers": [*DEFAULT_FUSERS, f]})
            for f in ("product", "median", "rrf", "likelihood")
        },
        "Correlation 0.5": (headline(correlation=0.5), {}),
        "Exponential scores": (headline(family="exponential"), {}),
        "Adding `ap` and `tpr@0.01`": (headline(), {"metrics": ["ap", "tpr@0.01"]}),
        "Random ties": (headline(), {"ties": "random"}),
    }
    times = nanoseconds(runs)
    base = next(iter(times.values()))
    rows = [(name, f"{time:.1f}", f"{time / base:.2f}×") for name, time in times.items()]
    return table(["Change", "ns a score", "Cost"], rows)


def _threads(path: Path) -> str:
    def study(size: int, points: int, replicates: int) -> fr.Study:
        aucs = [0.6 + point / 20_000 for point in range(points)]
        design = {"observations": size, "prevalence": 0.02, "models": 5, "auc": aucs}
        return fr.Study(design=design, replicates=replicates, seed=1)

    def unshared(threads: int) -> None:
        half = partial(fr.simulate, replicates=25, threads=1)
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(half, [headline(10**6)] * 2))

    run = partial(fr.run, path=path, overwrite=True)
    jobs = {
        "`simulate`, N = 1,000": partial(fr.simulate, headline(), 200_000),
        "`run`, the same": partial(run, fr.Study([headline()], replicates=200_000)),
        "`simulate`, N = 1,000,000": partial(fr.simulate, headline(10**6), 50),
        "`run`, the same ": partial(run, fr.Study([headline(10**6)], replicates=50)),
        "The machine's own limit: two unrelated one-thread calls of that size": unshared,
        "`run`, 4,000 points of N = 1,000 with 30 replicates": partial(run, study(1000, 4000, 30)),
        "`run`, 4,000 points of N = 100 with 300 replicates": partial(run, study(100, 4000, 300)),
        "`run`, 4,000 points of N = 100 with 30 replicates": partial(run, study(100, 4000, 30)),
    }
    seconds = best_seconds(
        {f"{name}{t}": partial(job, threads=t) for name, job in jobs.items() for t in (1, 2)}
    )
    times = {name: (seconds[f"{name}1"], seconds[f"{name}2"]) for name in jobs}
    rows = [
        (name.strip(), f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}×")
        for name, (one, two) in times.items()
    ]
    return table(["Job", "One thread, s", "Two threads, s", "Gain"], rows)


def _sparse() -> str:
    scenario, count = fr.Scenario(100, 10**7 - 100, HEADLINE_AUC), 5000
    sparse = partial(fr.simulate, scenario, count, fusers=[], method="sparse", threads=1)
    numpy, *ours = best_seconds(
        {
            "NumPy": partial(baselines.tuned_numpy, 100, 10**7 - 100, HEADLINE_AUC, 1),
            "ranks": sparse,
            "log": partial(sparse, bins="log"),
        },
        2,
    ).values()
    names = "One bin a rank", "100 log bins"
    rows = [
        (name, f"{1e6 * s / count:.0f}", f"{numpy * count / s:,.0f}×")
        for name, s in zip(names, ours, strict=True)
    ]
    return table(
        [
            "Sparse, 100 positives among 10,000,000, five models",
            "µs a replicate",
            "Over tuned NumPy",
        ],
        rows,
    )


def _exact() -> str:
    calls = {
        f"{size:,}": partial(
            fr.exact.rank_distribution, headline(size, positives=size // 2, negatives=size // 2)
        )
        for size in (1000, 10**5, 10**6)
    }
    return table(
        ["N, balanced", "Seconds"], [(n, f"{s:.2f}") for n, s in best_seconds(calls, 2).items()]
    )


def page() -> str:
    """The whole page."""
    with tempfile.TemporaryDirectory() as folder:
        threads = _threads(Path(folder, "out.h5"))
    return f"""# Performance

`python -m bench.page` writes this page, after `pip install ".[bench]"`. `python -m bench.speed`
repeats the headline comparison in half a minute, and needs only the plain install.

Hardware: {hardware("numba", "numpy", "scipy", "scikit-learn", "scors")}.

The headline job has five models with AUCs {HEADLINE_AUC}, 2% positives and the fusers
`min`, `avg` and `minavg`. Rivals take turns within one run, each time is the best of several,
and compiling is not counted. The machine is a virtual one, whose times vary by about 15%.

## Against other ways to do it

Nanoseconds a score on one thread. The rivals are in `bench/baselines.py`, and the run stops unless
their AUCs and rank counts agree with fastrank's. The last three columns hold both Numba and NumPy
to AVX2. Ratios [depend on the CPU](limits.md#platforms).

{_sizes()}

## Where the time goes

Nanoseconds a score, each stage run alone.

{_stages()}

## Other scenarios and options

Up to 2,048 observations (1,024 without AVX-512) fit the sorting network whole. Longer rankings
are partitioned first, which is the step in cost past that size.

{_variations()}

## Threads, and the cost of the file

Long rankings compete for the cache and the memory, as unrelated calls do too. Each design point
costs some Python, which threads cannot share. The last row's points are so small that this is most
of their time.

{threads}

## A Dask cluster

The headline job, with the workers, the scheduler and the writer on the same cores.

{cluster.report()}

## The sparse method

{_sparse()}

## Exact rank distributions

Two different models.

{_exact()}

## Real scores

`fr.auc` and its rivals get the same float64 columns, on one thread. The commands use all cores,
and their times include starting Python.

{auc.report()}

## Start-up

{processes.start_up()}

## Memory

Memory does not grow with replicates. Each design point's description stays in memory; its
results do not. Each thread needs its own bytes for each observation.

{processes.memory()}
"""


if __name__ == "__main__":
    Path(__file__).parent.parent.joinpath("docs", "performance.md").write_text(page(), "utf-8")
