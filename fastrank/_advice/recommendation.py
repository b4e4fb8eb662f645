"""The candidate to recommend, what to expect of it, and the verdict in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._base.errors import printable
from .._base.table import Row, Table, counted
from .._rules.fuser import Fuser
from .._rules.metrics import greatest
from ..kernels._arrays import F64s
from .contest import FIXED, LEAST_FOR_STACK, SINGLE, STACK, Contest, Pick
from .forecast import clipped, reach, unseen


def _called(contest: Contest, model: int) -> str:
    names = contest.scores.names
    return printable(names[model]) if names else f"model {model + 1}"


def _described(contest: Contest, pick: Pick) -> str:
    if pick.used == contest.every:
        return "learned weights" if pick.fuser._rule.learns else pick.fuser.label
    names = ", ".join(_called(contest, model) for model in pick.used)
    return names if len(pick.used) == 1 else f"{pick.fuser} of {names}"


def recommend(
    contest: Contest,
    fusers: Sequence[Fuser],
    best: Fuser | None,
    shift: float,
    doubt: float,
    confidence: float,
    seed: int,
) -> tuple[Table, Pick]:
    """`Advice.candidates`, and the first one's pick.

    `best` is the fixed fuser to take, if not the best on the rows. `shift` and the variance
    `doubt` allow for negatives higher than the labelled ones.
    """
    methods, rare, every = contest.methods(fusers), contest.rare, np.ones_like(contest.labels)
    most = greatest(contest.metric, contest.counts[0])
    picks = {name: method(every) for name, method in methods.items()}
    picks |= {FIXED: Pick(best, contest.every)} if best else {}
    index, rankings = 0, [contest.ranking(pick) for pick in picks.values()]
    if rare > 1:
        index, rankings = contest.judged(list(methods.values()), seed)
    values = [contest.value(ranking)[0] for ranking in rankings]
    again = contest.resampled(rankings, seed)

    def row(name: str, pick: Pick, value: float, resamples: F64s, fitted: bool) -> Row:
        # Held-out rows also shape each other's picks, which can double the variance.
        scale = (1 + fitted) * rare / max(rare - 1, 1)

        def margin(variance: float) -> float:
            return float(reach(np.array(variance), rare, confidence))

        expected, width = (
            float(value) + shift,
            margin(scale * resamples.var() + doubt + unseen(rare, most)),
        )
        behind = float(values[index] - value)
        gap = margin(scale * (again[:, index] - resamples).var())
        return Row(
            candidate=name,
            uses=_described(contest, pick),
            expected=float(clipped(expected, most)),
            low=float(clipped(expected - width, most)),
            high=float(clipped(expected + width, most)),
            observed=contest.value(contest.ranking(pick))[0],
            behind=behind,
            behind_low=behind - gap if fitted else None,
            behind_high=behind + gap if fitted else None,
        )

    rows = [row(*pair, values[i], again[:, i], True) for i, pair in enumerate(picks.items())]
    first = rows.pop(index)
    for pick in contest.singles:
        ranking = contest.ranking(pick)
        alone = contest.resampled([ranking], seed)[:, 0]
        rows.append(row("model", pick, contest.value(ranking)[0], alone, False))
    rows.sort(key=lambda row: (row.candidate == "model", row.behind))
    return Table([first, *rows]), picks[first.candidate]


def verdict(contest: Contest, candidates: Table, pick: Pick, confidence: float) -> Iterator[str]:
    """What to use, what to expect of it, and how that compares with no fusion at all."""
    first, single = candidates[0], next(row for row in candidates if row.candidate == SINGLE)
    what = {STACK: "the stack of learned weights", SINGLE: f"{first.uses} alone"}
    positives, negatives = int(contest.labels.sum()), int((~contest.labels).sum())
    basis = f"{counted(positives, 'labelled positive')} and {counted(negatives, 'negative')}"
    yield (
        f"Use {what.get(first.candidate, first.uses)}. Expect {contest.metric} "
        f"{first.expected:.3f} on new rows ({100 * confidence:g}% interval {first.low:.3f} to "
        f"{first.high:.3f}), judging from {basis}."
    )
    if single is first:
        yield "That is the best single model: no fusion is expected to beat it."
    else:
        lead = "is clearly behind" if single.behind_low > 0 else "cannot be told apart from it"
        yield (
            f"The best single model is {single.uses}. It has {single.observed:.3f} on these rows; "
            f"expect {single.expected:.3f} of one picked so, which {lead}."
        )
    if contest.rare < LEAST_FOR_STACK:
        yield (
            f"Learning weights takes {LEAST_FOR_STACK} labelled rows of each class, so only simple "
            "rules were compared." + " One row leaves none to test on." * (contest.rare == 1)
        )
    if first.candidate == STACK:
        weights = pick.fuser.parameters["weights"]
        pairs = (f"{_called(contest, model)} {weight:.2f}" for model, weight in enumerate(weights))
        yield f"The weights are {', '.join(pairs)}." + (
            " A negative weight may not carry over to a new kind of positive; "
            "stack(nonnegative=True) has none." * (min(weights) < 0)
        )
