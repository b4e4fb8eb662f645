"""How to rank by the user's own scores, and how sure that is."""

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
from .._observed.fuse import SKIP_ABSENT, check_fusable, complete_rows, lower_columns
from .._observed.fusion import Fusion
from .._observed.inputs import Labelled, partial_labels
from .._observed.measures import rows_needed
from .._rules.fuser import Fuser, checked_fusers, fused_models, with_lower
from .._rules.metrics import check_metric_fits, checked_metric
from . import wording
from .calibration import HEAVY_TIES, Ranked, best_scenario, resized, target_counts
from .projection import Projection
from .validation import (
    FIXED,
    SINGLE,
    STACK,
    Forecast,
    LabelledRows,
    forecast,
    nested_cross_validation,
)

_RANK_FUSERS = ("min", "max", "avg", "median", "minavg", "maxavg", "minavg_raw", "product", "rrf")
FIXED_FUSERS = (*_RANK_FUSERS, "ecr", "zmean", "zmax", "minmax")
#: The rows cannot answer a question whose metric this many labelled negatives would mostly decide.
_FEW_NEGATIVES = 5
#: A projection simulates about twenty scenarios, which would take too long with more positives.
_MOST_PROJECTED_POSITIVES = 20_000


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
    _rows: Ranked
    _counts: tuple[int, int]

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
        return resized(best_scenario(self._rows), self._counts)

    def __repr__(self) -> str:
        rows = (*self.candidates, *self.table[1:])
        table = Table(Row(**{key: row[key] for key in row if key != "fuser"}) for row in rows)
        return "\n".join([*self.verdict, *self.notes, "", str(table)])


def _close(table: Table) -> list[Row]:
    """The rows that may be as good as the first."""
    return [row for row in table[1:] if row.behind_low < 1e-9]


#: Each row of the tables, with the recommendation first: its kind, its fuser and its forecast.
_Entries = list[tuple[str, Fuser, Forecast]]


def _unfitted(data: LabelledRows, fixed: Sequence[Fuser]) -> list[tuple[str, Fuser]]:
    return [*(("model", fuser) for fuser in data.singles), *(("fixed", fuser) for fuser in fixed)]


def _by_cross_validation(
    data: LabelledRows, fixed: Sequence[Fuser], confidence: float, seed: int
) -> _Entries:
    strategies, every_row = data.strategies(fixed), np.ones_like(data.labels)
    index, held_out = nested_cross_validation(data, list(strategies.values()), seed)
    best = held_out[index]
    entries = [
        (name, make(every_row), forecast(data, ranking, best, confidence, seed, trained=True))
        for (name, make), ranking in zip(strategies.items(), held_out, strict=True)
    ]
    entries.insert(0, entries.pop(index))
    return entries + [
        (kind, fuser, forecast(data, data.ranking(fuser), best, confidence, seed, trained=False))
        for kind, fuser in _unfitted(data, fixed)
    ]


def _numbered(fuser: Fuser, scores: Scores) -> Fuser:
    """The fuser with numbers for any names of columns, which a simulation does not know."""
    if not fuser.parameters["models"]:
        return fuser
    return Fuser(fuser, models=[at + 1 for at in fused_models(fuser, scores.models, scores.names)])


def _by_simulation(
    data: LabelledRows,
    ranked: Ranked,
    fixed: Sequence[Fuser],
    confidence: float,
    seed: int,
    threads: int | None,
) -> tuple[_Entries, str]:
    """The entries, and a note on what they assume."""
    picks = {name: make(np.ones_like(data.labels)) for name, make in data.strategies(fixed).items()}
    fitted = [fuser for name, fuser in picks.items() if name not in (FIXED, SINGLE)]
    fusers = list(dict.fromkeys([*fixed, *fitted]))
    numbered = [_numbered(fuser, data.scores) for fuser in fusers]
    projection = Projection(ranked, numbered, data.metric, data.counts, seed, threads)
    column = {fuser: at for at, fuser in enumerate([*data.singles, *fusers])}

    def expected(fuser: Fuser) -> float:
        return data.direction * projection.expected.item(column[fuser])

    picks |= {FIXED: max(fixed, key=expected), SINGLE: max(data.singles, key=expected)}
    rows = sorted(picks.items(), key=lambda pick: -expected(pick[1])) + _unfitted(data, fixed)
    best = column[rows[0][1]]
    entries = [(kind, f, projection.forecast(column[f], best, confidence)) for kind, f in rows]
    return entries, projection.note


def _tables(data: LabelledRows, entries: _Entries, lower: Sequence[int]) -> tuple[Table, Table]:
    """`Advice.candidates` and `Advice.table`."""
    rows = []
    for kind, fuser, (expected, low, high, behind, behind_low, behind_high) in entries:
        uses = wording.described(fuser, data.scores)
        row = Row(fuser=with_lower(fuser, lower).label, candidate=kind, uses=uses)
        row.update(
            expected=expected, low=low, high=high, observed=data.value(data.ranking(fuser))[0]
        )
        row.update(behind=behind, behind_low=behind_low, behind_high=behind_high)
        rows.append(row)
    first, rest = rows[0], sorted(rows[1:], key=lambda row: (row.candidate == "model", row.behind))
    fixed = [row for row in rest if row.candidate == "fixed" and row.fuser != first.fuser]
    return Table([first, *(row for row in rest if row.candidate != "fixed")]), Table(
        [first, *fixed]
    )


