"""A fuser fitted on reference scores, so that each new row is scored on its own."""

import copy
import math
import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.checks import checked_fraction, decimal
from .._base.containers import check_same_order
from .._base.errors import InputError
from .._base.scores import Columns, MissingRule, ScoresLike, as_scores
from .._rules.fuser import Fuser, fused_models, with_lower
from .._rules.stack import normal_scores
from ..kernels._arrays import F64s
from .cascade import ReferenceCascade
from .fuse import FuserLike, complete_rows, gaps_checked, lower_columns, own_columns
from .inputs import partial_labels
from .matching import matched
from .reference import Apart, ReferenceFuser, ReferenceRanks
from .roc import OperatingPoint, roc
from .saving import Alarm, Recipe, read_recipe, write_recipe
from .stacking import fitted_stack, held_out_shifts
from .units import Units, checked_units
from .unlabelled import partly_labelled

#: Log odds, or sums of weights, that differ by less are equal but for the order of adding.
_ROUNDING = 1e-9


class _Scored(NamedTuple):
    """Some rows as a fusion scores them."""

    scores: F64s
    weights: F64s | None
    alone: bool  # whether one row was given on its own
    log_odds: F64s | None  # a stack's, if any of the rows had to be held out


def _flaggable(units: Units, fpr: float) -> int:
    """How many of some normal rows, the highest first, an alarm with this rate may flag.

    A new row is as likely to take the place of any of them, so it counts among those flagged. It
    may be as heavy as the heaviest. This is weighted conformal prediction.
    """
    assert units.weights is not None
    total = float(units.weights.sum())
    new = 1.0 if units.counts else float(units.weights.max(initial=0)) or 1.0
    allowed = float(decimal(fpr) * decimal(total / new + 1) - 1) + _ROUNDING
    if allowed < 0:
        shortfall = f"{math.ceil(1 / decimal(fpr)) - 1:,} normal rows, not {total / new:,.12g}"
        if new != 1:
            shortfall += " (by the heaviest); a weight does not make up for rows never sampled"
        raise InputError(f"a false positive rate of {fpr:g} takes at least {shortfall}")
    above = np.maximum.accumulate(units.weights.cumsum())  # Known positives may weigh under 0.
    flagged = above.searchsorted(allowed * new, side="right")
    return min(int(flagged), len(units.weights) - 1)


