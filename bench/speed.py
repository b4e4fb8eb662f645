"""Time fastrank beside pure NumPy, check that they agree, and print the ratio.

python -m bench.speed [OBSERVATIONS ...] [--against REVISION] [--large]
"""

import argparse
import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

import fastrank as fr
from fastrank._benchmark.baseline import tuned_numpy
from fastrank._benchmark.comparison import agree, headline
from fastrank._benchmark.hardware import hardware, has_avx512

from . import large
from .rivals import AVX2, Rival, release, simulate, started
from .timing import best_seconds, table

#: Scores in one timed run of fastrank. The slower rivals get fewer.
SCORES = 5 * 10**7


def replicates_for(scenario: fr.Scenario, scores: int = SCORES) -> int:
    """About this many scores."""
    return max(1, scores // (scenario.observations * scenario.models))


def nanoseconds(
    runs: Mapping[str, tuple[fr.Scenario, dict[str, Any]]], rounds: int = 11
) -> dict[str, float]:
    """The time a score of some calls of `simulate`, on one thread unless they say otherwise."""
    calls, scores = {}, {}
    for name, (scenario, options) in runs.items():
        count = replicates_for(scenario, SCORES // 4)
        options = {"replicates": count, "seed": 1, "threads": 1} | options
        calls[name] = partial(fr.simulate, scenario, **options)
        scores[name] = options["replicates"] * scenario.observations * scenario.models
    return {name: 1e9 * best / scores[name] for name, best in best_seconds(calls, rounds).items()}


def compare(sizes: Sequence[int], rivals: Mapping[str, Rival]) -> Iterator[dict[str, float]]:
    """At each size, the best nanoseconds a score of rivals that take turns.

    The first is fastrank. Other versions of it must give its very bits.
    """
    with contextlib.ExitStack() as stack:
        runs = {name: stack.enter_context(started(rival)) for name, rival in rivals.items()}
        for size in sizes:
            best = dict.fromkeys(rivals, np.inf)
            for _ in range(7 if size < 10**6 else 5 if size < 10**7 else 3):
                found = {name: run(headline(size)) for name, run in runs.items()}
                best = {name: min(best[name], found[name].nanoseconds) for name in best}
            ours, *_ = found.values()
            for name, theirs in found.items():
                if not agree(headline(size), ours[1:], theirs[1:]):
                    sys.exit(f"fastrank and {name} disagree at N = {size:,}")
                if rivals[name].job is simulate and not np.array_equal(ours.aucs, theirs.aucs):
                    sys.exit(f"{name} gives other bits at N = {size:,}")
            yield best


def ratios(sizes: Sequence[int], revision: str | None) -> str:
    """A table of fastrank against the faster of NumPy's vector paths, and a past release."""
    rivals = {"fastrank": Rival(simulate, SCORES), "NumPy": Rival(tuned_numpy, SCORES // 5)}
    if revision:
        rivals[revision] = Rival(simulate, SCORES, release(revision))
    names = list(rivals)
    if has_avx512():
        rivals |= {f"{name}, AVX2": rivals[name]._replace(environment=AVX2) for name in names}
    rows = []
    for size, times in zip(sizes, compare(sizes, rivals), strict=True):
        times["NumPy"] = min(times["NumPy"], times.get("NumPy, AVX2", np.inf))
        for path in ["", ", AVX2"][: 1 + has_avx512()]:
            ours, *others = (times[name + path] for name in names)
            cells = (f"{other:.1f} (**{other / ours:.2f}×**)" for other in others)
            rows.append([f"{size:,}{path}", f"{ours:.2f}", *cells])
    return table(["N", *names], rows)


def large_ratios(sizes: Sequence[int], revision: str | None) -> str:
    """The same for the large job with `dense`. A release must give the same bits."""
    rivals = {
        "fastrank": Rival(large.dense, SCORES),
        "NumPy": Rival(large.numpy_dense, SCORES // 4),
    }
    if revision:
        rivals[revision] = Rival(large.dense, SCORES, release(revision))
    rows = []
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(started(rival)) for rival in rivals.values()]
        for size in sizes:
            rounds = [
                [run(large.scenario(size - large.POSITIVES)) for run in runs] for _ in range(3)
            ]
            ours, numpy, *past = (timed.aucs for timed in rounds[0])
            # A replicate's recall has a standard deviation of at most 0.5 / sqrt(positives).
            error = np.sqrt((1 / len(ours) + 1 / len(numpy)) / (4 * large.POSITIVES))
            if abs(ours.mean(0) - numpy.mean(0)).max() > 4 * error:
                sys.exit(f"fastrank and NumPy disagree at N = {size:,}")
            if past and not np.array_equal(ours, past[0]):
                sys.exit(f"{revision} gives other bits at N = {size:,}")
            best, *others = np.min([[timed.nanoseconds for timed in each] for each in rounds], 0)
            cells = (f"{other:.1f} (**{other / best:.2f}×**)" for other in others)
            rows.append([f"{size:,}", f"{best:.1f}", *cells])
    return table(["N", *rivals], rows)


def main() -> None:
    """Print one row for each size."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("observations", nargs="*", type=lambda n: int(float(n)), default=[1000])
    parser.add_argument("--against", metavar="REVISION", help="also time this git revision")
    parser.add_argument("--large", action="store_true", help="time the large job, not the headline")
    arguments = parser.parse_args()
    print("Nanoseconds a score on one thread, and fastrank's lead. Compiling is not counted.")
    measure = large_ratios if arguments.large else ratios
    print(measure(arguments.observations, arguments.against))
    print(f"The results agree. {hardware('numba', 'numpy')}")


if __name__ == "__main__":
    main()
