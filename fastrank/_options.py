"""The options that shape results, checked once."""

import secrets
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ._bins import Bins, bin_count, checked_bins
from ._errors import InputError, choice, truth, whole
from ._fusers import DEFAULT_FUSERS, Fuser, check_fits, checked_fusers
from ._limits import MAX_EXACT_OBSERVATIONS, MAX_REPLICATES
from ._metrics import check_metric_fits, checked_metrics
from ._scenario import Scenario
from .kernels._tallies import AUC_BINS

DEFAULT_REPLICATES = 1000
TIE_RULES = ("midrank", "random")

Seed = int | np.random.SeedSequence | np.random.Generator | None


def settled_seed(seed: Seed) -> int:
    """One integer for any kind of seed. A Generator is advanced; None takes fresh entropy."""
    if seed is None:
        return secrets.randbits(63)
    if isinstance(seed, np.random.SeedSequence):
        return int(seed.generate_state(1, np.uint64)[0]) >> 1
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**63))
    return whole("seed", seed, 0, 2**128 - 1)


@dataclass(frozen=True)
class Options:
    """See `simulate` for their meanings."""

    replicates: int
    fusers: tuple[Fuser, ...]
    seed: int | None
    ties: str
    metrics: tuple[str, ...]
    bins: Bins
    keep: str
    method: str
    fused_counts: bool

    def seeded(self, fallback: int | None = None) -> "Options":
        """These options with a seed: their own, else `fallback`, else a fresh one."""
        return self if self.seed is not None else replace(self, seed=settled_seed(fallback))


def checked_options(
    replicates: Any = DEFAULT_REPLICATES,
    fusers: Any = DEFAULT_FUSERS,
    seed: Seed = None,
    ties: Any = "midrank",
    metrics: Any = (),
    bins: Any = "ranks",
    keep: Any = "all",
    method: Any = "dense",
    fused_counts: Any = False,
) -> Options:
    """Check everything that does not depend on the scenario."""
    options = Options(
        whole("replicates", replicates, 1, MAX_REPLICATES),
        checked_fusers(fusers),
        None if seed is None else settled_seed(seed),
        choice("tie rule", ties, TIE_RULES),
        checked_metrics(metrics),
        checked_bins(bins),
        choice("keep", keep, ("all", "summary")),
        choice("method", method, ("dense", "sparse")),
        truth("fused_counts", fused_counts),
    )
    if options.method == "sparse" and options.fusers:
        raise InputError('method="sparse" draws no negatives\' ranks to fuse; set fusers=[]')
    if options.fused_counts and options.bins == "none":
        raise InputError("fused_counts asks for rank histograms, which bins leaves out")
    return options


def check_suits(options: Options, scenario: Scenario) -> None:
    """Refuse options that cannot be applied to this scenario."""
    for fuser in options.fusers:
        check_fits(fuser, scenario.models)
        if fuser.name == "likelihood" and scenario.observations > MAX_EXACT_OBSERVATIONS:
            raise InputError(f"{fuser} is limited to {MAX_EXACT_OBSERVATIONS:,} observations")
        if fuser.parameters.get("good_fraction") and not fuser.parameters["auc"]:
            raise InputError(f"{fuser} needs the auc of the good models too")
    for metric in options.metrics:
        check_metric_fits(metric, scenario.observations)
    if options.method == "sparse" and (scenario.correlation or scenario.segments):
        raise InputError('method="sparse" needs independent binormal or exponential models')
    if scenario.observations * options.replicates >= 2**63:
        raise InputError("observations times replicates is past the limit of 2**63")


class Shapes(NamedTuple):
    """The shapes of one scenario's results."""

    row: tuple[int, int]  # one replicate's (metrics, rankers)
    counts: tuple[int, int]  # (counted rankers, bins)
    moments: tuple[int, int, int]  # (metrics, sums, 2)
    histogram: tuple[int, int]  # (rankers, AUC bins), or no rankers


def shapes(options: Options, observations: int, models: int) -> Shapes:
    """What these options keep of a scenario of this size."""
    fusers, metrics = len(options.fusers), len(options.metrics)
    rankers = models + fusers
    return Shapes(
        (metrics, rankers),
        (rankers if options.fused_counts else models, bin_count(options.bins, observations)),
        (metrics, 2 * rankers + fusers * (fusers - 1) // 2, 2),
        (rankers if options.keep == "summary" else 0, AUC_BINS),
    )
