"""The options that shape results, checked once."""

from dataclasses import dataclass, replace
from typing import Any

from .._base.checks import choice, truth, whole
from .._base.errors import InputError
from .._base.limits import MAX_REPLICATES
from .._base.seeds import Seed, settled_seed
from .._model.scenario import Scenario
from .._rules.fuser import DEFAULT_FUSERS, TIE_RULES, Fuser, check_fits, checked_fusers
from .._rules.metrics import check_metric_fits, checked_metrics
from .bins import Bins, checked_bins

DEFAULT_REPLICATES = 1000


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
        if fuser._rule.tables:
            fuser._rule.tables.check(fuser.parameters, scenario)
    for metric in options.metrics:
        check_metric_fits(metric, scenario.observations)
    if options.method == "sparse" and (scenario.correlation or scenario.segments):
        raise InputError('method="sparse" needs independent binormal or exponential models')
    if scenario.observations * options.replicates >= 2**63:
        raise InputError("observations times replicates is past the limit of 2**63")
