"""What to expect of each fuser, from the labelled rows and from simulations calibrated on them."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..kernels._arrays import F64s
from .calibration import PRIOR_POSITIVES

#: Rows refute the smooth simulation where it lies this many of their standard errors off.
_REFUTED = 5


class Runs(NamedTuple):
    """Simulated values as (replicates, fusers)."""

    here: F64s  # in the labelled rows' class sizes
    there: F64s  # in those asked for


class Evidence(NamedTuple):
    """One metric for some fusers."""

    observed: F64s  # on the labelled rows
    rows: Runs  # of those rows, resampled
    smooth: Runs  # of exponential scores
    labelled: tuple[int, int]
    asked: tuple[int, int]
    tied: float  # the share of pairs of rows that a model ties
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


def trust_in_rows(evidence: Evidence) -> float:
    """Their weight. Few rows lean on a smooth curve, unless ties or the fusers tell against it."""
    rare, gaps = min(evidence.labelled), evidence.observed - evidence.smooth.here.mean(0)
    errors = evidence.rows.here.var(0) + unseen(rare, evidence.most) / 100
    if (gaps**2 > _REFUTED**2 * errors).any():
        return 1.0
    return max(rare / (rare + PRIOR_POSITIVES), min(1, 2 * evidence.tied)) ** 2


def expectation(evidence: Evidence) -> F64s:
    """Each fuser's expected value. Resampling only moves the rows' own to another balance."""
    trust, (here, there) = trust_in_rows(evidence), evidence.rows
    moved = evidence.observed + (there.mean(0) - here.mean(0))
    blend = trust * moved + (1 - trust) * evidence.smooth.there.mean(0)
    return np.asarray(clipped(blend, evidence.most))


def forecast(evidence: Evidence, errors: F64s | None, confidence: float) -> dict[str, F64s]:
    """The columns of `Advice.table`. `errors` are those of `expectation` in any rehearsal."""
    observed, rows, smooth, labelled, asked, _, most = evidence
    trust, rare, expected = trust_in_rows(evidence), min(labelled), expectation(evidence)
    if errors is not None:
        expected = clipped(expected - errors.mean(0), most)

    def variances(versus: int | None = None) -> tuple[F64s, F64s]:
        """From the few labelled rows, and from the simulation itself."""

        def paired(run: F64s) -> F64s:
            return run if versus is None else run - run[:, [versus]]

        here, there, steady = (paired(run).var(0) for run in (*rows, smooth.there))
        # Replicates scatter as samples of their size do, which scales to the labelled size.
        sampling = (trust * there + (1 - trust) * steady) * noise(labelled) / noise(asked)
        if errors is not None:  # The bias counts too, since its size rests on a binormal tail.
            sampling = np.maximum(sampling, (paired(errors) ** 2).mean(0))
        moving = (here / len(rows.here) + there / len(rows.there)) * (labelled != asked)
        return sampling, trust**2 * moving + (1 - trust) ** 2 * steady / len(smooth.there)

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
