"""What a pilot study shows of the difference between two rankers, and what it leaves in doubt."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from .._base.errors import InputError, printable
from .._observed.delong import compare, estimate, placed
from .._observed.evaluation import rankings
from .._observed.fuse import lower_columns
from .._observed.inputs import checked_labelled
from .._rules.fuser import Fuser
from .._rules.metrics import BEST, is_model, ranker_labels

#: Stands for a ranker whose AUC is exactly one half.
CHANCE = "chance"
_CONFIDENCE = 0.95


class Pilot:
    """Two rankers' difference in AUC on a pilot's (labels, scores), with its 95% interval."""

    def __init__(self, rows: tuple[ArrayLike, ArrayLike], models: int, first: str, second: str):
        if not isinstance(rows, (tuple, list)) or len(rows) != 2:
            raise InputError("pilot must be a pair of (labels, scores)")
        data = checked_labelled(*rows).complete()
        if data.scores.models != models:
            raise InputError(
                f"the pilot has {data.scores.models} models, and the scenario {models}"
            )
        fusers = [Fuser(label) for label in (first, second) if is_fuser(label)]
        data.scores = data.scores.turned(lower_columns(data.scores, (), fusers))
        ranked, labels = rankings(data, fusers), ranker_labels(models, fusers)
        rankers = {
            label: placed(ranks, data.labels)
            for label, ranks in zip(labels, ranked.ranks, strict=True)
        }
        ours, comparisons = rankers[first], 1
        if second == BEST:
            second, comparisons = max(labels[:models], key=lambda m: rankers[m].auc), models
        gaps = ours.placements.astype(float)
        if second == CHANCE:
            low, high = estimate(ours, _CONFIDENCE).interval
            self.difference, self.interval = ours.auc - 0.5, (low - 0.5, high - 0.5)
        else:
            test = compare(ours, rankers[second], _CONFIDENCE, comparisons=comparisons)
            self.difference, self.interval = test.difference, test.interval
            gaps -= rankers[second].placements

        columns = dict(zip(labels, data.scores.names or (), strict=False))
        self._names = [printable(columns.get(label, label)) for label in (first, second)]
        self._counts = positives, negatives = int(ours.sizes[0]), int(ours.sizes[1])
        # How much each class scatters decides how much more rows of it would help.
        of_positives, of_negatives = np.split(gaps, [positives])
        self._scatter = np.array(
            [of_positives.var() / negatives**2, of_negatives.var() / positives**2]
        )
        self._scatter += 1e-12

    @property
    def shows_a_difference(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.interval[0] > 0 or self.interval[1] < 0

    def power_range(self, counts: tuple[int, int], alpha: float) -> tuple[float, float]:
        """Roughly, the least and the most power that the interval allows in these class sizes."""
        from scipy.special import stdtrit

        normal, critical = NormalDist(), -stdtrit(max(min(counts) - 1, 1), alpha / 2)
        shrinkage = math.sqrt(sum(self._scatter / counts) / sum(self._scatter / self._counts))
        powers = []
        for end in self.interval:
            se = shrinkage * abs(end - self.difference) / normal.inv_cdf((1 + _CONFIDENCE) / 2)
            powers.append(normal.cdf(abs(end) / max(se, 1e-12) - critical))
        return min(powers) if self.shows_a_difference else 0.0, max(powers)

    def __repr__(self) -> str:
        (first, second), (low, high) = self._names, self.interval
        if self.difference < 0:
            first, second, low, high = second, first, -high, -low
        lead = f"leads {second} by {abs(self.difference):.3f}"
        if not self.difference:
            lead = f"ties with {second}"
        return f"In the pilot, {first} {lead} in AUC (95% interval {low:.3f} to {high:.3f})"


def is_fuser(label: str) -> bool:
    """Whether a checked label is a fuser's."""
    return label not in (BEST, CHANCE) and not is_model(label)