class Fusion:
    """A fuser that ranks new rows within fixed reference scores.

    A row's score never depends on its batch, so a threshold carries over from one to the next.
    Make one with `Fusion.fit` or `Fusion.load`.

    Parameters
    ----------
    recipe
        What `fit` and `load` have checked. It is not for users to build.

    Examples
    --------
    >>> fusion = Fusion.fit([[0.9, 10], [0.5, 40], [0.7, 30], [0.1, 20]], "min")
    >>> fusion.score([[0.7, 30], [0.95, 0], [0.0, 0]])
    array([2. , 4.5, 0.5])
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        fuser, used = own_columns(recipe.fuser, recipe.reference.turned(recipe.lower))
        self._reference = complete_rows(gaps_checked(fuser, used, "reference"))[0]
        fit = ReferenceCascade if fuser._rule.staged else ReferenceFuser
        self._fitted: ReferenceCascade | ReferenceFuser = fit(fuser, self._reference)

    @classmethod
    def fit(
        cls,
        reference: ScoresLike,
        fuser: FuserLike = "minavg",
        *,
        labels: ArrayLike | None = None,
        positive: object = None,
        prevalence: float | None = None,
        missing: MissingRule = "error",
        lower: Columns = (),
        sample_weight: ArrayLike | None = None,
    ) -> "Fusion":
        """Fit a fuser on reference scores. Only ``"stack"`` needs labels.

        Parameters
        ----------
        reference : array_like of shape (N, models), or a data frame
            Scores like those to come. If they have names, later rows are matched by them.
        fuser : str, Fuser or function
            As in `fuse`. ``"stack"`` learns a weight for each model, and
            ``"stack(nonnegative=True)"`` keeps those weights at 0 or above.
        labels : array_like of shape (N,), optional
            Each reference row's class. A row whose label is None or NaN still serves as reference.
        positive : object, optional
            The positive label, as in `auc`.
        prevalence : float, optional
            The share of hidden positives among the rows without a label. A stack then learns from
            those rows too, as it does anyway if no row is labelled negative.
        missing : {"error", "drop", "last", "neutral", "absent"}
            As in `fuse`, for the reference and for all later rows.
        lower : bool, or list of str or int
            The columns in which lower means positive, by name or by position from 0.
        sample_weight : array_like of shape (N,), optional
            The number of observations that each reference row stands for.

        Returns
        -------
        Fusion
            It holds its own copy of the reference.

        Examples
        --------
        >>> Fusion.fit({"svm": [0.9, 0.5, 0.1], "distance": [2, 7, 5]}, "rrf", lower="distance")
        <Fusion by rrf(lower=[2]) of svm, distance, on 3 reference rows>
        """
        check_same_order(reference=reference, labels=labels, sample_weight=sample_weight)
        rule = Fuser(fuser)
        given = as_scores(reference, missing, name="reference", sample_weight=sample_weight)
        if given.names and len(set(given.names)) < given.models:
            raise InputError("reference has two columns of the same name; rename one")
        turned, corrections = lower_columns(given, lower, [rule]), None
        rule = with_lower(rule, ())
        used = own_columns(rule, given.turned(turned))[1]
        used, kept = complete_rows(gaps_checked(rule, used, "reference"))
        if labels is not None:
            if not rule._learns:
                raise InputError(
                    f'{rule} learns nothing from labels; leave them out, or use "stack"'
                )
            positives, known = partial_labels(labels, positive, given.size)
            classes = partly_labelled(positives[kept], known[kept], prevalence, used.weights)
            rule, corrections = fitted_stack(rule, used, classes)
        elif prevalence is not None:
            raise InputError("prevalence is for a stack, which learns from labels")
        own = given.rows(np.arange(given.size)[kept])  # A copy, which the caller cannot change.
        return cls(Recipe(rule, own, turned, corrections))

    @property
    def fuser(self) -> Fuser:
        """The rule that merges the ranks. Its label names any columns that are turned round."""
        return with_lower(self._recipe.fuser, self._recipe.lower)

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The models' names, if the reference had any."""
        return self._recipe.reference.names

    @property
    def models(self) -> int:
        """The number of columns."""
        return self._recipe.reference.models

    @property
    def observations(self) -> float:
        """N, the number of reference rows or the sum of their weights."""
        return self._fitted.size

    @property
    def used(self) -> tuple[int, ...]:
        """The positions of the columns that are fused: all, unless the fuser has `models`."""
        return tuple(fused_models(self._recipe.fuser, self.models, self.columns))

    @property
    def weights(self) -> F64s | None:
        """Each fused column's weight, if the fuser has weights.

        A stack's are log odds for each unit of normal score. A negative one corrects the other
        models on positives like those labelled, and may not carry over to a new kind.
        """
        weights = self._recipe.fuser.parameters.get("weights")
        return None if weights is None else np.array(weights, np.float64)

    @property
    def fpr(self) -> float | None:
        """The false positive rate that `calibrate` was asked for, if it made this fusion."""
        return self._recipe.alarm.fpr if self._recipe.alarm else None

    @property
    def cutoff(self) -> float | None:
        """The lowest score that `flag` flags, if `calibrate` made this fusion."""
        return self._recipe.alarm.cutoff if self._recipe.alarm else None

    @property
    def missing(self) -> str:
        """The rule for missing scores."""
        return self._recipe.reference.missing

    def _log_odds(self, ranks: F64s) -> F64s:
        """A stack's value, but for its intercept, of rows with these doubled ranks."""
        return np.asarray(
            self._recipe.fuser.parameters["weights"] @ normal_scores(ranks, self.observations)
        )

    def _scored(
        self, data: Any, *, apart: Apart = None, held_out: bool = False, sample_weight: Any = None
    ) -> _Scored:
        """Score some rows.

        A reference row is ranked without itself if `apart`, and is scored as if a stack had not
        learned from it if `held_out`.
        """
        used, (_, reference, lower, corrections, alarm) = self.used, self._recipe
        rows, alone = matched(data, reference, used, sample_weight)
        rows = gaps_checked(self._recipe.fuser, rows)
        rows = rows.turned({at for at, model in enumerate(used) if model in lower})
        complete, kept = rows.complete()
        scores, log_odds = np.full(rows.size, np.nan), None
        if not complete.size:
            return _Scored(scores, rows.weights, alone, log_odds)
        if isinstance(self._fitted, ReferenceCascade):
            scores[kept] = self.observations + 1 - self._fitted.place(complete, apart) / 2
            return _Scored(scores, rows.weights, alone, log_odds)
        inputs, shifts = self._fitted.inputs(complete, apart), np.zeros(complete.size)
        ranks = self._fitted.fused(inputs)
        if held_out and corrections is not None:
            own = self._fitted.inputs(self._reference)
            shifts = held_out_shifts(self._fitted.inputs(complete), own, corrections)
            if shifts.any():
                log_odds = scores.copy()
                log_odds[kept] = self._log_odds(inputs) + shifts
                among = ReferenceRanks(self._log_odds(own), self._reference.weights)
                ranks = np.where(shifts, among.place(log_odds[kept]), ranks)
        fused = self.observations + 1 - ranks / 2
        if alarm and alarm.log_odds is not None and not apart:
            past_cutoff = self._log_odds(inputs) + shifts > alarm.log_odds
            fused[past_cutoff] = np.maximum(fused[past_cutoff], alarm.cutoff)
        scores[kept] = fused
        return _Scored(scores, rows.weights, alone, log_odds)

    def score(self, scores: ScoresLike) -> F64s:
        """Score new rows, each on its own.

        Parameters
        ----------
        scores : array_like of shape (rows, models), a data frame, or one row
            Columns that have names are matched by them. One row may be a dict or a Series.

        Returns
        -------
        ndarray of shape (rows,), or one number for one row
            N + 1 minus each row's fused rank in the reference. A reference row scores what `fuse`
            gives it. Others may fall halfway between two of those, or half a rank beyond them all.

        Examples
        --------
        >>> fusion = Fusion.fit({"a": [1, 2, 3], "b": [10, 20, 30]}, "avg")
        >>> float(fusion.score({"b": 25, "a": 2}))
        2.5
        """
        scored = self._scored(scores)
        return scored.scores[0] if scored.alone else scored.scores

    def threshold(
        self,
        labels: ArrayLike,
        scores: ScoresLike,
        fpr: float | None = None,
        *,
        tpr: float | None = None,
        positive: object = None,
        confidence: float = 0.95,
        sample_weight: ArrayLike | None = None,
        counts: bool = False,
    ) -> OperatingPoint:
        """Find the fused score at which some labelled rows keep to one of the two rates.

        Parameters
        ----------
        labels : array_like of shape (rows,)
            Each row's class.
        scores : array_like of shape (rows, models), or a data frame
            As `score` takes them. Rows that a stack learned from count as if it had not.
        fpr, tpr : float, optional
            The greatest false positive rate to allow, or the least true positive rate to accept.
        positive : object, optional
            The positive label, as in `auc`.
        confidence : float
            The level of the intervals of the rates.
        sample_weight : array_like of shape (rows,), optional
            The number of observations that each row stands for.
        counts : bool
            As in `roc`.

        Returns
        -------
        OperatingPoint
            Flag later rows where ``score(rows) >= point.threshold``. The point also holds the
            rates that it achieves, and their intervals.

        Examples
        --------
        >>> rows = [[1, 10], [2, 30], [3, 20], [4, 40]]
        >>> Fusion.fit(rows, "avg").threshold([0, 0, 1, 1], rows, fpr=0.1).tpr
        0.5
        """
        check_same_order(labels=labels, scores=scores, sample_weight=sample_weight)
        scored = self._scored(scores, held_out=True, sample_weight=sample_weight)
        curve = roc(labels, scored.scores, positive, scored.weights, missing="drop", counts=counts)
        return curve.threshold(fpr, tpr=tpr, confidence=confidence)

    def calibrate(
        self,
        rows: ScoresLike,
        fpr: float = 0.01,
        *,
        labels: ArrayLike | None = None,
        positive: object = None,
        prevalence: float | None = None,
        sample_weight: ArrayLike | None = None,
        counts: bool = False,
    ) -> "Fusion":
        """Set a cutoff from normal rows, so that new rows like them are seldom flagged.

        Parameters
        ----------
        rows : array_like of shape (rows, models), or a data frame
            Normal rows, at least 1 / `fpr` − 1 of them. They may be the reference's own, also if
            a stack learned from them.
        fpr : float
            The greatest chance that a new normal row is flagged, whatever the ties.
        labels : array_like of shape (rows,), optional
            Each row's class, if not all are normal. None or NaN marks a row of an unlabelled list.
        positive : object, optional
            The positive label, as in `auc`.
        prevalence : float, optional
            The share of hidden positives in that list. They are taken to rank as the known
            positives do, and do not count as false alarms.
        sample_weight : array_like of shape (rows,), optional
            The number of observations that each row stands for. Weights do not make up for too
            few rows: the heaviest row's share of them all must be about `fpr` or less.
        counts : bool
            Whether the weights count observations that were all seen, so that they do make up.

        Returns
        -------
        Fusion
            A copy with a `cutoff`, which `flag` applies and `save` keeps.

        Examples
        --------
        >>> normal = [[score, score % 7] for score in range(100)]
        >>> Fusion.fit(normal, "avg").calibrate(normal, fpr=0.05).cutoff
        97.0
        """
        check_same_order(rows=rows, labels=labels, sample_weight=sample_weight)
        fpr = checked_fraction("fpr", fpr)
        apart: Apart = "copy" if counts else "row"
        scored = self._scored(rows, apart=apart, held_out=True, sample_weight=sample_weight)
        weights = np.ones(len(scored.scores)) if scored.weights is None else scored.weights
        units = checked_units(weights, counts)
        if labels is not None:
            positives, known = partial_labels(labels, positive, len(weights))
            weights = weights * ~np.isnan(scored.scores)
            classes = partly_labelled(positives, known, prevalence, weights)
            units = units._replace(weights=classes.negative_weights(weights))
        elif prevalence is not None:
            raise InputError("to allow for hidden positives, mark some known ones in labels")
        return self._with_alarm(scored, units, fpr)

    def _with_alarm(self, scored: _Scored, units: Units, fpr: float) -> "Fusion":
        """`calibrate`, for rows whose weights are their parts in a count of the negatives."""
        fused, _, _, log_odds = scored
        keys = fused if log_odds is None else log_odds
        order = (-keys).argsort()[: np.count_nonzero(~np.isnan(keys))]  # NaN sorts last.
        last_unflagged = order[_flaggable(units.rows(order), fpr)]
        alarm = Alarm(fpr, float(fused[last_unflagged]) + 0.5)
        highest = self.observations + 1 - self._fitted.best_rank() / 2
        if log_odds is not None:
            # A stack leaves a gap between the classes that it learned from, and new rows fall into
            # it. Half ranks cannot tell those apart, so rows past the cutoff gain a quarter rank.
            alarm = Alarm(fpr, alarm.cutoff - 0.25, float(log_odds[last_unflagged]) + _ROUNDING)
        elif alarm.cutoff > max(highest, fused[order[0]]):
            raise InputError(
                f"too many of these rows have the highest score that there is for a rate of "
                f"{fpr:g}, so nothing could be flagged; "
                f"raise fpr, or fit on more than {self._reference.size:,} reference rows"
            )
        calibrated = copy.copy(self)
        calibrated._recipe = self._recipe._replace(alarm=alarm)
        return calibrated

    def flag(self, scores: ScoresLike) -> NDArray[np.bool_]:
        """Say which rows reach the `cutoff` that `calibrate` set.

        Parameters
        ----------
        scores : array_like of shape (rows, models), a data frame, or one row
            As `score` takes them.

        Returns
        -------
        ndarray of bool, or one bool for one row
            A row that ``missing="drop"`` leaves without a score is not flagged.

        Examples
        --------
        >>> normal = [[score, score % 7] for score in range(100)]
        >>> Fusion.fit(normal, "avg").calibrate(normal, fpr=0.05).flag([[120, 9], [50, 3]])
        array([ True, False])
        """
        if self.cutoff is None:
            raise InputError("this fusion has no cutoff; use the one that calibrate(rows) returns")
        return self.score(scores) >= self.cutoff

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a file that every later release can load. It holds the reference scores.

        Parameters
        ----------
        path : str or path
            Where to write it.
        overwrite : bool
            Whether to replace a file that is there.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Fusion.fit([[1, 10], [2, 20]]).save(f"{folder}/kept.fusion")
        """
        write_recipe(self._recipe, path, overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Fusion":
        """Read a file that `save` wrote. Nothing in it is run as code.

        Parameters
        ----------
        path : str or path
            The file.

        Returns
        -------
        Fusion
            It gives the scores and flags that the saved one gave.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Fusion.fit([[1, 10], [2, 20]]).save(f"{folder}/kept.fusion")
        ...     Fusion.load(f"{folder}/kept.fusion")
        <Fusion by minavg of 2 models, on 2 reference rows>
        """
        return cls(read_recipe(path))

    def __copy__(self) -> "Fusion":
        twin = object.__new__(type(self))  # Without this, a copy would be fitted again.
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return Fusion, (self._recipe,)  # A user's fuser has another address in another process.

    def __repr__(self) -> str:
        names = self._reference.names
        models = ", ".join(names) if names else f"{self.models:,} models"
        alarm = f", flagging from {self.cutoff:.12g} for fpr {self.fpr:g}" if self.fpr else ""
        rows = f"{self._reference.size:,} reference rows"
        return f"<Fusion by {self.fuser} of {models}, on {rows}{alarm}>"
