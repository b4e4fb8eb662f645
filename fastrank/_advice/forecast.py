"""What to expect of each fuser, from the labelled rows and from simulations calibrated on them."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..kernels._arrays import F64s
from .calibration import PRIOR_POSITIVES


class Evidence(NamedTuple):
    """One metric for some fusers. The simulations are (replicates, fusers)."""

    observed: F64s  # on the labelled rows
    here: F64s  # empirical scores, in the labelled rows' class sizes
    there: F64s  # the same in the class sizes asked for
    smooth: F64s  # exponential scores, in the class sizes asked for
    labelled: tuple[int, int]
    asked: tuple[int, int]
    tied: float  # the share of pairs of rows that a model ties


def noise(counts: tuple[int, int]) -> float:
    """A sample's variance, up to a constant."""
    return 1 / counts[0] + 1 / counts[1]


def reach(variance: F64s, rare: int, confidence: float) -> F64s:
    """Half the width of an interval, given the rows of the rarer class."""
    return np.asarray(stdtrit(max(rare - 1, 1), (1 + confidence) / 2) * np.sqrt(variance))


def unseen(rare: int) -> float:
    """A variance for what few positives that all rank well may hide: a kind that does not."""
    return (0.5 / (rare + 1)) ** 2


def _blend(evidence: Evidence) -> tuple[float, tuple[float, float, float]]:
    """The trust in the labelled rows, and the three simulations' weights."""
    # With many labelled rows, or with ties that no simulation has, the rows decide and simulation
    # only moves them to another balance. With few, a curve of one parameter is steadier.
    rare = min(evidence.labelled)
    trust = max(rare / (rare + PRIOR_POSITIVES), min(1, 2 * evidence.tied))
    if evidence.labelled == evidence.asked:
        return trust, (0, trust - trust**2, 1 - trust)
    return trust, (-(trust**2), trust, 1 - trust)


def expectation(evidence: Evidence) -> F64s:
    """Each fuser's expected value."""
    (trust, weights), runs = _blend(evidence), (evidence.here, evidence.there, evidence.smooth)
    means = [weight * run.mean(0) for weight, run in zip(weights, runs, strict=True)]
    return np.asarray((trust**2 * evidence.observed + sum(means)).clip(0, 1))


def forecast(evidence: Evidence, errors: F64s | None, confidence: float) -> dict[str, F64s]:
    """The columns of `Advice.table`. `errors` are those of `expectation` in any rehearsal."""
    observed, *runs, labelled, asked, _ = evidence
    (trust, weights), rare, expected = _blend(evidence), min(labelled), expectation(evidence)
    if errors is not None:
        expected = (expected - errors.mean(0)).clip(0, 1)

    def variances(versus: int | None = None) -> tuple[F64s, F64s]:
        """From the few labelled rows, and from the simulation itself."""

        def paired(run: F64s) -> F64s:
            return run if versus is None else run - run[:, [versus]]

        here, there, smooth = map(paired, runs)
        # Replicates scatter as samples of their size do, which scales to the labelled size.
        scatter = trust * there.var(0) + (1 - trust) * smooth.var(0)
        sampling = scatter * noise(labelled) / noise(asked)
        if errors is not None:  # The bias counts too, since its size rests on a binormal tail.
            sampling = np.maximum(sampling, (paired(errors) ** 2).mean(0))
        terms = zip(weights, (here, there, smooth), strict=True)
        return sampling, np.asarray(sum(weight**2 * run.var(0) / len(run) for weight, run in terms))

    sampling, monte_carlo = variances()
    margin = reach(sampling + monte_carlo + unseen(rare), rare, confidence)
    best = int(expected.argmax())
    behind = expected[best] - expected
    gap_margin = reach(np.add(*variances(best)), rare, confidence)
    return {
        "expected": expected,
        "low": (expected - margin).clip(0),
        "high": (expected + margin).clip(max=1),
        "observed": observed,
        "behind": behind,
        "behind_low": behind - gap_margin,
        "behind_high": behind + gap_margin,
        "mc_se": np.sqrt(monte_carlo),
    }
