"""How to rank by the user's own scores, and how sure that is."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import checked_fraction
from .._base.containers import Mask, check_same_order
from .._base.errors import InputError
from .._base.scores import Columns, MissingRule, Scores, ScoresLike, checked_scores
from .._base.seeds import Seed, settled_seed
from .._base.table import Row, Table
from .._model.scenario import Scenario
from .._model.sizes import COUNTS, asked_sizes, class_sizes
from .._observed.fuse import SKIP_ABSENT, check_fusable, complete_rows, lower_columns
from .._observed.fusion import Fusion
from .._observed.inputs import Labelled, partial_labels
from .._observed.measures import rows_needed
from .._observed.saving import Recipe
from .._observed.units import Units
from .._observed.unlabelled import PartlyLabelled, partly_labelled
from .._rules.fuser import Fuser, checked_fusers, with_lower
from .._rules.metrics import check_metric_fits, checked_metric
from ..kernels._arrays import U32s
from . import wording
from .evidence import Evidence
from .fitting import Ranked, continued_scenario, resized
from .forecast import Forecast, forecast, recall_by_alerts, rows_to_settle
from .subsample import subsample
from .validation import FIXED, STACK, nested_cross_validation, single_models, strategies_for

_RANK_FUSERS = ("min", "max", "avg", "median", "minavg", "maxavg", "minavg_raw", "product", "rrf")
FIXED_FUSERS = (*_RANK_FUSERS, "ecr", "zmean", "zmax", "minmax")


@dataclass(frozen=True, eq=False)
class _Basis:
    """What the advice was made from, for what it computes only when it is asked."""

    scores: Scores  # with higher meaning positive, and the weights of any subsample
    classes: PartlyLabelled
    counts: tuple[int, int]
    held_out: U32s  # the advice's ranking of the rows that count
    confidence: float


@dataclass(frozen=True, eq=False, repr=False)
class Advice:
    """One recommendation, and how its rivals compare, as `advise` returns it.

    Attributes
    ----------
    fusion : Fusion
        The recommendation, ready to score new rows one at a time.
    metric : str
        What everything is judged by.
    candidates : Table
        A row for the recommendation, for the other ways to pick or fit a fuser, and for each
        model. A row has its `fuser`, the `expected` value between `low` and `high`, the value
        `observed` on the labelled rows, and how far it is `behind` the first row, between
        `behind_low` and `behind_high`.
    table : Table
        The same columns for the recommendation, and then for each fixed fuser.
    verdict : tuple of str
        The recommendation in words, beside the best single model.
    notes : tuple of str
        How the fixed fusers compare with it, and then anything that weakens the advice.
    seed : int
        The integer that reproduces this advice.

    Examples
    --------
    >>> import fastrank as fr
    >>> advice = fr.advise(*fr.sample(fr.Scenario(50, 450, auc=[0.9, 0.8, 0.5]), seed=1), seed=1)
    >>> advice.recommended.candidate, advice.recommended.fuser == advice.best
    ('stack', True)
    """

    fusion: Fusion
    metric: str
    candidates: Table
    table: Table
    verdict: tuple[str, ...]
    notes: tuple[str, ...]
    seed: int
    _basis: _Basis

    @property
    def best(self) -> Fuser:
        """The recommendation's label, which `fuse` takes. It names any columns in `lower`."""
        return self.fusion.fuser

    @property
    def recommended(self) -> Row:
        """The recommendation's row, with its `expected` value, `low` and `high`."""
        return self.candidates[0]

    @property
    def contenders(self) -> tuple[str, ...]:
        """`best`, and then the fixed fusers that cannot be told apart from it."""
        return (self.best, *(row.fuser for row in _close(self.table)))

    @property
    def clear(self) -> bool:
        """Whether the recommendation can be told apart from every other fixed fuser."""
        return len(self.contenders) == 1

    @property
    def expected(self) -> dict[str, float]:
        """The expected values in `table`, by label."""
        return {row.fuser: row.expected for row in self.table}

    @property
    def observed(self) -> dict[str, float]:
        """What each fuser in `table` scored on the labelled rows, by label."""
        return {row.fuser: row.observed for row in self.table}

    @functools.cached_property
    def scenario(self) -> Scenario:
        """What `Scenario.fit` gives for the labelled rows, in the class sizes asked about."""
        scores, classes = self._basis.scores, self._basis.classes
        rows = Labelled(classes.positive, replace(scores, weights=None))
        ranked = Ranked.of(rows.rows(classes.known, "with a label, to fit a scenario to"))
        return resized(continued_scenario(ranked)[0], self._basis.counts)

    @functools.cached_property
    def recall(self) -> Table:
        """The share of the list's positives that the advice finds, by the number of `alerts`.

        A row has the `expected` share between `low` and `high`. It is `beyond_rows` if so few
        alerts lie above all but the highest negative that was seen.
        """
        basis = self._basis
        data = Evidence(basis.scores, basis.classes, "recall@1", basis.counts)
        return recall_by_alerts(data, basis.held_out, basis.confidence, self.seed)

    def alarm(self, fpr: float) -> Fusion:
        """The recommendation with a cutoff, set on the rows that the advice was made from.

        Parameters
        ----------
        fpr : float
            The greatest chance that a new negative is flagged.

        Returns
        -------
        Fusion
            It is `fusion`, ready to `flag` new rows.
        """
        copies, reference = self._basis.scores.weights, self.fusion._recipe.reference
        weights = self._basis.classes.negative_weights(
            np.ones(reference.size) if copies is None else copies
        )
        scored = self.fusion._scored(replace(reference, weights=None), apart="row", held_out=True)
        return self.fusion._with_alarm(scored, Units(weights, True), checked_fraction("fpr", fpr))

    def __repr__(self) -> str:
        rows = (*self.candidates, *self.table[1:])
        table = Table(Row(**{key: row[key] for key in row if key != "fuser"}) for row in rows)
        return "\n".join([*self.verdict, *self.notes, "", str(table)])


