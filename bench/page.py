"""Measure everything about speed and write the manual's performance page.

python -m bench.page [SECTION ...]

With names, only those sections are measured and rewritten.
"""

import argparse
import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import fastrank as fr
from fastrank._benchmark.comparison import HEADLINE_AUC, headline
from fastrank._benchmark.hardware import hardware
from fastrank._rules.fuser import DEFAULT_FUSERS

from . import (
    answers,
    auc,
    backend,
    baselines,
    cascades,
    cluster,
    large,
    models,
    processes,
    thinning,
)
from .rivals import ROOT, Rival, simulate
from .speed import (
    SCORES,
    compare,
    large_ratios,
    nanoseconds,
    ratios,
)
from .timing import best_seconds, table

SIZES = [100, 1000, 10**5, 10**6, 10**7]


def _plain_ways() -> str:
    rivals = {
        "fastrank": Rival(simulate, SCORES // 5),
        "A script around SciPy's `rankdata`": Rival(baselines.scipy_script, SCORES // 50),
        "`@njit` around `np.argsort`": Rival(baselines.obvious_numba, SCORES // 50),
    }
    rows = []
    for size, times in zip(SIZES[:3], compare(SIZES[:3], rivals), strict=True):
        ours, *others = times.values()
        rows.append([f"{size:,}", *(f"{other:.0f} ({other / ours:.0f}×)" for other in others)])
    return table(["N", *list(rivals)[1:]], rows)


def _variations() -> str:
    balanced, (labels, scores) = (
        headline(positives=500, negatives=500),
        fr.sample(headline(), seed=1),
    )
    rows = {"positive": scores[labels], "negative": scores[~labels]}
    subtypes = [{"share": 0.5, "auc": auc} for auc in (HEADLINE_AUC, HEADLINE_AUC[::-1])]
    runs = {
        "The headline, N = 1,000": (headline(), {}),
        "Balanced classes": (balanced, {}),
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
        "Adding `zmean`": (headline(), {"fusers": [*DEFAULT_FUSERS, "zmean"]}),
        "`copula_df=4`": (headline(copula_df=4), {}),
        "Random ties": (headline(), {"ties": "random"}),
        "Two subtypes": (headline(auc=None, subtypes=subtypes), {}),
        "`ratings=5`": (headline(ratings=5), {}),
        "`top=0.05`": (headline(top=0.05), {}),
        "Resampled from 1,000 rows": (headline(auc=None, scores=rows, family="resampled"), {}),
        "Adding DeLong's test, as `fr.power` does": (headline(), {"metrics": ["power@best:0.05"]}),
        '`method="lattice"`': (headline(), {"method": "lattice"}),
        "The same with `copula_df=4`": (headline(copula_df=4), {"method": "lattice"}),
        "The same with balanced classes": (balanced, {"method": "lattice"}),
    }
    times = nanoseconds(runs)
    base = next(iter(times.values()))
    lines = [(name, f"{cost:.1f}", f"{cost / base:.2f}×") for name, cost in times.items()]
    return table(["Change", "ns a score", "Cost"], lines)


def _threads() -> str:
    def study(size: int, points: int, replicates: int) -> fr.Study:
        aucs = [0.6 + point / 20_000 for point in range(points)]
        design = {"observations": size, "prevalence": 0.02, "models": 5, "auc": aucs}
        return fr.Study(design=design, replicates=replicates, seed=1)

    def unshared(threads: int) -> None:
        half = partial(fr.simulate, replicates=15, threads=1)
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(half, [headline(10**6)] * 2))

    folder = tempfile.TemporaryDirectory()
    run = partial(fr.run, path=Path(folder.name, "out.h5"), overwrite=True)
    jobs = {
        "`simulate`, N = 1,000": partial(fr.simulate, headline(), 60_000),
        "`run`, the same": partial(run, fr.Study([headline()], replicates=60_000)),
        "`simulate`, N = 1,000,000": partial(fr.simulate, headline(10**6), 30),
        "`run`, the same ": partial(run, fr.Study([headline(10**6)], replicates=30)),
        "The machine's own limit: two unrelated one-thread calls of that size": unshared,
        "`run`, 2,000 points of N = 1,000 with 30 replicates": partial(run, study(1000, 2000, 30)),
        "`run`, 4,000 points of N = 100 with 30 replicates": partial(run, study(100, 4000, 30)),
    }
    with folder:
        seconds = best_seconds(
            {f"{name}{t}": partial(job, threads=t) for name, job in jobs.items() for t in (1, 2)}, 3
        )
    times = {name: (seconds[f"{name}1"], seconds[f"{name}2"]) for name in jobs}
    rows = [
        (name.strip(), f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}×")
        for name, (one, two) in times.items()
    ]
    return table(["Job", "One thread, s", "Two threads, s", "Gain"], rows)


class Section(NamedTuple):
    """A part of the page."""

    title: str
    text: str
    measure: Callable[[], str]


SECTIONS = {
    "thinning": Section(
        "The large job, thinned",
        f"""The time until each fuser's `recall@200`, and each difference, has a standard error of
{thinning.GOAL}, on one thread. Thinning's is a mean over {thinning.SEEDS} seeds, with its tuner.
`until` stops only when the replicates have doubled, while NumPy is charged for just as many as it
needs. The NumPy that thins (`bench/large.py`) is written for this one job: it knows the directions,
shares one bank among the fusers, ignores ties and finds no AUC.""",
        thinning.time_to_an_answer,
    ),
    "banks": Section(
        "What each fuser costs thinning",
        """Milliseconds a replicate for one fuser among 10⁹ negatives, and in brackets the seconds
of its tuner. A star marks one whose banks need
[splitting](../simulating/thinning.md#how-it-works).""",
        thinning.costs_by_fuser,
    ),
    "models": Section(
        "SciPy models and look-alikes",
        "Each job's time, over that of the same job with plain binormal models.",
        models.report,
    ),
    "funnels": Section(
        "Funnels",
        """The time until a [cascade](../simulating/funnels.md)'s `hits@100` has a standard error
of 0.3, on one thread, for 1,000 positives, AUCs (0.95, 0.99, 0.999) and correlation 0.4. The NumPy
(`bench/cascades.py`) draws only the first model's top, and each later score only when needed.""",
        cascades.speed,
    ),
    "answers": Section(
        "Time to an answer on the lattice",
        """The time that `dense` needs for some standard error, over the time that
[`lattice`](../simulating/methods.md#the-lattice) takes, on one thread. Each gain is a geometric
mean over `min`, `avg` and `minavg`,
or over their three differences. The variances are those between independent seeds, so a
gain from s seeds is good to about 1/√s of itself. It is apart from the speed a score below.""",
        answers.report,
    ),
    "numpy": Section(
        "Against NumPy",
        """Nanoseconds of CPU time a score on one thread, and fastrank's lead. The NumPy is the
fastest that we can write (`fastrank/_benchmark/baseline.py`), on the faster of its vector paths.
The run stops
unless its AUCs and rank counts agree with fastrank's.
Ratios [depend on the CPU](limits.md#platforms). One with AVX-512 gets a second row for each size,
with everything held to AVX2.""",
        partial(ratios, SIZES, None),
    ),
    "large": Section(
        "The large job, drawing everything",
        """The same for the large job with `method="dense"`. The NumPy (`bench/large.py`) finds only
`recall@200`, where fastrank finds the AUCs too.""",
        partial(large_ratios, SIZES[3:], None),
    ),
    "scripts": Section(
        "Against plain scripts",
        "Nanoseconds a score, and fastrank's lead, for what most people would write first.",
        _plain_ways,
    ),
    "options": Section(
        "Other scenarios and options",
        """Up to 1,024 observations (2,048 with AVX-512) fit the sorting network whole. Longer
rankings are dealt into columns first, which is the step in cost past that size.""",
        _variations,
    ),
    "backend": Section(
        "The cost of one more scenario",
        """This is what a search or an optimiser pays, on one thread. The first row includes making
the `Scenario`.""",
        backend.report,
    ),
    "threads": Section(
        "Threads, and the cost of the file",
        """Long rankings compete for the cache and the memory, as unrelated calls do too. Each
design point costs some Python, which threads cannot share.""",
        _threads,
    ),
    "cluster": Section(
        "A Dask cluster",
        "The headline job, with the workers, the scheduler and the writer on the same cores.",
        cluster.report,
    ),
    "scores": Section(
        "Real scores",
        """`fr.auc` and its rivals get the same float64 columns, on one thread. The commands use
all cores, and their times include starting Python.""",
        auc.report,
    ),
    "start": Section(
        "Start-up",
        """A first run compiles only the kernels that its job needs, and
[`fastrank compile`](backend.md#compiling-ahead) does so ahead. Times include the import, but for
the second job, which follows the first in one process.""",
        processes.start_up,
    ),
    "memory": Section(
        "Memory",
        """Memory does not grow with replicates. Each design point's description stays in memory;
its results do not. Each thread needs its own bytes for each observation.""",
        processes.memory,
    ),
}
_OPENING = f"""# Performance

`fastrank bench` repeats the [comparison with NumPy](#against-numpy) on your own machine, in under
a minute. In a git checkout, after `pip install ".[bench]"`, `python -m bench.page` writes this
page, or just the sections that you name.

Hardware: {{}}.

The headline job has five models with AUCs {HEADLINE_AUC}, 2% positives and the fusers
`min`, `avg` and `minavg`. The large job has 50 positives, six models with AUCs
{large.AUC} and correlation 0.4, and asks for `recall@200` under
`min`, `avg`, `minavg`, `rrf` and `product`.

Rivals take turns within one run, each time is the best of several,
and compiling is not counted. Nothing else was running. The machine is a virtual one, whose times
vary by about 25%.
"""


def rewrite(path: Path, names: list[str]) -> None:
    """Measure the named sections, or all, and save the page after each."""
    machine = hardware("numba", "numpy", "scipy", "scikit-learn", "scors")
    opening, *parts = re.split(r"^## (.*)\n", path.read_text("utf-8"), flags=re.MULTILINE)
    bodies = dict(zip(parts[::2], parts[1::2], strict=True))
    if not names:
        opening, bodies = _OPENING.format(machine), {}
    note = "" if machine in opening else f"\n\nThis section's hardware: {machine}."
    for name in names or SECTIONS:
        began, section = time.perf_counter(), SECTIONS[name]
        bodies[section.title] = f"{section.text}\n\n{section.measure()}{note}"
        kept = [f"## {t}\n\n{bodies[t].strip()}" for t, _, _ in SECTIONS.values() if t in bodies]
        path.write_text("\n\n".join([opening.strip(), *kept]) + "\n", "utf-8")
        print(f"{name}: {time.perf_counter() - began:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    chosen = parser.parse_args().sections
    if unknown := [name for name in chosen if name not in SECTIONS]:
        parser.error(f"no section is called {unknown[0]}; they are {', '.join(SECTIONS)}")
    rewrite(ROOT / "docs" / "deploying" / "performance.md", chosen)
