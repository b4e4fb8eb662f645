"""What some rows show of a list in which there are other numbers of positives and negatives."""

from dataclasses import replace

import numpy as np

from .._base.containers import Mask
from .._base.errors import InputError
from .._base.scores import Scores
from .._model.tails import Tail
from .._observed.fuse import fused_ranks, own_columns
from .._observed.measures import curve_measurer, curve_of, measure_ranks, rescaled
from .._observed.ranking import doubled_ranks, midranks
from .._observed.reference import ReferenceColumns, ReferenceFuser
from .._observed.stacking import LearnedStack, learn_stack, usual_penalty
from .._observed.unlabelled import PartlyLabelled, without_hidden
from .._rules.fuser import Fuser
from .._rules.metrics import direction, kind_of
from .._rules.stack import normal_scores
from ..kernels._arrays import F64s, U32s


class Evidence:
    """Rows that are judged by a metric as a list of (positives, negatives) `counts` would be.

    Any weights of the scores say how many rows of a longer file each stands for.

    Attributes
    ----------
    labels : ndarray of bool
        Which of the rows that count are known positives. The others are called negatives here.
    seen : (float, float)
        The known positives, and the negatives that the other rows hold.
    reach : float
        How many negatives of the list each of those stands for.
    """

    def __init__(
        self, scores: Scores, classes: PartlyLabelled, metric: str, counts: tuple[int, int]
    ) -> None:
        self.metric, self.counts, self.direction = metric, counts, direction(metric)
        self.classes, self._ranks = classes, doubled_ranks(scores)
        # The rows are put in an order of their own, so that the folds ignore the file's.
        rows = np.flatnonzero(classes.used)
        self.rows = rows[np.lexsort((*self._ranks[:, rows], classes.positive[rows]))]
        self.labels = classes.positive[self.rows]
        self.copies = None if scores.weights is None else scores.weights[self.rows]
        copies = np.ones(scores.size) if scores.weights is None else scores.weights
        self.others, positives = np.bincount(self.labels, copies[self.rows]).tolist()
        self.seen = positives, self.others - classes.hidden
        self.rarer = int(min(self.labels.sum(), (~self.labels).sum()))
        self.reach = counts[1] / self.seen[1]
        self._hidden_shares = classes.hidden_shares(copies)[self.rows]

        self.scores = scores
        if counts != self.seen or classes.uses_unlabelled:
            # The list's own positives are its hidden ones, and the known ones make up the rest.
            each = max(counts[0] - self.reach * classes.hidden, 0) / positives
            weights = copies * classes.used * np.where(classes.positive, each, self.reach)
            self.scores = replace(scores, weights=weights)

        # A stack learns best from plain rows, unless they are too unlike the top of the list.
        stacked = self.scores if self.is_beyond_rows or classes.uses_unlabelled else scores
        missing = "last" if scores.missing == "absent" else scores.missing
        self.stack_scores = replace(stacked, missing=missing)
        self._stack_ranks = self._model_ranks(self.stack_scores)[:, self.rows]
        self._normal_scores = normal_scores(self._stack_ranks, stacked.observations)
        self._measure = curve_measurer([metric], counts[1])
        self._rankings: dict[Fuser, U32s] = {}

    @property
    def is_beyond_rows(self) -> bool:
        """Whether the metric depends on the top of a list of which most is unseen."""
        return self.reach >= 2 and self.metric != "auc"

    def _negatives(self, curve: F64s, continued: bool) -> F64s:
        """A curve of any part of the rows, as one of negatives against known positives."""
        curve = without_hidden(curve, self.classes.hidden * curve[-1, 0] / self.others)
        if not continued or self.reach <= 1:
            return curve
        # The rows may be a part of that very list, and their own part of it needs no guess.
        moves = (Tail(curve).false_positives(*curve.T) - curve[:, 0]) * (1 - 1 / self.reach)
        return np.column_stack([curve[:, 0] + moves, curve[:, 1]])

    def _continue_ranks(self, ranks: F64s) -> F64s:
        """The doubled ranks in the list, given those among the weighted rows."""
        if self.metric == "auc" or self.reach <= 1:
            return ranks
        ties = np.unique(ranks[self.rows], return_inverse=True)[1]
        counts = np.bincount(2 * ties + self.labels, self.copies, 2 * ties.max() + 2)
        curve = np.vstack([(0, 0), counts.reshape(-1, 2).cumsum(0)])
        as_weighted = curve[:, 0] - self.classes.hidden * curve[:, 1] / self.seen[0]
        moves = self.reach * (self._negatives(curve, True)[:, 0] - as_weighted)
        moved = ranks.astype(np.float64)
        moved[self.rows] += moves[ties] + moves[ties + 1]
        return moved.clip(1, None)

    def _model_ranks(self, scores: Scores) -> F64s | U32s:
        if scores.weights is None:
            return doubled_ranks(scores)
        ranks = np.array(list(map(self._continue_ranks, ReferenceColumns(scores).ranks(scores))))
        return ranks.clip(max=2 * scores.observations + 1)

    def ranking(self, fuser: Fuser) -> U32s:
        """The doubled ranks of the rows that count, in the order that a fuser has in the list."""
        if fuser._rule.learns and not fuser.parameters["models"] and fuser.parameters["weights"]:
            return midranks(np.array(fuser.parameters["weights"]) @ self._normal_scores)
        if fuser in self._rankings:
            return self._rankings[fuser]
        if fuser._rule.staged and self.reach >= 2:
            raise InputError(
                f"too few of these negatives would reach the later stages of {fuser} in so long a "
                "list; simulate it on Scenario.fit, or use plan_cascade"
            )
        if self.scores.weights is None or fuser._rule.staged:
            ranks = fused_ranks(self._ranks, [fuser], self.scores)[0, self.rows]
        else:
            fitted = ReferenceFuser(*own_columns(fuser, self.scores), self._continue_ranks)
            ranks = midranks(~fitted.reference_values[self.rows])
        return self._rankings.setdefault(fuser, ranks)

    def stack(self, rows: Mask) -> LearnedStack:
        """The stack that some of the rows that count give."""
        parameters = {"nonnegative": False, "penalty": usual_penalty(self.labels)}
        copies = None if self.copies is None else self.copies[rows]
        ranks, size = self._stack_ranks[:, rows], self.stack_scores.observations
        hidden_shares = self._hidden_shares[rows]
        return learn_stack(parameters, ranks, self.labels[rows], size, copies, hidden_shares)

    def curve(self, ranking: U32s, rows: Mask | slice = slice(None)) -> F64s:
        """The ROC curve of some of the rows that count."""
        copies = None if self.copies is None else self.copies[rows]
        return curve_of(midranks(~ranking[rows]), self.labels[rows], copies)

    def in_the_list(self, curve: F64s, continued: bool = True, look_alikes: float = 0) -> F64s:
        """A curve of some rows as the list's, with so many negatives more among its positives."""
        curve = self._negatives(curve, continued and self.metric != "auc")
        curve = np.vstack([(0, 0), curve / curve[-1] * self.counts[::-1]])
        curve[:, 0] += look_alikes * curve[:, 1] / self.counts[0]
        return rescaled(curve, self.counts, kind_of(self.metric)[0].needs_whole_positives)

    def measured(self, curve: F64s, continued: bool = True, look_alikes: float = 0) -> float:
        """The metric of `in_the_list`."""
        return self._measure(self.in_the_list(curve, continued, look_alikes))[0]

    def auc(self, ranking: U32s, rows: Mask | slice = slice(None)) -> float:
        """The AUC on some of the rows that count. The class balance does not change it."""
        ranks, labels = midranks(~ranking[rows]), self.labels[rows]
        copies = None if self.copies is None else self.copies[rows]
        among_others = measure_ranks(ranks[None], labels, ["auc"], copies).item()
        share = self.classes.hidden / self.others  # A hidden positive wins half of its pairs.
        return min(max((among_others - share / 2) / (1 - share), 0.0), 1.0)

    def value(self, ranking: U32s, rows: Mask | slice = slice(None)) -> float:
        """What some of the rows that count foretell of the metric."""
        if self.metric == "auc":
            return self.auc(ranking, rows)
        return self.measured(self.curve(ranking, rows))

    def observed(self, ranking: U32s) -> float:
        """The metric if no negative in the list outscored those that were seen."""
        if self.metric == "auc":
            return self.auc(ranking)
        return self.measured(self.curve(ranking), continued=False)
