"""What SciPy models and look-alikes cost, beside binormal models without them.

python -m bench.models
"""

from functools import partial

from scipy import special, stats

import fastrank as fr
from fastrank._benchmark.comparison import headline
from fastrank._benchmark.hardware import hardware
from fastrank._model import distributions

from . import large
from .thinning import simulate_large
from .timing import best_seconds, table

LOOK_ALIKES = [{"share": 1e-5, "fools": [3, 6]}]


def _scipy_model(auc: float) -> fr.Model:
    """One with heavy-tailed positives, which is about as good as a binormal one of this AUC."""
    median = stats.gumbel_r.isf(special.ndtr(-(2**0.5) * special.ndtri(auc)))
    return fr.Model(positive=stats.t(3, median, max(median / 3, 1)), negative=stats.gumbel_r())


def _with_scipy(scenario: fr.Scenario) -> fr.Scenario:
    models = list(map(_scipy_model, scenario.auc))
    sizes = scenario.positives, scenario.negatives
    return fr.Scenario(*sizes, models=models, correlation=scenario.correlation)


def _set_up() -> None:
    distributions._named_quantiles.cache_clear()
    fr.simulate(fr.Scenario(5, 5, models=[_scipy_model(0.99)]), 1, threads=1)


def report() -> str:
    """A table of each job's time, over that of the same job with plain binormal models."""
    dense = partial(fr.simulate, replicates=5000, seed=1, threads=1)
    thinned = partial(simulate_large, replicates=1024)
    balanced = headline(positives=500, negatives=500)
    jobs = {
        "SciPy models, the headline job": (dense, headline(), _with_scipy(headline())),
        "The same with balanced classes": (dense, balanced, _with_scipy(balanced)),
    }
    for name, size in ("10⁹", 10**9), ("10¹²", 10**12):
        plain, fooled = large.scenario(size), large.scenario(size, negative_subtypes=LOOK_ALIKES)
        jobs[f"SciPy models, the large job among {name}"] = thinned, plain, _with_scipy(plain)
        jobs[f"Look-alikes that fool two of its models, among {name}"] = thinned, plain, fooled
    rows = []
    for name, (call, plain, other) in jobs.items():
        times = best_seconds({"plain": partial(call, plain), "other": partial(call, other)}, 3)
        rows.append([name, f"{times['other'] / times['plain']:.2f}×"])
    set_up = best_seconds({"": _set_up}, 3)[""]
    return f"{table(['Job', 'Cost'], rows)}\n\nA SciPy model's set-up takes {1e3 * set_up:.0f} ms."


if __name__ == "__main__":
    print(report(), hardware("numba", "scipy"), sep="\n\n")