def _close(table: Table) -> list[Row]:
    """The rows that may be as good as the first."""
    return [row for row in table[1:] if row.behind_low < 1e-9]


#: Each row of the tables, with the recommendation first: its kind, its fuser and its forecast.
_Entries = list[tuple[str, Fuser, Forecast]]


def _entries(
    data: Evidence, fixed: Sequence[Fuser], confidence: float, seed: int
) -> tuple[_Entries, U32s]:
    """The entries, and the recommendation's ranking of rows that it was made without."""
    strategies, every_row = strategies_for(data, fixed), np.ones_like(data.labels)
    index, held_out = nested_cross_validation(data, list(strategies.values()), seed)
    best = held_out[index]
    entries = [
        (name, make(every_row), forecast(data, ranking, best, confidence, seed, trained=True))
        for (name, make), ranking in zip(strategies.items(), held_out, strict=True)
    ]
    entries.insert(0, entries.pop(index))
    for kind, fusers in ("model", single_models(data)), ("fixed", fixed):
        for fuser in fusers:
            found = forecast(data, data.ranking(fuser), best, confidence, seed, trained=False)
            entries.append((kind, fuser, found))
    return entries, best


def _tables(data: Evidence, entries: _Entries, lower: Sequence[int]) -> tuple[Table, Table]:
    """`Advice.candidates` and `Advice.table`."""
    rows = []
    for kind, fuser, (expected, low, high, behind, behind_low, behind_high) in entries:
        uses, observed = wording.described(fuser, data.scores), data.observed(data.ranking(fuser))
        row = Row(fuser=with_lower(fuser, lower).label, candidate=kind, uses=uses)
        row.update(expected=expected, low=low, high=high, observed=observed)
        row.update(behind=behind, behind_low=behind_low, behind_high=behind_high)
        rows.append(row)
    first, rest = rows[0], sorted(rows[1:], key=lambda row: (row.candidate == "model", row.behind))
    others = [row for row in rest if row.candidate != "fixed"]
    fixed = [row for row in rest if row.candidate == "fixed" and row.fuser != first.fuser]
    return Table([first, *others]), Table([first, *fixed])


def _fusion(
    data: Evidence, kind: str, fuser: Fuser, given: Scores, lower: tuple[int, ...]
) -> Fusion:
    """The recommendation, whose reference is the `given` rows as they stand for the list."""
    like, corrections = data.scores, None
    if kind == STACK:  # With these, `calibrate` knows which rows the weights flatter.
        like, corrections = data.stack_scores, np.zeros(given.size)
        corrections[data.rows] = data.stack(np.ones_like(data.labels)).held_out_shifts
    names = given.names if len(set(given.names or ())) == given.models else None
    reference = replace(given, names=names, missing=like.missing, weights=like.weights)
    return Fusion(Recipe(fuser, reference, lower, corrections))


def _classes_and_counts(
    positives: Mask, known: Mask, sizes: dict[str, float | None]
) -> tuple[PartlyLabelled, tuple[int, int]]:
    """What the rows without a label stand for, and the class sizes of the list asked about."""
    given = {name: value for name, value in sizes.items() if value is not None}
    found, unlabelled = int(positives.sum()), int((~known).sum())
    negatives = int(known.sum()) - found
    if unlabelled and (len(given) > 1 or given.keys() & {"positives", "prevalence"}):
        # The share of positives is stated, and by default the list is as long as the one given.
        with contextlib.suppress(InputError):
            counts = class_sizes(given if len(given) > 1 else given | {"observations": unlabelled})
            classes = partly_labelled(positives, known, counts[0] / sum(counts))
            if classes.uses_unlabelled:
                return classes, counts
    classes = partly_labelled(positives, known, None)
    return classes, asked_sizes((found, negatives or unlabelled), sizes)


