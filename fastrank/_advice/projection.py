"""Questions that lie beyond the labelled negatives, answered by simulating a fitted scenario."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from .._model.families import FAMILIES
from .._model.scenario import Scenario
from .._observed.inputs import checked_labelled
from .._rules.fuser import Fuser
from .._rules.metrics import direction, greatest
from .._simulation.sample import sample
from .._simulation.simulate import simulate
from ..kernels._arrays import F64s
from .calibration import Ranked, copula_df, fitted_scenario, lack_of_fit, resized
from .estimators import tail_dependence
from .validation import Forecast

#: The samples of the parametric bootstrap.
_SAMPLES = 10
#: A simulation of one of those draws about this many positives.
_SIMULATED_POSITIVES = 1600
#: The fit itself gets this many times as many replicates.
_FIT_MULTIPLE = 8


class Projection:
    """The metric of the models and then of some fusers, among (positives, negatives) `counts`.

    Attributes
    ----------
    scenario : Scenario
        The smooth scenario that fits the rows, in those class sizes.
    expected : ndarray of shape (rankers,)
        The means in that scenario.
    note : str
        What the figures assume, in words.
    """

    def __init__(
        self,
        data: Ranked,
        fusers: Sequence[Fuser],
        metric: str,
        counts: tuple[int, int],
        seed: int,
        threads: int | None,
    ) -> None:
        fits = [
            fitted_scenario(data, name) for name, kind in FAMILIES.items() if "skew" in kind.takes
        ]
        fit = next((each for each in fits if not lack_of_fit(data, each)), fits[0])
        replicates = min(max(_SIMULATED_POSITIVES // counts[0], 2), 256)

        # Two labels may mean the same fuser, which is simulated once.
        distinct = list(dict.fromkeys(fusers))
        columns = [*range(fit.models), *(fit.models + distinct.index(fuser) for fuser in fusers)]

        def means(scenario: Scenario, count: int) -> F64s:
            result = simulate(
                resized(scenario, counts),
                count,
                fusers=distinct,
                metrics=[metric],
                bins=None,
                seed=seed,
                method="thinned",
                threads=threads,
            )
            return np.asarray(result.metric(metric).mean(0)[columns])

        self.scenario, self.expected = resized(fit, counts), means(fit, _FIT_MULTIPLE * replicates)
        self._most, self._direction = greatest(metric, counts[0]), direction(metric)

        # Fits to other samples like the rows show the sampling error. Each is simulated with the
        # least and with the most tail dependence that the rows allow.
        samples = (sample(fit, seed=seed, replicate=number) for number in range(_SAMPLES))
        refits = [fitted_scenario(Ranked.of(checked_labelled(*s)), fit.family) for s in samples]
        tails = tail_dependence(data.ranks[:, ~data.labels])
        self._draws = np.array(
            [
                [
                    means(dataclasses.replace(s, copula_df=copula_df(end)), replicates)
                    for s in refits
                ]
                for end in (tails.low, tails.high)
            ]
        )

        lightest, heaviest = (
            f"Student's with {1 / end:.3g} degrees of freedom" if end else "the Gaussian"
            for end in (tails.low, tails.high)
        )
        self.note = (
            f"The figures come from simulating a {fit.family} scenario fitted to the rows. Each "
            f"range spans their sampling error and the copulas that they allow, from {lightest} to "
            f"{heaviest}. It assumes that the scenario's tails go on as they begin."
        )
        if gap := lack_of_fit(data, fit):
            self.note += f" The scenario already differs from the rows: {gap}."

    def _range(self, centre: float, draws: F64s, confidence: float) -> tuple[float, float]:
        """What holds `centre` and the interval at either copula, given (copulas, samples) draws."""
        margins = stdtrit(_SAMPLES - 1, (1 + confidence) / 2) * draws.std(1, ddof=1)
        means = draws.mean(1)
        return float(min(centre, *(means - margins))), float(max(centre, *(means + margins)))

    def forecast(self, ranker: int, best: int, confidence: float) -> Forecast:
        """One ranker's range, and that of how far it trails another."""
        expected, own = self.expected.item(ranker), self._draws[..., ranker]
        low, high = self._range(expected, own, confidence)
        if np.isfinite(self._most):
            low, high = max(low, 0.0), min(high, self._most)
        behind = self._direction * (self.expected.item(best) - expected)
        gaps = self._range(behind, self._direction * (self._draws[..., best] - own), confidence)
        return Forecast(expected, low, high, behind, *gaps)