def _fusion(
    kind: str, fuser: Fuser, reference: Scores, labels: Mask, known: Mask, lower: Columns
) -> Fusion:
    """The recommendation, fitted on the rows as they were given."""
    if reference.names and len(set(reference.names)) < reference.models:
        reference = replace(reference, names=None)
    if kind != STACK:
        return Fusion.fit(reference, fuser, lower=lower)
    # The fusion learns the weights itself, so that `calibrate` knows which rows they flatter.
    # It learns from the unweighted rows, as the stack that was cross-validated did.
    missing = "last" if reference.missing == "absent" else reference.missing
    reference = replace(reference, missing=missing, weights=None)
    return Fusion.fit(reference, "stack", labels=np.where(known, labels, np.nan), lower=lower)


def advise(
    labels: ArrayLike,
    scores: ScoresLike,
    metric: str | Callable[..., float] = "auc",
    *,
    fusers: Iterable[str | Callable[..., float]] | None = None,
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

    The candidates are judged by nested cross-validation on the labelled rows. A question that lies
    beyond the labelled negatives is answered by simulating a scenario fitted to them.

    Parameters
    ----------
    labels : array_like of shape (N,)
        Each row's class. A row whose label is None or NaN still serves as reference.
    scores : array_like of shape (N, models), or a data frame
        Higher means more likely positive.
    metric : str or callable
        What to judge by, such as `"auc"`, `"ap"` or `"tpr@0.01"`.
    fusers : iterable of str, Fuser or callable, optional
        The fixed fusers to compare; by default all that need no parameter but `vote`.
    prevalence : float, optional
        The share of positives where the ranking will be used, if it is not the labelled rows'.
    observations : int, optional
        The number of rows that are ranked together there, likewise.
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
    positives, known = (mask[kept] for mask in partial_labels(labels, positive, given.size))
    lower = lower_columns(reference, lower, fixed)
    fixed = checked_fusers(dict.fromkeys(with_lower(fuser, ()) for fuser in fixed).keys())
    labelled = Labelled(positives, reference.turned(lower))
    ranked = Ranked.of(labelled.rows(known, "once missing scores are dropped"))
    counts = target_counts(ranked.counts, prevalence, observations)
    if rows_needed(label) > sum(counts):
        raise InputError(
            f"{label} needs more than the {sum(counts):,} observations there are; "
            "say how many are ranked in real use, with observations= or --observations"
        )
    check_metric_fits(label, sum(counts))
    per_positive, per_negative = np.divide(counts, ranked.counts)
    if counts != ranked.counts:  # Each labelled row then stands for its share of the class.
        reference = replace(
            reference, weights=known * np.where(positives, per_positive, per_negative)
        )
    data = LabelledRows(reference.turned(lower), positives, known, label, counts)

    # The rows cannot answer if a few more top negatives would undo most of the metric. Where the
    # list is hardly longer than the labelled rows, that takes a single negative.
    metric_range = data.cost_of_unseen_negatives(ranked.counts[1])
    is_longer = per_negative >= 2
    few = _FEW_NEGATIVES if is_longer else 1
    beyond = label != "auc" and data.cost_of_unseen_negatives(few) > metric_range / 2
    can_simulate = ranked.tied_share <= HEAVY_TIES and counts[0] <= _MOST_PROJECTED_POSITIVES
    if beyond and is_longer and can_simulate:
        entries, basis = _by_simulation(data, ranked, fixed, confidence, seed, threads)
    else:
        entries = _by_cross_validation(data, fixed, confidence, seed)
        basis = "The figures rest on the few highest of them, and may be too high."

    kind, fuser, expectation = entries[0]
    fusion = _fusion(kind, fuser, reference, positives, known, lower)
    entries[0] = kind, with_lower(fusion.fuser, ()), expectation
    candidates, table = _tables(data, entries, lower)
    aucs = [data.value(data.ranking(single))[1] for single in data.singles]
    # The best fixed fuser's own row has the wider interval, which allows for picking it.
    picked = [row for row in _close(candidates) if row.candidate == FIXED]
    notes = list(wording.notes(_close(table) or picked, ranked, aucs, data.scores))
    if beyond:
        notes.append(
            f"{label} among {counts[1]:,} negatives depends on higher scores than the "
            f"{ranked.counts[1]:,} labelled negatives show, so these rows cannot settle it. {basis}"
        )
    words = tuple(wording.verdict(data, candidates, confidence))
    return Advice(fusion, label, candidates, table, words, tuple(notes), seed, ranked, counts)