def advise(
    labels: ArrayLike,
    scores: ScoresLike,
    metric: str | Callable[..., float] = "auc",
    *,
    fusers: Iterable[str | Callable[..., float]] | None = None,
    positives: int | None = None,
    negatives: int | None = None,
    prevalence: float | None = None,
    observations: int | None = None,
    positive: object = None,
    missing: MissingRule = "error",
    lower: Columns = (),
    confidence: float = 0.95,
    seed: Seed = None,
    threads: int | None = None,
) -> Advice:
    """Recommend how to rank by some models: a stack, a fixed fuser, or the best one or few.

    The candidates are judged by nested cross-validation. Where the list is longer than the rows,
    each ROC curve is continued past the highest negative, and the intervals allow for look-alikes
    too rare to have been seen.

    Parameters
    ----------
    labels : array_like of shape (N,)
        Each row's class. Rows whose label is None or NaN are an unlabelled list. It stands for the
        negatives if its share of positives is stated, or if no row is labelled negative.
    scores : array_like of shape (N, models), or a data frame
        Higher means more likely positive.
    metric : str or callable
        What to judge by, such as `"auc"`, `"ap"` or `"tpr@0.01"`.
    fusers : iterable of str, Fuser or callable, optional
        The fixed fusers to compare; by default all that need no parameter but `vote`.
    positives, negatives, prevalence, observations : optional
        Any two describe the list that will be ranked, if it is not like the labelled rows. With
        only one, the rows give the other.
    positive : object, optional
        The positive label, as in `auc`.
    missing, lower
        As in `fuse`.
    confidence : float
        The level of the intervals, and so of the verdict.
    seed, threads
        As in `simulate`.

    Returns
    -------
    Advice
        It prints as a verdict and a table. `fuse(scores, advice.best)` applies it to a list, and
        `advice.fusion` scores new rows one at a time.

    Examples
    --------
    >>> import fastrank as fr
    >>> labels, scores = fr.sample(fr.Scenario(50, 450, auc=[0.9, 0.8, 0.5]), seed=1)
    >>> advice = advise(labels, scores, seed=1)
    >>> advice.best.name
    'stack'
    >>> fr.auc(labels, fr.fuse(scores, advice.best)) > fr.auc(labels, fr.fuse(scores, "avg"))
    True
    """
    check_same_order(labels=labels, scores=scores)
    label, confidence = checked_metric(metric), checked_fraction("confidence", confidence)
    given, seed = checked_scores(scores, missing), settled_seed(seed)
    if fusers is None:
        fusers = SKIP_ABSENT if given.missing == "absent" else FIXED_FUSERS
    fixed = checked_fusers(fusers)
    if given.models < 2 or len(fixed) < 2:
        raise InputError("advice needs at least two models (columns of scores) and two fusers")
    check_fusable(fixed, given.models, given.missing, given.names)

    reference, kept = complete_rows(given)
    is_positive, known = (mask[kept] for mask in partial_labels(labels, positive, given.size))
    sizes = dict(zip(COUNTS, (observations, positives, negatives, prevalence), strict=True))
    classes, counts = _classes_and_counts(is_positive, known, sizes)
    if rows_needed(label) > sum(counts):
        raise InputError(
            f"{label} needs more than the {sum(counts):,} observations there are; "
            "say how many are ranked in real use, with observations= or --observations"
        )
    check_metric_fits(label, sum(counts))
    lower = lower_columns(reference, lower, fixed)
    fixed = checked_fusers(dict.fromkeys(with_lower(fuser, ()) for fuser in fixed).keys())

    rows, copies = subsample(reference.turned(lower), classes.used & ~known, fixed, threads)
    reference, classes = reference.rows(rows), classes.rows(rows)
    turned = replace(reference.turned(lower), weights=copies)
    data = Evidence(turned, classes, label, counts)
    entries, held_out = _entries(data, fixed, confidence, seed)
    candidates, table = _tables(data, entries, lower)

    # The best fixed fuser's own row has the wider interval, which allows for picking it.
    picked = [row for row in _close(candidates) if row.candidate == FIXED]
    needed = rows_to_settle(data, held_out, confidence)
    return Advice(
        _fusion(data, *entries[0][:2], reference, lower),
        label,
        candidates,
        table,
        tuple(wording.verdict(data, candidates, confidence, needed)),
        tuple(wording.notes(data, _close(table) or picked, held_out)),
        seed,
        _Basis(turned, classes, counts, held_out, confidence),
    )
