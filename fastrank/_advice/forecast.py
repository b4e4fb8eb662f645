"""What to expect of each fuser, from the labelled rows and from simulations calibrated on them."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..kernels._arrays import F64s


class Evidence(NamedTuple):
    """One metric for some fusers. The simulations are (replicates, fusers)."""

    observed: F64s  # on the labelled rows
    here: F64s  # scores like those rows, in their class sizes
    there: F64s  # the same in the class sizes asked for
    smooth: F64s  # scores from a curve of one parameter, in the class sizes asked for
    labelled: tuple[int, int]
    asked: tuple[int, int]
    trust: float  # in the rows. At 1 they decide, and simulation only moves them to another balance
    most: float  # the metric's greatest value


def clipped(values: Any, most: float) -> Any:
    """Values within a metric's range. One without a greatest value has no least either."""
    return np.clip(values, 0 if most < np.inf else -np.inf, most)


def noise(counts: tuple[int, int]) -> float:
    """A sample's variance, up to a constant."""
    return 1 / counts[0] + 1 / counts[1]


def reach(variance: F64s, rare: int, confidence: float) -> F64s:
    """Half the width of an interval, given the rows of the rarer class."""
    return np.asarray(stdtrit(max(rare - 1, 1), (1 + confidence) / 2) * np.sqrt(variance))


def unseen(rare: int, most: float) -> float:
    """A variance for what few positives that all rank well may hide: a kind that does not."""
    return (0.5 * most / (rare + 1)) ** 2 if most < np.inf else 0.0


def _weights(evidence: Evidence) -> tuple[float, float, float]:
    """Those of the three simulations."""
    trust = evidence.trust
    if evidence.labelled == evidence.asked:
        return 0, trust - trust**2, 1 - trust
    return -(trust**2), trust, 1 - trust


def expectation(evidence: Evidence) -> F64s:
    """Each fuser's expected value."""
    runs = zip(_weights(evidence), (evidence.here, evidence.there, evidence.smooth), strict=True)
    simulated = sum(weight * run.mean(0) for weight, run in runs)
    return np.asarray(clipped(evidence.trust**2 * evidence.observed + simulated, evidence.most))


def forecast(evidence: Evidence, errors: F64s | None, confidence: float) -> dict[str, F64s]:
    """The columns of `Advice.table`. `errors` are those of `expectation` in any rehearsal."""
    observed, *runs, labelled, asked, trust, most = evidence
    rare, expected = min(labelled), expectation(evidence)
    if errors is not None:
        expected = clipped(expected - errors.mean(0), most)

    def variances(versus: int | None = None) -> tuple[F64s, F64s]:
        """From the few labelled rows, and from the simulation itself."""

        def paired(run: F64s) -> F64s:
            return run if versus is None else run - run[:, [versus]]

        _, there, smooth = scatters = [paired(run).var(0) for run in runs]
        # Replicates scatter as samples of their size do, which scales to the labelled size.
        sampling = (trust * there + (1 - trust) * smooth) * noise(labelled) / noise(asked)
        if errors is not None:  # The bias counts too, since its size rests on a binormal tail.
            sampling = np.maximum(sampling, (paired(errors) ** 2).mean(0))
        terms = zip(_weights(evidence), scatters, runs, strict=True)
        return sampling, np.asarray(sum(weight**2 * var / len(run) for weight, var, run in terms))

    sampling, monte_carlo = variances()
    margin = reach(sampling + monte_carlo + unseen(rare, most), rare, confidence)
    best = int(expected.argmax())
    behind = expected[best] - expected
    gap_margin = reach(np.add(*variances(best)), rare, confidence)
    return {
        "expected": expected,
        "low": clipped(expected - margin, most),
        "high": clipped(expected + margin, most),
        "observed": observed,
        "behind": behind,
        "behind_low": behind - gap_margin,
        "behind_high": behind + gap_margin,
        "mc_se": np.sqrt(monte_carlo),
    }
